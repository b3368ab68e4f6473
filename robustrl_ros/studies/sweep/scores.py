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
_GOAL_AFTER_GOAL = {"reset_target": True}
# These tasks' arguments change what a return means, so each range holds for one time limit and one set of arguments.
_PUBLISHED_FOR: list[tuple[str, int, dict[str, Any], tuple[float, float]]] = [
    ("AdroitHandDoor", 200, {}, (-56.51, 2880.57)),
    ("FetchReachDense", 50, {}, (-8.42, 0.0)),
    ("PointMaze_UMaze", 300, _GOAL_AFTER_GOAL, (0.23, 5.5)),
    ("PointMaze_Open", 300, _GOAL_AFTER_GOAL, (0.0, 3.28)),
    ("CarRacing", 1000, {}, (-30.44, 900.0)),
    ("CarRacing", 1000, {"continuous": False}, (-30.44, 900.0)),
]


def _published(task: Any) -> tuple[float, float] | None:
    name = getattr(task, "name", "")
    fitting = (ends for own, steps, kwargs, ends in _PUBLISHED_FOR if own == name and task.is_made_with(steps, kwargs))
    return _PUBLISHED.get(name) or next(fitting, None)


def known_range(plan: Plan) -> Json | None:
    """Rmin and Rmax, where they need no measuring."""
    if ends := _published(plan.task):
        return {"low": ends[0], "high": ends[1], "from": "RobustRLlib"}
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
