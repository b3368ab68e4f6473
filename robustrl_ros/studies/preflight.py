"""`robustrl preflight`: one verdict on whether a policy is ready for its robot."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, field_validator

from robustrl_ros.core.errors import DONE, InputError, choose, some, within
from robustrl_ros.core.options import Options
from robustrl_ros.core.units import Seconds, measured_in, show
from robustrl_ros.engine.levels import axes_of
from robustrl_ros.metrics.episodes import Episodes, Table
from robustrl_ros.metrics.intervals import CONFIDENCE
from robustrl_ros.metrics.record import Json
from robustrl_ros.metrics.requirements import EVERY, Claim, Threshold, weigh
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.results.episode_file import read_table
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import Check, Summary
from robustrl_ros.robots.hardware import DRIVERS, driver_of
from robustrl_ros.studies.execution import probes
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.margins.axes import Directions
from robustrl_ros.studies.margins.batching import SMALL_BATCH
from robustrl_ros.studies.margins.study import MarginSettings, MarginStudy
from robustrl_ros.studies.measured_checks import AXES, measured_checks
from robustrl_ros.studies.policy_under_test import PolicyUnderTest
from robustrl_ros.studies.task_choice import task_for

REACH, STEPS = 2, 4  # delays are followed to twice what is needed, in four steps
MEASURED_STEPS = 16  # of every axis, where there are those of a measured robot too
_ON_BOARD = ("joint_position", "joint_velocity", "orientation", "angular_velocity")  # where its file names no driver
_DELAYS = ("action_delay", "obs_delay")
_WALK = (0.5, 0, 0)
_MANOEUVRES = {"walk": _WALK, "stand": (0, 0, 0), "turn": (0.3, 0, 0.2), "reverse": (-0.3, 0, 0), "stop": _WALK}
_OF_MANOEUVRES = {"walk": {"command", "changes", "random_commands", "duration"}, "track": {"random_start", "duration"}}
_CURVES = {"channel": "dynamics", "mode": "torque_speed", "severity": 1, "friction": False}


class Limits(Options):
    """Ours, not a maker's. Each holds for every episode."""

    tracking: Annotated[float, measured_in("m/s")] = Field(0.15, gt=0, le=0.25)  # standing still misses by 0.3
    turning: Annotated[float, measured_in("rad/s")] = Field(0.1, gt=0, le=0.15)  # and by 0.2
    saturation: Annotated[float, measured_in("ratio")] = Field(0.05, ge=0, le=1)
    speed: Annotated[float, measured_in("ratio")] = Field(0.9, gt=0, le=1)
    chatter: Annotated[float, measured_in("rad")] = Field(0.05, gt=0)
    headroom: float = Field(1.5, ge=1, le=10)  # the delay that it must take, as a multiple of the latency


class PreflightSettings(Options):
    policy: str
    task: str | None = None
    robot: str | None = None
    task_options: dict[str, Any] = Field({})
    policy_options: dict[str, Any] | None = None
    measured: bool = False  # set the robot file's `measured` beside the margins
    latency: Seconds | None = None
    has: list[str] = Field([])  # inputs that the user supplies from elsewhere
    limit: Limits = Limits.build({})
    episodes: int = Field(29, ge=1, le=1000)  # the fewest that show a check to hold for nine in ten
    duration: Seconds = Field(10.0, ge=2, le=600)  # of each of a walker's manoeuvres

    @field_validator("latency")
    @classmethod
    def _plausible(cls, latency: float) -> float:
        if not 1e-3 <= latency <= 0.5:
            raise InputError(f"expected 1 to 500 ms, with its unit as in 25ms, not {show(latency, 's')}")
        return latency


def measured_latency(folder: Path) -> float:
    """The longest that a nominal episode in real time had."""
    manifest = read_manifest(folder)
    if manifest.repeats:
        raise InputError(f"{folder} ran in lockstep, where nothing takes time; give a run on the robot or in real time")
    nominal = read_table(folder, manifest).get("nominal", Episodes())
    if "latency" not in nominal:
        raise InputError(f"{folder} has no nominal episode with a latency")
    return max(float(np.nanmax(nominal["latency"])), 1e-3)


class Preflight(MarginStudy):
    kind = "preflight"

    def __init__(self, settings: PreflightSettings) -> None:
        self.preflight = settings
        self._keys = settings.model_dump(include={"policy", "policy_options", "robot"})
        given = settings.policy, settings.policy_options, settings.robot
        with within("policy"):
            source = None if settings.policy == "expert" else describe_policy(*given)
        task = task_for(source, settings.task, settings.robot) if source else str(settings.task)
        if task.startswith("gym:"):
            raise InputError(f"preflight is for a robot's policy, and this is for {task}; try `robustrl margins`")
        self.manoeuvres = {name: self._case(task, options) for name, options in self._options(task).items()}
        base, axes, steps = next(iter(self.manoeuvres.values())), list(_DELAYS), None
        interface, step = base.subject.plan.interface, base.subject.plan.interface.physics_step / 1e9
        with within("has"):
            self.has = [choose("input", typed, interface.observations) for typed in settings.has]
        robot = base.subject.plan.robot
        assert robot
        delay = robot.measured and robot.measured.command_delay
        self._doubt = delay.high - delay.value if delay else 0.0  # s by which the robot may be slower than its file
        needed = settings.limit.headroom * settings.latency + self._doubt if settings.latency else 0
        self.needed = round(float(np.ceil(needed / step - 1e-4) * step), 9)
        if settings.latency:
            axes, steps = [f"{axis}={REACH * self.needed!r} s" for axis in axes], STEPS
        if settings.measured:
            if not robot.measured:
                raise InputError(
                    f"{robot.file} has no `measured`; `calibrate --dynamics` writes one that has", "measured"
                )
            axes, steps = [*axes, *(name for name in AXES if name in axes_of(base.subject.plan.task))], MEASURED_STEPS
        delays = Directions(base, axes)
        stated, subjects = (
            settings.model_dump(mode="json", exclude={"policy", "robot", "task_options", "policy_options", "measured"}),
            [c.subject for c in self.manoeuvres.values()],
        )
        name = f"{base.subject.plan.source.name}-preflight".replace(":", "-")
        super().__init__(name, base, 0, MarginSettings.build({"steps": steps}), delays, stated, subjects)
        self.manifest.metrics |= probes.UNITS
        self.manifest.notes = [self._about_motors()]

    def _about_motors(self) -> str:
        robot = self.base.subject.plan.robot
        assert robot
        if not robot.motors or robot.real_motors.curves is False:
            why = "as `real_motors` asks" if robot.motors else "since the robot file gives no `motors`"
            return f"the motors have their full torque at any speed, {why}"
        flat = [joint for joint in robot.joints if not robot.motor_of(joint)]
        return "the motors have their torque-speed curves in every episode" + f", but for {some(flat)}" * bool(flat)

    def _options(self, task: str) -> dict[str, Json]:
        name, typed = task.rpartition("/")[2], self.preflight.task_options
        for key in sorted(typed.keys() & _OF_MANOEUVRES.get(name, ())):
            advice = "; pass --duration" * (key == "duration" and name == "walk")
            raise InputError(f"preflight chooses this for each manoeuvre{advice}", "task_options", key)
        if name != "walk":
            return {name: typed | ({"random_start": False} if name == "track" else {})}
        duration = self.preflight.duration
        options: dict[str, Json] = {
            name: typed | {"command": x, "duration": duration} for name, x in _MANOEUVRES.items()
        }
        options["stop"]["changes"] = [{"at": 0.4 * duration, "command": (0, 0, 0)}]
        return options

    def _case(self, task: str, options: Json) -> Case:
        subject = PolicyUnderTest.load(self._keys | {"task": task, "task_options": options})
        robot = subject.plan.robot
        undecided = robot and robot.motors and robot.real_motors.curves is None and robot.real_motors.charge is None
        return Case(subject, [_CURVES] if undecided else [])

    def work(self) -> None:
        numbers, policy = [(0, episode) for episode in range(self.preflight.episodes)], self.manifest.policy.name
        checked = self.drive(
            self.episodes(self.cell(name, (0, rank), policy=policy), case, numbers, SMALL_BATCH, kind="probed")
            for rank, (name, case) in enumerate(self.manoeuvres.items())
        )
        if all(row["success"] for rows in checked for row in rows):  # a policy that fails without a delay has no margin
            self.measure(self.directions)

    def add_findings(self, summary: Summary, table: Table) -> None:
        super().add_findings(summary, table)
        checked = {name: table[name] for name in self.manoeuvres if name in table}
        summary.checks = [*self._of_manoeuvres(checked), *self._of_motors(checked), *self._of_latency()]
        if (robot := self.base.subject.plan.robot) and robot.measured:
            summary.checks += measured_checks(
                robot.measured, robot.trunk or next(iter(robot.measured.links), ""), self.margins
            )
        summary.checks += [self._of_inputs(), self._of_evidence()]
        summary.ready, summary.latency = summary.exit_status == DONE, self.preflight.latency
        held = (min(self._holds(name) or 0.0 for name in _DELAYS) - self._doubt) / self.preflight.limit.headroom
        summary.ready_up_to = math.floor(1e3 * held + 1e-6) / 1e3 if summary.ready else None

    def _holds(self, axis: str) -> float | None:
        return self.margins[axis].holds if axis in self.margins else None

    def _of_evidence(self) -> Check:
        count = self.preflight.episodes
        verdict = weigh(Claim(np.ones(count), 1, Threshold(">=", EVERY), "rate"), CONFIDENCE)
        found = f"{count} of each manoeuvre can show that {verdict.bound:.0%} pass"
        found += f"; it needs {verdict.needs}" * bool(verdict.needs)
        return Check(name="episodes", met=verdict.met, found=found, limit=f"{EVERY:.0%}", outcome=verdict.outcome)

    def _of_manoeuvres(self, checked: dict[str, Episodes]) -> Iterator[Check]:
        limits = self.preflight.limit
        for name, own in checked.items():
            count = int(own["success"].sum())
            found = f"{count} of {own.count} episodes succeed"
            if count < own.count and "completed" in own:
                found += f"; the worst completes {own['completed'].min():.0%} of the motion"
            yield _check(name, count == own.count, found, "all")
            if "command" not in self.base.subject.plan.interface.observations:
                continue
            if "forward_error" not in own or np.isnan(own["forward_error"]).any():
                yield _check(f"{name}: tracking", False, "it fell before it could be judged", "")
                continue
            linear, turning = np.hypot(own["forward_error"], own["left_error"]).max(), own["turning_error"].max()
            yield _check(
                f"{name}: tracking",
                linear <= limits.tracking and turning <= limits.turning,
                f"off by {linear:.2f} m/s and {turning:.2f} rad/s",
                f"{limits.tracking:g} m/s and {limits.turning:g} rad/s",
            )

    def _of_motors(self, checked: dict[str, Episodes]) -> Iterator[Check]:
        limits = self.preflight.limit
        for name, column, limit, form in (
            ("torque saturation", "saturation", limits.saturation, "{:.1%} of steps"),
            ("joint speed", "peak_speed", limits.speed, "{:.0%} of a joint's rated speed"),
            ("chatter", "chatter", limits.chatter, "{:.3f} rad"),
            ("self-collision", "self_collisions", 0, "{:.0f} steps"),
        ):
            if checked:
                worst, where = max((float(own[column].max()), manoeuvre) for manoeuvre, own in checked.items())
                yield _check(
                    name, worst <= limit, form.format(worst) + f", in {where}" * bool(worst), form.format(limit)
                )

    def _of_latency(self) -> Iterator[Check]:
        latency, least = self.preflight.latency, self.needed or 1e-3 * self.preflight.limit.headroom + self._doubt
        needed = f"{show(self.needed, 's')}, for a latency of {show(latency, 's')}" if latency else ""
        robot = self.base.subject.plan.robot
        own = f", on top of the robot's own {show(robot.command_delay, 's')}" if robot and robot.command_delay else ""
        for name in _DELAYS:
            holds = self._holds(name)
            found = "not measured" if name not in self.margins else "not shown to hold even with none"
            found = found if holds is None else f"holds at {show(holds, 's')}{own}"
            yield _check(name.replace("_", " "), holds is not None and holds >= least - 1e-9, found, needed)

    def _of_inputs(self) -> Check:
        plan = self.base.subject.plan
        assert plan.robot
        sensors = DRIVERS[driver_of(plan.robot)].reports if plan.robot.hardware else _ON_BOARD
        absent = [name for name in plan.interface.sensed if name not in sensors]
        lacking = [name for name in absent if name in plan.source.reads(plan.interface) and name not in self.has]
        if lacking:
            flags = " ".join(f"--has {name}" for name in lacking)
            found = f"it reads {', '.join(lacking)}, which the robot does not report; if you supply that, say {flags}"
        else:
            found = "all are on the robot" + f", or are yours ({', '.join(self.has)})" * bool(self.has)
        return _check("inputs", not lacking, found, "")


def _check(name: str, met: Any, found: str, limit: str) -> Check:
    return Check(name=name, met=bool(met), found=found, limit=limit)
