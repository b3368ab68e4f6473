"""The `params/deploy.yaml` of `unitree_rl_lab` and `unitree_rl_mjlab`."""

from __future__ import annotations

from typing import Annotated, Any

from robustrl_ros.core.errors import choose, unknown, within
from robustrl_ros.core.units import measured_in
from robustrl_ros.policies.exports import trainer_terms
from robustrl_ros.policies.exports.importer import IMPORTERS, Importer
from robustrl_ros.policies.exports.keys import Count, Number, Positive, Range, Section
from robustrl_ros.policies.exports.settings import BY_FRAME, BY_TERM, NO_LIMIT, TRACKS, Key, Missing, Settings
from robustrl_ros.policies.exports.trainer_terms import (
    ASSET_KEYS,
    FUNCTIONS,
    TERM_KEY,
    matching,
    motors,
    numbers,
    patterns,
    pick_joints,
)

_ACTION = "JointPositionAction"
_Period = Annotated[Positive, measured_in("s")]
_NO_GAINS = Missing("deploy.yaml has kp 0 and kd 0, as its exporter writes for an explicit actuator")
_HARMLESS = (
    "commands",  # the limits of the operator's stick; here the task gives the command
    rf"{TERM_KEY}/params/(command_name|action_name)",  # there is one of each
    rf"{TERM_KEY}/params/asset_cfg/(name|preserve_order)",  # `joint_ids` is their result
    ASSET_KEYS,
)


def read_deploy(deploy: Section, settings: Settings, earlier: Settings) -> None:
    """Joint i of the trainer is motor `joint_ids_map[i]`. The gains alone are in motor order."""
    ids, names = deploy.need("joint_ids_map", list[Count]), motors()
    if len(ids) != len(names):
        raise deploy.error(trainer_terms.other_robot(len(ids)), "joint_ids_map")
    if sorted(ids) != list(range(len(names))):
        raise deploy.error(f"expected each of the G1's {len(names)} motors once", "joint_ids_map")
    joints = settings.values[Key.ORDER] = [names[motor] for motor in ids]
    settings.values[Key.RATE] = 1 / deploy.need("step_dt", _Period)
    pose, kp, kd = (
        _each(deploy, key, deploy.need(key, list[Number]), among)
        for key, among in (("default_joint_pos", joints), ("stiffness", names), ("damping", names))
    )
    driven = _action(deploy.part("actions"), joints, settings)
    unset = {joint: _NO_GAINS for joint in driven if kp[joint] == kd[joint] == 0}
    for setting, values in (("default_pose", pose), ("kp", kp | unset), ("kd", kd | unset)):
        settings.for_joints(setting, values)
    _observation(deploy.part("observations"), joints, settings)


def _each(section: Section, key: str, values: list[Any], joints: list[str]) -> dict[str, Any]:
    if len(values) not in (1, len(joints)):
        raise section.error(f"expected {len(joints)} values, not {len(values)}", key)
    return dict(zip(joints, values * len(joints), strict=False))


def _picked(section: Section, joints: list[str]) -> list[str]:
    picked = pick_joints(section, joints)
    named = {joint for pattern in patterns(section, "joint_names") for joint in matching(pattern, joints)}
    if "joint_names" in section and (odd := sorted(named ^ set(picked))):
        sizes = f"`joint_names` matches {len(named)} joints and `joint_ids` picks {len(picked)}"
        raise section.error(f"{sizes}; only one of them has {odd[0]}", "joint_names")
    return picked


def _action(actions: Section, joints: list[str], settings: Settings) -> list[str]:
    for name in actions.data.keys() - {_ACTION}:
        raise actions.error(unknown("action", name, [_ACTION]) + ", or write a card for this network", name)
    if _ACTION not in actions:
        raise actions.error(f"the key {_ACTION!r} is missing")
    action = actions.part(_ACTION)
    driven = settings.values[Key.DRIVEN] = _picked(action, joints)
    settings.for_joints("action.scale", _each(action, "scale", numbers(action, "scale") or [1.0], driven))
    settings.for_joints("action.offset", _each(action, "offset", numbers(action, "offset") or [0.0], driven))
    settings.for_joints("action.limits", _each(action, "clip", action.get("clip", list[Range]) or [NO_LIMIT], driven))
    return driven


def _observation(group: Section, joints: list[str], settings: Settings) -> None:
    specs = group.parts()
    if not specs:
        raise group.error("there are no terms")
    if all("params" not in spec.data and name not in FUNCTIONS for name, spec in specs.items()):  # groups of terms
        if len(specs) != 1:
            raise group.error(f"a card feeds one input of a network, but here are the groups {', '.join(specs)}")
        _observation(next(iter(specs.values())), joints, settings)
        return
    if "motion_command" in specs:
        raise group.error(TRACKS, "motion_command")
    scale_first = group.get("scale_first", bool, False)
    terms = [_term(name, group.part(name), joints, scale_first) for name in group.data if name in (*specs, *FUNCTIONS)]
    lengths, whole_frames = {term["history"] for term in terms}, group.get("use_gym_history", bool, False)
    if whole_frames and len(lengths) > 1:
        raise group.error("it stacks whole frames, so every term needs the same history_length", "use_gym_history")
    if max(lengths) > 1:
        settings.values[Key.STACKING] = BY_FRAME if whole_frames else BY_TERM
    settings.add_terms(terms)


def _term(name: str, spec: Section, joints: list[str], scale_first: bool) -> dict[str, Any]:
    with within(*spec.place):
        term = FUNCTIONS[choose("term", name, FUNCTIONS)]
    term = term | trainer_terms.scale_and_clip(spec) | {"history": spec.get("history_length", Count) or 1}
    params, scale = spec.part("params"), term["scale"]
    picked = _picked(params.part("asset_cfg"), joints)
    if term["term"].startswith("joint_"):
        term["joints"] = picked
    if term["term"] == "clock":
        term |= trainer_terms.clock(params)
    if scale_first and term["clip"] != NO_LIMIT:
        if len(set(scale)) > 1 or scale[0] <= 0:
            raise spec.error("with scale_first, a clipped term needs one positive scale for all its elements", "scale")
        term["clip"] = [bound / scale[0] for bound in term["clip"]]
    return term


# It comes first, since the maker's own controller runs by it.
IMPORTERS.add("unitree", Importer(read_deploy, "deploy.yaml", 10, "joint_ids_map", _HARMLESS, decisive=True))
