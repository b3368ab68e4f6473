"""From what the user calls a robot to its description: a name, a robot file, or a model."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import Document, read_document
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import check_format, merged
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.resources import shipped
from robustrl_ros.robots.description import FORMAT, Robot

MODEL_SUFFIXES = (".xml", ".mjcf", ".urdf")
_FILE_SUFFIXES = (".yaml", ".yml")
MAX_LIKE = 8

_REGISTERED: Registry[Path] = Registry("robot")


def register_robot(file: str | os.PathLike[str]) -> None:
    """Make a robot known by its file's name, so that `ant.yaml` gives `robot: ant` and `task: ant/walk`.

    :param file: A robot file, or an MJCF or URDF model.
    """
    _REGISTERED.add(Path(file).stem, Path(file).resolve())


def robot_files() -> dict[str, Path]:
    """By name: those in the folder that `ROBUSTRL_ROBOTS` names, plug-ins' and the bundled ones."""
    folder = os.environ.get("ROBUSTRL_ROBOTS")
    own = {path.stem: path for path in sorted(Path(folder).expanduser().glob("*.yaml"))} if folder else {}
    return own | dict(_REGISTERED) | shipped("robots")


def bundled_robots() -> list[Robot]:
    return [load_robot(name) for name in shipped("robots")]


def locate_robot(typed: str, folder: Path) -> str:
    """A name as it is, and a path made absolute, so that it means the same anywhere."""
    path = folder / Path(typed.strip()).expanduser()
    if path.suffix.lower() not in (*MODEL_SUFFIXES, *_FILE_SUFFIXES):
        return typed.strip()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    return str(path.resolve())


def load_robot(typed: str, depth: int = 0) -> Robot:
    """`typed` is a name or a path. `depth` counts the files that are `like` it."""
    located, named = locate_robot(typed, Path()), robot_files()
    if Path(located).is_absolute() and Path(located).is_file():
        return _read(located, Path(located), Path(located).read_bytes(), depth)
    name = choose("robot", located, named)
    reference = str(named[name]) if name in _REGISTERED else name  # not every process loads plug-ins
    return _read(reference, named[name], named[name].read_bytes(), depth)


def _inherited(document: Document, file: Path, depth: int) -> Robot | None:
    """Give the document the keys of the robot that it is `like`. Its own replace them, but for two that add."""
    if (key := next((key for key in document.data if key.lower() == "like"), None)) is None:
        return None
    with within(key):
        if depth >= MAX_LIKE:
            raise InputError(f"it leads through more than {MAX_LIKE} files, as it would in a circle")
        other = load_robot(locate_robot(str(document.data[key]), file.parent), depth + 1)
    located = {"model": other.model, "scenes": other.scenes or None, "levels": other.levels, "replaces": None}
    keys: dict[str, Any] = {name.lower(): x for name, x in other.document.data.items()} | located
    for name in document.data:
        inherited = keys.pop(name.lower(), None)
        if name.lower() in ("hardware", "safety") and inherited and isinstance(document.data[name], dict):
            document.data[name] = merged(inherited, document.data[name])
    document.data.update(keys)
    return other


@functools.cache
def _read(reference: str, file: Path, content: bytes, depth: int) -> Robot:
    """`content` is there so that a file which has changed is read again."""
    assumptions: list[str] = []
    if file.suffix.lower() in MODEL_SUFFIXES:
        from robustrl_ros.robots.drafting import draft_robot

        keys, assumptions = draft_robot(file)
        document = Document(f"the robot drafted from {file}", keys)
    else:
        document = read_document(file)
    with document.placing():
        check_format(document.data, FORMAT, "robots")
        if "task" in map(str.lower, document.data):
            raise InputError("this is a scenario, where a robot file is wanted")
        like = _inherited(document, file, depth)
        robot = Robot.build(document.data)
        with within("model"):
            robot.model = robot.model and _beside(file, robot.model)
        with within("scenes"):
            robot.scenes = {task.lower(): _beside(file, scene) for task, scene in robot.scenes.items()}
        with within("levels"):
            if robot.levels and robot.levels.lower().endswith(_FILE_SUFFIXES):
                robot.levels = str(_beside(file, Path(robot.levels)))
            elif robot.levels:
                robot.levels = choose("file of levels", robot.levels, shipped("levels"))
    robot._reference, robot._file, robot._document, robot._like = reference, file, document, like
    robot._assumptions = like.assumptions if like else assumptions
    return robot


def _beside(file: Path, named: Path) -> Path:
    path = Path(os.path.normpath(file.parent / named.expanduser()))
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    return path
