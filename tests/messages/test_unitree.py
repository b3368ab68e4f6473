"""Unitree's messages, against its C structs, its SDK's CRCs, a bit-by-bit CRC, and rclpy's own serialiser."""

import itertools
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rclpy.serialization import deserialize_message, serialize_message

from robustrl_ros.drivers import interfaces
from robustrl_ros.messages.cdr import Malformed
from robustrl_ros.messages.unitree import unitree_go, unitree_hg
from robustrl_ros.messages.unitree.remote import Remote
from robustrl_ros.messages.unitree.structs import crc
from robustrl_ros.messages.unitree.unitree_hg import LOW_CMD

OFFSETS = [
    (unitree_hg.LOW_STATE.dtype["imu_state"], 56, [0, 16, 28, 40, 52]),
    (unitree_hg.LOW_STATE.dtype["motor_state"].base, 56, [0, 4, 8, 12, 16, 20, 24, 28, 36, 40]),
    (LOW_CMD.dtype["motor_cmd"].base, 28, [0, 4, 8, 12, 16, 20, 24]),
    (LOW_CMD.dtype, 1004, [0, 1, 4, 984, 1000]),
    (unitree_hg.LOW_STATE.dtype, 2092, [0, 8, 9, 12, 16, 72, 2032, 2072, 2088]),
]


@pytest.fixture(scope="module")
def hg():
    interfaces.provide("unitree_hg")
    import unitree_hg.msg

    return unitree_hg.msg


@pytest.mark.parametrize(("dtype", "size", "offsets"), OFFSETS)
def test_structs_have_the_makers_offsets(dtype, size, offsets):
    assert (dtype.itemsize, [dtype.fields[name][1] for name in dtype.names]) == (size, offsets)


def last_word(data):
    return int.from_bytes(data[-4:], "little")


def test_crc_vectors():
    assert crc(bytes(4)) == 0xC704DD7B
    assert crc(struct.pack("<I", 0x12345678)) == 0xDF8A8A2B
    assert crc(bytes(1000)) == 0xFE172F9F
    assert last_word(unitree_hg.write_command(5, kd=8)) == 0xE61896D2
    assert last_word(unitree_hg.write_command(5, q=np.arange(29) / 8, dq=-0.5, tau=0.25, kp=100, kd=2)) == 0xCD0E9922
    assert last_word(unitree_hg.LOW_STATE.write(np.zeros((), unitree_hg.LOW_STATE.dtype))) == 0xD64BB04A


def count_into(record, numbers):
    """Each number of each field, in the message's order."""
    for name in record.dtype.names:
        field = record[name]
        if field.dtype.names:
            for index in np.ndindex(field.shape):
                count_into(field[(*index, ...)], numbers)
        else:
            field.flat = list(itertools.islice(numbers, field.size))


@pytest.mark.parametrize(
    ("codec", "size", "of_zeros", "of_counting"),
    [(unitree_go.LOW_CMD, 812, 0x4B5A4880, 0x4F6A590C), (unitree_go.LOW_STATE, 1180, 0x85F11EA6, 0xBF289F63)],
)
def test_a_go2s_structs_have_the_sdks_sizes_and_crcs(codec, size, of_zeros, of_counting):
    """The figures are from `utils/crc.py` of unitree_sdk2_python 37116c5. Counting shows a field out of place."""
    record = np.zeros((), codec.dtype)
    assert (codec.dtype.itemsize, last_word(codec.write(record))) == (size, of_zeros)
    count_into(record, itertools.cycle(range(1, 128)))
    assert last_word(codec.write(record)) == of_counting


def test_a_go2s_commands_have_the_sdks_crcs():
    """From the same file, for a message that was set up as in `go2_stand_example.py`."""
    assert last_word(unitree_go.write_command(kd=5)) == 0x32501D51
    assert last_word(unitree_go.write_command(q=np.arange(12) / 8, dq=-0.5, tau=0.25, kp=60, kd=5)) == 0xC457447B


@given(st.lists(st.integers(0, 2**32 - 1), min_size=1, max_size=20))
def test_crc_equals_the_shift_register(words):
    register = 0xFFFFFFFF
    for word in words:
        register ^= word
        for _ in range(32):
            register = (register << 1 & 0xFFFFFFFF) ^ (0x04C11DB7 if register >> 31 else 0)
    assert crc(struct.pack(f"<{len(words)}I", *words)) == register


def assert_same(message, record):
    assert tuple(message.get_fields_and_field_types()) == record.dtype.names
    for name in record.dtype.names:
        value, own = getattr(message, name), record[name]
        if not own.dtype.names:
            assert np.array_equal(value, own), name
        else:
            for pair in zip(value, own, strict=True) if own.ndim else [(value, own)]:
                assert_same(*pair)


def test_ros_reads_every_field_as_we_wrote_it_and_back(hg):
    noise = np.random.default_rng(0).integers(
        1, 100, unitree_hg.LOW_STATE.dtype.itemsize, np.uint8
    )  # padding too; never a NaN
    state = unitree_hg.LOW_STATE.write(noise.view(unitree_hg.LOW_STATE.dtype).reshape(()))
    command = unitree_hg.write_command(5, *np.random.default_rng(1).normal(size=(5, 29)))
    for data, kind, read in (
        (state, hg.LowState, unitree_hg.LOW_STATE.read),
        (command, hg.LowCmd, unitree_hg.LOW_CMD.read),
    ):
        message = deserialize_message(data, kind)
        assert_same(message, read(data))
        assert read(serialize_message(message)) == read(data)
    assert unitree_hg.LOW_STATE.read(state)["tick"] == noise[12:16].view("<u4")[0]


@given(st.integers(4, 1003), st.integers(0, 7))
def test_a_flipped_bit_is_refused_or_lay_in_padding(place, bit):
    data = unitree_hg.write_command(5, q=0.1, kp=100, kd=2)
    damaged = bytearray(data)
    damaged[place] ^= 1 << bit
    if place == 7 or (32 < place < 984 and (place - 4) % 28 in (1, 2, 3)):
        assert unitree_hg.LOW_CMD.read(bytes(damaged)) == unitree_hg.LOW_CMD.read(data)
    else:
        with pytest.raises(Malformed, match="CRC"):
            unitree_hg.LOW_CMD.read(bytes(damaged))


def test_a_short_message_is_refused():
    with pytest.raises(Malformed, match="2092 bytes"):
        unitree_hg.LOW_STATE.read(unitree_hg.write_command(5))


def test_the_remotes_bytes():
    data = bytes(2) + struct.pack("<Hfffff", 1 << 3 | 1 << 8, 0.25, 0.5, -0.75, 0.0, 1.0) + bytes(16)
    remote = Remote.read(data)
    assert remote == ({"select", "a"}, 0.25, 1.0, 0.5, -0.75)
    assert remote.velocity == (1.0, -0.25, -0.5)
    assert remote.write().tobytes() == data
