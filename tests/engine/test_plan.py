import dataclasses
import gc
import pickle
import subprocess
import sys
import types

import mujoco
import numpy as np
import pytest
from runs import g1, runner_of, shift

from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.plants.base import Plant
from robustrl_ros.policies.base import Policy

SCENARIOS = {
    "g1": g1(shift("observation", "adversarial", 0.05, attack="pgd"), level="L3", defenses=["smoothing"], duration=0.3),
    "arm": {"task": "franka/drawer", "task_options": {"duration": 0.3}, "policy": "expert", "level": "L2"},
    "gym": {"task": "gym:Hopper-v5", "task_options": {"max_steps": 20}, "policy": "hopper_ppo", "level": "L3"},
}


def held_by(thing):
    found, waiting = {}, [thing]
    while waiting:
        each = waiting.pop()
        if id(each) not in found and not isinstance(each, type | types.ModuleType | types.FunctionType):
            found[id(each)] = each
            waiting += gc.get_referents(each)
    return list(found.values())


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_plan_is_data_from_which_another_runner_gives_the_same_episodes(name):
    runner = runner_of(SCENARIOS[name])
    held = held_by(runner.plan)
    assert not [each for each in held if isinstance(each, Plant | Policy | Runner | mujoco.MjModel)]
    assert runner.calibration and not any(each is runner.calibration for each in held)
    with pytest.raises(dataclasses.FrozenInstanceError):
        runner.plan.shifts = []
    other = Runner(pickle.loads(pickle.dumps(runner.plan)))
    assert other.episodes(other.plan.shifted, [0, 1]) == runner.episodes(runner.plan.shifted, [0, 1])


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_state_that_is_set_goes_on_as_the_one_that_it_was_taken_from(name):
    ours, theirs = (runner_of(SCENARIOS[name] | {"level": None, "shifts": []}) for _ in range(2))
    rollout, loop = ours.rollout(NOMINAL, [0]), theirs.loop(NOMINAL, [1])
    steps = iter(rollout)
    command = [next(steps) for _ in range(5)][-1].command
    loop.observe()
    assert not np.array_equal(theirs.plant.get_state(), ours.plant.get_state())
    theirs.plant.set_state(ours.plant.get_state())
    loop.step(command.signals)
    next(steps)
    np.testing.assert_array_equal(theirs.plant.get_state(), ours.plant.get_state())


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], ["numpy", "typer", "pydantic"]),
        (["run", "g1_walk", "--engine", "inprocess", "--set", "task_options.duration=0.1"], ["onnx", "gymnasium"]),
    ],
)
def test_a_command_loads_only_what_it_needs(tmp_path, arguments, unwanted):
    program = (
        "import atexit, sys; from robustrl_ros.cli.main import main;"
        f"atexit.register(lambda: print([name for name in {[*unwanted, 'torch']} if name in sys.modules])); main()"
    )
    done = subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, b"[]"), done.stderr


@pytest.mark.parametrize("imports", ["robustrl_ros, gymnasium", "gymnasium, robustrl_ros"])
def test_the_tasks_are_registered_with_gymnasium_whichever_is_imported_first(imports):
    subprocess.run([sys.executable, "-c", f"import {imports}; gymnasium.spec('robustrl/G1Walk-v0')"], check=True)


def test_a_simulated_run_loads_no_driver(tmp_path):
    program = (
        "import atexit, sys; from robustrl_ros.cli.main import main;"
        "atexit.register(lambda: print([name for name in sys.modules if 'robustrl_ros.drivers' in name])); main()"
    )
    short = ["--set", "episodes=1", "--set", "task_options.duration=0.1", "--set", "require={}", "--composed"]
    done = subprocess.run([sys.executable, "-c", program, "run", "g1_walk", *short], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, b"[]"), done.stderr
