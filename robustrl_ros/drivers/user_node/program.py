"""The user's command while it runs: its processes, what it printed, and how it ended."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from robustrl_ros.drivers.user_node import reaper
from robustrl_ros.drivers.user_node.domains import domain_of_port

LAST_LINES, LAST_BYTES = 12, 4000  # of its output, in a message
SETTLING = 0.25  # s, after which a program that never rests is not waited for


class Program:
    def __init__(self, command: str, folder: Path) -> None:
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 - until `stop`
        self._reaper = subprocess.Popen(
            [sys.executable, reaper.__file__, command], cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=self._output, start_new_session=True, bufsize=0,
        )  # fmt: skip
        assert self._reaper.stdout
        self._reported = self._reaper.stdout
        os.set_blocking(self._reported.fileno(), False)
        self._status: int | None = None
        self._restless = 0  # times in a row that it has not settled
        self.processes: dict[psutil.Process, str] = {}  # with their commands, as of the last `find_processes`

    def find_processes(self) -> None:
        """This reads the whole process table, so it is not for the middle of an episode."""
        self.processes = {}
        for process in psutil.Process(self._reaper.pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                self.processes[process] = " ".join(process.cmdline())[:200]

    def ending(self) -> str:
        """How it has ended, if it has. A command that leaves its work to the background has not."""
        if self._status is None and (line := self._reported.read(64)):
            self._status = int(line)
        if self._status is None:
            return ""
        if self._status < 0:
            return f"was killed by signal {-self._status} ({signal.strsignal(-self._status)})"
        if self._status == 0 and not any(process.is_running() for process in self.processes):
            self.find_processes()
        return f"exited with status {self._status}" if self._status or not self.processes else ""

    def gone(self) -> list[str]:
        """The commands of those of `processes` that have ended."""
        return [command for process, command in self.processes.items() if not _is_alive(process)]

    def domains(self) -> set[int]:
        """The DDS domains whose ports it has opened."""
        ports = []
        for process in self.processes:
            with contextlib.suppress(psutil.Error):
                ports += [socket.laddr.port for socket in process.net_connections("udp") if socket.laddr]
        return {domain for port in ports if (domain := domain_of_port(port)) is not None}

    def _of_threads(self, file: str) -> Iterator[bytes]:
        for process in self.processes:
            with contextlib.suppress(OSError):
                for thread in os.scandir(f"/proc/{process.pid}/task"):
                    with contextlib.suppress(OSError), open(f"{thread.path}/{file}", "rb", buffering=0) as opened:  # noqa: PTH123 - hot
                        yield opened.read(512)

    def busy(self) -> bool:
        """Whether a thread of it is running, or waits for a core or the disk."""
        return any(stat.rpartition(b")")[2][1:2] in (b"R", b"D") for stat in self._of_threads("stat"))

    def settle(self) -> None:
        """Wait until it has handled what it was sent. One thread may wake another between two looks, so look twice."""
        deadline = time.monotonic() + SETTLING
        while self._restless < 8 and (self.busy() or self.busy()):
            if time.monotonic() > deadline:
                self._restless += 1
                return
            time.sleep(1e-4)
        self._restless *= self._restless >= 8

    def queueing(self) -> tuple[int, int]:
        """How many nanoseconds its threads have waited for a core, and how often they have been given one."""
        counts = [fields for stat in self._of_threads("schedstat") if len(fields := stat.split()) == 3]
        return sum(int(fields[1]) for fields in counts), sum(int(fields[2]) for fields in counts)

    def last_words(self) -> list[str]:
        size = os.fstat(self._output.fileno()).st_size
        text = os.pread(self._output.fileno(), LAST_BYTES, max(size - LAST_BYTES, 0)).decode(errors="replace")
        lines = ["".join(filter(str.isprintable, line)) for line in text.splitlines() if line.strip()]
        return lines[-LAST_LINES:]

    def kill(self) -> None:
        """At once, with no chance to send a last command."""
        self._reaper.terminate()
        for process in self.processes:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def stop(self) -> None:
        """Returns when no process of it is left."""
        with self._output, self._reaper:
            pass


def _is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return False
