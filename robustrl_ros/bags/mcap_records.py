"""An MCAP file's messages, in the file's order, as far as it goes.

The library's readers need the index at the end, or give up the whole chunk in which a file was cut.
"""

from __future__ import annotations

import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import lz4.frame
import zstandard
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.records import Channel, Schema

from robustrl_ros.bags.definitions import Topic

MAGIC = b"\x89MCAP0\r\n"
MAX_RECORD = 128 * 2**20  # bytes: a message, or a chunk once it is decompressed
_RECORD, _MESSAGE, _CHUNK = struct.Struct("<BQ"), struct.Struct("<H4xQ8x"), struct.Struct("<16xQII")
_READ = (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE, Opcode.CHUNK)

Message = tuple[Topic, int, bytes]
"""With the time in nanoseconds at which the recorder got it."""


class Unreadable(Exception):
    """Nothing can be read beyond this point."""


def read_mcap(path: Path) -> Iterator[Message]:
    schemas: dict[int, Schema] = {}
    topics: dict[int, Topic] = {}
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        try:
            for opcode, body in _records(file, outermost=True):
                if opcode == Opcode.MESSAGE:
                    channel, time = _MESSAGE.unpack_from(body)
                    if channel in topics:
                        yield topics[channel], time, body[_MESSAGE.size :]
                elif opcode == Opcode.SCHEMA:
                    schema = Schema.read(ReadDataStream(io.BytesIO(body)))
                    schemas[schema.id] = schema
                elif (new := Channel.read(ReadDataStream(io.BytesIO(body)))).message_encoding == "cdr":
                    own = schemas[new.schema_id]
                    topics.setdefault(new.id, Topic(new.topic, own.name, own.encoding, own.data.decode()))
        except Unreadable:
            raise
        except Exception as error:  # what the libraries raise depends on which bytes are wrong
            raise Unreadable("is damaged") from error


def _records(stream: IO[bytes], outermost: bool) -> Iterator[tuple[int, bytes]]:
    while len(head := stream.read(_RECORD.size)) == _RECORD.size:
        opcode, length = _RECORD.unpack(head)
        if opcode in (Opcode.DATA_END, Opcode.FOOTER):
            return
        if not opcode:
            break
        if opcode not in _READ:
            stream.seek(length, io.SEEK_CUR)
            continue
        if length > MAX_RECORD:
            raise Unreadable(f"has a record over the limit of {MAX_RECORD // 2**20} MB")
        body = stream.read(length)
        if opcode == Opcode.CHUNK and outermost and len(body) > _CHUNK.size + 16:
            yield from _records(io.BytesIO(_unpacked(body, whole=len(body) == length)), outermost=False)
        elif len(body) == length and opcode != Opcode.CHUNK:
            yield opcode, body
    if outermost:
        raise Unreadable("is cut short")


def _unpacked(chunk: bytes, whole: bool) -> bytes:
    size, crc, length = _CHUNK.unpack_from(chunk)
    compression, data = chunk[_CHUNK.size : _CHUNK.size + length], chunk[_CHUNK.size + length + 8 :]
    if size > MAX_RECORD:
        raise Unreadable(f"has a chunk over the limit of {MAX_RECORD // 2**20} MB")
    if compression == b"zstd":
        data = zstandard.ZstdDecompressor().stream_reader(data).read(size)
    elif compression == b"lz4":
        data = lz4.frame.LZ4FrameDecompressor().decompress(data, size)
    elif compression:
        raise Unreadable(f"is compressed with {compression[:20]!r}")
    if whole and crc and zlib.crc32(data) != crc:
        raise Unreadable("is damaged")
    return data
