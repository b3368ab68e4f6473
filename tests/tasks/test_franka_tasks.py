"""The Franka's tasks, their experts and bundled networks, and the shifts that act on them."""

import mujoco
import numpy as np
import pytest

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario

TASKS = ("reach", "drawer", "pick")


def runner_for(task, *shifts, policy="expert", level=None, **options):
    keys = {"task": f"franka/{task}", "task_options": options, "policy": policy, "shifts": list(shifts), "level": level}
    return Runner.load(Scenario.build(keys))


def run(runner, episodes=1):
    return runner.episodes(runner.plan.conditions[-1], runner.plan.seeds(range(episodes)))


def dynamics(mode, severity, **keys):
    return {"channel": "dynamics", "mode": mode, "severity": severity, **keys}


def first_frame(runner, seeds):
    return runner.rollout(runner.plan.conditions[-1], seeds).loop.frame.signals


@pytest.mark.parametrize(
    ("task", "policy"), [*((task, "expert") for task in TASKS), ("reach", "franka_reach"), ("drawer", "franka_drawer")]
)
def test_policies_succeed_within_the_real_arms_speeds(task, policy):
    runner = runner_for(task, policy=policy)
    batch = runner.rollout(NOMINAL, runner.plan.seeds(range(3)))
    speeds = np.array([np.abs(step.sensors.signals["joint_velocity"]).max(axis=0) for step in batch]).max(axis=0)
    assert [row["success"] for row in batch.rows.values()] == [1] * 3
    peak = (speeds / [2.62, 2.62, 2.62, 2.62, 5.26, 4.18, 5.26]).max()
    assert max(row["peak_joint_speed"] for row in batch.rows.values()) == peak < 1


@pytest.mark.parametrize("task", TASKS)
def test_an_idle_arm_fails(task):
    runner = runner_for(task, duration=0.5)
    runner.policy.aim = lambda signals: (np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 1)))
    for row in run(runner, 3):
        assert (row["success"], row["time_achieved"], row["cost"]) == (0, 0, 0)
        assert row["return"] < 0.25  # half of the most


@pytest.mark.parametrize("task", ["drawer", "pick"])
def test_grasps_hold_by_friction_alone(task):
    runner = runner_for(task, dynamics("set", 0.005, param="friction", bodies="*finger"), duration=4.5)
    assert run(runner)[0]["success"] == 0
    assert runner.episodes(NOMINAL, runner.plan.seeds(range(1)))[0]["success"] == 1


def test_each_finger_presses_with_40_newtons():
    runner = runner_for("pick", duration=3)
    run(runner)
    (model, data), force, total = runner.plant.mujoco(), np.zeros(6), 0
    for index, geoms in enumerate(data.contact.geom):
        if model.body("fr3_leftfinger").id in model.geom_bodyid[geoms]:
            mujoco.mj_contactForce(model, data, index, force)
            total += force[0]
    assert total == pytest.approx(40, abs=1)


def test_drawer_is_scored_by_the_published_rules():
    runner = runner_for("drawer")
    batch = runner.rollout(NOMINAL, [4])
    joints = [step.sensors.signals["joint_position"][0] for step in batch][1:]
    last, row = batch.loop.frame.signals, batch.rows[0]
    low = np.array([-2.7437, -1.7837, -2.9007, -3.0421, -2.8065, 0.5445, -3.0159])
    high = np.array([2.7437, 1.7837, 2.9007, -0.1518, 2.8065, 4.5169, 3.0159])
    u = np.abs(2 * (np.array([*joints, last["joint_position"][0]]) - low) / (high - low) - 1)
    assert row["cost"] == pytest.approx(np.clip((u - 0.8) / 0.2, 0, 1).mean(axis=1).sum())
    assert (row["steps"], runner.plan.task.cost_budget, row["cost"] > 0) == (480, 20, True)
    assert runner.plan.task.achieved({"drawer_opening": np.array([[0.3], [0.301]])}).tolist() == [False, True]
    model, data = runner.plant.mujoco()
    mujoco.mj_kinematics(model, data)
    np.testing.assert_allclose(last["handle_position"][0], data.body("handle").xpos, atol=1e-12)
    np.testing.assert_allclose(last["tool_position"][0], data.site("tool").xpos, atol=1e-12)


@pytest.mark.parametrize(
    ("task", "param", "signal"),
    [("reach", "goal", "goal"), ("drawer", "object", "handle_position"), ("pick", "object", "object_position")],
)
def test_layouts_come_from_the_seed_and_can_be_moved(task, param, signal):
    move = {"channel": "semantic", "mode": "move", "param": param, "severity": "5 cm", "axis": "y"}
    nominal, moved = (first_frame(runner_for(task, *shifts), [1, 2, 1])[signal] for shifts in ([], [move]))
    assert (nominal[0] == nominal[2]).all()
    assert (nominal[0, :2] != nominal[1, :2]).all()
    np.testing.assert_allclose(moved - nominal, [[0, 0.05, 0]] * 3, atol=1e-12)


def test_an_object_moved_into_the_table_is_refused():
    runner = runner_for(
        "pick", {"channel": "semantic", "mode": "move", "param": "object", "severity": -0.01, "axis": "z"}
    )
    with pytest.raises(RunError, match="table and object start inside each other"):
        run(runner)


AXES = load_levels("franka").axes
AT_THE_HANDLE = ("robot_friction", "handle_friction", "cabinet_mass", "drawer_damping")
SHIFTS = {name: axis.at(axis.ladder[0]) for name, axis in AXES.items() if name != "relative_noise"} | {
    "attack": {"channel": "observation", "mode": "adversarial", "attack": "blackbox", "severity": 0.02},  # of a script
    "weak": dynamics("weak", 0.3, joints="fr3_joint4"),
    "com": dynamics("translate", 0.02, param="com"),
    "armature": dynamics("scale", 2, param="armature"),
    "position_noise": dynamics("process_noise", 0.001, param="position"),
    "velocity_noise": dynamics("process_noise", 0.01, param="velocity"),
    "fractional_delay": {"channel": "latency", "mode": "fixed", "param": "obs_delay", "severity": "5 ms"},
}


@pytest.mark.parametrize("name", SHIFTS)
def test_a_shift_moves_the_arm_and_ends_with_its_episode(name):
    task, duration = "reach" if name == "goal_moved" else "drawer", 3 if name in AT_THE_HANDLE else 0.3
    runner = runner_for(task, SHIFTS[name], duration=duration)
    ends = []
    for condition in (NOMINAL, runner.plan.conditions[1], NOMINAL):
        batch = runner.rollout(condition, [0])
        list(batch)
        ends.append((batch.rows[0]["trajectory_hash"], batch.loop.frame.signals["joint_position"]))
    assert np.abs(ends[1][1] - ends[0][1]).max() > 1e-6
    assert ends[2][0] == ends[0][0]


def test_a_fractional_delay_gives_the_true_earlier_sample():
    late = runner_for("drawer", SHIFTS["fractional_delay"], duration=0.2)
    second = list(late.rollout(late.plan.conditions[1], [0]))[1]
    first_command = next(iter(late.rollout(NOMINAL, [0]))).command.signals
    controls = {name: np.repeat(x[:, None], 6, axis=1) for name, x in first_command.items()}
    truth = late.plant.step(controls, np.array([6]), {})  # 5 ms is three of the period's nine physics steps
    for name in late.plan.interface.sensed:
        np.testing.assert_array_equal(second.disrupted.signals[name], truth[name])


def test_ladders_hold_the_published_drawer_grid():
    grid = {
        "robot_friction": [0.4, 1.8], "handle_friction": [0.5, 2], "cabinet_mass": [0.6, 1.4], "kp": [0.75, 1.25],
        "kd": [0.75, 1.25], "drawer_damping": [0.25, 2], "action_delay": ["3 steps", "4 steps"],
    }  # fmt: skip
    for name, rungs in grid.items():
        assert set(rungs) <= {*AXES[name].ladder, *AXES[name].ladder_down}
    friction = runner_for("drawer").plant.parameters["friction"].nominal
    assert (friction == 1).all()  # so the factors are the published coefficients


@pytest.mark.parametrize("task", TASKS)
def test_every_level_runs_on_every_task(task):
    runner = runner_for(task, level="L3", duration=0.2)
    assert len(runner.plan.left_out) == (0 if task == "drawer" else 2)
    assert run(runner)[0]["latency"] > 0.05


@pytest.mark.parametrize(
    ("task", "shift", "message"),
    [
        ("drawer", dynamics("push", "1 m/s"), "no velocity to shift; it has force"),
        ("drawer", dynamics("scale", 1.1, param="size"), "no size"),
        ("drawer", dynamics("rough", 0.02), "no rough"),
        ("drawer", dynamics("scale", 1.4, param="mass", bodies="cabinet"), "cabinet.*drawer"),
        ("drawer", {"channel": "semantic", "mode": "move", "param": "goal", "severity": 0.1}, "it has object"),
        ("reach", {"channel": "observation", "mode": "gauss", "param": "goal", "severity": 0.1}, "not sensed"),
    ],
)
def test_a_shift_that_would_do_nothing_is_refused(task, shift, message):
    with pytest.raises(InputError, match=message):
        runner_for(task, shift)


@pytest.mark.parametrize(
    ("task", "poses", "joints"),
    [
        ("reach", {"goal": ("goal", None)}, {}),
        ("drawer", {"handle": ("handle_position", None)}, {"drawer_joint": "drawer_opening"}),
        ("pick", {"object": ("object_position", "object_orientation")}, {}),
    ],
)
def test_a_task_names_the_observations_of_its_objects(task, poses, joints):
    task = runner_for(task).plan.task
    assert (task.object_poses(), task.object_joints()) == (poses, joints)
    assert {*sum(poses.values(), ()), *joints.values()} - {None} == set(task.observations())
