"""The figures and sentences that the terminal and the page share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from robustrl_ros.metrics.requirements import NOT_MET, RESAMPLED, Verdict
from robustrl_ros.results.summary import Check, Summary

Json = Mapping[str, Any]
FEW = 5  # episodes, below which an interval far wider than its figure says nothing


def number(value: float, unit: str, sign: str = "") -> str:
    if unit == "ratio":
        return (
            f"{100 * value:{sign}.0f}" if abs(100 * value - round(100 * value)) < 1e-9 else f"{100 * value:{sign}.1f}"
        )
    value = value * 1e3 if unit == "s" else value
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 4) if value else 0
    return f"{value:{sign}.{decimals}f}"


def interval(estimate: Json | None, unit: str, sign: str = "") -> str:
    if not estimate or estimate["mean"] is None:
        return "missing"
    mean = number(estimate["mean"], unit, sign)
    if estimate["low"] is None or estimate["high"] - estimate["low"] < 1e-12:
        return mean
    if unit == "ratio":
        return f"{mean} [{100 * estimate['low']:{sign}.0f}, {100 * estimate['high']:{sign}.0f}]"
    if estimate["n"] < FEW and estimate["high"] - estimate["low"] > 4 * abs(estimate["mean"]):
        return f"{mean} (too few episodes)"
    low, middle, high = (estimate[key] * (1e3 if unit == "s" else 1) for key in ("low", "mean", "high"))
    decimals = len(number(max(abs(low), abs(high)), "").partition(".")[2])
    if math.isclose(middle - low, high - middle, rel_tol=1e-6):
        return f"{middle:{sign}.{decimals}f} ± {high - middle:.{decimals}f}"
    return "{:{f}} [{:{f}}, {:{f}}]".format(middle, low, high, f=f"{sign}.{decimals}f")


def heading(metric: str, unit: str) -> str:
    shown = {"ratio": "%", "s": "ms"}.get(unit, unit)
    return metric.replace("_", " ") + (f" ({shown})" if shown else "")


def verdicts(summary: Summary) -> list[tuple[bool, str]]:
    return [
        (verdict.met, _verdict(verdict, summary.units[verdict.metric], summary.status)) for verdict in summary.require
    ]


def _verdict(verdict: Verdict, unit: str, status: str) -> str:
    asked = f"require {heading(verdict.metric, unit)} {verdict.comparison} {number(verdict.threshold, unit)}"
    estimate = dict(verdict.estimate) | ({"low": None} if verdict.method == RESAMPLED else {})  # its own bound is wider
    at = f", at {interval(estimate, unit)}" * (estimate["mean"] is not None)
    if verdict.outcome is None:  # format 1
        return f"{asked}: {'met' if verdict.met else 'NOT MET' if status == 'done' else 'not judged'}{at}"
    outcome = verdict.outcome if verdict.met else verdict.outcome.upper()
    if not verdict.every_episode:
        return f"{asked}: {outcome}{at}. {evidence(verdict, unit)}"
    kept = (
        verdict.bound
        and f"All {count(verdict.estimate['n'], 'episode')} keep it, which shows that {verdict.bound:.0%} would. "
    )
    return f"{asked}: {outcome}. {kept or ''}{sentence(verdict.reason)}".strip()


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}." if clause else ""


def evidence(verdict: Verdict, unit: str, sign: str = "") -> str:
    if verdict.bound is None or verdict.confidence is None:
        return sentence(verdict.reason)
    least = verdict.comparison.startswith(">") != (verdict.outcome == NOT_MET)
    bound = f"at {'least' if least else 'most'} {number(verdict.bound, unit, sign)}"
    how = ", by resampling" * (verdict.method == RESAMPLED)
    return f"With {100 * verdict.confidence:g}% confidence it is {bound}{how}. {sentence(verdict.reason)}".strip()


def figure(estimate: Json | None, unit: str = "", sign: str = "") -> str:
    """An estimate that may have no meaning."""
    return interval(estimate, unit, sign) if estimate and estimate["mean"] is not None else "n/a"


def count(amount: int, thing: str) -> str:
    return f"{amount:,} {thing}{'s' * (amount != 1)}"


def some(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"and {len(lines) - most:,} more"]


def check(found: Check) -> str:
    needs = f"; it needs {found.needs:,} episodes" if found.needs else ""
    return f"{found.name}: {found.found}{needs}" + f" (the limit is {found.limit})" * bool(found.limit)
