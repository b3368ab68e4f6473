"""What an operator would do between the program's start and the episode's: the hoist, the remote, and waiting."""

from __future__ import annotations

from collections.abc import Sequence

from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.units import SECOND, parse
from robustrl_ros.drivers.emulator.node import StandIn

LONGEST = 600  # s
AFTER_PRESS = 0.3  # s, so that two presses make no chord


def timetable(stand_in: StandIn, steps: Sequence[str] | None) -> list[tuple[int, str]]:
    """Each order, with its nanoseconds since the first. They are tried on the stand-in, which then needs a reset."""
    orders, seconds = list[tuple[int, str]](), 0.0
    with within("policy_options", "startup"):
        if steps and not stand_in.startup_orders:
            raise InputError("this robot needs none: its episode begins with the node's first command")
        for index, step in enumerate(stand_in.usual_startup if steps is None else steps):
            with within(index):
                name, _, rest = " ".join(step.split()).partition(" ")
                name = choose("step", name, ("wait", *stand_in.startup_orders))
                if name == "wait":
                    if not 0 <= (wait := parse(rest, "s").value) <= LONGEST - seconds:
                        raise InputError(f"a start-up may take from 0 to {LONGEST} s")
                    seconds += wait
                    continue
                stand_in.order(step)
                orders.append((round(seconds * SECOND), f"{name} {rest.lower()}"))
                seconds += AFTER_PRESS * (name == "press")
        return stand_in.completed_startup(orders, round(seconds * SECOND))
