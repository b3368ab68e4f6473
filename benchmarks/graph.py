"""The ROS engine: python benchmarks/graph.py [speed|apart|memory]

speed: a lockstep step through all six nodes, against release 0.1.0.
apart: the same with a process for each node, against physics, inference and a bare rclpy relay of the same messages.
memory: the nodes' resident size over 100,000 steps in one process, and over 8,000 in a process each.
"""

import os

from robustrl_ros.engine.runner import Runner

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1", ROS_DOMAIN_ID="93")
os.environ.pop("ROS_STATIC_PEERS", None)

import collections
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
import psutil
import yaml
from mcap.reader import make_reader
from measuring import checked_out, report

from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.nodes.graph import BRIDGE, GATE, OUTPUTS, ROLES

SCENARIO = {
    "task": "g1/walk",
    "task_options": {"duration": 10},
    "policy": "g1_walk",
    "shifts": [
        {"channel": "observation", "mode": "gauss", "param": "joint_velocity", "severity": 0.5},
        {"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": "10 ms"},
    ],
    "defenses": [{"name": "smoothing", "window": 2}],
    "timeout": 60,
}
STEPS, ROUNDS = 500, 5


def start(folder, episodes, *flags, env=None):
    (folder / "scenario.yaml").write_text(yaml.safe_dump(SCENARIO | {"episodes": episodes}))
    command = [Path(sys.executable).with_name("robustrl"), "run", folder / "scenario.yaml", "--out", folder / "out"]
    return psutil.Popen([*command, *flags], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def finished(folder):
    path = folder / "out" / "episodes.csv"
    return max(len(path.read_text().splitlines()) - 1, 0) if path.exists() else 0


def wait(run, folder, count):
    while finished(folder) < count:
        assert run.poll() in (None, 0), "the run failed"
        time.sleep(0.05)
    return time.monotonic()


def graph_step(folder, *flags, env=None):
    """Wall time from the end of the second episode to the end of the fourth, so resets count and start-up does not."""
    run = start(folder, 2, *flags, env=env)
    seconds = -wait(run, folder, 2) + wait(run, folder, 4)
    assert run.wait() == 0
    return seconds / (2 * STEPS)


def relay_step(folder):
    """The messages that the graph sends at every step, passed round the same six processes by relay.py."""
    last, counts = {}, collections.Counter()
    with (folder / "out" / "run.mcap").open("rb") as bag:
        for schema, channel, message in make_reader(bag).iter_messages():
            last[channel.topic] = (schema.name, message.data)
            counts[channel.topic] += 1
    last = {topic: sample for topic, sample in last.items() if counts[topic] > 0.9 * counts["/clock"]}
    edges = {
        edge: {topic.rpartition("/")[2]: sample for topic, sample in last.items() if f"/{edge}/" in topic}
        for role, edge in OUTPUTS.items()
        if role not in (BRIDGE, GATE)
    }
    (folder / "messages").write_bytes(pickle.dumps(edges))
    command = [sys.executable, Path(__file__).with_name("relay.py"), folder / "messages", str(2 * STEPS)]
    nodes = [subprocess.Popen([*command, str(index)], stdout=subprocess.PIPE) for index in range(len(edges) + 1)]
    try:
        return float(nodes[0].communicate(timeout=120)[0])
    finally:
        for node in nodes:
            node.terminate()
            node.wait()


def physics_and_inference():
    runner = Runner.load(Scenario.build(SCENARIO))
    batch = runner.rollout(NOMINAL, [0])
    model, data = runner.plant.mujoco()
    qpos, targets = data.qpos.copy(), [step.actuators.signals["joint_target"][0] for step in batch]
    mujoco.mj_resetData(model, data)
    data.qpos, x, begun = qpos, np.zeros((1, runner.policy.layout.width), np.float32), time.monotonic()
    for target in targets:
        data.ctrl = target
        mujoco.mj_step(model, data, 10)
        runner.policy.network(x, {})
    return (time.monotonic() - begun) / len(targets)


def speed():
    ours, theirs = [], []
    with checked_out() as release:
        for _ in range(ROUNDS):
            for times, env in ((ours, None), (theirs, release)):
                with tempfile.TemporaryDirectory() as folder:
                    times.append(graph_step(Path(folder), env=env))
            print(f"  {ours[-1] * 1e3:.2f} ms, and 0.1.0 {theirs[-1] * 1e3:.2f} ms", flush=True)
    report("A step over 0.1.0's", ours, theirs, "0.5 or less")


def apart():
    whole, parts = [], []
    for _ in range(2):
        with tempfile.TemporaryDirectory() as folder:
            whole.append(graph_step(Path(folder), "--no-composed"))
            parts.append(relay_step(Path(folder)) + physics_and_inference())
        print(f"  {whole[-1] * 1e3:.2f} ms, and its parts {parts[-1] * 1e3:.2f} ms", flush=True)
    report("A step with --no-composed, over the sum of its parts", whole, parts, "1.5 or less")


def sizes(marks, *flags):
    """Each process's resident megabytes after these numbers of episodes."""
    with tempfile.TemporaryDirectory() as name:
        folder, found = Path(name), collections.defaultdict(list)
        run = start(folder, marks[-1] // 2 + 1, *flags)
        for count in marks:
            wait(run, folder, count)
            for node in run.children():
                roles = [role for role in ROLES if role in node.cmdline()]
                found[roles[0] if len(roles) == 1 else "all six, composed"].append(node.memory_info().rss / 1e6)
        assert run.wait() == 0
    print(f"{'MB after steps':20}" + "".join(f"{count * STEPS:>10,}" for count in marks))
    for role, each in found.items():
        print(f"{role:20}" + "".join(f"{size:10.1f}" for size in each) + f"   ratio {each[-1] / each[0]:.3f}")


def memory():
    sizes((10, 50, 100, 200), "--composed")
    sizes((4, 8, 16), "--no-composed")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("speed", "apart", "memory"):
        {"speed": speed, "apart": apart, "memory": memory}[name]()
