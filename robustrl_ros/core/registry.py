"""Names for the things that a scenario can ask for."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, TypeVar

from robustrl_ros.core.errors import InputError, choose

T = TypeVar("T")
_C = TypeVar("_C", bound=Callable[..., Any])


class Registry(Mapping[str, T], Generic[T]):
    def __init__(self, what: str) -> None:
        self.what = what
        self._entries: dict[str, Any] = {}

    def register(self, *names: str) -> Callable[[_C], _C]:
        """A decorator. A name that is taken is an error, so that a plug-in never replaces a stage unnoticed."""

        def add(entry: _C) -> _C:
            for name in names:
                if self._entries.setdefault(name, entry) is not entry:
                    raise InputError(f"a {self.what} named {name!r} is already registered")
            return entry

        return add

    def find(self, typed: str) -> T:
        """The entry that the user means, or an error that lists the choices."""
        return self[choose(self.what, typed, self)]

    def __getitem__(self, name: str) -> T:
        entry: T = self._entries[name]
        return entry

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
