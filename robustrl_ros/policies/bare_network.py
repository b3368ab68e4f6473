"""An ONNX or TorchScript export that was trained on a Gymnasium environment, with the files beside it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Interface
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.flat_policy import FlatPolicy
from robustrl_ros.policies.gym_spaces import GymSpaces
from robustrl_ros.policies.networks.loading import load_network, network_files, why_no_gradient
from robustrl_ros.policies.preprocessing import Preprocessing
from robustrl_ros.policies.sb3.files import StatisticsFile
from robustrl_ros.policies.sb3.side_files import SideFiles
from robustrl_ros.policies.sb3.statistics_search import check_against_zoo, statistics_near


class BareNetworkSource(PolicySource):
    def __init__(self, path: Path, name: str | None = None, card: Path | None = None) -> None:
        self.path, self.name = path, name or path.stem
        files = network_files(path.name, path.parent)
        self._side = side = SideFiles(path, card)
        self.env, self.robot, self.training_seed = side.env, side.card.robot, side.card.training_seed
        self._statistics = StatisticsFile(side.statistics) if isinstance(side.statistics, Path) else None
        if self._statistics:
            check_against_zoo(self._statistics, side)
        self._files = side.files(*files, *([self._statistics.path] if self._statistics else []))

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        return self._side.task_options(task, stated)

    def assumptions(self, interface: Interface) -> list[str]:
        raw = [f"{self.path.name} is taken to read raw observations, or to normalise them itself."]
        return [*self._side.assumptions(), *raw * (self._side.statistics is None), *self._assumed]

    def _preprocessing(self, interface: Interface) -> Preprocessing:
        if interface.robot:
            raise InputError(f"on a robot, {self.path.name} needs a card that says what it reads and drives")
        gym_spaces, side = GymSpaces(interface), self._side
        if side.statistics is None and (sign := self._sign_of_statistics(gym_spaces)):
            raise InputError(
                f"{sign}, and an export does not show whether it normalises its input itself. If it does not, "
                f"{side.advice('statistics: FILE')}; if it does, or needs no statistics, `statistics: none`"
            )
        return Preprocessing(gym_spaces, self._statistics.statistics if self._statistics else None, side.frames)

    def _sign_of_statistics(self, gym_spaces: GymSpaces) -> str:
        side = self._side
        if side.zoo:
            return f"{side.zoo.config} says `normalize`" * bool(side.zoo.normalize["norm_obs"])
        sizes = {key: (signal.size, signal.size * side.frames) for key, signal in gym_spaces.observations.items()}
        for path in (path for paths in statistics_near(side) for path in paths):
            means = StatisticsFile(path).statistics.mean
            if means and all(mean.size in sizes.get(key, ()) for key, mean in means.items()):
                return f"{path.name} lies beside {self.path.name}"
        return ""

    def reads(self, interface: Interface) -> frozenset[str]:
        return self._preprocessing(interface).gym_spaces.reads

    def why_no_gradient(self) -> str:
        return why_no_gradient(self.path.name, self.path.parent)

    def load(self, interface: Interface) -> Policy:
        preprocessing = self._preprocessing(interface)
        network = load_network(self.path.name, self.path.parent, preprocessing.width, [])
        policy = FlatPolicy(network, preprocessing, self._side.card.rescale_actions)
        self._assumed = policy.assumptions
        return policy
