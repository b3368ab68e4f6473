"""A Stable-Baselines3 model, saved as a folder that `policy:` takes."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.files import replace_file, write_file
from robustrl_ros.policies.checkpoint_card import FORMAT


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
    card = {
        "format": FORMAT,
        **about,
        "checkpoint": "model.zip",
        "statistics": "vecnormalize.pkl" if statistics else "none",
    }
    write_file(out / "card.yaml", yaml_text(card, inline=False))
