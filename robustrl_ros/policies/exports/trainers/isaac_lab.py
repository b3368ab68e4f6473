"""The `params/env.yaml` of a manager-based environment: Isaac Lab's, or mjlab's, which follows it."""

from __future__ import annotations

import re
from typing import Any

from robustrl_ros.core.errors import some
from robustrl_ros.policies.exports import trainer_terms
from robustrl_ros.policies.exports.importer import IMPORTERS, Importer
from robustrl_ros.policies.exports.keys import Count, Number, Positive, Range, Section
from robustrl_ros.policies.exports.settings import (
    BY_TERM,
    NEEDS_ORDER,
    NO_LIMIT,
    TRACKS,
    Assumed,
    Key,
    Missing,
    Settings,
)
from robustrl_ros.policies.exports.trainer_terms import (
    ASSET_KEYS,
    FUNCTIONS,
    TERM_KEY,
    matching,
    motors,
    patterns,
    pick_joints,
)

_MAKERS = ("isaaclab.envs.mdp.", "omni.isaac.lab.envs.mdp.", "mjlab.", "unitree_rl_lab.")
_UNITREE_PHASE = re.compile(r"(src|mjlab)\.tasks\.velocity\.mdp\.observations\.phase")
_SENSORS = {"robot/imu_lin_vel": "base_lin_vel", "robot/imu_ang_vel": "base_ang_vel"}
_PD_LAW = re.compile(r"(Implicit|PD|Unitree)Actuator|DCMotor")
_OLD_ORDER = (
    "The action is taken to follow the articulation's joint order. It lists every joint with preserve_order, which "
    "Isaac Lab ignored until late in 2024. In the trainer, print the action term's _joint_ids: a slice confirms this."
)
_ROBOT = r"scene/(entities/)?[^/]+"
_ACTUATOR = rf"{_ROBOT}/(articulation/)?actuators/[^/]+(/base_cfg)?"
_HARMLESS = (
    # What the policy was trained to do
    "rewards|terminations|curriculum|metrics|episode_length_s|is_finite_horizon|scale_rewards_by_dt|auto_reset",
    r"commands/[^/]+/(?!class_type$)[^/]+|\w+_link_names?|joint_names",
    # Training's randomisation, noise and delays; here, shifts do that
    "events|seed",
    rf"{TERM_KEY}/(noise|delay_\w+|params/biased)|observations/[^/]+/(enable_corruption|nan_\w+)",
    rf"{_ACTUATOR}/\w*delay\w*",
    # The trainer's world, and its model of the robot; here, the task's are used
    r"sim/(?!(dt|mujoco)$)[^/]+|sim/mujoco/(?!timestep$)[^/]+",
    rf"{_ROBOT}/(class_type|prim_path|articulation_root_prim_path|spawn|spec_fn|collision_group|sort_actuators)",
    rf"{_ROBOT}/(lights|cameras|textures|materials|meshes|geoms|collisions|sensors)",
    rf"{_ROBOT}/(init_state/(pos|rot|lin_vel|ang_vel)|(articulation/)?soft_joint_pos_limit_factor)",
    rf"{_ACTUATOR}/(\w*(effort|velocity)_limit\w*|saturation_effort|armature|\w*friction\w*|viscous_damping)",
    rf"{_ACTUATOR}/([XY][12]|F[sd]|Va)",  # Unitree's curves of torque and friction
    r"scene/(?!(robot|entities)$)[^/]+|scene/entities/(?!robot$)[^/]+",
    # What only the critic or a teacher sees
    r"observations/(?!(policy|actor)$)[^/]+",
    ASSET_KEYS,
    # Display and logging
    "viewer|ui_window_class_type|recorders|video_recorder|xr|teleop_devices|isaac_teleop|log_dir|compute_final_obs",
    r"(num_)?rerenders?_on_reset|wait_for_textures|\w*io_descriptors\w*|.+/(debug_vis|\w+_debug_print)",
    # Read only where another key does not override them
    r"actions/[^/]+/(offset|preserve_order)",
    rf"{TERM_KEY}/(history_length|flatten_history_dim|params/action_name|params/asset_cfg/(joint_ids|preserve_order))",
)


def read_env(env: Section, settings: Settings, earlier: Settings) -> None:
    """The file lacks the articulation's joint order, and which groups of observations the actor reads."""
    _Reader(env, settings, earlier.stated(Key.ORDER)).read(earlier.stated(Key.GROUPS))


IMPORTERS.add("isaac_lab", Importer(read_env, "env.yaml", 40, "decimation", _HARMLESS))


def _last_name(path: str) -> str:
    return re.split("[:.]", path)[-1]


class _Reader:
    def __init__(self, env: Section, settings: Settings, order: list[str] | None) -> None:
        self.env, self.settings, self.order = env, settings, order
        self.joints = order or motors()
        self.unmatched: dict[str, None] = {}  # patterns that match none of the joints
        self.is_mjlab = "entities" in env.part("scene")

    def read(self, groups: list[str] | None) -> None:
        env, sim = self.env, self.env.part("sim")
        step = sim.get("dt", Positive) or sim.part("mujoco").get("timestep", Positive)
        if step or "decimation" in env:
            period = env.need("decimation", Positive) * (step or sim.need("dt", Positive))
            self.settings.values[Key.RATE] = round(1 / period, 9)
        pose = self._robot((env.part("scene").part("entities") if self.is_mjlab else env.part("scene")).part("robot"))
        if "actions" in env:
            self._action(env.part("actions"), pose)
        if "observations" in env:
            self._observation(env.part("observations"), groups)
        if self.unmatched:
            self.settings.unsupported.insert(
                0, f"it was trained on joints that the {len(motors())}-joint G1 lacks: {some(list(self.unmatched))}"
            )

    def _matching(self, pattern: str, among: list[str]) -> list[str]:
        if not matching(pattern, self.joints):
            self.unmatched[pattern[:80]] = None
        return matching(pattern, among)

    def _resolve(self, section: Section, key: str, preserve_order: bool = False) -> tuple[list[str], bool]:
        """The joints that the patterns under `key` pick, and whether their order is known."""
        groups = [self._matching(pattern, self.joints) for pattern in patterns(section, key)]
        picked = list(dict.fromkeys(joint for group in groups for joint in group))
        if preserve_order:
            return picked, bool(self.order) or all(len(group) == 1 for group in groups)
        return [joint for joint in self.joints if joint in picked], bool(self.order)

    def _by_joint(self, section: Section, key: str, kind: Any, among: list[str], default: Any) -> dict[str, Any]:
        """A setting is one value, or a value for each pattern."""
        if not isinstance(section.data.get(key), dict):
            return dict.fromkeys(among, section.get(key, kind, default))
        given = section.get(key, dict[str, kind], {})
        matched = {joint: given[pattern] for pattern in reversed(given) for joint in self._matching(pattern, among)}
        return dict.fromkeys(among, default) | matched

    def _start(self, state: Section, key: str) -> dict[str, float]:
        if not self.is_mjlab:
            return self._by_joint(state, key, Number, self.joints, 0.0)
        given = state.get(key, dict[str, Number], {})  # here a pattern need only match a name's start, or nothing
        matched = {joint: given[p] for p in reversed(given) for joint in matching(p, self.joints, re.match)}
        return dict.fromkeys(self.joints, 0.0) | matched

    def _robot(self, robot: Section) -> dict[str, float]:
        """Returns the default pose, where the file has it."""
        settings, state = self.settings, robot.part("init_state")
        pose = self._start(state, "joint_pos") if state.data.get("joint_pos") is not None else {}
        settings.for_joints("default_pose", pose)
        if any(self._start(state, "joint_vel").values()):
            settings.unsupported.append(
                "init_state.joint_vel is not zero, and a card subtracts nothing from joint speeds"
            )
        if robot.get("joint_sdk_names", list[str], motors()) != motors():
            settings.unsupported.append(f"joint_sdk_names are not the motors of the {len(motors())}-joint G1, in order")
        for actuator in (robot.part("articulation") if self.is_mjlab else robot).part("actuators").parts().values():
            self._gains(actuator.part("base_cfg") if "base_cfg" in actuator else actuator)
        return pose

    def _gains(self, actuator: Section) -> None:
        joints, _ = self._resolve(
            actuator, "target_names_expr" if "target_names_expr" in actuator else "joint_names_expr"
        )
        if not joints and not self.unmatched:
            raise actuator.error("it names no joints")
        self._acts_on_joints(actuator)
        model = _last_name(actuator.get("class_type", str, "PDActuator"))
        if not _PD_LAW.search(model):
            self.settings.unsupported.append(f"its actuator model {model[:80]} is not known to be a PD law")
            actuator.skip()
            return
        for setting, key in (("kp", "stiffness"), ("kd", "damping")):
            default = 0.0 if key in actuator else Missing("env.yaml leaves it to the robot's USD or MJCF file")
            self.settings.for_joints(setting, self._by_joint(actuator, key, Number, joints, default))

    def _acts_on_joints(self, section: Section) -> None:
        if patterns(section, "transmission_type") not in ([], ["joint"]):
            raise section.error("a card drives joints only", "transmission_type")

    def _on_the_robot(self, section: Section, *keys: str) -> None:
        for key in keys:
            if section.get(key, str, "robot") != "robot":
                raise section.error("expected `robot`, the only asset that a card knows", key)

    def _action(self, actions: Section, pose: dict[str, float]) -> None:
        settings, parts = self.settings, actions.parts()
        # mjlab's file names no class. Its exporter takes the action called joint_pos to be a JointPositionAction.
        kinds = [_last_name(part.get("class_type", str, name)) for name, part in parts.items()]
        if kinds not in (["JointPositionAction"], ["joint_pos"]):
            found = ", ".join(f"{name} ({kind})" for name, kind in zip(parts, kinds, strict=True))
            raise actions.error(f"a card drives one JointPositionAction, not {found or 'nothing'}")
        (action,) = parts.values()
        self._on_the_robot(action, "asset_name", "entity_name")
        self._acts_on_joints(action)
        driven = self._driven(action)
        settings.for_joints("action.scale", self._by_joint(action, "scale", Number, driven, 1.0))
        settings.for_joints("action.limits", self._by_joint(action, "clip", Range, driven, NO_LIMIT))
        if action.get("use_default_offset", bool, True):
            settings.for_joints("action.offset", {joint: pose[joint] for joint in driven if pose})
        else:
            settings.for_joints("action.offset", self._by_joint(action, "offset", Number, driven, 0.0))

    def _driven(self, action: Section) -> list[str]:
        key = "actuator_names" if "actuator_names" in action else "joint_names"
        maker = action.get("class_type", str, "")
        # mjlab, which names no class, ignores `preserve_order`.
        preserve_order = bool(maker) and action.get("preserve_order", bool, False)
        driven, ordered = self._resolve(action, key, preserve_order)
        if not driven:
            raise action.error(f"it matches none of the joints of the {len(motors())}-joint G1", key)
        if preserve_order and maker.startswith("omni.") and len(driven) == len(self.joints) and driven != self.order:
            self.settings.values[Key.DRIVEN] = Assumed(self.order, _OLD_ORDER) if self.order else NEEDS_ORDER
        else:
            self.settings.values[Key.DRIVEN] = driven if ordered else NEEDS_ORDER
        return driven

    def _observation(self, observations: Section, groups: list[str] | None) -> None:
        names, terms = [], []
        for title in groups or ["actor" if "actor" in observations else "policy"]:
            if title not in observations:
                raise observations.error(f"the actor reads the group {title!r}, which is missing")
            group = observations.part(title)
            if not group.get("concatenate_terms", bool, True) or group.get("concatenate_dim", int, -1) not in (-1, 0):
                raise group.error("a card joins its terms end to end", "concatenate_terms")
            for name, spec in (group.part("terms") if "terms" in group else group).parts().items():
                stacking = group if "history_length" in group else spec  # the group's overrides its terms'
                history = stacking.get("history_length", Count) or 1
                if history > 1:
                    self.settings.values[Key.STACKING] = BY_TERM
                    if not stacking.get("flatten_history_dim", bool, True):
                        self.settings.unsupported.append(
                            f"the history of {name} is not flattened, and a card's input is flat"
                        )
                names.append(name)
                terms.append(self._term(spec) | trainer_terms.scale_and_clip(spec) | {"history": history})
        self.settings.add_terms(terms)
        self.settings.values |= {Key.TERM_NAMES: names} | ({Key.GROUPS: groups} if groups else {})

    def _function(self, path: str, params: Section) -> str:
        """The name in `FUNCTIONS` of what it computes, or else its own."""
        function = _last_name(path)
        if _UNITREE_PHASE.fullmatch(path):
            return "gait_phase"
        if not path.startswith(_MAKERS):
            return path
        if function == "builtin_sensor":
            sensor: str = params.need("sensor_name", str)
            return _SENSORS.get(sensor, f"the sensor {sensor}")
        if function != "generated_commands":
            return function
        name, commands = params.need("command_name", str), self.env.part("commands")
        if name not in commands:
            raise params.error(f"there is no command {name!r}", "command_name")
        command = commands.part(name)
        if "motion_file" in command:
            raise command.error(TRACKS)
        kind = _last_name(
            command.get("class_type", str, "VelocityCommand" if "lin_vel_x" in command.part("ranges") else name)
        )
        return "velocity_commands" if kind.endswith("VelocityCommand") else f"the command {kind}"

    def _term(self, spec: Section) -> dict[str, Any]:
        params = spec.part("params")
        function = self._function(spec.need("func", str), params)
        if function not in FUNCTIONS:
            self.settings.unsupported.append(f"no term is known to compute {function[:120]}")
            params.skip()
            return {"term": _last_name(function)}
        term, asset = dict(FUNCTIONS[function]), params.part("asset_cfg")
        self._on_the_robot(asset, "name")
        if "joint_names" in asset:
            joints, ordered = self._resolve(asset, "joint_names", asset.get("preserve_order", bool, False))
        else:
            joints, ordered = pick_joints(asset, self.joints), bool(self.order)
        if function.startswith("joint_"):
            term["joints"] = joints if ordered else NEEDS_ORDER
        if function == "gait_phase":
            if "command_name" in params and params.get("command_name", str) not in self.env.part("commands"):
                raise params.error("there is no such command", "command_name")
            term |= {"zero_below": 0.0} | trainer_terms.clock(params)
        if "sensor_name" in params and function == "base_lin_vel":
            self.settings.values[trainer_terms.IMU_VELOCITY] = True
        return term
