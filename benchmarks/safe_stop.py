"""The fault table, timed: python benchmarks/safe_stop.py [g1|franka] [WORD...]

For each row, the time from the fault to the stand-in's receiving the safe stop, with the default watchdogs and the
state at the robot's own rate. WORDs pick the rows whose names hold one. The target is 100 ms.
"""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))  # whose conftest keeps DDS on loopback
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "support"))

from fault_table import FAULTS, Bench
from measuring import awake

RATES = {"g1": 500, "franka": 1000}
DEFAULTS = {"watchdog": "60 ms", "sensor_timeout": "300 ms"}


def main(arguments):
    words, worst, failed = [word for word in arguments if word not in RATES], 0.0, 0
    for kind in [word for word in arguments if word in RATES] or RATES:
        faults = [f for f in FAULTS if kind in f.robots and any(word in f.name for word in words or [""])]
        with tempfile.TemporaryDirectory() as folder, Bench(kind, Path(folder), RATES[kind], DEFAULTS) as bench:
            for fault in sorted(faults, key=lambda fault: fault.status is not None):
                try:
                    seconds = bench.suffer(fault)
                except AssertionError as error:
                    print(f"{kind:8}{fault.name:32} FAILED: {str(error)[-400:]}", flush=True)
                    bench.abandon()
                    failed += 1
                    continue
                print(f"{kind:8}{fault.name:32}{1e3 * seconds:6.0f} ms", flush=True)
                worst = max(worst, seconds)
    print(f"slowest: {1e3 * worst:.0f} ms (target: 100); {failed} rows failed")


if __name__ == "__main__":
    with contextlib.suppress(OSError):  # so that no other work comes between reading the clock and causing a fault
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(1))
    with awake():
        main(sys.argv[1:])
