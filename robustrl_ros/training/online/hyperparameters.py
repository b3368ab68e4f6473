"""The keyword arguments of a Stable-Baselines3 algorithm, as a recipe states them."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.utils import LinearSchedule

from robustrl_ros.core.errors import InputError, choose, within

_OURS = ("self", "policy", "env", "seed", "device", "tensorboard_log", "verbose", "_init_setup_model")


def settings_for(algorithm: type, typed: Mapping[str, Any], decay: bool, ours: Sequence[str] = ()) -> dict[str, Any]:
    """Its defaults, with `typed` checked and in their place. A recipe may not give those in `ours`."""
    parameters = inspect.signature(algorithm).parameters
    defaults = {name: own.default for name, own in parameters.items() if name not in (*_OURS, *ours)}
    settings = dict(defaults)
    for key, value in typed.items():
        with within(key):
            name = choose(f"hyperparameter of {algorithm.__name__.lower()}", key, defaults)
            settings[name] = _checked(name, value, defaults[name])
    if "activation_fn" in (network := dict(settings["policy_kwargs"] or {})):
        with within("policy_kwargs", "activation_fn"):
            activation = choose("activation", network["activation_fn"], torch.nn.modules.activation.__all__)
        settings["policy_kwargs"] = network | {"activation_fn": getattr(torch.nn, activation)}
    if decay:
        settings["learning_rate"] = LinearSchedule(settings["learning_rate"], 0.0, 1.0)
    return settings


@contextlib.contextmanager
def building(algorithm: type, task: str) -> Iterator[None]:
    """What Stable-Baselines3 raises while it builds a model is the recipe's fault."""
    try:
        yield
    except (AssertionError, TypeError, ValueError, RuntimeError, MemoryError) as error:
        raise InputError(f"{algorithm.__name__} cannot train on {task} with these: {error}") from None


def _checked(name: str, value: Any, default: Any) -> Any:
    """Stable-Baselines3 takes anything, and fails on it only at the first update."""
    if name == "train_freq" and isinstance(value, list):
        return tuple(value)
    least = -1 if name == "gradient_steps" else 0 if name == "learning_starts" else 1
    most = 1 if name in ("gamma", "gae_lambda", "tau") or name.startswith("exploration_") else np.inf
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    default = float(default) if name == "max_grad_norm" else default  # DQN's is written as 10
    if isinstance(default, bool) and not isinstance(value, bool):
        raise InputError(f"expected true or false, not {value!r}")
    if type(default) is int and not (is_number and least <= value < np.inf and value == int(value)):
        raise InputError(f"expected a whole number of at least {least}, not {value!r}")
    if type(default) is float and not (is_number and 0 <= value <= most):
        raise InputError(f"expected a number {'from 0 to 1' if most == 1 else 'of at least 0'}, not {value!r}")
    if name.endswith("_kwargs") and not isinstance(value, dict):
        raise InputError(f"expected `key: value` pairs, not {value!r}")
    return int(value) if type(default) is int else value
