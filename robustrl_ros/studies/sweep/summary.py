"""From a sweep's episodes to its `summary.json`."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from robustrl_ros.metrics import bootstrap
from robustrl_ros.metrics.episodes import RATES, Episodes, Table
from robustrl_ros.metrics.intervals import (
    CONFIDENCE,
    Estimate,
    mean_interval,
    unit_means,
    widened,
    with_unseen_failures,
)
from robustrl_ros.metrics.requirements import judge
from robustrl_ros.studies.eval.grid import NONE
from robustrl_ros.studies.subjects import Json
from robustrl_ros.studies.sweep.policy_results import PolicyResults, gather, score_ranges, whole_cells
from robustrl_ros.studies.sweep.scores import normalised


def summarise_sweep(manifest: Json, table: Table) -> Json:
    stated, cells = manifest["definition"], whole_cells(manifest, table)
    ranges, contenders = score_ranges(manifest["policies"], cells), gather(manifest, cells)
    cells = {
        n: c
        for n, c in cells.items()
        if (c["policy"], NONE) in contenders and (c["policy"], c["defense"]) in contenders
    }
    conditions = {
        name: _condition(manifest, cell, contenders[cell["policy"], cell["defense"]], table)
        for name, cell in cells.items()
    }
    judged = [name for name, cell in cells.items() if cell["shift"] or not stated["shifts"]]
    return {
        "confidence": CONFIDENCE,
        "score_ranges": ranges,
        "contenders": [_contender(own, contenders) for own in contenders.values()],
        "methods": _methods(contenders),
        "curves": [
            curve for own in contenders.values() for curve in _curves(own, contenders, conditions, stated["target"])
        ],
        "compounds": [compound for own in contenders.values() for compound in _compounds(own)],
        "conditions": conditions,
        "require": [
            verdict for name in judged for verdict in judge(manifest, name, table[name], stated["require_confidence"])
        ],
    }


def _condition(manifest: Json, cell: Json, own: PolicyResults, table: Table) -> Json:
    episodes: Episodes = cell["episodes"]
    found = {key: cell.get(key) for key in ("policy", "defense", "shift", "rung", "severity", "quartile", "twin")}
    found |= episodes.describe(manifest) | {
        "cvar": bootstrap.cvar(episodes["return"]),
        "score": own.score_of(episodes["return"]),
        "kept": cell["shift"] and own.kept((cell["shift"], cell["rung"])),
    }
    if cell["twin"]:
        twin = table[cell["twin"]]
        found["change"] = {RATES.get(name, name): episodes.change_from(twin, name) for name in manifest["metrics"]}
    return found


def _contender(own: PolicyResults, contenders: Mapping[tuple[str, str], PolicyResults]) -> Json:
    keys, families = own.scored, own.families
    scores = normalised(own.returns(keys), own.ends) if keys and own.ends else None
    sources = dict.fromkeys(families[name]["source"] for name, _ in keys)
    pooled = own.nominal.take(np.arange(own.nominal.count))
    columns = [
        column for column in ("return", "success", "upright", "cost", "within_budget") if keys and column in pooled
    ]
    for column in columns:
        pooled[column] = own.pooled(keys, np.array([own.cells[key]["episodes"].column(column) for key in keys]))
    shifted = {RATES.get(column, column): pooled.estimate(column) for column in columns}
    return {
        "policy": own.policy,
        "defense": own.defense,
        "checkpoints": own.checkpoints,
        "nominal_score": own.score_of(own.nominal["return"]),
        "score": own.score(keys),
        "quartiles": {
            f"Q{q}": own.score([key for key in keys if own.cells[key]["quartile"] == q]) for q in range(1, 5)
        },
        "sources": {s: own.score([key for key in keys if families[key[0]]["source"] == s]) for s in sources},
        "interquartile_mean": None if scores is None else bootstrap.interquartile_mean(scores, own.checkpoints),
        "cvar": None if scores is None else bootstrap.cvar(scores),
        "shifted": shifted,
        "base": own.stated["base"],
        "gain_over_base": own.gain_over(contenders.get((own.stated["base"], own.defense))),
        "gain_over_undefended": own.gain_over(contenders.get((own.policy, NONE)) if own.defense != NONE else None),
    }


def _methods(contenders: Mapping[tuple[str, str], PolicyResults]) -> dict[str, Estimate]:
    """The undefended score of each method, averaged over its tasks: unit by unit, where they have as many."""
    units, lowest = defaultdict[str, list[np.ndarray]](list), defaultdict[str, list[float]](list)
    for own in contenders.values():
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


def _broken(condition: Json, nominal: Json, target: float) -> str | None:
    """Why it counts as broken, if it does."""
    metric = "success_rate" if nominal["metrics"]["success_rate"]["n"] else "upright"
    shifted, clean = (own["metrics"].get(metric, {}).get("high") for own in (condition, nominal))
    if shifted is not None and shifted < target <= clean:
        return metric.removesuffix("_rate")
    return "score" if condition["kept"] and (condition["kept"]["high"] or 0) < 0.5 else None


def _curves(
    own: PolicyResults, contenders: Mapping[Any, PolicyResults], conditions: Json, target: float
) -> Iterator[Json]:
    for name, series in own.families.items():
        keys = [(name, rung) for rung in series["rungs"]]
        if not own.cells.keys() >= set(keys) or (own.policy, NONE) not in contenders:
            continue
        keys.sort(key=lambda key: own.cells[key]["distance"])
        cells = [own.cells[key] for key in keys]
        nominal = conditions[cells[0]["twin"]]
        reasons = ((cell["rung"], _broken(conditions[cell["name"]], nominal, target)) for cell in cells)
        distances, area = np.array([0, *(cell["distance"] for cell in cells)]), None
        if series["neutral"] is not None and len({cell["severity"] > series["neutral"] for cell in cells}) == 1:
            clean = contenders[own.policy, NONE].nominal["return"]
            area = own.ratio(functools.partial(_area, distances), clean, own.nominal["return"], *own.returns(keys))
        yield {
            "policy": own.policy,
            "defense": own.defense,
            "shift": name,
            "conditions": [cells[0]["twin"], *(cell["name"] for cell in cells)],
            "kept": own.kept(*keys, of=lambda shares: shares.mean(axis=0)),
            "kept_of_undefended": own.kept(*keys, of=lambda x: x.mean(axis=0), clean=contenders[own.policy, NONE]),
            "area_ratio": area,
            "breaks": next(({"at": rung, "by": why} for rung, why in reasons if why), None),
        }


def _area(distances: np.ndarray, means: np.ndarray) -> np.ndarray:
    """RoAd-RL's: the area under the curve of returns, over that under the clean return, which is the first row."""
    heights: np.ndarray = np.diff(distances) @ (means[2:] + means[1:-1]) / 2 / distances[-1]
    return heights / means[0]


def _compounds(own: PolicyResults) -> Iterator[Json]:
    for name, series in own.families.items():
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
