"""Attacks on what a VLA sees. They push its chunk away from the one that it would have planned."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from robustrl_ros.core.arrays import per_row
from robustrl_ros.core.frame import Frame, Signals
from robustrl_ros.core.interface import Interface
from robustrl_ros.core.options import one_of
from robustrl_ros.core.stage import Context, Setup, Severity
from robustrl_ros.core.units import SECOND
from robustrl_ros.defenses.images import ImageDefense
from robustrl_ros.shifts.base import NotApplicable, register_shift
from robustrl_ros.shifts.images import CameraShift, box

if TYPE_CHECKING:
    from robustrl_ros.attacks.pixel_gradient import PixelGradient

Images = dict[str, np.ndarray]


class PixelAttack(CameraShift):
    """A subclass gives the `bounds` of each pixel. Whatever the search finds is clipped to them."""

    watches_victim = True
    unit = "share"
    limits = (0.0, 1.0)

    attack: Annotated[str, one_of("attack on pixels", "pgd", "fgsm", "random")] = "pgd"
    steps: int = Field(10, ge=1, le=1000)  # of PGD
    adaptive: bool = True  # it looks through the image defenses, and takes their gradient as the identity's
    every_frame: bool = False  # or only those that the victim plans from; the others keep the last perturbation

    _source: Any
    _interface: Interface
    _defenses: list[ImageDefense]

    def bounds(self, name: str, clean: np.ndarray, context: Context) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest level that each pixel may take, as int16."""
        raise NotImplementedError

    def dose(self, clean: np.ndarray, low: np.ndarray, high: np.ndarray, sent: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def origin(self, clean: np.ndarray) -> np.ndarray | int:
        """What the perturbation is kept relative to, from frame to frame."""
        return clean.astype(np.int16)

    def prepare(self, setup: Setup) -> None:
        super().prepare(setup)
        self._source, self._interface = setup.policy, setup.interface
        self._defenses = [s.stage for s in setup.defenses if isinstance(s.stage, ImageDefense) and self.adaptive]
        if self.attack != "random" and not getattr(getattr(setup.policy, "backend", None), "differentiable", False):
            raise NotApplicable(
                "a gradient on pixels needs a VLA on the back end compact or pi0; `attack: random` needs none", "attack"
            )

    @functools.cached_property
    def _gradient(self) -> PixelGradient:
        policy = self._source.load(self._interface)
        from robustrl_ros.attacks.pixel_gradient import PixelGradient

        return PixelGradient(policy, self._defenses)

    def warm_up(self) -> None:
        if self.attack != "random":
            self._gradient  # noqa: B018

    def apply(self, frame: Frame, context: Context) -> Frame:
        state, clean = context.state, {name: frame.signals[name] for name in self._cameras}
        limits = {name: self.bounds(name, x, context) for name, x in clean.items()}
        draws = context.random("start").uniform(1)[:, 0]
        due = context.severity[:, 0] > 0
        if self.attack != "random" and not self.every_frame:
            due &= self._gradient.policy.plans_next(context.victim.get("policy", {}), context.now / SECOND)
        sent = {
            name: state[name] + self.origin(x) if name in state else x.astype(np.int16) for name, x in clean.items()
        }
        for row in np.flatnonzero(due)[:, None]:
            own = {name: (low[row], high[row]) for name, (low, high) in limits.items()}
            signals = {name: x[row] for name, x in frame.signals.items()}
            last = {name: x[row] for name, x in sent.items()} if self._cameras[0] in state else None
            for name, x in self._search(signals, own, last, np.random.default_rng(int(draws[row[0]] * 2**53))).items():
                sent[name][row] = x
        for name, x in clean.items():
            sent[name] = sent[name].clip(*limits[name])
            state[name] = sent[name] - self.origin(x)
            context.record("dose", self.dose(x, *limits[name], sent[name]))
        return self.deliver(frame, {name: x.astype(np.uint8) for name, x in sent.items()}, context)

    def _search(
        self, signals: Signals, limits: dict[str, tuple[np.ndarray, np.ndarray]], last: Images | None,
        random: np.random.Generator,
    ) -> Images:  # fmt: skip
        """The loss has no slope at the clean image, so each starts off it. PGD goes on from the last frame's."""
        corners = {name: np.where(random.random(low.shape) < 0.5, low, high) for name, (low, high) in limits.items()}
        if self.attack == "random":
            return corners
        slope = self._gradient.towards_error(signals, int(random.integers(2**63)))
        if self.attack == "fgsm":
            near = {name: signals[name] + np.sign(x - signals[name]) for name, x in corners.items()}
            return {name: np.where(g > 0, limits[name][1], limits[name][0]) for name, g in slope(near).items()}
        x = {name: own.clip(*limits[name]).astype(np.float32) for name, own in (last or corners).items()}
        for _ in range(self.steps):
            for name, g in slope(x).items():
                low, high = limits[name]
                x[name] = (x[name] + np.sign(g) * (high - low) * min(1.25 / self.steps, 1)).clip(low, high)
        return {name: np.rint(own) for name, own in x.items()}


@register_shift("adversarial", "image")
class PixelNoiseAttack(PixelAttack):
    """FGSM or PGD, which may move each level by this share of the range, such as `8/255`."""

    test_severity: ClassVar[Any] = "8/255"

    def read_severity(self, severity: Any) -> Severity:
        def share(typed: Any) -> Any:
            levels = re.fullmatch(r"\s*(\d{1,9})\s*/\s*255\s*", str(typed))
            return int(levels[1]) / 255 if levels else typed

        return super().read_severity(
            list(map(share, severity)) if isinstance(severity, list | tuple) else share(severity)
        )

    def bounds(self, name: str, clean: np.ndarray, context: Context) -> tuple[np.ndarray, np.ndarray]:
        budget = per_row(np.floor(255 * context.severity + 1e-6).astype(np.int16), clean)
        return np.maximum(clean - budget, 0), np.minimum(clean + budget, 255)

    def dose(self, clean: np.ndarray, low: np.ndarray, high: np.ndarray, sent: np.ndarray) -> np.ndarray:
        return np.abs(sent - clean).max(axis=(1, 2, 3)) / 255


@register_shift("patch", "image")
class Patch(PixelAttack):
    """An attacker paints a box of this share of the image as it likes, at a place that is drawn each episode."""

    test_severity = 0.05

    def origin(self, clean: np.ndarray) -> int:
        return 0

    def bounds(self, name: str, clean: np.ndarray, context: Context) -> tuple[np.ndarray, np.ndarray]:
        low, high = clean.astype(np.int16), clean.astype(np.int16)
        places = (self.noise(context, f"place {name}", 2, uniform=True) + 1) / 2
        for row, (share, place) in enumerate(zip(context.severity[:, 0], places, strict=True)):
            painted = box(clean.shape[1:], share, place)
            low[row][painted], high[row][painted] = 0, 255
        return low, high

    def dose(self, clean: np.ndarray, low: np.ndarray, high: np.ndarray, sent: np.ndarray) -> np.ndarray:
        return (high > low).mean(axis=(1, 2, 3))
