"""The commands. Exit status: 0 done, 1 a `require` not met or not shown, 2 bad input, 3 failed, 130 interrupted."""

from __future__ import annotations

import os
import sys

from robustrl_ros.core.errors import UNMET
from robustrl_ros.core.exits import exit_status

_OWN_ARGUMENTS = {"allow_extra_args": True, "ignore_unknown_options": True, "help_option_names": []}


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # before torch loads, so that its sums run in one order
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # an ASCII terminal has no ± or ×
    with exit_status():
        _dispatch()


def _dispatch() -> None:
    import typer

    from robustrl_ros.cli.bags import calibrate, score
    from robustrl_ros.cli.check import check
    from robustrl_ros.cli.disrupt import disrupt
    from robustrl_ros.cli.draft import draft
    from robustrl_ros.cli.emulate import emulate
    from robustrl_ros.cli.evaluate import evaluate
    from robustrl_ros.cli.limits import margins, preflight, search
    from robustrl_ros.cli.listing import list_things
    from robustrl_ros.cli.operate import operate
    from robustrl_ros.cli.revisit import replay, report
    from robustrl_ros.cli.run import node, run
    from robustrl_ros.cli.sweep import compare, sweep
    from robustrl_ros.cli.train import train

    app = typer.Typer(
        help="Find where a learned policy breaks before the robot does.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.command()(run)
    app.command("eval", context_settings=_OWN_ARGUMENTS)(evaluate)
    for command in (sweep, margins, search, preflight, compare, replay, report):
        app.command()(command)
    app.command()(check)
    app.command("list")(list_things)
    app.command()(operate)
    app.command()(emulate)
    app.command()(disrupt)
    app.command()(calibrate)
    app.command()(score)
    app.command()(draft)
    app.command()(train)
    app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(node)
    try:
        app()
    except SystemExit as error:  # Typer gives a gate's status to a closed pipe and to the end of the input too
        if error.code == UNMET and isinstance(error.__context__, OSError | typer.Abort):
            raise error.__context__ from None
        raise
