"""A Stable-Baselines3 model as a policy."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.interface import Interface
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.gym_spaces import GymSpaces
from robustrl_ros.policies.preprocessing import Preprocessing, Statistics
from robustrl_ros.policies.sb3.last_observations import LastObservations

if TYPE_CHECKING:
    from gymnasium import Space

_METHODS = {
    "dqn": {"action_value"}, "ppo": {"value", "gaussian"}, "a2c": {"value", "gaussian"},
    "sac": {"action_value", "gaussian"}, "td3": {"action_value"},
}  # fmt: skip


class Sb3Source(PolicySource):
    """What follows from the algorithm and the spaces, for a model in memory and for a zip alike."""

    algorithm: str
    statistics: Statistics | None = None
    frames = 1
    env = ""

    observation_space: Space[Any]
    action_space: Space[Any]

    @property
    def _start(self) -> Any:
        return getattr(self.action_space, "start", 0)

    def preprocessing(self, interface: Interface) -> Preprocessing:
        gym_spaces = GymSpaces(interface, ignored_start=self._start)
        gym_spaces.check(self.observation_space, self.action_space, self.frames)
        return Preprocessing(gym_spaces, self.statistics, self.frames)

    def reads(self, interface: Interface) -> frozenset[str]:
        return self.preprocessing(interface).gym_spaces.reads

    def methods(self) -> frozenset[str]:
        from gymnasium.spaces import Box

        lacking = set() if isinstance(self.action_space, Box) else {"gaussian"}
        return frozenset() if np.any(self._start) else frozenset({"forward", *_METHODS[self.algorithm]} - lacking)

    def why_no_gradient(self) -> str:
        return f"its choices start at {self._start}, and Stable-Baselines3 scores them from 0"

    def deviations(self) -> dict[str, np.ndarray]:
        parts = getattr(self.observation_space, "spaces", {"": self.observation_space})
        return {
            f"observation/{key}" if key else "observation": x[..., -(parts[key].shape[-1] // self.frames) :]
            for key, x in (self.statistics.deviation if self.statistics else {}).items()
        }


class ModelSource(Sb3Source):
    """A model that the user has loaded, with the `VecNormalize` and `VecFrameStack` of its environment as they are."""

    def __init__(self, model: Any, name: str) -> None:
        self.name, self._module, self.training_seed = name, model.policy, model.seed or 0
        bases = [base.__name__.lower() for base in type(model).__mro__]
        if not (known := [base for base in bases if base in _METHODS]):
            raise InputError(f"{type(model).__name__} is none of DQN, PPO, A2C, SAC and TD3; wrap it in a Policy")
        self.algorithm = known[0]
        self.observation_space, self.action_space = model.observation_space, model.action_space
        env = model.env
        while env is not None:
            if "stacked_obs" in vars(env):
                self.frames *= env.stacked_obs.n_stack
            env = vars(env).get("venv")
        if (wrapper := model.get_vec_normalize_env()) is None:
            self._check_raw(model)
        elif wrapper.norm_obs:
            parts = wrapper.obs_rms if isinstance(wrapper.obs_rms, dict) else {"": wrapper.obs_rms}
            moments = {key: (part.mean.copy(), part.var.copy()) for key, part in parts.items()}
            self.statistics = Statistics.of(moments, wrapper.epsilon, wrapper.clip_obs)

    def _check_raw(self, model: Any) -> None:
        seen, original = (
            x if x is None or isinstance(x, dict) else {"": x} for x in (model._last_obs, model._last_original_obs)
        )
        on_policy = self.algorithm in ("ppo", "a2c")
        last = LastObservations(seen, original, on_policy, model.num_timesteps, bool(model._total_timesteps))
        normalised, remedy = last.normalised(), "load it with env=VecNormalize.load(...)"
        if normalised or (last.wrapped and normalised is None):
            raise InputError(f"it was trained under VecNormalize; {remedy}")
        if normalised is None and last.steps and model.env is None:
            raise InputError(f"was it trained under VecNormalize? If so, {remedy}; if not, with its plain environment")

    def load(self, interface: Interface) -> Policy:
        from robustrl_ros.policies.sb3.policy import wrap

        # Without its distributions: they hold tensors from the last update, which cannot be copied.
        parts = [part.action_dist for part in self._module.modules() if hasattr(part, "action_dist")]
        module = copy.deepcopy(self._module, {id(part): None for part in parts})
        return wrap(module, self.preprocessing(interface))
