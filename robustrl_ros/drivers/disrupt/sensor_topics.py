"""Which topics `disrupt` takes unless it is told otherwise. No list of commands could be whole, so it lists sensors."""

from __future__ import annotations

import re

from robustrl_ros.core.errors import InputError
from robustrl_ros.messages.makers import traits_of

FLAG = "--allow-commands"
_SENSORS = {
    "sensor_msgs": (  # all but the joystick's
        "BatteryState", "CameraInfo", "CompressedImage", "FluidPressure", "Illuminance", "Image", "Imu", "JointState",
        "LaserScan", "MagneticField", "MultiDOFJointState", "MultiEchoLaserScan", "NavSatFix", "PointCloud",
        "PointCloud2", "Range", "RelativeHumidity", "Temperature", "TimeReference",
    ),
    "nav_msgs": ("Odometry",),
    "geometry_msgs": (
        "AccelWithCovarianceStamped", "PoseWithCovarianceStamped", "TwistWithCovarianceStamped", "WrenchStamped",
    ),
}  # fmt: skip
# Controllers take a JointState or a WrenchStamped as a command too, and only the topic's name shows it.
_COMMANDS = re.compile(
    "cmd|command|set_?point|goal|target|desired|reference|equilibrium|initial_?pose|actuator|gated|request|teleop|"
    "leader|gello|joy|remote|wireless|stop|emergency|safety|dead_?man|heartbeat|enable",
    re.IGNORECASE,
)


def _refusal(reason: str) -> InputError:
    return InputError(
        f"{reason} may command or stop a robot, and `disrupt` has no safety gate: it can lose or delay the order to "
        f"stop. Pass {FLAG}, or allow_commands:=true, if nothing can be hurt"
    )


def require_sensor_type(type_name: str) -> None:
    package, _, name = type_name.partition("/msg/")
    if name not in _SENSORS.get(package, ()) and not traits_of(type_name).sensor:
        raise _refusal(f"{type_name} is not a type that only sensors use. It")


def require_sensor_names(*topics: str) -> None:
    for topic in topics:
        if found := _COMMANDS.search(topic):
            raise _refusal(f"{topic} has `{found[0]}` in its name. It")
