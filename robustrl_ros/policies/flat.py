"""A bare network on a Gymnasium environment: a torch module, or an ONNX or TorchScript export."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.arrays import Array, like, namespace
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.state import State
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.checkpoint_card import SideFiles
from robustrl_ros.policies.networks.base import Network, load_network, network_files, why_no_gradient
from robustrl_ros.policies.ports import Ports
from robustrl_ros.policies.preprocessing import Preprocessing
from robustrl_ros.policies.sb3.files import StatisticsFile
from robustrl_ros.policies.sb3.statistics_search import check_against_zoo, statistics_near


class FlatPolicy(Policy):
    """The network maps the flattened observation to the action, or to a score for each discrete choice."""

    def __init__(self, network: Network, preprocessing: Preprocessing, rescale: bool | None = None) -> None:
        """`rescale` takes the output from [-1, 1] to the action's bounds. By default, the network shows whether to."""
        self.network, self.preprocessing, self.ports = network, preprocessing, preprocessing.ports
        self.assumptions, action = list(network.assumptions), self.ports.action
        discrete = action.kind == "discrete"
        self._chooses = discrete and network.outputs == action.size != self.ports.outputs and self._gives_choices()
        if network.inputs != preprocessing.width or (network.outputs != self.ports.outputs and not self._chooses):
            takes = f"a score for each choice ({self.ports.outputs},), or the choice itself as a whole number"
            raise InputError(
                f"the network takes observations ({network.inputs},) and gives ({network.outputs},), but this "
                f"environment gives observations ({preprocessing.width},) and takes "
                + (takes if discrete else f"actions ({self.ports.outputs},)")
            )
        if len(self.ports.observations) > 1:
            self.assumptions.append(
                f"The network is taken to read {', '.join(self.ports.observations)}, in that order."
            )
        if discrete and not self._chooses and np.any(action.low):
            self.assumptions.append(f"The network's first score is taken to be that of the choice {action.low}.")
        self._bounds = self._bounds_to_reach(rescale)

    def _gives_choices(self) -> bool:
        outputs = self.network.probe()
        return bool((outputs == outputs.round()).all())

    def _bounds_to_reach(self, rescale: bool | None) -> np.ndarray | None:
        action = self.ports.action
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
        return {"action": output} if self._chooses else self.ports.decide(output)

    def forward(self, signals: Signals, state: State) -> Signals:
        if self._chooses:
            raise InputError(
                "the network gives its choice and no scores, so it has no gradient; use `attack: blackbox`"
            )
        return self.ports.drive(self._output(signals, state))


class ExportSource(PolicySource):
    def __init__(self, path: Path, name: str | None = None, card: Path | None = None) -> None:
        self.path, self.name = path, name or path.stem
        self._files = network_files(path.name, path.parent)
        self._side = side = SideFiles(path, card)
        self.env, self.training_seed = side.env, side.card.training_seed or 0
        self._statistics = StatisticsFile(side.statistics) if isinstance(side.statistics, Path) else None
        if self._statistics:
            check_against_zoo(self._statistics, side)
        self._assumed: list[str] = []

    def files(self) -> list[Path]:
        return self._side.files(*self._files, *([self._statistics.path] if self._statistics else []))

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._side.task_options(task, stated)

    def assumptions(self, interface: Interface) -> list[str]:
        raw = [f"{self.path.name} is taken to read raw observations, or to normalise them itself."]
        return [*self._side.assumptions(), *raw * (self._side.statistics is None), *self._assumed]

    def _preprocessing(self, interface: Interface) -> Preprocessing:
        if interface.robot:
            raise InputError(f"on a robot, {self.path.name} needs a card that says what it reads and drives")
        ports, side = Ports(interface), self._side
        if side.statistics is None and (sign := self._sign_of_statistics(ports)):
            raise InputError(
                f"{sign}, and an export does not show whether it normalises its input itself. If it does not, "
                f"{side.advice('statistics: FILE')}; if it does, or needs no statistics, `statistics: none`"
            )
        return Preprocessing(ports, self._statistics.statistics if self._statistics else None, side.frames)

    def _sign_of_statistics(self, ports: Ports) -> str:
        side = self._side
        if side.zoo:
            return f"{side.zoo.config} says `normalize`" * bool(side.zoo.normalize["norm_obs"])
        sizes = {key: (signal.size, signal.size * side.frames) for key, signal in ports.observations.items()}
        for path in (path for paths in statistics_near(side) for path in paths):
            means = StatisticsFile(path).statistics.mean
            if means and all(mean.size in sizes.get(key, ()) for key, mean in means.items()):
                return f"{path.name} lies beside {self.path.name}"
        return ""

    def reads(self, interface: Interface) -> frozenset[str]:
        return self._preprocessing(interface).ports.reads

    def methods(self) -> frozenset[str]:
        return frozenset() if self.why_no_gradient() else frozenset({"forward"})

    def why_no_gradient(self) -> str:
        return why_no_gradient(self.path.name, self.path.parent)

    def load(self, interface: Interface) -> Policy:
        preprocessing = self._preprocessing(interface)
        network = load_network(self.path.name, self.path.parent, preprocessing.width, [])
        policy = FlatPolicy(network, preprocessing, self._side.card.rescale_actions)
        self._assumed = policy.assumptions
        return policy
