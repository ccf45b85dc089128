"""Finds Java and checks its version, so that a wrong one is a message and not a stack trace."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from sightmark.errors import InputError

REQUIRED = 25
_REMEDY = f"Install Java {REQUIRED} (OpenJDK or Temurin) and set JAVA_HOME to its folder."


def check_java() -> str:
    """The `java` program that Spark will start."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    if java is None:
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise InputError(f"Spark needs Java, and there is none {where}. {_REMEDY}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if version is None:
        raise InputError(f"{java} does not start: {banner.strip()[:200]}. {_REMEDY}")
    if int(version[1]) != REQUIRED:
        raise InputError(f"{java} is Java {version[1]}, not {REQUIRED}. {_REMEDY}")
    return java
