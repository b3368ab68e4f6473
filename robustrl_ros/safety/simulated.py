"""The gate in front of a simulated robot, where a safe stop ends the episode. Watchdogs have no part in it."""

from __future__ import annotations

import numpy as np

from robustrl_ros.core.frame import Signals
from robustrl_ros.core.state import State, keep
from robustrl_ros.safety.gate import Gate, first_of


class SimulatedGate:
    def __init__(self, gate: Gate, batch: int, dt: float) -> None:
        self.gate, self.dt, self.steps = gate, dt, 0
        self.reasons = [""] * batch
        self._totals: State = {"clipped": np.zeros(batch), "distance": np.zeros(batch)}

    def admit(self, controls: Signals, state: Signals) -> dict[str, np.ndarray]:
        """`controls` are a period's, (batch, physics steps, ...). As on hardware, its first state judges them."""
        ends = [self.gate.refuse({name: x[:, end] for name, x in controls.items()}) for end in (0, -1)]
        self.reasons = first_of(self.reasons, *ends)
        known = {name: state[name][:, None] for name in ("joint_position", "joint_velocity", "applied_target")}
        limited = self.gate.limit(controls, known)
        self._totals["clipped"] += (limited["joint_target"] != controls["joint_target"]).any(axis=(1, 2))
        self.steps += 1
        if "command" in state:
            self._totals["distance"] += np.hypot(*state["command"][:, :2].T) * self.dt
        stopped = np.array([bool(reason) for reason in self.reasons])[:, None, None]
        held = {name: np.nan_to_num(x, posinf=0, neginf=0) for name, x in limited.items()}
        return held | {"joint_target": np.where(stopped, known["applied_target"], held["joint_target"])}

    def judge(self, signals: Signals) -> dict[str, np.ndarray]:
        """The signals that it adds to a plant's, or changes."""
        seen = self.gate.inspect({**signals, "commanded_distance": self._totals["distance"]})
        self.reasons = first_of(self.reasons, seen)
        reasons = np.array(self.reasons)
        return {"stop_reason": reasons, "terminated": signals["terminated"] | (reasons != "")}

    def readings(self) -> dict[str, np.ndarray]:
        return {"gate_clipped": self._totals["clipped"] / max(self.steps, 1)}

    def keep(self, rows: np.ndarray) -> None:
        self.reasons = [self.reasons[row] for row in rows]
        keep(self._totals, rows)
