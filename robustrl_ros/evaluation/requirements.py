"""A scenario's `require`: thresholds on its metrics."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.units import parse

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
