"""The kinds of signal that several tasks and robots have."""

from robustrl_ros.core.interface import Signal

XYZ = ("x", "y", "z")
POSITION = Signal((3,), "m", labels=XYZ, scale=0.05)
ORIENTATION = Signal((4,), "rad", "orientation", labels=("w", *XYZ), scale=0.1)

RESERVED = frozenset({
    "joint_position", "joint_velocity", "joint_effort", "joint_target", "applied_target", "kp", "kd", "gripper",
    "gripper_width", "tool_position", "tool_orientation", "base_position", "orientation", "angular_velocity",
    "linear_velocity", "ground_height", "height_scan", "command", "goal", "instruction", "time", "recent", "reward",
    "cost", "learner_reward", "learner_cost", "work", "shove", "reflex", "contact_force", "done", "latency",
    "terminated", "truncated", "stop_reason", "stubbed",
})  # fmt: skip
"""The names of the harness's own signals."""
