"""Deadlines on hardware: python benchmarks/realtime.py [SECONDS [WATCHDOG]]

g1_walk at 50 Hz through the whole graph, under a 30 ms action delay, against the stand-in with its state at 500 Hz.
One short nominal episode comes first; the shifted one lasts five minutes. The watchdogs are the defaults. On a computer
that stalls for longer, they end the run: give a WATCHDOG, such as 250ms, to measure all of it.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))  # whose conftest keeps DDS on loopback
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "support"))

import numpy as np
import psutil
from emulation import Emulator
from hardware import Operated
from mcap.reader import make_reader
from measuring import awake, host_stalls
from runs import g1, shift

from robustrl_ros.messages.cdr import statuses

HOPS = ("sampling", "policy", "actuator_disruptor", "gate", "bridge")


def delays(bag):
    """Milliseconds from the policy's sending each command to the disruptor's sending it on: nominal, and shifted."""
    sent = {"command": {}, "actuators": {}}
    with bag.open("rb") as file:
        for _, channel, message in make_reader(file).iter_messages():
            *_, edge, part = channel.topic.split("/")
            if part == "frame" and edge in sent and (facts := next(statuses(message.data)))["episode"] == "0":
                sent[edge][facts["condition"], facts["step"]] = int(facts["sent"])
    taken = {key: (when - sent["command"][key]) / 1e6 for key, when in sent["actuators"].items()}
    return [np.array([ms for key, ms in taken.items() if key[0] == name]) for name in ("nominal", "shifted")]


def main(seconds=300, watchdog="60 ms"):
    before, seconds = psutil.cpu_times(), float(seconds)
    folder, late = Path(tempfile.mkdtemp()), shift("latency", "fixed", "30 ms", "action_delay")
    safety = {"watchdog": watchdog, "sensor_timeout": "300 ms", "max_distance": seconds}
    scenario = g1(late, duration=seconds, episodes=1, safety=safety)
    with (
        host_stalls() as stalls,
        Emulator("g1", folder, "--rate", 500) as robot,
        Operated(folder, robot, scenario, "--allow-untested-severity") as run,
    ):
        for condition in ("nominal", "shifted"):
            robot.order("reset")
            run.arm()
            robot.order("hoist auto")
            robot.until(lambda status: status["hoist"] == "auto")
            run.say("start", r"\[standing\]")
            since = run.say("start", rf"Running {condition}") and robot.order("status")
            if condition == "nominal":
                robot.until(lambda status, since=since: status["time"] > since["time"] + 2e9)
                run.say("stop", r"\[stopped\]")
        run.expect(r"\[standing\]|\[stopped\]", timeout=seconds + 60)
        lasted = [(end - start) / 1e6 for start, end in stalls() if start > since["time"]]
        run.finish()
    row = run.rows()[-1]
    print(f"{row['steps']} steps, {row['stop_reason'] or 'no stop'}; state at {float(row['state_rate']):.0f} Hz")
    for hop in HOPS:
        mean, worst, jitter = (1e3 * float(row[f"{hop}_{name}"]) for name in ("latency", "latency_p99", "jitter"))
        print(f"  {hop:20}{mean:7.2f} ms, 99th percentile {worst:6.2f}, jitter {jitter:5.2f}")
    plain, delayed = delays(run.out / "run.mcap")
    print(f"deadlines missed: {float(row['missed_deadlines']):.3%} (target: under 0.5 %)")
    print(
        f"that includes {len(lasted)} stalls of the host, of {sum(lasted):.0f} ms in all"
        f" and at most {max(lasted, default=0):.0f}"
    )
    print(f"the delayed hop, at the 1st, 50th and 99th percentile: {np.percentile(delayed, [1, 50, 99]).round(2)} ms")
    added = np.percentile(delayed - np.median(plain), [1, 50, 99]).round(2)
    print(f"less its {np.median(plain):.2f} ms without the shift: {added} ms (target: 30 ± 2)")
    spent = np.subtract(psutil.cpu_times(), before)
    print(
        f"time that the host took from this virtual machine: {spent[before._fields.index('steal')] / spent.sum():.1%}"
    )
    print(f"The results are in {run.out}")


if __name__ == "__main__":
    with awake():
        main(*sys.argv[1:])
