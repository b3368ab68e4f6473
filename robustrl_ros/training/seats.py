"""How a learner's vectors meet a plant's signals, and the policy that it is saved as."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from gymnasium import spaces

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State, keep
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.plants.gym.plant import GymPlant
from robustrl_ros.policies.card import Card
from robustrl_ros.policies.card_policy import Wires
from robustrl_ros.policies.ports import Ports
from robustrl_ros.training.bundle import save_bundle
from robustrl_ros.training.experience import View
from robustrl_ros.training.folders import OF_A_BUNDLE, OF_A_CARD
from robustrl_ros.training.imitation import MODEL, write_card

if TYPE_CHECKING:
    from robustrl_ros.training.learner import Learner


def box(width: int, bound: float = np.inf) -> spaces.Box:
    return spaces.Box(-bound, bound, (width,), np.float32)


class Seat:
    files: ClassVar[tuple[str, ...]] = ()  # that `save` writes
    observation_space: spaces.Box
    action_space: spaces.Space[Any]
    state_width: int  # of a view's `state`
    sensed: np.ndarray  # which inputs come from sensors, and so can be attacked
    hidden: list[int] | None = None  # where it is saved as a `Perceptron`
    privileged = False  # its `state` holds more than the learner has seen

    def begin(self, loop: Loop) -> None:
        """A new batch starts."""

    def view(self, loop: Loop) -> View:
        """Called once a step."""
        raise NotImplementedError

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        raise NotImplementedError

    def keep(self, rows: np.ndarray) -> None:
        pass

    def save(self, learner: Learner, out: Path, about: dict[str, Any]) -> None:
        raise NotImplementedError


class FlatSeat(Seat):
    """The vectors of the task's Gymnasium environment. It is saved as Stable-Baselines3 saves a model."""

    files = OF_A_BUNDLE

    def __init__(self, runner: Runner) -> None:
        plan = runner.plan
        self.ports, self.task, interface = Ports(plan.interface), plan.scenario.task, plan.interface
        if isinstance(runner.plant, GymPlant):
            observation, self.action_space = runner.plant.observation_space, runner.plant.action_space
            vector = isinstance(observation, spaces.Box) and len(observation.shape) == 1
            if not vector or not isinstance(self.action_space, spaces.Box | spaces.Discrete):
                raise InputError(
                    "this trains on a vector of observations, and Box or Discrete actions; for other spaces write "
                    "`env:` in place of `task:`",
                    "task",
                )
            assert isinstance(observation, spaces.Box)
            self.observation_space = observation
        else:
            self.observation_space = box(self.ports.observations[""].size)
            self.action_space = box(self.ports.action.size, 1)
        self.state_width = self.observation_space.shape[0]
        flat = [signal for signal in interface.observations.values() if signal.continuous or not interface.robot]
        self.sensed = np.concatenate([np.full(signal.size, signal.disturbable) for signal in flat])

    def view(self, loop: Loop) -> View:
        return dict.fromkeys(("seen", "state"), self.ports.observe(loop.signals)[""].astype(np.float32))

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        if isinstance(self.action_space, spaces.Discrete):
            return {"action": action + self.action_space.start}
        return self.ports.decide(action)

    def save(self, learner: Learner, out: Path, about: dict[str, Any]) -> None:
        learner.model.num_timesteps = learner.steps
        save_bundle(learner.model, out, **about, env=self.task.removeprefix("gym:"))


class CardSeat(Seat):
    """A card's terms and action. The critics read the true signals and the shifts' severities, which it never will."""

    files = OF_A_CARD

    privileged = True

    def __init__(self, plan: Plan, card: dict[str, Any], hidden: list[int]) -> None:
        self.card, self.hidden, interface = card, hidden, plan.interface
        wires = self.wires = Wires(Card.build(card), interface)
        self.observation_space, self.action_space = box(wires.width), box(len(wires.outputs), 1e6)
        true = Ports(interface).observations[""].size + interface.actions["joint_target"].size
        self.state_width = true + len(wires.outputs) + sum(slot.stage.edge != "learner" for slot in plan.shifts)
        needs = [wired.term.needs() for wired in wires.terms]
        from_sensors = [any(interface.observations[name].disturbable for name in own) for own in needs]
        self.sensed = np.array([from_sensors[term] for term, *_ in wires.columns()])
        self._memory: State = {}

    def begin(self, loop: Loop) -> None:
        self._memory = {"last_action": np.zeros((len(loop.episodes), len(self.wires.outputs)))}

    def view(self, loop: Loop) -> View:
        true = loop.frame.signals
        state = [loop.interface.flat_observation(true), true["applied_target"], self._memory["last_action"]]
        return {
            "seen": self.wires.observe(loop.signals, self._memory).astype(np.float32),
            "state": np.concatenate([*state, *loop.severities()], axis=1, dtype=np.float32),
        }

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        output = self._memory["last_action"] = action.astype(float)
        return self.wires.actions(output, loop.signals)

    def keep(self, rows: np.ndarray) -> None:
        keep(self._memory, rows)

    def save(self, learner: Learner, out: Path, about: dict[str, Any]) -> None:
        learner.perceptron().export(out / MODEL)
        write_card({"format": self.card["format"], **about} | self.card, out)
