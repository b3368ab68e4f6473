"""Where a learner starts: from nothing, from a policy's own weights, or from an imitation of it."""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import merged
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.policies.card import Card
from robustrl_ros.policies.card_policy import CardSource
from robustrl_ros.policies.sb3.policy import build_module
from robustrl_ros.policies.sb3.source import CheckpointSource
from robustrl_ros.training.imitation.dagger import Dagger, DaggerSettings, Student
from robustrl_ros.training.online.learner import Start
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.perceptron import Perceptron, read_perceptron
from robustrl_ros.training.trainer import Report
from robustrl_ros.training.weaknesses import Weaknesses

MARGIN_FRAMES = 4  # of actions older than the longest delay, from whose effects a policy can tell the delay


def checkpoint_of(plan: Plan, algorithm: str) -> Start:
    """The network and the statistics of the Stable-Baselines3 policy in `plan`."""
    source = plan.source
    if not isinstance(source, CheckpointSource):
        more = ", or give the `card` of a network to imitate it with" if plan.interface.robot else ""
        raise InputError(f"{source.name} has no weights to train; start from a card or a Stable-Baselines3 zip{more}")
    if source.algorithm != algorithm:
        raise InputError(f"{source.name} was trained by {source.algorithm}, and this method builds on {algorithm}")
    if source.frames > 1 or source.checkpoint.use_sde:
        raise InputError(f"{source.name} has stacked frames or state-dependent noise, which this does not train")
    return build_module(source.checkpoint), source.statistics


def _with_action_history(card: Card, frames: int) -> list[dict[str, Any]]:
    """Under a delay, the commands that are still on their way are part of the state."""
    terms = [spec.model_dump() for spec in card.observation]
    if all(term["term"].lower() != "last_action" for term in terms):
        terms.append({"term": "last_action"})
    own = next(term for term in terms if term["term"].lower() == "last_action")
    own["history"] = max(frames - card.history + 1, own.get("history", 1))
    return terms


class CardStart:
    """The card that is trained, and the weights that it starts with. `runner` is the starting policy's, unshifted."""

    def __init__(self, recipe: OnlineRecipe, runner: Runner, weaknesses: Weaknesses) -> None:
        self.recipe, self.plan, self.weaknesses, stated = recipe, runner.plan, weaknesses, recipe.card
        if isinstance(source := runner.plan.source, CardSource):
            unwanted = {"description", "training_seed", "state"}
            own = source.card.model_dump(mode="json", exclude=unwanted, exclude_defaults=True, exclude_none=True)
            stated = merged(own, stated)
        self.student = Student(stated, runner)
        late = math.ceil(weaknesses.delay / runner.plan.interface.dt - 1e-6)
        if late and late + MARGIN_FRAMES > self.student.card.history:
            terms = _with_action_history(self.student.card, late + MARGIN_FRAMES)
            self.student = Student(merged(stated, {"observation": terms}), runner)
        self.weights = self._weights()
        self.hidden = self.weights.widths[1:-1] if self.weights else recipe.hidden
        helps = bool(recipe.imitation) and (bool(weaknesses.of_sensing) or not weaknesses.shifts)
        self.imitates = bool(recipe.start) and (helps or not self.weights)

    def _weights(self) -> Perceptron | None:
        source = self.plan.source
        changed = {key.lower() for key in self.recipe.card} - {"description", "credit", "kp", "kd"}
        if not isinstance(source, CardSource) or changed or not source.card.model.lower().endswith(".onnx"):
            return None
        network = read_perceptron(source.folder / Path(source.card.model).expanduser())
        places = {column: index for index, column in enumerate(self.student.layout.columns())}
        columns = [places[column] for column in source.layout(self.plan.interface).columns()]
        return network and network.widened(self.student.layout.width, columns)

    def imitate(self, runner: Runner, seed: int, out: Path, report: Report) -> Perceptron:
        """The teacher is the starting policy, reading the true signals at once (DIDA; Liotet et al., 2022)."""
        dagger = Dagger(self.student, runner, self.recipe.imitation or DaggerSettings.build({}), self.hidden, seed)
        out.mkdir(exist_ok=True)
        severities = functools.partial(self.weaknesses.severities, more=self.weaknesses.of_sensing * 2)
        return dagger.train(out, report, self.weights, severities)
