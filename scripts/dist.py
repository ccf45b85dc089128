"""Builds all that spark-submit needs on a cluster with no internet. Run by `make dist`."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

from sightmark.engine.jars import JarOptions, graphframes_jars

PROJECT = Path(__file__).resolve().parents[1]
# Python finds its standard library beside its program, wherever that is. The rest is said here.
LAUNCHER = """#!/bin/sh
root=$(cd "$(dirname "$0")/.." && pwd -P)
export LD_LIBRARY_PATH="$root/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}$root/packages"
exec "$root/bin/interpreter" -s "$@"
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=PROJECT / "dist")
    parser.add_argument("--extra", action="append", default=[], help="also pack this extra")
    parser.add_argument("--jars", help="a folder that has the GraphFrames JARs")
    parser.add_argument("--repository", help="a Maven mirror to fetch them from")
    parser.add_argument("--uv", default="uv", help="the uv program")
    arguments = parser.parse_args()
    out = arguments.out.absolute()

    copies = {
        "jobs": sorted(PROJECT.glob("jobs/*.py")),
        "conf": sorted(PROJECT.glob("conf/*.*")),
        "jars": graphframes_jars(
            JarOptions(folder=arguments.jars, repository=arguments.repository)
        ),
        ".": [PROJECT / "scripts" / "submit", PROJECT / "LICENSE"],
    }
    for stale in {*out.glob("jars/graphframes-*.jar")} - {*copies["jars"]}:
        stale.unlink()
    for folder, files in copies.items():
        (out / folder).mkdir(parents=True, exist_ok=True)
        for file in files:
            shutil.copy(file, out / folder)
    zip_code(out / "sightmark.zip")
    pack_environment(out, arguments.uv, arguments.extra)
    print(f"Copy {out} to the machine that submits; docs/clusters.md has the commands.")


def zip_code(target: Path) -> None:
    """A zip and not a wheel, which --py-files would never put on the workers' path."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in sorted((PROJECT / "lib" / "sightmark").rglob("*")):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(PROJECT / "lib"))


def pack_environment(out: Path, uv: str, extras: list[str]) -> None:
    """This interpreter and the dependencies; repacked only when they have changed."""
    archive, listing = out / "environment.tar.gz", out / "environment.txt"
    requirements = f"# Python {sys.version}\n{pinned_requirements(uv, extras)}"
    if archive.exists() and listing.exists() and listing.read_text() == requirements:
        return
    listing.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as scratch:
        root = Path(scratch)
        copy_interpreter(root)
        # Compiled now, or every executor of every job would compile what it imports.
        target = ["--target", str(root / "packages"), "--compile-bytecode"]
        uv_pip(uv, "install", "--no-deps", *target, "-r", "-", text=requirements)
        with tarfile.open(archive, "w:gz", compresslevel=1, dereference=True) as tar:
            for entry in sorted(root.iterdir()):
                tar.add(entry, entry.name)
    if (out / "environment").exists():  # `submit` unpacks the new one
        shutil.rmtree(out / "environment")
    listing.write_text(requirements)


def pinned_requirements(uv: str, extras: list[str]) -> str:
    """At the versions installed here, which the tests ran on. The cluster's Spark has PySpark."""
    return uv_pip(
        uv,
        *("compile", "pyproject.toml", "--constraints", "-", "--no-header", "--no-annotate"),
        *(f"--extra={extra}" for extra in extras),
        *("--no-emit-package=pyspark", "--no-emit-package=py4j"),
        text=uv_pip(uv, "freeze", "--exclude-editable"),
    )


def uv_pip(uv: str, *arguments: str, text: str = "") -> str:
    command = [uv, "pip", *arguments, "--python", sys.executable]
    result = subprocess.run(command, cwd=PROJECT, input=text, text=True, capture_output=True)
    if result.returncode != 0:
        sys.exit(f"uv pip {arguments[0]} failed:\n{result.stderr}")
    return result.stdout


def copy_interpreter(root: Path) -> None:
    library = Path(os.__file__).parent
    unused = ("site-packages", "test", "idlelib", "config-*", "sitecustomize.py", "*.opt-?.pyc")
    shutil.copytree(
        library, root / sys.platlibdir / library.name, ignore=shutil.ignore_patterns(*unused)
    )
    (root / "lib").mkdir(exist_ok=True)
    for shared in own_libraries(library):
        shutil.copy(shared, root / "lib")
    (root / "bin").mkdir()
    shutil.copy(Path(sys.executable).resolve(), root / "bin" / "interpreter")
    (root / "bin" / "python").write_text(LAUNCHER)
    (root / "bin" / "python").chmod(0o755)


def own_libraries(library: Path) -> set[Path]:
    """libpython, and the OpenSSL and others that came with an interpreter such as conda's."""
    folder = Path(sysconfig.get_config_var("LIBDIR"))
    if sys.base_prefix == "/usr":  # the rest of that folder is the operating system
        return {*folder.glob(f"lib{library.name}.so.*")}
    programs = [sys.executable, *library.glob("lib-dynload/*.so")]
    linked = subprocess.run(["ldd", *programs], text=True, capture_output=True).stdout
    return {*filter(Path.exists, (folder / name for name in re.findall(r"(\S+) =>", linked)))}


if __name__ == "__main__":
    main()
