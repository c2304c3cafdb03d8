"""Measure time and memory."""

import subprocess
import sys
import time
from collections.abc import Callable

SEED = 7_000_000


def seconds(job: Callable[..., object], *args: object, repeats: int = 3, **named: object) -> float:
    """The best of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*args, **named)
        times.append(time.perf_counter() - start)
    return min(times)


def peak_memory(setup: str, job: str) -> str:
    """Evaluate `job` in a new process, on Linux. Report its value, time and peak memory."""
    script = f"""
import re, time, pycausal_iv as civ
{setup}
start = time.perf_counter()
value = {job}
took = time.perf_counter() - start
peak = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1e6
print(f"{{took:.1f}} s, {{peak:.2f}} GB, {{value}}")
"""
    return subprocess.check_output([sys.executable, "-c", script], text=True).strip()
