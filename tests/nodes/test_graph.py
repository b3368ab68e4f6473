"""The ROS engine: real nodes, in real processes, over DDS."""

import contextlib
import json
import os
import sys

import numpy as np
import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rosbags.highlevel import AnyReader
from runs import by_episode, episodes, g1, manifest, rows, runner_of, shift, started, steps, wait_for
from sensor_msgs.msg import JointState

from robustrl_ros.nodes import wire
from robustrl_ros.nodes.codec import Encoder
from robustrl_ros.nodes.graph import Graph
from robustrl_ros.nodes.run import process_groups

DISRUPTED = [
    shift("observation", "gauss", 0.3, "joint_velocity"),
    shift("latency", "fixed", "14 ms", "obs_delay"),
    shift("action", "bias", 0.01),
    shift("latency", "fixed", "30 ms", "action_delay"),
    shift("dynamics", "push", 0.3),
]


@pytest.fixture
def probe():
    rclpy.init()
    node = rclpy.create_node("probe")
    yield node
    node.destroy_node()
    rclpy.shutdown()


def spin_until(node, condition):
    return wait_for(lambda: rclpy.spin_once(node, timeout_sec=0.02) or condition())


def bag_messages(out):
    with AnyReader([out / "run.mcap"]) as bag:
        found = {}
        for connection, time, data in bag.messages():
            found.setdefault(connection.topic, []).append((time, bag.deserialize(data, connection.msgtype)))
        return found


def test_a_node_with_nothing_to_do_is_left_out():
    graph = Graph.of(runner_of(g1(DISRUPTED[2])).plan)
    assert graph.roles == ("simulator", "policy", "actuator_disruptor", "recorder")
    assert [graph.input_of(role) for role in graph.roles[:3]] == ["actuators", "sensors", "command"]


@pytest.mark.slow
def test_two_runs_at_once_on_a_loaded_machine_each_equal_the_in_process_engine(robustrl, scenario_file, tmp_path):
    path = scenario_file(**g1(*DISRUPTED, duration=1.5, episodes=2, defenses=["smoothing"], timeout=30))
    with (
        started("-c", "while True: pass", program=[sys.executable]),
        started("run", path, "--out", tmp_path / "ros0", "--no-composed") as one,
        started("run", path, "--out", tmp_path / "ros1", "--set", "seed=1", "--composed") as other,
    ):
        for run in (one, other):
            stdout, stderr = run.communicate(timeout=300)
            assert run.returncode == 0, stderr
            assert "paired change" in stdout
    for seed in (0, 1):
        robustrl("run", path, "--engine", "inprocess", "--batch", 1, "--set", f"seed={seed}", "--out", f"in{seed}")
        in_ros = by_episode(tmp_path / f"ros{seed}")
        assert len({row["trajectory_hash"] for row in in_ros.values()}) == 4
        assert in_ros == by_episode(tmp_path / f"in{seed}")
    namespace, other_namespace = (manifest(tmp_path / f"ros{seed}")["namespace"] for seed in (0, 1))
    assert namespace != other_namespace

    bag = bag_messages(tmp_path / "ros0")
    assert all(topic == "/clock" or topic.startswith(f"{namespace}/") for topic in bag)
    clock = bag.get("/clock") or bag[f"{namespace}/clock"]
    stamps = [message.clock.sec * 10**9 + message.clock.nanosec for _, message in clock]
    assert stamps == sorted(set(stamps))
    for edge, part in (("disrupted", "joint_states"), ("defended", "imu"), ("actuators", "joint_trajectory")):
        assert len(bag[f"{namespace}/{edge}/{part}"]) == 4 * 75
    true = np.array([message.position for _, message in bag[f"{namespace}/sensors/joint_states"]])
    nominal = steps(g1(duration=1.5, defenses=["smoothing"]))
    np.testing.assert_array_equal(true[:75], [step.sensors.signals["joint_position"][0] for step in nominal])


@pytest.mark.parametrize(("policy", "distance"), [("playground/card.yaml", 5.69), ("isaac_lab", 4.73)])
@pytest.mark.slow
def test_other_peoples_policies_walk_through_the_graph(policy, distance, shared, robustrl, scenario_file, tmp_path):
    path = scenario_file(**g1(policy=str(shared / "policies" / policy), duration=10, episodes=1))
    result = robustrl("run", path, "--out", "out", "--composed")
    assert result.returncode == 0, result.stderr
    (row,) = rows(tmp_path / "out")
    assert (row["success"], float(row["distance"])) == ("1", pytest.approx(distance, rel=0.15))


@pytest.mark.parametrize(("delay", "stays_up"), [("30 ms", 1), ("60 ms", 0)])
def test_playground_takes_30_ms_and_not_60(delay, stays_up, shared):
    late = shift("latency", "fixed", delay, "action_delay")
    scenario = g1(late, policy=str(shared / "policies" / "playground"), duration=10)
    assert [row["success"] for row in episodes(scenario, range(3))] == [stays_up] * 3


def test_in_real_time_a_delay_is_a_timer_and_a_drop_is_a_drop(robustrl, scenario_file, tmp_path):
    shifts = [shift("observation", "drop", 0.5), shift("latency", "fixed", "60 ms", "action_delay")]
    result = robustrl("run", scenario_file(**g1(*shifts, duration=1, episodes=1, clock="realtime")), "--out", "out")
    assert result.returncode == 0, result.stderr
    nominal, shifted = rows(tmp_path / "out")
    assert float(nominal["latency"]) > 0  # in lockstep it would be exactly zero
    assert float(shifted["latency"]) >= 0.06
    bag, namespace = bag_messages(tmp_path / "out"), manifest(tmp_path / "out")["namespace"]
    conditions = [wire.values_of(message.status[0])["condition"] for _, message in bag[f"{namespace}/disrupted/frame"]]
    assert 0 < conditions.count("shifted") < 0.75 * int(shifted["steps"])


def test_a_severity_set_on_a_running_disruptor_takes_effect_and_is_recorded(probe, scenario_file, tmp_path):
    out, late = tmp_path / "out", shift("latency", "fixed", "10 ms", "action_delay")
    path, namespace = scenario_file(**g1(late, duration=0.6, episodes=5000)), f"/live{os.getpid()}"
    client = probe.create_client(SetParameters, f"{namespace}/actuator_disruptor/set_parameters")

    def set_severity(value):
        asked = SetParameters.Request(parameters=[Parameter("shifts.0.severity", value=value).to_parameter_msg()])
        answer = client.call_async(asked)
        spin_until(probe, answer.done)
        return answer.result().results[0]

    with started("run", path, "--out", out, "--namespace", namespace, "--composed") as run:
        wait_for(lambda: len(rows(out)) >= 2 and client.service_is_ready())
        refused = set_severity("-5 ms")
        assert (refused.successful, "at least 0" in refused.reason) == (False, True)
        assert set_severity("40 ms").successful
        count = len(rows(out))
        wait_for(lambda: len(rows(out)) >= count + 5)
        run.terminate()
        assert "was set to 40 ms" in run.communicate(timeout=60)[0]
    shifted = [row for row in rows(out) if row["condition"] == "shifted"]
    for row, delay, changed in ((shifted[0], 0.01, "0"), (shifted[-1], 0.04, "1")):
        assert [float(row["dose_latency_fixed_action_delay"]), float(row["latency"])] == pytest.approx([delay] * 2)
        assert row["severity_changed"] == changed
    (change,) = manifest(out)["severity_changes"]
    assert (change["shift"], change["severity"]) == ("latency_fixed_action_delay", "40 ms")


def test_a_node_runs_alone_with_parameters_and_remapping(probe, scenario_file):
    scenario = g1(shift("observation", "shift", 0.25, "joint_position"))
    namespace, signals = f"/alone{os.getpid()}", runner_of(scenario).plan.interface.observations
    publishers = {
        p: probe.create_publisher(wire.message_type(p), f"{namespace}/mine/{p}", 10) for p in wire.parts_of(signals)
    }
    heard, companions = [], []
    probe.create_subscription(JointState, f"{namespace}/elsewhere", heard.append, 10)
    probe.create_subscription(DiagnosticArray, f"{namespace}/disrupted/frame", companions.append, 10)
    frame, encoder, count = steps(scenario)[0].sensors, Encoder(signals, 1), iter(range(10**6))

    def offer():
        step = next(count)
        for part, message in encoder.encode(frame, wire.Tick(0, "shifted", 0, 0, step, 0, step * 20_000_000), {}):
            publishers[part].publish(message)
        return heard and companions

    arguments = ["-r", f"__ns:={namespace}", "-r", "disrupted/joint_states:=elsewhere", "-p", "input:=mine"]
    with started(
        "node", "sensor_disruptor", "--ros-args", "-p", f"scenario:={scenario_file(**scenario)}", *arguments
    ) as node:
        spin_until(probe, offer)
        node.terminate()
        assert (node.wait(30), node.stderr.read().partition("on this machine only\n")[1:]) == (
            130,
            ("on this machine only\n", ""),
        )
    np.testing.assert_allclose(heard[0].position, frame.signals["joint_position"][0] + 0.25)
    assert json.loads(*wire.values_of(companions[0].status[1]).values()) == pytest.approx(0.25)


def test_nodes_started_by_hand_wait_for_each_other(scenario_file, tmp_path):
    scenario, out = g1(duration=0.6, episodes=1), tmp_path / "out"
    shared = ["--ros-args", "-r", f"__ns:=/hand{os.getpid()}", "-p", f"scenario:={scenario_file(**scenario)}"]
    with contextlib.ExitStack() as stack:
        nodes = [stack.enter_context(started("node", "simulator", "recorder", *shared, "-p", f"out:={out}"))]
        wait_for(lambda: "waiting for policy" in nodes[0].stderr.readline())
        nodes.append(stack.enter_context(started("node", "policy", *shared)))
        assert [node.wait(120) for node in nodes] == [0, 0]
    assert rows(out)[0]["trajectory_hash"] == episodes(scenario)[0]["trajectory_hash"]
    assert manifest(out)["status"] == "done"


@pytest.mark.parametrize(
    ("cores", "clock", "composed", "sizes"),
    [
        (1, "lockstep", None, [3]),
        (2, "lockstep", None, [2, 1]),
        (3, "lockstep", None, [1, 1, 1]),
        (2, "realtime", None, [1, 1, 1]),
        (2, "lockstep", False, [1, 1, 1]),
        (8, "realtime", True, [3]),
    ],
)
def test_the_loop_shares_a_process_in_lockstep_where_cores_are_few(monkeypatch, cores, clock, composed, sizes):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
    groups = process_groups(runner_of(g1(clock=clock)).plan, composed)
    assert [len(group) for group in groups] == sizes and groups[-1][-1] == "recorder"
