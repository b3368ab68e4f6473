"""The checkpoints in a trainer's folder, and whole copies of them.

A trainer may be writing a file, and may later replace or delete it. So a checkpoint is read only once its files have
stood still, and is tested from a copy, during which they must stand still too.
"""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import writing
from robustrl_ros.policies.loading import describe_policy, is_an_export
from robustrl_ros.results import store
from robustrl_ros.studies.sweep.checkpoints import saved_in, step_of
from robustrl_ros.training.watching import rsl_rl

STILL = 1.0  # s for which a checkpoint's files must not have changed
_SAVED = (".zip", ".onnx", ".pt", ".pkl", ".safetensors", ".data", ".yaml", ".yml")

Stamp = tuple[tuple[str, int, int, int], ...]


def stamp(files: Iterable[Path]) -> Stamp:
    """Raises `OSError` if one has gone."""
    return tuple((str(x), (own := x.stat()).st_ino, own.st_size, own.st_mtime_ns) for x in sorted(files))


@dataclass(frozen=True)
class Checkpoint:
    path: Path  # a file, or a folder
    step: int | None  # None where it is replaced in place, and nothing counts its steps
    stamp: Stamp  # of the files that change with it


def _saved_under(folder: Path) -> Iterator[Path]:
    for place in (folder, folder / "exported", folder / "adapter"):
        yield from (x for x in place.glob("[!.]*") if x.suffix.lower() in _SAVED or x.name == store.TRAINING)


def training_record(folder: Path) -> dict[str, object]:
    """Of `robustrl train`; otherwise empty."""
    try:
        return store.read_json(folder / store.TRAINING)
    except InputError:
        return {}


def checkpoints_in(folder: Path) -> list[Checkpoint]:
    """Those that are numbered. Where none is, the folder's own policy."""
    if seeds := sorted(folder.glob(f"seed-*/{store.TRAINING}")):
        raise InputError(f"{folder} holds several training seeds; watch one, such as {seeds[0].parent}")
    try:
        beside = list(_saved_under(folder))
        numbered = {path: step for path in saved_in(folder) if (step := step_of(path)) is not None}
        by_step: dict[int | None, list[Path]] = {}
        for path in beside:
            by_step.setdefault(step_of(path), []).append(path)
        if numbered:
            return [
                Checkpoint(path, step, stamp(_saved_under(path) if path.is_dir() else by_step[step]))
                for path, step in numbered.items()
            ]
        if not any(path.suffix.lower() in (".zip", ".onnx", ".pt", ".safetensors") for path in beside):
            return []
        stamped, steps = stamp(beside), training_record(folder).get("steps")
        return [Checkpoint(folder, steps if isinstance(steps, int) else None, stamped)]
    except (OSError, KeyError):  # the folder is not there yet, or is changing as we look
        return []


class Settling:
    """Tells which checkpoints have stood still, each once. It trusts no clock but its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._seen, self._given = folder, dict[Checkpoint, float](), set[Checkpoint]()
        self.changed = time.monotonic()  # when anything new was last seen

    def new(self) -> list[Checkpoint]:
        present, now = checkpoints_in(self.folder), time.monotonic()
        self._seen = {each: self._seen.get(each, now) for each in present}
        self.changed = max([self.changed, *self._seen.values()])
        still = [each for each, since in self._seen.items() if now - since >= STILL and each not in self._given]
        self._given.update(still)
        return still

    @property
    def waiting(self) -> bool:
        return not self._given.issuperset(self._seen)


def copy(checkpoint: Checkpoint, into: Path) -> Path | None:
    """Returns the policy's path in the new folder `into`, or None if it changed meanwhile.

    Raises `InputError` if it is no whole policy.
    """
    try:
        if rsl_rl.is_checkpoint(checkpoint.path):
            policy = rsl_rl.export(checkpoint.path, into)
        else:
            policy = _mirror(checkpoint.path.resolve(), into)
        return policy if stamp(Path(name) for name, *_ in checkpoint.stamp) == checkpoint.stamp else None
    except FileNotFoundError:
        return None


def _mirror(path: Path, into: Path) -> Path:
    """The files keep their places, so that they find each other. Those outside the run's folder are only linked."""
    run = path if path.is_dir() else path.parent
    is_described = path.is_file() or (path / "card.yaml").is_file() or is_an_export(str(path))
    if not is_described and len(networks := [each for each in saved_in(path) if each.is_file()]) == 1:
        path = networks[0]
    source = describe_policy(str(path))
    files = [Path(os.path.normpath(file.absolute())) for file in source.files()]
    robot = Path(source.robot or "")
    files += [robot] * (robot.is_absolute() and robot.is_file())
    root = Path(os.path.commonpath([run, *files]))
    for file in dict.fromkeys(files):
        with writing(made := into / file.relative_to(root)):
            made.parent.mkdir(parents=True, exist_ok=True)
        if file.is_relative_to(run) and file != robot:
            shutil.copyfile(file, made)
        else:
            made.symlink_to(file)
    return into / path.relative_to(root)
