"""Running episodes from a test, in either engine."""

import contextlib
import csv
import json
import subprocess
import time

import numpy as np
import psutil
from conftest import ROBUSTRL

from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario


def shift(channel, mode, severity, param=None, **more):
    return {"channel": channel, "mode": mode, "severity": severity, **({"param": param} if param else {}), **more}


def g1(*shifts, duration=0.6, policy="g1_walk", options=None, **keys):
    task_options = {"duration": duration, **(options or {})}
    return {"task": "g1/walk", "task_options": task_options, "policy": policy, "shifts": list(shifts), **keys}


def gym(env_id, policy, *shifts, steps=30, options=None, **keys):
    task_options = {"max_steps": steps, **(options or {})}
    return {"task": f"gym:{env_id}", "task_options": task_options, "policy": policy, "shifts": list(shifts), **keys}


def runner_of(scenario, calibration=None):
    return Runner.load(Scenario.build(scenario), calibration)


def episodes(scenario, seeds=(0,)):
    """The rows of its shifted condition, or of the nominal one if it has no shifts."""
    runner = runner_of(scenario)
    return runner.episodes(runner.plan.conditions[-1], seeds)


def steps(scenario, seeds=(0,)):
    runner = runner_of(scenario)
    return list(runner.rollout(runner.plan.conditions[-1], seeds))


def series(recorded, edge, name):
    """One signal over time, of shape (steps, batch, ...)."""
    return np.array([getattr(step, edge).signals[name] for step in recorded])


def rows(out):
    path = out / "episodes.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []


def by_episode(out):
    return {(row["condition"], row["episode"]): row for row in rows(out)}


def manifest(out):
    return json.loads((out / "manifest.json").read_text())


def wait_for(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextlib.contextmanager
def started(*arguments, program=(ROBUSTRL,), **popen):
    """The command in the background. Whatever is left of it is killed afterwards."""
    command = [*program, *map(str, arguments)]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **popen) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for each in (*process.children(recursive=True), process):
                    each.kill()
