"""What a stand-in publishes beside its maker's topics: tf, the robot's description, and its diagnostics."""

from __future__ import annotations

from robustrl_ros.drivers.emulator.node import StandIn
from robustrl_ros.nodes.diagnostics import Diagnostics, Health
from robustrl_ros.nodes.model_publisher import ModelPublisher
from robustrl_ros.nodes.timers import every

TF_RATE = 50.0  # Hz
_WARNINGS = {"rejected": "it has rejected a command", "skipped": "it has fallen behind the clock"}


class Monitoring:
    def __init__(self, node: StandIn) -> None:
        self._node, robot = node, node.world.task.robot
        self.model = ModelPublisher(node, robot)
        self._counts = dict.fromkeys(_WARNINGS, 0)
        every(node, 1 / TF_RATE, self.publish_model)
        Diagnostics(node, robot.name, self._health)

    def _stamp(self) -> int:
        return self._node.recording.epoch + self._node.world.time

    def publish_model(self) -> None:
        with self._node.lock:
            physics = self._node.world.physics
            self.model.publish(physics.model, physics.data, self._stamp())

    def _health(self) -> Health:
        """A warning holds for the second in which its count has grown, or while a fault is switched on."""
        with self._node.lock:
            status, faults = self._node.status(), self._node.faults
        warnings = [words for key, words in _WARNINGS.items() if status[key] > self._counts[key]]
        warnings += [f"its state is {name}, as ordered" for name, on in faults.items() if on]
        self._counts = {key: status[key] for key in _WARNINGS}
        values = {key: x for key, x in status.items() if not isinstance(x, list | dict)} | status["doses"]
        return Health(self._stamp(), f"episode {status['episode']}", values, "; ".join(warnings))

    def close(self) -> None:
        self.model.close()
