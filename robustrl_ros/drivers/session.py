"""What the bridge does with a robot, phase by phase, at the operator's word.

    disarmed ─arm─▶ homing ─▶ ready ─start─▶ episode ─▶ held ─home─▶ homing …        an arm
                                    └start─▶ standing ─start─▶ episode ─▶ slowing ─▶ standing …   a legged robot

A legged robot that hangs needs no policy to stay up, and goes from an episode back to `ready`. A fault in any
phase leads to `stopped`, which only `arm` leaves.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.units import SECOND
from robustrl_ros.drivers import diagnosis
from robustrl_ros.drivers.episode import SLOWING, RobotEpisode, seed_of
from robustrl_ros.drivers.operator import say
from robustrl_ros.drivers.port import Port
from robustrl_ros.engine.plan import Condition, Plan
from robustrl_ros.engine.standing import standing_runner
from robustrl_ros.nodes.wire import STANDING, Tick
from robustrl_ros.robots.hardware import TrajectoryHardware
from robustrl_ros.tasks.base import HOIST

RAMP = 2.0  # s from the measured pose to the default one, for a legged robot, through any poses between
SETTLING = 0.5  # s
HOME_TOLERANCE = 0.1  # rad
ARMED = ("homing", "ready", "standing", "episode", "slowing", "held")
STALLED = "the bridge stood still"


class Bridge(Protocol):
    """What a session and its console need of the bridge node, which documents each."""

    plan: Plan
    out: Path | None
    epoch: int
    asked: str
    reports: dict[str, dict[str, str]]

    def stall(self) -> str: ...
    def lapse(self) -> str: ...
    def pulse(self) -> None: ...
    def changed(self) -> None: ...
    def finish(self) -> None: ...
    def announce(self, *more: Any) -> None: ...
    def guarded_by_safe_stop(self) -> bool: ...
    def last_recorded_trial(self) -> int: ...
    def blame_last_episode(self, reason: str) -> None: ...
    def publish(self, frame: Frame, tick: Tick, readings: Mapping[str, float]) -> None: ...


class Session:
    def __init__(self, node: Bridge, port: Port) -> None:
        assert node.plan.gate
        self.node, self.port, self.plan, self.gate = node, port, node.plan, node.plan.gate
        self.phase, self.reason, self.arming = "disarmed", "", 0
        self.current: RobotEpisode | None = None
        self.trial = self.started_at = -1  # the last trial, and the first since the policy last took over
        self.balances = port.balances and self.plan.kept_up_by != HOIST
        first = (standing_runner(self.plan) or node).plan.interface.actions  # of the policy that takes over first
        self.rest = {name: np.full(s.shape, s.center) for name, s in first.items()}
        self._holding = self.plan.hardware.homing_gains if self.balances else {}
        self.applied = self.rest["joint_target"]
        self._job: Iterator[None] | None = None
        self._asked: tuple[Condition, int] | None = None
        self._commanded, self._stops, self._stamp = False, 0.0, 0

    @property
    def armed(self) -> bool:
        return self.phase in ARMED

    def enter(self, phase: str) -> None:
        self.phase = phase
        self.node.changed()

    def arm(self) -> None:
        self.arming, self.reason = self.arming + 1, ""
        self.home()

    def home(self) -> None:
        self._job = self._home()
        self.enter("homing")

    def busy_with(self, phase: str, job: Iterator[None]) -> None:
        """Something that is done to a robot that is not armed."""
        before = self.phase

        def then_back() -> Iterator[None]:
            try:
                yield from job
            except RunError as error:
                say(f"{phase} failed: {error}")
            self.enter(before)

        self._job, self._stops = then_back(), 0
        self.enter(phase)

    def start(self, condition: Condition | None = None, episode: int = STANDING) -> None:
        """From the next control step."""
        self._asked = (condition or self.plan.between, episode)
        self.enter("slowing" if episode == STANDING else "episode")

    def stop(self, reason: str) -> None:
        """The robot first, and then the record. A robot that was never commanded is sent nothing."""
        if not self.armed:
            return
        if (stall := self.node.stall()) and not reason.startswith(STALLED):  # which makes everyone else look late
            reason = f"{stall}, and then {reason}"
        if self._commanded:
            self._stops = self.port.stop_repeats
            self._keep_stopped()
        after_episode = self.phase == "slowing" and self.current is not None and self.current.tick.continues
        self.phase, self.reason, self._job, self._asked = "stopped", reason, None, None
        self.node.pulse()
        if after_episode:  # an episode from which the robot does not come to a stand is no success
            self.node.blame_last_episode(f"while slowing to a stand, {reason}")
        if self.current:
            self._publish(time.monotonic_ns(), reason)
        self.enter("stopped")

    def _keep_stopped(self) -> None:
        if self._stops > 0:
            self._stops -= 1
            self.port.stop()

    def leave(self) -> None:
        """Before the process exits: the last of the stop must have arrived."""
        for _ in range(5 if self._stops > 0 else 0):
            self._keep_stopped()
            time.sleep(0.005)
        self.port.flush()

    def monitor(self) -> None:
        """At every tick, with the robot's newest state."""
        if self.armed:
            rival = self._commanded and time.monotonic() - self.port.foreign < diagnosis.QUIET
            reason = diagnosis.danger(self.port, self.plan)
            reason = reason or (f"something else has commanded {self.port.command_topic}" if rival else "")
            if reason := reason or (self.current.watchdog.exhausted("the bridge") if self.current else ""):
                self.stop(reason)
                return
        else:
            self._keep_stopped()
        if not (self.current and self.current.scored):
            self.port.forget()  # only an episode's record is kept

    def step(self, when: int) -> None:
        """At every control step."""
        if self._job is not None:
            job = self._job
            try:
                if next(job, True) and self._job is job:
                    self._job = None
            except RunError as error:
                self.stop(str(error))
        elif self.port.balances and self.armed and (not self.current or self.taking_over()):
            self._hold(self.rest["joint_target"])
        if self._asked:
            (condition, episode), self._asked = self._asked, None
            continues = self.current is not None
            if self.current:
                self._publish(when, cut=True)
            self._begin(when, condition, episode, continues)
        if current := self.current:
            self._publish(when)
            if current.tick.last and self.balances:
                self._begin(when, self.plan.between, STANDING, continues=True).slowing_from = current.command
                self._publish(when)
                self.enter("slowing")
            elif current.tick.last and self.port.balances:
                self.enter("ready")
            elif current.tick.last:
                self.command({"joint_target": self.port.signals["joint_position"]}, hand=False)
                self.enter("held")
            elif self.phase == "slowing" and current.tick.now > (SLOWING + SETTLING) * SECOND:
                self.enter("standing")

    def taking_over(self) -> bool:
        return self.current is not None and self.trial == self.started_at and self.current.answered < 0

    def command(self, command: Signals, hand: bool = True) -> None:
        """Every command passes the gate's limits here as well, so that none depends on another process for them."""
        whole = {name: x[None] for name, x in (self.rest | dict(command)).items()}
        if reason := self.node.lapse() or self.gate.refuse(whole)[0]:
            self.stop(reason)
        elif self.armed:
            state = {name: self.port.signals[name][None] for name in ("joint_position", "joint_velocity")}
            limited = self.gate.limit(whole, state | {"applied_target": self.applied[None]})
            self.applied, self._commanded, self._stops = limited["joint_target"][0], not self.plan.hardware.dry_run, 0
            self.port.send({name: x[0] for name, x in limited.items() if hand or name != "gripper"}, self.node.stall)
            if stall := self.node.stall():
                self.stop(stall)

    def _hold(self, pose: np.ndarray) -> None:
        self.command({"joint_target": pose} | {name: np.full(len(pose), x) for name, x in self._holding.items()})

    def _home(self) -> Iterator[None]:
        while not self.node.guarded_by_safe_stop():
            yield
        yield from self.port.prepare()
        self.applied = np.clip(self.port.signals["joint_position"], self.gate.low, self.gate.high)
        hardware, dt = self.plan.hardware, self.plan.interface.dt
        arm, poses = isinstance(hardware, TrajectoryHardware), [*hardware.homing_poses, self.rest["joint_target"]]
        for start, end in itertools.pairwise(np.array([self.applied, *poses])):
            seconds = RAMP / len(poses)
            if isinstance(hardware, TrajectoryHardware):
                seconds = np.abs(end - start).max() * np.pi / 2 / hardware.homing_speed
            for share in np.linspace(0, 1, max(round(seconds / dt), 1) + 1)[1:]:
                self._hold(start + (end - start) * ((1 - np.cos(np.pi * share)) / 2 if arm else share))
                yield
        for _ in range(1, round(SETTLING / dt)):
            self._hold(self.rest["joint_target"])
            yield
        miss = np.abs(self.port.signals["joint_position"] - self.rest["joint_target"])
        if arm and self._commanded and miss.max() > HOME_TOLERANCE:
            joint = self.gate.joints[int(miss.argmax())]
            raise RunError(f"{joint} stayed {miss.max():.2g} rad from its default pose; is the controller active?")
        self.enter("ready")

    def _begin(self, when: int, condition: Condition, episode: int, continues: bool) -> RobotEpisode:
        self.trial = max(self.trial, self.node.last_recorded_trial()) + 1
        self.started_at = self.started_at if continues else self.trial
        stamp = max(when + self.node.epoch, self._stamp + 1)
        first = Tick(self.trial, condition.name, episode, seed_of(self.plan, episode), 0, 0, stamp, continues=continues)
        self.current = RobotEpisode(self.plan, self.port, condition, first, when)
        return self.current

    def _publish(self, when: int, stop_reason: str = "", cut: bool = False) -> None:
        current = self.current
        assert current
        frame, tick = current.frame(when, self.applied, stop_reason, cut)
        self._stamp, self.current = tick.stamp, None if tick.last else current
        link = self.port.link_readings() if tick.last and current.scored else {}
        self.node.publish(frame, tick, {"began": current.began, **link})
