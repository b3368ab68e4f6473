"""The VLA and the image path: python benchmarks/vla.py [realtime|images]

realtime: `franka_vla` through the ROS graph on the wall clock, a process for each node.
images: a frame's round trip through a disruptor node with a 224 px image, less that with an 8 px one.
"""

import os

from robustrl_ros.engine.runner import Runner

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1", ROS_DOMAIN_ID="94")
os.environ.pop("ROS_STATIC_PEERS", None)

import csv
import functools
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor

from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.engine.shifted_plant import observed
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.codec import Decoder, Encoder

ROBUSTRL = Path(sys.executable).with_name("robustrl")
SHIFTS = {
    "blur": 4, "motion_blur": 12, "brightness": 0.1, "contrast": 0.5, "colour": 0.5, "noise": 0.05, "jpeg": 80,
    "occlusion": 0.2, "late": 2,
}  # fmt: skip
FRAMES = 100


def realtime(folder):
    settings = ["--set", "clock=realtime", "--set", "episodes=5", "--set", "require={}"]
    subprocess.run([ROBUSTRL, "run", "franka_vla", *settings, "--out", folder / "out"], check=True, capture_output=True)
    rows = list(csv.DictReader((folder / "out" / "episodes.csv").read_text().splitlines()))
    times = [float(ms) for row in rows for ms in row["inference_ms"].split()]
    column = {key: [float(row[key]) for row in rows] for key in ("success", "overruns", "held", "chunks", "latency")}
    print(f"{sum(column['success']):.0f} of {len(rows)} episodes succeed, at 10 Hz")
    print(f"steps that the simulator began late: {max(column['overruns']):.1%} at worst")
    print(f"from sample to command: {1e3 * max(column['latency']):.1f} ms at worst, as an episode's mean")
    print(f"chunks a second: {min(column['chunks']) / 6:.2f} at worst (target 1)")
    print(f"steps with an empty queue, once the first chunk has come: {max(column['held']):.1%} at worst (target 0)")
    print(f"a chunk takes {statistics.median(times):.0f} ms, and {max(times):.0f} ms at worst")


def round_trips(folder, side):
    """By shift, the seconds from publishing a frame to having all of the disruptor's answer."""
    shifts = [{"channel": "image", "mode": mode, "severity": severity} for mode, severity in SHIFTS.items()]
    options = {"cameras": "scene", "image_size": side}
    scenario = {"task": "franka/pick", "task_options": options, "policy": "card.yaml", "each_alone": True}
    card = {"rate": 10, "backend": {"name": "openpi"}, "images": {"image": "scene"}}
    (folder / "card.yaml").write_text(yaml.safe_dump(card | {"action": {"space": "joint", "kind": "delta"}}))
    (path := folder / "scenario.yaml").write_text(yaml.safe_dump(scenario | {"shifts": shifts}))
    runner = Runner.load(load_scenario(path))
    signals, first = (
        runner.plan.interface.observations,
        observed(runner.loop(runner.plan.conditions[0], [0]).frame, runner.plan.interface),
    )
    node, executor = rclpy.create_node("camera", namespace=f"/images_{side}"), SingleThreadedExecutor()
    encoder, decoder, heard = (
        Encoder(signals, runner.plan.interface.period),
        Decoder(signals, runner.plan.interface.period),
        [],
    )
    publishers, subscriptions = {}, []
    for part in wire.parts_of(signals):
        publishers[part] = node.create_publisher(wire.message_type(part), f"sensors/{part}", 256)
        hear = functools.partial(lambda part, data: heard.append((part, data, time.perf_counter())), part)
        subscriptions.append(
            node.create_subscription(wire.message_type(part), f"disrupted/{part}", hear, 256, raw=True)
        )
    executor.add_node(node)
    arguments = ["--ros-args", "-p", f"scenario:={path}", "-r", f"__ns:=/images_{side}"]
    disruptor, trips, stamp = subprocess.Popen([ROBUSTRL, "node", "sensor_disruptor", *arguments]), {}, 0
    try:
        while not all(each.get_subscription_count() for each in publishers.values()):
            time.sleep(0.1)
        time.sleep(2)
        for trial, condition in enumerate(each for each in runner.plan.conditions if each.name != "shifted"):
            for step in range(FRAMES):
                stamp, now = stamp + runner.plan.interface.period, np.array([step * runner.plan.interface.period])
                frame = Frame({**first.signals, "scene": np.roll(first.signals["scene"], step, 2)}, now, now)
                messages = encoder.encode(frame, wire.Tick(trial, condition.name, 0, 0, step, int(now[0]), stamp), {})
                began, whole = time.perf_counter(), None
                for part, data in messages:
                    publishers[part].publish(data)
                while not whole:
                    assert time.perf_counter() - began < 20, "the disruptor does not answer"
                    executor.spin_once(1.0)
                    while heard and not whole:
                        part, data, arrived = heard.pop(0)
                        whole = decoder.add(part, data)
                trips.setdefault(condition.name.removeprefix("only_image_"), []).append(arrived - began)
    finally:
        disruptor.terminate()
        disruptor.wait()
        node.destroy_node()
    return trips


def images(folder):
    rclpy.init()
    bare, trips = statistics.median(round_trips(folder, 8)["nominal"]), round_trips(folder, 224)
    rclpy.shutdown()
    print(f"a frame with next to no image comes back in {1e3 * bare:.2f} ms. A 224 px image adds (target 3 ms):")
    for name, own in trips.items():
        median, worse = 1e3 * (np.quantile(own, [0.5, 0.95]) - bare)
        print(f"  {name:12}{median:6.2f} ms, and {worse:.2f} at the 95th percentile")


if __name__ == "__main__":
    for part in (realtime, images):
        if sys.argv[1:] in ([], [part.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
