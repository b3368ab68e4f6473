"""How a network that was trained on a Gymnasium environment meets a plant's signals."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrl_ros.core.arrays import Array
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface, Signal

if TYPE_CHECKING:
    from gymnasium import Space


def choices(signal: Signal) -> list[int]:
    """How many values each element of a discrete signal can take."""
    return [int(count) for count in np.ravel(np.subtract(signal.high, signal.low) + 1)]  # type: ignore[arg-type]


def _show_signal(signal: Signal) -> str:
    if signal.kind != "discrete":
        return f"{signal.shape}"
    return f"{signal.shape} of {choices(signal)} choices" if signal.shape else f"with {choices(signal)[0]} choices"


def _as_signal(space: Space[Any]) -> Signal:
    from gymnasium import spaces

    shape = tuple(space.shape or ())
    if isinstance(space, spaces.Box):
        kind: Any = "discrete" if space.dtype.kind != "f" and len(shape) != 3 else "vector"
        return Signal(shape, kind=kind, low=space.low.astype(float), high=space.high.astype(float))
    counts = 2 if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", getattr(space, "n", 0))
    return Signal(shape, kind="discrete", low=np.zeros(shape), high=np.zeros(shape) + counts - 1)


def _show(parts: Mapping[str, Signal]) -> str:
    if list(parts) == [""]:
        return _show_signal(parts[""])
    return "{" + ", ".join(f"{key}: {_show_signal(parts[key])}" for key in sorted(parts)) + "}"


class GymSpaces:
    """The plant as its Gymnasium environment shows it. A robot is one vector in, and one in [-1, 1] out."""

    def __init__(self, interface: Interface, ignored_start: Any = 0) -> None:
        """Stable-Baselines3 numbers choices from 0, whatever the start of the space that it trained on."""
        self.interface, self._ignored_start = interface, np.ravel(ignored_start)
        self.observations: dict[str, Signal]  # by a Dict space's key, and "" for any other space
        if not interface.is_gymnasium:
            self.reads = frozenset(name for name, signal in interface.observations.items() if signal.continuous)
            self.observations = {"": Signal((sum(interface.observations[name].size for name in self.reads),))}
            ones = np.ones(sum(signal.size for signal in interface.driven.values()))
            self.action = Signal(ones.shape, low=-ones, high=ones)
            return
        if list(interface.actions) != ["action"]:
            raise InputError(f"a network gives one action, but this takes {', '.join(interface.actions)}")
        self.reads = frozenset(interface.observations)
        self.observations = {name.partition("/")[2]: signal for name, signal in interface.observations.items()}
        self.action = interface.actions["action"]

    @property
    def outputs(self) -> int:
        """The width of a network's output: the action, or a score for each choice."""
        return sum(choices(self.action)) if self.action.kind == "discrete" else self.action.size

    def observe(self, signals: Signals) -> dict[str, Array]:
        if not self.interface.is_gymnasium:
            return {"": self.interface.flat_observation(signals)}
        return {key: signals[f"observation/{key}" if key else "observation"] for key in self.observations}

    def drive(self, output: Array) -> Signals:
        return {"action": output} if self.interface.is_gymnasium else self.interface.from_flat_action(output)

    def decide(self, output: np.ndarray) -> Signals:
        """The best-scoring choices, or the action within its bounds, which an export often leaves out."""
        action = self.action
        if action.kind != "discrete":
            output = output.reshape(len(output), *action.shape)
            return self.drive(output if action.low is None else np.clip(output, action.low, action.high))
        parts = np.split(output, np.cumsum(choices(action))[:-1], axis=1) if action.size > 1 else [output]
        best = np.stack([part.argmax(axis=1) for part in parts], axis=1) + np.ravel(action.low)  # type: ignore[arg-type]
        best = best - self._ignored_start
        if (best > np.ravel(action.high)).any() or (best < np.ravel(action.low)).any():  # type: ignore[arg-type]
            raise RunError(
                f"the policy chose {best.max()}, and the environment takes {action.low} to {action.high}: "
                "Stable-Baselines3 numbers choices from 0. Train on a space that starts there"
            )
        return {"action": np.where(np.isnan(output).any(axis=1, keepdims=True), np.nan, best)}

    def check(self, observation: Space[Any], action: Space[Any], frames: int = 1) -> None:
        """That a policy with these spaces fits, if it is given `frames` observations joined along the last axis."""
        from gymnasium import spaces

        parts = observation.spaces if isinstance(observation, spaces.Dict) else {"": observation}
        expected, gives = {key: _as_signal(part) for key, part in parts.items()}, _as_signal(action)
        shown = {}
        for key, signal in self.observations.items():
            shape = (*signal.shape[:-1], signal.shape[-1] * frames) if frames > 1 and signal.shape else signal.shape
            if signal.kind == "image" and key in expected and expected[key].shape == (shape[2], *shape[:2]):
                shape = expected[key].shape  # Stable-Baselines3 puts an image's channels first
            shown[key] = signal if shape == signal.shape else Signal(shape)
        if _show(expected) != _show(shown) or _show_signal(gives) != _show_signal(self.action):
            times = {divmod(x.size, max(shown[key].size, 1)) for key, x in expected.items() if key in shown}
            count, rest = times.pop() if len(times) == 1 else (0, 0)
            hint = f". If it was trained under VecFrameStack, its card needs `frame_stack: {count * frames}`"
            raise InputError(
                f"the policy takes observations {_show(expected)} and gives actions {_show_signal(gives)}, but this "
                f"environment gives observations {_show(shown)} and takes actions {_show_signal(self.action)}"
                + (hint if count > 1 and not rest else "")
            )
        own, plant = [gives.low, gives.high], [self.action.low, self.action.high]
        if gives.kind == "vector" and self.action.low is not None and not np.allclose(own, plant):  # type: ignore[arg-type]
            raise InputError(
                f"the policy gives actions from {own[0]} to {own[1]}, but this environment takes them from {plant[0]} "
                f"to {plant[1]}. Was it trained under a wrapper that rescales them?"
            )
