"""Writing a file: whole or not at all, never over someone else's, and with room kept for a full disk."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from robustrl_ros.core.errors import InputError, RunError

RESERVE = ".robustrl.reserve"  # disk space that a run holds, and gives up to save its episodes when the rest is gone
RESERVE_BYTES = 2**21
_SIGNED_WITHIN = 4096  # bytes of either end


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


def replace_file(path: Path, write: Callable[[Path], object]) -> None:
    """`write` fills the path that it is given. The file is whole at every moment, whenever the writer is killed."""
    partial = path.with_name(f".{path.name}.partial")

    def attempt() -> None:
        try:
            partial.unlink(missing_ok=True)
            write(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    write_with_reserve(path, attempt)


def write_file(path: Path, content: str | bytes) -> None:
    replace_file(path, lambda partial: partial.write_bytes(content.encode() if isinstance(content, str) else content))


def refuse_unsigned(path: Path, signature: str) -> None:
    """For a file that lies by itself: it may be replaced only if it has the words that we put in every such file."""
    if not path.is_file():
        return
    with writing(path), path.open("rb") as file:
        ends = file.read(_SIGNED_WITHIN)
        file.seek(max(path.stat().st_size - _SIGNED_WITHIN, 0))
        ends += file.read()
    if ends and signature.encode() not in ends:
        raise InputError(
            f"this would replace {path}, which this command did not write; move it, or choose another name"
        )
