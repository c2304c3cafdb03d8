"""Measure time and memory. Memory is read from Linux's /proc."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

SEED = 7_000_000
SLOW = 15  # seconds; a slower call is not repeated
PEAK = """
import atexit, json, re, time, warnings
warnings.simplefilter("ignore")
found = {}
def finish():
    found["GB"] = int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1e6
    print("\\n" + json.dumps(found))
atexit.register(finish)
"""


def seconds(job: Callable[..., object], *args: object, repeats: int = 3, **named: object) -> float:
    """The best of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*args, **named)
        times.append(time.perf_counter() - start)
    return min(times)


def _run(script: str, *arguments: str, folder: Path | None) -> dict[str, float]:
    command = [sys.executable, "-c", PEAK + script, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, cwd=folder)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def in_python(setup: str, job: str, folder: Path | None = None) -> dict[str, float]:
    """Time a job in a new process: `cold` with its imports, then `warm` unless it is slow."""
    script = f"""{setup}
times = []
while len(times) < 2 and sum(times) < {SLOW} or len(times) < 6 and sum(times[1:]) < 2 > times[-1]:
    start = time.perf_counter()
    {job}
    times.append(time.perf_counter() - start)
found.update(cold=times[0], warm=min(times))
"""
    return _run(script, folder=folder)


def in_a_shell(arguments: str, folder: Path | None = None) -> dict[str, float]:
    """Time one of our commands, from the start of its process to its end."""
    start = time.perf_counter()
    found = _run("from pycausal_iv.cli import app; app()", *arguments.split(), folder=folder)
    return {"command": time.perf_counter() - start, "command GB": found["GB"]}
