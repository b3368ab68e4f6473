"""`calibrate --dynamics` against hidden changes: python benchmarks/identify.py FOLDER

Each trial draws a G1, excites it for 60 s with noisy sensors, and fits it. By default the stand-in's physics are run as
fast as they go, and it swings from a rope on its torso in every other trial. The same command resumes.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))  # whose conftest keeps DDS on loopback
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests" / "support"))

import mujoco
import numpy as np
import yaml
from conftest import ROOT
from emulation import Emulator
from excited import NOISE, write_bag
from hardware import Operated
from measuring import ROBUSTRL

from robustrl_ros.bags.reading import BagReader
from robustrl_ros.robots.robot_file import load_robot

G1 = load_robot("g1")
MODEL = mujoco.MjModel.from_xml_path(str(G1.model))
LOADED = ("left_wrist_yaw_link", "right_wrist_yaw_link", "left_ankle_roll_link", "right_ankle_roll_link")
PARAMETERS = {"strength": "gear", "armature": "armature", "dry_friction": "dry_friction", "damping": "damping"}


def hidden_robot(trial):
    """Its true values by parameter and place, and the shifts that give them. The fit was tuned on seeds under 100."""
    draw, joints = np.random.default_rng(100 + trial), list(G1.joints)
    kinds = [next(n for n, motor in enumerate(G1.motors.values()) if joint in motor.joints) for joint in joints]
    by_kind = {name: draw.uniform(*span, len(G1.motors))[kinds] for name, span in (("a", (0.7, 1.5)), ("f", (0.5, 1)))}
    values = {
        "strength": draw.uniform(0.8, 1.05) * draw.uniform(0.95, 1.05, len(joints)),
        "armature": by_kind["a"] * [MODEL.joint(joint).armature[0] for joint in joints],
        "dry_friction": by_kind["f"]
        * draw.uniform(0.9, 1.1, len(joints))
        * [G1.motor_of(j).dry_friction for j in joints],
        "damping": draw.uniform(0.5, 1.5, len(joints)) * [G1.motor_of(joint).damping for joint in joints],
    }
    truth = {name: dict(zip(joints, x.tolist(), strict=True)) for name, x in values.items()}
    link, load, delay = LOADED[trial % len(LOADED)], draw.uniform(0.4, 1), 2 * int(draw.integers(1, 8))
    shifts = [
        {"channel": "dynamics", "mode": "set", "param": PARAMETERS[name], "joints": joint, "severity": value}
        for name, own in truth.items()
        for joint, value in own.items()
    ]
    others = [MODEL.body(body).name for body in range(1, MODEL.nbody) if MODEL.body(body).name != link]
    shifts += [
        {"channel": "dynamics", "mode": "scale", "param": "mass", "bodies": body, "severity": draw.normal(1, 0.02)}
        for body in others
    ]
    shifts.append({"channel": "dynamics", "mode": "payload", "bodies": link, "severity": f"{load} kg"})
    shifts.append({"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": f"{delay} ms"})
    return truth | {"added_mass": {link: load}, "command_delay": {"": delay / 1e3}}, shifts


def record_in_real_time(folder, hidden):
    """Through the bridge and the gate, as the docs say."""
    scenario = yaml.safe_load((ROOT / "config/scenarios/g1_excite.yaml").read_text())
    with Emulator("g1", folder, hidden) as robot, Operated(folder, robot, scenario) as run:
        run.arm()
        run.say("hoisted", "Say .*start")
        assert "success" in (line := run.say("start", r"\[ready\].*Last|\[stopped\]")), line
        assert run.finish() == 0
    return run.out


def link_delay(folder):
    """Of a trial in real time, from its two bags: the mean way to the stand-in, and the fastest way back."""
    ours, theirs = (
        {data: (topic.name, when) for topic, when, data in BagReader(bag) if "truth" not in topic.name}
        for bag in (folder / "out", next(folder.glob("emulated_*/run.mcap")))
    )
    gaps = [(name, (theirs[data][1] - when) / 1e9) for data, (name, when) in ours.items() if data in theirs]
    out, back = ([gap for name, gap in gaps if name.endswith(topic)] for topic in ("lowcmd", "lowstate"))
    return np.mean(out) - np.quantile(back, 0.99)


def delay_margin(folder, *words):
    out = folder / f"margin_{len(words)}"
    command = [ROBUSTRL, "margins", *words, "--axis", "action_delay", "--out", out]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    margin = json.loads((out / "margins.json").read_text())["action_delay"]
    return np.array([margin["holds"], margin["fails"]], dtype=float)


def run_trial(folder, trial, real_time, margins):
    folder.mkdir(parents=True, exist_ok=True)
    truth, shifts = hidden_robot(trial)
    hidden, fitted = folder / "hidden.yaml", folder / "fitted.yaml"
    hidden.write_text(
        json.dumps({"task": "g1/walk", "policy": "g1_walk", "task_options": {"duration": 10}, "shifts": shifts + NOISE})
    )
    if not fitted.exists():
        if real_time:
            bag = record_in_real_time(folder, hidden)
        else:
            on = [f"shifts={json.dumps(shifts + NOISE)}"]
            bag = write_bag(
                folder / "bag.mcap", "g1", "g1_excite", [], 60, on, trial, rope="torso_link" * (trial // 4 % 2)
            )
        began = time.monotonic()
        subprocess.run(
            [ROBUSTRL, "calibrate", bag, "--dynamics", "--out", fitted], check=True, stdout=subprocess.DEVNULL
        )
        print(f"trial {trial}: fitted in {time.monotonic() - began:.0f} s", flush=True)
        (folder / "bag.mcap").unlink(missing_ok=True)
    if real_time:
        link = link_delay(folder)
        print(
            f"trial {trial}: the link adds {1e3 * link:.1f} ms to the {1e3 * truth['command_delay']['']:.0f} injected"
        )
        truth["command_delay"][""] += link
    if margins:  # the stand-in's own delay is taken from its margin, since the fitted robot has it built in
        own = delay_margin(folder, hidden) - truth["command_delay"][""]
        found = delay_margin(folder, hidden, "--set", f"robot={fitted}", "--set", f"shifts={json.dumps(NOISE)}")
        print(f"trial {trial}: it holds and fails at {1e3 * found} ms, and the stand-in at {1e3 * own}", flush=True)
    return truth, load_robot(str(fitted)).measured


def estimates(measured, name):
    if name == "command_delay":
        return {"": measured.command_delay}
    return (
        {link: own.added_mass for link, own in measured.links.items()} if name == "added_mass" else measured.known(name)
    )


def summarise(trials):
    print(f"{'':14} estimates untold   error: median, 95 %, most   within 10 %   covered   in its worst place")
    for name in trials[0][0]:
        pairs = [
            (place, true, estimates(measured, name).get(place))
            for truth, measured in trials
            for place, true in truth[name].items()
        ]
        told = [(place, true, found) for place, true, found in pairs if found]
        errors = np.array(
            [abs(found.value - true) * (1e3 if name == "command_delay" else 100 / true) for _, true, found in told]
        )
        missed = [place for place, true, found in told if not found.low <= true <= found.high]
        fewest = len(trials) - max(map(missed.count, missed), default=0)
        figures = " ".join(f"{x:6.1f}" for x in np.percentile(errors, [50, 95, 100])) + (
            " ms" if name == "command_delay" else " % "
        )
        near = np.mean(errors <= (2 if name == "command_delay" else 10))
        print(
            f"{name:14}{len(told):10}{len(pairs) - len(told):7}   {figures}"
            f"{near:14.1%}{1 - len(missed) / len(told):12.1%}   {fewest} of {len(trials)}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--margins", type=int, default=0, help="compare the delay margins in so many of them")
    parser.add_argument("--real-time", action="store_true", help="record a run of g1_excite on `emulate g1`")
    given = parser.parse_args()
    folder = given.folder.resolve()
    summarise([run_trial(folder / str(n), n, given.real_time, n < given.margins) for n in range(given.trials)])


if __name__ == "__main__":
    main()
