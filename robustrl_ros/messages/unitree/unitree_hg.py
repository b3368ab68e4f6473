"""The G1's low-level state and command. From unitree_ros2 (BSD-3-Clause)."""

import numpy as np
from numpy.typing import ArrayLike

from robustrl_ros.messages.makers import Package, RobotState, Traits, Variants, message_types
from robustrl_ros.messages.unitree.structs import ACCELEROMETER, MOTOR_COMMAND, STATE_SIGNALS, StructCodec

MOTORS = 29  # of the 35 in a message. A G1 with fewer joints leaves gaps
MACHINES = {"g1": (5, 2, 11, 13, 15), "g1_locked_waist": (6, 3, 12, 14, 16), "g1_23dof": (4, 1, 10)}
"""The `mode_machine` of each, by Unitree's g1_description. The first is the one that we model."""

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
_TYPES = message_types("unitree_hg", _FIELD_LISTS)
LOW_STATE, LOW_CMD = StructCodec(_TYPES, "unitree_hg/msg/LowState"), StructCodec(_TYPES, "unitree_hg/msg/LowCmd")
_VARIANTS = Variants("mode_machine", {number: robot for robot, numbers in MACHINES.items() for number in numbers})
_STATE = RobotState("g1", STATE_SIGNALS, "tick", 1_000_000, ACCELEROMETER, _VARIANTS)
_TRAITS = {
    "msg/IMUState": Traits(sensor=True),
    "msg/LowCmd": Traits(checksum=LOW_CMD, command=MOTOR_COMMAND),
    "msg/LowState": Traits(checksum=LOW_STATE, state=_STATE),  # no mere sensor, because it carries the stop button
}
PACKAGE = Package("unitree_hg", _FIELD_LISTS, _TRAITS)


def write_command(
    mode_machine: int, q: ArrayLike = 0, kp: ArrayLike = 0, kd: ArrayLike = 0, dq: ArrayLike = 0, tau: ArrayLike = 0,
    slots: np.ndarray | slice = slice(MOTORS),
) -> bytes:  # fmt: skip
    """Enables the motors in `slots`, with ankles and waist as pitch and roll."""
    record = np.zeros((), LOW_CMD.dtype)
    record["mode_machine"] = mode_machine
    for field, values in {"mode": 1, "q": q, "dq": dq, "tau": tau, "kp": kp, "kd": kd}.items():
        record["motor_cmd"][field][slots] = values
    return LOW_CMD.write(record)
