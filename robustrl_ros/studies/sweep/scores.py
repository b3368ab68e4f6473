"""RobustRLlib's normalised score: 100 (R − Rmin) / (Rmax − Rmin), unclipped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Plan
from robustrl_ros.metrics.record import Json

_PUBLISHED = {
    "Hopper": (-20.27, 3234.3), "Walker2d": (1.63, 4592.3), "HalfCheetah": (-280.18, 12135.0),
    "LunarLanderContinuous": (-213.9, 136.9), "Pusher": (-146.2, -23.97),
}  # fmt: skip


def known_range(plan: Plan) -> Json | None:
    """Rmin and Rmax, where they need no measuring."""
    if (name := getattr(plan.task, "name", None)) in _PUBLISHED:
        return {"low": _PUBLISHED[name][0], "high": _PUBLISHED[name][1], "from": "RobustRLlib"}
    if plan.robot:  # which earns from 0 to 1 a second
        return {"low": 0.0, "high": plan.interface.duration / SECOND, "from": "the least and most that the task pays"}
    return None


def normalised(returns: np.ndarray, ends: Mapping[str, Any]) -> np.ndarray:
    scores: np.ndarray = 100 * (returns - ends["low"]) / (ends["high"] - ends["low"])
    return scores


def weights(families: Sequence[str], sources: Sequence[str]) -> np.ndarray:
    """Of conditions, for a mean over each shift's severities, then over each source's shifts, then over sources."""
    rungs = Counter(families)
    shifts = Counter(dict(zip(families, sources, strict=True)).values())
    return np.array([1 / rungs[f] / shifts[s] / len(shifts) for f, s in zip(families, sources, strict=True)])
