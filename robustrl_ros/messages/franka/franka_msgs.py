"""The Franka's state, hand, error recovery and collision thresholds. From franka_ros2 (Apache-2.0)."""

from robustrl_ros.messages.makers import Package

ERRORS = (
    "joint_position_limits_violation", "cartesian_position_limits_violation", "self_collision_avoidance_violation",
    "joint_velocity_violation", "cartesian_velocity_violation", "force_control_safety_violation", "joint_reflex",
    "cartesian_reflex", "max_goal_pose_deviation_violation", "max_path_pose_deviation_violation",
    "cartesian_velocity_profile_safety_violation", "joint_position_motion_generator_start_pose_invalid",
    "joint_motion_generator_position_limits_violation", "joint_motion_generator_velocity_limits_violation",
    "joint_motion_generator_velocity_discontinuity", "joint_motion_generator_acceleration_discontinuity",
    "cartesian_position_motion_generator_start_pose_invalid", "cartesian_motion_generator_elbow_limit_violation",
    "cartesian_motion_generator_velocity_limits_violation", "cartesian_motion_generator_velocity_discontinuity",
    "cartesian_motion_generator_acceleration_discontinuity", "cartesian_motion_generator_elbow_sign_inconsistent",
    "cartesian_motion_generator_start_elbow_invalid", "cartesian_motion_generator_joint_position_limits_violation",
    "cartesian_motion_generator_joint_velocity_limits_violation",
    "cartesian_motion_generator_joint_velocity_discontinuity",
    "cartesian_motion_generator_joint_acceleration_discontinuity", "cartesian_position_motion_generator_invalid_frame",
    "force_controller_desired_force_tolerance_violation", "controller_torque_discontinuity",
    "start_elbow_sign_inconsistent", "communication_constraints_violation", "power_limit_violation",
    "joint_p2p_insufficient_torque_for_planning", "tau_j_range_violation", "instability_detected",
)  # fmt: skip
_MODES = ("OTHER", "IDLE", "MOVE", "GUIDING", "REFLEX", "USER_STOPPED", "AUTOMATIC_ERROR_RECOVERY")


def _each(kind: str, *names: str) -> str:
    return ", ".join(f"{kind} {name}" for name in names)


_ROBOT_STATE = (
    "std_msgs/Header header, CollisionIndicators collision_indicators",
    _each("sensor_msgs/JointState", "measured_joint_state", "desired_joint_state", "measured_joint_motor_state"),
    "float64[7] ddq_d, float64[7] dtau_j, sensor_msgs/JointState tau_ext_hat_filtered, Elbow elbow",
    _each("geometry_msgs/WrenchStamped", "k_f_ext_hat_k", "o_f_ext_hat_k"),
    _each("geometry_msgs/InertiaStamped", "inertia_ee", "inertia_load", "inertia_total"),
    _each("geometry_msgs/PoseStamped", "o_t_ee", "o_t_ee_d", "o_t_ee_c", "f_t_ee", "ee_t_k"),
    _each("geometry_msgs/TwistStamped", "o_dp_ee_d", "o_dp_ee_c"),
    "geometry_msgs/AccelStamped o_ddp_ee_c, float64 time, float64 control_command_success_rate",
    _each("uint8", *(f"ROBOT_MODE_{mode}={number}" for number, mode in enumerate(_MODES)), "robot_mode"),
    "Errors current_errors, Errors last_motion_errors",
)
_GRIPPER_OUTCOME = "bool success, string error | float64 current_width"
_FIELD_LISTS = {
    "msg/Errors": _each("bool", *ERRORS),
    "msg/Elbow": "float64[2] position, float64[2] desired_position, float64[2] commanded_position, "
    "float64[2] commanded_velocity, float64[2] commanded_acceleration",
    "msg/CollisionIndicators": "geometry_msgs/Vector3 is_cartesian_linear_collision, "
    "geometry_msgs/Vector3 is_cartesian_angular_collision, geometry_msgs/Vector3 is_cartesian_linear_contact, "
    "geometry_msgs/Vector3 is_cartesian_angular_contact, float64[7] is_joint_collision, float64[7] is_joint_contact",
    "msg/FrankaRobotState": ", ".join(_ROBOT_STATE),
    "msg/GraspEpsilon": "float64 inner 0.005, float64 outer 0.005",
    "action/Move": f"float64 width, float64 speed | {_GRIPPER_OUTCOME}",
    "action/Grasp": f"float64 width, GraspEpsilon epsilon, float64 speed, float64 force | {_GRIPPER_OUTCOME}",
    "action/Homing": f"| {_GRIPPER_OUTCOME}",
    "action/ErrorRecovery": "| |",
    "srv/SetForceTorqueCollisionBehavior": "float64[7] lower_torque_thresholds_nominal, "
    "float64[7] upper_torque_thresholds_nominal, float64[6] lower_force_thresholds_nominal, "
    "float64[6] upper_force_thresholds_nominal | bool success, string error",
}
PACKAGE = Package("franka_msgs", _FIELD_LISTS)
