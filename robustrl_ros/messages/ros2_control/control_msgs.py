"""A gripper's action, and a trajectory controller's action and state. From control_msgs (BSD-3-Clause) for Jazzy."""

from robustrl_ros.messages.makers import Package


def _points(*names: str) -> str:
    single = (f"trajectory_msgs/JointTrajectoryPoint {name}" for name in names)
    multi = (f"trajectory_msgs/MultiDOFJointTrajectoryPoint multi_dof_{name}" for name in names)
    return ", ".join(
        ["std_msgs/Header header, string[] joint_names", *single, "string[] multi_dof_joint_names", *multi]
    )


_GRIPPER_STATE = "float64 position, float64 effort, bool stalled, bool reached_goal"
_TOLERANCE = "float64 position, float64 velocity, float64 acceleration"
_FIELD_LISTS = {
    "msg/GripperCommand": "float64 position, float64 max_effort",
    "action/GripperCommand": f"GripperCommand command | {_GRIPPER_STATE} | {_GRIPPER_STATE}",
    "msg/JointTolerance": f"string name, {_TOLERANCE}",
    "msg/JointComponentTolerance": "uint16 X_AXIS=1, uint16 Y_AXIS=2, uint16 Z_AXIS=3, uint16 TRANSLATION=4, "
    f"uint16 ROTATION=5, string joint_name, uint16 component, {_TOLERANCE}",
    "msg/JointTrajectoryControllerState": _points("reference", "feedback", "error", "output")
    + ", float64 speed_scaling_factor",
    "action/FollowJointTrajectory": "trajectory_msgs/JointTrajectory trajectory, "
    "trajectory_msgs/MultiDOFJointTrajectory multi_dof_trajectory, JointTolerance[] path_tolerance, "
    "JointComponentTolerance[] component_path_tolerance, JointTolerance[] goal_tolerance, "
    "JointComponentTolerance[] component_goal_tolerance, builtin_interfaces/Duration goal_time_tolerance "
    "| int32 error_code, int32 SUCCESSFUL=0, int32 INVALID_GOAL=-1, int32 INVALID_JOINTS=-2, "
    "int32 OLD_HEADER_TIMESTAMP=-3, int32 PATH_TOLERANCE_VIOLATED=-4, int32 GOAL_TOLERANCE_VIOLATED=-5, "
    f"string error_string | {_points('desired', 'actual', 'error')}",
}
PACKAGE = Package("control_msgs", _FIELD_LISTS)
