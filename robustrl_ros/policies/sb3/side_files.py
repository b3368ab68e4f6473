"""What came with a network that was trained on a Gymnasium environment: its card, and RL Zoo's settings."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from robustrl_ros.core.documents import MAX_BYTES, read_document
from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.card import CardHeader
from robustrl_ros.policies.sb3.rl_zoo import ARGS, find_zoo_run


class CheckpointCard(CardHeader):
    robot: str | None = None  # as in a scenario, where it was trained on one
    env: str = ""  # the one that it was trained on, for people and as a default
    checkpoint: str
    statistics: str | None = None  # a VecNormalize file, or `none`. By default it is looked for beside the zip
    frame_stack: int = Field(1, ge=1, le=1000)
    rescale_actions: bool | None = None  # of a bare network: whether its outputs go from [-1, 1] to the bounds


def _card_beside(checkpoint: Path) -> Path | None:
    for path in (checkpoint.with_suffix(".yaml"), checkpoint.with_name("card.yaml")):
        small = path.is_file() and path.stat().st_size <= MAX_BYTES
        if small and re.search(rb"(?i)\bcheckpoint\W*:", path.read_bytes()):
            named = next((x for key, x in read_document(path).data.items() if key.lower() == "checkpoint"), "")
            if (path.parent / Path(str(named)).expanduser()).resolve() == checkpoint.resolve():
                return path
    return None


class SideFiles:
    def __init__(self, checkpoint: Path, card_path: Path | None = None) -> None:
        """Without `card_path`, a card beside the checkpoint is followed if it names it."""
        self.checkpoint, self.card_path = checkpoint, card_path or _card_beside(checkpoint)
        self.card = card = CheckpointCard(checkpoint=checkpoint.name)
        if self.card_path:
            document = read_document(self.card_path)
            with document.placing():
                self.card = card = CheckpointCard.read(document.data, self.card_path.parent)
        self.zoo = zoo = find_zoo_run(checkpoint)
        self.env, self.frames = card.env or (zoo.env if zoo else ""), zoo.frames if zoo else card.frame_stack
        if zoo and "frame_stack" in card.model_fields_set and card.frame_stack != zoo.frames:
            raise InputError(f"{self.card_path} says frame_stack: {card.frame_stack}, but {zoo.config} {zoo.frames}")
        self.statistics: Path | bool | None = None  # as the card has them; False for `none`
        if self.card_path and card.statistics:
            named = self.card_path.parent / Path(card.statistics).expanduser()
            self.statistics = card.statistics.lower() != "none" and named
        self._task = ""

    def files(self, *own: Path) -> list[Path]:
        return [*([self.card_path] if self.card_path else []), *own, *(self.zoo.files if self.zoo else ())]

    def advice(self, line: str) -> str:
        """How the user can say what no file does."""
        if self.card_path:
            return f"put `{line}` in {self.card_path}"
        return f"write {self.checkpoint.with_suffix('.yaml')} with `checkpoint: {self.checkpoint.name}` and `{line}`"

    def task_options(self, task: str, stated: Mapping[str, Any]) -> Mapping[str, Any]:
        zoo, self._task = self.zoo, task
        if zoo is None:
            return stated
        same = zoo.trained_on(task)
        if self.card.env and not same:
            return stated
        for key, wrapper in zoo.wrappers.items():
            raise InputError(
                f"{zoo.config}: it was trained under the {key} {wrapper}, which is code and is not run. Register an "
                f"environment with that wrapper under a new id, make that the task, and {self.advice('env: ID')}"
            )
        if not same:
            raise InputError(
                f"{zoo.folder / ARGS} says that it was trained on {zoo.env}, but the task is {task}. If that is meant, "
                + self.advice(f"env: {task.removeprefix('gym:')}")
            )
        if zoo.kwargs and (not task.strip().lower().startswith("gym:") or "robustrl/" in task):
            raise InputError(
                f"it was trained with the env_kwargs {zoo.kwargs}, which {task} does not take. Say the same in the "
                f"scenario, and take them out of {zoo.folder / ARGS}"
            )
        return zoo.task_options(stated)

    def assumptions(self) -> list[str]:
        zoo, name = self.zoo, self.checkpoint.name
        if zoo is None:
            unknown = f"No file says which environment {name} was trained on. It is taken to be this one, as it is."
            return [] if self.env else [unknown]
        if not zoo.trained_on(self._task):
            kept = "".join(f", with {key} {x}" for key, x in (zoo.wrappers | {"env_kwargs": zoo.kwargs}).items() if x)
            return [f"{name} was trained on {zoo.env}{kept}. {self._task} is taken to stand for that."]
        if self._task.startswith("gym:") and "-v" in self._task and not self._task.lower().endswith(zoo.env.lower()):
            return [f"{name} was trained on {zoo.env}. The signals of {self._task} are taken to mean the same."]
        return []
