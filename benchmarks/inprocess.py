"""The in-process engine against the physics under it: python benchmarks/inprocess.py [g1|hopper]"""

import copy
import sys

import gymnasium
import mujoco
import numpy as np
from measuring import in_turns, report

from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.simulators.motors import add_motors

BATCH, ROUNDS = 32, 3


def engine(runner):
    return lambda: sum(row["steps"] for row in runner.episodes(runner.plan.conditions[-1], range(BATCH)))


def g1():
    """Bare physics replays the very walks that the engine takes, so both have the same contacts to solve."""
    runner = Runner.load(Scenario(task="g1/walk", task_options={"duration": 2}, policy="g1_walk"))
    walks = []
    for seed in range(4):
        batch = runner.rollout(NOMINAL, [seed])
        walks.append(
            (runner.plant.mujoco()[1].qpos.copy(), [step.actuators.signals["joint_target"][0] for step in batch])
        )
    model = copy.copy(runner.plant.mujoco()[0])

    spec = mujoco.MjSpec.from_file(str(runner.plan.task.files()[0]))
    for geom in spec.geoms:
        if geom.classname.name != "sole" and geom.name != "floor":
            geom.contype = geom.conaffinity = 0
    add_motors(spec, runner.plan.robot)
    soles = spec.compile()
    soles.actuator_gainprm, soles.actuator_biasprm = model.actuator_gainprm, model.actuator_biasprm

    def bare(model):
        data = mujoco.MjData(model)

        def walk():
            for start, targets in walks * (BATCH // len(walks)):
                mujoco.mj_resetData(model, data)
                data.qpos = start
                for target in targets:
                    data.ctrl = target
                    mujoco.mj_step(model, data, 10)
                assert data.qpos[2] > 0.6, "the replay fell"
            return BATCH * len(targets)

        return walk

    times = in_turns(
        {"engine": engine(runner), "mj_step": bare(model), "mj_step, only soles colliding": bare(soles)}, 3 * ROUNDS
    )
    ours, physics, simplest = times.values()
    report("G1: the engine's rate over bare mj_step's", physics, ours, "0.75 or more")
    report("G1: mj_step's cost over that with only soles colliding", physics, simplest, "1.5 or less")


def hopper():
    """The bare environment replays the actions of hopper_ppo's unshifted episodes, and so pays for no inference."""
    runner = Runner.load(Scenario(task="gym:Hopper-v5", policy="hopper_ppo", level="L3"))
    hops = [[step.actuators.signals["action"][0] for step in runner.rollout(NOMINAL, [seed])] for seed in range(6)]
    env = gymnasium.make("Hopper-v5")

    def bare():
        for seed, actions in enumerate(hops):
            env.reset(seed=seed)
            for action in actions:
                env.step(np.asarray(action))
        return sum(map(len, hops))

    def unshifted():
        for step in runner.rollout(NOMINAL, range(BATCH)):
            if step.index == 150:  # about as long as an episode under L3
                return BATCH * step.index

    rivals = {"engine under L3": engine(runner), "engine, unshifted": unshifted, "env.step": bare}
    shifted, plain, theirs = in_turns(rivals, ROUNDS).values()
    report("Hopper: the engine's rate under L3 over the bare environment's", theirs, shifted, "0.70 or more")
    report("Hopper: the same with no shifts", theirs, plain, "none")


if __name__ == "__main__":
    for name in sys.argv[1:] or ("g1", "hopper"):
        {"g1": g1, "hopper": hopper}[name]()
