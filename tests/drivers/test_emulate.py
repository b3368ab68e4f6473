"""The stand-ins, spoken to as a team's own stack would: by the makers' message classes, over DDS."""

import json
import math
import os
import re
import signal
import time

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray
from emulation import Emulator
from geometry_msgs.msg import PoseStamped, WrenchStamped
from lifecycle_msgs.msg import State
from peers import Peer
from rclpy.action import ActionClient
from rclpy.qos import QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint
from transforms import in_root, matrix_of, read_tf

from robustrl_ros.drivers import interfaces
from robustrl_ros.drivers.joint_trajectory.controller import Trajectory, nanoseconds_of, objection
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


@pytest.fixture(scope="module")
def franka_process(tmp_path_factory):
    interfaces.provide("control_msgs", "franka_msgs", "controller_manager_msgs")
    with Emulator("franka", tmp_path_factory.mktemp("fr3"), "--rate", 250) as robot, Peer(robot.namespace) as peer:
        peer.arm = peer.publisher(JointTrajectory, "fr3_arm_controller/joint_trajectory")
        yield robot, peer


@pytest.fixture
def franka(franka_process):
    franka_process[0].order("reset")
    return franka_process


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

    assert restart() == (False, False)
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
