"""The user's program and our side of its domain. They start and end together, so that neither remembers an episode."""

from __future__ import annotations

import atexit
import time

import rclpy
from rclpy.signals import SignalHandlerOptions

from robustrl_ros.drivers.emulator.main import refuse_company
from robustrl_ros.drivers.emulator.node import NAME, StandIn
from robustrl_ros.drivers.user_node.domains import own_domain
from robustrl_ros.drivers.user_node.program import Program
from robustrl_ros.nodes.isolation import sweep_shared_memory
from robustrl_ros.nodes.network import loopback
from robustrl_ros.policies.node import NodeSource


class Bench:
    """A process has one at a time."""

    _open: Bench | None = None

    def __init__(self, source: NodeSource, kind: type[StandIn]) -> None:
        self.source, self.domain, self._since = source, own_domain(source.options.domain), time.time()
        self.program: Program | None = None
        self.onlookers: set[bytes] = set()  # the readers that were there before the program, such as RViz's
        self.episodes = self.time = 0  # that the program has run; and the stand-in's clock when the last one ended
        loopback(self.domain).join()
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        Bench._open = self
        # ROS leaves the domain with its last node, and would have to discover a running program again.
        self._anchor = rclpy.create_node(f"{NAME}_bench", start_parameter_services=False, enable_rosout=False)
        if source.options.domain:
            refuse_company(kind, "/")

    @classmethod
    def for_episode(cls, source: NodeSource, kind: type[StandIn]) -> Bench:
        """The last episode's, if that was left open for this program's reset service."""
        if cls._open and (cls._open.source.name, cls._open.source.options) == (source.name, source.options):
            return cls._open
        cls.close()
        return cls(source, kind)

    def start(self) -> Program:
        self.source.check_entrusted()
        self.program = self.program or Program(self.source.command, self.source.options.folder)
        return self.program

    @classmethod
    def close(cls) -> None:
        bench, cls._open = cls._open, None
        if bench:
            if bench.program:
                bench.program.stop()
            rclpy.shutdown()
            sweep_shared_memory(bench._since)


atexit.register(Bench.close)
