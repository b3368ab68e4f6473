"""A recipe for reinforcement learning on the in-process engine."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, model_validator

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import one_of, one_or_many
from robustrl_ros.defenses.base import DefenseSpec
from robustrl_ros.engine.rollout import MAX_BATCH
from robustrl_ros.engine.scenario import LEVELS, MAX_STAGES, find_scenario
from robustrl_ros.training.imitation.dagger import DaggerSettings
from robustrl_ros.training.recipe import Hidden, SimulatedRecipe


class OnlineRecipe(SimulatedRecipe):
    also_valid, policy_keys = ("env",), ("start", "policy")

    options: dict[str, Any] = Field({})  # the method's own
    scenario: str | None = None  # gives what the recipe leaves out of a scenario's keys, and shifts before its own
    plugins: Annotated[list[str], one_or_many] = Field([], max_length=MAX_STAGES)
    level: Annotated[str, one_of("level", *LEVELS)] | None = None
    policy: str | None = None  # an attacker's victim
    defenses: list[DefenseSpec] = Field([], max_length=MAX_STAGES)  # that victim's

    start: str | None = Field(None, alias="from")
    against: Annotated[list[str], one_or_many] = Field([], max_length=100)
    reach: float = Field(1.5, gt=0, le=10)  # how far hardening goes, as a multiple of the way to a failure
    hidden: Hidden = Field([256, 128])  # of a card's network, where it is a fresh one
    imitation: DaggerSettings | None = None

    steps: int = Field(gt=0, le=10**11)
    warm_up: int = Field(0, ge=0)  # the first steps, in which only PPO's critics learn
    batch: int = Field(16, gt=0, le=MAX_BATCH)  # episodes side by side
    rollout: int | None = Field(None, ge=2, le=1_000_000)  # steps between updates
    checkpoints: int = Field(10, gt=0, le=10_000)
    normalize: bool | None = None
    decay_learning_rate: bool = False
    hyperparameters: dict[str, Any] = Field({})

    @model_validator(mode="after")
    def _consistent(self) -> OnlineRecipe:
        if self.warm_up >= self.steps:
            raise InputError(
                f"in these {self.warm_up:,} steps the policy does not learn, and that is all of them; "
                f"lower it, as in --set warm_up={self.steps // 10}",
                "warm_up",
            )
        for key in ("against", "imitation"):
            if getattr(self, key) and not self.start:
                raise InputError("name the policy to start from with --from", key)
        return self

    def locate(self, folder: Path) -> None:
        super().locate(folder)
        self.against = [str(folder / Path(each).expanduser()) for each in self.against]
        if self.scenario:
            with within("scenario"):
                path = folder / Path(self.scenario).expanduser()
                self.scenario = str(path if path.is_file() else find_scenario(self.scenario).resolve())
