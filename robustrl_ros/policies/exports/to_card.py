"""A card from all the files that a legged trainer exported."""

from __future__ import annotations

import functools
import os
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robustrl_ros.core.documents import Document, yaml_text
from robustrl_ros.core.errors import InputError, some
from robustrl_ros.policies.card import FORMAT
from robustrl_ros.policies.card_policy import CardSource
from robustrl_ros.policies.exports import trainer_terms
from robustrl_ros.policies.exports.files import Export, read_side_file
from robustrl_ros.policies.exports.importer import METADATA, importers, is_harmless
from robustrl_ros.policies.exports.keys import Section
from robustrl_ros.policies.exports.settings import (
    BY_FRAME,
    NEEDS_ORDER,
    NO_LIMIT,
    Assumed,
    Key,
    Missing,
    Settings,
    combined,
    term_option,
)
from robustrl_ros.policies.networks.normalisers import onnx_normaliser

_UNSAID = Missing("no file gives it")
_UNCLIPPED = Assumed(None, "The outputs are taken to be unclipped: no params/agent.yaml gives clip_actions.")
_PLAIN = {"scale": [1.0], "clip": NO_LIMIT, "history": 1, "absolute": False, "zero_below": 0.0}
_OPTIONS = ("function", "frequency", "offsets", "zero_below", "absolute", "joints", "clip", "scale", "history")
_ACTIVATIONS = {"Elu": "elu", "Selu": "selu", "Relu": "relu", "LeakyRelu": "lrelu", "Tanh": "tanh"}


@dataclass
class Draft:
    """A card with gaps. Each holds words that no card accepts, so a draft cannot run until all are filled."""

    card: dict[str, Any] = field(default_factory=dict)
    gaps: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)

    def gap(self, place: str, why: str, advice: str = "") -> str:
        """The value to leave at `place`."""
        self.gaps.append(f"{place}: {why}")
        return f"FILL IN, {why}{advice}"

    def remarks(self) -> list[str]:
        return [*(f"To fill in, {gap}." for gap in self.gaps), *self.notes, *self.assumptions]

    def text(self, folder: Path) -> str:
        """The card's file, for saving in `folder`."""
        card = {"format": FORMAT, **_without_blanks(self.card)}
        if isinstance(card["model"], Path):
            card["model"] = os.path.relpath(card["model"], folder)
        remarks = [*self.remarks(), "Before you trust it, run: robustrl check CARD --recording FILE"]
        comments = [f"# {line}\n" for remark in remarks for line in textwrap.wrap(ascii(remark)[1:-1], 116)]
        return "".join(comments) + yaml_text(card, width=116)


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item is not None and item != {}}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value


def read_export(export: Export, given: Path) -> CardSource:
    draft = draft_export(export)
    if draft.gaps:
        raise InputError(
            f"{given} cannot run as it is. {draft.gaps[0].removeprefix('unsettled: ')}. "
            f"`robustrl draft {given}` writes a card to finish"
        )
    assert export.network
    card = draft.card | {"model": str(export.network.relative_to(export.folder))}
    name = export.folder.name if given.is_dir() or export.decisive else export.network.stem
    document = Document(f"the card made from {given}", card)
    return CardSource(document, export.folder, name, list(export.side_files.values()), draft.assumptions)


def draft_export(export: Export, order: list[str] | None = None) -> Draft:
    """`order` is the articulation's joint names, for an export that lacks them."""
    files = _read_files(export, order)
    try:
        settings = combined(files)
    except InputError as error:  # what cannot be followed may be why the files differ, so it is named first
        unsupported = [f"{each.file}: {reason}" for each in files for reason in each.unsupported]
        raise InputError("; and ".join([*unsupported[:1], error.problem])) from None
    if not export.side_files and Key.ORDER not in settings.values:
        raise InputError(
            f"{export.network or export.folder} has neither mjlab's metadata nor a trainer's params/, so it needs a "
            "card that says what it reads and writes (see docs/policies.md)"
        )
    settings.unsupported += [
        f"{path} lies among the settings, and nothing here reads it" for path in export.unread_files()
    ]
    if len(joints := settings.stated(Key.ORDER) or trainer_terms.motors()) < len(trainer_terms.motors()):
        settings.unsupported.insert(0, trainer_terms.other_robot(len(joints)))
    defined = any({Key.GROUPS, Key.TERM_NAMES} <= each.values.keys() for each in files)
    if settings.stated(Key.GROUPS) not in (None, ["policy"], ["actor"]) and not defined:
        settings.unsupported.append(
            f"the actor reads the groups {settings.values[Key.GROUPS]}, and no env.yaml defines them"
        )
    return _CardWriter(settings).draft(export.network)


def _read_files(export: Export, order: list[str] | None) -> list[Settings]:
    """In the order of whose value is taken."""
    documents, model = {file: read_side_file(path) for file, path in export.side_files.items()}, None
    if export.network and export.network.suffix.lower() == ".onnx":
        from robustrl_ros.policies.networks.onnx_network import read_onnx

        model = read_onnx(export.network)
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        documents[METADATA] = Document(f"the metadata of {export.network}", metadata)
        for name in (export.network.stem, metadata.get("run_path", "")):
            export.check_run(name)
    typed, sections = Settings("--joints", {Key.ORDER: order} if order else {}), dict[str, Section]()
    earlier, files = Settings(values=dict(typed.values)), list[Settings]()
    waiting = [importer for importer in importers() if importer.file in documents]
    while waiting:
        file = (importer := waiting.pop(0)).file
        files.append(settings := Settings(documents[file].name))
        with documents[file].placing():
            importer.read(section := sections.setdefault(file, Section(documents[file].data)), settings, earlier)
            is_last = all(later.file != file for later in waiting)
            if is_last and (keys := list(section.unread(functools.partial(is_harmless, file)))):
                settings.unsupported.append(
                    f"it also has {some(keys)}, which may change what the network reads or drives"
                )
        earlier.values |= settings.values
    if model and earlier.values.keys() & {Key.HIDDEN, Key.ACTIVATION, Key.MEMORY, Key.NORMALISED}:
        files.append(
            Settings(str(export.network), _architecture(model.graph) | {Key.NORMALISED: bool(onnx_normaliser(model))})
        )
    return [*files, typed]


def _architecture(graph: Any) -> dict[str, Any]:
    """What an ONNX graph shows of the settings that a file may state too."""
    operators, weights = {node.op_type for node in graph.node}, {x.name: x.dims for x in graph.initializer}
    widths = []
    for node in graph.node:
        if node.op_type in ("Gemm", "MatMul") and len(shape := weights.get(node.input[1], ())) == 2:
            transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
            widths.append(shape[0 if transposed else 1])
    values: dict[str, Any] = {Key.MEMORY: next((kind.lower() for kind in ("LSTM", "GRU") if kind in operators), "none")}
    if widths:
        values[Key.HIDDEN] = [width for width in widths[:-1] if width > 1]
    if len(known := operators & _ACTIVATIONS.keys()) == 1 and "Softplus" not in operators:  # mish has a tanh too
        values[Key.ACTIVATION] = _ACTIVATIONS[known.pop()]
    return values


class _CardWriter:
    def __init__(self, settings: Settings) -> None:
        self.values, self.result = settings.values, Draft(assumptions=list(settings.assumptions))
        self.unsettled = [
            self.result.gap("unsettled", reason, "; then delete this key") for reason in settings.unsupported
        ]
        joints = settings.stated(Key.ORDER) or trainer_terms.motors()
        order = self._value(Key.DRIVEN, NEEDS_ORDER)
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
        result, clip = self.result, self._value(Key.OUTPUT_CLIP, _UNCLIPPED)
        result.card = {
            "robot": trainer_terms.ROBOT,
            "model": network or result.gap("model", "there is no exported/policy.onnx"),
            "joints": self._filled("joints", self._value(Key.DRIVEN, NEEDS_ORDER)),
            "rate": self._filled("rate", self._value(Key.RATE)),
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
        if Key.TERMS not in self.values:
            return {"observation": self._filled("observation", _UNSAID)}
        terms = [self._term(index, name, output_clip) for index, name in enumerate(self.values[Key.TERMS])]
        if self.values.get(Key.STACKING) != BY_FRAME:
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
