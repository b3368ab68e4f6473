"""One episode, as the user's trainer recorded it. docs/policies.md gives the format."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path

import numpy as np

from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError, unknown, within
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import check_format
from robustrl_ros.robots.description import Robot

FORMAT = 1
MIN_STEPS, MAX_STEPS = 10, 5000
MAX_BYTES = 200_000_000  # unpacked


def read_recording(path: Path, robot: Robot, interface: Interface) -> dict[str, np.ndarray]:
    """Its arrays by name, with joints in the robot's order. A joint that it leaves out is NaN."""
    with Document(str(path)).placing():
        arrays = _arrays(path)
        check_format({"format": arrays.pop("format").item()}, FORMAT, "recordings")
        for key in ("joint_names", "input", "output"):
            if key not in arrays:
                raise InputError("this is required", key)
        columns = _columns(arrays.pop("joint_names"), robot)
        signals = {name: s for name, s in {**interface.observations, **interface.actions}.items() if s.continuous}
        steps = len(np.atleast_1d(arrays["input"]))
        if not MIN_STEPS <= steps <= MAX_STEPS:
            raise InputError(f"expected {MIN_STEPS} to {MAX_STEPS} steps on the first axis, not {steps}", "input")
        joints = tuple(robot.joints)
        by_joint = {"kp", "kd", *(name for name, signal in signals.items() if signal.labels == joints)}
        shapes: dict[str, tuple[int, ...]] = {name: (steps, *signal.shape) for name, signal in signals.items()}
        shapes |= {name: (steps, len(columns)) for name in by_joint}
        shapes |= {"dt": (), "kp": (len(columns),), "kd": (len(columns),)}
        shapes |= {name: (steps, np.atleast_1d(arrays[name]).shape[-1]) for name in ("input", "output")}
        recorded = {}
        for key, x in arrays.items():
            with within(key):
                if key not in shapes:
                    raise InputError(unknown("array", key, shapes))
                if x.dtype.kind not in "fiu" or x.shape != shapes[key] or not np.isfinite(x).all():
                    raise InputError(f"expected finite numbers of shape {shapes[key]}, not {x.dtype} of {x.shape}")
            recorded[key] = x.astype(float)
            if key in by_joint:
                recorded[key] = np.full((*x.shape[:-1], len(joints)), np.nan)
                recorded[key][..., columns] = x
    return recorded


def _arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"unpacks to more than the limit of {MAX_BYTES:,} bytes")
            arrays = {}
            for name in archive.namelist():
                with archive.open(name) as file:
                    arrays[name.removesuffix(".npy")] = np.lib.format.read_array(file, allow_pickle=False)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise InputError(
            f"not an .npz of plain arrays, as numpy.savez writes; nothing is unpickled ({error})"
        ) from None
    if "format" not in arrays or arrays["format"].size != 1:
        raise InputError(f"this is required; save the recording with format={FORMAT}", "format")
    return arrays


def _columns(names: np.ndarray, robot: Robot) -> list[int]:
    with within("joint_names"):
        if names.dtype.kind not in "US" or names.ndim != 1:
            raise InputError(f"expected a list of names, not {names.dtype} of shape {names.shape}")
        joints = [robot.joint(name) for name in names.astype(str).tolist()]
        if len(set(joints)) < len(joints):
            raise InputError("a joint is listed twice")
    return [list(robot.joints).index(joint) for joint in joints]
