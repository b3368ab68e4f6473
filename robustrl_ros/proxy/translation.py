"""An observation of one protocol under the other's keys."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.pictures import resized
from robustrl_ros.messages.model_servers import VLA_EVAL_HELLO, Fields, last_line, shortest
from robustrl_ros.proxy.settings import ProxySettings

_LIBERO_STATE = ProxySettings().state
_ROTATION = slice(3, 6)  # in LIBERO's state


def hello_for_openpi(settings: ProxySettings) -> Fields:
    """It asks a benchmark for what openpi's own LIBERO script sends."""
    wishes = {"send_wrist_image": len(settings.images) > 1, "send_state": bool(settings.state)}
    wishes |= {"quat_no_antipodal": settings.state == _LIBERO_STATE}
    asked = {key: True for key, wanted in wishes.items() if wanted}
    return VLA_EVAL_HELLO | {"model_server": "openpi", "capabilities": {}, "observation_params": asked}


def _picked(fields: Any, keys: Iterable[str], setting: str) -> list[Any]:
    fields = fields if isinstance(fields, dict) else {}
    for key in (key for key in keys if key not in fields):
        sent = last_line(", ".join(map(str, fields))) or "none"
        raise InputError(f"`proxy.{setting}` names {key}, and the benchmark sends {sent}")
    return [fields[key] for key in keys]


def to_openpi(fields: Fields, settings: ProxySettings) -> Fields:
    """A benchmark has turned its images the way that models are trained, so they are only resized."""
    images = _picked(fields.get("images"), settings.images, "images")
    fitted = [resized(image, settings.image_size, "pad") for image in images]
    values = [*fitted, *map(np.asarray, _picked(fields, settings.state, "state")), fields.get("task_description", "")]
    return dict(zip([*settings.images.values(), *settings.state.values(), settings.prompt], values, strict=True))


def to_vla_eval(fields: Fields, settings: ProxySettings, wishes: Fields) -> Fields:
    images = dict(zip(settings.images, _picked(fields, settings.images.values(), "images"), strict=True))
    state = dict(zip(settings.state, map(np.array, _picked(fields, settings.state.values(), "state")), strict=True))
    if settings.state == _LIBERO_STATE and state["states"].shape == (8,) and not wishes.get("quat_no_antipodal"):
        state["states"][_ROTATION] = shortest(state["states"][_ROTATION])
    return {"images": images, "task_description": str(fields.get(settings.prompt, "")), **state}
