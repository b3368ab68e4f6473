"""A policy and its defenses in the loop, to the end of a batch of episodes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.loop import Loop, Row

DEFAULT_BATCH = 32
MAX_BATCH = 4096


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


class Rollout:
    """Iterating gives each `Step`. An episode's scores and doses are in `rows` once it has ended."""

    outcome: Frame  # the plant's own after the step before, with the episodes that ended there

    def __init__(self, loop: Loop, agent: Agent) -> None:
        self.loop, self.agent = loop, agent
        defenses = loop.plan.defenses_on("observation", loop.condition)
        self.defending = Chain(defenses, loop.interface, loop.seeds, waits=False)
        self.rows: dict[int, Row] = {}

    def __iter__(self) -> Iterator[Step]:
        loop, agent = self.loop, self.agent
        while len(loop.episodes):
            step, now = loop.plant.step, loop.plant.now
            disrupted = loop.observe({"policy": agent.state, "defenses": self.defending.states()})
            defended = self.defending.lockstep(disrupted, step, now)
            command = agent.act(defended, step, now)
            actuators = loop.send(command, {"policy": agent.state, "seen": dict(defended.signals)})
            yield Step(step, loop.episodes, loop.frame, disrupted, defended, command, actuators)
            loop.advance()
            self.outcome = loop.frame
            self._drop_ended()

    def finish(self) -> list[Row]:
        """Run to the end, and give the rows in the order of the seeds."""
        for _ in self:
            pass
        return [self.rows[index] for index in sorted(self.rows)]

    def _drop_ended(self) -> None:
        if not (ended := self.loop.scores()):
            return
        readings = self.loop.readings() | self.defending.readings() | self.agent.readings()
        for row, scores in ended.items():
            self.rows[int(self.loop.episodes[row])] = scores | {column: x[row].item() for column, x in readings.items()}
        if len(rows := self.loop.drop_ended()):
            self.defending.keep(rows)
            self.agent.keep(rows)
