"""From what was measured in a bag to the scenario that reproduces it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robustrl_ros.bags.noise import NoiseFit
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.streams import Fit
from robustrl_ros.bags.survey import Survey
from robustrl_ros.bags.timing import LEAST
from robustrl_ros.core.errors import InputError, unknown
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.results import store
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.robots.robot_file import bundled_robots, load_robot

_REPLACED = {"format", "description", "task_options", "plant", "clock", "each_alone"}
_NOTHING = 1e-6  # SI; float32 rounds by less


def measured(bag: BagReader, survey: Survey) -> list[Fit]:
    """Of a simulated run, what its disruptors did. Of a run on hardware, what the robot's own signals are like."""
    edges = survey.edges
    if not edges.conditions:
        fits = survey.fits()
    elif (bag.folder / store.MANIFEST).is_file() and read_manifest(bag.folder).robot != "simulated":
        fits = edges.fits(disruptors=False)
    elif edges.condition not in (*edges.conditions, "shifted"):
        raise InputError(unknown("condition", edges.condition, edges.conditions))
    else:
        fits = edges.fits(disruptors=True) or edges.fits(disruptors=False)
    if not fits:
        have = ", ".join(f"{name} ({kind})" for name, kind in list(survey.kinds.items())[:30]) or "no messages"
        raise InputError(
            "; ".join([*bag.warnings, f"{bag.path} has no JointState, Imu, Odometry or LowState topic with over "
            f"{LEAST} messages. It has {have}; --topic measures the timing of any that has a header"])
        )  # fmt: skip
    return sorted(fits, key=_rank)


def _rank(fit: Fit) -> tuple[bool, int]:
    return "joint_position" not in fit.signals, -len(fit.joints) * fit.link.messages


def _among(joints: Sequence[str], named: Sequence[str]) -> list[str]:
    """Those of `named` that are a robot's `joints`: as they are, with a prefix, or with another in place of theirs."""
    plain = {name: name.lower().removesuffix("_joint") for name in (*joints, *named)}
    wanted = tuple(plain[joint] for joint in joints)
    stems = {joint.partition("_")[2] for joint in wanted}
    return (
        [name for name in named if plain[name] in wanted]
        or [name for name in named if plain[name].endswith(wanted)]
        or [name for name in named if len(stems) == len(wanted) and plain[name].partition("_")[2] in stems - {""}]
    )


def usual_scenario(bag: BagReader, survey: Survey) -> str | Path:
    if (bag.folder / store.RESOLVED).is_file():
        return bag.folder / store.RESOLVED
    for robot in bundled_robots():
        named = all(any(name.endswith(joint) for name in survey.joints) for joint in robot.joints)
        if robot.examples.scenario and (named or survey.robot == robot.name):
            return robot.examples.scenario
    raise InputError("the bag does not show which robot it is from; name a task and a policy with --scenario")


def unshifted_plan(scenario: str | Path, overrides: Sequence[str]) -> Plan:
    loaded = load_scenario(scenario, ["plant=sim", "clock=lockstep", *overrides])
    loaded.shifts, loaded.level, loaded.level_schedule = [], None, None
    return Runner.load(loaded).plan


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")


@dataclass
class Draft:
    """Each joint, each other signal, and each direction's link is taken from the first of the fits that has it."""

    plan: Plan
    fits: Sequence[Fit]

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.shifts: list[dict[str, Any]] = []
        fits = self._of_the_robot()
        for channel in ("observation", "action"):
            own = [fit for fit in fits if fit.channel == channel]
            for name in dict.fromkeys(name for fit in own for name in fit.signals):
                self._signal(name, [fit for fit in own if name in fit.signals])
            if own:
                self._link(own[0])

    def _of_the_robot(self) -> list[Fit]:
        """The fits without the joints that the robot lacks, such as a gripper's. `fits` loses them too, where mixed."""
        robot, named = (
            self.plan.interface.robot,
            list(dict.fromkeys(joint for fit in self.fits for joint in fit.joints)),
        )
        own = _among(list(load_robot(robot).joints), named) if robot else []
        if not own:
            if robot and (first := next((fit for fit in self.fits if fit.joints), None)):
                self.notes.append(f"The bag names no joint of the {robot}, so those of {first.source} stand for them.")
                own = list(first.joints)
            else:
                return list(self.fits)
        if others := [joint for joint in named if joint not in own]:
            self.notes.append(f"These are not joints of the {robot}, and are left out: {', '.join(others)}.")
        kept = [[joint for joint in fit.joints if joint in own] for fit in self.fits]
        self.fits = [fit.of_joints(joints) if joints else fit for fit, joints in zip(self.fits, kept, strict=True)]
        fits = [fit for fit, joints in zip(self.fits, kept, strict=True) if joints or not fit.joints]
        return sorted(fits, key=_rank)

    def scenario(self, description: str) -> dict[str, Any]:
        base = self.plan.scenario.model_dump(mode="json", exclude=_REPLACED, exclude_defaults=True)
        options = self.plan.task.model_dump(mode="json", exclude_defaults=True)  # with its paths made absolute
        head = {"format": 1, "description": description, "task": base["task"], "task_options": options}
        return head | base | {"shifts": self.shifts}

    def _add(self, channel: str, mode: str, param: str | None, severity: Any, **options: Any) -> None:
        named = {"param": param} if param else {}
        self.shifts.append({"channel": channel, "mode": mode, **named, "severity": severity, **options})

    def _joined(self, name: str, fits: Sequence[Fit]) -> NoiseFit:
        if not name.startswith("joint_") or not fits[0].joints:
            return next((fit for fit in fits if fit.signals[name].measured.any()), fits[0]).signals[name]
        parts, taken = [], set[str]()
        for fit in fits:
            own = fit.signals[name]
            kept = [n for n in own.measured.nonzero()[0].tolist() if fit.joints[n] not in taken]
            taken.update(fit.joints[n] for n in kept)
            parts.append((own, kept))
        if taken and (lacking := dict.fromkeys(joint for fit in fits for joint in fit.joints if joint not in taken)):
            self.notes.append(
                f"{name} is measured without {', '.join(lacking)}, for which the bag has too few numbers."
            )
        return NoiseFit.joined(parts)

    def _signal(self, name: str, fits: Sequence[Fit]) -> None:
        fit, own, interface = fits[0], self._joined(name, fits), self.plan.interface
        found = {mode: size for mode, size in (("gauss", own.noise), ("bias", own.bias)) if size and size > _NOTHING}
        used = self.plan.source.reads(interface) if fit.channel == "observation" else interface.driven
        if own.noise is None and name in used:
            self.notes.append(f"No noise is given for {name}: {fit.source} has too few numbers in a row for it.")
        if found and name not in used:
            self.notes.append(f"{name} is left out, since the policy does not use it.")
            return
        for mode, size in found.items():
            self._add(fit.channel, mode, name, _rounded(size))
        if found and own.at_most:
            self.notes.append(f"The noise of {name} is an upper bound: it moved too fast to be told from its motion.")

    def _link(self, fit: Fit) -> None:
        link, interface = fit.link, self.plan.interface
        delay, grain = "obs_delay" if fit.channel == "observation" else "action_delay", interface.physics_step / SECOND
        if not fit.loss_known:
            self.notes.append(
                f"No loss is given: other messages on its topic name joints of {fit.source}, and may fill its gaps."
            )
        elif link.loss >= 5e-4:
            bursts = link.burst > 1.5 / (1 - link.loss)  # independent losses come in runs of 1 / (1 - loss)
            options = {"duration": f"{link.burst * link.period * 1e3:.3g} ms"} if bursts else {}
            self._add(fit.channel, "burst_loss" if bursts else "drop", None, _rounded(link.loss), **options)
            if link.period < interface.dt / 1.5:
                self.notes.append(
                    f"The loss is that of {fit.source} at {1 / link.period:.0f} Hz. `emulate` loses that share of "
                    "messages; `run` loses that share of control steps, which is harsher."
                )
        if link.delay is None:
            self.notes.append(f"No delay is given: {fit.source} has no stamp on the recorder's clock.")
        elif grains := round(link.delay / grain):  # to the nearest physics step, where `fixed` would round up
            self._add("latency", "fixed", delay, f"{int(grains * grain * 1e6 + 1e-3) / 1e3:g} ms")
        if link.jitter >= 5e-5:
            self._add("latency", "jitter", delay, f"{link.jitter * 1e3:.3g} ms")
        if link.jitter > link.period / 5:
            self.notes.append(
                f"The jitter of {fit.source} is near its period. A message that is overtaken is lost, so neither the "
                "jitter nor the loss is well told from the other."
            )
        if link.pauses:
            self.notes.append(
                f"{fit.source} fell silent for over a second {link.pauses} times; that is not in the loss."
            )
