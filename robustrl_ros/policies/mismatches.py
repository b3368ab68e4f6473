"""How recorded columns differ from the ones that a card gives. Arrays are (steps, columns)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.errors import MAX_NAMED, some

# Exports round to three digits, and trainers compute in single precision.
ABSOLUTE, RELATIVE = 1e-3, 0.01


def agree(ours: np.ndarray, theirs: np.ndarray, slack: float = 1.0) -> np.ndarray:
    """For each column. The tolerance follows how far it moves, so that a large offset hides nothing."""
    return np.abs(ours - theirs).max(axis=0) <= slack * (ABSOLUTE + RELATIVE * np.ptp(ours, axis=0))


def unrevealing(ours: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The columns in which a mistake would not show: next to zero, or the twin of another in `others`."""
    twins = [agree(column[:, None], others, slack=2).sum() > 1 for column in ours.T]
    return np.array(twins) | agree(ours, np.zeros_like(ours), slack=3)


def explain(ours: np.ndarray, theirs: np.ndarray, labels: Sequence[str], pose: np.ndarray | None = None) -> list[str]:
    """A phrase for each way in which columns differ. `pose` is the default pose, where the columns are joint angles."""
    moved, kinds = [], dict[str, list[str]]()
    for index in np.flatnonzero(~agree(ours, theirs) & ~np.isnan(ours + theirs).any(axis=0)).tolist():
        x, y = ours[:, index], theirs[:, index]
        if len(found := _sources(ours, y, pose, index)):
            moved.append(f"{labels[found[0]]} where the card has {labels[index]}")
        else:
            kinds.setdefault(_how(x, y, 0.0 if pose is None else pose[index]), []).append(labels[index])
    phrases = [f"the order differs: the trainer has {some(moved)}"] if moved else []
    phrases += [f"for {some(names, len(labels))}, {how}" for how, names in kinds.items()]
    return phrases[:MAX_NAMED] + [f"and {len(phrases) - MAX_NAMED} more differences"] * (len(phrases) > MAX_NAMED)


def _sources(ours: np.ndarray, y: np.ndarray, pose: np.ndarray | None, index: int) -> np.ndarray:
    """The other columns that `y` really is. A card with its joints misnamed has their default poses wrong too."""
    found = agree(ours, y[:, None])
    if pose is not None and not found.any() and np.ptp(y) > 10 * ABSOLUTE:
        found = agree(ours - ours.mean(axis=0), (y - y.mean())[:, None])
    return np.flatnonzero(found) if not found[index] else np.array([], dtype=int)


def _how(x: np.ndarray, y: np.ndarray, pose: float) -> str:
    if agree(-x, y):
        return "the trainer has the opposite sign"
    if pose and agree(x + pose, y):
        return "the trainer's value is greater by the default pose"
    if pose and agree(x - pose, y):
        return "the trainer's value is less by the default pose"
    slope = x @ y / (x @ x) if x.any() else 0.0
    if not y.any():
        return "the trainer has zero"
    if agree(slope * x, y):
        return f"the trainer's scale is {slope:.3g} times the card's"
    if agree(x + np.mean(y - x), y):
        return f"the trainer's value differs by a constant {np.mean(y - x):+.3g}"
    if np.ptp(y) and agree(np.clip(x, y.min(), y.max()), y):
        return "the trainer clips it and the card does not"
    if np.ptp(x) and agree(x, np.clip(y, x.min(), x.max())):
        return "the card clips it and the trainer does not"
    if np.ptp(x) and np.ptp(y):
        slope, offset = np.polyfit(x, y, 1)
        if agree(slope * x + offset, y):
            return f"the trainer's scale is {slope:.3g} times the card's"
        if np.corrcoef(x, y)[0, 1] > 0.8:
            return "the trainer's value is close but not equal; record with observation noise and delays off"
    return "the trainer's value is something else"
