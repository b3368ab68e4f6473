"""An ordinary ROS 2 node that brings a Franka's tool to a goal. It imports nothing of robustrl_ros.

robustrl run examples/nodes/reach.yaml --node "python examples/nodes/reach_node.py"
"""

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

JOINTS = [f"fr3_joint{number}" for number in range(1, 8)]
LINKS = [(0, 0.333, 0), (0, 0, -1), (0, 0.316, 1), (0.0825, 0, 1), (-0.0825, 0.384, -1), (0, 0, 1), (0.088, 0.2104, 1)]


def control(angles, goal):
    """Damped least squares. Each link has its modified Denavit-Hartenberg a, d and twist in right angles."""
    turn, tool, axes, origins = np.eye(3), np.zeros(3), [], []
    for (a, d, twist), c, s in zip(LINKS, np.cos(angles), np.sin(angles), strict=True):
        tool, upright = tool + a * turn[:, 0], 1 - abs(twist)
        turn = turn @ [[1, 0, 0], [0, upright, -twist], [0, twist, upright]] @ [[c, -s, 0], [s, c, 0], [0, 0, 1]]
        tool = tool + d * turn[:, 2]
        axes, origins = [*axes, turn[:, 2]], [*origins, tool]
    jacobian, move = np.cross(axes, tool - np.array(origins)).T, 0.6 * (goal - tool)
    move /= max(np.linalg.norm(move) / 0.025, 1)
    return angles + jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + 0.01 * np.eye(3), move)


def main():
    rclpy.init()
    node, goals = rclpy.create_node("reach"), []
    commands = node.create_publisher(JointTrajectory, "fr3_arm_controller/joint_trajectory", 1)

    def on_goal(message):
        goals[:] = [np.array([message.pose.position.x, message.pose.position.y, message.pose.position.z])]

    def on_state(message):
        if goals:
            angles = np.array([message.position[message.name.index(name)] for name in JOINTS])
            point = JointTrajectoryPoint(positions=control(angles, goals[0]).tolist())
            commands.publish(JointTrajectory(joint_names=JOINTS, points=[point]))

    node.create_subscription(PoseStamped, "objects/goal", on_goal, 1)
    node.create_subscription(JointState, "joint_states", on_state, 1)
    rclpy.spin(node)


if __name__ == "__main__":
    main()
