"""The G1's low-level state and command. From unitree_ros2 (BSD-3-Clause)."""

from robustrl_ros.messages.makers import Package, RobotState, Traits, message_types
from robustrl_ros.messages.unitree.structs import StructCodec

_FIELD_LISTS = {
    "msg/IMUState": "float32[4] quaternion, float32[3] gyroscope, float32[3] accelerometer, float32[3] rpy, "
    "int16 temperature",
    "msg/MotorState": "uint8 mode, float32 q, float32 dq, float32 ddq, float32 tau_est, int16[2] temperature, "
    "float32 vol, uint32[2] sensor, uint32 motorstate, uint32[4] reserve",
    "msg/MotorCmd": "uint8 mode, float32 q, float32 dq, float32 tau, float32 kp, float32 kd, uint32 reserve",
    "msg/LowCmd": "uint8 mode_pr, uint8 mode_machine, MotorCmd[35] motor_cmd, uint32[4] reserve, uint32 crc",
    "msg/LowState": "uint32[2] version, uint8 mode_pr, uint8 mode_machine, uint32 tick, IMUState imu_state, "
    "MotorState[35] motor_state, uint8[40] wireless_remote, uint32[4] reserve, uint32 crc",
}
_SIGNALS = {
    "joint_position": "motor_state.q", "joint_velocity": "motor_state.dq",
    "orientation": "imu_state.quaternion", "angular_velocity": "imu_state.gyroscope",  # the quaternion is w, x, y, z
}  # fmt: skip
_TYPES = message_types("unitree_hg", _FIELD_LISTS)
LOW_STATE, LOW_CMD = StructCodec(_TYPES, "unitree_hg/msg/LowState"), StructCodec(_TYPES, "unitree_hg/msg/LowCmd")
_TRAITS = {
    "msg/IMUState": Traits(sensor=True),
    "msg/LowCmd": Traits(checksum=LOW_CMD),
    # It is no mere sensor, because it carries the stop button.
    "msg/LowState": Traits(checksum=LOW_STATE, state=RobotState("g1", _SIGNALS, "tick", 1_000_000)),
}
PACKAGE = Package("unitree_hg", _FIELD_LISTS, _TRAITS)
