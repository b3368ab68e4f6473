"""Demonstrations for a VLA, and recording them from a task's scripted expert."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.pictures import resized
from robustrl_ros.core.seeds import Purpose, Streams, episode_seed
from robustrl_ros.core.state import State
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.base import Policy, PolicySource
from robustrl_ros.policies.vla.card import default_arm
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.tasks.pick import PickExpert
from robustrl_ros.training.weaknesses import Weaknesses

BATCH = 20
DETOURS = 2  # in an episode


@dataclass
class Demonstration:
    """One episode, with a row for each control step."""

    instruction: str
    joints: np.ndarray  # (steps, 7), rad
    width: np.ndarray  # (steps,), m between the fingers
    targets: np.ndarray  # (steps, 7), rad
    gripper: np.ndarray  # (steps,), 0 for open to 1 for closed
    imitated: np.ndarray  # (steps,), false where the action is not one to imitate
    pictures: dict[int, list[np.ndarray]]  # at some of the steps: one from each camera


class _NoisyExpert(Policy, PolicySource):
    """The expert, which now and then aims beside the cube, so that the demonstrations show how to recover."""

    name, reports = "expert", ("imitated",)

    def __init__(self, rate: float, cameras: Mapping[str, tuple[int, int]]) -> None:
        arm = default_arm()
        self.robot, self.control, self.cameras = arm.reference, dataclasses.replace(arm.rest, rate=rate), cameras
        self._expert = PickExpert(arm)

    def load(self, interface: Interface) -> Policy:
        return self

    def start(self, seeds: Sequence[int], condition: str, realtime: bool) -> State:
        random = Streams(seeds, "detours")
        begin = random.uniform(DETOURS) * (2.0, 1.0) + (0.2, 1.9)  # s: one on the way, and one near the grasp
        end = begin + np.maximum(random.uniform(DETOURS) * 1.2 - 0.3, 0)
        errors = random.normal(DETOURS, 4) * np.array([[0.08, 0.08, 0.02, 0.5], [0.025, 0.025, 0.006, 0.3]])
        return {"begin": begin, "end": end, "errors": errors}

    def act(self, signals: Signals, state: State) -> Signals:
        on_detour = (state["begin"] <= signals["time"][:, None]) & (signals["time"][:, None] < state["end"])
        error, state["imitated"] = (state["errors"] * on_detour[..., None]).sum(axis=1), ~on_detour.any(axis=1)
        turn = rotations.from_vector(error[:, 3:] * (0, 0, 1))
        believed = {
            "object_position": signals["object_position"] + error[:, :3],
            "object_orientation": rotations.multiply(turn, signals["object_orientation"]),
        }
        return self._expert.act({**signals, **believed}, {})


class Recorder:
    """Building one checks the task; `record` then runs it."""

    def __init__(
        self, options: dict[str, Any], shifts: list[ShiftSpec], rate: float, picture_rate: float,
        cameras: Mapping[str, tuple[int, int]], weaknesses: Weaknesses | None = None,
    ) -> None:  # fmt: skip
        self._weaknesses = weaknesses or Weaknesses()
        shifts = [*self._weaknesses.specs, *shifts]
        options = {"wordings": None if "instruction" in options else "training", "camera_rate": picture_rate} | options
        scenario = Scenario(task="pick", task_options=options, shifts=shifts, policy=_NoisyExpert(rate, cameras))
        self.runner, self._cameras, self._every = Runner.load(scenario), cameras, max(round(rate / picture_rate), 1)
        for name in cameras.keys() - self.runner.plan.interface.observations.keys():
            raise InputError("the task has the cameras scene and wrist", "cameras", name)
        self.runner.plant.warm_up()

    def record(self, episodes: int, seed: int, report: Callable[[str], None]) -> list[Demonstration]:
        """Only the episodes that succeed are kept."""
        kept: list[Demonstration] = []
        for first in range(0, episodes, BATCH):
            numbers = range(first, min(first + BATCH, episodes))
            kept += self._batch([episode_seed(seed, number, Purpose.TRAINING) for number in numbers])
            if numbers.stop % (10 * BATCH) == 0 or numbers.stop == episodes:
                report(f"recorded {numbers.stop} of {episodes} episodes, of which {len(kept)} succeeded")
        return kept

    def _batch(self, seeds: list[int]) -> list[Demonstration]:
        plan, rows, pictures = self.runner.plan, [], {}
        batch = self.runner.rollout(plan.shifted, seeds, self._weaknesses.severities(plan, seeds))
        for step in batch:
            true, command = step.sensors.signals, step.command.signals
            sensed = (true["joint_position"], true["gripper_width"][:, 0])
            rows.append((*sensed, command["joint_target"], command["gripper"][:, 0], batch.agent.state["imitated"]))
            if step.index % self._every == 0:
                pictures[step.index] = step.defended.signals
        joints, width, targets, gripper, imitated = (np.stack(column, axis=1) for column in zip(*rows, strict=True))
        sizes = self._cameras.items()
        return [
            Demonstration(
                str(pictures[0]["instruction"][i]), joints[i], width[i], targets[i], gripper[i], imitated[i],
                {at: [resized(x[c][i], size, "pad") for c, size in sizes] for at, x in pictures.items()},
            )
            for i in range(len(seeds))
            if batch.rows[i]["success"]
        ]  # fmt: skip
