"""Filters over a window of recent frames."""

from __future__ import annotations

from pydantic import Field

from robustrl_ros.core.arrays import Array, namespace
from robustrl_ros.core.stage import Context
from robustrl_ros.core.state import State
from robustrl_ros.defenses.base import Defense, register_defense


@register_defense("smoothing")
class Smoothing(Defense):
    """The mean of the last `window` frames, or of as many as the episode has had."""

    window: int = Field(3, ge=1, le=1000)

    def recent(self, x: Array, state: State) -> Array:
        """The window, of shape (batch, frames, ...), oldest first."""
        frames = namespace(x).concatenate([state["window"], x[:, None]], axis=1) if "window" in state else x[:, None]
        state["window"] = frames[:, -self.window :]
        return state["window"]

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        return self.recent(x, state).mean(axis=1)


@register_defense("median_smoothing")
class MedianSmoothing(Smoothing):
    """The median of the last `window` frames, or of as many as the episode has had."""

    window: int = Field(5, ge=1, le=1000)

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        # torch's median takes the lower of two middle values, where NumPy's takes their mean.
        return namespace(x).quantile(self.recent(x, state), 0.5, axis=1)
