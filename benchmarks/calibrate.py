"""How well `robustrl calibrate` recovers known shifts, and its memory on a large bag.

python benchmarks/calibrate.py [accuracy] [memory]
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import yaml
from mcap.writer import CompressionType, Writer

from robustrl_ros.engine.runner import Runner
from robustrl_ros.robots.robot_file import load_robot

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1", ROS_DOMAIN_ID="57")

from sensor_msgs.msg import Imu, JointState

from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.messages.frames import axes
from robustrl_ros.messages.serialised import Template

ROBUSTRL = str(Path(sys.executable).with_name("robustrl"))
SHIFTS = [
    {"channel": "observation", "mode": "gauss", "param": "joint_velocity", "severity": 0.3},
    {"channel": "observation", "mode": "gauss", "param": "angular_velocity", "severity": 0.05},
    {"channel": "observation", "mode": "drop", "severity": 0.05},
    {"channel": "latency", "mode": "fixed", "param": "obs_delay", "severity": "12 ms"},
    {"channel": "latency", "mode": "jitter", "param": "obs_delay", "severity": "2 ms"},
]


def severities(path):
    return {shift.label: shift.stage.strength.high for shift in Runner.load(load_scenario(path)).plan.shifts}


def accuracy(folder):
    known = folder / "known.yaml"
    keys = {"task": "g1/walk", "task_options": {"duration": "20 s"}, "policy": "g1_walk", "episodes": 2}
    known.write_text(yaml.safe_dump(keys | {"shifts": SHIFTS}))
    for clock in ("lockstep", "realtime"):
        command = [ROBUSTRL, "run", known, "--set", f"clock={clock}", "--out", folder / clock]
        subprocess.run(command, check=True, capture_output=True)
    command = [ROBUSTRL, "emulate", "g1", known, "--out", folder / "emulated"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, stdout=subprocess.PIPE) as robot:
        next(line for line in robot.stderr if line.startswith(b"ready"))
        time.sleep(20)
        robot.terminate()
    fitted = {"known": severities(known)}
    for name in ("lockstep", "realtime", "emulated"):
        command = [ROBUSTRL, "calibrate", name, "--out", "fitted.yaml", "--overwrite"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        fitted[name] = severities(folder / "fitted.yaml")
    print(f"{'':38}" + "".join(f"{name:>12}" for name in fitted))
    for label in dict.fromkeys(label for found in fitted.values() for label in found):
        print(f"{label:38}" + "".join(f"{found.get(label, 0):12.4g}" for found in fitted.values()))
    print("targets: noise within 10 %, delay within 2 ms, loss within 0.01")


def messages():
    """A G1's joints and IMU at 500 Hz, without end: noise of 0.01, 8 ms late, with 3 % lost."""
    fields = dict.fromkeys(("position", "velocity", "effort"), (0.0,) * 29)
    joints = Template(JointState(name=list(load_robot("g1").joints), **fields), list(fields))
    imu, random, stamp = Template(Imu(), axes("angular_velocity")), np.random.default_rng(0), 1_700_000_000 * 10**9
    while True:
        stamp += 2_000_000
        if random.random() >= 0.03:
            numbers = np.sin(stamp % 10**15 / 1e9 * 3 + np.arange(87)) + random.normal(0, 0.01, 87)
            yield 1, stamp + 8_000_000, joints.write(numbers, stamp)
            yield 2, stamp + 8_000_000, imu.write(numbers[:3], stamp)


def a_gigabyte(path):
    for count, message in enumerate(messages()):
        if count % 1000 == 0 and path.stat().st_size > 2**30:
            return
        yield message


def write_large(path):
    topics = {"/joint_states": "sensor_msgs/msg/JointState", "/imu": "sensor_msgs/msg/Imu"}
    if path.suffix == ".mcap":
        with path.open("wb") as file:
            writer = Writer(file, compression=CompressionType.NONE)
            writer.start(profile="ros2")
            for topic, kind in topics.items():
                writer.register_channel(topic, "cdr", writer.register_schema(kind, "ros2msg", b""))
            for topic, came, data in a_gigabyte(path):
                writer.add_message(topic, came, data, came)
            writer.finish()
        return
    with sqlite3.connect(path) as database:
        database.execute("CREATE TABLE topics(id INTEGER PRIMARY KEY, name, type, serialization_format)")
        database.execute("CREATE TABLE messages(id INTEGER PRIMARY KEY, topic_id, timestamp, data)")
        database.executemany("INSERT INTO topics VALUES (NULL, ?, ?, 'cdr')", topics.items())
        database.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?)", a_gigabyte(path))


def memory(folder):
    for bag in (folder / "large.mcap", folder / "large.db3"):
        write_large(bag)
        process = subprocess.Popen([ROBUSTRL, "calibrate", bag], stdout=subprocess.PIPE, text=True)
        print(*(line for line in process.stdout if line.startswith("#")), sep="", end="")
        _, status, usage = os.wait4(process.pid, 0)
        print(
            f"{bag.name}, {bag.stat().st_size / 1e9:.2f} GB: exit {status}, {usage.ru_utime + usage.ru_stime:.0f} s of "
            f"CPU, peak {usage.ru_maxrss * 1024 / 1e6:.0f} MB (target: under 500)"
        )
        bag.unlink()


if __name__ == "__main__":
    for part in sys.argv[1:] or ["accuracy", "memory"]:
        with tempfile.TemporaryDirectory() as scratch:
            {"accuracy": accuracy, "memory": memory}[part](Path(scratch))
