"""A gripper's action. From control_msgs (BSD-3-Clause)."""

from robustrl_ros.messages.makers import Package

_GRIPPER_STATE = "float64 position, float64 effort, bool stalled, bool reached_goal"
_FIELD_LISTS = {
    "msg/GripperCommand": "float64 position, float64 max_effort",
    "action/GripperCommand": f"GripperCommand command | {_GRIPPER_STATE} | {_GRIPPER_STATE}",
}
PACKAGE = Package("control_msgs", _FIELD_LISTS)
