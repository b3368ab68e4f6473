"""The back end of the VLA that `robustrl train vla` makes."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.vla import hub
from robustrl_ros.policies.vla.backend import Backend, Planner, register_backend
from robustrl_ros.policies.vla.card import MAX_HORIZON, VlaCard
from robustrl_ros.policies.vla.conventions import Request

STATE = ["tool_position", "tool_quaternion", "gripper_width"]
ACTION = {"space": "tool", "kind": "delta", "origin": "observed"}


@register_backend("compact")
class Compact(Backend):
    differentiable = True

    vision: str
    blocks: int = Field(ge=1, le=100)  # of the vision encoder that are used
    language: str
    head: str
    adapter: str | None = None
    on_hand: list[str] = Field([])  # the keys of the images whose cameras move with the hand
    horizon: int = Field(ge=1, le=MAX_HORIZON)
    symmetry: int = Field(ge=1, le=8)

    def check(self, card: VlaCard, folder: Path) -> None:
        hub.locate_models(self, ("vision", "language", "adapter"), folder)
        self.head = str(folder / Path(self.head).expanduser())
        if not Path(self.head).is_file():
            raise InputError(f"there is no {self.head}; `robustrl train vla` writes one", "head")
        if list(card.state.values()) != [STATE]:
            raise InputError(f"the compact VLA reads one state, of {', '.join(STATE)}")

    def files(self) -> list[Path]:
        return [Path(self.head), *hub.local_files(self.adapter, self.vision, self.language, weights=True)]

    def load(self, card: VlaCard) -> Planner:
        hub.need_libraries()
        return CompactPlanner(self, [key in self.on_hand for key in card.images])


class CompactPlanner(Planner):
    def __init__(self, settings: Compact, on_hand: list[bool]) -> None:
        import torch
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        from robustrl_ros.policies.vla.compact_network import Encoders, Head

        encoders = self._encoders = Encoders(settings.vision, settings.blocks, settings.language)
        if settings.adapter:
            encoders.vision = hub.with_adapter(encoders.vision, settings.adapter)
        with torch.random.fork_rng(devices=[]):
            self._head = Head(encoders.widths, on_hand, settings.horizon, settings.symmetry).requires_grad_(False)
        try:
            self._head.load_state_dict(load_file(settings.head))
        except (RuntimeError, SafetensorError) as error:
            reason = " ".join(str(error).split())[:200]
            raise InputError(f"{settings.head} does not fit this card's images and encoders ({reason})") from None
        self._read = functools.lru_cache(maxsize=4096)(lambda sentence: encoders.read([sentence]))

    def forward(self, images: dict[str, Any], request: Request) -> Any:
        import torch

        words, (state,) = torch.cat([self._read(prompt) for prompt in request.prompts]), request.state.values()
        return self._head([self._encoders.see(image) for image in images.values()], words, torch.from_numpy(state))

    def plan(self, request: Request) -> np.ndarray:
        import torch

        from robustrl_ros.policies.vla.compact_network import UNITS

        with torch.no_grad():
            chunk = self.forward({key: torch.from_numpy(x) for key, x in request.images.items()}, request)
        return chunk.numpy() * UNITS
