"""Whole commands in wall time, beside release 0.1.0: python benchmarks/startup.py"""

import statistics
import subprocess
import tempfile
import time

from measuring import ROBUSTRL, checked_out, report

ROUNDS = 15
RUN = ["run", "g1_walk", "--engine", "inprocess", "--set", "episodes=1"]
COMMANDS = {
    "--help": (["--help"], 0.2),
    "One episode of 10 s in process": (RUN, 0.5),
    "One episode of 0.1 s in process": ([*RUN, "--set", "task_options.duration=0.1"], 0.5),
}


def seconds(arguments, env=None):
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        subprocess.run([ROBUSTRL, *arguments], cwd=folder, env=env, capture_output=True, check=True)
        return time.monotonic() - began


with checked_out() as release:
    for name, (arguments, target) in COMMANDS.items():
        ours, theirs = zip(*[(seconds(arguments), seconds(arguments, release)) for _ in range(ROUNDS)], strict=True)
        print(f"  {statistics.median(ours):.2f} s, and 0.1.0 {statistics.median(theirs):.2f} s")
        report(f"{name}, over 0.1.0's time", ours, theirs, f"{target} or less")
