"""The unit of work. A job's answer depends on its fields alone, never on who runs it or when."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from robustrl_ros.engine.playback import record_playback
from robustrl_ros.engine.random_agent import random_episodes
from robustrl_ros.engine.tracing import trace_episode
from robustrl_ros.metrics.record import Json
from robustrl_ros.policies.node import entrust
from robustrl_ros.runs.policy_views import run_to_view
from robustrl_ros.runs.worst_attack import Requirements, settle_worst
from robustrl_ros.studies.execution.cases import Case, MixedBatch
from robustrl_ros.studies.policy_under_test import PolicyUnderTest, as_json

LOADED_SUBJECTS = 8  # in each worker


@dataclass(frozen=True, eq=False)
class Job:
    case: Case
    seeds: Sequence[int]  # of the episodes of one batch
    kind: str = "episodes"
    index: int = 0  # of the episode to trace
    judged: Requirements = dataclasses.field(default_factory=dict)  # what the worst attack is chosen by
    varied: Sequence[Json] = ()  # for each episode, one more shift of its own

    @functools.cached_property
    def key(self) -> str:
        """The same for jobs that give the same answer, however their values were typed."""
        case, subject = self.case, self.case.subject
        values = [
            subject.shift_values(case.shifts),
            subject.dose_units(case.shifts),
            subject.defense_values(case.defenses),
        ]
        stated = [subject.key, *values, list(self.seeds), self.kind, self.index, repr(sorted(self.judged.items()))]
        stated += [subject.shift_values(case.plus(shift).shifts) for shift in self.varied]
        return hashlib.sha256(json.dumps(stated, sort_keys=True).encode()).hexdigest()

    @property
    def stated(self) -> Json:
        """All but its subject, for `of`."""
        stated = {"shifts": self.case.shifts, "defenses": self.case.defenses, "varied": self.varied}
        return stated | {"seeds": list(self.seeds), "kind": self.kind}

    @classmethod
    def of(cls, subject: PolicyUnderTest, stated: Json) -> Job:
        case = Case(subject, stated["shifts"], stated["defenses"])
        return cls(case, stated["seeds"], stated["kind"], varied=stated.get("varied", ()))

    @property
    def gives_episodes(self) -> bool:
        """Under the policy, a row for each of its seeds."""
        return self.kind in ("episodes", "probed")

    def run(self) -> Any:
        return _KINDS[self.kind](MixedBatch(self.case, self.varied), self)

    def on(self, subject: PolicyUnderTest) -> Job:
        return dataclasses.replace(self, case=dataclasses.replace(self.case, subject=subject))


def _probe(batch: MixedBatch, job: Job) -> Any:
    from robustrl_ros.studies.execution.probes import run_probed  # which loads MuJoCo

    return run_probed(batch.runner, job.seeds, batch.nominal_trace)


def _settle(batch: MixedBatch, job: Job) -> Json:
    """The shifts with each `attack: worst` replaced by the strongest attack on the job's seeds."""
    specs, notes = settle_worst(batch.runner, job.seeds, job.judged)
    return {"shifts": as_json(specs), "notes": notes}


def _trace(batch: MixedBatch, job: Job) -> Json:
    return trace_episode(batch.runner.rollout(batch.runner.plan.shifted, job.seeds, batch.severities), job.index)


_KINDS: dict[str, Callable[[MixedBatch, Job], Any]] = {
    "episodes": lambda batch, job: batch.episodes(job.seeds),
    "glimpse": lambda batch, job: run_to_view(batch.runner, job.seeds[0]),
    "playback": lambda batch, job: record_playback(batch.runner, batch.runner.plan.shifted, job.seeds[0]),
    "probed": _probe,
    "random_actions": lambda batch, job: random_episodes(batch.runner, job.seeds),
    "trace": _trace,
    "worst": _settle,
}


@functools.lru_cache(LOADED_SUBJECTS)
def _remembered(stated: str) -> PolicyUnderTest:
    return PolicyUnderTest(*json.loads(stated))


def run_in_worker(job: Job) -> str:
    """The answer as JSON. A worker keeps the policies that it has loaded."""
    subject = job.case.subject
    entrust(subject.scenario["policy"])  # the process that made the job has checked it
    return json.dumps(job.on(_remembered(json.dumps([subject.scenario, subject.sha256]))).run())
