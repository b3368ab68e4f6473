"""The rows of `messages` in an SQLite file that is cut short, read from its pages as the file format describes them.

SQLite finds rows through inner pages, which it writes after the rows that they point to. Past the cut, they hide rows
that are whole.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_TABLE_LEAF = 13
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}  # by serial type; 8 is zero and 9 is one


def _varints(data: bytes, at: int, count: int) -> tuple[list[int], int]:
    values = []
    for _ in range(count):
        value = 0
        for _ in range(8):
            value, at = value << 7 | data[at] & 127, at + 1
            if data[at - 1] < 128:
                break
        values.append(value)
    return values, at


def _payload(file: IO[bytes], page: bytes, at: int, most: int) -> bytes:
    """Of the cell at `at`. What does not fit in its page is in a chain of others."""
    (length, _), at = _varints(page, at, 2)
    size = len(page)
    if length <= size - 35:
        return page[at : at + length]
    least = (size - 12) * 32 // 255 - 23
    local = least + (length - least) % (size - 4)
    local = local if local <= size - 35 else least
    parts, following = [page[at : at + local]], page[at + local : at + local + 4]
    for _ in range((min(length, most) - local + size - 5) // (size - 4)):
        file.seek(max(int.from_bytes(following, "big") - 1, 0) * size)
        following = file.read(4)
        parts.append(file.read(size - 4))
    return b"".join(parts)[:length]


def salvage(path: Path, page_size: int, most: int) -> Iterator[tuple[int, int, bytes]]:
    """Each row's topic, time and data. No other table of a bag has a key, two integers and a blob."""
    with path.open("rb") as file:
        for number in range(1, path.stat().st_size // page_size):
            file.seek(number * page_size)
            page = file.read(page_size)
            cells = min(int.from_bytes(page[3:5], "big"), page_size // 4) if page[0] == _TABLE_LEAF else 0
            for at in struct.unpack_from(f">{cells}H", page, 8):
                try:
                    row = _payload(file, page, at, most)
                    (header, key, *integers, blob), at = _varints(row, 0, 5)
                except IndexError:
                    continue
                if header != at or key or blob % 2 or not all(kind in _INTEGER_SIZES for kind in integers):
                    continue
                values = []
                for kind in integers:
                    values.append(int.from_bytes(row[at : at + _INTEGER_SIZES[kind]], "big", signed=True) + (kind == 9))
                    at += _INTEGER_SIZES[kind]
                if len(row) - at == (blob - 12) // 2:
                    yield values[0], values[1], row[at:]
