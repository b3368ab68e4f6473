"""Stable-Baselines3's networks, called directly: `predict` checks and copies more than a batch takes to compute."""

from __future__ import annotations

import functools
import importlib
import io
import itertools
import pickle
import warnings
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import torch_layers
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN, SACPolicy
from stable_baselines3.td3.policies import TD3Policy

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State
from robustrl_ros.policies.base import Policy
from robustrl_ros.policies.networks.layers import Layers, Pullback
from robustrl_ros.policies.preprocessing import Preprocessing
from robustrl_ros.policies.sb3 import pickles
from robustrl_ros.policies.sb3.files import LOAD_IT_YOURSELF, MAX_WEIGHTS, Checkpoint, read_entry, reading

_EXTRACTORS = ("FlattenExtractor", "CombinedExtractor", "NatureCNN")


def _known_class(key: str, value: Any) -> Any:
    module, _, name = pickles.named(value).rpartition(".")
    if key == "activation_fn" and module.startswith("torch.nn") and name in torch.nn.modules.activation.__all__:
        return getattr(torch.nn, name)
    if key == "features_extractor_class" and module == torch_layers.__name__ and name in _EXTRACTORS:
        return getattr(torch_layers, name)
    raise InputError(f"its {key} is {module}.{name}, and nothing in a zip is run; {LOAD_IT_YOURSELF}")


def _layer_weights(architecture: Any) -> int:
    if isinstance(architecture, dict):
        return sum(map(_layer_weights, architecture.values()))
    widths = [1, *(width for width in architecture if isinstance(width, int))]
    nested = sum(_layer_weights(part) for part in architecture if isinstance(part, dict))
    return nested + sum(a * b for a, b in itertools.pairwise(widths))


def build_module(checkpoint: Checkpoint) -> Any:
    with reading(checkpoint.path, "a checkpoint that this Stable-Baselines3 can build"):
        content = read_entry(checkpoint.path, "policy.pth", MAX_WEIGHTS)
        try:
            weights = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise InputError("its policy.pth holds more than tensors; nothing in it was run") from None
        if any("shared_net" in name for name in weights):
            raise InputError("its net_arch has shared layers, which Stable-Baselines3 dropped in 1.8; export the actor")
        unused = ("optimizer_kwargs", "sde_net_arch")
        settings = {key: value for key, value in checkpoint.policy_kwargs.items() if key not in unused}
        for key in settings.keys() & {"activation_fn", "features_extractor_class"}:
            settings[key] = _known_class(key, settings[key])
        if _layer_weights(settings.get("net_arch") or []) > len(content):
            raise InputError("its net_arch is larger than its weights")
        settings["optimizer_class"] = lambda *_, **__: None  # making a real one imports torch's compiler
        if checkpoint.algorithm in ("ppo", "a2c"):
            settings |= {"ortho_init": False, "use_sde": checkpoint.use_sde}
        module_name, _, name = checkpoint.policy_class.rpartition(".")
        with torch.random.fork_rng(devices=[]), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of the older spelling of net_arch, which it still reads
            module = getattr(importlib.import_module(module_name), name)(
                checkpoint.observation_space, checkpoint.action_space, lambda _: 0.0, **settings
            )
        module.load_state_dict(weights)
    return module


class Sb3Policy(Policy):
    """The deterministic action, on frozen statistics."""

    def __init__(self, module: Any, preprocessing: Preprocessing) -> None:
        torch.set_num_threads(1)
        self.module, self.preprocessing = module.cpu().eval().requires_grad_(False), preprocessing
        self.gym_spaces = preprocessing.gym_spaces
        space = module.observation_space
        self._spaces = dict(space.spaces) if isinstance(space, spaces.Dict) else {"": space}
        self._is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1
        self.output = Layers(*self.layers())
        plain = self._is_vector and preprocessing.frames == 1 and self.gym_spaces.interface.is_gymnasium
        self.is_perceptron = self.output.is_perceptron and plain

    def layers(self) -> list[Any]:
        """From the observation to the action before its clip, or to a score for each choice."""
        raise NotImplementedError

    def observe(self, signals: Signals, state: State) -> Any:
        parts = self.preprocessing(signals, state)
        for key, x in parts.items():
            parts[key] = x.permute(0, 3, 1, 2) if x.ndim == 4 and x.shape[1:] != self._spaces[key].shape else x
        if self._is_vector:
            return parts[""].float()
        return preprocess_obs(parts.get("", parts), self.module.observation_space, self.module.normalize_images)

    def features(self, extractor: Any) -> list[Any]:
        return [] if self._is_vector and type(extractor) is torch_layers.FlattenExtractor else [extractor]

    def unscaling(self) -> list[Any]:
        """From [-1, 1] to the action's bounds."""
        space = self.module.action_space
        if (space.low == -1).all() and (space.high == 1).all():
            return []
        low, high = torch.tensor(space.low.ravel()), torch.tensor(space.high.ravel())
        return [lambda squashed: low + 0.5 * (squashed + 1.0) * (high - low)]

    def forward(self, signals: Signals, state: State) -> Signals:
        return self.gym_spaces.drive(self.output(self.observe(signals, state)))

    def linearised(self, observation: np.ndarray) -> tuple[np.ndarray, Pullback]:
        """`output` in NumPy, where `is_perceptron`."""
        x = self.observe({"observation": torch.tensor(observation)}, {})
        output, through_layers = self.output.linearised(x)

        def pullback(slope: np.ndarray) -> np.ndarray:
            gradient = through_layers(torch.tensor(slope, dtype=torch.float32))
            if (statistics := self.preprocessing.statistics) and statistics.mean:
                gradient = gradient * (x.abs() < statistics.clip) / torch.asarray(statistics.deviation[""])
            return gradient.numpy()

        return output.numpy(), pullback

    def act(self, signals: Signals, state: State) -> Signals:
        # Copies, since torch aligns its own memory, and the last bit of a product can depend on alignment.
        tensors = {name: torch.tensor(signals[name]) for name in self.gym_spaces.reads}
        output = self.output(self.observe(tensors, state))
        state.update({key: x.numpy() for key, x in state.items()})
        return self.gym_spaces.decide(output.numpy())


class _Dqn(Sb3Policy):
    def layers(self) -> list[Any]:
        return [*self.features(self.module.q_net.features_extractor), self.module.q_net.q_net]

    def action_value(self, signals: Signals, state: State, actions: Any) -> torch.Tensor:
        return (self.output(self.observe(signals, state)) * actions).sum(dim=1)


class _ActorCritic(Sb3Policy):
    @functools.cached_property
    def _mean(self) -> Layers:
        module = self.module
        plain = type(module.mlp_extractor) is torch_layers.MlpExtractor
        actor = module.mlp_extractor.policy_net if plain else module.mlp_extractor.forward_actor
        return Layers(*self.features(module.pi_features_extractor), actor, module.action_net)

    def layers(self) -> list[Any]:
        if isinstance(self.module.action_space, spaces.MultiBinary):  # one logit for each: make it a pair of scores
            return [self._mean, lambda x: torch.stack([torch.zeros_like(x), x], dim=2).flatten(1)]
        return [self._mean, torch.tanh, *self.unscaling()] if self.module.squash_output else [self._mean]

    def gaussian(self, signals: Signals, state: State) -> tuple[torch.Tensor, torch.Tensor]:
        mean = self._mean(self.observe(signals, state))
        return mean, torch.zeros_like(mean) if self.module.use_sde else self.module.log_std.expand_as(mean)

    def value(self, signals: Signals, state: State) -> torch.Tensor:
        features = Layers(*self.features(self.module.vf_features_extractor))(self.observe(signals, state))
        return self.module.value_net(self.module.mlp_extractor.forward_critic(features))[:, 0]


class _Td3(Sb3Policy):
    def layers(self) -> list[Any]:
        return [*self.features(self.module.actor.features_extractor), self.module.actor.mu, *self.unscaling()]

    def action_value(self, signals: Signals, state: State, actions: Any) -> torch.Tensor:
        critic, space = self.module.critic, self.module.action_space
        low, high = np.ravel(space.low), np.ravel(space.high)
        center, reach = (low + high) / 2, (high - low) / 2
        if not self.gym_spaces.interface.is_gymnasium:
            driven = self.gym_spaces.interface.driven.values()
            center = np.concatenate([np.broadcast_to(signal.center, signal.size) for signal in driven])
            reach = np.concatenate([np.broadcast_to(signal.scale, signal.size) for signal in driven])
        squashed = ((actions - torch.tensor(center)) / torch.tensor(reach)).float()
        features = Layers(*self.features(critic.features_extractor))(self.observe(signals, state))
        joined = torch.cat([features, squashed], dim=1)
        return torch.cat([network(joined) for network in critic.q_networks], dim=1).mean(dim=1)


class _Sac(_Td3):
    @functools.cached_property
    def _latent(self) -> Layers:
        return Layers(*self.features(self.module.actor.features_extractor), self.module.actor.latent_pi)

    def layers(self) -> list[Any]:
        return [self._latent, self.module.actor.mu, torch.tanh, *self.unscaling()]

    def gaussian(self, signals: Signals, state: State) -> tuple[torch.Tensor, torch.Tensor]:
        actor, latent = self.module.actor, self._latent(self.observe(signals, state))
        mean = actor.mu(latent)
        return mean, torch.zeros_like(mean) if actor.use_sde else actor.log_std(latent).clamp(LOG_STD_MIN, LOG_STD_MAX)


def wrap(module: Any, preprocessing: Preprocessing) -> Sb3Policy:
    kinds = {DQNPolicy: _Dqn, ActorCriticPolicy: _ActorCritic, SACPolicy: _Sac, TD3Policy: _Td3}
    return next(kind for base, kind in kinds.items() if isinstance(module, base))(module, preprocessing)
