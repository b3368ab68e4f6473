"""A folder that a command writes to: one command at a time, which replaces only what it wrote itself.

A hidden file in the folder is both its lock and its record. A line of it is either the whole state, with the SHA-256 of
each file that each kind of output has written, or a note of one more file, which `core.files` adds as it writes. So
what a killed command left is still known to be its own.
"""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from pydantic import BaseModel, TypeAdapter, ValidationError

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.files import RECORD, digest, free_reserve, no_links
from robustrl_ros.core.options import check_format

FORMAT = 1


class _Output(BaseModel):
    written: dict[str, str] = {}
    writing: list[str] = []  # the patterns of what it may write, while it holds the folder


class _Record(BaseModel):
    format: int
    kinds: dict[str, _Output] = {}


class _Note(BaseModel):
    file: str
    sha256: str | None  # none for a file that grows


_LINE: TypeAdapter[_Note | _Record] = TypeAdapter(_Note | _Record)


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
        if kind not in self._record.kinds:
            self._record.kinds[kind] = _Output(written=self._digests(self._matching(unrecorded(path))))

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
        """The last whole state, with the notes that follow it taken in."""
        self._file.seek(0)
        record, notes = _Record(format=FORMAT), list[_Note]()
        for line in self._file.read().splitlines():
            with contextlib.suppress(ValidationError):
                entry = _LINE.validate_json(line)
                if isinstance(entry, _Note):
                    notes.append(entry)
                else:
                    record, notes = entry, []
        check_format({"format": record.format}, FORMAT, "folders")
        grown = self._matching(note.file for note in notes if note.sha256 is None)
        noted = {(note.file, note.sha256) for note in notes}
        for output in record.kinds.values():
            found = self._digests(self._matching(output.writing))
            output.written |= {name: x for name, x in found.items() if name in grown or (name, x) in noted}
            output.writing = []
        return record

    def _save(self) -> None:
        line = f"\n{self._record.model_dump_json()}".encode()
        while line:
            line = line[self._file.write(line) :]

    def _matching(self, patterns: Iterable[str]) -> set[str]:
        """A record may be a stranger's, so nothing outside the folder counts."""
        inside = [each for each in patterns if Path(each).name and not {"/", ".."} & {*Path(each).parts}]
        found = {path for pattern in inside for path in self.path.glob(pattern)}
        found |= {self.path / pattern for pattern in inside if (self.path / pattern).is_symlink()}
        return {str(path.relative_to(self.path)) for path in found}

    def _digests(self, names: Iterable[str]) -> dict[str, str]:
        """Of those that are plain files, with no link on the way to them."""
        plain = (name for name in sorted(names) if (self.path / name).resolve() == self.path.resolve() / name)
        return {name: sha256 for name in plain if (sha256 := digest(self.path / name))}

    def own_files(self) -> set[str]:
        """Those that this kind of command wrote, and that nobody has changed since."""
        written = self._record.kinds[self._kind].written
        return {name for name, sha256 in self._digests(self._matching(written)).items() if sha256 == written.get(name)}

    def is_empty(self) -> bool:
        return all(path.name == RECORD for path in self.path.iterdir())

    def check(self, patterns: Iterable[str]) -> None:
        """Refuse to write files of these patterns, if that could replace someone else's."""
        if (present := self._matching(patterns)) and (foreign := sorted(present - self.own_files())):
            changed = foreign[0] in self._record.kinds[self._kind].written
            why = "has been changed since it was written" if changed else "this command did not write"
            more = f". Also in the way: {', '.join(foreign[1:6])}" * (len(foreign) > 1)
            raise InputError(
                f"this would replace {self.path / foreign[0]}, which {why}; move it, or choose another folder{more}"
            )

    def begin(self, patterns: Iterable[str], clear: bool = False) -> None:
        """Files of these patterns are about to be written. `clear` first removes all that is our own."""
        output = self._record.kinds[self._kind]
        try:
            if clear:
                for name in self.own_files():
                    (self.path / name).unlink()
                output.written = {}
            output.writing = list(patterns)
            self._save()
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from None
        self._begun = True

    def close(self) -> None:
        if self._file.closed:
            return
        with self._file, contextlib.suppress(OSError):  # then the notes stand
            if self._begun:
                free_reserve(self.path)
                self._record = self._read()
                self._save()
            elif not self._file.seek(0, 2):  # a refusal leaves no trace
                (self.path / RECORD).unlink()
