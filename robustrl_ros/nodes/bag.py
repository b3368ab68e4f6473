"""An MCAP file that `ros2 bag`, Foxglove and PlotJuggler open."""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, Writer

from robustrl_ros.core.files import WriteError, free_reserve, note_growing, replace_file

_PRIMITIVES = {"double": "float64", "float": "float32", "boolean": "bool", "octet": "byte"}
_RULE = "\n" + "=" * 80 + "\n"


def _definition(message: Any) -> str:
    """A type's fields in `.msg` syntax, then those of each type that it uses. The wheels have no ament index to ask."""
    texts: dict[str, str] = {}

    def describe(name: str, cls: Any) -> None:
        texts[name] = ""
        for field, idl in cls.get_fields_and_field_types().items():
            kind, bracket, size = re.sub(r"^sequence<(.*)>$", r"\1[]", idl).partition("[")
            texts[name] += f"{_PRIMITIVES.get(kind, kind)}{bracket}{size} {field}\n"
            if "/" in kind and kind not in texts:
                package, _, used = kind.partition("/")
                describe(kind, getattr(importlib.import_module(f"{package}.msg"), used))

    describe("", message)
    return _RULE.join(f"MSG: {name}\n{text}" if name else text for name, text in texts.items())


class Bag:
    """A disk that fills ends the bag, and frees the reserve. Its owner reads `error`, and chooses when to stop."""

    def __init__(self, path: Path) -> None:
        note_growing(path)
        self._path, self._file = path, path.open("wb")
        self.error: WriteError | None = None
        self._writer = Writer(self._file)
        self._writer.start(profile="ros2", library="robustrl_ros")
        self._schemas: dict[Any, int] = {}
        self._channels: dict[str, int] = {}

    def _attempt(self, write: Callable[..., None], *arguments: Any) -> None:
        try:
            if not self.error:
                write(*arguments)
        except OSError as error:
            self.error = WriteError(self._path, error)
            with contextlib.suppress(OSError):
                self._file.close()
            free_reserve(self._path.parent)

    def write(self, topic: str, message_type: Any, data: bytes, time: int) -> None:
        self._attempt(self._write, topic, message_type, data, time)

    def _write(self, topic: str, message_type: Any, data: bytes, time: int) -> None:
        if topic not in self._channels:
            if message_type not in self._schemas:
                name = f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"
                text = _definition(message_type).encode()
                self._schemas[message_type] = self._writer.register_schema(name, "ros2msg", text)
            schema = self._schemas[message_type]
            self._channels[topic] = self._writer.register_channel(topic, "cdr", schema, {"offered_qos_profiles": ""})
        self._writer.add_message(self._channels[topic], log_time=time, publish_time=time, data=data)

    def flush(self) -> None:
        self._attempt(self._writer.flush)

    def close(self) -> None:
        self._attempt(self._writer.finish)
        self._attempt(self._file.close)


def mend(path: Path) -> None:
    """Give a bag whose recorder was killed its index, keeping every message up to the cut."""
    with path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(max(size - len(MCAP0_MAGIC), 0))
        if size > len(MCAP0_MAGIC) and file.read() == MCAP0_MAGIC:
            return
    replace_file(path, functools.partial(_copy_whole_records, path))


def _copy_whole_records(path: Path, mended: Path) -> None:
    with path.open("rb") as broken, mended.open("wb") as file:
        writer = Writer(file)
        writer.start(profile="ros2", library="robustrl_ros")
        schemas: dict[int, int] = {}
        channels: dict[int, int] = {}
        for record in _records_up_to_the_cut(broken):
            if isinstance(record, Schema) and record.id not in schemas:
                schemas[record.id] = writer.register_schema(record.name, record.encoding, record.data)
            elif isinstance(record, Channel) and record.id not in channels:
                schema = schemas[record.schema_id]
                channels[record.id] = writer.register_channel(record.topic, "cdr", schema, record.metadata)
            elif isinstance(record, Message):
                writer.add_message(channels[record.channel_id], record.log_time, record.data, record.publish_time)
        writer.finish()


def _records_up_to_the_cut(file: BinaryIO) -> Iterator[Any]:
    with contextlib.suppress(Exception):  # what the reader raises depends on where the cut falls
        yield from StreamReader(file, validate_crcs=True).records
