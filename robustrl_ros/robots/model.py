"""Reading a robot's MJCF or URDF, so that it is the same wherever the harness uses it."""

from __future__ import annotations

from pathlib import Path

import mujoco
import numpy as np

from robustrl_ros.core.errors import InputError, choose, some, within
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model_files import find_mesh

UNLIMITED = 1000.0  # rad either way, for a joint that turns without end
_ROUNDING = 1e-4  # rad
_ALWAYS_FROM_GEOMS = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE


def read_model(path: Path, floating: bool = False) -> mujoco.MjSpec:
    """Joints without a name get one. `floating` frees the base of a model that fixes it, as a URDF does."""
    try:
        spec = parse_model(path)
        _leave_out(spec, _missing_meshes(spec), path)
        for index, joint in enumerate(spec.joints):
            joint.name = joint.name or f"joint_{index}"
        if floating and not (base := base_of(spec)).joints:
            base.add_freejoint()
        spec.compile()
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}", "model") from None
    return spec


def parse_model(path: Path) -> mujoco.MjSpec:
    """As it is written, and not yet compiled."""
    if path.suffix == ".xml":
        spec = mujoco.MjSpec.from_file(str(path))
    else:  # MuJoCo tells a file's kind by a suffix in small letters
        spec = mujoco.MjSpec.from_string(path.read_text("utf-8-sig"))
        spec.modelfiledir = f"{path.resolve().parent}/"
    if path.suffix.lower() == ".urdf":
        spec.compiler.fusestatic = False  # which would make the base a part of the world
        for mesh in spec.meshes:
            mesh.file = str(find_mesh(path, mesh.file) or mesh.file)
    return spec


def missing_meshes(path: Path) -> list[str]:
    """The files that `read_model` does without."""
    spec = parse_model(path)
    return [str(_sought(spec, mesh)) for mesh in _missing_meshes(spec)]


def _sought(spec: mujoco.MjSpec, mesh: mujoco.MjsMesh) -> Path:
    """Its file, from the folder of meshes."""
    file = Path(mesh.file.replace("\\", "/"))
    return Path(file.name) if spec.strippath else file


def _missing_meshes(spec: mujoco.MjSpec) -> list[mujoco.MjsMesh]:
    folder = Path(spec.modelfiledir, spec.meshdir)
    lost = [mesh for mesh in spec.meshes if mesh.file and not (folder / _sought(spec, mesh)).is_file()]
    try:
        if lost:  # MuJoCo has the last word, since an attached model has folders of its own
            spec.copy().compile()
    except ValueError:
        return lost
    return []


def _leave_out(spec: mujoco.MjSpec, meshes: list[mujoco.MjsMesh], path: Path) -> None:
    """Refuses if that would change the physics."""
    files = {mesh.name or Path(mesh.file).stem: str(_sought(spec, mesh)) for mesh in meshes}
    geoms = [geom for geom in spec.geoms if geom.meshname in files]
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}

    def matters(geom: mujoco.MjsGeom) -> bool:
        stated = geom.parent.explicitinertial and spec.compiler.inertiafromgeom != _ALWAYS_FROM_GEOMS
        weighs = not stated and (geom.density if np.isnan(geom.mass) else geom.mass)
        return bool(geom.contype or geom.conaffinity or geom.name in paired or weighs)

    if needed := list(dict.fromkeys(files[geom.meshname] for geom in geoms if matters(geom))):
        folder = Path(spec.modelfiledir, spec.meshdir).resolve()
        raise InputError(
            f"{path} takes contacts or masses from meshes that are not in {folder}: {some(needed)}. "
            "Copy the robot's whole folder, with its meshes",
            "model",
        )
    for shape in (shape for geom in geoms for shape in geom.parent.geoms):
        shape.group = 0  # so that a video shows the shapes that are left
    for element in (*geoms, *meshes):
        spec.delete(element)


def is_decoration(geom: mujoco.MjsGeom) -> bool:
    """A mesh that touches nothing. Its convex hull, which is what would collide, may be far larger than it looks."""
    return bool(geom.type == mujoco.mjtGeom.mjGEOM_MESH and not (geom.contype or geom.conaffinity))


def base_of(spec: mujoco.MjSpec) -> mujoco.MjsBody:
    """The robot's root: of the world's own bodies, the one that carries the most joints."""
    if not spec.joints:
        raise InputError("it has no joints", "model")
    return max(spec.worldbody.bodies, key=lambda body: len(body.find_all(mujoco.mjtObj.mjOBJ_JOINT)))


def hold_base(spec: mujoco.MjSpec, height: float) -> None:
    """Level, above the origin."""
    base = base_of(spec)
    base.name, base.pos, base.quat = base.name or "held", (0, 0, height), (1, 0, 0, 0)
    weld = spec.add_equality(type=mujoco.mjtEq.mjEQ_WELD, objtype=mujoco.mjtObj.mjOBJ_BODY, name1=base.name)
    weld.data[:11] = [*[0] * 10, 1]  # at the model's pose, with torques that count as forces do


def body_id(model: mujoco.MjModel, typed: str) -> int:
    with within("model"):
        return int(model.body(choose("body", typed, [model.body(each).name for each in range(model.nbody)])).id)


def joint_ids(model: mujoco.MjModel, robot: Robot) -> np.ndarray:
    """The model's number for each of the robot's joints."""
    names = [model.joint(each).name for each in range(model.njnt)]
    ids = np.array([names.index(choose("joint", name, names)) for name in robot.joints])
    roots = model.body_rootid[model.jnt_bodyid[ids]]
    if robot.floating and (apart := [names[joint] for joint in ids[roots != np.bincount(roots).argmax()]]):
        raise InputError(
            f"it has {some(apart)} apart from the robot, so it is not a model of the {robot.name}", "model"
        )
    return ids


def fit_to_file(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Check the robot file's names against its own model, and stop each joint at the file's range too."""
    joints, bodies = {joint.name: joint for joint in spec.joints}, [body.name for body in spec.bodies]
    compiled = spec.compile()
    with robot.document.placing():
        trunk = [robot.trunk] if robot.trunk else []
        named = {"feet": robot.feet, "trunk": trunk, "solid": robot.solid, "tracked": robot.tracked}
        for key, typed in ((key, typed) for key, names in named.items() for typed in names):
            with within(key):
                choose("body", typed, filter(None, bodies))
        for name, stated in robot.joints.items():
            with within("joints", name):
                joint = joints[choose("joint", name, joints)]
                own = compiled.jnt_range[joint.id] if compiled.jnt_limited[joint.id] else (-UNLIMITED, UNLIMITED)
                low, high = max(own[0], stated.range[0]), min(own[1], stated.range[1])
                if low >= high:
                    raise InputError(f"it lies outside the model's range, {own[0]:g} to {own[1]:g}", "range")
            if not np.allclose((low, high), own, rtol=0, atol=_ROUNDING):
                in_degrees = spec.compiler.degree and joint.type == mujoco.mjtJoint.mjJNT_HINGE
                joint.range = np.degrees((low, high)) if in_degrees else (low, high)
                joint.limited = mujoco.mjtLimited.mjLIMITED_TRUE


def individualise(spec: mujoco.MjSpec, robot: Robot) -> None:
    """Give a model the robot's `locked` joints and its `measured` links and joints."""
    joints, bodies = {joint.name: joint for joint in spec.joints}, {body.name: body for body in spec.bodies[1:]}
    for joint in (joints[name] for name in robot.locked if name in joints):
        for element in (*spec.actuators, *spec.sensors, *spec.keys):  # which may name it, and which nothing reads
            spec.delete(element)
        spec.delete(joint)
    if not robot.measured:
        return
    compiled = spec.compile()
    spec.compiler.inertiafromgeom, spec.compiler.settotalmass = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO, -1
    for body in bodies.values():
        own = compiled.body(body.id)
        body.mass, body.ipos, body.iquat, body.inertia = own.mass[0], own.ipos, own.iquat, own.inertia
        body.explicitinertial, body.fullinertia[0] = True, np.nan
    for name, link in robot.measured.links.items():
        with robot.document.placing(), within("measured", "links", name):
            body = bodies[choose("body", name, bodies)]
            body.mass += link.added_mass.value if link.added_mass else 0
            body.ipos, body.inertia = body.ipos + link.com_shift, body.inertia * link.inertia
            if link.added_mass and body.mass <= 0:
                raise InputError("that leaves it no mass", "added_mass")
    for name, measured in robot.measured.joints.items():
        joint = joints[choose("joint", name, joints)]
        if measured.armature:
            joint.armature = measured.armature.value
        if measured.dry_friction:
            joint.frictionloss = measured.dry_friction.value
        if measured.damping:
            joint.damping[0] = measured.damping.value
        if measured.offset:  # its position is then what the encoder reads, for the policy and the motor alike
            in_degrees = spec.compiler.degree and joint.type == mujoco.mjtJoint.mjJNT_HINGE
            offset = np.degrees(measured.offset.value) if in_degrees else measured.offset.value
            joint.ref, joint.range = joint.ref + offset, joint.range + offset * joint.range.any()


def lowest_points(model: mujoco.MjModel, data: mujoco.MjData, root: int) -> tuple[np.ndarray, np.ndarray]:
    """The geoms under the body `root` that can touch anything, and the height of each one's lowest point."""
    mujoco.mj_kinematics(model, data)
    touches = (model.geom_contype | model.geom_conaffinity) != 0
    touches[model.pair_geom1] = touches[model.pair_geom2] = True
    geoms = np.flatnonzero(touches & (model.body_rootid[model.geom_bodyid] == root))
    up, size, kind = data.geom_xmat[geoms, 6:], model.geom_size[geoms], model.geom_type[geoms]
    centre, half = model.geom_aabb[geoms, :3], model.geom_aabb[geoms, 3:]
    depth = (np.abs(up) * half - up * centre).sum(axis=1)
    depth = np.where(kind == int(mujoco.mjtGeom.mjGEOM_SPHERE), size[:, 0], depth)
    depth = np.where(kind == int(mujoco.mjtGeom.mjGEOM_CAPSULE), size[:, 0] + np.abs(up[:, 2]) * size[:, 1], depth)
    return geoms, data.geom_xpos[geoms, 2] - depth
