"""What happens to an instruction. Nothing but the changed words reaches the policy."""

from __future__ import annotations

import re
from typing import Annotated

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.options import one_or_many
from robustrl_ros.core.pictures import Instruction
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.shifts.base import NotApplicable, Shift, register_shift

_ALIKE = (
    ("pick up", "lift", "grab", "take", "raise", "fetch", "hoist", "collect", "seize", "retrieve", "snatch", "get"),
    ("put", "place", "set", "lay"), ("move", "carry", "bring"), ("push", "shove", "nudge"), ("close", "shut"),
    ("cube", "block", "brick"), ("object", "item", "thing", "piece"), ("table", "desk", "worktop"),
    ("cup", "mug"), ("bowl", "dish"), ("bin", "container"), ("onto", "on top of"), ("into", "inside"),
    ("beside", "next to"), ("small", "little"), ("big", "large"), ("need", "want"), ("could you", "can you"),
)  # fmt: skip
_SHADES = (
    ("red", "crimson", "scarlet"), ("green", "emerald", "lime"), ("blue", "azure", "navy"),
    ("yellow", "golden", "lemon"), ("purple", "violet", "mauve"),
)  # fmt: skip
_KEYBOARD = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {key: row[max(i - 1, 0) : i + 2].replace(key, "") for row in _KEYBOARD for i, key in enumerate(row)}


class LanguageShift(Shift):
    """A subclass writes `rewrite`. Its draws last for the episode, so an instruction does not flicker."""

    unit = "share"
    limits = (0.0, 1.0)
    test_severity = 1.0

    def rewrite(self, text: str, severity: float, random: np.random.Generator) -> tuple[str, float]:
        """The new text, and the dose."""
        raise NotImplementedError

    def prepare(self, setup: Setup) -> None:
        if "instruction" not in setup.reads:
            raise NotApplicable("the policy reads no instruction", "mode")
        if self.spec.param not in (None, "instruction"):
            raise InputError(f"{self.spec.mode} takes none", "param")

    def units(self) -> tuple[str, ...]:
        return ("ratio",)

    def apply(self, frame: Frame, context: Context) -> Frame:
        seeds = ((self.noise(context, "words", uniform=True) + 1) * 2**52).astype(int)
        asked = zip(frame.signals["instruction"].tolist(), context.severity[:, 0].tolist(), seeds, strict=True)
        texts, doses = zip(*(self.rewrite(x, share, np.random.default_rng(s)) for x, share, s in asked), strict=True)
        context.record("dose", np.array(doses))
        return frame.with_signals({"instruction": np.array(texts)})


def _some(spans: list[re.Match[str]], share: float, random: np.random.Generator) -> list[re.Match[str]]:
    """That share of them, rounded at random, last first. A larger share adds to a smaller one's."""
    count = int(share * len(spans) + random.random())
    return [spans[index] for index in sorted(random.permutation(len(spans))[:count], reverse=True)]


@register_shift("reword", "language")
class Reword(LanguageShift):
    """Swaps this share of the words that have synonyms; or, in this share of episodes, says one of `wordings`."""

    colours: bool = False  # red may become crimson
    synonyms: list[Annotated[list[Instruction], Field(min_length=2)]] = Field([], max_length=1000)  # more groups
    wordings: Annotated[list[Instruction], one_or_many] = Field([], max_length=1000)

    def rewrite(self, text: str, severity: float, random: np.random.Generator) -> tuple[str, float]:
        if self.wordings:
            said = self.wordings[random.integers(len(self.wordings))] if random.random() < severity else text
            return said, float(said != text)
        groups = (*_ALIKE, *(_SHADES if self.colours else ()), *self.synonyms)
        others = {word.lower(): [other for other in group if other != word] for group in groups for word in group}
        known = "|".join(map(re.escape, sorted(others, key=len, reverse=True)))
        spans = [span for span in re.finditer(rf"\b({known})\b", text, re.I) if others.get(span[0].lower())]
        for span in (picked := _some(spans, severity, random)):
            choices = others[span[0].lower()]
            text = text[: span.start()] + choices[random.integers(len(choices))] + text[span.end() :]
        return text, len(picked) / max(len(spans), 1)


@register_shift("misspell", "language")
class Misspell(LanguageShift):
    """This share of the words of three letters or more get a typing slip: a letter lost, doubled, swapped or wrong."""

    def rewrite(self, text: str, severity: float, random: np.random.Generator) -> tuple[str, float]:
        spans = list(re.finditer(r"[^\W\d_]{3,}", text))
        for span in (picked := _some(spans, severity, random)):
            word, at = span[0], int(random.integers(1, len(span[0])))
            before, letter, after = word[:at], word[at], word[at + 1 :]
            slips = [before, before + 2 * letter, before[:-1] + letter + before[-1]]
            slips += [before + key for key in _NEIGHBOURS.get(letter, "")[:1]]
            slips = [slip + after for slip in slips if slip + after != word]
            text = text[: span.start()] + slips[random.integers(len(slips))] + text[span.end() :]
        return text, len(picked) / max(len(spans), 1)


@register_shift("empty", "language")
class Empty(LanguageShift):
    """In this share of episodes, the instruction is empty."""

    def rewrite(self, text: str, severity: float, random: np.random.Generator) -> tuple[str, float]:
        return ("", 1.0) if random.random() < severity else (text, 0.0)
