"""One node of graph.py's yardstick: rclpy alone, passing ready-made messages round a ring. The last node listens."""

import contextlib
import pickle
import sys
import time
from functools import partial
from pathlib import Path

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.experimental import EventsExecutor
from rclpy.serialization import deserialize_message
from rclpy.task import Future
from rosgraph_msgs.msg import Clock

from robustrl_ros.nodes.wire import message_type

edges, laps, index = pickle.loads(Path(sys.argv[1]).read_bytes()), int(sys.argv[2]), int(sys.argv[3])
names, stamps, done = list(edges), [], Future()
rclpy.init()
node = rclpy.create_node(f"relay{index}", namespace="/relay")
outgoing, heard, connected = [], set(), []


def send():
    for publisher, message in outgoing:
        publisher.publish(message)


def hear(part, message):
    heard.add(part)
    if len(heard) == len(edges[names[index - 1]]):
        heard.clear()
        stamps.append(time.monotonic())
        done.set_result(None) if index == 0 and len(stamps) > laps + 100 else send()


def begin():
    """Two seconds after the last connection that it can see, and again until the first lap comes round."""
    topics = [f"/relay/{edge}/{part}" for edge in edges for part in edges[edge]]
    connected.append(all(node.count_publishers(topic) and node.count_subscribers(topic) == 2 for topic in topics))
    if connected[-1] and sum(connected) % 20 == 0:
        send()


if index == len(names):
    node.create_subscription(Clock, "clock", lambda data: None, 256, raw=True)
    for edge, parts in edges.items():
        for part in parts:
            node.create_subscription(message_type(part), f"{edge}/{part}", lambda data: None, 256, raw=True)
else:
    if index == 0:
        outgoing.append((node.create_publisher(Clock, "clock", 10), Clock()))
        node.create_timer(0.1, lambda: stamps or begin())
    for part, (_, data) in edges[names[index]].items():
        publisher = node.create_publisher(message_type(part), f"{names[index]}/{part}", 256)
        outgoing.append((publisher, deserialize_message(data, message_type(part))))
    for part in edges[names[index - 1]]:
        node.create_subscription(message_type(part), f"{names[index - 1]}/{part}", partial(hear, part), 256)

executor = EventsExecutor()
executor.add_node(node)
with contextlib.suppress(ExternalShutdownException):
    executor.spin_until_future_complete(done, timeout_sec=300)
if done.done():
    print((stamps[-1] - stamps[-1 - laps]) / laps)
node.destroy_node()
rclpy.try_shutdown()
