"""Starts nodes by role: `robustrl node ROLE... [--ros-args ...]`, and the executables that `ros2 run` finds."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from robustrl_ros.core.errors import InputError, RunError, choose
from robustrl_ros.core.plugins import require
from robustrl_ros.nodes.graph import ROLES
from robustrl_ros.nodes.isolation import local_defaults


def main(roles: Sequence[str] = (), arguments: Sequence[str] | None = None) -> NoReturn:
    """Further roles may lead the arguments. Several roles are composed in this one process."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the nodes are up, there is nothing to close
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    count = arguments.index("--ros-args") if "--ros-args" in arguments else len(arguments)
    os.environ.update(local_defaults())
    try:
        chosen = list(dict.fromkeys(choose("node", role, ROLES) for role in (*roles, *arguments[:count])))
        if not chosen:
            raise InputError(f"name one or more of {', '.join(ROLES)}")
        require("rclpy", "ros", "a node")
        from rclpy.exceptions import ParameterException
        from rclpy.impl.implementation_singleton import rclpy_implementation as native

        from robustrl_ros.nodes.process import Process

        try:
            sys.exit(Process(chosen).run(arguments[count:]))
        except (ParameterException, native.RCLError, native.UnknownROSArgsError) as error:
            raise InputError(str(error)) from None
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
