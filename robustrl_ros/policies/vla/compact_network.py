"""The compact VLA's network. Words pick out a place in each image, and a chunk of actions follows from that place.

A state is the tool's position, its quaternion and the hand's width. An action is the tool's offset and rotation vector
from that state, in the base's frame, and the gripper from 0 to 1.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.vla.backend import Planner
from robustrl_ros.policies.vla.conventions import Request
from robustrl_ros.policies.vla.hub import fetching, load_model, with_adapter

ACTIONS = 7
UNITS = (0.05, 0.05, 0.05, 0.2, 0.2, 0.2, 1.0)  # of the actor's outputs
QUERY, _HIDDEN = 8, 48
_MIDDLE = (0.5, 0.0, 0.1)  # m, of the space in front of the arm
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


def _layers(*widths: int) -> nn.Sequential:
    return nn.Sequential(*[layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.SiLU())][:-1])


def _axes(state: Tensor) -> Tensor:
    """The hand's three axes as rows, in the base's frame."""
    return rotations.to_body(rotations.inverse(state[:, None, 3:7]), torch.eye(3))


def heading(state: Tensor) -> Tensor:
    forward = _axes(state)[:, 0]
    return torch.atan2(forward[:, 1], forward[:, 0])


class Encoders:
    """The pretrained parts: the first blocks of a vision transformer, and a sentence encoder."""

    def __init__(self, vision: str, blocks: int, language: str) -> None:
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        with fetching(vision):
            config = AutoConfig.from_pretrained(vision, trust_remote_code=False)
        if not isinstance(getattr(config, "patch_size", None), int) or not hasattr(config, "num_hidden_layers"):
            raise InputError(f"{vision} is not a vision transformer, such as facebook/dinov2-small", "vision")
        self.vision = load_model(AutoModel, vision, num_hidden_layers=blocks, dtype=torch.float32)
        self.language = load_model(AutoModel, language, dtype=torch.float32)
        with fetching(language):
            self._tokenizer = AutoTokenizer.from_pretrained(language, trust_remote_code=False)
        self.patch: int = config.patch_size
        self.widths: tuple[int, int] = (config.hidden_size, self.language.config.hidden_size)
        asks = "interpolate_pos_encoding" in inspect.signature(self.vision.forward).parameters
        self._settings = {"interpolate_pos_encoding": True} if asks else {}

    def see(self, images: Tensor) -> Tensor:
        """(batch, rows, columns, width), from images of shape (batch, height, width, 3) with levels from 0 to 255."""
        pixels = ((images / 255 - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION)).permute(0, 3, 1, 2)
        rows, columns = images.shape[1] // self.patch, images.shape[2] // self.patch
        tokens = self.vision(pixel_values=pixels, **self._settings).last_hidden_state
        return tokens[:, -rows * columns :].unflatten(1, (rows, columns))

    @torch.no_grad()
    def read(self, sentences: Sequence[str]) -> Tensor:
        tokens = self._tokenizer(list(sentences), padding=True, truncation=True, max_length=128, return_tensors="pt")
        states = self.language(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
        return nn.functional.normalize(states.sum(dim=1), dim=1) * states.shape[2] ** 0.5


class GraspEstimate(NamedTuple):
    """Where the hand is to close."""

    position: Tensor  # (batch, 3), in the base's frame
    log_error: Tensor  # (batch, 1), the log of the expected error in centimetres
    turn: Tensor  # (batch, 2), the cosine and sine of `symmetry` times the turn to make; short where it is unsure


class Matcher(nn.Module):
    """How well each patch answers the words. All the cameras share it."""

    def __init__(self, width: int, words: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.register_buffer("usual_words", torch.zeros(words))
        self.narrow, self.keys = _layers(width, 96, _HIDDEN), nn.Linear(_HIDDEN, QUERY)
        self.words, self.film = nn.Linear(words, QUERY), nn.Linear(QUERY, 2 * _HIDDEN)
        self.around, self.marks = nn.Conv2d(_HIDDEN + 1, _HIDDEN, 3, padding=1), nn.Linear(_HIDDEN, 3)

    def query(self, words: Tensor) -> Tensor:
        return nn.functional.normalize(self.words(words - self.usual_words), dim=1)

    def features(self, patches: Tensor) -> Tensor:
        return self.narrow((patches - self.mean) / self.deviation)

    def forward(self, features: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
        """Each patch's features after FiLM (Perez et al., 2018); and its score, with where near it the thing lies."""
        query = query[:, None, None]
        score, (gain, bias) = (self.keys(features) * query).sum(dim=3, keepdim=True), self.film(query).chunk(2, dim=3)
        x = nn.functional.silu(features * (1 + gain) + bias)
        near = torch.cat([x, 4 * score.flatten(1).softmax(dim=1).view_as(score)], dim=3)
        x = x + nn.functional.silu(self.around(near.permute(0, 3, 1, 2)).permute(0, 2, 3, 1))
        marks = self.marks(x)
        return x, torch.cat([score + 2 * marks[..., :1].tanh(), 2 * marks[..., 1:].tanh()], dim=3)


class Locator(nn.Module):
    """One camera's: a spatial softmax (Levine et al., 2016), then a learned geometry."""

    def __init__(self, on_hand: bool, symmetry: int) -> None:
        super().__init__()
        self.on_hand, self.symmetry = on_hand, symmetry
        self.geometry, self.rest = _layers(10, 64, 64, 3), _layers(_HIDDEN + 2 + 10, 128, 128, 3)

    def forward(self, x: Tensor, marks: Tensor, state: Tensor) -> GraspEstimate:
        (rows, columns), x, marks = x.shape[1:3], x.flatten(1, 2), marks.flatten(1, 2)
        weights = marks[..., :1].softmax(dim=1)
        centres = torch.cartesian_prod(*[(2 * torch.arange(count) + 1) / count - 1 for count in (rows, columns)])
        spots = centres + marks[..., 1:] / rows
        spot = (weights * spots).sum(dim=1)
        spread = ((weights * (spots - spot[:, None]) ** 2).sum(dim=1) + 1e-4).sqrt()
        axes, height = _axes(state), 4 * state[:, 2:3]
        pose = torch.cat([spot * height, height, 4 * axes[:, :, 2]], dim=1)
        known = torch.cat([2 * spot, pose * self.on_hand, spot * spot], dim=1)
        place = 0.1 * self.geometry(known)
        log_error, turn = self.rest(torch.cat([(weights * x).sum(dim=1), spread, known], dim=1)).split([1, 2], dim=1)
        if self.on_hand:
            down = torch.tensor([0.0, 0.0, 1.0])
            return GraspEstimate(state[:, :3] * (1 - down) + (place[:, :, None] * axes).sum(dim=1), log_error, turn)
        back = torch.polar(torch.ones(len(state)), -self.symmetry * heading(state))
        return GraspEstimate(
            torch.tensor(_MIDDLE) + place, log_error, torch.view_as_real(torch.complex(*turn.T) * back)
        )


class Head(nn.Module):
    """All that is trained from nothing: a locator for each camera, and the actor."""

    def __init__(self, widths: tuple[int, int], on_hand: Sequence[bool], horizon: int, symmetry: int) -> None:
        super().__init__()
        self.horizon, self.symmetry = horizon, symmetry
        self.matcher = Matcher(*widths)
        self.locators = nn.ModuleList(Locator(moves, symmetry) for moves in on_hand)
        self.actor = _layers(21, 256, 256, 256, horizon * ACTIONS)

    def estimates(self, features: Sequence[Tensor], query: Tensor, state: Tensor) -> list[GraspEstimate]:
        return [locate(*self.matcher(own, query), state) for locate, own in zip(self.locators, features, strict=True)]

    def combine(self, estimates: Sequence[GraspEstimate]) -> tuple[Tensor, Tensor]:
        """The place and the turn, with each camera weighed by how sure it is."""
        positions, log_errors, turns = (torch.stack(parts) for parts in zip(*estimates, strict=True))
        turns = turns[[i for i, own in enumerate(self.locators) if own.on_hand] or slice(None)]  # they see it closest
        turn = (turns * turns.square().sum(dim=2, keepdim=True)).sum(dim=0) + torch.tensor([1e-3, 0])
        place = ((-2 * log_errors).softmax(dim=0) * positions).sum(dim=0)
        return place, torch.atan2(turn[:, 1], turn[:, 0]) / self.symmetry

    def act(self, place: Tensor, turn: Tensor, state: Tensor) -> Tensor:
        """(batch, horizon, 7), in `UNITS`."""
        gap, width = place - state[:, :3], state[:, 7:]
        parts: list[Any] = [gap / 0.1, torch.tanh(gap / 0.03), gap[:, :2].norm(dim=1, keepdim=True) / 0.1]
        parts += [2 * turn[:, None], (state[:, :3] - torch.tensor(_MIDDLE)) / 0.15, _axes(state)[:, [0, 2]].flatten(1)]
        parts += [width / 0.04 - 1, torch.tanh((width - 0.044) / 0.008), torch.tanh((width - 0.03) / 0.008)]
        return self.actor(torch.cat([*parts, torch.tanh(state[:, 2:3] / 0.05)], dim=1)).unflatten(1, (-1, ACTIONS))

    def locate(self, patches: Sequence[Tensor], words: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.combine(self.estimates(list(map(self.matcher.features, patches)), self.matcher.query(words), state))

    def forward(self, patches: Sequence[Tensor], words: Tensor, state: Tensor) -> Tensor:
        return self.act(*self.locate(patches, words, state), state)


class CompactPlanner(Planner):
    def __init__(self, settings: Any, on_hand: list[bool]) -> None:
        """`settings` are the card's back end."""
        encoders = self._encoders = Encoders(settings.vision, settings.blocks, settings.language)
        if settings.adapter:
            encoders.vision = with_adapter(encoders.vision, settings.adapter)
        with torch.random.fork_rng(devices=[]):
            self._head = Head(encoders.widths, on_hand, settings.horizon, settings.symmetry).requires_grad_(False)
        try:
            self._head.load_state_dict(load_file(settings.head))
        except (RuntimeError, SafetensorError) as error:
            reason = " ".join(str(error).split())[:200]
            raise InputError(f"{settings.head} does not fit this card's images and encoders ({reason})") from None
        self._read = functools.lru_cache(maxsize=4096)(lambda sentence: encoders.read([sentence]))

    def forward(self, images: dict[str, Any], request: Request) -> Any:
        words, (state,) = torch.cat([self._read(prompt) for prompt in request.prompts]), request.state.values()
        return self._head([self._encoders.see(image) for image in images.values()], words, torch.from_numpy(state))

    def plan(self, request: Request) -> np.ndarray:
        with torch.no_grad():
            chunk = self.forward({key: torch.from_numpy(x) for key, x in request.images.items()}, request)
        return chunk.numpy() * UNITS
