"""`plant: real` against the stand-ins, each in a process of its own, from start-up to results."""

import json
import os
import re
import shutil

import numpy as np
import pytest
import yaml
from conftest import ROOT, SUPPORT
from diagnostic_msgs.msg import DiagnosticArray
from emulation import Emulator
from geometry_msgs.msg import Twist
from hardware import CELL, Operated
from peers import Peer
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from runs import g1, manifest, shift, started
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory

from robustrl_ros.robots.robot_file import load_robot

SETTLED = r"\[standing\]|\[held\]|\[stopped\]"
LATE = shift("latency", "fixed", "30 ms", "action_delay")


def episode(run):
    line = run.say("start", SETTLED)
    assert "[stopped]" not in line, line
    return line


def lower(robot):
    robot.order("hoist auto")
    robot.until(lambda status: status["hoist"] == "auto")


def set_severity(run, *values):
    with Peer() as peer:
        client = peer.node.create_client(SetParameters, f"{run.namespace}/actuator_disruptor/set_parameters")
        peer.until(client.service_is_ready)
        asked = [Parameter("shifts.0.severity", value=value).to_parameter_msg() for value in values]
        return peer.result(client.call_async(SetParameters.Request(parameters=asked))).results


def test_the_g1_goes_from_the_hoist_through_a_walk_to_a_stand(tmp_path):
    scenario, rest = g1(LATE, duration=2, episodes=1, require={"success_rate": ">= 0.04"}), load_robot("g1").rest
    with Emulator("g1", tmp_path, "--rate", 200, "--built-in") as robot, Operated(tmp_path, robot, scenario) as run:
        run.expect("cannot arm: other publisher.*say `release`")
        assert "other publisher" in run.say("arm", "refused")
        assert "say `hoisted`" in run.say("release", r"refused|\[releasing\]") and robot.order("status")["built_in"]
        run.say("hoisted", "Say .*release")
        run.say("release", r"\[releasing\]")
        assert "failed" not in run.expect(r"\[disarmed\]|failed")
        over_cap, untested, lowered = set_severity(run, "61 ms", "40 ms", "24 ms")
        assert not over_cap.successful and "safety.caps.action_delay" in over_cap.reason
        assert not untested.successful and "--allow-untested-severity" in untested.reason
        assert lowered.successful and robot.events("command") == []
        hanging = robot.order("status")["joint_position"]
        run.arm()
        ramp = robot.events("command")
        way = np.abs(np.array([command["q"] for command in ramp]) - rest.pose).max(axis=1)
        assert way[0] > np.abs(hanging - rest.pose).max() / 2 and way[-1] < 1e-6
        assert np.allclose(ramp[0]["kp"], rest.kp) and (np.diff(way) <= 0).all() and len(set(way)) > 10
        robot.order("patience 25ms")
        lower(robot)
        robot.order("press a")
        run.expect(r"\[standing\]")
        assert [episode(run).partition("Last: ")[2].partition(".")[0] for _ in range(4)] == [
            f"{condition} 0, success" for condition in ("nominal", "rise_33", "rise_67", "shifted")
        ]
        end = robot.until(lambda status: status["speed"] < 0.1)
        assert end["hoist"] == "off" and end["position"][0] > 1 and end["height"] > 0.7 and not end["fallen"]
        assert "say `hoisted`" in run.say("finish", r"refused|\[stopped\]")
        assert not any(set(command["kp"]) == {0} for command in robot.events("command")), "it was dropped"
        assert run.finish() == 1
        assert robot.until(lambda status: status["damped"])["rejected"] == 0  # every CRC and mode_machine was right
    assert "severity was changed while it ran" in (run.out / "junit.xml").read_text()
    found = run.rows()
    assert [float(row["dose_latency_fixed_action_delay"] or 0) for row in found] == pytest.approx(
        [0, 0.008, 0.016, 0.024]
    )
    assert [row["severity_changed"] for row in found] == ["0", "1", "1", "1"]
    assert {(row["distance"], row["return"], row["tracking_error"]) for row in found} == {("", "", "")}
    assert all(float(row["energy"]) > 0 and float(row["state_rate"]) > 0 for row in found)
    assert float(found[-1]["actuator_disruptor_latency"]) > 0.024
    written = manifest(run.out)
    assert (written["robot"], written["status"]) == ("emulated", "done")
    assert written["hardware"]["rehearsal"] == {"episodes": 20, "failure": ""}
    assert written["hardware"]["simulated_pass"] == {"episodes": 10, "successes": 10}
    assert (
        json.loads((run.out / "summary.json").read_text())["conditions"]["shifted"]["metrics"]["distance"]["mean"]
        is None
    )


@pytest.mark.slow
def test_the_g1_takes_cmd_vel_within_limits_and_obeys_the_dead_man(tmp_path):
    keys = {"hardware": {"commands": "cmd_vel"}, "safety": {"max_distance": 0.3}, "episodes": 1}
    scenario = g1(duration=60, policy="faulty:Faulty", **keys)  # which sways on the hoist, and reads the odometry too
    (tmp_path / "fault").write_text("")
    environment = {"FAULT_FILE": str(tmp_path / "fault"), "PYTHONPATH": str(SUPPORT)}
    with (
        Emulator("g1", tmp_path, "--rate", 100) as robot,
        Operated(tmp_path, robot, scenario, "--allow-failed-rehearsal", **environment) as run,
    ):
        run.expect("cannot arm: the dead-man button r1 is not held")
        run.arm()
        episode(run)
        with Peer() as peer:
            steering = peer.publisher(Twist, f"{robot.namespace}/cmd_vel")
            heard, fast = peer.collect(JointState, f"{run.namespace}/sensors/values", 100), Twist()
            fast.linear.x = 9.0

            def told(speed):
                steering.publish(fast)
                values = dict(zip(heard[-1].name, heard[-1].position, strict=True)) if heard else {}
                return values.get("command/forward") == speed and values

            run.say("start", r"\[episode\]")
            peer.until(lambda: told(0.5))
            assert 0.3 <= peer.until(lambda: told(0.0))["commanded_distance"] < 0.4
        robot.order("release")
        assert "dead-man" in run.expect(r"\[stopped\]") and robot.until(lambda status: status["damped"])
        assert "a stop counts as a failure" in run.say("success", "refused")
        assert run.finish() == 0
    assert "failed its rehearsal" in (run.out / "report.html").read_text()


def test_only_a_button_pressed_alone_arms_or_starts_a_current_g1_and_finish_waits_for_the_hoist(tmp_path):
    def press(buttons):
        robot.order(f"press {buttons}")
        robot.until(lambda status: status["buttons"] == ["r1"])
        return run.say("home", "refused home")  # a word that changes nothing, and is answered after the press

    with Emulator("g1", tmp_path, "--rate", 100) as robot, Operated(tmp_path, robot, g1(episodes=1)) as run:
        robot.order("machine 15")
        run.expect("cannot arm: the dead-man button r1 is not held")
        robot.order("hold r1")
        press("l1 start")
        assert "[homing]" not in run.text
        robot.order("press start")
        run.expect(r"\[ready\]")
        press("l1 a")
        assert "say `hoisted`" in run.say("finish", r"refused finish|\[stopped\]") and "[slowing]" not in run.text
        run.say("hoisted", "Say .*finish")
        robot.order("press a")  # after which it may have been lowered
        run.expect(r"\[standing\]")
        assert "say `hoisted`" in run.say("finish", r"refused finish|\[stopped\]")
        assert not robot.order("status")["damped"]
        assert run.finish() == 130 and robot.until(lambda status: status["damped"])["rejected"] == 0


def test_a_policy_with_no_shifts_is_rehearsed_before_it_can_be_armed(robustrl, tmp_path):
    card = shutil.copytree(ROOT / "config/policies/g1_walk", tmp_path / "wild") / "card.yaml"
    card.write_text(yaml.safe_dump(yaml.safe_load(card.read_text()) | {"action": {"scale": 2.5}}))
    with Emulator("g1", tmp_path, "--rate", 100) as robot:
        settings = ["--set", "policy=wild", "--set", f"hardware.namespace={robot.namespace}", "--plant", "real"]
        for command in (["check", "--wait", 0], ["run", "--out", "out", "--allow-untested-severity"]):
            refused = robustrl(*command, "g1_walk", *settings, timeout=90)
            assert refused.returncode == 2 and "wild fails its rehearsal" in refused.stderr, refused.stdout
        assert robot.events("command") == [] and not (tmp_path / "out").exists()


@pytest.fixture(scope="module")
def franka(tmp_path_factory):
    with Emulator("franka", tmp_path_factory.mktemp("franka"), "--rate", 200) as robot:
        yield robot


def test_the_franka_opens_the_drawer_and_comes_back_from_a_reflex(franka, tmp_path):
    franka.order("reset")
    scenario = yaml.safe_load((ROOT / "config/scenarios/franka_drawer.yaml").read_text())
    with Operated(tmp_path, franka, scenario | {"episodes": 1, "require": {}, "task_options": {"duration": 12}}) as run:
        run.arm()
        with Peer() as peer:
            heard = peer.collect(DiagnosticArray, "/diagnostics", 10)
            peer.until(lambda: any(each.status[0].name == f"{run.namespace}/bridge" for each in heard))
            for topic in ("/tf", "/tf_static", f"{run.namespace}/robot_description"):  # these are the robot's own
                assert run.namespace not in [x.node_namespace for x in peer.node.get_publishers_info_by_topic(topic)]
        franka.order("reflex")
        run.expect(r"\[stopped\]")
        assert "silent" in run.say("arm", "refused")
        run.say("recover", r"\[recovering\]")
        assert "failed" not in run.expect(r"\[stopped\]|failed")
        run.arm()
        franka.order("patience 40ms")
        since = franka.order("status")["time"]
        assert "nominal 0, success" in episode(run)
        opened = franka.order("patience off")
        assert opened["drawer_opening"] > 0.3 and opened["reflex"] is None
        assert not any(command["rejected"] for command in franka.events("command", since))
        assert [event["action"] for event in franka.events("gripper", since)] == ["grasp"]
        assert run.finish() == 0
    assert float(run.rows()[0]["opening"]) == pytest.approx(opened["drawer_opening"], abs=0.02)


@pytest.fixture
def own_arm(tmp_path):
    """The FR3 as a robot that we know nothing of, with its joints in another order."""
    joints = {
        name: {"position": joint.position, "range": list(joint.range), "max_speed": 2, "max_effort": joint.max_effort}
        for name, joint in reversed(load_robot("franka").joints.items())
    }
    hardware = {"state_topic": "franka/joint_states", "command_topic": "fr3_arm_controller/joint_trajectory"}
    robot = {"format": 1, "rate": 25, "joints": joints, "hardware": hardware}
    (tmp_path / "robots").mkdir()
    (tmp_path / "robots/my_arm.yaml").write_text(yaml.safe_dump(robot, sort_keys=False))
    pose = [joint["position"] for joint in joints.values()]
    (tmp_path / "turning.py").write_text(f"def turn(seen):\n    return {[pose[0] + 0.1, *pose[1:]]}\n")
    scenario = {"task": "robot:my_arm", "task_options": {"duration": 1.5}, "policy": "turning:turn", "episodes": 2}
    return scenario, {"ROBUSTRL_ROBOTS": str(tmp_path / "robots"), "PYTHONPATH": str(tmp_path)}


@pytest.mark.slow
def test_another_robot_needs_only_a_file_and_its_trials_are_marked_voided_and_resumed(
    franka, own_arm, tmp_path, robustrl
):
    (scenario, environment), home = own_arm, load_robot("franka").rest.pose
    franka.order("reset")
    with Operated(tmp_path, franka, scenario, **environment) as run:
        run.arm()
        assert "nominal 0, unmarked" in episode(run) and run.rows()[0]["success"] == ""
        franka.until(lambda status: np.allclose(status["joint_position"] - home, [0] * 6 + [0.1], atol=0.03))
        assert "Next: nominal 0" in run.say("void", r"\[held\]")
        run.say("home", r"\[ready\]")
        episode(run)
        refused = robustrl("operate", "finish", "--namespace", run.namespace, "--wait", 60)
        assert (refused.returncode, "not now" in refused.stderr) == (3, True)
        assert robustrl("operate", "failure", "--namespace", run.namespace, "--wait", 60).returncode == 0
        run.expect("Last: nominal 0, failure")
        assert run.finish() == 130 and "--resume" in run.text
    changed = robustrl("run", run.path, "--plant", "real", "--out", "out", "--resume", "--set", "seed=1", **environment)
    assert (changed.returncode, "had another seed" in changed.stderr) == (2, True)
    with Operated(tmp_path, franka, scenario, "--resume", **environment) as run:
        run.arm()
        assert "nominal 1, unmarked" in episode(run)
        run.say("success", "Last: nominal 1, success")
        assert run.finish() == 0
    assert [(row["episode"], row["mark"], row["success"]) for row in run.rows()] == [
        ("0", "failure", "0"),
        ("1", "success", "1"),
    ]
    assert len((run.out / "voided.csv").read_text().splitlines()) == 2
    assert (run.out / "run.mcap").exists() and (run.out / "run-2.mcap").exists()


@pytest.mark.slow
def test_a_dry_run_commands_nothing(franka, tmp_path):
    since = franka.order("reset")["time"]
    scenario = {"task": "franka/reach", "task_options": {"duration": 1}, "policy": "franka_reach", "episodes": 1}
    with Operated(tmp_path, franka, scenario | {"safety": CELL}, "--dry-run") as run:
        run.arm()
        assert "not judged" in episode(run)
        run.say("stop", r"\[stopped\]")
        assert run.finish() == 0
    assert franka.events("command", since) == franka.events("gripper", since) == []
    (row,) = run.rows()
    assert (
        row["success"] == "" and float(row["policy_latency"]) > 0 and "dry run" in (run.out / "report.html").read_text()
    )


@pytest.mark.slow
def test_check_passes_a_sound_robot_and_names_a_missing_topic(franka, robustrl):
    since, where = franka.order("reset")["time"], f"hardware.namespace={franka.namespace}"
    check = ["check", "franka_drawer", "--plant", "real", "--set", where, "--set", "safety.watchdog=1s"]
    sound = robustrl(*check, "--wait", 60)
    assert (sound.returncode, "The robot is emulated" in sound.stdout) == (0, True), sound.stderr
    missing = robustrl(*check, "--set", "hardware.objects=things", "--wait", 0)
    assert (
        missing.returncode == 2
        and f"missing topic: nothing publishes {franka.namespace}/things/handle" in missing.stderr
    )
    assert franka.events("command", since) == []


@pytest.mark.parametrize(
    ("joints", "problems"),
    [
        (
            range(1, 8),
            ["wrong rate: .* the policy runs at 25 Hz", "wrong clock", "QoS mismatch", "other publisher: /peer"],
        ),
        (range(0, 7), ["it has no joint fr3_joint7; its joints are fr3_joint0"]),
    ],
    ids=["rate, clock, QoS and rival", "joint"],
)
@pytest.mark.slow
def test_check_names_what_is_wrong_with_a_driver(joints, problems, own_arm, scenario_file):
    (scenario, environment), namespace = own_arm, f"/driver_{os.getpid()}"
    path, commands = scenario_file(**scenario, hardware={"namespace": namespace}), "fr3_arm_controller/joint_trajectory"
    state = JointState(name=[f"fr3_joint{n}" for n in joints], position=load_robot("franka").rest.pose.tolist())
    with Peer() as peer:
        states = peer.node.create_publisher(JointState, f"{namespace}/franka/joint_states", 1)
        peer.node.create_publisher(JointTrajectory, f"{namespace}/{commands}", 1)
        peer.collect(
            JointTrajectory, f"{namespace}/{commands}", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        )

        def publish():
            state.header.stamp.sec += 1
            states.publish(state)

        peer.node.create_timer(0.1, publish)
        with started("check", path, "--plant", "real", "--wait", 4, env=os.environ | environment) as check:
            peer.until(lambda: check.poll() is not None)
            said = check.stderr.read()
    assert check.returncode == 2 and all(re.search(problem, said) for problem in problems), said
