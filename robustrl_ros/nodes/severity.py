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
from robustrl_ros.safety.caps import UNTESTED, check_caps, exposure


class Severities:
    """On hardware a change waits for the next episode: a delay that grows at once is a gap that trips the watchdog."""

    def __init__(self, node: HarnessNode, edges: Sequence[str]) -> None:
        self.node, plan = node, node.plan
        self.shifts = [shift for shift in plan.shifts if shift.stage.edge in edges]
        self._names = {f"shifts.{shift.index}.severity": shift for shift in self.shifts}
        self._waiting: dict[str, Any] = {}
        self._tested = None
        if plan.real and not node.setting("allow_untested_severity", False, "let a severity pass the scenario's"):
            self._tested = [exposure(shift.stage, plan.interface) for shift in self.shifts]
        for name, shift in self._names.items():
            severity = shift.stage.spec.severity
            initial = [str(end) for end in severity] if isinstance(severity, list) else severity
            described = ParameterDescriptor(description=f"{shift.label}, in {shift.stage.unit}", dynamic_typing=True)
            if node.declare_parameter(name, initial, described).value != initial:
                raise InputError(f"{name} is for a running node; to start with another, pass -p set:=[{name}=VALUE]")
        node.add_on_set_parameters_callback(self._change)

    def begin_episode(self) -> None:
        waiting, self._waiting = self._waiting, {}
        self._put(waiting)
        self._announce(waiting)

    def _change(self, parameters: list[Any]) -> SetParametersResult:
        asked = {p.name: p.value for p in parameters if p.name in self._names}
        asked = {name: x if isinstance(x, str | float | int | None) else list(x) for name, x in asked.items()}
        before, real, refusal = [copy.copy(vars(s.stage.strength)) for s in self.shifts], self.node.plan.real, ""
        try:
            self._put(self._waiting | asked)
            if real:
                self._check_on_hardware()
        except InputError as error:
            refusal = str(error)
        if refusal or real:
            for shift, strength in zip(self.shifts, before, strict=True):
                vars(shift.stage.strength).update(strength)
        if not refusal and real:
            self._waiting |= asked
        elif not refusal:
            self._announce(asked)
        return SetParametersResult(successful=not refusal, reason=refusal)

    def _put(self, severities: dict[str, Any]) -> None:
        for name, severity in severities.items():
            stage = self._names[name].stage
            stage.set_severity(stage.spec.severity_from(severity))

    def _check_on_hardware(self) -> None:
        plan = self.node.plan
        check_caps(self.shifts, plan.interface, plan.limits.caps)
        for shift, tested in zip(self.shifts, self._tested or (), strict=False):
            if any(
                amount > tested[name] * (1 + 1e-9) for name, amount in exposure(shift.stage, plan.interface).items()
            ):
                raise InputError(f"on hardware {shift.label} may not pass the scenario's severity, without {UNTESTED}")

    def _announce(self, severities: dict[str, Any]) -> None:
        node = self.node
        for name, severity in severities.items():
            when = {"condition": node.condition.name, "episode": node.episode} if node.trial >= 0 else {"episode": 0}
            what = {"shift": self._names[name].label, "severity": severity}
            record = {**what, **when, "step": node.step + 1, "stamp": node.stamp}
            node.announce(wire.status("severity_change", {"change": json.dumps(record)}))
