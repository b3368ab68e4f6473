"""A checkpoint on a task, stated so that any process can load it."""

from __future__ import annotations

import functools
import hashlib
import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.options import Options
from robustrl_ros.defenses.base import DefenseSpec
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.results import provenance
from robustrl_ros.shifts.spec import ShiftSpec

Json = dict[str, Any]


def plain(specs: Sequence[Options]) -> list[Json]:
    return [spec.model_dump(mode="json", exclude_none=True) for spec in specs]


@dataclass(eq=False)
class Subject:
    scenario: Json  # its task, task_options, policy, plugins and safety
    sha256: dict[str, dict[str, str]]
    loaded: Runner | None = field(default=None, repr=False)  # never sent to another process
    _values: dict[str, tuple[list[Json], list[str]]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, runner: Runner) -> Subject:
        plan, scenario = runner.plan, runner.plan.scenario
        stated = {
            "task": scenario.task,
            "task_options": plan.task.model_dump(mode="json", exclude_none=True),
            "policy": scenario.policy if isinstance(scenario.policy, str) else plan.source.name,
            "plugins": scenario.plugins,
        } | ({"safety": scenario.safety} if scenario.safety else {})
        if scenario.robot:
            stated["robot"] = scenario.robot
        if scenario.policy_options:
            stated["policy_options"] = scenario.policy_options
        if plan.source.timed:
            raise InputError("many episodes must repeat, and measured times do not; state a `chunks.latency`", "policy")
        hashes = provenance.hashes(plan)
        if not isinstance(scenario.policy, str):  # two objects may have one name, and must not share answers
            hashes["policy"]["in memory"] = uuid.uuid4().hex
        return cls(stated, hashes, runner)

    def __reduce__(self) -> tuple[Any, ...]:
        return Subject, (self.scenario, self.sha256)

    @property
    def identity(self) -> Json:
        """What its results depend on: the content of its files, not where they lie."""
        options = {key: value for key, value in self.scenario["task_options"].items() if key != "model"}
        typed = {
            key: provenance.as_value(self.scenario[key]) for key in ("safety", "policy_options") if key in self.scenario
        }
        named = {"task": provenance.task_name(self.plan), "policy": Path(self.scenario["policy"]).name}
        stated = {key: value for key, value in self.scenario.items() if key != "robot"}  # its task names it
        return stated | typed | named | {"task_options": options, "sha256": self.sha256}

    @functools.cached_property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self.identity, sort_keys=True).encode()).hexdigest()

    @property
    def plan(self) -> Plan:
        return self.runner.plan

    @property
    def runner(self) -> Runner:
        if self.loaded is None:
            runner = Runner.load(Scenario.build(self.scenario))
            for part, names in provenance.changed_files(self.sha256, runner.plan).items():
                policy = self.scenario["policy"]
                raise RunError(f"the {part} files of {policy} have changed since the run began: {', '.join(names)}")
            self.loaded = runner
        return self.loaded

    def under(self, shifts: Sequence[Mapping[str, Any]] = (), defenses: Sequence[Mapping[str, Any]] = ()) -> Runner:
        """Raises `InputError` if they do not suit the policy or the plant."""
        return self.runner.variant(
            shifts=[ShiftSpec.build(dict(shift)) for shift in shifts],
            defenses=[DefenseSpec.build(dict(defense)) for defense in defenses],
            level=None,
            level_schedule=None,
            require={},
        )

    def shift_values(self, shifts: Sequence[Json]) -> list[Json]:
        return self._bound(shifts)[0]

    def dose_units(self, shifts: Sequence[Json]) -> list[str]:
        """A delay's dose is counted in steps or in seconds, as its severity was typed."""
        return self._bound(shifts)[1]

    def _bound(self, shifts: Sequence[Json]) -> tuple[list[Json], list[str]]:
        if (stated := json.dumps(shifts)) not in self._values:
            slots = self.under(shifts).plan.shifts if shifts else []
            self._values[stated] = list(map(provenance.shift_as_value, slots)), [s.stage.strength.unit for s in slots]
        return self._values[stated]

    def defense_values(self, defenses: Sequence[Json]) -> list[Json]:
        period = self.plan.interface.period
        return [provenance.defense_as_value(DefenseSpec.build(dict(defense)), period) for defense in defenses]
