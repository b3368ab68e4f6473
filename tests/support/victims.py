"""Plans, frames and attackers for the tests of checkpoints, gradients and attacks."""

import numpy as np
import pytest

from robustrl_ros.attacks.base import ATTACKS, Attack
from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario

TASKS = {
    "lunar_dqn": "gym:LunarLander-v3",
    "lunar_ppo": "gym:LunarLander-v3",
    "lunar_sac": "gym:LunarLanderContinuous-v3",
    "hopper_ppo": "gym:Hopper-v5",
}


class Scripted(Attack):
    """Runs the test's own function in an attack's place."""

    function: object

    def perturb(self, victim, ball, context):
        return self.function(victim, ball, context)


@pytest.fixture(autouse=True)
def scripted(monkeypatch):
    """Registered for one test at a time, since `worst` and `list` go through every attack."""
    monkeypatch.setitem(ATTACKS._entries, "scripted", Scripted)


def attack(severity, channel="observation", **options):
    return {"channel": channel, "mode": "adversarial", "severity": severity, **options}


def runner_of(policy, *shifts, task=None, steps=None, calibration=None, **keys):
    task = task or TASKS[policy]
    if steps:
        keys["task_options"] = {"max_steps": steps} if task.startswith("gym:") else {"duration": steps / 50}
    return Runner.load(Scenario.build({"task": task, "policy": policy, "shifts": list(shifts), **keys}), calibration)


def episodes(runner, count=2, condition=-1):
    return runner.episodes(runner.plan.conditions[condition], runner.plan.seeds(range(count)))


def clean_states(runner, count=4, every=1):
    """The observations of clean episodes, as one batch."""
    steps = list(runner.rollout(NOMINAL, runner.plan.seeds(range(count))))[::every]
    return {
        name: np.concatenate([s.sensors.signals[name] for s in steps]) for name in runner.plan.interface.observations
    }


def attacked(runner, signals, victim=None, severity=None):
    """The signals after one step of the plan's shifts, and the dose."""
    now = np.zeros(len(next(iter(signals.values()))), dtype=np.int64)
    chain = Chain(runner.plan.shifts, runner.plan.interface, range(len(now)), waits=False)
    if severity is not None:
        chain.set_severities({shift.label: shift.stage.read_severity(severity) for shift in runner.plan.shifts})
    frame = chain.lockstep(Frame(signals, now, now), 0, now, victim)
    return dict(frame.signals), next(iter(chain.readings().values()))


def actions(runner, signals, state=None):
    time = np.zeros(len(next(iter(signals.values()))))
    return next(iter(runner.policy.act({**signals, "time": time}, {} if state is None else state).values()))
