"""An MCAP file that `ros2 bag`, Foxglove and PlotJuggler open."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

from mcap.writer import Writer

from robustrl_ros.bags.definitions import Topic
from robustrl_ros.bags.mcap_records import MAGIC, Unreadable, read_mcap
from robustrl_ros.core.files import WriteError, free_reserve, note_growing, replace_file
from robustrl_ros.messages.definitions import msg_text


class _Ros2Writer(Writer):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.start(profile="ros2", library="robustrl_ros")
        self._schema_ids: dict[str, int] = {}
        self._channel_ids: dict[Topic, int] = {}

    def write(self, topic: Topic, time: int, data: bytes) -> None:
        if topic not in self._channel_ids:
            if topic.kind not in self._schema_ids:
                text = topic.definition.encode()
                self._schema_ids[topic.kind] = self.register_schema(topic.kind, topic.encoding, text)
            schema = self._schema_ids[topic.kind]
            self._channel_ids[topic] = self.register_channel(topic.name, "cdr", schema, {"offered_qos_profiles": ""})
        self.add_message(self._channel_ids[topic], log_time=time, publish_time=time, data=data)


class Bag:
    """A disk that fills ends the bag, and frees the reserve. Its owner reads `error`, and chooses when to stop."""

    def __init__(self, path: Path) -> None:
        note_growing(path)
        self._path, self._file = path, path.open("wb")
        self.error: WriteError | None = None
        self._writer = _Ros2Writer(self._file)
        self._topics: dict[str, Topic] = {}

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
        if topic not in self._topics:
            kind = f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"
            self._topics[topic] = Topic(topic, kind, "ros2msg", msg_text(message_type))
        self._attempt(self._writer.write, self._topics[topic], time, data)

    def flush(self) -> None:
        self._attempt(self._writer.flush)

    def close(self) -> None:
        self._attempt(self._writer.finish)
        self._attempt(self._file.close)


def mend(path: Path) -> None:
    """Give a bag whose recorder was killed its index, keeping every message up to the cut."""
    with path.open("rb") as file:
        size = file.seek(0, 2)
        file.seek(max(size - len(MAGIC), 0))
        if size > len(MAGIC) and file.read() == MAGIC:
            return
    replace_file(path, functools.partial(_copy_whole_messages, path))


def _copy_whole_messages(path: Path, mended: Path) -> None:
    with mended.open("wb") as file:
        writer = _Ros2Writer(file)
        with contextlib.suppress(Unreadable):
            for message in read_mcap(path):
                writer.write(*message)
        writer.finish()
