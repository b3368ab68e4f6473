"""A message type as a list of fields: from its Python class or from what `rosbags` parsed, and as `.msg` text."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

SEQUENCE = -1
_MSG_NAMES = {"double": "float64", "float": "float32", "boolean": "bool", "octet": "byte"}  # by their names in IDL


class Field(NamedTuple):
    name: str
    kind: str  # a number's type, `string`, or another message type's name
    length: int | None = None  # of an array, or SEQUENCE


Types = Mapping[str, Sequence[Field]]


@functools.cache
def types_of(message_class: Any) -> Types:
    """The definitions of a message class and of all that it holds. Its own is under ""."""
    types: dict[str, list[Field]] = {}

    def define(name: str, cls: Any) -> None:
        types[name] = []
        for own, slot in zip(cls.get_fields_and_field_types(), cls.SLOT_TYPES, strict=True):
            element = getattr(slot, "value_type", slot)
            length = None if element is slot else getattr(slot, "size", SEQUENCE)
            if hasattr(element, "namespaces"):
                held = "/".join((*element.namespaces, element.name))
                if held not in types:
                    define(held, getattr(importlib.import_module(".".join(element.namespaces)), element.name))
            else:
                held = getattr(element, "typename", "wstring" if "WString" in type(element).__name__ else "string")
            types[name].append(Field(own, _MSG_NAMES.get(held, held), length))

    define("", message_class)
    return types


def from_rosbags(parsed: Mapping[str, Any]) -> dict[str, list[Field]]:
    def field(name: str, node: Any) -> Field:
        form, detail = node
        if form.name in ("ARRAY", "SEQUENCE"):
            return field(name, detail[0])._replace(length=detail[1] if form.name == "ARRAY" else SEQUENCE)
        return Field(name, detail[0] if form.name == "BASE" else detail)

    return {name: [field(*each) for each in fields] for name, (_, fields) in parsed.items()}


def msg_text(message_class: Any) -> str:
    """Its definition as a bag holds it. The ROS wheels have no ament index to read the `.msg` files from."""
    text = ""
    for name, fields in types_of(message_class).items():
        text += f"\n{'=' * 80}\nMSG: {name}\n" if name else ""
        for own, kind, length in fields:
            brackets = "" if length is None else "[]" if length == SEQUENCE else f"[{length}]"
            text += f"{kind}{brackets} {own}\n"
    return text.replace("/msg/", "/")
