"""The node that gives the others their orders: the simulator, or the bridge to a real robot."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticArray

from robustrl_ros.core.errors import RunError
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.base import BEAT, DEPTH, HarnessNode
from robustrl_ros.nodes.process import Process

CONNECT_TIMEOUT = 60.0  # s, on top of the scenario's; nodes that are started by hand are waited for without end


class LeaderNode(HarnessNode):
    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self._control = self.create_publisher(DiagnosticArray, "control", DEPTH)
        self.asked, self._sequence, self.waited = "", -1, 0.0  # the order that is not yet acknowledged by all

    def give(self, order: str, **details: object) -> None:
        self.asked, self._sequence, self.waited = order, self._sequence + 1, 0.0
        self._message = DiagnosticArray(status=[wire.status(order, {"sequence": self._sequence, **details})])
        self._message.header.stamp = wire.to_time(self.stamp)
        self._control.publish(self._message)

    def _outstanding(self) -> list[str]:
        done = str(self._sequence)
        return [role for role in (self.role, *self.peers) if self.reports.get(role, {}).get("acknowledged") != done]

    def completed(self) -> str:
        """The order that every node has just acknowledged, if any. After `stop`, this node is done."""
        if not self.asked or self._outstanding():
            return ""
        if (order := self.asked) == "stop":
            self.process.finish(self.role)
        else:
            self.asked, self.waited = "", 0.0
        return order

    def beat(self) -> None:
        super().beat()
        self.waited += BEAT
        if self.asked == "stop" and self.waited > 2:  # their last word can be lost as they exit
            self.process.finish(self.role)
        elif self.asked:
            self._control.publish(self._message)
            absent = ", ".join([role for role in self.peers if role not in self.reports] or self._outstanding())
            if self.waited > CONNECT_TIMEOUT + self.plan.scenario.timeout and (self.managed or self._sequence):
                raise RunError(f"{absent} did not get ready within {self.waited:.0f} s")
            if not self.managed and self.waited % 5 == 2:
                self.get_logger().info(f"waiting for {self._hint(absent)}")

    def _hint(self, absent: str) -> str:
        if any(role not in self.reports for role in self.peers):
            return f"{absent}. If a node of yours replaces one of ours, leave that out of `nodes`"
        return self.awaited() or absent
