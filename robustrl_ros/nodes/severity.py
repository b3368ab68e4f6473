"""Each shift's severity as a ROS parameter, `shifts.N.severity`, that can be set during a run."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.stage import Severities, Severity
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.base import HarnessNode
from robustrl_ros.safety.caps import UNTESTED, check_caps, exposure
from robustrl_ros.shifts.binding import BoundShift


class SeverityParameters:
    """On hardware a change waits for the next episode: a delay that grows at once is a gap that trips the watchdog."""

    def __init__(self, node: HarnessNode, edges: Sequence[str], apply: Callable[[Severities], None]) -> None:
        """`apply` puts new severities in force in the episode that is running."""
        self.node, self._apply, plan = node, apply, node.plan
        self.current: dict[str, Severity] = {}  # those that have been set, by label
        self.shifts = [shift for shift in plan.shifts if shift.stage.edge in edges]
        self._names = {f"shifts.{shift.index}.severity": shift for shift in self.shifts}
        self._waiting: dict[str, Any] = {}
        self._set: dict[str, Any] = {}  # as they were typed, by the parameter's name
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
        self.current |= _ranges(self._restated(waiting))
        self._announce(waiting)

    def _change(self, parameters: list[Any]) -> SetParametersResult:
        asked = {p.name: p.value for p in parameters if p.name in self._names}
        asked = {name: x if isinstance(x, str | float | int | None) else list(x) for name, x in asked.items()}
        try:
            restated = self._restated(self._waiting | asked)
            if self.node.plan.real:
                self._check_on_hardware(restated)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self.node.plan.real:
            self._waiting |= asked
        else:
            self.current |= _ranges(restated)
            if self.node.trial >= 0:
                self._apply(_ranges(restated))
            self._announce(asked)
        return SetParametersResult(successful=True)

    def _restated(self, severities: dict[str, Any]) -> list[BoundShift]:
        shifts = [(self._names[name], severity) for name, severity in severities.items()]
        return [dataclasses.replace(s, stage=s.stage.at(s.stage.spec.severity_from(x))) for s, x in shifts]

    def _check_on_hardware(self, restated: list[BoundShift]) -> None:
        plan, earlier = self.node.plan, self._restated(self._set)
        shifts = {shift.label: shift for shift in (*self.shifts, *earlier, *restated)}.values()
        check_caps(list(shifts), plan.interface, plan.limits.caps)
        for shift, tested in zip(shifts, self._tested or (), strict=False):
            if any(
                amount > tested[name] * (1 + 1e-9) for name, amount in exposure(shift.stage, plan.interface).items()
            ):
                raise InputError(f"on hardware {shift.label} may not pass the scenario's severity, without {UNTESTED}")

    def _announce(self, severities: dict[str, Any]) -> None:
        node, self._set = self.node, self._set | severities
        for name, severity in severities.items():
            when = {"condition": node.condition.name, "episode": node.episode} if node.trial >= 0 else {"episode": 0}
            what = {"shift": self._names[name].label, "severity": severity}
            record = {**what, **when, "step": node.step + 1, "stamp": node.stamp}
            node.announce(wire.status("severity_change", {"change": json.dumps(record)}))


def _ranges(shifts: list[BoundShift]) -> Severities:
    return {shift.label: shift.stage.stated_range() for shift in shifts}
