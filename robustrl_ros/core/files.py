"""Writing a file: whole or not at all, never over someone else's, and with room kept for a full disk."""

from __future__ import annotations

import contextlib
import errno
import functools
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from robustrl_ros.core.errors import InputError, RunError

RECORD = ".robustrl.jsonl"  # of what was written to a folder: see `OutputFolder`
RESERVE = ".robustrl.reserve"  # disk space that a run holds, and gives up to save its episodes when the rest is gone
RESERVE_BYTES = 2**21
SIGNATURE = "Written by robustrl_ros"
_CLIP_TAIL = 4096  # bytes, in which an MP4 file has its metadata


class WriteError(RunError):
    def __init__(self, path: Path, reason: object) -> None:
        super().__init__(path, getattr(reason, "strerror", None) or str(reason))

    def __str__(self) -> str:
        return "cannot write {}: {}".format(*self.args)


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """The system's own error for a full disk names no file."""
    try:
        yield
    except OSError as error:
        raise WriteError(path, error) from None


def no_links(path: str, flags: int) -> int:
    """An opener for our hidden files, in a folder that may be a stranger's."""
    return os.open(path, flags | os.O_NOFOLLOW, 0o666)


def hold_reserve(folder: Path) -> None:
    with contextlib.suppress(OSError), open(folder / RESERVE, "ab", opener=no_links) as file:
        os.posix_fallocate(file.fileno(), 0, min(RESERVE_BYTES, shutil.disk_usage(folder).free // 2))


def free_reserve(folder: Path) -> bool:
    """Whether there was one."""
    try:
        (folder / RESERVE).unlink()
    except OSError:
        return False
    return True


def write_with_reserve(path: Path, write: Callable[[], object]) -> None:
    """`write` must leave nothing behind when it fails. On a full disk it is tried again, on the folder's reserve."""
    with writing(path):
        try:
            write()
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not free_reserve(path.parent):
                raise
            write()


def digest(path: Path) -> str | None:
    if path.is_symlink() or not path.is_file():
        return None
    sha256 = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            sha256.update(block)
    return sha256.hexdigest()


def _note(path: Path, sha256: str | None) -> None:
    """Tell the record of its folder, or of the folder above, before the file is there. Any process may."""
    for folder in path.absolute().parents[:2]:
        if (folder / RECORD).is_file():
            with open(folder / RECORD, "a", encoding="utf-8", opener=no_links) as record:
                record.write("\n" + json.dumps({"file": str(path.absolute().relative_to(folder)), "sha256": sha256}))
            return


def note_growing(*paths: Path) -> None:
    """These files, or patterns, are about to be written bit by bit, so they have no hash until the folder is closed."""
    for path in paths:
        write_with_reserve(path, functools.partial(_note, path, None))


def replace_file(path: Path, write: Callable[[Path], object]) -> None:
    """`write` fills the path that it is given. The file is whole at every moment, whenever the writer is killed."""
    partial = path.with_name(f".{path.name}.partial")

    def attempt() -> None:
        try:
            partial.unlink(missing_ok=True)
            write(partial)
            _note(path, digest(partial))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    write_with_reserve(path, attempt)


def write_file(path: Path, content: str | bytes) -> None:
    replace_file(path, lambda partial: partial.write_bytes(content.encode() if isinstance(content, str) else content))


def _sha256_line(text: str) -> str:
    return f"{SIGNATURE}, {hashlib.sha256(text.encode()).hexdigest()[:16]}"


def signed(text: str, comment: str) -> str:
    """For a file that may lie by itself: `text`, and a last line that shows if it is edited. `comment` has a {}."""
    return text + comment.format(_sha256_line(text)) + "\n"


def refuse_unsigned(path: Path) -> None:
    """A file that lies by itself may be replaced only if it is as we signed it, or is a clip of ours, or is empty."""
    if not path.is_file() or not (size := path.stat().st_size):
        return
    with writing(path), path.open("rb") as file:
        file.seek(max(size - _CLIP_TAIL, 0))
        ours = SIGNATURE.encode() in file.read()
    if not ours:
        raise InputError(f"this would replace {path}, which this command did not write; move it")
    if path.suffix.lower() != ".mp4":
        *lines, last = path.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
        if _sha256_line("".join(lines)) not in last:
            raise InputError(f"this would replace {path}, which has been changed since it was written; move it")
