"""Times a whole process, with all that it starts."""

import contextlib
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import psutil

SIGHTMARK = (sys.executable, "-m", "sightmark")


def submitted(job: str, *options: object) -> tuple:
    """`spark-submit` in local mode, as `conf/spark-local.conf` describes it."""
    project, scripts = Path(__file__).parents[1], Path(sys.executable).parent
    jars = subprocess.check_output([*SIGHTMARK, "jars"], text=True).strip()
    local = ("--properties-file", project / "conf/spark-local.conf", "--jars", jars)
    return (scripts / "spark-submit", *local, *options, project / f"jobs/{job}.py")


def measure(*command: object, shown: bool = False) -> dict[str, float]:
    """Wall and CPU seconds, and the peak resident memory: summed, of the first process, and of
    the largest but the JVM.
    """
    output = None if shown else subprocess.DEVNULL
    started, peak, driver, python, cpu = time.perf_counter(), 0, 0, 0, {}
    process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output)
    sampled = started
    while process.poll() is None:
        time.sleep(0.02)
        if time.perf_counter() - sampled > 0.5:
            sampled = time.perf_counter()
            with contextlib.suppress(psutil.NoSuchProcess):
                # A helper that the JVM is starting shares its memory, and would count it again.
                family = [process] + [
                    child
                    for child in process.children(recursive=True)
                    if child.name().startswith(("java", "python"))
                ]
                sizes = [member.memory_info().rss for member in family]
                peak, driver = max(peak, sum(sizes)), max(driver, sizes[0])
                python = max(
                    python,
                    *(s for s, m in zip(sizes, family, strict=True) if m.name() != "java"),
                    0,
                )
                cpu |= {member: (member.name(), sum(member.cpu_times()[:2])) for member in family}
    if process.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": sum(seconds for _, seconds in cpu.values()),
        "jvm_cpu_seconds": sum(seconds for name, seconds in cpu.values() if name == "java"),
        "peak_gb": peak / 1e9,
        "driver_gb": driver / 1e9,
        "largest_python_gb": python / 1e9,
    }


def show(name: str, **figures: Any) -> None:
    rounded = {k: round(float(v), 3) if isinstance(v, float) else v for k, v in figures.items()}
    print(f"{name}: {json.dumps(rounded)}", flush=True)
