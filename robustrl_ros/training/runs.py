"""All the seeds of a recipe: their folders, which resume, and a process for each."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.files import writing
from robustrl_ros.core.options import check_format
from robustrl_ros.results import store
from robustrl_ros.studies.execution.resuming import differences
from robustrl_ros.studies.execution.workers import kill_pool, start_pool
from robustrl_ros.training.folders import OF_EVERY_RUN, check, hold
from robustrl_ros.training.recipe import Recipe
from robustrl_ros.training.run import FORMAT, RECORD, Run


def _say(prefix: str, line: str) -> None:
    print(prefix + line, flush=True)


def _train(recipe: Recipe, seed: int, folder: Path) -> None:
    run = Run(recipe, seed)
    with writing(folder):
        run.train(folder, functools.partial(_say, f"seed {seed}: " if recipe.seeds else ""))


class Runs:
    def __init__(self, recipe: Recipe) -> None:
        """Raises `InputError` for whatever is wrong with the recipe."""
        first = Run(recipe, (recipe.seeds or [recipe.seed])[0])
        self.recipe, self.notes, self._record = recipe, first.ground.notes, json.loads(json.dumps(first.record()))
        self.attacks, self._files = first.method.attacks, [*OF_EVERY_RUN, *first.method.files()]

    def _is_done(self, folder: Path, seed: int) -> bool:
        """Refuses a folder that holds another run."""
        if not (folder / RECORD).is_file():
            return False
        before = store.read_json(folder / RECORD)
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
        with contextlib.ExitStack() as closing:
            held = {
                seed: closing.enter_context(hold(own, (recipe.start, recipe.policy))) for seed, own in folders.items()
            }
            waiting = {seed: own for seed, own in folders.items() if overwrite or not self._is_done(own, seed)}
            for seed, folder in waiting.items():
                check(held[seed], self._files, may_hold_files=overwrite or (folder / RECORD).is_file())
            for seed in waiting:
                held[seed].begin(self._files, clear=overwrite)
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
