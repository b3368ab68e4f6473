"""Where a learner starts: from nothing, from a policy's own weights, or from an imitation of it."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import merged
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.policies.card import FORMAT, Card
from robustrl_ros.policies.card_policy import CardSource, Wires
from robustrl_ros.policies.preprocessing import Statistics
from robustrl_ros.policies.sb3.policy import build_module
from robustrl_ros.policies.sb3.source import CheckpointSource
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.training.imitation import MODEL, Imitation, ImitationRecipe, Lessons
from robustrl_ros.training.perceptron import Perceptron, read_perceptron
from robustrl_ros.training.recipe import Recipe
from robustrl_ros.training.weaknesses import Weaknesses

MARGIN_FRAMES = 4  # of actions older than the longest delay, from whose effects a policy can tell the delay


def checkpoint_of(plan: Plan, algorithm: str) -> tuple[Any, Statistics | None]:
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


class CardStart:
    """The card that is trained, and the weights that it starts with. `runner` is the starting policy's, unshifted."""

    def __init__(self, recipe: Recipe, runner: Runner, weaknesses: Weaknesses) -> None:
        plan = runner.plan
        self.recipe, self.plan, self.weaknesses, source = recipe, plan, weaknesses, plan.source
        control = getattr(runner.plant, "control", None)
        if control is None:
            raise InputError("a card drives a robot, so it needs one of the robot tasks", "card")
        own = {"rate": round(control.rate, 6), "default_pose": control.pose.tolist()}
        own |= {"kp": control.kp.tolist(), "kd": control.kd.tolist(), "robot": plan.interface.robot}
        if isinstance(source, CardSource):
            unwanted = {"description", "training_seed", "state"}
            own = source.card.model_dump(mode="json", exclude=unwanted, exclude_defaults=True, exclude_none=True)
        self.card = merged({"format": FORMAT, **own}, recipe.card) | {"model": MODEL}
        with within("card"):
            self._remember(math.ceil(weaknesses.delay / plan.interface.dt - 1e-6))
            self.wires = Wires(Card.build(self.card), plan.interface)
            if recipe.start and abs(self.wires.card.rate - control.rate) > 1e-3:
                raise InputError(f"must be that of {source.name}, {control.rate:g} Hz", "rate")
        self.weights = self._weights()
        self.hidden = self.weights.widths[1:-1] if self.weights else recipe.hidden
        helps = bool(recipe.imitation) and (bool(weaknesses.of_sensing) or not weaknesses.shifts)
        self.imitates = bool(recipe.start) and (helps or not self.weights)

    def _remember(self, late: int) -> None:
        """Under a delay, the commands that are still on their way are part of the state."""
        card = Card.build(self.card)
        if late and (frames := late + MARGIN_FRAMES) > card.history:
            terms = [spec.model_dump() for spec in card.observation]
            if all(term["term"].lower() != "last_action" for term in terms):
                terms.append({"term": "last_action"})
            own = next(term for term in terms if term["term"].lower() == "last_action")
            own["history"] = max(frames - card.history + 1, own.get("history", 1))
            self.card["observation"] = terms

    def _weights(self) -> Perceptron | None:
        source = self.plan.source
        changed = {key.lower() for key in self.recipe.card} - {"description", "credit", "kp", "kd"}
        if not isinstance(source, CardSource) or changed or not source.card.model.lower().endswith(".onnx"):
            return None
        network = read_perceptron(source.folder / Path(source.card.model).expanduser())
        places = {column: index for index, column in enumerate(self.wires.columns())}
        columns = [places[column] for column in source.wires(self.plan.interface).columns()]
        return network and network.widened(self.wires.width, columns)

    def imitate(self, specs: list[ShiftSpec], seed: int, out: Path, report: Callable[[str], None]) -> Perceptron:
        """The teacher is the starting policy, reading the true signals at once (DIDA; Liotet et al., 2022).

        A late command is a late observation seen from the other end, and only there can a teacher see past the delay.
        """
        recipe, scenario, weaknesses = self.recipe, self.plan.scenario, self.weaknesses
        shifts = [
            spec.model_copy(update={"param": "obs_delay"}) if str(spec.param).lower() == "action_delay" else spec
            for spec in specs
        ]
        stated = ImitationRecipe(
            method="dagger", task=scenario.task, task_options=scenario.task_options, shifts=shifts, card=self.card,
            hidden=self.hidden, seed=seed, **(recipe.imitation or Lessons.build({})).model_dump(),
        )  # fmt: skip
        out.mkdir(exist_ok=True)
        more = weaknesses.of_sensing * 2
        return Imitation(stated, scenario.policy).train(
            out, report, self.weights, lambda plan, seeds: weaknesses.severities(plan, seeds, more)
        )
