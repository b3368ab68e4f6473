"""Loading Gymnasium-Robotics, which registers Fetch, the hands and the mazes."""

from __future__ import annotations

import contextlib
import enum
import functools
import importlib
import io
import re
import types
import warnings

import numpy as np

from robustrl_ros.core.plugins import require

PACKAGE = "gymnasium_robotics"
_IDS = re.compile(r"(?i)Fetch|AdroitHand|PointMaze|AntMaze|HandReach|HandManipulate|FrankaKitchen")


def is_robotics_id(env_id: str) -> bool:
    return bool(_IDS.match(env_id))


def load_robotics(env_id: str) -> None:
    require(PACKAGE, "tasks", env_id)
    _load()


@functools.cache
def _load() -> None:
    # It prints a notice about Adroit's rewards, which every node and worker would repeat.
    with contextlib.redirect_stderr(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        helpers = importlib.import_module(f"{PACKAGE}.utils.mujoco_utils")
    mujoco = helpers.mujoco
    hinge = mujoco.mjtJoint.mjJNT_HINGE
    if np.int32(int(hinge)) not in (hinge,):
        # Its helpers assert just that of each joint, which is false on MuJoCo 4.2. They alone get plain integers.
        kinds = {name: int(kind) for name, kind in mujoco.mjtJoint.__members__.items()}
        vars(helpers)["mujoco"] = types.SimpleNamespace(**vars(mujoco) | {"mjtJoint": enum.IntEnum("mjtJoint", kinds)})
