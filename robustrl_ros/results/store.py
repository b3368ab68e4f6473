"""The files of a results folder by name, and how its JSON and YAML are read and written."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import (
    write_file,
)

FORMAT = 2
MANIFEST, EPISODES, SUMMARY, REPORT = "manifest.json", "episodes.csv", "summary.json", "report.html"
RESOLVED, BAG, CALIBRATION, VIDEO = "resolved.yaml", "run.mcap", "calibration.npz", "video.mp4"
VOIDED = "voided.csv"  # on hardware: the episodes that the operator struck out
FAILURE = ".failure"  # while the ROS engine runs: the first reason for failing that a node gave
JOURNAL, JUNIT, MARGINS = "journal.sqlite", "junit.xml", "margins.json"
FAILING, RANGES = "failure.yaml", "randomisation.yaml"  # from `search`
EVENTS = "events.jsonl"  # from a stand-in
FRAMES, PLAYBACK, WHY = "frames.json", "playback.json", "why.json"
TENSORBOARD = "events.out.tfevents.*.robustrl"  # from `watch`
TRAINING = "training.json"  # beside a policy that `train` wrote
_LIBRARIES = (
    "robustrl_ros", "mujoco", "numpy", "onnxruntime", "gymnasium", "torch", "stable-baselines3", "rclpy",
    "transformers", "peft", "hf-libero", "robosuite",
)  # fmt: skip


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_file(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


def write_yaml(path: Path, content: Mapping[str, Any]) -> None:
    write_file(path, yaml_text(content))


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; give the folder that a run wrote") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON as it was written: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} is not a file of ours")
    return content


def versions() -> dict[str, str]:
    installed = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            installed[library] = importlib.metadata.version(library)
    return installed
