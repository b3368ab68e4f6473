"""The types of a bag's topics. A definition in a bag is parsed as data; no code is made from it."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass

from rosbags.typesys import Stores, TypesysError, get_types_from_idl, get_types_from_msg, get_typestore

from robustrl_ros.messages.definitions import Field, from_rosbags
from robustrl_ros.messages.makers import message_types, packages
from robustrl_ros.messages.serialised import TopicFields

MAX_DEFINITION = 200_000  # characters


@functools.cache
def _known() -> dict[str, list[Field]]:
    """For bags that hold no definitions, as Humble's SQLite ones."""
    types = from_rosbags(get_typestore(Stores.ROS2_HUMBLE).fielddefs)
    for package in packages().values():
        types |= message_types(package.name, package.field_lists)
    return types


@dataclass(eq=False)
class Topic:
    name: str
    kind: str
    encoding: str = ""  # of the definition
    definition: str = ""

    @functools.cached_property
    def fields(self) -> TopicFields:
        types = dict(_known())
        try:
            if self.encoding == "ros2msg" and 0 < len(self.definition) <= MAX_DEFINITION:
                types |= from_rosbags(get_types_from_msg(self.definition, self.kind))
            elif self.encoding == "ros2idl" and len(self.definition) <= MAX_DEFINITION:
                for text in re.split(r"={80}\nIDL: .*\n", self.definition)[1:]:
                    types |= from_rosbags(get_types_from_idl(text))
        except (TypesysError, RecursionError):
            pass  # the usual definition then has its turn, and a message that does not fit it is counted
        return TopicFields(types, self.kind)
