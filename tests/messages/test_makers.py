"""A maker's message package is one file in that maker's folder, and bags and `disrupt` then know it."""

import sys

import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from robustrl_ros.bags import definitions
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.survey import Survey
from robustrl_ros.core.errors import InputError
from robustrl_ros.drivers.disrupt.sensor_topics import require_sensor_type
from robustrl_ros.messages import makers, unitree
from robustrl_ros.robots.robot_file import load_robot

ADDED = """
from robustrl_ros.messages.makers import Package, RobotState, Traits, message_types
from robustrl_ros.messages.unitree.structs import StructCodec

FIELD_LISTS = {
    "msg/Motor": "uint8 mode, float32 angle",
    "msg/State": "uint8 level, Motor[20] motors, uint32 millis, uint32 crc",
}
STATE = RobotState("franka", {"joint_position": "motors.angle"}, "millis", 1_000_000)
CODEC = StructCodec(message_types("added", FIELD_LISTS), "added/msg/State")
PACKAGE = Package("added", FIELD_LISTS, {"msg/Motor": Traits(sensor=True), "msg/State": Traits(False, CODEC, STATE)})
"""


@pytest.fixture
def added(tmp_path, monkeypatch):
    (tmp_path / "added.py").write_text(ADDED)
    monkeypatch.setattr(unitree, "__path__", [*unitree.__path__, str(tmp_path)])
    for cached in (makers.packages, definitions._known):
        cached.cache_clear()
    yield
    del sys.modules[f"{unitree.__name__}.added"]
    for cached in (makers.packages, definitions._known):
        cached.cache_clear()


def test_an_added_package_says_which_of_its_types_are_sensors(added):
    require_sensor_type("added/msg/Motor")
    with pytest.raises(InputError, match="may command or stop a robot"):
        require_sensor_type("added/msg/State")


@pytest.mark.parametrize(
    ("kind", "motors", "angle", "tick", "robot"),
    [
        ("added/msg/State", "motors", "angle", "millis", "franka"),
        ("unitree_hg/msg/LowState", "motor_state", "q", "tick", "g1"),
    ],
)
def test_a_state_message_in_a_bag_without_definitions_is_measured(added, tmp_path, kind, motors, angle, tick, robot):
    codec, random = makers.traits_of(kind).checksum, np.random.default_rng(0)
    with Writer(tmp_path / "bag", version=8) as writer:
        topic = writer.add_connection("/lowstate", kind, msgdef="", rihs01="RIHS01_" + "0" * 64)
        for n in range(300):
            record = np.zeros((), codec.dtype)
            record[tick], record[motors][angle] = 2 * n, random.normal(0, 0.01, len(record[motors]))
            writer.write(topic, 10**18 + n * 2_000_000, codec.write(record))
    survey = Survey(BagReader(tmp_path / "bag"), [], {}, False, "")
    (fit,) = survey.fits()
    assert (survey.robot, fit.joints) == (robot, tuple(load_robot(robot).joints))
    assert (fit.link.period, fit.link.delay) == (pytest.approx(0.002), None)
    assert fit.signals["joint_position"].noise == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize(
    ("package", "name", "digest"),
    [
        ("franka_msgs", "FrankaRobotState", "fd225b337bab54d0"),
        ("control_msgs", "JointTrajectoryControllerState", "51d8dd89cc624cbe"),
        ("control_msgs", "Goal", "211396f5e136ff89"),
        ("control_msgs", "Result", "7fc12be50bfe3b99"),
        ("control_msgs", "Feedback", "7ed9b3734fca0fc0"),
    ],
)
def test_a_layout_has_the_type_hash_of_the_makers_file(package, name, digest):
    """The digests are of the `jazzy` branches' files, with each part of FollowJointTrajectory taken as a message."""
    store, lists = get_typestore(Stores.ROS2_JAZZY), makers.packages()[package].field_lists
    parts = zip(
        ("Goal", "Result", "Feedback"), lists.get("action/FollowJointTrajectory", "").split(" | "), strict=False
    )
    for own, fields in (lists | {f"msg/{part}": fields for part, fields in parts}).items():
        if own.startswith("msg/") and fields:
            store.register(get_types_from_msg(makers.interface_text(fields), f"{package}/{own}"))
    assert store.hash_rihs01(f"{package}/msg/{name}").startswith(f"RIHS01_{digest}")
