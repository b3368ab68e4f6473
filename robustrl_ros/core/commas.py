"""Commas between digits. In YAML's brackets and braces a comma ends a value, so `[0,5]` is two numbers."""

from __future__ import annotations

import itertools
import re
from typing import Any

from ruamel.yaml.nodes import Node, ScalarNode, SequenceNode

from robustrl_ros.core.errors import InputError

ADVICE = "write decimals with a point and no thousands separator, and put a space after a comma between two values"
_WHOLE = re.compile(r"[-+−]?\d+")
_DECIMALS = re.compile(r"\d+(?P<exponent>[eE][-+]?\d+)?(?P<unit>\s*[^\d\s.].*)?")


class Doubtful(list[Any]):
    """A list such as `[1,5]`, which is right only where it cannot have been meant as a shorter one."""

    typed = ""

    def refusal(self) -> InputError:
        return InputError(f"{self.typed} could be one number or two; {ADVICE}")


def has_comma(typed: object) -> bool:
    return isinstance(typed, str) and re.search(r"\d,\s?\d", typed) is not None


def _plain(node: Node) -> str:
    return node.value if isinstance(node, ScalarNode) and not node.style else ""


def _no_space_between(before: Node, after: Node) -> bool:
    return after.start_mark.index == before.end_mark.index + 1


def check_split_value(value: Node, key: Node) -> None:
    """`key` has no value of its own, and follows `value`: `{severity: 0,15 s}`."""
    if _plain(value)[-1:].isdigit() and _plain(key)[:1].isdigit():
        raise InputError(f"'{value.value},{key.value}' has a comma; {ADVICE}")


def check_list(node: SequenceNode, items: list[Any]) -> list[Any]:
    """`items`, unless a comma among them looks like part of a number."""
    groups = [node.value[:1]]  # of the values that no space parts
    for before, after in itertools.pairwise(node.value):
        if not _no_space_between(before, after):
            groups.append([])
        groups[-1].append(after)
    pairs = []
    for group in groups:
        for before, after in itertools.pairwise(map(_plain, group)):
            if _WHOLE.fullmatch(before) and (decimals := _DECIMALS.fullmatch(after)):
                if decimals["unit"] or re.match(r"0\d", after) or before in ("-0", "−0"):
                    raise InputError(f"'{before},{after}' has a comma; {ADVICE}")
                pairs += [f"'{before},{after}'"] * (len(group) == 2)
    if not pairs or any(len(group) > 2 for group in groups):
        return items
    if 1 < len(groups) <= 4 * len(pairs):  # in a long list, one missing space is a slip
        raise InputError(f"{pairs[0]} has a comma; {ADVICE}")
    doubtful = Doubtful(items)
    doubtful.typed = pairs[0]
    return doubtful
