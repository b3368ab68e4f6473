"""The source files behind a module, found without importing anything."""

from __future__ import annotations

import ast
import functools
import importlib.util
import sys
from collections.abc import Iterable
from pathlib import Path

_VERSIONED = ("robustrl_ros", "gymnasium")  # a manifest holds their versions


def installed_as(file: Path) -> str | None:
    """The package or module that a file belongs to, if a package manager put it there."""
    for folder, child in zip(file.parts, file.parts[1:], strict=False):
        if folder in ("site-packages", "dist-packages"):
            return child
    return None


def source_files(modules: Iterable[str], installed_too: bool = True) -> list[Path]:
    """Every module of these modules' packages, and of the user's own that those import."""
    named = {name.partition(".")[0] for name in modules}
    waiting, seen, found = sorted(named), set(named), []
    while waiting:
        top = waiting.pop()
        for file in _files_of(top, installed_too and top in named):
            found.append(file)
            fresh = set() if installed_as(file) else _imported(file.read_bytes()) - seen
            seen |= fresh
            waiting += fresh
    return sorted(set(found))


def _files_of(top: str, installed_too: bool) -> list[Path]:
    if top in _VERSIONED or top in sys.stdlib_module_names:
        return []
    if module := sys.modules.get(top):
        origin, folders = vars(module).get("__file__"), vars(module).get("__path__")
    elif spec := importlib.util.find_spec(top):
        origin, folders = spec.origin if spec.has_location else None, spec.submodule_search_locations
    else:
        return []
    places = [Path(place).absolute() for place in folders or filter(None, [origin])]
    places = [place for place in places if installed_too or not installed_as(place)]
    return [file for place in places for file in (place.rglob("*.py") if folders else [place]) if file.is_file()]


@functools.lru_cache(4096)
def _imported(source: bytes) -> frozenset[str]:
    """The top-level names in its absolute imports."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):  # a compiled module, or a broken one that nothing imports
        return frozenset()
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return frozenset(name.partition(".")[0] for name in names) - {"__main__"}
