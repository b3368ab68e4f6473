"""A plant's signals as a dataset's vectors: a card's input and output on a robot, and else Gymnasium's, flattened."""

from __future__ import annotations

from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State
from robustrl_ros.engine.runner import Runner
from robustrl_ros.policies.gym_spaces import GymSpaces
from robustrl_ros.training.imitation.dagger import Student


class Encoding:
    """`widths` are those of an observation and an action, and `bounds` are the action's, or infinite."""

    def __init__(self, runner: Runner, card: dict[str, Any]) -> None:
        interface, self.discrete = runner.plan.interface, False
        self.student = Student(card, runner) if card else None
        if self.student:
            layout = self.student.layout
            self.widths, ends = (layout.width, len(layout.outputs)), (-np.inf, np.inf)
        else:
            self._spaces = spaces = GymSpaces(interface)
            if other := [name for name, signal in interface.observations.items() if signal.kind in ("image", "text")]:
                raise InputError(f"a dataset holds vectors, and {other[0]} is none")
            action, self.discrete = spaces.action, spaces.action.kind == "discrete"
            self.widths = (sum(signal.size for signal in spaces.observations.values()), action.size)
            ends = (-np.inf, np.inf) if action.low is None else (np.ravel(action.low), np.ravel(action.high))  # type: ignore[arg-type, assignment]
        self.bounds = [np.broadcast_to(end, self.widths[1]) for end in ends]

    def observe(self, signals: Signals, state: State) -> np.ndarray:
        """It moves a card's histories in `state` on by a step."""
        parts = (
            [self.student.layout.observe(signals, state)] if self.student else self._spaces.observe(signals).values()
        )
        return np.concatenate([x.reshape(len(x), -1) for x in parts], axis=1, dtype=np.float32)

    def action(self, command: Signals, signals: Signals, state: State) -> np.ndarray:
        """`signals` are those that the command answered."""
        if self.student:
            state["last_action"] = self.student.layout.output_for(command, signals)
            return np.asarray(state["last_action"], np.float32)
        return np.asarray(np.clip(command["action"].reshape(-1, self.widths[1]), *self.bounds), np.float32)
