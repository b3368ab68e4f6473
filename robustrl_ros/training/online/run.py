"""One training seed of a method that acts on the engine. A checkpoint waits until no episode is under way."""

from __future__ import annotations

import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.engine.loop import Loop, Row
from robustrl_ros.training.methods import METHODS
from robustrl_ros.training.online.experience import Experience, Inputs
from robustrl_ros.training.online.methods.base import Algorithm
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.outputs import START
from robustrl_ros.training.run import TrainingRun

LEAST_SHARE = 0.25  # of a rollout, below which an update would be mostly noise
LOG_STEPS = 2000  # at least, between points in the log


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


class OnlineRun(TrainingRun):
    recipe_type = OnlineRecipe

    def __init__(self, recipe: OnlineRecipe, seed: int) -> None:
        super().__init__(recipe, seed)
        kind = pkgutil.resolve_name(f"{__package__}.methods.{METHODS[recipe.method].algorithm}")
        self.algorithm: Algorithm = kind(recipe, seed)
        self.setup, self.steps, self.checkpoints = self.algorithm.setup, recipe.steps, recipe.checkpoints
        self.files, self.reads = self.algorithm.role.files, (recipe.start, recipe.policy)
        self.notes, self.attacks = self.setup.notes, self.algorithm.attacks

    def definition(self) -> dict[str, Any]:
        return self.setup.definition()

    def parts(self) -> dict[str, Any]:
        return self.algorithm.parts()

    def start(self, out: Path) -> None:
        self.algorithm.warm_start(out / START, self.report)

    def resume(self) -> None:
        for learner in self.algorithm.learners:
            learner.resume(self.progress["steps"])

    def advance(self, due: int, random: np.random.Generator) -> None:
        progress, algorithm, collector = self.progress, self.algorithm, Collector(self.algorithm, random)
        ended: list[Row] = []  # since the last line
        logged, logged_at, last = 0, progress["steps"], False
        while not last:
            left = self.steps - progress["steps"]
            count = algorithm.rollout if left >= 1.5 * algorithm.rollout else max(left, 2)
            experience = collector.collect(count, pause=progress["steps"] >= due)
            algorithm.learn(experience)
            progress["steps"] += len(experience)
            ended += experience.ended
            last = self.done or (progress["steps"] >= due and collector.idle)
            if last or progress["steps"] - logged_at >= LOG_STEPS:
                means = self._means(ended[logged:])
                self.log({f"episode/{name}": x for name, x in means.items()} | algorithm.figures())
                logged, logged_at = len(ended), progress["steps"]
                if last or self.line_is_due:
                    self.report_progress(*self._shown(self._means(ended)))
                    ended, logged = [], 0

    def _means(self, ended: list[Row]) -> dict[str, float]:
        known = {name: [row[name] for row in ended if row.get(name) is not None] for name in self.setup.plan.metrics}
        return {name: float(np.mean(values)) for name, values in known.items() if values}

    def _shown(self, means: dict[str, float]) -> list[str]:
        if not means:
            return []
        rates = [f"{name} {means[name]:.0%}" for name in ("success", "upright") if name in means]
        has_budget = "within_budget" in means or "budget" in self.recipe.options
        return [f"return {means['return']:.4g}", *rates, *[f"cost {means['cost']:.3g}"] * has_budget]

    def diverged(self) -> bool:
        return self.algorithm.diverged()

    def save(self, out: Path) -> None:
        setup, said = self.setup, f"{self.recipe.method} for {self.progress['steps']:,} steps"
        if self.recipe.start:
            said = f"{setup.unshifted.plan.source.name}, fine-tuned by {said}"
        if setup.weaknesses.shifts:
            said += f" against {', '.join(setup.weaknesses.shifts)}"
        self.algorithm.save(out, {"description": said, "training_seed": self.seed})
