"""How many cores this process may keep busy. Results never depend on it."""

from __future__ import annotations

import os
from collections.abc import Callable


def all_cores() -> int:
    return len(os.sched_getaffinity(0))


_allowance: Callable[[], int] = all_cores


def limit_cores(allowance: Callable[[], int]) -> None:
    """For a process that shares the machine with other workers. It is asked again at every control step."""
    global _allowance
    _allowance = allowance


def usable_cores() -> int:
    return _allowance()
