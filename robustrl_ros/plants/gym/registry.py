"""Finding a Gymnasium environment by the id that the user typed, and making it."""

from __future__ import annotations

import inspect
import warnings
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.plugins import import_user_module
from robustrl_ros.plants.gym.robotics import PACKAGE, is_robotics_id, load_robotics


def _registered(env_id: str) -> list[EnvSpec]:
    """The one with this id, or each version of the one with this name."""
    typed = env_id.lower()
    return [
        s for s in gymnasium.registry.values() if typed in (s.id.lower(), s.id.lower().removesuffix(f"-v{s.version}"))
    ]


def find_spec(typed: str) -> EnvSpec:
    """A name alone means its newest version."""
    module, _, env_id = typed.rpartition(":")
    if module == PACKAGE or (not module and is_robotics_id(env_id) and not _registered(env_id)):
        load_robotics(env_id)
    elif module:  # Gymnasium's way to name the package that registers an environment
        import_user_module(module)
    if env_id not in gymnasium.registry and (versions := _registered(env_id)):
        return max(versions, key=lambda spec: spec.version or 0)
    try:
        return gymnasium.spec(choose("environment", env_id, gymnasium.registry))
    except InputError as error:
        raise InputError(", ".join(error.problem.split(", ")[:8]) + ", or another in gymnasium.registry") from None


def default_arguments(spec: EnvSpec) -> dict[str, Any]:
    """What `gymnasium.make` gives it when it is asked for nothing."""
    maker: Any = load_env_creator(spec.entry_point) if isinstance(spec.entry_point, str) else spec.entry_point
    arguments = inspect.signature(maker).parameters
    return {name: own.default for name, own in arguments.items() if own.default is not own.empty} | spec.kwargs


def is_robotics(spec: EnvSpec) -> bool:
    return str(spec.entry_point).startswith(f"{PACKAGE}.")


def make_env(spec: EnvSpec, max_steps: int | None, kwargs: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    if is_robotics(spec):  # a node or a worker is given the spec, and has not looked it up
        load_robotics(spec.id)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            env = gymnasium.make(spec, max_steps, disable_env_checker=True, **kwargs)
    except Exception as error:
        raise InputError(f"Gymnasium cannot make {spec.id}: {error}") from None
    if is_robotics(spec) and (written := getattr(env.unwrapped, "tmp_xml_file_path", None)):
        Path(written).unlink(missing_ok=True)  # each maze would leave its model in the temporary folder
    return env
