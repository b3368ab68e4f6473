"""A sweep's own part of `summary.json`: RobustRLlib's scores, and where each policy breaks."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from robustrl_ros.metrics import bootstrap
from robustrl_ros.metrics.built_in import cvar
from robustrl_ros.metrics.episodes import RATES, Table
from robustrl_ros.metrics.intervals import (
    Estimate,
    mean_interval,
    unit_means,
    widened,
    with_unseen_failures,
)
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.manifest import NOMINAL, NONE, Manifest
from robustrl_ros.results.summary import ConditionSummary, Summary
from robustrl_ros.studies.sweep.policy_results import PolicyResults, gather, score_ranges
from robustrl_ros.studies.sweep.scores import normalised


def add_scores(summary: Summary, manifest: Manifest, table: Table) -> None:
    results, target = gather(manifest, table), manifest.definition["target"]
    for name, condition in summary.conditions.items():
        own, returns = results[condition.policy, condition.defense], table[name]["return"]
        condition.cvar, condition.score = cvar(returns), own.score_of(returns)
        condition.kept = own.kept((condition.shift, condition.rung)) if condition.shift and condition.rung else None
    summary.score_ranges, summary.methods = score_ranges(manifest, table), _methods(results)
    summary.contenders = [_scores(own, results) for own in results.values()]
    summary.curves = [curve for own in results.values() for curve in _curves(own, results, summary.conditions, target)]
    summary.compounds = [compound for own in results.values() for compound in _compounds(own)]


def _scores(own: PolicyResults, results: Mapping[tuple[str, str], PolicyResults]) -> Json:
    keys, shifts = own.scored, own.shifts
    scores = normalised(own.returns(keys), own.ends) if keys and own.ends else None
    sources = dict.fromkeys(shifts[name]["source"] for name, _ in keys)
    pooled = own.nominal.take(np.arange(own.nominal.count))
    columns = [
        column for column in ("return", "success", "upright", "cost", "within_budget") if keys and column in pooled
    ]
    for column in columns:
        pooled[column] = own.pooled(keys, np.array([own.episodes[key].column(column) for key in keys]))
    shifted = {RATES.get(column, column): pooled.estimate(column) for column in columns}
    return {
        "policy": own.policy,
        "defense": own.defense,
        "checkpoints": own.checkpoints,
        "nominal_score": own.score_of(own.nominal["return"]),
        "score": own.score(keys),
        "quartiles": {f"Q{q}": own.score([key for key in keys if own.cells[key].quartile == q]) for q in range(1, 5)},
        "sources": {s: own.score([key for key in keys if shifts[key[0]]["source"] == s]) for s in sources},
        "interquartile_mean": None if scores is None else bootstrap.interquartile_mean(scores, own.checkpoints),
        "cvar": None if scores is None else cvar(scores),
        "shifted": shifted,
        "base": own.stated["base"],
        "gain_over_base": own.gain_over(results.get((own.stated["base"], own.defense))),
        "gain_over_undefended": own.gain_over(results.get((own.policy, NONE)) if own.defense != NONE else None),
    }


def _methods(results: Mapping[tuple[str, str], PolicyResults]) -> dict[str, Estimate]:
    """The undefended score of each method, averaged over its tasks: unit by unit, where they have as many."""
    units, lowest = defaultdict[str, list[np.ndarray]](list), defaultdict[str, list[float]](list)
    for own in results.values():
        if own.stated["method"] and own.defense == NONE and own.scored and own.ends:
            returns = own.pooled(own.scored, own.returns(own.scored))
            units[own.stated["method"]].append(unit_means(normalised(returns, own.ends), own.checkpoints))
            lowered = with_unseen_failures(returns, own.nominal.extremes["return"])
            lowest[own.stated["method"]].append(normalised(lowered, own.ends).mean())
    return {
        method: widened(
            mean_interval(np.mean(own, axis=0) if len({*map(len, own)}) == 1 else [np.mean([x.mean() for x in own])]),
            float(np.mean(lowest[method])),
        )
        for method, own in units.items()
    }


def _broken(condition: ConditionSummary, nominal: ConditionSummary, kept: Estimate | None, target: float) -> str | None:
    """Why it counts as broken, if it does. `nominal` has no defense, and `kept` is the share of its score."""
    metric = "success_rate" if nominal.metrics["success_rate"]["n"] else "upright"
    shifted, clean = (own.metrics[metric]["high"] if metric in own.metrics else None for own in (condition, nominal))
    if shifted is not None and clean is not None and shifted < target <= clean:
        return metric.removesuffix("_rate")
    return "score" if kept and (kept["high"] or 0) < 0.5 else None


def _curves(
    own: PolicyResults, results: Mapping[Any, PolicyResults], conditions: Mapping[str, ConditionSummary], target: float
) -> Iterator[Json]:
    for name, series in own.shifts.items():
        keys = [(name, rung) for rung in series["rungs"]]
        if not own.cells.keys() >= set(keys):
            continue
        keys.sort(key=lambda key: own.cells[key].distance)
        points = [conditions[own.names[key]] for key in keys]
        twin, neutral = points[0].twin or NOMINAL, series["neutral"]
        undefended, nominal = results[own.policy, NONE], conditions[conditions[twin].twin or twin]
        reasons = (
            (point.rung, _broken(point, nominal, own.kept(key, clean=undefended), target))
            for key, point in zip(keys, points, strict=True)
        )
        distances, area = np.array([0, *(point.distance for point in points)]), None
        if neutral is not None and len({point.severity > neutral for point in points}) == 1:
            clean = undefended.nominal["return"]
            area = own.ratio(functools.partial(_area, distances), clean, own.nominal["return"], *own.returns(keys))
        yield {
            "policy": own.policy,
            "defense": own.defense,
            "shift": name,
            "conditions": [twin, *(own.names[key] for key in keys)],
            "kept": own.kept(*keys, of=lambda shares: shares.mean(axis=0)),
            "kept_of_undefended": own.kept(*keys, of=lambda x: x.mean(axis=0), clean=undefended),
            "area_ratio": area,
            "breaks": next(({"at": rung, "by": why} for rung, why in reasons if why), None),
        }


def _area(distances: np.ndarray, means: np.ndarray) -> np.ndarray:
    """RoAd-RL's: the area under the curve of returns, over that under the clean return, which is the first row."""
    heights: np.ndarray = np.diff(distances) @ (means[2:] + means[1:-1]) / 2 / distances[-1]
    return heights / means[0]


def _compounds(own: PolicyResults) -> Iterator[Json]:
    for name, series in own.shifts.items():
        for rung in series["rungs"] if series["parts"] else ():
            keys = [(each, rung) for each in (name, *series["parts"])]
            if own.cells.keys() >= set(keys):
                yield {
                    "policy": own.policy,
                    "defense": own.defense,
                    "shift": name,
                    "rung": rung,
                    "kept": own.kept(*keys),
                    "worst_part": own.kept(min(keys[1:], key=lambda key: own.returns([key]).mean())),
                    "product_of_parts": own.kept(*keys, of=lambda shares: _product(shares[1:])),
                    "difference": own.kept(*keys, of=lambda shares: shares[0] - _product(shares[1:])),
                }


def _product(shares: np.ndarray) -> np.ndarray:
    """A part that scores below Rmin keeps nothing: two of those must not multiply to something."""
    product: np.ndarray = np.maximum(shares, 0).prod(axis=0)
    return product
