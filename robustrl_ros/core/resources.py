"""Where `config/` and `sim/` are: in the checkout, or under `share/` of the prefix that we are installed in."""

from __future__ import annotations

import functools
import json
from pathlib import Path


@functools.cache
def _root() -> Path:
    package = Path(__file__).resolve().parent.parent
    for folder in (package.parent, *(prefix / "share" / "robustrl_ros" for prefix in package.parents)):
        if (folder / "package.xml").is_file() and (folder / "sim").is_dir():
            return folder
    raise FileNotFoundError(f"no share/robustrl_ros above {package}; reinstall robustrl_ros")


def resource(*parts: str) -> Path:
    return _root().joinpath(*parts)


def shipped(folder: str) -> dict[str, Path]:
    """The files or folders in `config/<folder>`, by name."""
    return {path.stem: path for path in sorted(resource("config", folder).iterdir())}


@functools.cache
def gymnasium_names() -> dict[str, dict[str, str]]:
    """Our tasks by their Gymnasium `ids`, and by the names that `robustrllib` has for them."""
    return dict(json.loads(resource("config", "gymnasium.json").read_bytes()))
