"""What the nodes of one process share: whether it has ended, and how."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path

from robustrl_ros.core.errors import DONE, FAILED


class Process:
    def __init__(self, roles: Sequence[str]) -> None:
        self._active, self.roles = set(roles), roles
        self.busy: tuple[str, float] | None = None  # the node whose callback is running, and since when
        self.outcome, self.reason, self.code, self.ended = "done", "", DONE, False
        self.failure_file: Path | None = None  # of a managed run

    def finish(self, role: str) -> None:
        self._active.discard(role)
        if not self._active:
            self.end("done", DONE)

    def fail(self, reason: str, own: bool) -> None:
        """The first reason that any process of a managed run gives is left for whoever started it."""
        if self.ended:
            return
        self.end("failed", FAILED)
        self.reason = reason
        if self.failure_file:
            with contextlib.suppress(OSError), self.failure_file.open("x", encoding="utf-8") as file:
                file.write(reason)
        elif own:
            print(f"error: {reason}", file=sys.stderr, flush=True)

    def end(self, outcome: str, code: int) -> None:
        if not self.ended:
            self.ended, self.outcome, self.code = True, outcome, code
