"""Keeping a run apart from the others on this machine, and tidy."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import gc
import hashlib
import itertools
import os
import re
import socket
import time
from pathlib import Path

from robustrl_ros.core.errors import InputError

DEFAULT_NAMESPACE = "/robustrl"
# What stops the robot outranks what may run away. All are below ros2_control's loop, at 50.
PRIORITIES = {"safe_stop": 30, "bridge": 20, "gate": 20, "recorder": 2}


def local_address(domain: int, name: str) -> str:
    """Of an abstract socket, which dies with its process, and which no other machine can reach."""
    return f"\0robustrl_ros/{domain}/{hashlib.sha256(name.encode()).hexdigest()}"


def reserve(domain: int, name: str) -> socket.socket | None:
    """Hold a name until the socket is closed. None if another process holds it."""
    held = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        held.bind(local_address(domain, name))
    except OSError:
        held.close()
        return None
    return held


def is_reserved(domain: int, name: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(local_address(domain, name)) == 0


class Reservation:
    """A namespace, and `/clock` if it is free."""

    def __init__(self, domain: int, namespace: str | None) -> None:
        self._domain = domain
        self._sockets: list[socket.socket] = []
        if namespace is None:
            candidates = (DEFAULT_NAMESPACE + (f"_{n}" if n > 1 else "") for n in itertools.count(1))
            self.namespace = next(filter(self._take, candidates))
        else:
            self.namespace = "/" + namespace.strip("/")
            if not re.fullmatch(r"(/[A-Za-z_]\w*)+", self.namespace, re.ASCII) or len(namespace) > 100:
                raise InputError(f"a namespace is made of letters, digits, _ and /, unlike {namespace!r}")
            if not self._take(self.namespace):
                raise InputError(f"another run is using the namespace {self.namespace}")
        self.clock = "/clock" if self._take("/clock") else f"{self.namespace}/clock"

    def _take(self, name: str) -> bool:
        if held := reserve(self._domain, name):
            self._sockets.append(held)
        return held is not None

    def release(self) -> None:
        for held in self._sockets:
            held.close()


def hurry(role: str) -> None:
    """Ready this process for hardware. Only a user whose `rtprio` limit allows it gets real-time scheduling."""
    gc.freeze()  # a full collection of all that is imported takes longer than a watchdog waits
    ctypes.CDLL(None).mlockall(1 | 4)  # MCL_CURRENT | MCL_ONFAULT: what is in memory stays there, if the user may ask
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):
            os.sched_setscheduler(int(thread.name), os.SCHED_FIFO, os.sched_param(PRIORITIES.get(role, 10)))


def sweep_shared_memory(since: float) -> None:
    """Remove the Fast DDS segments that killed nodes left: ours, made after `since`, and mapped by no process."""
    shared, found = Path("/dev/shm"), []
    for segment in shared.glob("fast[dr][dt]*"):
        with contextlib.suppress(OSError):
            made = segment.stat()
            settled = since <= made.st_mtime < time.time() - 0.2  # another run's newest may not be mapped yet
            if settled and made.st_uid == os.getuid() and not segment.name.endswith(("_el", "_sl")):
                found.append(segment)
    for maps in Path("/proc").glob("[0-9]*/maps") if found else ():
        with contextlib.suppress(OSError):
            mapped = maps.read_bytes()
            found = [segment for segment in found if bytes(segment) not in mapped]
    for name in (segment.name for segment in found if not _is_locked(segment)):
        for leftover in (name, f"{name}_el", f"{name}_sl", f"sem.{name}_mutex"):
            (shared / leftover).unlink(missing_ok=True)


def _is_locked(segment: Path) -> bool:
    """Its owner holds a lock beside it. That shows even from a container, whose processes we cannot see."""
    try:
        for lock in segment.parent.glob(f"{segment.name}_[es]l"):
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return True
    return False
