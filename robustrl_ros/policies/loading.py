"""From what the user calls a policy to its source."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, unknown, within
from robustrl_ros.core.resources import shipped
from robustrl_ros.policies.bare_network import BareNetworkSource
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.policies.callables import is_callable_name
from robustrl_ros.policies.card_policy import CardSource
from robustrl_ros.policies.exports.files import find_export, is_export, marks
from robustrl_ros.policies.exports.to_card import read_export
from robustrl_ros.policies.networks.loading import TORCHSCRIPT
from robustrl_ros.policies.node import NodeSource, is_node
from robustrl_ros.policies.python_policy import PythonSource
from robustrl_ros.policies.sb3.side_files import CheckpointCard
from robustrl_ros.policies.sb3.source import CheckpointSource, read_checkpoint
from robustrl_ros.robots.robot_file import load_robot, locate_robot

_PATHS = ("model", "adapter", "processor", "norm_stats", "vision", "language", "head", "replay")


def locate_policy(typed: str, folder: Path) -> str:
    """A bundled name or `module:callable` as it is, and a path made absolute, so that it means the same anywhere."""
    bundled = shipped("policies")
    if typed.lower() in bundled:
        return typed.lower()
    if is_callable_name(typed):
        return typed
    path = folder / Path(typed).expanduser()
    if not path.exists() and path.with_name(f"{path.name}.zip").is_file():  # as Stable-Baselines3 names a checkpoint
        path = path.with_name(f"{path.name}.zip")
    if not path.exists():
        raise InputError(f"there is no {path}, and it is an {unknown('bundled policy', typed, bundled)}")
    return str(path.resolve())


def locate_options(options: dict[str, Any], folder: Path) -> None:
    """Make the paths among a scenario's `policy_options` absolute: those that name something in `folder`."""
    for key, value in options.items():
        if isinstance(value, dict):
            locate_options(value, folder)
        elif key.lower() == "robot" and isinstance(value, str):
            options[key] = locate_robot(value, folder)
        elif key.lower() in _PATHS and isinstance(value, str) and (path := folder / Path(value).expanduser()).exists():
            options[key] = str(path.resolve())


def describe_policy(policy: Any, options: dict[str, Any] | None = None, robot: str | None = None) -> PolicySource:
    """`policy` is what `locate_policy` returned, or a Python object. `options` change a VLA's or an export's card.

    An export is read for `robot` where by itself it would be read for another, or for none.
    """
    if is_node(policy):
        return NodeSource(policy, options)
    if is_an_export(policy):
        path = shipped("policies").get(policy, Path(policy))
        export = find_export(path)
        if not robot:
            return read_export(export, path, options)
        given = load_robot(robot)
        with contextlib.suppress(InputError):
            alone = read_export(export, path, options)
            if list(load_robot(alone.card.robot).joints) == list(given.joints):
                return alone
        return read_export(export, path, (options or {}) | {"robot": given.reference})
    source = _describe(policy, options)
    if options and source.cameras is None and source is not policy:  # a source has its options already
        raise InputError(f"`policy_options` change the card of a VLA or an export, and {source.name} is not a VLA")
    return source


def is_an_export(policy: Any) -> bool:
    if not isinstance(policy, str) or is_callable_name(policy) or is_node(policy):
        return False
    path = shipped("policies").get(policy, Path(policy))
    return not (path / "card.yaml").is_file() and is_export(path, _holds_a_zip(path))


def _holds_a_zip(path: Path) -> bool:
    return path.is_dir() and any(path.glob("*.zip"))


def _describe(policy: Any, options: dict[str, Any] | None) -> PolicySource:
    if isinstance(policy, PolicySource):
        return policy
    if not isinstance(policy, str) or is_callable_name(policy):
        return PythonSource(policy)
    path = shipped("policies").get(policy, Path(policy))
    if (path / "card.yaml").is_file():
        return _read_card(path / "card.yaml", options)
    if path.suffix.lower() in (".yaml", ".yml"):
        return _read_card(path, options)
    if path.suffix.lower() == ".zip" or _holds_a_zip(path):
        return read_checkpoint(path)
    if path.suffix.lower() in (".onnx", *TORCHSCRIPT):
        return BareNetworkSource(path)
    raise InputError(
        f"{path} is not a card, a Stable-Baselines3 zip, an ONNX or TorchScript file, nor a folder with card.yaml, "
        "a trainer's settings or a zip"
    )


def _read_card(path: Path, options: dict[str, Any] | None) -> PolicySource:
    name = path.parent.name if path.stem == "card" else path.stem
    document = read_document(path)
    if any(key.lower() == "checkpoint" for key in document.data):
        with document.placing():
            file = path.parent / Path(CheckpointCard.read(document.data, path.parent).checkpoint).expanduser()
            with within("checkpoint"):
                is_bare = file.suffix.lower() in (".onnx", *TORCHSCRIPT)
                return (BareNetworkSource if is_bare else CheckpointSource)(file, name, path)
    if any(key.lower() == "backend" for key in document.data):
        from robustrl_ros.policies.vla.source import VlaSource

        return VlaSource(document, path, name, options)
    beside = [f"params/{file}" for file in marks() if (path.parent / "params" / file).is_file()]
    unread = f"{path.name} is taken to say all there is, so {' and '.join(beside)} beside it go unread."
    return CardSource(document, path.parent, name, [path], [unread] * bool(beside))
