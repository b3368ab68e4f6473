"""From a scenario to its plan, for signals that are known only once a benchmark sends them."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Mapping
from typing import ClassVar, NoReturn

import numpy as np

from robustrl_ros.attacks.pixels import PixelAttack
from robustrl_ros.core.errors import InputError, within
from robustrl_ros.core.interface import INSTRUCTION, Interface, Signal, camera_signal
from robustrl_ros.core.stage import Slot, Stage
from robustrl_ros.core.units import SECOND
from robustrl_ros.defenses.images import ImageDefense
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.planning import with_stages
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.plants.libero.plant import ACTION
from robustrl_ros.policies.base import PolicySource
from robustrl_ros.policies.vla.conventions import LIBERO_RATE
from robustrl_ros.proxy.settings import ProxySettings
from robustrl_ros.shifts.base import Shift
from robustrl_ros.shifts.binding import plant_needs
from robustrl_ros.shifts.images import ImageShift
from robustrl_ros.shifts.language import LanguageShift
from robustrl_ros.tasks.base import Extremes, Scoring

KEY = "benchmark_episode"  # the column that says which of the benchmark's episodes a row is
START = "first_observation"  # and a hash of its first numbers and words, in which twins should agree
NO_STEPS = "openpi's client sends only the observations that it plans from"
_ROOMY = 1000  # elements of a signal, or steps of an episode, whose true number is not known
_MEMORYLESS = ("gauss", "bias", "uniform", "shift", "relative", "quantise", "oppose", "rotate", "deadband")


class _Benchmark(Scoring):
    logs: ClassVar[tuple[str, ...]] = (KEY, START)

    def returns(self, duration: float) -> Extremes:
        return 0.0, None

    def why_missing(self, metric: str) -> str:
        return "" if metric in ("success", "steps") else "a benchmark tells the proxy only its success and its steps"


class _Server(PolicySource):
    cameras: ClassVar[dict[str, tuple[int, int]]] = {}  # type: ignore[misc]

    def __init__(self, name: str) -> None:
        self.name = name

    def why_no_gradient(self) -> str:
        return "it is behind a websocket"

    def load(self, interface: Interface) -> NoReturn:
        raise InputError("this needs to run the policy, and the proxy only passes its messages on")


def _no_episodes() -> NoReturn:
    raise InputError("this calibrates on clean episodes, and the proxy can run none")


def needs_every_step(stage: Stage) -> bool:
    """Whether it has a memory, or a clock."""
    if not isinstance(stage, Shift):
        return not isinstance(stage, ImageDefense)
    of_one_frame = isinstance(stage, ImageShift | LanguageShift | PixelAttack) or stage.spec.mode in _MEMORYLESS
    return bool(stage.strength.schedule) or not of_one_frame


def check_memoryless(slots: list[Slot], why: str) -> None:
    for slot in (slot for slot in slots if needs_every_step(slot.stage)):
        remedy = "Remove it, or use vla-eval's runner in its usual mode"
        raise InputError(f"{slot.label} needs to see each control step once, and {why}. {remedy}")


class Plans:
    """Building one checks all that can be checked before a benchmark has spoken. `outline` has the columns."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario, self._lock, self._bound = scenario, threading.Lock(), dict[str, Plan]()
        with scenario.document.placing():
            with within("proxy"):
                self.settings = ProxySettings.build(scenario.proxy or {})
            for index, spec in enumerate(scenario.shifts):
                if spec.channel in ("reward", "cost") or spec.param == "reward_delay" or plant_needs([spec]):
                    why = "it acts inside the benchmark, out of a proxy's reach. `task: libero:SUITE` reaches it"
                    raise InputError(why, "shifts", index)
        named = {channel: [x.param for x in scenario.shifts if x.param and x.channel == channel] for channel in
                 ("image", "observation")}  # fmt: skip
        named["observation"] += [
            x for spec in scenario.defenses for x in np.ravel((spec.model_extra or {}).get("signals", []))
        ]
        signals = dict.fromkeys(["states", *named["observation"]], Signal((_ROOMY,))) | {"instruction": INSTRUCTION}
        self.outline = self._bind(
            signals | dict.fromkeys(["camera", *named["image"]], camera_signal(8, 8)), self.settings, None
        )

    def of(self, signals: Mapping[str, Signal], settings: ProxySettings, width: int | None = None) -> Plan:
        """For these observations, and for actions of this width once that is known."""
        key = str([settings, width, [(name, signal.shape, signal.dtype) for name, signal in signals.items()]])
        with self._lock:
            if key not in self._bound:
                self._bound = dict(list(self._bound.items())[-15:]) | {key: self._bind(signals, settings, width)}
            return self._bound[key]

    def check_known(self, settings: ProxySettings) -> None:
        """Refuse a stage that needs what is not known of this benchmark."""
        for slot in (*self.outline.shifts, *self.outline.defenses):
            stage, shift = slot.stage, slot.stage if isinstance(slot.stage, Shift) else None
            late = shift and shift.edge == "action" and shift.spec.channel == "latency"
            for key, needed, what in (
                (
                    "rate",
                    needs_every_step(stage) and not (shift and shift.strength.unit == "steps"),
                    "its control rate",
                ),
                ("max_steps", shift and shift.strength.schedule, "how many steps an episode may have"),
                ("rest_action", late, "which action holds its robot still"),
            ):
                if needed and getattr(settings, key) is None:
                    raise InputError(f"{slot.label} needs `proxy.{key}`: this benchmark does not say {what}")

    def _bind(self, signals: Mapping[str, Signal], settings: ProxySettings, width: int | None) -> Plan:
        period = round(SECOND / (settings.rate or LIBERO_RATE))
        interface = Interface(signals, {"action": _action(settings, width)}, period, 1, settings.max_steps or _ROOMY)
        plan = Plan(self.scenario, _Benchmark(), _Server(self.scenario.policy), interface, frozenset(signals), ())
        with self.scenario.document.placing():
            return with_stages(plan, {}, _no_episodes, None)


def _action(settings: ProxySettings, width: int | None) -> Signal:
    rest, grippers = settings.rest_action, tuple(settings.grippers or ())
    size = width or (len(rest) if rest else _ROOMY)
    if max(grippers, default=0) >= size:
        raise InputError(f"`proxy.grippers` has {max(grippers)}, and an action has {size} elements, numbered from 0")
    labels = (
        (*ACTION.labels, *map(str, range(ACTION.size, size)))
        if size == _ROOMY or grippers == (size - 1,) == (6,)
        else ()
    )
    return dataclasses.replace(
        Signal((size,), labels=labels, switches=grippers), center=np.array(rest) if rest else 0.0
    )
