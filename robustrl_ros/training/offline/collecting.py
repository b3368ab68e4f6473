"""A dataset from a policy's episodes: simulated ones, or those in a run's bag."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from robustrl_ros.bags.trials import Trial
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.core.state import State, keep, mapped
from robustrl_ros.core.units import SECOND
from robustrl_ros.engine.rollout import Step
from robustrl_ros.engine.runner import Runner
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.policies.card_policy import CardSource
from robustrl_ros.training.offline.dataset import Dataset, Origin
from robustrl_ros.training.offline.encoding import Encoding

_OF_ITS_NETWORK = {"description", "credit", "training_seed", "state", "model", "robot", "format"}


def origin_of(runner: Runner, source: PolicySource | None, description: str) -> Origin:
    """On a robot, `source` has the card whose terms and action the dataset is to hold."""
    plan, card = runner.plan, dict[str, Any]()
    if plan.interface.robot:
        if not isinstance(source, CardSource):
            raise InputError("a robot's dataset holds a card's terms, and this policy has none; name one", "--card")
        if source.robot != plan.interface.robot:
            raise InputError(f"it is for {source.robot}, not {plan.interface.robot}", "--card")
        card = source.card.model_dump(mode="json", exclude=_OF_ITS_NETWORK, exclude_defaults=True, exclude_none=True)
    options = plan.task.model_dump(mode="json", exclude_defaults=True)
    task = {"task": plan.scenario.task, "robot": plan.interface.robot, "task_options": options}
    return Origin.build(task | {"card": card, "description": description})


class Recording:
    """The steps of some episodes that run side by side."""

    def __init__(self, encoding: Encoding, state: State) -> None:
        """`state` holds a card's histories."""
        self.encoding, self.state, self._steps = encoding, state, list[tuple[np.ndarray, ...]]()

    def act(self, episodes: np.ndarray, seen: Signals, command: Signals) -> None:
        observation = self.encoding.observe(seen, self.state)
        self._taken = (episodes, observation, self.encoding.action(command, seen, self.state))

    def conclude(self, after: Frame, ends: np.ndarray, epoch: int = 0) -> None:
        """The last observation of an episode is the plant's own, since no policy was shown it."""
        signals, last = after.signals, np.zeros_like(self._taken[1])
        if ends.any():
            last = self.encoding.observe(
                {**signals, "time": (after.sampled + epoch) / SECOND}, mapped(self.state, np.copy)
            )
        reward = signals.get("learner_reward", signals["reward"]).astype(np.float32)
        self._steps.append((*self._taken, reward, signals["terminated"].astype(bool), ends, last))

    def dataset(self) -> Dataset | None:
        if not self._steps:
            return None
        episodes, *columns = map(np.concatenate, zip(*self._steps, strict=True))
        order = np.argsort(episodes, kind="stable")
        observations, actions, rewards, terminals, ends, last = (x[order] for x in columns)
        following = np.where(ends[:, None], last, np.roll(observations, -1, axis=0))
        return Dataset(observations, actions, rewards, terminals, ends & ~terminals, following)


def simulated(runner: Runner, encoding: Encoding, steps: int | None, batch: int, applied: bool) -> Iterator[Dataset]:
    """Whole episodes: the scenario's, or as many as have `steps`. They are on training seeds."""
    scenario, left = runner.plan.scenario, steps or np.inf
    numbers = itertools.count() if steps else iter(range(scenario.episodes))
    while seeds := [episode_seed(scenario.seed, n, Purpose.TRAINING) for n in itertools.islice(numbers, batch)]:
        for part in runner.plan.task.side_by_side(seeds):
            dataset = _batch(runner, encoding, list(part), applied)
            if len(dataset) >= left:
                rows = slice(np.flatnonzero(dataset.ends[int(left) - 1 :])[0] + int(left))
                yield dataset.take(rows)
                return
            left -= len(dataset)
            yield dataset


def _batch(runner: Runner, encoding: Encoding, seeds: list[int], applied: bool) -> Dataset:
    rollout, recording = runner.rollout(runner.plan.shifted, seeds), Recording(encoding, {})
    step: Step | None
    for index, step in enumerate(itertools.chain(rollout, [None])):
        if index:
            recording.conclude(rollout.outcome, done := rollout.outcome.signals["done"].astype(bool))
            if done.any():
                keep(recording.state, np.flatnonzero(~done))
        if step:
            seen = {**step.disrupted.signals, "time": step.sensors.sampled / SECOND}
            recording.act(step.episodes, seen, (step.actuators if applied else step.command).signals)
    dataset = recording.dataset()
    assert dataset
    return dataset


def recorded(trials: Iterator[Trial], encoding: Encoding, applied: bool, warnings: list[str]) -> Iterator[Dataset]:
    """A step that the policy did not answer, or that was lost, ends a stretch as a timeout does."""
    state: State = {}
    gaps = unknown = 0
    for trial in trials:
        state = state if trial.continues else {}
        recording, commands = (
            Recording(encoding, state),
            trial.actuators if applied and trial.actuators else trial.commands,
        )
        steps = [step for step in sorted(commands) if step in trial.seen and step + 1 in trial.sensors]
        for step, following in itertools.pairwise([*steps, None]):
            assert step is not None
            seen, after = trial.seen[step], trial.sensors[step + 1]
            recording.act(
                np.zeros(1), {**seen.signals, "time": (seen.due + trial.epoch) / SECOND}, commands[step].signals
            )
            recording.conclude(after, np.array([following != step + 1]), trial.epoch)
            gaps += trial.counts and following not in (step + 1, None)
        if trial.counts and (dataset := recording.dataset()):
            known = dataset.finite()
            dataset.timeouts |= ~np.roll(known, -1) & ~dataset.terminals
            unknown += int((~known).sum())
            if known.any():
                yield dataset.take(known)
    warnings += [f"{gaps:,} times, a step was lost or not answered; the episode is split there"] * bool(gaps)
    if unknown:
        warnings.append(
            f"{unknown:,} steps are left out, since a reading or the reward is NaN. A walker's reward needs its "
            "linear velocity, and an arm's needs its objects' positions"
        )
