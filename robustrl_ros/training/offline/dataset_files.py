"""Datasets on disk: D4RL's HDF5 and .npz, Minari's folders, and our own HDF5, which is D4RL's with its origin."""

from __future__ import annotations

import contextlib
import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import psutil

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import check_format
from robustrl_ros.core.plugins import require
from robustrl_ros.training.offline.dataset import FLAGS, FORMAT, NUMBERS, Dataset, Origin, chunks

ORIGIN = "robustrl_ros"  # the HDF5 attribute that holds it, as JSON
MAX_BYTES = 64 * 2**30  # of a dataset's arrays
_MINARI_METADATA = Path("data", "metadata.json")
_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error)


def locate_dataset(typed: str, folder: Path) -> Path:
    """A file or a Minari dataset's folder, from its path or from its id among Minari's local datasets."""
    local = Path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")).expanduser()
    for path in (folder / Path(typed).expanduser(), local / typed):
        if path.exists():
            path = path.resolve()
            return next((own for own in (path, *path.parents[:2]) if _is_minari(own, path)), path)
    raise InputError(f"there is no {folder / typed}. If it is a Minari id, fetch it with: minari download {typed}")


def _is_minari(folder: Path, typed: Path) -> bool:
    return (folder / _MINARI_METADATA).is_file() and (typed == folder or typed.is_relative_to(folder / "data"))


def files_of(path: Path) -> list[Path]:
    return sorted(file for file in (path / "data").rglob("*") if file.is_file()) if path.is_dir() else [path]


def read_dataset(path: Path) -> Dataset:
    try:
        if path.is_dir():
            dataset = _read_minari(path)
        elif h5py.is_hdf5(path):
            dataset = _read_hdf5(path)
        elif path.suffix.lower() == ".npz":
            dataset = _read_npz(path)
        else:
            raise InputError("it is not an HDF5 or .npz file, nor the folder of a Minari dataset")
        dataset.check()
    except InputError as error:
        raise InputError(f"{path}: {error.problem}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is cut short or damaged ({str(error)[:200]})") from None
    return dataset


def _check_size(size: int) -> None:
    if size > (limit := min(MAX_BYTES, psutil.virtual_memory().total)):
        raise InputError(f"its arrays take {size / 2**30:,.1f} GB, and the most here is {limit / 2**30:.1f} GB")


def _keys(present: Iterable[str]) -> dict[str, str]:
    """D4RL's keys, each with the file's own spelling."""
    own = {key.lower(): key for key in present}
    if missing := [key for key in (*NUMBERS[:3], *FLAGS) if key not in own]:
        why = ". Without timeouts, running out of time cannot be told from failing" * ("timeouts" in missing)
        raise InputError(
            f"it has no {', '.join(missing)}; it has {', '.join(list(own.values())[:12]) or 'nothing'}{why}"
        )
    return {key: own[key] for key in (*NUMBERS, *FLAGS) if key in own}


def _converted(key: str, x: Any) -> np.ndarray:
    """`x` is an array, in memory or on disk."""
    if not getattr(x, "shape", None) or x.dtype.kind not in "biuf":
        raise InputError(f"`{key}` is not an array of numbers")
    width, is_vector = math.prod(x.shape[1:]), key.endswith(("observations", "actions"))
    if len(x.shape) > 2 or (width != 1 and not is_vector):
        raise InputError(
            f"`{key}` has the shape {x.shape}, and should have {'a vector' if is_vector else 'a number'} for each step"
        )
    shape = (len(x), width) if is_vector else (len(x),)
    if isinstance(x, np.ndarray) and x.dtype == np.float32 and key in NUMBERS:
        return x.reshape(shape)
    result = np.empty(shape, bool if key in FLAGS else np.float32)
    for rows in chunks(len(x)):
        part = x[rows].reshape(-1, *shape[1:])
        if key in FLAGS and not np.isin(part, (0, 1)).all():
            raise InputError(f"`{key}` should hold only 0 and 1, and has {part[~np.isin(part, (0, 1))][0]}")
        with np.errstate(over="ignore"):  # it becomes infinity, which is refused
            result[rows] = part
    return result


def _read_npz(path: Path) -> Dataset:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(each.file_size for each in archive.infolist()))
    with np.load(path, allow_pickle=False) as file:
        arrays: dict[str, Any] = {key: _converted(key, file[own]) for key, own in _keys(file).items()}
    return Dataset(**arrays)


def _read_hdf5(path: Path) -> Dataset:
    with h5py.File(path, "r") as file:
        stated = json.loads(file.attrs.get(ORIGIN, "{}"))
        check_format(stated, FORMAT, "datasets")
        stored = {key: file[own] for key, own in _keys(file).items()}
        _check_size(sum(getattr(x, "nbytes", 0) for x in stored.values()))
        arrays: dict[str, Any] = {key: _converted(key, x) for key, x in stored.items()}
    return Dataset(**arrays, origin=Origin.build(stated))


def _read_minari(folder: Path) -> Dataset:
    if not (folder / _MINARI_METADATA).is_file():
        raise InputError(f"it is a folder, but has no {_MINARI_METADATA}, as a Minari dataset does")
    metadata = json.loads((folder / _MINARI_METADATA).read_bytes())
    if not {"observation_space", "action_space"} <= metadata.keys():  # Minari would run its environment's code
        raise InputError("its metadata has no spaces; convert it with a newer Minari")
    require("minari", "rl", "a Minari dataset, on Python 3.11 or later,")
    import gymnasium
    import minari

    source, spec = minari.MinariDataset(folder / "data"), json.loads(metadata.get("env_spec") or "{}")
    spaces = {"observations": source.observation_space, "actions": source.action_space}
    parts = {key: getattr(space, "spaces", {"": space}) for key, space in spaces.items()}
    boxes = [part for own in parts.values() for part in (own.values() if isinstance(own, dict) else [None])]
    if not all(isinstance(part, gymnasium.spaces.Box) and len(part.shape) < 2 for part in boxes):
        raise InputError(f"offline methods need vectors, and it has {' and '.join(map(str, spaces.values()))[:300]}")
    steps, (inputs, outputs) = source.total_steps, map(gymnasium.spaces.flatdim, spaces.values())
    _check_size(4 * steps * (2 * inputs + outputs + 2))
    shapes = {"observations": (steps, inputs), "next_observations": (steps, inputs), "actions": (steps, outputs)}
    arrays: dict[str, Any] = {key: np.empty(shapes.get(key, steps), np.float32) for key in NUMBERS}
    arrays |= {key: np.zeros(steps, bool) for key in FLAGS}
    at = 0
    for episode in source.iterate_episodes():
        seen, actions = (_flat(getattr(episode, key), parts[key]) for key in spaces)
        own = (seen[:-1], actions, episode.rewards, seen[1:], episode.terminations, episode.truncations)
        for key, x in zip((*NUMBERS, *FLAGS), own, strict=True):
            arrays[key][at : at + len(actions)] = x
        at += len(actions)
        arrays["timeouts"][at - 1] = not arrays["terminals"][at - 1]
    if at != steps:
        raise InputError(f"it holds {at:,} of the {steps:,} steps that its metadata counts; was it cut short?")
    task = {"task": f"gym:{spec['id']}", "task_options": _options_of(spec)} if spec else {}
    keys = {key: gymnasium.spaces.flatdim(part) for key, part in parts["observations"].items() if key}
    return Dataset(**arrays, origin=Origin.build(task), keys=keys)


def _flat(x: Any, keys: Iterable[str]) -> np.ndarray:
    parts = [x[key] for key in keys] if isinstance(x, dict) else [x]
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)


def _options_of(spec: Mapping[str, Any]) -> dict[str, Any]:
    kwargs = {key: x for key, x in (spec.get("kwargs") or {}).items() if key != "render_mode"}
    return {key: x for key, x in {"kwargs": kwargs, "max_steps": spec.get("max_episode_steps")}.items() if x}


def is_ours(path: Path) -> bool:
    with contextlib.suppress(OSError), h5py.File(path, "r") as file:
        return ORIGIN in file.attrs
    return False


def write_dataset(path: Path, parts: Iterator[Dataset], origin: Origin) -> None:
    """Each part is written as it comes, so that the whole need not fit in memory."""
    with h5py.File(path, "w") as file:
        for part in parts:
            for key in (*NUMBERS, *FLAGS):
                x = getattr(part, key)
                if key not in file:
                    rest = x.shape[1:]
                    file.create_dataset(
                        key, (0, *rest), x.dtype, maxshape=(None, *rest), chunks=(4096, *rest), fletcher32=True
                    )
                file[key].resize(len(file[key]) + len(x), axis=0)
                file[key][-len(x) :] = x
        file.attrs[ORIGIN] = origin.model_dump_json(exclude_none=True)
