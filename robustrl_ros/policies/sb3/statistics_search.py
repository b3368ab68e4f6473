"""Which `VecNormalize` file, if any, is a Stable-Baselines3 checkpoint's own."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.sb3.files import Checkpoint, StatisticsFile
from robustrl_ros.policies.sb3.last_observations import resemble
from robustrl_ros.policies.sb3.side_files import SideFiles

MAX_NEIGHBOURS = 20


def statistics_near(side: SideFiles) -> tuple[list[Path], list[Path]]:
    """The files that a name or a place ties to the checkpoint, and the others that are named like statistics."""
    path = side.checkpoint
    own = [re.sub(r"_(\d+_steps)$", r"_vecnormalize_\1", path.stem), f"{path.stem}_vecnormalize"]
    near = [file for file in sorted(path.parent.glob("*.pkl")) if re.search(r"vec_?norm", file.stem.lower())]
    tied = [file for stem in own for file in near if file.stem == stem]
    if side.zoo:
        tied += [file for name in ("vecnormalize", "vec_normalize") for file in side.zoo.folder.glob(f"{name}.pkl")]
    return tied, [file for file in near if file not in tied and not file.stem.endswith("_steps")][:MAX_NEIGHBOURS]


def check_against_zoo(file: StatisticsFile | None, side: SideFiles) -> None:
    """`file` is what is about to be used."""
    if side.zoo is None:
        return
    saved = file.settings if file else {"norm_obs": False}
    for key, stated in side.zoo.normalize.items():
        if key in saved and (saved["norm_obs"] or key == "norm_obs") and stated not in (saved[key], None):
            other = f"{file.path} has {saved[key]}" if file else f"{side.card_path} says statistics: none"
            raise InputError(f"{side.zoo.config} gives normalize's {key} as {stated}, but {other}")


def _extra_observations(file: StatisticsFile, checkpoint: Checkpoint) -> float:
    """How many more observations the statistics have taken in than the checkpoint had, with those of its reset."""
    return file.count - checkpoint.last.steps - checkpoint.envs


def _reproduces(file: StatisticsFile, checkpoint: Checkpoint) -> bool:
    """Whether normalising by `file` gives the last observation that the network saw."""
    last, statistics, extra = checkpoint.last, file.statistics, _extra_observations(file, checkpoint)
    if not last.seen:
        return False
    if not statistics.mean:  # it normalised only rewards
        return all(np.array_equal(x, (file.last_original or {}).get(key, ())) for key, x in last.seen.items())

    def pairs(raw: dict[str, np.ndarray] | None) -> tuple[np.ndarray, np.ndarray] | None:
        made, seen = [], []
        for key, mean in statistics.mean.items():
            if not raw or not last.seen or key not in raw or key not in last.seen or not mean.ndim:
                return None
            newest = last.seen[key][..., -mean.shape[-1] :]
            if raw[key].shape != newest.shape or newest.shape[1:] != mean.shape:
                return None
            made.append(statistics.normalised(key, raw[key]).ravel())
            seen.append(newest.ravel())
        return np.concatenate(made), np.concatenate(seen)

    own = pairs(file.last_original)
    if own and np.allclose(*own, atol=1e-5):
        return True
    if last.on_policy:  # a callback saves statistics that are one step ahead of the model's observation
        return bool(own and abs(extra) < 0.5 and not checkpoint.between_rollouts and resemble(*own))
    drift = min(0.05, 20 * (abs(extra) + checkpoint.envs * (not checkpoint.between_rollouts)) / max(file.count, 1))
    return bool((kept := pairs(last.original)) and np.allclose(*kept, atol=1e-5 + drift, rtol=drift))


def _belongs(file: StatisticsFile, checkpoint: Checkpoint) -> bool:
    """To this checkpoint, or to another of the same call of `learn`, such as the last one beside the best."""
    if _reproduces(file, checkpoint):
        return True
    for path in sorted(checkpoint.path.parent.glob("*.zip"), reverse=True)[:MAX_NEIGHBOURS]:
        with contextlib.suppress(InputError):
            if checkpoint.start and (other := Checkpoint(path)).start == checkpoint.start and _reproduces(file, other):
                return True
    return False


def _check_named(file: StatisticsFile, checkpoint: Checkpoint, side: SideFiles) -> list[str]:
    """Of a file that a name or a card ties to the checkpoint. It returns what had to be assumed."""
    path, extra = checkpoint.path, _extra_observations(file, checkpoint)
    if not file.statistics.mean:
        if checkpoint.last.normalised():
            raise InputError(f"{path} was trained on normalised observations, but {file.path} has norm_obs: False")
        return []
    if _belongs(file, checkpoint):
        return []
    if checkpoint.last.normalised() is False:
        raise InputError(
            f"{file.path} normalises observations, but {path.name} was trained on raw ones. To go without the file, "
            + side.advice("statistics: none")
        )
    # Statistics that were saved later may have moved on. Those of the same step, or of an earlier one, have no cause.
    comparable = checkpoint.last.seen and checkpoint.between_rollouts and file.training
    if comparable and (abs(extra) < 0.5 or (extra < 0 and not side.statistics)):
        raise InputError(
            f"{file.path} belongs to another run: after {file.count:,.0f} observations, it does not give the last one "
            f"that {path.name} saw, after {file.count - extra:,.0f}"
        )
    if side.statistics:
        return []
    return [f"{file.path.name} is taken to be the statistics of {path.name} by its name alone."]


def find_statistics(checkpoint: Checkpoint, side: SideFiles) -> tuple[StatisticsFile | None, list[str]]:
    """The file to use, and what had to be assumed."""
    path, last, zoo = checkpoint.path, checkpoint.last, side.zoo
    normalised = last.normalised()
    if side.statistics is False or (side.statistics is None and zoo and not zoo.normalize["norm_obs"]):
        if normalised:
            said = f"{zoo.config} does not normalise them" if zoo else f"{side.card_path} says statistics: none"
            raise InputError(f"{path} was trained on observations that VecNormalize had normalised, but {said}")
        check_against_zoo(None, side)
        if zoo and side.statistics is None and (tied := statistics_near(side)[0]):
            check_against_zoo(StatisticsFile(tied[0]), side)
        return None, []
    tied, others = ([side.statistics], []) if isinstance(side.statistics, Path) else statistics_near(side)
    if tied:
        file = StatisticsFile(tied[0])
        check_against_zoo(file, side)
        return file, _check_named(file, checkpoint, side)
    files = [StatisticsFile(other) for other in others]
    for belongs in (_reproduces, _belongs):
        for file in (file for file in files if belongs(file, checkpoint)):
            check_against_zoo(file, side)
            return file, []
    if zoo:
        raise InputError(
            f"{zoo.config} says `normalize`, but vecnormalize.pkl was left behind; put it beside that file"
        )
    if normalised is False:
        return None, [f"{file.name} is not used: {path.name} was trained on raw observations." for file in others]
    if not last.steps and not files:
        return None, [f"{path.name} holds no observation from training. It is taken to need no VecNormalize."]
    raise InputError(_why_undecided(checkpoint, side, others))


def _why_undecided(checkpoint: Checkpoint, side: SideFiles, others: list[Path]) -> str:
    path, last, names = checkpoint.path, checkpoint.last, " or ".join(file.name for file in others)
    known = last.normalised() or last.wrapped
    if known:
        cause = f"nothing shows that {names} is of the same run" if others else "its statistics were left behind"
        problem = f"{path} was trained under VecNormalize, but {cause}"
    else:
        problem = f"was {path} trained under VecNormalize? The zip does not show it"
        problem += f", nor that {names} is of the same run" * bool(others)
    answer = f"{'Put' if known else 'If so, put'} its statistics beside it as {path.stem}_vecnormalize.pkl"
    if not last.normalised():
        answer += f". If {'only rewards were normalised' if known else 'not'}, {side.advice('statistics: none')}"
    return f"{problem}. {answer}"
