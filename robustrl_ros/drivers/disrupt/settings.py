"""What `disrupt` is told: by its flags, and by ROS parameters, which take their place."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from robustrl_ros.core import plugins
from robustrl_ros.core.errors import InputError, unknown, within
from robustrl_ros.core.options import Options, one_or_many
from robustrl_ros.drivers.disrupt.disruption import shift_keys, shift_of
from robustrl_ros.drivers.disrupt.sensor_topics import require_sensor_names
from robustrl_ros.shifts.spec import ShiftSpec

MAX_SHIFTS = 100
HOW_TO_STATE = "Start with -p shift:=mode=gauss,severity=0.1, and set shifts.0.severity once it runs"
_OF_A_SHIFT = re.compile(r"shifts\.(\d{1,9})\.(.+)")
_OF_ROS = ("use_sim_time", "start_type_description_service")


def _topic(typed: str) -> str:
    if not re.fullmatch(r"(~?/)?[A-Za-z_]\w*(/[A-Za-z_]\w*)*", typed, re.ASCII) or len(typed) > 200:
        raise InputError(f"a topic's name is made of letters, digits, _ and /, unlike {typed[:200]!r}")
    return typed


class DisruptSettings(Options):
    """Each is a read-only parameter of the node."""

    input: Annotated[str, AfterValidator(_topic)] = Field("input", description="the topic to read")
    output: Annotated[str, AfterValidator(_topic)] = Field("output", description="the topic to write")
    shift: Annotated[list[str], one_or_many] = Field([], description="the shifts, each as for --shift")
    seed: int = Field(0, ge=0, le=2**31 - 1, description="of the random draws")
    plugins: Annotated[list[str], one_or_many] = Field([], description="modules or .py files that register shifts")
    allow_commands: bool = Field(False, description="also disrupt what is not a known sensor")

    def overridden(self, parameters: Mapping[str, Any]) -> DisruptSettings:
        return self.build(self.model_dump() | {name: x for name, x in parameters.items() if name in self.names()})

    @classmethod
    def names(cls) -> list[str]:
        return list(cls.model_fields)

    def check_topics(self, source: str, destination: str) -> None:
        """`input` and `output` as they are on the network: in the node's namespace, and remapped."""
        if source == destination:
            raise InputError(f"IN and OUT are both {source}, so it would hear itself; remap the reader to another name")
        if not self.allow_commands:
            require_sensor_names(source, destination)

    def shifts(self, parameters: Mapping[str, Any]) -> list[ShiftSpec]:
        """Imports the plug-ins. A parameter `shifts.N.KEY` changes a key of one of `shift`, or states a further one."""
        plugins.load_installed()
        plugins.import_typed(filter(None, self.plugins))
        stated = dict(enumerate(shift_keys(typed) for typed in self.shift if typed.strip()))
        for name, value in parameters.items():
            if match := _OF_A_SHIFT.fullmatch(name):
                _put(stated.setdefault(int(match[1]), {}), match[2].lower(), value, name)
        if not stated:
            raise InputError("give a shift, as in --shift mode=gauss,severity=0.1 or -p shift:=mode=gauss,severity=0.1")
        if sorted(stated) != list(range(len(stated))) or len(stated) > MAX_SHIFTS:
            raise InputError(f"number the shifts from 0 with no gap, {MAX_SHIFTS} at most, unlike {sorted(stated)[:8]}")
        specs = []
        for index in range(len(stated)):
            with within("shifts", index):
                specs.append(shift_of(stated[index]))
        return specs


def _put(keys: dict[str, Any], path: str, value: Any, name: str) -> None:
    *parents, leaf = path.split(".")
    for parent in parents:
        if not isinstance(keys := keys.setdefault(parent, {}), dict):
            raise InputError(f"{parent} already has a value, so it takes no further keys", name)
    keys[leaf] = value


def unused_parameters(parameters: Mapping[str, Any]) -> list[str]:
    """A launch file may give every node the same parameters. So only one that looks meant for this node is refused."""
    known = [*DisruptSettings.names(), *_OF_ROS]
    unused = [name for name in parameters if name not in known and not _OF_A_SHIFT.fullmatch(name)]
    for name in unused:
        if name in ShiftSpec.model_fields:
            raise InputError(f"this is a key of a shift. {HOW_TO_STATE}", name)
        if difflib.get_close_matches(name.lower().partition(".")[0], known, 1, 0.7):
            raise InputError(unknown("parameter", name, known))
    return unused
