"""What a scenario may ask for when its policy is a program of the user's. Whatever could not act on it is refused."""

from __future__ import annotations

import dataclasses

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Interface
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.node import NodeSource
from robustrl_ros.robots.hardware import DRIVERS, driver_of, load_hardware, load_limits
from robustrl_ros.tasks.base import POLICY, Scoring, Task

RATE_TOLERANCE = 0.25  # by which a node's commands may miss the control rate that a defense on them is made for


def fit_node(source: NodeSource, scenario: Scenario, task: Scoring) -> None:
    if not isinstance(task, Task) or not DRIVERS[driver_of(task.robot)].stand_in or not task.scene():
        raise InputError(f"a node needs a robot with a stand-in, and {scenario.task} has none", "policy")
    load_hardware(task.robot, {})
    if scenario.plant == "real":
        raise InputError("a node would command the robot itself, past every shift and the gate", "plant")
    if scenario.safety and load_limits(task.robot, scenario.safety).gate:
        raise InputError("a node commands the stand-in directly, so there is no gate", "safety", "gate")
    if task.kept_up_by != POLICY:
        raise InputError(f"a node cannot do {task.name}, in which the robot starts under a {task.kept_up_by}", "task")
    if task.robot.floating and (reason := task.why_not_real()):
        raise InputError(f"a node cannot do {task.name}: {reason}", "task")
    if (scene := task.scene()) and scene.max_lead:
        raise InputError("the maker's controller, which a node commands, has no such limit", "task_options", "max_lead")
    if scenario.clock == "lockstep" and source.options.state_rate:
        raise InputError("in lockstep there is a state each control step; set `rate`", "policy_options", "state_rate")
    source.drive(task.robot.rest)
    if source.control and (source.options.state_rate or source.control.rate) < source.control.rate:
        raise InputError("is below the control rate; lower `rate` too", "policy_options", "state_rate")


def within_reach(interface: Interface) -> Interface:
    """A hand takes goals, so nothing acts on a stream of its commands."""
    actions = {name: signal for name, signal in interface.actions.items() if name != "gripper"}
    return dataclasses.replace(interface, actions=actions)


def check_defenses(plan: Plan, source: NodeSource) -> None:
    for slot in plan.defenses_on("policy"):
        raise InputError(f"{slot.label} runs the policy on copies of each state, and a node runs once", "defenses")
    for slot in plan.defenses_on("observation") if source.why_unsensed() else ():
        raise InputError(f"{slot.label} could be passed by: {source.why_unsensed()}", "defenses")
    for slot in plan.defenses_on("action") if source.survey else ():
        rate, wanted = source.survey.command_rate if source.survey else 0, 1 / plan.interface.dt
        if abs(rate / wanted - 1) > RATE_TOLERANCE:
            raise InputError(
                f"{slot.label} takes each command for a control step at {wanted:.0f} Hz, and the node commands at "
                f"{rate:.0f} Hz; state its rate as `policy_options.rate`",
                "defenses",
            )
