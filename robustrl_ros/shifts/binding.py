"""From what the user wrote to stages that are checked against one plant and one policy."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from robustrl_ros.core.errors import choose, within
from robustrl_ros.core.stage import Setup, Slot
from robustrl_ros.core.stored import is_typed
from robustrl_ros.core.units import SECOND, in_signal_units, readable, show_time
from robustrl_ros.shifts.base import SHIFTS, NotApplicable, Shift
from robustrl_ros.shifts.plant import PlantShift
from robustrl_ros.shifts.schedules import Schedule
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.shifts.stand_in import why_not_on_stand_in

MAX_LISTED = 6  # joints or bodies, in one line


@dataclass(frozen=True)
class BoundShift(Slot):
    stage: Shift
    index: int  # of its spec

    def understood(self) -> str:
        """One line for the user to check, such as `latency fixed action_delay: 150 ms (7.5 steps)`."""
        stage, spec, strength = self.stage, self.stage.spec, self.stage.strength

        def timed(times: dict[str, int]) -> list[str]:
            return [f"{name} {show_time(x / SECOND, x / SECOND, strength.period)}" for name, x in times.items()]

        parts, times = [_severity(stage)], stage.timed_options()
        if strength.low != strength.high:
            parts.append(f"drawn each {'step' if strength.per_step else 'episode'}")
        elif stage.random_itself and spec.resample:
            parts.append(f"resample {spec.resample}")
        options = stage.model_dump(mode="json", by_alias=True, exclude_defaults=True) | stage.picked_parts()
        parts += [f"{name} {_listed(value)}" for name, value in options.items() if name not in times] + timed(times)
        if strength.schedule and strength.times:
            wander = [f"wander {strength.schedule.wander:g}"] if strength.schedule.wander else []
            stated = ", ".join(timed(strength.schedule.settings(strength.times)) + wander)
            parts.append(f"on a {strength.schedule.name} schedule: {stated}")
        return f"{' '.join(filter(None, (spec.channel, spec.mode, spec.param)))}: {', '.join(parts)}"


def _severity(shift: Shift) -> str:
    low, high, unit = shift.strength.in_si
    if unit == "s":
        return show_time(low, high, shift.strength.period)
    ends = dict.fromkeys((low, high))
    shown = " to ".join(readable(end, unit) for end in ends)
    if scales := shift.signal_scales():
        return f"{shown} (up to {in_signal_units(high, scales)})"
    if unit:
        return shown
    return f"{shown} (in {shift.unit} units)" if shift.unit.endswith("'s") else f"{shown} ({shift.unit})"


def _listed(value: object) -> str:
    if not isinstance(value, list):
        return str(value)
    more = [f"and {len(value) - MAX_LISTED} more"] * (len(value) > MAX_LISTED)
    return f"[{', '.join([*map(str, value[:MAX_LISTED]), *more])}]"


@dataclass
class Binding:
    shifts: list[BoundShift] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)  # each with its reason


def _resolve(spec: ShiftSpec) -> tuple[type[Shift], list[ShiftSpec]]:
    modes = SHIFTS[spec.channel]
    with within("mode"):
        mode = choose(modes.what, spec.mode.lower().replace("quantize", "quantise").replace("color", "colour"), modes)
    return modes[mode], modes[mode].expand(spec.model_copy(update={"mode": mode}))


def plant_needs(specs: Sequence[ShiftSpec]) -> frozenset[str]:
    """The parameters that the shifts will set, for a plant that must be built with them in mind."""
    needs: set[str] = set()
    for index, spec in enumerate(specs):
        with within("shifts", index):
            cls, parts = _resolve(spec)
        if issubclass(cls, PlantShift):
            needs.update(map(cls.parameter_of, parts))
    return frozenset(needs)


def bind_shifts(specs: Sequence[ShiftSpec], setup: Setup, written: int, schedule: Schedule | None = None) -> Binding:
    """Bind `specs`. Those from `written` on come from a level: they take `schedule`, and may be left out."""
    binding, ranks = Binding(), Counter[str]()
    lowest = {name: parameter.nominal for name, parameter in setup.parameters.items()}
    for index, spec in enumerate(specs):
        with within("shifts", index) if index < written else within("level"):
            cls, parts = _resolve(spec)
            for part in parts:
                name = re.sub(r"\W", "_", "_".join(filter(None, (part.channel, part.mode, part.param)))).lower()
                if index >= written and schedule and _can_vary(cls, part, setup):
                    part = part.model_copy(update={"schedule": schedule})
                shift = cls.build(_with_groups(part.options, setup.interface.groups))
                try:
                    if setup.real and issubclass(cls, PlantShift):
                        raise NotApplicable(f"{name} needs a simulator, and the plant is real")
                    floating = "orientation" in setup.interface.observations
                    if setup.stand_in and (why := why_not_on_stand_in(cls, part, floating)):
                        raise NotApplicable(f"a stand-in cannot apply {name} to a node: {why}")
                    shift.bind(part, setup)
                    _check_read(shift, setup)
                    if setup.real and shift.edge == "learner":
                        raise NotApplicable(f"{name} needs a simulator's reward or cost, and the plant is real")
                except NotApplicable as reason:
                    if index < written:
                        raise
                    binding.left_out.append(f"{name}: {reason.problem}")
                    continue
                if isinstance(shift, PlantShift):
                    lowest[shift.parameter_of(part)] = shift.lowest(lowest[shift.parameter_of(part)])
                ranks[name] += 1
                binding.shifts.append(BoundShift(shift, name if ranks[name] == 1 else f"{name}_{ranks[name]}", index))
    return binding


def _with_groups(options: dict[str, Any], groups: Mapping[str, list[str]]) -> dict[str, Any]:
    """Among `joints` and `bodies`, the name of one of the robot's groups stands for its members."""
    members = {name.lower(): own for name, own in groups.items()}

    def spelt_out(typed: Any) -> Any:
        picked = typed if isinstance(typed, list) else [typed]
        if not any(str(each).lower() in members for each in picked):
            return typed
        return [member for each in picked for member in members.get(str(each).lower(), [each])]

    return options | {key: spelt_out(x) for key, x in options.items() if key.lower() in ("joints", "bodies")}


def _check_read(shift: Shift, setup: Setup) -> None:
    if shift.edge == "observation" and setup.policy and (reason := setup.policy.why_unsensed()):
        raise NotApplicable(reason)
    joints = shift.picked_parts().get("joints") if shift.edge == "observation" and setup.policy and is_typed() else None
    if joints and setup.policy.unread_joints(setup.interface).issuperset(joints):
        raise NotApplicable(f"the policy never reads {_listed(joints)}", "joints")


def _can_vary(cls: type[Shift], spec: ShiftSpec, setup: Setup) -> bool:
    parameter = setup.parameters.get(cls.parameter_of(spec)) if issubclass(cls, PlantShift) else None
    return not (parameter and parameter.at_reset_only)
