"""What turns images, a state and an instruction into a chunk of actions."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.options import Options
from robustrl_ros.core.registry import Registry
from robustrl_ros.policies.vla.card import VlaCard
from robustrl_ros.policies.vla.conventions import Request


class NoAnswer(Exception):
    """A chunk did not come, and asking again may bring one."""


class Planner:
    """A loaded back end. It keeps nothing of an episode."""

    def plan(self, request: Request) -> np.ndarray:
        """(batch, horizon, values), in the units of the card's `action`."""
        raise NotImplementedError

    def forward(self, images: dict[str, Any], request: Request) -> Any:
        """`plan` in torch, differentiable in `images`: float tensors in the place of the request's. In any units."""
        raise NotImplementedError


class Backend(Options):
    """Fields are the keys of a card's `backend`. Nothing heavy is imported before `load`."""

    also_valid = ("name",)
    differentiable: ClassVar[bool] = False  # its planner has `forward`

    def check(self, card: VlaCard, folder: Path) -> None:
        """Make paths absolute, and refuse a card that it cannot serve."""

    def files(self) -> list[Path]:
        return []

    def load(self, card: VlaCard) -> Planner:
        raise NotImplementedError


BACKENDS: Registry[type[Backend]] = Registry("back end")
