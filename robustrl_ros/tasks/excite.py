"""`excite`: a legged robot hangs and swings its joints, so that `calibrate --dynamics` can fit a model to its bag."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Control, Interface, Signal
from robustrl_ros.core.seeds import generator
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND, Seconds, measured_in
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.robots.description import Angle
from robustrl_ros.simulators.base import RobotState, Scene, Start
from robustrl_ros.tasks.base import HOIST, register_task
from robustrl_ros.tasks.legged import LeggedTask

FREQUENCIES = np.array([0.2, 0.7, 2.3, 4.5])  # Hz. The slow ones show gravity and friction, and the fast ones inertia
DETUNING = 0.2  # by which each joint's own may differ, so that no two joints move alike
FADE = 2.0  # s, at each end
LONGEST_LAG = 1 / 30  # s, of kd / kp. More damping would hide a motor's inertia
GAIN_SWING, GAIN_PERIOD = 0.4, 7.0  # a share, and s. At fixed gains, a delay looks like damping and armature
HEIGHT = 3.0  # m

_Amplitude = Annotated[Angle, Field(ge=0, le=1)]


@register_task("excite")
class Excite(LeggedTask):
    """Hang, and swing every joint gently, for `calibrate --dynamics`."""

    metrics: ClassVar[dict[str, str]] = {"peak_joint_speed": "", "energy": "J"}
    kept_up_by: ClassVar[str] = HOIST

    duration: Seconds = Field(60.0, ge=2 * FADE)
    centre: dict[str, Angle] = Field({}, max_length=200)  # by joint, pattern or group. By default, the rest pose
    amplitude: dict[str, _Amplitude] = Field({}, max_length=200)  # likewise: the furthest that a target goes from it
    speed: Annotated[float, measured_in("rad/s")] = Field(0.9, gt=0, le=2)  # the most that one sine has

    _centres: np.ndarray
    _amplitudes: np.ndarray

    def _by_joint(self, key: str, default: np.ndarray) -> np.ndarray:
        for pattern, value in getattr(self, key).items():
            with within(key, pattern):
                default[self.robot.indices([pattern])] = value
        return default

    def default_control(self, control: Control) -> Control:
        robot = self.robot
        self._centres = self._by_joint("centre", robot.column("position").astype(float))
        self._amplitudes = self._by_joint("amplitude", np.full(len(robot.joints), 0.1))
        low, high = robot.column("range").T
        for index in np.flatnonzero(np.minimum(self._centres - low, high - self._centres) < self._amplitudes):
            raise InputError(
                f"{list(robot.joints)[index]} would leave its range; lower this, or move its `centre`", "amplitude"
            )
        return Control(control.rate, self._centres, control.kp, np.minimum(control.kd, LONGEST_LAG * control.kp))

    def scene(self) -> Scene:
        return dataclasses.replace(super().scene(), held_at=HEIGHT)

    def observations(self) -> dict[str, Signal]:
        joints = tuple(self.robot.joints)
        return {
            "excitation": Signal((len(joints),), "rad", labels=joints, disturbable=False),
            "gain_factor": Signal((1,), disturbable=False),
        } | super().observations()

    def reset(self, random: np.random.Generator, seed: int, episode: int, values: Mapping[str, np.ndarray]) -> Start:
        start = super().reset(random, seed, episode, values)
        start.state = RobotState(HEIGHT, np.array([1.0, 0, 0, 0]), np.zeros(6), self._centres, 0 * self._centres)
        return start

    def commands(self, seeds: Sequence[int], now: np.ndarray, state: State) -> dict[str, np.ndarray]:
        if not state:
            shape = (2, len(self._centres), len(FREQUENCIES))
            draws = np.array([generator(seed, "excitation").uniform(-1, 1, shape) for seed in seeds])
            state["rates"], state["phases"] = (
                2 * np.pi * FREQUENCIES * (1 + DETUNING * draws[:, 0]),
                np.pi * draws[:, 1],
            )
            state["sizes"] = self._sizes(state["rates"])
        seconds = now / SECOND
        fade = np.sin(np.pi / 2 * np.clip(np.minimum(seconds, self.duration - seconds) / FADE, 0, 1)) ** 2
        waves = state["sizes"] * np.sin(state["rates"] * seconds[:, None, None] + state["phases"])
        factor = 1 + GAIN_SWING * fade * np.sin(2 * np.pi * seconds / GAIN_PERIOD)
        return {"excitation": self._centres + fade[:, None] * waves.sum(axis=2), "gain_factor": factor[:, None]}

    def _sizes(self, rates: np.ndarray) -> np.ndarray:
        """From the fastest sine down, each takes its equal share of what is left of the amplitude, or less."""
        sizes, left = np.zeros_like(rates), self._amplitudes
        for index in reversed(range(len(FREQUENCIES))):
            sizes[..., index] = np.minimum(self.speed / rates[..., index], left / (index + 1))
            left = left - sizes[..., index]
        return sizes

    def tally(self, signals: Signals, state: State, dt: np.ndarray) -> None:
        shares = np.abs(signals["joint_velocity"]) / self.robot.column("max_speed")
        state["peak_joint_speed"] = np.maximum(state.get("peak_joint_speed", 0.0), shares.max(axis=1))
        state["energy"] = state.get("energy", 0.0) + signals["work"]

    def score(self, signals: Signals, state: State) -> dict[str, np.ndarray]:
        return {"success": ~signals["terminated"], **state}

    def expert(self) -> PolicySource:
        return _Follower()


class _Follower(PolicySource, Policy):
    name = "expert"

    def reads(self, interface: Interface) -> frozenset[str]:
        return frozenset(["excitation", "gain_factor"])

    def load(self, interface: Interface) -> Policy:
        self._gains = {name: interface.actions[name].center for name in ("kp", "kd")}
        return self

    def act(self, signals: Signals, state: State) -> Signals:
        gains = {name: gain * signals["gain_factor"] for name, gain in self._gains.items()}
        return {"joint_target": signals["excitation"], **gains}
