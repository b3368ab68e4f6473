"""The bag of a recorder that was killed."""

import numpy as np
import pytest
from mcap.reader import make_reader
from sensor_msgs.msg import Image, Imu

from robustrl_ros.bags.reading import BagReader
from robustrl_ros.nodes.bag import Bag, mend


def indexed(path):
    with path.open("rb") as file:
        messages = make_reader(file, validate_crcs=True).iter_messages()
        return [(schema.name, schema.data, channel.topic, x.log_time, x.data) for schema, channel, x in messages]


@pytest.mark.parametrize("share", [0, 0.3, 0.8, 1])
def test_it_gets_an_index_and_keeps_every_message_that_can_be_read(tmp_path, share):
    bag, random = Bag(path := tmp_path / "run.mcap"), np.random.default_rng(0)
    for time in range(200):
        bag.write(*(("/imu", Imu), ("/a", Image), ("/b", Image))[time % 3], b"\0\1" + random.bytes(10_000), time)
    bag.close()
    whole = indexed(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    readable = len(list(BagReader(path))) if share else 0
    mend(path)
    assert indexed(path) == whole[:readable]
    assert readable == pytest.approx(200 * share, abs=15)
