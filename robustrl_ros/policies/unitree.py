"""A `unitree_rl_lab` export folder, as it comes: `params/deploy.yaml` and `exported/policy.onnx`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import Document, read_document
from robustrl_ros.core.errors import InputError, choose, within
from robustrl_ros.core.robots import load_robot
from robustrl_ros.policies.card_policy import CardSource

DEPLOY = Path("params", "deploy.yaml")
_TERMS = {
    "base_lin_vel": "base_linear_velocity",
    "base_ang_vel": "base_angular_velocity",
    "projected_gravity": "projected_gravity",
    "velocity_commands": "command",
    "joint_pos_rel": "joint_position",
    "joint_vel_rel": "joint_velocity",
    "last_action": "last_action",
}


def read_unitree_export(folder: Path) -> CardSource:
    deploy = read_document(folder / DEPLOY)
    with deploy.placing():
        try:
            card = _card(deploy.data)
        except (KeyError, TypeError, IndexError, ValueError, AttributeError, ZeroDivisionError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"not as unitree_rl_lab writes it: {type(error).__name__} {error}") from None
    return CardSource(Document(f"the card made from {deploy.name}", card), folder, folder.name, [folder / DEPLOY])


def _card(deploy: dict[str, Any]) -> dict[str, Any]:
    """Slot i of the network is motor `joint_ids_map[i]`. The gains alone are in motor order."""
    motors, names = deploy["joint_ids_map"], list(load_robot("g1").joints)
    if sorted(motors) != list(range(len(names))):
        raise InputError(f"expected each of the G1's {len(names)} motors once", "joint_ids_map")
    (action,) = deploy["actions"].values()
    terms = []
    for name, term in deploy["observations"].items():
        with within("observations", name):
            settings = {
                "scale": term.get("scale"),
                "clip": term.get("clip"),
                "history": term.get("history_length") or 1,
            }
            terms.append({"term": _TERMS[choose("term", name, _TERMS)], **settings})
    return {
        "robot": "g1",
        "model": "exported/policy.onnx",
        "rate": 1 / deploy["step_dt"],
        "joints": [names[motor] for motor in motors],
        "default_pose": deploy["default_joint_pos"],
        "kp": [deploy["stiffness"][motor] for motor in motors],
        "kd": [deploy["damping"][motor] for motor in motors],
        "observation": terms,
        "action": {"scale": action["scale"], "offset": action["offset"], "limits": action.get("clip")},
    }
