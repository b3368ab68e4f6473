"""A team's own Go2 node, which only gets the robot up and keeps it standing."""

import numpy as np
import rclpy

from robustrl_ros.drivers.interfaces import provide
from robustrl_ros.messages.unitree import unitree_go

provide("unitree_go")
from unitree_go.msg import LowCmd, LowState  # noqa: E402


def answer(data):
    angles = unitree_go.LOW_STATE.read(data)["motor_state"]["q"][:12]
    target = angles + np.clip(np.tile([0, 0.8, -1.5], 4) - angles, -0.3, 0.3)
    commands.publish(unitree_go.write_command(target, kp=60, kd=5))


rclpy.init()
node = rclpy.create_node("stander")
commands = node.create_publisher(LowCmd, "lowcmd", 1)
node.create_subscription(LowState, "lowstate", answer, 1, raw=True)
rclpy.spin(node)
