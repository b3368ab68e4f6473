"""The user's own MJCF of objects: reading it, checking it, and adding it to a robot's model."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, choose, some, within
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model import missing_meshes, parse_model
from robustrl_ros.robots.model_files import stated_attributes

PREFIX = "scene/"  # of its names in the whole model, so that none can clash with the robot's
TABLE = "table"
MAX_PARTS = 200  # named bodies, sites and joints
MAX_BYTES = 200_000_000  # of the compiled scene
SHORTEST_STEP = 1e-4  # s

_OBJECT, _JOINT = mujoco.mjtObj, mujoco.mjtJoint
_UNITS = {int(_JOINT.mjJNT_HINGE): "rad", int(_JOINT.mjJNT_SLIDE): "m"}
_NUMERICAL_FLAGS = {  # the others would change the robot's own physics, or hide a simulation that blows up
    "warmstart", "refsafe", "sensor", "midphase", "eulerdamp", "nativeccd", "island", "multiccd", "override", "energy",
    "fwdinv", "invdiscrete",
}  # fmt: skip
_SIZES = ("njmax", "nconmax", "nstack", "nkey", "nuserdata")  # MuJoCo's own, or the robot's, serve


def _settings(section: Any) -> dict[str, Any]:
    names = [name for name, member in vars(type(section)).items() if isinstance(member, property)]
    return {name: getattr(section, name) for name in names}


def _differences(section: Any, default: Any) -> dict[str, Any]:
    own = _settings(section).items()
    return {name: x for name, x in own if not np.array_equal(x, getattr(default, name), equal_nan=True)}


def _has_ground(model: mujoco.MjModel) -> bool:
    """Whether it has a level plane that things can lie on."""
    mujoco.mj_kinematics(model, data := mujoco.MjData(model))
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    return bool((solid & (model.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)) & (data.geom_xmat[:, 8] > 0.99)).any())


class SceneFile:
    """`model` is the scene by itself. An **object** is a named body that is a child of the world.

    :param keyframe: The one from which episodes start. By default they start from the poses as written.
    :param table: Whether there is a table top at z = 0. By default, as the task has it or if nothing else gives ground.
    """

    def __init__(self, path: Path, robot: Robot, keyframe: str | None = None, table: bool | None = None) -> None:
        self.path, self.table = path, table
        with within("scene"):
            self.model = model = self._read()[1]
            self.bodies = self._named(_OBJECT.mjOBJ_BODY, model.nbody)[1:]
            self.sites = self._named(_OBJECT.mjOBJ_SITE, model.nsite)
            self.cameras = self._named(_OBJECT.mjOBJ_CAMERA, model.ncam)
            kinds = {name: int(model.joint(name).type[0]) for name in self._named(_OBJECT.mjOBJ_JOINT, model.njnt)}
            self.joints = {name: _UNITS[kind] for name, kind in kinds.items() if kind in _UNITS}  # with their units
            self._check_size()
            if shared := [name for name in kinds if name in robot.joints]:
                raise InputError(f"{path.name} has the robot's {some(shared)}; a scene holds only the objects")
            self._check_contents(self._parse())
        self.objects = [name for name in self.bodies if not model.body(name).parentid[0]]
        keyframes = self._named(_OBJECT.mjOBJ_KEY, model.nkey)
        with within("scene_keyframe"):
            self.keyframe = None if keyframe is None else choose("keyframe", keyframe, keyframes)
        data = mujoco.MjData(model)
        if self.keyframe is not None:
            mujoco.mj_resetDataKeyframe(model, data, model.key(self.keyframe).id)
        self.start = {name: getattr(data, name).copy() for name in ("qpos", "qvel", "mocap_pos", "mocap_quat")}

    def _parse(self) -> mujoco.MjSpec:
        spec = parse_model(self.path)
        spec.compiler.fusestatic = False  # which changes no motion, and would lose the fixed objects' names
        return spec

    def _read(self) -> tuple[mujoco.MjSpec, mujoco.MjModel]:
        if not self.path.is_file():
            raise InputError(f"there is no file {self.path}")
        if self.path.suffix.lower() not in (".xml", ".mjcf"):
            raise InputError(f"expected an MJCF file, whose name ends in .xml or .mjcf, not {self.path.name}")
        try:
            spec = self._parse()
            if missing := missing_meshes(self.path):
                folder = Path(spec.modelfiledir, spec.meshdir).resolve()
                raise InputError(f"{self.path} uses meshes that are not in {folder}: {some(missing)}")
            return spec, spec.compile()
        except InputError:
            raise
        except (ValueError, OSError, mujoco.FatalError) as error:
            raise InputError(f"MuJoCo cannot load {self.path}: {' '.join(str(error).split())}") from None

    def _named(self, kind: mujoco.mjtObj, count: int) -> list[str]:
        return list(filter(None, (mujoco.mj_id2name(self.model, kind, index) for index in range(count))))

    def _check_size(self) -> None:
        if (parts := len(self.bodies) + len(self.sites) + len(self.joints)) > MAX_PARTS:
            raise InputError(f"a scene may have {MAX_PARTS} named bodies, sites and joints, not {parts:,}")
        if self.model.nbuffer > MAX_BYTES:
            raise InputError(f"a scene may compile to {MAX_BYTES:,} bytes, not {self.model.nbuffer:,}")

    def _check_contents(self, spec: mujoco.MjSpec) -> None:
        """Refuses whatever could change a result, and cannot be followed."""
        model, option, default = self.model, spec.option, mujoco.MjSpec().option
        stated = {*stated_attributes(self.path, "option"), *_differences(option, default)}
        flags = [
            name.partition("_")[2].lower()
            for bits, changed in (
                (mujoco.mjtDisableBit, option.disableflags ^ default.disableflags),
                (mujoco.mjtEnableBit, option.enableflags ^ default.enableflags),
            )
            for name, bit in bits.__members__.items()
            if "_" in name and changed & int(bit)
        ]
        flags = [flag for flag in flags if flag not in _NUMERICAL_FLAGS]
        other_integrator = "integrator" in stated and option.integrator != mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for found, what, why in (
            (model.nu, "actuators", "nothing would command them, and a scene holds no robot"),
            (model.nplugin, "plugins", "their state would not be reset between episodes"),
            (model.nflex, "deformable bodies", "the objects of a scene are rigid"),
            (other_integrator, "an `integrator`", "the robot's motors need implicitfast"),
            (option.timestep < SHORTEST_STEP, "a `timestep` under 0.1 ms", "episodes would take too long"),
            ("gravity" in _differences(option, default), "a `gravity`", "the robot has its own, which a shift changes"),
            (option.disableactuator, "an `actuatorgroupdisable`", "it would turn off the robot's motors"),
            (flags, f"the flag {some(flags)}", "the robot needs MuJoCo's default"),
            (spec.compiler.settotalmass > 0, "a `settotalmass`", "it would scale the robot too"),
            (spec.compiler.discardvisual, "`discardvisual`", "it would discard the robot's shapes too"),
        ):
            if found:
                raise InputError(f"{self.path.name} has {what}, which a scene may not: {why}")
        self.timestep: float | None = option.timestep if "timestep" in stated else None
        self._options = stated & _settings(option).keys() - {"timestep", "integrator", "gravity"}

    def moves(self, name: str) -> bool:
        """Whether an object, or any part of it, has a joint."""
        return bool((self.model.body_rootid[self.model.jnt_bodyid] == self.model.body(name).id).any())

    def orientation(self, body: str) -> np.ndarray:
        """Of a body in the world, as it is written."""
        mujoco.mj_kinematics(self.model, data := mujoco.MjData(self.model))
        return np.array(data.body(body).xquat)

    def is_free(self, name: str) -> bool:
        return bool(self.model.body(name).dofnum[0] == 6 and self.model.body(name).jntnum[0] == 1)

    def is_tied(self, name: str) -> bool:
        """Whether a weld or a connection holds a part of an object, and would pull it back if it were moved."""
        model, kinds = self.model, mujoco.mjtEq
        ties = np.isin(model.eq_type, (int(kinds.mjEQ_CONNECT), int(kinds.mjEQ_WELD)))
        ends = [
            model.site_bodyid[end] if model.eq_objtype[tie] == int(_OBJECT.mjOBJ_SITE) else end
            for tie in np.flatnonzero(ties)
            for end in (model.eq_obj1id[tie], model.eq_obj2id[tie])
        ]
        return bool((model.body_rootid[np.array(ends, dtype=int)] == model.body(name).id).any())

    @property
    def movable(self) -> list[str]:
        """The objects whose pose and size can be shifted."""
        return [name for name in self.objects if not self.is_tied(name)]

    def add_to(self, host: mujoco.MjSpec, robot: Robot) -> None:
        """Its bodies come last, and so do their joints and shapes."""
        if host.compiler.settotalmass > 0:
            raise InputError("the robot's model has a `settotalmass`, which would scale the objects too", "scene")
        self._settle_table(host)
        own, model = self._read()
        for spec, elements in ((host, host.keys), (own, [*own.keys, *own.sensors])):
            for element in list(elements):
                spec.delete(element)
        self._follow_settings(own, host, robot)
        for index, body in enumerate(own.bodies):
            body.name = body.name or f"body {index}"  # so that a shift can pick it
        _unshare_meshes(own, model)
        try:
            host.attach(own, prefix=PREFIX, frame=host.worldbody.add_frame())
            host.compile()
        except (ValueError, mujoco.FatalError) as error:
            raise InputError(f"MuJoCo cannot add it to the robot: {' '.join(str(error).split())}", "scene") from None

    def _settle_table(self, host: mujoco.MjSpec) -> None:
        model = host.compile()
        if not _has_ground(model) and (not _has_ground(self.model) if self.table is None else self.table):
            material = host.add_material(name="robustrl_table", rgba=[0.42, 0.48, 0.56, 1])
            host.worldbody.add_body(name=TABLE, pos=[0.5, 0, 0]).add_geom(
                type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0.9, 0.7, 1], material=material.name, rgba=[0.5, 0.5, 0.5, 1],
                contype=2**31 - 1, conaffinity=2**31 - 1, condim=3, friction=[1, 0.005, 0.0001], group=0,
                solref=[0.005, 1], solimp=[0.95, 0.99, 0.001, 0.5, 2], margin=0, priority=0,
            )  # fmt: skip
        elif self.table is False and _has_ground(model):
            if TABLE not in [body.name for body in host.bodies]:
                raise InputError(f"the robot's model has ground, and no body `{TABLE}` to take out", "scene_table")
            host.delete(host.body(TABLE))

    def _follow_settings(self, own: mujoco.MjSpec, host: mujoco.MjSpec, robot: Robot) -> None:
        default = mujoco.MjSpec()
        if robot.gripper and not _differences(host.option, default.option).keys() & {"cone", "impratio"}:
            # With the default cone, a pinched object creeps out of the fingers however hard they press.
            host.option.cone, host.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        for name in self._options:
            value = getattr(own.option, name)
            setattr(host.option, name, value | getattr(host.option, name) if name.endswith("flags") else value)
        for name, value in _settings(host.option).items():  # MuJoCo warns of any difference when it attaches
            setattr(own.option, name, value)
        for name in _SIZES:
            setattr(own, name, getattr(host, name))
        for spec, name in itertools.product((own, host), (name for name in dir(own) if name.startswith("nuser_"))):
            setattr(spec, name, -1)  # as many numbers as any element has
        parts = ("global_", "headlight", "map", "quality", "rgba", "scale")
        sections = [[getattr(spec.visual, part) for spec in (own, default, host)] for part in parts]
        for theirs, plain, ours in [*sections, [spec.stat for spec in (own, default, host)]]:
            for name, value in _differences(theirs, plain).items():
                setattr(ours, name, value)
        host.memory, host.compiler.discardvisual, host.compiler.fusestatic = own.memory, False, False
        skies = [[x for x in spec.textures if x.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX] for spec in (own, host)]
        for sky in skies[1] if skies[0] else ():  # MuJoCo draws only the first
            host.delete(sky)

    def field_of_view(self, camera: str) -> float | None:
        """Vertical, in radians. An orthographic camera has none."""
        own = self.model.camera(camera).id
        flat = getattr(self.model, "cam_projection", None)
        flat = self.model.cam_orthographic if flat is None else flat
        return None if flat[own] else float(np.radians(self.model.cam_fovy[own]))


def _unshare_meshes(spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
    """Give each body meshes of its own, so that one object's size can change without another's."""
    meshes: Mapping[str, mujoco.MjsMesh] = {mesh.name: mesh for mesh in spec.meshes}
    users: dict[str, list[str]] = {}
    for geom in (geom for geom in spec.geoms if geom.meshname in meshes):
        original, bodies = meshes[geom.meshname], users.setdefault(geom.meshname, [])
        if is_new := geom.parent.name not in bodies:
            bodies.append(geom.parent.name)
        if rank := bodies.index(geom.parent.name):
            geom.meshname = f"{original.name} {rank}"
            if is_new:
                _copy_mesh(model, original, spec.add_mesh(name=geom.meshname))


def _copy_mesh(model: mujoco.MjModel, original: mujoco.MjsMesh, twin: mujoco.MjsMesh) -> None:
    """From the compiled model, since the file of an attached model's mesh lies in a folder that only MuJoCo knows."""
    mesh = model.mesh(original.name).id

    def rows(name: str, counted_as: str) -> np.ndarray:
        first, count = (getattr(model, f"mesh_{counted_as}{end}")[mesh] for end in ("adr", "num"))
        return np.array(getattr(model, f"mesh_{name}")[first : first + count])

    turn, centre = model.mesh_quat[mesh], model.mesh_pos[mesh]  # which the compiler took out
    twin.uservert = (rotations.to_world(turn, rows("vert", "vert")) + centre).ravel().tolist()
    twin.usernormal = rotations.to_world(turn, rows("normal", "normal")).ravel().tolist()
    twin.userface, twin.userfacenormal = (rows(name, "face").ravel().tolist() for name in ("face", "facenormal"))
    if model.mesh_texcoordnum[mesh]:
        twin.usertexcoord = rows("texcoord", "texcoord").ravel().tolist()
        twin.userfacetexcoord = rows("facetexcoord", "face").ravel().tolist()
    for name in (name for name in ("inertia", "maxhullvert", "material") if hasattr(original, name)):
        setattr(twin, name, getattr(original, name))
