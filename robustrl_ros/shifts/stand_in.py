"""Which shifts can act between a stand-in robot and a program that is not ours."""

from __future__ import annotations

from robustrl_ros.shifts.base import Shift
from robustrl_ros.shifts.plant import PlantShift
from robustrl_ros.shifts.spec import ShiftSpec


def why_not_on_stand_in(kind: type[Shift], spec: ShiftSpec, floating: bool) -> str:
    """Empty if it can."""
    parameter = kind.parameter_of(spec) if issubclass(kind, PlantShift) else None
    if spec.mode == "adversarial":
        return "an attack needs the policy, which is in your stack"
    if spec.channel in ("image", "language"):
        return "it changes no image or instruction, and takes `channel: scene`"
    if spec.channel in ("reward", "cost") or spec.param == "reward_delay":
        return "it has no learner"
    if parameter == "extra_substeps":
        return "your stack sets the control period"
    if floating and parameter in ("start_state", "start_offset"):
        return "the robot starts from its hoist, in the pose that your stack gives it"
    if parameter is None and spec.param == "gripper":
        return "the hand takes goals, and no stream of commands"
    return ""
