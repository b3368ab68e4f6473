"""When a VLA plans, and how long that takes. These shifts act in the policy's own node."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.policies.vla.chunks import EXTRA_INFERENCE, EXTRA_STEPS
from robustrl_ros.shifts.base import NotApplicable, register_shift
from robustrl_ros.shifts.latency import Latency
from robustrl_ros.shifts.spec import ShiftSpec


class ChunkShift(Latency):
    """It adds its severity to a `signal` that only the policy reads, in control steps."""

    test_severity: ClassVar[Any] = 3
    test_param = None
    signal: ClassVar[str]

    @classmethod
    def expand(cls, spec: ShiftSpec) -> list[ShiftSpec]:
        if spec.param is not None:
            raise InputError(f"{spec.mode} takes none", "param")
        return [spec]

    @property
    def edge(self) -> str:
        return "policy"

    @property
    def grain(self) -> int:
        return self._interface.period

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        if not (setup.policy and setup.policy.plans_chunks):
            raise NotApplicable("it needs a VLA whose chunks are run here, and not kept by its server", "mode")

    def apply(self, frame: Frame, context: Context) -> Frame:
        per_unit = self.nanoseconds(context.range.unit) / self.grain
        steps = np.ceil(context.severity[:, 0] * per_unit - 1e-4).astype(int)
        context.record("dose", steps / per_unit)
        return frame.with_signals({self.signal: frame.signals.get(self.signal, 0) + steps})


@register_shift("inference", "latency")
class Inference(ChunkShift):
    """A VLA takes this much longer to plan each chunk, rounded up to a control step."""

    signal = EXTRA_INFERENCE


@register_shift("chunk_length", "latency")
class ChunkLength(ChunkShift):
    """A VLA runs each chunk for this much longer before it plans again. Past the chunk's end, the arm holds."""

    signal = EXTRA_STEPS
