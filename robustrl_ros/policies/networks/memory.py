"""Which output of a recurrent network is the next value of which input."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robustrl_ros.core.errors import InputError

Step = Callable[[list[np.ndarray]], list[np.ndarray]]
"""From the memory that a network takes to all that it gives beside the action, for one observation."""

_DIRECTION = {"in", "input", "out", "output", "next", "new", "prev", "previous", "old", "last", "init", "initial"}
_LARGE = 1e3


class TensorSpec(NamedTuple):
    name: str
    shape: tuple[int, ...]


def _stem(name: str) -> tuple[str, ...]:
    """The same for `h_in`, `hOut`, `next_h`, `h.1`, `h0` and `hn`."""
    name = re.sub(r"\.\d+$", "", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    name = re.sub(r"^([hc])_?[0nx]$", r"\1", name)
    return tuple(word for word in re.findall(r"[a-z]+|\d+", name) if word not in _DIRECTION)


def _by_name(taken: Sequence[TensorSpec], given: Sequence[TensorSpec]) -> dict[int, int]:
    stems, pairs = [_stem(port.name) for port in taken], {}
    for index, (port, stem) in enumerate(zip(taken, stems, strict=True)):
        same = [n for n, other in enumerate(given) if (_stem(other.name), other.shape) == (stem, port.shape)]
        if len(same) == 1 and stems.count(stem) == 1 and not "".join(stem).isdigit():
            pairs[index] = same[0]
    return pairs


def _as_lstm(taken: Sequence[TensorSpec], given: Sequence[TensorSpec], step: Step) -> dict[int, int]:
    """An LSTM's h is a share of tanh(c), and only its c carries a large value from one step to the next."""
    if len(taken) != 2 or taken[0].shape != taken[1].shape:
        return {}
    shape = taken[0].shape
    runs = [step([np.full(shape, _LARGE * (own == large)) for own in range(2)]) for large in (0, 1, None)]
    fitting, found = [index for index, port in enumerate(given) if port.shape == shape], []
    for h, c in itertools.permutations(fitting, 2):
        share = all((np.abs(y[h]) <= np.abs(np.tanh(y[c])) + 1e-3).all() and (y[h] * y[c] >= 0).all() for y in runs)
        carries = [index for index in range(2) if np.abs(runs[index][c]).max() > 2]
        if share and len(carries) == 1 and runs[carries[0]][h].any():
            found.append({carries[0]: c, 1 - carries[0]: h})
    return found[0] if len(found) == 1 else {}


def pair_memory(
    path: Path, taken: Sequence[TensorSpec], given: Sequence[TensorSpec], step: Step
) -> tuple[list[int], list[str]]:
    """For each input, the index of its output; and what had to be assumed."""
    named, shown = _by_name(taken, given), _as_lstm(taken, given, step)
    for index in named.keys() & shown.keys():
        if named[index] != shown[index]:
            raise InputError(
                f"in {path}, the input {taken[index].name} goes with the output {given[named[index]].name} by its "
                f"name, but with {given[shown[index]].name} by what the LSTM computes. Export it with the right names"
            )
    pairs, guessed = shown or named, []
    for index, port in enumerate(taken):
        if index not in pairs:
            free = [n for n, other in enumerate(given) if other.shape == port.shape and n not in pairs.values()]
            if not free:
                raise InputError(f"{path} has the further input {port.name}, but no output of its shape to feed back")
            pairs[index] = free[0]
            guessed += [f"{given[free[0]].name} is taken to feed {port.name}"] * (len(free) > 1)
    assumed = [f"In {path.name}, {' and '.join(guessed)}, by their order."] if guessed else []
    return [pairs[index] for index in range(len(taken))], assumed
