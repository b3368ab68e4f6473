"""One of a benchmark's episodes on its way through a scenario's stages."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Slot
from robustrl_ros.engine.plan import Plan
from robustrl_ros.messages.model_servers import Fields
from robustrl_ros.policies.vla.connection import ServerFault
from robustrl_ros.proxy.observations import Observation
from robustrl_ros.proxy.planning import START, Plans, check_memoryless
from robustrl_ros.proxy.results import Attempt, Results
from robustrl_ros.proxy.settings import ProxySettings


class Episode:
    """Time is counted in steps, since a benchmark's simulator waits for each action."""

    def __init__(self, plans: Plans, results: Results, settings: ProxySettings, attempt: Attempt) -> None:
        self._plans, self._results, self._settings, self.attempt = plans, results, settings, attempt
        self._condition, self.steps, self._answers = attempt.condition, 0, 0
        self._width = len(settings.rest_action) if settings.rest_action else None
        self._chains: dict[str, list[Chain]] = {}
        self._commands: list[Frame] = []  # oldest first; the first is in force

    def slots_on(self, edge: str, plan: Plan) -> list[list[Slot]]:
        """In the order that a frame meets them."""
        shifts, defenses = list[Slot](plan.shifts_on(edge, self._condition)), plan.defenses_on(edge, self._condition)
        return [shifts, defenses] if edge == "observation" else [defenses, shifts]

    def _through(self, edge: str, plan: Plan, signals: dict[str, np.ndarray], step: int) -> Frame:
        if edge not in self._chains:
            seeds, waits = [self.attempt.seed], edge == "observation"
            self._chains[edge] = [Chain(slots, plan.interface, seeds, waits) for slots in self.slots_on(edge, plan)]
        now = np.array([step * plan.interface.period])
        frame = Frame(signals, now, now)
        for chain in self._chains[edge]:
            frame = chain.lockstep(frame, step, now)
        return frame

    def observe(self, fields: Fields) -> Fields:
        """What the server is to see: `fields` themselves, if no stage has changed them."""
        observation = Observation(fields, self._settings.prompt)
        shapes = {name: x.shape for name, x in observation.signals.items()}
        if not self.steps:
            self._signals, self._shapes = observation.described(), shapes
            self._plan = self._plans.of(self._signals, self._settings)
            self._start = observation.digest()
        if shapes != self._shapes and any(self.slots_on("observation", self._plan)):
            raise RunError(f"the benchmark's observation changed its keys or shapes at step {self.steps}")
        self._seen = self._through("observation", self._plan, observation.signals, self.steps)
        self._results.see(self.attempt, self._plan, self.steps, self._seen)
        self.steps += 1
        return observation.with_signals(self._seen.signals)

    @property
    def acts(self) -> bool:
        """Whether it has stages for the actions."""
        return any(self.slots_on("action", self._plans.outline))

    def check(self, actions: np.ndarray) -> None:
        """Of one step's action, or of a chunk."""
        self._width = self._width or (actions.shape[-1] if actions.ndim else 1)
        if actions.ndim > 2 or np.atleast_1d(actions).shape[-1] != self._width or not actions.size:
            raise ServerFault(f"returned actions of shape {actions.shape}, where a step has {self._width} elements")
        if not np.isfinite(actions).all():
            raise ServerFault("returned NaN or infinity in its actions")

    def act(self, actions: np.ndarray) -> np.ndarray:
        """What the benchmark is to get: `actions` themselves, if no stage has changed them."""
        self.check(actions)
        if not self.acts:
            return actions
        plan = self._plans.of(self._signals, self._settings, self._width)
        if actions.ndim == 2 and len(actions) > 1:
            self.check_memoryless("action", "the benchmark is given whole chunks")
        shifted = np.array([self._step(plan, row) for row in np.atleast_2d(actions)]).reshape(actions.shape)
        return actions if np.array_equal(shifted, actions) else shifted

    def check_memoryless(self, edge: str, why: str) -> None:
        check_memoryless([slot for slots in self.slots_on(edge, self._plans.outline) for slot in slots], why)

    def _step(self, plan: Plan, action: np.ndarray) -> np.ndarray:
        """As on a plant: the last one sent of those that are due, and at first the action at rest."""
        sent = self._through("action", plan, {"action": action[None].astype(float)}, self._answers)
        now, self._answers = np.array([self._answers * plan.interface.period]), self._answers + 1
        self._commands = [*(self._commands or [Frame(plan.interface.whole_command({}, 1), now, now)]), sent]
        del self._commands[: max(place for place, each in enumerate(self._commands) if each.due <= now)]
        in_force: np.ndarray = self._commands[0].signals["action"][0]
        return in_force

    def finish(self, success: object) -> None:
        chains = [chain for own in self._chains.values() for chain in own]
        readings = {column: x.item() for chain in chains for column, x in chain.readings().items()}
        if self.steps:
            self._results.see(self.attempt, self._plan, self.steps, self._seen, last=True)
            readings[START] = self._start
        outcome = int(success) if isinstance(success, bool | int | float) and success in (0, 1) else None
        self._results.add(self.attempt, readings | {"success": outcome, "steps": self.steps})
