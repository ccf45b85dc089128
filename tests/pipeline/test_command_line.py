import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import psutil
import pytest

from sightmark.config import Settings, load_settings

PROJECT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def sightmark(*arguments, cwd=None, **environment):
    command = [sys.executable, "-m", "sightmark", *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT | environment, capture_output=True, text=True
    )


def assert_one_message(result, words):
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1
    assert words in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run missing --out db", "missing"),
        ("run . --out db --set clusters.epsilom=0.5", "Did you mean clusters.epsilon?"),
        ("run . --out db --set clusters.k=-1", "clusters.k = -1"),
        ("run . --out db --config none.toml", "none.toml"),
        ("run . --out db --metadata none.csv", "none.csv"),
        ("locate places.csv --out db", "either --by"),
        ("locate places.csv --by place --method vis-close --out db", "only metadata"),
        ("export db pois", "no finished Sightmark database"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(tmp_path, arguments, words):
    assert_one_message(sightmark(*arguments.split(), cwd=tmp_path), words)
    assert not any(tmp_path.iterdir())


def test_a_missing_or_wrong_java_is_one_message(built, tmp_path):
    arguments = ("run", built.city / "photos", "--out", tmp_path / "db")
    assert_one_message(sightmark(*arguments, JAVA_HOME=str(tmp_path)), "Spark needs Java")
    java = tmp_path / "bin" / "java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho 'openjdk version \"1.8.0_402\"' >&2\n")
    java.chmod(0o755)
    assert_one_message(sightmark(*arguments, JAVA_HOME=str(tmp_path)), "is Java 8")


def test_out_never_overwrites_what_is_not_ours(built, tmp_path):
    (tmp_path / "thesis.txt").write_text("five years")
    assert_one_message(sightmark("run", built.city / "photos", "--out", tmp_path), str(tmp_path))
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.txt"]

    assert_one_message(sightmark("demo", "--out", built.db), "other photos")
    located = sightmark("locate", built.city / "metadata.csv", "--by", "user_id", "--out", built.db)
    assert_one_message(located, "`sightmark run` built")


def test_local_mode_listens_on_loopback_only(spark, built):
    addresses = [
        connection.laddr.ip.removeprefix("::ffff:")
        for child in psutil.Process().children(recursive=True)
        if child.status() != psutil.STATUS_ZOMBIE
        for connection in child.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert addresses
    assert set(addresses) <= {"127.0.0.1", "::1"}


def test_reading_needs_no_java(built, tmp_path):
    for arguments in (
        ("export", built.db, "pois"),
        ("history", built.db),
        ("evaluate", built.db, "--labels", built.city / "labels.csv"),
        ("identify", built.db, built.city / "photos/odd/sideways.jpg"),
    ):
        result = sightmark(*arguments, JAVA_HOME=str(tmp_path))
        assert (result.returncode, result.stderr) == (0, "")
        assert len(result.stdout.splitlines()) > 1


def test_names_are_printed_whole_in_an_ascii_locale(built, tmp_path):
    photo = built.rows("labels.csv")[0]["file"]
    (tmp_path / "labels.csv").write_text(f"file,landmark\n{photo},Café 東京\n", encoding="utf-8")

    result = sightmark(
        "evaluate", built.db, "--labels", tmp_path / "labels.csv", PYTHONIOENCODING="ascii"
    )

    assert "Café 東京" in result.stdout


def test_the_example_settings_are_the_codes():
    example = (PROJECT / "conf" / "sightmark.toml").read_text(encoding="utf-8")
    assert example == sightmark("settings").stdout

    switched_on = re.sub(r"(?m)^# (\w+ = .+)$", r"\1", example)
    assert switched_on.count("\n# ") < example.count("\n# ") - 50
    assert load_settings(tomllib.loads(switched_on)) == Settings()


def test_the_manuals_commands_work(tmp_path):
    """Every `sh` and `python` block of the first-run and Python pages, in order, as printed."""
    (tmp_path / "jobs").symlink_to(PROJECT / "jobs")
    pages = "".join((PROJECT / "docs" / page).read_text() for page in ("first-run.md", "python.md"))
    blocks = re.findall(r"(?s)```(sh|python)\n(.*?)```", pages)
    assert len(blocks) >= 6
    for language, code in blocks:
        command = ["bash", "-euo", "pipefail", "-c"] if language == "sh" else [sys.executable, "-c"]
        result = subprocess.run(
            [*command, code], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
        )
        assert result.returncode == 0, f"{code}\n{result.stderr[-3000:]}"
    assert any('class="pair"' in page.read_text() for page in (tmp_path / "site").rglob("*.html"))
    assert sightmark("export", "submitted.db", "pois", cwd=tmp_path).stdout.count("\n") > 1
