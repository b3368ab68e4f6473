"""Scripted policies for RobustRLlib's other tasks. Each reads its observation, so that a shift of that is felt."""

import numpy as np


def reach(observation):
    return np.append(np.clip(10 * (observation["desired_goal"] - observation["achieved_goal"]), -1, 1), 0.0)


def roll(observation):
    position, velocity = np.split(observation["observation"], 2)
    return np.clip(5 * (observation["desired_goal"] - position) - velocity, -1, 1)


def crawl(observation):
    joints = observation["observation"][5:13]
    return 0.4 * np.sin(9 * joints[::-1] + np.arange(8) + observation["achieved_goal"].sum())


def grab(observation):
    """Drives the hand into the door's handle."""
    action = 0.3 * np.sin(np.arange(28) + 3 * observation[:28])
    action[:3] = np.clip([0.2 - observation[36], 2 * observation[37], observation[35]], -0.4, 0.4)
    return action


def shove(observation):
    return np.tanh(0.5 - observation[:7] - 0.1 * observation[7:14] + observation[20:].sum())


def drive(image):
    """Steers toward the grey ahead of the car."""
    road = image[50:64, :, 1] < 150
    side = (road * np.linspace(-1, 1, 96)).sum() / max(road.sum(), 1)
    speed = image[86:94, 12:14].mean() / 255
    return np.array([np.clip(3 * side, -1, 1), 0.3 * (speed < 0.3), 0.0])


POLICIES = {
    "AdroitHandDoor-v1": grab,
    "Pusher-v5": shove,
    "FetchReachDense-v4": reach,
    "PointMaze_UMaze-v3": roll,
    "AntMaze_UMaze-v5": crawl,
    "CarRacing-v3": drive,
}
