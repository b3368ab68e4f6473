"""Attacks that `robustrl train` has learnt against one policy (Zhang et al., 2020 and 2021; Sun et al., 2022)."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.attacks.base import Attack, register_attack
from robustrl_ros.attacks.budget import Ball
from robustrl_ros.attacks.first_order import MAX_STEPS
from robustrl_ros.attacks.knowledge import Knowledge
from robustrl_ros.attacks.steering import steer_to_choice, steer_toward
from robustrl_ros.attacks.victim import Victim
from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.options import Options, check_format, one_of, one_or_many
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.stage import Context
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.policies.networks.network import Network
from robustrl_ros.shifts.base import NotApplicable
from robustrl_ros.shifts.named_files import ATTACKER_NETWORK

FORMAT = 1
ATTACKER, NETWORK = "attack.yaml", ATTACKER_NETWORK
ACTOR_STEPS = 4  # of PA-AD, by default, both in training and in a run


class Attacker(Options):
    """The file beside an attacker's network."""

    format: int = FORMAT
    description: str = ""
    training_seed: int = 0
    attack: Annotated[str, one_of("attack", "optimal", "pa_ad", "robust_sarsa")]
    victim: str
    victim_sha256: str
    reads: list[str] = Field(min_length=1)  # the observations that make up its input, in order
    moves: dict[str, Annotated[int, Field(gt=0)]] = Field({})  # of `optimal`: the outputs for each, in order


def weights_of(source: PolicySource) -> str:
    """Tells policies apart, whatever their cards' words and wherever they lie. One with no file has only its name."""
    contents = [file.read_bytes() for file in source.files() if file.suffix.lower() not in (".yaml", ".yml")]
    return hashlib.sha256(b"".join(contents) or source.name.encode()).hexdigest()


def flat_input(signals: Signals, names: Sequence[str]) -> np.ndarray:
    return np.concatenate([signals[name].reshape(len(signals[name]), -1) for name in names], axis=1, dtype=np.float32)


def read_attacker(folder: Path) -> Attacker:
    if not (folder / ATTACKER).is_file():
        raise InputError(f"there is no {folder / ATTACKER}; give a folder that `robustrl train` wrote an attacker to")
    document = read_document(folder / ATTACKER)
    with document.placing():
        check_format(document.data, FORMAT, "attackers")
        return Attacker.build(document.data)


class Learned(Attack):
    channels = ("observation",)
    name: ClassVar[str]
    method: ClassVar[str]

    trained: Annotated[list[str], one_or_many] = Field([], max_length=1000)  # folders, before the bundled ones

    _attacker: Attacker
    _folder: Path

    def check(self, knowledge: Knowledge) -> None:
        """Take the first that was trained against this policy."""
        with within("trained"):
            found = {at: read_attacker(at) for at in (*map(Path, self.trained), *shipped("attackers").values())}
        observations = knowledge.interface.observations
        found = {
            at: own for at, own in found.items() if own.attack == self.name and observations.keys() >= {*own.reads}
        }
        weights = found and weights_of(knowledge.source)  # only if need be: a VLA's are gigabytes
        suited = [folder for folder, own in found.items() if own.victim_sha256 == weights]
        if not suited:
            given = [f"; {at} was against {own.victim}" for at, own in found.items() if str(at) in self.trained]
            raise NotApplicable(
                f"no {self.name} attacker was trained against {knowledge.source.name}{''.join(given[:3])}. Train one "
                f"with `method: {self.method}`, and give its folder as `trained`",
                "attack",
            )
        self._folder, self._attacker = suited[0], found[suited[0]]
        reads = sum(observations[name].size for name in self._attacker.reads)
        if (self.network.inputs, self.network.outputs) != self.shape(reads, knowledge):
            raise InputError(f"the network in {self._folder} does not fit this task", "trained")

    def shape(self, reads: int, knowledge: Knowledge) -> tuple[int, int]:
        raise NotImplementedError

    @functools.cached_property
    def network(self) -> Network:
        from robustrl_ros.policies.networks.onnx_network import OnnxNetwork

        return OnnxNetwork(self._folder / NETWORK)


@register_attack("optimal")
class Optimal(Learned):
    """An adversary that was trained by reinforcement to lower this policy's return."""

    name, method = "optimal", "optimal_attack"

    def shape(self, reads: int, knowledge: Knowledge) -> tuple[int, int]:
        return reads, sum(self._attacker.moves.values())

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        moves, delta = self._attacker.moves, ball.zeros()
        output = np.clip(self.network(flat_input(victim.signals, self._attacker.reads), {}), -1, 1)
        shares = dict(zip(moves, np.split(output, np.cumsum(list(moves.values()))[:-1], axis=1), strict=True))
        for part in victim.budget.parts:
            if (own := shares.get(part.target.name)) is not None:
                delta[:, part.columns] = own if part.is_orientation else part.selected(own)
        return np.asarray(ball.epsilon * delta)


def director_input(victim: Victim, reads: Sequence[str]) -> np.ndarray:
    """The true signals, and what the policy would do with them: a good direction is mostly relative to that."""
    return np.concatenate([flat_input(victim.signals, reads), victim.clean_actions], axis=1, dtype=np.float32)


def follow_director(victim: Victim, ball: Ball, output: np.ndarray, steps: int) -> np.ndarray:
    """PA-AD's actor. The director's `output` is a direction for a continuous action, or a score for each choice."""
    if not victim.knowledge.discrete:
        return steer_toward(victim, ball, output.astype(float), steps)
    scores = np.split(output, np.cumsum(victim.knowledge.choices)[:-1], axis=1)
    target = np.concatenate([np.eye(each.shape[1])[each.argmax(axis=1)] for each in scores], axis=1)
    return steer_to_choice(victim, ball, target, steps)


@register_attack("pa_ad")
class PaAd(Learned):
    """A director, trained by reinforcement, says where the action should go. Gradient steps take it there."""

    name = method = "pa_ad"
    needs_gradient = True

    steps: int = Field(ACTOR_STEPS, ge=1, le=MAX_STEPS)

    def shape(self, reads: int, knowledge: Knowledge) -> tuple[int, int]:
        return reads + knowledge.outputs, knowledge.outputs

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        return follow_director(victim, ball, self.network(director_input(victim, self._attacker.reads), {}), self.steps)


@register_attack("robust_sarsa")
class RobustSarsa(Learned):
    """Projected steps that lower a smooth Q, which was learnt from this policy's episodes."""

    name = method = "robust_sarsa"
    needs_gradient = True

    steps: int = Field(2, ge=1, le=MAX_STEPS)

    def shape(self, reads: int, knowledge: Knowledge) -> tuple[int, int]:
        return reads + knowledge.outputs, 1

    def perturb(self, victim: Victim, ball: Ball, context: Context) -> np.ndarray:
        import torch

        true, tried = torch.tensor(flat_input(victim.signals, self._attacker.reads)), []

        def lowest(delta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Of all that were tried and this, the perturbation with the least Q, and Q's slope in the action."""
            actions = torch.tensor(victim.actions(delta), dtype=torch.float32, requires_grad=True)
            values = self.network(torch.cat([true, actions], dim=1), {})[:, 0]
            tried.append((values.detach().numpy(), delta, torch.autograd.grad(values.sum(), actions)[0].numpy()))
            each, deltas, slopes = map(np.array, zip(*tried, strict=True))
            best = each.argmin(axis=0), np.arange(len(delta))
            return deltas[best], slopes[best].astype(float)

        corner = ball.corner(context.random())  # an action at its bound has no gradient, but may have on one side
        for start in (ball.zeros(), corner, ball.project(-corner)):
            delta, slope = lowest(start)
        for step in range(self.steps):
            delta, slope = lowest(ball.project(delta + 2 / 2**step * ball.along(victim.gradient(delta, -slope)[1])))
        return delta
