"""Whether a change to a parameter of a MuJoCo model can change how the model moves."""

from __future__ import annotations

import copy
import dataclasses
import functools

import mujoco
import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.simulators.mujoco_parameters import Layout, Physics

PROBED = ("gravity", "wind", "mass", "inertia", "com", "payload", "force", "damping", "armature")


def with_effects(layout: Layout) -> dict[str, Parameter]:
    """Its parameters, each able to say whether a change to it can have an effect."""
    probe = Probe(layout.model, layout.trunk)
    tests = {name: functools.partial(probe.acts, name) for name in PROBED}
    tests["friction"] = functools.partial(friction_acts, layout.model)
    layout.parameters |= {name: dataclasses.replace(layout.parameters[name], acts=acts) for name, acts in tests.items()}
    return layout.parameters


class Probe:
    """Compares accelerations at one arbitrary state. Gravity, for one, does nothing to an arm in a level plane."""

    def __init__(self, model: mujoco.MjModel, trunk: int) -> None:
        self._model, self._trunk = model, trunk

    @functools.cached_property
    def _physics(self) -> Physics:

        model, random = copy.copy(self._model), np.random.default_rng(0)
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
        data = mujoco.MjData(model)
        mujoco.mj_integratePos(model, data.qpos, random.normal(size=model.nv), 0.3)
        data.qvel[:], data.qfrc_applied[:] = random.normal(size=(2, model.nv))
        return Physics(Layout(model, self._trunk), model, data)

    def _accelerations(self, changes: dict[str, np.ndarray], air: bool) -> np.ndarray:
        physics = self._physics
        physics.restore()
        physics.data.xfrc_applied[:] = 0
        physics.apply(changes)
        physics.model.opt.density = self._model.opt.density or float(air)
        mujoco.mj_forward(physics.model, physics.data)
        return np.array(physics.data.qacc)

    def acts(self, name: str, picked: np.ndarray) -> bool:
        nominal = self._physics.layout.parameters[name].nominal
        air = name == "wind"  # on both sides, so that only the wind's own part counts
        try:
            changed = self._accelerations({name: np.where(picked, 1.5 * nominal + 0.1, nominal)}, air)
        except RunError:  # the run will say why
            return True
        return not np.allclose(changed, self._accelerations({}, air), rtol=1e-9, atol=1e-9)


def friction_acts(model: mujoco.MjModel, picked: np.ndarray) -> bool:
    """Whether any of the picked geoms, and then explicit pairs, can be in a contact that has friction."""
    bits = mujoco.mjtDisableBit
    if model.opt.disableflags & (int(bits.mjDSBL_CONTACT) | int(bits.mjDSBL_CONSTRAINT)):
        return False
    weld = model.body_weldid[model.geom_bodyid]
    parent = model.body_weldid[model.body_parentid[weld]]
    hinged = (parent[:, None] == weld) & (weld != 0) & (not model.opt.disableflags & int(bits.mjDSBL_FILTERPARENT))
    meets = (model.geom_contype[:, None] & model.geom_conaffinity) != 0
    meets = (meets | meets.T) & (weld[:, None] != weld) & ~hinged & ~hinged.T
    decides = (model.geom_condim[:, None] > 1) & (model.geom_priority[:, None] >= model.geom_priority)
    rubbing = np.concatenate([(meets & (decides | decides.T)).any(axis=1), model.pair_dim > 1])
    return bool((rubbing & picked[:, 0]).any())
