"""A program for `--node` that commands the Franka as MoveIt does: with one goal, once it has heard the joints."""

import rclpy
from builtin_interfaces.msg import Duration
from rclpy.action import ActionClient
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robustrl_ros.drivers.interfaces import provide

provide("control_msgs")

from control_msgs.action import FollowJointTrajectory  # noqa: E402


def on_state(state):
    if not sent and client.server_is_ready():
        point = JointTrajectoryPoint(positions=[0.2, *state.position[1:7]], time_from_start=Duration(nanosec=4 * 10**8))
        trajectory = JointTrajectory(joint_names=state.name[:7], points=[point])
        sent.append(client.send_goal_async(FollowJointTrajectory.Goal(trajectory=trajectory)))


rclpy.init()
node, sent = rclpy.create_node("planner"), []
client = ActionClient(node, FollowJointTrajectory, "fr3_arm_controller/follow_joint_trajectory")
node.create_subscription(JointState, "joint_states", on_state, 1)
rclpy.spin(node)
