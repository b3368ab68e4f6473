"""An ONNX file from mjlab, which describes itself in its metadata."""

from __future__ import annotations

import math
import sys
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError, unknown, within
from robustrl_ros.policies.card_policy import CardSource

RATE = 50  # Hz. mjlab does not export it; this is its velocity tasks'
_REQUIRED = (
    "joint_names",
    "joint_stiffness",
    "joint_damping",
    "default_joint_pos",
    "observation_names",
    "action_scale",
)
_PER_TERM = ("scale", "clip", "history_length", "flatten_history_dim")
_HARMLESS = ("run_path", "command_names")
_TERMS = {
    "base_lin_vel": "base_linear_velocity",
    "base_ang_vel": "base_angular_velocity",
    "projected_gravity": "projected_gravity",
    "joint_pos": "joint_position",
    "joint_vel": "joint_velocity",
    "actions": "last_action",
    "command": "command",
}
_BY_HAND = "`robustrl draft` turns this file into a card to finish"


def read_mjlab_export(path: Path) -> CardSource:
    card, doubts = mjlab_card(path)
    if doubts:
        raise InputError(f"{path}: {doubts[0]}. {_BY_HAND}")
    return CardSource(Document(f"the card made from {path}", card), path.parent, path.stem, [path])


def mjlab_card(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The card that the metadata describes, and what in it we cannot vouch for."""
    from robustrl_ros.policies.onnx_network import read_onnx

    metadata = {entry.key: entry.value for entry in read_onnx(path).metadata_props}
    if missing := [key for key in _REQUIRED if key not in metadata]:
        lacks = "mjlab's metadata" if len(missing) == len(_REQUIRED) else f"mjlab's {', '.join(missing)}"
        raise InputError(
            f"{path} lacks {lacks}, so it needs a card that says what it reads and writes (see docs/policies.md). "
            "For Isaac Lab, `robustrl draft params/env.yaml` starts one"
        )
    with Document(f"the metadata of {path}").placing():
        card = {
            "robot": "g1",
            "model": path.name,
            "rate": RATE,
            "joints": _words(metadata["joint_names"]),
            "default_pose": _numbers(metadata, "default_joint_pos"),
            "kp": _numbers(metadata, "joint_stiffness"),
            "kd": _numbers(metadata, "joint_damping"),
            "observation": _terms(metadata),
            "action": {"scale": _numbers(metadata, "action_scale")},
        }
    return card, _doubts(metadata)


def _doubts(metadata: dict[str, str]) -> list[str]:
    doubts = []
    if "anchor_body_name" in metadata or metadata.get("command_names") == "motion":
        doubts.append("it tracks a recorded motion, and its `command` is that motion, not a velocity")
    doubts += [
        f"it has an {unknown('observation', name, _TERMS)}"
        for name in _words(metadata["observation_names"])
        if name not in _TERMS
    ]
    if len(_words(metadata.get("command_names", ""))) > 1:
        doubts.append(f"it has several commands ({metadata['command_names'][:80]}), and does not say which it reads")
    known = (*_REQUIRED, *_HARMLESS, *(f"observation_terms_{setting}" for setting in _PER_TERM))
    wiring = ("observation_", "action_", "joint_", "control_", "policy_", "clip_")
    if others := [key[:80] for key in metadata if key.startswith(wiring) and key not in known]:
        doubts.append(f"its metadata also has {', '.join(others)}, which may change its wiring")
    return doubts


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _rows(metadata: dict[str, str], key: str) -> list[list[float]]:
    """Entries are parted by commas, and the numbers within one by semicolons."""
    try:
        return [[float(number) for number in entry.split(";")] for entry in _words(metadata[key])]
    except ValueError:
        raise InputError(f"expected numbers between commas, not {metadata[key][:80]!r}", key) from None


def _numbers(metadata: dict[str, str], key: str) -> list[float]:
    return [number for row in _rows(metadata, key) for number in row]


def _terms(metadata: dict[str, str]) -> list[dict[str, Any]]:
    terms: list[dict[str, Any]] = [{"term": _TERMS.get(name, name)} for name in _words(metadata["observation_names"])]
    for setting in _PER_TERM:
        key = f"observation_terms_{setting}"
        rows = _rows(metadata, key) if key in metadata else []
        with within(key):
            if rows and len(rows) != len(terms):
                raise InputError(f"expected an entry for each of {len(terms)} observations, not {len(rows)}")
            for term, row in zip(terms, rows, strict=False):
                if setting == "scale" and row != [1.0]:
                    term["scale"] = row
                elif setting == "clip" and any(map(math.isfinite, row)):
                    term["clip"] = [min(max(bound, -sys.float_info.max), sys.float_info.max) for bound in row]
                elif setting == "history_length" and row[0] > 1:
                    term["history"] = int(row[0]) if row[0].is_integer() else row[0]
                elif setting == "flatten_history_dim" and not row[0] and "history" in term:
                    raise InputError(f"the history of {term['term']} is not flattened, and a card's input is flat")
    return terms
