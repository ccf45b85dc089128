import pytest

import sightmark
from sightmark.evaluation.landmarks import evaluate_landmarks


@pytest.mark.services
def test_deep_finds_the_landmarks_and_identifies_with_the_same_model(spark, built, tmp_path):
    built.run(spark, tmp_path / "db", deep=True, config={"blocks": {"photos": 90}})

    found = sightmark.open(tmp_path / "db")
    assert evaluate_landmarks(found.snapshot, str(built.city / "labels.csv"))[-1]["f1"] > 0.85
    embeddings = found.snapshot.table("features", ["embedding"])["embedding"].drop_null()
    assert {len(embedding.as_py()) for embedding in embeddings} == {2 * 384}
    assert found.identify(built.city / "photos/odd/sideways.jpg")[0].status == "match"


def test_a_missing_model_or_extra_is_one_message(built, tmp_path):
    with pytest.raises(sightmark.InputError, match=r"extra `deep`|Cannot load the model"):
        built.run(None, tmp_path / "db", deep=True, config={"deep": {"model": str(tmp_path)}})
    assert not (tmp_path / "db").exists()
