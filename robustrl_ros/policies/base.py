"""A policy, and what can be known of one without loading it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path

from robustrl_ros.core.arrays import Array
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Interface
from robustrl_ros.core.state import State


class Policy:
    """A subclass writes `act`. It keeps nothing of an episode on itself: one object serves a whole batch."""

    def act(self, signals: Signals, state: State) -> Signals | Array:
        """The actions by name, or the plant's one action as an array, batch first.

        `signals` holds the observations and `time`, in seconds since the episode began. `state` is empty at first.
        """
        raise NotImplementedError


class PolicySource(ABC):
    """Every node holds one of these. Only those that act or attack call `load`, so only they pay for its libraries."""

    name: str
    robot: str | None = None  # the robot that it is for, where it says
    control: Control | None = None  # None takes the robot's own rate, rest pose and gains
    training_seed: int = 0

    def files(self) -> list[Path]:
        """The files whose hashes go into the manifest."""
        return []

    def reads(self, interface: Interface) -> frozenset[str]:
        """The observations that it reads. Raises `InputError` if it does not fit the plant."""
        return frozenset(interface.observations)

    @abstractmethod
    def load(self, interface: Interface) -> Policy: ...
