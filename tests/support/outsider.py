"""A node that looks for a run for some seconds, says the given words to it, and prints what it saw and was told."""

import json
import sys

import rclpy
from rclpy.task import Future
from std_srvs.srv import Trigger

seconds, *services = sys.argv[1:]
rclpy.init(args=[])
node = rclpy.create_node("outsider", start_parameter_services=False, enable_rosout=False)
clients, answers = {name: node.create_client(Trigger, name) for name in services}, {}
rclpy.spin_until_future_complete(node, Future(), timeout_sec=float(seconds))
for name, client in clients.items():
    answer = client.call_async(Trigger.Request())  # whether or not it has seen a server
    rclpy.spin_until_future_complete(node, answer, timeout_sec=10 if client.service_is_ready() else 1)
    answers[name.rpartition("/")[2]] = answer.result().success if answer.done() else None
print(json.dumps({"nodes": sorted(set(node.get_node_names()) - {"outsider"}), "answers": answers}))
rclpy.shutdown()
