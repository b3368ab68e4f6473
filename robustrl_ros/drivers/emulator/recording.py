"""What a stand-in writes to `--out`: a manifest, a bag of its topics, and a line for everything that happened to it."""

from __future__ import annotations

import contextlib
import json
import time
from pathlib import Path
from typing import Any

from robustrl_ros.core.files import note_growing, writing
from robustrl_ros.engine.plan import Plan
from robustrl_ros.nodes.bag import Bag
from robustrl_ros.results import store
from robustrl_ros.results.folder import claim, files_of
from robustrl_ros.results.manifest import update_manifest
from robustrl_ros.results.provenance import describe


class Recording:
    """Without a folder it keeps nothing."""

    def __init__(self, plan: Plan, out: Path | None, overwrite: bool) -> None:
        self._claimed = out and claim(out, "", overwrite, files_of("emulate"))
        self.folder = self._claimed and self._claimed.path
        self.epoch = time.time_ns() - time.monotonic_ns()  # add it to a steady time for the system's
        if self.folder:
            manifest = describe(plan, "emulate", 1)
            manifest.robot = "emulated"
            manifest.write(self.folder)
            self._bag = Bag(self.folder / store.BAG)
            note_growing(self.folder / store.EVENTS)
            self._events = (self.folder / store.EVENTS).open("w", buffering=1, encoding="utf-8")
            self.event("start", format=1)

    def event(self, name: str, **details: Any) -> None:
        if self.folder:
            line = json.dumps({"time": time.monotonic_ns(), "event": name, **details}, default=lambda x: x.tolist())
            with writing(self.folder / store.EVENTS):
                self._events.write(line + "\n")

    def message(self, topic: str, kind: Any, data: bytes, steady: int | None = None) -> None:
        if self.folder:
            self._bag.write(topic, kind, data, self.epoch + (steady or time.monotonic_ns()))
            if self._bag.error:
                raise self._bag.error

    def close(self, **outcome: Any) -> None:
        if self._claimed:
            with self._claimed:
                self._bag.close()
                with contextlib.suppress(OSError):  # its last line, which `event` has failed for already
                    self._events.close()
                update_manifest(self._claimed.path, **outcome)
