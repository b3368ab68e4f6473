"""A node that takes the place of the harness's policy node on franka/reach. docs/wire-format.md describes the topics.

robustrl node simulator recorder --ros-args -p scenario:=franka_reach -p "nodes:=[simulator, recorder]" &
ROS_DOMAIN_ID=42 ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST python examples/replace_policy.py
"""

import contextlib
import json
import math
from functools import partial

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

REPEATED = ("format", "trial", "condition", "episode", "seed", "step", "now", "sampled", "due", "last")
LINKS = [(0, 0.333, 0), (0, 0, -1), (0, 0.316, 1), (0.0825, 0, 1), (-0.0825, 0.384, -1), (0, 0, 1), (0.088, 0, 1)]


def next_target(joints, tool, goal):
    """A small step towards the goal. LINKS has the FR3's a, d and twist, the last in quarter turns."""
    position, rotation, columns = np.zeros(3), np.eye(3), []
    for (a, d, twist), angle in zip(LINKS, joints, strict=True):
        cos, sin, upright = math.cos(angle), math.sin(angle), 1 - abs(twist)
        rotation = rotation @ [[1, 0, 0], [0, upright, -twist], [0, twist, upright]]
        position = position + rotation @ [a, 0, d]
        rotation = rotation @ [[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]
        columns.append(np.cross(rotation[:, 2], tool - position))
    step = np.linalg.pinv(np.transpose(columns)) @ (goal - tool)
    return joints + 0.5 * step / max(np.abs(step).max() / 0.15, 1)


class Reacher(Node):
    def __init__(self):
        super().__init__("reacher")
        self.edge = self.declare_parameter("input", "sensors").value  # `disrupted` or `defended`, if the run has them
        self.targets = self.create_publisher(JointTrajectory, "command/joint_trajectory", 256)
        self.companions = self.create_publisher(DiagnosticArray, "command/frame", 256)
        self.heard, self.stopped = {}, False  # the messages by part and stamp
        self.create_subscription(DiagnosticArray, "control", self.obey, 256)
        self.connecting = self.create_timer(0.05, self.connect)

    def connect(self):
        """The run starts once `frame` is read, so that comes last: after the next node and the recorder hear us."""
        if min(self.targets.get_subscription_count(), self.companions.get_subscription_count()) >= 2:
            self.connecting.cancel()
            for part, kind in (("joint_states", JointState), ("values", JointState), ("frame", DiagnosticArray)):
                self.create_subscription(kind, f"{self.edge}/{part}", partial(self.hear, part), 256)

    def obey(self, order):
        self.stopped = order.status[0].name == "stop"

    def hear(self, part, message):
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        self.heard[part, stamp] = message
        if ("frame", stamp) not in self.heard:
            return
        facts = {pair.key: pair.value for pair in self.heard["frame", stamp].status[0].values}
        sent = int(facts.get("stamp/values", stamp))  # values that have not changed are not sent again
        if ("joint_states", stamp) in self.heard and ("values", sent) in self.heard:
            if facts["last"] == "0":
                self.answer(facts, self.heard["joint_states", stamp], self.heard["values", sent])
            self.heard = {key: x for key, x in self.heard.items() if key[1] > stamp or key == ("values", sent)}

    def answer(self, facts, state, values):
        named = dict(zip(values.name, values.position, strict=True))
        tool, goal = (np.array([named[f"{name}/{axis}"] for axis in "xyz"]) for name in ("tool_position", "goal"))
        point = JointTrajectoryPoint(positions=next_target(np.array(state.position), tool, goal).tolist())
        self.targets.publish(JointTrajectory(header=state.header, joint_names=state.name, points=[point]))
        layout = json.dumps([["joint_target", "joint_trajectory", "float64", [len(state.name)]]])
        pairs = [KeyValue(key=key, value=facts[key]) for key in REPEATED] + [KeyValue(key="layout", value=layout)]
        status = DiagnosticStatus(name="frame", values=pairs)
        self.companions.publish(DiagnosticArray(header=state.header, status=[status]))


if __name__ == "__main__":
    rclpy.init()
    node = Reacher()
    with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
        while not node.stopped:
            rclpy.spin_once(node)
    rclpy.try_shutdown()
