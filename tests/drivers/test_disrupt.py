"""`robustrl disrupt`: over DDS in a process of its own, and its field handling against rclpy's serialiser."""

import contextlib
import json
import math
import os
import subprocess
import time

import numpy as np
import pytest
from conftest import ROBUSTRL
from geometry_msgs.msg import Point32, PolygonStamped, PoseStamped, Twist
from hypothesis import given
from hypothesis import strategies as st
from peers import Peer
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image, Imu, JointState, LaserScan
from std_msgs.msg import Bool
from trajectory_msgs.msg import JointTrajectory, JointTrajectoryPoint

from robustrl_ros.core.errors import InputError
from robustrl_ros.drivers import interfaces
from robustrl_ros.drivers.disrupt.disruption import Disruption, read_shift
from robustrl_ros.drivers.disrupt.sensor_topics import require_sensor_names, require_sensor_type
from robustrl_ros.messages.definitions import types_of
from robustrl_ros.messages.serialised import FieldMap, Malformed
from robustrl_ros.messages.unitree import unitree_hg

RELIABLE, BEST_EFFORT = ReliabilityPolicy.RELIABLE, ReliabilityPolicy.BEST_EFFORT
MS = 1_000_000


def scan():
    return LaserScan(angle_max=3.0, range_max=10.0, ranges=[2.0] * 359 + [math.inf])


def imu():
    message = Imu(angular_velocity_covariance=[0.5] * 9)
    message.header.stamp.sec, message.header.frame_id, message.linear_acceleration.z = 7, "imu", 9.8
    return message


def check_scans(heard):
    ranges = np.array([message.ranges for message in heard])
    assert ranges[:, :-1].std() == pytest.approx(0.02, rel=0.05) and np.isinf(ranges[:, -1]).all()
    assert {(message.angle_max, message.range_max) for message in heard} == {(3.0, 10.0)}


def check_twists(heard):
    assert {(message.linear.x, message.linear.y, message.angular.z) for message in heard} == {(0.25, 0.0, 0.0)}


def check_imus(heard):
    q = np.array([[getattr(message.orientation, axis) for axis in "wxyz"] for message in heard])
    assert np.linalg.norm(q, axis=1) == pytest.approx(1) and 2 * q[:, 1:].std() == pytest.approx(0.1, rel=0.3)
    assert np.std([message.linear_acceleration.z for message in heard]) == pytest.approx(0.1, rel=0.5)
    assert all(m.header == imu().header and set(m.angular_velocity_covariance) == {0.5} for m in heard)


@pytest.fixture(scope="module")
def peer():
    with Peer(f"/disrupted_{os.getpid()}") as peer:
        yield peer


@contextlib.contextmanager
def disruptor(peer, name, *arguments):
    topics = [peer.node.resolve_topic_name(f"{name}/{end}") for end in ("in", "out")]
    process = subprocess.Popen(
        [ROBUSTRL, "disrupt", *topics, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        yield process
    finally:
        process.terminate()
        process.said = process.communicate(timeout=30)


def pump(peer, publisher, message, heard, count):
    peer.until(lambda: len(heard) >= count or publisher.publish(message))


@pytest.mark.parametrize("reliability", [RELIABLE, BEST_EFFORT], ids=["reliable", "best_effort"])
@pytest.mark.parametrize(
    ("message", "arguments", "check"),
    [
        (scan(), ["--shift", "mode: gauss, param: ranges, severity: 2 cm"], check_scans),
        (Twist(), ["--shift", "mode=shift,param=linear.x,severity=0.25", "--allow-commands"], check_twists),
        (imu(), ["--shift", "{channel: observation, mode: gauss, severity: 0.1}"], check_imus),
    ],
    ids=["LaserScan", "Twist", "Imu"],
)
def test_a_topic_is_disrupted_with_its_own_qos(peer, message, arguments, check, reliability):
    name, qos = f"{type(message).__name__}_{reliability.name}", QoSProfile(depth=10, reliability=reliability)
    publisher = peer.node.create_publisher(type(message), f"{name}/in", qos)
    heard = peer.collect(type(message), f"{name}/out", qos)
    with disruptor(peer, name, *arguments) as process:
        pump(peer, publisher, message, heard, 40)
        (offer,) = peer.node.get_publishers_info_by_topic(peer.node.resolve_topic_name(f"{name}/out"))
    check(heard)
    assert offer.qos_profile.reliability == reliability
    assert process.returncode == 0 and json.loads(process.said[0])["sent"] >= 40


def test_a_latched_message_is_delayed_and_a_later_best_effort_publisher_is_heard(peer):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    first = peer.node.create_publisher(Imu, "late/in", latched)
    first.publish(imu())
    heard = peer.collect(Imu, "late/out", latched)
    with disruptor(peer, "late", "--shift", "mode: fixed, severity: 300 ms"):
        assert peer.until(lambda: heard) == [imu()]
        second = peer.node.create_publisher(Imu, "late/in", QoSProfile(depth=1, reliability=BEST_EFFORT))
        began = time.monotonic()
        pump(peer, second, Imu(), heard, 2)
        assert time.monotonic() - began >= 0.3


@pytest.mark.parametrize("kind", [Bool, PoseStamped], ids=lambda kind: kind.__name__)
def test_what_is_not_a_sensor_is_refused_before_anything_is_published(peer, kind):
    peer.node.create_publisher(kind, f"{kind.__name__}/in", 1)
    with disruptor(peer, kind.__name__, "--shift", "mode: drop, severity: 0.1") as process:
        assert process.wait(30) == 2
    assert f"{kind.__name__} is not a type that only sensors use" in process.said[1]
    assert "--allow-commands" in process.said[1]


def test_what_counts_as_a_sensor():
    for kind in (
        "geometry_msgs/msg/Twist", "unitree_hg/msg/LowCmd", "unitree_hg/msg/LowState", "unitree_api/msg/Request",
        "unitree_go/msg/WirelessController", "sensor_msgs/msg/Joy", "tf2_msgs/msg/TFMessage", "mine/msg/Imu",
    ):  # fmt: skip
        with pytest.raises(InputError, match="no safety gate"):
            require_sensor_type(kind)
    for topic in (
        "/joint_commands",
        "/emergency_stop",
        "/EStop",
        "/impedance/equilibrium_pose",
        "/robustrl/gated/joints",
    ):
        with pytest.raises(InputError, match=topic):
            require_sensor_names("/a", topic)
    for kind in ("geometry_msgs/msg/TwistWithCovarianceStamped", "nav_msgs/msg/Odometry", "sensor_msgs/msg/Image"):
        require_sensor_type(kind)
    require_sensor_names("/scan", "/franka/joint_states", "/camera/color/image_raw", "/imu/data", "/odom")


def test_a_g1s_state_gets_a_new_crc(peer):
    interfaces.provide("unitree_hg")
    from unitree_hg.msg import LowState

    publisher, heard = peer.node.create_publisher(LowState, "g1/in", 1), peer.collect(LowState, "g1/out", 1, raw=True)
    with disruptor(peer, "g1", "--shift", "mode: shift, param: motor_state.q, severity: 0.5", "--allow-commands"):
        pump(peer, publisher, unitree_hg.LOW_STATE.write(np.zeros((), unitree_hg.LOW_STATE.dtype)), heard, 1)
    motors = unitree_hg.LOW_STATE.read(heard[0])["motor_state"]
    assert (motors["q"] == 0.5).all() and not motors["dq"].any()


def through(messages, *shifts, period=10 * MS):
    """What comes out, with the milliseconds at which it does."""
    kind, out = type(messages[0]), []
    disruption = Disruption([read_shift(shift) for shift in shifts], types_of(kind), 0)
    for index, message in enumerate([*messages, None]):
        now = (index + 1) * period if message else 2**62
        while (due := disruption.next_due) is not None and due < now:
            out += [(due / MS, deserialize_message(data, kind)) for data in disruption.take(due)]
        if message:
            disruption.put(serialize_message(message), now)
    return out


def test_delay_and_loss_follow_the_severity():
    messages = [JointState(position=[float(n)]) for n in range(2000)]
    out = through(messages, "mode: drop, severity: 20 %", "mode: fixed, severity: 33.3 ms")
    assert len(out) / 2000 == pytest.approx(0.8, abs=0.03)
    assert [when - 10 * (message.position[0] + 1) for when, message in out] == pytest.approx([33.3] * len(out))


@pytest.mark.parametrize("period", [2, 50])
def test_a_lag_keeps_its_time_constant_at_any_rate(period):
    messages = [JointState(position=[float(n >= 10)]) for n in range(10 + 100 // period)]
    last = through(messages, "mode: lag, severity: 100 ms", period=period * MS)[-1][1]
    assert last.position[0] == pytest.approx(1 - math.exp(-1), abs=1e-3)


def test_joints_are_picked_by_name_in_any_order():
    messages = [JointState(name=names, position=[0.0] * len(names)) for names in (["a", "b"], ["b", "a"], ["b"])]
    out = through(messages, "mode: shift, param: position, joints: b, severity: 1")
    assert [list(message.position) for _, message in out] == [[0, 1], [1, 0], [1]]


@pytest.mark.parametrize(
    ("shift", "expected"),
    [
        ("severity: 10 mrad", ([0.01, 0.01], [0, 0], [0, 0])),
        ("severity: 180 deg/s", ([0, 0], [math.pi, math.pi], [0, 0])),
        ("severity: 2 mm, joints: finger", ([0, 0.002], [0, 0], [0, 0])),
        ("severity: 3 N, param: effort, joints: finger", ([0, 0], [0, 0], [0, 3])),
        ("severity: 1, joints: elbow", ([1, 0], [1, 0], [1, 0])),
    ],
)
def test_a_unit_picks_the_fields_of_a_joint_state(shift, expected):
    still = JointState(name=["elbow", "finger"], position=[0.0] * 2, velocity=[0.0] * 2, effort=[0.0] * 2)
    ((_, message),) = through([still], f"mode: shift, {shift}")
    np.testing.assert_allclose([message.position, message.velocity, message.effort], expected)


def test_a_changed_severity_keeps_its_fields_and_the_other_draws_when_an_array_grows():
    shifts = [read_shift("mode: shift, severity: 1 rad"), read_shift("mode: bias, param: velocity, severity: 1")]
    disruption = Disruption(shifts, types_of(JointState), 0)

    def passed(count):
        disruption.put(serialize_message(JointState(position=[0.0] * count, velocity=[0.0], effort=[0.0])), 0)
        return deserialize_message(next(disruption.take(0)), JointState)

    before = passed(1)
    with pytest.raises(InputError, match="unknown unit"):
        disruption.set_severities({0: 5, 1: "1 kg"})
    assert passed(1) == before
    disruption.set_severities({0: 2})
    assert passed(1).velocity == before.velocity and disruption.doses()["dose_observation_shift"] == 2
    assert (list(passed(2).position), list(passed(2).effort)) == ([2, 2], [0])


def test_nested_arrays_that_change_length_and_integers():
    polygons = [PolygonStamped() for _ in range(4)]
    for polygon, count in zip(polygons, (0, 3, 1, 5), strict=True):
        polygon.polygon.points = [Point32(x=1.0)] * count
    for (_, message), sent in zip(through(polygons, "mode: shift, severity: 2"), polygons, strict=True):
        assert [(p.x, p.y, p.z) for p in message.polygon.points] == [(3, 2, 2)] * len(sent.polygon.points)
    ((_, image),) = through([Image(height=1, width=2, data=[10, 250])], "mode: shift, param: data, severity: 9.6")
    assert (list(image.data), image.width) == ([20, 255], 2)


@pytest.mark.parametrize(
    ("shift", "complaint"),
    [
        ("gauss", "a mode and a severity"),
        ("mode: gaus, severity: 1", "choose from gauss"),
        ("mode: scale, param: mass, severity: 1", "unknown mode"),
        ("mode: fixed, severity: 30", "its unit"),
        ("mode: gauss, severity: 1, schedule: linear", "give its times"),
        ("mode: gauss, severity: 1, param: rangse", "choose from ranges"),
        ("mode: gauss, severity: -1", "at least 0"),
        ("mode: [", "not valid YAML"),
    ],
)
def test_a_bad_shift_is_named(shift, complaint):
    with pytest.raises(InputError, match=complaint):
        through([scan()], shift)


numbers = st.lists(st.floats(allow_nan=False), max_size=3)


@given(st.lists(st.text("abé", max_size=5), max_size=3), st.lists(st.tuples(numbers, numbers), max_size=3), st.data())
def test_fields_are_found_where_ros_put_them(names, points, data):
    message = JointTrajectory(
        joint_names=names, points=[JointTrajectoryPoint(positions=p, effort=e) for p, e in points]
    )
    serialised = serialize_message(message)
    shape = FieldMap(types_of(JointTrajectory), "", serialised)
    assert shape.texts["joint_names"] == names and shape.fits(serialised)
    if points:
        assert shape.numbers["points.effort"].read(serialised).tolist() == [x for _, effort in points for x in effort]
    with pytest.raises(Malformed):
        FieldMap(types_of(JointTrajectory), "", serialised[: data.draw(st.integers(0, 24))])
