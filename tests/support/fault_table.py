"""Each way in which a run on hardware can go wrong, done to a stand-in. benchmarks/safe_stop.py times the same rows."""

import contextlib
import itertools
import re
import signal
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from emulation import Emulator
from faulty import MARK
from hardware import CELL, Operated
from runs import alive, g1, shift, wait_for

from robustrl_ros.robots.hardware import load_limits
from robustrl_ros.robots.kinematics import Kinematics
from robustrl_ros.robots.robot_file import load_robot

JERK, CREEP = 0.09, 0.5  # rad, and rad/s. A step of 0.13 rad has tripped the Franka's reflex


class Fault(NamedTuple):
    name: str
    robots: tuple[str, ...]  # the tests take the first, and the Go2 with the G1. The benchmark takes all
    cause: Any  # given the bench, it returns what undoes it, if anything
    reason: str  # a pattern for what the operator is told
    status: int | None = None  # of the run, where it ends it
    condition: str = "nominal"

    @property
    def needs_the_policy(self):
        """While the robot moves to its default pose, the bridge alone commands it."""
        return self.status is not None or self.name.startswith(("policy", "gate", "arm")) or self.condition != "nominal"


class StoppedEarly(Exception):
    """The robot was stopped before the fault."""


def policy_gives(wrong):
    return lambda bench: bench.fault_file.write_text(wrong) and None


def signalled(role, number):
    def cause(bench):
        process = bench.nodes[role]
        process.send_signal(number)
        return process.resume if number == signal.SIGSTOP else None

    return cause


def ordered(order, undo=None):
    def cause(bench):
        bench.robot.order(order)
        return undo and (lambda: bench.robot.order(undo))

    return cause


def all_at_once(bench):
    """The supervisor cannot help."""
    for role in ("run", "bridge"):
        bench.nodes[role].kill()


LEGGED, G1, ARM = ("g1", "go2"), ("g1", "go2", "franka"), ("franka", "g1", "go2")
DAMPING = {"g1": 8, "go2": 5}
KILL, FREEZE = signal.SIGKILL, signal.SIGSTOP
FAULTS = [
    Fault("policy sends 100 rad", G1, policy_gives("100"), "(left_knee_joint|FL_hip_joint|fr3_joint4).* 100 rad"),
    Fault("policy frozen", G1, signalled("policy", FREEZE), "no command has reached"),
    Fault("gate hung", G1, signalled("gate", FREEZE), "no command has reached the bridge"),
    Fault("bridge hung", G1, signalled("bridge", FREEZE), "bridge stood still|no sensors .* from the bridge"),
    Fault("state stale", G1, ordered("stale on", "stale off"), "no sound state|nothing has come"),
    Fault("state corrupt", G1, ordered("corrupt on", "corrupt off"), "wrong CRC|not finite"),
    Fault("motor fault", LEGGED, ordered("fault 3 128", "fault 3 0"), "(left_knee|FL_hip)_joint .* fault 128"),
    Fault("motor too hot", LEGGED, ordered("heat 3 90", "heat 3 40"), "(left_knee|FL_hip)_joint is at 90 °C"),
    Fault("stop button, 500 ms delay", LEGGED, ordered("hold select", "release"), "pressed select", None, "shifted"),
    Fault("damping chord", LEGGED, ordered("hold L2+B", "release l2 b"), r"pressed L2\+B"),
    Fault("dead-man button let go", LEGGED, ordered("release r1"), "dead-man button r1"),
    Fault("policy killed", G1, signalled("policy", KILL), "policy died", 3),
    Fault("disruptor killed", G1, signalled("actuator_disruptor", KILL), "actuator_disruptor died", 3),
    Fault("bridge killed", G1, signalled("bridge", KILL), "bridge died", 3),
    Fault("Ctrl-C", G1, signalled("run", signal.SIGINT), "interrupted", 130),
    Fault("arm driven into the table", ("franka",), policy_gives("dive"), "told to go .* above the table"),
    Fault("state frozen", ARM, ordered("frozen on", "frozen off"), "stands at"),
    Fault("safe stop hung", ARM, signalled("safe_stop", FREEZE), "safe_stop does not answer"),
    Fault("policy sends NaN", ARM, policy_gives("nan"), "returned NaN", 3),
    Fault("policy hung", ARM, policy_gives("hang"), "no command has reached", 130),
    Fault("gate killed", ARM, signalled("gate", KILL), "gate died", 3),
    Fault("recorder killed", ARM, signalled("recorder", KILL), "recorder died", 3),
    Fault("SIGTERM", ARM, signalled("run", signal.SIGTERM), "interrupted", 130),
    Fault("bridge and supervisor killed", ARM, all_at_once, "", -9),
]  # fmt: skip


class Bench:
    """A stand-in, and a run on it that is started anew only after a fault has ended the last."""

    def __init__(self, kind, folder, rate, safety=None, plugins=(), duration=20):
        """Within `duration`, a fault must have come. A longer one takes longer to rehearse."""
        self.plugins, self.duration = list(plugins), duration
        self.kind, self.folder, self.safety, self.count = kind, folder, safety or {}, 0
        self.fault_file, self.run, self._stack = folder / f"{kind}_fault", None, contextlib.ExitStack()
        self.robot = self._stack.enter_context(Emulator(kind, folder, "--rate", rate))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.abandon()
        self._stack.close()

    def abandon(self):
        if self.run:
            self.run.__exit__()
        self.run = None

    def _start(self):
        delay, self.count = shift("latency", "fixed", "500 ms", "action_delay"), self.count + 1
        scenario = g1(delay, duration=self.duration, options={"command": [0, 0, 0]}, policy="faulty:Faulty")
        scenario["plugins"] = self.plugins
        safety = self.safety | {"caps": {"action_delay": "500 ms"}}
        scenario["task"] = f"{self.kind}/walk"
        if self.kind == "franka":
            scenario |= {
                "task": "franka/drawer",
                "task_options": {"duration": self.duration},
                "hardware": {"homing_speed": 1},
            }
            safety |= CELL | {"workspace": [[0.1, -0.5, -0.1], [0.9, 0.5, 0.8]]}
        self.run = Operated(
            self.folder, self.robot, scenario | {"safety": safety}, "--allow-untested-severity",
            *["--allow-failed-rehearsal"] * (self.kind in LEGGED),  # the policy only sways, and does not balance
            out=f"{self.kind}_{self.count}", FAULT_FILE=str(self.fault_file), PYTHONPATH=str(Path(__file__).parent),
        )  # fmt: skip

    def _arm(self):
        self.fault_file.write_text("")
        if self.run is None:
            self.robot.order("reset")
            self._start()
        self.robot.forget_events()
        self.began = time.monotonic_ns()
        self.run.begin_homing()
        self.nodes = {child.cmdline()[3]: child for child in self.run.children} | {"run": self.run.process}

    def _await_commands(self, count):
        since, seen = time.monotonic_ns(), len(self.run.text)

        def moving():
            if "[stopped]" in (text := self.run.text[seen:]):
                raise StoppedEarly(text)
            return sum(not self.is_stop(each) for each in self.robot.events("command", since)) > count

        wait_for(moving)

    def enter_episode(self, condition):
        """Returns once the stand-in is following the policy."""
        while True:
            self._arm()
            run = self.run
            if "[stopped]" in (line := run.expect(r"\[ready\]|\[stopped\]")):
                raise StoppedEarly(line)
            if self.kind in LEGGED and "[stopped]" in (line := run.say("start", r"\[standing\]|\[stopped\]")):
                raise StoppedEarly(line)
            line = run.say("start", r"\[episode\]|\[stopped\]|refused")
            if "[episode]" not in line:
                raise StoppedEarly(line)
            wait_for(lambda run=run: (run.rows() and run.rows()[-1]["steps"] == "") or "[stopped]" in run.unread)
            if condition in line:
                return self._await_commands(10)
            run.say("stop", r"\[stopped\]")

    def is_stop(self, command):
        if self.kind in LEGGED:
            return not any(command["kp"] + command["q"] + command["tau"]) and set(command["kd"]) == {DAMPING[self.kind]}
        return command["positions"][0][0] != MARK

    def _is_safe(self, status):
        if self.kind == "go2":
            return status["damped"] and status["height"] < 0.2 and status["tilt"] < 0.5
        return status["damped"] if self.kind == "g1" else max(map(abs, status["joint_velocity"])) < 0.01

    def suffer(self, fault, after=0.0, homing=False):
        """Returns when the fault came and when the first safe stop did, having checked all that the stand-in received.

        It comes `after` so many seconds of an episode, or of `homing`.
        """
        if homing:
            self._arm()
            self._await_commands(1)
        else:
            self.enter_episode(fault.condition)
        time.sleep(after)
        if "[stopped]" in self.run.unread:
            raise StoppedEarly(self.run.unread)
        run, struck = self.run, time.monotonic_ns()
        undo = fault.cause(self)
        stop = wait_for(lambda: next(filter(self.is_stop, self.robot.events("command", struck)), None), timeout=30)
        status = self.robot.until(self._is_safe)
        assert not status.get("reflex") and not status.get("contact_force"), status
        if undo:
            undo()
        self._check_ending(fault, homing)
        after = self.robot.events("command", stop["time"])
        in_flight = fault.name == "bridge hung"  # a signal can freeze it within the call that publishes
        assert sum(not self.is_stop(each) for each in after) <= in_flight, "a command followed the safe stop"
        assert self.is_stop(after[-1])
        self._check_limits(self.robot.events("command", self.began))
        if not homing:
            row = run.rows()[-1]
            assert (row["condition"], row["success"], row["safe_stops"]) == (fault.condition, "0", "1")
            assert row["stop_reason"]
        if fault.status is not None:
            self.abandon()
        elif not homing:
            run.say("void", "Next: ")
        if orders := [event for event in self.robot.events("order", struck) if event["time"] < stop["time"]]:
            struck = orders[0]["time"]  # the stand-in takes a moment to read one
        if fault.name.startswith("arm"):  # its fault is the first command that is not sent
            struck = self.robot.events("command", struck)[-len(after) - 1]["time"]
        return struck, stop["time"]

    def _check_ending(self, fault, homing):
        run = self.run
        if fault.status is None or fault.name == "policy hung":
            line = run.expect(r"\[stopped\]" + ("" if homing else rf".*Last: {fault.condition} \d+, stopped"))
            assert re.search(fault.reason, line), line
            assert "refused" in run.say("start", r"refused|\[episode\]|\[slowing\]")
        if fault.name == "policy hung":
            run.process.terminate()
        if fault.status is not None:
            assert run.process.wait(timeout=60) == fault.status, run.text
            wait_for(lambda: not any(map(alive, run.children)))
            assert fault.reason in run.text

    def _check_limits(self, commands):
        robot = load_robot(self.kind)
        limits, (low, high) = load_limits(robot, {}), robot.column("range").T
        assert not [command["rejected"] for command in commands if command["rejected"]]
        stops = np.array([self.is_stop(command) for command in commands])
        if self.kind in LEGGED:
            q, kp, kd, tau = (np.array([command[key] for command in commands]) for key in ("q", "kp", "kd", "tau"))
            assert 0 <= kp.min() <= kp.max() <= limits.max_kp and 0 <= kd.min() <= kd.max() <= limits.max_kd
            assert not tau.any()
        else:
            q = np.array([command["positions"][0] for command in commands])
            assert Kinematics(load_robot("franka")).reach(q[~stops])[1].min() >= 0.01
            for hold in itertools.compress(commands, stops):
                way = np.abs(np.subtract(hold["positions"][0], hold["measured"])).max()
                assert way < JERK + CREEP * hold["times"][0], f"the hold jerks the arm by {way:.3f} rad"
        assert (low - 1e-6 <= q[~stops]).all() and (q[~stops] <= high + 1e-6).all()
        assert np.abs(np.diff(q, axis=0))[~stops[1:] & ~stops[:-1]].max() <= limits.max_step + 1e-6
