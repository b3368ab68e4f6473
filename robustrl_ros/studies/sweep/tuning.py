"""A suite's `defenses`. Those with `tune` get the same number of trials each, on seeds that are never reported."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.defenses.base import DEFENSES, DefenseSpec
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.manifest import NONE
from robustrl_ros.studies.policy_under_test import as_json

MAX_SETTINGS = 100_000  # in the grid of one `tune`

Stack = list[Json]


def defense_stacks(alternatives: Sequence[Any]) -> dict[str, list[DefenseSpec]]:
    stacks, ranks = {}, Counter[str]()
    for typed in alternatives:
        parts = typed.split("+") if isinstance(typed, str) else typed if isinstance(typed, list | tuple) else [typed]
        with within("defense"):
            specs = [DefenseSpec.build(dict(part) if isinstance(part, Mapping) else part) for part in parts if part]
            names = [choose("defense", spec.name, [*DEFENSES, NONE]) for spec in specs]
        specs = [spec for spec, name in zip(specs, names, strict=True) if name != NONE]
        name = "+".join(name for name in names if name != NONE) or NONE
        ranks[name] += bool(specs)
        stacks[name if ranks[name] < 2 else f"{name}_{ranks[name]}"] = specs
    return stacks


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
            found |= {name: _settings(as_json(specs), trials) for name, specs in stacks.items() if name not in found}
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
