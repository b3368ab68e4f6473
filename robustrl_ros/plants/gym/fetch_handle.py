"""Gymnasium-Robotics' Fetch. Its arm has no motors: an action moves a target, to which the gripper is welded.

An action is a displacement from where the gripper is when the step begins, so a step has no finer parts.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import Any, ClassVar

import mujoco
import numpy as np

from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.plants.gym.handles import Changes, replaced
from robustrl_ros.plants.gym.mujoco_handle import MujocoHandle, displacement
from robustrl_ros.simulators.mujoco_parameters import Physics

_SHOULDER, _GRIPPER = "robot0:shoulder_pan_link", "robot0:gripper_link"
_BY_BODY = ("mass", "inertia", "com", "payload", "force")
_BY_JOINT = ("damping", "dry_friction", "armature", "position_noise", "velocity_noise")


class ArmPhysics(Physics):
    def _set_link_offset(self, value: np.ndarray) -> None:
        self.model.body_pos[:] = self.layout.model.body_pos * value
        self._set_inertial()

    def _set_inertial(self) -> None:
        """`mj_setConst` would give the weld back the offset of 1.6 m that the environment took out of it."""
        super()._set_inertial()
        self.model.eq_data[:] = self.layout.model.eq_data


def _any_within(rows: np.ndarray, picked: np.ndarray) -> bool:
    return bool(picked[rows].any())


def _confined(parameter: Parameter, rows: np.ndarray, **changed: Any) -> Parameter:
    return dataclasses.replace(parameter, acts=functools.partial(_any_within, rows), **changed)


class FetchHandle(MujocoHandle):
    physics_type = ArmPhysics
    view: ClassVar[dict[str, Any]] = {"lookat": (1.2, 0.75, 0.55)}

    def trunk(self, model: mujoco.MjModel) -> int:
        return int(model.body(_GRIPPER).id)

    def adapt(self, parameters: dict[str, Parameter]) -> None:
        """The base and the torso are locked by their damping, and the head touches nothing: shifts go to the arm.

        That damping also swamps the accelerations by which other models are probed for effects.
        """
        for name in ("gravity", "wind"):
            parameters[name] = dataclasses.replace(parameters[name], acts=None)
        model, gripper = self.layout.model, self.layout.trunk
        links = [gripper]
        while model.body(links[-1]).name != _SHOULDER:
            links.append(int(model.body_parentid[links[-1]]))
        bodies = np.arange(model.nbody)
        arm, fingers = np.isin(bodies, links), model.body_parentid == gripper
        loose = (model.body_rootid != model.body_rootid[gripper]) & (model.body_dofnum > 0)
        for name in _BY_BODY:
            parameters[name] = _confined(parameters[name], arm | fingers | loose)
        carriers = model.jnt_bodyid[self.layout.joints]
        moving = (arm | (fingers & (not self.inner.block_gripper)))[carriers]
        for name in _BY_JOINT:
            parameters[name] = _confined(parameters[name], moving, default=tuple(np.flatnonzero(arm[carriers])))
        offsets = Parameter(
            np.ones((model.nbody, 1)), "factor", bodies=parameters["mass"].bodies, default=tuple(links[-2::-1]),
            least=0.0, positive=True, at_reset_only=True,
        )  # fmt: skip
        parameters["link_offset"] = _confined(offsets, arm & model.body_pos.any(axis=1))
        for name in ("gear", "torque_noise"):  # where it has motors at all, they are only the fingers'
            parameters.pop(name, None)

    def own_parameters(self) -> dict[str, Parameter]:
        return {"goal": displacement(), "command_gain": scalar(1.0, "factor", least=0.0)}

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        with replaced(self.inner, _sample_goal=self._sample_goal):
            return super().reset(seed, changes, options)

    def _sample_goal(self) -> Any:
        return type(self.inner)._sample_goal(self.inner) + self.own_value("goal")[0]

    def step(self, action: Any) -> Any:
        with replaced(self.inner, _set_action=self._set_action):
            return super().step(action)

    def _set_action(self, action: np.ndarray) -> None:
        """After the environment has clipped it, so that a gain above 1 is felt."""
        scaled = action.copy()
        scaled[:3] *= self.own_value("command_gain").item()
        type(self.inner)._set_action(self.inner, scaled)

    def render(self) -> np.ndarray:
        marker = self.physics.model.site("target0")
        marker.pos, marker.sameframe = self.inner.goal - self.physics.data.xpos[marker.bodyid[0]], 0
        return super().render()

    def episode_arrays(self) -> list[np.ndarray]:
        return [self.inner.goal]

    def set_state(self, state: np.ndarray) -> None:
        super().set_state(state)
        mujoco.mj_kinematics(self.physics.model, self.physics.data)  # the next target is measured from the gripper
