"""A policy that sways a robot gently, until a file tells it to go wrong."""

import os
import time
from pathlib import Path

import numpy as np

from robustrl_ros import Policy
from robustrl_ros.robots.robot_file import load_robot

MARK = 0.0123  # the arm's first joint is always told this, by which a test knows a policy's command from a hold
UNDER_THE_TABLE = np.array([MARK, 0.7, 0, -2.2, 0, 2.9, 0.785])
RESTS = {len(robot.joints): robot.rest.pose for robot in map(load_robot, ("franka", "g1", "go2"))}


class Faulty(Policy):
    def act(self, signals, state):
        q, wrong = signals["joint_position"], Path(os.environ["FAULT_FILE"]).read_text()
        arm = q.shape[1] == 7
        target = RESTS[q.shape[1]] + 0.1 * np.sin(3 * signals["time"])[:, None]
        if wrong == "hang":
            time.sleep(600)
        elif wrong == "dive":
            target = q + 0.03 * (UNDER_THE_TABLE - q) / np.abs(UNDER_THE_TABLE - q).max()
        if arm:
            target[:, 0] = MARK
        if wrong in ("nan", "100"):
            target[:, 3] = float(wrong)
        return {"joint_target": target} | ({"gripper": np.zeros((len(q), 1))} if arm else {})
