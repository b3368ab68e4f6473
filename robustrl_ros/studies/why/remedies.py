"""The defenses and gain changes that move a margin, found by trying them.

Each runs on episodes whose severities rise evenly from neutral. The share that succeed is then the share of that range
at which half fail (Spearman and Kärber's estimate). Candidates are ranked on selection seeds, and the best are tested
on others.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.stage import Severity
from robustrl_ros.diagnosis.diagnoser import failed
from robustrl_ros.metrics.episodes import Episodes, episodes_of
from robustrl_ros.metrics.intervals import replicated_interval
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.explanation import Remedy
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.severity_axis import SeverityAxis

SCREENED, CONFIRMED, NOMINAL_EPISODES = 16, 48, 8
FINALISTS, ERROR_RATE = 2, 0.05
REACHES = (2.0, 1.5, 1.25, 1.0)  # multiples of the episode's shifts; the first that every shift allows
FRESH = 77_003  # the seed of the episodes that test the finalists
_DEFENSES = ("delay_compensation", "low_pass", "smoothing", "kalman", "outlier_clip", "action_low_pass", "rate_limit")
_GAINS = (("kp", 0.8), ("kp", 1.25), ("kd", 0.7), ("kd", 1.5))


@dataclass(frozen=True)
class _Candidate:
    name: str
    shifts: Sequence[Json] = ()
    defenses: Sequence[Json] = ()

    @property
    def setting(self) -> str:
        return ", ".join(f"{key}: [{_flow(each)}]" for key in ("shifts", "defenses") for each in getattr(self, key))


def _flow(stated: Json) -> str:
    return "{" + ", ".join(yaml_text(stated, inline=False).strip().splitlines()) + "}"


_NOTHING = _Candidate("")


class Remedies:
    def __init__(self, case: Case, axes: Sequence[SeverityAxis], report: Callable[[str], None]) -> None:
        """`axes` are of the case's shifts, in order. One without a neutral severity stays as it is."""
        self.case, self.axes, self.report = case, axes, report
        self.reach = next(reach for reach in REACHES if self._allows(reach))

    def _scaled(self, multiple: float) -> list[Json]:
        return [axis.shift if axis.neutral is None else axis.scaled(multiple) for axis in self.axes]

    def _allows(self, multiple: float) -> bool:
        try:
            self.case.subject.under(self._scaled(multiple))
        except InputError:
            return multiple == 1
        return True

    def _candidates(self) -> Iterator[_Candidate]:
        delays = [axis.value for axis in self.axes if str(axis.shift.get("param")).lower() == "action_delay"]
        present = {str(each["name"]).lower() for each in self.case.defenses}
        for name in (name for name in _DEFENSES if name not in present):
            if name != "delay_compensation":
                yield _Candidate(name, defenses=[{"name": name}])
            elif any(axis.shift["channel"].lower() == "latency" for axis in self.axes):
                for lead in dict.fromkeys(round(1e3 * share * sum(delays)) for share in (0.5, 1)):
                    stated = {"name": name} | ({"lead": f"{lead} ms"} if lead else {})
                    yield _Candidate(name + f" with a lead of {lead} ms" * bool(lead), defenses=[stated])
        for gain, factor in _GAINS:
            yield _Candidate(
                f"{gain} ×{factor}", [{"channel": "dynamics", "mode": "scale", "param": gain, "severity": factor}]
            )

    def _successes(self, candidate: _Candidate, seeds: Sequence[int]) -> np.ndarray:
        shifts, defenses = [*self._scaled(self.reach), *candidate.shifts], [*self.case.defenses, *candidate.defenses]
        runner, severities = self.case.subject.under(shifts, defenses), {}
        rungs = [self._scaled(self.reach * (place + 0.5) / len(seeds)) for place in range(len(seeds))]
        for slot in (slot for slot in runner.plan.shifts if slot.index < len(self.axes)):
            own = [slot.stage.read_severity(rung[slot.index]["severity"]) for rung in rungs]
            ends = np.array([[each.low, each.high] for each in own])
            severities[slot.label] = Severity(ends[:, :1], ends[:, 1:], own[0].unit)
        return np.array([not failed(row) for row in runner.episodes(runner.plan.shifted, seeds, severities)], float)

    def _nominal(self, candidate: _Candidate, seeds: Sequence[int]) -> Episodes:
        runner = self.case.subject.under(candidate.shifts, [*self.case.defenses, *candidate.defenses])
        return episodes_of(runner.plan, runner.episodes(runner.plan.shifted, seeds))

    def find(self) -> list[Remedy]:
        self.report("trying defenses and gain changes")
        seeds = [episode_seed(0, episode, Purpose.SELECTION) for episode in range(SCREENED)]
        without = self._successes(_NOTHING, seeds).mean()
        if without < 0.3:  # the episode lay far past its margin, and most of the range would show nothing
            self.reach *= max(without, 1 / SCREENED) / 0.45
            without = self._successes(_NOTHING, seeds).mean()
        found: dict[str, tuple[_Candidate, Remedy]] = {}
        for candidate in self._candidates():
            try:
                share = self._successes(candidate, seeds).mean()
            except (InputError, RunError):  # it does not suit this policy or plant
                continue
            margins = {"margin": self.reach * share, "margin_without": self.reach * without}
            found[candidate.name] = candidate, Remedy(name=candidate.name, setting=candidate.setting, **margins)
        ranked = sorted(found.values(), key=lambda each: -each[1].margin)
        if finalists := [each for each in ranked[:FINALISTS] if each[1].margin > each[1].margin_without]:
            self._confirm(finalists)
        remedies = [remedy for _, remedy in ranked]
        return sorted(remedies, key=lambda each: (not each.helps, not each.gain, each.margin_without - each.margin))

    def _confirm(self, finalists: Sequence[tuple[_Candidate, Remedy]]) -> None:
        self.report(f"testing on fresh seeds: {', '.join(candidate.name for candidate, _ in finalists)}")
        seeds = [episode_seed(FRESH, episode) for episode in range(CONFIRMED)]
        without, nominal = self._successes(_NOTHING, seeds), self._nominal(_NOTHING, seeds[:NOMINAL_EPISODES])
        for candidate, remedy in finalists:
            successes = self._successes(candidate, seeds)
            remedy.margin, remedy.margin_without = self.reach * successes.mean(), self.reach * without.mean()
            remedy.gain = replicated_interval(successes - without, 1, "rate_change", 1 - ERROR_RATE / len(finalists))
            remedy.helps = (remedy.gain["low"] or 0) > 0
            remedy.nominal_change = self._nominal(candidate, seeds[:NOMINAL_EPISODES]).change_from(nominal, "return")
