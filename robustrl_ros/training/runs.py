"""All the seeds of a recipe: their folders, which resume, and a process for each."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import json
import os
from collections.abc import Iterator
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from robustrl_ros.attacks.learned import ATTACKER, NETWORK
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.options import check_format
from robustrl_ros.evaluation import results
from robustrl_ros.studies.study import differences
from robustrl_ros.studies.workers import kill_pool, start_pool
from robustrl_ros.training.recipe import Recipe
from robustrl_ros.training.run import FORMAT, LOGS, RECORD, START, STATE, Run

_WRITTEN = (
    RECORD,
    STATE,
    "card.yaml",
    "model.zip",
    "vecnormalize.pkl",
    "policy.onnx",
    ATTACKER,
    NETWORK,
    f"{LOGS}/events.*",
    f"{START}/card.yaml",
    f"{START}/policy.onnx",
)


def _say(prefix: str, line: str) -> None:
    print(prefix + line, flush=True)


def _train(recipe: Recipe, seed: int, folder: Path) -> None:
    Run(recipe, seed).train(folder, functools.partial(_say, f"seed {seed}: " if recipe.seeds else ""))


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another run is writing to {folder}") from None
        yield
    finally:
        os.close(handle)


class Runs:
    def __init__(self, recipe: Recipe) -> None:
        """Raises `InputError` for whatever is wrong with the recipe."""
        first = Run(recipe, (recipe.seeds or [recipe.seed])[0])
        self.recipe, self.notes, self._record = recipe, first.ground.notes, json.loads(json.dumps(first.record()))
        self.attacks = first.method.attacks

    def _is_done(self, folder: Path, seed: int) -> bool:
        """Refuses a folder that holds anything but this same run."""
        if not (folder / RECORD).is_file():
            if folder.is_file() or (folder.is_dir() and any(folder.iterdir())):
                raise InputError(f"{folder} is not an empty folder; choose another --out, or pass --overwrite")
            return False
        before = results.read_json(folder / RECORD)
        check_format(before, FORMAT, "training records")
        was = {"seed": before.get("seed"), **before.get("definition", {})}
        if changes := list(differences(was, {"seed": seed, **self._record["definition"]})):
            raise InputError(
                "\n  ".join([f"cannot resume {folder}, because this differs from what ran there:", *changes[:12]])
                + "\nChoose another --out, or pass --overwrite to start again"
            )
        return bool(before.get("status") == "done")

    def train(self, out: Path, overwrite: bool = False, workers: int | None = None) -> None:
        recipe = self.recipe
        folders = {seed: out / f"seed-{seed}" for seed in recipe.seeds} if recipe.seeds else {recipe.seed: out}
        if out.is_file():
            raise InputError(f"{out} is not an empty folder; choose another --out")
        for folder in folders.values():
            for used in filter(None, (recipe.start, recipe.policy)):
                if folder.resolve() in (Path(used), Path(used).parent):
                    raise InputError(f"{folder} holds the policy that this reads; choose another --out")
        out.mkdir(parents=True, exist_ok=True)
        with _locked(out):
            waiting = {seed: own for seed, own in folders.items() if overwrite or not self._is_done(own, seed)}
            for folder in waiting.values():
                folder.mkdir(exist_ok=True)
                for file in [file for pattern in _WRITTEN for file in folder.glob(pattern)] * overwrite:
                    file.unlink()
            if not waiting:
                _say("", "This has been trained already.")
            elif (count := min(workers or len(os.sched_getaffinity(0)), len(waiting))) > 1:
                self._side_by_side(waiting, count)
            else:
                for seed, folder in waiting.items():
                    _train(recipe, seed, folder)

    def _side_by_side(self, folders: dict[int, Path], count: int) -> None:
        pool = start_pool(count)
        try:
            for future in as_completed([pool.submit(_train, self.recipe, *each) for each in folders.items()]):
                future.result()
        except BrokenProcessPool:
            raise RunError("a worker died; run this again to resume. If memory ran out, lower --workers") from None
        finally:
            kill_pool(pool)
