"""Gathering G1 experience under randomisation, three ways: python benchmarks/collecting.py

All have one core, and times are wall times, since Stable-Baselines3's environments run in other processes. The same
network with the same exploration drives ours and theirs. Bare physics replays an unshifted walk.
"""

import copy
import os
import time

import mujoco
import numpy as np
import torch
from measuring import report
from stable_baselines3.common.vec_env import SubprocVecEnv

from robustrl_ros import make_shifted_env
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.online.run import Collector, OnlineRun

BATCH, PROCESSES, STEPS, ROUNDS = 32, 8, 100, 3
SHIFTS = [
    {"channel": "dynamics", "mode": "uniform", "param": "mass", "severity": [0.8, 1.3]},
    {"channel": "dynamics", "mode": "uniform", "param": "friction", "severity": [0.5, 1.2]},
    {"channel": "dynamics", "mode": "uniform", "param": "kp", "severity": [0.85, 1.15]},
    {"channel": "dynamics", "mode": "push", "severity": [0, 0.5]},
    {"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": ["0 ms", "40 ms"]},
    {"channel": "observation", "mode": "gauss", "param": "joint_velocity", "severity": [0, 0.5]},
]
TASK = {"duration": STEPS * 0.02}


def environment():
    return make_shifted_env("g1/walk", SHIFTS, policy="g1_walk", **TASK)


def main():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    stated = {"method": "dr_ppo", "from": "g1_walk", "task_options": TASK, "shifts": SHIFTS, "steps": 1, "batch": BATCH}
    method = OnlineRun(
        OnlineRecipe.build(stated | {"hyperparameters": {"policy_kwargs": {"log_std_init": -3}}}), 0
    ).algorithm
    method.warm_start(None, print)
    collector, runner, layout = Collector(method, np.random.default_rng(0)), method.setup.runner, method.role.layout
    envs, sizes = (
        SubprocVecEnv([environment] * PROCESSES),
        [s.size for s in runner.plan.interface.observations.values()],
    )

    def theirs():
        flat, memory = envs.reset(), {}
        for _ in range(STEPS):
            parts = np.split(flat.astype(float), np.cumsum(sizes)[:-1], axis=1)
            signals = dict(zip(runner.plan.interface.observations, parts, strict=True)) | {"time": np.zeros(PROCESSES)}
            memory["last_action"] = method.act({"observation": layout.observe(signals, memory).astype(np.float32)})
            flat = envs.step(0.25 * memory["last_action"])[0]
        return PROCESSES * STEPS

    batch = runner.rollout(NOMINAL, [0])
    model, start = copy.copy(runner.plant.mujoco()[0]), runner.plant.mujoco()[1].qpos.copy()
    targets, data = [step.actuators.signals["joint_target"][0] for step in batch], mujoco.MjData(model)

    def bare():
        for _ in range(BATCH):
            mujoco.mj_resetData(model, data)
            data.qpos = start
            for target in targets:
                data.ctrl = target
                mujoco.mj_step(model, data, runner.plan.interface.substeps)
            assert data.qpos[2] > 0.6, "the replay fell"
        return BATCH * len(targets)

    rivals = {"ours": lambda: len(collector.collect(BATCH * STEPS)), "SubprocVecEnv": theirs, "mj_step": bare}
    times = {name: [] for name in rivals}
    for _ in range(ROUNDS + 1):  # the first makes the models
        for name, work in rivals.items():
            began = time.perf_counter()
            count = work()
            times[name].append((time.perf_counter() - began) / count)
    envs.close()
    ours, subprocesses, physics = (each[1:] for each in times.values())
    print({name: f"{np.median(each[1:]) * 1e6:.0f} us a step" for name, each in times.items()})
    report("our rate over SubprocVecEnv's", subprocesses, ours, "2 or more")
    report("our rate over bare mj_step's", physics, ours, "0.8 or more")


if __name__ == "__main__":
    torch.set_num_threads(1)
    main()
