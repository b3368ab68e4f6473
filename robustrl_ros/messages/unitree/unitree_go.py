"""The Go2's low-level state and command. From unitree_ros2 (BSD-3-Clause)."""

import numpy as np
from numpy.typing import ArrayLike

from robustrl_ros.messages.makers import Package, RobotState, Traits, message_types
from robustrl_ros.messages.unitree.structs import ACCELEROMETER, MOTOR_COMMAND, STATE_SIGNALS, StructCodec

MOTORS = 12  # of the 20 in a message
HEAD, LOW_LEVEL = (0xFE, 0xEF), 0xFF  # with which every command must begin
NO_TARGET, NO_SPEED = np.float32(2.146e9), np.float32(16000)  # each turns its term of the motor's law off

_HEADER = "uint8[2] head, uint8 level_flag, uint8 frame_reserve, uint32[2] sn, uint32[2] version, uint16 bandwidth"
_FIELD_LISTS = {
    "msg/IMUState": "float32[4] quaternion, float32[3] gyroscope, float32[3] accelerometer, float32[3] rpy, "
    "int8 temperature",
    "msg/MotorState": "uint8 mode, float32 q, float32 dq, float32 ddq, float32 tau_est, float32 q_raw, "
    "float32 dq_raw, float32 ddq_raw, int8 temperature, uint32 lost, uint32[2] reserve",
    "msg/MotorCmd": "uint8 mode, float32 q, float32 dq, float32 tau, float32 kp, float32 kd, uint32[3] reserve",
    "msg/BmsState": "uint8 version_high, uint8 version_low, uint8 status, uint8 soc, int32 current, uint16 cycle, "
    "int8[2] bq_ntc, int8[2] mcu_ntc, uint16[15] cell_vol",
    "msg/BmsCmd": "uint8 off, uint8[3] reserve",
    "msg/LowCmd": f"{_HEADER}, MotorCmd[20] motor_cmd, BmsCmd bms_cmd, uint8[40] wireless_remote, uint8[12] led, "
    "uint8[2] fan, uint8 gpio, uint32 reserve, uint32 crc",
    "msg/LowState": f"{_HEADER}, IMUState imu_state, MotorState[20] motor_state, BmsState bms_state, "
    "int16[4] foot_force, int16[4] foot_force_est, uint32 tick, uint8[40] wireless_remote, uint8 bit_flag, "
    "float32 adc_reel, int8 temperature_ntc1, int8 temperature_ntc2, float32 power_v, float32 power_a, "
    "uint16[4] fan_frequency, uint32 reserve, uint32 crc",
}
_TYPES = message_types("unitree_go", _FIELD_LISTS)
LOW_STATE, LOW_CMD = StructCodec(_TYPES, "unitree_go/msg/LowState"), StructCodec(_TYPES, "unitree_go/msg/LowCmd")
_TRAITS = {
    "msg/IMUState": Traits(sensor=True),
    "msg/LowCmd": Traits(checksum=LOW_CMD, command=MOTOR_COMMAND),
    "msg/LowState": Traits(
        checksum=LOW_STATE, state=RobotState("go2", STATE_SIGNALS, "tick", 1_000_000, ACCELEROMETER)
    ),
}
PACKAGE = Package("unitree_go", _FIELD_LISTS, _TRAITS)


def write_command(
    q: ArrayLike = 0, kp: ArrayLike = 0, kd: ArrayLike = 0, dq: ArrayLike = 0, tau: ArrayLike = 0
) -> bytes:
    """The slots without a motor are marked as Unitree's examples mark them."""
    record = np.zeros((), LOW_CMD.dtype)
    record["head"], record["level_flag"], slots = HEAD, LOW_LEVEL, record["motor_cmd"]
    slots["mode"], slots["q"], slots["dq"] = 1, NO_TARGET, NO_SPEED
    motors = slots[:MOTORS]
    motors["q"], motors["dq"], motors["tau"], motors["kp"], motors["kd"] = q, dq, tau, kp, kd
    return LOW_CMD.write(record)
