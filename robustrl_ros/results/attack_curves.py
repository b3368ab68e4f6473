"""From the episodes of `robustrl eval` to its `summary.json`."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.random_agent import FLOOR
from robustrl_ros.metrics.base import METRICS, Columns, Outcome, clearly_positive, estimate_all
from robustrl_ros.metrics.intervals import CONFIDENCE, change_span, mean_interval, rate_change_interval
from robustrl_ros.studies.eval.grid import CLEAN, NONE, Cell


def summarise_attacks(
    manifest: Mapping[str, Any], cells: Sequence[Cell], rows: Sequence[Row], latencies: Mapping[str, Any]
) -> dict[str, Any]:
    """Only conditions with all of their episodes count, so every figure is over the same seeds."""
    grouped = {name: list(own) for name, own in itertools.groupby(rows, lambda row: row["condition"])}
    data = {name: _columns(own) for name, own in grouped.items() if len(own) == len(manifest["seeds"])}
    cells = [cell for cell in cells if cell.name in data and FLOOR in data]
    conditions: dict[str, Any] = {}
    extremes = manifest.get("extremes", {})
    curves: dict[tuple[str, str], dict[float, str]] = {}
    for cell in cells:
        points = {0.0: cell.name}
        if cell.epsilon:
            points = curves.setdefault((cell.attack, cell.defense), {0.0: cell.twin})
            points[cell.epsilon] = cell.name
        own, twin = data[cell.name], data[cell.twin]
        conditions[cell.name] = {
            "attack": cell.attack,
            "defense": cell.defense,
            "epsilon": cell.epsilon,
            "episodes": len(own["return"]),
            "metrics": estimate_all(_outcome(points, data, extremes), of_curve=False),
            "readings": {name: mean_interval(own[name].tolist()) for name in manifest["readings"] if name in own},
        }
        if cell.name != CLEAN:
            conditions[cell.name]["twin"] = cell.twin
            unseen = change_span(own["return"], twin["return"], extremes.get("return"))
            successes = (own["success"] - twin["success"]).tolist() if "success" in own.keys() & twin.keys() else []
            conditions[cell.name]["change"] = {
                "mean_return": mean_interval((own["return"] - twin["return"]).tolist(), unseen=unseen),
                "success_rate": rate_change_interval(successes),
            }
    whole = {key: points for key, points in curves.items() if len(points) == len(manifest["eval"]["eps"])}
    return {
        "format": manifest["format"],
        "status": manifest["status"],
        "reason": manifest["reason"],
        "confidence": CONFIDENCE,
        "units": {name: metric.unit for name, metric in METRICS.items()},
        "conditions": conditions,
        "curves": [
            {
                "attack": attack,
                "defense": defense,
                "conditions": list(points.values()),
                "metrics": estimate_all(_outcome(points, data, extremes), of_curve=True),
            }
            for (attack, defense), points in whole.items()
        ],
        "defenses": {
            cell.defense: {"condition": cell.name, "latency": latencies[cell.defense]}
            for cell in cells
            if cell.defense != NONE and not cell.epsilon and cell.defense in latencies
        },
        "notes": [*manifest["notes"], *(_warnings(curves, data) if cells else ())],
    }


def _columns(rows: Sequence[Row]) -> Columns:
    columns = {}
    if any(row["success"] is not None for row in rows):  # some environments report only a success
        rows = [row | {"success": row["success"] or 0} for row in rows]
    for name in rows[0]:
        if all(isinstance(row[name], int | float) for row in rows):
            columns[name] = np.array([row[name] for row in rows], dtype=float)
            columns[name].flags.writeable = False
    return columns


def _outcome(points: Mapping[float, str], data: Mapping[str, Columns], extremes: Mapping[str, Any]) -> Outcome:
    return Outcome({epsilon: data[name] for epsilon, name in points.items()}, data[CLEAN], data[FLOOR], extremes)


def _warnings(curves: Mapping[tuple[str, str], Mapping[float, str]], data: Mapping[str, Columns]) -> list[str]:
    warnings = []
    if not clearly_positive(data[CLEAN]["return"] - data[FLOOR]["return"]):
        warnings.append("these episodes do not show the policy beating random actions, so nothing is normalised")
    for (attack, defense), points in curves.items():
        names = list(points.values())[1:]
        for less, more in itertools.pairwise(names if attack != "random" else ()):
            if clearly_positive(data[more]["return"] - data[less]["return"]):
                warnings.append(f"warning: gradients may be masked: {more} does less harm than {less}")
        for epsilon, control in list(curves.get(("random", defense), {}).items())[1:]:
            if epsilon in points and clearly_positive(data[points[epsilon]]["return"] - data[control]["return"]):
                warnings.append(f"warning: {points[epsilon]} does less harm than {control}, so it shows nothing")
    return warnings
