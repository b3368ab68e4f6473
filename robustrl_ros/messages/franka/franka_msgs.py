"""The Franka's hand, error recovery and collision thresholds. From franka_ros2 (Apache-2.0)."""

from robustrl_ros.messages.makers import Package

_GRIPPER_OUTCOME = "bool success, string error | float64 current_width"
_FIELD_LISTS = {
    "msg/GraspEpsilon": "float64 inner 0.005, float64 outer 0.005",
    "action/Move": f"float64 width, float64 speed | {_GRIPPER_OUTCOME}",
    "action/Grasp": f"float64 width, GraspEpsilon epsilon, float64 speed, float64 force | {_GRIPPER_OUTCOME}",
    "action/Homing": f"| {_GRIPPER_OUTCOME}",
    "action/ErrorRecovery": "| |",
    "srv/SetForceTorqueCollisionBehavior": "float64[7] lower_torque_thresholds_nominal, "
    "float64[7] upper_torque_thresholds_nominal, float64[6] lower_force_thresholds_nominal, "
    "float64[6] upper_force_thresholds_nominal | bool success, string error",
}
PACKAGE = Package("franka_msgs", _FIELD_LISTS)
