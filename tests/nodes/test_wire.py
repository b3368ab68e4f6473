"""Frames through real serialised messages."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from rclpy.serialization import deserialize_message, serialize_message
from rosbags.typesys import Stores, get_typestore
from runs import g1, runner_of, shift, steps

from robustrl_ros import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.codec import Decoder, Encoder

TYPES = get_typestore(Stores.ROS2_JAZZY)
PERIOD = 20_000_000


def tick(step=0):
    return wire.Tick(3, "shifted", 1, 2**31 - 1, step, step * PERIOD, 10**9 + step * PERIOD)


def frame_of(**signals):
    return Frame({name: np.asarray(x)[None] for name, x in signals.items()}, np.array([-4]), np.array([2**40]))


def sent(encoder, frame, step=0):
    """As ROS itself reads what we wrote."""
    parts = encoder.encode(frame, tick(step), {"dose_x": 0.1})
    messages = [(part, deserialize_message(data, wire.message_type(part))) for part, data in parts]
    for (_, data), (_, message) in zip(parts, messages, strict=True):  # a bag reader is stricter, and independent
        TYPES.deserialize_cdr(data, f"{type(message).__module__.partition('.')[0]}/msg/{type(message).__name__}")
    assert [status.name for status in messages[-1][1].status] == ["frame", "readings"]
    assert wire.values_of(messages[-1][1].status[1]) == {"dose_x": "0.1"}
    return messages


def received(decoder, messages):
    """As we read what ROS itself wrote."""
    *early, whole = [decoder.add(part, serialize_message(message)) for part, message in messages]
    assert not any(early)
    return whole


def assert_same(got, frame):
    assert (got.sampled, got.due, list(got.signals)) == (frame.sampled, frame.due, list(frame.signals))
    for name, x in frame.signals.items():
        np.testing.assert_array_equal(got.signals[name], x, strict=True)


values = st.one_of(
    arrays.arrays(st.sampled_from(["float64", "float32", "int32", "uint8", "bool"]), arrays.array_shapes(min_dims=0)),
    st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1).map(np.array),
)


@given(
    st.dictionaries(st.sampled_from(["observation", "action/gear", "gripper", "a b"]), values, min_size=1), st.randoms()
)
def test_any_signals_survive_with_their_types_in_any_order_of_arrival(signals, random):
    declared, frame = {name: Signal(x.shape) for name, x in signals.items()}, frame_of(**signals)
    messages = sent(Encoder(declared, PERIOD), frame)
    random.shuffle(messages)
    got, when = received(Decoder(declared, PERIOD), messages)
    assert_same(got, frame)
    assert when == tick()
    decoder = Decoder(declared, PERIOD)  # and byte for byte as we wrote them
    assert_same([decoder.add(*part) for part in Encoder(declared, PERIOD).encode(frame, tick(), {})][-1][0], frame)


def test_the_g1_travels_in_standard_messages():
    scenario = g1(shift("latency", "fixed", "5 ms", "obs_delay"), duration=0.1)
    interface, frame = runner_of(scenario).plan.interface, steps(scenario)[-1].sensors
    messages = sent(Encoder(interface.observations, PERIOD), frame)
    assert_same(received(Decoder(interface.observations, PERIOD), messages)[0], frame)
    by_part, signals = dict(messages), frame.signals
    assert by_part["joint_states"].name[3] == "left_knee_joint"
    assert by_part["joint_states"].position[3] == signals["joint_position"][0, 3]
    assert (by_part["imu"].orientation.w, by_part["imu"].orientation.z) == tuple(signals["orientation"][0, [0, 3]])
    assert by_part["odom"].pose.pose.position.z == signals["base_position"][0, 2]
    assert dict(zip(by_part["values"].name, by_part["values"].position, strict=True))["command/forward"] == 0.5


def test_a_chunk_of_actions_is_a_trajectory_whose_joints_are_matched_by_name():
    declared = {"joint_target": Signal((2,), labels=("a", "b")), "gripper": Signal((1,)), "kp": Signal((2,))}
    frame = frame_of(joint_target=np.arange(6.0).reshape(3, 2), gripper=[[0.0], [1.0], [1.0]], kp=[5.0, 6.0])
    messages = sent(Encoder(declared, PERIOD), frame)
    trajectory = dict(messages)["joint_trajectory"]
    assert [point.time_from_start.nanosec for point in trajectory.points] == [0, PERIOD, 2 * PERIOD]
    trajectory.joint_names = ["b", "a"]
    for point in trajectory.points:
        point.positions = point.positions[::-1]
    assert_same(received(Decoder(declared, PERIOD), messages)[0], frame)
    trajectory.joint_names = ["b", "c"]
    with pytest.raises(RunError, match="without the joints a"):
        received(Decoder(declared, PERIOD), messages)


def test_an_image_that_is_slower_than_the_joints_is_sent_once():
    declared = {"wrist": Signal((2, 3, 3), kind="image"), "x": Signal(())}
    encoder, decoder, images = Encoder(declared, PERIOD), Decoder(declared, PERIOD), 0
    for step in range(6):
        frame = frame_of(wrist=np.arange(18, dtype=np.uint8).reshape(2, 3, 3) + step // 3, x=float(step))
        messages = sent(encoder, frame, step)
        images += "image/wrist" in dict(messages)
        assert_same(received(decoder, messages)[0], frame)
    assert images == 2


def test_a_sender_that_changes_its_order_of_joints_is_not_misread():
    scenario = g1(duration=0.12)
    signals = runner_of(scenario).plan.interface.observations
    encoder, decoder = Encoder(signals, PERIOD), Decoder(signals, PERIOD)
    for step in steps(scenario):
        parts = dict(encoder.encode(step.sensors, tick(step.index), {}))
        if step.index in (3, 4):  # two names of one length, so the message keeps its size
            message = deserialize_message(parts["joint_states"], wire.message_type("joint_states"))
            for field in (message.name, message.position, message.velocity, message.effort):
                field[1], field[8] = field[8], field[1]
            parts["joint_states"] = serialize_message(message)
        assert_same([decoder.add(*part) for part in parts.items()][-1][0], step.sensors)
