"""`robustrl operate`."""

from typing import Annotated

import typer

from robustrl_ros.core.errors import choose
from robustrl_ros.core.hardware import WORDS, ros_name
from robustrl_ros.core.plugins import require


def operate(
    word: Annotated[str, typer.Argument(help=f"One of {', '.join(WORDS)}.")],
    namespace: Annotated[str, typer.Option(help="The run's.")] = "/robustrl",
    wait: Annotated[float, typer.Option(min=0, max=600, help="Seconds to look for the run.")] = 10.0,
) -> None:
    """Say a word to a run on hardware, from another terminal. It is too slow to start for an emergency stop."""
    word, namespace = choose("word", word, WORDS), ros_name(namespace)
    require("rclpy", "ros", "robustrl operate")
    from robustrl_ros.drivers.operator import tell

    tell(namespace, word, wait)
