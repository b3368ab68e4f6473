"""A card drafted from the `params/env.yaml` that Isaac Lab saves beside a run."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.robots import load_robot
from robustrl_ros.core.selection import select
from robustrl_ros.policies.drafts import Draft
from robustrl_ros.policies.unitree import ISAAC_TERMS, as_written_by, pick_joints

_MAKERS = ("isaaclab.envs.mdp.", "omni.isaac.lab.envs.mdp.", "unitree_rl_lab.")
_ORDER = "needs the joint order; see --joints"
_NO_LIMIT = [-1e9, 1e9]


def draft_isaac_lab(path: Path, order: list[str] | None = None) -> Draft:
    """`order` is the articulation's `joint_names`, which come from its USD file and are not in `env.yaml`."""
    env = read_document(path)
    with env.placing(), as_written_by("Isaac Lab's manager-based environment"):
        return _Reader(env.data, order).draft(path.resolve().parent)


class _Reader:
    def __init__(self, env: dict[str, Any], order: list[str] | None) -> None:
        self.env, self.order, self.result = env, order, Draft()
        self.joints = order or list(load_robot("g1").joints)
        self.strangers: dict[str, None] = {}  # patterns that match none of the joints

    def draft(self, folder: Path) -> Draft:
        env, result = self.env, self.result
        actions = {name: action for name, action in env["actions"].items() if action}
        if [action["class_type"].rpartition(":")[2] for action in actions.values()] != ["JointPositionAction"]:
            found = ", ".join(f"{name} ({action['class_type'].rpartition(':')[2]})" for name, action in actions.items())
            raise InputError(f"a card drives one JointPositionAction, not {found or 'nothing'}", "actions")
        (action,) = actions.values()
        robot = env["scene"][action["asset_name"]]
        driven, ordered = self._resolve(action["joint_names"], action.get("preserve_order", False))
        if not ordered:
            result.notes.append(
                "The joint order comes from the robot's USD file, not from env.yaml. In your trainer, print "
                f"env.unwrapped.scene[{action['asset_name']!r}].joint_names, and draft again with --joints."
            )

        def listed(place: str, values: dict[str, Any]) -> Any:
            if absent := [joint for joint in driven if values.get(joint) is None]:
                return result.gap(place, f"env.yaml leaves {absent[0]} to the USD file or a learned actuator")
            column = [values[joint] for joint in driven]
            if column and all(value == column[0] for value in column):
                return column[:1] if isinstance(column[0], list) else column[0]
            return column if ordered else result.gap(place, _ORDER)

        pose = self._by_joint(robot["init_state"]["joint_pos"], self.joints, 0.0)
        kp, kd = self._gains(robot, "stiffness"), self._gains(robot, "damping")
        clip = self._action_clip(folder / "agent.yaml")
        wiring = {"scale": listed("action.scale", self._by_joint(action["scale"], driven, 1.0)), "clip": clip}
        if not action.get("use_default_offset", True):
            wiring["offset"] = listed("action.offset", self._by_joint(action["offset"], driven, 0.0))
        if action.get("clip"):
            wiring["limits"] = listed("action.limits", self._by_joint(action["clip"], driven, _NO_LIMIT))
        models = [folder.parent / "exported" / name for name in ("policy.onnx", "policy.pt")]
        result.card = {
            "robot": "g1",
            "model": next((m for m in models if m.is_file()), None) or result.gap("model", "the exported network"),
            "rate": round(1 / (env["sim"]["dt"] * env["decimation"]), 9),
            "joints": driven if ordered else result.gap("joints", _ORDER),
            "default_pose": listed("default_pose", pose),
            "kp": listed("kp", kp),
            "kd": listed("kd", kd),
            "held": {
                j: {"position": pose[j], "kp": kp.get(j), "kd": kd.get(j)} for j in self.joints if j not in driven
            },
            "observation": self._observation(driven if ordered else None, clip),
            "action": wiring,
        }
        if self.strangers:
            result.notes.append(f"These patterns match no joint here: {', '.join(self.strangers)}.")
            result.card["robot"] = result.gap("robot", "it was trained on joints that the 29-joint G1 lacks")
        return result

    def _matching(self, pattern: str, among: list[str]) -> list[str]:
        try:
            select("joint", [pattern], self.joints)  # refuses a pattern that could take for ever
            return [joint for joint in among if re.fullmatch(pattern, joint)]
        except (InputError, re.error):
            self.strangers[pattern[:80]] = None
            return []

    def _resolve(self, patterns: str | list[str], preserve_order: bool) -> tuple[list[str], bool]:
        """The joints that Isaac Lab picks, and whether their order is known."""
        groups = [self._matching(p, self.joints) for p in ([patterns] if isinstance(patterns, str) else patterns)]
        picked = [joint for group in groups for joint in group]
        if preserve_order:
            return picked, bool(self.order) or all(len(group) == 1 for group in groups)
        return [joint for joint in self.joints if joint in picked], bool(self.order)

    def _by_joint(self, setting: Any, among: list[str], default: Any) -> dict[str, Any]:
        """A setting is one value, or a value for each pattern."""
        if not isinstance(setting, dict):
            return dict.fromkeys(among, setting)
        matched = {joint: value for pattern, value in setting.items() for joint in self._matching(pattern, among)}
        return dict.fromkeys(among, default) | matched

    def _gains(self, robot: dict[str, Any], key: str) -> dict[str, Any]:
        gains: dict[str, Any] = {}
        for actuator in robot["actuators"].values():
            joints, _ = self._resolve(actuator["joint_names_expr"], False)
            gains |= self._by_joint(None if "ActuatorNet" in actuator["class_type"] else actuator[key], joints, 0.0)
        return gains

    def _action_clip(self, agent: Path) -> float | None:
        if agent.is_file():
            return read_document(agent).data.get("clip_actions") or None
        self.result.notes.append(
            "There is no agent.yaml beside env.yaml. If it sets clip_actions, give that as the action's clip and as "
            "last_action's."
        )
        return None

    def _observation(self, driven: list[str] | None, action_clip: float | None) -> list[dict[str, Any]]:
        group, terms = self.env["observations"]["policy"], []
        for name, spec in group.items():
            if isinstance(spec, dict):
                with within("observations", "policy", name):
                    term = self._term(name, spec, driven)
                stacking = spec if group.get("history_length") is None else group  # the group's overrides its terms'
                history, clip = stacking.get("history_length") or 1, spec.get("clip")
                if history > 1 and not stacking.get("flatten_history_dim", True):
                    history = self.result.gap(f"history of {name}", "it is not flattened, and a card's input is flat")
                if term["term"] == "last_action" and action_clip:  # Isaac Lab feeds back the clipped action
                    low, high = clip or _NO_LIMIT
                    clip = [max(low, -action_clip), min(high, action_clip)]
                terms.append(
                    term | {"clip": clip, "scale": spec.get("scale"), "history": (history != 1 and history) or None}
                )
        return terms

    def _term(self, name: str, spec: dict[str, Any], driven: list[str] | None) -> dict[str, Any]:
        function, params = spec["func"].rpartition(":")[2], spec.get("params") or {}
        if function == "generated_commands":
            kind = self.env["commands"][params["command_name"]]["class_type"]
            function = "velocity_commands" if kind.endswith("VelocityCommand") else kind.rpartition(":")[2]
        if function not in ISAAC_TERMS or not spec["func"].startswith(_MAKERS):
            return {"term": self.result.gap(f"observation {name}", f"no term is known to compute {function}")}
        if spec.get("modifiers"):
            return {"term": self.result.gap(f"observation {name}", f"modifiers change {function}")}
        term = dict(ISAAC_TERMS[function])
        if function == "gait_phase":
            term["frequency"] = 1 / params["period"]
        if function.startswith("joint_"):
            asset = params.get("asset_cfg") or {}
            if asset.get("joint_names"):
                joints, ordered = self._resolve(asset["joint_names"], asset.get("preserve_order", False))
            else:
                joints, ordered = pick_joints(asset.get("joint_ids"), self.joints), bool(self.order)
            if not ordered or joints != driven:
                term["joints"] = joints if ordered else self.result.gap(f"joints of {name}", _ORDER)
        return term
