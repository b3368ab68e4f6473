"""The codec, against the independent one of `rosbags`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags.typesys import Stores, get_typestore
from sensor_msgs.msg import JointState, LaserScan

from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.messages import cdr
from robustrl_ros.messages.serialised import Template
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.codec import Decoder, Encoder

TYPES = get_typestore(Stores.ROS2_HUMBLE)
DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
texts = st.text("abé", max_size=5)


@given(st.lists(st.tuples(texts, st.dictionaries(texts, texts, max_size=3)), max_size=3), st.booleans())
def test_diagnostics_are_read_back_in_either_byte_order(statuses, little_endian):
    message = TYPES.deserialize_cdr(cdr.pack_diagnostics(3 * 10**9 + 7, statuses), DIAGNOSTICS)
    assert [(each.name, {x.key: x.value for x in each.values}) for each in message.status] == statuses
    data = bytes(TYPES.serialize_cdr(message, DIAGNOSTICS, little_endian=little_endian))
    assert (cdr.stamp_in(data), list(cdr.statuses(data))) == (3 * 10**9 + 7, [values for _, values in statuses])
    with pytest.raises(cdr.Malformed):
        list(cdr.statuses(data[:-1]))


def test_a_template_changes_its_stamp_and_the_chosen_fields_alone():
    template = Template(LaserScan(range_max=9.0, ranges=[0.0] * 3, intensities=[5.0]), ["ranges", "angle_min"])
    scan = TYPES.deserialize_cdr(template.write(np.array([1, 2, 3, -0.5]), 10**9 + 2), "sensor_msgs/msg/LaserScan")
    assert (scan.header.stamp.sec, scan.header.stamp.nanosec, scan.angle_min, scan.range_max) == (1, 2, -0.5, 9)
    assert (scan.ranges.tolist(), scan.intensities.tolist()) == ([1, 2, 3], [5])


def test_a_frame_with_the_stamp_of_the_last_waits_for_its_own_parts():
    signals = {"joint_position": Signal((1,), labels=("a",))}
    frame = Frame({"joint_position": np.zeros((1, 1))}, np.array([0]), np.array([0]))
    parts, decoder = dict(Encoder(signals, 1).encode(frame, wire.Tick(0, "", 0, 0, 0, 0, 0), {})), Decoder(signals, 1)
    for angle in (1.0, 2.0):
        assert decoder.add("frame", parts["frame"]) is None
        whole = decoder.add("joint_states", bytes(cdr.serialise(JointState(name=["a"], position=[angle]))))
        assert whole[0].signals["joint_position"].tolist() == [[angle]]
