"""Gymnasium's MuJoCo environments, with their parameters and their physics steps within reach."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
from gymnasium import wrappers

from robustrl_ros.plants.gym.handles import Changes, Env, Handle
from robustrl_ros.simulators.mujoco_effects import with_effects
from robustrl_ros.simulators.mujoco_parameters import Layout, Physics
from robustrl_ros.simulators.rendering import Camera

_TRANSPARENT = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)


class MujocoHandle(Handle):
    def __init__(self, env: Env, layout: Layout | None = None) -> None:
        super().__init__(env)
        inner, model = self.inner, self.inner.model
        self.layout = layout or Layout(model, _trunk(model))
        self._physics = Physics(self.layout, model, inner.data)
        self.parameters = self.layout.parameters if layout else with_effects(self.layout)
        self.joints = tuple(model.joint(joint).name for joint in self.layout.driven)
        self._camera: Camera | None = None
        self._period = float(inner.dt)
        if _steps_are_ours(env):
            self.substeps = inner.frame_skip
            self._reads_forces = getattr(inner, "_include_cfrc_ext_in_observation", False)

    @property
    def physics(self) -> Physics:
        return self._physics

    @property
    def period(self) -> float:
        return self._period

    def another(self, env: Env) -> Handle:
        return MujocoHandle(env, self.layout)

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        physics, inner, lift = self.physics, self.inner, self.layout.lift
        physics.restore()
        start = inner.init_qpos
        if "size" in changes and lift is not None:  # longer legs start as high above the ground as the nominal ones
            physics.qpos[:] = start
            nominal = physics.clearance()
            physics.apply(changes)
            inner.init_qpos = start + (nominal - physics.clearance()) * (np.arange(len(start)) == lift)
        else:
            physics.apply(changes)
        try:
            first = self.env.reset(seed=seed, options=options)
        finally:
            inner.init_qpos = start
        physics.apply({name: changes[name] for name in ("force", "torque_noise") if name in changes})  # in the data
        return first

    def apply(self, changes: Changes) -> None:
        self.physics.apply(changes)

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.physics.check()
        return result

    def step_finely(self, actions: np.ndarray, ages: frozenset[int], recent: np.ndarray) -> Any:
        inner = self.inner
        self._actions, self._ages, self._recent = actions, ages, recent
        inner.frame_skip, inner.do_simulation = len(actions), self._simulate  # its `dt` follows `frame_skip`
        try:
            return self.step(actions[-1])
        finally:
            inner.frame_skip = self.substeps
            del inner.do_simulation

    def _simulate(self, _action: np.ndarray, substeps: int) -> None:
        physics, recent, observe = self.physics, self._recent, self.inner._get_obs
        model, data, ctrl = physics.model, physics.data, physics.ctrl
        for age, action in zip(range(substeps - 1, -1, -1), self._actions, strict=True):
            ctrl[:] = action
            mujoco.mj_step(model, data)
            if age in self._ages:
                if self._reads_forces:
                    mujoco.mj_rnePostConstraint(model, data)
                recent[age - 1] = observe()
        mujoco.mj_rnePostConstraint(model, data)

    def render(self) -> np.ndarray:
        follow = self.layout.trunk if len(self.layout.movers) else None
        lookat, distance = ((0, 0, 0.65), 4.0) if follow else ((0, 0, 0), 2.0)
        self._camera = self._camera or Camera(self.physics.model, follow, lookat, distance, azimuth=90)
        return self._camera.shoot(self.physics.data)

    def mujoco(self) -> tuple[Any, Any]:
        return self.physics.model, self.physics.data

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None
        self.physics.restore()
        super().close()


def _trunk(model: mujoco.MjModel) -> int:
    """The root of the first tree that has a motor."""
    driven = model.actuator_trnid[model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT), 0]
    return int(model.body_rootid[model.jnt_bodyid[driven[0]]]) if len(driven) else 1


def _steps_are_ours(env: Env) -> bool:
    """Whether the action is the motors' control and `_get_obs` the observation, with no wrapper changing either."""
    while env is not env.unwrapped:
        if not isinstance(env, _TRANSPARENT) and type(env).__name__ != "Monitor":
            return False
        env = env.env  # type: ignore[attr-defined]
    return type(env).__module__.startswith("gymnasium.envs.mujoco.")
