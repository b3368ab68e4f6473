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

    def add(self, name: str, entry: Any) -> None:
        """A name that is taken is an error, so that a plug-in never replaces an entry unnoticed."""
        if self._entries.setdefault(name, entry) != entry:
            raise InputError(f"a {self.what} named {name!r} is already registered")

    def register(self, *names: str) -> Callable[[_C], _C]:
        """`add`, as a decorator."""

        def add(entry: _C) -> _C:
            for name in names:
                self.add(name, entry)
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
