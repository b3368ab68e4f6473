"""A run with `plant: real` against a stand-in, with a test as its operator."""

import contextlib
import os
import re
import subprocess
import time

import psutil
import yaml
from conftest import ROBUSTRL
from runs import alive, rows, wait_for

PATIENT = {"watchdog": "1.5 s", "sensor_timeout": "3 s"}  # for a loaded machine
CELL = {"workspace": [[0.2, -0.4, 0], [0.9, 0.4, 0.8]], "table": 0, "max_tool_speed": 1.5, "max_contact_force": 80}


class Operated:
    def __init__(self, folder, robot, scenario, *arguments, out="out", program=None, machine=(), **environment):
        """`scenario` gains the stand-in's namespace, and patient watchdogs unless it has its own."""
        hardware = {"namespace": robot.namespace} | scenario.get("hardware", {})
        keys = {"timeout": 60} | scenario | {"hardware": hardware, "safety": PATIENT | scenario.get("safety", {})}
        self.path, self.out, self.log = folder / f"{out}.yaml", folder / out, folder / f"{out}.log"
        self.path.write_text(yaml.safe_dump(keys))
        self.namespace = f"{robot.namespace}_run"
        command = [ROBUSTRL, "run", self.path, "--plant", "real", "--out", self.out, "--namespace", self.namespace]
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                list(map(str, program(self) if program else [*machine, *command, *arguments])), cwd=folder, text=True,
                stdin=subprocess.PIPE, stdout=log, stderr=log, env=os.environ | environment,
            )  # fmt: skip
        self._read, self.children, self.robot = 0, [], robot
        for thread in psutil.Process(robot.process.pid).threads():  # a real robot is not slowed by this machine's load
            with contextlib.suppress(OSError):
                os.sched_setscheduler(thread.id, os.SCHED_FIFO, os.sched_param(5))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.children += self.process.children(recursive=True)
            self.process.terminate()
        psutil.wait_procs([self.process], timeout=20)
        for each in filter(alive, (*self.children, self.process)):
            each.kill()

    @property
    def text(self):
        return self.log.read_text()

    @property
    def unread(self):
        return self.text[self._read :]

    def expect(self, pattern, timeout=150):
        """The next line that matches."""
        deadline = time.monotonic() + timeout
        while True:
            running, text = alive(self.process), self.text
            if found := re.compile(f"^.*(?:{pattern}).*\n", re.M).search(text, self._read):
                self._read = found.end()
                return found[0]
            assert running and time.monotonic() < deadline, f"no {pattern!r} came after:\n{text[-3000:]}"
            time.sleep(0.02)

    def say(self, word, then=None):
        self._read = self.text.rfind("\n") + 1
        self.process.stdin.write(f"{word}\n")
        self.process.stdin.flush()
        return then and self.expect(then)

    def arm(self):
        self.begin_homing()
        assert "[ready]" in (line := self.expect(r"\[ready\]|\[stopped\]")), line

    def begin_homing(self):
        """As soon as nothing stands in the way. A remote's dead-man button is held from now on."""
        if self.robot.kind != "franka":
            self.robot.order("hold r1")
        wait_for(lambda: "Say " in self.text or not alive(self.process))
        self.children = self.process.children(recursive=True)

        def accepted():
            return "refused" not in self.say("arm", r"\[homing\]|refused arm") or time.sleep(0.3)

        try:
            wait_for(accepted, timeout=60)
        except AssertionError:
            raise AssertionError(self.text[-2000:]) from None

    def node(self, role):
        return next(child for child in self.process.children(recursive=True) if role in child.cmdline()[3:4])

    def finish(self):
        if self.robot.kind.startswith("g1"):
            self.say("hoisted", "Say .*finish")
        self.say("finish")
        return self.wait()

    def wait(self):
        status = self.process.wait(timeout=120)
        assert not any(map(alive, self.children))
        return status

    def rows(self):
        return rows(self.out)
