"""`track`, its terms, and the shifts on the state estimate."""

import mujoco
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from motions import ISAAC, JOINTS, MODEL, arrays, bodies_of, qpos_of, table, tracking, write_network, write_table
from runs import by_episode, episodes, g1, runner_of, series, shift, steps
from scipy.spatial.transform import Rotation

from robustrl_ros import InputError
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.policies.card import Card
from robustrl_ros.policies.card_policy import CardLayout
from robustrl_ros.report.motion import Part, losses
from robustrl_ros.robots.robot_file import load_robot

G1 = load_robot("g1")
TORSO = MODEL.body("torso_link").id - 1
TERMS = ["motion_command", "motion_anchor_position", "motion_anchor_orientation"]
WHOLE = {"duration": 60}


def card(**keys):
    gains = {"kp": G1.rest.kp.tolist(), "kd": G1.rest.kd.tolist(), "default_pose": G1.rest.pose.tolist()}
    own = {"robot": "g1", "model": "policy.onnx", "rate": 50, "observation": TERMS, "action": {"scale": 1}}
    return own | gains | keys


@pytest.fixture(scope="module")
def layout():
    return CardLayout(Card.build(card(joints=np.array(JOINTS)[ISAAC].tolist())), runner_of(tracking()).plan.interface)


@pytest.fixture(scope="module")
def task():
    return runner_of(tracking()).plan.task


def matrix(quaternion):
    mujoco.mju_quat2Mat(flat := np.zeros(9), quaternion)
    return flat.reshape(3, 3)


@given(st.integers(0, 2**32))
def test_the_terms_are_those_of_mujocos_own_torso(layout, seed):
    random = np.random.default_rng(seed)
    qpos, speeds = random.normal(size=(2, 36)), random.normal(size=29)
    qpos[:, 3:7] /= np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
    signals = {"reference_joint_velocity": speeds[None]}
    for prefix, row in zip(("", "reference_"), qpos[:, None], strict=True):
        names = (prefix + name for name in ("position", "orientation", "joint_position"))
        signals |= dict(zip(names, np.split(row, [3, 7], axis=1), strict=True))
    (own, wanted), (turn, wanted_turn) = (x[:, TORSO] for x in bodies_of(qpos))
    turn, wanted_turn = matrix(turn), matrix(wanted_turn)
    expected = [qpos[1, 7:][ISAAC], speeds[ISAAC], turn.T @ (wanted - own), (turn.T @ wanted_turn)[:, :2].ravel()]
    np.testing.assert_allclose(layout.observe(signals, {})[0], np.concatenate(expected), atol=1e-9)
    in_torch = layout.observe({name: torch.tensor(x) for name, x in signals.items()}, {})
    np.testing.assert_allclose(in_torch[0], np.concatenate(expected), atol=1e-9)


def test_the_metrics_are_those_of_the_simulators_own_bodies():
    pushed = shift("dynamics", "push", "0.3 m/s", "velocity", every="0.3 s")
    runner = runner_of(tracking(pushed, shift("observation", "misalign", 0.3), options={"start": 1, "duration": 1}))
    rollout, qpos = runner.rollout(runner.plan.shifted, [0]), []
    for _ in rollout:
        qpos.append(runner.plant.mujoco()[1].qpos.copy())
    qpos, wanted = np.array([*qpos[1:], runner.plant.mujoco()[1].qpos]), qpos_of(table())[51:101]
    wanted[:, :2] -= table()[50, :2]
    (own, own_turns), (reference, turns) = bodies_of(qpos), bodies_of(wanted)
    scored, local = [MODEL.body(name).id - 1 for name in G1.tracked], []
    for frame in range(50):
        delta = matrix(own_turns[frame, TORSO]) @ matrix(turns[frame, TORSO]).T
        yaw = Rotation.from_euler("z", np.arctan2(delta[1, 0] - delta[0, 1], delta[0, 0] + delta[1, 1]))
        origin = [*own[frame, TORSO, :2], reference[frame, TORSO, 2]]
        local.append(origin + yaw.apply(reference[frame] - reference[frame, TORSO]) - own[frame])
    expected = {
        "mpjpe": 1e3 * np.linalg.norm(np.array(local)[:, scored], axis=2).mean(),
        "mpjpe_global": 1e3 * np.linalg.norm((own - reference)[:, scored], axis=2).mean(),
        "joint_error": np.sqrt(((qpos - wanted)[:, 7:] ** 2).mean()),
        "anchor_drift": np.linalg.norm((own - reference)[-1, TORSO, :2]),
    }
    assert len(scored) == 14 and expected["mpjpe_global"] > 1.1 * expected["mpjpe"]
    assert {name: rollout.rows[0][name] for name in expected} == pytest.approx(expected, rel=1e-4)


def test_the_bundled_policy_follows_its_motion_to_the_end():
    rows = episodes({"task": "g1/track", "policy": "g1_squat"}, range(2))
    assert all((row["success"], row["completed"], row["steps"], row["mpjpe"] < 40) == (1, 1, 400, True) for row in rows)


def standing(tmp_path):
    """The bundled tracker, shown a reference that never moves."""
    runner = runner_of(tracking())
    still = {name: x for name, x in runner.loop(NOMINAL, [0]).frame.signals.items() if name.startswith("reference_")}

    class Standing(type(runner.policy)):
        def act(self, signals, state):
            return super().act(signals | still, state)

    return Standing(runner.policy.layout, runner.policy.network)


@pytest.mark.parametrize("size", [1, 0.25])  # the smaller motion breaks no limit on a height
def test_a_policy_that_stands_still_fails(size, tmp_path):
    rows = table()[:200]
    rows[:, [*range(3), *range(7, 36)]] = (rows[0] + size * (rows - rows[0]))[:, [*range(3), *range(7, 36)]]
    rows[:, 3:7] = Rotation.from_rotvec(size * Rotation.from_quat(rows[:, 3:7]).as_rotvec()).as_quat()
    runner = runner_of(tracking(options=WHOLE | {"motion": str(write_table(tmp_path / "a_50hz.csv", rows))}))
    (moving,) = runner.episodes(NOMINAL, [0])
    runner.policy = standing(tmp_path)
    (still,) = runner.episodes(NOMINAL, [0])
    assert (moving["success"], still["success"], still["upright"], still["completed"] < 0.6) == (1, 0, 1, True)


def test_a_crouch_is_no_fall_and_a_fall_ends_the_episode(task):
    limp = episodes(tracking(shift("dynamics", "weak", 1), options=WHOLE))[0]
    assert (limp["upright"], limp["success"], limp["steps"] < 50) == (0, 0, True)
    low = {"base_position": np.array([[0, 0, 0.3]] * 2), "tilt_error": np.zeros(2)}
    assert task.failed(low | {"anchor_error": np.array([[0, 0, -0.05], [0, 0, -0.4]])}).tolist() == [False, True]


@pytest.mark.parametrize("angle", [0.7, np.pi])
def test_turning_the_whole_scene_changes_nothing(angle, tmp_path):
    rows, turn = table(), Rotation.from_euler("z", angle)
    rows[:, :3], rows[:, 3:7] = (
        turn.apply(rows[:, :3]) + np.array([3, -2, 0]),
        (turn * Rotation.from_quat(rows[:, 3:7])).as_quat(),
    )
    turned = str(write_table(tmp_path / "turned_50hz.csv", rows))
    straight, other = (episodes(tracking(options={"duration": 3} | motion))[0] for motion in ({}, {"motion": turned}))
    for name in ("success", "return", "mpjpe", "mpjpe_global", "joint_error", "anchor_drift", "energy"):
        assert other[name] == pytest.approx(straight[name], rel=1e-6, abs=1e-8), name


@given(st.integers(0, 2**32))
def test_the_terms_and_errors_are_the_same_in_a_turned_scene(layout, task, seed):
    random = np.random.default_rng(seed)
    poses = [(random.normal(size=(1, 3)), Rotation.random(1, random), random.normal(size=(1, 29))) for _ in range(2)]

    def computed(turn):
        signals = {"reference_joint_velocity": np.zeros((1, 29))}
        for prefix, (position, orientation, joints) in zip(("", "reference_"), poses, strict=True):
            own = turn.apply(position), np.roll((turn * orientation).as_quat(), 1, axis=1), joints
            names = (prefix + name for name in ("position", "orientation", "joint_position"))
            signals |= dict(zip(names, own, strict=True))
        errors = task.errors(signals | {"base_position": signals["position"]}, {})
        errors["anchor_error"] = turn.inv().apply(errors["anchor_error"])
        return np.concatenate([layout.observe(signals, {}), *errors.values()], axis=None)

    turned = computed(Rotation.from_euler("z", random.uniform(-np.pi, np.pi)))
    np.testing.assert_allclose(turned, computed(Rotation.identity()), atol=1e-9)


def test_episodes_start_anywhere_on_the_reference_and_end_with_it():
    scenario = tracking(options={"random_start": True, "initial_noise": 0, "start": 4, "end": 6, "duration": 60})
    runner, rows = runner_of(scenario), table()
    first, scores = runner.loop(NOMINAL, range(6)).frame.signals, runner.episodes(NOMINAL, range(6))
    frames = [round(50 * row["motion_from"]) for row in scores]
    assert len(set(frames)) > 3 and min(frames) >= 200 and max(frames) <= 250
    assert [(row["steps"], row["motion_to"]) for row in scores] == [(300 - frame, 6) for frame in frames]
    np.testing.assert_allclose(first["joint_position"], rows[frames, 7:], atol=1e-9)
    np.testing.assert_allclose(first["joint_velocity"], 50 * np.gradient(rows[:, 7:], axis=0)[frames], atol=1e-9)


def test_fragile_seconds_count_only_the_episodes_that_got_there():
    spans = [(0, 3, "1"), (0.5, 1.2, "0"), (1.5, 1.9, "0"), (2.2, 3, "1")]
    rows = [{"motion_from": str(start), "motion_to": str(end), "success": success} for start, end, success in spans]
    assert losses(rows, 1) == {0: Part(2, 0), 1: Part(3, 2), 2: Part(2, 0)}


def heading(quaternions):
    return np.unwrap(Rotation.from_quat(quaternions[:, 0, [1, 2, 3, 0]]).as_euler("ZYX")[:, 0])


def test_the_estimate_goes_wrong_as_its_shifts_say(scenario_file, tmp_path):
    write_network(tmp_path / "policy.onnx", arrays(), {}, np.zeros((67, 29)))
    policy = str(scenario_file("card.yaml", **card(action={"scale": 1, "residual": True})))

    def seen_and_true(name, *shifts):
        recorded = steps(tracking(*shifts, policy=policy, options={"motion": str(tmp_path / "policy.onnx")}))
        return series(recorded, "disrupted", name), series(recorded, "sensors", name)

    time = np.arange(30) / 50
    seen, true = seen_and_true("orientation", shift("observation", "yaw_drift", "20 deg/s"))
    np.testing.assert_allclose(np.abs(heading(seen) - heading(true)), np.radians(20) * time, atol=1e-9)
    seen, true = seen_and_true("orientation", shift("observation", "misalign", "10 deg"))
    np.testing.assert_allclose(np.abs(heading(seen) - heading(true)), np.radians(10), atol=1e-9)
    seen, true = seen_and_true("position", shift("observation", "misalign", "180 deg"))
    np.testing.assert_allclose((seen - seen[0]) * [-1, -1, 1], true - true[0], atol=1e-9)
    seen, true = seen_and_true("position", shift("observation", "position_drift", "5 cm/s", axis="y"))
    np.testing.assert_allclose((seen - true)[:, 0], time[:, None] * [0, 0.05, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (g1(shift("observation", "yaw_drift", 0.1)), "never compares orientation"),
        (tracking(shift("observation", "position_drift", 0.1)), "never compares position"),
        (tracking(shift("dynamics", "scale", 1.1, "size")), "no size to shift"),
        (tracking(policy="g1_walk"), "command reads command"),
        (g1(policy="g1_squat"), "this task has no motion"),
        (tracking(policy=len, options={"motion": None}), "say which motion"),
        (tracking(options={"start": 9}), "squat_50hz.csv lasts 8 s"),
        (tracking(options={"anchor": "chest"}), "anchor: unknown body 'chest'"),
        (tracking(plant="real", options={"random_start": True}), "runs only in simulation"),
    ],
)
def test_what_cannot_be_tracked_is_refused(scenario, words):
    with pytest.raises(InputError, match=words):
        runner_of(scenario)


def test_a_policys_name_runs_in_both_engines_and_shows_where_it_loses_the_motion(robustrl, tmp_path):
    shifts = f"shifts={[shift('observation', 'yaw_drift', 0.2), shift('dynamics', 'weak', 0.8)]}"
    keys = ["--set", shifts, "--set", "episodes=1", "--set", "task_options={random_start: true, duration: 1.5}"]
    for engine, more in (("ros", ["--composed"]), ("inprocess", ["--batch", 1])):
        done = robustrl("run", "g1_squat", *keys, "--engine", engine, "--out", engine, *more)
        assert done.returncode == 0, done.stderr
    rows = by_episode(tmp_path / "ros")
    assert rows == by_episode(tmp_path / "inprocess") and [row["success"] for row in rows.values()] == ["1", "0"]
    assert "Fragile seconds" in (tmp_path / "ros/report.html").read_text()


def test_the_video_draws_the_reference_as_a_ghost():
    def green(scenario):
        runner = runner_of(scenario)
        runner.plant.reset([0], {})
        red, green, blue = runner.plant.render().astype(int).transpose(2, 0, 1)
        return ((green > red + 20) & (green > blue + 20)).sum()

    assert green(tracking()) > 1000 > 10 > green(g1())


def test_a_heading_error_loses_the_motion_only_where_it_is_limited():
    pushed = shift("observation", "misalign", "30 deg")
    free, limited = (episodes(tracking(pushed, options={"max_heading_error": x}))[0] for x in (None, 1e-4))
    assert (free["success"], limited["success"], limited["upright"]) == (1, 0, 1)
