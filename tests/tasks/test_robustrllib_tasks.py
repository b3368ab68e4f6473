"""Door, Pusher, FetchReach, the mazes and CarRacing, against the plain environments changed by hand."""

import functools
import subprocess
import sys
import tempfile

import gymnasium
import mujoco
import numpy as np
import pytest
from conftest import ROOT, SUPPORT
from gym_policies import POLICIES
from runs import by_episode, episodes, gym, runner_of, series, shift, steps

from robustrl_ros import InputError, make_shifted_env
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.plants.gym.registry import find_spec, make_env
from robustrl_ros.studies.sweep.scores import known_range
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import load_suite

DOOR, PUSHER, FETCH, POINT, ANT, CAR = POLICIES
LENGTHS = {DOOR: 40, PUSHER: 20, FETCH: 10, POINT: 60, ANT: 15, CAR: 25}
SEED = 1
ARM = ["shoulder_lift", "upperarm_roll", "elbow_flex", "forearm_roll", "wrist_flex", "wrist_roll", "gripper"]


def scenario(env_id, *shifts, **keys):
    policy = f"gym_policies:{POLICIES[env_id].__name__}"
    return gym(env_id, policy, *shifts, **{"steps": LENGTHS[env_id]} | keys)


def plain(env_id):
    return make_env(find_spec(env_id), None, {})


def flat(observation):
    parts = [observation[key] for key in sorted(observation)] if isinstance(observation, dict) else [observation]
    return np.concatenate([np.ravel(part) for part in parts])


def played(env, env_id, started=None, act=lambda env, step, action: action):
    """Each observation with its reward. `started` changes the environment after its reset, and observes it again."""
    observation, rows = env.reset(seed=SEED)[0], []
    observation = started(env.unwrapped) if started else observation
    for step in range(LENGTHS[env_id]):
        action = POLICIES[env_id](observation).astype(np.float32)
        observation, reward, *_ = env.step(act(env.unwrapped, step, action))
        rows.append(np.append(flat(observation), reward))
    return np.array(rows)


@functools.cache
def nominal(env_id):
    return played(plain(env_id), env_id)


def check(env_id, shifts, expected, tolerance=1e-9):
    """And the same environment then runs as if it had never been shifted."""
    assert np.abs(expected - nominal(env_id)).max() > max(1000 * tolerance, 1e-6)
    inner = plain(env_id)
    env = make_shifted_env(inner, shifts)
    np.testing.assert_allclose(played(env, env_id), expected, atol=tolerance, rtol=0)
    env.runner.plant.reset([0], {})
    np.testing.assert_array_equal(played(inner, env_id), nominal(env_id))


@pytest.mark.parametrize("env_id", POLICIES)
def test_without_shifts_it_is_the_plain_environment(env_id):
    np.testing.assert_array_equal(played(make_shifted_env(env_id), env_id), nominal(env_id))


def scale(severity, param, **more):
    return shift("dynamics", "scale", severity, param, **more)


def weaker_servos(model):
    model.actuator_gainprm *= 0.5
    model.actuator_biasprm *= 0.5


def times(array, factor, rows=slice(None)):
    def edit(model):
        getattr(model, array)[rows] *= factor

    return edit


def with_constants(*edits):
    def edit(model):
        welds = model.eq_data.copy()
        for each in edits:
            each(model)
        mujoco.mj_setConst(model, mujoco.MjData(model))
        model.eq_data[:] = welds

    return edit


def longer_arm(model):
    for link in ARM:
        model.body(f"robot0:{link}_link").pos *= 1.2


def heavier_gripper(model):
    model.body("robot0:gripper_link").mass += 5


def stiffer_arm(model):
    for joint in ["shoulder_pan", *ARM[:-1]]:
        model.joint(f"robot0:{joint}_joint").damping *= 10


def moved_goal(model):
    model.body("goal").pos[0] += 0.1


@pytest.mark.parametrize(
    ("env_id", "spec", "edit"),
    [
        (DOOR, scale(0.5, "gear"), weaker_servos),
        (DOOR, scale(0.8, "gear_ratio"), times("actuator_gear", 0.8)),
        (DOOR, scale(0.01, "dry_friction", joints="latch"), times("dof_frictionloss", 0.01, -1)),
        (PUSHER, shift("semantic", "move", 0.1, "goal", axis="x"), moved_goal),
        (FETCH, scale(1.2, "link_offset"), with_constants(longer_arm)),
        (FETCH, shift("dynamics", "payload", 5), with_constants(heavier_gripper)),
        (FETCH, scale(10, "damping"), stiffer_arm),
        (POINT, scale(0.6, "gear"), times("actuator_gear", 0.6)),
        (POINT, shift("dynamics", "set", 30, "dry_friction"), lambda model: model.dof_frictionloss.fill(30)),
        (ANT, scale(1.3, "mass"), with_constants(times("body_mass", 1.3), times("body_inertia", 1.3))),
    ],
    ids=lambda x: x.get("param", x["mode"]) if isinstance(x, dict) else x if isinstance(x, str) else "",
)
def test_a_parameter_is_that_of_the_model_changed_by_hand(env_id, spec, edit):
    env = plain(env_id)
    edit(env.unwrapped.model)
    check(env_id, [spec], played(env, env_id))


def test_a_little_more_mass_moves_fetch_only_a_little():
    """MuJoCo's own recomputing of constants would throw the gripper 1.6 m from its target."""
    heavier = played(make_shifted_env(FETCH, [scale(1.01, "mass")]), FETCH)
    assert 0 < np.abs(heavier - nominal(FETCH)).max() < 1e-3


def test_a_moved_door_is_one_that_the_environment_was_told_to_put_there():
    def move(env):
        env.model.body("frame").pos[1] += 0.05
        mujoco.mj_forward(env.model, env.data)
        return env._get_obs()

    check(DOOR, [shift("semantic", "move", 0.05, "object", axis="y")], played(plain(DOOR), DOOR, move))


def test_a_moved_goal_is_seen_and_scored():
    def move(env):
        env.goal[2] += 0.1
        return env._get_obs()

    check(FETCH, [shift("semantic", "move", 0.1, "goal", axis="z")], played(plain(FETCH), FETCH, move))


def test_a_command_gain_acts_after_the_environments_clipping():
    env = plain(FETCH)
    env.unwrapped.action_space = gymnasium.spaces.Box(-2, 2, (4,))
    check(FETCH, [scale(2, "command_gain")], played(env, FETCH, act=lambda env, step, action: 2 * action))


@pytest.mark.parametrize(
    ("env_id", "body"), [(DOOR, "forearm"), (FETCH, "robot0:gripper_link"), (POINT, "particle"), (ANT, "torso")]
)
def test_a_push_is_a_force_on_the_body_that_moves(env_id, body):
    def push(env, step, action):
        env.data.body(body).xfrc_applied[1] = 20 * (2 <= step < 5)
        return action

    spec = shift("dynamics", "push", "20 N", axis="y", start=2, duration=3, every=100)
    check(env_id, [spec], played(plain(env_id), env_id, act=push))


def test_oppose_goal_takes_its_share_of_the_way_to_the_true_goal_and_reports_what_the_bounds_let_through():
    asked, taken = [], []

    def oppose(env, step, action):
        way = (env.goal - env.data.qpos) / np.linalg.norm(env.goal - env.data.qpos)
        opposed = np.clip(action - 0.8 * (action @ way) * way, -1, 1)
        asked.append(abs(action @ way))
        taken.append(abs((action - opposed) @ way))
        return opposed

    spec = shift("action", "oppose_goal", 0.8)
    check(POINT, [spec], played(plain(POINT), POINT, act=oppose))
    asked, taken, askew = [], [], np.array([1, -1], np.float32)
    played(plain(POINT), POINT, act=lambda env, step, _: oppose(env, step, askew))
    row = episodes(scenario(POINT, spec) | {"policy": lambda _: askew}, [SEED])[0]
    assert row["dose_action_oppose_goal"] == pytest.approx(sum(taken) / sum(asked))
    assert row["dose_action_oppose_goal"] < 0.79


def test_the_balls_speed_limit_swallows_no_process_noise():
    spec, env = shift("dynamics", "process_noise", 0.5, "velocity"), plain(POINT)
    shifted, speeds = make_shifted_env(env, [spec]), []
    shifted.reset(seed=SEED)
    for _ in range(300):
        env.unwrapped.data.qpos[:], env.unwrapped.data.qvel[:] = (1, 0), 9
        speeds += [*shifted.step(np.zeros(2))[0]["observation"][2:]]
    assert np.std(speeds) == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(("env_id", "inside"), [(DOOR, None), (ANT, "ant_env")])
def test_delays_are_finer_than_a_step(env_id, inside):
    """The oracle is the plain environment with a control step as short as a physics step."""
    env, policy = plain(env_id), POLICIES[env_id]
    stepped = getattr(env.unwrapped, inside) if inside else env.unwrapped
    stepped.frame_skip, grain = 1, stepped.model.opt.timestep
    samples, last, seen = [env.reset(seed=SEED)[0]] * 3, np.zeros(env.action_space.shape, np.float32), []
    for _ in range(8):
        seen.append(flat(samples[-3]))
        action = policy(samples[-3]).astype(np.float32)
        samples += [env.step(last if substep < 3 else action)[0] for substep in range(5)]
        last = action
    delays = [shift("latency", "fixed", f"{n * grain} s", name) for n, name in ((2, "obs_delay"), (3, "action_delay"))]
    ours = make_shifted_env(env_id, delays)
    observation = ours.reset(seed=SEED)[0]
    for expected in seen:
        np.testing.assert_allclose(flat(observation), expected, atol=1e-9)
        observation = ours.step(policy(observation))[0]


@pytest.mark.parametrize(
    ("spec", "constant", "factor"),
    [
        (scale(0.4, "engine_power"), "ENGINE_POWER", 0.4),
        pytest.param(scale(0.5, "friction"), "FRICTION_LIMIT", 0.5, marks=pytest.mark.slow),
    ],
)
def test_the_cars_engine_and_grip_are_its_modules_constants(spec, constant, factor, monkeypatch):
    from gymnasium.envs.box2d import car_dynamics

    with monkeypatch.context() as changed:
        changed.setattr(car_dynamics, constant, factor * getattr(car_dynamics, constant))
        expected = played(plain(CAR), CAR)
    check(CAR, [spec], expected, tolerance=0)


def test_the_road_can_grip_less_than_the_grass():
    """From rest, the rear wheels spin, so the speed is in proportion to their grip."""

    def speed(grip):
        env = make_shifted_env(inner := plain(CAR), [scale(grip, "friction", bodies="road")])
        env.reset(seed=SEED)
        for _ in range(12):
            env.step(np.array([0, 1, 0]))
        return inner.unwrapped.car.hull.linearVelocity.length

    assert speed(0.2) / speed(0.4) == pytest.approx(0.5, rel=0.1)


def test_a_larger_car_has_the_same_density_and_a_kick_is_its_change_of_speed():
    kick = shift("dynamics", "push", "5 m/s", axis="y", start=0)
    envs = [plain(CAR), plain(CAR)]
    for env in (envs[0], make_shifted_env(envs[1], [scale(1.5, "size"), kick])):
        env.reset(seed=SEED)
        env.step(np.zeros(3))
    cars = [env.unwrapped.car for env in envs]
    assert cars[1].hull.mass / cars[0].hull.mass == pytest.approx(1.5**2, rel=1e-5)
    assert cars[1].wheels[0].wheel_rad / cars[0].wheels[0].wheel_rad == pytest.approx(1.5)
    braked = 4 * 400 * 0.02 / sum(body.mass for body in cars[1].drawlist)  # four tyres slide for a step, at 400 N
    assert cars[1].hull.linearVelocity[1] == pytest.approx(5 - braked, abs=0.1)


def test_an_image_shift_reaches_the_cars_policy():
    recorded = steps(scenario(CAR, shift("image", "brightness", 0.5), steps=3))
    true, seen = (series(recorded, edge, "observation") for edge in ("sensors", "disrupted"))
    np.testing.assert_allclose(seen, true / 2, atol=0.5)


def test_noise_and_attacks_disturb_what_is_sensed_and_never_the_desired_goal():
    for spec in (shift("observation", "gauss", 0.1), shift("observation", "adversarial", 0.1, attack="random")):
        recorded = steps(scenario(POINT, spec, steps=3))
        for key in ("observation", "achieved_goal", "desired_goal"):
            true, seen = (series(recorded, edge, f"observation/{key}") for edge in ("sensors", "disrupted"))
            assert (true != seen).any() == (key != "desired_goal")


@pytest.mark.parametrize(
    ("env_id", "spec", "message"),
    [
        (FETCH, scale(0.5, "gear"), "no gear to shift.*command_gain"),
        (FETCH, scale(2, "damping", joints="robot0:head_pan"), "no effect"),
        (FETCH, shift("latency", "fixed", "10 ms", "obs_delay"), "not a whole number of 40 ms"),
        (DOOR, shift("dynamics", "process_noise", 0.1, "torque"), "no torque to shift"),
        (POINT, scale(0.5, "friction"), "no effect"),
        (POINT, shift("dynamics", "translate", 0.1, "com"), "no effect"),
        (POINT, shift("semantic", "move", 0.1, "goal"), "no goal to shift"),
        (POINT, shift("observation", "gauss", 0.1, "desired_goal"), "not sensed"),
        (ANT, shift("action", "oppose_goal", 0.5), "no oppose_goal"),
        (CAR, shift("dynamics", "push", "1 m/s", axis="z"), "no effect"),
    ],
)
def test_a_shift_that_would_not_be_true_is_refused(env_id, spec, message):
    with pytest.raises(InputError, match=message):
        runner_of(scenario(env_id, spec))


@pytest.mark.parametrize("env_id", [DOOR, FETCH, POINT, *(pytest.param(x, marks=pytest.mark.slow) for x in (ANT, CAR))])
def test_an_episode_depends_on_no_neighbour_and_on_no_episode_before_it(env_id):
    short = scenario(env_id, steps=8)
    recorded = {name: np.eye(2, signal.size) for name, signal in runner_of(short).plan.interface.sensed.items()}
    used, fresh = (runner_of(short | {"level": "L3"}, [recorded]) for _ in range(2))
    used.episodes(NOMINAL, [7, 8])
    together, alone = used.episodes(used.plan.shifted, [2, 1])[1], fresh.episodes(fresh.plan.shifted, [1])[0]
    assert together.pop("trajectory_hash") == alone.pop("trajectory_hash")
    assert together == pytest.approx(alone)
    assert used.episodes(NOMINAL, [3, 1])[1] == episodes(short, [1])[0]


@pytest.mark.parametrize("env_id", [DOOR, FETCH, POINT])
def test_a_copied_state_takes_its_goal_and_its_door_along(env_id):
    ours, theirs = (make_shifted_env(env_id) for _ in range(2))
    action = POLICIES[env_id](ours.reset(seed=1)[0])
    theirs.reset(seed=2)
    ours.step(action)
    theirs.runner.plant.set_state(ours.runner.plant.get_state())
    np.testing.assert_allclose(flat(theirs.step(action)[0]), flat(ours.step(action)[0]), atol=1e-12)


def test_success_is_the_gripper_at_its_goal_and_a_goal_of_the_maze_reached_at_any_time():
    for env_id, length, still in ((FETCH, 20, np.zeros(4)), (POINT, 80, np.zeros(2))):
        options = {"kwargs": {"reset_target": True}} if env_id == POINT else {}
        stated = scenario(env_id, steps=length, options=options)
        rows = [episodes(stated | own, [SEED])[0] for own in ({}, {"policy": lambda _, still=still: still})]
        assert [row["success"] for row in rows] == [1, 0]


def test_success_is_the_door_opened_and_the_lap_finished():
    def open_door(env):
        env.data.joint("door_hinge").qpos = 1.5

    def finish_lap(env):
        env.new_lap = True

    for env_id, act in ((DOOR, open_door), (CAR, finish_lap)):
        for done in (False, True):
            env = make_shifted_env(inner := make_env(find_spec(env_id), 1, {}))
            env.reset(seed=SEED)
            if done:
                act(inner.unwrapped)
            assert env.step(np.zeros(env.action_space.shape))[-1]["scores"]["success"] == done


@pytest.mark.parametrize(
    ("name", "env_id", "conditions", "ends"),
    [
        ("door", DOOR, 9, (-56.51, 2880.57)),
        ("fetchreach", FETCH, 9, (-8.42, 0)),
        ("pointmaze", POINT, 13, (0.23, 5.5)),
        ("pointmaze_open", POINT, 13, (0, 3.28)),
        ("antmaze", ANT, 25, None),
        ("carracing", CAR, 19, (-30.44, 900)),
        ("pusher", PUSHER, 6, (-146.2, -23.97)),
    ],
)
def test_a_grid_asks_for_a_policy_applies_whole_and_has_its_published_range(name, env_id, conditions, ends):
    with pytest.raises(InputError, match="names no policy; give yours with --policy"):
        load_suite(name)
    study = Sweep(load_suite(name, policies=[scenario(env_id)["policy"]]))
    assert (len(study.cells), study.manifest.left_out) == (conditions, [])
    known = known_range(next(iter(study.policies.values())).first.plan)
    assert (known and (known["low"], known["high"])) == ends


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        (POINT, {}),
        (POINT, {"kwargs": {"reset_target": True, "reward_type": "dense"}}),
        (FETCH, {"max_steps": 20}),
        ("FetchReach-v4", {}),
    ],
)
def test_a_published_range_is_not_used_where_a_return_means_something_else(env_id, options):
    assert known_range(runner_of({"task": f"gym:{env_id}", "task_options": options, "policy": np.sin}).plan) is None


def test_a_name_alone_is_its_newest_version_though_the_robotics_package_registers_older_ones_later():
    assert [find_spec(name).id for name in ("fetchreachdense", "Hopper", "Pusher")] == [FETCH, "Hopper-v5", PUSHER]


def test_a_maze_leaves_no_file_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    episodes(scenario(POINT, steps=1), [0, 1])
    assert not list(tmp_path.iterdir())


def test_the_robotics_package_is_imported_only_for_its_tasks_and_is_named_if_missing():
    code = """
import sys, robustrl_ros
robustrl_ros.make_shifted_env("Pusher-v5")
assert "gymnasium_robotics" not in sys.modules
sys.modules["gymnasium_robotics"] = None  # as if it were not installed
robustrl_ros.make_shifted_env("FetchReach-v4")
"""
    last = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert "FetchReach-v4 needs gymnasium_robotics" in last and last.endswith('".[tasks]"')


@pytest.mark.parametrize(
    ("env_id", "level"),
    [
        pytest.param(env_id, level, marks=() if (env_id, level) == (FETCH, "L3") else pytest.mark.slow)
        for env_id in POLICIES
        for level in ("L1", "L2", "L3")
    ],
)
def test_both_engines_agree_under_each_level(env_id, level, robustrl, scenario_file, tmp_path):
    path = scenario_file(**scenario(env_id, level=level, episodes=2))
    for engine, more in (("ros", ["--composed"]), ("inprocess", ["--batch", 1])):
        result = robustrl("run", path, "--engine", engine, "--out", engine, *more, PYTHONPATH=f"{ROOT}:{SUPPORT}")
        assert result.returncode == 0, result.stderr
    in_ros = by_episode(tmp_path / "ros")
    assert len({row["trajectory_hash"] for row in in_ros.values()}) == 4
    assert in_ros == by_episode(tmp_path / "inprocess")
