"""The types of a bag's topics. A definition in a bag is parsed as data; no code is made from it."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any

from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore

from robustrl_ros.messages.field_lists import FIELD_LISTS
from robustrl_ros.messages.serialised import SEQUENCE, Field, Shapes

MAX_DEFINITION = 200_000  # characters


def _fields(parsed: dict[str, Any]) -> dict[str, list[Field]]:
    def field(name: str, node: Any) -> Field:
        form, detail = node
        if form.name in ("ARRAY", "SEQUENCE"):
            return field(name, detail[0])._replace(length=detail[1] if form.name == "ARRAY" else SEQUENCE)
        return Field(name, detail[0] if form.name == "BASE" else detail)

    return {name: [field(*each) for each in fields] for name, (_, fields) in parsed.items()}


@functools.cache
def _known() -> dict[str, list[Field]]:
    """For bags that hold no definitions, as Humble's SQLite ones."""
    types = _fields(get_typestore(Stores.ROS2_HUMBLE).fielddefs)
    for name, fields in FIELD_LISTS["unitree_hg"].items():
        types |= _fields(get_types_from_msg(fields.replace(", ", "\n"), f"unitree_hg/{name}"))
    return types


@dataclass(eq=False)
class Topic:
    name: str
    kind: str
    encoding: str = ""  # of the definition
    definition: str = ""

    @functools.cached_property
    def shapes(self) -> Shapes:
        types = dict(_known())
        try:
            if self.encoding == "ros2msg" and 0 < len(self.definition) <= MAX_DEFINITION:
                types |= _fields(get_types_from_msg(self.definition, self.kind))
            elif self.encoding == "ros2idl" and len(self.definition) <= MAX_DEFINITION:
                for text in re.split(r"={80}\nIDL: .*\n", self.definition)[1:]:
                    types |= _fields(get_types_from_idl(text))
        except (TypesysError, RecursionError):
            pass  # the usual definition then has its turn, and a message that does not fit it is counted
        return Shapes(types, self.kind)
