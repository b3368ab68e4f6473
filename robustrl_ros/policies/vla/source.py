"""A VLA as the loop knows it: from its card, without its libraries."""

from __future__ import annotations

import copy
import csv
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError, RunError, blaming, unknown, within
from robustrl_ros.core.interface import Interface
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.policies.vla import compact, lerobot, openpi, pi0, vla_eval  # noqa: F401 - these register the back ends
from robustrl_ros.policies.vla.backend import BACKENDS
from robustrl_ros.policies.vla.card import MEASURED, VlaCard, World
from robustrl_ros.policies.vla.chunks import LOG, REPORTS, ChunkedPolicy, Recorded
from robustrl_ros.policies.vla.conventions import conventions_for


def _merged(data: Any, changes: Any) -> Any:
    if not (isinstance(data, dict) and isinstance(changes, dict)):
        return copy.deepcopy(changes)
    merged = dict(data)
    for typed, value in changes.items():
        key = next((own for own in data if own.lower() == str(typed).lower()), typed)
        merged[key] = _merged(data.get(key), value)
    return merged


def _read_times(folder: Path) -> Recorded:
    try:
        with (folder / "episodes.csv").open(newline="", encoding="utf-8-sig") as file:
            rows = [row for row in csv.DictReader(file) if row.get(LOG)]
        times = {(r["condition"], int(r["episode_seed"])): [float(ms) / 1e3 for ms in r[LOG].split()] for r in rows}
    except (OSError, ValueError, KeyError, csv.Error) as error:
        raise InputError(f"cannot read the inference times in {folder}: {error}") from None
    if not times:
        raise InputError(f"{folder} has no inference times; they are recorded under `latency: measured`")
    return times


class VlaSource(PolicySource):
    reports, logs = REPORTS, (LOG,)

    def __init__(self, document: Document, path: Path, name: str, changes: dict[str, Any] | None) -> None:
        """`changes` are a scenario's `policy_options`, whose paths `locate_options` has made absolute."""
        self.name, self._path = name, path
        try:
            self._read(_merged(document.data, changes or {}))
        except InputError as error:
            if changes and (not error.place or str(error.place[0]).lower() in map(str.lower, changes)):
                with Document("policy_options").placing():
                    raise
            with document.placing():
                raise
        card = self.card
        self.robot, self.control, self.training_seed = card.robot, card.control(), card.training_seed
        self.cameras = {image.camera: image.size for image in sorted(card.images.values(), key=lambda x: x.size)}
        self.timed = card.chunks.latency == MEASURED or bool(card.chunks.replay)
        self.plans_chunks = card.chunks.steps > 1 or not self.backend.may_keep_chunks

    def _read(self, data: dict[str, Any]) -> None:
        card = self.card = VlaCard.read(data, self._path.parent)
        with within("backend"):
            settings = {key.lower(): value for key, value in card.backend.items()}
            with within("name"):
                kind = BACKENDS.find(settings.pop("name", ""))
            self.backend = kind.build(settings)
            self.backend.check(card, self._path.parent)
        with within("chunks", "replay"):
            self._recorded = _read_times(self._path.parent / card.chunks.replay) if card.chunks.replay else None

    def files(self) -> list[Path]:
        return [self._path, *self.backend.files()]

    def assumptions(self, interface: Interface) -> list[str]:
        return [*self._assumed, *self._of_the_card(interface)]

    def _of_the_card(self, interface: Interface) -> list[str]:
        action = self.card.action
        if not interface.robot:
            unused = f"{self.name} is given LIBERO's own coordinates, so its card's `world` is not used."
            return [unused] * (self.card.world != World())
        if action.kind != "delta" or not action.from_measured or action.time_constant is not None:
            return []
        return [
            f"How far a delta moves an arm depends on its controller. The card of {self.name} has no "
            "`action.time_constant`, so it is taken to have been trained with the controller that is used here."
        ]

    def reads(self, interface: Interface) -> frozenset[str]:
        have = interface.observations
        if "instruction" not in have:
            raise InputError(
                f"{self.name} is a VLA, and its task has no instruction; choose pick, table or libero:SUITE"
            )
        cameras = [name for name, signal in have.items() if signal.kind == "image"]
        for key, image in self.card.images.items():
            if image.camera not in cameras:
                raise InputError(
                    f"{self.name} reads {key} from an {unknown('camera', image.camera, cameras)}. Add it to the task's "
                    "`cameras`, or change the card's `images`"
                )
        return conventions_for(self.card, interface).reads

    def why_no_gradient(self) -> str:
        return "it is a VLA, whose pixels `channel: image` attacks"

    def load(self, interface: Interface) -> ChunkedPolicy:
        """It plans once, on blank frames: that finds a chunk of the wrong shape now, and takes the slow first call."""
        conventions = conventions_for(self.card, interface)
        with within("backend"):
            policy = ChunkedPolicy(self.name, conventions, self.backend.load(self.card), self._recorded)
        self._assumed = policy.planner.assumptions
        blank = {name: np.zeros((1, *s.shape), s.dtype) for name, s in interface.observations.items()}
        blank |= {"joint_position": conventions.rest[None], "tool_orientation": np.array([[0.0, 1.0, 0.0, 0.0]])}
        request = conventions.request(blank, [0])
        try:
            with blaming(self.name):
                horizon = policy.checked(policy.planner.plan(request), request).shape[1]
        except RunError as error:
            raise InputError(str(error)) from None
        if horizon < self.card.chunks.steps:
            raise InputError(f"{self.name} plans {horizon} actions at a time; lower the card's `chunks.steps` to that")
        return policy
