"""The Go2, the G1's other builds, and a tracker's handovers: from their stand-ins through the bridge."""

import numpy as np
import pytest
from emulation import Emulator
from hardware import Operated
from runs import manifest, runner_of, shift

from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.sysid.motor_log import read_log
from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.drivers.rehearsal import check_fit, rehearse
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.robots.unitree.settings import FOLDED

SETTLED = r"\[standing\]|\[stopped\]"
SQUAT = {"task": "g1/track", "policy": "g1_squat", "plant": "real", "episodes": 1}


def test_a_go2_is_laid_down_and_released_then_gets_up_walks_and_lies_down_again(tmp_path):
    scenario = {"task": "go2/walk", "policy": "go2_walk", "task_options": {"duration": 2}, "episodes": 1}
    with Emulator("go2", tmp_path, "--rate", 200, "--built-in") as robot, Operated(tmp_path, robot, scenario) as run:
        assert "hoist" not in run.expect("cannot arm: other publisher.*say `release`")
        robot.until(lambda status: status["height"] > 0.25)
        run.say("release", r"\[releasing\]")
        assert robot.until(lambda status: not status["built_in"])["height"] < 0.2, "it was dropped"
        assert "failed" not in run.expect(r"\[disarmed\]|failed")
        run.arm()
        ramp = robot.events("command")
        assert min(np.abs(np.array(command["q"]) - FOLDED).max() for command in ramp) < 1e-6
        assert {(*set(command["kp"]), *set(command["kd"])) for command in ramp} == {(60, 5)}
        assert robot.order("patience 25ms")["height"] > 0.25
        assert "[standing]" in run.say("start", SETTLED)
        assert "nominal 0, success" in run.say("start", SETTLED)
        assert set(robot.events("command")[-1]["kp"]) == {20} and robot.order("patience off")["position"][0] > 0.6
        run.say("finish")
        assert run.wait() == 0
        end = robot.until(lambda status: status["damped"] and status["height"] < 0.2)
        assert end["tilt"] < 0.3 and end["rejected"] == 0
    assert manifest(run.out)["robot"] == "emulated"


def test_a_g1_that_faces_another_way_goes_from_standing_through_its_motion_and_back(tmp_path):
    turned = ("g1_squat", "--set", "shifts=[{channel: observation, mode: misalign, severity: 1.5 rad}]")
    scenario = SQUAT | {"task_options": {"end": 4}}
    with Emulator("g1", tmp_path, "--rate", 200, *turned) as robot, Operated(tmp_path, robot, scenario) as run:
        run.arm()
        robot.order("patience 25ms")
        robot.order("hoist auto")
        robot.until(lambda status: status["hoist"] == "auto")
        assert "The standing policy keeps it standing" in run.say("start", SETTLED)
        run.say("start", r"\[episode\]")
        robot.until(lambda status: status["joint_position"][3] > 0.9)
        assert "nominal 0, success" in run.expect(SETTLED)
        end = robot.until(lambda status: status["speed"] < 0.1)
        assert end["hoist"] == "off" and end["height"] > 0.7
        assert run.finish() == 0
    gains = [command["kd"][15] for command in robot.events("command")]
    walking = runner_of({"task": "g1/walk", "policy": "g1_walk"}).plan.source.control.kd[15]
    assert [kd for kd, before in zip(gains, [None, *gains], strict=False) if kd != before] == [walking, 2, walking, 8]
    (row,) = run.rows()
    assert float(row["mpjpe"]) < 30 and float(row["heading_drift"]) < 0.2 and row["completed"] == "1.0"
    assert (row["mpjpe_global"], row["anchor_drift"], row["return"]) == ("", "", "")
    assert manifest(run.out)["hardware"]["rehearsal"] == {"episodes": 30, "failure": ""}


def test_alignment_puts_the_robot_and_its_estimator_at_the_motions_start():
    task = runner_of(SQUAT).plan.task
    start, state = task.commands([0], np.zeros(1), {}), {}
    turn = rotations.about_vertical(np.array([2.0]))
    sensed = {
        "orientation": rotations.multiply(turn, start["reference_orientation"]), "position": np.array([[5.0, 6, 7]]),
        "joint_position": start["reference_joint_position"], "estimated_heading": np.array([np.pi / 2]),
    }  # fmt: skip
    first = task.aligned(sensed, state)
    assert np.allclose(rotations.between(first["orientation"], start["reference_orientation"]), 0, atol=1e-6)
    assert np.allclose(first["position"], start["reference_position"])
    later = task.aligned(sensed | {"position": np.array([[5.0, 7, 7]]), "orientation": turn}, state)
    assert np.allclose(later["position"] - first["position"], [1, 0, 0], atol=1e-3), "its +y is ahead"


def test_without_a_true_position_a_robot_that_does_not_squat_has_lost_the_motion():
    task = runner_of(SQUAT | {"task_options": {"max_height_error": "5 cm"}}).plan.task
    frames = task.commands([0] * 400, np.arange(400) * 20_000_000, {})
    rigid = {
        "joint_position": frames["reference_joint_position"][[0] * 400],
        "base_position": np.full((400, 3), np.nan),
    }
    errors = task.errors(frames | rigid | {"orientation": frames["reference_orientation"][[0] * 400]}, {})
    dip = frames["reference_position"][0, 2] - frames["reference_position"][:, 2].min()
    assert dip > 0.1 and errors["anchor_error"][:, 2].max() == pytest.approx(dip, abs=0.03)
    assert np.isnan(errors["anchor_error"][:, :2]).all() and np.isnan(errors["global_body_error"]).all()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"task_options": {"random_start": True}}, "random_start"),
        ({"task_options": {"max_drift": 1}}, "max_drift"),
        ({"task_options": {"stop_when_lost": True}}, "stop_when_lost"),
        ({"hardware": {"commands": "remote"}}, "takes no velocity command"),
        ({"hardware": {"standing_policy": "go2_walk"}}, "standing_policy.*is for the go2"),
        ({"safety": {"max_distance": "0.1 mm"}}, "the motion goes"),
        ({"task": "g1/walk", "policy": "g1_walk", "hardware": {"standing_policy": "g1_walk"}}, "has no use"),
        ({"task": "go2/walk", "policy": "go2_walk", "safety": {"max_kp": 30}}, "gains with which the robot gets up"),
    ],
)
def test_what_a_real_robot_cannot_do_is_refused(changes, words):
    with pytest.raises(InputError, match=words):
        check_fit(runner_of(SQUAT | changes).plan)


@pytest.mark.parametrize(
    ("part", "when"), [({"start": 2, "end": 3}, "after g1_walk had it"), ({"end": 2}, "as g1_walk took it back")]
)
def test_a_motion_that_begins_or_ends_in_a_deep_squat_fails_its_rehearsal(part, when):
    simulated = runner_of(SQUAT | {"task_options": part, "plant": "sim", "safety": {"gate": True}})
    assert [row["success"] for row in simulated.episodes(simulated.plan.shifted, [0, 1])] == [1, 1]
    with pytest.raises(InputError, match=when):
        rehearse(runner_of(SQUAT | {"task_options": part}), allow_failure=False)


def test_the_rehearsal_sees_what_happens_only_when_a_standing_robot_sets_off():
    scenario = {"task": "go2/walk", "policy": "go2_walk", "plant": "real", "task_options": {"duration": 1}}
    assert rehearse(runner_of(scenario), allow_failure=False) == {"episodes": 20, "failure": ""}
    with pytest.raises(InputError, match="calf_joint moves at"):
        rehearse(runner_of(scenario | {"safety": {"max_speed": "100 %"}}), allow_failure=False)


def test_check_takes_a_policy_for_the_real_plant_as_run_does(robustrl):
    done = robustrl("check", "go2_walk", "--plant", "real", "--wait", "0", "--set", "hardware.namespace=nobody")
    assert "nothing publishes /nobody/lowstate" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "absent"),
    [pytest.param("g1_locked_waist", [13, 14], marks=pytest.mark.slow), ("g1_23dof", [13, 14, 20, 21, 27, 28])],
)
def test_a_g1_with_fewer_joints_keeps_the_motors_numbers_and_is_excited_on_its_hoist(tmp_path, name, absent):
    from peers import Peer
    from rclpy.qos import qos_profile_sensor_data

    from robustrl_ros.drivers import interfaces
    from robustrl_ros.messages.unitree import unitree_hg

    interfaces.provide("unitree_hg")
    from unitree_hg.msg import LowCmd, LowState

    scenario = {"task": "excite", "robot": name, "policy": "expert", "task_options": {"duration": 4}, "episodes": 1}
    present = [slot for slot in range(29) if slot not in absent]
    with Emulator(name, tmp_path, "--rate", 200) as robot, Operated(tmp_path, robot, scenario) as run:
        robot.order("machine 5")
        run.expect("cannot arm: mode_machine is 5.*that is a g1$")
        robot.order("reset")
        run.arm()
        with Peer(robot.namespace) as peer:
            state, command = (
                codec.read(peer.next(peer.collect(kind, topic, qos_profile_sensor_data, raw=True)))
                for codec, kind, topic in (
                    (unitree_hg.LOW_STATE, LowState, "lowstate"),
                    (unitree_hg.LOW_CMD, LowCmd, "lowcmd"),
                )
            )
        rest = load_robot("g1").rest
        assert np.allclose(command["motor_cmd"]["q"][present], rest.pose[present])
        assert np.allclose(state["motor_state"]["q"][present], rest.pose[present], atol=0.15)
        assert not command["motor_cmd"]["kp"][absent].any() and not state["motor_state"]["q"][absent].any()
        assert "say `hoisted`" in run.say("start", r"refused|\[episode\]")
        run.say("hoisted", "Say .*start")
        assert "nominal 0, success" in run.say("start", r"\[ready\].*Last|\[stopped\]")
        assert run.finish() == 0 and robot.order("status")["rejected"] == 0
    log = read_log(BagReader(run.out))
    assert (log.robot, log.period) == (name, pytest.approx(0.005, rel=0.05))
    assert np.ptp(log.commands["target"], axis=0).min() > 0.02, "every joint was excited"


def test_a_locked_waist_does_not_bend():
    pushed = {"task": "excite", "policy": "expert", "task_options": {"duration": 4}}
    pushed |= {"shifts": [shift("dynamics", "payload", "10 kg")]}
    models = {
        name: runner_of(pushed | {"robot": name}).plant.physics.layout.model for name in ("g1", "g1_locked_waist")
    }
    assert (models["g1"].nv, models["g1_locked_waist"].nv) == (35, 33)
    assert models["g1"].body_mass.sum() == pytest.approx(models["g1_locked_waist"].body_mass.sum())
