"""Whether a walking robot follows its velocity command."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.state import State

SMOOTHING = 0.5  # s, the time constant that takes out the sway of a gait
TOLERANCE = np.array([0.18, 0.18, 0.2])  # m/s forward and leftward, and rad/s
SHARE = 1 / 3  # of a command: the tolerance where that is more, and the least of it that must be achieved
MOVING = 0.15  # m/s or rad/s. A smaller command may be answered by standing
TWISTING = 0.6  # rad/s of yaw rate error in either direction, which smoothing would cancel
SHOVED = 1.5  # the most that shoves widen the tolerance by, since they may leave the robot in another gait
START, LAPSE, RECOVERY = 1.0, 3.0, 4.0  # s to get going; of not following; at most, after a shove or a new command
GRACE = 10.0  # s for each m/s of a shove, and each m/s or rad/s of a change of command
_GROUPS = np.array([[1.0, 0], [1, 0], [0, 1]])  # sums over the horizontal velocity, and over the yaw rate


def begin(state: State, command: np.ndarray) -> None:
    count, zero = len(command), np.zeros(len(command))
    state.update(error=np.zeros((count, 3)), command=command, lost=zero > 0, following=zero > 0, leeway=zero + 1)
    state.update(dict.fromkeys(("twisting", "time", "followed_at", "excused_until", "shaken_until", "on", "off"), zero))
    state.update(dict.fromkeys(("moving", "asked", "achieved"), np.zeros((count, 2))))


def _speeds(command: np.ndarray, error: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The speed and the yaw rate that are asked for, and how much of each is achieved in that direction."""
    asked = np.sqrt(command**2 @ _GROUPS)
    return asked, (command * (command + error)) @ _GROUPS / np.maximum(asked, 1e-9)


def _is_following(state: State, command: np.ndarray) -> np.ndarray:
    error, tolerance = state["error"], np.maximum(TOLERANCE, SHARE * np.abs(command)) * state["leeway"][:, None]
    filled = -np.expm1(-np.maximum(state["time"], 1e-9) / SMOOTHING)  # the filter starts from no error
    asked, achieved = _speeds(command, error / filled[:, None])
    moves = ((asked < MOVING) | (achieved >= SHARE * asked)).all(axis=1)
    following: np.ndarray = moves & (np.abs(error) <= tolerance).all(axis=1) & (state["twisting"] <= TWISTING)
    return following


def _extended(until: np.ndarray, now: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.where(size > 0, np.minimum(np.maximum(until, now) + GRACE * size, now + RECOVERY), until)


def tally(state: State, error: np.ndarray, command: np.ndarray, shove: np.ndarray, dt: np.ndarray) -> None:
    """Take in a step. `error` is against the command of the frame before, `command` is the next, and `shove` in m/s.

    Only a robot that was following can recover, so nothing excuses one that stands still.
    """
    weight, answered = -np.expm1(-dt / SMOOTHING), state["command"]
    now = state["time"] = state["time"] + dt
    state["error"] = state["error"] + weight[:, None] * (error - state["error"])
    state["twisting"] = state["twisting"] + weight * (np.abs(error[:, 2]) - state["twisting"])
    recovering = (now <= state["excused_until"]) & (now - state["followed_at"] <= RECOVERY)
    excusable = state["following"] | recovering
    shove, change = shove * excusable, np.linalg.norm(command - answered, axis=1) * excusable
    until = state["excused_until"] = _extended(state["excused_until"], now, shove + change)
    state["shaken_until"] = _extended(state["shaken_until"], now, shove)
    state["leeway"] = np.minimum(state["leeway"] + 2 * shove, SHOVED)
    following = state["following"] = _is_following(state, answered)
    state["followed_at"] = np.where(following, now, state["followed_at"])
    state["lost"] = state["lost"] | (now > np.maximum(state["followed_at"] + LAPSE, until))
    judged = dt * (now > START + 1e-9)
    state["on"] = state["on"] + judged * following
    state["off"] = state["off"] + judged * (~following & (now > until))
    asked, achieved = _speeds(answered, error)
    moving = (dt * (following | (now > state["shaken_until"])))[:, None] * (asked >= MOVING)
    for name, speed in (("moving", 1), ("asked", asked), ("achieved", achieved)):
        state[name] = state[name] + moving * speed
    state["command"] = command


def followed(state: State) -> np.ndarray:
    """1 or 0, and NaN where the velocity was not known."""
    moving, asked, achieved = state["moving"], state["asked"], state["achieved"]
    most = asked + SHOVED * np.maximum(TOLERANCE[1:] * moving, SHARE * asked)
    progressed = ((moving <= START + 1e-9) | ((achieved >= SHARE * asked) & (achieved <= most))).all(axis=1)
    seen = (state["on"] > 0) | (state["time"] <= START + 1e-9)
    verdict = progressed & seen & ~state["lost"] & (state["off"] <= state["on"])
    return np.where(np.isnan(state["error"]).any(axis=1), np.nan, verdict)
