"""What episodes run under, and how one batch holds episodes with different shifts."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core.stage import Severity
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics.record import Json
from robustrl_ros.studies.policy_under_test import PolicyUnderTest


@dataclass(frozen=True, eq=False)
class Case:
    subject: PolicyUnderTest
    shifts: Sequence[Json] = ()
    defenses: Sequence[Json] = ()

    def runner(self) -> Runner:
        return self.subject.under(self.shifts, self.defenses)

    def plus(self, *shifts: Json) -> Case:
        return Case(self.subject, [*self.shifts, *shifts], self.defenses)


def kind_of(shift: Json) -> str:
    """The same for shifts that differ only in severity."""
    return json.dumps(shift | {"severity": None}, sort_keys=True)


class MixedBatch:
    """Each episode runs under `common`, and then under its own shift in `varied`, if there are any.

    The runner has one shift of each kind. An episode takes its own at its own severity, and the others at neutral,
    where they change nothing.
    """

    def __init__(self, common: Case, varied: Sequence[Json] = ()) -> None:
        kinds, firsts = [kind_of(shift) for shift in varied], dict[str, Json]()
        for kind, shift in zip(kinds, varied, strict=True):
            firsts.setdefault(kind, shift)
        self.subject, self.runner = common.subject, common.plus(*firsts.values()).runner()
        self.severities: dict[str, Severity] = {}
        self._foreign = [set[str]() for _ in varied]  # each episode's columns of shifts that it does not have
        if all(shift == varied[0] for shift in varied):
            return
        for slot in (slot for slot in self.runner.plan.shifts if slot.index >= len(common.shifts)):
            kind, strength = list(firsts)[slot.index - len(common.shifts)], slot.stage.strength
            ends = np.full((2, len(varied), 1), strength.neutral)
            for row, shift in enumerate(varied):
                if kinds[row] == kind:
                    own = slot.stage.read_severity(shift["severity"])
                    ends[:, row, 0] = own.low, own.high
                else:
                    self._foreign[row].update(slot.columns)
            self.severities[slot.label] = Severity(ends[0], ends[1], strength.unit)

    def nominal_trace(self) -> Trace | None:
        return self.subject.runner.nominal_trace

    def episodes(self, seeds: Sequence[int]) -> list[Row]:
        rows = self.runner.episodes(self.runner.plan.shifted, seeds, self.severities, self.nominal_trace)
        for row, foreign in zip(rows, self._foreign, strict=False):
            for column in foreign:
                del row[column]
        return rows
