"""A recipe, checked against its task and its starting policy. It is to training what a `Plan` is to a run."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from pathlib import Path

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import merged
from robustrl_ros.core.plugins import import_user_module
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import EXPERT, Scenario, load_scenario
from robustrl_ros.plants.loading import load_task
from robustrl_ros.policies.base import FILE_OPTIONS
from robustrl_ros.policies.card_policy import CardSource
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.results import provenance
from robustrl_ros.robots.model_files import model_files
from robustrl_ros.shifts.base import NotApplicable
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.policy_under_test import Json, PolicyUnderTest, as_json
from robustrl_ros.studies.task_choice import task_for
from robustrl_ros.tasks.base import TASKS
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.online.warm_start import CardStart
from robustrl_ros.training.weaknesses import Findings, Weaknesses


class TrainingSetup:
    def __init__(
        self, recipe: OnlineRecipe, attacks: bool, adapt: Callable[[list[ShiftSpec], TrainingSetup], list[ShiftSpec]]
    ) -> None:
        """`attacks` says that an attacker is trained. `adapt` turns the stated shifts into those to train under."""
        self.recipe, self.notes = recipe, list[str]()
        barred = {"policy": recipe.policy, "defenses": recipe.defenses}
        for name, given in ({"from": recipe.start, "card": recipe.card} if attacks else barred).items():
            if given:
                how = "trains an attacker on `policy`" if attacks else "trains a policy; this is for attackers"
                raise InputError(f"{recipe.method} {how}", name)
        with within("scenario"):
            source = load_scenario(recipe.scenario) if recipe.scenario else None
        with within("against"):
            found = [Findings(Path(each)) for each in recipe.against]
        self.unshifted = self._unshifted(attacks, source, found)
        with within("against"):
            self.weaknesses = (
                Weaknesses.of(found, PolicyUnderTest.of(self.unshifted), recipe.reach) if found else Weaknesses()
            )
        self.notes += self.weaknesses.notes
        is_card = recipe.card or (isinstance(self.unshifted.plan.source, CardSource) and not attacks)
        self.card = CardStart(recipe, self.unshifted, self.weaknesses) if is_card else None
        defenses = recipe.defenses or (source.defenses if source else [])
        if defenses and not attacks:
            self.notes.append("left out: the scenario's defenses; a policy is trained without them")
        self._defenses = defenses if attacks else []
        self.runner_under(recipe.shifts)  # alone, so that an error has its own index
        self.specs = [*self.weaknesses.specs, *adapt(self._shifts(source), self)]
        self.runner = self.runner_under(self.specs)
        self.plan = self.runner.plan

    def _unshifted(self, attacks: bool, source: Scenario | None, found: list[Findings]) -> Runner:
        recipe = self.recipe
        given = _stated_by(source) if source else found[0].scenario if found else {}
        policy = (recipe.policy or given.get("policy")) if attacks else recipe.start
        if attacks and not policy:
            raise InputError("name the policy to attack", "policy")
        name = recipe.task or given.get("task")
        if not name and policy and policy != EXPERT:
            with contextlib.suppress(InputError):
                name = task_for(describe_policy(policy, robot=recipe.robot), None, recipe.robot)
        if not name:
            raise InputError("this is required, or else a `scenario`", "task")
        inherited = given.get("task_options", {}) if name == given.get("task") else {}
        if any(key.lower() == "random_commands" for key in recipe.task_options):  # they take the place of the others
            inherited = {key: x for key, x in inherited.items() if key not in ("command", "changes")}
        robot = recipe.robot or (given.get("robot") if name.strip().lower() in TASKS else None)
        stated = {"task": name, "robot": robot, "task_options": merged(inherited, recipe.task_options), "policy": ""}
        if policy == given.get("policy"):
            stated["policy_options"] = given.get("policy_options")
        scenario = Scenario.build(stated | {"plugins": [*given.get("plugins", []), *recipe.plugins]})
        scenario.policy = policy
        try:
            runner = Runner.load(scenario)
            _ = runner.policy
        except InputError as error:
            error.place = ("from", *error.place[1:]) if error.place[:1] == ("policy",) and not attacks else error.place
            raise
        if runner.plan.source.cameras is not None:
            raise InputError("a VLA is trained by `method: vla`", "policy" if attacks else "from")
        return runner

    def _shifts(self, source: Scenario | None) -> list[ShiftSpec]:
        """The scenario's, the recipe's, and those of the level that apply."""
        specs = [*(source.shifts if source else ()), *self.recipe.shifts]
        if level := self.recipe.level or (source and source.level):
            for spec in load_levels(self.unshifted.plan.task.level_file()).shifts(level):
                try:
                    self.runner_under([spec])
                    specs.append(spec)
                except NotApplicable as reason:
                    self.notes.append(f"left out: {spec.param or spec.mode}, of the level: {reason.problem}")
        if any(map(_attacks, specs)):
            self.notes.append("left out: attacks, which need a policy that holds still; `method: atla` learns its own")
        return [spec for spec in specs if not _attacks(spec)]

    def runner_under(self, specs: list[ShiftSpec], attack: bool = False) -> Runner:
        """With a plant of its own. `attack` lets an adversarial shift through."""
        base = self.unshifted
        policy = self.card.student if self.card else base.plan.scenario.policy
        shifts = [spec for spec in specs if attack or not _attacks(spec)]
        changes = {"shifts": shifts, "policy": policy, "defenses": self._defenses}
        runner = Runner.load(base.plan.scenario.model_copy(update=changes), base.calibration)
        base.calibration = runner.calibration
        return runner

    def definition(self) -> Json:
        """All that a run depends on, but its seed. It names no path, so that it resumes wherever its folder is."""
        located = {"seed", "seeds", "scenario", "start", "against", "policy", "level", "robot"}
        stated = self.recipe.model_dump(mode="json", exclude=located, exclude_none=True)
        base = self.unshifted.plan
        dumped = base.task.model_dump(mode="json", exclude_none=True)
        options = {key: value for key, value in dumped.items() if key not in FILE_OPTIONS}
        stated |= {"task": base.scenario.task, "task_options": options}
        stated |= {"shifts": as_json(self.specs), "defenses": as_json(self._defenses), "aims": self.weaknesses.aims}
        stated |= {"robot": _robot_definition(base), "policy": base.scenario.policy and base.source.name}
        files = {"policy": base.source.files(), "model": base.task.files()}
        return stated | {"sha256": {part: provenance.fingerprint(own) for part, own in files.items()}}


def _stated_by(scenario: Scenario) -> Json:
    """What a recipe takes from a scenario, besides its shifts and defenses."""
    for module in scenario.plugins:
        import_user_module(module)
    with scenario.document.placing():
        robot = scenario.robot
        if not robot and scenario.task.strip().lower() in TASKS and scenario.policy != EXPERT:
            robot = describe_policy(scenario.policy, scenario.policy_options).robot
        task = load_task(scenario.task, scenario.task_options, robot)
    task.locate(scenario.folder)
    options = task.model_dump(mode="json", exclude_defaults=True)
    stated = scenario.model_dump(include={"task", "plugins", "policy", "policy_options"})
    return stated | {"robot": robot, "task_options": options}


def _robot_definition(plan: Plan) -> Json | None:
    """Its settings but those that training never reads, and the hashes of its models and of all that they include."""
    if (robot := plan.robot) is None:
        return None
    unread = {"like", "model", "scenes", "levels", "replaces", "checked", "examples", "hardware", "safety"}
    files = [file for model in [robot.model, *plan.task.files()] if model for file in model_files(model)]
    settings = robot.model_dump(mode="json", exclude=unread, exclude_defaults=True)
    return settings | {"files": provenance.fingerprint(files)}


def _attacks(spec: ShiftSpec) -> bool:
    return spec.mode.strip().lower() == "adversarial"
