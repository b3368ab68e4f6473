"""A batch of LIBERO's environments as a plant. It loads LIBERO only when an episode is wanted."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robustrl_ros.core.errors import InputError, blaming
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.interface import INSTRUCTION, Interface, Signal, camera_signal
from robustrl_ros.core.state import keep
from robustrl_ros.core.units import SECOND
from robustrl_ros.plants.base import Plant
from robustrl_ros.plants.libero.simulation import AT_REST, JOINTS, Simulation, parameters
from robustrl_ros.policies.vla.conventions import LIBERO_RATE
from robustrl_ros.simulators.base import Applied, Values, shown_first
from robustrl_ros.simulators.cameras import Size
from robustrl_ros.simulators.rendering import HEIGHT, WIDTH
from robustrl_ros.tasks.signals import ORIENTATION, POSITION, XYZ

STARTS = 50  # that LIBERO has saved for each task
_VIEWS = {"scene": np.radians(45), "wrist": np.radians(75)}
ACTION = Signal(
    (7,),
    labels=(*XYZ, "roll", "pitch", "yaw", "gripper"),
    low=np.full(7, -1.0),
    high=np.ones(7),
    center=AT_REST,
    switches=(6,),
    scale=np.array([1.0] * 6 + [2.0]),
)
_SENSED = {
    "joint_position": Signal((7,), "rad", labels=JOINTS, scale=0.1),
    "joint_velocity": Signal((7,), "rad/s", labels=JOINTS),
    "tool_position": POSITION,
    "tool_orientation": ORIENTATION,
    "fingers": Signal((2,), "m", scale=0.01),
    "object_position": POSITION,
    "goal_position": POSITION,
}
_NO_STATE = "the state of a LIBERO episode cannot be copied, since its controller keeps a part of it"


class LiberoPlant(Plant):
    def __init__(self, suite: str, tasks: Sequence[int], sizes: Mapping[str, Size], steps: int, seed: int) -> None:
        self._suite, self._tasks, self._sizes, self._seed = suite, tasks, sizes, seed
        images = {name: camera_signal(*size, _VIEWS[name]) for name, size in sizes.items()}
        observations = _SENSED | images | {"instruction": INSTRUCTION}
        self.interface = Interface(observations, {"action": ACTION}, SECOND // LIBERO_RATE, 1, steps)
        self.parameters = parameters(tuple(sizes))
        self._pool: dict[int, Simulation] = {}

    def _simulation(self, slot: int, task: int) -> Simulation:
        if slot in self._pool and self._pool[slot].index != task:
            self._pool.pop(slot).close()
        if slot not in self._pool:
            self._pool[slot] = Simulation(self._suite, task, self._sizes)
        return self._pool[slot]

    def warm_up(self) -> None:
        simulation = self._pool.get(0) or self._simulation(0, self._tasks[0])
        for camera in list(self._sizes)[:1]:
            simulation.picture(camera, (8, 8))

    def reset(self, seeds: Sequence[int], values: Values) -> dict[str, np.ndarray]:
        """Seeds in a row take the tasks in turn, and then each task's next saved state."""
        rounds, turns = np.divmod(np.array(seeds), len(self._tasks))
        self._chosen = {"libero_task": np.array(self._tasks)[turns], "initial_state": rounds % STARTS}
        slots = shown_first(list(range(len(seeds))), len(seeds), self.shown)
        self._running = list(map(self._simulation, slots, self._chosen["libero_task"].tolist()))
        self._applied = Applied(self.parameters)
        changes, starts = self._applied.changes(values), enumerate(self._chosen["initial_state"].tolist())
        with blaming("LIBERO"):
            return self._signals([self._running[row].reset(at, self._seed, changes.get(row, {})) for row, at in starts])

    def step(self, controls: Signals, substeps: np.ndarray, values: Values) -> dict[str, np.ndarray]:
        for row, changes in self._applied.changes(values).items():
            self._running[row].apply(changes)
        with blaming("LIBERO"):
            return self._signals(list(map(Simulation.step, self._running, controls["action"][:, 0].clip(-1, 1))))

    def _signals(self, rows: list[dict[str, Any]]) -> dict[str, np.ndarray]:
        signals = {name: np.array([row[name] for row in rows]) for name in rows[0]} | self._chosen
        none = np.zeros(len(rows))
        return signals | {"cost": none, "terminated": none > 0, "truncated": signals["achieved"]}

    def keep(self, rows: np.ndarray) -> None:
        self._running = [self._running[row] for row in rows]
        keep(self._applied.values, rows)
        keep(self._chosen, rows)

    def get_state(self) -> np.ndarray:
        raise InputError(_NO_STATE)

    def set_state(self, states: np.ndarray) -> None:
        raise InputError(_NO_STATE)

    def render(self) -> np.ndarray:
        return self._pool[0].picture("scene", (WIDTH, HEIGHT))

    def mujoco(self) -> tuple[Any, Any] | None:
        """None for a suite, whose model changes from one episode to the next."""
        if len(self._tasks) > 1:
            return None
        shown = self._simulation(0, self._tasks[0])
        return shown.model, shown.data

    def close(self) -> None:
        while self._pool:
            self._pool.popitem()[1].close()
