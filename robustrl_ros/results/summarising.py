"""The one way from the episodes on disk to their summary, for every command."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import RunError, blaming
from robustrl_ros.metrics import built_in
from robustrl_ros.metrics.base import METRICS, MissingEpisodes, Outcome
from robustrl_ros.metrics.episodes import RATES, Episodes, Table, column_of, computed, units_of
from robustrl_ros.metrics.intervals import Estimate
from robustrl_ros.metrics.requirements import Threshold, judge
from robustrl_ros.results import store
from robustrl_ros.results.attack_curves import attack_curves, attack_warnings
from robustrl_ros.results.defense_choice import add_defense_findings
from robustrl_ros.results.episode_file import as_text, each_episode, read_episodes, read_table
from robustrl_ros.results.manifest import FLOOR, NOMINAL, NONE, PROXY, Manifest
from robustrl_ros.results.summary import ConditionSummary, Summary, WorstEpisode

WORST = 5  # episodes in a report
SLACK = 2  # since not every step takes as long as another
_COUNTS_ONLY = ("margins", "search", "preflight")  # how many episodes they run depends on the outcomes

Rows = Sequence[Mapping[str, Any]]


def summarise(out: Path, manifest: Manifest) -> tuple[Summary, Table]:
    """With the episodes that gave its figures. A metric that crashes is left out, and makes the status `failed`."""
    finished = table = read_table(out, manifest)
    if manifest.kind == "run":
        rows = fair_sample(manifest, read_episodes(out))
        none = Episodes({"row": np.zeros(0)})
        table = dict.fromkeys(manifest.conditions, none) | read_table(out, manifest, rows)
        failures = [row for row in read_episodes(out, store.VOIDED) if row["success"] == "0"]
        judged = table | read_table(out, manifest, [*rows, *failures]) if failures else table
    else:
        judged = table = finished if manifest.kind in _COUNTS_ONLY else whole_conditions(manifest, finished)
    figures = _Figures(manifest, table)
    summary = figures.summary
    for name, own in summary.conditions.items():
        own.episodes = finished[name].count if name in finished else 0
    for name in judged_conditions(manifest, table):
        figures.add_verdicts(name, judged[name], summary.conditions[name].metrics, of_curve=False)
    if manifest.kind == "eval":
        figures.add_curves()
    if manifest.kind not in ("run", *_COUNTS_ONLY):
        add_defense_findings(summary, manifest, table)
    summary.worst = worst_episodes(manifest, finished)
    if "cause" in manifest.logs:
        _add_causes(out, summary)
    if reruns := sum(np.nansum(own["reruns"]) for own in finished.values() if "reruns" in own):
        summary.notes.append(f"attempts that were not counted, since the machine fell behind real time: {reruns:.0f}")
    if figures.crashes and manifest.status == "done":
        manifest.status = summary.status = "failed"
        manifest.reason = summary.reason = figures.crashes[0]
    return summary, table


def _add_causes(out: Path, summary: Summary) -> None:
    names, worst = {as_text(name): name for name in summary.conditions}, {each.row: each for each in summary.worst}
    counts = defaultdict[str, Counter[str]](Counter)
    for number, row in enumerate(each_episode(out), 1):
        if cause := row.get("cause"):
            counts[row["condition"]][cause] += 1
            if number in worst:
                worst[number].cause, worst[number].cause_detail = cause, row["cause_detail"]
    for text in counts.keys() & names.keys():
        summary.conditions[names[text]].causes = dict(sorted(counts[text].items(), key=lambda x: (-x[1], x[0])))


class _Figures:
    def __init__(self, manifest: Manifest, table: Table) -> None:
        self.manifest, self.table, self.crashes = manifest, table, list[str]()
        self.summary, self.curves = Summary.begin(manifest), attack_curves(manifest, table)
        self.means = [RATES.get(name, name) for name in manifest.metrics]
        if manifest.kind not in _COUNTS_ONLY:
            self.means += [name for name, kind in METRICS.items() if kind.column and name not in self.means]
        self.summary.conditions = {name: self._condition(name) for name in manifest.conditions if name in table}
        self.summary.notes += [
            f"the metric {name} is left out, since the task has a column of that name"
            for name in manifest.metrics
            if name in METRICS
        ]
        given = {*self.means, *manifest.require, *(x for own in self.summary.conditions.values() for x in own.metrics)}
        units = dict.fromkeys(manifest.require, "") | units_of(manifest.metrics)
        self.summary.units = {
            name: units[name] for name in (*self.means, *units) if name in given or manifest.kind == "eval"
        }

    def _outcome(self, name: str, own: Episodes) -> Outcome:
        """`clean` is the condition with no shift and no defense."""
        manifest, table, cell, clean = self.manifest, self.table, self.manifest.cell(name), self.manifest.clean_of(name)
        points = self.curves.get((cell.attack, cell.defense), {0.0: name} if manifest.kind == "eval" else {})
        curve = {epsilon: table[each] for epsilon, each in points.items() if epsilon <= cell.epsilon}
        clean = "undefended" if manifest.scenario.get("defenses") else clean
        return own.outcome(table.get(clean), table.get(FLOOR) if manifest.kind == "eval" else None, curve)

    def _computed(self, outcome: Outcome, of_curve: bool) -> dict[str, Estimate]:
        """The registered metrics that are not means, as far as these results have what they read."""
        found = {}
        for name in METRICS:
            if (kind := computed(name, self.manifest.metrics)) and kind.of_curve == of_curve:
                with self._noting_a_crash(name):
                    try:
                        found[name] = kind().estimate(outcome)
                    except MissingEpisodes as missing:
                        note = f"the metric {name} is left out: {missing.args[0]}"
                        if kind.__module__ != built_in.__name__ and note not in self.summary.notes:
                            self.summary.notes.append(note)
        return found

    @contextlib.contextmanager
    def _noting_a_crash(self, metric: str) -> Iterator[None]:
        try:
            with blaming(f"the metric {metric}"):
                yield
        except RunError as error:
            self.crashes.append(str(error))

    def _condition(self, name: str) -> ConditionSummary:
        own, cell = self.table[name], self.manifest.cell(name)
        found = ConditionSummary(
            **cell.labels(), episodes=own.count, counted=own.count, checkpoints=own.checkpoints,
            metrics={metric: own.estimate(column_of(metric)) for metric in self.means},
            readings={column: own.estimate(column) for column in self.manifest.readings if column in own},
        )  # fmt: skip
        if own.count and self.manifest.kind not in _COUNTS_ONLY:
            found.metrics |= self._computed(self._outcome(name, own), of_curve=False)
        if cell.twin:
            own, twin = own.paired(self.table[cell.twin])
            found.change = {metric: own.change_from(twin, column_of(metric)) for metric in self.means}
        return found

    def add_verdicts(self, name: str, own: Episodes, estimates: Mapping[str, Estimate], of_curve: bool) -> None:
        manifest, outcome = self.manifest, self._outcome(name, own)
        for metric, stated in manifest.require.items():
            kind = computed(metric, manifest.metrics)
            if bool(kind and kind.of_curve) == of_curve:
                with self._noting_a_crash(metric):
                    done = manifest.status == "done"
                    verdict = judge(metric, Threshold(*stated), own, manifest.require_confidence, outcome, done)
                    verdict.condition = name
                    verdict.estimate = estimates.get(metric, verdict.estimate) if kind else verdict.estimate
                    self.summary.require.append(verdict)

    def add_curves(self) -> None:
        """A curve's verdicts are filed under the condition with its largest budget."""
        manifest, summary = self.manifest, self.summary
        summary.curves = []
        for (attack, defense), points in self.curves.items():
            if len(names := list(points.values())) == len(manifest.definition["eps"]):
                metrics = self._computed(self._outcome(names[-1], self.table[names[-1]]), of_curve=True)
                summary.curves.append({"attack": attack, "defense": defense, "conditions": names, "metrics": metrics})
                self.add_verdicts(names[-1], self.table[names[-1]], metrics, of_curve=True)
        summary.defenses = {
            own.defense: {"condition": name, "latency": manifest.latencies[own.defense]}
            for name, own in summary.conditions.items()
            if own.defense != NONE and not own.epsilon and own.defense in manifest.latencies
        }
        chosen = [f"{name}: {note}" for name, cell in manifest.cells.items() for note in cell.notes]
        summary.notes += [*manifest.notes, *chosen, *attack_warnings(self.curves, self.table)]


def judged_conditions(manifest: Manifest, names: Iterable[str]) -> list[str]:
    """Those that `require` is about: the shifted ones, or where there are none, the nominal ones."""
    if manifest.kind == "run":
        return ["shifted" if "shifted" in manifest.conditions else NOMINAL]
    shifted = {name for name, cell in manifest.cells.items() if cell.shift or cell.epsilon}
    return [name for name in names if name in shifted or not (shifted or name == FLOOR)]


def whole_conditions(manifest: Manifest, table: Table) -> Table:
    """Those of a grid that have all of their episodes, as their twins do. So every figure is over the same seeds."""
    stated = manifest.definition
    each = len(manifest.seeds) or len(stated["seeds"]) * (manifest.episodes or stated["episodes"])

    def whole(name: str) -> bool:
        cell = manifest.cells[name]
        checkpoints = len(manifest.policies[cell.policy]["checkpoints"]) if manifest.policies else 1
        ran = name in table and not cell.selection and table[name].count == each * checkpoints
        return ran and (cell.twin is None or whole(cell.twin))

    return {name: table[name] for name in manifest.cells if whole(name)}


def fair_sample(manifest: Manifest, rows: Rows) -> Rows:
    """The rows of a run that may give figures. Falls finish first, so a simulated run that was cut short has too many.

    The batches that every condition has finished are a fair sample, provided that the first had time to finish whatever
    happened in it (Heidelberger, 1988). That needs a stop whose moment is known, and which no outcome caused. On
    hardware an episode counts from its first frame, and the proxy says how many it lost.
    """
    if manifest.status == "done" or manifest.hardware or manifest.engine == PROXY:
        return rows
    each = len(manifest.conditions)
    if manifest.status != "interrupted" or manifest.steps_run is None:
        return []
    if manifest.steps_run < SLACK * each * manifest.batch * (manifest.extremes["steps"][1] or 0):
        return []
    counts = Counter(row["batch_first"] for row in rows)
    return [row for row in rows if counts[row["batch_first"]] == each * int(row["batch_size"] or 0)]


def worst_episodes(manifest: Manifest, table: Table) -> list[WorstEpisode]:
    """Failures first, then by return. Each condition gives its worst before any gives a second."""
    ranked = []
    for name, own in table.items():
        if manifest.cell(name).selection or (manifest.kind == "eval" and name == FLOOR):
            continue
        own = own.take(~np.isnan(own.column("return") + own.column("steps")))  # hardware may lack them
        success = own.column("success")
        for rank, at in enumerate(np.lexsort((own.column("return"), success != 0))[:WORST]):
            episode: dict[str, Any] = {
                key: int(own[key][at]) for key in ("row", "training_seed", "seed", "episode", "steps")
            }
            episode |= {"condition": name, "success": None if np.isnan(success[at]) else bool(success[at])}
            ranked.append(((success[at] != 0, rank, own["return"][at]), episode | {"return": own["return"][at]}))
    return [WorstEpisode(**episode) for _, episode in sorted(ranked, key=lambda pair: pair[0])[:WORST]]
