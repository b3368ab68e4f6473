"""Success means that the task was done."""

import shutil

import hazards
import numpy as np
import pytest
import yaml
from runs import episodes, g1, gym, runner_of, series, shift, steps

from robustrl_ros import InputError, make_shifted_env
from robustrl_ros.core.resources import resource
from robustrl_ros.metrics.episodes import episodes_of
from robustrl_ros.robots.odometry import LegOdometry
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.tasks import following


def outcomes(scenario, seeds=(0,)):
    return [(row["success"], row["upright"]) for row in episodes(scenario, seeds)]


@pytest.fixture
def misreading(tmp_path):
    """The bundled walker, with its command scaled."""

    def card(scale):
        folder = shutil.copytree(resource("config", "policies", "g1_walk"), tmp_path / "walker")
        stated = yaml.safe_load((folder / "card.yaml").read_text())
        next(term for term in stated["observation"] if term["term"] == "command")["scale"] = scale
        (folder / "card.yaml").write_text(yaml.safe_dump(stated))
        return str(folder)

    return card


@pytest.mark.parametrize(
    ("scale", "command", "shifts"),
    [
        pytest.param(0, [0.5, 0, 0], [], id="stands still"),
        pytest.param(0, [0.5, 0, 0], [shift("dynamics", "push", 0.5)], id="stands still while it is shoved"),
        pytest.param(0, [0, 0, 0.4], [], id="does not turn"),
        pytest.param(2, [0.5, 0, 0], [], id="runs away"),
        pytest.param(2.2, [0.5, 0, 0], [shift("dynamics", "push", 0.01, every="1 s")], id="runs away, and is nudged"),
        pytest.param(2.2, [0.5, 0, 0], [shift("dynamics", "push", 0.5, every="1 s")], id="runs away, and is shoved"),
        pytest.param(0, [0.2, 0, 0], [shift("dynamics", "push", 0.05, every="1 s")], id="stands still, and is nudged"),
        pytest.param([1, 1, 12], [0.5, 0, 0.08], [], id="turns in circles"),
    ],
)
def test_a_walker_that_stays_up_and_does_not_follow_fails(misreading, scale, command, shifts):
    assert outcomes(g1(*shifts, duration=4, policy=misreading(scale), options={"command": command})) == [(0, 1)]


@pytest.mark.parametrize(
    "commands", [[[0, 0, 0], [1, 0, 0]], [[0, 0, 0], [1, 0, 0], [0, 0, 0]], [[0, 0, 0.5], [0, 0, -0.5], [0, 0, 0.5]]]
)
def test_new_commands_excuse_no_robot_that_never_moves(misreading, commands):
    changes = [{"at": 2 * place, "command": command} for place, command in enumerate(commands)][1:]
    options = {"command": commands[0], "changes": changes}
    assert outcomes(g1(duration=2 * len(commands), policy=misreading(0), options=options)) == [(0, 1)]


@pytest.mark.parametrize(("shove", "duration"), [(0.5, 2), (0.9, 3), (0.9, 4), (0.9, 8), ("250 N", 4)])
def test_recovering_from_a_shove_is_no_failure(shove, duration):
    assert outcomes(g1(shift("dynamics", "push", shove), duration=duration), range(3)) == [(1, 1)] * 3


def test_a_walker_is_given_time_for_each_new_command():
    changes = [{"at": 2, "command": [-0.4, 0, 0]}, {"at": 5, "command": [0, 0, 0]}]
    assert outcomes(g1(duration=7, options={"command": [0.9, 0, 0], "changes": changes})) == [(1, 1)]


@pytest.mark.parametrize("name", ["playground", "isaac_lab", "unitree_mjlab"])
def test_the_public_walkers_succeed(shared, name):
    policy = str(shared / "policies" / name)
    assert outcomes(g1(duration=6, policy=policy)) == [(1, 1)]
    assert outcomes(g1(shift("dynamics", "push", 0.3), duration=6, policy=policy)) == [(1, 1)]


def test_a_walker_that_twists_to_and_fro_fails(shared):
    late = shift("latency", "fixed", "40 ms", "action_delay")
    (row,) = episodes(g1(late, duration=6, policy=str(shared / "policies" / "unitree_mjlab")))
    assert (row["success"], row["upright"]) == (0, 1) and row["yaw_rate_error"] > 1


def followed(speed, seconds=20, shoves=()):
    """A robot that is told 0.5 m/s, and goes at `speed(time)`."""
    state, command = {}, np.array([[0.5, 0, 0]])
    following.begin(state, command)
    for step in range(1, 50 * seconds + 1):
        error = np.array([[speed(step / 50) - 0.5, 0, 0]])
        following.tally(state, error, command, np.array([1.0 * (step / 50 in shoves)]), np.array([0.02]))
    return following.followed(state)[0]


def test_a_lapse_may_be_short_but_not_long_or_most_of_the_time():
    assert followed(lambda t: 0 if 8 < t < 10 else 0.5) == 1
    assert followed(lambda t: 0 if t > 16 else 0.5) == 0
    assert followed(lambda t: 0 if t % 3 < 2 else 0.6) == 0
    assert followed(lambda t: 0 if t > 5 else 0.5, shoves=range(5, 20)) == 0
    assert (followed(lambda t: 0.57), followed(lambda t: 0.7)) == (1, 0)
    assert np.isnan(followed(lambda t: np.nan))


@pytest.mark.parametrize("command", [[0.5, 0, 0], [0, 0, 0], [-0.3, 0.2, 0.2]])
def test_leg_odometry_gives_the_simulators_velocity(command):
    recorded, legs = steps(g1(duration=3, options={"command": command})), LegOdometry(load_robot("g1"))
    joints, orientation, error = (series(recorded, "sensors", name)[:, 0] for name in
                                  ("joint_position", "orientation", "velocity_error"))  # fmt: skip
    estimated = np.array([legs.velocity(*state, 0.02) for state in zip(joints, orientation, strict=True)])
    np.testing.assert_allclose(estimated[50:].mean(axis=0), (error + command)[50:, :2].mean(axis=0), atol=0.05)


def drawer(*shifts):
    return {"task": "franka/drawer", "task_options": {"duration": 5}, "policy": "franka_drawer", "shifts": list(shifts)}


def test_an_arm_that_passes_a_speed_limit_has_failed_though_it_opens_the_drawer():
    (calm,), (fast,) = episodes(drawer()), episodes(drawer(shift("dynamics", "scale", 0.35, "kd")))
    assert (calm["success"], calm["reflex"]) == (1, 0)
    assert (fast["success"], fast["reflex"]) == (0, 1) and fast["opening"] > 0.3


def test_an_arm_that_meets_a_large_force_has_failed():
    def reached(force):
        push = shift("dynamics", "push", force, axis="z", start="0.5 s", duration="0.3 s")
        return episodes({"task": "franka/reach", "policy": "expert", "shifts": [push]})[0]

    gentle, hard = reached("20 N"), reached("120 N")
    assert (gentle["success"], hard["success"], hard["reflex"]) == (1, 0, 1)


@pytest.mark.parametrize("tells", ["at the end", "only a success", "in passing"])
def test_a_gymnasium_tasks_success_is_its_own(tells):
    runner = runner_of(hazards.ledge("rash", tells))
    own = episodes_of(runner.plan, runner.rollout(runner.plan.conditions[0], range(30)).finish())
    assert own["success"].tolist() == (own["steps"] == 10).tolist() and 0 < own["success"].mean() < 1


def still(observation):
    return np.zeros({3: 1, 11: 3}[len(observation)])


@pytest.mark.parametrize("env_id", ["Pendulum-v1", "Hopper-v5"])
def test_success_is_missing_where_the_environment_has_none(env_id):
    scenario = gym(env_id, still, steps=10)
    assert episodes(scenario)[0]["success"] is None
    assert episodes(gym(env_id, still, steps=10, options={"success_return": -1000}))[0]["success"] == 1
    with pytest.raises(InputError, match="does not say what success is; give `success_return`"):
        runner_of(scenario | {"require": {"success_rate": ">= 0.5"}})
    env = make_shifted_env(env_id, max_steps=1)
    env.reset(seed=0)
    assert "is_success" not in env.step(env.action_space.sample())[4]


def test_success_can_be_required_of_an_environment_that_reports_it_only_at_the_end():
    assert runner_of(hazards.ledge("sure", require={"success_rate": ">= 0.5"})).plan.requirements


def test_a_threshold_set_for_a_longer_episode_judges_nothing():
    assert episodes(gym("LunarLander-v3", "lunar_dqn", steps=20))[0]["success"] is None
    assert episodes(gym("LunarLander-v3", "lunar_dqn", steps=1000))[0]["success"] is not None


def test_margins_are_of_staying_up_where_there_is_no_success():
    assert Margins(runner_of(gym("Hopper-v5", "hopper_ppo")), ["mass"]).metric == "upright"
    with pytest.raises(InputError, match="does not say what success is"):
        Margins(runner_of(hazards.ledge("sure", "")), ["observation_noise"])
    with pytest.raises(InputError, match="nothing that falls"):
        Margins(runner_of(drawer()), ["mass"], metric="upright")


def test_an_environments_name_alone_is_its_newest_version_outside_any_namespace():
    assert runner_of(gym("cartpole", "balancers:Steady")).plan.task._spec.id == "CartPole-v1"
