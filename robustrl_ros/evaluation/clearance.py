"""What must hold before a scenario may run on hardware."""

from __future__ import annotations

from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.hardware import FrankaHardware, G1Hardware
from robustrl_ros.core.robots import load_robot
from robustrl_ros.core.state import State
from robustrl_ros.evaluation.caps import UNTESTED, check_caps
from robustrl_ros.evaluation.inprocess import run_episodes
from robustrl_ros.evaluation.plan import Plan
from robustrl_ros.evaluation.requirements import Threshold
from robustrl_ros.evaluation.variants import variant
from robustrl_ros.plants.bare import BareTask
from robustrl_ros.plants.g1 import Walk
from robustrl_ros.safety.limits import G1Limits, load_limits

REHEARSALS = 10
PASS = Threshold(">=", 0.9)  # where the scenario requires no success rate


def check_fit(plan: Plan) -> None:
    """What no flag overrides."""
    assert plan.gate
    rest = {name: np.full((1, *s.shape), s.center) for name, s in plan.interface.actions.items()}
    robot = load_robot(str(plan.task.robot))
    with plan.scenario.document.placing():
        if reason := plan.gate.refuse(rest)[0]:
            raise InputError(f"the gate would refuse the policy's default pose: {reason}", "policy")
        gains = (np.allclose(rest[name], robot.column(name)) for name in ("kp", "kd"))
        if isinstance(plan.hardware, FrankaHardware) and not all(gains):
            raise InputError("its gains are not those of the real arm's controller, which takes no others", "policy")
        if isinstance(plan.hardware, G1Hardware) and plan.hardware.commands == "task":
            with within("safety", "max_distance"):
                _check_distance(plan)


def _check_distance(plan: Plan) -> None:
    assert isinstance(plan.task, Walk) and isinstance(plan.limits, G1Limits)
    task, interface = plan.task, plan.interface
    seeds = plan.seeds(range(plan.scenario.episodes if task.random_commands else 1))
    state: State = {}
    distance = np.zeros(len(seeds))
    for step in range(interface.steps):
        command = state["command"] = task.commands(seeds, np.full(len(seeds), step * interface.period), state)
        distance += np.hypot(command[:, 0], command[:, 1]) * interface.dt
        if distance.max() > plan.limits.max_distance + 1e-6:
            raise InputError(
                f"the task's commands cover these {plan.limits.max_distance:g} m after {step * interface.dt:.3g} s; "
                "shorten the episode, or raise this if the room and the tether allow"
            )


def clear(plan: Plan, untested: bool) -> dict[str, Any] | None:
    """Refuse shifts that have not been shown to be safe. Returns the record of the simulated pass, if one was run."""
    if untested or not plan.shifts or plan.hardware.dry_run:
        return None
    try:
        check_caps(plan.shifts, plan.interface, load_limits(load_robot(str(plan.task.robot)), {}).caps)
    except InputError as error:
        raise InputError(f"{error} in the robot's file; the scenario's own cap needs {UNTESTED}") from None
    if isinstance(plan.task, BareTask):
        return None
    safety = {key: x for key, x in plan.scenario.safety.items() if key.lower() != "gate"} | {"gate": True}
    simulated = variant(plan, plant="sim", clock="lockstep", safety=safety)
    rows = run_episodes(simulated, plan.conditions[1], plan.seeds(range(REHEARSALS)))
    successes, stops = sum(row["success"] for row in rows), [row["stop_reason"] for row in rows if row["stop_reason"]]
    needed = plan.requirements.get("success_rate", PASS)
    needed = needed if needed.comparison.startswith(">") else PASS
    if stops or not needed.holds(successes / REHEARSALS):
        why = f"the gate stopped {len(stops)}, the first because {stops[0]}" if stops else f"{successes} succeeded"
        raise InputError(
            f"these shifts have no simulated pass with {plan.source.name}: of {REHEARSALS} episodes {why}. A pass is "
            f"no stop, and a success rate {needed.comparison} {needed.value:g}. Lower the severity, or give {UNTESTED}"
        )
    return {"episodes": REHEARSALS, "successes": successes}
