"""`evaluate`: RobustRLlib's protocol, from Python."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import gymnasium

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.engine.gymnasium_env import ShiftedEnv, make_shifted_env
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.rollout import DEFAULT_BATCH
from robustrl_ros.metrics.record import Json
from robustrl_ros.results.provenance import robot_key
from robustrl_ros.studies.policy_under_test import PolicyLike, as_json
from robustrl_ros.studies.sweep.checkpoints import pick
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite


@dataclass(frozen=True)
class Report:
    """What `evaluate` found. A score runs from 0 to 100 over the score range, and is not clipped.

    None stands for a figure that has no meaning here.

    :ivar normalized_score: The mean score under shift: over severities, then shifts, then sources.
    :ivar interval: The ends of that score's 95 % interval.
    :ivar paired_gain_over_base: The points of score gained over `base`, on the same episodes. None without a `base`.
    :ivar gain_interval: The ends of that gain's 95 % interval.
    :ivar nominal_score: The score with no shift.
    :ivar quartiles: The score in each quartile of severity, from `Q1`, the mildest, to `Q4`.
    :ivar sources: The score under each source of shift, such as `observation`, and under all as `compound`.
    :ivar training_seeds: The number of checkpoints. With one, the intervals leave out training variance.
    :ivar summary: All that `summary.json` holds.
    """

    normalized_score: float | None
    interval: tuple[float, float] | None
    paired_gain_over_base: float | None
    gain_interval: tuple[float, float] | None
    nominal_score: float | None
    quartiles: dict[str, float | None]
    sources: dict[str, float | None]
    training_seeds: int
    summary: dict[str, Any] = field(repr=False)


def _mean(estimate: Json | None) -> float | None:
    return estimate["mean"] if estimate else None


def _ends(estimate: Json | None) -> tuple[float, float] | None:
    return (estimate["low"], estimate["high"]) if estimate and estimate["low"] is not None else None


def _runs(policy: Any, seeds: Sequence[int]) -> list[Any]:
    if isinstance(policy, str | Path) and "{seed}" in str(policy):
        return [str(policy).replace("{seed}", str(seed)) for seed in seeds]
    return list(policy) if isinstance(policy, list | tuple) else [policy]


def evaluate(
    policy: PolicyLike | Sequence[PolicyLike],
    env: str | gymnasium.Env[Any, Any],
    nominal: bool = True,
    severities: Literal["quartiles"] | Sequence[float] | None = "quartiles",
    episodes: int = 20,
    seeds: int | Sequence[int] = 5,
    checkpoint: Literal["exact_last", "as_given"] = "exact_last",
    *,
    base: PolicyLike | Sequence[PolicyLike] | None = None,
    score_range: tuple[float, float] | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Report:
    """Score a policy under each source of an environment's shifts alone, and under all together.

    :param policy: A policy, a list with one for each training seed, or a path with `{seed}` in it.
    :param env: An environment from `make_shifted_env`. A plain one, or an id, gets the shifts of level L3.
    :param nominal: Whether to report the score with no shift. Those episodes run either way.
    :param severities: Shares of the way from neutral to each shift's own severity, where 1 is that severity.
        "quartiles" is 0.25, 0.5, 0.75 and 1, and None is 1 alone.
    :param episodes: The number of episodes for each seed, in each condition.
    :param seeds: The training seeds, or their number. A single checkpoint runs `episodes` on each of them.
    :param checkpoint: Which file of a training run's folder is taken: its last, or the folder as it is.
    :param base: A policy to measure the paired gain against, in any form that `policy` takes.
    :param score_range: The returns that score 0 and 100. By default they are RobustRLlib's, or are measured.
    :param out: The results folder. Without it, no files are left.
    :param overwrite: Whether to replace the results that `out` holds.

    :raises InputError: If an argument is wrong. Nothing has run by then.
        RunError: If the policy or the environment fails.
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
    shifts = as_json(shifted.shifts or load_levels(plan.task.level_file()).shifts("L3"))
    ladder = {"severities": severities} if isinstance(severities, str) else {"shares": list(severities or [1])}
    channels = {shift["channel"] for shift in shifts}
    entry = {"name": channels.pop() if len(channels) == 1 else None, **ladder}
    suite = Suite.build(
        {
            "task": plan.scenario.task,
            **robot_key(plan),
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
    summary = Sweep(suite, plan.task).run_here(out, overwrite)
    own = summary.contenders[0]
    gain = own["gain_over_base"] and own["gain_over_base"]["score"]
    return Report(
        _mean(own["score"]), _ends(own["score"]), _mean(gain), _ends(gain),
        _mean(own["nominal_score"]) if nominal else None,
        {name: _mean(estimate) for name, estimate in own["quartiles"].items()},
        {name: _mean(estimate) for name, estimate in own["sources"].items()},
        count, summary.as_json(),
    )  # fmt: skip
