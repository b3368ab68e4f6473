"""`robustrl node`."""

import typer

PARSING = {"context_settings": {"allow_extra_args": True, "ignore_unknown_options": True}}  # ROS reads the rest


def node(context: typer.Context) -> None:
    """Run nodes by themselves: ROLE... [--unsafe-network] --ros-args -p scenario:=NAME.

    The roles are simulator, sensor_disruptor, defense, policy, actuator_disruptor and recorder. To replace one with a
    node of yours, list the others in the parameter `nodes`.
    """
    from robustrl_ros.nodes.main import main

    main(arguments=context.args)
