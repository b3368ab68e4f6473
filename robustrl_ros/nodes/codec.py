"""A frame as the serialised messages of an edge, and back."""

from __future__ import annotations

import functools
import json
import math
import time
from collections.abc import Mapping

import numpy as np
from rclpy.serialization import deserialize_message

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages import cdr
from robustrl_ros.nodes.wire import COMPANION, FORMAT, Entry, Part, Tick, lay_out

RESEND = SECOND // 2  # a part that has not changed is sent again after this, for whoever has joined since
MAX_PENDING = 1000  # stamps; more only pile up where a part is not being published


def _may_repeat(part: str) -> bool:
    return part == "values" or part.startswith("image/")


class Layout:
    """The parts of frames whose signals have these shapes. All their numbers, end to end, pass through stencils."""

    def __init__(self, signals: Mapping[str, Signal], period: int, text: str) -> None:
        self.text = text
        self.entries = [Entry(name, part, dtype, tuple(shape)) for name, part, dtype, shape in json.loads(text)]
        names = dict.fromkeys(entry.part for entry in self.entries if entry.part != COMPANION)
        self.parts = {name: Part(name, self.entries, signals, period) for name in names}
        self.spans, self.count, marks = {}, 0, {}
        for name, part, _, shape in self.entries:
            if part != COMPANION and not part.startswith("image/"):
                span = self.spans[name] = slice(self.count, self.count + math.prod(shape))
                marks[name], self.count = (cdr.MARK + np.arange(span.start, span.stop)).reshape(shape), span.stop
        numeric = {name: part for name, part in self.parts.items() if part.kind != "image"}
        self.stencils = {name: cdr.Stencil(part.write(marks, 0), self.count) for name, part in numeric.items()}


class Encoder:
    def __init__(self, signals: Mapping[str, Signal], period: int) -> None:
        self.signals = signals
        self._layouts = functools.lru_cache(maxsize=16)(functools.partial(Layout, signals, period))
        self._shapes: object = None
        self._sent: dict[str, tuple[tuple[int, bytes], int]] = {}  # a part's last trial and content, and its stamp

    def encode(
        self, frame: Frame, tick: Tick, readings: Mapping[str, float], timed: bool = False
    ) -> list[tuple[str, bytes]]:
        """The messages to publish, by part, with the companion last. `timed` adds when, on the steady clock."""
        x = frame.signals
        if (shapes := [(name, values.shape, values.dtype) for name, values in x.items()]) != self._shapes:
            self._shapes = shapes
            self._layout = self._layouts(json.dumps(lay_out(frame, self.signals), separators=(",", ":")))
        layout, messages = self._layout, []
        facts: dict[str, object] = {
            "format": FORMAT, "trial": tick.trial, "condition": tick.condition, "episode": tick.episode,
            "seed": tick.seed, "step": tick.step, "now": tick.now, "last": int(tick.last),
            "sampled": frame.sampled[0], "due": frame.due[0], "layout": layout.text,
        }  # fmt: skip
        facts.update({f"text/{entry.name}": x[entry.name][0] for entry in layout.entries if entry.part == COMPANION})
        numbers = np.concatenate([(), *(x[name] for name in layout.spans)], axis=None, dtype=float)
        for name, part in layout.parts.items():
            stencil = layout.stencils.get(name)
            if _may_repeat(name):
                content = (tick.trial, (numbers[stencil.numbers] if stencil else x[part.entries[0].name]).tobytes())
                last, stamp = self._sent.get(name, (None, 0))
                if content == last and tick.stamp - stamp < RESEND:
                    facts[f"stamp/{name}"] = stamp
                    continue
                self._sent[name] = (content, tick.stamp)
            if stencil:
                messages.append((name, stencil.write(numbers, tick.stamp)))
            else:
                messages.append((name, bytes(cdr.serialise(part.write({key: x[key][0] for key in x}, tick.stamp)))))
        if timed:
            facts |= {"continues": int(tick.continues), "sent": time.monotonic_ns()}
        return [*messages, (COMPANION, cdr.pack_diagnostics(tick.stamp, [("frame", facts), ("readings", readings)]))]


class Decoder:
    """Gathers an edge's messages by stamp. A frame is whole once its companion and the parts that it lists are in."""

    def __init__(self, signals: Mapping[str, Signal], period: int) -> None:
        self._layouts = functools.lru_cache(maxsize=16)(functools.partial(Layout, signals, period))
        self._pending: dict[int, tuple[dict[str, str], dict[str, bytes]]] = {}
        self._kept: dict[str, bytes] = {}

    def add(self, part: str, data: bytes) -> tuple[Frame, Tick] | None:
        stamp = cdr.stamp_in(data)
        facts, parts = self._pending.setdefault(stamp, ({}, {}))
        if len(self._pending) > MAX_PENDING:
            del self._pending[next(iter(self._pending))]
        if part == COMPANION:
            facts.update(cdr.first_status(data))
            if facts.get("format") != str(FORMAT):
                raise RunError(f"a frame came in wire format {facts.get('format')}, and this release speaks {FORMAT}")
        else:
            parts[part] = data
        if not facts:
            return None
        layout = self._layouts(facts["layout"])
        for name in layout.parts.keys() - parts.keys():
            if name not in self._kept or facts.get(f"stamp/{name}") != str(cdr.stamp_in(self._kept[name])):
                return None
        parts = self._kept | parts
        self._kept = {name: kept for name, kept in parts.items() if _may_repeat(name)}
        self._pending = {later: waiting for later, waiting in self._pending.items() if later > stamp}
        x = self._signals(layout, parts)
        x.update({e.name: np.array([facts[f"text/{e.name}"]]) for e in layout.entries if e.part == COMPANION})
        number = {key: int(facts[key]) for key in ("trial", "episode", "seed", "step", "now", "last", "sampled", "due")}
        sampled, due, last = np.array([number.pop("sampled")]), np.array([number.pop("due")]), number.pop("last")
        tick = Tick(
            condition=facts["condition"],
            stamp=stamp,
            last=bool(last),
            continues=facts.get("continues") == "1",
            **number,
        )
        return Frame({entry.name: x[entry.name] for entry in layout.entries}, sampled, due), tick

    @staticmethod
    def _signals(layout: Layout, parts: Mapping[str, bytes]) -> dict[str, np.ndarray]:
        """A message that does not fit its stencil, as someone else's will not, is read by ROS and by name."""
        signals, numbers = {}, np.empty(layout.count)
        for name, part in layout.parts.items():
            stencil = layout.stencils.get(name)
            if stencil and (found := stencil.read(parts[name])) is not None:
                numbers[stencil.numbers] = found
                for key, _, dtype, shape in part.entries:
                    signals[key] = numbers[layout.spans[key]].astype(dtype).reshape(1, *shape)
            else:
                message = deserialize_message(parts[name], part.type)
                signals.update({key: x[None] for key, x in part.read(message).items()})
        return signals
