"""A `unitree_rl_lab` export folder, as it comes: `params/deploy.yaml` and `exported/policy.onnx`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import Document, read_document
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.robots import load_robot
from robustrl_ros.policies.card_policy import CardSource

DEPLOY = Path("params", "deploy.yaml")
ISAAC_TERMS: dict[str, dict[str, Any]] = {
    "base_lin_vel": {"term": "base_linear_velocity"},
    "base_ang_vel": {"term": "base_angular_velocity"},
    "projected_gravity": {"term": "projected_gravity"},
    "velocity_commands": {"term": "command"},
    "joint_pos": {"term": "joint_position", "absolute": True},
    "joint_pos_rel": {"term": "joint_position"},
    "joint_vel": {"term": "joint_velocity"},
    "joint_vel_rel": {"term": "joint_velocity"},
    "last_action": {"term": "last_action"},
    "gait_phase": {"term": "clock", "function": "sin", "offsets": [0, 0.25]},  # a sine, then a cosine
}
"""Isaac Lab's and Unitree's observation functions, as card terms."""
_SWITCHES = ("scale_first", "use_gym_history")


@contextmanager
def as_written_by(maker: str) -> Iterator[None]:
    """Turn a missing key or a value of the wrong type into a message."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"not as {maker} writes it: the key {error} is missing") from None
    except (TypeError, LookupError, ValueError, AttributeError, ArithmeticError) as error:
        raise InputError(f"not as {maker} writes it: {error}") from None


def pick_joints(ids: list[int | None] | None, joints: list[str]) -> list[str]:
    """Isaac Lab's `joint_ids`: a list of indices, or a slice, which is saved as its three arguments."""
    if ids is None or None in ids:
        return joints[slice(*ids or [None])]
    if not all(isinstance(index, int) and 0 <= index < len(joints) for index in ids):
        raise InputError(f"expected indices from 0 to {len(joints) - 1}", "joint_ids")
    return [joints[index or 0] for index in ids]


def read_unitree_export(folder: Path) -> CardSource:
    deploy = read_document(folder / DEPLOY)
    with deploy.placing(), as_written_by("unitree_rl_lab"):
        card = _card(deploy.data)
    return CardSource(Document(f"the card made from {deploy.name}", card), folder, folder.name, [folder / DEPLOY])


def _card(deploy: dict[str, Any]) -> dict[str, Any]:
    """Joint i of the trainer is motor `joint_ids_map[i]`. The gains alone are in motor order."""
    motors, names = deploy["joint_ids_map"], list(load_robot("g1").joints)
    if sorted(motors) != list(range(len(names))):
        raise InputError(f"expected each of the G1's {len(names)} motors once", "joint_ids_map")
    for key in ("default_joint_pos", "stiffness", "damping"):
        if len(deploy[key]) != len(names):
            raise InputError(f"expected {len(names)} values, not {len(deploy[key])}", key)
    joints = [names[motor] for motor in motors]
    settings = {
        names[motor]: {"position": position, "kp": deploy["stiffness"][motor], "kd": deploy["damping"][motor]}
        for motor, position in zip(motors, deploy["default_joint_pos"], strict=True)
    }
    with within("actions"):
        _only("action", deploy["actions"], ["JointPositionAction"])
    with within("actions", "JointPositionAction"):
        action = deploy["actions"]["JointPositionAction"]
        _only("key", action, ["clip", "joint_names", "scale", "offset", "joint_ids"])
        driven = pick_joints(action.get("joint_ids"), joints)
    with within("observations"):
        observation = _observation(deploy["observations"], joints)
    return {
        "robot": "g1",
        "model": "exported/policy.onnx",
        "rate": 1 / deploy["step_dt"],
        "joints": driven,
        "default_pose": [settings[joint]["position"] for joint in driven],
        "kp": [settings[joint]["kp"] for joint in driven],
        "kd": [settings[joint]["kd"] for joint in driven],
        "held": {joint: held for joint, held in settings.items() if joint not in driven},
        **observation,
        "action": {"scale": action["scale"] or 1, "offset": action["offset"] or 0, "limits": action.get("clip")},
    }


def _only(what: str, given: Iterable[str], known: list[str]) -> None:
    """Whatever else there is may change what the network sees or does, so it cannot be passed over."""
    for key in given:
        if key not in known:
            raise InputError(unknown(what, key, known) + ", or write a card for this network", key)


def _observation(group: dict[str, Any], joints: list[str]) -> dict[str, Any]:
    specs = {name: spec for name, spec in group.items() if name not in _SWITCHES}
    if all("params" not in spec and name not in ISAAC_TERMS for name, spec in specs.items()):  # groups of terms
        if len(group) != 1:
            raise InputError(f"a card feeds one input of a network, but here are the groups {', '.join(specs)}")
        with within(*group):
            return _observation(*group.values(), joints)  # type: ignore[call-arg]
    terms = []
    for name, spec in specs.items():
        with within(name):
            terms.append(_term(name, spec, joints, bool(group.get("scale_first"))))
    if not group.get("use_gym_history"):
        return {"observation": terms}
    lengths = {term.pop("history") for term in terms}
    if len(lengths) > 1:
        raise InputError("it stacks whole frames, so every term needs the same history_length", "use_gym_history")
    return {"observation": terms, "history": lengths.pop()}


def _term(name: str, spec: dict[str, Any], joints: list[str], scale_first: bool) -> dict[str, Any]:
    term = dict(ISAAC_TERMS[choose("term", name, ISAAC_TERMS)])
    _only("key", spec, ["params", "clip", "scale", "history_length"])
    params, scale, clip = spec.get("params") or {}, spec.get("scale"), spec.get("clip")
    with within("params"):
        _only("parameter", params, ["asset_cfg", "command_name", "action_name", "period"])
        if term["term"].startswith("joint_"):
            term["joints"] = pick_joints(params.get("asset_cfg", {}).get("joint_ids"), joints)
        if term["term"] == "clock":
            term["frequency"] = 1 / params["period"]
    if scale_first and clip and scale:
        if len(set(scale)) > 1 or scale[0] <= 0:
            raise InputError("with scale_first, a clipped term needs one positive scale for all its elements", "scale")
        clip = [bound / scale[0] for bound in clip]
    return term | {"scale": scale, "clip": clip, "history": spec.get("history_length") or 1}
