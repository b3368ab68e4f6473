"""Each joint's equation of motion, at each sample.

The residual is the torque that a motor was asked for, less what the motion takes over its strength. Written the other
way round, weak motors on light links would have less noise, and the fit would prefer them.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from robustrl_ros.bags.sysid.parameters import Parameters
from robustrl_ros.bags.sysid.rigid_body import Torques
from robustrl_ros.bags.sysid.samples import Motion


@dataclass
class Stretch:
    """About a second, in which the same thing bears the robot."""

    rows: np.ndarray  # among all the samples
    motion: Motion
    torques: dict[int, Torques]  # by the body that the robot may hang from
    stands: bool
    usable: np.ndarray  # (samples, joints): it slides, and no unknown force acts on it


def given(stretch: Stretch, hung_from: int, parameters: Parameters, x: np.ndarray) -> np.ndarray:
    """What the motors would have to be asked for."""
    motion, rigid = stretch.motion, stretch.torques[hung_from]
    own = {name: x[columns] for name, columns in parameters.columns.items()}
    taken = rigid.nominal + rigid.slopes @ x[parameters.linear].astype(np.float32)
    taken += (parameters.armature + parameters.kinds @ own["armature"]) * motion.accelerations
    taken += own["dry_friction"] * motion.directions + own["damping"] * motion.speeds_after
    asked: np.ndarray = taken / own["strength"]
    return asked


def jacobian(
    stretch: Stretch, hung_from: int, parameters: Parameters, x: np.ndarray, by_delay: np.ndarray
) -> np.ndarray:
    """Of the residual: (samples, joints, parameters)."""
    motion, columns = stretch.motion, parameters.columns
    slopes, joints = np.zeros((*by_delay.shape, len(x))), np.arange(by_delay.shape[1])
    slopes[..., parameters.linear] = -stretch.torques[hung_from].slopes
    slopes[..., columns["armature"]] = -motion.accelerations[..., None] * parameters.kinds
    slopes[:, joints, columns["dry_friction"].start + joints] = -motion.directions
    slopes[:, joints, columns["damping"].start + joints] = -motion.speeds_after
    slopes[:, joints, columns["strength"].start + joints] = given(stretch, hung_from, parameters, x)
    slopes /= x[columns["strength"], None]
    slopes[..., columns["command_delay"].start] = by_delay
    return slopes
