"""One of LIBERO's environments, started as its published evaluations start it, and with its parameters in reach."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.parameter import Parameter, scalar
from robustrl_ros.plants.libero.library import load_libero, quietly
from robustrl_ros.policies.vla.conventions import LIBERO_RATE
from robustrl_ros.simulators.cameras import LightsAndCameras, Size, scene_parameters
from robustrl_ros.simulators.rendering import Canvas

CAMERAS = {"scene": "agentview", "wrist": "robot0_eye_in_hand"}
JOINTS = tuple(f"joint{number}" for number in range(1, 8))
AT_REST = np.array([0.0] * 6 + [-1.0])  # no motion, and the hand open
SETTLING = 10  # steps before an episode, in which the objects drop onto their supports
_SURFACES = ("fingers", "objects", "furniture")
_SCALED = (
    "body_mass", "body_inertia", "body_subtreemass", "body_invweight0", "dof_M0", "dof_invweight0", "geom_friction",
    "dof_damping", "dof_frictionloss", "actuator_gear",
)  # fmt: skip
Values = Mapping[str, np.ndarray]


def parameters(cameras: tuple[str, ...]) -> dict[str, Parameter]:
    """Most are factors on what a task has, so that they mean the same throughout a suite.

    The arm's own mass and gravity are not among them: the controller would read the change, and cancel it.
    """

    def factors(**rows: Any) -> Parameter:
        return Parameter(np.ones((len(*rows.values()), 1)), "factor", least=0.0, **rows)

    of_the_scene = {name: x for name, x in scene_parameters(cameras).items() if cameras and name != "texture"}
    return of_the_scene | {
        "mass": Parameter(np.ones((1, 1)), "factor", bodies=("objects",), least=0.0, positive=True),
        "friction": factors(bodies=_SURFACES),
        **{name: factors(joints=JOINTS) for name in ("damping", "dry_friction", "gear")},
        **{name: scalar(1, "factor", least=0.0) for name in ("kp", "kd")},
        "force": Parameter(np.zeros((1, 3)), "N", bodies=("hand",)),
    }


@contextlib.contextmanager
def _global_seed(seed: int) -> Iterator[None]:
    before = np.random.get_state()
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)


class Simulation:
    def __init__(self, suite: str, index: int, sizes: Mapping[str, Size]) -> None:
        libero, self.index, self._sizes = load_libero(), index, sizes
        try:
            with quietly(), _global_seed(0):
                tasks = libero.benchmark.get_benchmark_dict()[suite]()
                task, self._starts = tasks.get_task(index), tasks.get_task_init_states(index)
                file = Path(libero.get_libero_path("bddl_files"), task.problem_folder, task.bddl_file)
                self._env = importlib.import_module("libero.libero.envs.env_wrapper").ControlEnv(
                    str(file), use_camera_obs=False, has_offscreen_renderer=False, hard_reset=False, ignore_done=True
                )
        except (OSError, ValueError, AssertionError) as error:
            raise InputError(
                f"LIBERO cannot build {suite}/{index} ({error!s:.300}). If an asset is missing, its download failed: "
                "put the Hugging Face dataset lerobot/libero-assets in ~/.cache/libero/assets. Its other files are "
                "where ~/.libero/config.yaml says"
            ) from None
        self.instruction: str = task.language
        self.model: mujoco.MjModel = self._env.sim.model._model
        self.data: mujoco.MjData = self._env.sim.data._data
        self._nominal = {name: getattr(self.model, name).copy() for name in _SCALED}
        self._places = self.model.body_pos.copy(), self.model.body_quat.copy()
        self._draws = list(self._env.env.object_property_initializers)  # of how far each drawer is open
        self._defaults = {name: own.nominal for name, own in parameters(tuple(sizes)).items()}
        self._view = LightsAndCameras(self.model, [self.model.camera(CAMERAS[name]).id for name in sizes])
        self._canvas: Canvas | None = None
        self._drawing, self._pictures = False, dict[str, np.ndarray]()
        if sizes:  # robosuite samples its sensors between two physics steps, so the pictures are taken on its clock
            sensors = importlib.import_module("robosuite.utils.observables")
            shutter = sensors.sensor(modality="shutter")(lambda _: self._take_pictures())
            self._env.env.add_observable(sensors.Observable("shutter", shutter, sampling_rate=LIBERO_RATE))

    def reset(self, start: int, seed: int, values: Values) -> dict[str, Any]:
        """A saved state leaves out where the furniture stands, which LIBERO draws at each reset.

        Evaluations seed it once for a task and take the states in order. So this one follows as many resets.
        """
        self._values, self._drawing = dict(self._defaults), False
        self._write_model()
        with _global_seed(seed):
            for earlier in range(start + 1):  # their resets rebuild the model, and each adds to these draws
                self._env.env.object_property_initializers = self._draws * (earlier + 2)
                self.model.body_pos[:], self.model.body_quat[:] = self._places
                self._env.env.reset()
        robot = self._env.robots[0]
        robot.gripper.current_action = np.zeros(robot.gripper.dof)
        self._gains = robot.controller.kp.copy(), robot.controller.kd.copy()
        self.apply({name: x for name, x in values.items() if name != "force"})
        self._env.set_init_state(self._starts[start])
        for step in range(SETTLING):
            self._drawing = step == SETTLING - 1
            signals = self.step(AT_REST)
        self.apply(values)
        return signals

    def step(self, action: np.ndarray) -> dict[str, Any]:
        seen, reward, success, _ = self._env.step(action)
        inner = self._env.env
        thing, goal = (inner.object_states_dict[inner.obj_of_interest[at]].get_geom_state() for at in (0, -1))
        sensed = {
            "joint_position": seen["robot0_joint_pos"],
            "joint_velocity": seen["robot0_joint_vel"],
            "tool_position": seen["robot0_eef_pos"],
            "tool_orientation": np.roll(seen["robot0_eef_quat"], 1).astype(float),
            "fingers": seen["robot0_gripper_qpos"],
            "object_position": np.array(thing["pos"]),
            "goal_position": np.array(goal["pos"]),
        }
        return sensed | self._pictures | {"instruction": self.instruction, "reward": float(reward), "achieved": success}

    def apply(self, changes: Values) -> None:
        self._values |= changes
        values, robot = self._values, self._env.robots[0]
        self._write_model()
        robot.controller.kp, robot.controller.kd = self._gains[0] * values["kp"][0], self._gains[1] * values["kd"][0]
        self.data.xfrc_applied[self.model.body(robot.robot_model.eef_name).id, :3] = values["force"][0]

    def _write_model(self) -> None:
        model, values, robot = self.model, self._values, self._env.robots[0]
        for name, nominal in self._nominal.items():
            getattr(model, name)[:] = nominal
        loose = np.isin(model.body_rootid, model.jnt_bodyid[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)])
        for name, power in {"body_mass": 1, "body_inertia": 1, "body_subtreemass": 1, "body_invweight0": -1}.items():
            getattr(model, name)[loose] *= values["mass"].item() ** power
        for name, power in {"dof_M0": 1, "dof_invweight0": -1}.items():
            getattr(model, name)[loose[model.dof_bodyid]] *= values["mass"].item() ** power
        of_robot = model.body_rootid == model.body(robot.robot_model.root_body).rootid
        surface = np.where(of_robot, 0, np.where(loose, 1, 2))[model.geom_bodyid]
        model.geom_friction[:] *= values["friction"][surface]
        model.dof_damping[robot._ref_joint_vel_indexes] *= values["damping"][:, 0]
        model.dof_frictionloss[robot._ref_joint_vel_indexes] *= values["dry_friction"][:, 0]
        model.actuator_gear[robot._ref_joint_actuator_indexes] *= values["gear"]
        if self._sizes:
            self._view.apply(values["light"].item(), values["camera_position"], values["camera_turn"])

    def _take_pictures(self) -> float:
        if self._drawing:
            self._pictures = {name: self.picture(name, size) for name, size in self._sizes.items()}
        return 0.0

    def picture(self, camera: str, size: Size) -> np.ndarray:
        """As robosuite draws it, but upright. Its own renderer draws in whichever GL context happens to be current."""
        model, view, options = self.model, mujoco.MjvCamera(), mujoco.MjvOption()
        if self._canvas is None:
            buffer = model.vis.global_
            buffer.offwidth, buffer.offheight = np.max([(buffer.offwidth, buffer.offheight), *self._sizes.values()], 0)
            self._canvas, self._scene = Canvas(model), mujoco.MjvScene(model, maxgeom=model.ngeom + model.nsite + 100)
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera(CAMERAS[camera]).id
        options.geomgroup[0] = 0  # the shapes for collisions
        self._canvas.make_current()
        mujoco.mjv_updateScene(model, self.data, options, None, view, mujoco.mjtCatBit.mjCAT_ALL, self._scene)
        return self._canvas.draw(self._scene, *size)

    def close(self) -> None:
        if self._canvas:
            self._canvas.close()
            self._canvas = None
