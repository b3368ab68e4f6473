"""The commands. Exit status: 0 done, 1 a `require` not met or not shown, 2 bad input, 3 failed, 130 interrupted."""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import sys
import textwrap

from robustrl_ros.core.errors import BAD_INPUT, DONE, UNMET
from robustrl_ros.core.exits import exit_status

COMMANDS = {
    "Test a policy": {
        "check": "Say what is wrong with a scenario, a policy, a robot, a plug-in, or the link to a real robot.",
        "run": "Run a scenario and its nominal twin.",
        "eval": "Measure a policy's return against an attacker's budget, with and without defenses.",
        "sweep": "Run policies under shifts, severities and defenses, on every core.",
        "compare": "Say whether B is better than A, on the same episodes or by their margins.",
        "proxy": "Apply a scenario's shifts and defenses between a benchmark and a VLA's server.",
    },
    "Find its limits": {
        "margins": "Find how much of each shift a policy can take.",
        "league": "Rank policies by their margins.",
        "watch": "Test each checkpoint while a trainer runs, and name the most robust.",
        "search": "Find the mildest combination of shifts that makes a policy fail.",
        "preflight": "Give one verdict on whether a policy is ready for the robot.",
    },
    "Look at results": {
        "report": "Write report.html again from the results on disk, with the traces of the worst episodes.",
        "why": "Say why an episode failed, prove it, and try what might help.",
        "replay": "Run one row of episodes.csv again, and check its hash.",
        "score": "Compute a run's metrics again, from its bag.",
    },
    "Real robots and ROS": {
        "emulate": "Run a simulated robot behind its maker's own topics.",
        "operate": "Say a word to a run on hardware, from another terminal of its machine.",
        "calibrate": "Fit a bag's noise, delay and loss as a scenario, or its robot's dynamics as a robot file.",
        "disrupt": "Copy a sensor's topic to another, through shifts.",
        "node": "Run nodes by themselves: ROLE...",
    },
    "Make things, and see what exists": {
        "draft": "Draft a robot file from a model, or a policy card from a trainer's settings.",
        "collect": "Record a dataset for offline training, from a scenario or from a run's bag.",
        "train": "Train a policy or an attacker from a recipe, or harden a policy against its failures.",
        "list": "List what exists, installed plug-ins included.",
    },
}
"""By job, with their lines in `--help`. Each is the function of its name, in the file of its name."""

_FUNCTIONS = {"eval": "evaluate", "list": "list_things"}  # Python has taken these names


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # before torch loads, so that its sums run in one order
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # an ASCII terminal has no ± or ×
    gc.set_threshold(50_000)  # imports make objects by the hundred thousand, and no garbage
    atexit.register(gc.freeze)  # or Python would search all of them for garbage as it ends
    with exit_status():
        if sys.argv[1:2] in ([], ["--help"]):
            print(_overview(), file=sys.stdout if sys.argv[1:] else sys.stderr)
            sys.exit(DONE if sys.argv[1:] else BAD_INPUT)
        _dispatch()


def _overview() -> str:
    lines = ["Usage: robustrl COMMAND [ARGS]...", "", "Find where a learned policy breaks before the robot does."]
    for job, commands in COMMANDS.items():
        lines += ["", f"{job}:"]
        for name, line in commands.items():
            lines += textwrap.wrap(f"  {name:11}{line}", 80, subsequent_indent=" " * 13)
    return "\n".join([*lines, "", "`robustrl COMMAND --help` gives a command's options."])


def _dispatch() -> None:
    """Only the command that was typed is imported. The others are there to be suggested for a mistyped one."""
    import typer

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    typed = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    for name in (name for names in COMMANDS.values() for name in names):
        if name == typed:
            module = importlib.import_module(f"robustrl_ros.cli.{name}")
            app.command(name, **getattr(module, "PARSING", {}))(getattr(module, _FUNCTIONS.get(name, name)))
        else:
            app.command(name)(lambda: None)
    try:
        app()
    except SystemExit as error:  # Typer gives a gate's status to a closed pipe and to the end of the input too
        if error.code == UNMET and isinstance(error.__context__, OSError | typer.Abort):
            raise error.__context__ from None
        raise
