"""The example's policy for the mug as a ROS node, on a timer, with the hand's own action."""

import sys
from pathlib import Path

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from rclpy.action import ActionClient
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robustrl_ros.drivers.interfaces import provide

provide("control_msgs")
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples" / "mug_on_shelf"))
from control_msgs.action import GripperCommand  # noqa: E402
from mug_policy import act  # noqa: E402

TOPICS = {"tool": "franka_robot_state_broadcaster/current_pose", "mug": "objects/mug", "shelf_top": "objects/shelf_top"}
seen, closed = {}, [0.0]


def on_pose(name):
    return lambda m: seen.update({f"{name}_position": np.array([getattr(m.pose.position, axis) for axis in "xyz"])})


def on_joints(message):
    seen.update(joint_position=np.array(message.position[:7]), gripper_width=[sum(message.position[7:])])


def step():
    if len(seen) == 5 and hand.server_is_ready():
        action = act(seen)
        point = JointTrajectoryPoint(positions=action["joint_target"].tolist())
        arm.publish(JointTrajectory(joint_names=[f"fr3_joint{n}" for n in range(1, 8)], points=[point]))
        if action["gripper"] != closed:
            closed[:], goal = action["gripper"], GripperCommand.Goal()
            goal.command.position, goal.command.max_effort = 0.0 if closed[0] else 0.04, 40.0
            hand.send_goal_async(goal)


rclpy.init()
node = rclpy.create_node("mug")
arm = node.create_publisher(JointTrajectory, "fr3_arm_controller/joint_trajectory", 1)
hand = ActionClient(node, GripperCommand, "franka_gripper/gripper_action")
for name, topic in TOPICS.items():
    node.create_subscription(PoseStamped, topic, on_pose(name), qos_profile_sensor_data)
node.create_subscription(JointState, "joint_states", on_joints, 1)
node.create_timer(1 / 60, step)
rclpy.spin(node)
