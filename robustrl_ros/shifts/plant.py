"""Shifts that act on the plant itself, through its parameters."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np

from robustrl_ros.core.chain import Stages
from robustrl_ros.core.errors import InputError, RunError, blaming, choose, unknown, within
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import one_or_many
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.selection import select
from robustrl_ros.core.stage import Context, Setup, Severities, Severity, Slot
from robustrl_ros.core.stored import is_typed
from robustrl_ros.shifts.base import NotApplicable, Shift
from robustrl_ros.shifts.spec import ShiftSpec


class PlantShift(Shift):
    """A subclass names the `parameter` that it acts on, and writes `change`."""

    parameter: ClassVar[str | None] = None  # None where the user's `param` names it
    choices: ClassVar[tuple[str, ...]] = ()  # for the user's `param`
    every_step: ClassVar[bool] = False  # it changes during an episode even at a constant severity

    joints: Annotated[list[str | int], one_or_many] | None = None
    bodies: Annotated[list[str], one_or_many] | None = None

    _parameter: Parameter
    _rows: np.ndarray

    def change(self, values: np.ndarray, context: Context) -> np.ndarray:
        """New values for the picked rows, of shape (batch, rows, columns). It records its own dose.

        `values` holds the nominal ones as the shifts before this one left them, so shifts compose.
        """
        raise NotImplementedError

    def read_back(self, present: Callable[[str], np.ndarray], context: Context) -> None:
        """After each step, for a shift whose dose depends on what the plant did. `present` is the plant's."""

    def lowest(self, values: np.ndarray) -> np.ndarray:
        """The least that the parameter can be after this shift, from the least before. Refuses what it cannot be."""
        return values

    @classmethod
    def expand(cls, spec: ShiftSpec) -> list[ShiftSpec]:
        with within("param"):
            if spec.param is None and cls.parameter is None:
                raise InputError(f"{spec.mode} needs one; choose from {', '.join(cls.choices)}")
            if spec.param is not None and not cls.choices:
                raise InputError(f"{spec.mode} takes none")
            return [spec.model_copy(update={"param": spec.param and choose("parameter", spec.param, cls.choices)})]

    @classmethod
    def parameter_of(cls, spec: ShiftSpec) -> str:
        return cls.parameter or str(spec.param)

    @property
    def edge(self) -> str:
        return "plant"

    def varies(self, severity: Severity) -> bool:
        return self.every_step or self.strength.varies(severity) or (self.random_itself and self.strength.fresh_noise)

    def prepare(self, setup: Setup) -> None:
        name = self.parameter_of(self.spec)
        if name not in setup.parameters:
            have = [c for c in self.choices if self.parameter_of(self.spec.model_copy(update={"param": c})) in
                    setup.parameters]  # fmt: skip
            others = f"; it has {', '.join(have)}" if have else ""
            place = "param" if self.spec.param else "mode"
            raise NotApplicable(f"this plant has no {self.spec.param or self.spec.mode} to shift{others}", place)
        parameter = self._parameter = setup.parameters[name]
        if parameter.at_reset_only and self.varies(self.stated_range()):
            raise NotApplicable(f"{name} is settled when an episode starts: it takes no schedule, nor per_step")
        rows = np.arange(len(parameter.nominal))
        if self.joints is None and self.bodies is None and parameter.default is not None:
            rows = np.array(parameter.default)
        for key, what, patterns, labels in (
            ("joints", "joint", self.joints, parameter.joints),
            ("bodies", "body", self.bodies, parameter.bodies),
        ):
            if patterns is not None:
                with within(key):
                    if not labels:
                        raise InputError(unknown(f"way to pick for {name}", key, _ways_to_pick(parameter)))
                    try:
                        rows = np.intersect1d(rows, self._select(what, patterns, labels))
                    except InputError as error:  # a level may name a part that only some of a robot's tasks have
                        raise NotApplicable(error.problem) from None
        if self.joints is None and self.bodies is None and not len(rows):
            raise NotApplicable(f"only the scene's objects have a {name} to shift; name one in `bodies`", "param")
        if not len(rows):
            raise InputError("`joints` and `bodies` leave nothing to shift")
        self._rows = rows

    def reaches_parts(self) -> bool:
        """Whether an object's name picks all of its bodies. It must not where an amount would be added to each."""
        return False

    def _select(self, what: str, patterns: Sequence[str | int], labels: Sequence[str]) -> np.ndarray:
        nested = self._parameter.enclosing if what == "body" and self.reaches_parts() else ()
        named = [*enumerate(labels), *((row, name) for row, names in enumerate(nested) for name in names)]
        return np.array([named[index][0] for index in select(what, patterns, [name for _, name in named])], dtype=int)

    def bind(self, spec: ShiftSpec, setup: Setup) -> None:
        super().bind(spec, setup)
        if self._parameter.acts and is_typed() and not self._parameter.acts(self.changed_entries()):
            name, axis = self.parameter_of(spec), getattr(self, "axis", None)
            where = f" along {axis}" * (axis in ("x", "y", "z")) + " of those parts" * bool(self.joints or self.bodies)
            why = (
                "no contact that it could reach has friction" if name == "friction" else "no joint would move otherwise"
            )
            raise NotApplicable(f"{name}{where} has no effect on this plant: {why}", "param" if spec.param else "mode")
        self._parameter = dataclasses.replace(self._parameter, acts=None)  # which holds the plant's model

    def changed_entries(self) -> np.ndarray:
        """A mask of the parameter's values that it changes."""
        mask = np.zeros(self._parameter.nominal.shape, dtype=bool)
        mask[self._rows] = True
        return mask

    def picked_parts(self) -> dict[str, list[Any]]:
        ways = [way for way in ("joints", "bodies") if getattr(self, way) is not None]
        return {way: list(dict.fromkeys(getattr(self._parameter, way)[row] or row for row in self._rows.tolist()))
                for way in ways}  # fmt: skip


def _ways_to_pick(parameter: Parameter) -> list[str]:
    return [way for way in ("joints", "bodies") if getattr(parameter, way)]


class PlantShifts(Stages):
    """The plant shifts of a scenario, over one batch. Each parameter is built up from nominal, in the shifts' order."""

    def __init__(
        self, slots: Sequence[Slot], interface: Interface, seeds: Sequence[int], severities: Severities | None = None
    ) -> None:
        super().__init__(slots, interface, seeds, severities)
        self._groups: dict[str, list[tuple[int, PlantShift]]] = {}
        for index, slot in enumerate(slots):
            assert isinstance(slot.stage, PlantShift)
            self._groups.setdefault(slot.stage.parameter_of(slot.stage.spec), []).append((index, slot.stage))
        self._moving = {
            name
            for name, group in self._groups.items()
            if any(shift.varies(self.contexts[index].range) for index, shift in group)
        }
        self._seen: dict[str, list[int]] = {}
        self._since: dict[str, int] = {}

    def values(self, step: int, now: np.ndarray) -> dict[str, np.ndarray]:
        """The parameters that may have changed since the last call, each of shape (batch, rows, columns)."""
        changed = {}
        for name, group in self._groups.items():
            revisions = [self.contexts[index].revision for index, _ in group]
            if name not in self._moving and self._seen.get(name) == revisions:
                continue
            parameter = group[0][1]._parameter
            if name in self._seen and parameter.at_reset_only:
                continue
            if name in self._seen and name not in self._moving:
                self._backfill(name, step)
            self._seen[name] = revisions
            self._since[name] = step
            changed[name] = self._build(name, parameter, step, now)
        return changed

    def read_back(self, present: Callable[[str], np.ndarray]) -> None:
        for group in self._groups.values():
            for index, shift in group:
                shift.read_back(present, self.contexts[index])

    def _backfill(self, name: str, step: int) -> None:
        """A severity was changed mid-episode: weigh the old dose by its steps, and count each step from here on."""
        for index, _ in self._groups[name]:
            context = self.contexts[index]
            context.record("dose", context.mean("dose"), step - self._since[name] - 1)
        self._moving.add(name)

    def _build(self, name: str, parameter: Parameter, step: int, now: np.ndarray) -> np.ndarray:
        values = np.repeat(parameter.nominal[None], len(now), axis=0)
        for index, shift in self._groups[name]:
            self.begin(index, step, now)
            rows = shift._rows
            with blaming(self.slots[index].label):
                values[:, rows] = shift.change(values[:, rows], self.contexts[index])
        if parameter.least > -np.inf and (wrong := parameter.too_low(values) & (values != parameter.nominal)).any():
            raise RunError(f"together, the shifts took {name} to {values[wrong].min():g}, which it cannot be")
        return values
