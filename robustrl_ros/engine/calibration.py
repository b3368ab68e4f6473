"""The clean episodes that stages calibrate on, as a file, so that every node of a run is given the same."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np

from robustrl_ros.core.files import write_file
from robustrl_ros.core.stage import Rollouts


def save_rollouts(rollouts: Rollouts, path: Path) -> None:
    arrays = {f"{index}|{name}": x for index, episode in enumerate(rollouts) for name, x in episode.items()}
    np.savez_compressed(packed := io.BytesIO(), format=1, **arrays)  # type: ignore[arg-type]
    write_file(path, packed.getvalue())


def load_rollouts(path: Path) -> Rollouts:
    episodes: dict[str, dict[str, np.ndarray]] = {}
    with np.load(path, allow_pickle=False) as arrays:
        for key in arrays:
            if "|" in key:
                episodes.setdefault(key.partition("|")[0], {})[key.partition("|")[2]] = arrays[key]
    return list(episodes.values())
