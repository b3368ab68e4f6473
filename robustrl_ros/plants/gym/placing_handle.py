"""MuJoCo environments with a body that a shift can place elsewhere: Pusher's goal, and Adroit's door."""

from __future__ import annotations

from typing import Any, ClassVar

import mujoco

from robustrl_ros.core.parameter import Parameter
from robustrl_ros.plants.gym.handles import Changes, replaced
from robustrl_ros.plants.gym.mujoco_handle import MujocoHandle, displacement

PLACES = ("body_pos", "body_quat", "site_pos")


class PlacingHandle(MujocoHandle):
    """Where things stand is in the model, and must not outlive an episode."""

    movable: ClassVar[dict[str, str]] = {}  # by the name that `move` has for it, a body that hangs from the world

    def own_parameters(self) -> dict[str, Parameter]:
        bodies = self.layout.parameters["mass"].bodies
        return {name: displacement() for name, body in self.movable.items() if body in bodies}

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        self._put_back()  # `mj_setConst` reads these, and its last bits would depend on the episode before
        with replaced(self.inner, reset_model=self._reset_model):
            return super().reset(seed, changes, options)

    def _reset_model(self) -> Any:
        inner, model = self.inner, self.physics.model
        observation = type(inner).reset_model(inner)
        if not self.own_values:
            return observation
        for name, offset in self.own_values.items():
            model.body(self.movable[name]).pos += offset[0]
        mujoco.mj_forward(model, self.physics.data)
        return inner._get_obs()

    def _put_back(self) -> None:
        for name in PLACES:
            getattr(self.physics.model, name)[:] = getattr(self.layout.model, name)

    def close(self) -> None:
        self._put_back()
        super().close()


class PusherHandle(PlacingHandle):
    movable: ClassVar[dict[str, str]] = {"goal": "goal"}
