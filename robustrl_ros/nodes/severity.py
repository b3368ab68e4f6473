"""Each shift's severity as a ROS parameter, `shifts.N.severity`, that can be set during a run."""

from __future__ import annotations

import copy
import json
from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from robustrl_ros.core.errors import InputError
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.base import HarnessNode


def offer_severities(node: HarnessNode, edges: Sequence[str]) -> None:
    shifts = {f"shifts.{shift.index}.severity": shift for shift in node.plan.shifts if shift.stage.edge in edges}
    initial = {}
    for name, shift in shifts.items():
        severity = shift.stage.spec.severity
        initial[name] = [str(end) for end in severity] if isinstance(severity, list) else severity
        described = ParameterDescriptor(description=f"{shift.label}, in {shift.stage.unit}", dynamic_typing=True)
        if node.declare_parameter(name, initial[name], described).value != initial[name]:
            raise InputError(f"{name} is for a running node; to start with another, pass -p set:=[{name}=VALUE]")

    def change(parameters: list[Any]) -> SetParametersResult:
        asked = [(shifts[p.name], p.value) for p in parameters if p.name in shifts]
        asked = [
            (shift, value if isinstance(value, str | float | int | None) else list(value)) for shift, value in asked
        ]
        before = [copy.copy(vars(shift.stage.strength)) for shift, _ in asked]
        try:
            for shift, severity in asked:
                shift.stage.set_severity(shift.stage.spec.severity_from(severity))
        except InputError as error:
            for (shift, _), strength in zip(asked, before, strict=True):
                vars(shift.stage.strength).update(strength)
            return SetParametersResult(successful=False, reason=str(error))
        for shift, severity in asked:
            when = {"condition": node.condition.name, "episode": node.episode} if node.trial >= 0 else {"episode": 0}
            record = {"shift": shift.label, "severity": severity, **when, "step": node.step + 1, "stamp": node.stamp}
            node.announce(wire.status("severity_change", {"change": json.dumps(record)}))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(change)
