"""The Gymnasium side: their environments as our plants, and our tasks as their environments."""

import gymnasium
import numpy as np
import pytest
import sample_plugins
from gymnasium.utils import env_checker
from motions import tracking
from runs import episodes, gym, runner_of, shift
from stable_baselines3.common import env_checker as sb3_checker

import robustrl_ros
from robustrl_ros import InputError, ShiftSpec, make_shifted_env, scenario
from robustrl_ros.core.resources import gymnasium_names, shipped
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.shifts.base import SHIFTS
from robustrl_ros.shifts.terrain import Terrain

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PUBLISHED = [
    ShiftSpec(channel="dynamics", mode="loguniform", param="mass", severity=[0.7, 1.4], resample="per_reset"),
    ShiftSpec(channel="observation", mode="adversarial", severity=0.10, resample="per_step"),
    ShiftSpec(channel="latency", mode="interp", param="obs_delay", severity=4, resample="per_episode"),
]
MAKERS = {
    "published": lambda: make_shifted_env("Hopper-v5", PUBLISHED, seed=0),
    "g1 L3": lambda: scenario("L3", "Unitree-G1", schedule="drift", duration=0.4),
    "franka L3": lambda: scenario("L3", "franka/drawer", duration=0.4),
    "lander L3": lambda: scenario("L3", "LunarLander-v3", max_steps=40),
    "discrete": lambda: make_shifted_env("FrozenLake-v1", [shift("observation", "flip", 0.2)]),
    "made": lambda: make_shifted_env(gymnasium.make("Pendulum-v1"), [shift("observation", "gauss", 0.5)]),
    **{env_id: lambda env_id=env_id: gymnasium.make(env_id).unwrapped for env_id in gymnasium_names()["ids"]},
}
ELSEWHERE = {"legged", "fixed_base", "libero", "vision"}  # see tests/robots, test_libero and test_vla_margins
LEVEL_TASKS = {
    "g1": "g1/walk", "franka": "franka/drawer", "hopper": "Hopper-v5", "walker2d": "Walker2d-v5",
    "halfcheetah": "HalfCheetah-v5", "lunarlander": "LunarLanderContinuous-v3", "mujoco": "Ant-v5",
    "generic": "Pendulum-v1", "adroithand": "AdroitHandDoor-v1", "pusher": "Pusher-v5", "carracing": "CarRacing-v3",
    "fetchreach": "FetchReachDense-v4", "pointmaze": "PointMaze_UMaze-v3", "antmaze": "AntMaze_UMaze-v5",
}  # fmt: skip


@pytest.mark.parametrize("name", MAKERS)
def test_environments_pass_both_checkers(name):
    env_checker.check_env(MAKERS[name](), skip_render_check=True)
    sb3_checker.check_env(MAKERS[name]())


def test_dict_spaces_pass_gymnasiums_checker():
    env_checker.check_env(make_shifted_env("Cart-v0", [shift("action", "gauss", 0.5), shift("latency", "fixed", 1)]))


@pytest.mark.parametrize("env_id", ["Hopper-v5", "Ant-v5", "Reacher-v5", "LunarLander-v3", "Blackjack-v1"])
def test_without_shifts_it_is_the_bare_environment(env_id):
    bare, ours = gymnasium.make(env_id), make_shifted_env(env_id, max_steps=1000)
    bare.action_space.seed(0)
    assert env_checker.data_equivalence(bare.reset(seed=3)[0], ours.reset(seed=3)[0], exact=True)
    for _ in range(40):
        action = bare.action_space.sample()
        theirs, mine = bare.step(action), ours.step(action)
        np.testing.assert_array_equal(np.hstack(theirs[:4]), np.hstack(mine[:4]))
        if theirs[2]:
            break


def test_the_environment_and_the_engine_run_the_same_episode():
    shifts = [
        shift("observation", "gauss", 0.02), shift("latency", "fixed", "6 ms"), shift("action", "drop", 0.2),
        shift("dynamics", "uniform", [0.8, 1.2], "mass"), shift("reward", "gauss", 1),
    ]  # fmt: skip
    env = make_shifted_env("Hopper-v5", shifts, seed=2, max_steps=30)
    for row in episodes(gym("Hopper-v5", sample_plugins.sway, *shifts), [2 * 10007, 2 * 10007 + 1]):
        observation, info, learned = env.reset()[0], {}, 0
        while "scores" not in info:
            observation, reward, _, _, info = env.step(sample_plugins.sway(observation))
            learned += reward
        assert info["scores"]["trajectory_hash"] == row["trajectory_hash"]
        assert learned == pytest.approx(row["learner_return"]) != row["return"]


@pytest.mark.parametrize("name", sorted(shipped("levels").keys() - ELSEWHERE))
def test_levels_nest_and_every_rung_is_a_valid_shift(name):
    levels, task = load_levels(name), LEVEL_TASKS[name]
    first, second, third = (levels.shifts(level) for level in ("L1", "L2", "L3"))
    assert third[: len(second)] == second
    assert second[: len(first)] == first
    assert len(first) < len(second) < len(third)
    options = {"duration": 6} if "/" in task else {"max_steps": 300}
    base = {"task": task if "/" in task else f"gym:{task}", "task_options": options, "policy": lambda _: 0}
    interface = runner_of(base).plan.interface
    clean = [{key: np.random.default_rng(0).random((9, *s.shape)) for key, s in interface.observations.items()}]
    runner = runner_of(base | {"level": "L3"}, clean)
    assert runner.plan.task.level_file() == name
    left_out = {reason.partition(":")[0] for reason in runner.plan.left_out}
    idle = (
        {"dynamics_scale_gravity", "dynamics_scale_friction", "dynamics_push_velocity"} if name == "pusher" else set()
    )
    assert left_out <= {"action_flip", "dynamics_scale_dry_friction", *idle}
    for axis_name, axis in levels.axes.items():
        if name == "pusher" and axis_name in load_levels("mujoco").axes:
            continue
        rungs = [axis.at(rung).model_dump(exclude_none=True) for rung in (*axis.ladder, *axis.ladder_down)]
        if axis_name in ("attack", "action_flip") or (name, axis_name) == ("mujoco", "dry_friction"):
            continue  # these need a gradient, a discrete action, and a model with dry friction
        on = base | {"task": "franka/reach"} if (name, axis_name) == ("franka", "goal_moved") else base
        if axis_name in ("yaw_drift", "misalign", "position_drift"):
            on = tracking(policy=base["policy"])
        elif axis_name.startswith("scan_"):
            on = base | {"task_options": options | {"height_scan": True}}
        if issubclass(SHIFTS[rungs[0]["channel"]][rungs[0]["mode"]], Terrain):  # a scenario takes one
            assert all(runner_of(on | {"task_options": {}, "shifts": [rung]}, clean).plan.shifts for rung in rungs)
        else:
            assert len(runner_of(on | {"shifts": rungs}, clean).plan.shifts) == len(rungs)


def test_a_level_leaves_out_and_lists_what_the_policy_cannot_feel():
    env = scenario("L2", "LunarLander-v3", max_steps=20)
    assert [reason.partition(":")[0] for reason in env.left_out] == ["action_gauss"]
    assert "flip" in [spec.mode for spec in env.shifts]


def test_mistakes_in_python_are_input_errors():
    with pytest.raises(InputError, match="Hopper-v5"):
        make_shifted_env("Hoper-v5")
    with pytest.raises(InputError, match="L1, L2, L3"):
        scenario("L4", "Hopper-v5")


def test_the_released_names_are_still_exported():
    released = {
        "ShiftSpec", "make_shifted_env", "scenario", "InputError", "RunError", "Policy", "Term", "register_term",
        "Shift", "SignalShift", "PlantShift", "register_shift", "Attack", "register_attack", "Defense",
        "register_defense", "Metric", "register_metric", "evaluate_attacks", "evaluate",
    }  # fmt: skip
    assert released <= set(robustrl_ros.__all__)
    assert all(callable(getattr(robustrl_ros, name)) for name in robustrl_ros.__all__)
