"""A sweep's time and memory against its workers and episodes: python benchmarks/sweep_scaling.py

Each is the whole command in wall time, start-up and report included, so it needs two idle cores.
"""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

SUITE = "{policies: g1_walk, task_options: {duration: 2 s}, shifts: [mass, action_delay], batch: 16}"
EPISODES = 160  # of each of ten conditions


def sweep(episodes, workers):
    """Its seconds, the most bytes that its processes held together, and its episodes."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "suite.yaml").write_text(SUITE)
        command = [Path(sys.executable).with_name("robustrl"), "sweep", "suite.yaml", "--out", "out"]
        command += ["--set", f"episodes={episodes}", "--workers", str(workers)]
        start, peak = time.monotonic(), 0
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.25)
        seconds = time.monotonic() - start
        print(f"  {10 * episodes:6} episodes, {workers} workers: {seconds:6.1f} s, {peak / 1e6:4.0f} MB", flush=True)
        return seconds, peak, Path(folder, "out", "episodes.csv").read_bytes()


small, one, two = sweep(EPISODES // 10, 2), sweep(EPISODES, 1), sweep(EPISODES, 2)
print(f"two workers over one: {one[0] / two[0]:.2f} (target 1.8 or more); the same episodes: {one[2] == two[2]}")
print(
    f"ten times the episodes: time {two[0] / small[0]:.2f} (11 or less), memory {two[1] / small[1]:.2f} (1.5 or less)"
)
