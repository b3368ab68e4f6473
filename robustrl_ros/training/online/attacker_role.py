"""The roles of a learner that attacks a fixed policy."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.attacks.learned import ATTACKER, NETWORK, Attacker, flat_input, weights_of
from robustrl_ros.attacks.shift import Adversarial
from robustrl_ros.core.chain import Chain
from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import write_file
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.state import State
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.runner import Runner
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.training.online.experience import Inputs
from robustrl_ros.training.online.roles import Role
from robustrl_ros.training.online.training_setup import TrainingSetup
from robustrl_ros.training.outputs import OF_AN_ATTACKER
from robustrl_ros.training.perceptron import Perceptron


class AttackerRole(Role):
    """A fixed policy acts behind its defenses, and the learner observes the signals that it reads."""

    files = OF_AN_ATTACKER

    def __init__(self, runner: Runner) -> None:
        self.runner, plan = runner, runner.plan
        self.plan, observations = plan, plan.interface.observations
        self.reads = [name for name, signal in observations.items() if name in plan.reads and signal.continuous]
        self.width = sum(observations[name].size for name in self.reads)

    def begin(self, loop: Loop) -> None:
        self._defending = Chain(self.plan.defenses_on("observation"), loop.interface, loop.seeds, waits=False)
        self._agent = Agent(self.plan, self.runner.policy, self.plan.shifted, loop.seeds)

    def observe(self, loop: Loop) -> Inputs:
        return dict.fromkeys(("observation", "state"), flat_input(loop.signals, self.reads))

    def victim_state(self) -> State:
        """What a run lets an attacker read, as the last step left it."""
        return {"policy": self._agent.state, "defenses": self._defending.states()}

    def victim_actions(self, frame: Frame, loop: Loop) -> Signals:
        """Called once a step."""
        step, now = loop.plant.step, loop.plant.now
        return self._agent.act(self._defending.lockstep(frame, step, now), step, now).signals

    def keep(self, rows: np.ndarray) -> None:
        self._defending.keep(rows)
        self._agent.keep(rows)

    def write(self, attack: str, network: Perceptron, out: Path, about: dict[str, Any], **more: Any) -> None:
        network.export(out / NETWORK)
        victim = {"victim": self.plan.source.name, "victim_sha256": weights_of(self.plan.source)}
        attacker = Attacker.build({**about, "attack": attack, **victim, "reads": self.reads, **more})
        write_file(out / ATTACKER, yaml_text(attacker.model_dump()))


class PerturberRole(AttackerRole):
    """The learner's action decides a perturbation of the sensors. The harness's own budget delivers it."""

    def __init__(self, setup: TrainingSetup, options: dict[str, Any]) -> None:
        """`options` are those of an `adversarial` shift, which checks them and the policy as it would in a run."""
        super().__init__(setup.runner)
        try:
            spec = ShiftSpec.build({"channel": "observation", "mode": "adversarial", **options})
            shift = setup.runner_under([spec], attack=True).plan.shifts[0].stage
        except InputError as error:
            place = error.place[2 * (error.place[:1] == ("shifts",)) :]
            raise InputError(error.problem, *(["policy"] if place == ("attack",) else ["options", *place])) from None
        assert isinstance(shift, Adversarial)
        self.knowledge, self.budget = shift.knowledge, shift.budget(shift.strength.unit)
        self.epsilon, self.boost = shift.strength.high, 1.0

    def perturbation(self, action: np.ndarray, epsilon: np.ndarray, loop: Loop) -> np.ndarray:
        raise NotImplementedError

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        epsilon = np.full((len(action), 1), self.epsilon * self.boost)
        changed, _ = self.budget.deliver(loop.observation.signals, self.perturbation(action, epsilon, loop), epsilon)
        return self.victim_actions(loop.observation.with_signals(changed), loop)
