"""What a metric is, and what it is computed from. The built-in ones are in `built_in.py`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NoReturn

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.seeds import generator
from robustrl_ros.metrics.intervals import CONFIDENCE, Estimate, mean_interval, widened

RESAMPLES = 400

Columns = Mapping[str, np.ndarray]
"""The numeric columns of `episodes.csv` for one condition, each of shape (episodes,)."""


class MissingEpisodes(KeyError):
    """A metric asked for a column or a condition that these results lack. Its argument says which."""


class LazyColumns(Mapping[str, np.ndarray]):
    """Columns that are worked out only when a metric asks for them, and are read-only."""

    def __init__(self, names: Sequence[str] | Columns, column: Callable[[str], np.ndarray], why: str = "") -> None:
        self._names, self._column, self._why = names, column, why
        self._known: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._names:
            raise MissingEpisodes(self._why or f"not every episode has a `{name}`")
        if name not in self._known:
            self._known[name] = self._column(name).view()
            self._known[name].flags.writeable = False
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _NoCurve(Mapping[float, Columns]):
    def _refuse(self, *_: object) -> NoReturn:
        raise MissingEpisodes("only `eval` runs the curve of budgets that it reads")

    __getitem__ = __iter__ = __len__ = _refuse


def _absent(why: str) -> Columns:
    return LazyColumns((), dict[str, np.ndarray]().__getitem__, why)


@dataclass(frozen=True)
class Outcome:
    """The episodes that a metric is computed from. Index i is the same seed in every condition.

    A metric that reads what the results lack, such as `floor` in a `run`, is left out of their summary.

    :ivar episodes: The condition that is scored: each numeric column of `episodes.csv`, in SI units.
    :ivar clean: The same with no shift and no defense. A `run` with defenses has it only with `defense_cost`.
    :ivar floor: The same under uniformly random actions. Only `eval` has it.
    :ivar curve: One attack and defense by budget, rising from 0 to the one being scored. Only `eval` has it.
    :ivar extremes: The lowest and highest value that a failure can give a column, where that is known.
    :ivar checkpoints: The number of training seeds. Each one's episodes follow the last one's.
    """

    episodes: Columns
    clean: Columns = field(default_factory=lambda: _absent("no episodes ran without defenses; set `defense_cost`"))
    floor: Columns = field(default_factory=lambda: _absent("only `eval` runs the random actions that it reads"))
    curve: Mapping[float, Columns] = field(default_factory=_NoCurve)
    extremes: Mapping[str, Sequence[float | None] | None] = field(default_factory=dict)
    checkpoints: int = 1

    @property
    def returns(self) -> np.ndarray:
        """The return of each of `episodes`."""
        return self.episodes["return"]

    @property
    def count(self) -> int:
        """The number of episodes in each condition."""
        return len(next(iter(self.episodes.values())))

    def mean_returns(self) -> tuple[np.ndarray, np.ndarray]:
        """The budgets of `curve`, and the mean return at each."""
        return np.array(list(self.curve)), np.array([columns["return"].mean() for columns in self.curve.values()])

    def normalised(self, value: float) -> float:
        """A return on the scale where random actions score 0 and the clean policy 1."""
        floor = self.floor["return"].mean()
        return float((value - floor) / (self.clean["return"].mean() - floor))

    def changed(self, change: Callable[[str, str, np.ndarray], np.ndarray]) -> Outcome:
        """With `change(part, column, values)` in place of each column. `part` is the name of the attribute."""

        def of(part: str, own: Columns) -> Columns:
            return LazyColumns(own, lambda name: change(part, name, own[name])) if own else own

        curve = self.curve
        if not isinstance(curve, _NoCurve):
            curve = {eps: of("episodes" if eps else "clean", own) for eps, own in curve.items()}
        parts = of("episodes", self.episodes), of("clean", self.clean), of("floor", self.floor)
        return Outcome(*parts, curve, self.extremes, self.checkpoints)

    def take(self, rows: np.ndarray) -> Outcome:
        """These episodes of every condition, by index."""
        return self.changed(lambda part, name, values: values[rows])

    def by_checkpoint(self) -> list[Outcome]:
        """The episodes of each training seed."""
        return [replace(self.take(rows), checkpoints=1) for rows in np.split(np.arange(self.count), self.checkpoints)]


class Metric:
    """A figure over the episodes of a condition. Write `compute`, and name the class with `register_metric`.

    It is then in the summary of `run`, `eval` and `sweep`, with a paired bootstrap interval, and `require` can name it.

    :ivar unit: Its SI unit, such as "s" or "m". A "ratio" is a share of the episodes, and is shown as a percentage.
    :ivar of_curve: Whether it is one figure for all the budgets of an `eval`, rather than one for each condition.
    :ivar needs_floor: Whether it reads `outcome.floor`, so that `require` can refuse it before a run that has none.
    :ivar min_episodes: With fewer episodes than this a bootstrap is too narrow, so it gets no interval and no verdict.
    :ivar column: Set this if it is just the mean of that column of `episodes.csv`, which has exact bounds.
    """

    unit: ClassVar[str] = ""
    of_curve: ClassVar[bool] = False
    needs_floor: ClassVar[bool] = False
    min_episodes: ClassVar[int] = 10
    column: ClassVar[str] = ""

    def compute(self, outcome: Outcome) -> float | None:
        """Work the figure out. This is called again for each resample of the episodes.

        :param outcome: The episodes of the condition, and of those that it is paired with.

        :return: A finite number in `unit`, or None where the figure has no meaning.
        """
        raise NotImplementedError

    def estimate(self, outcome: Outcome) -> Estimate:
        """The figure with its 95 % interval. Override it where a closed form is known.

        :param outcome: As for `compute`.
        """
        n, value = outcome.count, self.compute(outcome)
        if value is None:
            return {"mean": None, "low": None, "high": None, "n": n}
        if not math.isfinite(value):
            raise RunError(f"the metric {type(self).__name__} gave {value}; return None where it has no meaning")
        estimate: Estimate = {"mean": float(value), "low": None, "high": None, "n": n}
        if n >= self.min_episodes:
            random = generator(0, "bootstrap")
            values = self._each([outcome.take(random.integers(n, size=n)) for _ in range(RESAMPLES)])
            if np.isfinite(values).all():
                low, high = np.quantile(values, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
                estimate = widened({**estimate, "low": low, "high": high}, *self._over_checkpoints(outcome, CONFIDENCE))
        return estimate

    def _each(self, outcomes: Sequence[Outcome]) -> np.ndarray:
        """With NaN where it has no meaning."""
        with np.errstate(all="ignore"):
            return np.array([self.compute(outcome) for outcome in outcomes], dtype=float)

    def _over_checkpoints(self, outcome: Outcome, confidence: float) -> list[float | None]:
        """The ends of Student's interval over the training seeds, since resampling episodes leaves their spread out."""
        if outcome.checkpoints == 1:
            return []
        spread = mean_interval(self._each(outcome.by_checkpoint()).tolist(), confidence)
        return [spread["low"], spread["high"]]


METRICS: Registry[type[Metric]] = Registry("metric")
register_metric = METRICS.register
