"""A VLA's card: its conventions against independent oracles, and the running of its chunks."""

import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import runner_of, wait_for
from scipy.spatial.transform import Rotation
from vlas import card, pick

from robustrl_ros.core.documents import read_document, yaml_text
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.resources import shipped
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.policies.vla.backend import NoAnswer, Planner
from robustrl_ros.policies.vla.card import VlaCard
from robustrl_ros.policies.vla.chunks import ChunkedPolicy
from robustrl_ros.policies.vla.conventions import ArmConventions
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.simulators.nominal_arm import NominalArm

ARM = Kinematics(load_robot("franka"))
REST = load_robot("franka").rest.pose
JOINTS = REST + np.array([[0.3, 0.4, -0.1, 0.2, 0.2, 0.3, -0.5]])
WORLD = {"position": [-0.66, 0.1, 0.9], "euler": [0.1, -0.2, 0.7]}
TURN = Rotation.from_euler("xyz", WORLD["euler"])
FORMS = {
    "axis_angle": Rotation.as_rotvec,
    "euler": lambda turn: turn.as_euler("xyz"),
    "quaternion": lambda turn: np.roll(turn.as_quat(), 1),
    "quaternion_xyzw": Rotation.as_quat,
}


def conventions(**keys):
    stated = {"rate": 10, "backend": {}, "images": {"top": {"camera": "scene", "size": 8}}}
    return ArmConventions(VlaCard.build(stated | {"action": {"space": "joint", "kind": "absolute"}} | keys))


def signals(step=0, joints=JOINTS, **more):
    frame = {"joint_position": joints, "gripper_width": np.array([[0.06]]), "scene": np.zeros((1, 8, 8, 3), np.uint8)}
    return frame | {"instruction": np.array(["go"]), "time": np.array([step / 10])} | more


def mujoco_pose(joints):
    (arm := NominalArm(load_robot("franka"))).move(joints.ravel())
    return arm.position.copy(), Rotation.from_quat(np.roll(arm.orientation, -1))


def world_pose(joints):
    position, turn = mujoco_pose(joints)
    return TURN.apply(position) + WORLD["position"], TURN * turn


@given(st.lists(st.floats(0, 1), min_size=7, max_size=7))
def test_the_kinematics_are_mujocos(shares):
    joints = ARM.low + np.array([shares]) * (ARM.high - ARM.low)
    (position, orientation), (expected, turn) = ARM.tool_pose(joints), mujoco_pose(joints)
    np.testing.assert_allclose(position[0], expected, atol=1e-7)
    assert (Rotation.from_quat(np.roll(orientation[0], -1)) * turn.inv()).magnitude() < 1e-7


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("kind", "frame"), [("absolute", "world"), ("delta", "world"), ("delta", "tool")])
def test_a_tool_action_takes_the_tool_where_it_says(form, kind, frame):
    (start, facing), move, turn = (
        world_pose(JOINTS),
        np.array([0.02, -0.03, 0.01]),
        Rotation.from_rotvec([0.1, 0, 0.05]),
    )
    wanted = (start + facing.apply(move), facing * turn) if frame == "tool" else (start + move, turn * facing)
    position, rotation = wanted if kind == "absolute" else (move, turn)
    own = conventions(action={"space": "tool", "kind": kind, "frame": frame, "rotation": form}, world=WORLD)
    reached = world_pose(own.target(np.array([[*position, *FORMS[form](rotation), 0]]), JOINTS, JOINTS, JOINTS))
    np.testing.assert_allclose(reached[0], wanted[0], atol=1e-4)
    assert (reached[1] * wanted[1].inv()).magnitude() < 1e-3


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        ({"kind": "delta", "clip": 1, "scale": 0.2}, JOINTS + 0.2),
        ({"kind": "delta", "origin": "target", "scale": 0.1}, JOINTS + 0.01 + 0.2),
        ({"kind": "delta", "origin": "observed", "scale": 0.1}, JOINTS + 0.02 + 0.2),
        ({"kind": "absolute"}, np.minimum(2, ARM.high[None])),
    ],
)
def test_a_joint_action_starts_from_its_origin_and_keeps_to_the_limits(action, expected):
    own = conventions(action={"space": "joint", **action})
    np.testing.assert_allclose(own.target(np.full((1, 8), 2.0), JOINTS, JOINTS + 0.01, JOINTS + 0.02), expected)


def test_the_state_and_the_images_come_in_the_cards_terms():
    state = {"pose": ["tool_position", "tool_euler"], "turn": "tool_axis_angle", "hand": ["gripper", "fingers"]}
    images = {"top": {"camera": "scene", "size": 16, "mirror": True}}
    own = conventions(state=state, images=images, world=WORLD, gripper={"open": -1, "closed": 1})
    frame = np.zeros((1, 16, 32, 3), np.uint8)
    frame[:, :, :16] = 200
    request, (position, turn) = own.request(signals(scene=frame), [0]), world_pose(JOINTS)
    np.testing.assert_allclose(request.state["pose"][0], [*position, *turn.as_euler("xyz")], atol=1e-5)
    assert (Rotation.from_rotvec(request.state["turn"][0]) * turn.inv()).magnitude() < 1e-5
    np.testing.assert_allclose(request.state["hand"][0], [-0.5, 0.03, -0.03], atol=1e-6)
    image = request.images["top"][0, ..., 0]
    assert (image[4:12, 10:] == 200).all() and not image[:4].any() and not image[12:].any() and not image[:, :6].any()
    assert own.card.gripper.closure(np.array([-1, -0.1, 0.1, 3])).tolist() == [0, 0, 1, 1]


class Counting(Planner):
    """Action k of chunk n puts the first joint at n / 10 + k / 100."""

    def __init__(self):
        self.count = 0

    def plan(self, request):
        self.count += 1
        chunk = np.tile([*REST, 0], (1, 6, 1))
        chunk[0, :, 0] = self.count / 10 + np.arange(6) / 100
        return chunk


def chunked(planner, recorded=None, realtime=False, **chunks):
    policy = ChunkedPolicy("it", conventions(chunks={"steps": 3, **chunks}), planner, recorded)
    state = policy.start([0], "nominal", realtime)
    return policy, state, lambda step: round(100 * policy.act(signals(step, REST[None]), state)["joint_target"][0, 0])


@pytest.mark.parametrize(
    ("mode", "latency", "expected", "held"),
    [
        ("sync", 0, [10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42], 0),
        ("async", 0, [10, 11, 12, 20, 21, 22, 30, 31, 32, 40, 41, 42], 0),
        ("sync", "150 ms", [0, 0, 10, 11, 12, 12, 12, 20, 21, 22, 22, 22], 4 / 10),
        ("async", "200 ms", [0, 0, 10, 11, 12, 13, 14, 22, 23, 24, 32, 33], 0),
        ("async", "400 ms", [0, 0, 0, 0, 10, 11, 12, 13, 14, 15, 15, 23], 1 / 8),
    ],
)
def test_inference_time_is_charged_and_an_empty_queue_is_a_hold_that_resumes(mode, latency, expected, held):
    policy, state, act = chunked(Counting(), mode=mode, latency=latency)
    assert [act(step) for step in range(12)] == expected
    assert policy.readings(state)["held"][0] == pytest.approx(held)


def test_recorded_times_are_charged_in_turn_and_must_not_run_out():
    policy, state, act = chunked(Counting(), {("nominal", 0): [0.05, 0.25]}, mode="sync")
    assert [act(step) for step in range(10)] == [0, 10, 11, 12, 12, 12, 12, 20, 21, 22]
    assert policy.readings(state)["inference_ms"][0] == "50.0 250.0"
    with pytest.raises(RunError, match="no time for this chunk"):
        act(10)


class Gated(Counting):
    def __init__(self, *failures):
        super().__init__()
        self.gate, self.failures = threading.Semaphore(0), list(failures)

    def plan(self, request):
        assert self.gate.acquire(timeout=60)
        if self.failures:
            raise self.failures.pop()
        return super().plan(request)


def test_in_real_time_it_never_waits_for_its_network():
    policy, state, act = chunked(planner := Gated(NoAnswer()), realtime=True, max_age="60 s")
    assert [act(step) for step in range(3)] == [0, 0, 0]
    planner.gate.release(2)  # the first try fails, and it asks again
    assert wait_for(lambda: act(3)) == 10
    assert [act(step) for step in range(4, 12)] == [11, 12, 13, 14, 15, 15, 15, 15]
    planner.gate.release()
    assert wait_for(lambda: act(12) - 15) == 23 - 15  # it has run three actions since it asked
    assert policy.readings(state)["held"][0] > 0
    planner.failures.append(ValueError("broken"))
    planner.gate.release()
    with pytest.raises(ValueError, match="broken"):
        wait_for(lambda: act(13) is None)


def test_a_chunk_of_the_last_episode_is_never_run():
    policy, _, act = chunked(planner := Gated(), realtime=True, max_age="60 s")
    act(0)
    planner.gate.release()
    wait_for(lambda: planner.count)
    state = policy.start([1], "nominal", True)
    assert policy.act(signals(0, REST[None]), state)["joint_target"][0, 0] == 0
    planner.gate.release()
    assert wait_for(lambda: policy.act(signals(1, REST[None]), state)["joint_target"][0, 0]) == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("keys", "scenario", "message"),
    [
        ({"images": {"top": "side"}}, {}, "unknown camera 'side'.*Add it to the task's `cameras`"),
        ({}, {"task_options": {"cameras": "scene"}}, "reads hand from an unknown camera 'wrist'; choose from scene"),
        ({}, {"task": "franka/drawer", "task_options": {}}, "no instruction; choose pick"),
        ({"state": {"state": "object_position"}}, {}, "unknown term 'object_position'"),
        ({"images": {"top": {"camera": "scene", "size": 4}}}, {}, "8 to 2048 px"),
        ({"action": {"space": "tool", "kind": "delta"}}, {}, r"shape \(6, 8\).*needs rows of 7"),
        ({"action": {"space": "joint", "kind": "delta", "scale": [1, 2]}}, {}, "scale: expected one value or 7"),
        ({"chunks": {"steps": 7}}, {}, "plans 6 actions at a time"),
        ({"backend": {"name": "pi1"}}, {}, "unknown back end 'pi1'; choose from pi0"),
        ({"backend": {"name": "pi0", "model": "./gone"}}, {}, "no folder .*gone"),
        ({"backend": {"name": "openpi", "url": "localhost:80"}}, {}, "expected ws://HOST:PORT"),
        ({"format": 2}, {}, "upgrade"),
        ({}, {"policy_options": {"chunks": {"latency": "soon"}}}, "policy_options.*latency: expected `measured`"),
        ({}, {"policy_options": {"chunks": {"replay": "nowhere"}}}, "cannot read the inference times"),
        ({}, {"policy": "franka_drawer", "policy_options": {"rate": 5}}, "not a VLA"),
        ({}, {"task_options": {"instruction": "take it"}}, "must name one cube"),
        ({}, {"task_options": {"target": 3}}, "numbered 0 to 2"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(tmp_path, keys, scenario, message):
    with pytest.raises(InputError, match=message):
        _ = runner_of(pick(card(tmp_path, **keys)) | scenario).policy


def test_a_vla_cards_robot_is_relative_to_the_card(tmp_path):
    arm, card = load_robot("franka"), read_document(shipped("policies")["openpi_libero"] / "card.yaml").data
    keys = {key: x for key, x in read_document(arm.file).data.items() if key not in ("model", "scenes")}
    (tmp_path / "cards").mkdir()
    (tmp_path / "arm.yaml").write_text(yaml_text(keys))
    (tmp_path / "cards" / "card.yaml").write_text(yaml_text(card | {"robot": "../arm.yaml"}))
    assert describe_policy(str(tmp_path / "cards")).robot == str(tmp_path / "arm.yaml")
