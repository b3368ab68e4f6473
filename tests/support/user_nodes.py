"""Programs of a user's, for `--node`. The first argument says how the example that reaches for a goal misbehaves."""

import os
import subprocess
import sys
import time
from pathlib import Path

import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples" / "nodes"))
import numpy as np
from reach_node import JOINTS, control

HOW = set(sys.argv[1:])


def log(*words):
    with Path("node.log").open("a") as file:
        print(*words, file=file)


class Reach(Node):
    def __init__(self):
        super().__init__("reach")
        self.goal, self.answers, self.clock = None, 0, None
        topic = "joint_trajectory" if "elsewhere" in HOW else "fr3_arm_controller/joint_trajectory"
        self.commands = self.create_publisher(JointTrajectory, topic, qos_profile_sensor_data if "lossy" in HOW else 1)
        hear = (states := []).append if "timer" in HOW else self.on_state
        self.create_subscription(JointState, "joint_states", hear, 1)  # first, so rclpy would serve it first
        if "timer" in HOW:
            self.create_timer(0.05, lambda: states and self.on_state(states[-1]))
        self.create_subscription(PoseStamped, "objects/goal", self.on_goal, 1)
        if "tool" in HOW:
            qos = 1 if "reliable" in HOW else qos_profile_sensor_data
            self.create_subscription(PoseStamped, "franka_robot_state_broadcaster/current_pose", self.on_tool, qos)
        if "log" in HOW:
            self.create_subscription(Clock, "clock", lambda message: setattr(self, "clock", message.clock), 1)
        if "tf" in HOW:
            from robustrl_ros.nodes.tf_message import tf_message_type

            self.create_subscription(tf_message_type(), "/tf", lambda _: None, 1, raw=True)
        if "resets" in HOW:
            self.create_service(Trigger, "~/reset", self.on_reset)
        log("start", os.getpid(), os.environ["ROS_DOMAIN_ID"])

    def on_reset(self, request, response):
        log("reset")
        response.success = True
        return response

    def on_tool(self, message):
        self.tool = message.header.stamp

    def on_goal(self, message):
        self.goal = np.array([message.pose.position.x, message.pose.position.y, message.pose.position.z])

    def on_state(self, message):
        if self.goal is None or "mute" in HOW or ("tires" in HOW and self.answers > 20):
            return
        self.answers += 1
        if "dies" in HOW and self.answers > 10:
            raise ArithmeticError("the solver diverged")
        if "stalls" in HOW and self.answers == 20 and not Path("stalled").exists() and starts() > 1:
            Path("stalled").touch()
            harness = int(os.environ["HARNESS_PID"])
            subprocess.Popen(["bash", "-c", f"kill -STOP {harness}; sleep 0.2; kill -CONT {harness}"])
        if "slow" in HOW:
            time.sleep(0.03 * (self.answers % 7 == 0))
        if "log" in HOW and self.clock:
            log("state", message.position[0], self.tool == message.header.stamp == self.clock)
        point = JointTrajectoryPoint(positions=control(np.array(message.position[:7]), self.goal).tolist())
        names = ["joint1", *JOINTS[1:]] if "misnamed" in HOW else JOINTS
        self.commands.publish(JointTrajectory(joint_names=names, points=[point]))


def starts():
    return Path("node.log").read_text().count("start")


if "children" in HOW:  # one that leaves its session, outlives its parent, and ignores Ctrl-C
    subprocess.Popen(["bash", "-c", "trap '' INT; sleep 600 & echo child $! >> node.log"], start_new_session=True)
rclpy.init()
rclpy.spin(Reach())
