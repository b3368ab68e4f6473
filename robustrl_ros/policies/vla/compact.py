"""The back end of the VLA that `robustrl train vla` makes."""

from __future__ import annotations

from pathlib import Path

from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.vla import hub
from robustrl_ros.policies.vla.backend import BACKENDS, Backend, Planner
from robustrl_ros.policies.vla.card import MAX_HORIZON, VlaCard

STATE = ["tool_position", "tool_quaternion", "gripper_width"]
ACTION = {"space": "tool", "kind": "delta", "origin": "observed"}


@BACKENDS.register("compact")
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
        from robustrl_ros.policies.vla.compact_network import CompactPlanner

        return CompactPlanner(self, [key in self.on_hand for key in card.images])
