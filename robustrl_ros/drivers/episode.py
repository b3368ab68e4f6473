"""A stretch of frames from a real robot: one episode, or the standing between two."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.diagnosis import state_of
from robustrl_ros.drivers.port import Port
from robustrl_ros.drivers.unitree.port import G1Port
from robustrl_ros.nodes.wire import STANDING, Tick
from robustrl_ros.plants.bare import BareTask
from robustrl_ros.plants.franka.arm import Arm
from robustrl_ros.plants.franka.table import Table
from robustrl_ros.plants.franka.tabletop import Tabletop
from robustrl_ros.plants.g1 import LEGS_AND_WAIST, Walk
from robustrl_ros.plants.robot import joint_limit_cost
from robustrl_ros.robots.limits import G1Limits
from robustrl_ros.safety.watchdog import CommandWatchdog

if TYPE_CHECKING:
    from robustrl_ros.engine.plan import Condition, Plan

SLOWING = 1.0  # s in which the velocity command falls to zero after an episode
_GATED = ("motor_fault", "casing_temperature", "winding_temperature", "deadman", "contact_force")


def given(plan: Plan, seed: int) -> dict[str, np.ndarray]:
    """The observations that are set rather than sensed: an arm's goal or instruction, as in the simulated episode."""
    if isinstance(plan.task, Table):
        episode, texts = (seed - plan.seeds(range(1))[0]) % 2**31, plan.task.instruction
        return {"instruction": np.array([texts[episode % len(texts)]])}
    if isinstance(plan.plant, Tabletop):
        return {"instruction": np.array([plan.plant.instruction_of(seed)])}
    if isinstance(plan.task, BareTask):
        return {"goal": np.array([plan.task.goal])} if plan.task.goal else {}
    return {"goal": plan.plant.reset([seed], {})["goal"]} if "goal" in plan.interface.observations else {}


class RobotEpisode:
    """It gives the signals that the plant's simulator would, with NaN for what a robot cannot know."""

    def __init__(self, plan: Plan, port: Port, condition: Condition, first: Tick, began: int) -> None:
        """`began` is on the steady clock."""
        self.plan, self.port, self.tick, self.began = plan, port, first._replace(step=-1), began
        self.scored, self._origin = first.episode != STANDING, first.stamp
        self.patience = CommandWatchdog(plan, condition, first.continues)
        self.given: dict[str, np.ndarray] = {}
        self.command = self.slowing_from = np.zeros(3)
        self.answered, self._latency = -1, -1.0
        self._distance, self._work = 0.0, 0.0
        self._drawn: State = {}
        port.forget()

    def hear_answer(self, step: int, sampled: int) -> None:
        self.patience.hear()
        self.answered, self._latency = step, (time.monotonic_ns() - self.began - sampled) / SECOND

    def frame(self, when: int, applied: np.ndarray, stop_reason: str = "", cut: bool = False) -> tuple[Frame, Tick]:
        """The next, as of `when`. It is the last if there is a `stop_reason`, it is `cut`, or the time is up."""
        plan, port, now = self.plan, self.port, max(when - self.began, self.tick.now + (self.tick.step >= 0))
        state = state_of(port, plan) | self.given
        signals = {
            name: state.get(name, np.full((1, *s.shape), np.nan)) for name, s in plan.interface.observations.items()
        }
        signals |= {name: state[name] for name in ("joint_effort", *_GATED) if name in state}
        dt, timed_out = (now - self.tick.now) / SECOND, self.scored and now >= plan.interface.duration
        signals |= self._judge(signals, now, dt)
        last = bool(stop_reason) or cut or timed_out
        scalars = {
            "work": port.work - self._work if self.scored else np.nan, "latency": self._latency, "done": last,
            "stop_reason": stop_reason, "terminated": bool(stop_reason), "truncated": last and not stop_reason,
        }  # fmt: skip
        signals |= {"applied_target": applied[None], **{name: np.array([x]) for name, x in scalars.items()}}
        self._work, self._latency = port.work, -1.0
        self.tick = self.tick._replace(step=self.tick.step + 1, now=now, stamp=self._origin + now, last=last)
        return Frame(signals, np.array([now]), np.array([now])), self.tick

    def _judge(self, signals: Signals, now: int, dt: float) -> dict[str, np.ndarray]:
        plan, unknown = self.plan, np.full(1, np.nan)
        assert plan.gate
        joints = slice(LEGS_AND_WAIST if isinstance(plan.task, Walk) else None)
        ranges = np.column_stack([plan.gate.low, plan.gate.high])[joints]
        judged = {"reward": unknown, "cost": joint_limit_cost(signals["joint_position"][:, joints], ranges)}
        if isinstance(plan.plant, Arm):
            judged["reward"] = plan.plant.progress(signals) * dt
        elif isinstance(plan.task, Walk):
            yaw_rate = -(rotations.down(signals["orientation"]) * signals["angular_velocity"]).sum()
            assert isinstance(self.port, G1Port)
            velocity = self.port.legs.velocity(signals["joint_position"][0], signals["orientation"][0], dt)
            judged["velocity_error"] = np.array([[np.nan, np.nan, yaw_rate - self.command[2]]])
            judged["odometry_error"] = (np.append(velocity, yaw_rate) - self.command)[None]
            self._distance += float(np.hypot(*self.command[:2])) * dt * self.scored
            self.command = self._velocity(plan.task, now)
            judged |= {"command": self.command[None], "commanded_distance": np.array([self._distance])}
            judged["base_position"] = np.full((1, 3), np.nan)
        return judged

    def _velocity(self, task: Walk, now: int) -> np.ndarray:
        assert isinstance(self.port, G1Port) and isinstance(self.plan.limits, G1Limits)
        if not self.scored:
            return self.slowing_from * max(1 - now / SECOND / SLOWING, 0)
        if self.port.hardware.commands == "task":
            drawn = self._drawn["command"] = task.commands([self.tick.seed], np.array([now]), self._drawn)
            return np.array(drawn[0])
        spent = self._distance >= self.plan.limits.max_distance  # standing still is gentler than the gate's stop
        return self.port.steering() * (not spent)
