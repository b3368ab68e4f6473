"""Gymnasium's MuJoCo environments, with their parameters and their physics steps within reach."""

from __future__ import annotations

from typing import Any, ClassVar

import mujoco
import numpy as np
from gymnasium import wrappers

from robustrl_ros.core.parameter import Parameter
from robustrl_ros.plants.gym.handles import Changes, Env, Handle, replaced
from robustrl_ros.simulators.mujoco_effects import with_effects
from robustrl_ros.simulators.mujoco_parameters import Layout, Physics
from robustrl_ros.simulators.rendering import Camera

_TRANSPARENT = (
    wrappers.TimeLimit,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
)
_FORCES_OBSERVED = ("_include_cfrc_ext_in_observation", "_use_contact_forces")  # Ant's options in v5 and v4


def displacement() -> Parameter:
    """Of a goal or an object, from where the environment's reset puts it."""
    return Parameter(np.zeros((1, 3)), "m", at_reset_only=True)


class MujocoHandle(Handle):
    physics_type: ClassVar[type[Physics]] = Physics
    fine_modules: ClassVar[str] = "gymnasium.envs.mujoco."  # whose environments `controls` and `sense` are true to
    view: ClassVar[dict[str, Any]] = {}  # the arguments of `Camera` that differ from the usual

    def __init__(self, env: Env, layout: Layout | None = None) -> None:
        super().__init__(env)
        inner, model = self.stepped, self.stepped.model
        self.layout = layout or Layout(model, self.trunk(model))
        self.physics = self.physics_type(self.layout, model, inner.data)
        if not layout:
            self.adapt(with_effects(self.layout))
        self.parameters = self.layout.parameters | self.own_parameters()
        self.own_values: dict[str, np.ndarray] = {}  # those of `own_parameters` that a shift has set
        self.joints = tuple(model.joint(joint).name for joint in self.layout.driven)
        self._camera: Camera | None = None
        self._period = float(inner.dt)
        if _steps_are_ours(env, self.fine_modules):
            self.substeps = inner.frame_skip
            self._reads_forces = any(getattr(inner, option, False) for option in _FORCES_OBSERVED)

    @property
    def stepped(self) -> Any:
        """The environment that holds the model and steps it."""
        return self.inner

    def trunk(self, model: mujoco.MjModel) -> int:
        """The root of the first tree that has a motor."""
        driven = model.actuator_trnid[model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT), 0]
        return int(model.body_rootid[model.jnt_bodyid[driven[0]]]) if len(driven) else 1

    def adapt(self, parameters: dict[str, Parameter]) -> None:
        """Add to the model's parameters, and take away those that mean nothing in this environment."""

    def own_parameters(self) -> dict[str, Parameter]:
        """Those that are the environment's, and not its model's."""
        return {}

    def own_value(self, name: str) -> np.ndarray:
        return self.own_values.get(name, self.parameters[name].nominal)

    def controls(self, actions: np.ndarray) -> np.ndarray:
        """What the motors are given for these actions."""
        return actions

    def sense(self) -> Any:
        """The observation now, as a row of `RECENT`."""
        return self.inner._get_obs()

    def episode_arrays(self) -> list[np.ndarray]:
        """What a reset draws that is not in MuJoCo's state, such as a goal."""
        return []

    @property
    def period(self) -> float:
        return self._period

    def another(self, env: Env) -> Handle:
        return type(self)(env, self.layout)

    def _of_the_model(self, changes: Changes) -> Changes:
        """Keeps the others as `own_values`."""
        self.own_values |= {name: x for name, x in changes.items() if name not in self.layout.parameters}
        return {name: x for name, x in changes.items() if name in self.layout.parameters}

    def reset(self, seed: int, changes: Changes, options: dict[str, Any] | None) -> tuple[Any, dict[str, Any]]:
        physics, inner, lift = self.physics, self.stepped, self.layout.lift
        physics.restore()
        self.own_values = {}
        changes = self._of_the_model(changes)
        lifted = {}
        if "size" in changes and lift is not None:  # longer legs start as high above the ground as the nominal ones
            start = physics.qpos[:] = inner.init_qpos
            nominal = physics.clearance()
            physics.apply(changes)
            lifted["init_qpos"] = start + (nominal - physics.clearance()) * (np.arange(len(start)) == lift)
        else:
            physics.apply(changes)
        with replaced(inner, **lifted):
            first = self.env.reset(seed=seed, options=options)
        physics.apply({name: changes[name] for name in ("force", "torque_noise") if name in changes})  # in the data
        return first

    def apply(self, changes: Changes) -> None:
        self.physics.apply(self._of_the_model(changes))

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.physics.check()
        return result

    def step_finely(self, actions: np.ndarray, ages: frozenset[int], recent: np.ndarray) -> Any:
        self._controls, self._ages, self._recent = self.controls(actions), ages, recent
        with replaced(self.stepped, frame_skip=len(actions), do_simulation=self._simulate):  # `dt` follows frame_skip
            return self.step(actions[-1])

    def _simulate(self, _action: np.ndarray, substeps: int) -> None:
        physics, recent, observe = self.physics, self._recent, self.sense
        model, data, ctrl = physics.model, physics.data, physics.ctrl
        for age, control in zip(range(substeps - 1, -1, -1), self._controls, strict=True):
            ctrl[:] = control
            mujoco.mj_step(model, data)
            if age in self._ages:
                if self._reads_forces:
                    mujoco.mj_rnePostConstraint(model, data)
                recent[age - 1] = observe()
        mujoco.mj_rnePostConstraint(model, data)

    def get_state(self) -> np.ndarray:
        return np.concatenate([self.physics.get_state(), *(x.ravel() for x in self.episode_arrays())])

    def set_state(self, state: np.ndarray) -> None:
        for x in reversed(self.episode_arrays()):
            state, x.flat = state[: -x.size], state[-x.size :]
        self.physics.set_state(state)

    def render(self) -> np.ndarray:
        follow = self.layout.trunk if len(self.layout.movers) else None
        usual: dict[str, Any] = {"lookat": (0, 0, 0.65), "distance": 4.0} if follow else {"distance": 2.0}
        self._camera = self._camera or Camera(self.physics.model, follow, azimuth=90, **usual | self.view)
        return self._camera.shoot(self.physics.data)

    def mujoco(self) -> tuple[Any, Any]:
        return self.physics.model, self.physics.data

    def close(self) -> None:
        if self._camera:
            self._camera.close()
            self._camera = None
        self.physics.restore()
        super().close()


def _steps_are_ours(env: Env, modules: str) -> bool:
    """Whether it is from `modules`, with no wrapper that changes the action or the observation."""
    while env is not env.unwrapped:
        if not isinstance(env, _TRANSPARENT) and type(env).__name__ != "Monitor":
            return False
        env = env.env  # type: ignore[attr-defined]
    return type(env).__module__.startswith(modules)
