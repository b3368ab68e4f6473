"""DAgger (Ross, Gordon and Bagnell, 2011): a card's network learns what a teacher would do in the states it reaches.

The teacher drives the first round and the student every later one. The student reads the shifted signals, and the
teacher labels from the true ones.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.files import write_file
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import Options, merged
from robustrl_ros.core.seeds import MAX_EPISODES, Purpose, episode_seed
from robustrl_ros.core.stage import Severities
from robustrl_ros.core.state import State, keep
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.card import Card
from robustrl_ros.policies.card_policy import OF_ONE_MOTION, CardLayout, CardPolicy
from robustrl_ros.policies.networks.onnx_network import OnnxNetwork
from robustrl_ros.robots.motion_files import as_table
from robustrl_ros.studies.policy_under_test import PolicyUnderTest, as_json
from robustrl_ros.tasks.legged import LeggedTask
from robustrl_ros.tasks.track import Track
from robustrl_ros.training.outputs import MODEL, MOTION, OF_A_CARD, write_card
from robustrl_ros.training.recipe import Hidden, SimulatedRecipe
from robustrl_ros.training.run import TrainingRun
from robustrl_ros.training.trainer import Report

if TYPE_CHECKING:
    from robustrl_ros.training.perceptron import Perceptron, Regression

TRAINED_WITH = {"height_scan", "self_collision", "anchor"}  # the task options that a trained card keeps


class DaggerSettings(Options):
    rounds: int = Field(10, gt=0)
    episodes: int = Field(32, gt=0, le=1024)  # in a round
    updates: int = Field(1500, gt=0)  # in a round
    learning_rate: float = Field(1e-3, gt=0)


class DaggerRecipe(DaggerSettings, SimulatedRecipe):
    policy_keys = ("teacher",)

    task: str
    teacher: str | None = None  # or `--teacher`
    card: dict[str, Any]
    hidden: Hidden = Field([256, 128])


class Student(PolicySource):
    """The card that is being trained. The teacher acts for it until there is a network."""

    name = "student"

    def __init__(self, stated: dict[str, Any], teacher: Runner) -> None:
        """Its rate, pose and gains are the teacher's unless `stated` gives them."""
        plan, control = teacher.plan, getattr(teacher.plant, "control", None)
        if control is None:
            raise InputError("a card drives a robot, so it needs one of the robot tasks", "card")
        fixed = {"robot": plan.interface.robot, "model": MODEL}
        own = {**fixed, "rate": round(control.rate, 6), "default_pose": control.pose.tolist()}
        own |= {"kp": control.kp.tolist(), "kd": control.kd.tolist()}
        self.keys: dict[str, Any] = merged(own, stated) | fixed
        self._task = plan.task
        self.written: tuple[str, ...] = OF_A_CARD
        if isinstance(self._task, LeggedTask):
            trained = self._task.model_dump(mode="json", include=TRAINED_WITH, exclude_defaults=True)
            self.keys = merged(self.keys, {"task_options": trained}) if trained else self.keys
        if isinstance(self._task, Track):  # its folder holds the part of the motion that it learnt
            kept = {key: x for key, x in self.keys.get("task_options", {}).items() if key not in OF_ONE_MOTION}
            self.keys["task_options"] = kept | {"motion": MOTION, "fps": round(control.rate, 6)}
            self.written = (*OF_A_CARD, MOTION)
        with within("card"):
            self.card = card = Card.build(self.keys)
            if plan.scenario.policy and abs(card.rate - control.rate) > 1e-3:
                raise InputError(f"must be that of {plan.source.name}, {control.rate:g} Hz", "rate")
            self.layout = CardLayout(card, plan.interface)
        self.teacher, self.robot, self.control = teacher, card.robot, card.control()

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        return self.teacher.plan.source.task_options(task, stated)

    def load(self, interface: Interface) -> Policy:
        return self.teacher.policy

    def write_card(self, about: dict[str, Any], out: Path) -> None:
        if isinstance(self._task, Track):
            reference = self._task.reference
            frames = reference.motion.frames[reference.first : reference.last + 1]
            write_file(out / MOTION, as_table(frames, self._task.robot))
        write_card(about | self.keys, out)


class Dagger:
    def __init__(
        self, student: Student, runner: Runner, settings: DaggerSettings, hidden: list[int], seed: int
    ) -> None:
        """`runner` runs the student under the shifts."""
        if settings.rounds * settings.episodes > MAX_EPISODES:
            raise InputError(f"rounds times episodes may be {MAX_EPISODES:,} at most", "rounds")
        self.runner, self.settings, self.hidden, self.seed = runner, settings, hidden, seed
        self.layout, self.teacher = student.layout, student.teacher.policy
        self.student, self.about = student, dict[str, Any](training_seed=seed)
        self.about |= {"credit": f"Imitates {student.teacher.plan.source.name}."}
        self.regression: Regression | None = None
        self._inputs, self._labels = list[np.ndarray](), list[np.ndarray]()  # of each round so far

    @property
    def rounds_done(self) -> int:
        return len(self._inputs)

    def train(
        self, out: Path, report: Report, start: Perceptron | None = None,
        severities: Callable[[Plan, Sequence[int]], Severities] = lambda *_: {},
    ) -> Perceptron:  # fmt: skip
        """All the rounds. `start` takes the place of a fresh network. `severities` gives those of each batch."""
        while self.rounds_done < self.settings.rounds:
            self.run_round(out, report, start, severities)
        assert self.regression
        return self.regression.network

    def run_round(
        self, out: Path, report: Report, start: Perceptron | None = None,
        severities: Callable[[Plan, Sequence[int]], Severities] = lambda *_: {},
    ) -> None:  # fmt: skip
        """`out` then holds a card that runs."""
        from robustrl_ros.training.perceptron import Regression

        settings, index = self.settings, self.rounds_done
        episodes = range(index * settings.episodes, (index + 1) * settings.episodes)
        seeds = [episode_seed(self.seed, episode, Purpose.TRAINING) for episode in episodes]
        x, y, success = self._collect(seeds, severities(self.runner.plan, seeds))
        self._inputs.append(x)
        self._labels.append(y)
        self.regression = self.regression or Regression(x, y.shape[1], self.hidden, self.seed, start)
        rate = settings.learning_rate * (1 - 0.8 * index / settings.rounds)
        error = self.regression.fit(np.concatenate(self._inputs), np.concatenate(self._labels), settings.updates, rate)
        self.deploy(out)
        driver = "student" if index else "teacher"
        report(f"round {index + 1} of {settings.rounds}: the {driver} succeeded in {success:.0%}; error {error:.4f}")

    def deploy(self, out: Path) -> None:
        """Write the student, if there is one yet. It drives the next round from that file, as it would in a run."""
        if self.regression:
            self.regression.network.export(out / MODEL)
            self.student.write_card(self.about, out)
            self.runner.policy = CardPolicy(self.layout, OnnxNetwork(out / MODEL))

    def state_dict(self) -> dict[str, Any]:
        import torch

        if not (regression := self.regression):
            return {}
        return {
            "inputs": [torch.from_numpy(x) for x in self._inputs],
            "labels": [torch.from_numpy(y) for y in self._labels],
            "network": regression.network.state_dict(),
            "optimiser": regression.optimiser.state_dict(),
            "random": regression.random.get_state(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        from robustrl_ros.training.perceptron import Regression

        if state:
            self._inputs, self._labels = ([x.numpy() for x in state[key]] for key in ("inputs", "labels"))
            self.regression = Regression(self._inputs[0], self._labels[0].shape[1], self.hidden, self.seed)
            self.regression.network.load_state_dict(state["network"])
            self.regression.optimiser.load_state_dict(state["optimiser"])
            self.regression.random.set_state(state["random"])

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
            inputs.append(self.layout.observe(seen, states["student"]).astype(np.float32))
            # A relative label is the teacher's own step. Measured from a shifted reading, it would carry the noise.
            labels.append(self.layout.output_for(self._label(true, states["teacher"]), true).astype(np.float32))
            # Both remember what was really commanded, whichever of them commanded it.
            states["student"]["last_action"] = self.layout.output_for(step.command.signals, seen)
            if isinstance(self.teacher, CardPolicy):
                states["teacher"]["last_action"] = self.teacher.layout.output_for(step.command.signals, seen)
        success = np.mean([row["success"] for row in batch.rows.values()])
        return np.concatenate(inputs), np.concatenate(labels), float(success)

    def _label(self, signals: Signals, state: State) -> Signals:
        actions = self.teacher.act(signals, state)
        return {"joint_target": actions} if isinstance(actions, np.ndarray) else actions


class DaggerRun(TrainingRun):
    recipe_type, unit = DaggerRecipe, "rounds"
    checkpoints = 20  # each holds all the rounds' data

    def __init__(self, recipe: DaggerRecipe, seed: int) -> None:
        if not recipe.teacher:
            raise InputError("name the policy to imitate with --teacher", "teacher")
        super().__init__(recipe, seed)
        scenario = Scenario(
            task=recipe.task, robot=recipe.robot, task_options=recipe.task_options, policy=recipe.teacher
        )
        student = Student(recipe.card, Runner.load(scenario))
        runner = Runner.load(scenario.model_copy(update={"shifts": recipe.shifts, "policy": student}))
        self.dagger, self.reads = Dagger(student, runner, recipe, recipe.hidden, seed), [recipe.teacher]
        self.files, self.steps = student.written, recipe.rounds
        self._teacher = PolicyUnderTest.of(student.teacher).identity

    def definition(self) -> dict[str, Any]:
        of_the_teacher = {"teacher", "task", "task_options", "robot"}  # its identity has them, without their paths
        stated = self.recipe.model_dump(mode="json", exclude={"seed", "seeds", *of_the_teacher})
        return dict(stated, shifts=as_json(self.recipe.shifts), teacher=self._teacher)

    def parts(self) -> dict[str, Any]:
        return {"dagger": self.dagger}

    def resume(self) -> None:
        self.dagger.deploy(self.out)

    def advance(self, due: int, random: np.random.Generator) -> None:
        while self.dagger.rounds_done < due:
            self.dagger.run_round(self.out, self.report)
        self.progress["steps"] = due

    def diverged(self) -> bool:
        regression = self.dagger.regression
        return regression is not None and not all(x.isfinite().all() for x in regression.network.parameters())

    def save(self, out: Path) -> None:
        """Each round has written its student."""
