"""Policies written in Python: `module:callable`, or an object passed to the Python API."""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.plugins import find_user_module, import_user_module
from robustrl_ros.core.state import State, flattened, nested
from robustrl_ros.policies.base import OPTIONAL_METHODS, Policy, PolicySource, named_actions
from robustrl_ros.policies.flat_policy import FlatPolicy
from robustrl_ros.policies.gym_spaces import GymSpaces
from robustrl_ros.policies.preprocessing import Preprocessing


def is_callable_name(typed: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", typed) is not None


def _descends_from(kind: type, name: str) -> bool:
    """By name, so that asking does not import the library."""
    return any(f"{base.__module__}.{base.__name__}" == name for base in kind.__mro__)


def is_torch_module(value: Any) -> bool:
    return _descends_from(type(value), "torch.nn.modules.module.Module")


def is_sb3_model(value: Any) -> bool:
    return _descends_from(type(value), "stable_baselines3.common.base_class.BaseAlgorithm")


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


class FunctionPolicy(Policy):
    """A function of one episode's observation: a robot's signals by name, or what a Gymnasium environment gives."""

    def __init__(self, function: Callable[[Any], Any], interface: Interface) -> None:
        self.function, self.interface = function, interface

    def act(self, signals: Signals, state: State) -> Any:
        answers = []
        for row in range(len(signals["time"])):
            observation: Any = {name: x[row].copy() if x.ndim > 1 else x[row].item() for name, x in signals.items()}
            if self.interface.robot is None:
                observation = nested({name.replace("/", "|"): x for name, x in observation.items()})["observation"]
            answers.append(self.function(observation))
        if not isinstance(answers[0], Mapping):
            return named_actions(np.array(answers), self.interface, len(answers))
        flat = [flattened(answer, "" if self.interface.robot else "action|") for answer in answers]
        named = {name.replace("|", "/"): np.array([answer[name] for answer in flat]) for name in flat[0]}
        return named_actions(named, self.interface, len(answers))


class PythonSource(PolicySource):
    def __init__(self, policy: Any) -> None:
        """`policy` is `module:callable`, a `Policy` or its class, a torch module, an SB3 model, or a function."""
        self._policy = policy
        self.name = policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)
        self._files = source_files(policy) if isinstance(policy, str) else []

    @functools.cached_property
    def _object(self) -> Any:
        policy = import_callable(self._policy) if isinstance(self._policy, str) else self._policy
        if not is_sb3_model(policy):
            return policy
        from robustrl_ros.policies.sb3.model import ModelSource

        return ModelSource(policy, self.name)

    def methods(self) -> frozenset[str]:
        policy = self._object
        if isinstance(policy, PolicySource):
            return policy.methods()
        kind = policy if isinstance(policy, type) else type(policy)
        if issubclass(kind, Policy):
            return frozenset(name for name in OPTIONAL_METHODS if getattr(kind, name) is not getattr(Policy, name))
        return frozenset({"forward"} if is_torch_module(policy) else ())

    def deviations(self) -> dict[str, np.ndarray]:
        return self._object.deviations() if isinstance(self._object, PolicySource) else {}

    def load(self, interface: Interface) -> Policy:
        policy = self._object
        if isinstance(policy, PolicySource):
            return policy.load(interface)
        if isinstance(policy, type) and issubclass(policy, Policy):
            try:
                policy = policy()
            except Exception as error:
                raise InputError(f"{self.name}() raised {type(error).__name__}: {error}") from error
        if isinstance(policy, Policy):
            return policy
        if is_torch_module(policy):
            from robustrl_ros.policies.networks.torch_network import ModuleNetwork

            preprocessing = Preprocessing(GymSpaces(interface))
            flat = FlatPolicy(ModuleNetwork(policy, preprocessing.width), preprocessing)
            self._assumed = flat.assumptions
            return flat
        if isinstance(policy, type) and _descends_from(policy, "torch.nn.modules.module.Module"):
            raise InputError(f"{self.name} is a module's class; name an instance that has its weights")
        if not callable(policy):
            raise InputError(f"a policy is a name, a path, a Policy or a function, not {type(policy).__name__}")
        return FunctionPolicy(policy, interface)
