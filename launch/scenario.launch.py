"""ros2 launch robustrl_ros scenario.launch.py scenario:=NAME_OR_PATH"""

from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, RegisterEventHandler, Shutdown, TimerAction
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription
from robustrl_ros.core.exits import exit_status

with exit_status():
    from robustrl_ros.cli.launching import ARGUMENTS, Launched


def shut_down(seconds: float | None) -> object:
    if seconds is None:
        return None
    return TimerAction(period=seconds, actions=[Shutdown()]) if seconds else Shutdown()


@exit_status()
def start(context: LaunchContext) -> list[object]:
    launched = Launched(context.launch_configurations)
    exited = exit_status()(launched.exited)
    nodes = [
        Node(
            executable=process.command[0],
            arguments=process.command[1:],
            exec_name=process.name,
            namespace=process.namespace,
            parameters=[{name: ParameterValue(x, value_type=type(x)) for name, x in process.parameters.items()}],
            remappings=list(process.remappings.items()),
            env=process.environment,
            output="screen",
            sigterm_timeout="2",
            sigkill_timeout="1",
            on_exit=lambda event, _, name=process.name: shut_down(exited(name, event.returncode)),
        )
        for process in launched.run.processes
    ]
    on_shutdown = OnShutdown(on_shutdown=lambda *_: launched.stopping())
    return [LogInfo(msg=launched.run.banner), RegisterEventHandler(on_shutdown), *nodes]


def generate_launch_description() -> LaunchDescription:
    declared = [DeclareLaunchArgument(name, default_value=x, description=about) for name, x, about in ARGUMENTS]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
