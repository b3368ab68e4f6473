"""One training seed: its rollouts, its checkpoints and its logs.

A checkpoint waits until no episode is under way, and the random numbers are seeded anew after each. So a run that was
killed and resumed ends with the same weights as one that was not.
"""

from __future__ import annotations

import datetime
import math
import pkgutil
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from stable_baselines3.common.utils import set_random_seed

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.files import note_growing
from robustrl_ros.core.seeds import Purpose, episode_seed, generator
from robustrl_ros.engine.loop import Loop, Row
from robustrl_ros.results import store
from robustrl_ros.training.methods import METHODS
from robustrl_ros.training.online.checkpoint import load_checkpoint, save_checkpoint
from robustrl_ros.training.online.experience import Experience, Inputs
from robustrl_ros.training.online.methods.base import Algorithm
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.outputs import EVENTS, LOGS, RECORD, START, STATE
from robustrl_ros.training.trainer import Report

FORMAT = 1
LEAST_SHARE = 0.25  # of a rollout, below which an update would be mostly noise
LOG_STEPS, REPORT_SECONDS = 2000, 30.0  # at least, between points in the log and between lines


class Collector:
    """Gathers transitions. A batch shrinks as its episodes end, and the next begins when none is left."""

    def __init__(self, algorithm: Algorithm, random: np.random.Generator) -> None:
        self.algorithm, self.setup, self._random = algorithm, algorithm.setup, random
        self._loop: Loop | None = None

    def _begin(self) -> Loop:
        setup = self.setup
        drawn = self._random.integers(2**31, size=setup.recipe.batch).tolist()
        seeds = [episode_seed(0, number, Purpose.TRAINING) for number in drawn]
        loop = setup.runner.loop(setup.plan.shifted, seeds, setup.weaknesses.severities(setup.plan, seeds))
        self.algorithm.role.begin(loop)
        self._inputs, self._scores = self._observe(loop), list[Row]()
        return loop

    def _observe(self, loop: Loop) -> Inputs:
        loop.observe()
        return self.algorithm.observe(loop)

    @property
    def idle(self) -> bool:
        """No episode is under way."""
        return self._loop is None or not len(self._loop.episodes)

    def collect(self, count: int, pause: bool = False) -> Experience:
        """At least `count` transitions, and less than a batch more. With `pause`, a batch's end may cut it short."""
        algorithm, steps, ended, left = self.algorithm, [], [], count
        while left > 0 and not (pause and self.idle and left <= count * (1 - LEAST_SHARE)):
            loop = self._loop = self._loop if self._loop and not self.idle else self._begin()
            inputs, action = self._inputs, algorithm.act(self._inputs)
            own = algorithm.step(loop, inputs, algorithm.role.command(action, loop))
            signals, self._inputs = loop.frame.signals, self._observe(loop)
            steps.append(
                {**inputs, **own, **{f"next_{name}": x for name, x in self._inputs.items()}}
                | {name: signals.get(f"learner_{name}", signals[name]) for name in ("reward", "cost")}
                | {"action": action, "episode": loop.episodes}
                | {name: signals[name] for name in ("terminated", "done")}
            )
            left -= len(action)
            if signals["done"].any():
                self._scores += loop.scores().values()
                running = loop.drop_ended()
                self._inputs = {name: x[running] for name, x in self._inputs.items()}
                algorithm.role.keep(running)
                ended += self._scores * self.idle
        return Experience(steps, ended)


class TrainingRun:
    def __init__(self, recipe: OnlineRecipe, seed: int) -> None:
        """Raises `InputError` for whatever is wrong with the recipe."""
        torch.set_num_threads(1)
        torch.distributions.Distribution.set_default_validate_args(False)  # a fifth of an update's time
        set_random_seed(seed)  # Stable-Baselines3 draws from the global generators
        kind = pkgutil.resolve_name(f"{__package__}.methods.{METHODS[recipe.method].algorithm}")
        self.recipe, self.seed, self.algorithm = recipe, seed, kind(recipe, seed)
        self.setup = self.algorithm.setup
        self.progress: dict[str, Any] = {"steps": 0, "cpu_seconds": 0.0}

    @property
    def done(self) -> bool:
        return bool(self.progress["steps"] >= self.recipe.steps)

    def record(self) -> dict[str, Any]:
        status = "done" if self.done else "running"
        stated = {"definition": self.setup.definition(), "versions": store.versions()}
        return {"format": FORMAT, "status": status, "seed": self.seed, **self.progress, **stated}

    def train(self, out: Path, report: Report) -> None:
        self._report, self._clock = report, time.process_time()
        if (out / STATE).exists():
            self.progress = load_checkpoint(out / STATE, self.algorithm.parts())
            for learner in self.algorithm.learners:
                learner.resume(self.progress["steps"])
            report(f"resuming at step {self.progress['steps']:,}")
        else:
            store.write_json(out / RECORD, self.record())
            self.algorithm.warm_start(out / START, report)
            self._checkpoint(out)
        note_growing(out / EVENTS)
        self._log = Logger(None, [TensorBoardOutputFormat(str(out / LOGS))])
        self._began, self._reported = (time.monotonic(), self.progress["steps"]), time.monotonic()
        try:
            while not self.done:
                self._train_to_checkpoint()
                self._checkpoint(out)
        finally:
            self._log.close()
        self.algorithm.save(out, self._about())
        store.write_json(out / RECORD, self.record())
        (out / STATE).unlink()

    def _train_to_checkpoint(self) -> None:
        recipe, progress, algorithm = self.recipe, self.progress, self.algorithm
        random = generator(self.seed, f"from step {progress['steps']}")
        set_random_seed(int(random.integers(2**31)))
        collector, each = Collector(algorithm, random), math.ceil(recipe.steps / recipe.checkpoints)
        due = (progress["steps"] // each + 1) * each
        ended: list[Row] = []  # since the last line
        logged, logged_at, last = 0, progress["steps"], False
        while not last:
            left = recipe.steps - progress["steps"]
            count = algorithm.rollout if left >= 1.5 * algorithm.rollout else max(left, 2)
            experience = collector.collect(count, pause=progress["steps"] >= due)
            algorithm.learn(experience)
            progress["steps"] += len(experience)
            ended += experience.ended
            last = self.done or (progress["steps"] >= due and collector.idle)
            if last or progress["steps"] - logged_at >= LOG_STEPS:
                self._write_log(ended[logged:])
                logged, logged_at = len(ended), progress["steps"]
                if last or time.monotonic() - self._reported > REPORT_SECONDS:
                    self._report_progress(ended)
                    ended, logged = [], 0

    def _means(self, ended: list[Row]) -> dict[str, float]:
        known = {name: [row[name] for row in ended if row.get(name) is not None] for name in self.setup.plan.metrics}
        return {name: float(np.mean(values)) for name, values in known.items() if values}

    def _write_log(self, ended: list[Row]) -> None:
        figures = {f"episode/{name}": x for name, x in self._means(ended).items()} | self.algorithm.figures()
        for name, value in figures.items():
            self._log.record(name, value)
        self._log.dump(self.progress["steps"])

    def _report_progress(self, ended: list[Row]) -> None:
        steps, means, self._reported = self.progress["steps"], self._means(ended), time.monotonic()
        pace = (self._reported - self._began[0]) / max(steps - self._began[1], 1)
        parts = [f"{min(steps, self.recipe.steps):,} of {self.recipe.steps:,} steps"]
        if means:
            parts.append(f"return {means['return']:.4g}")
            parts += [f"{name} {means[name]:.0%}" for name in ("success", "upright") if name in means]
            parts += [f"cost {means['cost']:.3g}"] * ("within_budget" in means or "budget" in self.recipe.options)
        left = datetime.timedelta(seconds=round(pace * max(self.recipe.steps - steps, 0)))
        self._report(", ".join([*parts, f"about {left} left"]))

    def _about(self) -> dict[str, Any]:
        setup, said = self.setup, f"{self.recipe.method} for {self.progress['steps']:,} steps"
        if self.recipe.start:
            said = f"{setup.unshifted.plan.source.name}, fine-tuned by {said}"
        if setup.weaknesses.shifts:
            said += f" against {', '.join(setup.weaknesses.shifts)}"
        return {"description": said, "training_seed": self.seed}

    def _checkpoint(self, out: Path) -> None:
        if self.algorithm.diverged():
            raise RunError("training diverged: a weight is NaN or infinite. Lower the learning rate")
        now = time.process_time()
        self.progress["cpu_seconds"], self._clock = round(self.progress["cpu_seconds"] + now - self._clock, 1), now
        save_checkpoint(out / STATE, self.algorithm.parts(), self.progress)
        if not self.done:
            self.algorithm.save(out, self._about())
            store.write_json(out / RECORD, self.record())
