"""A dataset as the learners draw from it: states standardised, actions from −1 to 1, and rewards scaled."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from robustrl_ros.core.errors import InputError
from robustrl_ros.training.offline.dataset import Dataset, chunks

LEAST_SPREAD = 1e-3
_SAMPLED = 200_000  # rows, at most, from which means and spreads are taken


class Batch(NamedTuple):
    state: Tensor
    action: Tensor
    reward: Tensor
    next_state: Tensor
    continues: Tensor  # 0 after a terminal step, and otherwise 1

    @property
    def outcome(self) -> Tensor:
        """What a model predicts: the change in state, and then the reward."""
        return torch.cat([self.next_state - self.state, self.reward[..., None]], dim=-1)


def joined(*batches: Batch) -> Batch:
    return Batch(*map(torch.cat, zip(*batches, strict=True)))


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the spread of each column."""
    return x.mean(dim=0), x.std(dim=0, correction=0) + LEAST_SPREAD


class Transitions:
    def __init__(self, dataset: Dataset, low: np.ndarray, high: np.ndarray, reward_scale: float | None) -> None:
        """It takes over the dataset's arrays, and changes them in place. By default, rewards get an RMS of 1."""
        every = slice(None, None, len(dataset) // _SAMPLED + 1)
        self._state, self._action, self._reward = map(
            torch.from_numpy, (dataset.observations, dataset.actions, dataset.rewards)
        )
        self.mean, self.spread = moments(self._state[every])
        self.center, self.radius = (torch.tensor(x / 2).float() for x in (high + low, high - low))
        size = float(self._reward.norm() / len(dataset) ** 0.5)
        self._reward *= reward_scale or 1 / (size or 1)
        self._action.sub_(self.center).div_(self.radius.clamp(min=1e-12)).clamp_(-1, 1)
        self._next = None if dataset.next_observations is None else torch.from_numpy(dataset.next_observations)
        for x in (x for x in (self._state, self._next) if x is not None):
            x.sub_(self.mean).div_(self.spread)
        self._terminal, self._end = torch.from_numpy(dataset.terminals), torch.from_numpy(dataset.ends)
        usable = (self._terminal | ~self._end) if self._next is None else torch.ones_like(self._end)
        self.rows = torch.arange(len(dataset), dtype=torch.int32)[usable]
        if not len(self.rows):
            raise InputError("every step is a timeout, and there are no `next_observations`")
        self.states, self.actions = self._state.shape[1], self._action.shape[1]
        self.rewards = (float(self._reward.min()), float(self._reward.max()))

    def at(self, rows: Tensor) -> Batch:
        """Without `next_observations`, a terminal step is taken to stay in its state."""
        following = self._state[rows + ~self._end[rows]] if self._next is None else self._next[rows]
        return Batch(
            self._state[rows], self._action[rows], self._reward[rows], following, (~self._terminal[rows]).float()
        )

    def sample(self, *shape: int, among: Tensor | None = None) -> Batch:
        rows = self.rows if among is None else among
        return self.at(rows[torch.randint(len(rows), shape)])

    def spaced(self) -> Batch:
        """An even share of the whole, for statistics."""
        return self.at(self.rows[:: len(self.rows) // _SAMPLED + 1])

    def state_range(self) -> tuple[Tensor, Tensor]:
        """The least and the most of each element, in the states that an episode went on from."""
        return self._state.amin(dim=0), self._state.amax(dim=0)

    def window_starts(self, length: int) -> Tensor:
        """The rows from which `length` steps are known: they are recorded, or the episode terminates sooner."""
        ends, starts = torch.nonzero(self._end)[:, 0].int(), []
        for rows in (self.rows[part] for part in chunks(len(self.rows))):
            end = ends[torch.searchsorted(ends, rows)]
            starts.append(rows[self._terminal[end] | (end - rows >= length - (self._next is not None))])
        return torch.cat(starts)

    def windows(self, starts: Tensor, length: int) -> Batch:
        """(starts, length, ...). After a terminal step the state stays, with no reward."""
        rows = (starts[:, None] + torch.arange(length)).clamp(max=len(self._end) - 1)
        over = self._end[rows].cumsum(dim=1) > self._end[rows].int()
        steps = self.at(starts[:, None] + ((~over).cumsum(dim=1) - 1))
        return steps._replace(reward=steps.reward * ~over)


class ModelBuffer(nn.Module):
    """The newest transitions that a model has made."""

    def __init__(self, capacity: int, data: Transitions) -> None:
        super().__init__()
        self._widths = [data.states, data.actions, 1, data.states, 1]
        self.table, self.added = nn.Buffer(torch.zeros(capacity, sum(self._widths))), nn.Buffer(torch.tensor(0))

    def __len__(self) -> int:
        return min(int(self.added), len(self.table))

    def add(self, batch: Batch) -> None:
        rows = torch.column_stack(batch)[: len(self.table)]
        self.table[(self.added + torch.arange(len(rows))) % len(self.table)] = rows
        self.added += len(rows)

    def sample(self, count: int) -> Batch:
        state, action, reward, following, continues = self.table[torch.randint(len(self), (count,))].split(
            self._widths, 1
        )
        return Batch(state, action, reward[:, 0], following, continues[:, 0])
