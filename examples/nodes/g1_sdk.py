"""Walks a G1 with the bundled `g1_walk` network, through Unitree's Python SDK. It imports nothing of robustrl_ros.

    python g1_sdk.py INTERFACE DOMAIN

On the remote, start moves the robot to its pose, A hands it to the network, and the sticks steer.
"""

import struct
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import yaml
from unitree_sdk2py.core.channel import ChannelFactoryInitialize, ChannelPublisher, ChannelSubscriber
from unitree_sdk2py.idl.default import unitree_hg_msg_dds__LowCmd_
from unitree_sdk2py.idl.unitree_hg.msg.dds_ import LowCmd_, LowState_
from unitree_sdk2py.utils.crc import CRC

POLICY = Path(__file__).resolve().parents[2] / "config" / "policies" / "g1_walk"
START, A = 1 << 2, 1 << 8  # among the remote's buttons
HISTORY, JOINTS = 5, 29

card = yaml.safe_load((POLICY / "card.yaml").read_text())
pose, period = np.array(card["default_pose"]), 1 / card["rate"]
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
network = onnxruntime.InferenceSession(POLICY / "policy.onnx", options)

ChannelFactoryInitialize(int(sys.argv[2]), sys.argv[1])
commands, states = ChannelPublisher("rt/lowcmd", LowCmd_), ChannelSubscriber("rt/lowstate", LowState_)
commands.Init()
states.Init()
command, checksum, due = unitree_hg_msg_dds__LowCmd_(), CRC(), time.monotonic()


def sense():
    """Once a control period: the newest state, its joint angles, the remote's buttons, and the velocity asked for."""
    global due
    time.sleep(max(due - time.monotonic(), 0))
    state, due = states.Read(), max(due + period, time.monotonic())
    buttons, lx, rx, ly = struct.unpack("<2xHff8xf16x", bytes(state.wireless_remote))
    return state, np.array([motor.q for motor in state.motor_state[:JOINTS]]), buttons, [ly, -lx, -rx]


def send(state, targets, stiff=True):
    command.mode_machine = state.mode_machine
    for motor, target, kp, kd in zip(command.motor_cmd, targets, card["kp"], card["kd"], strict=False):
        motor.mode, motor.q, motor.kp, motor.kd = 1, float(target), kp * stiff, kd
    command.crc = checksum.Crc(command)
    commands.Write(command)


buttons = 0
while not buttons & START:
    state, hanging, buttons, _ = sense()
    send(state, hanging, stiff=False)
share = 0.0
while not buttons & A:
    state, _, buttons, _ = sense()
    share = min(share + period, 1)
    send(state, hanging + share * (pose - hanging))
action, history = np.zeros(JOINTS), []
while True:
    state, angles, _, velocity = sense()
    w, x, y, z = state.imu_state.quaternion
    down = [2 * (w * y - x * z), -2 * (w * x + y * z), 2 * (x * x + y * y) - 1]
    terms = [state.imu_state.gyroscope, down, angles - pose, [motor.dq for motor in state.motor_state[:JOINTS]], action]
    history = [*history[1:], terms] if history else [terms] * HISTORY
    spin, gravity, *joints = (np.concatenate(term) for term in zip(*history, strict=True))
    observation = np.concatenate([spin, gravity, velocity, *joints], dtype=np.float32)
    action = network.run(None, {network.get_inputs()[0].name: observation[None]})[0][0]
    send(state, pose + card["action"]["scale"] * action)
