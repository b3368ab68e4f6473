"""Starts nodes by role: `robustrl node ROLE... [--ros-args ...]`, and the executables that `ros2 run` finds."""

from __future__ import annotations

import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.exits import exit_status
from robustrl_ros.core.plugins import require
from robustrl_ros.nodes.graph import ROLES
from robustrl_ros.nodes.network import FLAG, simulation_network


def main(roles: Sequence[str] = (), arguments: Sequence[str] | None = None, managed: bool = False) -> NoReturn:
    """Further roles may lead the arguments. Several roles are composed in this one process.

    A `managed` process has been given its network by whoever started it.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the nodes are up, there is nothing to close
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    count = arguments.index("--ros-args") if "--ros-args" in arguments else len(arguments)
    with exit_status():
        named = [*roles, *(each for each in arguments[:count] if each != FLAG)]
        chosen = list(dict.fromkeys(choose("node", role, ROLES) for role in named))
        if not chosen:
            raise InputError(f"name one or more of {', '.join(ROLES)}")
        require("rclpy", "ros", "a node")
        if not managed:
            network = simulation_network(unsafe=FLAG in arguments[:count])
            network.join()
            print(f"Starting {', '.join(chosen)} on {network}", file=sys.stderr, flush=True)
        from rclpy.exceptions import ParameterException
        from rclpy.impl.implementation_singleton import rclpy_implementation as native

        from robustrl_ros.nodes.executor import spin

        try:
            sys.exit(spin(chosen, arguments[count:]))
        except (ParameterException, native.RCLError, native.UnknownROSArgsError) as error:
            raise InputError(str(error)) from None
