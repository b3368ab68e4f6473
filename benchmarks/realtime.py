"""Deadlines on hardware: python benchmarks/realtime.py [SECONDS]

g1_walk at 50 Hz through the whole graph, under a 30 ms action delay, against the stand-in with its state at 500 Hz.
The watchdogs are the defaults. One short nominal episode comes first; the shifted one lasts five minutes.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))  # whose conftest keeps DDS on loopback

import numpy as np
from emulation import Emulator
from hardware import Operated
from mcap.reader import make_reader
from runs import g1, shift

from robustrl_ros.nodes.cdr import first_status

HOPS = ("sampling", "policy", "actuator_disruptor", "gate", "bridge")


def delays(bag, trial):
    """Milliseconds from the policy's sending each command to the disruptor's sending it on."""
    sent = {"command": {}, "actuators": {}}
    with bag.open("rb") as file:
        for _, channel, message in make_reader(file).iter_messages():
            *_, edge, part = channel.topic.split("/")
            if part == "frame" and edge in sent and (facts := first_status(message.data))["trial"] == trial:
                sent[edge][facts["step"]] = int(facts["sent"])
    return np.array([when - sent["command"][step] for step, when in sent["actuators"].items()]) / 1e6


def main(seconds):
    folder, late = Path(tempfile.mkdtemp()), shift("latency", "fixed", "30 ms", "action_delay")
    safety = {"watchdog": "60 ms", "sensor_timeout": "300 ms", "max_distance": seconds}
    scenario = g1(late, duration=seconds, episodes=1, safety=safety)
    with (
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
        run.finish()
    row = run.rows()[-1]
    print(f"{row['steps']} steps, {row['stop_reason'] or 'no stop'}; state at {float(row['state_rate']):.0f} Hz")
    for hop in HOPS:
        mean, worst, jitter = (1e3 * float(row[f"{hop}_{name}"]) for name in ("latency", "latency_p99", "jitter"))
        print(f"  {hop:20}{mean:7.2f} ms, 99th percentile {worst:6.2f}, jitter {jitter:5.2f}")
    measured = delays(run.out / "run.mcap", row["trial"])
    print(f"deadlines missed: {float(row['missed_deadlines']):.3%} (target: under 0.5 %)")
    print(f"a 30 ms delay measures {np.median(measured):.2f} ms, and {np.quantile(measured, 0.99):.2f} ms at the 99th")
    print(f"percentile (target: 30 ± 2). The results are in {run.out}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 300.0)
