"""How many episodes a verdict takes, where the user does not say.

The number is fixed beforehand, from a pilot on seeds that are never reported. Going on until a verdict is reached would
pass too many policies.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from robustrl_ros.core.seeds import Purpose
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics import resampling
from robustrl_ros.metrics.episodes import RATES, Episodes, column_of, computed, episodes_of
from robustrl_ros.metrics.requirements import EVERY, Claim, Threshold, claim_of

PILOT, MOST = 20, 1000  # episodes
_CAUTION = 10  # by which the error rate is divided, which leaves room for a failure that the pilot missed


def enough_for(claims: Iterable[Claim], confidence: float) -> int:
    """A claim that the pilot makes hopeless gets the episodes that would show it at best."""
    counts = [PILOT]
    for claim in claims:
        needed = claim.episodes_needed(1 - (1 - confidence) / _CAUTION, MOST) if claim.promising else None
        counts.append(
            needed or claim.episodes_needed(confidence, MOST) or claim.episodes_at_best(confidence, MOST) or 0
        )
    return max(counts)


def claims_of(requirements: Mapping[str, Threshold], pilot: Episodes) -> list[Claim]:
    """A pilot has no twin, so it stands for its own."""
    claims = (
        claim_of(metric, threshold, pilot, pilot.outcome(clean=pilot)) for metric, threshold in requirements.items()
    )
    return [claim for claim in claims if isinstance(claim, Claim)]


def episodes_for(runner: Runner) -> int:
    """Hardware and nodes have no pilot: it is the fewest that could show each rate, and every other limit."""
    plan, confidence = runner.plan, runner.plan.scenario.require_confidence
    if plan.real or plan.node:
        rates = [own if column_of(name) in RATES and own.value else Threshold(">=", EVERY)
                 for name, own in plan.requirements.items()]  # fmt: skip
        perfect = [Claim(np.full(1, float(rate.sign > 0)), 1, rate, "rate") for rate in rates]
        kinds = filter(None, (computed(name, plan.metrics) for name in plan.requirements))
        resampled = [max(kind.min_episodes, resampling.FEWEST) for kind in kinds]
        return max(PILOT, *resampled, *(claim.episodes_needed(confidence, MOST) or 0 for claim in perfect))
    pilot = runner.variant(clock="lockstep")
    rows = pilot.episodes(pilot.plan.shifted, plan.seeds(range(PILOT), Purpose.SELECTION))
    return enough_for(claims_of(plan.requirements, episodes_of(pilot.plan, rows)), confidence)
