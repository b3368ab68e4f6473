"""A checkpoint on a task, stated so that any process can load it."""

from __future__ import annotations

import functools
import hashlib
import json
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.options import Options
from robustrl_ros.defenses.base import DefenseSpec
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.record import Json
from robustrl_ros.policies.base import FILE_OPTIONS, Policy
from robustrl_ros.policies.loading import locate_options
from robustrl_ros.policies.node import is_node
from robustrl_ros.results import provenance
from robustrl_ros.results.manifest import Hashes, StoredSubject
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.tasks.base import Scoring


class Predictor(Protocol):
    """A Stable-Baselines3 model, or its like."""

    def predict(self, *args: Any, **kwargs: Any) -> Any: ...


PolicyLike: TypeAlias = str | Path | Policy | Predictor | Callable[..., Any]
"""Whatever the Python API takes as a policy."""


def as_json(specs: Sequence[Options]) -> list[Json]:
    return [spec.model_dump(mode="json", exclude_none=True) for spec in specs]


def _hashed(identity: Json) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()


@dataclass(eq=False)
class PolicyUnderTest:
    scenario: Json  # its task, task_options, policy, plugins and safety
    sha256: Hashes
    loaded: Runner | None = field(default=None, repr=False)  # never sent to another process
    _values: dict[str, tuple[list[Json], list[str]]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def load(cls, stated: Json, folder: Path = Path(), task: Scoring | None = None) -> PolicyUnderTest:
        """From a scenario's keys, whose paths are relative to `folder`. `task` takes the place of the named one."""
        scenario = Scenario.build(stated)
        scenario._folder = folder
        locate_options(scenario.policy_options or {}, folder)
        runner = Runner.load(scenario, task=task)
        _ = runner.policy  # so that a network which does not load is refused now
        return cls.of(runner)

    @classmethod
    def of(cls, runner: Runner) -> PolicyUnderTest:
        plan, scenario = runner.plan, runner.plan.scenario
        stated: Json = {
            "task": scenario.task,
            "task_options": plan.task.model_dump(mode="json", exclude_none=True),
            "policy": scenario.policy if isinstance(scenario.policy, str) else plan.source.name,
            "plugins": scenario.plugins,
        } | ({"safety": scenario.safety} if scenario.safety else {})
        stated |= provenance.robot_key(plan)
        if scenario.policy_options:
            stated["policy_options"] = scenario.policy_options
        if plan.node:
            stated |= {"clock": scenario.clock, "timeout": scenario.timeout}
        if plan.source.timed:
            raise InputError("many episodes must repeat, and measured times do not; state a `chunks.latency`", "policy")
        hashes = provenance.hashes(plan)
        if not isinstance(scenario.policy, str):  # two objects may have one name, and must not share answers
            hashes["policy"]["in memory"] = uuid.uuid4().hex
        return cls(stated, hashes, runner)

    def __reduce__(self) -> tuple[Any, ...]:
        return PolicyUnderTest, (self.scenario, self.sha256)

    @property
    def identity(self) -> Json:
        """What its results depend on: the content of its files, not where they lie."""
        return self._identity(self.scenario, self.sha256)

    def _identity(self, scenario: Json, sha256: Hashes) -> Json:
        options = {key: value for key, value in scenario["task_options"].items() if key not in FILE_OPTIONS}
        typed = {key: provenance.as_value(scenario[key]) for key in ("safety", "policy_options") if key in scenario}
        policy = scenario["policy"] if is_node(scenario["policy"]) else Path(scenario["policy"]).name
        named = {"task": provenance.task_name(self.plan), "policy": policy}
        stated = {key: value for key, value in scenario.items() if key not in ("robot", "timeout")}  # its task names it
        return stated | typed | named | {"task_options": options, "sha256": sha256}

    @functools.cached_property
    def key(self) -> str:
        """What its jobs are filed under in a journal."""
        return _hashed(self.identity)

    def stored(self) -> StoredSubject:
        return StoredSubject(scenario=self.scenario, sha256=self.sha256, key=self.key)

    def as_of_now(self, identity: Json) -> Json:
        """A stored identity, as this release would state it if it is of the same task and robot."""
        task, sha256 = self.plan.task, identity["sha256"]
        return identity | {
            "task_options": provenance.options_as_of_now(identity["task_options"], task),
            "sha256": sha256 | {"model": provenance.model_as_of_now(sha256["model"], task)},
        }

    def take_key_from(self, earlier: Sequence[StoredSubject]) -> None:
        """From the one that means the same, so that the jobs which it finished are found."""
        tasks = (self.scenario["task"].lower(), self.identity["task"].lower())
        for stored in (each for each in earlier if each.scenario["task"].lower() in tasks):
            if self.as_of_now(identity := self._identity(stored.scenario, stored.sha256)) == self.identity:
                self.key = stored.key or _hashed(identity)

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
