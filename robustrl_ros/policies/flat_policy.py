"""A policy that is a bare network on a flat observation: a torch module, or an ONNX or TorchScript export."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.arrays import Array, like, namespace
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State
from robustrl_ros.policies.base import Policy
from robustrl_ros.policies.networks.network import Network
from robustrl_ros.policies.preprocessing import Preprocessing


class FlatPolicy(Policy):
    """The network maps the flattened observation to the action, or to a score for each discrete choice."""

    def __init__(self, network: Network, preprocessing: Preprocessing, rescale: bool | None = None) -> None:
        """`rescale` takes the output from [-1, 1] to the action's bounds. By default, the network shows whether to."""
        self.network, self.preprocessing, self.gym_spaces = network, preprocessing, preprocessing.gym_spaces
        self.assumptions, action = list(network.assumptions), self.gym_spaces.action
        discrete = action.kind == "discrete"
        self._chooses = discrete and network.outputs == action.size != self.gym_spaces.outputs and self._gives_choices()
        if network.inputs != preprocessing.width or (network.outputs != self.gym_spaces.outputs and not self._chooses):
            takes = f"a score for each choice ({self.gym_spaces.outputs},), or the choice itself as a whole number"
            raise InputError(
                f"the network takes observations ({network.inputs},) and gives ({network.outputs},), but this "
                f"environment gives observations ({preprocessing.width},) and takes "
                + (takes if discrete else f"actions ({self.gym_spaces.outputs},)")
            )
        if len(self.gym_spaces.observations) > 1:
            self.assumptions.append(
                f"The network is taken to read {', '.join(self.gym_spaces.observations)}, in that order."
            )
        if discrete and not self._chooses and np.any(action.low):
            self.assumptions.append(f"The network's first score is taken to be that of the choice {action.low}.")
        self._bounds = self._bounds_to_reach(rescale)

    def _gives_choices(self) -> bool:
        outputs = self.network.probe()
        return bool((outputs == outputs.round()).all())

    def _bounds_to_reach(self, rescale: bool | None) -> np.ndarray | None:
        action = self.gym_spaces.action
        bounds = np.array([np.ravel(-np.inf if x is None else x) for x in (action.low, action.high)])
        if action.kind == "discrete" or not np.isfinite(bounds).all():
            if rescale:
                raise InputError("rescale_actions needs continuous actions with finite bounds, which this task lacks")
            return None
        if rescale is None and (bounds != [[-1], [1]]).any() and (rescale := self.network.is_squashed()):
            self.assumptions.append(
                f"The network's output stays within ±1, as after tanh. It is taken to stand for actions from "
                f"{action.low} to {action.high}, and is rescaled to those, as Stable-Baselines3's `predict` does."
            )
        return bounds if rescale else None

    def _output(self, signals: Signals, state: State) -> Array:
        stacks = state.setdefault("stacks", {}) if self.preprocessing.frames > 1 else {}
        parts = [x.reshape(len(x), -1) for x in self.preprocessing(signals, stacks).values()]
        x = namespace(parts[0]).concatenate(parts, axis=1)
        output = self.network(x, state.setdefault("network", {}))
        if self._bounds is None:
            return output
        low, high = like(self._bounds, output)
        return low + 0.5 * (output + 1.0) * (high - low)

    def act(self, signals: Signals, state: State) -> Signals:
        output = self._output(signals, state)
        return {"action": output} if self._chooses else self.gym_spaces.decide(output)

    def forward(self, signals: Signals, state: State) -> Signals:
        if self._chooses:
            raise InputError(
                "the network gives its choice and no scores, so it has no gradient; use `attack: blackbox`"
            )
        return self.gym_spaces.drive(self._output(signals, state))
