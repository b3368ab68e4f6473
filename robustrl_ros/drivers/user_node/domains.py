"""A DDS domain that nothing else on this machine uses, since a robot's driver on it would obey the node."""

from __future__ import annotations

import functools
import socket
from pathlib import Path

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.nodes.isolation import reserve
from robustrl_ros.nodes.network import DEFAULT_DOMAIN, MAX_DOMAIN

_FIRST_PORT, _PORTS = 7400, 250  # of domain 0; and of each domain, by the RTPS standard
_USED = {0, 1, *range(10, 74)}  # among a domain's: two for multicast, then two for each of its first 32 participants
_EPHEMERAL = range(102, 215)  # Linux lends these domains' ports to any program
_CANDIDATES = (*range(_EPHEMERAL.stop, MAX_DOMAIN + 1), *range(_EPHEMERAL.start - 1, DEFAULT_DOMAIN, -1))
_NAME = "the domain of a user's node"
_held: list[socket.socket] = []


def domain_of_port(port: int) -> int | None:
    domain, offset = divmod(port - _FIRST_PORT, _PORTS)
    return domain if 0 <= domain <= MAX_DOMAIN and domain not in _EPHEMERAL and offset in _USED else None


def _in_use() -> set[int | None]:
    sockets = Path("/proc/net/udp").read_text().splitlines()[1:]
    return {domain_of_port(int(line.split()[1].partition(":")[2], 16)) for line in sockets}


@functools.cache
def own_domain(stated: int | None) -> int:
    """This process holds it until it ends, so that RViz can stay on it."""
    taken = _in_use()
    for domain in [stated] if stated else (each for each in _CANDIDATES if each not in taken):
        if held := reserve(domain, _NAME):
            _held.append(held)
            return domain
    if stated:
        raise InputError(f"another run's node is on domain {stated}", "policy_options", "domain")
    raise RunError("every DDS domain of this machine is in use; lower --workers")
