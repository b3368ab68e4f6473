"""`robustrl operate`."""

import os
from typing import Annotated

import typer

from robustrl_ros.core.errors import RunError, choose
from robustrl_ros.core.hardware import WORDS, ros_name


def operate(
    word: Annotated[str, typer.Argument(help=f"One of {', '.join(WORDS)}.")],
    namespace: Annotated[str, typer.Option(help="The run's.")] = "/robustrl",
    wait: Annotated[float, typer.Option(min=0, max=600, help="Seconds to look for the run.")] = 10.0,
) -> None:
    """Say a word to a run on hardware, from another terminal. It is too slow to start for an emergency stop."""
    from robustrl_ros.core.plugins import require
    from robustrl_ros.nodes.isolation import Reservation, local_defaults

    service = "/" + f"{ros_name(namespace)}/operator/{choose('word', word, WORDS)}".replace("//", "/").lstrip("/")
    require("rclpy", "ros", "robustrl operate")
    Reservation(None).release()  # which checks the domain
    os.environ.update(local_defaults())
    import rclpy
    from std_srvs.srv import Trigger

    rclpy.init(args=[])
    node = rclpy.create_node("operator", start_parameter_services=False)
    try:
        client = node.create_client(Trigger, service)
        if not client.wait_for_service(wait):
            raise RunError(f"no run on hardware serves {service} on ROS domain {os.environ['ROS_DOMAIN_ID']}")
        answer = client.call_async(Trigger.Request())
        rclpy.spin_until_future_complete(node, answer, timeout_sec=max(wait, 1))
        if not answer.done() or not answer.result().success:
            raise RunError(f"refused: {answer.result().message}" if answer.done() else "the bridge did not answer")
    finally:
        node.destroy_node()
        rclpy.shutdown()
