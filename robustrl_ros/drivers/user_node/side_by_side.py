"""A run's episodes in several processes, each with a copy of the user's program on a domain of its own."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Generator
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from robustrl_ros.core.errors import RunError
from robustrl_ros.engine.calibration import load_rollouts
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import NOMINAL, Condition, Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.node import entrust
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import identity
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.studies.execution.workers import kill_pool, start_pool


@functools.cache
def _runner(out: Path, policy: str) -> Runner:
    entrust(policy)
    calibration = load_rollouts(out / store.CALIBRATION) if (out / store.CALIBRATION).exists() else None
    return Runner.load(Scenario.build(read_manifest(out).scenario), calibration)


def _episode(out: Path, policy: str, condition: Condition, seed: int) -> Row:
    runner = _runner(out, policy)
    return runner.episodes(condition, [seed], nominal=lambda: None if condition == NOMINAL else runner.nominal_trace)[0]


def episodes_side_by_side(plan: Plan, out: Path, workers: int) -> Generator[Row, None, None]:
    """In the order of one process, so that a run which is cut short has not kept the shortest."""
    with contextlib.ExitStack() as closing:
        closing.callback(kill_pool, pool := start_pool(workers))
        futures = {
            (condition, number): pool.submit(_episode, out, plan.source.name, condition, seed)
            for number, seed in enumerate(plan.seeds(range(plan.scenario.episodes)))
            for condition in plan.conditions
        }
        try:
            for (condition, number), future in futures.items():
                yield identity(plan, condition, number, range(number, number + 1)) | future.result()
        except BrokenProcessPool:
            raise RunError("a worker died. If memory ran out, lower --workers") from None
