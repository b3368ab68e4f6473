"""The same policy and task under other shifts or defenses, without loading or calibrating again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from robustrl_ros.engine.plan import NOMINAL, Plan
from robustrl_ros.engine.rollout import Row, run_episodes
from robustrl_ros.plants.base import Task


def variant(plan: Plan, other_task: Task | None = None, **changes: Any) -> Plan:
    """`changes` are fields of the scenario. Raises `InputError` if they do not suit the policy or the plant."""
    changes |= {"policy": plan.source, "each_alone": False, "defense_cost": False}
    other = Plan(plan.scenario.model_copy(update=changes), plan.calibration, other_task or plan.task)
    plan.calibration = other.calibration
    if other_task is None and other.plant.parameters.keys() == plan.plant.parameters.keys():
        other.plant.close()
        other.plant = plan.plant  # which has its environments made already
    other.policy = plan.policy
    return other


def run_shifted(plan: Plan, seeds: Sequence[int]) -> list[Row]:
    """One batch with all of the plan's shifts and defenses."""
    return run_episodes(plan, plan.conditions[-1] if plan.shifts else NOMINAL, seeds)
