"""The stored episodes, as the measures that RobustRLlib publishes.

A measure holds a value for each episode, one training seed after another, so that measures pair across methods.
"""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from designs import STUDIES

from robustrl_ros.metrics.intervals import replicated_interval
from robustrl_ros.results.episode_file import read_table
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.store import read_json
from robustrl_ros.results.summarising import whole_conditions
from robustrl_ros.studies.sweep.policy_results import gather
from robustrl_ros.studies.sweep.scores import normalised

STORED = Path(__file__).resolve().parent / "stored"
QUARTILES = ("Q1", "Q2", "Q3", "Q4")
SOURCES = ("observation", "action", "dynamics", "latency")
KEPT = ("action kept", "dynamics kept", "latency kept", "compound kept")
SUCCESSES = ("robot friction ×0.4", "handle friction ×0.5", "both action delays", "the other ten")
HOPPER_LADDERS = ("gravity", "size", "gear")
LUNAR_QUARTILES = {  # RobustRLlib's own grouping
    "gravity": {0.9: 1, 1.1: 1, 1.15: 2, 0.85: 3, 0.75: 4, 1.25: 4},
    "engine_power": {0.9: 1, 1.1: 1, 0.75: 2, 1.25: 3, 0.6: 4, 1.4: 4},
    "wind": {5: 1, 10: 1, 15: 2, 20: 3, 25: 4, 30: 4},
}


class Measures(NamedTuple):
    seeds: int
    of: dict[str, dict[str, np.ndarray]]  # by method, then by name
    bases: dict[str, str]
    records: dict[str, list[dict]] | None = None  # each seed's `training.json`, by method

    def gain(self, method, name):
        return self.of[method][name] - self.of[self.bases[method]][name]

    def estimate(self, values, kind="mean"):
        """Rates are given, and estimated, in percent."""
        scale = 1 if kind == "mean" else 100
        found = replicated_interval(values / scale, self.seeds, kind)
        return [None if found[key] is None else scale * found[key] for key in ("mean", "low", "high")]


def _score(own, keys):
    return normalised(own.returns(list(keys)), own.ends).mean(axis=0)


def _kept(own, keys):
    """As a percentage of its own training seed's nominal score."""
    nominal = normalised(own.nominal["return"], own.ends).reshape(own.checkpoints, -1)
    return (100 * _score(own, keys).reshape(nominal.shape) / nominal.mean(axis=1, keepdims=True)).ravel()


def _ladders(own, quartiles):
    found = {f"Q{q}": _score(own, (key for key in quartiles if quartiles[key] == q)) for q in range(1, 5)}
    return {"nominal": normalised(own.nominal["return"], own.ends), **found, "all": _score(own, quartiles)}


def _hopper(own):
    found = _ladders(own, {key: cell.quartile for key, cell in own.cells.items() if key[0] in HOPPER_LADDERS})
    alone = [
        (name, rung)
        for (name, rung), cell in own.cells.items()
        if (name not in HOPPER_LADDERS and not name.startswith("compound")) or (name, cell.severity) == ("gear", 0.8)
    ]
    found |= {s: _score(own, (key for key in alone if own.shifts[key[0]]["source"] == s)) for s in SOURCES}
    parts = ("compound: action", "compound: dynamics", "compound: latency", "compound")
    return found | {name: _kept(own, [(part, "all")]) for name, part in zip(KEPT, parts, strict=True)}


def _offline(own):
    return _ladders(own, {key: cell.quartile for key, cell in own.cells.items()})


def _lunar(own):
    return _ladders(own, {key: LUNAR_QUARTILES[key[0]][cell.severity] for key, cell in own.cells.items()})


def _drawer(own):
    def mean(column, keys=own.cells):
        return np.mean([own.episodes[key][column] for key in keys], axis=0)

    def group(key):
        singled_out = {("robot_friction", 0.4): 0, ("handle_friction", 0.5): 1}
        return SUCCESSES[singled_out.get((key[0], own.cells[key].severity), 2 if key[0] == "action_delay" else 3)]

    return {
        **{name: 100 * mean("success", [key for key in own.cells if group(key) == name]) for name in SUCCESSES},
        "success": 100 * mean("success"),
        "within budget": 100 * mean("within_budget"),
        "cost": mean("cost"),
        "nominal": normalised(own.nominal["return"], own.ends),
        "all": _score(own, own.cells),
        "latency kept": _kept(own, (key for key in own.cells if key[0] == "action_delay")),
    }


def archive_of(stored, study, method):
    return stored / study / f"{method}.tar.xz"


def bases_of(study):
    return {name: method.base for name, method in STUDIES[study].methods.items() if method.base}


def _read(archive):
    with tempfile.TemporaryDirectory() as scratch:
        shutil.unpack_archive(archive, folder := Path(scratch), filter="data")
        manifest = read_manifest(folder)
        cells = whole_conditions(manifest, read_table(folder, manifest))
        records = [read_json(path) for path in sorted(folder.glob("seed-*.json"))]
    if cells.keys() != manifest.cells.keys():
        raise SystemExit(f"{archive} lacks some of its episodes")
    (own,) = gather(manifest, cells).values()
    return own, records


def measured(study, stored=STORED):
    """Of the methods that are stored."""
    measure = {"hopper": _hopper, "lunar": _lunar, "drawer": _drawer, "offline": _offline}[study]
    archives = {method: archive_of(stored, study, method) for method in STUDIES[study].methods}
    found = {method: _read(archive) for method, archive in archives.items() if archive.exists()}
    (seeds,) = {own.checkpoints for own, _ in found.values()} or {0}
    bases = {method: base for method, base in bases_of(study).items() if {method, base} <= found.keys()}
    records = {method: own for method, (_, own) in found.items()}
    return Measures(seeds, {method: measure(own) for method, (own, _) in found.items()}, bases, records)
