"""A plan with its plant built and its policy loaded: what runs episodes in this process."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import pkgutil
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, RunError, within
from robustrl_ros.core.files import digest
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.stage import Rollouts, Severities
from robustrl_ros.diagnosis.diagnoser import Diagnoser, failed
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.loop import Loop, Row
from robustrl_ros.engine.plan import NOMINAL, UNDEFENDED, Condition, Plan
from robustrl_ros.engine.planning import plan_nominal, with_stages
from robustrl_ros.engine.rollout import Rollout
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.plants.base import Plant
from robustrl_ros.plants.loading import build_plant
from robustrl_ros.policies.base import Policy
from robustrl_ros.policies.node import NodeSource
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.shifts.binding import plant_needs
from robustrl_ros.tasks.base import Scoring

CALIBRATION_EPISODES = 20
CALIBRATION_STEPS = 1000  # of each, at most
HANDOVER_EPISODES, SETTLING = 2, 1.0  # of a previous policy; and the seconds at their start that are left out
_NODE_ROLLOUT = "robustrl_ros.drivers.user_node.rollout"  # by name, since importing it needs ROS


class _NeedsEpisodes(Exception):
    pass


def _no_episodes() -> Rollouts:
    raise _NeedsEpisodes


class Runner:
    """Its plant runs one batch at a time."""

    def __init__(self, plan: Plan, plant: Plant | None = None, calibration: Rollouts | None = None) -> None:
        self.plan, self.calibration = plan, calibration
        needs = plant_needs([shift.stage.spec for shift in plan.shifts])
        self.plant = plant or build_plant(plan.task, plan.source.control, needs)

    @classmethod
    def load(
        cls, scenario: Scenario, calibration: Rollouts | None = None, task: Scoring | None = None,
        plant: Plant | None = None,
    ) -> Runner:  # fmt: skip
        """Check a scenario, but for its network.

        `calibration` saves running the clean episodes again. `task` takes the place of the one that is named, and
        `plant` is one of that task which may serve again.
        """
        with scenario.document.placing():
            runner = cls(*plan_nominal(scenario, task, plant), calibration)
            if (node := runner.plan.node) and not node.survey:
                runner._survey(node)
            try:
                runner.plan = with_stages(runner.plan, runner.plant.parameters, runner.clean_episodes, _episodes_under)
            except InputError as error:  # a signal may go unread for the sake of its QoS
                error.problem = ". ".join([error.problem, *(node.survey.unheard if node and node.survey else ())])
                raise
        return runner

    def _survey(self, node: NodeSource) -> None:
        """Learn what it reads by starting it, once all is checked that can be without that."""
        node.check_entrusted()
        plugins.require("rclpy", "emulate", "a node")
        with contextlib.suppress(_NeedsEpisodes):
            with_stages(self.plan, self.plant.parameters, _no_episodes, _episodes_under)
        self.plant.warm_up()
        node.survey = pkgutil.resolve_name(f"{_NODE_ROLLOUT}:survey")(self)
        self.plan = dataclasses.replace(self.plan, reads=node.survey.reads)

    @functools.cached_property
    def policy(self) -> Policy:
        with self.plan.scenario.document.placing(), within("policy"):
            return self.plan.source.load(self.plan.interface)

    def variant(self, other_task: Scoring | None = None, **changes: Any) -> Runner:
        """The same policy with these fields of the scenario changed, without loading or calibrating again."""
        changes |= {"policy": self.plan.source, "each_alone": False, "defense_cost": False}
        scenario = self.plan.scenario.model_copy(update=changes)
        other = Runner.load(
            scenario, self.calibration, other_task or self.plan.task, None if other_task else self.plant
        )
        self.calibration, other.policy = other.calibration, self.policy
        return other

    def loop(self, condition: Condition, seeds: Sequence[int], severities: Severities | None = None) -> Loop:
        """A batch at its first frame, for a caller that chooses the actions."""
        return Loop(self.plan, self.plant, condition, seeds, severities)

    def rollout(self, condition: Condition, seeds: Sequence[int], severities: Severities | None = None) -> Rollout:
        """A batch under the policy. `severities` take the place of the stated ones, by the shift's label."""
        if self.plan.node:
            rollout: Rollout = pkgutil.resolve_name(f"{_NODE_ROLLOUT}:NodeRollout")(self, condition, seeds)
            return rollout
        agent = Agent(self.plan, self.policy, condition, seeds, severities)
        return Rollout(self.loop(condition, seeds, severities), agent)

    def episodes(
        self, condition: Condition, seeds: Sequence[int], severities: Severities | None = None,
        nominal: Callable[[], Trace | None] | None = None,
    ) -> list[Row]:  # fmt: skip
        """The scores and doses of one batch, in the order of `seeds`.

        With `nominal`, which gives the trace to compare with, a failed episode also gets its cause.
        """
        rows: list[Row] = []
        for part in self._batches(seeds):
            own = {label: x.take(len(rows) + np.arange(len(part))) for label, x in (severities or {}).items()}
            rollout = self.rollout(condition, part, own)
            traces = nominal and rollout.keep_traces()
            for index, row in enumerate(rollout.finish()):
                if traces and nominal and failed(row):
                    row |= self.diagnoser.columns(row, traces.trace(index), nominal())
                rows.append(row)
        return rows

    @functools.cached_property
    def diagnoser(self) -> Diagnoser:
        return Diagnoser(self.plan.task, self.plan.interface, own_gains=bool(self.plan.node))

    @functools.cached_property
    def nominal_trace(self) -> Trace | None:
        """Of one unshifted episode on a seed of its own, unless that fails. It serves where no twin was run."""
        rollout = self.rollout(UNDEFENDED, [episode_seed(0, 0, Purpose.CALIBRATION)])
        traces = rollout.keep_traces()
        return None if failed(rollout.finish()[0]) else traces.baseline(0)

    def _batches(self, seeds: Sequence[int]) -> list[Sequence[int]]:
        return [[seed] for seed in seeds] if self.plan.node else self.plan.task.side_by_side(seeds)

    def clean_episodes(self) -> Rollouts:
        """What the sensors gave and the policy answered, with no shift or defense, on seeds of their own."""
        if not self.plan.simulated:
            raise InputError(f"this needs simulated episodes, and {self.plan.scenario.task} has no simulator")
        if self.calibration is None:
            if self.plan.node:
                print(f"running the node for {CALIBRATION_EPISODES} clean episodes, to calibrate", file=sys.stderr)
            seeds = [episode_seed(0, episode, Purpose.CALIBRATION) for episode in range(CALIBRATION_EPISODES)]
            self.calibration = [each for part in self._batches(seeds) for each in self._record(part)]
        return self.calibration

    def _record(self, seeds: Sequence[int]) -> Rollouts:
        names = [name for name, s in self.plan.interface.observations.items() if s.kind not in ("image", "text")]
        episodes: list[dict[str, list[np.ndarray]]] = [{} for _ in seeds]
        for step in self.rollout(UNDEFENDED, seeds):
            for name, x in ({name: step.sensors.signals[name] for name in names} | dict(step.command.signals)).items():
                for row, episode in enumerate(step.episodes):
                    episodes[episode].setdefault(name, []).append(x[row])
            if step.index + 1 >= CALIBRATION_STEPS:
                break
        return [{name: np.array(values) for name, values in episode.items()} for episode in episodes]


def _episodes_under(robot: str, task: str, policy: str, options: Mapping[str, Any]) -> Callable[[], Rollouts]:
    """Checks the scenario now, and runs it only in the process that asks."""
    stated = json.dumps({"robot": robot, "task": task, "policy": policy, "task_options": options})
    plan = Runner.load(Scenario.build(json.loads(stated))).plan
    files = [*plan.source.files(), *load_robot(robot).files, *plan.task.files()]
    return functools.partial(_settled_episodes, stated, tuple(map(digest, files)))


@functools.lru_cache(maxsize=8)
def _settled_episodes(stated: str, hashes: object) -> Rollouts:
    """`hashes` are there so that a file which has changed is run again."""
    runner = Runner.load(Scenario.build(json.loads(stated)))
    seeds = [episode_seed(0, episode, Purpose.CALIBRATION) for episode in range(HANDOVER_EPISODES)]
    if any(row["terminated"] for row in runner.episodes(NOMINAL, seeds)):
        raise RunError(f"{runner.plan.source.name} falls by itself, so it has nothing to hand over")
    episodes = runner._record(seeds)
    skipped = min(round(SETTLING / runner.plan.interface.dt), len(episodes[0]["joint_position"]) // 2)
    return [{name: x[skipped:] for name, x in episode.items()} for episode in episodes]
