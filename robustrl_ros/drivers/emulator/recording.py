"""What a stand-in writes to `--out`: a manifest, a bag of its topics, and a line for everything that happened to it."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

from robustrl_ros.evaluation import results
from robustrl_ros.evaluation.plan import Plan
from robustrl_ros.nodes.bag import Bag

EVENTS = "events.jsonl"


class Recording:
    """Without a folder it keeps nothing."""

    def __init__(self, plan: Plan, out: Path | None, overwrite: bool) -> None:
        self.folder = out and results.claim(out, "", overwrite)
        self.epoch = time.time_ns() - time.monotonic_ns()  # add it to a steady time for the system's
        if self.folder:
            manifest = results.describe(plan, "emulate", 1) | {"robot": "emulated"}
            results.write_json(self.folder / results.MANIFEST, manifest)
            self._bag = Bag(self.folder / results.BAG)
            self._events = (self.folder / EVENTS).open("w", buffering=1, encoding="utf-8")
            self.event("start", format=1)

    def event(self, name: str, **details: Any) -> None:
        if self.folder:
            line = json.dumps({"time": time.monotonic_ns(), "event": name, **details}, default=lambda x: x.tolist())
            self._events.write(line + "\n")

    def message(self, topic: str, kind: Any, data: bytes, steady: int | None = None) -> None:
        if self.folder:
            self._bag.write(topic, kind, data, self.epoch + (steady or time.monotonic_ns()))

    def close(self, **outcome: Any) -> None:
        if self.folder:
            self._bag.close()
            self._events.close()
            results.update_manifest(self.folder, **outcome)
