"""A policy, and what can be known of one without loading it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.arrays import Array
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Interface
from robustrl_ros.core.state import State

OPTIONAL_METHODS = ("forward", "gaussian", "value", "action_value")


def named_actions(answer: Signals | Array, interface: Interface, batch: int) -> dict[str, Array]:
    """A policy's answer by name. An array is the first action, and a robot's hand stays open unless it is told."""
    actions = dict(answer) if isinstance(answer, Mapping) else {next(iter(interface.driven)): answer}
    if interface.robot and (hand := interface.actions.get("gripper")):
        actions.setdefault("gripper", np.full((batch, *hand.shape), hand.center))
    return actions


class Policy:
    """A subclass writes `act`. It keeps nothing of an episode on itself: one object serves a whole batch.

    The other methods are optional, and serve attacks. Their `signals` and `state` hold torch tensors.
    """

    def act(self, signals: Signals, state: State) -> Signals | Array:
        """The actions by name, or the plant's one action as an array, batch first.

        `signals` holds the observations and `time`, in seconds since the episode began. `state` is empty at first.
        """
        raise NotImplementedError

    def start(self, seeds: Sequence[int], condition: str, realtime: bool) -> State:
        """The state with which episodes begin."""
        return {}

    def readings(self, state: State) -> dict[str, np.ndarray]:
        """Each episode's value so far, for each of its source's `reports` and `logs`."""
        return {}

    def forward(self, signals: Signals, state: State) -> Signals | Array:
        """`act`, differentiably. For a discrete action it gives a score for each choice, of which the highest wins."""
        raise NotImplementedError

    def gaussian(self, signals: Signals, state: State) -> tuple[Array, Array]:
        """The mean and the log of the deviation of a continuous action, before any squashing."""
        raise NotImplementedError

    def value(self, signals: Signals, state: State) -> Array:
        """The critic's V, of shape (batch,)."""
        raise NotImplementedError

    def action_value(self, signals: Signals, state: State, actions: Array) -> Array:
        """The critic's Q, of shape (batch,). `actions` is flat; for a discrete action, each choice's probability."""
        raise NotImplementedError


class PolicySource(ABC):
    """Every node holds one of these. Only those that act or attack call `load`, so only they pay for its libraries."""

    name: str
    robot: str | None = None  # the robot that it is for, where it says
    control: Control | None = None  # None takes the robot's own rate, rest pose and gains
    training_seed: int = 0
    cameras: Mapping[str, tuple[int, int]] | None = None  # of a VLA: the width and height at which it reads each
    timed: bool = False  # its episodes depend on times that are measured, or were
    reports: tuple[str, ...] = ()  # its own columns in the results: numbers
    logs: tuple[str, ...] = ()  # and text

    def files(self) -> list[Path]:
        """The files whose hashes go into the manifest."""
        return []

    def assumptions(self, interface: Interface) -> list[str]:
        """What no file of the policy's says, and was assumed: a sentence each. It is asked after `load`."""
        return []

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        """The scenario's options for `task`, with those that the policy's trainer recorded."""
        return stated

    def reads(self, interface: Interface) -> frozenset[str]:
        """The observations that it reads. Raises `InputError` if it does not fit the plant."""
        return frozenset(interface.observations)

    def unread_joints(self, interface: Interface) -> frozenset[str]:
        """Those whose angle and speed it is known never to read."""
        return frozenset()

    def methods(self) -> frozenset[str]:
        """Which of `OPTIONAL_METHODS` its policy has."""
        return frozenset()

    def why_no_gradient(self) -> str:
        return "it is not a torch module, nor a Policy with a `forward` method"

    def deviations(self) -> dict[str, np.ndarray]:
        """What it divides each observation by, where it normalises them."""
        return {}

    @abstractmethod
    def load(self, interface: Interface) -> Policy: ...
