"""A link's delay, jitter and loss, from when its messages were sampled and when they came. Memory does not grow."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustrl_ros.core.units import SECOND

BLOCK = 2048  # messages; within one, two clocks drift by next to nothing
PAUSE = SECOND  # a longer silence, if it is 20 periods too, is a stopped publisher
LEAST = 20  # messages from which anything is said
_EARLIEST = 0.01  # the quantile of lateness that is the fixed delay


@dataclass
class LinkFit:
    """Times in seconds. Lateness is `delay` and an exponential draw whose mean is `jitter`."""

    messages: int
    period: float
    delay: float | None  # None where the two ends share no clock
    jitter: float
    loss: float
    burst: float  # the mean length of a run of losses, in messages
    pauses: int
    mixed: bool = False  # the stamps are those of several publishers, so none of this holds


def period_of(gaps: np.ndarray) -> float:
    """The usual gap between samples, whose stamps may be uneven, and of which up to half may be lost."""
    usual = np.quantile(gaps, 0.4, method="lower")
    for _ in range(2):
        near = gaps[np.abs(gaps - usual) <= usual / 2]
        usual = near.mean() if len(near) else usual
    return float(usual)


def _interleaved(sampled: np.ndarray, period: float) -> bool:
    """Whether gaps that fit no one period repeat in a pattern, which neither losses nor late stamps make."""
    steps = np.diff(sampled) / period
    if (np.abs(steps - steps.round()) > 0.2).mean() < 0.15 or (steps.round() == 1).all():
        return False

    def spread(lag: int) -> float:
        spans = (sampled[lag:] - sampled[:-lag]) / period
        return float(np.quantile(np.abs(spans - np.median(spans)), 0.8))

    return any(spread(lag) < spread(1) / 4 for lag in range(2, min(64, len(sampled) // 8)))


class Timing:
    def __init__(self) -> None:
        self._rows: list[tuple[int, int, int]] = []
        self._blocks: list[tuple[int, float, float, float]] = []  # messages, period, least and mean lateness
        self._gaps = self._missing = self._runs = self._pauses = self._mixed = 0

    def add(self, sampled: int, lateness: int, number: int = -1) -> None:
        """`number` counts what the sender sent, where that is known. Otherwise losses show as gaps in `sampled`."""
        if self._rows and sampled < self._rows[-1][0] - PAUSE:  # the clock has started again
            self.split()
        self._rows.append((sampled, lateness, number))
        if len(self._rows) >= BLOCK:
            last = self._rows[-1]
            self.split()
            self._rows = [last]

    def split(self) -> None:
        """What comes next does not follow on from this."""
        rows, self._rows = np.array(self._rows, dtype=np.int64).reshape(-1, 3), []
        sampled, lateness, numbers = rows[np.unique(rows[:, 0], return_index=True)[1]].T
        if len(sampled) < 3:
            return
        gaps = np.diff(sampled)
        if numbers[0] >= 0:
            steps = np.maximum(np.diff(numbers), 1)
            period, paused = float(np.median(gaps / steps)), np.zeros(len(gaps), dtype=bool)
        else:
            period = period_of(gaps)
            steps, paused = np.round(gaps / period), gaps > max(PAUSE, 20 * period)
            self._mixed += len(gaps) * _interleaved(sampled, period)
        steps = steps[~paused]
        self._pauses, self._gaps = self._pauses + int(paused.sum()), self._gaps + len(steps)
        # A sample that was stamped late leaves a long gap and a short one, which cancel.
        self._missing += int(steps.sum()) - len(steps)
        self._runs += int((steps > 1).sum())
        least = np.quantile(lateness - lateness[0], _EARLIEST, method="lower")
        self._blocks.append(
            (len(gaps), period, float(least + lateness[0]), float((lateness - lateness[0]).mean() - least))
        )

    def fit(self, one_clock: bool) -> LinkFit | None:
        self.split()
        if self._gaps < LEAST:
            return None
        counts, periods, leasts, excesses = np.array(self._blocks).T
        missing, order = max(self._missing, 0), np.argsort(leasts)
        delay = float(leasts[order][np.searchsorted(np.cumsum(counts[order]), counts.sum() / 2)] / SECOND)
        return LinkFit(
            messages=self._gaps + 1,
            period=float(np.average(periods, weights=counts) / SECOND),
            delay=max(delay, 0.0) if one_clock and -1e-3 < delay < 10 else None,
            jitter=max(float(np.average(excesses, weights=counts) / SECOND), 0.0),
            loss=missing / (missing + self._gaps),
            burst=missing / max(self._runs, 1),
            pauses=self._pauses,
            mixed=self._mixed > self._gaps / 2,
        )


def without_overtaking(seen: LinkFit, grain: float, lockstep: bool) -> None:
    """A disruptor never sends a message that a later one has overtaken, so its jitter shows as less, and as loss.

    This finds the jitter and loss that show as `seen`, by trying them on that rule. `grain` is that of its delays.
    """
    if seen.jitter < grain / 4:
        return
    late, rounding, lucky = np.random.default_rng(0).random((3, 50_000))
    jitter, loss, sent = seen.jitter, seen.loss, np.arange(len(late))
    for _ in range(40):
        extra = np.floor(-np.log1p(-late) * jitter / grain + rounding) * grain
        steps = sent + (extra + (seen.delay or 0.0)) / seen.period + 1e-6
        arrival = np.where(lucky >= loss, np.floor(steps) if lockstep else steps, np.inf)
        later = np.append(np.minimum.accumulate(arrival[::-1])[::-1][1:], np.inf)
        came = np.isfinite(arrival) & (arrival < later if lockstep else arrival <= later + 1e-6)
        shown = came.mean()
        jitter = min(jitter * seen.jitter / max(extra[came].mean(), 1e-9), 20 * seen.jitter)
        loss = min(max(1 - (1 - loss) * (1 - seen.loss) / shown, 0.0), 0.99)
    if shown > 1 - seen.loss - 0.02:  # otherwise more came than that rule lets through: the link keeps its order
        seen.burst *= (1 - seen.loss) / (1 - loss)
        seen.jitter, seen.loss = jitter, loss
