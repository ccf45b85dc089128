"""The GraphFrames JARs: fetched once with the Ivy that Spark ships, then read from a cache."""

import os
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path
from xml.sax.saxutils import quoteattr

from platformdirs import user_cache_path

from sightmark.engine.java import check_java
from sightmark.errors import InputError
from sightmark.options import Options

GROUP, VERSION = "io.graphframes", "0.12.3"
ARTIFACTS = ("graphframes-spark4_2.13", "graphframes-graphx-spark4_2.13")


class JarOptions(Options):
    folder: str | None = None
    """Where the GraphFrames JARs are, or are fetched to. By default, the user's cache folder."""
    repository: str | None = None
    """The URL of a Maven repository to fetch them from, in place of Maven Central."""


def graphframes_jars(options: JarOptions) -> list[Path]:
    """The JARs' local paths; fetches those that are missing."""
    folder = Path(options.folder or user_cache_path("sightmark") / "jars").expanduser().absolute()
    jars = [folder / f"{artifact}-{VERSION}.jar" for artifact in ARTIFACTS]
    for artifact, jar in zip(ARTIFACTS, jars, strict=True):
        if not jar.exists():
            _fetch(artifact, jar, options.repository)
    return jars


def spark_home() -> Path:
    spec = find_spec("pyspark")
    assert spec is not None and spec.origin is not None
    return Path(os.environ.get("SPARK_HOME") or Path(spec.origin).parent)


def _fetch(artifact: str, jar: Path, repository: str | None) -> None:
    jar.parent.mkdir(parents=True, exist_ok=True)
    root = f"root={quoteattr(repository)}" if repository else ""
    with tempfile.TemporaryDirectory(dir=jar.parent) as scratch:
        Path(scratch, "ivy.xml").write_text(
            '<ivysettings><settings defaultResolver="maven"/><resolvers>'
            f'<ibiblio name="maven" m2compatible="true" usepoms="false" {root}/>'
            "</resolvers></ivysettings>"
        )
        ivy = subprocess.run(
            [
                *(check_java(), "-cp", str(spark_home() / "jars" / "*"), "org.apache.ivy.Main"),
                *("-settings", "ivy.xml", "-cache", str(Path(scratch, "cache")), "-warn"),
                *("-dependency", GROUP, artifact, VERSION, "-retrieve", "[artifact].[ext]"),
            ],
            cwd=scratch,
            capture_output=True,
            check=False,
        )
        if ivy.returncode != 0:
            raise InputError(
                f"Cannot fetch {GROUP}:{artifact}:{VERSION} from {repository or 'Maven Central'}. "
                f"Name a mirror in the setting jars.repository, or put {jar.name} in {jar.parent}."
            )
        Path(scratch, f"{artifact}.jar").replace(jar)
