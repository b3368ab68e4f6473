"""Rough ground without an edge: a tile of random heights that repeats, and is moved along under the robot."""

from __future__ import annotations

import mujoco
import numpy as np

from robustrl_ros.simulators.mujoco_parameters import Physics

CELL = 0.25  # m
CELLS = 48  # along a tile; the height field holds two tiles each way
_TILE = CELL * CELLS
NAME = "rough_ground"


def floor_of(spec: mujoco.MjSpec) -> mujoco.MjsGeom:
    """The model's own plane, or a new one that touches everything."""
    planes = (geom for geom in spec.geoms if geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
    every = 2**31 - 1
    return next(planes, None) or spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], contype=every, conaffinity=every
    )


def add_terrain(spec: mujoco.MjSpec, floor: mujoco.MjsGeom) -> None:
    """It neither collides nor shows until `lay_terrain` gives it a height."""
    points = 2 * CELLS + 1
    spec.add_hfield(name=NAME, size=[_TILE, _TILE, 0.01, 0.1], nrow=points, ncol=points, userdata=np.zeros(points**2))
    spec.worldbody.add_body(name=NAME, mocap=True).add_geom(
        name=NAME, type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname=NAME, material=floor.material,
        contype=floor.contype, conaffinity=floor.conaffinity, friction=floor.friction,
    )  # fmt: skip


def lay_terrain(physics: Physics, height: float, random: np.random.Generator) -> None:
    """Heights within ± `height`, but for a level patch to start on. The plane sinks to the bottom of the hollows."""
    model, nominal = physics.model, physics.layout.model
    geom, field = model.geom(NAME).id, model.hfield(NAME)
    rough = height > 0
    model.geom_contype[geom] = nominal.geom_contype[geom] * rough
    model.geom_conaffinity[geom] = nominal.geom_conaffinity[geom] * rough
    model.geom_group[geom] = 0 if rough else 5
    if rough:
        tile = random.random((CELLS, CELLS))
        tile[np.ix_([-1, 0, 1], [-1, 0, 1])] = 0.5
        field.data[:] = np.pad(tile, (0, CELLS + 1), mode="wrap")
        field.size[2] = 2 * height
        model.geom_aabb[geom, [2, 5]] = 0, 2 * height + field.size[3]
        model.geom_rbound[geom] = np.linalg.norm(model.geom_aabb[geom, 3:])
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
        planes = model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
        model.geom_pos[planes, 2], model.geom_sameframe[planes] = nominal.geom_pos[planes, 2] - height, 0
        physics.data.geom_xpos[planes, 2] = model.geom_pos[planes, 2]
        physics.data.mocap_pos[-1, 2] = -height


def follow(physics: Physics, position: np.ndarray) -> None:
    physics.data.mocap_pos[-1, :2] = np.round(position / _TILE) * _TILE
