"""Policies written in Python: `module:callable`, or an object passed to the Python API."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.plugins import find_user_module, import_user_module
from robustrl_ros.core.state import State, flattened, nested
from robustrl_ros.policies.base import Policy, PolicySource


def is_callable_name(typed: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*", typed) is not None


def import_callable(typed: str) -> Any:
    module_name, _, attribute = typed.partition(":")
    module = import_user_module(module_name)
    public = {
        name: value
        for name, value in vars(module).items()
        if isinstance(value, Policy) or (callable(value) and not name.startswith("_"))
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
            return np.array(answers)
        flat = [flattened(answer, "" if self.interface.robot else "action|") for answer in answers]
        return {name.replace("|", "/"): np.array([answer[name] for answer in flat]) for name in flat[0]}


class PythonSource(PolicySource):
    def __init__(self, policy: Any) -> None:
        """`policy` is `module:callable`, a `Policy` or its class, or a function."""
        self._policy = policy
        self.name = policy if isinstance(policy, str) else getattr(policy, "__name__", type(policy).__name__)
        if isinstance(policy, str):
            self._file = find_user_module(policy.partition(":")[0])

    def files(self) -> list[Path]:
        return [self._file] if isinstance(self._policy, str) and self._file else []

    def load(self, interface: Interface) -> Policy:
        policy = import_callable(self._policy) if isinstance(self._policy, str) else self._policy
        if isinstance(policy, type) and issubclass(policy, Policy):
            try:
                policy = policy()
            except Exception as error:
                raise InputError(f"{self.name}() raised {type(error).__name__}: {error}") from error
        if isinstance(policy, Policy):
            return policy
        if not callable(policy):
            raise InputError(f"a policy is a name, a path, a Policy or a function, not {type(policy).__name__}")
        return FunctionPolicy(policy, interface)
