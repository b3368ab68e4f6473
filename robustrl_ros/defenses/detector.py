"""A detector of inputs that do not follow from the ones before them."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from robustrl_ros.core import rotations
from robustrl_ros.core.arrays import Array, like, namespace, per_row
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.defenses.base import Defense, register_defense
from robustrl_ros.defenses.calibration import clean_episodes


@register_defense("adversarial_detector")
class Detector(Defense):
    """Flag a frame whose change is a surprise after the last `window`, and hand on the last accepted one instead.

    Each element's change is predicted from its last `window` changes, by a fit to clean episodes. The score is the
    mean of log(1 + z²) over the elements, where z is the miss over its clean median: a footfall moves a few
    elements a long way and scores low, while an attack moves them all. It cannot latch, since flagged frames enter
    the window too, and a frame is accepted after `max_hold` replacements in a row.
    """

    reports = ("alarm_rate",)

    window: int = Field(3, ge=1, le=100)
    false_alarms: float = Field(0.01, gt=0, lt=1)  # the share of clean frames that it flags
    max_hold: int = Field(2, ge=0, le=1000)  # 0 only counts alarms

    _weights: np.ndarray  # (window, elements)
    _typical: np.ndarray
    _threshold: float

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        spans = []
        for episode in zip(*(clean_episodes(setup, name) for name in self._targets), strict=True):
            if len(episode[0]) > self.window + 1:
                changes = self._change([x[:-1] for x in episode], [x[1:] for x in episode])
                spans.append(np.lib.stride_tricks.sliding_window_view(changes, self.window + 1, axis=0))
        if sum(map(len, spans)) < 1 / self.false_alarms:
            raise InputError(
                f"the clean episodes give {sum(map(len, spans))} frames after a window of {self.window}, too few "
                f"to set a false-alarm rate of {self.false_alarms:g}; lengthen the episodes or raise it"
            )
        clean = np.concatenate(spans).transpose(0, 2, 1)
        past, change = clean[:, :-1], clean[:, -1]
        fits = [np.linalg.lstsq(past[..., i], change[:, i], rcond=None)[0] for i in range(change.shape[1])]
        self._weights = np.stack(fits, axis=1)
        miss = np.abs(change - (past * self._weights).sum(axis=1))
        # A switch, such as a leg's contact, has a median miss of nothing.
        self._typical = np.maximum(np.median(miss, axis=0), np.maximum(0.1 * miss.mean(axis=0), 1e-6))
        self._threshold = float(np.quantile(self._score(past, change), 1 - self.false_alarms))

    def _change(self, before: list[Array], after: list[Array]) -> Array:
        parts = [
            rotations.between(a, b) if signal.kind == "orientation" else (b - a).reshape(len(a), -1)
            for a, b, signal in zip(before, after, self._targets.values(), strict=True)
        ]
        return namespace(parts[0]).concatenate(parts, axis=1)

    def _score(self, past: Array, change: Array) -> Array:
        z = (change - (past * like(self._weights, past)).sum(axis=1)) / like(self._typical, change)
        return namespace(z).log1p(z * z).mean(axis=1)

    def apply(self, frame: Frame, context: Context) -> Frame:
        state, now = context.state, {name: frame.signals[name] for name in self._targets}
        first, handed = next(iter(now.values())), now
        xp = namespace(first)
        if "last" in state:
            change = self._change([state["last"][name] for name in now], list(now.values()))
            past = state.get("changes", change[:, None][:, :0])
            if past.shape[1] == self.window:
                flagged = self._score(past, change) > self._threshold
                context.record("alarm_rate", np.asarray(flagged))
                replaced = flagged & (state["held"] < self.max_hold)
                state["held"] = (state["held"] + 1) * replaced
                handed = {name: xp.where(per_row(replaced, x), state["accepted"][name], x) for name, x in now.items()}
            state["changes"] = xp.concatenate([past, change[:, None]], axis=1)[:, -self.window :]
        else:
            state["held"] = like(np.zeros(len(first)), first)
        state["last"], state["accepted"] = dict(now), dict(handed)
        return frame.with_signals(handed)
