"""`robustrl disrupt`, which is also `ros2 run robustrl_ros disrupt`."""

import json
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from robustrl_ros.core.errors import InputError

_ROS_ARGS = "--ros-args"


class WithRosArguments(TyperCommand):
    """Sets aside what ROS reads: from each `--ros-args` to the next `--`, or to the end."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ours, theirs, inside = list[str](), list[str](), False
        for word in args:
            inside = inside or word == _ROS_ARGS
            (theirs if inside else ours).append(word)
            inside = inside and word != "--"
        ctx.meta[_ROS_ARGS] = theirs
        return super().parse_args(ctx, ours)


PARSING = {"cls": WithRosArguments}


def disrupt(
    context: typer.Context,
    source: Annotated[str | None, typer.Argument(metavar="[IN]", help="The topic to read, of any type: input.")] = None,
    destination: Annotated[str | None, typer.Argument(metavar="[OUT]", help="The topic to write: output.")] = None,
    shifts: Annotated[
        list[str] | None,
        typer.Option("--shift", help="As in a scenario: 'mode: gauss, param: ranges, severity: 2 cm'."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    plugin: Annotated[
        list[str] | None, typer.Option(metavar="MODULE", help="A module or .py file that registers shifts.")
    ] = None,
    allow_commands: Annotated[
        bool, typer.Option("--allow-commands", help="Also disrupt what is not a known sensor. There is no safety gate.")
    ] = False,
) -> None:
    """Copy a sensor's topic to another, through shifts.

    It is a ROS node, and takes --ros-args. The parameter shifts.N.severity can be set while it runs.
    """
    from robustrl_ros.core import plugins
    from robustrl_ros.drivers.disrupt.settings import DisruptSettings
    from robustrl_ros.nodes.network import shell_network

    stated = {"input": source, "output": destination, "shift": shifts, "plugins": plugin}
    settings = DisruptSettings.build(stated | {"seed": seed, "allow_commands": allow_commands})
    if not (ros_arguments := context.meta[_ROS_ARGS]):  # so all is known, and a mistake needs no network to be found
        if not destination:
            raise InputError("give the topics IN and OUT, or remap `input` and `output` after --ros-args")
        settings.check_topics(*(f"/{topic.removeprefix('/')}" for topic in (settings.input, settings.output)))
        settings.shifts({})
    plugins.require("rclpy", "ros", "disrupt")
    shell_network().join()
    from robustrl_ros.drivers.disrupt import node

    print(json.dumps(node.disrupt(settings, ros_arguments)))
