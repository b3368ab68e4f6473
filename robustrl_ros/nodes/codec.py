"""A frame as the serialised messages of an edge, and back."""

from __future__ import annotations

import functools
import json
import time
from collections.abc import Mapping

import numpy as np

from robustrl_ros.core.errors import RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Signal
from robustrl_ros.core.units import SECOND
from robustrl_ros.messages import cdr
from robustrl_ros.messages.definitions import types_of
from robustrl_ros.messages.frames import COMPANION, FORMAT, FrameAssembler, read_layout
from robustrl_ros.messages.serialised import Template, TopicFields
from robustrl_ros.nodes.wire import Tick, joints_of, lay_out, message_type, part_template

RESEND = SECOND // 2  # a part that has not changed is sent again after this, for whoever has joined since


class Encoder:
    def __init__(self, signals: Mapping[str, Signal], period: int) -> None:
        self.signals, self._period = signals, period
        self._templates_for = functools.lru_cache(maxsize=16)(self._make_templates)
        self._shapes: object = None
        self._sent: dict[str, tuple[tuple[int, bytes], int]] = {}  # a part's last trial and content, and its stamp

    def _make_templates(self, layout: str) -> dict[str, tuple[Template, list[str]]]:
        entries, parts = read_layout(layout)
        return {
            part: part_template(part, [entry for entry in entries if entry.part == part], self.signals, self._period)
            for part in parts
        }

    def encode(
        self, frame: Frame, tick: Tick, readings: Mapping[str, float], timed: bool = False
    ) -> list[tuple[str, bytes]]:
        """The messages to publish, by part, with the companion last. `timed` adds when, on the steady clock."""
        x = frame.signals
        if (shapes := [(name, values.shape, values.dtype) for name, values in x.items()]) != self._shapes:
            entries = lay_out(frame, self.signals)
            self._shapes, self._layout = shapes, json.dumps(entries, separators=(",", ":"))
            self._texts = [entry.name for entry in entries if entry.part == COMPANION]
        facts: dict[str, object] = {
            "format": FORMAT, "trial": tick.trial, "condition": tick.condition, "episode": tick.episode,
            "seed": tick.seed, "step": tick.step, "now": tick.now, "last": int(tick.last),
            "sampled": frame.sampled[0], "due": frame.due[0], "layout": self._layout,
        }  # fmt: skip
        facts.update({f"text/{name}": x[name][0] for name in self._texts})
        messages = []
        for part, (template, names) in self._templates_for(self._layout).items():
            values = np.concatenate([x[name] for name in names], axis=None, dtype=template.dtype)
            if part == "values" or part.startswith("image/"):
                content = (tick.trial, values.tobytes())
                last, stamp = self._sent.get(part, (None, 0))
                if content == last and tick.stamp - stamp < RESEND:
                    facts[f"stamp/{part}"] = stamp
                    continue
                self._sent[part] = (content, tick.stamp)
            messages.append((part, template.write(values, tick.stamp)))
        if timed:
            facts |= {"continues": int(tick.continues), "sent": time.monotonic_ns()}
        return [*messages, (COMPANION, cdr.pack_diagnostics(tick.stamp, [("frame", facts), ("readings", readings)]))]


class Decoder:
    def __init__(self, signals: Mapping[str, Signal], period: int) -> None:
        self._assembler = FrameAssembler(joints_of(signals))
        self._fields = functools.cache(lambda part: TopicFields(types_of(message_type(part))))

    def add(self, part: str, data: bytes) -> tuple[Frame, Tick] | None:
        """The frame that this message completes, if any."""
        try:
            return self._add(part, data)
        except cdr.Malformed as error:
            raise RunError(str(error)) from None
        except KeyError as error:
            raise RunError(f"a frame came without {error}, or has it in a part that cannot carry it") from None
        except (ValueError, TypeError, IndexError) as error:
            raise RunError(f"a frame's companion is malformed, or its layout does not fit its parts: {error}") from None

    def _add(self, part: str, data: bytes) -> tuple[Frame, Tick] | None:
        whole = self._assembler.add(part, self._fields(part), data)
        if whole is None:
            return None
        frame, facts, stamp = whole
        episode, seed, step, now = (int(facts[key]) for key in ("episode", "seed", "step", "now"))
        last, continues = bool(int(facts["last"])), facts.get("continues") == "1"
        return frame, Tick(int(facts["trial"]), facts["condition"], episode, seed, step, now, stamp, last, continues)
