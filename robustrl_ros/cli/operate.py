"""`robustrl operate`."""

from typing import Annotated

import typer

from robustrl_ros.core.errors import choose
from robustrl_ros.robots.hardware import WORDS, ros_name


def operate(
    word: Annotated[str, typer.Argument(help=f"One of {', '.join(WORDS)}.")],
    namespace: Annotated[str, typer.Option(help="The run's.")] = "/robustrl",
    wait: Annotated[float, typer.Option(min=0, max=600, help="Seconds to look for the run.")] = 10.0,
) -> None:
    """Say a word to a run on hardware, from another terminal of its machine. It is too slow for an emergency stop."""
    word, namespace = choose("word", word, WORDS), ros_name(namespace)
    from robustrl_ros.drivers.operator import tell
    from robustrl_ros.nodes.network import DEFAULT_DOMAIN, shell_domain

    domain = shell_domain()
    domains = [0, DEFAULT_DOMAIN] if domain == 0 else [domain or DEFAULT_DOMAIN]  # a stand-in is never on 0 by itself
    tell(domains, namespace, word, wait)
