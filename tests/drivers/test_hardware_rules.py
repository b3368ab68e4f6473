"""What is refused before a run on hardware, the order of its trials, and its timing figures. No run is started."""

import itertools
import os
import time
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from conftest import ROOT
from hardware import CELL
from runs import g1, gym, runner_of, shift

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.drivers.rehearsal import check_fit, rehearse, simulated_pass
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import read_episodes
from robustrl_ros.results.hops import Hops
from robustrl_ros.results.manifest import HardwareFacts
from robustrl_ros.results.provenance import describe
from robustrl_ros.results.trial_log import TrialLog
from robustrl_ros.robots.robot_file import load_robot

MS = 1_000_000


def real(*shifts, **keys):
    return g1(*shifts, plant="real", **keys)


def delay(severity, mode="fixed"):
    return shift("latency", mode, severity, "action_delay")


DRAWER = {"task": "franka/drawer", "policy": "franka_drawer", "plant": "real"}


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (real(shift("dynamics", "push", 1, "velocity")), "dynamics_push_velocity needs a simulator"),
        (real(shift("latency", "substep", "1 ms")), "latency_substep.* needs a simulator"),
        (real(shift("reward", "gauss", 1)), "reward_gauss needs a simulator's reward"),
        (real(delay("61 ms")), "comes to 61 ms, and on hardware `safety.caps.action_delay` is 60 ms"),
        (real(delay(4)), "comes to 80 ms"),
        (real(delay("40 ms"), delay("10 ms", "jitter")), "with latency_jitter_action_delay comes to 70 ms"),
        (real(shift("action", "shift", [-0.2, 0])), "joint_target` is 0.05"),
        (real(shift("observation", "gauss", 0.2)), "joint_position` is 0.05"),
        (real(shift("observation", "drop", "30 %")), "obs_loss"),
        (real(shift("observation", "adversarial", 0.6, attack="random")), "joint_position"),
        (real(shift("action", "rotate", 0.1, joints=[0, 1])), "has no cap on hardware"),
        (real(safety={"caps": {"action_delay": 3}}), "give the time a unit"),
        (real(safety={"table": 0}), "unknown key 'table'"),
        (real(safety={"deadman": "select"}), "unknown button"),
        (real(safety={"watchdog": "1 min"}), "safety.watchdog"),
        (real(hardware={"state_topic": "low state"}), "a ROS name"),
        (real(hardware={"driver": "franka"}), "only its file can name another"),
        (real(duration=30), "safety.max_distance: the task's commands cover these 10 m after 20 s"),
        (real(safety={"max_kp": 100}), "would refuse the policy's default pose"),
        (DRAWER | {"safety": {"table": 0}}, "needs workspace, max_tool_speed, max_contact_force"),
        (DRAWER | {"safety": CELL | {"workspace": [[1, 0, 0], [0, 1, 1]]}}, "lower corner first"),
        (DRAWER | {"safety": CELL | {"table": 0.6}}, "would refuse the policy's default pose"),
        (gym("CartPole-v1", "sample_plugins:balance", plant="real"), "is not one"),
        ({"task": "robot:g1", "policy": "g1_walk"}, "has tasks of its own"),
    ],
    ids=lambda x: x[:40] if isinstance(x, str) else "",
)
def test_what_hardware_refuses(scenario, words):
    with pytest.raises(InputError, match=words):
        check_fit(runner_of(scenario).plan)


def test_a_level_leaves_out_by_name_what_needs_a_simulator():
    runner = runner_of(real(level="L3"))
    assert "latency_fixed_action_delay" in [each.label for each in runner.plan.shifts]
    assert any("dynamics_push_velocity needs a simulator" in reason for reason in runner.plan.left_out)


def test_shifts_need_a_simulated_pass_and_the_robots_own_caps_unless_overridden():
    assert simulated_pass(runner_of(real(delay("30 ms"))), untested=False) == {"episodes": 10, "successes": 10}
    stopping = runner_of(real(delay("30 ms"), safety={"max_body_rate": 0.05}))
    raised = runner_of(real(delay("70 ms"), safety={"caps": {"action_delay": "70 ms"}}))
    short = runner_of(DRAWER | {"safety": CELL, "shifts": [delay(1)], "task_options": {"duration": 0.1}})
    for runner, words in ((stopping, "the gate stopped 10"), (raised, "in the robot's file"), (short, "0 succeeded")):
        with pytest.raises(InputError, match=f"{words}.*--allow-untested-severity"):
            simulated_pass(runner, untested=False)
        assert simulated_pass(runner, untested=True) is None


def test_a_rehearsal_refuses_what_falls_or_is_stopped_but_not_what_is_merely_weak():
    limp = real(policy=lambda _: load_robot("g1").rest.pose, duration=0.1)  # which falls only after so short an episode
    with pytest.raises(InputError, match=r"10 of 20 episodes were stopped.*--allow-failed-rehearsal"):
        rehearse(runner_of(limp), allow_failure=False)
    assert "were stopped" in rehearse(runner_of(limp), allow_failure=True)["failure"]
    assert rehearse(runner_of(limp | {"hardware": {"dry_run": True}}), allow_failure=False) is None
    with pytest.raises(InputError, match=r"fails its rehearsal.*NaN"):
        rehearse(runner_of(real(policy=lambda _: np.full(29, np.nan))), allow_failure=False)
    too_short = DRAWER | {"safety": CELL, "task_options": {"duration": 0.1}}
    assert rehearse(runner_of(too_short), allow_failure=False) == {"episodes": 10, "failure": ""}


@pytest.mark.slow
def test_a_steered_g1_is_rehearsed_under_all_that_it_may_be_told():
    steered = {"commands": "remote"}
    assert not rehearse(runner_of(real(hardware=steered, safety={"max_distance": 0.3})), allow_failure=False)["failure"]
    with pytest.raises(InputError, match="fails its rehearsal"):
        rehearse(runner_of(real(hardware=steered | {"max_command": [3, 3, 3]})), allow_failure=False)


def test_a_robot_without_a_simulator_is_rehearsed_on_its_kinematics(tmp_path, monkeypatch):
    joints = {"elbow": {"position": 1, "range": [-2, 2], "max_speed": 3, "max_effort": 100}}
    hardware = {"state_topic": "joint_states", "command_topic": "arm/joint_trajectory"}
    (tmp_path / "elbow.yaml").write_text(
        yaml.safe_dump({"format": 1, "rate": 25, "joints": joints, "hardware": hardware})
    )
    monkeypatch.setenv("ROBUSTRL_ROBOTS", str(tmp_path))

    def rehearsed(policy):
        scenario = {"task": "robot:elbow", "task_options": {"goal": [1.5]}, "plant": "real", "policy": policy}
        return rehearse(runner_of(scenario), allow_failure=True)["failure"]

    assert rehearsed(lambda seen: seen["goal"]) == ""
    assert "far outside its range" in rehearsed(lambda seen: np.degrees(seen["goal"]))
    assert "far outside its range" in rehearsed(lambda seen: seen["joint_position"] + 0.5)  # only once it has moved


@pytest.mark.parametrize(
    ("safety", "hardware", "button"),
    [
        ({}, {}, "r1"), ({"deadman": "L1"}, {}, "l1"), ({}, {"dry_run": True}, None),
        ({"deadman": "r1"}, {"dry_run": True}, "r1"),
        *(({"deadman": typed}, {}, None) for typed in ("none", "None", "off", "no", False)),
    ],
)  # fmt: skip
def test_a_g1_needs_its_dead_man_button_unless_that_is_turned_off(safety, hardware, button):

    plan = runner_of(real(safety=safety, hardware=hardware)).plan
    assert plan.limits.deadman_button(plan.hardware.dry_run) == button


@pytest.fixture
def g1_port():
    """The bridge's port, which reads states that a test hands it."""
    from peers import Peer

    from robustrl_ros.drivers import diagnosis
    from robustrl_ros.messages.unitree import unitree_hg
    from robustrl_ros.messages.unitree.remote import Remote

    with Peer(f"/port_{os.getpid()}") as peer:
        port, ticks = diagnosis.open_port(runner_of(real()).plan, peer.node, mute=True), itertools.count(1)

        def hear(*buttons, machine=5):
            state = np.zeros((), unitree_hg.LOW_STATE.dtype)
            state["mode_machine"], state["tick"] = machine, next(ticks)
            state["wireless_remote"] = Remote(frozenset(buttons)).write()
            assert port.decode([unitree_hg.LOW_STATE.write(state)])
            return port

        yield hear


def test_every_g1_with_29_joints_and_a_free_waist_is_accepted(g1_port):
    assert [machine for machine in range(20) if not g1_port(machine=machine).fault()] == [2, 5, 11, 13, 15]


def test_unitrees_damping_chord_is_a_stop_and_its_other_chords_say_nothing(g1_port):
    for buttons in ([], ["l1"], ["l1", "a"], []):
        port = g1_port(*buttons)
    assert (port.words, port.fault()) == ([], "")
    assert g1_port("l2", "b").fault() == "the operator pressed L2+B"


@pytest.mark.parametrize(
    ("skew", "loses", "waited", "silence", "seconds"),
    [(0, 0, 0, 20, 0), (-800, 0, 0, 20, 0), (800, 0, 0, 20, 0), (0, 0.005, 0, 20, 0),
     (0, 0, 0, 70, 0.28), (800, 0, 0, 70, 0.28), (-800, 0, 1500, 0, 6)],
)  # fmt: skip
def test_an_arm_brakes_at_a_fresh_pose_and_goes_back_slowly_to_a_stale_one(
    skew, loses, waited, silence, seconds, monkeypatch
):
    """The robot's clock is `skew` ms ahead, and `loses` a share of its time. The last state `waited` to be read."""
    from peers import Peer
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import JointState

    from robustrl_ros.drivers.joint_trajectory import port as trajectory
    from robustrl_ros.drivers.joint_trajectory.controller import nanoseconds_of
    from robustrl_ros.nodes.wire import to_time
    from robustrl_ros.robots.hardware import load_hardware

    robot, began, ms = load_robot("franka"), time.time_ns(), 0
    monkeypatch.setattr(trajectory, "time", SimpleNamespace(time_ns=lambda: began + ms * MS))
    with Peer(f"/port_{os.getpid()}") as peer:
        port = trajectory.TrajectoryPort(peer.node, robot, load_hardware(robot, {}), depth=1, mute=True)
        state = JointState(name=port.names, position=robot.rest.pose.tolist())
        for measured in range(0, 20_001, 100):
            state.header.stamp = to_time(began + round((skew + measured * (1 - loses)) * MS))
            ms = measured + waited * (measured == 20_000)
            assert port.decode([serialize_message(state)])
        ms += silence
        (point,) = port.safe_stop().points
    assert point.positions == state.position
    assert nanoseconds_of(point.time_from_start) / 1e9 == pytest.approx(seconds, rel=0.01)


def test_the_gate_takes_the_lowest_of_unitrees_limits():
    """From g1_description's URDFs for mode_machine 2, 5, 11, 13 and 15."""
    lowest = {
        "hip_pitch": (88, 20), "hip_roll": (88, 20), "hip_yaw": (88, 32), "knee": (139, 20), "ankle": (35, 30),
        "waist_yaw": (88, 32), "waist_roll": (35, 30), "waist_pitch": (35, 30), "shoulder": (25, 37), "elbow": (25, 37),
        "wrist_roll": (25, 37), "wrist_pitch": (5, 22), "wrist_yaw": (5, 22),
    }  # fmt: skip
    gate = runner_of(real(safety={"max_speed": 1})).plan.gate
    wanted = [next(limits for part, limits in lowest.items() if part in joint) for joint in gate.joints]
    assert list(zip(gate.torque, gate.speed, strict=True)) == wanted


def test_our_franka_controller_file_keeps_frankas_settings_for_the_control_loop():
    ours = yaml.safe_load((ROOT / "config/controllers/fr3.yaml").read_text())["/**"]["controller_manager"]
    frankas = {"update_rate": 1000, "thread_priority": 98, "overruns": {"manage": False, "print_warnings": False}}
    assert {key: ours["ros__parameters"].get(key) for key in frankas} == frankas


@pytest.mark.parametrize(
    "spec", [delay("60 ms"), shift("action", "shift", 0.03), shift("action", "adversarial", 0.03, attack="random")]
)
def test_a_rung_delivers_its_share_of_the_severity(spec):
    runner, doses = runner_of(real(spec)), []
    rest = {name: np.full((1, *s.shape), s.center) for name, s in runner.plan.interface.actions.items()}
    for condition in (*runner.plan.rungs, runner.plan.conditions[1]):
        chain = Chain(runner.plan.shifts, runner.plan.interface, [0], waits=False)
        chain.contexts[0].share = condition.share
        for step in range(3):
            chain.realtime(Frame(rest, np.zeros(1, int), np.zeros(1, int)), step)
        doses += [dose[0] for dose in chain.readings().values()]
    assert np.array(doses) / doses[-1] == pytest.approx([1 / 3, 2 / 3, 1])


def test_trials_alternate_rise_only_on_success_and_resume_from_the_files(tmp_path):
    runner, order = runner_of(real(delay("30 ms"), episodes=2)), []
    manifest = describe(runner.plan, "ros", 1)
    manifest.hardware = HardwareFacts(rungs=[rung.name for rung in runner.plan.rungs])
    manifest.write(tmp_path)
    for trial, verdict in enumerate(["failure", "failure", "", "", "void", "", "", ""]):
        ledger = TrialLog(runner.plan, tmp_path)
        order.append(ledger.upcoming())
        ledger.add({"condition": order[-1][0], "episode": order[-1][1], "trial": trial, "success": 1})
        if verdict:
            ledger.mark(verdict)
        assert (ledger.last is None) == (verdict == "void")
    assert order == [
        ("nominal", 0), ("rise_33", 0), ("rise_33", 1), ("rise_67", 0), ("shifted", 0), ("shifted", 0),
        ("nominal", 1), ("shifted", 1),
    ]  # fmt: skip
    assert TrialLog(runner.plan, tmp_path).upcoming() is None
    assert [row["trial"] for row in read_episodes(tmp_path, store.VOIDED)] == ["4"]


def test_each_hops_figures_are_those_that_were_put_in():
    hops = Hops(["sampling", "policy", "actuator_disruptor", "bridge"], 20 * MS, lossy=["actuator_disruptor"])
    ticks = [tick for tick in range(102) if tick != 50]  # the bridge skips one, and the last two are still under way
    for step, tick in enumerate(ticks):
        at = tick * 20 * MS
        hops.schedule(step, at)
        hops.add("sampling", step, at + MS, 0)
        if step == 10 or tick >= 100:  # the policy skips one
            continue
        at += MS + (25 if step == 20 else 2) * MS  # and is late with one
        hops.add("policy", step, at, 0)
        if step not in (30, 31):  # which a shift drops
            hops.add("actuator_disruptor", step, at + 30 * MS, 30 * MS)
            hops.add("bridge", step, at + 31 * MS, 30 * MS)
    found = hops.measures()
    assert found["missed_deadlines"] == pytest.approx(3 / 100)
    assert (found["sampling_loss"], found["policy_loss"], found["policy_missed"]) == (1 / 100, 1 / 99, 2 / 99)
    assert found["policy_latency"] == pytest.approx((97 * 2 + 25) / 98 / 1e3)
    assert found["policy_jitter"] == pytest.approx(np.std([2] * 97 + [25]) / 1e3)
    delayed = [found[f"actuator_disruptor_{name}"] for name in ("latency_p99", "loss", "missed")]
    assert delayed == pytest.approx([0.03, 2 / 98, 0])
