"""From a scenario to its plan. This raises `InputError` for all that can be known without loading a network."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import robustrl_ros.attacks
import robustrl_ros.defenses
import robustrl_ros.shifts  # noqa: F401 - these register the built-in stages
from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.core.stage import Rollouts, Setup
from robustrl_ros.defenses.base import bind_defenses
from robustrl_ros.engine.default_policy import DefaultPolicy
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.node_planning import check_defenses, fit_node, within_reach
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.scenario import EXPERT, Scenario, locate_unless_expert
from robustrl_ros.metrics.episodes import column_of, computed, units_of
from robustrl_ros.metrics.requirements import Threshold
from robustrl_ros.plants.base import Plant
from robustrl_ros.plants.libero.task import LiberoTask
from robustrl_ros.plants.loading import build_plant, load_task
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.policies.node import NodeSource, is_node
from robustrl_ros.robots.hardware import load_hardware, load_limits
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.safety.caps import check_caps
from robustrl_ros.safety.gate import gate_for
from robustrl_ros.shifts.binding import bind_shifts, plant_needs
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.tasks.base import Scoring, Task


def plan_nominal(scenario: Scenario, task: Scoring | None = None, plant: Plant | None = None) -> tuple[Plan, Plant]:
    """The plan as yet without its stages, and the plant that it was checked against.

    A `plant` of the same task and policy saves building another, unless the shifts need one that it is not.
    """
    plugins.load_installed()
    for index, module in enumerate(scenario.plugins):
        with within("plugins", index):
            plugins.import_user_module(module)
    task, source = _task_and_policy(scenario, task)
    needs = plant_needs(_specs(scenario, task))
    with within("task_options"):
        plant = plant if plant and plant.suits(needs) else build_plant(task, source.control, needs)
    with within("policy"):
        reads = source.reads(plant.interface)
    plan = Plan(scenario, task, source, plant.interface, reads, plant.files(), plant.assumptions())
    return _with_gate(plan), plant


def _task_and_policy(scenario: Scenario, given: Scoring | None) -> tuple[Scoring, PolicySource]:
    if isinstance(scenario.policy, str | Path):
        with within("policy"):
            scenario.policy = locate_unless_expert(str(scenario.policy), scenario.folder)
    if scenario.robot:
        with within("robot"):
            load_robot(scenario.robot)  # before an export is read for it, so that an error is placed here
    is_expert = isinstance(scenario.policy, str) and scenario.policy == EXPERT
    with within("policy_options" if is_node(scenario.policy) else "policy"):
        if is_expert and scenario.policy_options:
            raise InputError("`policy_options` change a policy's card, and the expert has none")
        named = not is_expert and scenario.policy is not None
        source = describe_policy(scenario.policy, scenario.policy_options, scenario.robot) if named else None
    task = given or load_task(scenario.task, scenario.task_options, scenario.robot, source.robot if source else None)
    with within("policy"):
        if is_expert and not hasattr(task, "expert"):
            raise InputError(f"{scenario.task} has no scripted expert")
        source = source or (task.expert() if is_expert and hasattr(task, "expert") else DefaultPolicy(task))
        _check_robot(source, task, scenario.task)
    with within("task_options"):
        options = source.task_options(scenario.task, scenario.task_options)
    if given is None and options != scenario.task_options:
        task = load_task(scenario.task, dict(options), scenario.robot, source.robot)
    task.locate(scenario.folder)
    if isinstance(source, NodeSource):
        fit_node(source, scenario, task)
    if source.cameras is not None:
        task.serve(source.cameras)
    return task, source


def _check_robot(source: PolicySource, task: Scoring, typed: str) -> None:
    """A policy serves any robot with the same joints in the same order, such as a calibrated copy of its own."""
    if source.robot is None or (source.cameras is not None and isinstance(task, LiberoTask)):
        return
    own, other = load_robot(source.robot), task.robot if isinstance(task, Task) else None
    if other is None or own.joints.keys() != other.joints.keys():
        like = f", which is like the {other.files[-1].stem}" if other and other.like else ""
        raise InputError(f"{source.name} is for the {own.name}, not for {other.name if other else typed}{like}")
    if list(own.joints) != list(other.joints):
        raise InputError(f"{source.name} is for the {own.name}, and {other.name} has its joints in another order")


def _specs(scenario: Scenario, task: Scoring) -> list[ShiftSpec]:
    if scenario.level_schedule and not scenario.level:
        raise InputError("there is no `level` for it to act on", "level_schedule")
    return [*scenario.shifts, *(load_levels(task.level_file()).shifts(scenario.level) if scenario.level else ())]


def _with_gate(plan: Plan) -> Plan:
    """`hardware` and `safety` are checked in simulation too, so that a mistake shows before the robot is out."""
    scenario, robot, driver = plan.scenario, plan.robot, None
    if not plan.simulated and not plan.real:
        name = scenario.task.removeprefix("robot:")
        raise InputError(f"{name} has no simulator, so it needs `plant: real`", "plant")
    used = [
        key for key, on in (("plant", plan.real), ("safety", scenario.safety), ("hardware", scenario.hardware)) if on
    ]
    if not used:
        return plan
    if robot is None:
        raise InputError(f"this is for a robot, and {scenario.task} is not one", used[0])
    if plan.real and isinstance(plan.task, Task) and (reason := plan.task.why_not_real()):
        raise InputError(f"{plan.task.name} runs only in simulation: {reason}", "plant")
    if plan.real and not robot.checked:
        first = f"Write a robot file with `robustrl draft {robot.file}`. " * bool(robot.assumptions)
        advice = "Check each joint's limits against the maker's, then delete `checked: false` from the robot file"
        raise InputError(f"the limits of {robot.name} were guessed from its model. {first}{advice}", "robot")
    if plan.real or scenario.hardware:
        with within("hardware"):
            driver = load_hardware(robot, scenario.hardware)
            cameras = [name for name, signal in plan.interface.observations.items() if signal.kind == "image"]
            for typed in driver.camera_topics().keys() - cameras:
                raise InputError(unknown("camera of this task", typed, cameras), "cameras", typed)
    with within("safety"):
        limits = load_limits(robot, scenario.safety)
        if (plan.real or limits.gate) and (unset := limits.unset()):
            raise InputError(f"the gate needs {', '.join(unset)} for this cell, and they have no defaults")
    return dataclasses.replace(plan, driver=driver, gate=gate_for(robot, limits) if plan.real or limits.gate else None)


def with_stages(
    plan: Plan, parameters: Mapping[str, Parameter], clean: Callable[[], Rollouts], episodes_under: Any
) -> Plan:
    """Bind and calibrate the defenses and the shifts. `clean` gives the episodes to calibrate on."""
    scenario, parameters = plan.scenario, {**parameters, "extra_substeps": scalar(0)}
    setup = Setup(plan.interface, plan.reads, clean, parameters, real=plan.real, episodes_under=episodes_under)
    if plan.node:
        setup = dataclasses.replace(setup, interface=within_reach(plan.interface), stand_in=True)
    plan = dataclasses.replace(plan, defenses=bind_defenses(scenario.defenses, setup))
    if plan.node:
        check_defenses(plan, plan.node)
    if plan.source.cameras is not None and (copying := plan.defenses_on("policy")):
        raise InputError(f"{copying[0].label} combines single actions, and a VLA plans chunks", "defenses")
    facing = plan.defenses_on("observation") + plan.defenses_on("policy")
    setup = dataclasses.replace(setup, policy=None if scenario.policy is None else plan.source, defenses=facing)
    binding = bind_shifts(_specs(scenario, plan.task), setup, len(scenario.shifts), scenario.level_schedule)
    if scenario.level and not any(shift.index >= len(scenario.shifts) for shift in binding.shifts):
        raise InputError(f"none of its shifts applies here ({'; '.join(binding.left_out) or 'it has none'})", "level")
    if plan.real:
        with within("shifts"):
            check_caps(binding.shifts, plan.interface, plan.limits.caps)
    plan = dataclasses.replace(plan, shifts=binding.shifts, left_out=binding.left_out)
    return dataclasses.replace(plan, requirements=read_requirements(plan, scenario.require))


def read_requirements(plan: Plan, require: Mapping[str, object], in_eval: bool = False) -> dict[str, Threshold]:
    units, requirements = units_of(plan.metrics), {}
    for typed, threshold in require.items():
        with within("require", typed):
            metric = choose("metric", typed, units)
            if (kind := computed(metric, plan.metrics)) and (kind.of_curve or kind.needs_floor) and not in_eval:
                needs = "a whole curve of attack budgets" if kind.of_curve else "episodes of random actions"
                raise InputError(f"{metric} needs {needs}, which only `robustrl eval` runs")
            if reason := plan.task.why_missing(column_of(metric)):
                raise InputError(reason + ", or require `upright`" * (metric == "success_rate" and "upright" in units))
            requirements[metric] = Threshold.read(threshold, units[metric], metric)
    return requirements
