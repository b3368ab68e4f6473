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

FILE_OPTIONS = ("model", "motion", "scene")  # the `task_options` that are paths
OPTIONAL_METHODS = ("forward", "gaussian", "value", "action_value")


def named_actions(answer: Signals | Array, interface: Interface, batch: int) -> dict[str, Array]:
    """A policy's answer by name. An array is the first action, and a robot's hand stays open unless it is told."""
    actions = dict(answer) if isinstance(answer, Mapping) else {next(iter(interface.driven)): answer}
    if interface.robot and (hand := interface.actions.get("gripper")):
        actions.setdefault("gripper", np.full((batch, *hand.shape), hand.center))
    return actions


class Policy:
    """A subclass writes `act`. One object serves a whole batch, so an episode's memory belongs in `state`.

    `forward`, `gaussian`, `value` and `action_value` are optional, and serve attacks. They take the arguments of `act`
    as torch tensors, and return tensors.
    """

    def act(self, signals: Signals, state: State) -> Signals | Array:
        """Choose this control step's actions, for a batch of episodes.

        :param signals: The observations by name, as NumPy arrays (batch, ...) in SI units, and `time`, (batch,), in
            seconds since the episode began.
        :param state: The policy's memory, as arrays (batch, ...). Replace its entries; never change one in place.
        :return: The actions by name, or the plant's first action alone. Each is (batch, ...); a robot's
            `joint_target` is (batch, joints), in radians.
        """
        raise NotImplementedError

    def start(self, seeds: Sequence[int], condition: str, realtime: bool) -> State:
        """Give the `state` with which a batch of episodes begins. By default it is empty.

        :param seeds: Each episode's seed.
        :param condition: The condition's name, such as `nominal`.
        :param realtime: Whether the plant goes on without waiting for the policy.
        """
        return {}

    def readings(self, state: State) -> dict[str, np.ndarray]:
        """Each episode's value so far, (batch,), for each of its source's `reports` and `logs`."""
        return {}

    def forward(self, signals: Signals, state: State) -> Signals | Array:
        """`act`, differentiably. For a discrete action it gives scores, (batch, choices), of which the highest wins."""
        raise NotImplementedError

    def gaussian(self, signals: Signals, state: State) -> tuple[Array, Array]:
        """The mean and the log of the deviation of a continuous action, before squashing: each (batch, elements)."""
        raise NotImplementedError

    def value(self, signals: Signals, state: State) -> Array:
        """The critic's V, (batch,), in the reward's unit."""
        raise NotImplementedError

    def action_value(self, signals: Signals, state: State, actions: Array) -> Array:
        """The critic's Q, (batch,), in the reward's unit.

        :param actions: (batch, elements) in the action's unit. For a discrete action, each choice's probability.
        """
        raise NotImplementedError


class PolicySource(ABC):
    """Every node holds one of these. Only those that act or attack call `load`, so only they pay for its libraries."""

    name: str
    robot: str | None = None  # the robot that it is for, where it says
    task: str | None = None  # the one that it is for, where it says or its inputs show it
    control: Control | None = None  # None takes the robot's own rate, rest pose and gains
    training_seed: int = 0
    cameras: Mapping[str, tuple[int, int]] | None = None  # of a VLA: the width and height at which it reads each
    plans_chunks: bool = False  # it follows the shifts of `shifts.chunk_timing`
    timed: bool = False  # its episodes depend on times that are measured, or were
    reports: tuple[str, ...] = ()  # its own columns in the results: numbers
    logs: tuple[str, ...] = ()  # and text
    _files: Sequence[Path] = ()
    _assumed: Sequence[str] = ()

    def files(self) -> list[Path]:
        """The files whose hashes go into the manifest."""
        return list(self._files)

    def assumptions(self, interface: Interface) -> list[str]:
        """What no file of the policy's says, and was assumed: a sentence each. It is asked after `load`."""
        return list(self._assumed)

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        """The scenario's options for `task`, with those that the policy's trainer recorded."""
        return stated

    def reads(self, interface: Interface) -> frozenset[str]:
        """The observations that it reads. Raises `InputError` if it does not fit the plant."""
        return frozenset(interface.observations)

    def unread_joints(self, interface: Interface) -> frozenset[str]:
        """Those whose angle and speed it is known never to read."""
        return frozenset()

    def why_unsensed(self) -> str:
        """Empty if it knows the robot's state only through its observations."""
        return ""

    def methods(self) -> frozenset[str]:
        """Which of `OPTIONAL_METHODS` its policy has."""
        return frozenset() if self.why_no_gradient() else frozenset({"forward"})

    def why_no_gradient(self) -> str:
        """Empty where a network's file shows that it has one."""
        return "it is not a torch module, nor a Policy with a `forward` method"

    def deviations(self) -> dict[str, np.ndarray]:
        """What it divides each observation by, where it normalises them."""
        return {}

    @abstractmethod
    def load(self, interface: Interface) -> Policy: ...
