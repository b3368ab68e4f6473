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
    low, middle, high = (estimate[key] * (1e3 if unit == "s" else 1) for key in ("low", "mean", "high"))
    decimals = len(number(max(abs(low), abs(high)), "").partition(".")[2])
    if math.isclose(middle - low, high - middle, rel_tol=1e-6):
        return f"{middle:{sign}.{decimals}f} ± {high - middle:.{decimals}f}"
    return "{:{f}} [{:{f}}, {:{f}}]".format(middle, low, high, f=f"{sign}.{decimals}f")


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
        asked = f"{heading(verdict['metric'], unit)} {verdict['comparison']} {number(verdict['threshold'], unit)}"
        at = f", at {interval(verdict['estimate'], unit)}" * (verdict["estimate"]["mean"] is not None)
        if "outcome" not in verdict:  # format 1
            said = "met" if verdict["met"] else "NOT MET" if summary["status"] == "done" else "not judged"
            lines.append((verdict["met"], f"require {asked}: {said}{at}"))
        elif verdict["every_episode"]:
            lines.append((verdict["met"], f"require {asked}: {outcome(verdict)}. {_every(verdict)}"))
        else:
            lines.append((verdict["met"], f"require {asked}: {outcome(verdict)}{at}. {evidence(verdict, unit)}"))
    return lines


def outcome(verdict: Json) -> str:
    return str(verdict["outcome"] if verdict["met"] else verdict["outcome"].upper())


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:]}." if clause else ""


def evidence(verdict: Json, unit: str, sign: str = "") -> str:
    if verdict["bound"] is None:
        return sentence(verdict["reason"])
    least = verdict["comparison"].startswith(">") != (verdict["outcome"] == "not met")
    bound = f"at {'least' if least else 'most'} {number(verdict['bound'], unit, sign)}"
    return f"With {100 * verdict['confidence']:g}% confidence it is {bound}. {sentence(verdict['reason'])}".strip()


def _every(verdict: Json) -> str:
    if verdict["bound"] is None:
        return sentence(verdict["reason"])
    kept = f"All {count(verdict['estimate']['n'], 'episode')} keep it, which shows that {verdict['bound']:.0%} would."
    return f"{kept} {sentence(verdict['reason'])}".strip()


def assumed(manifest: Json) -> list[str]:
    return [f"Assumed: {line}" for line in manifest.get("assumptions", ())]


def suspicions(manifest: Json) -> list[str]:
    return [f"The policy's card may be wrong: {line}" for line in manifest.get("unlike_training", ())]


def _fails(policy: str, metrics: Json, metric: str) -> str:
    rate = next((own for name in (metric, "upright") if (own := metrics.get(name)) and own["n"]), None)
    if not rate or rate["mean"] > 0.5 or policy == "expert":
        return ""
    failures = round((1 - rate["mean"]) * rate["n"])
    how = ""
    if (metrics.get("upright", {}).get("mean") or 0) > 0.5 and "tracking_error" in metrics:
        how = " It stays up, but does not follow the command."
    elif (metrics.get("reflex", {}).get("mean") or 0) >= 0.5:
        how = " It would trip the arm's reflex."
    what, where = (
        ("card or its code", "") if ":" in policy else ("card", "its order, scales, gains and normaliser, and ")
    )
    return (
        f"{policy} fails {failures} of {count(rate['n'], 'episode')} with no shift at all, so its {what} may be "
        f"wrong.{how} Check {where}that it can do this task, before you take it to be fragile."
    )


def first_words(manifest: Json, nominal: Mapping[str, Json]) -> list[str]:
    """What must be read before any figure. `nominal` has each policy's condition without shifts."""
    metric = "upright" if manifest.get("definition", {}).get("metric") == "upright" else "success_rate"
    lines = [line for policy, own in nominal.items() if (line := _fails(policy, own["metrics"], metric))]
    lines = [*some(lines, 4), *suspicions(manifest)]
    if manifest["format"] == 1:
        lines.append(
            "These results are of format 1. Success there means that a G1 stayed up, allows an arm its reflexes, and "
            "is never missing; a requirement was judged on the mean, unless it had a `require_confidence`."
        )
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
    if finished := sum(own["episodes"] - own.get("counted", own["episodes"]) for own in summary["conditions"].values()):
        changes.append(
            f"the figures leave out {count(finished, 'episode')} that finished: failures finish first, so they might "
            "be biased. episodes.csv has them"
        )
    return [
        *manifest["notes"],
        *assumed(manifest),
        *(f"left out {reason}" for reason in manifest["left_out"]),
        *changes,
    ]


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
    needs = f"; it needs {found['needs']:,} episodes" if found.get("needs") else ""
    return f"{found['name']}: {found['found']}{needs}" + f" (the limit is {found['limit']})" * bool(found["limit"])
