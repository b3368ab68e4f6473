"""Which nodes a scenario needs, and which edge each reads and writes. Nothing here imports ROS."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustrl_ros.engine.plan import Plan

SIMULATOR, POLICY, DEFENSE, RECORDER = "simulator", "policy", "defense", "recorder"
SENSOR_DISRUPTOR, ACTUATOR_DISRUPTOR = "sensor_disruptor", "actuator_disruptor"
BRIDGE, GATE = "bridge", "gate"  # on hardware
SAFE_STOP, OPERATOR = "safe_stop", "operator"  # on hardware too, outside the loop and its orders

OUTPUTS = {
    SIMULATOR: "sensors",
    BRIDGE: "sensors",
    SENSOR_DISRUPTOR: "disrupted",
    DEFENSE: "defended",
    POLICY: "command",
    ACTUATOR_DISRUPTOR: "actuators",
    GATE: "gated",
}
"""The nodes of the loop in order, each with the edge that it writes."""

APPLIED = "applied"  # a companion for each command that the bridge has passed to the robot
ROLES = (*OUTPUTS, RECORDER)
STATES = {POLICY: "policy_state", DEFENSE: "defense_state"}  # published only for an attacker


@dataclass(frozen=True)
class Graph:
    roles: tuple[str, ...]
    watched: dict[str, tuple[str, ...]]  # for each attacker, the nodes whose state it reads

    @classmethod
    def of(cls, plan: Plan) -> Graph:
        """A node with nothing to do is left out."""
        work: dict[str, Any] = {
            SIMULATOR: not plan.real,
            BRIDGE: plan.real,
            GATE: plan.real,
            SENSOR_DISRUPTOR: plan.shifts_on("observation"),
            DEFENSE: plan.defenses_on("observation"),
            ACTUATOR_DISRUPTOR: plan.shifts_on("action"),
        }
        victims = {SENSOR_DISRUPTOR: (POLICY, DEFENSE) if work[DEFENSE] else (POLICY,), ACTUATOR_DISRUPTOR: (POLICY,)}
        return cls(
            tuple(role for role in ROLES if work.get(role, True)),
            {role: nodes for role, nodes in victims.items() if any(slot.stage.watches_victim for slot in work[role])},
        )

    @property
    def leader(self) -> str:
        return self.roles[0]

    def input_of(self, role: str) -> str:
        loop = [other for other in OUTPUTS if other in self.roles or other == role]
        return OUTPUTS[loop[loop.index(role) - 1]]

    def watchers_of(self, role: str) -> list[str]:
        return [attacker for attacker, victims in self.watched.items() if role in victims]
