"""The controller manager's services. From ros2_control (Apache-2.0) for Kilted; Humble's SwitchController differs."""

from robustrl_ros.messages.makers import Package

_FIELD_LISTS = {
    "srv/SwitchController": "string[] activate_controllers, string[] deactivate_controllers, int32 strictness, "
    "int32 BEST_EFFORT=1, int32 STRICT=2, int32 AUTO=3, int32 FORCE_AUTO=4, bool activate_asap, "
    "builtin_interfaces/Duration timeout | bool ok, string message",
    "srv/SetHardwareComponentState": "string name, lifecycle_msgs/State target_state "
    "| bool ok, lifecycle_msgs/State state",
}
PACKAGE = Package("controller_manager_msgs", _FIELD_LISTS)
