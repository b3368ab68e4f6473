"""A scenario, checked against its plant and its policy, and ready for either engine."""

from __future__ import annotations

import dataclasses
import functools
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import robustrl_ros.attacks
import robustrl_ros.defenses
import robustrl_ros.shifts  # noqa: F401 - these register the built-in stages
from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.files import write_file
from robustrl_ros.core.parameter import scalar
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.stage import Rollouts, Setup, Slot
from robustrl_ros.core.units import SECOND
from robustrl_ros.defenses.base import Defense, bind_defenses
from robustrl_ros.engine.default_policy import StandIn
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.scenario import EXPERT, Scenario, locate_unless_expert
from robustrl_ros.metrics.episodes import RATES
from robustrl_ros.metrics.requirements import Threshold, column_of
from robustrl_ros.plants.bare import BareTask
from robustrl_ros.plants.base import Extremes, Task
from robustrl_ros.plants.tasks import load_task
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.robots.hardware import load_hardware
from robustrl_ros.robots.limits import load_limits
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.safety.caps import check_caps
from robustrl_ros.safety.gate import Gate, gate_for
from robustrl_ros.shifts.binding import bind_shifts, plant_needs


@dataclass(frozen=True)
class Condition:
    name: str
    shifts: frozenset[str] = frozenset()  # the labels of those in force
    defended: bool = True
    share: float = 1.0  # of each shift's severity


NOMINAL = Condition("nominal")
UNDEFENDED = Condition("undefended", defended=False)
RUNGS = (1 / 3, 2 / 3)  # the shares through which trials on hardware rise


class Plan:
    def __init__(self, scenario: Scenario, calibration: Rollouts | None = None, task: Task | None = None) -> None:
        """Raises `InputError` for all that can be known without loading the policy's network.

        `calibration` saves running the clean episodes again. `task` takes the place of the one that is named.
        """
        self.scenario, self.calibration, self.real = scenario, calibration, scenario.plant == "real"
        with scenario.document.placing():
            self._load(task)
            self._guard()
            self._bind()
            self.requirements = self._requirements()

    def _load(self, task: Task | None) -> None:
        scenario = self.scenario
        plugins.load_installed()
        for index, module in enumerate(scenario.plugins):
            with within("plugins", index):
                plugins.import_user_module(module)
        self.task = task or load_task(scenario.task, scenario.task_options)
        self.task.locate(scenario.folder)
        with within("policy"):
            self.source = self._describe_policy()
            if self.source.robot not in (None, self.task.robot):
                raise InputError(f"{self.source.name} is for the {self.source.robot}, not for {scenario.task}")
        with within("task_options"):
            options = self.source.task_options(scenario.task, scenario.task_options)
        if task is None and options != scenario.task_options:
            self.task = load_task(scenario.task, dict(options))
            self.task.locate(scenario.folder)
        if self.source.cameras is not None:
            self.task.serve(self.source.cameras)
        self.specs = list(scenario.shifts)
        if scenario.level:
            self.specs += load_levels(self.task.level_file()).shifts(scenario.level)
        elif scenario.level_schedule:
            raise InputError("there is no `level` for it to act on", "level_schedule")
        needs = plant_needs(self.specs)
        with within("task_options"):
            self.plant = self.task.plant(self.source.control, needs)
        self.interface = self.plant.interface

    def _guard(self) -> None:
        """`hardware` and `safety` are checked in simulation too, so that a mistake shows before the robot is out."""
        scenario, name = self.scenario, self.task.robot
        self.gate: Gate | None = None
        if isinstance(self.task, BareTask) and not self.real:
            raise InputError(
                f"{scenario.task.removeprefix('robot:')} has no simulator, so it needs `plant: real`", "plant"
            )
        used = [
            key
            for key, on in (("plant", self.real), ("safety", scenario.safety), ("hardware", scenario.hardware))
            if on
        ]
        if not used:
            return
        if name is None:
            raise InputError(f"this is for a robot, and {scenario.task} is not one", used[0])
        robot = load_robot(name)
        with within("hardware"):
            self.hardware = load_hardware(robot, scenario.hardware)
            cameras = [name for name, signal in self.interface.observations.items() if signal.kind == "image"]
            for typed in getattr(self.hardware, "cameras", {}).keys() - cameras:
                raise InputError(unknown("camera of this task", typed, cameras), "cameras", typed)
        with within("safety"):
            self.limits = load_limits(robot, scenario.safety)
            if self.real or self.limits.gate:
                if unset := self.limits.unset():
                    raise InputError(f"the gate needs {', '.join(unset)} for this cell, and they have no defaults")
                self.gate = gate_for(robot, self.limits)

    def _describe_policy(self) -> PolicySource:
        scenario = self.scenario
        if scenario.policy is None:
            return StandIn(self.task)
        if isinstance(scenario.policy, str | Path):
            scenario.policy = locate_unless_expert(str(scenario.policy), scenario.folder)
        if not isinstance(scenario.policy, str) or scenario.policy != EXPERT:
            return describe_policy(scenario.policy, scenario.policy_options)
        if scenario.policy_options:
            raise InputError("`policy_options` change a VLA's card, and the expert has none")
        if not hasattr(self.task, "expert"):
            raise InputError(f"{scenario.task} has no scripted expert")
        expert: PolicySource = self.task.expert()
        return expert

    def _bind(self) -> None:
        scenario = self.scenario
        with within("policy"):
            reads = self.source.reads(self.interface)
        self.shifts, self.defenses = [], []
        setup = Setup(self.interface, reads, self.clean, self.plant.parameters | {"extra_substeps": scalar(0)})
        setup = dataclasses.replace(setup, real=self.real)
        self.reads, self.defenses = reads, bind_defenses(scenario.defenses, setup)
        if self.source.cameras is not None and (copying := self.defenses_on("policy")):
            raise InputError(f"{copying[0].label} combines single actions, and a VLA plans chunks", "defenses")
        facing = self.defenses_on("observation") + self.defenses_on("policy")
        setup = dataclasses.replace(setup, policy=None if scenario.policy is None else self.source, defenses=facing)
        binding = bind_shifts(self.specs, setup, len(scenario.shifts), scenario.level_schedule)
        self.shifts, self.left_out = binding.shifts, binding.left_out
        if scenario.level and not any(shift.index >= len(scenario.shifts) for shift in self.shifts):
            raise InputError(f"none of its shifts applies here ({'; '.join(self.left_out) or 'it has none'})", "level")
        self.conditions = [NOMINAL]
        if self.shifts:
            self.conditions.append(Condition("shifted", frozenset(shift.label for shift in self.shifts)))
        if scenario.each_alone and len(self.shifts) > 1:
            self.conditions += [Condition(f"only_{shift.label}", frozenset([shift.label])) for shift in self.shifts]
        if scenario.defense_cost and self.defenses:
            self.conditions.append(UNDEFENDED)
        self.rungs: list[Condition] = []
        if self.real and self.shifts:
            labels = self.conditions[1].shifts
            self.rungs = [Condition(f"rise_{100 * share:.0f}", labels, share=share) for share in RUNGS]
            with within("shifts"):
                check_caps(self.shifts, self.interface, self.limits.caps)

    def _requirements(self) -> dict[str, Threshold]:
        units = {RATES.get(name, name): unit for name, unit in self.metrics.items()}
        requirements = {}
        for typed, threshold in self.scenario.require.items():
            with within("require", typed):
                metric = choose("metric", typed, units)
                if reason := self.task.why_missing(column_of(metric)):
                    raise InputError(
                        reason + ", or require `upright`" * (metric == "success_rate" and "upright" in units)
                    )
                requirements[metric] = Threshold.read(threshold, units[metric], metric)
        return requirements

    @functools.cached_property
    def policy(self) -> Policy:
        with self.scenario.document.placing(), within("policy"):
            return self.source.load(self.interface)

    @property
    def metrics(self) -> dict[str, str]:
        """The scores of an episode, with their units."""
        metrics = {"success": "ratio", "return": "", "cost": "", "steps": "", **self.task.scored(), "latency": "s"}
        if self.gate:
            metrics["safe_stops"] = ""
        if self.task.cost_budget is not None:
            metrics["within_budget"] = "ratio"
        if any(shift.stage.edge == "learner" for shift in self.shifts):
            metrics |= {"learner_return": "", "learner_cost": ""}
        return metrics

    @property
    def extremes(self) -> dict[str, Extremes]:
        """Of the metrics for which they are known."""
        duration, steps = self.interface.duration / SECOND, self.interface.steps
        known = dict.fromkeys(("return", "learner_return"), self.task.returns(duration)) | self.task.extremes
        known |= {"steps": (0, steps), "time_achieved": (0, duration), "safe_stops": (0, 1)}
        return {name: known[name] for name in self.metrics if name in known}

    def shifts_on(self, edge: str, condition: Condition | None = None) -> list[Slot]:
        """Those in force under `condition`, or under any."""
        return [s for s in self.shifts if s.stage.edge == edge and (condition is None or s.label in condition.shifts)]

    def defenses_on(self, edge: str, condition: Condition = NOMINAL) -> list[Slot]:
        slots = self.defenses if condition.defended else []
        return [slot for slot in slots if isinstance(slot.stage, Defense) and slot.stage.edge == edge]

    def seeds(self, episodes: range, purpose: Purpose = Purpose.REPORTING) -> list[int]:
        return [episode_seed(self.scenario.seed, episode, purpose) for episode in episodes]

    def clean(self) -> Rollouts:
        """Undefended, unshifted episodes on the calibration seeds."""
        from robustrl_ros.engine.rollout import record_rollouts

        if self.calibration is None:
            self.calibration = record_rollouts(self)
        return self.calibration


def save_rollouts(rollouts: Rollouts, path: Path) -> None:
    arrays = {f"{index}|{name}": x for index, episode in enumerate(rollouts) for name, x in episode.items()}
    np.savez_compressed(packed := io.BytesIO(), format=1, **arrays)  # type: ignore[arg-type]
    write_file(path, packed.getvalue())


def load_rollouts(path: Path) -> Rollouts:
    episodes: dict[str, dict[str, np.ndarray]] = {}
    with np.load(path, allow_pickle=False) as arrays:
        for key in arrays:
            if "|" in key:
                episodes.setdefault(key.partition("|")[0], {})[key.partition("|")[2]] = arrays[key]
    return list(episodes.values())
