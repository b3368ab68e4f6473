"""The state of a training run, as tensors and numbers alone, so that loading it runs no code."""

from __future__ import annotations

import io
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.running_mean_std import RunningMeanStd

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import write_file
from robustrl_ros.core.options import check_format

FORMAT = 1


def _state(part: Any) -> Any:
    if isinstance(part, dict):
        return {name: _state(each) for name, each in part.items()}
    if isinstance(part, RunningMeanStd):
        return {name: torch.tensor(np.asarray(x)) for name, x in vars(part).items()}
    return part.state_dict() if hasattr(part, "state_dict") else torch.as_tensor(part).detach()


def _restore(part: Any, state: Any) -> None:
    if isinstance(part, dict):
        for name, each in part.items():
            _restore(each, state[name])
    elif isinstance(part, RunningMeanStd):
        part.mean, part.var, part.count = state["mean"].numpy(), state["var"].numpy(), float(state["count"])
    elif hasattr(part, "load_state_dict"):
        part.load_state_dict(state)
    else:
        torch.as_tensor(part).detach().copy_(state)


def save_checkpoint(path: Path, parts: dict[str, Any], progress: dict[str, Any]) -> None:
    """The file is whole at every moment. A part is a module, an optimiser, running moments, an array, or more parts."""
    torch.save({"format": FORMAT, "progress": progress, "parts": _state(parts)}, packed := io.BytesIO())
    write_file(path, packed.getvalue())


def load_checkpoint(path: Path, parts: dict[str, Any]) -> dict[str, Any]:
    """Returns the progress that it was saved with."""
    try:
        saved = torch.load(path, weights_only=True)
        check_format(saved, FORMAT, "training checkpoints")
        _restore(parts, saved["parts"])
        return dict(saved["progress"])
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{path} is not as training wrote it ({type(error).__name__}); pass --overwrite to start again"
        ) from None
