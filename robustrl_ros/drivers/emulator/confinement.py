"""A stand-in uses a robot's own topic names, and in a lab the environment points those at the robot."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from robustrl_ros.core.errors import InputError
from robustrl_ros.nodes.isolation import DEFAULT_DOMAIN

FLAG = "--unsafe-network"
_CYCLONE = "rmw_cyclonedds_cpp"
_WAYS_OUT = (
    "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_SUPER_CLIENT", "ROS2_EASY_MODE", "CYCLONEDDS_URI",
    "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE", "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS", "RMW_FASTRTPS_USE_QOS_FROM_XML",
)  # fmt: skip


def confine(environment: Mapping[str, str], domain: int | None, unsafe: bool) -> dict[str, str | None]:
    """The variables to set, or with None to remove, before ROS starts."""
    if unsafe:
        return {} if domain is None else {"ROS_DOMAIN_ID": str(domain)}
    if domain == 0:
        raise InputError(f"a real G1 listens on domain 0; choose another --domain, or pass {FLAG}")
    inherited = environment.get("ROS_DOMAIN_ID", "").strip()
    if domain is None:
        domain = int(inherited) if inherited.isdecimal() and 0 < int(inherited) <= 232 else DEFAULT_DOMAIN
    # Only these two are known to keep to loopback when asked.
    cyclone = environment.get("RMW_IMPLEMENTATION") == _CYCLONE and any(
        Path(folder, f"lib{_CYCLONE}.so").exists()
        for folder in environment.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    )
    return {
        **dict.fromkeys(_WAYS_OUT),
        "ROS_DOMAIN_ID": str(domain),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOCALHOST_ONLY": "1" if environment.get("ROS_DISTRO") == "humble" else None,  # later ones deprecate it
        "RMW_IMPLEMENTATION": _CYCLONE if cyclone else "rmw_fastrtps_cpp",
        "SKIP_DEFAULT_XML_FILE": "1",  # Fast DDS would read DEFAULT_FASTDDS_PROFILES.xml in the working directory
    }


def as_shell(changes: Mapping[str, str | None]) -> str:
    return "\n".join(f"unset {name}" if value is None else f"export {name}={value}" for name, value in changes.items())


def put_in_force(changes: Mapping[str, str | None]) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
