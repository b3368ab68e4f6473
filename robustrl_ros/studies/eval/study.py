"""A policy's return against an attacker's budget, with and without defenses."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from robustrl_ros.attacks.base import ATTACKS
from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.seeds import MAX_EPISODES, episode_seed
from robustrl_ros.engine.loop import Row
from robustrl_ros.engine.planning import read_requirements
from robustrl_ros.engine.rollout import MAX_BATCH
from robustrl_ros.metrics.record import Json
from robustrl_ros.plants.loading import load_task
from robustrl_ros.policies.loading import describe_policy, locate_policy
from robustrl_ros.results.manifest import FLOOR, NOMINAL, NONE, Files, eval_twin
from robustrl_ros.results.provenance import as_value
from robustrl_ros.robots.robot_file import locate_robot
from robustrl_ros.runs.worst_attack import options_for
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.eval.defense_latency import measure_latencies
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.execution.scheduling import JobGenerator
from robustrl_ros.studies.policy_under_test import PolicyLike, PolicyUnderTest, as_json
from robustrl_ros.studies.severity_axis import unlisted
from robustrl_ros.studies.study import RunningCell, Study
from robustrl_ros.studies.sweep.tuning import defense_stacks
from robustrl_ros.studies.task_choice import task_for
from robustrl_ros.tasks.base import Task

MAX_TOTAL = 500_000  # episodes


def _listed(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


_T = TypeVar("_T")
Several = Annotated[list[_T], BeforeValidator(_listed), Field(min_length=1, max_length=100)]


class EvalSettings(Options):
    env_id: str | None = None
    robot: str | None = None
    attack: Several[str] = Field(["pgd"])
    defense: Several[Any] = Field([NONE])  # each a name, `a+b`, a mapping, or a list of those
    eps: Several[Annotated[float, Field(ge=0, le=1e6)]] = Field([0.0, 0.01, 0.05])
    seeds: Several[Annotated[int, Field(ge=0)]] = Field([0, 1, 2])
    episodes_per_seed: int = Field(20, ge=1, le=MAX_EPISODES)
    max_steps: int | None = Field(None, ge=1)
    channel: Annotated[str, one_of("channel", "observation", "action")] = "observation"
    attack_options: dict[str, Any] = Field({})
    task_options: dict[str, Any] = Field({})
    require: dict[str, Any] = Field({})
    plugins: list[str] = Field([])  # modules that workers must import
    batch: int = Field(128, ge=1, le=MAX_BATCH)

    @field_validator("eps")
    @classmethod
    def _rising(cls, eps: list[float]) -> list[float]:
        return sorted({0.0, *eps})

    def episodes(self) -> list[tuple[int, int]]:
        """The seed and the number of each. They are batched in this order."""
        return [(seed, episode) for seed in self.seeds for episode in range(self.episodes_per_seed)]


class Eval(Study):
    """Raises `InputError` for whatever is wrong with any condition, before the first is run."""

    kind, label_columns, traces = "eval", ("attack", "defense", "epsilon"), False

    def __init__(self, policy: PolicyLike, settings: EvalSettings) -> None:
        plugins.load_installed()
        self.settings, self.numbers, self.cases = settings, settings.episodes(), dict[str, Case]()
        with within("attack"):
            named = dict.fromkeys(choose("attack", typed, [*ATTACKS, "worst", NONE]) for typed in settings.attack)
        attacks = {name: options_for(name, settings.attack_options) for name in named if name != NONE}
        if len(self.numbers) * (len(attacks) * len(settings.eps) + 1) * len(settings.defense) > MAX_TOTAL:
            raise InputError(f"this asks for more than the limit of {MAX_TOTAL:,} episodes")
        if len(set(seeds := [episode_seed(*number) for number in self.numbers])) < len(seeds):
            raise InputError("two of them give the same episodes", "seeds")
        self.subject = subject = _subject(policy, settings)
        self.stacks = {name: as_json(specs) for name, specs in defense_stacks(settings.defense).items()}
        stated = settings.model_dump(
            mode="json", include={"eps", "seeds", "episodes_per_seed", "channel", "batch", "attack_options", "require"}
        )
        stated |= {"subject": subject.identity, "attack": list(attacks), "defenses": self.stacks}
        super().__init__("eval", [subject], stated | {"shifts": list(attacks.values())})
        manifest = self.manifest
        manifest.seeds, manifest.policy = seeds, Files(name=subject.plan.source.name, sha256=subject.sha256["policy"])
        manifest.notes += [
            f"the attack {name} runs without {', '.join(sorted(ignored))}: it has no such option"
            for name, options in attacks.items()
            if (ignored := settings.attack_options.keys() - options.keys())
        ]
        self.require(read_requirements(subject.plan, settings.require, in_eval=True))
        self._add(NOMINAL, None)
        self._add(FLOOR, NOMINAL)
        for defense, stack in self.stacks.items():
            if stack:
                slots = subject.under(defenses=stack).plan.defenses
                manifest.defenses[defense] = {slot.label: slot.stage.model_dump(mode="json") for slot in slots}
                self._add(eval_twin(defense), NOMINAL, defense)
            for attack, epsilon in itertools.product(attacks, settings.eps[1:]):
                shift = ShiftSpec(channel=settings.channel, mode="adversarial", severity=epsilon, **attacks[attack])
                name = f"{attack}_{epsilon!r}" + f"+{defense}" * bool(stack)
                self._add(name, eval_twin(defense), defense, as_json([shift]), attack=attack, epsilon=epsilon)
                if epsilon == settings.eps[-1]:
                    with unlisted():
                        self.cases[name].runner()
        self.total = (len(self.cells) - 1) * len(seeds)  # under the policy

    def _add(
        self, name: str, twin: str | None, defense: str = NONE, shifts: Sequence[Json] = (), **labels: Any
    ) -> None:
        labels = {"attack": NONE, "epsilon": 0.0} | labels
        self.cell(name, (len(self.cells),), policy=self.manifest.policy.name, defense=defense, twin=twin, **labels)
        self.cases[name] = Case(self.subject, shifts, self.stacks.get(defense, []))

    def meaning(self, key: str, definition: Json, subject: PolicyUnderTest) -> object:
        if key == "shifts":
            return as_value(definition[key])
        return {name: subject.defense_values(stack) for name, stack in definition[key].items()}

    def understood(self) -> Iterator[str]:
        for shifts in {str(case.shifts): case.shifts for case in self.cases.values() if case.shifts}.values():
            yield from (slot.understood() for slot in self.subject.under(shifts).plan.shifts)

    def work(self) -> None:
        self.manifest.latencies = {
            name: dict(measure_latencies(self.subject.under(defenses=stack))) for name, stack in self.stacks.items()
        }
        self.drive(map(self._measure, self.cells.values()))

    def _measure(self, cell: RunningCell) -> JobGenerator[None]:
        settings, kind = self.settings, FLOOR if cell.name == FLOOR else "episodes"
        case, cell.notes = yield from self.with_worst_attack(
            self.cases[cell.name], settings.seeds[0], len(self.numbers)
        )
        yield from self.episodes(cell, case, self.numbers, settings.batch, kind=kind)

    def _rows(self, cell: RunningCell) -> Iterator[Row]:
        """A condition has one shift at most, so all their doses share a column."""
        dose = f"dose_{self.settings.channel}_adversarial"
        return ({"dose" if name == dose else name: x for name, x in row.items()} for row in super()._rows(cell))


def _subject(policy: PolicyLike, settings: EvalSettings) -> PolicyUnderTest:
    with within("robot"):
        robot = settings.robot and locate_robot(settings.robot, Path.cwd())
    with within("policy"):
        located = locate_policy(str(policy), Path.cwd()) if isinstance(policy, str | Path) else policy
        source = describe_policy(located, robot=robot)
    task, options = task_for(source, settings.env_id, robot), dict(settings.task_options)
    if settings.max_steps and task.startswith("gym:"):
        options["max_steps"] = settings.max_steps
    elif settings.max_steps:
        loaded = load_task(task, options, robot, source.robot)
        assert isinstance(loaded, Task)
        options["duration"] = settings.max_steps / (source.control or loaded.robot).rate
    return PolicyUnderTest.load(
        {"task": task, "robot": robot, "task_options": options, "policy": located, "plugins": settings.plugins}
    )


def evaluate_attacks(
    policy: PolicyLike,
    env_id: str | None = None,
    *,
    robot: str | os.PathLike[str] | None = None,
    attack: str | Sequence[str] = "pgd",
    defense: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]] = NONE,
    eps: float | Sequence[float] | np.ndarray = (0.0, 0.01, 0.05),
    seeds: int | Sequence[int] | np.ndarray = (0, 1, 2),
    episodes_per_seed: int = 20,
    max_steps: int | None = None,
    channel: Literal["observation", "action"] = "observation",
    attack_options: Mapping[str, Any] | None = None,
    task_options: Mapping[str, Any] | None = None,
    require: Mapping[str, str] | None = None,
    batch: int = 128,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Measure a policy's return against an attacker's budget, with and without defenses, as `robustrl eval` does.

    :param policy: A bundled name, a path, `module:callable`, a `Policy`, a function or a Stable-Baselines3 model.
    :param env_id: A Gymnasium id, or a task such as `walk`. By default it is the policy's own.
    :param robot: A name, a robot file or an MJCF. By default it is the one that the policy's card names.
    :param attack: One or more attacks by name, `worst` or `none`.
    :param defense: One or more to compare. Each is a name, `none`, a mapping with `name` and options, or a stack of
        those as a list or as `a+b`.
    :param eps: The attacker's budgets, in the units that `attack_options` give. 0 is always run.
    :param seeds: Every condition runs on these same seeds.
    :param episodes_per_seed: The number of episodes for each of `seeds`.
    :param max_steps: The length of an episode, in control steps. By default it is the task's own.
    :param channel: Whether the attacks change what the policy senses, or what it commands.
    :param attack_options: Each goes to the attacks that have it, such as `{"norm": "l2", "steps": 20}`.
    :param task_options: The task's options, as in a scenario.
    :param require: Limits that each attacked condition, or each curve, must keep, such as `{"cvar": ">= 100"}`.
    :param batch: The number of episodes that run side by side.
    :param out: The results folder. Without it, no files are left.
    :param overwrite: Whether to replace the results that `out` holds.

    :return: What `summary.json` holds.

    :raises InputError: If an argument is wrong. Nothing has run by then.
        RunError: If the policy, an attack, a defense or a metric fails. `out` has the conditions that finished.
    """
    settings = {
        "env_id": env_id, "robot": robot and os.fspath(robot), "attack": attack, "defense": defense, "eps": eps,
        "seeds": seeds, "episodes_per_seed": episodes_per_seed, "max_steps": max_steps, "channel": channel,
        "attack_options": attack_options, "task_options": task_options, "require": require, "batch": batch,
    }  # fmt: skip
    return Eval(policy, EvalSettings.build(settings)).run_here(out, overwrite).as_json()
