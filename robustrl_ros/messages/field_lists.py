"""The drivers' interface types, as far as the bridges and stand-ins use them. DDS matches them by name and layout.

From unitree_ros2 (BSD-3-Clause), franka_ros2 and ros2_control (Apache-2.0), and control_msgs (BSD-3-Clause).
A comma ends a field, and a bar ends the goal, request or result.
"""

_GRIPPER_OUTCOME = "bool success, string error | float64 current_width"
_GRIPPER_STATE = "float64 position, float64 effort, bool stalled, bool reached_goal"

FIELD_LISTS = {
    "unitree_hg": {
        "msg/IMUState": "float32[4] quaternion, float32[3] gyroscope, float32[3] accelerometer, float32[3] rpy, "
        "int16 temperature",
        "msg/MotorState": "uint8 mode, float32 q, float32 dq, float32 ddq, float32 tau_est, int16[2] temperature, "
        "float32 vol, uint32[2] sensor, uint32 motorstate, uint32[4] reserve",
        "msg/MotorCmd": "uint8 mode, float32 q, float32 dq, float32 tau, float32 kp, float32 kd, uint32 reserve",
        "msg/LowCmd": "uint8 mode_pr, uint8 mode_machine, MotorCmd[35] motor_cmd, uint32[4] reserve, uint32 crc",
        "msg/LowState": "uint32[2] version, uint8 mode_pr, uint8 mode_machine, uint32 tick, IMUState imu_state, "
        "MotorState[35] motor_state, uint8[40] wireless_remote, uint32[4] reserve, uint32 crc",
    },
    "unitree_api": {
        "msg/RequestIdentity": "int64 id, int64 api_id",
        "msg/RequestLease": "int64 id",
        "msg/RequestPolicy": "int32 priority, bool noreply",
        "msg/RequestHeader": "RequestIdentity identity, RequestLease lease, RequestPolicy policy",
        "msg/Request": "RequestHeader header, string parameter, uint8[] binary",
        "msg/ResponseStatus": "int32 code",
        "msg/ResponseHeader": "RequestIdentity identity, ResponseStatus status",
        "msg/Response": "ResponseHeader header, string data, int8[] binary",
    },
    "control_msgs": {
        "msg/GripperCommand": "float64 position, float64 max_effort",
        "action/GripperCommand": f"GripperCommand command | {_GRIPPER_STATE} | {_GRIPPER_STATE}",
    },
    "franka_msgs": {
        "msg/GraspEpsilon": "float64 inner 0.005, float64 outer 0.005",
        "action/Move": f"float64 width, float64 speed | {_GRIPPER_OUTCOME}",
        "action/Grasp": f"float64 width, GraspEpsilon epsilon, float64 speed, float64 force | {_GRIPPER_OUTCOME}",
        "action/Homing": f"| {_GRIPPER_OUTCOME}",
        "action/ErrorRecovery": "| |",
        "srv/SetForceTorqueCollisionBehavior": "float64[7] lower_torque_thresholds_nominal, "
        "float64[7] upper_torque_thresholds_nominal, float64[6] lower_force_thresholds_nominal, "
        "float64[6] upper_force_thresholds_nominal | bool success, string error",
    },
    "controller_manager_msgs": {  # Kilted's; on Humble, SwitchController has other fields
        "srv/SwitchController": "string[] activate_controllers, string[] deactivate_controllers, int32 strictness, "
        "int32 BEST_EFFORT=1, int32 STRICT=2, int32 AUTO=3, int32 FORCE_AUTO=4, bool activate_asap, "
        "builtin_interfaces/Duration timeout | bool ok, string message",
        "srv/SetHardwareComponentState": "string name, lifecycle_msgs/State target_state "
        "| bool ok, lifecycle_msgs/State state",
    },
}
