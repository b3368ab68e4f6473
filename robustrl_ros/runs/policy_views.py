"""A frame of what the policy was shown in each condition, for the report."""

from __future__ import annotations

import base64
import io
from pathlib import Path
from typing import Any

from PIL import Image

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.report.html import read_frames
from robustrl_ros.results import store
from robustrl_ros.shifts.images import cameras_among

MAX_VIEWS = 64
LARGEST = 256  # px along a side
AFTER = 1.5  # s into the episode, or half of a shorter one: by then a late or frozen frame shows
SEEN_CHANNELS = ("image", "scene", "language")


def cameras_of(plan: Plan) -> list[str]:
    return cameras_among(plan.interface, plan.source.reads(plan.interface))


def view_step(plan: Plan) -> int:
    return min(round(AFTER / plan.interface.dt), plan.interface.steps // 2)


def policy_view(frame: Frame, cameras: list[str], now: int) -> dict[str, Any]:
    """Of the frame's first episode."""
    images = {}
    for name in cameras:
        pixels, file = frame.signals[name][0], io.BytesIO()
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
        picture.thumbnail((LARGEST, LARGEST))
        picture.save(file, "PNG")
        images[name] = base64.b64encode(file.getvalue()).decode()
    words = str(frame.signals["instruction"][0]) if "instruction" in frame.signals else None
    return {"time": now / SECOND, "instruction": words, "images": images}


def run_to_view(runner: Runner, seed: int) -> dict[str, Any]:
    plan = runner.plan
    for step in runner.rollout(plan.shifted, [seed]):
        if step.index >= view_step(plan):
            break
    return policy_view(step.defended, cameras_of(plan), int(step.sensors.sampled[0]))


def write_views(out: Path, views: dict[str, Any]) -> None:
    store.write_json(out / store.FRAMES, {"format": store.FORMAT, "conditions": views})


class PolicyViews:
    """Keeps each condition's first view as a run goes by."""

    def __init__(self, plan: Plan, out: Path) -> None:
        self.cameras, self._step, self._out = cameras_of(plan), view_step(plan), out
        self._kept = dict(read_frames(out))  # of a run on hardware that is resumed

    def see(self, condition: str, step: int, frame: Frame, now: int) -> None:
        if step >= self._step:
            self.keep(condition, frame, now)

    def keep(self, condition: str, frame: Frame, now: int) -> None:
        if self.cameras and condition not in self._kept and len(self._kept) < MAX_VIEWS:
            self._kept[condition] = policy_view(frame, self.cameras, now)
            write_views(self._out, self._kept)
