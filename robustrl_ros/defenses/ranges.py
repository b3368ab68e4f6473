"""Defenses that hold each value to a range, or to a few levels within it."""

from __future__ import annotations

import numpy as np
from pydantic import Field

from robustrl_ros.core.arrays import Array, namespace
from robustrl_ros.defenses.base import register_defense
from robustrl_ros.defenses.calibration import RangeDefense


@register_defense("normalize_clip")
class NormalizeClip(RangeDefense):
    """Clip to the environment's bounds, or where it has none, to the clean range widened by `margin` of itself."""

    uses_bounds = True

    margin: float = Field(0.25, ge=0, le=1000)
    rescale: bool = False  # hand on the values in [-1, 1], for a policy that was trained on them

    def span(self, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = super().span(clean)
        return low - self.margin * (high - low), high + self.margin * (high - low)

    def limit(self, x: Array, low: Array, high: Array) -> Array:
        clipped = super().limit(x, low, high)
        return 2 * (clipped - low) / (high - low) - 1 if self.rescale else clipped


@register_defense("outlier_clip")
class OutlierClip(RangeDefense):
    """Clip to `k` median absolute deviations about the clean median, widened to hold `coverage` of clean values."""

    k: float = Field(4.0, gt=0, le=1e6)
    coverage: float = Field(1.0, ge=0, le=1)
    margin: float = Field(0.25, ge=0, le=1000)  # of that range, since a new episode can start outside it

    def span(self, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # Deviations alone would cut off whatever is brief: a lander's whole descent, or a foot's contact.
        median = np.median(clean, axis=0)
        reach = self.k * np.median(np.abs(clean - median), axis=0)
        low, high = np.quantile(clean, [(1 - self.coverage) / 2, (1 + self.coverage) / 2], axis=0)
        spare = self.margin * (high - low)
        return np.minimum(median - reach, low - spare), np.maximum(median + reach, high + spare)


@register_defense("feature_squeeze")
class FeatureSqueeze(RangeDefense):
    """Round to 2**`bits` levels, evenly spread over the clean range."""

    bits: int = Field(4, ge=1, le=23)

    def limit(self, x: Array, low: Array, high: Array) -> Array:
        step = (high - low) / (2**self.bits - 1)
        return low + step * namespace(x).round((super().limit(x, low, high) - low) / step)
