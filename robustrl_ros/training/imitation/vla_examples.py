"""What the compact VLA learns from. Every label comes from the demonstrated motion, never from an object's state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.vla.card import default_arm
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.training.imitation.demonstrations import Demonstration

HELD_FOR = 0.8  # s; a shorter closing is no grasp
THINNEST = 0.003  # m; nor is one that ends narrower
SETTLED = 0.002  # m from the width at which the fingers stop


@dataclass
class Examples:
    """A row for each control step."""

    episode: np.ndarray
    state: np.ndarray  # (rows, 8)
    grasp: np.ndarray  # (rows, 8): the state in which the hand next closes on something
    reaching: np.ndarray  # whether that is still to come
    chunk: np.ndarray  # (rows, horizon, 7)
    imitated: np.ndarray  # (rows, horizon): which of those actions to imitate
    pictured: np.ndarray  # the rows that are reaching and have pictures
    pictures: list[list[np.ndarray]]  # theirs
    sentences: list[str]  # for each episode


def grasps(demonstration: Demonstration, rate: float) -> np.ndarray:
    """For each step, the one at which the hand next comes to hold something. -1 while it holds, and after the last."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], demonstration.gripper > 0.5, [0]])))
    ahead, free = np.full(len(demonstration.width), -1), 0
    for begin, end in edges.reshape(-1, 2):
        if end - begin >= HELD_FOR * rate and (held := demonstration.width[end - 1]) > THINNEST:
            settled = begin + int(np.argmax(demonstration.width[begin:end] < held + SETTLED))
            ahead[free : settled + 1], free = settled, end
    return ahead


def examples_of(demonstrations: Sequence[Demonstration], rate: float, horizon: int) -> Examples:
    columns, pictures, sentences = [], list[list[np.ndarray]](), list[str]()
    arm = Kinematics(default_arm())
    for demonstration in demonstrations:
        ahead = grasps(demonstration, rate)
        steps = np.arange(len(ahead))
        pictured = np.isin(steps, list(demonstration.pictures)) & (ahead >= 0)
        if not pictured.any():
            continue
        (position, orientation), (aim, aimed) = (
            arm.tool_pose(demonstration.joints),
            arm.tool_pose(demonstration.targets),
        )
        state = np.concatenate([position, orientation, demonstration.width[:, None]], axis=1)
        later = np.minimum(steps[:, None] + np.arange(horizon), steps[-1])
        turn = rotations.to_vector(rotations.multiply(aimed[later], rotations.inverse(orientation)[:, None]))
        chunk = np.concatenate([aim[later] - position[:, None], turn, demonstration.gripper[later, None]], axis=2)
        imitated = (
            np.cumprod(demonstration.imitated[later] & (later == steps[:, None] + np.arange(horizon)), axis=1) > 0
        )
        columns.append(
            (np.full(len(steps), len(sentences)), state, state[ahead], ahead >= 0, chunk, imitated, pictured)
        )
        pictures += [demonstration.pictures[step] for step in np.flatnonzero(pictured).tolist()]
        sentences.append(demonstration.instruction)
    if len(columns) < 2:
        raise InputError(
            f"{len(columns)} of {len(demonstrations)} demonstrations close the hand on something for {HELD_FOR} s, and "
            "training needs two. Check the gripper's `open` and `closed`, or the episodes' duration"
        )
    episode, state, grasp, reaching, chunk, imitated, pictured = map(np.concatenate, zip(*columns, strict=True))
    return Examples(episode, state, grasp, reaching, chunk, imitated, np.flatnonzero(pictured), pictures, sentences)
