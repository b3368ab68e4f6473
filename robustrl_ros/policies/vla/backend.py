"""What turns images, a state and an instruction into a chunk of actions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.options import Options
from robustrl_ros.core.registry import Registry
from robustrl_ros.policies.vla.card import VlaCard
from robustrl_ros.policies.vla.conventions import Request


class NoAnswer(Exception):
    """A chunk did not come, and asking again may bring one."""


def stacked(chunks: list[np.ndarray], server: str) -> np.ndarray:
    if len(shapes := {chunk.shape for chunk in chunks}) > 1:
        raise RunError(f"{server} returned chunks of different shapes: {' and '.join(map(str, sorted(shapes)))}")
    return np.array(chunks)


class Planner:
    """A loaded back end. Only a server's may remember an episode, by the request's `slots`."""

    assumptions: Sequence[str] = ()  # a sentence each

    def plan(self, request: Request) -> np.ndarray:
        """(batch, horizon, values), in the units of the card's `action`."""
        raise NotImplementedError

    def forward(self, images: dict[str, Any], request: Request) -> Any:
        """`plan` in torch, differentiable in `images`: float tensors in the place of the request's. In any units."""
        raise NotImplementedError


class Backend(Options):
    """Fields are the keys of a card's `backend`. Nothing heavy is imported before `load`."""

    also_valid = ("name",)
    may_keep_chunks: ClassVar[bool] = False  # and hand out one action at a time, so that we cannot tell when it plans
    differentiable: ClassVar[bool] = False  # its planner has `forward`

    def check(self, card: VlaCard, folder: Path) -> None:
        """Make paths absolute, and refuse a card that it cannot serve."""

    def files(self) -> list[Path]:
        return []

    def load(self, card: VlaCard) -> Planner:
        raise NotImplementedError


BACKENDS: Registry[type[Backend]] = Registry("back end")
