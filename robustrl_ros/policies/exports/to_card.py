"""A card from all the files that a legged trainer exported."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import Document
from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.card_policy import CardSource
from robustrl_ros.policies.exports import trainer_terms
from robustrl_ros.policies.exports.drafts import Draft
from robustrl_ros.policies.exports.files import AGENT, DEPLOY, ENV, Export, read_side_file
from robustrl_ros.policies.exports.isaac_lab import NEEDS_ORDER, TERM_NAMES, read_env
from robustrl_ros.policies.exports.keys import Section
from robustrl_ros.policies.exports.mjlab import joint_order, read_metadata
from robustrl_ros.policies.exports.rsl_rl import GROUPS, read_agent, read_graph
from robustrl_ros.policies.exports.settings import (
    BY_FRAME,
    DRIVEN,
    NO_LIMIT,
    ORDER,
    OUTPUT_CLIP,
    RATE,
    STACKING,
    TERMS,
    Assumed,
    Missing,
    Settings,
    combined,
    term_option,
)
from robustrl_ros.policies.exports.unitree import read_deploy

_UNSAID = Missing("no file gives it")
_UNCLIPPED = Assumed(None, "The outputs are taken to be unclipped: no params/agent.yaml gives clip_actions.")
_PLAIN = {"scale": [1.0], "clip": NO_LIMIT, "history": 1, "absolute": False, "zero_below": 0.0}
_OPTIONS = ("function", "frequency", "offsets", "zero_below", "absolute", "joints", "clip", "scale", "history")


def read_export(export: Export, given: Path) -> CardSource:
    draft = draft_export(export)
    if draft.gaps:
        raise InputError(
            f"{given} cannot run as it is. {draft.gaps[0].removeprefix('unsettled: ')}. "
            f"`robustrl draft {given}` writes a card to finish"
        )
    assert export.network
    card = draft.card | {"model": str(export.network.relative_to(export.folder))}
    name = export.folder.name if given.is_dir() or DEPLOY in export.side_files else export.network.stem
    document = Document(f"the card made from {given}", card)
    return CardSource(document, export.folder, name, list(export.side_files.values()), draft.assumptions)


def draft_export(export: Export, order: list[str] | None = None) -> Draft:
    """`order` is the articulation's joint names, for an export that lacks them."""
    files = _read_files(export, order)
    try:
        settings = combined(files)
    except InputError as error:  # what cannot be followed may be why the files differ, so it is named first
        doubts = [f"{each.file}: {doubt}" for each in files for doubt in each.doubts]
        raise InputError("; and ".join([*doubts[:1], error.problem])) from None
    if not export.side_files and ORDER not in settings.values:
        raise InputError(
            f"{export.network or export.folder} has neither mjlab's metadata nor a trainer's params/, so it needs a "
            "card that says what it reads and writes (see docs/policies.md)"
        )
    settings.doubts += [f"{path} lies among the settings, and nothing here reads it" for path in export.strays()]
    if len(joints := settings.stated(ORDER) or trainer_terms.motors()) < len(trainer_terms.motors()):
        settings.doubts.insert(0, trainer_terms.other_robot(len(joints)))
    if settings.stated(GROUPS) not in (None, ["policy"], ["actor"]) and not any(
        each.file == str(export.side_files.get(ENV)) and TERM_NAMES in each.values for each in files
    ):
        settings.doubts.append(f"the actor reads the groups {settings.values[GROUPS]}, and no env.yaml defines them")
    return _Writer(settings).draft(export.network)


def _read_files(export: Export, order: list[str] | None) -> list[Settings]:
    """In the order of whose value is taken: first the file that the maker's own controller runs by."""
    files: list[Settings] = []

    def read(document: Document, kind: str, reader: Callable[..., None], *known: Any) -> Settings:
        files.append(settings := Settings(document.name))
        with document.placing():
            section = Section(document.data)
            reader(section, settings, *known)
            settings.doubt_unread(section, kind)
        return settings

    def side_file(kind: str, reader: Callable[..., None], *known: Any) -> Settings:
        path = export.side_files.get(kind)
        return read(read_side_file(path), kind, reader, *known) if path else Settings()

    metadata, graph = Document("", {}), Settings(str(export.network))
    if export.network and export.network.suffix.lower() == ".onnx":
        from robustrl_ros.policies.networks.onnx_network import read_onnx

        model = read_onnx(export.network)
        metadata = Document(f"the metadata of {export.network}", {x.key: x.value for x in model.metadata_props})
        for name in (export.network.stem, metadata.data.get("run_path", "")):
            export.check_run(name)
        if AGENT in export.side_files:
            read_graph(model, graph)
    deploy, agent = side_file(DEPLOY, read_deploy), side_file(AGENT, read_agent)
    with metadata.placing():
        known = joint_order(Section(metadata.data)) or deploy.stated(ORDER) or order
    env = side_file(ENV, read_env, known, agent.stated(GROUPS))
    read(metadata, "metadata", read_metadata, Settings(values=deploy.values | env.values))
    return [*files, graph, Settings("--joints", {ORDER: order} if order else {})]


class _Writer:
    def __init__(self, settings: Settings) -> None:
        self.values, self.result = settings.values, Draft(assumptions=list(settings.assumptions))
        self.unsettled = [self.result.gap("unsettled", doubt, "; then delete this key") for doubt in settings.doubts]
        joints = settings.stated(ORDER) or trainer_terms.motors()
        order = self._value(DRIVEN, NEEDS_ORDER)
        self.ordered = not isinstance(order, Missing)
        self.driven = order if self.ordered else [j for j in joints if f"action.scale of {j}" in self.values] or joints
        self.held = [joint for joint in joints if joint not in self.driven]

    def _value(self, key: str, default: Any = _UNSAID) -> Any:
        value = self.values.get(key, default)
        if not isinstance(value, Assumed):
            return value
        if value.sentence and value.sentence not in self.result.assumptions:
            self.result.assumptions.append(value.sentence)
        return value.value

    def _filled(self, place: str, value: Any) -> Any:
        return self.result.gap(place, value.why) if isinstance(value, Missing) else value

    def _column(self, setting: str) -> list[Any]:
        return [self._value(f"{setting} of {joint}") for joint in self.driven]

    def _listed(self, setting: str) -> Any:
        column = self._column(setting)
        if absent := [value for value in column if isinstance(value, Missing)]:
            return self._filled(setting, absent[0])
        if all(value == column[0] for value in column):
            return column[:1] if isinstance(column[0], list) else column[0]
        return self._filled(setting, column if self.ordered else NEEDS_ORDER)

    def draft(self, network: Path | None) -> Draft:
        result, clip = self.result, self._value(OUTPUT_CLIP, _UNCLIPPED)
        result.card = {
            "robot": trainer_terms.ROBOT,
            "model": network or result.gap("model", "there is no exported/policy.onnx"),
            "joints": self._filled("joints", self._value(DRIVEN, NEEDS_ORDER)),
            "rate": self._filled("rate", self._value(RATE)),
            **{setting: self._listed(setting) for setting in ("default_pose", "kp", "kd")},
            "held": {joint: self._hold(joint) for joint in self.held},
            **self._observation(clip),
            "action": {"scale": self._listed("action.scale"), "clip": clip},
        }
        if self._column("action.offset") != self._column("default_pose"):
            result.card["action"]["offset"] = self._listed("action.offset")
        if any(limits != NO_LIMIT for limits in self._column("action.limits")):
            result.card["action"]["limits"] = self._listed("action.limits")
        if not self.ordered:
            result.notes.append(
                "The joint order comes from the robot's own file, not from env.yaml. In your trainer, print "
                "env.unwrapped.scene['robot'].joint_names, and draft again with --joints."
            )
        if self.unsettled:
            result.card["unsettled"] = self.unsettled
        return result

    def _hold(self, joint: str) -> dict[str, Any]:
        settings = {"position": "default_pose", "kp": "kp", "kd": "kd"}
        return {key: self._filled(f"held.{joint}.{key}", self._value(f"{x} of {joint}")) for key, x in settings.items()}

    def _observation(self, output_clip: float | None) -> dict[str, Any]:
        if TERMS not in self.values:
            return {"observation": self._filled("observation", _UNSAID)}
        terms = [self._term(index, name, output_clip) for index, name in enumerate(self.values[TERMS])]
        if self.values.get(STACKING) != BY_FRAME:
            return {"observation": terms}
        return {"history": max(term.pop("history") for term in terms), "observation": terms}

    def _term(self, index: int, name: str, output_clip: float | None) -> dict[str, Any]:
        keys = {option: term_option(index, name, option) for option in _OPTIONS}
        options = {option: self._value(key) for option, key in keys.items() if key in self.values}
        if len(set(options["scale"])) == 1:
            options["scale"] = options["scale"][:1]
        if name == "last_action" and output_clip:  # rsl_rl clips before the environment sees the action
            options["clip"] = [max(options["clip"][0], -output_clip), min(options["clip"][1], output_clip)]
        if name == "clock" and "zero_below" not in options:
            self.result.assumptions.append(trainer_terms.NEVER_STOPS)
        if name == "base_linear_velocity" and trainer_terms.IMU_VELOCITY not in self.values:
            self.result.assumptions.append(trainer_terms.AT_THE_IMU)
        plain = _PLAIN | ({"joints": self.driven} if self.ordered else {})
        return {"term": name} | {
            option: self._filled(keys[option], value) for option, value in options.items() if value != plain.get(option)
        }
