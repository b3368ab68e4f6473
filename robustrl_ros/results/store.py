"""The folder that a run writes: the manifest first, then each episode as it ends."""

from __future__ import annotations

import contextlib
import csv
import datetime
import importlib.metadata
import io
import json
import platform
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import (
    RESERVE,
    WriteError,
    hold_reserve,
    note_growing,
    replace_file,
    write_file,
    write_with_reserve,
)
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.core.options import check_format
from robustrl_ros.core.seeds import episode_seed

if TYPE_CHECKING:
    from robustrl_ros.engine.plan import Condition, Plan

FORMAT = 2
MANIFEST, EPISODES, SUMMARY, REPORT = "manifest.json", "episodes.csv", "summary.json", "report.html"
RESOLVED, BAG, CALIBRATION, VIDEO = "resolved.yaml", "run.mcap", "calibration.npz", "video.mp4"
VOIDED = "voided.csv"  # on hardware: the episodes that the operator struck out
FAILURE = ".failure"  # while the ROS engine runs: the first reason for failing that a node gave
JOURNAL, JUNIT, MARGINS = "journal.sqlite", "junit.xml", "margins.json"
FAILING, RANGES = "failure.yaml", "randomisation.yaml"  # from `search`
EVENTS = "events.jsonl"  # from a stand-in
FRAMES = "frames.json"
TRAINING = "training.json"  # beside a policy that `train` wrote
CLOSING = (MANIFEST, SUMMARY, REPORT, JUNIT)  # what is written from the episodes on disk
_STUDY = (JOURNAL, f"{JOURNAL}-journal")
_WRITTEN = {
    "run": (RESOLVED, CALIBRATION, BAG, *(f"run-{'[0-9]' * digits}.mcap" for digits in (1, 2, 3)), VOIDED, FAILURE),
    "emulate": (BAG, EVENTS), "eval": (), "sweep": _STUDY, "compare": _STUDY, "preflight": _STUDY,
    "margins": (*_STUDY, MARGINS), "search": (*_STUDY, FAILING, RANGES),
}  # fmt: skip
_IDENTITY = ("condition", "training_seed", "seed", "episode")
_LIBRARIES = (
    "robustrl_ros", "mujoco", "numpy", "onnxruntime", "gymnasium", "torch", "stable-baselines3", "rclpy",
    "transformers", "peft",
)  # fmt: skip


def files_of(command: str, video: bool = False) -> list[str]:
    """The patterns of all that a command may write to its results folder."""
    return [*CLOSING, EPISODES, FRAMES, *_WRITTEN.get(command, ()), *[VIDEO] * video]


def _unrecorded(out: Path) -> list[str]:
    """Without a record, a manifest of ours shows which files its command wrote."""
    try:
        manifest = read_json(out / MANIFEST)
    except InputError:
        return []
    if not {"format", "status", "versions", "command"} <= manifest.keys():
        return []
    filmed = any(str(word).lower() in ("--video", "video:=true", "video:=1") for word in manifest["command"])
    return files_of("emulate" if manifest.get("engine") == "emulate" else kind_of(manifest), filmed)


def reopen(out: Path, files: Sequence[str], carried: Sequence[str] = ()) -> OutputFolder:
    """Take a folder that holds results, to write `files` again. The content of those `carried` is read and kept."""
    with contextlib.ExitStack() as closing:
        folder = closing.enter_context(OutputFolder(out, "results", _unrecorded))
        folder.check(name for name in files if name not in carried)
        folder.begin(files)
        hold_reserve(out)
        closing.pop_all()
    return folder


def claim(out: Path | None, name: str, overwrite: bool, files: Sequence[str]) -> OutputFolder:
    """Take a folder for one run's results. `overwrite` removes the files that an earlier run wrote, and no others."""
    with contextlib.ExitStack() as closing:
        folder = closing.enter_context(OutputFolder(out.expanduser() if out else _new(name), "results", _unrecorded))
        folder.check(files)
        if not overwrite and folder.own_files():
            raise InputError(
                f"{folder.path} already holds results; choose another --out, or pass --overwrite to replace them"
            )
        folder.begin(files, clear=True)
        hold_reserve(folder.path)
        closing.pop_all()
    return folder


def _new(name: str) -> Path:
    stem = Path("results", f"{name}-{datetime.datetime.now():%Y%m%d-%H%M%S}")
    for folder in (stem, *(Path(f"{stem}-{n}") for n in range(2, 100))):
        try:
            folder.mkdir(parents=True)
            return folder
        except OSError as error:
            if not folder.exists():
                raise InputError(f"cannot write to {folder}: {error.strerror}; give --out") from None
    raise InputError(f"too many runs began at once in {stem.parent}; give --out")


def bags(out: Path) -> tuple[list[Path], Path]:
    """A run's bags, and the name of its next. One on hardware has another for each time that it is resumed."""
    found = [out / BAG]
    while found[-1].exists():
        found.append(out / f"run-{len(found) + 1}.mcap")
    return found[:-1], found[-1]


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_file(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def write_yaml(path: Path, content: Mapping[str, Any]) -> None:
    write_file(path, yaml_text(content))


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give the folder that a run wrote") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON as it was written: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a file of ours")
    return content


def read_manifest(out: Path) -> dict[str, Any]:
    manifest = read_json(out / MANIFEST)
    check_format(manifest, FORMAT, "results")
    return manifest


def update_manifest(out: Path, **entries: Any) -> None:
    write_json(out / MANIFEST, read_manifest(out) | entries)


def versions() -> dict[str, str]:
    installed = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            installed[library] = importlib.metadata.version(library)
    return installed


def opening(name: str) -> dict[str, Any]:
    """What every manifest begins with."""
    return {
        "format": FORMAT,
        "status": "running",
        "name": name,
        "command": [Path(sys.argv[0]).name, *sys.argv[1:]],
        "started": datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="seconds"),
        "versions": versions(),
    }


def kind_of(manifest: Mapping[str, Any]) -> str:
    """The command that wrote it."""
    return str(manifest.get("kind") or ("eval" if "eval" in manifest else "run"))


def describe(plan: Plan, engine: str, batch: int, notes: Sequence[str] = ()) -> dict[str, Any]:
    """The manifest of a run that is about to start."""
    from robustrl_ros.results import provenance

    scenario, hashes = plan.scenario, provenance.hashes(plan)
    resolved = scenario.model_dump(mode="json", exclude={"policy"}, exclude_none=True)
    resolved["policy"] = scenario.policy if isinstance(scenario.policy, str) else plan.source.name
    resolved["task_options"] = plan.task.model_dump(mode="json", exclude_none=True)
    shifts = {
        shift.label: {
            "spec": shift.stage.spec.model_dump(mode="json", exclude_none=True),
            "value": provenance.shift_as_value(shift),
            "unit": shift.stage.strength.unit,
            "range": [shift.stage.strength.low, shift.stage.strength.high],
        }
        for shift in plan.shifts
    }
    return opening(scenario.name) | {
        "robot": "simulated",
        "engine": engine,
        "batch": batch,
        "scenario": resolved,
        "conditions": [condition.name for condition in plan.conditions],
        "shifts": shifts,
        "left_out": list(plan.left_out),
        "notes": list(notes),
        "severity_changes": [],
        "assumptions": plan.assumptions(),
        "metrics": plan.metrics,
        "extremes": plan.extremes,
        "require": {metric: [t.comparison, t.value] for metric, t in plan.requirements.items()},
        "readings": [column for slot in (*plan.shifts, *plan.defenses) for column in slot.columns]
        + ["overruns"] * (scenario.clock == "realtime" and not plan.real)
        + ["gate_clipped"] * bool(plan.gate)
        + list(plan.source.reports),
        "logs": list(plan.source.logs),
        "seeds": plan.seeds(range(scenario.episodes)),
        "control_period": plan.interface.dt,
        "physics_step": plan.interface.dt / plan.interface.substeps,
        "task": provenance.task_name(plan),
        "policy": {"name": plan.source.name, "sha256": hashes["policy"]},
        "model": {"sha256": hashes["model"]},
        "plugins": {"sha256": hashes["plugins"]},
    }


def columns(manifest: Mapping[str, Any]) -> list[str]:
    first = [*_IDENTITY, "return", "cost", "steps", "success", "trajectory_hash"]
    last = ["terminated", "episode_seed", "batch_first", "batch_size", "severity_changed"]
    last += ["stop_reason"] * ("safe_stops" in manifest["metrics"]) + ["trial", "mark"] * ("hardware" in manifest)
    return list(dict.fromkeys([*first, *manifest["metrics"], *manifest["readings"], *last, *manifest.get("logs", ())]))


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


class DiskSpace:
    """A run may finish its writing on the folder's reserve, but must then start no more episodes."""

    def __init__(self, out: Path) -> None:
        self._out, self._reserved = out, (out / RESERVE).exists()

    def check(self) -> None:
        if self._reserved and not (self._out / RESERVE).exists():
            raise WriteError(self._out, "No space left on device")


class EpisodeWriter:
    """Each row is on disk, whole, as soon as it is added."""

    def __init__(self, out: Path, names: Sequence[str]) -> None:
        self.path, self.names, self.space = out / EPISODES, list(names), DiskSpace(out)
        note_growing(self.path)
        write_episodes(self.path, names, list)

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


def each_episode(out: Path, name: str = EPISODES) -> Iterator[dict[str, str]]:
    if (out / name).exists():
        with (out / name).open(newline="", encoding="utf-8-sig") as file:
            yield from (row for row in csv.DictReader(file) if None not in row.values())


def read_episodes(out: Path, name: str = EPISODES) -> list[dict[str, str]]:
    return list(each_episode(out, name))


def identity(plan: Plan, condition: Condition, episode: int, batch: range) -> dict[str, Any]:
    """The columns that say which episode a row is, and in which batch it ran."""
    seed = plan.scenario.seed
    return {
        "condition": condition.name, "training_seed": plan.source.training_seed, "seed": seed, "episode": episode,
        "episode_seed": episode_seed(seed, episode), "batch_first": batch.start, "batch_size": len(batch),
        "severity_changed": 0,
    }  # fmt: skip
