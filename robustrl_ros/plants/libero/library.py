"""Importing LIBERO, whose robosuite 1.4 was written for an older MuJoCo than ours."""

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.util
import io
import logging
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from robustrl_ros.core.errors import InputError

INSTALL = 'pip install torch==2.13.0 -e ".[libero]" && pip install --no-deps hf-libero==0.1.6'


def check_installed() -> None:
    for module in ("libero", "robosuite"):
        if importlib.util.find_spec(module) is None:
            raise InputError(f"LIBERO needs {module}: in the robustrl_ros checkout, run {INSTALL}")


class _OlderMujoco:
    """MuJoCo as robosuite's controller calls it. No equation changes, only the order of one function's arguments."""

    def __getattr__(self, name: str) -> Any:
        return getattr(mujoco, name)

    @staticmethod
    def mj_fullM(model: mujoco.MjModel, dense: np.ndarray, data: mujoco.MjData) -> None:
        mujoco.mj_fullM(model, data, dense)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """LIBERO prints as it goes, and asks a question on its first import if it can print to a terminal."""
    with contextlib.redirect_stdout(io.StringIO()):
        yield


@functools.cache
def load_libero() -> Any:
    """The package `libero.libero`, with its `benchmark` and `envs`. The first use downloads its assets."""
    check_installed()
    logging.getLogger("robosuite_logs").addFilter(lambda record: "macro" not in record.getMessage().lower())
    try:
        with quietly():
            package = importlib.import_module("libero.libero")
            for part in ("benchmark", "envs"):
                importlib.import_module(f"libero.libero.{part}")
    except Exception as error:
        raise InputError(f"LIBERO does not load ({error!r:.300}). It is installed by: {INSTALL}") from None
    bindings: Any = importlib.import_module("robosuite.utils.binding_utils")
    controllers: Any = importlib.import_module("robosuite.controllers.base_controller")
    controllers.mujoco = _OlderMujoco()
    bindings.MjData.qM = property(lambda data: data._data)
    bindings.MjModel.jnt_type = property(lambda model: model._model.jnt_type.tolist())  # NumPy's equal no enum now
    return package
