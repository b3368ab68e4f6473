"""A node of the test's own, to talk to the product's processes over DDS."""

import os
import time

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions


class Peer:
    def __init__(self, namespace="/"):
        self.context = rclpy.Context()
        rclpy.init(args=[], context=self.context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(f"peer_{os.getpid()}", namespace=namespace, context=self.context)
        self.executor = SingleThreadedExecutor(context=self.context)
        self.executor.add_node(self.node)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.executor.shutdown()
        self.node.destroy_node()
        self.context.shutdown()

    def until(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not (found := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            self.executor.spin_once(timeout_sec=0.02)
        return found

    def result(self, future):
        self.until(future.done)
        return future.result()

    def publisher(self, kind, topic, qos=10):
        """Returns once it has a reader."""
        publisher = self.node.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        return publisher

    def collect(self, kind, topic, qos, raw=False):
        """A list, which grows while this waits."""
        heard = []
        self.node.create_subscription(kind, topic, lambda message: heard.append(message), qos, raw=raw)
        return heard

    def next(self, heard):
        """A message that was sent after this call: one that comes after any that a queue can hold."""
        count = len(heard) + 6
        self.until(lambda: len(heard) >= count)
        return heard[-1]
