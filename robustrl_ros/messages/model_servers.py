"""The frames of the two websocket protocols that VLAs are served over: openpi's and vla-eval's. Both are msgpack."""

from __future__ import annotations

import io
import time
from typing import Any

import numpy as np
from PIL import Image

OPENPI, VLA_EVAL = "openpi", "vla-eval"
MAX_FRAME = 64 * 2**20  # bytes, on the wire and again once its images are decoded
VLA_EVAL_HELLO = {"harness_version": "robustrl_ros", "protocol_version": 1}

Fields = dict[Any, Any]


class Unreadable(Exception):
    """A frame that is not of the protocol."""


def unpack(frame: bytes | str) -> Fields:
    """Of either protocol, with its arrays and images decoded."""
    import msgpack

    room = MAX_FRAME

    def decoded(entries: Fields) -> Any:
        nonlocal room
        if b"__ndarray__" in entries:
            return np.frombuffer(entries[b"data"], np.dtype(entries[b"dtype"])).reshape(entries[b"shape"])
        if "__ndarray__" in entries or ("__image__" in entries and entries["format"] == "raw"):
            return np.frombuffer(entries["data"], np.dtype(entries["dtype"])).reshape(entries["shape"])
        if "__image__" not in entries:
            return entries
        picture = Image.open(io.BytesIO(entries["data"]), formats=("PNG", "JPEG"))
        if (room := room - picture.width * picture.height * len(picture.getbands())) < 0:
            raise ValueError(f"its images come to more than {MAX_FRAME >> 20} MiB")
        return np.asarray(picture)

    try:
        fields = msgpack.unpackb(frame, object_hook=decoded, strict_map_key=False)
    except (ValueError, TypeError, KeyError, OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise Unreadable(f"{error!r:.200}") from None
    if not isinstance(fields, dict):
        raise Unreadable("it is not a map")
    return fields


def pack(protocol: str, fields: Fields) -> bytes:
    """Images go as plain arrays, which lose nothing."""
    import msgpack

    def encoded(x: np.ndarray) -> Fields:
        entries = {"__ndarray__": True, "data": x.tobytes(), "dtype": x.dtype.str, "shape": x.shape}
        return {key.encode(): value for key, value in entries.items()} if protocol == OPENPI else entries

    return bytes(msgpack.packb(fields, default=encoded))


def vla_eval_frame(kind: str, payload: Fields, seq: int) -> bytes:
    return pack(VLA_EVAL, {"type": kind, "payload": payload, "seq": seq, "timestamp": time.time()})


def vla_eval_message(frame: bytes | str) -> Fields:
    message = unpack(frame)
    if not all(isinstance(message.get(key), kind) for key, kind in (("type", str), ("payload", dict), ("seq", int))):
        raise Unreadable("it lacks vla-eval's `type`, `payload` or `seq`")
    return message


def actions_in(reply: Fields) -> np.ndarray:
    """One step's, or a chunk with a row for each step."""
    given = reply.get("actions", reply.get("action"))
    try:
        actions = np.asarray(given)
    except ValueError:
        actions = np.asarray(None)
    if actions.dtype.kind not in "biuf":
        raise Unreadable(f"it has {', '.join(map(str, reply))[:200] or 'nothing'}")
    return actions


def last_line(complaint: object) -> str:
    """Of a server's traceback, fit to print."""
    return "".join(filter(str.isprintable, str(complaint).strip().rpartition("\n")[2]))[:300]


def shortest(axis_angle: np.ndarray) -> np.ndarray:
    """The same rotation by at most half a turn, as vla-eval sends it unless a server asks for `quat_no_antipodal`."""
    angle = np.linalg.norm(axis_angle, axis=-1, keepdims=True)
    return np.where(angle > np.pi, axis_angle * (1 - 2 * np.pi / np.maximum(angle, np.pi)), axis_angle)
