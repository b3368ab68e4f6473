"""A ROS node that walks a G1 on `lowstate` and `lowcmd`. It answers each state, and waits for start and then A."""

from pathlib import Path

import numpy as np
import onnxruntime
import rclpy
import yaml

from robustrl_ros.core import rotations
from robustrl_ros.drivers.interfaces import provide
from robustrl_ros.messages.unitree import unitree_hg
from robustrl_ros.messages.unitree.remote import Remote

provide("unitree_hg")
from unitree_hg.msg import LowCmd, LowState  # noqa: E402

POLICY = Path(__file__).resolve().parents[2] / "config" / "policies" / "g1_walk"
card = yaml.safe_load((POLICY / "card.yaml").read_text())
pose, kp, kd = (np.array(card[key]) for key in ("default_pose", "kp", "kd"))
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
network = onnxruntime.InferenceSession(POLICY / "policy.onnx", options)
pressed, history, action = set(), [], np.zeros(29)


def answer(data):
    state = unitree_hg.LOW_STATE.read(data)
    motors, imu, remote = state["motor_state"][:29], state["imu_state"], Remote.read(state["wireless_remote"])
    pressed.update(remote.buttons)
    if {"start", "a"} <= pressed:
        down = rotations.down(imu["quaternion"][None].astype(float))[0]
        terms = [imu["gyroscope"], down, motors["q"] - pose, motors["dq"], action.copy()]
        history[:] = [*history[1:], terms] if history else [terms] * 5
        spin, gravity, *joints = (np.concatenate(term) for term in zip(*history, strict=True))
        seen = np.concatenate([spin, gravity, [remote.ly, -remote.lx, -remote.rx], *joints], dtype=np.float32)
        action[:] = network.run(None, {"observation": seen[None]})[0][0]
    target = pose + card["action"]["scale"] * action
    commands.publish(unitree_hg.write_command(int(state["mode_machine"]), q=target, kp=kp * bool(pressed), kd=kd))


rclpy.init()
node = rclpy.create_node("walker")
commands = node.create_publisher(LowCmd, "lowcmd", 1)
node.create_subscription(LowState, "lowstate", answer, 1, raw=True)
rclpy.spin(node)
