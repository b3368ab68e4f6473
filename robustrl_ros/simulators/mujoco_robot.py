"""A robot in MuJoCo, with a model and its data for each episode."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections.abc import Sequence

import mujoco
import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, RunError, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control
from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.core.state import State, keep
from robustrl_ros.core.units import SECOND, show
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model import body_id, fit_to_file, hold_base, individualise, joint_ids, read_model
from robustrl_ros.shifts.course import COURSE
from robustrl_ros.simulators import starting, terrain
from robustrl_ros.simulators.base import Applied, Scene, Start, Values, shown_first
from robustrl_ros.simulators.batch_stepping import FEWEST_EPISODES, BatchStepper
from robustrl_ros.simulators.cameras import Cameras, add_cameras, scene_parameters
from robustrl_ros.simulators.command_delay import CommandDelay
from robustrl_ros.simulators.course import CourseGround, add_boxes
from robustrl_ros.simulators.motors import Motors, TorqueMotors, add_motors, motor_parameters
from robustrl_ros.simulators.mujoco_effects import with_effects
from robustrl_ros.simulators.mujoco_parameters import Layout
from robustrl_ros.simulators.reflexes import SpeedLimits
from robustrl_ros.simulators.rendering import Camera, add_daylight
from robustrl_ros.simulators.scene_file import TABLE
from robustrl_ros.simulators.scene_objects import SceneObjects, without_textures
from robustrl_ros.simulators.self_collision import add_self_collision
from robustrl_ros.simulators.snapshots import SnapshotReader
from robustrl_ros.simulators.stubs import Stubs

DEFAULT_PHYSICS_STEP = 0.002


class MujocoSimulator:
    """Besides the sensors, `sense` gives `joint_effort` and the last step's `work` in joules.

    A floating robot has `base_position`, `heading_velocity` (along and across its heading), `shove` (the speed that
    pushes gave it in the last step) and `stature` (its standing height over the nominal one). An arm has `reflex`.
    Where the ground may be uneven there is `ground_height`, below the base, and each foot's `stubbed`. With room for a
    course there are the signals of `Ground.progress`.
    """

    shown = 0  # the episode of a batch that `render` and `viewed` give, as it was at `reset`
    seeds: Sequence[int] = ()  # of the episodes, for the texture that the cameras see

    def __init__(self, robot: Robot, scene: Scene, control: Control, needs: frozenset[str] = frozenset()) -> None:
        """It makes room for the terrain that the parameters in `needs` lay."""
        timestep = scene.objects.timestep if scene.objects else None
        if timestep and timestep < DEFAULT_PHYSICS_STEP and not scene.physics_step:
            substeps = math.ceil(1 / control.rate / timestep - 1e-3)
            scene = dataclasses.replace(scene, physics_step=1 / control.rate / substeps)
        self.robot, self.scene, self.control = robot, scene, control
        self.rough = robot.floating and "roughness" in needs
        self.coursed = robot.floating and COURSE in needs and not self.rough
        self.physics_step, self.substeps = _divide(control.rate, scene.physics_step)
        spec = read_model(scene.model, robot.floating)
        if scene.model in (robot.model, *robot.scenes.values()):  # a scenario's own model brings its own ranges
            fit_to_file(spec, robot)
        individualise(spec, robot)
        spec = self._furnished(spec)
        spec.option.timestep, spec.option.integrator = (
            self.physics_step / SECOND,
            mujoco.mjtIntegrator.mjINT_IMPLICITFAST,
        )
        spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)  # signals come from the state instead
        strength = add_motors(spec, robot)
        model = spec.compile()
        self._lean = without_textures(spec, model) if scene.objects else model
        driven = joint_ids(model, robot)
        last = model.jnt_bodyid[driven[-1]]
        trunk = body_id(model, robot.trunk) if robot.trunk else model.body_rootid[last] if robot.floating else last
        self.layout = layout = Layout(model, int(trunk), driven)
        layout.strength, layout.reports_poses = strength, bool(scene.parts)
        self.objects = SceneObjects(scene.objects, layout, robot) if scene.objects else None
        for foot in robot.feet:
            body_id(model, foot)
        if robot.floating != (len(layout.movers) == 3):
            fix = "needs a free joint" if robot.floating else "is free, so the robot file needs `floating: true`"
            raise InputError(f"the robot's base {fix}", "model")
        self.ranges = np.where(model.jnt_limited[driven, None], model.jnt_range[driven], robot.column("range"))
        self.parameters = self._parameters()
        self._stepper = BatchStepper(self._lean)
        self._pool: list[Motors] = []
        self._pool.append(self._new_physics())
        if arm := self._pool[0].nominal:
            arm.check(robot)
        self.reader = SnapshotReader(layout, robot, scene)
        self._speed_limits = SpeedLimits(robot) if robot.reflexes else None
        self._cameras: Cameras | None = None
        self._camera: Camera | None = None
        if robot.floating:
            self.base = self.reader.base
            self._pool[0].qpos[self._pool[0].positions] = control.pose
            self.standing = self._stand(self._pool[0])
            self.radius, self._sole = terrain.footprint(self._pool[0])
            self.overrun = self.radius + self.standing / 2  # which leaves room for a trailing leg
            self._stubs = Stubs(self._lean, robot.feet)
            self._scenery = terrain.Scenery(model)
            self._underfoot = self.standing / 2 * (np.mgrid[-2:3, -2:3].reshape(2, -1).T / 2)

    def _furnished(self, spec: mujoco.MjSpec) -> mujoco.MjSpec:
        for name, (original, position) in self.scene.copies.items():
            geom, body = spec.body(original).geoms[0], spec.worldbody.add_body(name=name, pos=position)
            body.add_freejoint()
            body.add_geom(geom.classname, size=geom.size, mass=geom.mass, contype=geom.contype)
        if self.scene.self_collision:
            with within("self_collision"):
                add_self_collision(spec, self.robot)
        if self.scene.held_at:
            hold_base(spec, self.scene.held_at)
        if self.scene.cameras:
            add_cameras(spec, self.robot.cameras)
        if self.scene.objects:
            self.scene.objects.add_to(spec, self.robot)
        if self.robot.floating:
            floor = terrain.floor_of(spec)
            if self.rough:
                terrain.add_height_field(spec, floor)
            elif self.coursed:
                add_boxes(spec, floor)
        if not spec.lights and (self.scene.objects or not self.scene.cameras):
            add_daylight(spec)
        return spec

    def _parameters(self) -> dict[str, Parameter]:
        """It offers no parameter, and no body, on which a shift would report a dose and do nothing."""
        model, parameters = self.layout.model, with_effects(self.layout)
        parameters.update(motor_parameters(self.robot, self.control))

        def name_rows(name: str, bodies: list[str]) -> None:
            parameters[name] = dataclasses.replace(parameters[name], bodies=tuple(bodies))

        surfaces = parameters["friction"].bodies
        if self.rough and not terrain.pairs_name_the_floor(model):
            parameters["roughness"] = scalar(0, "m", least=0.0, at_reset_only=True)
        name_rows("friction", ["floor" if body == terrain.NAME else body for body in surfaces])
        if not self.robot.floating:
            moves = model.body_dofnum[model.body_weldid]
            for name in ("mass", "inertia", "com", "payload", "force"):
                name_rows(name, [body * bool(free) for body, free in zip(parameters[name].bodies, moves, strict=True)])
            touches = [*(model.geom_contype | model.geom_conaffinity), *[1] * model.npair]
            name_rows("friction", [body * bool(solid) for body, solid in zip(surfaces, touches, strict=True)])
        if self.robot.tool or self.scene.nominal_size:  # poses from the nominal kinematics would no longer be true
            parameters.pop("size", None)
        parameters.update(starting.start_parameters(self.robot))
        parameters.update(scene_parameters(tuple(self.scene.cameras)) if self.scene.cameras else {})
        if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, TABLE) < 0:
            parameters.pop("texture", None)
        if self.objects:
            self.objects.extend(parameters)
        return parameters

    def why_no_course(self) -> str:
        """Empty where it can build one."""
        if self.rough:
            return "one terrain at a time: `rough` is laid too"
        if terrain.pairs_name_the_floor(self.layout.model):
            return "the model's contact pairs name its floor, so its feet would pass through terrain; use `contype`"
        return "the model has terrain of its own" if self._scenery.present else ""

    def _new_physics(self) -> Motors:
        kind = TorqueMotors if self.robot.torque_rate else Motors
        model = self._lean if self._pool else self.layout.model  # only the first is ever drawn
        return kind(self.layout, copy.copy(model), self.robot, self.scene.max_lead)

    def reset(self, starts: Sequence[Start], randoms: Sequence[np.random.Generator], values: Values) -> None:
        self._pool += [self._new_physics() for _ in range(len(starts) - len(self._pool))]
        self.running, self._applied = shown_first(self._pool, len(starts), self.shown), Applied(self.parameters)
        changes, statures = self._applied.changes(values), []
        self.grounds: list[terrain.Ground] = []
        for row, (physics, start, random) in enumerate(zip(self.running, starts, randoms, strict=True)):
            self._clear(physics)
            physics.set_gains(self.control.kp, self.control.kd)
            physics.apply(changes.get(row, {}))
            physics.start, physics.qpos[physics.positions] = start, self.control.pose
            if self.robot.floating:
                statures.append(self._stand(physics) / self.standing if "size" in physics.values else 1.0)
            self._place(physics, start, random)
            self._lay_out(physics, start)
            if self.objects:
                self.objects.place(physics, start, {name: x[row] for name, x in values.items()})
            elif start.moved:
                _check_apart(physics, start.moved)
            physics.update_poses()
        self._viewed_ground = self.grounds[self.running.index(self.viewed)]
        self._trace = np.array([np.concatenate(physics.snapshot) for physics in self.running])[:, None]
        self._last, self._steps, self._trace_step = np.zeros(len(starts), dtype=int), 0, self.physics_step
        self._followed = False
        self._gains = np.tile(np.concatenate([self.control.kp, self.control.kd]), (len(starts), 1, 1))
        late = round(self.robot.command_delay * SECOND / self.physics_step)
        self._delay = CommandDelay(late, self.control, len(starts))
        self.state: State = {"stature": np.array(statures), "shove": np.zeros(len(starts))} if statures else {}

    def _clear(self, physics: Motors) -> None:
        physics.restore()
        if self.objects:
            self.objects.restore(physics)
        mujoco.mj_resetData(physics.model, physics.data)

    @functools.cached_property
    def _trial(self) -> Motors:
        return self._new_physics()

    def overlap(self, start: Start) -> str:
        """What would start inside the user's objects, with no shift in force. Empty if nothing would."""
        assert self.objects
        physics = self._trial
        self._clear(physics)
        physics.qpos[physics.positions] = np.clip(self.control.pose + start.joint_offsets, *self.ranges.T)
        self._lay_out(physics, start)
        return self.objects.arrange(physics, start, start.offsets)

    def trial_signals(self) -> Signals:
        """The sensors at the start that `overlap` was last asked about, as a batch of one."""
        return self.reader.read(np.concatenate(self._trial.snapshot)[None])

    def _place(self, physics: Motors, start: Start, random: np.random.Generator) -> None:
        joints = (start.state.joints if start.state else physics.joints) + start.joint_offsets
        if "start_offset" in physics.values:  # a joint that starts beyond its range would be shot back into it
            low, high = np.minimum(self.ranges[:, 0], joints), np.maximum(self.ranges[:, 1], joints)
            joints = np.clip(joints + physics.values["start_offset"][:, 0], low, high)
        physics.qpos[physics.positions] = joints if self.robot.floating else np.clip(joints, *self.ranges.T)
        if start.state:
            starting.put(physics, start.state._replace(joints=joints))
        elif self.robot.floating:
            self._stand(physics)
        if "start_state" in physics.values:
            starting.hand_over(physics, physics.values["start_state"][0])
        self.grounds.append(self._ground(physics, start, random))
        self.grounds[-1].lay(physics)

    def _lay_out(self, physics: Motors, start: Start) -> None:
        model, data = physics.model, physics.data
        if self.robot.gripper:
            physics.qpos[self.reader.fingers] = self.robot.gripper.width / len(self.reader.fingers)
        physics.begin()
        for name, pose in start.poses.items():
            body = model.body(body_id(model, name))
            if body.mocapid[0] >= 0:
                data.mocap_pos[body.mocapid[0]] = pose
            else:
                data.joint(body.jntadr[0]).qpos = pose
        for name, colour in start.colours.items():
            model.geom_rgba[model.body(name).geomadr[0]] = (*colour, 1)

    def _ground(self, physics: Motors, start: Start, random: np.random.Generator) -> terrain.Ground:
        if "roughness" in physics.values:
            return terrain.RoughGround(physics.values["roughness"][0, 0], random)
        if start.course:
            return CourseGround(start.course, self.overrun, self._sole)
        return terrain.Ground(self.rough or self.coursed)

    def heights(self, ground: terrain.Ground, points: np.ndarray, ceiling: float) -> np.ndarray:
        """Of the ground at horizontal `points`, of shape (..., 2). The model's own scenery counts below `ceiling`."""
        heights = ground.heights(points)
        return np.maximum(heights, self._scenery.heights(points, ceiling)) if self._scenery.present else heights

    def ground_height(self, ground: terrain.Ground, base: np.ndarray) -> float:
        """The mean under the robot, which does not jump when its base passes over a riser."""
        return float(self.heights(ground, base[:2] + self._underfoot, base[2]).mean())

    def _stand(self, physics: Motors) -> float:
        """Put it level on the ground, and give the height of its base."""
        physics.qpos[self.base : self.base + 7] = 0, 0, 1, 1, 0, 0, 0
        physics.qpos[self.base + 2] -= physics.clearance()
        if not np.isfinite(physics.qpos[self.base + 2]):
            raise InputError("no part of the robot collides, so it cannot stand", "model")
        return float(physics.qpos[self.base + 2])

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> None:
        for row, changes in self._applied.changes(values).items():
            self.running[row].apply(changes)
            if "friction" in changes or "size" in self.running[row].values:  # these write every geom
                self.grounds[row].lay(self.running[row])
        controls = self._delay.delayed(controls, substeps)
        gains = np.concatenate([self._gains, np.concatenate([controls["kp"], controls["kd"]], axis=2)], axis=1)
        retunes = (gains[:, 1:] != gains[:, :-1]).any(axis=2)
        self._gains = gains[np.arange(len(gains)), substeps][:, None]
        self._trace = np.zeros((len(substeps), substeps.max(), self._trace.shape[2]))
        self._last, self._steps = substeps - 1, self._steps + 1
        self._drive(controls, substeps, retunes)
        for physics in self.running if self.rough else ():
            terrain.follow(physics, physics.qpos[self.base : self.base + 2])
        self._note_shove(values, substeps * (self.physics_step / SECOND))

    def _drive(self, controls: Signals, substeps: np.ndarray, retunes: np.ndarray) -> None:
        """Fill the trace: in C for the episodes that allow it, and one physics step at a time for the rest."""
        each = len(substeps) < FEWEST_EPISODES or bool(self.objects)  # whose places differ between the models
        alone = np.array([each or physics.needs_python for physics in self.running]) | retunes.any(axis=1)
        for count in set(substeps[~alone].tolist()):
            rows = np.flatnonzero(~alone & (substeps == count))
            episodes, targets = [self.running[row] for row in rows], controls["joint_target"][rows, :count]
            trace = self._stepper.drive(episodes, targets) if len(rows) >= FEWEST_EPISODES else None
            if trace is None:
                alone[rows] = True
            else:
                self._trace[rows, :count] = trace
        for row in np.flatnonzero(alone).tolist():
            self.running[row].drive(controls, row, retunes[row].tolist(), self._trace[row, : substeps[row]])

    def follow(self, trace: np.ndarray, step: int, values: Values) -> None:
        """In place of `step`, for a stand-in that has driven the one episode itself, and draws its own pictures.

        `trace` has a snapshot for each of its physics steps, which took `step` nanoseconds.
        """
        self._trace, self._last, self._trace_step = trace[None], np.array([len(trace) - 1]), step
        self._followed = True
        self._note_shove(values, np.array([len(trace) * step / SECOND]))

    def _note_shove(self, values: Values, dt: np.ndarray) -> None:
        if self.robot.floating:
            model, shove = self.layout.model, np.zeros(len(dt))
            mass = model.body_subtreemass[model.body_rootid[self.layout.trunk]]
            for name in sorted(values.keys() & {"kick", "force"}):
                size = np.linalg.norm(values[name].sum(axis=1), axis=1)
                shove += size if name == "kick" else size * dt / mass
            self.state["shove"] = shove

    def sense(self, ages: np.ndarray | None = None) -> dict[str, np.ndarray]:
        trace, rows = self._trace, np.arange(len(self._trace))
        if ages is not None:
            return self.reader.read(self.snapshots(ages).reshape(-1, trace.shape[2]))
        final, speeds = trace[rows, self._last], trace[..., self.reader.columns["joint_velocity"]]
        signals = self.reader.read(final) | {"joint_effort": final[:, self.reader.efforts]}
        signals["work"] = np.abs(trace[..., self.reader.efforts] * speeds).sum(axis=(1, 2)) * (
            self._trace_step / SECOND
        )
        if self.robot.floating:
            horizontal = final[:, self.reader.base_velocity + np.arange(2)]
            signals["heading_velocity"] = rotations.to_heading(signals["orientation"], horizontal)
            signals |= self._terrain_signals(signals["base_position"])
        if self._speed_limits:
            fast = self._speed_limits.passed(trace[..., self.reader.columns["joint_position"]], speeds).any(axis=(1, 2))
            signals["reflex"] = fast | np.array([physics.tripped for physics in self.running])
        every = max(round(self.control.rate / (self.scene.camera_rate or self.control.rate)), 1)
        if self.scene.cameras and self._steps % every == 0 and not self._followed:  # else the last frame stands
            self.state.update(self.pictures())
        return signals | self.state

    def _terrain_signals(self, bases: np.ndarray) -> dict[str, np.ndarray]:
        if not (self.rough or self.coursed or self._scenery.present):
            return {}
        places = list(zip(self.grounds, bases, strict=True))
        progress = [ground.progress(base[:2]) for ground, base in places] if self.coursed else []
        signals = dict(zip(terrain.Progress._fields, map(np.array, zip(*progress, strict=True)), strict=False))
        if self.robot.feet:
            signals["stubbed"] = np.array([self._stubs.of(physics) for physics in self.running])
        return signals | {"ground_height": np.array([self.ground_height(*place) for place in places])}

    def snapshots(self, ages: np.ndarray) -> np.ndarray:
        """(batch, ages, values): each episode's, that many physics steps ago. They begin with its qpos."""
        return self._trace[np.arange(len(self._trace))[:, None], np.maximum(self._last[:, None] - ages, 0)]

    def get_state(self) -> np.ndarray:
        episodes = zip(self.running, self._delay.waiting, strict=True)
        return np.array([np.concatenate([waiting.ravel(), physics.get_state()]) for physics, waiting in episodes])

    def set_state(self, states: np.ndarray) -> None:
        for physics, waiting, state in zip(self.running, self._delay.waiting, states, strict=True):
            waiting.flat = state[: waiting.size]
            physics.set_state(state[waiting.size :])

    def keep(self, rows: np.ndarray) -> None:
        self.running, self.seeds = [self.running[row] for row in rows], [self.seeds[row] for row in rows]
        self.grounds = [self.grounds[row] for row in rows]
        self._gains, self._trace, self._last = self._gains[rows], self._trace[rows], self._last[rows]
        self._delay.waiting = self._delay.waiting[rows]
        keep(self.state, rows)
        keep(self._applied.values, rows)

    def warm_up(self) -> None:
        if self.scene.cameras and self._cameras is None:
            self._cameras = Cameras(self.layout.model, self.scene.cameras)

    def pictures(self) -> dict[str, np.ndarray]:
        self.warm_up()
        episodes = zip(self.running, self.seeds, strict=True)
        shots = [self._cameras.shoot(physics, seed, physics.start.props) for physics, seed in episodes if self._cameras]
        return {name: np.stack([shot[name] for shot in shots]) for name in self.scene.cameras}

    @property
    def viewed(self) -> Motors:
        return self._pool[0]

    def render(self, ghost: np.ndarray | None = None) -> np.ndarray:
        """`ghost` is a second, translucent robot: its base's position, its quaternion and its joints."""
        model, posed = self.viewed.model, None
        if ghost is not None:
            posed = self.viewed.qpos.copy()
            posed[self.base : self.base + 7], posed[self.viewed.positions] = ghost[:7], ghost[7:]
        if self._camera is None and self.robot.floating:
            base = int(model.body_rootid[self.layout.trunk])
            span = np.ptp(self.viewed.data.geom_xpos[model.body_rootid[model.geom_bodyid] == base, :2], axis=0).max()
            self._camera = Camera(model, base, (0, 0, 0.83 * self.standing), 3.3 * max(self.standing, span))
        whole = self.objects.view(self.viewed) if self.objects else (tuple(model.stat.center), 2 * model.stat.extent)
        view = self.scene.view or whole
        self._camera = self._camera or Camera(model, None, *view)
        ground = self._viewed_ground
        height = self.ground_height(ground, self.viewed.qpos[self.base : self.base + 3]) if self.robot.floating else 0
        return self._camera.shoot(self.viewed.data, posed, height, ground.azimuth)

    def close(self) -> None:
        if self._camera:
            self._camera.close()
        if self._cameras:
            self._cameras.close()
        self._camera = self._cameras = None


def _check_apart(physics: Motors, moved: str) -> None:
    model, data = physics.model, physics.data
    mujoco.mj_fwdPosition(model, data)
    for geoms in data.contact.geom[data.contact.dist < -1e-4]:
        names = " and ".join(model.body(body).name for body in model.geom_bodyid[geoms])
        raise RunError(f"with the {moved} moved so far, {names} start inside each other")


def _divide(rate: float, physics_step: float | None) -> tuple[int, int]:
    """The physics step in nanoseconds, and how many make a control period. By default, the longest up to 2 ms."""
    ratio = 1 / rate / (physics_step or DEFAULT_PHYSICS_STEP)
    substeps = max(math.ceil(ratio - 1e-3), 1)
    if physics_step and abs(ratio - substeps) > 1e-3:
        raise InputError(f"must divide the policy's control period of {show(1 / rate, 's')}", "physics_step")
    return round(SECOND / rate / substeps), substeps
