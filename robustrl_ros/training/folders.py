"""The folder of a trained policy or attacker, and the files that each kind of training writes there."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from robustrl_ros.attacks.learned import ATTACKER, NETWORK
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.folders import OutputFolder
from robustrl_ros.results import store

RECORD, STATE, LOGS, START = store.TRAINING, "training.state", "logs", "start"
EVENTS = f"{LOGS}/events.out.tfevents.*"
BEFORE_LORA = "before_lora"

OF_A_CARD = ("card.yaml", "policy.onnx")
OF_A_BUNDLE = ("card.yaml", "model.zip", "vecnormalize.pkl")
OF_AN_ATTACKER = (ATTACKER, NETWORK)
OF_A_VLA = (
    "card.yaml", "head.safetensors", "adapter/adapter_config.json", "adapter/adapter_model.safetensors",
    f"{BEFORE_LORA}/card.yaml", f"{BEFORE_LORA}/head.safetensors",
)  # fmt: skip
OF_EVERY_RUN = (RECORD, STATE, EVENTS, *(f"{START}/{name}" for name in OF_A_CARD))


def _unrecorded(folder: Path) -> list[str]:
    """Without a record, `training.json` shows that a run wrote here. An ONNX file beside its zip is not the run's."""
    try:
        if not {"format", "definition", "versions"} <= store.read_json(folder / RECORD).keys():
            return []
    except InputError:
        return []
    saved = next((files for files in (OF_A_BUNDLE, OF_AN_ATTACKER) if (folder / files[1]).exists()), OF_A_CARD)
    return [*OF_EVERY_RUN, *saved]


def hold(out: Path, reads: Iterable[str | None]) -> OutputFolder:
    """`reads` are the policies that this training starts from, imitates or attacks."""
    for used in filter(None, reads):
        if out.resolve() in (Path(used), Path(used).parent):
            raise InputError(f"{out} holds the policy that this reads; choose another --out")
    return OutputFolder(out, "training", _unrecorded)


def check(folder: OutputFolder, files: Sequence[str], may_hold_files: bool) -> None:
    folder.check(files)
    if not may_hold_files and not folder.is_empty():
        raise InputError(
            f"{folder.path} is not an empty folder; choose another --out, or pass --overwrite, which replaces only "
            "what training wrote"
        )
