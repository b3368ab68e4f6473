"""The two ways in which a command fails, and how a message says where."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

DONE, UNMET, BAD_INPUT, FAILED, INTERRUPTED = 0, 1, 2, 3, 130  # exit status
MAX_NAMED = 6

Place = tuple[str | int, ...]


class InputError(ValueError):
    """Bad input, found before anything starts. Exit status 2."""

    def __init__(self, problem: str, *place: str | int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.place: Place = place
        self.source = ""

    def __str__(self) -> str:
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.place)
        return ": ".join(part for part in (self.source, keys.lstrip("."), self.problem) if part)


class RunError(RuntimeError):
    """A run that started and could not finish. Exit status 3."""


@contextmanager
def within(*place: str | int) -> Iterator[None]:
    """Put `place` before the place of an `InputError` that no file has claimed yet."""
    try:
        yield
    except InputError as error:
        if not error.source:
            error.place = (*place, *error.place)
        raise


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn a crash in code that may be the user's into a `RunError` that names it."""
    try:
        yield
    except (InputError, RunError):
        raise
    except SystemExit as error:
        raise RunError(f"{culprit} called sys.exit({error.code!r})") from error
    except Exception as error:
        raise RunError(f"{culprit} raised {type(error).__name__}: {error}") from error


def unknown(what: str, value: object, choices: Iterable[str]) -> str:
    """Name a bad value and the valid ones, nearest first."""
    typed = str(value)[:80]
    ranked = sorted(
        dict.fromkeys(choices),
        key=lambda choice: -difflib.SequenceMatcher(None, typed.lower(), choice.lower()).ratio(),
    )
    return f"unknown {what} {typed!r}; " + (f"choose from {', '.join(ranked)}" if ranked else "there are none here")


def choose(what: str, value: object, choices: Iterable[str]) -> str:
    """The choice that `value` spells, in any letter case."""
    options = list(choices)
    if value in options:
        return str(value)
    for option in options:
        if option.lower() == str(value).strip().lower():
            return option
    raise InputError(unknown(what, value, options))


def some(names: Sequence[str], of: int = 0) -> str:
    """The first few of many names. `of` is how many there could be."""
    if len(names) == of > 1:
        return "every element"
    return ", ".join(names[:MAX_NAMED]) + (f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else "")
