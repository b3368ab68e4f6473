"""Scenarios among a user's own objects."""

from pathlib import Path


def hold(observation):
    return {"joint_target": observation["joint_position"], "gripper": [0.0]}


BLOCKS = {
    "task": "franka/scene",
    "policy": "scenes:hold",
    "task_options": {
        "scene": str(Path(__file__).with_name("blocks.xml")),
        "success": {"body": "object", "within": "3 cm", "of": "target"},
        "duration": 0.1,
    },
}
