"""The cause of a failed episode, as the columns of its row."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from robustrl_ros.core.interface import Interface
from robustrl_ros.diagnosis.arm import ArmRules
from robustrl_ros.diagnosis.evidence import Evidence, bad_input
from robustrl_ros.diagnosis.legged import LeggedRules
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.tasks.base import Scoring, Task

CAUSE_COLUMNS = ("cause", "cause_detail", "cause_time")


def failed(row: Mapping[str, Any]) -> bool:
    """Where a task has no success, to fall is to fail."""
    return bool(row.get("upright") == 0 if row.get("success") is None else row["success"] == 0)


class Diagnoser:
    def __init__(self, task: Scoring, interface: Interface, own_gains: bool = False) -> None:
        """With `own_gains`, the policy may not use the interface's, so only a nominal episode shows its torques."""
        self.interface = interface
        self._rules: Callable[[Trace, Trace | None, bool], Evidence] = self._without_a_robot
        if isinstance(task, Task):
            self._rules = (LeggedRules if task.robot.floating else ArmRules)(task, interface, own_gains)

    def _without_a_robot(self, trace: Trace, nominal: Trace | None, fell: bool) -> Evidence:
        return (nominal and bad_input(trace, nominal, self.interface)) or Evidence("unknown", 0)

    def evidence(self, row: Mapping[str, Any], trace: Trace, nominal: Trace | None) -> Evidence:
        """`nominal` is of an episode with no shift that did not fail, if there is one."""
        if len(trace) < 3:
            return Evidence("unknown", 0)
        fell = row["upright"] == 0 if "upright" in row else False
        return self._rules(trace, nominal, fell)

    def columns(self, row: Mapping[str, Any], trace: Trace, nominal: Trace | None) -> dict[str, Any]:
        return self.as_columns(self.evidence(row, trace, nominal), trace)

    @staticmethod
    def as_columns(found: Evidence, trace: Trace) -> dict[str, Any]:
        timed = found.cause not in ("unknown", "lost_reference") or found.detail
        began = round(trace.time(found.row), 3) if timed else None
        return dict(zip(CAUSE_COLUMNS, (found.cause, found.detail, began), strict=True))
