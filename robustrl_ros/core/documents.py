"""YAML files as plain data, with the line of every key. Tags are never run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from robustrl_ros.core import commas
from robustrl_ros.core.errors import InputError, Place, within

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000  # after aliases are expanded

_INTEGER = re.compile(r"[-+]?\d{1,30}")
_FLOAT = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_WORDS = {
    "": None, "~": None, "null": None, "true": True, "false": False,
    ".inf": float("inf"), "-.inf": float("-inf"), ".nan": float("nan"),
}  # fmt: skip
_PASSED_ON = frozenset({"kwargs", "hyperparameters"})  # to a library, which would take `no` for true
NO_VALUE = "this key has no value; give it one, or leave it out"


class WithBlanks(dict[str, Any]):
    """A mapping in which the keys in `blank` are followed by nothing. Their values are None."""

    blank: tuple[str, ...] = ()


yaml.SafeDumper.add_representer(WithBlanks, yaml.SafeDumper.represent_dict)


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    overridden: dict[Place, str] = field(default_factory=dict)  # the places whose values came from elsewhere

    @contextmanager
    def placing(self) -> Iterator[None]:
        """Give an `InputError` this file's name, and the line nearest to its place."""
        try:
            yield
        except InputError as error:
            if not error.source:
                place = _folded(error.place)
                enclosing = [place[:n] for n in range(len(place), 0, -1)]
                sources = [self.overridden[part] for part in enclosing if part in self.overridden]
                sources += [f"{self.name}:{self.lines[part]}" for part in enclosing if part in self.lines]
                error.source = [*sources, self.name][0]
            raise


def read_document(path: Path) -> Document:
    """Read a YAML file whose top level is a mapping."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    document = parse_document(content, str(path))
    if not isinstance(document.data, dict):
        with document.placing():
            raise InputError("the file is empty" if document.data is None else "expected `key: value` lines")
    return document


def parse_document(text: bytes | str, name: str, under: Place = ()) -> Document:
    """`under` is the place in another document that it is meant for."""
    document, content = Document(name), os.fsencode(text)
    with document.placing():
        if len(content) > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES:,} bytes")
        try:
            root = yaml.compose(content, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = "; YAML is indented with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
            if b"\xc2\xa0" in content:
                hint += "; the file has no-break spaces, as text copied from a web page does"
            raise InputError(f"not valid YAML at line {line}: {error.problem}{hint}") from None
        except yaml.YAMLError as error:
            raise InputError(f"not UTF-8 text ({str(error).splitlines()[0]}); save it as UTF-8") from None
        except RecursionError:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH}") from None
        document.data = None if root is None else _Builder(document.lines, under).build(root, ())
    return document


def _folded(place: Place) -> Place:
    return tuple(key.lower() if isinstance(key, str) else key for key in place)


class _Builder:
    """Builds data by YAML 1.2's rules, under which `1e-3` is a number, `010` is ten and `no` is a word."""

    def __init__(self, lines: dict[Place, int], under: Place) -> None:
        self.lines, self.under = lines, under
        self.values = 0

    def build(self, node: yaml.Node, place: Place, depth: int = 0) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise InputError(f"holds more than the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH}")
        self.lines.setdefault(_folded(place), node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            items = [self.build(item, (*place, index), depth + 1) for index, item in enumerate(node.value)]
            with within(*place):
                return commas.check_list(node, items)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place, depth)
        text = node.value
        if getattr(node, "style", None):
            return text
        if not _PASSED_ON.isdisjoint(_folded((*self.under, *place))):
            with within(*place):
                _check_passed_on(text)
        if _INTEGER.fullmatch(text):
            return int(text)
        return float(text) if len(text) < 100 and _FLOAT.fullmatch(text) else _WORDS.get(text.lower(), text)

    def _mapping(self, node: yaml.MappingNode, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        blank: list[str] = []
        for index, (key_node, value_node) in enumerate(node.value):
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError("a key must be a word", *place)
            key = key_node.value.strip()
            self.lines[_folded((*place, key))] = key_node.start_mark.line + 1
            if key in own:
                raise InputError("this key is given twice", *place, key)
            if value_node.start_mark.index == value_node.end_mark.index:
                if node.flow_style and index:
                    before, split = node.value[index - 1]
                    with within(*place, before.value.strip()):
                        commas.check_split_value(split, key_node)
                if node.flow_style:
                    raise InputError("put a space after the colon" if ":" in key else NO_VALUE, *place, key)
                blank.append(key)
            value = self.build(value_node, (*place, key), depth + 1)
            if key == "<<" and isinstance(value, dict):
                merged.update(value)
            else:
                own[key] = value
        if not blank:
            return merged | own
        marked = WithBlanks(merged | own)
        marked.blank = tuple(blank)
        return marked


def _check_passed_on(text: str) -> None:
    if re.fullmatch(r"[-+]?\d+(,\d+)+(\.\d*)?([eE][-+]?\d+)?", text):
        raise InputError(f"{text!r} has a comma; {commas.ADVICE}")
    if text.lower() in ("yes", "no", "on", "off", "none"):
        raise InputError(f"{text} would be passed on as text; write true, false or null, or put it in quotes")
