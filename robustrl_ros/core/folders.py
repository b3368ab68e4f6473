"""A folder that a command writes to: one command at a time, which replaces only what it wrote itself.

A hidden file in the folder is both its lock and its record. Each line has, for each kind of output, the SHA-256 of the
files that were written, and the patterns of those that are being written. The last whole line counts. So what a killed
command left is still known to be its own.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, ValidationError

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import free_reserve, no_links
from robustrl_ros.core.options import check_format

FORMAT = 1
RECORD = ".robustrl.jsonl"


class _Output(BaseModel):
    written: dict[str, str] = {}
    writing: list[str] = []


class _Record(BaseModel):
    format: int = FORMAT
    kinds: dict[str, _Output] = {}


def _digest(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
    return digest.hexdigest()


class OutputFolder:
    def __init__(self, path: Path, kind: str, unrecorded: Callable[[Path], Iterable[str]] = lambda _: ()) -> None:
        """Make it and lock it, until it is closed or the process dies.

        Each `kind` of output, such as results or a trained policy, leaves the others' files alone. `unrecorded` gives
        the patterns of this kind's files in a folder that has no record, such as a copy without hidden files.
        """
        self.path, self._kind, self._begun = path, kind, False
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._file = self._lock()
        except BlockingIOError:
            raise InputError(f"another run is writing to {path}") from None
        except OSError as error:
            reason = "it is a file" if path.is_file() else error.strerror
            raise InputError(f"cannot write to {path}: {reason}") from None
        self._record = self._read()
        entry = self._record.kinds.get(kind) or _Output(writing=list(unrecorded(path)))
        self._written, self._writing = entry.written, entry.writing

    def __enter__(self) -> OutputFolder:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _lock(self) -> BinaryIO:
        while True:
            with contextlib.ExitStack() as closing:
                file = closing.enter_context(open(self.path / RECORD, "a+b", buffering=0, opener=no_links))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.fstat(file.fileno()).st_nlink:  # or its last holder has just removed it
                    closing.pop_all()
                    return file

    def _read(self) -> _Record:
        self._file.seek(0)
        for line in reversed(self._file.read().splitlines()):
            with contextlib.suppress(ValidationError):
                record = _Record.model_validate_json(line)
                check_format({"format": record.format}, FORMAT, "folders")
                return record
        return _Record()

    def _save(self) -> None:
        self._record.kinds[self._kind] = _Output(written=self._written, writing=self._writing)
        line = f"\n{self._record.model_dump_json()}".encode()
        while line:
            line = line[self._file.write(line) :]

    def _matching(self, patterns: Iterable[str]) -> set[str]:
        """A record may be a stranger's, so nothing outside the folder counts."""
        inside = [each for each in patterns if Path(each).name and not {"/", ".."} & {*Path(each).parts}]
        found = {path for pattern in inside for path in self.path.glob(pattern)}
        found |= {self.path / pattern for pattern in inside if (self.path / pattern).is_symlink()}
        return {str(path.relative_to(self.path)) for path in found}

    def _is_plain(self, name: str) -> bool:
        path = self.path / name
        return path.is_file() and path.resolve() == self.path.resolve() / name

    def own_files(self) -> set[str]:
        """Those that this kind of command wrote, and that nobody has changed since."""
        finished = {
            name for name in self._matching(self._written) if _digest(self.path / name) == self._written.get(name)
        }
        return set(filter(self._is_plain, finished | self._matching(self._writing)))

    def is_empty(self) -> bool:
        return all(path.name == RECORD for path in self.path.iterdir())

    def check(self, patterns: Iterable[str]) -> None:
        """Refuse to write files of these patterns, if that could replace someone else's."""
        if (present := self._matching(patterns)) and (foreign := sorted(present - self.own_files())):
            why = (
                "has been changed since it was written" if foreign[0] in self._written else "this command did not write"
            )
            more = f" (and {', '.join(foreign[1:6])})" * (len(foreign) > 1)
            raise InputError(
                f"this would replace {self.path / foreign[0]}, which {why}{more}; move it, or choose another folder"
            )

    def begin(self, patterns: Iterable[str], clear: bool = False) -> None:
        """Files of these patterns are about to be written. `clear` first removes all that is our own."""
        patterns = list(patterns)
        try:
            if clear:
                for name in self.own_files():
                    (self.path / name).unlink()
                self._written, self._writing = {}, []
            self._writing = list(dict.fromkeys([*self._writing, *patterns]))
            self._save()
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None
        self._begun = True

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file, contextlib.suppress(OSError):  # then the line from `begin` stands
            if self._begun:
                free_reserve(self.path)
                fresh = filter(self._is_plain, self._matching(self._writing))
                self._written |= {name: str(_digest(self.path / name)) for name in sorted(fresh)}
                self._writing = []
                self._save()
            elif not self._file.seek(0, 2):  # a refusal leaves no trace
                (self.path / RECORD).unlink()
