"""The type `tf2_msgs/TFMessage`, also where its package is missing: the ROS wheels have none.

To carry serialised messages, Fast DDS needs a type's name, hash and fields, but none of its compiled code. So the type
is declared here, as a sequence of the wheels' own `TransformStamped`, and `/tf` needs no compiler. The structures are
those of `rosidl_runtime_c` and the `rosidl_typesupport` packages, in the wheels that setup.py pins.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib.metadata
from ctypes import addressof, c_bool, c_char_p, c_size_t, c_uint8, c_uint32, c_uint64, c_void_p, py_object
from typing import Any

from geometry_msgs.msg import TransformStamped
from rclpy.utilities import get_rmw_implementation_identifier

HASH = "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087"  # RIHS01
_WHEELS = "9.1."  # of ros-rclpy
_SEQUENCE_OF_MESSAGES, _MESSAGE = 145, 18  # a field's type in a description, and in introspection
_SIZES = (("size", c_size_t), ("capacity", c_size_t))
_Getter, _Lookup = ctypes.CFUNCTYPE(c_void_p, c_void_p), ctypes.CFUNCTYPE(c_void_p, c_void_p, c_char_p)


class _Text(ctypes.Structure):
    _fields_ = (("data", c_char_p), *_SIZES)


class _Field(ctypes.Structure):
    _fields_ = (("name", _Text), ("kind", c_uint8), ("bounds", c_uint64 * 2), ("element", _Text), ("default", _Text))


class _Type(ctypes.Structure):
    _fields_ = (("name", _Text), ("fields", ctypes.POINTER(_Field)), *_SIZES)


class _Description(ctypes.Structure):
    _fields_ = (("own", _Type), ("held", ctypes.POINTER(_Type)), *_SIZES)


class _Callbacks(ctypes.Structure):
    _fields_ = (("namespace", c_char_p), ("name", c_char_p), ("functions", c_void_p * 4), ("keys", c_void_p))


class _Member(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p), ("kind", c_uint8), ("string_bound", c_size_t), ("element", c_void_p), ("is_key", c_bool),
        ("is_array", c_bool), ("size", c_size_t), ("is_bound", c_bool), ("offset", c_uint32), ("others", c_void_p * 7),
    )  # fmt: skip


class _Members(ctypes.Structure):
    _fields_ = (
        ("namespace", c_char_p), ("name", c_char_p), ("count", c_uint32), ("bytes", c_size_t), ("has_key", c_bool),
        ("members", ctypes.POINTER(_Member)), ("functions", c_void_p * 2),
    )  # fmt: skip


class _TypeSupport(ctypes.Structure):
    _fields_ = (
        ("identifier", c_void_p), ("content", c_void_p), ("lookup", _Lookup), ("hash", _Getter),
        ("description", _Getter), ("sources", _Getter),
    )  # fmt: skip


@functools.cache
def tf_message_type() -> Any:
    """The installed type, else one for raw publishers and subscriptions only. None if neither is to be had."""
    with contextlib.suppress(ImportError):
        from tf2_msgs.msg import TFMessage

        return TFMessage
    with contextlib.suppress(ImportError):
        known = importlib.metadata.version("ros-rclpy").startswith(_WHEELS)
        if known and get_rmw_implementation_identifier() == "rmw_fastrtps_cpp":
            return _declared()
    return None


def _declared() -> Any:
    from rosidl_parser.definition import NamespacedType, UnboundedSequence

    support = _type_support()
    capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))

    class Metaclass(type):
        _TYPE_SUPPORT, _referent = capsule(addressof(support), None, None), support
        _CREATE_ROS_MESSAGE = _CONVERT_FROM_PY = _CONVERT_TO_PY = _DESTROY_ROS_MESSAGE = NotImplemented

    class TFMessage(metaclass=Metaclass):
        SLOT_TYPES = (UnboundedSequence(NamespacedType(["geometry_msgs", "msg"], "TransformStamped")),)

        def __init__(self, transforms: list[TransformStamped]) -> None:
            self.transforms = transforms

        @classmethod
        def get_fields_and_field_types(cls) -> dict[str, str]:
            return {"transforms": "sequence<geometry_msgs/TransformStamped>"}

    return TFMessage


def _of_element(kind: str) -> _TypeSupport:
    library = ctypes.CDLL(f"libgeometry_msgs__{kind}.so")
    find = library[f"{kind}__get_message_type_support_handle__geometry_msgs__msg__TransformStamped"]
    find.restype = c_void_p
    return _TypeSupport.from_address(find())


def _type_support() -> _TypeSupport:
    """Fast DDS's own, which leads to the one for introspection. They hold on to all that they point to."""
    fast, introspection = (_of_element(f"rosidl_typesupport_{kind}_c") for kind in ("fastrtps", "introspection"))
    callbacks = _Callbacks(b"tf2_msgs::msg", b"TFMessage", _Callbacks.from_address(fast.content).functions)
    member = _Member(b"transforms", _MESSAGE, element=addressof(introspection), is_array=True)
    members = _Members(b"tf2_msgs__msg", b"TFMessage", 1, ctypes.sizeof(_Text), members=ctypes.pointer(member))
    type_hash, no_sources = ctypes.create_string_buffer(b"\1" + bytes.fromhex(HASH)), (c_void_p * 3)()
    description = _description(_Description.from_address(fast.description(None)))
    getters = [_Getter(lambda _, x=x: addressof(x)) for x in (type_hash, description, no_sources)]
    lookup = _Lookup(lambda _, name: addressof(supports[name]) if name in supports else None)
    supports: dict[bytes, _TypeSupport] = {
        ctypes.string_at(like.identifier): _TypeSupport(like.identifier, _address(content), lookup, *getters)
        for like, content in ((fast, callbacks), (introspection, members))
    }
    return supports[ctypes.string_at(fast.identifier)]


def _address(structure: ctypes.Structure) -> c_void_p:
    """Unlike a number, it keeps the structure alive."""
    return ctypes.cast(ctypes.pointer(structure), c_void_p)


def _text(constant: bytes) -> _Text:
    return _Text(constant, len(constant), len(constant))


def _description(element: _Description) -> _Description:
    """A node gives it to whoever asks what the type holds."""
    field = _Field(_text(b"transforms"), _SEQUENCE_OF_MESSAGES, element=element.own.name)
    held = sorted([element.own, *element.held[: element.size]], key=lambda each: each.name.data)
    own = _Type(_text(b"tf2_msgs/msg/TFMessage"), ctypes.pointer(field), 1, 1)
    return _Description(own, (_Type * len(held))(*held), len(held), len(held))
