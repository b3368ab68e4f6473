"""The directions in which `margins` and `search` vary a scenario's shifts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.engine.levels import Axis, axes_of, vision_axes
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.record import Json
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.policy_under_test import PolicyUnderTest, as_json
from robustrl_ros.studies.severity_axis import SeverityAxis, unlisted

ALL = "all"
_USUAL = ("action_delay", "obs_delay", "mass", "friction", "robot_friction", "push", "attack")  # and each noise
_ALIASES = {"joint_noise": "joint_position_noise", "observation_delay": "obs_delay"}


@dataclass(frozen=True)
class Direction:
    name: str
    axis: str
    severity_axis: SeverityAxis
    end: float  # how far it is followed
    usual_end: float
    replaces: Json | None  # the scenario's own shift, where it has this one

    @property
    def neutral(self) -> float:
        return self.severity_axis.between(self.end, 0)

    def grid(self, steps: int) -> list[float]:
        """From neutral to the end, in round numbers. None lies past the end, which may be the shift's own limit."""
        decimals = 2 - math.floor(math.log10(abs(self.end - self.neutral) / steps))
        values = [self.severity_axis.between(self.end, place / steps) for place in range(steps + 1)]
        if not self.severity_axis.grain:
            inwards = math.floor if self.end > self.neutral else math.ceil
            values[-1] = inwards(round(values[-1] * 10**decimals, 4)) / 10**decimals
            values = [round(value, decimals) for value in values]
        return list(dict.fromkeys(values))


def shifted(base: Case, settings: Sequence[tuple[Direction, float]]) -> Case:
    """`base`, with each direction at its value."""
    replaced = [direction.replaces for direction, _ in settings]
    kept = [shift for shift in base.shifts if shift not in replaced]
    return Case(
        base.subject, [*kept, *(direction.severity_axis.at(value) for direction, value in settings)], base.defenses
    )


def check_together(base: Case, directions: Sequence[Direction]) -> None:
    """Some shifts exclude each other, as two terrains do."""
    with unlisted():
        shifted(base, [(each, each.end) for each in directions]).runner()


def case_of(runner: Runner) -> Case:
    """A scenario's policy and task, with all of its shifts and defenses."""
    plan, scenario = runner.plan, runner.plan.scenario
    for key, simulated in (("plant", "sim"), ("clock", scenario.clock if plan.node else "lockstep")):
        if getattr(scenario, key) != simulated:
            with scenario.document.placing():
                raise InputError(f"this command runs many episodes in process; pass --set {key}={simulated}", key)
    bare = Runner.load(Scenario.build(PolicyUnderTest.of(runner).scenario), runner.calibration)
    bare.policy = runner.policy
    return Case(
        PolicyUnderTest.of(bare), as_json([slot.stage.spec for slot in plan.shifts]), as_json(scenario.defenses)
    )


class Directions:
    """`typed` holds `NAME` or `NAME=END`. Of the usual axes and of `all`, what does not apply is left out."""

    def __init__(self, base: Case, typed: Sequence[str]) -> None:
        self.base, self.found, self.left_out = base, list[Direction](), list[str]()
        task = base.subject.plan.task
        axes = axes_of(task)
        aliases = {alias: axes[name] for alias, name in _ALIASES.items() if name in axes}
        wanted = (*_USUAL, *task.usual_axes(), *vision_axes(task))
        usual = [name for name in axes if name in wanted or name.endswith("_noise")]
        asked = list(axes) if [each.lower() for each in typed] == [ALL] else typed or usual
        for name, equals, end in (each.partition("=") for each in asked):
            with within("--axis"):
                sides = {f"{axis}_{side}": axis for axis in axes for side in ("up", "down") if axes[axis].ladder_down}
                name = choose("axis", name.strip().replace("-", "_"), [*axes, *aliases, *sides])
                axis = sides.get(name, name)
                try:
                    with within(name):
                        own = self._of_axis(axis, (axes | aliases)[axis], end.strip() if equals else None)
                        self.found += [direction for direction in own if name in (axis, direction.name)]
                except InputError as reason:  # where nobody asked for it, a missing torch only costs us the attack
                    if asked is typed:
                        raise
                    self.left_out.append(f"{name}: {reason.problem}")
        names = [direction.name for direction in self.found]
        if len(set(names)) < len(names):
            raise InputError(f"{max(names, key=names.count)} is given twice", "--axis")
        if not names:
            raise InputError(f"none of them applies here ({'; '.join(self.left_out)})", "--axis")

    def _of_axis(self, name: str, axis: Axis, typed_end: str | None) -> Iterator[Direction]:
        usual = as_json([axis.at(axis.ladder[-1])])[0]
        same = {key: value for key, value in usual.items() if key not in ("severity", "attack")}
        own = next((shift for shift in self.base.shifts if same.items() <= shift.items()), None)

        def at_severity(severity: object) -> SeverityAxis:
            return SeverityAxis(
                self.base.subject, as_json([ShiftSpec.build((own or usual) | {"severity": severity})])[0]
            )

        last = [at_severity(ladder[-1]) for ladder in (axis.ladder, axis.ladder_down) if ladder]
        neutral = last[0].between(last[0].value, 0)
        ends = {each.value > neutral: _beyond(each) for each in last}
        chosen = ends
        if typed_end is not None:
            stated = at_severity(typed_end)
            if stated.value == neutral:
                raise InputError(f"{stated.shown} is its neutral severity; give the end of the range to look in")
            if stated.unit != last[0].unit:
                raise InputError(f"expected a severity such as {last[0].shown}, not {stated.shown}")
            chosen = {stated.value > neutral: stated.value}
        for up, end in chosen.items():
            SeverityAxis(self.base.subject, last[0].at(end))
            side = "" if list(ends) == [up] else "_up" if up else "_down"
            direction = Direction(name + side, name, last[0], end, ends.get(up, end), own)
            if self.base.shifts:
                check_together(self.base, [direction])
            yield direction


def _beyond(last: SeverityAxis) -> float:
    """Twice as far from neutral as a ladder's last severity. A factor stops at half of that, and a share at 1."""
    end = last.between(last.value, 2)
    return max(end, last.value / 2) if last.unit == "factor" else min(end, 1.0) if last.unit == "ratio" else end
