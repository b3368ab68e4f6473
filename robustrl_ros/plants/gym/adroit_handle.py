"""Gymnasium-Robotics' Adroit hand, whose motors are position servos."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.parameter import Parameter
from robustrl_ros.plants.gym.placing_handle import PLACES, PlacingHandle
from robustrl_ros.simulators.mujoco_parameters import Physics


class ServoPhysics(Physics):
    """MuJoCo's gear also scales the angle that a servo measures, so it is no factor on the torque. That is `gear`."""

    def _set_gear(self, value: np.ndarray) -> None:
        motors = self.layout.motors
        for name in ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange"):
            getattr(self.model, name)[motors] = self.layout.arrays[name][motors] * value

    def _set_gear_ratio(self, value: np.ndarray) -> None:
        super()._set_gear(value)


class AdroitHandle(PlacingHandle):
    physics_type = ServoPhysics
    movable: ClassVar[dict[str, str]] = {"object": "frame"}
    fine_modules = "gymnasium_robotics.envs.adroit_hand."
    view: ClassVar[dict[str, Any]] = {"lookat": (0, 0, 0.25), "distance": 1.5}

    def adapt(self, parameters: dict[str, Parameter]) -> None:
        parameters["gear_ratio"] = parameters["gear"]
        del parameters["torque_noise"]  # a share of the torque limit, and these servos have none

    def controls(self, actions: np.ndarray) -> np.ndarray:
        targets: np.ndarray = self.inner.act_mean + actions * self.inner.act_rng
        return targets

    def episode_arrays(self) -> list[np.ndarray]:
        return [getattr(self.physics.model, name) for name in PLACES]
