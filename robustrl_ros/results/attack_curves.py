"""The curves of `robustrl eval`, and what they show to be wrong with an attack."""

from __future__ import annotations

import itertools

from robustrl_ros.metrics.episodes import Table
from robustrl_ros.metrics.intervals import clearly_positive
from robustrl_ros.results.manifest import FLOOR, NOMINAL, Manifest

Curves = dict[tuple[str, str], dict[float, str]]
"""By attack and defense: the condition at each budget, rising from 0."""


def attack_curves(manifest: Manifest, table: Table) -> Curves:
    curves: Curves = {}
    for name, cell in manifest.cells.items():
        if name in table and cell.epsilon and cell.twin:
            curves.setdefault((cell.attack, cell.defense), {0.0: cell.twin})[cell.epsilon] = name
    return curves


def attack_warnings(curves: Curves, data: Table) -> list[str]:
    warnings = []
    if {NOMINAL, FLOOR} <= data.keys() and not clearly_positive(data[NOMINAL]["return"] - data[FLOOR]["return"]):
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
