"""The batch that a stored episode ran in. Only the same batch is sure to give the same episode again."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from robustrl_ros.metrics.episodes import Table
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.manifest import Manifest


class StoredBatch(NamedTuple):
    seeds: list[int]
    place: int  # of the episode among them
    varied: list[Json]  # where conditions share batches: the last shift of each episode


def batch_of(manifest: Manifest, table: Table, row: int) -> StoredBatch:
    name, own = next((name, own) for name, own in table.items() if row in own["row"])
    at, group = np.flatnonzero(own["row"] == row)[0], manifest.cell(name).batch_group
    rows, seeds, varied = list[int](), list[int](), list[Json]()
    for other in [name] if group is None else (each for each in table if manifest.cell(each).batch_group == group):
        mates = np.logical_and(*(table[other][key] == own[key][at] for key in ("training_seed", "batch_first")))
        rows += table[other]["row"][mates].astype(int).tolist()
        seeds += table[other]["episode_seed"][mates].astype(int).tolist()
        if group is not None:
            varied += [manifest.cells[other].cases[int(own["training_seed"][at])].shifts[-1]] * int(mates.sum())
    return StoredBatch(seeds, rows.index(row), varied)
