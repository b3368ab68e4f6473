"""What a user can put between the sensors and the policy, or after the policy, to make it more robust."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from robustrl_ros.core import rotations
from robustrl_ros.core.arrays import Array, like
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.core.registry import Registry
from robustrl_ros.core.stage import Context, Setup, Slot, Stage
from robustrl_ros.core.state import State


class Defense(Stage):
    """A subclass writes `filter`, once for NumPy and torch. It never sees the policy."""

    also_valid = ("name",)
    edge: ClassVar[str] = "observation"  # or "action"; a `PolicyDefense` has "policy"

    signals: Annotated[list[str], one_or_many] | None = None  # by default, every continuous one that it can reach

    _targets: dict[str, Signal]

    def filter(self, x: Array, name: str, state: State, context: Context) -> Array:
        """The defended value of one signal.

        :param x: Its value in SI units, batch first, as a NumPy array or an attacker's torch tensor. An orientation
            comes with the sign nearest to its last value, and is made a unit quaternion afterwards.
        :param name: The signal's name.
        :param state: This signal's own memory, which is empty at an episode's start.
        :param context: Gives the step, the time and random numbers.
        """
        raise NotImplementedError

    def prepare(self, setup: Setup) -> None:
        interface = setup.interface
        if self.edge == "action":
            suited = {name: signal for name, signal in interface.driven.items() if signal.continuous}
        else:
            suited = {name: signal for name, signal in interface.sensed.items() if name in setup.reads}
        if self.signals is not None:
            with within("signals"):
                suited = {name: suited[name] for name in (choose("signal", typed, suited) for typed in self.signals)}
        if not suited:
            raise InputError(f"there is no continuous {self.edge.replace('policy', 'observation')} here to act on")
        self._targets = suited

    def apply(self, frame: Frame, context: Context) -> Frame | None:
        changed = {}
        for name, signal in self._targets.items():
            x, state = frame.signals[name], context.state.setdefault(name, {})
            if signal.kind == "orientation":
                x = state["hemisphere"] = rotations.aligned(x, state.get("hemisphere", x))
            y = like(self.filter(x, name, state, context), x)
            changed[name] = rotations.normalised(y) if signal.kind == "orientation" else y
        return frame.with_signals(changed)


class PolicyDefense(Defense):
    """A defense that has the policy answer several copies of each frame, and combines the answers.

    `apply` gives one copy, and keeps no state: that is how an attacker sees it.
    """

    edge = "policy"

    samples: int = Field(64, ge=1, le=10_000)

    def copies(self, frame: Frame, context: Context) -> Signals:
        """The signals that it changes, each of shape (batch, samples, ...)."""
        frames = [self.apply(frame, context) or frame for _ in range(self.samples)]
        return {name: np.stack([copy.signals[name] for copy in frames], axis=1) for name in self._targets}

    def combine(self, actions: Signals, context: Context) -> Signals:
        """Actions of shape (batch, ...), from those of shape (batch, samples, ...)."""
        raise NotImplementedError


DEFENSES: Registry[type[Defense]] = Registry("defense")
register_defense = DEFENSES.register


class DefenseSpec(Options):
    """A defense as the user states it: its name, and its options."""

    model_config = ConfigDict(extra="allow")

    name: str

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, data: object) -> object:
        return {"name": data} if isinstance(data, str) else data


def bind_defenses(specs: Sequence[DefenseSpec], setup: Setup) -> list[Slot]:
    slots, ranks = list[Slot](), Counter[str]()
    for index, spec in enumerate(specs):
        with within("defenses", index):
            with within("name"):
                name = choose("defense", spec.name, DEFENSES)
            defense = DEFENSES[name].build(spec.model_extra)
            if defense.edge == "policy" and any(isinstance(slot.stage, PolicyDefense) for slot in slots):
                raise InputError("only one defense can run the policy on copies, and an earlier one does")
            defense.prepare(setup)
        ranks[name] += 1
        slots.append(Slot(defense, name if ranks[name] == 1 else f"{name}_{ranks[name]}"))
    return slots
