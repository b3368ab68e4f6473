"""Physics in `mujoco.batch` against one `mj_step` at a time."""

import numpy as np
import pytest
from runs import episodes, g1, runner_of, shift

from robustrl_ros import RunError
from robustrl_ros.core import cores
from robustrl_ros.simulators import mujoco_robot
from robustrl_ros.simulators.batch_stepping import BatchStepper

SCENARIOS = {
    "L3": g1(level="L3", duration=0.16),
    "one model, pushed": g1(shift("dynamics", "push", [0, 1]), duration=0.2),
    "rough": g1(shift("dynamics", "rough", [0.01, 0.04]), duration=0.3),
    "below the floor": g1(shift("dynamics", "slope_down", [0.1, 0.2], start=0.3, must_cross=False), duration=0.8),
    "some with real motors": g1(shift("dynamics", "torque_speed", [0, 1], schedule="drift"), duration=0.2),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_batch_gives_what_single_steps_give_on_any_number_of_threads(monkeypatch, name):
    found = []
    monkeypatch.setattr(mujoco_robot, "FEWEST_EPISODES", 1)
    for threads in (1, 2):
        monkeypatch.setattr(cores, "_allowance", lambda threads=threads: threads)
        found.append(episodes(SCENARIOS[name], range(6)))
    monkeypatch.setattr(BatchStepper, "drive", lambda *_: None)
    assert found[0] == found[1] == episodes(SCENARIOS[name], range(6))
    assert len({row["trajectory_hash"] for row in found[0]}) == 6


def test_episodes_with_gains_of_their_own_do_not_share_a_model(monkeypatch):
    def stiffened():
        runner = runner_of(g1())
        loop, control = runner.loop(runner.plan.shifted, [0] * 6), runner.plant.control
        command = {"joint_target": np.tile(control.pose, (6, 1)), "kp": np.outer([1, 1, 2, 2, 1, 3], control.kp)}
        for _ in range(3):
            loop.observe()
            loop.step(command)
        return loop.frame.signals["joint_position"]

    batched = stiffened()
    monkeypatch.setattr(BatchStepper, "drive", lambda *_: None)
    assert (batched == stiffened()).all() and len(np.unique(batched, axis=0)) == 3


def test_only_servos_are_stepped_in_c():
    def threaded(scenario):
        runner = runner_of(scenario)
        return runner.loop(runner.plan.shifted, [0]).plant.plant.threaded

    arm = {"task": "franka/reach", "policy": "expert"}
    assert [threaded(each) for each in (g1(), g1(shift("dynamics", "torque_speed", 1)), arm)] == [True, False, False]


def test_an_episode_that_blows_up_is_reported_and_spoils_no_later_batch():
    runner = runner_of(g1(duration=0.1))
    before = runner.episodes(runner.plan.shifted, range(6))
    rollout = runner.rollout(runner.plan.shifted, range(6))
    runner.plant.physics.running[4].qvel[8] = np.inf
    with pytest.raises(RunError, match="the simulation broke down"):
        rollout.finish()
    assert runner.episodes(runner.plan.shifted, range(6)) == before
