"""`evaluate_attacks`: a policy's return against an attacker's budget, with and without defenses."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from robustrl_ros.core.seeds import episode_seed
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.random_agent import FLOOR, random_episodes
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics.episodes import read_table, worst_episodes
from robustrl_ros.report.curves import write_curves_page
from robustrl_ros.results import store
from robustrl_ros.results.attack_curves import summarise_attacks
from robustrl_ros.results.summary import ABANDONED, episodes_are_kept
from robustrl_ros.runs.briefing import about_policies
from robustrl_ros.runs.worst_attack import pick_worst, restated
from robustrl_ros.studies.eval.defense_latency import measure_latencies
from robustrl_ros.studies.eval.grid import CLEAN, NONE, Cell, Grid, Settings, clean_name

Watcher = Callable[[str, int, int], None]
"""Is told what is running, and how many episodes are done of how many."""


def evaluate_attacks(
    policy: Any,
    env_id: str | None = None,
    *,
    out: str | Path | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Run `robustrl eval` and return what `summary.json` holds. Files are written only if `out` is given.

    `policy` is whatever a scenario takes, or an object. The settings are `attack`, `defense`, `eps` and `seeds`,
    each one or a list, `episodes_per_seed`, `max_steps`, `channel`, `attack_options`, `task_options` and `batch`.
    """
    study = Study(policy, Settings.build(settings | {"env_id": env_id}))
    if out is None:
        return study.run(None)
    with store.claim(Path(out), "eval", overwrite, store.files_of("eval")) as folder:
        return study.run(folder.path)


def conclude_abandoned_eval(out: Path) -> None:
    """Close an `eval` that was killed, or had no room for its summary."""
    manifest, rows = store.read_manifest(out), [_typed(row) for row in store.each_episode(out)]
    whole = len(rows) >= len(manifest["conditions"]) * len(manifest["seeds"])
    manifest.update(status="done" if whole else "failed", reason="" if whole else ABANDONED)
    firsts = {row["condition"]: row for row in reversed(rows)}
    cells = [_cell_of(firsts[name]) for name in manifest["conditions"] if name in firsts]
    _conclude(out, manifest, cells, rows, manifest.get("latencies", {}))


def _typed(row: dict[str, str]) -> Row:
    typed: Row = {name: text or None for name, text in row.items()}
    for name in row.keys() - {"condition", "attack", "defense", "trajectory_hash"}:
        with contextlib.suppress(ValueError):
            typed[name] = float(row[name])
    return typed


def _cell_of(row: Row) -> Cell:
    twin = clean_name(row["defense"]) if row["epsilon"] else CLEAN
    return Cell(row["condition"], twin, row["attack"], row["defense"], row["epsilon"], None)


def _conclude(
    out: Path | None, manifest: dict[str, Any], cells: list[Cell], rows: list[Row], latencies: dict[str, Any]
) -> dict[str, Any]:
    if not out:
        return summarise_attacks(manifest, cells, rows, latencies)
    with episodes_are_kept(out, len(rows)):
        store.write_json(out / store.MANIFEST, manifest)
        summary = summarise_attacks(manifest, cells, rows, latencies)
        summary["worst"] = worst_episodes({name: x for name, x in read_table(out, manifest).items() if name != FLOOR})
        store.write_json(out / store.SUMMARY, summary)
        write_curves_page(out / store.REPORT, manifest, summary)
    return summary


class Study:
    def __init__(self, policy: Any, settings: Settings) -> None:
        self.grid, self.settings = Grid(policy, settings), settings
        plan = self.grid.runners[NONE].plan
        self.manifest: dict[str, Any] = store.describe(plan, "inprocess", settings.batch, self.grid.notes) | {
            "name": "eval",
            "eval": settings.model_dump(mode="json", exclude={"defense"}),
            "conditions": [cell.name for cell in self.grid.cells],
            "seeds": [episode_seed(*episode) for episode in settings.episodes()],
            "readings": list(self.grid.readings),
            "defenses": {
                name: {slot.label: slot.stage.model_dump(mode="json") for slot in defended.plan.defenses}
                for name, defended in self.grid.runners.items()
                if name != NONE
            },
            "attacks": {},
            "selections": {},
        }
        self.manifest |= about_policies([self.grid.runners[NONE]])
        if isinstance(policy, str | Path):
            self.manifest["scenario"]["policy"] = str(policy)

    def understood(self) -> list[str]:
        cells = {(cell.attack, cell.epsilon): cell for cell in self.grid.cells if cell.shift}.values()
        return [slot.understood() for cell in cells for slot in self.grid.runner(cell, cell.shift).plan.shifts]

    def run(self, out: Path | None, watch: Watcher = lambda *_: None) -> dict[str, Any]:
        """`out` has been claimed. A run that is cut short still writes the conditions that it finished."""
        manifest, rows, latencies = self.manifest, list[Row](), {}
        columns = store.columns(manifest)
        writer = out and store.EpisodeWriter(out, [*columns[:4], "attack", "defense", "epsilon", *columns[4:]])
        total = len(self.grid.cells) * len(manifest["seeds"])

        def tell(doing: str) -> None:
            if writer:
                writer.space.check()
            watch(doing, len(rows), total)

        try:
            latencies = manifest["latencies"] = {name: measure_latencies(x) for name, x in self.grid.runners.items()}
            if out:
                store.write_json(out / store.MANIFEST, manifest)
            for cell in self.grid.cells:
                for row in self._rows(cell, tell):
                    if writer:
                        writer.add(row)
                    rows.append(row)
            manifest.update(status="done", reason="")
        except (Exception, KeyboardInterrupt) as error:
            manifest.update(status="failed" if isinstance(error, Exception) else "interrupted", reason=str(error))
            if out:
                _conclude(out, manifest, self.grid.cells, rows, latencies)
            raise
        return _conclude(out, manifest, self.grid.cells, rows, latencies)

    def _shifted(self, cell: Cell, tell: Callable[[str], None]) -> Runner:
        shift = cell.shift
        if shift and cell.attack == "worst":
            runner = self.grid.runners[cell.defense]
            choice = pick_worst(runner, shift, trying=lambda name: tell(f"{cell.name}: trying {name}"))
            shift = restated(shift, choice.options)
            self.manifest["selections"][cell.name] = {t.name: float(t.returns.mean()) for t in choice.trials}
            self.manifest["notes"] += [f"{cell.name}: {line}" for line in (choice.note, *choice.warnings)]
        if shift:
            self.manifest["attacks"][cell.name] = shift.model_dump(mode="json", exclude_none=True)
        return self.grid.runner(cell, shift)

    def _rows(self, cell: Cell, tell: Callable[[str], None]) -> Iterator[Row]:
        runner, episodes = self._shifted(cell, tell), self.settings.episodes()
        plan = runner.plan
        for first in range(0, len(episodes), self.settings.batch):
            own = episodes[first : first + self.settings.batch]
            seeds = [episode_seed(*episode) for episode in own]
            tell(cell.name)
            rows = random_episodes(runner, seeds) if cell.name == FLOOR else runner.episodes(plan.shifted, seeds)
            for index, ((seed, episode), scores) in enumerate(zip(own, rows, strict=True)):
                if plan.shifts:
                    scores["dose"] = scores.pop(plan.shifts[0].columns[0])
                yield {
                    "condition": cell.name, "training_seed": plan.source.training_seed, "seed": seed,
                    "episode": episode, "attack": cell.attack, "defense": cell.defense, "epsilon": cell.epsilon,
                    "episode_seed": seeds[index], "batch_first": first, "batch_size": len(own), "severity_changed": 0,
                } | scores  # fmt: skip
