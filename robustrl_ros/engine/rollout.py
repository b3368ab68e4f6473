"""The in-process engine: the nodes' own stages, called in turn over a batch of episodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.stage import Rollouts
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.scoring import Scorekeeper
from robustrl_ros.engine.shifted_plant import ShiftedPlant, observed

if TYPE_CHECKING:
    from robustrl_ros.engine.plan import Condition, Plan

DEFAULT_BATCH = 32
MAX_BATCH = 4096
CALIBRATION_EPISODES = 20
CALIBRATION_STEPS = 1000  # of each, at most

Row = dict[str, Any]


@dataclass(frozen=True)
class Step:
    """Every edge of the loop at one control step, for the `episodes` of the batch that are still running."""

    index: int
    episodes: np.ndarray
    sensors: Frame
    disrupted: Frame
    defended: Frame
    command: Frame
    actuators: Frame


class Batch:
    """Episodes that run side by side. Iterating gives each `Step`; an episode's scores are in `rows` once it ends."""

    def __init__(self, plan: Plan, condition: Condition, seeds: Sequence[int]) -> None:
        interface = self.interface = plan.interface
        self.agent = Agent(plan, condition, seeds)
        self.rig = ShiftedPlant(plan, condition, seeds)
        self.sensing = Chain(plan.shifts_on("observation", condition), interface, seeds, waits=True)
        self.defending = Chain(plan.defenses_on("observation", condition), interface, seeds, waits=False)
        self.actuating = Chain(plan.shifts_on("action", condition), interface, seeds, waits=False)
        self.score = Scorekeeper(plan, len(seeds))
        self.episodes = np.arange(len(seeds))
        self.rows: dict[int, Row] = {}

    def __iter__(self) -> Iterator[Step]:
        rig = self.rig
        while self._tally():
            sensors, step, now = rig.frame, rig.step, rig.now
            victim = {"policy": self.agent.state, "defenses": self.defending.states()}
            disrupted = self.sensing.lockstep(observed(sensors, self.interface), step, now, victim)
            defended = self.defending.lockstep(disrupted, step, now)
            command = self.agent.act(defended, step, now)
            actuators = self.actuating.lockstep(
                command, step, now, {"policy": self.agent.state, "seen": dict(defended.signals)}
            )
            yield Step(step, self.episodes, sensors, disrupted, defended, command, actuators)
            rig.send(actuators)
            rig.advance()

    def finish(self) -> list[Row]:
        """Run to the end, and give the rows in the order of the seeds."""
        for _ in self:
            pass
        return [self.rows[index] for index in sorted(self.rows)]

    def _tally(self) -> bool:
        """Score the plant's frame and drop the episodes that ended at it. False once none is left."""
        self.score.tally(self.rig.frame)
        done = self.rig.frame.signals["done"]
        if not done.any():
            return True
        chains = (self.rig, self.sensing, self.defending, self.agent, self.actuating)
        readings = {column: values for chain in chains for column, values in chain.readings().items()}
        ended = np.flatnonzero(done).tolist()
        for row, scores in zip(ended, self.score.scores(ended), strict=True):
            self.rows[int(self.episodes[row])] = scores | {column: x[row].item() for column, x in readings.items()}
        running = np.flatnonzero(~done)
        self.episodes = self.episodes[running]
        if len(running):
            for part in (self.rig, self.sensing, self.defending, self.agent, self.actuating, self.score):
                part.keep(running)
        return bool(len(running))


def run_episodes(plan: Plan, condition: Condition, seeds: Sequence[int]) -> list[Row]:
    """The scores and doses of one batch, in the order of `seeds`."""
    return [row for part in plan.task.side_by_side(seeds) for row in Batch(plan, condition, part).finish()]


def identity(plan: Plan, condition: Condition, episode: int, batch: range) -> Row:
    """The columns that say which episode a row is, and in which batch it ran."""
    seed = plan.scenario.seed
    return {
        "condition": condition.name, "training_seed": plan.source.training_seed, "seed": seed, "episode": episode,
        "episode_seed": episode_seed(seed, episode), "batch_first": batch.start, "batch_size": len(batch),
        "severity_changed": 0,
    }  # fmt: skip


def run_plan(
    plan: Plan, batch_size: int = DEFAULT_BATCH, watch: Callable[[Condition, range, Step], None] | None = None
) -> Iterator[Row]:
    """Every condition of a plan, a batch of each in turn, so that a run which is cut short still has pairs."""
    for first in range(0, plan.scenario.episodes, batch_size):
        episodes = range(first, min(first + batch_size, plan.scenario.episodes))
        for condition in plan.conditions:
            batch = Batch(plan, condition, plan.seeds(episodes))
            try:
                for step in batch:
                    if watch:
                        watch(condition, episodes, step)
            except (Exception, KeyboardInterrupt):
                yield from _finished(plan, condition, episodes, batch)
                raise
            yield from _finished(plan, condition, episodes, batch)


def _finished(plan: Plan, condition: Condition, episodes: range, batch: Batch) -> list[Row]:
    return [identity(plan, condition, episodes[i], episodes) | batch.rows[i] for i in sorted(batch.rows)]


def record_rollouts(plan: Plan) -> Rollouts:
    """What the sensors gave and the policy answered in clean episodes. They do not depend on the scenario's seed."""
    seeds = [episode_seed(0, episode, Purpose.CALIBRATION) for episode in range(CALIBRATION_EPISODES)]
    return [episode for part in plan.task.side_by_side(seeds) for episode in _record(plan, part)]


def _record(plan: Plan, seeds: Sequence[int]) -> Rollouts:
    from robustrl_ros.engine.plan import UNDEFENDED

    names = [name for name, s in plan.interface.observations.items() if s.kind not in ("image", "text")]
    episodes: list[dict[str, list[np.ndarray]]] = [{} for _ in seeds]
    for step in Batch(plan, UNDEFENDED, seeds):
        for name, x in ({name: step.sensors.signals[name] for name in names} | dict(step.command.signals)).items():
            for row, episode in enumerate(step.episodes):
                episodes[episode].setdefault(name, []).append(x[row])
        if step.index + 1 >= CALIBRATION_STEPS:
            break
    return [{name: np.array(values) for name, values in episode.items()} for episode in episodes]
