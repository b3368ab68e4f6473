"""Importing code that is not ours: plug-ins, policies written in Python, and optional extras."""

from __future__ import annotations

import functools
import importlib
import importlib.metadata
import importlib.util
import pkgutil
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from robustrl_ros.core.errors import InputError, RunError

ENTRY_POINTS = "robustrl_ros.plugins"
_MODULE = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)*")


def trust(folder: Path) -> None:
    """Let scenarios name the modules in `folder`. Nodes inherit the import path."""
    if str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))


def find_user_module(name: str) -> Path | None:
    """Check that a module is on the import path, which only the user can add to, and give its file. Imports nothing."""
    top = name.partition(".")[0]
    if not _MODULE.fullmatch(name) or (top in sys.stdlib_module_names and top != "__main__") or ".__main__" in name:
        raise InputError(f"{name!r} is not the name of a module of yours")
    spec = sys.modules[top].__spec__ if top in sys.modules else importlib.util.find_spec(top)
    if spec is None and top not in sys.modules:
        raise InputError(
            f"no module {name!r} on the import path. Install it or put it on PYTHONPATH; to run code that lies "
            "beside the scenario or in this folder, pass --trust-code"
        )
    return Path(spec.origin) if spec and spec.has_location and spec.origin and top == name else None


def import_user_module(name: str) -> ModuleType:
    find_user_module(name)
    try:
        return importlib.import_module(name)
    except SystemExit as error:
        raise RunError(f"importing {name} called sys.exit({error.code!r})") from error
    except Exception as error:
        raise InputError(f"importing {name} raised {type(error).__name__}: {error}") from error


def import_typed(typed: Iterable[str]) -> None:
    """Modules or `.py` files that the user named on the command line, and so asked for."""
    for path in map(Path, typed):
        trust(path.parent if path.suffix == ".py" else Path.cwd())
        import_user_module(path.stem if path.suffix == ".py" else str(path))


@functools.cache
def load_installed() -> list[str]:
    """Import the plug-ins that installed packages declare, and give their modules' names."""
    return [import_user_module(entry.module).__name__ for entry in importlib.metadata.entry_points(group=ENTRY_POINTS)]


def import_subpackages(package: str) -> None:
    """For a package of ours whose folders each register something."""
    for module in pkgutil.iter_modules(sys.modules[package].__path__, f"{package}."):
        if module.ispkg:
            importlib.import_module(module.name)


def require(module: str, extra: str, purpose: str) -> None:
    """Say how to install an extra that is missing."""
    if importlib.util.find_spec(module) is None:
        command = f'pip install {"torch==2.13.0 " * (extra in ("rl", "vla"))}-e ".[{extra}]"'
        raise InputError(f"{purpose} needs {module}: in the robustrl_ros checkout, run {command}")
