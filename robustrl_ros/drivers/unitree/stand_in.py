"""The topics of a Unitree robot, its remote, and its motion switcher."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from unitree_api.msg import Request, Response

from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import SECOND, parse
from robustrl_ros.drivers.emulator import stamped
from robustrl_ros.drivers.emulator.node import BEST_EFFORT, Outlet, StandIn, whole_number
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.drivers.unitree import services
from robustrl_ros.drivers.unitree.firmware import LowLevelWorld, Reading
from robustrl_ros.drivers.unitree.hoist import LOWERING
from robustrl_ros.engine.runner import Runner
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.unitree.remote import BUTTONS, Remote
from robustrl_ros.messages.unitree.structs import StructCodec
from robustrl_ros.robots.hardware import load_hardware
from robustrl_ros.robots.unitree.settings import UnitreeHardware

PRESS = SECOND // 5
BUILT_IN_PERIOD = 0.02  # s
_FIELDS = ("q", "dq", "tau", "kp", "kd")
_IN_LOWSTATE = ("joint_position", "joint_velocity", "orientation", "angular_velocity", "command")
_IN_ODOMETRY = ("orientation", "linear_velocity", "angular_velocity")


def _named(buttons: Sequence[str]) -> set[str]:
    """A chord may be written `l2 b` or `L2+B`."""
    return {choose("button", each, BUTTONS) for each in " ".join(buttons).replace("+", " ").split()}


class LowLevelStandIn(StandIn):
    state_type: ClassVar[Any]
    command_type: ClassVar[Any]
    state_codec: ClassVar[StructCodec]
    command_codec: ClassVar[StructCodec]
    world_class, state_topic, usual_rate = LowLevelWorld, "lowstate", 500.0
    command_topic = "lowcmd"
    startup_orders: ClassVar[tuple[str, ...]] = ("hoist", "press", "hold", "release")
    usual_startup: ClassVar[tuple[str, ...]] = ("hoist down", "wait 2 s")
    world: LowLevelWorld
    state: np.ndarray  # the next message
    motors: np.ndarray  # all of its slots
    _remote: Remote
    _pressed: frozenset[str]  # the buttons to let go of at `_let_go`
    _let_go: int

    def __init__(self, runner: Runner, recording: Recording, namespace: str, rate: float) -> None:
        assert runner.plan.robot
        hardware = load_hardware(runner.plan.robot, {})
        assert isinstance(hardware, UnitreeHardware)
        self.slots = hardware.slots(runner.plan.robot)
        super().__init__(runner, recording, namespace, rate)
        self._lowstate = Outlet(self, self.state_type, self.state_topic, 1, recorded=True, carries=_IN_LOWSTATE)
        self._odometry = Outlet(self, Odometry, "odom", 10, rate=50, recorded=True, carries=_IN_ODOMETRY)
        self._write_odometry = stamped.odometry("odom", "imu")
        self.listen(self.command_type, self.command_topic, BEST_EFFORT, self._hear)
        self.serve(services.SWITCHER, self._switch)
        self.mode, self._own = "", self.built_in_command()
        self._own_publisher: Any = None

    def fill_in(self) -> None:
        """Set the fields of `state` that only this robot has."""
        raise NotImplementedError

    def fault_codes(self) -> np.ndarray:
        """A view of each slot's."""
        raise NotImplementedError

    def built_in_command(self) -> bytes:
        raise NotImplementedError

    def objection(self, command: np.ndarray) -> str | None:
        """Why this robot would ignore it."""
        raise NotImplementedError

    def motor_law(self, values: np.ndarray) -> np.ndarray:
        """What a command's `_FIELDS` mean to the motors."""
        return values

    def buttons_changed(self, buttons: frozenset[str]) -> None:
        """The robot's own chords act here."""

    def _hear(self, data: bytes) -> None:
        try:
            command = self.command_codec.read(data)
        except Malformed as error:
            self.received(str(error))
            return
        motors = command["motor_cmd"].take(self.slots)
        values = np.array([motors[field] for field in _FIELDS], dtype=float)
        if self._own_publisher and command == self.command_codec.read(self._own):
            return
        rejected = "the built-in controller has not been released" if self.mode else self.objection(command)
        if not rejected and (not np.isfinite(values).all() or values[3:].min() < 0):
            rejected = "a value is not finite, or a gain is negative"
        self.received(rejected, mode=motors["mode"], **dict(zip(_FIELDS, values, strict=True)))
        if not rejected:
            values = self.motor_law(values)
            q, (dq, tau, kp, kd) = values[0], values[1:] * (motors["mode"] == 1)
            signals = {"joint_target": q[None], "kp": kp[None], "kd": kd[None]}
            self.world.command(signals, (dq, tau), self.clock())

    def _pack(self, signals: Signals, reading: Reading) -> bytes:
        state, motors, imu, slots = self.state, self.motors, self.state["imu_state"], self.slots
        state["tick"] = (reading.time - self.started) // 1_000_000 % 2**32
        motors["q"][slots], motors["dq"][slots] = signals["joint_position"][0], signals["joint_velocity"][0]
        motors["tau_est"][slots], imu["accelerometer"] = reading.torque, reading.acceleration
        w, x, y, z = imu["quaternion"] = signals["orientation"][0].tolist()
        roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        imu["rpy"] = roll, math.asin(min(max(2 * (w * y - x * z), -1), 1)), yaw
        imu["gyroscope"] = signals["angular_velocity"][0]
        return self.state_codec.write(state)

    def publish(self, signals: Signals, reading: Reading, sent: int) -> None:
        if self._pressed and self.clock() > self._let_go:
            self._set_remote(buttons=self._remote.buttons - self._pressed)
            self._pressed = frozenset()
        if self._lowstate.wants(sent):
            data = self._pack(signals, reading)
            self._lowstate.send(data[:-1] + bytes([data[-1] ^ 1]) if self.faults["corrupt"] else data)
            self._let_go = min(self._let_go, self.clock() + PRESS)
        if self._odometry.wants(sent, reading.time):
            numbers = np.concatenate([reading.position, *(signals[name][0] for name in _IN_ODOMETRY)])
            self._odometry.send(self._write_odometry(numbers, self.recording.epoch + reading.time))

    def record_truth(self, signals: Signals, reading: Reading) -> None:
        self._lowstate.record_truth(self._pack(signals, reading), reading.time)

    def select_mode(self, name: str) -> None:
        """The maker's controller is stood in for by its traffic on `lowcmd`, and by deafness to anyone else's."""
        self.mode = name
        self.recording.event("mode", mode=name)
        if name and not self._own_publisher:
            self._own_publisher = self.create_publisher(self.command_type, self.command_topic, 1)
            self.every(BUILT_IN_PERIOD, lambda: self.run_built_in() if self.mode else None)

    def run_built_in(self) -> None:
        self._own_publisher.publish(self._own)

    def serve(self, topic: str, answer: Callable[[Request], str | None]) -> None:
        """`answer` gives the response's data, or None to refuse."""
        responses = self.create_publisher(Response, f"{topic}/response", 1)

        def respond(request: Request) -> None:
            response, data = Response(), answer(request)
            response.header.identity, response.header.status.code = request.header.identity, -(data is None)
            response.data = data or ""
            if not request.header.policy.noreply:
                responses.publish(response)

        self.create_subscription(Request, f"{topic}/request", respond, 1)

    def _switch(self, request: Request) -> str | None:
        if (api := request.header.identity.api_id) == services.CHECK_MODE:
            return json.dumps({"form": "0", "name": self.mode})
        try:
            name = json.loads(request.parameter)["name"] if api == services.SELECT_MODE else ""
        except (ValueError, KeyError, TypeError):
            return None
        if not isinstance(name, str) or not (name or api == services.RELEASE_MODE):
            return None
        self.select_mode(name)
        return ""

    def _set_remote(self, **changes: Any) -> None:
        self._remote = self._remote._replace(**changes)
        self.state["wireless_remote"] = self._remote.write()
        self.buttons_changed(self._remote.buttons)

    def completed_startup(self, orders: list[tuple[int, str]], end: int) -> list[tuple[int, str]]:
        """The episode begins as the hoist lets go."""
        hoists = [order for _, order in orders if order.startswith("hoist")]
        if "hoist auto" in hoists or "hoist off" in {*hoists[:-1], *(order for _, order in orders[:-1])}:
            raise InputError("the hoist lets go after the last step, so leave out `hoist auto` and `hoist off`")
        orders, hoists = ([each for each in orders if each[1] != "hoist off"], [h for h in hoists if h != "hoist off"])
        if hoists[-1:] != ["hoist down"]:
            raise InputError("the robot would fall from its hoist; add `hoist down`, and `wait 1 s` after it")
        lowered = max(due for due, order in orders if order == "hoist down") + round(LOWERING * SECOND)
        return [*orders, (max(end, lowered), "hoist off")]

    def offer_steering(self, full_stick: Sequence[float] | None) -> None:
        self._full_stick, self._velocity = full_stick, Outlet(self, Twist, "cmd_vel", 1, carries=["command"])

    def steer(self, command: np.ndarray) -> None:
        """As unitree_rl_gym reads the sticks: forward is ly, left is -lx, and the yaw rate is -rx."""
        forward, left, turn = command.tolist()
        if self._velocity.read:
            self._velocity.publisher.publish(Twist(linear=Vector3(x=forward, y=left), angular=Vector3(z=turn)))
        sticks = command / (self._full_stick or 1.0) * [1, -1, -1]
        if np.abs(sticks).max() > 1 and not self._velocity.read:
            raise InputError(
                f"the command {[forward, left, turn]} is past a full stick", "policy_options", "full_stick"
            )
        self._set_remote(**dict(zip(("ly", "lx", "rx"), np.clip(sticks, -1, 1).tolist(), strict=True)))

    def steering_assumptions(self) -> list[str]:
        said = (
            "The node takes a full stick for 1 m/s forward, 1 m/s sideways and 1 rad/s (`policy_options.full_stick`)."
        )
        return [] if self._full_stick or self._velocity.read else [said]

    def _slot(self, joint: str) -> int:
        robot = self.world.task.robot
        if not joint.isdecimal():
            return int(self.slots[list(robot.joints).index(robot.joint(joint))])
        if (slot := whole_number(joint, int(self.slots[-1]))) not in self.slots:
            raise InputError(f"the {robot.name} has no motor {slot}")
        return slot

    def order_reset(self, episode: str = "0") -> None:
        super().order_reset(episode)
        self.state, self._remote = np.zeros((), self.state_codec.dtype), Remote()
        self.motors, self._let_go, self._pressed = self.state["motor_state"], 0, frozenset()
        self.motors["mode"][self.slots] = 1
        self.motors["temperature"][self.slots] = self.state["imu_state"]["temperature"] = 40
        self.fill_in()

    def order_controller(self, on_or_off: str) -> None:
        self.select_mode("ai" if choose("setting", on_or_off, ("on", "off")) == "on" else "")

    def order_hoist(self, setting: str) -> None:
        self.world.set_hoist(choose("setting", setting, ("up", "down", "auto", "off")))

    def order_hold(self, *buttons: str) -> None:
        if not buttons:
            raise InputError(f"name one or more of {', '.join(BUTTONS)}")
        self._set_remote(buttons=self._remote.buttons | _named(buttons))

    def order_press(self, *buttons: str) -> None:
        """They stay down for `PRESS` from the first state that shows them."""
        self.order_hold(*buttons)
        self._pressed, self._let_go = self._pressed | _named(buttons), 2**63

    def order_release(self, *buttons: str) -> None:
        """These, or all."""
        named = _named(buttons)
        self._set_remote(buttons=self._remote.buttons - named if named else frozenset())

    def order_sticks(self, lx: str, ly: str, rx: str, ry: str) -> None:
        sticks = {name: parse(typed).value for name, typed in zip(Remote._fields[1:], (lx, ly, rx, ry), strict=True)}
        if max(map(abs, sticks.values())) > 1:
            raise InputError("a stick runs from -1 to 1")
        self._set_remote(**sticks)

    def order_fault(self, joint: str, code: str) -> None:
        self.fault_codes()[self._slot(joint)] = whole_number(code, 2**32 - 1)

    def order_heat(self, joint: str, celsius: str) -> None:
        temperatures = self.motors["temperature"]
        temperatures[self._slot(joint)] = whole_number(celsius, min(500, np.iinfo(temperatures.dtype).max))

    def status(self) -> dict[str, Any]:
        return super().status() | {"buttons": sorted(self._remote.buttons), "built_in": bool(self.mode)}
