"""One training seed: its loop, its checkpoints and its logs.

A checkpoint waits until no episode is under way, and each stretch after one seeds its own random numbers. So a run that
was killed and resumed ends with the same weights as one that was not.
"""

from __future__ import annotations

import datetime
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import set_random_seed

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.files import note_growing
from robustrl_ros.core.seeds import generator
from robustrl_ros.engine.loop import Row
from robustrl_ros.results import store
from robustrl_ros.training.checkpoint import load_checkpoint, save_checkpoint
from robustrl_ros.training.experience import Collector
from robustrl_ros.training.folders import EVENTS, LOGS, RECORD, START, STATE
from robustrl_ros.training.ground import Ground
from robustrl_ros.training.methods import METHODS
from robustrl_ros.training.recipe import Recipe

FORMAT = 1
LOG_STEPS, REPORT_SECONDS = 2000, 30.0  # at least, between points in the log and between lines


class Run:
    def __init__(self, recipe: Recipe, seed: int) -> None:
        """Raises `InputError` for whatever is wrong with the recipe."""
        torch.set_num_threads(1)
        torch.distributions.Distribution.set_default_validate_args(False)  # a fifth of an update's time
        set_random_seed(seed)  # Stable-Baselines3 draws from the global generators
        self.recipe, self.seed, kind = recipe, seed, METHODS[recipe.method]
        self.ground = Ground(recipe, kind)
        self.method = kind(self.ground, seed)
        self.progress: dict[str, Any] = {"steps": 0, "cpu_seconds": 0.0}

    @property
    def done(self) -> bool:
        return bool(self.progress["steps"] >= self.recipe.steps)

    def record(self) -> dict[str, Any]:
        status = "done" if self.done else "running"
        stated = {"definition": self.ground.definition(), "versions": store.versions()}
        return {"format": FORMAT, "status": status, "seed": self.seed, **self.progress, **stated}

    def train(self, out: Path, report: Callable[[str], None]) -> None:
        self._report, self._clock = report, time.process_time()
        if (out / STATE).exists():
            self.progress = load_checkpoint(out / STATE, self.method.parts())
            self.method.resume(self.progress["steps"])
            report(f"resuming at step {self.progress['steps']:,}")
        else:
            store.write_json(out / RECORD, self.record())
            self.method.warm_start(out / START, report)
            self._checkpoint(out)
        note_growing(out / EVENTS)
        self._log = Logger(None, [TensorBoardOutputFormat(str(out / LOGS))])
        self._began, self._said = (time.monotonic(), self.progress["steps"]), time.monotonic()
        try:
            while not self.done:
                self._stretch()
                self._checkpoint(out)
        finally:
            self._log.close()
        self.method.save(out, self._about())
        store.write_json(out / RECORD, self.record())
        (out / STATE).unlink()

    def _stretch(self) -> None:
        recipe, progress, method = self.recipe, self.progress, self.method
        random = generator(self.seed, f"from step {progress['steps']}")
        set_random_seed(int(random.integers(2**31)))
        collector, each = Collector(method, random), math.ceil(recipe.steps / recipe.checkpoints)
        due = (progress["steps"] // each + 1) * each
        ended: list[Row] = []  # since the last line
        logged, logged_at, last = 0, progress["steps"], False
        while not last:
            left = recipe.steps - progress["steps"]
            count = method.rollout if left >= 1.5 * method.rollout else max(left, 2)
            experience = collector.collect(count, pause=progress["steps"] >= due)
            method.learn(experience)
            progress["steps"] += len(experience)
            ended += experience.ended
            last = self.done or (progress["steps"] >= due and collector.idle)
            if last or progress["steps"] - logged_at >= LOG_STEPS:
                self._write_log(ended[logged:])
                logged, logged_at = len(ended), progress["steps"]
                if last or time.monotonic() - self._said > REPORT_SECONDS:
                    self._say(ended)
                    ended, logged = [], 0

    def _means(self, ended: list[Row]) -> dict[str, float]:
        known = {name: [row[name] for row in ended if row.get(name) is not None] for name in self.ground.plan.metrics}
        return {name: float(np.mean(values)) for name, values in known.items() if values}

    def _write_log(self, ended: list[Row]) -> None:
        figures = {f"episode/{name}": x for name, x in self._means(ended).items()} | self.method.figures()
        for name, value in figures.items():
            self._log.record(name, value)
        self._log.dump(self.progress["steps"])

    def _say(self, ended: list[Row]) -> None:
        steps, means, self._said = self.progress["steps"], self._means(ended), time.monotonic()
        pace = (self._said - self._began[0]) / max(steps - self._began[1], 1)
        parts = [f"{min(steps, self.recipe.steps):,} of {self.recipe.steps:,} steps"]
        if means:
            parts.append(f"return {means['return']:.4g}")
            parts += [f"{name} {means[name]:.0%}" for name in ("success", "upright") if name in means]
            parts += [f"cost {means['cost']:.3g}"] * ("within_budget" in means or "budget" in self.recipe.options)
        left = datetime.timedelta(seconds=round(pace * max(self.recipe.steps - steps, 0)))
        self._report(", ".join([*parts, f"about {left} left"]))

    def _about(self) -> dict[str, Any]:
        ground, said = self.ground, f"{self.recipe.method} for {self.progress['steps']:,} steps"
        if self.recipe.start:
            said = f"{ground.unshifted.plan.source.name}, fine-tuned by {said}"
        if ground.weaknesses.shifts:
            said += f" against {', '.join(ground.weaknesses.shifts)}"
        return {"description": said, "training_seed": self.seed}

    def _checkpoint(self, out: Path) -> None:
        if self.method.diverged():
            raise RunError("training diverged: a weight is NaN or infinite. Lower the learning rate")
        now = time.process_time()
        self.progress["cpu_seconds"], self._clock = round(self.progress["cpu_seconds"] + now - self._clock, 1), now
        save_checkpoint(out / STATE, self.method.parts(), self.progress)
        if not self.done:
            self.method.save(out, self._about())
            store.write_json(out / RECORD, self.record())
