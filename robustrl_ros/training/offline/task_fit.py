"""The task that a dataset is of: that the two agree, the bounds of the action, and the card of a policy for it."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.options import merged
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.gym_spaces import GymSpaces
from robustrl_ros.training.offline.dataset import Dataset, Origin
from robustrl_ros.training.offline.encoding import Encoding
from robustrl_ros.training.offline.recipe import OfflineRecipe
from robustrl_ros.training.outputs import OF_A_CARD, write_network_card

STARTS = 8  # episodes whose first observations are looked for in a dataset that does not name its task


def _name(task: str) -> str:
    """Without its robot, module or version."""
    return re.sub(r"^.*[:/]|-v\d+$", "", task.strip().lower())


def _version(task: str) -> list[str]:
    return re.findall(r"-v\d+$", task.strip().lower())


def _runner(recipe: OfflineRecipe, origin: Origin, notes: list[str]) -> Runner:
    if not (task := recipe.task or origin.task):
        raise InputError("the dataset does not say which it is of, so name it, as in --set task=gym:Hopper-v5", "task")
    if origin.task and _name(task) != _name(origin.task):
        raise InputError(f"the dataset is of {origin.task}, not {task}; leave `task` out to train for that", "task")
    inherited = origin.task_options
    if origin.task and _version(task) and _version(task) != _version(origin.task):
        notes.append(f"The dataset is of {origin.task}, which is taken to be like {task}.")
        inherited = {}
    if recipe.robot and Path(recipe.robot).stem.lower() != Path(origin.robot or "").stem.lower():
        raise InputError(f"the dataset is of {origin.robot or 'no robot'}", "robot")
    stated = {"task": task, "robot": recipe.robot or origin.robot, "policy": ""}
    scenario = Scenario.build(stated | {"task_options": merged(inherited, recipe.task_options)})
    scenario.policy = None
    return Runner.load(scenario)


class TaskFit:
    def __init__(self, recipe: OfflineRecipe, dataset: Dataset) -> None:
        self.notes, origin = list(dataset.notes), dataset.origin
        self.runner = _runner(recipe, origin, self.notes)
        self.task = self.runner.plan.scenario.task
        with within("dataset"):
            if self.runner.plan.interface.robot and not origin.card:
                raise InputError("on a robot, this needs a dataset from `robustrl collect`, which holds a card")
            self.encoding = Encoding(self.runner, origin.card)
            self.files = self.encoding.student.written if self.encoding.student else OF_A_CARD
            self._check_shapes(dataset)
            self._check_timeouts(dataset)
            if dataset.keys:
                self._match_keys(dataset)
            if not origin.task:
                self._check_starts(dataset)
        least, most = dataset.actions.min(axis=0), dataset.actions.max(axis=0)
        low, high = self.encoding.bounds
        self.low, self.high = np.where(np.isfinite(low), low, least), np.where(np.isfinite(high), high, most)
        if ((least < self.low - 1e-4) | (most > self.high + 1e-4)).any():
            self.notes.append(
                f"Its actions run from {least.min():.3g} to {most.max():.3g}, and are clipped to the task's bounds."
            )

    def _check_shapes(self, dataset: Dataset) -> None:
        if self.encoding.discrete:
            raise InputError(f"offline methods need continuous actions, and those of {self.task} are discrete")
        found, needed = (dataset.observations.shape[1], dataset.actions.shape[1]), self.encoding.widths
        if found != needed:
            raise InputError(
                f"it is of another task: its observations and actions have {found[0]} and {found[1]} elements, and "
                f"those of {self.task} have {needed[0]} and {needed[1]}"
            )

    def _match_keys(self, dataset: Dataset) -> None:
        own = {key: signal.size for key, signal in GymSpaces(self.runner.plan.interface).observations.items()}
        if dataset.keys != own:
            raise InputError(f"it is of another task: it observes {', '.join(dataset.keys)}, and {self.task} does not")
        dataset.reorder(list(own))

    def _check_timeouts(self, dataset: Dataset) -> None:
        lengths, limit = dataset.episodes()[0], self.runner.plan.interface.steps
        if lengths.max() > limit + 1 and dataset.next_observations is None:
            raise InputError(
                f"it lacks timeouts: an episode has {lengths.max():,} steps, and {self.task} ends at {limit:,}. If "
                "its episodes really are longer, set task_options.max_steps"
            )
        if not dataset.timeouts[:-1].any() and (full := int((lengths[:-1] == limit).sum())):
            self.notes.append(
                f"{full:,} episodes are `terminals` at exactly the time limit, and none is a timeout. They are "
                "taken to have really ended. If they ran out of time, mark them as `timeouts`."
            )

    def _check_starts(self, dataset: Dataset) -> None:
        """Two tasks may have the same shapes, as Walker2d and HalfCheetah do."""
        seeds = [episode_seed(0, episode, Purpose.CALIBRATION) for episode in range(STARTS)]
        starts = self.encoding.observe(self.runner.loop(NOMINAL, seeds).frame.signals, {})
        low, high = dataset.observations.min(axis=0), dataset.observations.max(axis=0)
        margin = (high - low) / 4 + np.ptp(starts, axis=0) + 1e-3
        for index in np.flatnonzero(((starts < low - margin) | (starts > high + margin)).all(axis=0)):
            raise InputError(
                f"it is of another task: {self.task} starts with element {index} near {starts[:, index].mean():.3g}, "
                f"but in the dataset that element stays within {low[index]:.3g} to {high[index]:.3g}"
            )

    def write_card(self, about: dict[str, Any], out: Path) -> None:
        if student := self.encoding.student:
            student.write_card(about, out)
        else:
            write_network_card(about, self.task, out)
