"""A checkpoint on a task, stated so that any process can load it."""

from __future__ import annotations

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.options import Options
from robustrl_ros.defenses.base import DefenseSpec
from robustrl_ros.evaluation import results
from robustrl_ros.evaluation.plan import Plan
from robustrl_ros.evaluation.scenario import Scenario
from robustrl_ros.evaluation.variants import variant
from robustrl_ros.shifts.spec import ShiftSpec

Json = dict[str, Any]


def plain(specs: Sequence[Options]) -> list[Json]:
    return [spec.model_dump(mode="json", exclude_none=True) for spec in specs]


def files_of(plan: Plan) -> dict[str, list[Path]]:
    modules = [plugins.find_user_module(name) for name in plan.scenario.plugins]
    return {"policy": plan.source.files(), "model": plan.task.files(), "plugins": [file for file in modules if file]}


def _hashes(plan: Plan) -> dict[str, dict[str, str]]:
    return {part: results.fingerprint(files) for part, files in files_of(plan).items()}


@dataclass(eq=False)
class Subject:
    scenario: Json  # its task, task_options, policy, plugins and safety
    sha256: dict[str, dict[str, str]]
    loaded: Plan | None = field(default=None, repr=False)  # never sent to another process

    @classmethod
    def of(cls, plan: Plan) -> Subject:
        scenario = plan.scenario
        stated = {
            "task": scenario.task,
            "task_options": plan.task.model_dump(mode="json", exclude_none=True),
            "policy": scenario.policy if isinstance(scenario.policy, str) else plan.source.name,
            "plugins": scenario.plugins,
        } | ({"safety": scenario.safety} if scenario.safety else {})
        if scenario.policy_options:
            stated["policy_options"] = scenario.policy_options
        if plan.source.timed:
            raise InputError("many episodes must repeat, and measured times do not; state a `chunks.latency`", "policy")
        hashes = _hashes(plan)
        if not isinstance(scenario.policy, str):  # two objects may have one name, and must not share answers
            hashes["policy"]["in memory"] = uuid.uuid4().hex
        return cls(stated, hashes, plan)

    def __reduce__(self) -> tuple[Any, ...]:
        return Subject, (self.scenario, self.sha256)

    @property
    def identity(self) -> Json:
        """What its results depend on: the content of its files, not where they lie."""
        options = {key: value for key, value in self.scenario["task_options"].items() if key != "model"}
        policy = Path(self.scenario["policy"]).name
        return self.scenario | {"task_options": options, "policy": policy, "sha256": self.sha256}

    @property
    def plan(self) -> Plan:
        if self.loaded is None:
            plan = Plan(Scenario.build(self.scenario))
            for part, hashes in _hashes(plan).items():
                if hashes != self.sha256[part]:
                    raise RunError(f"the {part} files of {self.scenario['policy']} have changed since the run began")
            self.loaded = plan
        return self.loaded

    def under(self, shifts: Sequence[Mapping[str, Any]] = (), defenses: Sequence[Mapping[str, Any]] = ()) -> Plan:
        """Raises `InputError` if they do not suit the policy or the plant."""
        return variant(
            self.plan,
            shifts=[ShiftSpec.build(dict(shift)) for shift in shifts],
            defenses=[DefenseSpec.build(dict(defense)) for defense in defenses],
            level=None,
            level_schedule=None,
            require={},
        )
