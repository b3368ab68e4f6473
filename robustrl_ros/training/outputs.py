"""The folder of a trained policy or attacker, and the files that each kind of training writes there."""

from __future__ import annotations

import io
import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from robustrl_ros.attacks.learned import ATTACKER, NETWORK
from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import replace_file, write_file
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.policies.card import FORMAT
from robustrl_ros.results import store

RECORD_FORMAT = 1
RECORD, STATE, LOGS, START = store.TRAINING, "training.state", "logs", "start"
EVENTS = f"{LOGS}/events.out.tfevents.*"
MODEL, BEFORE_LORA = "policy.onnx", "before_lora"

OF_A_CARD = ("card.yaml", MODEL)
MOTION = "motion.csv"  # beside the card of a policy that tracks one
OF_A_BUNDLE = ("card.yaml", "model.zip", "vecnormalize.pkl")
OF_AN_ATTACKER = (ATTACKER, NETWORK)
OF_A_VLA = (
    "card.yaml", "head.safetensors", "adapter/adapter_config.json", "adapter/adapter_model.safetensors",
    f"{BEFORE_LORA}/card.yaml", f"{BEFORE_LORA}/head.safetensors",
)  # fmt: skip
OF_EVERY_RUN = (RECORD, STATE, EVENTS, *(f"{START}/{name}" for name in (*OF_A_CARD, MOTION)))


def _unrecorded(folder: Path) -> list[str]:
    """Without a record, `training.json` shows that a run wrote here. An ONNX file beside its zip is not the run's."""
    try:
        if not {"format", "definition", "versions"} <= store.read_json(folder / RECORD).keys():
            return []
    except InputError:
        return []
    saved = next((files for files in (OF_A_BUNDLE, OF_AN_ATTACKER) if (folder / files[1]).exists()), OF_A_CARD)
    return [*OF_EVERY_RUN, *saved]


def hold_folder(out: Path, reads: Iterable[str | None]) -> OutputFolder:
    for used in filter(None, reads):
        if out.resolve() in (Path(used), Path(used).parent):
            raise InputError(f"{out} holds the policy that this reads; choose another --out")
    return OutputFolder(out, "training", _unrecorded)


def check_folder(folder: OutputFolder, files: Sequence[str], may_hold_files: bool) -> None:
    folder.check(files)
    if not may_hold_files and not folder.is_empty():
        raise InputError(
            f"{folder.path} is not an empty folder; choose another --out, or pass --overwrite, which replaces only "
            "what training wrote"
        )


def write_card(card: dict[str, Any], out: Path) -> None:
    """A robot's file is named relative to the card, so that a folder which holds both can be moved."""
    if Path(card.get("robot", "")).is_absolute():
        card = card | {"robot": os.path.relpath(card["robot"], out.resolve())}
    write_file(out / "card.yaml", yaml_text({"format": FORMAT, **card}, inline="checkpoint" not in card, width=110))


def write_network_card(about: dict[str, Any], task: str, out: Path) -> None:
    """For an ONNX file that takes a Gymnasium environment's own observations, and gives its own actions."""
    network = {"checkpoint": MODEL, "statistics": "none", "rescale_actions": False}
    write_card(about | {"env": task.removeprefix("gym:")} | network, out)


def save_bundle(model: Any, out: Path, **about: Any) -> None:
    """`about` goes into its card. Its zip loads in Stable-Baselines3 too, with fresh optimisers."""
    optimisers = [part.optimizer for part in model.policy.modules() if getattr(part, "optimizer", None)]
    moments, whole = [optimiser.state for optimiser in optimisers], io.BytesIO()
    for optimiser in optimisers:  # two thirds of the file
        optimiser.state = {}
    model.save(whole, exclude=["lr_schedule"])  # pickled with the path of its source, and rebuilt on loading
    for optimiser, state in zip(optimisers, moments, strict=True):
        optimiser.state = state
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            if name != "system_info.txt":
                target.writestr(name, source.read(name))
    write_file(out / "model.zip", packed.getvalue())
    statistics = model.get_vec_normalize_env()
    if statistics:
        replace_file(out / "vecnormalize.pkl", statistics.save)
    write_card(about | {"checkpoint": "model.zip", "statistics": "vecnormalize.pkl" if statistics else "none"}, out)
