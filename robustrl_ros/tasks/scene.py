"""`scene`: do what the scenario declares as success, among the user's own objects."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import INSTRUCTION, Signal
from robustrl_ros.core.options import one_of
from robustrl_ros.core.pictures import Instruction
from robustrl_ros.core.state import State
from robustrl_ros.core.units import Seconds, show
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.model import read_model
from robustrl_ros.simulators.base import Part, Scene, Start
from robustrl_ros.tasks.arm import SHARED_METRICS, ArmTask
from robustrl_ros.tasks.base import Extremes, register_task
from robustrl_ros.tasks.cameras import WithCameras
from robustrl_ros.tasks.success_rules import Check, Rule
from robustrl_ros.tasks.user_scene import UserScene, key_of

TOOL = "tool"
MAX_RULES = 32
_ROUNDING = 1e-6  # s. A control period is a whole number of nanoseconds, so 30 steps at 60 Hz may fall short of 0.5 s


def _as_rules(typed: Any) -> Any:
    return [typed] if isinstance(typed, dict) else typed


@register_task("scene")
class SceneTask(WithCameras, ArmTask):
    """Among the objects of the MJCF in `scene`, make every rule of `success` hold."""

    needs: ClassVar[tuple[str, ...]] = ("scene", "success")

    duration: Seconds = 10.0
    success: Annotated[list[Rule], BeforeValidator(_as_rules), Field(min_length=1, max_length=MAX_RULES)] | None = None
    success_at: Annotated[str, one_of("success_at", "end", "any_time")] = "end"
    instruction: Instruction | None = None

    _checks: list[Check] | None = None
    _robot_parts: dict[str, Part]  # those that the rules name

    @classmethod
    def why_unsuited(cls, robot: Robot) -> str:
        return "" if robot.model and not robot.floating else "it needs a model on a fixed base"

    @property
    def _own(self) -> UserScene:
        if self.user_scene is None:
            raise InputError("this is required: the MJCF file of your objects", "scene")
        return self.user_scene

    @property
    def checks(self) -> list[Check]:
        if self._checks is None:
            scene, self._robot_parts, checks = self._own, {}, list[Check]()
            if self.success is None:
                raise InputError("this is required, as in {body: mug, within: 3 cm, of: shelf_top}", "success")
            for index, rule in enumerate(self.success):
                with within("success", index):
                    if rule.time > self.duration:
                        raise InputError(f"this is longer than the `duration` of {show(self.duration, 's')}", "for")
                    checks.append(rule.check(scene, self._find))
            names = [check.metric for check in checks]
            ranks = [names[: index + 1].count(name) for index, name in enumerate(names)]
            self._checks = [
                dataclasses.replace(check, metric=check.metric + f"_{rank}" * (rank > 1))
                for check, rank in zip(checks, ranks, strict=True)
            ]
        return self._checks

    def _find(self, typed: str, kinds: tuple[str, ...]) -> str:
        """The scene's names come first, then the tool point, then the robot's own."""
        scene = self._own
        own = {name: key for kind in reversed(kinds) for (each, name), key in scene.keys.items() if each == kind}
        own |= {TOOL: TOOL} if self.robot.tool and TOOL not in own else {}
        if typed.strip().lower() in map(str.lower, own):
            return own[choose(kinds[0], typed, own)]
        assert self.robot.model
        spec = read_model(self.robot.model)
        members = {"body": spec.bodies[1:], "site": spec.sites}
        robots = {each.name: Part(kind, each.name) for kind in reversed(kinds) for each in members[kind] if each.name}
        if typed.strip().lower() not in map(str.lower, robots):
            other = next((kind for kind, name in scene.keys if name.lower() == typed.strip().lower()), None)
            if other:
                raise InputError(f"{typed} is a {other}, not a {' or a '.join(kinds)}")
            raise InputError(unknown(" or ".join(kinds), typed, own) + "; or one of the robot's")
        part = robots[choose(kinds[0], typed, robots)]
        if part not in self._robot_parts.values():
            self._robot_parts[key_of(part.name, part.kind, scene.parts | self._robot_parts)] = part
        return next(key for key, each in self._robot_parts.items() if each == part)

    def scene(self) -> Scene:
        assert self.robot.model and self.checks
        scene = Scene(self.robot.model, self.physics_step, max_lead=self.max_lead, parts=self._robot_parts)
        if self.max_lead and not self.robot.torque_rate:
            raise InputError("this needs the robot file's `torque_rate`", "max_lead")
        return self.with_cameras(scene)

    def observations(self) -> dict[str, Signal]:
        words = {"instruction": INSTRUCTION} if self.instruction else {}
        return {**self._own.signals(self.scene().parts), **self.images(), **words}

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        offsets = self.initial_noise * random.standard_normal(len(self.robot.joints))
        return Start(offsets, given={"instruction": self.instruction} if self.instruction else {})

    def why_no_start(self, signals: Signals) -> str:
        if not self.achieved(signals).item():
            return ""
        values = ", ".join(f"{x.metric} is {show(x.measure(signals).item(), x.unit)}" for x in self.checks)
        problem = "every rule holds" if len(self.checks) > 1 else "the rule holds"
        return f"{problem} at the start already ({values}), so doing nothing would succeed"

    def usual_axes(self) -> tuple[str, ...]:
        scene, model = self._own, self._own.file.model
        about = {
            model.body(model.body_rootid[part.id if kind == "body" else part.bodyid[0]]).name
            for rule in self.success or ()
            for kind, name in scene.keys
            if name.lower() == str(getattr(rule, kind)).strip().lower()
            for part in [getattr(model, kind)(name)]
        }
        keys = [scene.keys["body", name] for name in scene.file.objects if name in about]
        return tuple(f"{key}_{what}" for key in keys for what in ("mass", "friction", "position"))

    def achieved(self, signals: Signals) -> np.ndarray:
        return np.all([check.holds(signals) for check in self.checks], axis=0)

    def reward(self, signals: Signals) -> np.ndarray:
        return 0.25 * np.mean([x.closeness(signals) for x in self.checks], axis=0) + 0.75 * self.achieved(signals)

    def scored(self) -> dict[str, str]:
        shared = {name: unit for name, unit in SHARED_METRICS.items() if self._has(name)}
        return {check.metric: check.unit for check in self.checks} | shared

    def known_extremes(self) -> dict[str, Extremes]:
        return {check.metric: check.extremes for check in self.checks}

    def _has(self, metric: str) -> bool:
        return bool({"reflex": self.robot.reflexes, "peak_tool_speed": self.robot.tool}.get(metric, True))

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        super().tally(signals, state, dt)
        holds = np.stack([check.holds(signals) for check in self.checks], axis=1)
        before = state.get("held", np.full(holds.shape, -1.0))  # the seconds for which each has held, or -1
        state["held"] = np.where(holds, np.where(before < 0, 0, before + dt[:, None]), -1)
        met = (state["held"] >= np.array([check.time for check in self.checks]) - _ROUNDING).all(axis=1)
        state["met"] = met | (state.get("met", False) & (self.success_at == "any_time"))

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        scores = {check.metric: check.measure(signals) for check in self.checks}
        scores |= {name: state[name] for name in SHARED_METRICS if self._has(name)}
        return {"success": state["met"] & (state["reflex"] != 1), **scores}
