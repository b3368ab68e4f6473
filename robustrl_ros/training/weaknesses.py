"""What `margins` and `search` found, as shifts to train under.

All axes near their limits at once would fell any policy. So each episode takes one weakness, an axis or the compound
that `search` found, and only a little of some of the others.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.stage import Severities
from robustrl_ros.engine.plan import Plan
from robustrl_ros.results import store
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import Margin, read_summary
from robustrl_ros.shifts.base import SHIFTS
from robustrl_ros.shifts.spec import CHANNELS, ShiftSpec
from robustrl_ros.shifts.terrain import Terrain
from robustrl_ros.studies.policy_under_test import Json, PolicyUnderTest
from robustrl_ros.studies.severity_axis import SeverityAxis
from robustrl_ros.tasks.base import TASKS

BACKGROUND_CHANCE, BACKGROUND = 0.3, 0.3  # that another axis is on, and its largest share


class Findings:
    """A results folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        if (kind := self.manifest.kind) not in ("margins", "search"):
            raise InputError(f"{folder} holds the results of `{kind}`; give those of `margins` or `search`")
        if self.manifest.status != "done":
            raise InputError(f"the run in {folder} did not finish; resume it first")
        self.manifest.refuse_quick(folder)
        self.summary, self.scenario = read_summary(folder), self.manifest.subjects[0].scenario

    def notes_for(self, subject: PolicyUnderTest) -> list[str]:
        """Refuses those of another task."""
        theirs, ours = (_task_name(each.scenario, subject.plan) for each in (self, subject))
        if theirs.lower() != ours.lower():
            raise InputError(f"{self.folder} is of {theirs}, not {ours}")
        other = self.manifest.policy.sha256 != subject.sha256["policy"]
        return [f"{self.folder.name} was measured on another policy than the one to start from"] * other

    def margins(self) -> dict[str, tuple[Json, Margin]]:
        """For each axis that was measured here, its shift and its margin."""
        cells = {cell.shift: cell for cell in self.manifest.cells.values()}
        return {
            name: (next(iter(cells[name].cases.values())).shifts[-1], margin)
            for name, margin in self.summary.margins.items()
            if name in cells
        }

    def compound(self) -> dict[str, tuple[Json, float]]:
        """For each component of the failure that was found, its shift and its value."""
        if not (found := self.summary.found):
            return {}
        pairs = zip(found.components.items(), read_document(self.folder / store.RANGES).data["shifts"], strict=True)
        return {name: (shift, own.value) for (name, own), shift in pairs}


@dataclass
class Weaknesses:
    shifts: dict[str, Json] = field(default_factory=dict)  # by axis, each over the range from neutral to its end
    aims: list[dict[str, float]] = field(default_factory=list)  # each a share of the way to some axes' ends
    falling: set[str] = field(default_factory=set)  # the axes whose end is below neutral
    delay: float = 0.0  # the longest, in seconds
    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # for the user, with those that are left out

    @classmethod
    def of(
        cls, found: Sequence[Findings], subject: PolicyUnderTest, reach: float, channels: Sequence[str] = CHANNELS
    ) -> Weaknesses:
        """An axis is followed `reach` times as far as its failure. One with no failure is kept up, to where it held.

        `channels` are those that the method can learn to withstand.
        """
        weak, axes, ends, failed = cls(), dict[str, SeverityAxis](), dict[str, float](), False
        weak.notes = [note for findings in found for note in findings.notes_for(subject)]

        def add(name: str, shift: Json, value: float, share: float, margin: Margin) -> float:
            shift = shift | ({"must_cross": False} if _is_terrain(shift) else {})  # training's commands are random
            axis = axes.setdefault(name, SeverityAxis(subject, shift))
            distance = functools.partial(_distance, margin.neutral)
            end = min(axis.between(value, share), margin.end, key=distance)
            ends[name] = max(end, ends.get(name, end), key=distance)
            return end

        def usable(name: str, shift: Json) -> bool:
            laid = [other for other, axis in axes.items() if other != name and _is_terrain(axis.shift)]
            if shift["channel"] not in channels:
                weak.left_out.append(f"{name}: this method learns only from shifts of {', '.join(channels)}")
            elif shift["mode"] == "adversarial":
                weak.left_out.append(f"{name}: for attacks, use `method: atla`")
            elif laid and _is_terrain(shift):
                weak.left_out.append(f"{name}: a training run has one terrain, and this one has {laid[0]}")
            else:
                return True
            return False

        points: list[dict[str, float]] = []
        for findings in found:
            measured = sorted(
                findings.margins().items(), key=lambda own: _is_terrain(own[1][0]) and own[1][1].fails is None
            )  # a terrain on which it failed goes before one on which it did not
            for name, (shift, margin) in measured:
                if not usable(name, shift):
                    continue
                if margin.fails is not None and margin.fails != margin.neutral:
                    points.append({name: add(name, shift, margin.fails, reach, margin)})
                    failed = True
                elif margin.holds is not None and margin.holds != margin.neutral:
                    points.append({name: add(name, shift, margin.holds, 1, margin)})
            parts = {name: own for name, own in findings.compound().items() if usable(name, own[0])}
            if parts:
                margins, failed = findings.summary.margins, True
                points.append({name: add(name, *own, reach, margins[name]) for name, own in parts.items()})
        if not failed:
            raise InputError("; ".join(["these results hold no failure to train against", *weak.left_out]))
        neutral = {name: axis.between(ends[name], 0) for name, axis in axes.items()}
        weak.shifts = {name: axis.at(*sorted([neutral[name], ends[name]])) for name, axis in axes.items()}
        weak.notes += [f"left out: {line}" for line in dict.fromkeys(weak.left_out)]
        weak.falling = {name for name in axes if ends[name] < neutral[name]}
        weak.delay = max((ends[name] for name, axis in axes.items() if axis.shift["channel"] == "latency"), default=0)
        for point in points:
            aim = {name: (value - neutral[name]) / (ends[name] - neutral[name]) for name, value in point.items()}
            weak.aims += [aim] * (aim not in weak.aims)
        return weak

    @property
    def specs(self) -> list[ShiftSpec]:
        """They come first in a plan."""
        return [ShiftSpec.build(shift) for shift in self.shifts.values()]

    @property
    def of_sensing(self) -> list[dict[str, float]]:
        """The aims in which a teacher who sees the true signals at once has an advantage."""
        channels = ("observation", "latency")
        return [aim for aim in self.aims if any(self.shifts[name]["channel"] in channels for name in aim)]

    def severities(self, plan: Plan, seeds: Sequence[int], more: Sequence[dict[str, float]] = ()) -> Severities:
        """Each episode's, for one batch. `more` makes some aims likelier."""
        if not self.shifts:
            return {}
        shares = np.array([self._draw(generator(seed, "weakness"), [*self.aims, *more]) for seed in seeds])
        places = np.minimum(np.where([name in self.falling for name in self.shifts], 1 - shares, shares), 1 - 1e-9)
        return {
            slot.label: dataclasses.replace(slot.stage.stated_range(), place=places[:, slot.index, None])
            for slot in plan.shifts
            if slot.index < len(self.shifts)
        }

    def _draw(self, random: np.random.Generator, aims: list[dict[str, float]]) -> list[Any]:
        aim, level = aims[random.integers(len(aims))], np.sqrt(random.random())  # the harder half is likelier
        rest = random.uniform(0, BACKGROUND, len(self.shifts)) * (random.random(len(self.shifts)) < BACKGROUND_CHANCE)
        return [level * aim[name] if name in aim else other for name, other in zip(self.shifts, rest, strict=True)]


def _task_name(scenario: Json, plan: Plan) -> str:
    """With its robot's name. Where the scenario leaves the robot to its policy, it is taken to be the plan's."""
    task, robot = scenario["task"].strip(), scenario.get("robot") or plan.interface.robot or ""
    return f"{Path(robot).stem}/{task}" if task.lower() in TASKS else task


def _is_terrain(shift: Json) -> bool:
    return issubclass(SHIFTS[shift["channel"]][shift["mode"]], Terrain)


def _distance(neutral: float, value: float) -> float:
    return abs(value - neutral)
