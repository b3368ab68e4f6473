"""ros2 launch robustrl_ros disrupt.launch.py input:=/scan output:=/scan_bad shift:=mode=gauss,severity=2cm"""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

PARAMETERS = {
    "input": "The topic to read",
    "output": "The topic to write",
    "shift": "A shift, as in mode=gauss,severity=2cm. Put ; between several",
    "seed": "Of the random draws",
    "plugins": "A module or .py file that registers shifts. Put ; between several",
    "allow_commands": "true also disrupts what is not a known sensor. There is no safety gate",
    "use_sim_time": "true makes delays and schedules follow /clock",
}
OF_THE_NODE = {
    "params_file": "A YAML file of the node's parameters, for those that are not given here",
    "name": "The node's name: disrupt",
    "namespace": "The node's namespace",
}


def parameter(name: str, typed: str) -> ParameterValue:
    """Plain values stay as they are. Launch would read a bare string as YAML, and a shift would become a mapping."""
    if name in ("shift", "plugins"):
        return ParameterValue([part.strip() for part in typed.split(";")])
    return ParameterValue(switch(typed) if name == "use_sim_time" else typed)


def switch(typed: str) -> bool:
    if typed.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"use_sim_time must be true or false, not {typed!r}")
    return typed.lower() in ("true", "1")


def start(context: LaunchContext) -> list[Node]:
    given = {name: typed for name in PARAMETERS | OF_THE_NODE if (typed := context.launch_configurations[name])}
    files = [Path(given["params_file"]).expanduser().resolve(strict=True)] if "params_file" in given else []
    stated = {name: parameter(name, given[name]) for name in PARAMETERS if name in given}
    node = Node(
        package="robustrl_ros",
        executable="disrupt",
        name=given.get("name", "disrupt"),
        namespace=given.get("namespace"),
        parameters=[*files, stated],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    arguments = (PARAMETERS | OF_THE_NODE).items()
    declared = [DeclareLaunchArgument(name, default_value="", description=about) for name, about in arguments]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
