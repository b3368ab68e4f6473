"""YAML files as plain data, with the line of every key. Tags are never run."""

from __future__ import annotations

import functools
import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.scanner import Scanner

from robustrl_ros.core import commas
from robustrl_ros.core.errors import InputError, Place, within

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 200_000  # after aliases are expanded

_RULES = YAML(typ="safe", pure=True)
_NAME = re.compile(r"_|^[-+]?0[box]|.{100}")  # as 2024_01_05, 0x1f or a long id, which YAML would take for a number
_PASSED_ON = frozenset({"kwargs", "hyperparameters"})  # to a library, which would take `no` for true
NO_VALUE = "this key has no value; give it one, or leave it out"


class WithBlanks(dict[str, Any]):
    """A mapping in which the keys in `blank` are followed by nothing. Their values are None."""

    blank: tuple[str, ...] = ()


class OneLine(dict[str, Any]):
    """A mapping that is written in braces."""


class _Dumper(yaml.SafeDumper):
    """PyYAML quotes the text that YAML 1.1 would misread. This also quotes what `parse_document` would."""

    def represent_text(self, text: str) -> yaml.Node:
        plain = isinstance(_scalar(text), str) and not _passing_on_problem(text)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if plain else "'")


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(OneLine, lambda dumper, data: dumper.represent_mapping("tag:yaml.org,2002:map", data, True))
_Dumper.add_representer(WithBlanks, yaml.SafeDumper.represent_dict)
_Dumper.add_representer(commas.Doubtful, yaml.SafeDumper.represent_list)


def yaml_text(data: Any, inline: bool = True, width: int = 80) -> str:
    """YAML that reads back as `data` under 1.2 and 1.1. `inline` puts each list or mapping of scalars in brackets."""
    style = None if inline else False
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, default_flow_style=style, width=width, allow_unicode=True)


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
        parser = YAML(typ="safe", pure=True)
        parser.Scanner, parser.composer.warn_double_anchors = _Scanner, False
        try:
            root = parser.compose(content)
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            hint = "; YAML is indented with spaces, not tabs" if "'\\t'" in str(error.problem) else ""
            if b"\xc2\xa0" in content:
                hint += "; the file has no-break spaces, as text copied from a web page does"
            raise InputError(f"not valid YAML at line {line}: {error.problem}{hint}") from None
        except YAMLError as error:
            raise InputError(f"not UTF-8 text ({str(error).splitlines()[0]}); save it as UTF-8") from None
        except (AssertionError, OverflowError, ValueError) as error:  # a wrong %YAML line, or a wrong \U escape
            raise InputError(f"not valid YAML: {error}") from None
        except RecursionError:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH}") from None
        document.data = None if root is None else _Builder(document.lines, under).build(root, ())
    return document


def _folded(place: Place) -> Place:
    return tuple(key.lower() if isinstance(key, str) else key for key in place)


class _Scanner(Scanner):
    """A colon ends a key in `{command:[1, 0, 0]}` and `*alias: 1`, though YAML 1.2 asks for another space in each."""

    scanner_processing_version = (1, 2)  # which the library would look up again for every token

    def check_value(self) -> bool:
        return bool(self.flow_level or super().check_value())

    def scan_plain(self) -> Any:
        token = super().scan_plain()
        return self._before_colon(token) if self.flow_level and self.reader.peek() in "[{,}]" else token

    def scan_anchor(self, kind: Any) -> Any:
        return self._before_colon(super().scan_anchor(kind))

    def _before_colon(self, token: Any) -> Any:
        if token.value.endswith(":"):
            token.value, reader = token.value[:-1].rstrip(), self.reader
            reader.pointer, reader.index, reader.column = reader.pointer - 1, reader.index - 1, reader.column - 1
        return token

    def fetch_flow_collection_start(self, *arguments: Any, **keys: Any) -> None:
        if self.flow_level > MAX_DEPTH:  # each open bracket slows the scanning of all that follows
            raise RecursionError
        super().fetch_flow_collection_start(*arguments, **keys)


@functools.lru_cache(maxsize=4096)
def _scalar(text: str) -> Any:
    """By YAML 1.2's rules, `1e-3` is a number, `010` is ten, and `no` and `12:30` are words. A date stays text too."""
    spelt = "".join(str(unicodedata.decimal(letter, letter)) for letter in text.lower())  # in any case and script
    spelt = re.sub(r"^([-+]?)\.(?=\d)", r"\g<1>0.", spelt)  # the library takes .5e3 for text
    tag = str(_RULES.resolver.resolve(ScalarNode, spelt, (True, False)))
    if not tag.endswith(("null", "bool", "int", "float")) or _NAME.search(spelt) or "\n" in text:
        return text
    return SafeConstructor.yaml_constructors[tag](_RULES.constructor, ScalarNode(tag, spelt))


class _Builder:
    """Builds plain data from the parser's nodes, within the limits. Their tags are ignored."""

    def __init__(self, lines: dict[Place, int], under: Place) -> None:
        self.lines, self.under = lines, under
        self.values = 0

    def build(self, node: Node, place: Place, depth: int = 0) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise InputError(f"holds more than the limit of {MAX_VALUES:,} values")
        if depth > MAX_DEPTH:
            raise InputError(f"nested deeper than the limit of {MAX_DEPTH}")
        self.lines.setdefault(_folded(place), node.start_mark.line + 1)
        if isinstance(node, SequenceNode):
            items = [self.build(item, (*place, index), depth + 1) for index, item in enumerate(node.value)]
            with within(*place):
                return commas.check_list(node, items)
        if isinstance(node, MappingNode):
            return self._mapping(node, place, depth)
        if getattr(node, "style", None):  # in quotes, or a block of text
            return node.value
        if not _PASSED_ON.isdisjoint(_folded((*self.under, *place))) and (problem := _passing_on_problem(node.value)):
            raise InputError(problem, *place)
        return _scalar(node.value)

    def _mapping(self, node: MappingNode, place: Place, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        blank: list[str] = []
        for index, (key_node, value_node) in enumerate(node.value):
            if not isinstance(key_node, ScalarNode) or not (key_node.value or key_node.style):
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


def _passing_on_problem(text: str) -> str:
    if re.fullmatch(r"[-+]?\d+(,\d+)+(\.\d*)?([eE][-+]?\d+)?", text):
        return f"{text!r} has a comma; {commas.ADVICE}"
    if text.lower() in ("yes", "no", "on", "off", "none"):
        return f"{text} would be passed on as text; write true, false or null, or put it in quotes"
    return ""
