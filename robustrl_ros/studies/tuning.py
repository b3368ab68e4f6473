"""A suite's `defenses`. Those with `tune` get the same number of trials each, on seeds that are never reported."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.studies.attack_grid import NONE, defense_stacks
from robustrl_ros.studies.subjects import Json, plain

MAX_SETTINGS = 100_000  # in the grid of one `tune`

Stack = list[Json]


def candidates(entries: Sequence[Any], trials: int) -> dict[str, list[Stack]]:
    """For each alternative, the settings to try: one where it has no `tune`. `none` always comes first."""
    found: dict[str, list[Stack]] = {NONE: [[]]}
    for index in range(len(entries)):
        with within("defenses", index):
            try:
                stacks = defense_stacks(entries[: index + 1])  # which numbers those of the same name
            except InputError as error:
                error.place = error.place[1:]
                raise
            found |= {name: _settings(plain(specs), trials) for name, specs in stacks.items() if name not in found}
    return found


def _settings(stack: Stack, trials: int) -> list[Stack]:
    options = []
    for index, defense in enumerate(stack):
        tune = defense.pop("tune", {})
        if not isinstance(tune, dict) or not all(isinstance(values, list) and values for values in tune.values()):
            raise InputError("expected a list of values for each option, as in {window: [2, 3, 5]}", "tune")
        options += [[(index, key.lower(), value) for value in values] for key, values in tune.items()]
    count = math.prod(map(len, options))
    if not options:
        return [stack]
    if not trials <= count <= MAX_SETTINGS:
        raise InputError(
            f"it offers {count:,} settings. Every tuned defense gets `tuning.trials`, which is {trials}, so offer "
            f"from {trials} to {MAX_SETTINGS:,}",
            "tune",
        )
    grid, settings = list(itertools.product(*options)), []
    for place in np.linspace(0, count - 1, trials).round().astype(int):
        settings.append([dict(defense) for defense in stack])
        for index, key, value in grid[place]:
            settings[-1][index][key] = value
    return settings
