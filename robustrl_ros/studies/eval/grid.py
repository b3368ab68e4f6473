"""The conditions of `robustrl eval`: attacks, by defenses, by budgets."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, field_validator

from robustrl_ros.attacks.base import ATTACKS
from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.seeds import MAX_EPISODES, episode_seed
from robustrl_ros.engine.random_agent import FLOOR
from robustrl_ros.engine.rollout import MAX_BATCH
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.plants.loading import load_task
from robustrl_ros.policies.loading import describe_policy, locate_policy
from robustrl_ros.runs.worst_attack import options_for
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.studies.sweep.tuning import defense_stacks
from robustrl_ros.studies.task_choice import task_for
from robustrl_ros.tasks.base import Task

NONE, CLEAN = "none", "nominal"
MAX_TOTAL = 500_000  # episodes


def _listed(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple | range) else [value]


_T = TypeVar("_T")
Several = Annotated[list[_T], BeforeValidator(_listed), Field(min_length=1, max_length=100)]


class Settings(Options):
    env_id: str | None = None
    attack: Several[str] = Field(["pgd"])
    defense: Several[Any] = Field([NONE])  # each a name, `a+b`, a mapping, or a list of those
    eps: Several[Annotated[float, Field(ge=0, le=1e6)]] = Field([0.0, 0.01, 0.05])
    seeds: Several[Annotated[int, Field(ge=0)]] = Field([0, 1, 2])
    episodes_per_seed: int = Field(20, ge=1, le=MAX_EPISODES)
    max_steps: int | None = Field(None, ge=1)
    channel: Annotated[str, one_of("channel", "observation", "action")] = "observation"
    attack_options: dict[str, Any] = Field({})
    task_options: dict[str, Any] = Field({})
    batch: int = Field(128, ge=1, le=MAX_BATCH)

    @field_validator("eps")
    @classmethod
    def _rising(cls, eps: list[float]) -> list[float]:
        return sorted({0.0, *eps})

    def episodes(self) -> list[tuple[int, int]]:
        """The seed and the number of each. They are batched in this order."""
        return [(seed, episode) for seed in self.seeds for episode in range(self.episodes_per_seed)]


@dataclass(frozen=True)
class Cell:
    name: str
    twin: str  # the condition that it is paired with
    attack: str
    defense: str
    epsilon: float
    shift: ShiftSpec | None


def clean_name(defense: str) -> str:
    """Of the condition with this defense and no attack."""
    return CLEAN if defense == NONE else f"{CLEAN}+{defense}"


class Grid:
    """Raises `InputError` for whatever is wrong with any condition, before the first is run."""

    def __init__(self, policy: Any, settings: Settings) -> None:
        self.settings, self.notes = settings, list[str]()
        plugins.load_installed()
        with within("attack"):
            attacks = dict.fromkeys(choose("attack", typed, [*ATTACKS, "worst", NONE]) for typed in settings.attack)
        attacks.pop(NONE, None)
        episodes = settings.episodes()
        if len(episodes) * (len(attacks) * len(settings.eps) + 1) * len(settings.defense) > MAX_TOTAL:
            raise InputError(f"this asks for more than the limit of {MAX_TOTAL:,} episodes")
        if len({episode_seed(*episode) for episode in episodes}) < len(episodes):
            raise InputError("two of them give the same episodes", "seeds")
        self.runners = {NONE: _runner(policy, settings)}  # by defense, with no attack
        self.cells = [Cell(CLEAN, CLEAN, NONE, NONE, 0.0, None), Cell(FLOOR, CLEAN, NONE, NONE, 0.0, None)]
        for defense, specs in defense_stacks(settings.defense).items():
            suffix = f"+{defense}" if specs else ""
            if specs:
                self.runners[defense] = self.runners[NONE].variant(defenses=specs)
                self.cells.append(Cell(clean_name(defense), CLEAN, NONE, defense, 0.0, None))
            for attack in attacks:
                options = options_for(attack, settings.attack_options)
                if ignored := settings.attack_options.keys() - options.keys():
                    self.notes.append(
                        f"the attack {attack} runs without {', '.join(sorted(ignored))}: it has no such option"
                    )
                for epsilon in settings.eps[1:]:
                    shift = ShiftSpec(channel=settings.channel, mode="adversarial", severity=epsilon, **options)
                    name = f"{attack}_{epsilon!r}{suffix}"
                    self.cells.append(Cell(name, clean_name(defense), attack, defense, epsilon, shift))
        self.notes = list(dict.fromkeys(self.notes))
        self.readings = {"dose": None}
        for cell in {(cell.attack, cell.defense): cell for cell in self.cells}.values():
            plan = self.runner(cell, cell.shift).plan
            self.readings |= dict.fromkeys(column for slot in plan.defenses for column in slot.columns)

    def runner(self, cell: Cell, shift: ShiftSpec | None) -> Runner:
        try:
            return self.runners[cell.defense].variant(shifts=[shift]) if shift else self.runners[cell.defense]
        except InputError as error:
            error.place = error.place[2:] if error.place[:1] == ("shifts",) else error.place  # none was written
            raise


def _runner(policy: Any, settings: Settings) -> Runner:
    with within("policy"):
        source = describe_policy(locate_policy(str(policy), Path.cwd()) if isinstance(policy, str | Path) else policy)
    task, options = task_for(source, settings.env_id), dict(settings.task_options)
    if settings.max_steps and task.startswith("gym:"):
        options["max_steps"] = settings.max_steps
    elif settings.max_steps:
        loaded = load_task(task, options, of_policy=source.robot)
        assert isinstance(loaded, Task)
        options["duration"] = settings.max_steps / (source.control or loaded.robot).rate
    count = min(len(settings.episodes()), MAX_EPISODES)
    stated = {"task": task, "task_options": options, "policy": source, "episodes": count, "seed": settings.seeds[0]}
    runner = Runner.load(Scenario.build(stated))
    _ = runner.policy
    return runner
