"""A scripted policy: take the mug from above, and put it on the shelf. It has no memory."""

import numpy as np

GRIP = np.array([0, 0, 0.07])  # from the mug's underside to where the tool point holds it
CLEAR = 0.05  # m above the shelf, at which the mug travels
MAX_LEAD = 0.025  # m by which the target leads the tool, which sets its speed
MAX_STEP = 0.1  # rad by which it leads any joint
UPPER_ARM, FOREARM = np.array([0.0825, 0.316]), np.array([-0.0825, 0.384])  # forward and up, at zero angles


def joints_for(point):
    """The FR3's joints that put its tool point there, with the hand pointing down and the arm in one upright plane."""
    wrist = np.array([np.hypot(*point[:2]) - 0.088, point[2] + 0.2104 - 0.333])  # from the shoulder
    upper, fore, reach = (np.linalg.norm(x) for x in (UPPER_ARM, FOREARM, wrist))
    bend = np.arccos(np.clip((reach**2 - upper**2 - fore**2) / (2 * upper * fore), -1, 1))
    lean = np.arctan2(*wrist) - np.arctan2(fore * np.sin(bend), upper + fore * np.cos(bend))
    shoulder = lean - np.arctan2(*UPPER_ARM)
    elbow = shoulder - (lean + bend - np.arctan2(*FOREARM))
    base = np.arctan2(point[1], point[0])
    return np.array([base, shoulder, 0, elbow, 0, shoulder - elbow, base + np.pi / 4])


def act(observation):
    tool, mug, shelf = (observation[f"{name}_position"] for name in ("tool", "mug", "shelf_top"))
    to_mug, to_shelf, width = mug + GRIP - tool, shelf - mug, observation["gripper_width"][0]
    over_shelf = np.linalg.norm(to_shelf[:2]) < 0.02
    close = np.linalg.norm(to_mug) < 0.015 or (np.linalg.norm(to_mug) < 0.04 and width < 0.07)
    if over_shelf and abs(to_shelf[2]) < 0.003:  # let go, then rise
        move, close = (to_mug + np.array([0, 0, 0.12])) * (width > 0.075), False
    elif close and width < 0.066:  # up, across and down
        move = to_shelf + np.array([0, 0, -0.005 if over_shelf else CLEAR])
        move[:2] *= over_shelf or move[2] < CLEAR - 0.02
    else:  # above the mug, then down around it
        move = to_mug + np.array([0, 0, min(4 * np.linalg.norm(to_mug[:2]), 0.1)])
    lead = 0.6 * move / max(0.6 * np.linalg.norm(move) / MAX_LEAD, 1)
    joints = observation["joint_position"]
    step = joints_for(tool + lead) - joints
    return {"joint_target": joints + step / max(np.abs(step).max() / MAX_STEP, 1), "gripper": [float(close)]}
