"""A shift as the user states it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, ConfigDict, field_validator

from robustrl_ros.core.errors import InputError, choose
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.units import Typed
from robustrl_ros.shifts.schedules import Schedule

CHANNELS = ("observation", "action", "dynamics", "latency", "reward", "cost", "semantic", "image", "scene", "language")


def _resample(typed: object) -> str:
    return choose("resample", typed, ("per_step", "per_episode", "per_reset")).replace("per_reset", "per_episode")


class ShiftSpec(Options):
    """One gap between training and deployment. Further keywords are the options of its mode.

    :param channel: Where it acts, such as `observation`, `latency` or `dynamics`.
    :param mode: What it does there. `robustrl list shifts` names them.
    :param severity: A number in SI units, a text with a unit such as `"30 ms"`, or a range `[low, high]` to draw from.
    :param param: The signal, delay or parameter that it acts on. By default, all that it suits.
    :param resample: Whether it draws `per_step` or `per_episode`. Each mode has a default.
    :param schedule: How the severity changes during an episode: a name, or a mapping with its settings.
    """

    model_config = ConfigDict(extra="allow")

    channel: Annotated[str, one_of("channel", *CHANNELS)]
    mode: str
    param: str | None = None
    severity: Any
    resample: Annotated[str, BeforeValidator(_resample)] | None = None
    schedule: Schedule | None = None

    if TYPE_CHECKING:

        def __init__(
            self, *, channel: str, mode: str, severity: Typed | Sequence[Typed], param: str | None = None,
            resample: str | None = None, schedule: Schedule | str | dict[str, Any] | None = None, **options: Any,
        ) -> None: ...  # fmt: skip

    @field_validator("severity")
    @classmethod
    def severity_from(cls, value: Any) -> Typed | list[Typed]:
        value = value.tolist() if hasattr(value, "tolist") else value
        ends = list(value) if isinstance(value, list | tuple) else [value] * 2
        if len(ends) != 2 or not all(isinstance(end, int | float | str) and not isinstance(end, bool) for end in ends):
            raise InputError(f"expected a number or a range [low, high], not {str(value)[:80]}")
        return ends if isinstance(value, list | tuple) else ends[0]

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})
