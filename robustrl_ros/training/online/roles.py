"""The role in which a learner meets the plant: what it observes, what its actions do, and what it is saved as."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.state import State, keep
from robustrl_ros.engine.loop import Loop
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.plants.gym.plant import GymPlant
from robustrl_ros.policies.card_policy import CardLayout
from robustrl_ros.policies.gym_spaces import GymSpaces
from robustrl_ros.tasks.base import TASKS
from robustrl_ros.training.imitation.dagger import Student
from robustrl_ros.training.online.experience import Inputs
from robustrl_ros.training.online.learner import Spaces, box
from robustrl_ros.training.outputs import MODEL, OF_A_BUNDLE, OF_A_CARD, save_bundle, write_network_card


class Role:
    files: tuple[str, ...]  # that `save` writes
    spaces: Spaces
    sensed: np.ndarray  # which inputs come from sensors, and so can be attacked

    def make_recurrent(self) -> None:
        """Its learner has a memory, and so is saved as an ONNX file."""

    def begin(self, loop: Loop) -> None:
        """A new batch starts."""

    def observe(self, loop: Loop) -> Inputs:
        """Called once a step."""
        raise NotImplementedError

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        raise NotImplementedError

    def keep(self, rows: np.ndarray) -> None:
        pass

    def save(self, learner: Any, out: Path, about: dict[str, Any]) -> None:
        raise NotImplementedError


class VectorRole(Role):
    """The vectors of the task's Gymnasium environment. It is saved as Stable-Baselines3 saves a model."""

    files: tuple[str, ...] = OF_A_BUNDLE

    def __init__(self, runner: Runner) -> None:
        interface, self.task = runner.plan.interface, runner.plan.scenario.task
        self.gym_spaces = GymSpaces(interface)
        if isinstance(runner.plant, GymPlant):
            observation, action = runner.plant.observation_space, runner.plant.action_space
            is_vector = isinstance(observation, Box) and len(observation.shape) == 1
            if not (is_vector and isinstance(action, Box | Discrete)):
                raise InputError(
                    "this trains on a vector of observations, and Box or Discrete actions; for other spaces write "
                    "`env:` in place of `task:`",
                    "task",
                )
            self.spaces = Spaces(observation, action)
        else:
            self.spaces = Spaces(box(self.gym_spaces.observations[""].size), box(self.gym_spaces.action.size, 1))
        flat = [signal for signal in interface.observations.values() if signal.continuous or interface.is_gymnasium]
        self.sensed = np.concatenate([np.full(signal.size, signal.disturbable) for signal in flat])

    def make_recurrent(self) -> None:
        if not self.gym_spaces.interface.is_gymnasium:
            raise InputError("on a robot, a recurrent policy needs a `card`", "options", "lstm")
        self.files = OF_A_CARD

    def observe(self, loop: Loop) -> Inputs:
        return dict.fromkeys(("observation", "state"), self.gym_spaces.observe(loop.signals)[""].astype(np.float32))

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        if isinstance(space := self.spaces.action_space, Discrete):
            return {"action": action + space.start}
        return self.gym_spaces.decide(action)

    def save(self, learner: Any, out: Path, about: dict[str, Any]) -> None:
        if self.files == OF_A_CARD:
            learner.export(out / MODEL)
            return write_network_card(about, self.task, out)
        robot = self.gym_spaces.interface.robot
        if robot and (robot not in shipped("robots") or self.task.strip().lower() in TASKS):  # else `env` names it
            about = about | {"robot": robot}
        save_bundle(learner.plain_model(), out, **about, env=self.task.removeprefix("gym:"))


class CardRole(Role):
    """A card's terms and action. The critics read the true signals and the shifts' severities, which it never will."""

    def __init__(self, plan: Plan, student: Student, hidden: list[int]) -> None:
        self.student, self.files, interface = student, student.written, plan.interface
        layout = self.layout = CardLayout(student.card, interface)
        true = GymSpaces(interface).observations[""].size + interface.actions["joint_target"].size
        state_width = true + len(layout.outputs) + sum(slot.stage.edge != "learner" for slot in plan.shifts)
        self.spaces = Spaces(box(layout.width), box(len(layout.outputs), 1e6), hidden, state_width)
        needs = [bound.term.needs() for bound in layout.terms]
        from_sensors = [any(interface.observations[name].disturbable for name in own) for own in needs]
        self.sensed = np.array([from_sensors[term] for term, *_ in layout.columns()])
        self._memory: State = {}

    def begin(self, loop: Loop) -> None:
        self._memory = {"last_action": np.zeros((len(loop.episodes), len(self.layout.outputs)))}

    def observe(self, loop: Loop) -> Inputs:
        true = loop.frame.signals
        state = [loop.interface.flat_observation(true), true["applied_target"], self._memory["last_action"]]
        return {
            "observation": self.layout.observe(loop.signals, self._memory).astype(np.float32),
            "state": np.concatenate([*state, *loop.severities()], axis=1, dtype=np.float32),
        }

    def command(self, action: np.ndarray, loop: Loop) -> Signals:
        output = self._memory["last_action"] = action.astype(float)
        return self.layout.actions(output, loop.signals)

    def keep(self, rows: np.ndarray) -> None:
        keep(self._memory, rows)

    def save(self, learner: Any, out: Path, about: dict[str, Any]) -> None:
        learner.export(out / MODEL)
        self.student.write_card(about, out)
