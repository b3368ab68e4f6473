"""Which ROS network a process joins. Every command that starts a node chooses it here, before rclpy is imported.

ROS's own `setup.bash` opens a shell to the subnet, and a shell may point at a robot. So the environment is followed
only to reach a robot, or when the user passes the flag.
"""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import resource
from robustrl_ros.nodes.fastdds import PROFILE_VARIABLES, without_shared_memory, without_type_propagation
from robustrl_ros.nodes.isolation import is_reserved

FLAG = "--unsafe-network"
DEFAULT_DOMAIN = 42  # a real robot may listen on domain 0
MAX_DOMAIN = 232
_DOMAIN, _RANGE, _LOCALHOST_ONLY = "ROS_DOMAIN_ID", "ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"
_CYCLONE = "rmw_cyclonedds_cpp"
_WAYS_OUT = (
    "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_SUPER_CLIENT", "ROS2_EASY_MODE", "CYCLONEDDS_URI",
    *PROFILE_VARIABLES, "FASTDDS_ENVIRONMENT_FILE", "FASTDDS_BUILTIN_TRANSPORTS", "RMW_FASTRTPS_USE_QOS_FROM_XML",
)  # fmt: skip

Changes = dict[str, str | None]
"""The environment variables to set, or with None to remove."""


@dataclass(frozen=True)
class Network:
    domain: int
    changes: Changes
    local: bool  # whether it keeps to this machine
    remark: str = ""  # on what the environment asked for, and did not get

    def __str__(self) -> str:
        reach = "on this machine only" if self.local else "open to the network"
        return f"ROS domain {self.domain}, {reach}" + f" ({self.remark})" * bool(self.remark)

    def environment(self) -> dict[str, str]:
        """The whole of it, for a child process."""
        return {name: value for name, value in (os.environ | self.changes).items() if value is not None}

    def join(self) -> None:
        """Put it in force in this process."""
        for name, value in self.changes.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def over_sockets(self) -> Network:
        """The same without shared memory, where a process that stalls with a port's lock stalls its peers too."""
        changes: Changes = {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
        if profile := self.changes.get(PROFILE_VARIABLES[0]):
            changes |= _profile(without_shared_memory(profile))
        return replace(self, changes=self.changes | changes)

    def as_shell(self) -> str:
        """For programs that are not ours. One that loses our profile, as in a container, must still stay here."""
        changes = self.changes
        if changes.get(_RANGE) == "SYSTEM_DEFAULT":
            changes = changes | {_RANGE: "LOCALHOST"} | _profile(resource("config", "dds", "fastdds.xml"))
        return "\n".join(
            f"unset {name}" if value is None else f"export {name}={shlex.quote(value)}"
            for name, value in changes.items()
        )


def shell_domain() -> int | None:
    typed = os.environ.get(_DOMAIN, "").strip()
    if typed and (not typed.isdecimal() or len(typed) > 9 or int(typed) > MAX_DOMAIN):
        raise InputError(f"{_DOMAIN} must be a number up to {MAX_DOMAIN}, not {typed[:80]!r}")
    return int(typed) if typed else None


def loopback(domain: int) -> Network:
    """Whatever the environment says, its sockets are bound to 127.0.0.1."""
    # Only these two middlewares are known to keep to loopback when asked.
    cyclone = os.environ.get("RMW_IMPLEMENTATION") == _CYCLONE and _has_library(_CYCLONE)
    changes: Changes = {
        **dict.fromkeys(_WAYS_OUT),
        _DOMAIN: str(domain),
        "RMW_IMPLEMENTATION": _CYCLONE if cyclone else "rmw_fastrtps_cpp",
        "SKIP_DEFAULT_XML_FILE": "1",  # Fast DDS would read DEFAULT_FASTDDS_PROFILES.xml in the working directory
    }
    if _is_humble():  # where this switch binds loopback alone. Later releases make it mean the range LOCALHOST
        return Network(domain, changes | {_LOCALHOST_ONLY: "1"}, local=True)
    folder = resource("config", "dds")
    changes |= {_LOCALHOST_ONLY: None, _RANGE: "SYSTEM_DEFAULT", **_profile(folder / "fastdds_loopback.xml")}
    return Network(domain, changes | {"CYCLONEDDS_URI": f"file://{folder / 'cyclonedds_loopback.xml'}"}, local=True)


def shell_network(domain: int | None = None, defaults: Changes | None = None) -> Network:
    """What any ROS node would join here. `defaults` are for the variables that are not set."""
    changes = {name: value for name, value in (defaults or {}).items() if not os.environ.get(name)}
    changes |= {} if domain is None else {_DOMAIN: str(domain)}
    if "fastrtps" in (os.environ.get("RMW_IMPLEMENTATION") or "fastrtps"):
        changes |= _profile(without_type_propagation()) | {"SKIP_DEFAULT_XML_FILE": "1"}
    said = os.environ | changes
    narrow = said.get(_LOCALHOST_ONLY) == "1" or (not _is_humble() and said.get(_RANGE) in ("LOCALHOST", "OFF"))
    local = narrow and not (said.get("ROS_STATIC_PEERS") or said.get("ROS_DISCOVERY_SERVER"))
    return Network((shell_domain() or 0) if domain is None else domain, changes, local)


def simulation_network(unsafe: bool = False, domain: int | None = None) -> Network:
    """For a simulated run or a stand-in: loopback, and never domain 0."""
    if unsafe:
        return shell_network(domain)
    if domain == 0:
        raise InputError(f"a real robot may listen on domain 0; choose another --domain, or pass {FLAG}")
    ignored = _users_settings() + [f"{_DOMAIN}=0"] * (domain is None and shell_domain() == 0)
    network = loopback(domain or shell_domain() or DEFAULT_DOMAIN)
    return replace(network, remark=f"it ignores {', '.join(ignored)} without {FLAG}" * bool(ignored))


def robot_network(state_topic: str, unsafe: bool = False) -> Network:
    """For `plant: real`. Only a shell that names a domain leads to a robot, since no `setup.bash` of ROS's does."""
    if unsafe:
        return shell_network()
    domain = shell_domain()
    practice = loopback(domain or DEFAULT_DOMAIN)
    if is_reserved(
        practice.domain, state_topic
    ):  # someone who practises in a real robot's shell must not get that robot
        return replace(practice, remark="a stand-in runs there")
    if domain is None:
        return replace(practice, remark=f"a robot needs its {_DOMAIN} set")
    asked = shell_network(defaults={_LOCALHOST_ONLY: "1"} if _is_humble() else {_RANGE: "LOCALHOST"})
    # In the range LOCALHOST, Fast DDS announces only its other addresses if it has any. Cyclone DDS on `lo`, as in
    # unitree_mujoco, cannot answer those.
    return practice if asked.local and _is_plain_fast_dds(asked) else asked


def _is_ours(setting: str) -> bool:
    return str(resource("config", "dds")) in setting


def _users_settings() -> list[str]:
    return [name for name in _WAYS_OUT if (setting := os.environ.get(name)) and not _is_ours(setting)]


def _is_plain_fast_dds(network: Network) -> bool:
    """Whether `loopback` would drop nothing that the user chose, such as a profile in the working directory."""
    variable = PROFILE_VARIABLES[0]
    if not (profile := network.changes.get(variable)) or _users_settings() or os.environ.get(_RANGE) == "OFF":
        return False
    return _is_ours(os.environ.get(variable) or profile)


def _is_humble() -> bool:
    return os.environ.get("ROS_DISTRO") == "humble"


def _has_library(name: str) -> bool:
    return any(Path(folder, f"lib{name}.so").exists() for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"))


def _profile(path: Path) -> Changes:
    """Fast DDS 2 reads only the older variable, and ROS warns of that one under Fast DDS 3."""
    newer, older = PROFILE_VARIABLES
    return {newer: str(path), older: None if _has_library("fastdds") and not _has_library("fastrtps") else str(path)}
