"""The commands. Exit status: 0 done, 1 a `require` not met or not shown, 2 bad input, 3 failed, 130 interrupted."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

from robustrl_ros.core.errors import UNMET
from robustrl_ros.core.exits import exit_status

COMMANDS = {
    "Test a policy": ("check", "run", "eval", "sweep", "compare"),
    "Find its limits": ("margins", "search", "preflight"),
    "Look at results": ("report", "replay", "score"),
    "Real robots and ROS": ("emulate", "operate", "calibrate", "disrupt", "node"),
    "Make things, and see what exists": ("draft", "train", "list"),
}
"""By job. Each is the function of its name, in the file of its name."""

_FUNCTIONS = {"eval": "evaluate", "list": "list_things"}  # Python has taken these names


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # before torch loads, so that its sums run in one order
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # an ASCII terminal has no ± or ×
    with exit_status():
        _dispatch()


def _dispatch() -> None:
    import typer
    from typer.core import TyperGroup

    class ByJob(TyperGroup):
        def format_commands(self, ctx: Any, formatter: Any) -> None:
            for job, names in COMMANDS.items():
                with formatter.section(job):
                    formatter.write_dl([(name, self.commands[name].get_short_help_str(200)) for name in names])

    app = typer.Typer(
        cls=ByJob,
        help="Find where a learned policy breaks before the robot does.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in (name for names in COMMANDS.values() for name in names):
        module = importlib.import_module(f"robustrl_ros.cli.{name}")
        app.command(name, **getattr(module, "PARSING", {}))(getattr(module, _FUNCTIONS.get(name, name)))
    try:
        app()
    except SystemExit as error:  # Typer gives a gate's status to a closed pipe and to the end of the input too
        if error.code == UNMET and isinstance(error.__context__, OSError | typer.Abort):
            raise error.__context__ from None
        raise
