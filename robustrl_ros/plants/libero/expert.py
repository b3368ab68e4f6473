"""A scripted policy for LIBERO, which reads the true state."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.state import State
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.vla.conventions import LIBERO_SCALE
from robustrl_ros.tasks.expert import DOWN, UP, length, ramp, turn_to

GAIN = 0.7  # the share of the tool's error by which the controller's target leads it
HOVER, CARRY = 0.12, 0.2  # m above the object, and above the basket
CLOSING = 10  # steps


class BasketExpert(Policy, PolicySource):
    """It takes the object from above, and lets go over the basket. If it loses the object, it starts again."""

    name = "expert"

    def reads(self, interface: Interface) -> frozenset[str]:
        return frozenset(("tool_position", "tool_orientation", "object_position", "goal_position"))

    def load(self, interface: Interface) -> Policy:
        return self

    def act(self, signals: Signals, state: State) -> np.ndarray:
        gap = signals["object_position"] - signals["tool_position"]
        carry = signals["goal_position"] + UP * CARRY - signals["object_position"]
        closed = state.get("closed", np.zeros((len(gap), 1), dtype=int))  # for so many steps
        over = length(carry[:, :2]) < 0.02
        closes = (length(gap) < np.where(closed > 0, 0.05, 0.012)) & ~over
        state["closed"] = (closed + 1) * closes
        approach = gap + UP * HOVER * ramp(length(gap[:, :2]), 0.01, 0.04)
        carry[:, :2] *= ramp(carry[:, 2:], 0.12, 0.05)  # up first, so that it clears the other things
        move = np.where(state["closed"] > CLOSING, carry, approach) * ~over
        lead = GAIN * np.concatenate([move, turn_to(DOWN, signals)], axis=1) / LIBERO_SCALE
        return np.concatenate([lead.clip(-1, 1), np.where(closes, 1.0, -1.0)], axis=1)
