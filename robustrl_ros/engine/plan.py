"""A plan: a scenario, checked against its plant and its policy. It is plain data, and holds neither of them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robustrl_ros.core.interface import Interface
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.stage import Slot
from robustrl_ros.core.units import SECOND
from robustrl_ros.defenses.base import Defense
from robustrl_ros.diagnosis.diagnoser import CAUSE_COLUMNS
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.requirements import Threshold
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.policies.node import NodeSource
from robustrl_ros.robots.description import Robot
from robustrl_ros.robots.hardware import Hardware
from robustrl_ros.robots.limits import Limits
from robustrl_ros.safety.gate import Gate
from robustrl_ros.shifts.base import Shift
from robustrl_ros.shifts.binding import BoundShift
from robustrl_ros.tasks.base import HOIST, STANDING_POLICY, Extremes, Scoring, Task


@dataclass(frozen=True)
class Condition:
    name: str
    shifts: frozenset[str] = frozenset()  # the labels of those in force
    defended: bool = True
    share: float = 1.0  # of each shift's severity


NOMINAL = Condition("nominal")
UNDEFENDED = Condition("undefended", defended=False)
RUNGS = (1 / 3, 2 / 3)  # the shares through which trials on hardware rise


@dataclass(frozen=True, eq=False)
class Plan:
    scenario: Scenario
    task: Scoring
    source: PolicySource
    interface: Interface
    reads: frozenset[str]  # the observations that the policy reads
    plant_files: Sequence[Path]  # what the plant was built from, besides its task's files
    plant_assumptions: Sequence[str] = ()
    driver: Hardware | None = None  # where the scenario states `hardware`, or the plant is real
    gate: Gate | None = None
    shifts: Sequence[BoundShift] = ()
    left_out: Sequence[str] = ()  # of a level's shifts, each with its reason
    defenses: Sequence[Slot] = ()
    requirements: Mapping[str, Threshold] = field(default_factory=dict)

    @property
    def real(self) -> bool:
        return self.scenario.plant == "real"

    @property
    def node(self) -> NodeSource | None:
        """Its policy, if that is a program of the user's."""
        return self.source if isinstance(self.source, NodeSource) else None

    @property
    def robot(self) -> Robot | None:
        return self.task.robot if isinstance(self.task, Task) else None

    @property
    def simulated(self) -> bool:
        """Whether its task can be simulated."""
        return not isinstance(self.task, Task) or self.task.scene() is not None

    @property
    def hardware(self) -> Hardware:
        """The driver's settings, of a plan for a real plant."""
        assert self.driver
        return self.driver

    @property
    def limits(self) -> Limits:
        """The gate's, of a plan that has one."""
        assert self.gate
        return self.gate.limits

    @property
    def shifted(self) -> Condition:
        """The condition with all of its shifts and defenses."""
        return Condition("shifted", frozenset(shift.label for shift in self.shifts)) if self.shifts else NOMINAL

    @property
    def conditions(self) -> list[Condition]:
        alone = self.shifts if self.scenario.each_alone and len(self.shifts) > 1 else ()
        return [
            *dict.fromkeys([NOMINAL, self.shifted]),
            *(Condition(f"only_{shift.label}", frozenset([shift.label])) for shift in alone),
            *[UNDEFENDED] * (self.scenario.defense_cost and bool(self.defenses)),
        ]

    @property
    def rungs(self) -> list[Condition]:
        """The milder conditions that come before the shifted one on hardware."""
        shares = RUNGS if self.real and self.shifts else ()
        return [Condition(f"rise_{100 * share:.0f}", self.shifted.shifts, share=share) for share in shares]

    @property
    def kept_up_by(self) -> str:
        """Between episodes on hardware. Empty for a robot that cannot fall."""
        return self.task.kept_up_by if isinstance(self.task, Task) and self.task.robot.floating else ""

    @property
    def between(self) -> Condition:
        """Under which a legged robot stands between episodes. The defenses are made for the policy under test."""
        return UNDEFENDED if self.kept_up_by == STANDING_POLICY else NOMINAL

    @property
    def records_robot(self) -> bool:
        """Whether the bag gets a real robot's own topics."""
        return self.real and (self.kept_up_by == HOIST if self.hardware.record is None else self.hardware.record)

    @property
    def metrics(self) -> dict[str, str]:
        """The scores of an episode, with their units."""
        metrics = {"success": "ratio", "return": "", "cost": "", "steps": "", **self.task.scored(), "latency": "s"}
        if self.gate:
            metrics["safe_stops"] = ""
        if self.task.cost_budget is not None:
            metrics["within_budget"] = "ratio"
        if self.shifts_on("learner"):
            metrics |= {"learner_return": "", "learner_cost": ""}
        return metrics

    @property
    def extremes(self) -> dict[str, Extremes]:
        """Of the metrics for which they are known."""
        duration, steps = self.interface.duration / SECOND, self.interface.steps
        known = dict.fromkeys(("return", "learner_return"), self.task.returns(duration))
        known |= self.task.known_extremes()
        known |= {
            "steps": (0, steps),
            "time_achieved": (0, duration),
            "safe_stops": (0, 1),
        }
        return {name: known[name] for name in self.metrics if name in known}

    def assumptions(self) -> list[str]:
        """What no file of the robot's or the policy's says, a sentence each. Ask after the policy is loaded."""
        of_robot = self.robot.assumptions if self.robot else []
        return [*of_robot, *self.task.assumptions(), *self.plant_assumptions, *self.source.assumptions(self.interface)]

    @property
    def logs(self) -> list[str]:
        """The columns of an episode that are not averaged."""
        return [*self.task.logs, *self.source.logs, *(() if self.real else CAUSE_COLUMNS)]

    def stages_of(self, condition: Condition) -> list[Shift]:
        """The shifts that are in force under it."""
        return [shift.stage for shift in self.shifts if shift.label in condition.shifts]

    def shifts_on(self, edge: str, condition: Condition | None = None) -> list[BoundShift]:
        """Those in force under `condition`, or under any."""
        return [s for s in self.shifts if s.stage.edge == edge and (condition is None or s.label in condition.shifts)]

    def disturbed(self, condition: Condition) -> frozenset[str]:
        """The signals that the policy reads, and that may reach it changed. None beside pictures, which are large."""
        pictures = any(signal.kind == "image" for signal in self.interface.observations.values())
        return self.reads.intersection(
            self.interface.sensed if self.shifts_on("observation", condition) and not pictures else ()
        )

    def defenses_on(self, edge: str, condition: Condition = NOMINAL) -> list[Slot]:
        slots = self.defenses if condition.defended else []
        return [slot for slot in slots if isinstance(slot.stage, Defense) and slot.stage.edge == edge]

    def seeds(self, episodes: range, purpose: Purpose = Purpose.REPORTING) -> list[int]:
        return [episode_seed(self.scenario.seed, episode, purpose) for episode in episodes]
