"""The watchdog on commands, which the gate and the bridge each keep. It runs on the steady clock."""

from __future__ import annotations

import time
from collections.abc import Sequence

from robustrl_ros.robots.limits import Limits
from robustrl_ros.safety.caps import makes_gaps
from robustrl_ros.shifts.base import Shift

CHECK_PERIOD = 0.02  # s between checks of a watchdog, at most
FIRST_ANSWER = 1.0  # s that a policy may take to warm up, while the robot still holds its pose


class CommandWatchdog:
    """For one trial. The gaps that its shifts make on purpose are allowed for, and no others."""

    def __init__(self, limits: Limits, dt: float, shifts: Sequence[Shift], continues: bool) -> None:
        """`dt` is the control period. A trial that `continues` the last gives the policy no time to warm up."""
        self.usual = max(limits.watchdog, 3 * dt)
        self._later = self.usual + limits.injected_gap * any(map(makes_gaps, shifts))
        sides = {"obs_delay" if shift.edge == "observation" else "action_delay" for shift in shifts if shift.delays}
        delay = sum(limits.caps[side] for side in sides)  # since a severity can be set anew, up to its cap
        self._allowed, self._since = self._later + delay + FIRST_ANSWER * (not continues), time.monotonic()

    def hear(self) -> None:
        self._allowed, self._since = self._later, time.monotonic()

    def overdue(self, seconds: float) -> str:
        """Commands that queue behind a slow node keep coming, so their age is watched too, less any injected delay."""
        return f"a command came {1e3 * seconds:.0f} ms late (`watchdog`)" if seconds > self.usual else ""

    def exhausted(self, who: str) -> str:
        silence = time.monotonic() - self._since
        return (
            f"no command has reached {who} for {1e3 * silence:.0f} ms (`watchdog`)" if silence > self._allowed else ""
        )
