"""The in-process engine against the physics under it: python benchmarks/inprocess.py [g1|hopper|diagnosis|threads]"""

import copy
import itertools
import sys
import timeit

import gymnasium
import mujoco
import numpy as np
from measuring import in_turns, report

from robustrl_ros.core.cores import all_cores, limit_cores
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario

BATCH, ROUNDS = 32, 3


def engine(runner):
    return lambda: sum(row["steps"] for row in runner.episodes(runner.plan.conditions[-1], range(BATCH)))


def replayed(runner):
    """Bare physics takes the engine's own steps on its own models, so that both have the same contacts to solve."""
    rollout, whole = runner.rollout(runner.plan.conditions[-1], range(BATCH)), mujoco.mjtState.mjSTATE_INTEGRATION
    simulator, steps = runner.plant.physics, [[] for _ in range(BATCH)]
    models, data = [copy.copy(each.model) for each in simulator.running], mujoco.MjData(simulator.layout.model)
    for step in rollout:
        for episode, physics, now in zip(step.episodes, simulator.running, step.sensors.sampled, strict=True):
            mujoco.mj_getState(
                physics.model, physics.data, state := np.empty(mujoco.mj_stateSize(models[0], whole)), whole
            )
            steps[episode].append((state, physics.ctrl.copy(), int(now // simulator.physics_step)))

    def bare():
        for model, own in zip(models, steps, strict=True):
            for (state, _, first), (_, target, last) in itertools.pairwise(own):
                mujoco.mj_setState(model, data, state, whole)
                data.ctrl = target
                mujoco.mj_step(model, data, last - first)
        return sum(len(own) - 1 for own in steps)

    return bare


def g1():
    for level, target in ((None, 0.9), ("L3", 0.8)):
        runner = Runner.load(Scenario(task="g1/walk", task_options={"duration": 2}, policy="g1_walk", level=level))
        ours, physics = in_turns({"engine": engine(runner), "mj_step": replayed(runner)}, 3 * ROUNDS).values()
        report(f"G1, {level or 'nominal'}: the engine's rate over bare mj_step's", physics, ours, f"{target} or more")


def diagnosis():
    for delay, share in (("0 ms", "none"), ("140 ms", "all")):
        late = {"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": delay}
        stated = {"task": "g1/walk", "task_options": {"duration": 3}, "policy": "g1_walk", "shifts": [late]}
        runner = Runner.load(Scenario.build(stated))

        def named(runner=runner, usual=runner.nominal_trace):
            return sum(row["steps"] for row in runner.episodes(runner.plan.shifted, range(BATCH), None, lambda: usual))

        ours, plain = in_turns({"with causes": named, "without": engine(runner)}, 3 * ROUNDS).values()
        report(f"G1, where {share} fail: the time with causes over that without", ours, plain, "1.05 or less")


def threads():
    """In wall time, so it needs idle cores."""
    work = engine(Runner.load(Scenario(task="g1/walk", task_options={"duration": 2}, policy="g1_walk")))
    times = {1: [], all_cores(): []}
    for _ in range(3 * ROUNDS):
        for count, own in times.items():
            limit_cores(lambda count=count: count)
            own.append(timeit.timeit(work, number=1))
    report(f"G1: one batch on {all_cores()} threads, over its rate on one", times[1], times[all_cores()], "none")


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
    for name in sys.argv[1:] or ("g1", "hopper", "diagnosis", "threads"):
        limit_cores(lambda: 1)
        {"g1": g1, "hopper": hopper, "diagnosis": diagnosis, "threads": threads}[name]()
