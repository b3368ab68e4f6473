"""The stand-ins, spoken to as a team's own stack would: by the makers' message classes, over DDS."""

import json
import math
import os
import re
import signal
import time

import numpy as np
import pytest
from builtin_interfaces.msg import Duration
from diagnostic_msgs.msg import DiagnosticArray
from emulation import Emulator
from geometry_msgs.msg import PoseStamped, WrenchStamped
from lifecycle_msgs.msg import State
from peers import Peer
from rclpy.action import ActionClient, ActionServer
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from runs import shift
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from transforms import in_root, matrix_of, read_tf

from robustrl_ros.core.errors import RunError
from robustrl_ros.drivers import interfaces
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory, nanoseconds_of, objection
from robustrl_ros.drivers.joint_trajectory.execution import Goal, Tolerances
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.unitree import unitree_hg
from robustrl_ros.messages.unitree.remote import Remote
from robustrl_ros.nodes.model_publisher import LATCHED
from robustrl_ros.nodes.tf_message import tf_message_type
from robustrl_ros.nodes.wire import stamp_of
from robustrl_ros.robots.robot_file import load_robot

G1, FR3 = load_robot("g1"), load_robot("franka")
JOINTS, ELBOW = list(FR3.joints), list(G1.joints).index("left_elbow_joint")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"task": "franka/reach"}, "not a task for the g1"),
        ({"shifts": [{"channel": "reward", "mode": "gauss", "severity": 1}]}, "reward_gauss: it has no learner"),
    ],
)
def test_a_scenario_that_it_cannot_apply_is_refused(scenario_file, keys, complaint):
    from robustrl_ros.drivers.emulator.world import emulated_runner

    with pytest.raises(ValueError, match=complaint):
        emulated_runner(load_robot("g1"), str(scenario_file(**{"task": "g1/walk"} | keys)), [])


@pytest.fixture(scope="module")
def g1_process(tmp_path_factory):
    interfaces.provide("unitree_hg", "unitree_api")
    # Were it to obey this, which keeps DDS off every interface, no test would hear it.
    deaf = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF", "ROS_LOCALHOST_ONLY": "0"}
    with Emulator("g1", tmp_path_factory.mktemp("g1"), "--rate", 250, **deaf) as robot, Peer(robot.namespace) as peer:
        from unitree_hg.msg import LowCmd, LowState

        peer.states = peer.collect(LowState, "lowstate", qos_profile_sensor_data, raw=True)
        peer.lowcmd = peer.publisher(LowCmd, "lowcmd")
        yield robot, peer


@pytest.fixture
def g1(g1_process):
    robot, peer = g1_process
    robot.order("reset")

    def send(data):
        """`lowcmd` is best effort, so it is sent until one has come."""
        since = time.monotonic_ns()
        peer.until(lambda: robot.events("command", since) or peer.lowcmd.publish(data))
        return robot.events("command", since)[-1]

    robot.send, robot.state = send, lambda: unitree_hg.LOW_STATE.read(peer.next(peer.states))
    return robot, peer


def tf_tree(peer):
    """The stamp and the transforms now, which must join the links of the description."""
    kinds = (("tf", 10), ("tf_static", LATCHED))
    heard = [peer.collect(tf_message_type(), topic, qos, raw=True) for topic, qos in kinds]
    descriptions = peer.collect(String, "robot_description", LATCHED)
    peer.until(lambda: all(heard) and descriptions)
    (stamp, moving), (_, fixed) = (read_tf(each[-1]) for each in heard)
    assert abs(stamp / 1e9 - time.time()) < 60
    assert {"world", *moving, *fixed} == set(re.findall(r'<link name="(.*?)"', descriptions[-1].data))
    return stamp, moving | fixed


def after(robot, seconds):
    """The status once the physics has run so much longer."""
    start = robot.order("begin")["elapsed"]
    return robot.until(lambda status: status["elapsed"] > start + seconds)


def test_the_g1_follows_the_motor_law_for_ever(g1):
    robot, _ = g1
    rest, tau, dq = G1.rest, np.zeros(29), np.zeros(29)
    tau[ELBOW - 1], dq[ELBOW + 1] = 4.0, 1.0
    assert robot.send(unitree_hg.write_command(5, rest.pose, rest.kp, rest.kd, dq, tau))["rejected"] is None
    after(robot, 1.2)
    state = robot.state()
    motors = state["motor_state"][:29]
    law = tau + rest.kp * (rest.pose - motors["q"]) + rest.kd * (dq - motors["dq"])
    assert motors["tau_est"] == pytest.approx(law, abs=0.1)
    assert motors["q"][ELBOW + 1] - rest.pose[ELBOW + 1] == pytest.approx(10 / 40, abs=0.02)
    assert state["mode_machine"] == 5 and state["tick"] > 0
    assert state["imu_state"]["quaternion"] == pytest.approx([1, 0, 0, 0], abs=0.03)
    assert state["imu_state"]["accelerometer"] == pytest.approx([0, 0, 9.81], abs=0.5)


def test_the_g1_ignores_what_the_robot_would(g1):
    robot, _ = g1
    good = unitree_hg.write_command(5, kp=100)
    for data, reason in [
        (good[:-1] + bytes([good[-1] ^ 1]), "CRC"),
        (unitree_hg.write_command(0, kp=100), "mode_machine"),
        (unitree_hg.write_command(5, q=math.nan, kp=100), "finite"),
    ]:
        robot.until(lambda _, data=data, reason=reason: reason in robot.send(data)["rejected"])
    assert after(robot, 0.05)["damped"]


def test_the_built_in_controller_must_be_released(g1):
    from unitree_api.msg import Request, Response

    robot, peer = g1
    requests = peer.publisher(Request, "api/motion_switcher/request")
    responses = peer.collect(Response, "api/motion_switcher/response", 10)

    def call(api):
        request = Request()
        request.header.identity.id, request.header.identity.api_id = time.monotonic_ns(), api
        mine = lambda: [r for r in responses if r.header.identity == request.header.identity]  # noqa: E731
        return peer.until(lambda: mine() or requests.publish(request))[0]

    robot.order("controller on")
    assert json.loads(call(1001).data)["name"]
    assert "built-in" in robot.send(unitree_hg.write_command(5, kd=8))["rejected"]
    assert call(1003).header.status.code == 0 and not json.loads(call(1001).data)["name"]
    assert robot.send(unitree_hg.write_command(5, kd=8))["rejected"] is None


def test_the_hoist_lowers_steadies_and_lets_go(g1):
    robot, _ = g1
    rest = G1.rest
    robot.send(unitree_hg.write_command(5, rest.pose, rest.kp, rest.kd))
    raised = robot.order("hoist auto")["height"]
    down = robot.until(lambda status: status["hoist"] == "auto")
    assert down["height"] == pytest.approx(raised - 0.11, abs=0.03) and down["tilt"] < 0.05
    robot.send(unitree_hg.write_command(5, rest.pose + 0.01, rest.kp, rest.kd))
    robot.until(lambda status: status["hoist"] == "off")
    robot.send(unitree_hg.write_command(5, kd=8))
    assert robot.until(lambda status: status["fallen"])["damped"] and robot.events("fell")


def test_faults_and_the_remote_show_in_the_state(g1):
    robot, peer = g1
    for order in ("fault left_elbow 16", "heat 3 130", "hold select L1", "sticks 0 0.5 -1 0"):
        robot.order(order)
    peer.until(lambda: Remote.read(robot.state()["wireless_remote"]).velocity == (0.5, 0, 1))
    state = robot.state()
    assert Remote.read(state["wireless_remote"]).buttons == {"select", "l1"}
    assert state["motor_state"]["motorstate"][ELBOW] == 16 and state["motor_state"]["temperature"][3, 1] == 130
    robot.order("frozen on")
    peer.until(lambda: robot.state()["tick"] == robot.state()["tick"])
    heard = peer.collect(DiagnosticArray, "/diagnostics", 10)
    (entry, *_) = peer.until(
        lambda: [x for each in heard for x in each.status if x.name.startswith(robot.namespace + "/")]
    )
    assert entry.level == entry.WARN and "its state is frozen" in entry.message
    assert in_root(tf_tree(peer)[1], "imu")[1][2, 3] > 0.5
    robot.order("corrupt on")
    with pytest.raises(Malformed):
        peer.until(lambda: robot.state() is None)
    assert "choose from select" in robot.answer("press selekt") and "JOINT CODE" in robot.answer("fault 3")


@pytest.mark.slow
def test_it_does_not_share_a_robots_topics(robustrl):
    with Peer(f"/taken_{os.getpid()}") as peer:
        peer.node.create_publisher(JointState, "franka/joint_states", 1)
        refused = robustrl("emulate", "franka", "--namespace", peer.node.get_namespace(), "--rate", 10, timeout=600)
    assert refused.returncode in (2, 3) and "has another publisher" in refused.stderr  # 3 if discovery was slow


def test_it_stops_when_a_robot_appears(tmp_path):
    with Emulator("franka", tmp_path, "--rate", 10) as robot, Peer(robot.namespace) as peer:
        peer.node.create_publisher(JointState, "franka/joint_states", 1)
        assert robot.process.wait(60) == 3 and "has another publisher" in robot.log.read_text()


@pytest.mark.slow
def test_shifts_reach_the_plant_and_the_commands(tmp_path, scenario_file):
    interfaces.provide("unitree_hg")
    from unitree_hg.msg import LowCmd

    shifts = [
        {"channel": "action", "mode": "shift", "severity": 0.3, "joints": "left_wrist_roll"},
        {"channel": "dynamics", "mode": "scale", "param": "gravity", "severity": 0.0},
    ]
    scenario, rest = scenario_file(task="g1/walk", shifts=shifts), G1.rest
    with Emulator("g1", tmp_path, scenario, "--rate", 100) as robot, Peer(robot.namespace) as peer:
        lowcmd, orders = peer.publisher(LowCmd, "lowcmd"), peer.publisher(String, "emulator/orders")
        robot.until(lambda s: s["commands"] or lowcmd.publish(unitree_hg.write_command(5, rest.pose, rest.kp, rest.kd)))
        orders.publish(String(data="hoist off"))
        status = robot.until(lambda status: status["elapsed"] > 1.2)
    assert status["height"] > 0.85
    assert status["joint_position"][ELBOW + 1] - rest.pose[ELBOW + 1] == pytest.approx(0.3, abs=0.02)
    manifest = json.loads((robot.out / "manifest.json").read_text())
    assert (manifest["robot"], manifest["status"], robot.process.returncode) == ("emulated", "done", 0)
    assert manifest["final"]["doses"]["dose_action_shift"] == pytest.approx(0.3)


def trajectory(*points, names=JOINTS, stamp=0):
    message = JointTrajectory(joint_names=names)
    message.header.stamp.sec = stamp
    for seconds, fields in points:
        message.points.append(JointTrajectoryPoint(**{key: list(map(float, x)) for key, x in fields.items()}))
        at = message.points[-1].time_from_start
        at.sec, at.nanosec = divmod(round(seconds * 1e9), 10**9)
    return message


HERE = {"positions": [0] * 7}


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (trajectory((1, HERE), names=JOINTS[:6]), "each of"),
        (trajectory((1, HERE), names=[*JOINTS[:6], "panda_joint7"]), "each of"),
        (trajectory(), "no points"),
        (trajectory((1, {"positions": [0] * 6})), "6 positions"),
        (trajectory((1, HERE), (1, HERE)), "does not come after"),
        (trajectory((1, HERE), stamp=5), "ended already"),
        (trajectory((1, HERE | {"velocities": [0.1] * 7})), "has a velocity"),
    ],
)
def test_the_controller_rejects(message, reason):
    assert reason in objection(
        message, JOINTS, (stamp := nanoseconds_of(message.header.stamp)) and time.time_ns() - stamp
    )


@pytest.mark.parametrize(
    ("fields", "position", "velocity"),
    [((), 0.25, 1.0), (("velocities",), 5 / 32, 9 / 8), (("velocities", "accelerations"), 53 / 512, 135 / 128)],
)
def test_interpolation_has_the_closed_form(fields, position, velocity):
    goal = {"positions": np.arange(7)} | dict.fromkeys(fields, np.zeros(7))
    read = Trajectory.read(trajectory((2, goal), names=JOINTS[::-1]), JOINTS)
    sample = read.joined(Trajectory.holding(np.zeros(7)), 100, 100).sample(100 + 500_000_000)
    assert sample[0] == pytest.approx(position * np.arange(7)[::-1])
    assert sample[1] == pytest.approx(velocity / 2 * np.arange(7)[::-1])


def follower(peer):
    from control_msgs.action import FollowJointTrajectory

    client = ActionClient(peer.node, FollowJointTrajectory, "fr3_arm_controller/follow_joint_trajectory")
    peer.until(client.server_is_ready)
    return client


@pytest.fixture(scope="module")
def franka_process(tmp_path_factory):
    interfaces.provide("control_msgs", "franka_msgs", "controller_manager_msgs")
    options = ("--rate", 250, "--set", "task_options.initial_noise=0")
    with Emulator("franka", tmp_path_factory.mktemp("fr3"), *options) as robot, Peer(robot.namespace) as peer:
        peer.arm = peer.publisher(JointTrajectory, "fr3_arm_controller/joint_trajectory")
        peer.follower = follower(peer)
        yield robot, peer


@pytest.fixture
def franka(franka_process):
    robot, peer = franka_process
    robot.order("reset")
    yield franka_process
    for subscription in list(peer.node.subscriptions):
        peer.node.destroy_subscription(subscription)


def act(peer, kind, name, **fields):
    client = ActionClient(peer.node, kind, name)
    peer.until(client.server_is_ready)
    answer = peer.result(peer.result(client.send_goal_async(kind.Goal(**fields))).get_result_async())
    client.destroy()
    return answer.status == 4, answer.result


def call(peer, kind, topic, **fields):
    client = peer.node.create_client(kind, topic)
    peer.until(client.service_is_ready)
    return peer.result(client.call_async(kind.Request(**fields)))


def test_the_franka_follows_a_trajectory_and_reports_where_it_is(franka):
    robot, peer = franka
    goal = [0.1, 0.2, 0.3, -1.4, 0.5, 1.6, 0.7]
    peer.arm.publish(trajectory((1.2, {"positions": goal[::-1], "velocities": [0] * 7}), names=JOINTS[::-1]))
    robot.until(lambda status: status["elapsed"] > 0.2)
    robot.process.send_signal(signal.SIGSTOP)  # time that it loses must not jerk the arm
    time.sleep(0.5)
    robot.process.send_signal(signal.SIGCONT)
    assert robot.until(lambda status: status["elapsed"] > 1.7)["reflex"] is None
    state = peer.next(peer.collect(JointState, "franka/joint_states", 1))
    assert state.name == JOINTS and state.position == pytest.approx(goal, abs=0.01)
    assert abs(state.header.stamp.sec - time.time()) < 60
    often = QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
    tool = peer.next(poses := peer.collect(PoseStamped, "franka_robot_state_broadcaster/current_pose", often))
    where = tool.pose.position
    assert [where.x, where.y, where.z] == pytest.approx([0.53564, 0.31884, 0.52349], abs=0.005)
    handle = peer.next(peer.collect(PoseStamped, "objects/handle", 1))
    assert handle.pose.position.y == robot.order("status")["handle_position"][1]
    stamp, tree = tf_tree(peer)
    tool = peer.until(lambda: next((pose for pose in poses if stamp_of(pose) >= stamp), None))
    in_base = np.linalg.inv(in_root(tree, tool.header.frame_id)[1]) @ in_root(tree, "tool")[1]
    np.testing.assert_allclose(in_base, matrix_of(tool.pose.position, tool.pose.orientation), atol=1e-3)


def test_the_table_trips_a_reflex_and_recovery_has_an_order(franka):
    from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
    from franka_msgs.action import ErrorRecovery

    robot, peer = franka
    topic = "franka_robot_state_broadcaster/external_wrench_in_base_frame"
    assert peer.next(peer.collect(WrenchStamped, topic, qos_profile_sensor_data)).wrench.force.z == 0
    peer.arm.publish(trajectory((1.5, {"positions": [0, 0.75, 0, -2.3, 0, 2.9, 0.8], "velocities": [0] * 7})))
    stopped = robot.until(lambda status: status["reflex"])
    assert stopped["reflex"] == "cartesian_reflex" and stopped["tool_position"][2] < 0.03 and not stopped["active"]
    home = trajectory((1.5, {"positions": FR3.rest.pose, "velocities": [0] * 7}))
    peer.arm.publish(home)
    robot.until(lambda status: status["rejected"] == 1)

    def restart():
        manager, active = "controller_manager/", State(label="active")
        name, controllers = "FrankaHardwareInterface", ["fr3_arm_controller", "franka_robot_state_broadcaster"]
        return (
            call(
                peer,
                SetHardwareComponentState,
                manager + "set_hardware_component_state",
                name=name,
                target_state=active,
            ).ok,
            call(peer, SwitchController, manager + "switch_controller", activate_controllers=controllers).ok,
        )

    assert restart() == (True, False)
    assert act(peer, ErrorRecovery, "action_server/error_recovery")[0]
    assert restart() == (True, True)
    peer.arm.publish(home)
    assert robot.until(lambda status: status["tool_position"][2] > 0.2)["reflex"] is None


def test_a_push_reads_as_the_opposite_wrench(scenario_file):
    from robustrl_ros.drivers.emulator.world import emulated_runner
    from robustrl_ros.drivers.franka.firmware import FrankaWorld

    shift = {
        "channel": "dynamics",
        "mode": "push",
        "param": "force",
        "severity": 20,
        "axis": "x",
        "every": "1 s",
        "duration": "1 s",
    }
    runner = emulated_runner(load_robot("franka"), str(scenario_file(task="franka/reach", shifts=[shift])), [])
    world = FrankaWorld(runner, 2_000_000, lambda *_, **__: None)
    world.reset(0)
    world.begin()
    for _ in range(400):
        world.advance()
    signals, reading = world.truth
    assert reading.wrench[:3] == pytest.approx([-20, 0, 0], abs=1e-3)
    jacobian = world.physics.nominal.jacobians(signals["joint_position"])[0]
    assert reading.external_torque == pytest.approx(jacobian.T @ reading.wrench, abs=0.01)


@pytest.mark.parametrize(("step", "reflex"), [(2.0, "joint_velocity_violation"), (math.nan, "non_finite_command")])
def test_a_wild_command_trips_a_reflex(franka, step, reflex):
    robot, peer = franka
    peer.arm.publish(trajectory((0, {"positions": FR3.rest.pose + step * np.eye(7)[0]})))
    assert robot.until(lambda status: status["reflex"])["reflex"] == reflex


def test_the_gripper(franka):
    from control_msgs.action import GripperCommand
    from control_msgs.msg import GripperCommand as Command
    from franka_msgs.action import Grasp, Move

    robot, peer = franka
    assert act(peer, Move, "franka_gripper/move", width=0.03, speed=0.1)[0]
    assert robot.order("status")["gripper_width"] == pytest.approx(0.03, abs=1e-3)
    assert not act(peer, Grasp, "franka_gripper/grasp", width=0.02, speed=0.1, force=20.0)[0]  # there is nothing in it
    succeeded, result = act(peer, GripperCommand, "franka_gripper/gripper_action", command=Command(position=0.01))
    assert succeeded and result.position == pytest.approx(0.02, abs=1e-3)
    assert not act(peer, GripperCommand, "franka_gripper/gripper_action", command=Command(position=0.08))[0]
    fingers = peer.next(peer.collect(JointState, "franka_gripper/joint_states", 1))
    assert fingers.position == pytest.approx([0.01, 0.01], abs=1e-3)


SUCCEEDED, CANCELED, ABORTED = 4, 5, 6
ROBOT_STATE, CONTROLLER_STATE = "franka_robot_state_broadcaster/robot_state", "fr3_arm_controller/controller_state"


def turn(angle, seconds, **keys):
    """Of the first joint from the ready pose, as MoveIt writes it: from rest to rest, with a point at time 0."""
    still = dict.fromkeys(("velocities", "accelerations"), [0] * 7)
    end = FR3.rest.pose + angle * np.eye(7)[0]
    return trajectory((0, {"positions": FR3.rest.pose} | still), (seconds, {"positions": end} | still), **keys)


def tolerance(name=JOINTS[0], **limits):
    from control_msgs.msg import JointTolerance

    return [JointTolerance(name=name, **limits)]


def follow(peer, message, **tolerances):
    """The goal's handle, and a list of its feedback."""
    from control_msgs.action import FollowJointTrajectory

    goal, heard = FollowJointTrajectory.Goal(trajectory=message, **tolerances), []
    return peer.result(peer.follower.send_goal_async(goal, lambda each: heard.append(each.feedback))), heard


def outcome(peer, handle):
    answer = peer.result(handle.get_result_async())
    return answer.status, answer.result.error_code, answer.result.error_string


def newest(peer, kind, topic):
    return peer.next(peer.collect(kind, topic, 1))


def controller_state(peer):
    from control_msgs.msg import JointTrajectoryControllerState

    return newest(peer, JointTrajectoryControllerState, CONTROLLER_STATE)


def robot_state(peer):
    from franka_msgs.msg import FrankaRobotState

    return newest(peer, FrankaRobotState, ROBOT_STATE)


def test_a_goal_is_followed_with_feedback(franka):
    robot, peer = franka
    assert not follow(peer, turn(0.1, 0.4, names=[*JOINTS[:6], "panda_joint7"]))[0].accepted
    handle, heard = follow(peer, turn(0.1, 0.4), goal_tolerance=tolerance(position=0.01))
    assert outcome(peer, handle) == (SUCCEEDED, 0, "")
    status = robot.order("status")
    assert status["joint_position"][0] == pytest.approx(0.1, abs=0.01) and status["elapsed"] >= 0.4
    assert (status["commands"], status["rejected"]) == (2, 1) and robot.events("goal")[-1]["status"] == "succeeded"
    state = controller_state(peer)
    assert state.joint_names == JOINTS and state.reference.positions[0] == pytest.approx(0.1)
    heard = follow(peer, turn(0.1, 20))[1]
    each = peer.until(lambda: len(heard) > 2 and heard[-1])
    s = nanoseconds_of(each.desired.time_from_start) / 20e9
    assert each.desired.positions[0] == pytest.approx(0.1 * (10 * s**3 - 15 * s**4 + 6 * s**5)) and s > 0
    assert each.error.positions == pytest.approx(np.subtract(each.desired.positions, each.actual.positions))


def test_a_goal_is_held_to_its_tolerances(franka):
    robot, peer = franka
    status, code, why = outcome(peer, follow(peer, turn(0.5, 0.6), path_tolerance=tolerance(position=1e-3))[0])
    assert (status, code) == (ABORTED, -4) and JOINTS[0] in why
    assert 0 <= controller_state(peer).reference.positions[0] < 0.1
    late = {"goal_time_tolerance": Duration(nanosec=20_000_000)}
    for limits, expected in (
        (tolerance(position=1e-9, velocity=-1.0), (ABORTED, -5)),
        (tolerance(position=1e-9) + tolerance("no_joint"), (SUCCEEDED, 0)),  # which voids them all
    ):
        robot.order("reset")
        assert outcome(peer, follow(peer, turn(0.01, 0.1), goal_tolerance=limits, **late)[0])[:2] == expected


def test_a_goal_is_replaced_or_cancelled(franka):
    robot, peer = franka
    first, second = follow(peer, turn(-1, 30))[0], follow(peer, turn(1, 30))[0]
    assert outcome(peer, first)[:2] == (ABORTED, -1)
    peer.arm.publish(turn(-0.02, 0.1))  # as on Jazzy, the goal then ends with the message's motion
    assert outcome(peer, second)[0] == SUCCEEDED
    assert controller_state(peer).reference.positions[0] == pytest.approx(-0.02)
    third = follow(peer, trajectory((20, {"positions": FR3.rest.pose + 2.5 * np.eye(7)[0]})))[0]
    robot.until(lambda status: status["joint_position"][0] > 0)
    peer.result(third.cancel_goal_async())
    assert outcome(peer, third)[0] == CANCELED
    held = controller_state(peer).reference
    assert 0 < held.positions[0] < 2 and not any(held.velocities)
    assert controller_state(peer).reference.positions == held.positions


def test_a_reflex_aborts_the_goal_and_shows_in_the_robot_state(franka):
    from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
    from franka_msgs.action import ErrorRecovery
    from franka_msgs.srv import SetForceTorqueCollisionBehavior as Thresholds

    def errors(flags):
        return [name for name in flags.get_fields_and_field_types() if getattr(flags, name)]

    def activate(*controllers):
        assert call(peer, SwitchController, "controller_manager/switch_controller", activate_controllers=controllers).ok

    _, peer = franka
    levels = {"lower": 1e-3, "upper": 100.0}
    limits = {
        f"{x}_{part}_thresholds_nominal": [levels[x]] * n for x in levels for part, n in (("force", 6), ("torque", 7))
    }
    assert call(peer, Thresholds, "service_server/set_force_torque_collision_behavior", **limits).success
    down = trajectory((1.5, {"positions": [0, 0.75, 0, -2.3, 0, 2.9, 0.8], "velocities": [0] * 7}))
    status, code, why = outcome(peer, follow(peer, down)[0])
    assert (status, code) == (ABORTED, -1) and "cartesian_reflex" in why
    assert not follow(peer, down)[0].accepted
    hardware = {"name": "FrankaHardwareInterface", "target_state": State(label="active")}
    call(peer, SetHardwareComponentState, "controller_manager/set_hardware_component_state", **hardware)
    activate("franka_robot_state_broadcaster")
    state = robot_state(peer)
    assert state.robot_mode == state.ROBOT_MODE_REFLEX and state.control_command_success_rate == 0
    assert errors(state.current_errors) == errors(state.last_motion_errors) == ["cartesian_reflex"]
    flags, base, own = state.collision_indicators, state.o_f_ext_hat_k.wrench.force, state.k_f_ext_hat_k.wrench.force
    assert flags.is_cartesian_linear_collision.z == 1 and flags.is_joint_collision[6] == 0
    assert flags.is_cartesian_linear_contact.z == (abs(base.z) > levels["lower"])
    turned = matrix_of(state.o_t_ee.pose.position, state.o_t_ee.pose.orientation)[:3, :3] @ [own.x, own.y, own.z]
    assert base.z < 0 and turned == pytest.approx([base.x, base.y, base.z], rel=1e-6, abs=0)
    assert act(peer, ErrorRecovery, "action_server/error_recovery")[0]
    state = robot_state(peer)
    assert state.robot_mode == state.ROBOT_MODE_IDLE and state.collision_indicators.is_cartesian_linear_collision.z == 0
    assert (errors(state.current_errors), errors(state.last_motion_errors)) == ([], ["cartesian_reflex"])


def test_the_robot_state_describes_the_arm_and_its_hand(franka):
    from franka_msgs.msg import FrankaRobotState

    robot, peer = franka
    heard = peer.collect(FrankaRobotState, ROBOT_STATE, 100)
    handle = follow(peer, turn(1, 30))[0]
    state = peer.next(heard)
    assert state.robot_mode == state.ROBOT_MODE_MOVE and state.measured_joint_state.name == JOINTS
    assert state.o_t_ee.header.stamp == state.inertia_load.header.stamp == state.header.stamp
    ready = state.o_t_ee_d.pose.position
    assert [ready.x, ready.y, ready.z] == pytest.approx([0.30689, 0, 0.48688], abs=1e-4)
    assert state.elbow.position == pytest.approx([state.measured_joint_state.position[2], -1])
    c = math.sqrt(0.5)
    flange_to_tool = [[c, c, 0, 0], [-c, c, 0, 0], [0, 0, 1, 0.1034], [0, 0, 0, 1]]
    np.testing.assert_allclose(
        matrix_of(state.f_t_ee.pose.position, state.f_t_ee.pose.orientation), flange_to_tool, atol=1e-6
    )
    assert state.inertia_total.inertia.m == pytest.approx(0.6544 + 2 * 0.0291) and state.inertia_load.inertia.m == 0
    robot.order("reset")
    assert outcome(peer, handle)[::2] == (ABORTED, "the stand-in was reset")


def test_shifts_reach_goals_and_every_report_of_the_joints(tmp_path, scenario_file):
    interfaces.provide("control_msgs", "franka_msgs")
    shifts = [
        shift("observation", "shift", "0.3 rad", "joint_position", joints=JOINTS[0]),
        shift("action", "shift", "0.02 rad", "joint_target", joints=JOINTS[0]),
        shift("dynamics", "push", 10, "force", axis="x", start="0 s", every="600 s", duration="600 s"),
    ]
    scenario = scenario_file(task="franka/reach", task_options={"initial_noise": 0}, shifts=shifts)
    with Emulator("franka", tmp_path, scenario, "--rate", 100) as robot, Peer(robot.namespace) as peer:
        peer.follower = follower(peer)
        assert outcome(peer, follow(peer, turn(0.03, 0.2), goal_tolerance=tolerance(position=0.01))[0])[0] == SUCCEEDED
        assert robot.order("status")["joint_position"][0] == pytest.approx(0.05, abs=0.005)
        heard = follow(peer, trajectory((600, {"positions": FR3.rest.pose})))[1]
        state, whole = controller_state(peer), robot_state(peer)
        reported = [
            peer.until(lambda: heard)[-1].actual.positions, state.feedback.positions,
            np.subtract(state.reference.positions, state.error.positions),
            whole.measured_joint_state.position, whole.measured_joint_motor_state.position,
        ]  # fmt: skip
        assert [each[0] for each in reported] == pytest.approx([0.35] * 5, abs=0.01)
        against_the_push = [state.output.effort[3], whole.desired_joint_state.effort[3]]
        assert against_the_push == pytest.approx([whole.tau_ext_hat_filtered.effort[3]] * 2, rel=0.3)
    assert robot.process.returncode == 0 and "Traceback" not in robot.log.read_text()  # with a goal under way


def world_with_goal(scenario_file, *shifts):
    from robustrl_ros.drivers.emulator.world import emulated_runner
    from robustrl_ros.drivers.franka.firmware import FrankaWorld

    runner = emulated_runner(FR3, str(scenario_file(task="franka/reach", shifts=list(shifts))), [])
    world, goal = FrankaWorld(runner, 2_000_000, lambda *_, **__: None), Goal(Tolerances.default(7), lambda _: None)
    world.reset(0)
    world.send(Trajectory.read(turn(1, 5), JOINTS), None, goal, world.time)
    return world, goal


def test_a_goal_and_its_cancellation_are_equally_late(scenario_file):
    world, goal = world_with_goal(scenario_file, shift("latency", "fixed", "100 ms", "action_delay"))
    under_way = []
    while world.time < 200_000_000:
        if world.time == 40_000_000:
            world.cancel(goal)
        world.advance()
        under_way += [world.time / 1e9] * (world.execution.goal is goal)
    assert [under_way[0], under_way[-1]] == pytest.approx([0.1, 0.14], abs=0.005) and goal.outcome.status == "canceled"


def test_a_goal_that_a_shift_loses_is_aborted(scenario_file):
    world, first = world_with_goal(scenario_file, shift("action", "drop", 1))  # an episode's first always arrives
    world.send(Trajectory.read(turn(-1, 5), JOINTS), None, second := Goal(first.tolerances, lambda _: None), world.time)
    world.advance()
    assert second.outcome.status == "aborted" and "lost" in second.outcome.reason and world.execution.goal is first


@pytest.mark.parametrize("folder", ["left/", ""])
def test_recovery_follows_the_arms_prefix(folder):
    interfaces.provide("franka_msgs", "controller_manager_msgs")
    from controller_manager_msgs.srv import SetHardwareComponentState, SwitchController
    from franka_msgs.action import ErrorRecovery

    from robustrl_ros.drivers.franka.actions import Recovery
    from robustrl_ros.robots.franka.settings import FrankaHardware

    def clear(handle):
        handle.succeed()
        return ErrorRecovery.Result()

    def agree(request, response):
        response.ok = True
        components.extend([request.name] if hasattr(request, "name") else [])
        return response

    components, namespace = [], f"/cell_{os.getpid()}_{len(folder)}"
    topics = {"state_topic": "state", "command_topic": "command", "namespace": namespace}
    with Peer(namespace) as peer:
        recovery = Recovery(peer.node, FrankaHardware(driver="franka", prefix="left_", **topics))
        with pytest.raises(RunError, match=f"nothing serves {namespace}/left/action_server/error_recovery or"):
            next(recovery.run())
        server = ActionServer(peer.node, ErrorRecovery, f"{folder}action_server/error_recovery", clear)
        peer.node.create_service(SwitchController, "controller_manager/switch_controller", agree)
        peer.node.create_service(SetHardwareComponentState, "controller_manager/set_hardware_component_state", agree)
        peer.until(lambda: any(client.server_is_ready() for client in recovery._clearers))
        peer.until(lambda: all(client.service_is_ready() for client in peer.node.clients))
        steps = recovery.run()
        peer.until(lambda: next(steps, True))
        server.destroy()
    assert components == ["left_FrankaHardwareInterface"]
