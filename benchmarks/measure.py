"""Times a whole process, with all that it starts."""

import contextlib
import json
import subprocess
import sys
import time
from typing import Any

import psutil

SIGHTMARK = (sys.executable, "-m", "sightmark")


def measure(*command: object, shown: bool = False) -> dict[str, float]:
    """Wall and CPU seconds, and the peak resident memory: summed, and of the first process."""
    output = None if shown else subprocess.DEVNULL
    started, peak, driver, cpu = time.perf_counter(), 0, 0, {}
    process = psutil.Popen(list(map(str, command)), stdout=output, stderr=output)
    sampled = started
    while process.poll() is None:
        time.sleep(0.02)
        if time.perf_counter() - sampled > 0.5:
            sampled = time.perf_counter()
            with contextlib.suppress(psutil.NoSuchProcess):
                family = (process, *process.children(recursive=True))
                sizes = [member.memory_info().rss for member in family]
                peak, driver = max(peak, sum(sizes)), max(driver, sizes[0])
                cpu |= {member: (member.name(), sum(member.cpu_times()[:2])) for member in family}
    if process.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return {
        "seconds": time.perf_counter() - started,
        "cpu_seconds": sum(seconds for _, seconds in cpu.values()),
        "jvm_cpu_seconds": sum(seconds for name, seconds in cpu.values() if name == "java"),
        "peak_gb": peak / 1e9,
        "driver_gb": driver / 1e9,
    }


def show(name: str, **figures: Any) -> None:
    rounded = {k: round(float(v), 3) if isinstance(v, float) else v for k, v in figures.items()}
    print(f"{name}: {json.dumps(rounded)}", flush=True)
