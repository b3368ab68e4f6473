"""The frames of a real robot during one episode, or while it stands between two."""

from __future__ import annotations

import time

import numpy as np

from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.state import State
from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers.port import Port
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.nodes.wire import STANDING, Tick
from robustrl_ros.robots.limits import LeggedLimits
from robustrl_ros.safety.watchdog import CommandWatchdog
from robustrl_ros.tasks.base import Task
from robustrl_ros.tasks.manager import TaskManager

SLOWING = 1.0  # s in which the velocity command falls to zero after an episode
_GATED = ("motor_fault", "casing_temperature", "winding_temperature", "deadman", "contact_force")
_UNKNOWN = {"base_position": np.full((1, 3), np.nan), "heading_velocity": np.full((1, 2), np.nan)}


def seed_of(plan: Plan, episode: int) -> int:
    return 0 if episode == STANDING else plan.seeds(range(episode, episode + 1))[0]


def task_manager(plan: Plan, episode: int) -> TaskManager:
    """It gives the goal or the instruction that the simulated episode of that number has."""
    assert isinstance(plan.task, Task)
    return TaskManager(plan.task, [seed_of(plan, episode)], plan.task.robot.column("range"), episode=episode)


class RobotEpisode:
    """It gives the signals that a simulated plant would, with NaN for what a robot cannot know."""

    def __init__(self, plan: Plan, port: Port, condition: Condition, first: Tick, began: int) -> None:
        """`began` is on the steady clock."""
        self.plan, self.port, self.tick, self.began = plan, port, first._replace(step=-1), began
        self.scored, self._origin = first.episode != STANDING, first.stamp
        self.watchdog = CommandWatchdog(plan.limits, plan.interface.dt, plan.stages_of(condition), first.continues)
        self.manager = task_manager(plan, first.episode)
        self.command = self.slowing_from = np.zeros(3)  # of a legged robot's velocity
        self.answered, self._latency = -1, -1.0
        self._distance, self._work, self._alignment = 0.0, 0.0, State()
        port.forget()

    def hear_answer(self, step: int, sampled: int) -> None:
        self.watchdog.hear()
        self.answered, self._latency = step, (time.monotonic_ns() - self.began - sampled) / SECOND

    def frame(self, when: int, applied: np.ndarray, stop_reason: str = "", cut: bool = False) -> tuple[Frame, Tick]:
        """The next, as of `when`. It is the last if there is a `stop_reason`, it is `cut`, or the time is up."""
        plan, port, now = self.plan, self.port, max(when - self.began, self.tick.now + (self.tick.step >= 0))
        state = port.batched()
        state |= self.manager.task.aligned(state, self._alignment) if self.scored else {}
        signals = {
            name: state.get(name, np.full((1, *s.shape), np.nan)) for name, s in plan.interface.observations.items()
        }
        signals |= {name: state[name] for name in ("joint_effort", *_GATED) if name in state}
        dt, timed_out = (now - self.tick.now) / SECOND, self.scored and now >= plan.interface.duration
        signals |= {"applied_target": applied[None]}
        if port.robot.floating:
            signals |= self._judge_legged(signals, now, dt)
        else:
            signals |= self.manager.judge(signals, np.array([now]), np.array([dt]))
        last = bool(stop_reason) or cut or timed_out
        scalars = {
            "work": port.work - self._work if self.scored else np.nan, "latency": self._latency, "done": last,
            "stop_reason": stop_reason, "terminated": bool(stop_reason), "truncated": last and not stop_reason,
        }  # fmt: skip
        signals |= {name: np.array([x]) for name, x in scalars.items()}
        self._work, self._latency = port.work, -1.0
        self.tick = self.tick._replace(step=self.tick.step + 1, now=now, stamp=self._origin + now, last=last)
        return Frame(signals, np.array([now]), np.array([now])), self.tick

    def _judge_legged(self, signals: Signals, now: int, dt: float) -> dict[str, np.ndarray]:
        sensed = {**signals, **_UNKNOWN}
        if legs := self.port.odometry:
            sensed["odometry_velocity"] = legs.velocity(signals["joint_position"][0], signals["orientation"][0], dt)[
                None
            ]
        self._distance += float(np.hypot(*self.command[:2])) * dt * self.scored
        steered = self._steered(now) if "command" in self.plan.interface.observations else None
        commands = None if steered is None else {"command": steered[None]}
        judged = self.manager.judge(sensed, np.array([now]), np.array([dt]), commands)
        self.command = judged.get("command", self.command[None])[0]
        return judged | {"commanded_distance": np.array([self._distance]), "base_position": _UNKNOWN["base_position"]}

    def _steered(self, now: int) -> np.ndarray | None:
        """The velocity command, where it is not the task's."""
        assert isinstance(self.plan.limits, LeggedLimits)
        if not self.scored:
            return self.slowing_from * max(1 - now / SECOND / SLOWING, 0)
        if self.plan.hardware.steering_limits() is None:
            return None
        spent = self._distance >= self.plan.limits.max_distance  # standing still is gentler than the gate's stop
        return self.port.steering() * (not spent)
