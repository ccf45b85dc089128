"""Times a whole process, with all that it starts."""

import contextlib
import json
import subprocess
import sys
import time
from typing import Any

import psutil

SIGHTMARK = (sys.executable, "-m", "sightmark")


def measure(*command: object) -> dict[str, float]:
    """Wall seconds, and the peak of the summed resident memory: of all, and of the driver."""
    started, peak, driver = time.perf_counter(), 0, 0
    quiet = subprocess.DEVNULL
    process = psutil.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)
    sampled = started
    while process.poll() is None:
        time.sleep(0.02)
        if time.perf_counter() - sampled > 0.5:
            sampled = time.perf_counter()
            with contextlib.suppress(psutil.NoSuchProcess):
                sizes = [p.memory_info().rss for p in (process, *process.children(recursive=True))]
                peak, driver = max(peak, sum(sizes)), max(driver, sizes[0])
    if process.returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return {
        "seconds": time.perf_counter() - started,
        "peak_gb": peak / 1e9,
        "driver_gb": driver / 1e9,
    }


def show(name: str, **figures: Any) -> None:
    rounded = {k: round(float(v), 3) if isinstance(v, float) else v for k, v in figures.items()}
    print(f"{name}: {json.dumps(rounded)}", flush=True)
