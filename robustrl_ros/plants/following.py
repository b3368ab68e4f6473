"""Whether a walking robot follows its velocity command."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.state import State

SMOOTHING = 0.5  # s, the time constant that takes out the sway of a gait
TOLERANCE = np.array([0.18, 0.18, 0.2])  # m/s forward and leftward, and rad/s
SHARE = 1 / 3  # of a command: the tolerance where that is more, and the least of it that must be achieved
MOVING = 0.15  # m/s or rad/s. A smaller command may be answered by standing
TWISTING = 0.6  # rad/s of yaw rate error in either direction, which smoothing would cancel
SHOVED = 1.5  # what the tolerance is multiplied by after a shove, which may leave the robot in another gait
START, LAPSE, RECOVERY = 1.0, 3.0, 4.0  # s to get going; of not following, or to take up a new command; after a shove


def _is_following(state: State, command: np.ndarray) -> np.ndarray:
    error, tolerance = state["error"], np.maximum(TOLERANCE, SHARE * np.abs(command)) * state["leeway"][:, None]
    near = (np.abs(error) <= tolerance).all(axis=1)
    for axes in (slice(0, 2), slice(2, 3)):
        asked, achieved = ((x[:, axes] * command[:, axes]).sum(axis=1) for x in (command, command + error))
        near &= (asked < MOVING**2) | (achieved >= SHARE * asked)
    following: np.ndarray = near & (state["twisting"] <= TWISTING)
    return following


def begin(state: State, command: np.ndarray) -> None:
    zero = np.zeros(len(command))
    state.update(error=np.zeros((len(command), 3)), command=command, lost=zero > 0, following=zero > 0, leeway=zero + 1)
    state.update(dict.fromkeys(("twisting", "time", "followed_at", "excused_until", "on", "off"), zero))


def tally(state: State, error: np.ndarray, command: np.ndarray, shoved: np.ndarray, dt: np.ndarray) -> None:
    """Take in a step. `error` is against the command of the frame before, and `command` is the next.

    Only a robot that was following can recover, so a shove excuses none that stands still.
    """
    weight, answered = 1 - np.exp(-dt / SMOOTHING), state["command"]
    now = state["time"] = state["time"] + dt
    state["error"] = state["error"] + weight[:, None] * (error - state["error"])
    state["twisting"] = state["twisting"] + weight * (np.abs(error[:, 2]) - state["twisting"])
    recovering = (now <= state["excused_until"]) & (now - state["followed_at"] <= RECOVERY)
    grace = np.where(shoved, RECOVERY, LAPSE * (command != answered).any(axis=1)) * (state["following"] | recovering)
    until = state["excused_until"] = np.maximum(state["excused_until"], (now + grace) * (grace > 0))
    state["leeway"] = np.where(grace == RECOVERY, SHOVED, state["leeway"])
    following = state["following"] = _is_following(state, answered)
    state["followed_at"] = np.where(following, now, state["followed_at"])
    state["lost"] = state["lost"] | (now > np.maximum(state["followed_at"] + LAPSE, until))
    judged = dt * (now > START + 1e-9)
    state["on"] = state["on"] + judged * following
    state["off"] = state["off"] + judged * (~following & (now > until))
    state["command"] = command


def followed(state: State) -> np.ndarray:
    """1 or 0, and NaN where the velocity was not known."""
    verdict = ~state["lost"] & (state["off"] <= state["on"])
    return np.where(np.isnan(state["error"]).any(axis=1), np.nan, verdict)
