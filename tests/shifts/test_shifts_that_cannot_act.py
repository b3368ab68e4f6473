"""A shift that was asked for runs, or the run is refused."""

import numpy as np
import pytest
from runs import episodes, gym, runner_of, shift
from studies import DELAY, NOISE, cartpole

from robustrl_ros.core.errors import InputError
from robustrl_ros.robots.description import Robot
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite, load_suite

MASS = shift("dynamics", "scale", 5, "mass")
MOTORS = {"Pusher-v5": 7, "Reacher-v5": 2, "Hopper-v5": 3, "InvertedPendulum-v5": 1}


def moving(env_id, *shifts):
    return gym(env_id, lambda _: np.full(MOTORS[env_id], 0.2), *shifts, steps=25)


@pytest.mark.parametrize(
    ("env_id", "idle", "acting"),
    [
        ("Pusher-v5", shift("dynamics", "scale", 0.3, "friction"), shift("dynamics", "scale", 0.3, "damping")),
        ("Pusher-v5", shift("dynamics", "set", 2, "friction", bodies="object"), shift("dynamics", "set", 2, "gravity")),
        ("Reacher-v5", shift("dynamics", "scale", 2, "gravity"), MASS),
        (
            "Reacher-v5",
            shift("dynamics", "set", 1, "com", axis="z"),
            shift("dynamics", "payload", 1, bodies="fingertip"),
        ),
        ("Hopper-v5", *(shift("dynamics", "translate", 0.1, "com", axis=axis) for axis in "yx")),
        ("Hopper-v5", *(shift("dynamics", "translate", 5, "wind", axis=axis) for axis in "yz")),
        ("Hopper-v5", *(shift("dynamics", "scale", 2, "inertia", axis=axis) for axis in "zy")),
        ("InvertedPendulum-v5", *(shift("dynamics", "push", "5 N", axis=axis, start=0) for axis in "zx")),
        ("InvertedPendulum-v5", *(shift("dynamics", "scale", 2, "inertia", bodies=body) for body in ("cart", "pole"))),
    ],
)
def test_a_parameter_without_effect_is_refused_and_its_neighbour_acts(env_id, idle, acting):
    with pytest.raises(InputError, match=r"shifts\[0\].*has no effect on this plant"):
        runner_of(moving(env_id, idle))
    assert episodes(moving(env_id, acting))[0]["trajectory_hash"] != episodes(moving(env_id))[0]["trajectory_hash"]


def test_a_level_leaves_such_a_parameter_out_and_lists_it():
    left_out = runner_of(moving("Reacher-v5") | {"level": "L1"}).plan.left_out
    assert [reason.partition(":")[0] for reason in left_out] == ["dynamics_scale_gravity", "dynamics_scale_friction"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (DELAY | {"severity": "150 ms"}, "action_delay cannot act on balancers:Steady: 150 ms is not a whole number"),
        (MASS, r"shifts\[1\].param: mass cannot act .* no mass"),
        ("action_noise", "action_noise cannot act"),
        ({"parts": [DELAY, MASS]}, r"shifts\[1\].parts\[1\].param: compound: mass cannot act"),
    ],
)
def test_a_suite_is_refused_for_one_shift_that_cannot_act(entry, message):
    with pytest.raises(InputError, match=message):
        Sweep(Suite.build(cartpole(NOISE, entry)))


def test_levels_optional_shifts_and_shipped_grids_list_what_they_leave_out():
    listed = Sweep(Suite.build(cartpole(MASS | {"optional": True}, "L2"))).manifest.left_out
    assert [reason.partition(":")[0] for reason in listed] == ["mass", "gauss, of the levels"]
    reach = ["task=franka/reach", "policies=expert"]
    assert any(why.startswith("cabinet_mass") for why in Sweep(load_suite("drawer", reach)).manifest.left_out)
    with pytest.raises(InputError, match="cabinet_mass cannot act"):
        Sweep(load_suite("drawer", [*reach, "shifts.2.severities=[2]"]))


def test_an_axis_that_was_asked_for_is_not_left_out():
    with pytest.raises(InputError, match=r"--axis.action_noise.* reaches none here"):
        Margins(runner_of(gym("CartPole-v1", "balancers:Steady")), ["action_delay", "action_noise"])


def test_a_joint_with_capitals_is_found_without_its_suffix():
    joint = {"position": 0, "max_effort": 1, "max_speed": 1, "range": [-1, 1]}
    robot = Robot.build({"format": 1, "rate": 50, "joints": dict.fromkeys(["FL_hip_joint", "FR_hip_joint"], joint)})
    assert [robot.joint(typed) for typed in ("FR_hip", "fl_hip", "FL_HIP_JOINT")] == [
        "FR_hip_joint",
        *["FL_hip_joint"] * 2,
    ]
