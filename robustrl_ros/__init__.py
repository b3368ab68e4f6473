"""Find where a learned policy breaks before the robot does.

The Python API is the names in `__init__.pyi`, and every release keeps them working. Anything else may change.
Importing this registers the robot tasks with Gymnasium, and turns off the telemetry of the libraries that we load.
"""

from __future__ import annotations

import copy
import importlib
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any

# Unless told so before they load, ONNX Runtime and the Hugging Face libraries report their use to their makers.
for _switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    os.environ.setdefault(_switch, "1")

_STUB = Path(__file__).with_suffix(".pyi").read_text("utf-8")
_HOMES = {name: module for module, name in re.findall(r"from (\S+) import (\w+) as", _STUB)}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Each name is imported when first used, so that a node pays only for what it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__


def _register_environments() -> None:
    import gymnasium

    from robustrl_ros.core.resources import gymnasium_names

    try:
        for name, task in gymnasium_names()["ids"].items():
            gymnasium.register(name, f"{__name__}:make_shifted_env", kwargs={"env": task})
    except Exception as error:  # its first use raises this again, by when a command can choose its exit status
        warnings.warn(f"robustrl_ros cannot load: {type(error).__name__}: {error}", stacklevel=2)


class _RegisterAfterGymnasium:
    """An import hook, so that a command which needs no Gymnasium does not wait for it to load."""

    def find_spec(self, name: str, *where: Any) -> Any:
        others = (finder for finder in sys.meta_path if finder is not self and name == "gymnasium")
        spec: Any = next(filter(None, (finder.find_spec(name, *where) for finder in others)), None)
        if spec and spec.loader:
            load = spec.loader.exec_module
            spec.loader = copy.copy(spec.loader)  # which may serve other modules too
            spec.loader.exec_module = lambda module: load(module) or _register_environments()
        return spec


if "gymnasium" in sys.modules:
    _register_environments()
else:
    sys.meta_path.insert(0, _RegisterAfterGymnasium())
