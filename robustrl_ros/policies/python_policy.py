"""Policies written in Python: `module:callable`, or an object passed to the Python API."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.state import State, flattened, nested
from robustrl_ros.policies.base import OPTIONAL_METHODS, Policy, PolicySource, named_actions
from robustrl_ros.policies.callables import descends_from, import_callable, is_sb3_model, is_torch_module, source_files
from robustrl_ros.policies.flat_policy import FlatPolicy
from robustrl_ros.policies.gym_spaces import GymSpaces
from robustrl_ros.policies.preprocessing import Preprocessing


class FunctionPolicy(Policy):
    """A function of one episode's observation: a robot's signals by name, or what a Gymnasium environment gives."""

    def __init__(self, function: Callable[[Any], Any], interface: Interface) -> None:
        self.function, self.interface = function, interface

    def act(self, signals: Signals, state: State) -> Any:
        answers = []
        for row in range(len(signals["time"])):
            observation: Any = {name: x[row].copy() if x.ndim > 1 else x[row].item() for name, x in signals.items()}
            if self.interface.is_gymnasium:
                observation = nested({name.replace("/", "|"): x for name, x in observation.items()})["observation"]
            answers.append(self.function(observation))
        if not isinstance(answers[0], Mapping):
            return named_actions(np.array(answers), self.interface, len(answers))
        flat = [flattened(answer, "action|" * self.interface.is_gymnasium) for answer in answers]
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
        if isinstance(policy, type) and descends_from(policy, "torch.nn.modules.module.Module"):
            raise InputError(f"{self.name} is a module's class; name an instance that has its weights")
        if not callable(policy):
            raise InputError(f"a policy is a name, a path, a Policy or a function, not {type(policy).__name__}")
        return FunctionPolicy(policy, interface)
