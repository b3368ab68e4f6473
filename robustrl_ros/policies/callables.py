"""Finding and importing what `module:callable` names, and telling what kind of object it is."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import re
import sys
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.plugins import find_user_module, import_user_module
from robustrl_ros.policies.base import Policy


def is_callable_name(typed: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", typed) is not None


def descends_from(kind: type, name: str) -> bool:
    """By name, so that asking does not import the library."""
    return any(f"{base.__module__}.{base.__name__}" == name for base in kind.__mro__)


def is_torch_module(value: Any) -> bool:
    return descends_from(type(value), "torch.nn.modules.module.Module")


def is_sb3_model(value: Any) -> bool:
    return descends_from(type(value), "stable_baselines3.common.base_class.BaseAlgorithm")


def source_files(typed: str) -> list[Path]:
    """The file of the module in `module:callable`. Nothing is imported."""
    name = typed.partition(":")[0]
    if (file := find_user_module(name)) or "." not in name:
        return [file] if file else []
    top, *parts = name.split(".")
    spec = sys.modules[top].__spec__ if top in sys.modules else importlib.util.find_spec(top)
    for part in parts:
        spec = spec and importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return [Path(spec.origin)] if spec and spec.has_location and spec.origin else []


def import_callable(typed: str) -> Any:
    module_name, _, attribute = typed.partition(":")
    module = import_user_module(module_name)
    public = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, Policy) or is_sb3_model(value) or (callable(value) and not name.startswith("_"))
    }
    if attribute not in public:
        raise InputError(unknown(f"callable in {module_name}", attribute, public))
    return public[attribute]
