"""A stage: frame in, frame or nothing out. It knows nothing of ROS."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import Options
from robustrl_ros.core.seeds import Streams
from robustrl_ros.core.state import State, keep

Rollouts = list[dict[str, np.ndarray]]
"""For each episode, every observation and action by name, with time on the first axis."""


@dataclass(frozen=True)
class Setup:
    """What a stage may learn before the run."""

    interface: Interface
    reads: frozenset[str]  # the observations that the policy reads
    clean: Callable[[], Rollouts]  # unshifted episodes on the calibration seeds; run once, when first asked for
    parameters: Mapping[str, Any] = field(default_factory=dict)  # the plant's, by name
    policy: Any = None  # its `PolicySource`, where there is a policy. For attacks: a defense never sees the policy
    defenses: Sequence[Slot] = ()  # those before the policy, for attacks that see them
    real: bool = False  # the plant is hardware
    stand_in: bool = False  # the policy is a program of its own, on a stand-in's topics
    # From a robot, a task, another policy and the task's options to what runs that policy's episodes when asked.
    episodes_under: Callable[[str, str, str, Mapping[str, Any]], Callable[[], Rollouts]] | None = None


@dataclass(frozen=True, eq=False)
class Severity:
    """The range from which a shift draws its severity, in SI units or control steps.

    Each end is one number, or an array of shape (batch, 1) with one for each episode.
    """

    low: Any = 0.0
    high: Any = 0.0
    unit: str = ""
    place: np.ndarray | None = None  # in place of a draw: where in its range each episode lies, from 0 to 1

    def take(self, rows: np.ndarray) -> Severity:
        low, high, place = (x[rows] if isinstance(x, np.ndarray) else x for x in (self.low, self.high, self.place))
        return Severity(low, high, self.unit, place)


Severities = Mapping[str, Severity]
"""By the shift's label."""


class Context:
    """One stage's view of a batch of episodes. It is made anew for each batch, so nothing outlives an episode.

    :ivar state: The stage's memory, as batch-first arrays that it replaces. It is empty at the start.
    :ivar step: The number of this control step, from 0.
    :ivar now: Nanoseconds since each episode began, of shape (batch,).
    :ivar severity: A shift's at this step, in SI units and after its range and schedule, of shape (batch, 1).
    :ivar interface: The plant's signals and its control period.
    """

    def __init__(self, interface: Interface, seeds: Sequence[int], key: str) -> None:
        self.interface = interface
        self.state: State = {}
        self.step = 0
        self.share = 1.0  # of a shift's severity. Below 1 on the way up to it, on hardware
        self.now = np.zeros(len(seeds), dtype=np.int64)
        self.range, self.revision = Severity(), 0  # of a shift; and how often that has been set anew
        self.severity = np.zeros((len(seeds), 1))
        # For a stage that `watches_victim`. Before the policy: {"policy": state, "defenses": {label: state}}, as the
        # last step left them. After it: {"policy": state, "seen": observations}. Entries that are empty may be absent.
        self.victim: State = {}
        self._streams = {"": Streams(seeds, key)}
        self._totals: dict[str, tuple[np.ndarray, np.ndarray]] = {}

    def set_range(self, severity: Severity) -> None:
        """From the next step on."""
        self.range, self.revision = severity, self.revision + 1

    def random(self, use: str = "") -> Streams:
        """This stage's own random numbers. Each `use`, such as a signal's name, has a stream apart."""
        if use not in self._streams:
            root = self._streams[""]
            self._streams[use] = Streams(root.seeds, f"{root.key}/{use}")
        return self._streams[use]

    def record(self, name: str, values: np.ndarray, weight: float | np.ndarray | np.bool_ = 1.0) -> None:
        """Add `values`, of shape (batch,), to the mean that the results show under `name`, with this `weight`."""
        if name not in self._totals:
            self._totals[name] = (np.zeros(len(self.now)), np.zeros(len(self.now)))
        total, count = self._totals[name]
        total += values.reshape(-1) * weight
        count += weight

    def mean(self, name: str) -> np.ndarray:
        """Of what was recorded; zero where nothing was."""
        total, count = self._totals.get(name, (np.zeros(len(self.now)), np.zeros(len(self.now))))
        return total / np.where(count > 0, count, 1)

    def clear_records(self) -> None:
        """Start the means afresh."""
        self._totals = {}

    def keep(self, rows: np.ndarray) -> None:
        keep(self.state, rows)
        for streams in self._streams.values():
            streams.keep(rows)
        self.now, self.severity, self.range = self.now[rows], self.severity[rows], self.range.take(rows)
        self._totals = {name: (total[rows], count[rows]) for name, (total, count) in self._totals.items()}


class Stage(Options):
    """Fields are a stage's options. All that changes during an episode belongs in `context.state`."""

    reports: ClassVar[tuple[str, ...]] = ()  # the names that it passes to `context.record`
    delays: ClassVar[bool] = False  # it makes frames due later
    watches_victim: ClassVar[bool] = False

    def prepare(self, setup: Setup) -> None:
        """Check this stage against the plant and the policy, and calibrate it. Raises `InputError`."""

    def warm_up(self) -> None:
        """Load whatever is slow to load. Only the node that runs this stage calls it, before the first episode."""

    def begin(self, context: Context) -> np.ndarray | None:
        """Make this step's draws. A delay returns its nanoseconds, so that the chain can pick the sample to send."""
        return None

    def stated_range(self) -> Severity:
        """Of a shift: the severity that the scenario gives it, which serves where a batch is given no other."""
        return Severity()

    def constant_lag(self, severity: Severity) -> np.ndarray | None:
        """Of a delay whose `begin` always returns the same for an episode: that."""
        return None

    def apply(self, frame: Frame, context: Context) -> Frame | None:
        raise NotImplementedError

    def reading(self, name: str, context: Context) -> np.ndarray:
        """The episode's figure so far for one of `reports`."""
        return context.mean(name)


@dataclass(frozen=True)
class Slot:
    """A stage in a scenario. `label` names its columns in the results and keys its random stream."""

    stage: Stage
    label: str

    @property
    def columns(self) -> list[str]:
        return [f"{name}_{self.label}" for name in self.stage.reports]
