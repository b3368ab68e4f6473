"""The fault table, repeated at random moments under load: python benchmarks/safe_stop.py LOG [ROBOT...]

It times each fault to the stand-in's receiving the safe stop, with the default watchdogs and the state at the robot's
own rate. Run it while other work, such as training, fills every core. Each outcome is a line of LOG, and the same
command resumes.
"""

import argparse
import collections
import contextlib
import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))  # whose conftest keeps DDS on loopback
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "support"))

import numpy as np
from fault_table import FAULTS, LEGGED, Bench, StoppedEarly
from measuring import host_stalls

RATES = {"g1": 500, "go2": 500, "franka": 1000}
REPEATS = {"g1": 12, "go2": 12, "franka": 74}  # of each fault. An arm is ready again sooner
ENDINGS = 2  # the same, for those that end the run
DEFAULTS = {"watchdog": "60 ms", "sensor_timeout": "300 ms"}
HOMING, EPISODE = 2.0, 0.5  # s of each, within which a fault comes
TARGET = 0.1  # s


def schedule(kind, done):
    """Less those that are `done`. Half of the faults that can come while a legged robot is homing do."""
    draw = random.Random(f"{kind} {done.total()}")
    wanted = {fault: REPEATS[kind] if fault.status is None else ENDINGS for fault in FAULTS if kind in fault.robots}
    faults = [fault for fault, count in wanted.items() for _ in range(count - done[kind, fault.name])]
    draw.shuffle(faults)
    for fault in faults:
        homing = kind in LEGGED and not fault.needs_the_policy and draw.random() < 0.5
        yield fault, draw.uniform(0, HOMING if homing else EPISODE), homing


def attempt(bench, fault, after, homing, stalls):
    began, outcome = time.monotonic_ns(), {}
    try:
        began, ended = bench.suffer(fault, after, homing)
        outcome["seconds"] = (ended - began) / 1e9
    except (StoppedEarly, AssertionError) as error:
        ended = time.monotonic_ns()
        outcome["early" if isinstance(error, StoppedEarly) else "failed"] = str(error)[-600:]
        outcome["log"] = bench.run and bench.run.text[-800:]
        bench.abandon()
    overlaps = [min(end, ended) - max(start, began) for start, end in stalls()]
    return outcome | {"stall": max([0, *overlaps]) / 1e9}


def describe(name, outcomes):
    timed = [each for each in outcomes if "seconds" in each]
    clear = 1e3 * np.array([each["seconds"] for each in timed if not each["stall"]])
    figures = " ".join(f"{x:5.0f}" for x in np.percentile(clear, [0, 50, 90, 99, 100])) if len(clear) else ""
    print(f"{name:32}{len(timed):5} {len(timed) - len(clear):8} {np.sum(clear > 1e3 * TARGET):5}   {figures}")


def summarise(outcomes):
    print(f"{'':32}stops  stalled  late   least, median, 90 %, 99 % and most of the rest, in ms")
    for key in ("fault", "robot"):
        for name in sorted({each[key] for each in outcomes}):
            describe(name, [each for each in outcomes if each[key] == name])
    describe("all", outcomes)
    stalled = [1e3 * each["seconds"] for each in outcomes if "seconds" in each and each["stall"]]
    print(f"with a stall of the host: the slowest took {max(stalled, default=0):.0f} ms")
    for kind, words in (("early", "stops before the fault"), ("failed", "faults that did not end as they should")):
        found = [each for each in outcomes if kind in each]
        print(f"{len(found)} {words}")
        for each in found:
            print(f"  {each['robot']}, {each['fault']}, stall {1e3 * each['stall']:.0f} ms: {each[kind][-200:]!r}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("robots", nargs="*", help=f"of {', '.join(RATES)}; by default, all")
    parser.add_argument("--rate", type=int, help="of the state, in place of the robot's own")
    parser.add_argument("--summary", action="store_true", help="only print what LOG has")
    given = parser.parse_args()
    given.log.touch()

    def outcomes():
        return [json.loads(line) for line in given.log.read_text().splitlines()]

    done = collections.Counter((each["robot"], each["fault"]) for each in outcomes() if "early" not in each)
    for kind in () if given.summary else given.robots or RATES:
        if not (left := list(schedule(kind, done))):
            continue
        with (
            tempfile.TemporaryDirectory() as folder,
            Bench(kind, Path(folder), given.rate or RATES[kind], DEFAULTS, duration=4) as bench,
            host_stalls() as stalls,
        ):
            while left:
                fault, after, homing = left[0]
                outcome = attempt(bench, fault, after, homing, stalls)
                with given.log.open("a") as log:
                    print(json.dumps({"robot": kind, "fault": fault.name, "homing": homing} | outcome), file=log)
                left = left if "early" in outcome else left[1:]
    summarise(outcomes())


if __name__ == "__main__":
    with contextlib.suppress(OSError):  # so that no other work comes between reading the clock and causing a fault
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
    main()
