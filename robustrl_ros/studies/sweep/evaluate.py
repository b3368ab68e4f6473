"""`evaluate`: RobustRLlib's protocol, from Python."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.engine.gymnasium_env import ShiftedEnv, make_shifted_env
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.rollout import DEFAULT_BATCH
from robustrl_ros.report.publishing import publish
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.subjects import Json, plain
from robustrl_ros.studies.sweep.checkpoints import pick
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite


@dataclass(frozen=True)
class Report:
    """Scores are on RobustRLlib's scale. None is a figure that has no meaning here."""

    normalized_score: float | None
    interval: tuple[float, float] | None  # of that score, at 95 %
    paired_gain_over_base: float | None  # None unless a `base` was given
    gain_interval: tuple[float, float] | None
    nominal_score: float | None
    quartiles: dict[str, float | None]
    sources: dict[str, float | None]
    training_seeds: int  # with one, the intervals leave out training variance
    summary: Json = field(repr=False)  # all that `summary.json` holds


def _mean(estimate: Json | None) -> float | None:
    return estimate["mean"] if estimate else None


def _ends(estimate: Json | None) -> tuple[float, float] | None:
    return (estimate["low"], estimate["high"]) if estimate and estimate["low"] is not None else None


def _runs(policy: Any, seeds: Sequence[int]) -> list[Any]:
    if isinstance(policy, str | Path) and "{seed}" in str(policy):
        return [str(policy).replace("{seed}", str(seed)) for seed in seeds]
    return list(policy) if isinstance(policy, list | tuple) else [policy]


def evaluate(
    policy: Any,
    env: Any,
    nominal: bool = True,
    severities: str | Sequence[float] | None = "quartiles",
    episodes: int = 20,
    seeds: int | Sequence[int] = 5,
    checkpoint: str = "exact_last",
    *,
    base: Any = None,
    score_range: tuple[float, float] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Report:
    """Score a policy under each source of `env`'s shifts alone, and under all together. A plain `env` gets L3's.

    `policy` and `base` are each a policy, a list with one for each training seed, or a path with `{seed}` in it. One
    checkpoint runs `episodes` on each of `seeds`. `severities` are shares of the way from neutral to each shift's own,
    and None is that alone. The nominal twin always runs; `nominal=False` leaves its score out of the report.
    """
    shifted: Any = getattr(env, "unwrapped", env)
    shifted = shifted if isinstance(shifted, ShiftedEnv) else make_shifted_env(env)
    plan, numbered = shifted.runner.plan, list(range(seeds) if isinstance(seeds, int) else seeds)
    policies: Json = {"policy": {"checkpoints": _runs(policy, numbered)}}
    if base is not None:
        policies = {"policy": policies["policy"] | {"base": "base"}, "base": {"checkpoints": _runs(base, numbered)}}
    with within("policy"):
        count = sum(len(pick(each, Path.cwd(), checkpoint)) for each in policies["policy"]["checkpoints"])
    if count not in (1, len(numbered)):
        raise InputError(f"there are {count} checkpoints, and each training seed has one; pass seeds={count}", "seeds")
    shifts = plain(shifted.shifts or load_levels(plan.task.level_file()).shifts("L3"))
    ladder = {"severities": severities} if isinstance(severities, str) else {"shares": list(severities or [1])}
    channels = {shift["channel"] for shift in shifts}
    entry = {"name": channels.pop() if len(channels) == 1 else None, **ladder}
    suite = Suite.build(
        {
            "task": plan.scenario.task,
            "task_options": plan.task.model_dump(mode="json", exclude_none=True),
            "policies": policies,
            "checkpoint": checkpoint,
            "shifts": [entry | {"parts": [shift | {"name": shift["channel"]} for shift in shifts]}],
            "seeds": numbered if count == 1 else numbered[:1],
            "episodes": episodes,
            "batch": len(plan.task.side_by_side(range(DEFAULT_BATCH))[0]),
            "score_range": score_range,
        }
    )
    study = Sweep(suite, plan.task)
    with tempfile.TemporaryDirectory() as scratch, study.open(Path(out or scratch), overwrite, resume=False):
        summary = study.run(Workers())
        if out:
            publish(study.out, study.manifest, summary)
    own = summary["contenders"][0]
    gain = own["gain_over_base"] and own["gain_over_base"]["score"]
    return Report(
        _mean(own["score"]), _ends(own["score"]), _mean(gain), _ends(gain),
        _mean(own["nominal_score"]) if nominal else None,
        {name: _mean(estimate) for name, estimate in own["quartiles"].items()},
        {name: _mean(estimate) for name, estimate in own["sources"].items()},
        count, summary,
    )  # fmt: skip
