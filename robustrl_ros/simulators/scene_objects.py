"""The user's objects within a robot's model: what shifts can change about them, and where each episode puts them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.parameter import Parameter
from robustrl_ros.core.units import show
from robustrl_ros.robots.description import Robot
from robustrl_ros.shifts.layout import position_of, yaw_of
from robustrl_ros.simulators.base import Start
from robustrl_ros.simulators.mujoco_parameters import Layout, Physics
from robustrl_ros.simulators.scene_file import PREFIX, TABLE, SceneFile

DEPTH = 0.002  # m by which shapes may overlap at the start, since soft contacts rest that deep
HEADINGS = 36  # that are tried for a move whose direction was drawn
_SHAPE = mujoco.mjtGeom
_MESH, _PLANE = int(_SHAPE.mjGEOM_MESH), int(_SHAPE.mjGEOM_PLANE)
_MIXED = ("geom_solref", "geom_solimp", "geom_solmix", "geom_friction", "geom_priority")
_TWO_BALLS = (
    '<mujoco><size memory="100K"/><worldbody><geom size="1"/><body pos="0 0 1"><freejoint/><geom size="1"/></body>'
    "</worldbody></mujoco>"
)


def without_textures(spec: mujoco.MjSpec, model: mujoco.MjModel) -> mujoco.MjModel:
    """The same physics, for the episodes that are never drawn. Each has a copy, and textures can be most of one."""
    if model.ntexdata < 1_000_000:
        return model
    for texture in spec.textures:
        texture.file, texture.cubefiles, texture.gridsize = "", [""] * 6, [1, 1]
        texture.builtin, texture.width, texture.height, texture.nchannel = mujoco.mjtBuiltin.mjBUILTIN_FLAT, 1, 1, 3
    for material in spec.materials:
        material.textures = [""] * len(material.textures)
    return spec.compile()


def _depth_below(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> float:
    """Of a geom's lowest point, below its centre."""
    up, size, kind = data.geom_xmat[geom, 6:], model.geom_size[geom], model.geom_type[geom]
    if kind == _MESH:
        start, count = model.mesh_vertadr[model.geom_dataid[geom]], model.mesh_vertnum[model.geom_dataid[geom]]
        return float(-(model.mesh_vert[start : start + count] @ up).min())
    depths = {
        int(_SHAPE.mjGEOM_SPHERE): size[0],
        int(_SHAPE.mjGEOM_CAPSULE): size[0] + abs(up[2]) * size[1],
        int(_SHAPE.mjGEOM_CYLINDER): size[0] * np.hypot(*up[:2]) + abs(up[2]) * size[1],
        int(_SHAPE.mjGEOM_ELLIPSOID): np.linalg.norm(up * size),
    }
    return float(depths.get(kind, np.abs(up) @ size))


def _mesh_rows(model: mujoco.MjModel, mesh: int) -> dict[str, slice]:
    """Where the coordinates of a mesh lie, by array. Newer releases of MuJoCo keep those of its hull a second time."""
    rows = {"mesh_vert": slice(model.mesh_vertadr[mesh], model.mesh_vertadr[mesh] + model.mesh_vertnum[mesh])}
    if hasattr(model, "mesh_hulledge_vert") and (first := model.mesh_hullvertadr[mesh]) >= 0:
        blocks = model.mesh_hullblk[first : first + model.mesh_graph[model.mesh_graphadr[mesh]]]
        rows["mesh_hulledge_vert"] = slice(blocks.min(), blocks.max())
    return rows


def _contacts(model: mujoco.MjModel, geoms: np.ndarray, other: int) -> dict[int, dict[str, np.ndarray]]:
    """The settings of each geom's contact with `other`. Releases of MuJoCo mix them differently, so it is asked."""
    pair = mujoco.MjModel.from_xml_string(_TWO_BALLS)
    data, found = mujoco.MjData(pair), {}
    for rule in (rule for rule in ("fricmix", "solmix") if hasattr(model.opt, rule)):
        setattr(pair.opt, rule, getattr(model.opt, rule))
    for geom in geoms.tolist():
        for name in (name for name in _MIXED if hasattr(model, name)):
            getattr(pair, name)[:] = getattr(model, name)[[geom, other]]
        mujoco.mj_fwdPosition(pair, data)
        found[geom] = {name: getattr(data.contact, name)[0].copy() for name in ("solref", "solimp", "friction")}
    return found


class SceneObjects:
    def __init__(self, file: SceneFile, layout: Layout, robot: Robot) -> None:
        self.file, self._layout, model = file, layout, layout.model
        self._first = model.nbody - file.model.nbody + 1  # of its bodies
        self._ids = {name: model.body(PREFIX + name).id for name in file.movable}
        self._solid = (model.geom_contype | model.geom_conaffinity) != 0
        loose = np.flatnonzero(model.geom_bodyid == 0)[model.body_geomnum[0] - file.model.body_geomnum[0] :]
        self._geoms = np.concatenate([loose, np.flatnonzero(model.geom_bodyid >= self._first)])
        self._obstacles = self._geoms[self._solid[self._geoms] & (model.geom_type[self._geoms] != _PLANE)]
        self._arm = np.flatnonzero(
            self._solid & (model.body_rootid[model.geom_bodyid] == model.body_rootid[layout.trunk])
        )
        layout.meshes = [
            (name, rows, int(model.geom_bodyid[geom]))
            for geom in self._geoms[model.geom_type[self._geoms] == _MESH]
            for name, rows in _mesh_rows(model, model.geom_dataid[geom]).items()
        ]
        self._in_hand = _contacts(model, self._obstacles, self._hand_geom(robot)) if len(self._arm) else {}
        for name in ("solref", "solimp"):  # a shifted friction decides by priority, which must not soften a grasp
            layout.softness[f"geom_{name}"] = values = getattr(model, f"geom_{name}").copy()
            for geom, contact in self._in_hand.items():
                values[geom] = contact[name]

    def _hand_geom(self, robot: Robot) -> int:
        """The shape that grips: the roughest of a finger, or else of the arm's last link that has any."""
        model = self._layout.model
        bodies = model.geom_bodyid[self._arm]
        names = [name.lower() for name in robot.gripper.fingers] if robot.gripper else []
        fingers = [model.jnt_bodyid[joint] for joint in range(model.njnt) if model.joint(joint).name.lower() in names]
        geoms = self._arm[np.isin(bodies, fingers) if np.isin(bodies, fingers).any() else bodies == bodies.max()]
        return int(max(geoms, key=lambda geom: (model.geom_priority[geom], model.geom_friction[geom, 0])))

    def _lineage(self, body: int) -> tuple[str, ...]:
        """The names of the bodies that one of the user's is a part of."""
        model, names = self._layout.model, []
        while (body := model.body_parentid[body]) >= self._first:
            names.append(model.body(body).name.removeprefix(PREFIX))
        return tuple(names)

    def extend(self, parameters: dict[str, Parameter]) -> None:
        """Give the objects a size, and let shifts pick their parts by the names in the user's file."""
        model, fixed = self._layout.model, (int(_SHAPE.mjGEOM_HFIELD), int(_SHAPE.mjGEOM_SDF))
        unscalable = model.body_rootid[model.geom_bodyid[np.isin(model.geom_type, fixed)]]
        scalable = np.isin(model.body_rootid, np.setdiff1d(list(self._ids.values()), unscalable))
        size = parameters.get("size") or Parameter(
            np.ones((model.nbody, 1)), "factor", bodies=("",) * model.nbody, default=(), least=0.0, positive=True,
            at_reset_only=True,
        )  # fmt: skip
        theirs = [model.body(body).name * bool(scalable[body]) for body in range(self._first, model.nbody)]
        parameters["size"] = dataclasses.replace(size, bodies=(*size.bodies[: self._first], *theirs))
        surfaces = list(parameters["friction"].bodies)
        for geom in self._geoms:  # one that belongs to no body goes by its own name
            if not model.geom_bodyid[geom] and surfaces[geom]:
                surfaces[geom] = model.geom(geom).name.removeprefix(PREFIX) or surfaces[geom]
        parameters["friction"] = dataclasses.replace(parameters["friction"], bodies=tuple(surfaces))
        for name, own in parameters.items():
            nested = [self._lineage(model.body(x).id) if x.startswith(PREFIX) else () for x in own.bodies]
            bodies, joints = (tuple(x.removeprefix(PREFIX) for x in names) for names in (own.bodies, own.joints))
            parameters[name] = dataclasses.replace(own, bodies=bodies, joints=joints, enclosing=tuple(nested))

    def pose_parameters(self, taken: Mapping[str, Parameter]) -> dict[str, Parameter]:
        """They are read when an episode starts. `taken` are the task's own."""
        found: dict[str, Parameter] = {}
        for name in self._ids:
            if position_of(name) in {*found, *taken}:
                raise InputError(
                    f"a shift could not tell the body {name} from another of that name; rename it", "scene"
                )
            found[position_of(name)] = Parameter(np.zeros((1, 5)), "m", at_reset_only=True)
            found[yaw_of(name)] = Parameter(np.zeros((1, 1)), "rad", at_reset_only=True)
        return found

    def restore(self, physics: Physics) -> None:
        """Put the fixed objects back in their places."""
        bodies = list(self._ids.values())
        for name in ("body_pos", "body_quat"):
            getattr(physics.model, name)[bodies] = getattr(self._layout.model, name)[bodies]

    def place(self, physics: Physics, start: Start, values: Mapping[str, np.ndarray]) -> None:
        """Put the objects where `start` and one episode's parameters have them."""
        moves = {name: values.get(position_of(name), np.zeros((1, 5)))[0] for name in self._ids}
        yaws = {name: values.get(yaw_of(name), np.zeros((1, 1))).item() for name in self._ids}
        headings, overlaps = HEADINGS if any(move[3:].any() for move in moves.values()) else 1, []
        for index in range(headings):
            # Neighbours in this order lie far apart, so the directions do not crowd at an obstacle's edge.
            turn, offsets = np.exp(2j * np.pi * 13 * index / HEADINGS) - 1, {}
            for name, move in moves.items():
                aside = turn * complex(*move[3:])
                shifted = np.array([move[0] + aside.real, move[1] + aside.imag, move[2], yaws[name]])
                offsets[name] = start.offsets.get(name, 0) + shifted
            overlaps.append(self.arrange(physics, start, offsets))
            if not overlaps[-1]:
                return
        raise RunError(f"under these shifts, {overlaps[0]}" + ", and no other direction has room" * (headings > 1))

    def arrange(self, physics: Physics, start: Start, offsets: Mapping[str, np.ndarray]) -> str:
        """Put each object that far from its place in the file. Says what then overlaps, if anything."""
        model, data = physics.model, physics.data
        self.restore(physics)
        for name, part in self.file.start.items():
            whole = getattr(data, name)
            whole[len(whole) - len(part) :] = part
        rises = self._rises(physics)
        for name, body in self._ids.items():
            if (offset := offsets.get(name, 0) + np.array([0, 0, rises.get(name, 0), 0])).any():
                if self.file.is_free(name):
                    position, orientation = np.split(data.joint(model.body_jntadr[body]).qpos, [3])
                elif (mocap := model.body_mocapid[body]) >= 0:
                    position, orientation = data.mocap_pos[mocap], data.mocap_quat[mocap]
                else:
                    position, orientation = model.body_pos[body], model.body_quat[body]
                position += offset[:3]
                orientation[:] = rotations.multiply(rotations.about_vertical(offset[3:])[0], orientation)
        return self._overlap(physics, start)

    def _rises(self, physics: Physics) -> dict[str, float]:
        """How far to lift each free object whose size has changed, so that its lowest point stays where it was."""
        if "size" not in physics.values:
            return {}
        nominal, bottoms = self._layout.model, []
        for model in (nominal, physics.model):
            data = self._layout.scratch
            data.qpos[:] = physics.qpos
            mujoco.mj_kinematics(model, data)
            heights = np.full(model.nbody, np.inf)
            for geom in self._obstacles:
                root = model.body_rootid[model.geom_bodyid[geom]]
                heights[root] = min(heights[root], data.geom_xpos[geom, 2] - _depth_below(model, data, geom))
            bottoms.append(np.where(np.isfinite(heights), heights, 0))
        resized = nominal.body_rootid[physics.values["size"][:, 0] != 1]
        rises = bottoms[0] - bottoms[1]
        return {name: rises[body] for name, body in self._ids.items() if self.file.is_free(name) and body in resized}

    def _overlap(self, physics: Physics, start: Start) -> str:
        model, data = physics.model, physics.data
        mujoco.mj_fwdPosition(model, data)
        jointed = np.isin(model.body_rootid, model.body_rootid[model.jnt_bodyid])
        roots = model.body_rootid[model.geom_bodyid]
        found = [
            (depth, *geoms)
            for depth, geoms in zip(-data.contact.dist, data.contact.geom, strict=True)
            if jointed[roots[geoms]].any() and (roots[geoms[0]] != roots[geoms[1]] or roots[geoms[0]] >= self._first)
        ]
        laid = [body for body in range(self._first) if model.body(body).name.lower() in map(str.lower, start.poses)]
        for marker in np.flatnonzero(np.isin(roots, laid) & ~self._solid):  # a goal cannot be reached inside a shelf
            distances = (mujoco.mj_geomDistance(model, data, marker, geom, 0.01, None) for geom in self._obstacles)
            found += [(-distance, marker, geom) for distance, geom in zip(distances, self._obstacles, strict=True)]
        depth, *geoms = max(found, default=(0,))
        if depth <= DEPTH:
            return ""
        ours = TABLE in [model.body(model.geom_bodyid[geom]).name for geom in geoms]
        hint = " (`scene_table: false` takes away the table top at z = 0)" * ours
        return f"{' and '.join(map(self._name, geoms))} start {1e3 * depth:.3g} mm inside each other{hint}"

    def _name(self, geom: int) -> str:
        model = self._layout.model
        owner = model.body(body) if (body := model.geom_bodyid[geom]) else model.geom(geom)
        return str(owner.name.removeprefix(PREFIX) or "a shape of the world")

    def view(self, physics: Physics) -> tuple[tuple[float, ...], float, float, float]:
        """For a video: of the arm and of the objects that can move, since the rest may be a whole room."""
        model = physics.model
        points = physics.data.xpos[np.isin(model.body_rootid, model.body_rootid[model.jnt_bodyid])]
        low, high = points.min(axis=0), points.max(axis=0)
        return tuple((low + high) / 2), max(2 * float(np.linalg.norm(high - low)), 1.0), 150, -25

    def assumptions(self) -> list[str]:
        """What someone who reads only the scene's file would not expect, a sentence each."""
        model, file, found = self._layout.model, self.file, []
        if file.table is None and mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, TABLE) >= 0:
            found.append("An endless table top lies at z = 0. `scene_table: false` takes it away.")
        if file.keyframe is None and file.model.nkey:
            found.append(f"The keyframes of {file.path.name} are not used. `scene_keyframe` names one to start from.")
        if file.timestep and not np.isclose(file.timestep, model.opt.timestep):
            steps = (show(step, "s") for step in (model.opt.timestep, file.timestep))
            found.append("The physics step is {}, and not the {} of {}.".format(*steps, file.path.name))
        contype, conaffinity = (
            np.bitwise_or.reduce(x[self._arm]) for x in (model.geom_contype, model.geom_conaffinity)
        )
        by_name: dict[str, list[int]] = {}
        for geom in self._obstacles:
            by_name.setdefault(self._name(geom), []).append(geom)
        for name, geoms in by_name.items():
            if not ((model.geom_contype[geoms] & conaffinity) | (model.geom_conaffinity[geoms] & contype)).any():
                found.append(f"The robot passes through {name}, by their `contype` and `conaffinity`.")
            elif self._in_hand and model.body_dofnum[model.body_weldid[model.geom_bodyid[geoms[0]]]]:
                own, met = model.geom_friction[geoms, 0].max(), max(self._in_hand[x]["friction"][0] for x in geoms)
                if not np.isclose(own, met):
                    found.append(
                        f"Against the hand, {name} has a friction of {met:g} and not its own {own:g}, unless a shift "
                        "changes it. To make its own count, give its geoms a higher `priority`."
                    )
        return found
