"""One training seed: its checkpoints, its record and its log.

The random numbers are seeded anew after each checkpoint. So a run that was killed and resumed ends with the same
weights as one that was not. torch loads only when a run is built, so that a wrong recipe is refused at once.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.files import note_growing
from robustrl_ros.core.seeds import generator
from robustrl_ros.results import store
from robustrl_ros.training.outputs import EVENTS, LOGS, RECORD, RECORD_FORMAT, STATE
from robustrl_ros.training.recipe import Recipe

REPORT_SECONDS = 30.0  # at least, between lines


class TrainingRun:
    """A subclass checks its recipe when it is built, and raises `InputError` for whatever is wrong with it."""

    recipe_type: ClassVar[type[Recipe]]
    unit: ClassVar[str] = "steps"  # what `steps` counts

    steps: int  # in all
    checkpoints: int  # at most
    files: Sequence[str]  # that `save` writes
    reads: Sequence[str | None] = ()  # the policies that it starts from, imitates or attacks
    notes: Sequence[str] = ()  # what it assumes or leaves out
    attacks = False  # it makes an attacker, not a policy

    def __init__(self, recipe: Any, seed: int) -> None:
        import torch
        from stable_baselines3.common.utils import set_random_seed

        torch.set_num_threads(1)
        torch.distributions.Distribution.set_default_validate_args(False)  # a fifth of an update's time
        set_random_seed(seed)  # torch's layers and Stable-Baselines3 draw from the global generators
        self.recipe, self.seed = recipe, seed
        self.progress: dict[str, Any] = {"steps": 0, "cpu_seconds": 0.0}

    def definition(self) -> dict[str, Any]:
        """All that it depends on, but its seed. It names no path, so that it resumes wherever its folder is."""
        raise NotImplementedError

    def parts(self) -> dict[str, Any]:
        """All that a checkpoint holds, besides `progress`."""
        raise NotImplementedError

    def start(self, out: Path) -> None:
        """Whatever comes before the first step, and takes time."""

    def resume(self) -> None:
        """Its parts and its progress have just been loaded."""

    def advance(self, due: int, random: np.random.Generator) -> None:
        """Train until `progress["steps"]` is at least `due`."""
        raise NotImplementedError

    def diverged(self) -> bool:
        raise NotImplementedError

    def save(self, out: Path) -> None:
        """Write the policy or the attacker as it is now."""
        raise NotImplementedError

    @property
    def done(self) -> bool:
        return bool(self.progress["steps"] >= self.steps)

    def record(self) -> dict[str, Any]:
        status = "done" if self.done else "running"
        stated = {"definition": self.definition(), "versions": store.versions()}
        return {"format": RECORD_FORMAT, "status": status, "seed": self.seed, **self.progress, **stated}

    def train(self, out: Path, report: Callable[[str], None]) -> None:
        from stable_baselines3.common.utils import set_random_seed

        from robustrl_ros.training.checkpoint import load_checkpoint

        self.out, self.report, self._clock = out, report, time.process_time()
        if (out / STATE).exists():
            self.progress = load_checkpoint(out / STATE, self.parts())
            self.resume()
            report(f"resuming at step {self.progress['steps']:,}")
        else:
            store.write_json(out / RECORD, self.record())
            self.start(out)
            self._checkpoint(out)
        self._began, self._reported = (time.monotonic(), self.progress["steps"]), time.monotonic()
        each = math.ceil(self.steps / self.checkpoints)
        with contextlib.ExitStack() as self._closing:
            while not self.done:
                random = generator(self.seed, f"from step {self.progress['steps']}")
                set_random_seed(int(random.integers(2**31)))
                self.advance(min((self.progress["steps"] // each + 1) * each, self.steps), random)
                self._checkpoint(out)
        self.save(out)
        store.write_json(out / RECORD, self.record())
        (out / STATE).unlink()

    @functools.cached_property
    def _log(self) -> Any:
        """A run that logs nothing has no need of TensorBoard."""
        from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

        note_growing(self.out / EVENTS)
        log = Logger(None, [TensorBoardOutputFormat(str(self.out / LOGS))])
        return self._closing.enter_context(contextlib.closing(log))

    def log(self, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            self._log.record(name, value)
        self._log.dump(self.progress["steps"])

    @property
    def line_is_due(self) -> bool:
        return time.monotonic() - self._reported > REPORT_SECONDS

    def report_progress(self, *figures: str) -> None:
        steps, self._reported = self.progress["steps"], time.monotonic()
        pace = (self._reported - self._began[0]) / max(steps - self._began[1], 1)
        left = datetime.timedelta(seconds=round(pace * max(self.steps - steps, 0)))
        done = f"{min(steps, self.steps):,} of {self.steps:,} {self.unit}"
        self.report(", ".join([done, *figures, f"about {left} left"]))

    def _checkpoint(self, out: Path) -> None:
        from robustrl_ros.training.checkpoint import save_checkpoint

        if self.diverged():
            raise RunError("training diverged: a weight is NaN or infinite. Lower the learning rate")
        now = time.process_time()
        self.progress["cpu_seconds"], self._clock = round(self.progress["cpu_seconds"] + now - self._clock, 1), now
        save_checkpoint(out / STATE, self.parts(), self.progress)
        if not self.done:
            self.save(out)
            store.write_json(out / RECORD, self.record())
