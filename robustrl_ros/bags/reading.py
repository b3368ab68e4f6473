"""A ROS 2 bag as a stream of messages: an MCAP or SQLite file, or a folder of them."""

from __future__ import annotations

import contextlib
import re
import sqlite3
import struct
from collections.abc import Iterator
from pathlib import Path

import zstandard

from robustrl_ros.bags.definitions import Topic
from robustrl_ros.bags.mcap_records import MAGIC, MAX_RECORD, Message, Unreadable, read_mcap
from robustrl_ros.bags.sqlite_pages import salvage
from robustrl_ros.core.errors import InputError

_SQLITE, _ZSTD = b"SQLite format 3\0", b"\x28\xb5\x2f\xfd"


class BagReader:
    def __init__(self, path: Path) -> None:
        self.path = path = path.expanduser()
        self.warnings: list[str] = []
        self.files = [path]
        self.folder = path if path.is_dir() else path.parent
        if path.is_dir():
            found = [file for file in path.glob("[!.]*") if re.search(r"\.(mcap|db3)(\.zstd)?$", file.name, re.I)]
            self.files = sorted(found, key=lambda file: [*map(int, re.findall(r"\d+", file.stem))])
            if not self.files:
                raise InputError(f"{path} holds no .mcap or .db3 file")
        for file in self.files:
            if not (head := _head(file)).startswith((MAGIC, _SQLITE)):
                if head.startswith(_ZSTD):
                    raise InputError(f"{file} is compressed as a whole; run zstd -d on it, and name the result")
                hint = ": it is a ROS 1 bag, which rosbags-convert can convert" if head.startswith(b"#ROSBAG") else ""
                raise InputError(f"{file} is not an MCAP or SQLite bag{hint}")

    def __iter__(self) -> Iterator[Message]:
        for file in self.files:
            count = 0
            try:
                for topic, time, data in (read_mcap if _head(file).startswith(MAGIC) else _read_sqlite)(file):
                    count += 1
                    if data.startswith(_ZSTD):  # rosbag2 can compress message by message
                        data = zstandard.ZstdDecompressor().stream_reader(data).read(MAX_RECORD)
                    yield topic, time, data
            except (Unreadable, zstandard.ZstdError) as error:
                why = error if isinstance(error, Unreadable) else "is damaged"
                self.warnings.append(f"{file} {why}; the {count:,} messages up to there were read")


def _head(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(100)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None


def _read_sqlite(path: Path) -> Iterator[Message]:
    page_size, pages = struct.unpack_from(">16xH10xI", _head(path).ljust(32, b"\0"))
    page_size = 65536 if page_size == 1 else page_size
    short = path.stat().st_size < pages * page_size
    try:
        with contextlib.closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("PRAGMA writable_schema = ON")  # it then opens a file that is shorter than its header says
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            if not tables >= {"topics", "messages"}:
                raise InputError(f"{path} is a database, but not a ROS 2 bag")
            texts = {}
            if "message_definitions" in tables:
                query = "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions"
                with contextlib.suppress(sqlite3.DatabaseError):  # the usual types need none
                    texts = {kind: (str(encoding), str(text)) for kind, encoding, text in database.execute(query)}
            listed = database.execute("SELECT id, name, type FROM topics WHERE serialization_format = 'cdr'")
            topics = {key: Topic(str(name), str(kind), *texts.get(kind, ())) for key, name, kind in listed}
            query = "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
            for key, time, data in salvage(path, page_size, MAX_RECORD) if short else database.execute(query):
                if key in topics and isinstance(time, int) and isinstance(data, bytes):
                    yield topics[key], time, data
    except sqlite3.Error as error:
        raise Unreadable("is cut short" if short else f"is damaged ({error})") from None
    if short:
        raise Unreadable("is cut short")
