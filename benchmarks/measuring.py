"""What the benchmarks of the engines share. Times are CPU seconds, and rivals take turns, so load affects both."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT, ROBUSTRL = Path(__file__).parents[1], Path(sys.executable).with_name("robustrl")
RELEASE = "d6b5521"  # 0.1.0

_SPIN = """import os
os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
parent = os.getppid()
while os.getppid() == parent: pass"""


@contextlib.contextmanager
def awake():
    """Keep every core out of idle, as `idle=poll` would. A virtual machine can take milliseconds to wake one."""
    spinners = [subprocess.Popen([sys.executable, "-c", _SPIN]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for spinner in spinners:
            spinner.kill()
            spinner.wait()


@contextlib.contextmanager
def checked_out(commit=RELEASE):
    """The environment in which `robustrl` is that commit's, on the libraries that are installed now."""
    with tempfile.TemporaryDirectory() as folder:
        files = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        for package in (Path(folder), ROOT):
            subprocess.run([sys.executable, "-m", "compileall", "-q", package / "robustrl_ros"], check=True)
        yield os.environ | {"PYTHONPATH": folder}


def cpu_seconds(work):
    start = time.process_time()
    count = work()
    return (time.process_time() - start) / count


def in_turns(rivals, rounds):
    """For each rival, a function that returns how many steps it took: its seconds a step in each round."""
    times = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            times[name].append(cpu_seconds(work))
    for name, each in times.items():
        print(f"  {name:34}{statistics.median(each) * 1e6:8.0f} us a step")
    return times


def report(what, numerators, denominators, target):
    ratios = [a / b for a, b in zip(numerators, denominators, strict=True)]
    print(f"{what}: {statistics.median(ratios):.2f} (rounds {min(ratios):.2f} to {max(ratios):.2f}; target {target})")


_WATCH = """import os, sys, time
os.sched_setaffinity(0, [int(sys.argv[1])])
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(99))
parent, last = os.getppid(), time.monotonic_ns()
while os.getppid() == parent:
    time.sleep(0.002)
    now = time.monotonic_ns()
    if now - last > 7_000_000: os.write(1, b"%d %d\\n" % (last + 2_000_000, now))
    last = now"""


@contextlib.contextmanager
def host_stalls():
    """Gives a function for the (start, end) on the steady clock of each stall so far. It needs real-time priority.

    A stall is when a core woke a timer of the highest priority over 5 ms late. That is the host's doing, unless
    real-time work fills a core, for the kernel then takes it away for 50 ms each second.
    """
    with tempfile.NamedTemporaryFile("a") as log:
        cores = os.sched_getaffinity(0)
        watchers = [subprocess.Popen([sys.executable, "-c", _WATCH, str(core)], stdout=log) for core in cores]

        def so_far():
            assert all(watcher.poll() is None for watcher in watchers), "measuring stalls needs `ulimit -r 99`"
            return [tuple(map(int, line.split())) for line in Path(log.name).read_text().splitlines()]

        try:
            yield so_far
        finally:
            for watcher in watchers:
                watcher.kill()
                watcher.wait()
