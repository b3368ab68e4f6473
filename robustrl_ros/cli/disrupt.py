"""`robustrl disrupt`."""

import json
import re
from typing import Annotated

import typer

from robustrl_ros.core.errors import InputError


def _topic(typed: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", typed, re.ASCII) or len(typed) > 200:
        raise InputError(f"a topic's name is made of letters, digits, _ and /, unlike {typed[:200]!r}")
    return "/" + typed.removeprefix("/")


def disrupt(
    source: Annotated[str, typer.Argument(metavar="IN", help="The topic to read, of any type.")],
    destination: Annotated[str, typer.Argument(metavar="OUT", help="The topic to write.")],
    shifts: Annotated[
        list[str], typer.Option("--shift", help="As in a scenario: 'mode: gauss, param: ranges, severity: 2 cm'.")
    ],
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    allow_commands: Annotated[
        bool, typer.Option("--allow-commands", help="Also disrupt what is not a known sensor. There is no safety gate.")
    ] = False,
) -> None:
    """Copy a sensor's topic to another, through shifts."""
    from robustrl_ros.core import plugins
    from robustrl_ros.drivers.disrupt.disruption import read_shift
    from robustrl_ros.drivers.disrupt.sensor_topics import require_sensor_names
    from robustrl_ros.nodes.network import shell_network

    source, destination = _topic(source), _topic(destination)
    if source == destination:
        raise InputError(f"IN and OUT are both {source}, so it would hear itself; remap the reader to another name")
    plugins.load_installed()
    specs = [read_shift(typed) for typed in shifts]
    plugins.require("rclpy", "ros", "disrupt")
    if not allow_commands:
        require_sensor_names(source, destination)
    shell_network().join()
    from robustrl_ros.drivers.disrupt import node

    print(json.dumps(node.disrupt(source, destination, specs, seed, allow_commands)))
