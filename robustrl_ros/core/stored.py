"""Settings that a result holds had their meaning settled when it ran, so they are not questioned as typed ones are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_STORED = ContextVar("stored", default=False)


@contextmanager
def reading_stored() -> Iterator[None]:
    token = _STORED.set(True)
    try:
        yield
    finally:
        _STORED.reset(token)


def is_typed() -> bool:
    return not _STORED.get()
