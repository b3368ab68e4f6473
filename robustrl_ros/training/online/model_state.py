"""All that Stable-Baselines3's own training loop depends on, as tensors, numbers and text.

An environment has no state that can be saved without a pickle. So its episode is played again, from the random state at
its reset and the actions since.
"""

from __future__ import annotations

import copy
import json
import random
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3.common.running_mean_std import RunningMeanStd

_COUNTERS = (
    "num_timesteps", "exploration_rate", "_current_progress_remaining", "_episode_num", "_n_calls", "_n_updates",
    "_last_obs", "_last_original_obs", "_last_episode_starts",
)  # fmt: skip
_TRANSITIONS = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")


def _leaves(x: Any, kind: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(x, dict):
        return {key: _leaves(each, kind, convert) for key, each in x.items()}
    return convert(x) if isinstance(x, kind) else x


def _tensors(x: Any) -> Any:
    return _leaves(_leaves(x, np.generic, np.generic.item), np.ndarray, torch.tensor)


def _arrays(x: Any) -> Any:
    return _leaves(x, torch.Tensor, torch.Tensor.numpy)


def _as_text(x: Any) -> str:
    return json.dumps(x, default=lambda array: array.tolist())


class Replayable(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Remembers how its present episode came about."""

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._start = {"seed": seed, "random": None if seed is not None else self.np_random.bit_generator.state}
        self._actions: list[Any] = []
        self._seen, info = self.env.reset(seed=seed, options=options)
        return self._seen, info

    def step(self, action: Any) -> tuple[Any, ...]:
        self._actions.append(copy.copy(action))
        self._seen, *rest = self.env.step(action)
        return self._seen, *rest

    def episode(self) -> dict[str, Any]:
        actions = torch.tensor(np.array(self._actions))
        return {"start": _as_text(self._start), "actions": actions, "seen": _as_text(self._seen)}

    def replay(self, episode: dict[str, Any]) -> bool:
        """Whether it came to the observation that it had."""
        start = json.loads(episode["start"])
        if start["random"]:
            self.np_random.bit_generator.state = start["random"]
        self.reset(seed=start["seed"])
        for action in episode["actions"].numpy():
            if any(self.step(action)[2:4]):
                return False
        return _as_text(self._seen) == episode["seen"]


class ModelState:
    """A part of a checkpoint, for a model between two rollouts whose environments are `Replayable`."""

    def __init__(self, model: Any) -> None:
        self.model, self._normaliser = model, model.get_vec_normalize_env()
        self.repeated = True  # whether the episodes that were under way have been restored
        self._random: dict[str, Any] = {}
        self.keep_random()

    def keep_random(self) -> None:
        """Stable-Baselines3 draws from the global generators, which others may seed while it is paused."""
        drawn = [random.getstate(), np.random.get_state(), self.model.action_space.np_random.bit_generator.state]
        self._random = {"torch": torch.get_rng_state(), "others": _as_text(drawn)}

    def restore_random(self) -> None:
        (version, words, gauss), legacy, actions = json.loads(self._random["others"])
        random.setstate((version, tuple(words), gauss))
        np.random.set_state(tuple(legacy))
        self.model.action_space.np_random.bit_generator.state = actions
        torch.set_rng_state(self._random["torch"])

    def _moments(self) -> dict[str, RunningMeanStd]:
        if not self._normaliser:
            return {}
        own = self._normaliser.obs_rms
        named = own if isinstance(own, dict) else {"": own}
        return {"return": self._normaliser.ret_rms, **{f"observation {key}": each for key, each in named.items()}}

    def _transitions(self) -> dict[str, np.ndarray]:
        found = {name: getattr(getattr(self.model, "replay_buffer", None), name, None) for name in _TRANSITIONS}
        keyed = {name: x if isinstance(x, dict) else {"": x} for name, x in found.items() if x is not None}
        return {f"{name} {key}": x for name, own in keyed.items() for key, x in own.items()}

    def state_dict(self) -> dict[str, Any]:
        model, buffer = self.model, getattr(self.model, "replay_buffer", None)
        own = {
            "counters": {name: getattr(model, name) for name in _COUNTERS if hasattr(model, name)},
            "moments": {name: vars(each) for name, each in self._moments().items()},
            "returns": self._normaliser.returns if self._normaliser else None,
            "buffer": {"pos": buffer.pos, "full": buffer.full} if buffer else {},
            # With `optimize_memory_usage`, the row after the last holds its next observation.
            "transitions": {name: x[: model.replay_buffer.size() + 1] for name, x in self._transitions().items()},
        }
        temperature = getattr(model, "log_ent_coef", None)
        return _tensors(own) | {
            "parameters": model.get_parameters(),
            "temperature": None if temperature is None else temperature.detach(),
            "random": self._random,
            "episodes": model.env.env_method("episode") if model.num_timesteps else [],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        model, own = self.model, _arrays({key: state[key] for key in ("counters", "moments", "returns", "transitions")})
        if state["episodes"]:
            model.env.reset()  # which uses up the seeds that wait for the first reset
            replays = [model.env.env_method("replay", each, indices=i)[0] for i, each in enumerate(state["episodes"])]
            self.repeated = all(replays)
        model.set_parameters(state["parameters"], device="cpu")
        if state["temperature"] is not None:
            model.log_ent_coef.data.copy_(state["temperature"])
        vars(model).update(own["counters"])
        for name, each in self._moments().items():
            vars(each).update(own["moments"][name])
        if self._normaliser:
            self._normaliser.returns = own["returns"]
        for name, x in self._transitions().items():
            x[: len(own["transitions"][name])] = own["transitions"][name]
        for name, value in state["buffer"].items():
            setattr(model.replay_buffer, name, value)
        if not self.repeated:
            model._last_obs = None  # `learn` then starts fresh episodes
        self._random = state["random"]
