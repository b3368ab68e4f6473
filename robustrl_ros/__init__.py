"""Find where a learned policy breaks before the robot does.

The Python API is the names in `__init__.pyi`, and every release keeps them working. Anything else may change.
Importing this registers the robot tasks with Gymnasium, and turns off the telemetry of the libraries that we load.
"""

from __future__ import annotations

import importlib
import os
import re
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

    for name, task in gymnasium_names()["ids"].items():
        gymnasium.register(name, f"{__name__}:make_shifted_env", kwargs={"env": task})


try:
    _register_environments()
except Exception as _error:  # its first use raises this again, by when a command can choose its exit status
    warnings.warn(f"robustrl_ros cannot load: {type(_error).__name__}: {_error}", stacklevel=2)
