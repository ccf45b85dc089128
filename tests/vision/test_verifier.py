import numpy as np
import pytest

from sightmark.vision import verification as v


def planted(random, warp, turn=0, inliers=30, outliers=120):
    """Matches that follow `warp`, with the noise of real features, hidden among random ones."""
    count = inliers + outliers
    a = random.uniform(0.1, 0.5, (count, 2))
    b = warp(a) + random.normal(0, 0.0007, (count, 2))
    local = np.stack([(warp(a + step) - warp(a)) / 1e-4 for step in 1e-4 * np.eye(2)], axis=2)
    local *= np.exp(random.normal(0, 0.08, (count, 1, 1)))
    local += random.normal(0, 0.05, local.shape) * np.sqrt(np.linalg.det(local))[:, None, None]
    b[inliers:] = random.uniform(b.min(axis=0), b.max(axis=0), (outliers, 2))
    local[inliers:] *= np.exp(random.normal(0, 0.6, (outliers, 1, 1)))
    # As in photos, true matches tend to have the more alike signatures.
    weight = np.concatenate(
        [random.uniform(0.25, 0.7, inliers), random.uniform(0.2, 0.4, outliers)]
    )
    log_scale = np.log(np.linalg.det(local)) / 2
    rows = [*a.T, *b.T, *local.reshape(-1, 4).T, log_scale, np.full(count, turn), weight]
    order = np.argsort(a[:, 1])
    return np.ascontiguousarray(np.array(rows, np.float32)[:, order]), order < inliers


def verified(matches):
    inlier, affine = np.zeros(matches.shape[1], bool), np.zeros(6, np.float32)
    found = v.verify(matches, matches.shape[1], inlier, affine)
    return inlier & (found > 0), affine.reshape(2, 3)


@pytest.mark.parametrize("seed", range(40))
def test_recovers_a_planted_affine_map(seed):
    random = np.random.default_rng(seed)
    turn, scale = seed % 4, np.exp(random.uniform(-1.4, 1.4))
    angle = turn * np.pi / 2 + random.uniform(-0.3, 0.3)
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = scale * rotation @ [[random.uniform(0.6, 1), 0], [random.uniform(-0.3, 0.3), 1]]
    shift = random.uniform(-0.2, 0.2, 2)
    matches, is_true = planted(random, lambda a: a @ linear.T + shift, turn)

    inlier, affine = verified(matches)

    assert (inlier & is_true).sum() >= 0.7 * is_true.sum()  # lone matches have no supporters
    assert (inlier & ~is_true).sum() <= 2
    np.testing.assert_allclose(affine[:, :2], linear, atol=0.04 * scale)
    np.testing.assert_allclose(affine @ [0.3, 0.3, 1], linear @ [0.3, 0.3] + shift, atol=0.004)


def test_local_consistency_keeps_what_perspective_bends_away_from_the_affine_map():
    matches, is_true = planted(
        np.random.default_rng(0), lambda a: a / (1 - 0.5 * a[:, :1]), inliers=150
    )

    inlier, affine = verified(matches)

    misfit = np.linalg.norm(affine[:, :2] @ matches[:2] + affine[:, 2:] - matches[2:4], axis=0)
    assert (inlier & is_true & (misfit > 0.015)).sum() >= 3
    assert (inlier & is_true).sum() > 0.7 * is_true.sum()


@pytest.mark.parametrize("seed", range(20))
def test_chance_matches_do_not_verify(seed):
    matches, _ = planted(np.random.default_rng(seed), lambda a: a, inliers=0, outliers=200)
    assert verified(matches)[0].sum() < 4
