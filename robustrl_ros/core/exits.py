"""How a program of ours ends. Status 0 and 1 are verdicts, so nothing else may give them."""

from __future__ import annotations

import itertools
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from robustrl_ros.core.errors import BAD_INPUT, FAILED, INTERRUPTED, InputError, RunError

_OURS = "robustrl_ros"
_MAY_EXIT = (_OURS, "typer", "click", "argparse", "contextlib")


@contextmanager
def exit_status() -> Iterator[None]:
    """Goes around a program, and around its imports. Python itself gives any exception the status 1."""
    try:
        yield
    except (InputError, RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT if isinstance(error, InputError) else FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SystemExit as error:
        if culprit := _foreign_module(error):
            print(f"error: {culprit} called sys.exit({error.code!r}) before the work was done", file=sys.stderr)
            sys.exit(FAILED)
        raise
    except BaseException:
        traceback.print_exc()
        print("error: robustrl failed unexpectedly, so there is no verdict; the cause is above", file=sys.stderr)
        sys.exit(FAILED)


def _foreign_module(error: SystemExit) -> str | None:
    """The innermost module, of those that our code called, that has no say in the status."""
    modules = [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_tb(error.__traceback__)][1:]
    called = itertools.dropwhile(lambda name: not name.startswith(f"{_OURS}."), modules)
    return next((name for name in reversed(list(called)) if name.partition(".")[0] not in _MAY_EXIT), None)
