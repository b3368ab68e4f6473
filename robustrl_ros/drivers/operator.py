"""How the operator is heard: a word on a line of standard input, or on a socket that only this machine can reach."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import sys
import time
from collections.abc import Callable, Sequence

from robustrl_ros.core.errors import InputError, RunError, choose
from robustrl_ros.nodes.isolation import local_address
from robustrl_ros.robots.hardware import WORDS

LONGEST_LINE = 200
LONGEST_TEXT = 2000
OBEYED = b"ok"


def say(text: str) -> None:
    """A terminal that is paused or gone must not hold the bridge up."""
    with contextlib.suppress(OSError):
        if select.select([], [sys.stderr], [], 0)[1]:
            os.write(sys.stderr.fileno(), f"{text[:LONGEST_TEXT]}\n".encode())


def _address(domain: int, namespace: str) -> str:
    return local_address(domain, f"operator of /{namespace.strip('/')}")


def connect(domains: Sequence[int], namespace: str) -> socket.socket | None:
    """To the bridge of the run in this namespace, on the first of `domains` that has one."""
    line = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    line.bind("")  # a name of its own, for the answer
    for domain in domains:
        with contextlib.suppress(ConnectionRefusedError):
            line.connect(_address(domain, namespace))
            return line
    line.close()
    return None


def tell(domains: Sequence[int], namespace: str, word: str, wait: float) -> None:
    """Say a word from another process. Raises `RunError` unless it is obeyed."""
    deadline = time.monotonic() + wait
    while (line := connect(domains, namespace)) is None:
        if time.monotonic() > deadline:
            where = f"in {namespace}, on ROS domain {' or '.join(map(str, domains))}"
            raise RunError(f"this machine has no run on hardware {where}")
        time.sleep(0.05)
    with line:
        line.settimeout(max(wait, 5))
        try:
            line.send(word.encode())
            line.recv(1)  # that it was heard
            answer = line.recv(4 * LONGEST_TEXT)
        except OSError:
            raise RunError("the bridge did not answer") from None
    if answer != OBEYED:
        raise RunError(f"refused: {answer.decode()}")


class Operator:
    def __init__(self, domain: int, namespace: str, obey: Callable[[str], str]) -> None:
        """`obey` returns why it refuses a word, or nothing."""
        self._obey, self._typed, self._open = obey, b"", sys.stdin is not None
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind(_address(domain, namespace))

    def hear(self, typed: str) -> str:
        try:
            refusal = self._obey(choose("word", typed, WORDS))
        except InputError as error:
            refusal = str(error)
        if refusal:
            say(f"refused {typed[:20]}: {refusal}")
        return refusal

    def listen(self) -> None:
        """Words are never kept for later: one that comes at the wrong moment is refused."""
        self._listen_to_socket()
        self._listen_to_terminal()

    def _listen_to_socket(self) -> None:
        with contextlib.suppress(OSError):
            word, sender = self._socket.recvfrom(LONGEST_LINE)
            if sender:
                self._socket.sendto(b"", sender)  # this fails if the sender has given up, and the word is dropped
                refusal = self.hear(word.decode(errors="replace"))
                self._socket.sendto(refusal[:LONGEST_TEXT].encode() or OBEYED, sender)

    def _listen_to_terminal(self) -> None:
        try:
            if not self._open or not select.select([sys.stdin], [], [], 0)[0]:
                return
            typed = os.read(sys.stdin.fileno(), LONGEST_LINE)
        except OSError:
            typed = b""
        self._open = bool(typed)
        *lines, rest = (self._typed + typed).split(b"\n")
        self._typed = rest[-LONGEST_LINE:]
        for line in filter(None, (line.decode(errors="replace").strip() for line in lines)):
            self.hear(line)
