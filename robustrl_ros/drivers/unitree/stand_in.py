"""The G1's own topics, its remote, and its motion switcher."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, Vector3
from nav_msgs.msg import Odometry
from unitree_api.msg import Request, Response
from unitree_hg.msg import LowCmd, LowState

from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.frame import Signals
from robustrl_ros.core.units import SECOND, parse
from robustrl_ros.drivers.emulator import stamped
from robustrl_ros.drivers.emulator.node import BEST_EFFORT, Outlet, StandIn, whole_number
from robustrl_ros.drivers.emulator.recording import Recording
from robustrl_ros.drivers.unitree.firmware import DAMPING, G1World, Reading
from robustrl_ros.drivers.unitree.hoist import LOWERING
from robustrl_ros.engine.runner import Runner
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.unitree import low_level
from robustrl_ros.messages.unitree.low_level import MOTORS, Remote

MACHINE = 5  # 29 joints, revision 1.0
PRESS = SECOND // 5
CHECK_MODE, SELECT_MODE, RELEASE_MODE = 1001, 1002, 1003
_FIELDS = ("q", "dq", "tau", "kp", "kd")
_IN_LOWSTATE = ("joint_position", "joint_velocity", "orientation", "angular_velocity", "command")
_IN_ODOMETRY = ("orientation", "linear_velocity", "angular_velocity")


def _named(buttons: Sequence[str]) -> set[str]:
    """A chord may be written `l2 b` or `L2+B`."""
    return {choose("button", each, low_level.BUTTONS) for each in " ".join(buttons).replace("+", " ").split()}


class G1StandIn(StandIn):
    world_class, state_topic, usual_rate = G1World, "lowstate", 500.0
    command_topic = "lowcmd"
    startup_orders = ("hoist", "press", "hold", "release", "machine")
    usual_startup = ("hoist down", "wait 2 s")
    world: G1World
    _remote: Remote
    _pressed: frozenset[str]  # the buttons to let go of at `_let_go`
    _let_go: int

    def __init__(self, runner: Runner, recording: Recording, namespace: str, rate: float) -> None:
        super().__init__(runner, recording, namespace, rate)
        self._lowstate = Outlet(self, LowState, self.state_topic, 1, recorded=True, carries=_IN_LOWSTATE)
        self._odometry = Outlet(self, Odometry, "odom", 10, rate=50, recorded=True, carries=_IN_ODOMETRY)
        self._write_odometry = stamped.odometry("odom", "imu")
        self.listen(LowCmd, self.command_topic, BEST_EFFORT, self._hear)
        self.create_subscription(Request, "api/motion_switcher/request", self._switch, 1)
        self._responses = self.create_publisher(Response, "api/motion_switcher/response", 1)
        self._mode, self._own = "", low_level.write_command(MACHINE, kd=DAMPING - 1)
        self._own_publisher: Any = None

    def _hear(self, data: bytes) -> None:
        try:
            command = low_level.read_command(data)
        except Malformed as error:
            self.received(str(error))
            return
        motors = command["motor_cmd"][:MOTORS]
        values = np.array([motors[field] for field in _FIELDS], dtype=float)
        if self._own_publisher and command == low_level.read_command(self._own):
            return
        rejected = self._objection(command, values)
        self.received(rejected, mode=motors["mode"], **dict(zip(_FIELDS, values, strict=True)))
        if not rejected:
            q, (dq, tau, kp, kd) = values[0], values[1:] * (motors["mode"] == 1)
            signals = {"joint_target": q[None], "kp": kp[None], "kd": kd[None]}
            self.world.command(signals, (dq, tau), self.clock())

    def _objection(self, command: np.ndarray, values: np.ndarray) -> str | None:
        if self._mode:
            return "the built-in controller has not been released"
        if command["mode_machine"] != self._state["mode_machine"]:
            return f"mode_machine is {command['mode_machine']}, and the robot's is {self._state['mode_machine']}"
        if command["mode_pr"]:
            return "mode_pr is not 0, and the model has no parallel A and B motors"
        if not np.isfinite(values).all() or values[3:].min() < 0:
            return "a value is not finite, or a gain is negative"
        return None

    def _pack(self, signals: Signals, reading: Reading) -> bytes:
        state, motors, imu = self._state, self._motors, self._state["imu_state"]
        state["tick"] = (reading.time - self.started) // 1_000_000 % 2**32
        motors["q"], motors["dq"] = signals["joint_position"][0], signals["joint_velocity"][0]
        motors["tau_est"], imu["accelerometer"] = reading.torque, reading.acceleration
        w, x, y, z = imu["quaternion"] = signals["orientation"][0].tolist()
        roll = math.atan2(2 * (w * x + y * z), 1 - 2 * (x * x + y * y))
        yaw = math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))
        imu["rpy"] = roll, math.asin(min(max(2 * (w * y - x * z), -1), 1)), yaw
        imu["gyroscope"] = signals["angular_velocity"][0]
        return low_level.write_state(state)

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
        self._mode = name
        self.recording.event("mode", mode=name)
        if name and not self._own_publisher:
            self._own_publisher = self.create_publisher(LowCmd, "lowcmd", 1)
            self.every(0.02, lambda: self._own_publisher.publish(self._own) if self._mode else None)

    def _switch(self, request: Request) -> None:
        response, api = Response(), request.header.identity.api_id
        response.header.identity = request.header.identity
        if api == CHECK_MODE:
            response.data = json.dumps({"form": "0", "name": self._mode})
        elif api == RELEASE_MODE:
            self.select_mode("")
        else:
            try:
                name = json.loads(request.parameter)["name"] if api == SELECT_MODE else None
            except (ValueError, KeyError, TypeError):
                name = None
            if isinstance(name, str) and name:
                self.select_mode(name)
            else:
                response.header.status.code = -1
        if not request.header.policy.noreply:
            self._responses.publish(response)

    def _set_remote(self, **changes: Any) -> None:
        self._remote = self._remote._replace(**changes)
        self._state["wireless_remote"] = self._remote.write()
        if {"l2", "r2"} <= self._remote.buttons:
            self.select_mode("")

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

    def _motor(self, joint: str) -> int:
        robot = self.world.task.robot
        return whole_number(joint, MOTORS - 1) if joint.isdecimal() else list(robot.joints).index(robot.joint(joint))

    def order_reset(self, episode: str = "0") -> None:
        super().order_reset(episode)
        self._state, self._remote = np.zeros((), low_level.STATE), Remote()
        self._motors, self._let_go = self._state["motor_state"][:MOTORS], 0
        self._state["mode_machine"], self._state["imu_state"]["temperature"] = MACHINE, 40
        self._motors["mode"], self._motors["temperature"], self._motors["vol"] = 1, 40, 48
        self._pressed = frozenset()

    def order_controller(self, on_or_off: str) -> None:
        self.select_mode("ai" if choose("setting", on_or_off, ("on", "off")) == "on" else "")

    def order_hoist(self, setting: str) -> None:
        self.world.set_hoist(choose("setting", setting, ("up", "down", "auto", "off")))

    def order_hold(self, *buttons: str) -> None:
        if not buttons:
            raise InputError(f"name one or more of {', '.join(low_level.BUTTONS)}")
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
        self._motors["motorstate"][self._motor(joint)] = whole_number(code, 2**32 - 1)

    def order_heat(self, joint: str, celsius: str) -> None:
        self._motors["temperature"][self._motor(joint)] = whole_number(celsius, 500)

    def order_machine(self, number: str) -> None:
        self._state["mode_machine"] = whole_number(number, 255)

    def status(self) -> dict[str, Any]:
        return super().status() | {"buttons": sorted(self._remote.buttons), "built_in": bool(self._mode)}
