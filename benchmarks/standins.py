"""The CPU that `robustrl emulate` takes, and the delay that `robustrl disrupt` really gives.

python benchmarks/standins.py
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1", ROS_DOMAIN_ID="58")

import rclpy
from sensor_msgs.msg import LaserScan

ROBUSTRL = str(Path(sys.executable).with_name("robustrl"))


@contextlib.contextmanager
def running(*arguments):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen([ROBUSTRL, *arguments], **quiet) as process:
        try:
            next(line for line in process.stderr if line.startswith((b"ready", b"waiting")))
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def emulate(robot):
    with tempfile.TemporaryDirectory() as out, running("emulate", robot, "--out", out) as process:
        print(f"emulate {robot}, recording: {process.cpu_percent(interval=10):.0f} % of a core")


def disrupt(node, delay):
    sent, late = {}, []

    def hear(message):
        late.append(time.monotonic() - sent[message.header.stamp.sec])

    publisher = node.create_publisher(LaserScan, f"scan_{delay}", 10)
    node.create_subscription(LaserScan, f"late_{delay}", hear, 10)
    shifts = ["--shift", "mode: gauss, param: ranges, severity: 2 cm", "--shift", f"mode: fixed, severity: {delay} ms"]
    with running("disrupt", f"scan_{delay}", f"late_{delay}", *shifts):
        scan, due = LaserScan(ranges=[2.0] * 1080), time.monotonic()
        while len(late) < 550:
            scan.header.stamp.sec, due = len(sent), due + 0.025
            sent[len(sent)] = time.monotonic()
            publisher.publish(scan)
            while (left := due - time.monotonic()) > 0:
                rclpy.spin_once(node, timeout_sec=left)
    median, worst = np.percentile(late[50:], [50, 99]) * 1e3
    print(f"disrupt, 1080 ranges at 40 Hz, {delay} ms asked: median {median:.1f} ms, 99th percentile {worst:.1f} ms")


if __name__ == "__main__":
    emulate("g1")
    emulate("franka")
    rclpy.init(args=[])
    for delay in (0, 30):
        disrupt(rclpy.create_node(f"benchmark_{delay}"), delay)
    rclpy.shutdown()
