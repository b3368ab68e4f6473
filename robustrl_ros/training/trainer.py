"""All the seeds of a recipe: their folders, which resume, and a process for each."""

from __future__ import annotations

import contextlib
import json
import shlex
import sys
from collections.abc import Callable
from concurrent.futures import as_completed
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import TYPE_CHECKING

from robustrl_ros.core.cores import all_cores
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.files import writing
from robustrl_ros.core.options import check_format
from robustrl_ros.results import store
from robustrl_ros.studies.execution.resuming import differences
from robustrl_ros.studies.execution.workers import kill_pool, start_pool
from robustrl_ros.training.outputs import OF_EVERY_RUN, RECORD, RECORD_FORMAT, check_folder, hold_folder
from robustrl_ros.training.recipe import Recipe

if TYPE_CHECKING:
    from robustrl_ros.training.run import TrainingRun

Report = Callable[[str], None]


def _train(run: TrainingRun, report: Report, folder: Path) -> None:
    prefix = f"seed {run.seed}: " if run.recipe.seeds else ""
    with writing(folder):
        run.train(folder, lambda line: report(prefix + line))


def _train_in_worker(kind: type[TrainingRun], recipe: Recipe, report: Report, seed: int, folder: Path) -> None:
    _train(kind(recipe, seed), report, folder)


class Trainer:
    def __init__(self, kind: type[TrainingRun], recipe: Recipe) -> None:
        first = kind(recipe, (recipe.seeds or [recipe.seed])[0])
        self.kind, self.recipe, self.notes, self.attacks = kind, recipe, first.notes, first.attacks
        self.files, self.reads = [*OF_EVERY_RUN, *first.files], first.reads
        self._definition = json.loads(json.dumps(first.definition()))
        self._built = {first.seed: first}  # building one may have read a whole dataset

    def _is_done(self, folder: Path, seed: int) -> bool:
        """Refuses a folder that holds another run."""
        if not (folder / RECORD).is_file():
            return False
        before = store.read_json(folder / RECORD)
        check_format(before, RECORD_FORMAT, "training records")
        # A record with no `robot` is from before there were robot files. Its task names a bundled robot, or none.
        was = {"seed": before.get("seed"), "robot": self._definition.get("robot"), **before.get("definition", {})}
        if changes := list(differences(was, {"seed": seed, **self._definition})):
            raise InputError(
                "\n  ".join([f"cannot resume {folder}, because this differs from what ran there:", *changes[:12]])
                + "\nChoose another --out, or pass --overwrite to start again"
            )
        return bool(before.get("status") == "done")

    def train(self, out: Path, report: Report, overwrite: bool = False, workers: int | None = None) -> None:
        recipe = self.recipe
        for note in self.notes:
            report(note)
        folders = {seed: out / f"seed-{seed}" for seed in recipe.seeds} if recipe.seeds else {recipe.seed: out}
        with contextlib.ExitStack() as closing:
            held = {seed: closing.enter_context(hold_folder(own, self.reads)) for seed, own in folders.items()}
            waiting = {seed: own for seed, own in folders.items() if overwrite or not self._is_done(own, seed)}
            for seed, folder in waiting.items():
                check_folder(held[seed], self.files, may_hold_files=overwrite or (folder / RECORD).is_file())
            for seed in waiting:
                held[seed].begin(self.files, clear=overwrite)
            if not waiting:
                report("This has been trained already.")
            try:
                self._train_seeds(waiting, report, min(workers or all_cores(), len(waiting)))
            except KeyboardInterrupt:
                print(
                    "interrupted; the same command, without --overwrite, resumes from the last checkpoint",
                    file=sys.stderr,
                )
                raise

    def _train_seeds(self, folders: dict[int, Path], report: Report, workers: int) -> None:
        self._built = {seed: run for seed, run in self._built.items() if workers <= 1 and seed in folders}
        if workers <= 1:
            for seed, folder in folders.items():
                _train(self._built.pop(seed) if seed in self._built else self.kind(self.recipe, seed), report, folder)
            return
        pool = start_pool(workers)
        try:
            jobs = [pool.submit(_train_in_worker, self.kind, self.recipe, report, *each) for each in folders.items()]
            for future in as_completed(jobs):
                future.result()
        except BrokenProcessPool:
            raise RunError("a worker died; run this again to resume. If memory ran out, lower --workers") from None
        finally:
            kill_pool(pool)

    def how_to_use(self, out: Path) -> str:
        if self.attacks:
            return (
                f"Attack with it by adding to an adversarial shift: trained: {out}{'/seed-N' * bool(self.recipe.seeds)}"
            )
        if self.recipe.seeds:
            return f"Evaluate them with: robustrl sweep levels --policy {shlex.quote(f'{out}/seed-*')}"
        return f"Run it with: robustrl run SCENARIO --set policy={shlex.quote(str(out))}"
