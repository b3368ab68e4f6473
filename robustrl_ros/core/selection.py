"""Picking joints, bodies or elements by name, pattern or index."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from robustrl_ros.core.errors import InputError, unknown

MAX_WILDCARDS = 6  # with no repeated groups, this bounds the time that a pattern can take


def select(what: str, patterns: Sequence[str | int], labels: Sequence[str]) -> np.ndarray:
    """The indices of the labels that any pattern picks. A pattern that picks nothing is an error.

    A pattern is a name (`_joint` and `_link` may be left off), a glob, a regular expression, or an index.
    """
    picked: set[int] = set()
    for pattern in patterns:
        if isinstance(pattern, int):
            if not 0 <= pattern < len(labels):
                raise InputError(f"index {pattern} is outside 0 to {len(labels) - 1}")
            picked.add(pattern)
            continue
        found = [index for index, label in enumerate(labels) if label and _matches(pattern, label)]
        if not found:
            raise InputError(unknown(what, pattern, filter(None, labels)))
        picked.update(found)
    return np.array(sorted(picked), dtype=int)


def _matches(pattern: str, label: str) -> bool:
    if len(pattern) > 200 or len(re.findall(r"[*+?{]", pattern)) > MAX_WILDCARDS or re.search(r"\)[*+{]", pattern):
        raise InputError(f"a pattern may have 200 characters, {MAX_WILDCARDS} wildcards and no repeated group")
    for name in (label.lower(), label.lower().removesuffix("_joint").removesuffix("_link")):
        try:
            if fnmatch.fnmatchcase(name, pattern.lower()) or re.fullmatch(pattern, name, re.IGNORECASE):
                return True
        except re.error:  # a glob such as *_knee
            continue
    return False
