"""The folder that a run writes: the manifest first, then each episode as it ends."""

from __future__ import annotations

import contextlib
import csv
import datetime
import hashlib
import importlib.metadata
import json
import platform
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import check_format

if TYPE_CHECKING:
    from robustrl_ros.evaluation.plan import Plan

FORMAT = 1
MANIFEST, EPISODES, SUMMARY, REPORT = "manifest.json", "episodes.csv", "summary.json", "report.html"
RESOLVED, BAG, CALIBRATION, VIDEO = "resolved.yaml", "run.mcap", "calibration.npz", "video.mp4"
VOIDED = "voided.csv"  # on hardware: the episodes that the operator struck out
FAILURE = ".failure"  # while the ROS engine runs: the first reason for failing that a node gave
JOURNAL, JUNIT, MARGINS = "journal.sqlite", "junit.xml", "margins.json"
FAILING, RANGES = "failure.yaml", "randomisation.yaml"  # from `search`
_OF_STUDIES = (JOURNAL, f"{JOURNAL}-journal", JUNIT, MARGINS, FAILING, RANGES)
GLIMPSES = "frames.json"
TRAINING = "training.json"  # beside a policy that `train` wrote
_OURS = (GLIMPSES, MANIFEST, EPISODES, SUMMARY, REPORT, RESOLVED, BAG, CALIBRATION, VIDEO, VOIDED, *_OF_STUDIES)
_IDENTITY = ("condition", "training_seed", "seed", "episode")
_LIBRARIES = (
    "robustrl_ros", "mujoco", "numpy", "onnxruntime", "gymnasium", "torch", "stable-baselines3", "rclpy",
    "transformers", "peft",
)  # fmt: skip


def claim(out: Path | None, name: str, overwrite: bool) -> Path:
    """Take a folder for one run's results. `overwrite` removes the files of an earlier run, and no others."""
    if out is None:
        stem = Path("results", f"{name}-{datetime.datetime.now():%Y%m%d-%H%M%S}")
        for folder in (stem, *(Path(f"{stem}-{n}") for n in range(2, 100))):
            try:
                return claim(folder, name, overwrite=False)
            except InputError:
                if not (folder / MANIFEST).exists():
                    raise
        raise InputError(f"too many runs began at once in {stem.parent}; give --out")
    out = out.expanduser()
    taken = InputError(f"{out} already holds results; choose another --out, or pass --overwrite to replace them")
    try:
        out.mkdir(parents=True, exist_ok=True)
        for file in [*(out / file for file in _OURS), *bags(out)[0]]:
            if overwrite:
                file.unlink(missing_ok=True)
            elif file.exists() or file.is_symlink():
                raise taken
        (out / MANIFEST).touch(exist_ok=False)  # of two runs that start together, one gets here first
    except OSError as error:
        if isinstance(error, FileExistsError) and out.is_dir():
            raise taken from None
        raise InputError(f"cannot write results to {out}: {error.strerror}") from None
    return out


def bags(out: Path) -> tuple[list[Path], Path]:
    """A run's bags, and the name of its next. One on hardware has another for each time that it is resumed."""
    found = [out / BAG]
    while found[-1].exists():
        found.append(out / f"run-{len(found) + 1}.mcap")
    return found[:-1], found[-1]


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """The file is whole at every moment, whenever the writer is killed."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    partial.replace(path)


def write_yaml(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True), "utf-8")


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


def fingerprint(files: Iterable[Path]) -> dict[str, str]:
    return {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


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
    scenario = plan.scenario
    resolved = scenario.model_dump(mode="json", exclude={"policy"}, exclude_none=True)
    resolved["policy"] = scenario.policy if isinstance(scenario.policy, str) else plan.source.name
    resolved["task_options"] = plan.task.model_dump(mode="json", exclude_none=True)
    shifts = {
        shift.label: {
            "spec": shift.stage.spec.model_dump(mode="json", exclude_none=True),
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
        "left_out": plan.left_out,
        "notes": list(notes),
        "severity_changes": [],
        "metrics": plan.metrics,
        "require": {metric: [t.comparison, t.value] for metric, t in plan.requirements.items()},
        "readings": [column for slot in (*plan.shifts, *plan.defenses) for column in slot.columns]
        + ["overruns"] * (scenario.clock == "realtime" and not plan.real)
        + ["gate_clipped"] * bool(plan.gate)
        + list(plan.source.reports),
        "logs": list(plan.source.logs),
        "seeds": plan.seeds(range(scenario.episodes)),
        "control_period": plan.interface.dt,
        "physics_step": plan.interface.dt / plan.interface.substeps,
        "policy": {"name": plan.source.name, "sha256": fingerprint(plan.source.files())},
        "model": {"sha256": fingerprint(plan.task.files())},
    }


def columns(manifest: Mapping[str, Any]) -> list[str]:
    first = [*_IDENTITY, "return", "cost", "steps", "success", "trajectory_hash"]
    last = ["terminated", "episode_seed", "batch_first", "batch_size", "severity_changed"]
    last += ["stop_reason"] * ("safe_stops" in manifest["metrics"]) + ["trial", "mark"] * ("hardware" in manifest)
    return list(dict.fromkeys([*first, *manifest["metrics"], *manifest["readings"], *last, *manifest.get("logs", ())]))


def as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


class EpisodeWriter:
    """Each row is on disk as soon as it is added. A value that is missing is left blank."""

    def __init__(self, out: Path, names: Sequence[str]) -> None:
        self.path, self.names = out / EPISODES, list(names)
        self.path.write_text("")
        self.add(dict(zip(names, names, strict=True)))

    def add(self, row: Mapping[str, Any]) -> None:
        self.extend([row])

    def extend(self, rows: Iterable[Mapping[str, Any]]) -> None:
        with self.path.open("a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, self.names, lineterminator="\n")
            writer.writerows({name: as_text(value) for name, value in row.items()} for row in rows)


def each_episode(out: Path, name: str = EPISODES) -> Iterator[dict[str, str]]:
    if (out / name).exists():
        with (out / name).open(newline="", encoding="utf-8-sig") as file:
            yield from (row for row in csv.DictReader(file) if None not in row.values())


def read_episodes(out: Path, name: str = EPISODES) -> list[dict[str, str]]:
    return list(each_episode(out, name))
