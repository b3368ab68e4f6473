"""The parameters of any MuJoCo model, and how to change one so that all that depends on it follows."""

from __future__ import annotations

import copy
import functools
import logging
from collections.abc import Mapping

import mujoco
import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.robots.model import lowest_points

AIR_DENSITY = 1.2  # kg/m^3; MuJoCo's wind does nothing in a vacuum
_INERTIAL = frozenset({"mass", "inertia", "com", "size", "payload", "armature"})
_RESTORED = ("body_", "geom_", "dof_", "jnt_", "actuator_", "pair_", "bvh_", "site_", "tendon_", "cam_", "light_")
_FREE, _SLIDE, _HINGE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("FREE", "SLIDE", "HINGE"))
_STATE_PARTS = ("QPOS", "QVEL", "ACT", "MOCAP_POS", "MOCAP_QUAT", "WARMSTART")
_STATE = sum(int(getattr(mujoco.mjtState, f"mjSTATE_{part}")) for part in _STATE_PARTS)
_UNSCALABLE = (int(mujoco.mjtGeom.mjGEOM_MESH), int(mujoco.mjtGeom.mjGEOM_HFIELD), int(mujoco.mjtGeom.mjGEOM_SDF))

# `Physics.check` reports these. MuJoCo's own handler would leave a log file in the working directory.
mujoco.set_mju_user_warning(logging.getLogger("mujoco").debug)


def as_slice(indices: np.ndarray) -> np.ndarray | slice:
    """The same elements, several times faster to write where they lie together."""
    return slice(indices[0], indices[-1] + 1) if len(indices) and (np.diff(indices) == 1).all() else indices


class Layout:
    """A nominal model: its parameters, and where each lies. `trunk` is the body that is pushed and carries a load."""

    def __init__(self, model: mujoco.MjModel, trunk: int, driven: np.ndarray | None = None) -> None:
        self.model, self.trunk = copy.copy(model), trunk
        self.scratch = mujoco.MjData(self.model)  # mj_setConst overwrites the qpos of the data that it is given
        own = np.flatnonzero(model.body_rootid == model.body_rootid[trunk])
        on_joint = np.isin(model.actuator_trntype, [int(mujoco.mjtTrn.mjTRN_JOINT)])
        self.driven = model.actuator_trnid[on_joint, 0] if driven is None else driven
        self.motors = as_slice(np.flatnonzero(on_joint))
        self.joints = np.flatnonzero(np.isin(model.jnt_type, (_SLIDE, _HINGE)))
        self.dofs, self.positions = as_slice(model.jnt_dofadr[self.joints]), as_slice(model.jnt_qposadr[self.joints])
        self.movers, self.lift = self._root(model.body_rootid[trunk])
        self.parameters = self._parameters(own)
        self.reports_poses = False  # whether a snapshot holds every body's pose and every site's position
        self.meshes: list[tuple[str, slice, int]] = []  # the rows of a model's array that scale with a body's size
        self.softness: dict[str, np.ndarray] = {}  # by array: that of each geom while its friction decides a contact
        bounded = np.where(model.actuator_ctrllimited[self.motors], model.actuator_ctrlrange[self.motors, 1], 1.0)
        self.strength = np.abs(model.actuator_gear[self.motors, 0] * model.actuator_gainprm[self.motors, 0] * bounded)

    def _root(self, body: int) -> tuple[np.ndarray, int | None]:
        """The dofs that move the whole robot (x, y, z, or x, z), and the qpos that lifts it."""
        model = self.model
        joints = np.flatnonzero(model.jnt_bodyid == body)
        if len(joints) and model.jnt_type[joints[0]] == _FREE:
            return model.jnt_dofadr[joints[0]] + np.arange(3), int(model.jnt_qposadr[joints[0]]) + 2
        slides = {int(model.jnt_axis[joint].argmax()): joint for joint in joints if model.jnt_type[joint] == _SLIDE}
        if set(slides) == {0, 2}:
            return model.jnt_dofadr[[slides[0], slides[2]]], int(model.jnt_qposadr[slides[2]])
        return np.array([], dtype=int), None

    def _parameters(self, own: np.ndarray) -> dict[str, Parameter]:
        model = self.model
        bodies = tuple(model.body(body).name for body in range(model.nbody))
        joints = tuple(model.joint(joint).name for joint in self.joints)
        by_body = functools.partial(Parameter, bodies=("", *bodies[1:]), default=tuple(own))
        by_joint = functools.partial(
            Parameter,
            joints=joints,
            bodies=tuple(bodies[body] for body in model.jnt_bodyid[self.joints]),
            default=tuple(np.flatnonzero(np.isin(self.joints, self.driven))) or None,
        )
        paired = np.maximum(model.geom_bodyid[model.pair_geom1], model.geom_bodyid[model.pair_geom2])
        friction = np.concatenate([model.geom_friction[:, 0], model.pair_friction[:, 0]])[:, None]
        surfaces = tuple(bodies[body] if body else "floor" for body in [*model.geom_bodyid, *paired])
        motors = tuple(model.joint(joint).name for joint in self.driven)
        zeros, width = np.zeros((len(joints), 1)), len(self.movers) or 3
        parameters = {
            "gravity": scalar(-model.opt.gravity[2], "m/s^2", least=0.0),
            "wind": Parameter(model.opt.wind[None].copy(), "m/s"),
            "mass": by_body(model.body_mass[:, None].copy(), "kg", least=0.0, positive=True),
            "inertia": by_body(model.body_inertia.copy(), least=0.0, positive=True),
            "com": by_body(model.body_ipos.copy(), "m", default=(self.trunk,)),
            "payload": by_body(np.zeros((model.nbody, 1)), "kg", default=(self.trunk,)),
            "force": by_body(np.zeros((model.nbody, width)), "N", default=(self.trunk,)),
            "friction": Parameter(friction, bodies=surfaces, least=0.0),
            "damping": by_joint(model.dof_damping[self.dofs, None].copy(), least=0.0),
            "dry_friction": by_joint(model.dof_frictionloss[self.dofs, None].copy(), "Nm", least=0.0),
            "armature": by_joint(model.dof_armature[self.dofs, None].copy(), least=0.0),
            "position_noise": by_joint(zeros, "rad", momentary=True),
            "velocity_noise": by_joint(zeros, "rad/s", momentary=True),
        }
        if len(motors):
            parameters["gear"] = Parameter(np.ones((len(motors), 1)), "factor", joints=motors, least=0.0)
            parameters["torque_noise"] = Parameter(np.zeros((len(motors), 1)), "ratio", joints=motors)
        if len(self.movers):
            parameters["kick"] = Parameter(np.zeros((1, width)), "m/s", momentary=True)
        if not np.isin(model.geom_type[np.isin(model.geom_bodyid, own)], _UNSCALABLE).any():
            ones = np.ones((model.nbody, 1))
            parameters["size"] = by_body(ones, "factor", least=0.0, positive=True, at_reset_only=True)
        return parameters

    @functools.cached_property
    def arrays(self) -> dict[str, np.ndarray]:
        """All that a change of parameter, or `mj_setConst`, may write."""
        found = {name: getattr(self.model, name) for name in dir(self.model) if name.startswith(_RESTORED)}
        found |= {name: getattr(self.model, name) for name, _, _ in self.meshes}
        return {name: x for name, x in found.items() if isinstance(x, np.ndarray) and x.size and x.flags.writeable}


class Physics:
    """One episode's model and data."""

    def __init__(self, layout: Layout, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        self.layout, self.model, self.data = layout, model, data
        self.values: dict[str, np.ndarray] = {}  # those that are not nominal
        self.qpos, self.qvel, self.ctrl, self._gear = data.qpos, data.qvel, data.ctrl, model.actuator_gear

    @functools.cached_property
    def _restored(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(getattr(self.model, name), original) for name, original in self.layout.arrays.items()]

    def restore(self) -> None:
        if self.values:
            nominal, model = self.layout.model, self.model
            for own, original in self._restored:
                own[:] = original
            model.opt.gravity[:], model.opt.wind[:] = nominal.opt.gravity, nominal.opt.wind
            model.opt.density, model.opt.disableflags = nominal.opt.density, nominal.opt.disableflags
            model.stat.meaninertia = nominal.stat.meaninertia
            self.values = {}

    def value(self, name: str) -> np.ndarray:
        return self.values.get(name, self.layout.parameters[name].nominal)

    def apply(self, changes: Mapping[str, np.ndarray]) -> None:
        self.values.update(changes)
        for name, value in changes.items():
            if name not in _INERTIAL:
                getattr(self, f"_set_{name}")(value)
        if not _INERTIAL.isdisjoint(changes):
            self._set_inertial()

    def get_state(self) -> np.ndarray:
        state = np.empty(mujoco.mj_stateSize(self.model, _STATE))
        mujoco.mj_getState(self.model, self.data, state, _STATE)
        return state

    def set_state(self, state: np.ndarray) -> None:
        mujoco.mj_setState(self.model, self.data, state, _STATE)

    def clearance(self) -> float:
        """The height of the robot's lowest colliding point."""
        _, heights = lowest_points(self.model, self.data, self.model.body_rootid[self.layout.trunk])
        return float(heights.min(initial=np.inf))

    def check(self) -> None:
        """MuJoCo restarts a simulation that blows up, which would pass for a robot that stands."""
        if any(self._warnings.tolist()):
            warning = mujoco.mjtWarning(int(self._warnings.argmax())).name
            raise RunError(f"the simulation broke down ({warning}); these shifts or commands are beyond its physics")

    @functools.cached_property
    def _warnings(self) -> np.ndarray:
        counts: np.ndarray = self.data.warning.number
        return counts

    def _set_gravity(self, value: np.ndarray) -> None:
        self.model.opt.gravity[2] = -value[0, 0]

    def _set_wind(self, value: np.ndarray) -> None:
        self.model.opt.wind[:] = value[0]
        self.model.opt.density = self.layout.model.opt.density or (AIR_DENSITY if value.any() else 0.0)

    def _set_friction(self, value: np.ndarray) -> None:
        # A contact takes the larger friction of its two surfaces, which would hide one that is made slippery alone.
        model, nominal = self.model, self.layout.model
        model.geom_friction[:, 0], model.pair_friction[:, :2] = value[: model.ngeom, 0], value[model.ngeom :]
        shifted = model.geom_friction[:, 0] != nominal.geom_friction[:, 0]
        decides = shifted & (not shifted.all() and np.ptp(model.geom_friction[:, 0]) > 0)
        model.geom_priority[:] = nominal.geom_priority + decides * (np.ptp(nominal.geom_priority) + 1)
        model.geom_condim[:] = np.maximum(nominal.geom_condim, 3 * decides)  # at 1, its contacts would have no friction
        for name, softness in self.layout.softness.items():
            getattr(model, name)[:] = np.where(decides[:, None], softness, getattr(nominal, name))

    def _set_damping(self, value: np.ndarray) -> None:
        self.model.dof_damping[self.layout.dofs] = value[:, 0]

    def _set_dry_friction(self, value: np.ndarray) -> None:
        self.model.dof_frictionloss[self.layout.dofs] = value[:, 0]

    def _set_gear(self, value: np.ndarray) -> None:
        motors = self.layout.motors
        self._gear[motors] = self.layout.arrays["actuator_gear"][motors] * value

    def _set_force(self, value: np.ndarray) -> None:
        self.data.xfrc_applied[:, slice(0, 3, 2 if value.shape[1] == 2 else 1)] = value

    def _set_kick(self, value: np.ndarray) -> None:
        self.qvel[self.layout.movers] += value[0]

    def _set_position_noise(self, value: np.ndarray) -> None:
        self.qpos[self.layout.positions] += value[:, 0]

    def _set_velocity_noise(self, value: np.ndarray) -> None:
        self.qvel[self.layout.dofs] += value[:, 0]

    def _set_torque_noise(self, value: np.ndarray) -> None:
        self.data.qfrc_applied[self.layout.model.jnt_dofadr[self.layout.driven]] = value[:, 0] * self.layout.strength

    def _set_inertial(self) -> None:
        """A link keeps its shape as its mass changes, and its mass as its size does. Its inertia follows both."""
        model, nominal = self.model, self.layout.model
        size = self.value("size") if "size" in self.layout.parameters else np.ones((model.nbody, 1))
        mass, own = self.value("mass"), nominal.body_mass[:, None]
        model.body_mass[:] = (mass + self.value("payload"))[:, 0]
        model.body_inertia[:] = self.value("inertia") * (mass / np.where(own > 0, own, np.inf)) * size**2
        model.body_ipos[:] = self.value("com") * size
        model.dof_armature[self.layout.dofs] = self.value("armature")[:, 0]
        if "size" in self.values:
            for name in ("geom_size", "geom_pos", "geom_aabb"):
                getattr(model, name)[:] = getattr(nominal, name) * size[nominal.geom_bodyid]
            model.geom_rbound[:] = nominal.geom_rbound * size[nominal.geom_bodyid, 0]
            inner = nominal.body_parentid > 0  # the others may have been moved
            model.body_pos[inner] = (nominal.body_pos * size[nominal.body_parentid])[inner]
            for name, rows, body in self.layout.meshes:
                getattr(model, name)[rows] = getattr(nominal, name)[rows] * size[body]
            model.jnt_pos[:] = nominal.jnt_pos * size[nominal.jnt_bodyid]
            model.site_pos[:] = nominal.site_pos * size[nominal.site_bodyid]
        if "size" in self.values or "com" in self.values:
            # The compiler's bounding boxes, and its shortcuts for frames that coincide, assume the old geometry.
            model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
            model.body_sameframe[:] = model.geom_sameframe[:] = model.site_sameframe[:] = 0
        try:
            mujoco.mj_setConst(model, self.layout.scratch)
        except mujoco.FatalError as error:
            raise RunError(f"MuJoCo refused the shifted model: {error}") from None
