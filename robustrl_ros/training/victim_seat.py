"""An attacker's seat: a fixed policy acts behind its defenses, and the learner watches the signals that it reads."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.attacks.learned import ATTACKER, NETWORK, Attacker, flat_input, weights_of
from robustrl_ros.core.chain import Chain
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.runner import Runner
from robustrl_ros.results import store
from robustrl_ros.training.experience import View
from robustrl_ros.training.perceptron import Perceptron
from robustrl_ros.training.seats import Seat, box


class VictimSeat(Seat):
    def __init__(self, runner: Runner) -> None:
        self.runner, plan = runner, runner.plan
        self.plan, observations = plan, plan.interface.observations
        self.reads = [name for name, signal in observations.items() if name in plan.reads and signal.continuous]
        self.state_width = sum(observations[name].size for name in self.reads)
        self.observation_space = box(self.state_width)

    def begin(self, loop: Loop) -> None:
        self._defending = Chain(self.plan.defenses_on("observation"), loop.interface, loop.seeds, waits=False)
        self._agent = Agent(self.plan, self.runner.policy, self.plan.shifted, loop.seeds)

    def view(self, loop: Loop) -> View:
        return dict.fromkeys(("seen", "state"), flat_input(loop.signals, self.reads))

    def answer(self, frame: Frame, loop: Loop) -> Signals:
        """The victim's. Called once a step."""
        step, now = loop.plant.step, loop.plant.now
        return self._agent.act(self._defending.lockstep(frame, step, now), step, now).signals

    def keep(self, rows: np.ndarray) -> None:
        self._defending.keep(rows)
        self._agent.keep(rows)

    def write(self, attack: str, network: Perceptron, out: Path, about: dict[str, Any], **more: Any) -> None:
        network.export(out / NETWORK)
        victim = {"victim": self.plan.source.name, "victim_sha256": weights_of(self.plan.source)}
        attacker = Attacker.build({**about, "attack": attack, **victim, "reads": self.reads, **more})
        store.write_yaml(out / ATTACKER, attacker.model_dump())
