"""The figures and sentences that the closing table and the page share."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from robustrl_ros.core.units import show

Json = Mapping[str, Any]


def number(value: float, unit: str, sign: str = "") -> str:
    if unit == "ratio":
        return (
            f"{100 * value:{sign}.0f}" if abs(100 * value - round(100 * value)) < 1e-9 else f"{100 * value:{sign}.1f}"
        )
    value = value * 1e3 if unit == "s" else value
    decimals = min(max(2 - math.floor(math.log10(abs(value))), 0), 4) if value else 0
    return f"{value:{sign}.{decimals}f}"


def interval(estimate: Json, unit: str, sign: str = "") -> str:
    if estimate["mean"] is None:
        return "missing"
    mean = number(estimate["mean"], unit, sign)
    if estimate["low"] is None or estimate["high"] - estimate["low"] < 1e-12:
        return mean
    if unit == "ratio":
        return f"{mean} [{100 * estimate['low']:{sign}.0f}, {100 * estimate['high']:{sign}.0f}]"
    decimals = len(mean.partition(".")[2])
    return f"{mean} ± {(estimate['high'] - estimate['mean']) * (1e3 if unit == 's' else 1):.{decimals}f}"


def heading(metric: str, unit: str) -> str:
    shown = {"ratio": "%", "s": "ms"}.get(unit, unit)
    return metric.replace("_", " ") + (f" ({shown})" if shown else "")


def is_clear(change: Json) -> bool:
    """Whether a paired change's interval leaves out zero."""
    return change["low"] is not None and (change["low"] > 1e-12 or change["high"] < -1e-12)


def doses(manifest: Json, summary: Json) -> list[tuple[str, str, str]]:
    """For each shift: its label, the severity asked for, and the mean dose delivered."""
    readings = summary["conditions"].get("shifted", {}).get("readings", {})
    rows = []
    for label, shift in manifest["shifts"].items():
        (low, high), unit, schedule = shift["range"], shift["unit"], shift["spec"].get("schedule")
        asked = show(low, unit) + (f" to {show(high, unit)}" if high != low else "")
        picked = [np.ravel(shift["spec"][key]).tolist() for key in ("joints", "bodies") if shift["spec"].get(key)]
        asked += "".join(f" on {', '.join(map(str, names))}" for names in picked)
        dose = readings.get(f"dose_{label}")
        rows.append(
            (
                label,
                asked + (f", {schedule['name']}" if schedule else ""),
                show(dose["mean"], unit) if dose else "missing",
            )
        )
    return rows


def verdicts(summary: Json) -> list[tuple[bool, str]]:
    lines = []
    for verdict in summary["require"]:
        unit = summary["units"][verdict["metric"]]
        tested = f", by the worse end of its {verdict['confidence']:.0%} interval" if verdict["confidence"] else ""
        asked = f"{heading(verdict['metric'], unit)} {verdict['comparison']} {number(verdict['threshold'], unit)}"
        outcome = "met" if verdict["met"] else "NOT MET" if summary["status"] == "done" else "not judged"
        lines.append((verdict["met"], f"require {asked}: {outcome}, at {interval(verdict['estimate'], unit)}{tested}"))
    return lines


def remarks(manifest: Json, summary: Json) -> list[str]:
    changes = [
        f"{change['shift']} was set to {change['severity']} at step {change['step']} of episode {change['episode']}"
        for change in manifest["severity_changes"]
    ]
    late = max(own["readings"].get("overruns", {"mean": 0})["mean"] for own in summary["conditions"].values())
    if late > 0.01:
        changes.append(
            f"the simulator fell behind the wall clock in {late:.0%} of steps: this machine's load is in these results"
        )
    return [*manifest["notes"], *(f"left out {reason}" for reason in manifest["left_out"]), *changes]


def figure(estimate: Json | None, unit: str = "", sign: str = "") -> str:
    """An estimate that may have no meaning."""
    return interval(estimate, unit, sign) if estimate else "n/a"


def ends(estimate: Json) -> str:
    """A bootstrap interval need not lie evenly about its estimate, so it is given by its ends."""
    if estimate["low"] is None or estimate["high"] - estimate["low"] < 1e-12:
        return interval(estimate, "")
    decimals = len(number(max(abs(estimate["low"]), abs(estimate["high"]), 1), "").partition(".")[2])
    decimals += max(abs(estimate["low"]), abs(estimate["high"])) < 0.1
    return "{:.{d}f} [{:.{d}f}, {:.{d}f}]".format(*(estimate[key] for key in ("mean", "low", "high")), d=decimals)


def count(amount: int, thing: str) -> str:
    return f"{amount:,} {thing}{'s' * (amount != 1)}"


def some(lines: list[str], most: int) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"and {len(lines) - most:,} more"]


def check(found: Json) -> str:
    return f"{found['name']}: {found['found']}" + f" (the limit is {found['limit']})" * bool(found["limit"])
