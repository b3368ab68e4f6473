"""A scenario's `require`: thresholds on its metrics."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.units import parse
from robustrl_ros.evaluation.statistics import CONFIDENCE, Estimate

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


@dataclass(frozen=True)
class Threshold:
    comparison: str
    value: float

    @classmethod
    def read(cls, typed: object, unit: str) -> Threshold:
        match = re.fullmatch(r"\s*([<>]=?)(.*)", str(typed).replace("≥", ">=").replace("≤", "<="))
        if not match:
            raise InputError(f'expected a comparison in quotes, such as ">= 0.95", not {typed!r}')
        threshold = cls(match[1], parse(match[2], unit).value)
        if unit == "ratio" and not 0 <= threshold.value <= 1:
            raise InputError(f"a rate lies between 0 and 1, not {threshold.value:g}; for a percentage, add %")
        return threshold

    def holds(self, value: float | None) -> bool:
        return value is not None and bool(_COMPARISONS[self.comparison](value, self.value))

    def worse(self, low: float | None, high: float | None) -> float | None:
        return low if self.comparison.startswith(">") else high


def judge(
    manifest: Mapping[str, Any], condition: str, estimator: Callable[[str, float], Estimate], confidence: float | None
) -> list[dict[str, Any]]:
    """The verdicts on one condition. `estimator` takes a column of `episodes.csv`, and a confidence."""
    verdicts = []
    for metric, (comparison, value) in manifest["require"].items():
        threshold = Threshold(comparison, value)
        estimate = estimator("success" if metric == "success_rate" else metric, confidence or CONFIDENCE)
        tested = threshold.worse(estimate["low"], estimate["high"]) if confidence else estimate["mean"]
        verdicts.append(
            {
                "metric": metric,
                "condition": condition,
                "comparison": comparison,
                "threshold": value,
                "estimate": estimate,
                "confidence": confidence,
                "met": manifest["status"] == "done" and threshold.holds(tested),
            }
        )
    return verdicts
