"""The methods that a recipe can name. Each names its code by path, so that listing them loads no library."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import check_format
from robustrl_ros.core.plugins import require
from robustrl_ros.core.registry import Registry
from robustrl_ros.training.trainer import Trainer


@dataclass(frozen=True)
class Method:
    algorithm: str = ""  # the `Algorithm` that its run takes, as module:class under the `methods` beside that
    trainer: str = "online.run:OnlineRun"  # its `TrainingRun`, as module:class under `training`
    needs: tuple[str, ...] = ("stable_baselines3", "tensorboard")  # besides torch
    flags: tuple[str, ...] = ()  # those of the command that only it takes
    on_env: Method | None = None  # takes its place in a recipe that has `env`


_BASELINE = Method(trainer="online.baselines:BaselineRun")
METHODS: Registry[Method] = Registry("method")
METHODS.add("ppo", Method("standard:PlainPpo", on_env=_BASELINE))
METHODS.add("sac", Method("standard:PlainSac", on_env=_BASELINE))
METHODS.add("dr_ppo", Method("randomisation:RandomisedPpo"))
METHODS.add("dr_sac", Method("randomisation:RandomisedSac"))
METHODS.add("rarl", Method("rarl:Rarl"))
METHODS.add("atla", Method("atla:Atla"))
METHODS.add("atla_sa", Method("atla:AtlaSa"))
METHODS.add("rsc", Method("rsc:Rsc"))
METHODS.add("lagrangian", Method("lagrangian:Lagrangian"))
METHODS.add("ramu", Method("ramu:Ramu"))
METHODS.add("spidr", Method("spidr:Spidr"))
METHODS.add("optimal_attack", Method("optimal_attack:OptimalAttack"))
METHODS.add("pa_ad", Method("pa_ad:PaAd"))
METHODS.add("robust_sarsa", Method("robust_sarsa:RobustSarsa"))
for _name, _algorithm in {
    "iql": "iql:Iql", "td3_bc": "td3_bc:Td3Bc", "mopo": "mopo:Mopo", "synther": "synther:SynthEr",
    "rfqi": "rfqi:Rfqi", "rorl": "rorl:Rorl", "atla_iql": "atla_iql:AtlaIql", "rsc_iql": "rsc_iql:RscIql",
    "rambo": "rambo:Rambo", "romb": "romb:Romb", "fwm": "fwm:Fwm", "plr_pvl": "fwm:PlrPvl",
}.items():  # fmt: skip
    METHODS.add(_name, Method(_algorithm, "offline.run:OfflineRun", (*Method.needs, "h5py"), ("--dataset",)))
METHODS.add("dqn", _BASELINE)
METHODS.add("a2c", _BASELINE)
METHODS.add("td3", _BASELINE)
METHODS.add("dagger", Method(trainer="imitation.dagger:DaggerRun", needs=("stable_baselines3",), flags=("--teacher",)))
METHODS.add("vla", Method(trainer="imitation.vla:VlaRun", needs=("stable_baselines3",), flags=("--dataset",)))


def load_trainer(data: dict[str, Any], folder: Path = Path(), flags: Iterable[str] = ()) -> Trainer:
    """Check a recipe whose paths are relative to `folder`. `flags` are those given that not every method takes."""
    check_format(data, 1, "recipes")
    keys = {key.lower(): value for key, value in data.items()}
    with within("method"):
        method = METHODS[name := choose("method", re.sub("[-+]", "_", str(keys.get("method"))), METHODS)]
    for flag in sorted({*flags} - {*method.flags}):
        raise InputError(f"{name} takes no {flag}")
    if "env" in keys and (method := method.on_env or method) is not _BASELINE:
        raise InputError(f"{name} runs on the engine; write `task: gym:{keys['env']}`", "env")
    for module in ("torch", *method.needs):
        require(module, "rl", "training")
    kind = pkgutil.resolve_name(f"{__package__}.{method.trainer}")
    recipe = kind.recipe_type.build(data)
    recipe.method = name
    recipe.locate(folder)
    return Trainer(kind, recipe)
