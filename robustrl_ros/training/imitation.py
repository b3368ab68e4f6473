"""DAgger (Ross, Gordon and Bagnell, 2011): a card's network learns what a teacher would do in the states it reaches.

The teacher drives the first round and the student every later one. The student reads the shifted signals, and the
teacher labels from the true ones.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.documents import yaml_text
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.files import write_file
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.seeds import MAX_EPISODES, Purpose, episode_seed
from robustrl_ros.core.stage import Severities
from robustrl_ros.core.state import State, keep
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.card import FORMAT, Card
from robustrl_ros.policies.card_policy import CardPolicy, Wires
from robustrl_ros.policies.networks.onnx_network import OnnxNetwork
from robustrl_ros.shifts.spec import ShiftSpec

if TYPE_CHECKING:
    from robustrl_ros.training.perceptron import Perceptron

MODEL = "policy.onnx"
Hidden = Annotated[list[Annotated[int, Field(gt=0, le=4096)]], Field(max_length=16)]


class Lessons(Options):
    rounds: int = Field(10, gt=0)
    episodes: int = Field(32, gt=0, le=1024)  # in a round
    updates: int = Field(1500, gt=0)  # in a round
    learning_rate: float = Field(1e-3, gt=0)


class ImitationRecipe(Lessons):
    format: int = 1
    method: Annotated[str, one_of("method", "dagger")]
    task: str
    task_options: dict[str, Any] = Field({})
    shifts: list[ShiftSpec] = Field([])
    teacher: str | None = None  # or `--teacher`
    card: dict[str, Any]  # the student's; its rate, pose and gains are the teacher's unless it gives them
    hidden: Hidden = Field([256, 128])
    seed: int = Field(0, ge=0)


class Student(PolicySource):
    """Gives the plant the student's rate, pose and gains. The teacher acts until there is a network."""

    name = "student"

    def __init__(self, card: Card, teacher: Policy) -> None:
        self.card, self.teacher, self.robot, self.control = card, teacher, card.robot, card.control()

    def load(self, interface: Interface) -> Policy:
        return self.teacher


def write_card(card: dict[str, Any], out: Path) -> None:
    write_file(out / "card.yaml", yaml_text(card, width=110))


class Imitation:
    """Building one checks the recipe; `train` then runs it."""

    def __init__(self, recipe: ImitationRecipe, teacher: str) -> None:
        if recipe.rounds * recipe.episodes > MAX_EPISODES:
            raise InputError(f"rounds times episodes may be {MAX_EPISODES:,} at most", "rounds")
        self.recipe = recipe
        task: dict[str, Any] = {"task": recipe.task, "task_options": recipe.task_options}
        taught = Runner.load(Scenario(**task, policy=teacher))
        control = getattr(taught.plant, "control", None)
        if control is None:
            raise InputError("a card drives a robot, so imitation needs one of the robot tasks", "task")
        self.teacher = taught.policy
        words: dict[str, Any] = {key: recipe.card[key] for key in ("description", "credit") if key in recipe.card}
        self.card_data: dict[str, Any] = {
            "format": FORMAT,
            **words,
            "training_seed": recipe.seed,
            "robot": taught.plan.interface.robot,
            "model": MODEL,
            "rate": round(control.rate, 6),
            "default_pose": control.pose.tolist(),
            "kp": control.kp.tolist(),
            "kd": control.kd.tolist(),
            **recipe.card,
        }
        self.card_data.setdefault("credit", f"Imitates {taught.plan.source.name}.")
        with within("card"):
            card = Card.build(self.card_data)
            if abs(card.rate - control.rate) > 1e-3:
                raise InputError(f"must be the teacher's, {control.rate:g} Hz", "rate")
            self.wires = Wires(card, taught.plan.interface)
        self.runner = Runner.load(Scenario(**task, shifts=recipe.shifts, policy=Student(card, self.teacher)))

    def train(
        self, out: Path, report: Callable[[str], None], start: Perceptron | None = None,
        severities: Callable[[Plan, Sequence[int]], Severities] = lambda *_: {},
    ) -> Perceptron:  # fmt: skip
        """`out` holds a card that runs from the end of the first round on.

        `start` takes the place of a fresh network. `severities` gives those of each batch.
        """
        from robustrl_ros.training.regression import Regression

        recipe, inputs, labels = self.recipe, [], []
        regression: Regression | None = None
        for index in range(recipe.rounds):
            episodes = range(index * recipe.episodes, (index + 1) * recipe.episodes)
            seeds = [episode_seed(recipe.seed, episode, Purpose.TRAINING) for episode in episodes]
            x, y, success = self._collect(seeds, severities(self.runner.plan, seeds))
            inputs.append(x)
            labels.append(y)
            regression = regression or Regression(x, y.shape[1], recipe.hidden, recipe.seed, start)
            rate = recipe.learning_rate * (1 - 0.8 * index / recipe.rounds)
            error = regression.fit(np.concatenate(inputs), np.concatenate(labels), recipe.updates, rate)
            regression.network.export(out / MODEL)
            write_card(self.card_data, out)
            self.runner.policy = CardPolicy(self.wires, OnnxNetwork(out / MODEL))
            driver = "student" if index else "teacher"
            report(f"round {index + 1} of {recipe.rounds}: the {driver} succeeded in {success:.0%}; error {error:.4f}")
        assert regression
        return regression.network

    def _collect(self, seeds: list[int], severities: Severities) -> tuple[np.ndarray, np.ndarray, float]:
        batch = self.runner.rollout(self.runner.plan.shifted, seeds, severities)
        states: State = {"student": {}, "teacher": {}}
        running, inputs, labels = np.arange(len(seeds)), [], []
        for step in batch:
            if len(step.episodes) < len(running):
                keep(states, np.flatnonzero(np.isin(running, step.episodes)))
                running = step.episodes
            time = {"time": step.sensors.sampled / SECOND}
            seen, true = {**step.defended.signals, **time}, {**step.sensors.signals, **time}
            inputs.append(self.wires.observe(seen, states["student"]).astype(np.float32))
            # A relative label is the teacher's own step. Measured from a shifted reading, it would carry the noise.
            labels.append(self.wires.output_for(self._advice(true, states["teacher"]), true).astype(np.float32))
            # Both remember what was really commanded, whichever of them commanded it.
            states["student"]["last_action"] = self.wires.output_for(step.command.signals, seen)
            if isinstance(self.teacher, CardPolicy):
                states["teacher"]["last_action"] = self.teacher.wires.output_for(step.command.signals, seen)
        success = np.mean([row["success"] for row in batch.rows.values()])
        return np.concatenate(inputs), np.concatenate(labels), float(success)

    def _advice(self, signals: Signals, state: State) -> Signals:
        actions = self.teacher.act(signals, state)
        return {"joint_target": actions} if isinstance(actions, np.ndarray) else actions
