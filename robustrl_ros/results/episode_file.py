"""`episodes.csv`: a row for each episode, written as it ends, and read back as arrays."""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import (
    note_growing,
    replace_file,
    write_with_reserve,
)
from robustrl_ros.core.seeds import episode_seed
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.metrics.episodes import Table, tabulate
from robustrl_ros.results import store
from robustrl_ros.results.folder import DiskSpace
from robustrl_ros.results.manifest import Manifest


def columns(manifest: Manifest, labels: Sequence[str] = ()) -> list[str]:
    """`labels` are those of a study's conditions that have a column of their own."""
    first = ["condition", "training_seed", "seed", "episode", *labels]
    first += ["return", "cost", "steps", "success", "trajectory_hash"]
    last = ["terminated", "episode_seed", "batch_first", "batch_size", "severity_changed"]
    last += ["stop_reason"] * ("safe_stops" in manifest.metrics) + ["trial", "mark"] * bool(manifest.hardware)
    return list(dict.fromkeys([*first, *manifest.metrics, *manifest.readings, *last, *manifest.logs]))


def as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def as_cells(row: Mapping[str, Any]) -> dict[str, Any]:
    return {name: as_text(value) for name, value in row.items()}


def write_episodes(path: Path, names: Sequence[str], rows: Callable[[], Iterable[Mapping[str, Any]]]) -> None:
    """The whole table at once. A value that is missing is left blank."""

    def write(partial: Path) -> None:
        with partial.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, names, lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows())

    replace_file(path, write)


class EpisodeWriter:
    """Each row is on disk, whole, as soon as it is added."""

    def __init__(self, out: Path, names: Sequence[str], earlier: Sequence[Mapping[str, Any]] = ()) -> None:
        self.path, self.names, self.space = out / store.EPISODES, list(names), DiskSpace(out)
        note_growing(self.path)
        write_episodes(self.path, names, lambda: earlier)

    def add(self, row: Mapping[str, Any]) -> None:
        csv.DictWriter(line := io.StringIO(), self.names, lineterminator="\n").writerow(as_cells(row))
        write_with_reserve(self.path, lambda: self._append(line.getvalue().encode()))

    def _append(self, line: bytes) -> None:
        with self.path.open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(size)
                raise


def each_episode(out: Path, name: str = store.EPISODES) -> Iterator[dict[str, str]]:
    if (out / name).exists():
        with (out / name).open(newline="", encoding="utf-8-sig") as file:
            yield from (row for row in csv.DictReader(file) if None not in row.values())


def read_episodes(out: Path, name: str = store.EPISODES) -> list[dict[str, str]]:
    return list(each_episode(out, name))


def read_table(out: Path, manifest: Manifest, rows: Iterable[Mapping[str, Any]] | None = None) -> Table:
    """The folder's episodes, or just these `rows` of them."""
    names, simulated = {as_text(name): name for name in manifest.conditions}, manifest.robot == "simulated"
    try:
        return tabulate(manifest, each_episode(out) if rows is None else rows, names, manifest.readings, simulated)
    except InputError as error:
        raise InputError(f"{out / store.EPISODES}: {error}") from None


def identity(plan: Plan, condition: Condition, episode: int, batch: range) -> dict[str, Any]:
    """The columns that say which episode a row is, and in which batch it ran."""
    seed = plan.scenario.seed
    return {
        "condition": condition.name, "training_seed": plan.source.training_seed, "seed": seed, "episode": episode,
        "episode_seed": episode_seed(seed, episode), "batch_first": batch.start, "batch_size": len(batch),
        "severity_changed": 0,
    }  # fmt: skip
