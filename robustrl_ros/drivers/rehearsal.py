"""What must hold before a scenario may run on hardware."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, RunError, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.plan import NOMINAL, Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.standing import STANDING, standing_runner
from robustrl_ros.metrics.requirements import Threshold
from robustrl_ros.robots.hardware import load_limits
from robustrl_ros.robots.limits import LeggedLimits
from robustrl_ros.safety.caps import UNTESTED, check_caps
from robustrl_ros.shifts.handover import Handover
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.tasks.track import Track
from robustrl_ros.tasks.walk import Change, RandomCommands, Walk

FAILED_REHEARSAL = "--allow-failed-rehearsal"
REHEARSALS = 10  # episodes
SETTING_OFF = 2.0  # s after it has stood, as a real episode begins. A simulated one begins in the default pose
STEERED = 20.0  # s of a rehearsal in which a legged robot is steered
BLIND = 1.0  # s of a rehearsal on blank pictures, which show no more than how a policy takes over
PASS = Threshold(">=", 0.9)  # where the scenario requires no success rate


def check_fit(plan: Plan) -> None:
    """What no flag overrides."""
    assert plan.gate and plan.robot
    rest, robot = plan.interface.whole_command({}, 1), plan.robot
    with plan.scenario.document.placing():
        if reason := plan.gate.refuse(rest)[0]:
            raise InputError(f"the gate would refuse the policy's default pose: {reason}", "policy")
        gains = (np.allclose(rest[name], robot.column(name)) for name in ("kp", "kd"))
        if plan.hardware.fixed_gains and not all(gains):
            raise InputError("its gains are not those of the real arm's controller, which takes no others", "policy")
        homing = {name: np.full_like(rest[name], x) for name, x in plan.hardware.homing_gains.items()}
        if reason := plan.gate.refuse({**rest, **homing})[0]:
            raise InputError(f"the gate would refuse the gains with which the robot gets up: {reason}", "safety")
        if plan.hardware.steering_limits() and "command" not in plan.interface.observations:
            raise InputError(f"{plan.scenario.task} takes no velocity command", "hardware", "commands")
        with within("safety", "max_distance"):
            if isinstance(plan.task, Walk) and not plan.hardware.steering_limits():
                _check_distance(plan)
            elif isinstance(plan.task, Track):
                _check_reach(plan.task, plan)
    standing_runner(plan)


def _check_reach(task: Track, plan: Plan) -> None:
    assert isinstance(plan.limits, LeggedLimits)
    places = task.reference.motion.position[task.reference.first :][: plan.interface.steps + 1, :2]
    if (reach := np.linalg.norm(places - places[0], axis=1).max()) > plan.limits.max_distance:
        raise InputError(f"the motion goes {reach:.3g} m from its start; raise this if the room and the tether allow")


def _check_distance(plan: Plan) -> None:
    assert isinstance(plan.task, Walk) and isinstance(plan.limits, LeggedLimits)
    task, interface = plan.task, plan.interface
    seeds = plan.seeds(range(plan.scenario.episodes if task.random_commands else 1))
    state: State = {}
    distance = np.zeros(len(seeds))
    for step in range(interface.steps):
        command = task.commands(seeds, np.full(len(seeds), step * interface.period), state)["command"]
        distance += np.hypot(command[:, 0], command[:, 1]) * interface.dt
        if distance.max() > plan.limits.max_distance + 1e-6:
            raise InputError(
                f"the task's commands cover these {plan.limits.max_distance:g} m after {step * interface.dt:.3g} s; "
                "shorten the episode, or raise this if the room and the tether allow"
            )


def _as_commanded(plan: Plan) -> Walk | None:
    """The task of a robot that the remote or `cmd_vel` steers: whatever those may ask for."""
    if not (most := plan.hardware.steering_limits()):
        return None
    commands = RandomCommands.build({"low": [-x for x in most], "high": most})
    return _walk(plan, random_commands=commands, duration=STEERED)


def _walk(plan: Plan, **options: Any) -> Walk:
    assert isinstance(plan.task, Walk)
    return plan.task.model_copy(update={"command": (0.0, 0.0, 0.0), "changes": [], "random_commands": None} | options)


def _simulated(runner: Runner, task: Walk | None = None) -> Runner:
    """The same run in front of the same gate, on a simulator. `task` takes the place of the scenario's."""
    changes = {"gate": True} | ({"max_distance": 1e6} if task else {})  # on the robot, steering ends at that distance
    safety = {key.lower(): x for key, x in runner.plan.scenario.safety.items()} | changes
    simulated = runner.variant(task, plant="sim", clock="lockstep", safety=safety)
    simulated.plant.warm_up()
    return simulated


def _kinematic(runner: Runner) -> Runner:
    plan, interface = runner.plan, runner.plan.interface
    if any(interface.observations[name].kind == "image" for name in plan.reads):
        interface = dataclasses.replace(interface, steps=min(interface.steps, round(BLIND / interface.dt)))
    scenario = plan.scenario.model_copy(update={"clock": "lockstep"})
    other = Runner(dataclasses.replace(plan, scenario=scenario, interface=interface), runner.plant)
    other.policy = runner.policy
    return other


def _taking_over(runner: Runner, previous: list[Signals]) -> Runner:
    """It starts in one of those states, with no other shift."""
    spec = ShiftSpec.build(
        {"channel": "dynamics", "mode": "handover", "severity": 1, "pose": [*previous[0]["joint_position"]]}
    )
    other = runner.variant(shifts=[spec], level=None, level_schedule=None)
    handover = other.plan.shifts[0].stage
    assert isinstance(handover, Handover)
    handover.take_over_from({name: np.array([each[name] for each in previous]) for name in previous[0]})
    return other


def _with_handovers(runner: Runner, standing: Runner) -> list[Row]:
    """The standing policy, the one under test, and the standing policy again, each from where the last ended."""
    rows, ends = list[Row](), list[Signals]()
    name = standing.plan.source.name
    for own, when in (
        (standing, f"under {name}"),
        (runner, f"after {name} had it"),
        (standing, f"as {name} took it back"),
    ):
        own = _taking_over(own, ends) if ends else own
        rollout, last = own.rollout(own.plan.shifted, runner.plan.seeds(range(REHEARSALS))), dict[int, Signals]()
        for step in rollout:
            for row, episode in enumerate(step.episodes):
                last[episode] = {name: x[row] for name, x in step.sensors.signals.items()}
        rows, ends = rows + [row | {"when": f" {when}"} for row in rollout.finish()], [*last.values()]
        if any(row["terminated"] for row in rows):
            break
    return rows


def _rehearsals(runner: Runner) -> list[Row]:
    plan = runner.plan
    if not plan.simulated:  # every episode would be the same
        return _kinematic(runner).episodes(NOMINAL, plan.seeds(range(1)))
    if standing := standing_runner(plan):
        return _with_handovers(_simulated(runner), standing)
    tasks = [_as_commanded(plan)]
    if isinstance(plan.task, Walk):  # it stands under its policy before and between episodes, however short they are
        first = plan.task.commands(plan.seeds(range(1)), np.zeros(1, dtype=np.int64), {})["command"][0]
        setting_off = [] if plan.hardware.steering_limits() else [Change(at=STANDING, command=tuple(first))]
        tasks.append(_walk(plan, duration=STANDING + SETTING_OFF, changes=setting_off))
    seeds = plan.seeds(range(REHEARSALS))
    return [row for task in tasks for row in _simulated(runner, task).episodes(NOMINAL, seeds)]


def rehearse(runner: Runner, allow_failure: bool) -> dict[str, Any] | None:
    """Refuse a policy that, without shifts, falls or is stopped by the gate. It need not do its task well.

    Returns the record, except in a dry run, which arms nothing.
    """
    plan = runner.plan
    if plan.hardware.dry_run:
        return None
    try:
        rows = _rehearsals(runner)
        stops = [(row["stop_reason"] or "the robot fell") + row.get("when", "") for row in rows if row["terminated"]]
        failure = f"{len(stops)} of {len(rows)} episodes were stopped, the first because {stops[0]}" if stops else ""
    except (InputError, RunError) as error:  # a policy that gives NaN, or a camera that cannot be drawn here
        rows, failure = [], str(error)
    if failure and not allow_failure:
        raise InputError(
            f"{plan.source.name} fails its rehearsal in simulation, with no shifts: {failure}. Check its scales, gains "
            f"and joint order. If you know that the simulator is at fault, give {FAILED_REHEARSAL}"
        )
    return {"episodes": len(rows), "failure": failure}


def simulated_pass(runner: Runner, untested: bool) -> dict[str, Any] | None:
    """Refuse shifts that have not been shown to be safe. Returns the record of the simulated pass, if one was run."""
    plan = runner.plan
    assert plan.robot
    if untested or not plan.shifts or plan.hardware.dry_run:
        return None
    try:
        check_caps(plan.shifts, plan.interface, load_limits(plan.robot, {}).caps)
    except InputError as error:
        raise InputError(f"{error} in the robot's file; the scenario's own cap needs {UNTESTED}") from None
    if not plan.simulated:
        return None
    steered = _as_commanded(plan)  # it need not follow every command that a remote can give
    rows = _simulated(runner, steered).episodes(plan.shifted, plan.seeds(range(REHEARSALS)))
    judged = [row["upright" if steered else "success"] for row in rows]
    successes = sum(outcome != 0 for outcome in judged)  # where only an operator can judge, the gate alone does here
    stops = [row["stop_reason"] for row in rows if row["stop_reason"]]
    needed = plan.requirements.get("success_rate", PASS)
    needed = needed if needed.comparison.startswith(">") else PASS
    if stops or not needed.holds(successes / REHEARSALS):
        why = f"the gate stopped {len(stops)}, the first because {stops[0]}" if stops else f"{successes} succeeded"
        raise InputError(
            f"these shifts have no simulated pass with {plan.source.name}: of {REHEARSALS} episodes {why}. A pass is "
            f"no stop, and a success rate {needed.comparison} {needed.value:g}. Lower the severity, or give {UNTESTED}"
        )
    return {"episodes": REHEARSALS, "successes": successes}
