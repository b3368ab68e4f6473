"""`robustrl emulate` in a process of its own, taking orders from a test."""

import itertools
import json
import os
import select
import subprocess
import time

from conftest import ROBUSTRL

_numbers = itertools.count()


class Emulator:
    def __init__(self, robot, folder, *arguments, namespace=None, machine=(), **environment):
        number, self.kind = next(_numbers), robot
        self.namespace = f"/robot_{os.getpid()}_{number}" if namespace is None else namespace
        self.out, self.log = folder / f"emulated_{number}", folder / f"emulated_{number}.log"
        command = [ROBUSTRL, "emulate", robot, *arguments, "--out", self.out, "--namespace", self.namespace or "/"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, [*machine, *command])), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
                text=True, env=os.environ | environment,
            )  # fmt: skip
        self._events, self._read = [], 0

    def __enter__(self):
        try:
            self.order("status", timeout=600)  # it may have to build its message packages
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(timeout=30)
        finally:
            self.process.kill()

    def answer(self, line, timeout=60):
        self.process.stdin.write(line + "\n")
        self.process.stdin.flush()
        assert select.select([self.process.stdout], [], [], timeout)[0], f"no answer to {line}: {self.log.read_text()}"
        return self.process.stdout.readline()

    def order(self, line, timeout=60):
        """The status once it has obeyed."""
        answer = self.answer(line, timeout)
        assert answer.startswith("ok "), answer or self.log.read_text()
        return json.loads(answer[3:])

    def until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not condition(status := self.order("status")):  # an answer takes 20 ms, which paces this
            assert time.monotonic() < deadline, f"gave up waiting at {status}"
        return status

    def forget_events(self):
        self.events()
        self._events.clear()

    def events(self, kind=None, since=0):
        """`since` is on the scale of `time.monotonic_ns`."""
        with (self.out / "events.jsonl").open("rb") as file:
            file.seek(self._read)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._read += len(whole + newline)
        self._events += map(json.loads, whole.splitlines())
        return [event for event in self._events if kind in (None, event["event"]) and event["time"] >= since]
