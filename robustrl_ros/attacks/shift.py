"""The shift `adversarial`: it gives an attack its victim, and delivers no more than the budget."""

from __future__ import annotations

import copy
import importlib
import warnings
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ConfigDict, Field

from robustrl_ros.attacks.base import ATTACKS, Attack
from robustrl_ros.attacks.budget import Budget
from robustrl_ros.attacks.knowledge import Knowledge
from robustrl_ros.attacks.victim import Victim
from robustrl_ros.core.errors import InputError, RunError, choose, within
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.options import one_or_many
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.state import mapped
from robustrl_ros.shifts.base import NotApplicable, Shift, register_shift
from robustrl_ros.shifts.signal import Target, find_targets

_LEAST_SCALE = 1e-12  # for an element that never varies


def _norm(typed: object) -> str:
    spelt = str(typed).strip().lower().replace("_", "").replace("-", "").replace("∞", "inf")
    return choose("norm", {"inf": "linf", "2": "l2"}.get(spelt, spelt), ("linf", "l2"))


def _units(typed: object) -> str:
    return choose("units", str(typed).lower().replace("normalized", "normalised"), ("raw", "normalised"))


def _read_only(x: np.ndarray) -> np.ndarray:
    view = x.view()
    view.flags.writeable = False
    return view


@register_shift("adversarial", "observation", "action")
class Adversarial(Shift):
    """An attacker's choice of change, within a budget."""

    model_config = ConfigDict(extra="allow")  # the attack's own options
    watches_victim = True
    unit = "the signal's, or its scale's"

    attack: str | None = None  # pgd, where there is a policy
    norm: Annotated[str, BeforeValidator(_norm)] | None = None
    budget_units: Annotated[str, BeforeValidator(_units)] | None = Field(None, alias="units")
    scales: dict[str, Annotated[float, Field(gt=0, le=1e6)]] = Field({})
    signals: Annotated[list[str], one_or_many, Field(min_length=1)] | None = None
    joints: Annotated[list[str | int], one_or_many] | None = None
    adaptive: bool | None = None
    samples: int = Field(8, ge=1, le=1000)  # of a random defense's noise
    paper: bool = False

    _attack: Attack | None  # None for `worst`, which a run replaces by the attack that it picks
    _knowledge: Knowledge
    _targets: list[Target]
    _normalised: bool
    _budgets: tuple[Budget, Budget]  # for a plain severity, and for one with a unit

    def prepare(self, setup: Setup) -> None:
        interface, channel = setup.interface, self.spec.channel
        adaptive = (not self.paper if self.adaptive is None else self.adaptive) and channel == "observation"
        self._knowledge = Knowledge(setup.policy, interface, channel, setup.defenses if adaptive else (), self.samples)
        self._targets = self._find_targets(setup)
        self._attack = self._build_attack(setup)
        norm = self.norm or ("l2" if self.paper and not self._knowledge.discrete else "linf")
        self._normalised = (self.budget_units or ("raw" if interface.is_gymnasium else "normalised")) == "normalised"
        raw = dict.fromkeys((target.name for target in self._targets), 1.0)
        self._budgets = (Budget(self._targets, self._scales(setup), norm), Budget(self._targets, raw, norm))

    def _find_targets(self, setup: Setup) -> list[Target]:
        on_action, kinds = self.spec.channel == "action", ("vector", "orientation")
        signals = setup.interface.actions if on_action else setup.interface.observations
        reached = frozenset(signals) if on_action else setup.reads
        if self.signals is None:
            return find_targets(signals, reached, self.spec.param, self.joints, kinds)
        if self.spec.param:
            raise InputError("give `param` for one signal or `signals` for several, not both", "signals")
        try:
            found = [find_targets(signals, reached, typed, self.joints, kinds)[0] for typed in self.signals]
        except InputError as error:
            error.place = tuple("signals" if key == "param" else key for key in error.place)
            raise
        return list({target.name: target for target in found}.values())

    def _build_attack(self, setup: Setup) -> Attack | None:
        knowledge, options = self._knowledge, dict(self.model_extra or {})
        if self.attack is None and setup.policy is None and not options:
            warnings.warn("`adversarial` was given no policy to attack, so it is `attack: random`", stacklevel=2)
            return ATTACKS["random"]()
        with within("attack"):
            name = choose("attack", self.attack or "pgd", [*ATTACKS, "worst"])
        if name == "worst":
            knowledge.source  # noqa: B018 - raises where there is no policy
            return None
        kind = ATTACKS[name]
        if knowledge.channel not in kind.channels:
            suited = ", ".join(other for other in ATTACKS if knowledge.channel in ATTACKS[other].channels)
            raise NotApplicable(f"{name} does not attack the {knowledge.channel}; choose from {suited}", "attack")
        attack = kind.build((kind.paper_settings if self.paper else {}) | options)
        if kind.needs_policy:
            knowledge.source  # noqa: B018 - raises where there is none
        if kind.needs_gradient:
            knowledge.check_gradient()
        attack.check(knowledge)
        return attack

    def _scales(self, setup: Setup) -> dict[str, Any]:
        names = [target.name for target in self._targets]
        scales: dict[str, Any] = {}
        for typed, scale in self.scales.items():
            with within("scales", typed):
                scales[choose("attacked signal", typed, names)] = scale
        for target in self._targets:
            name = target.name
            if name in scales or not self._normalised:
                scales.setdefault(name, 1.0)
            elif not setup.interface.is_gymnasium or self.spec.channel == "action":
                scales[name] = np.maximum(target.signal.scale, _LEAST_SCALE)
            elif setup.policy is None:
                raise InputError("with no policy to normalise by, give `scales` or `units: raw`", "units")
            elif name in setup.policy.deviations():
                scales[name] = setup.policy.deviations()[name]
            else:
                clean = np.concatenate([episode[name] for episode in setup.clean()], dtype=float)
                scales[name] = np.maximum(clean.std(axis=0), _LEAST_SCALE)
        return scales

    def warm_up(self) -> None:
        """Load the attacker's copy of the policy, and torch, so that no episode waits for them."""
        if self._attack is not None and self._attack.needs_policy:
            self._knowledge.policy  # noqa: B018
        if self._attack is not None and self._attack.needs_gradient:
            importlib.import_module("robustrl_ros.attacks.whitebox")

    def units(self) -> tuple[str, ...]:
        units = {target.signal.unit for target in self._targets}
        unit = units.pop() if len(units) == 1 else ""
        return ("", unit) if unit and (self._normalised or self.scales) else (unit,)

    def budget(self, unit: str) -> Budget:
        """The one for a severity in that unit."""
        return self._budgets[bool(unit) and unit != self.units()[0]]

    @property
    def knowledge(self) -> Knowledge:
        return self._knowledge

    def signal_scales(self) -> dict[str, tuple[float, float, str]]:
        return {
            part.target.name: (float(part.scale.min()), float(part.scale.max()), part.target.signal.unit)
            for part in self.budget(self.strength.unit).parts
        }

    def apply(self, frame: Frame, context: Context) -> Frame:
        if self._attack is None:
            raise InputError(
                "`worst` is picked by running episodes, which this entry point does not do; name an attack"
            )
        epsilon = context.severity
        if not epsilon.any():
            context.record("dose", np.zeros(len(epsilon)))
            return frame
        budget = self.budget(context.range.unit)
        # The attack gets nothing through which it could change the frame, the victim, its budget or its dose.
        own = copy.copy(context)
        own.state, own.severity, own._totals = context.state.setdefault("attack", {}), epsilon.copy(), {}
        own.now, own.victim = context.now.copy(), mapped(context.victim, _read_only)
        shown = Frame(mapped(frame.signals, _read_only), _read_only(frame.sampled), _read_only(frame.due))
        victim = Victim(self._knowledge, budget, shown, own)
        asked = np.asarray(self._attack.perturb(victim, budget.ball(frame.signals, epsilon), own))
        if asked.shape != (len(epsilon), budget.width) or asked.dtype.kind not in "biuf":
            raise RunError(
                f"the attack {type(self._attack).__name__} returned {asked.dtype} of shape {asked.shape}, not numbers "
                f"of shape {len(epsilon), budget.width}"
            )
        changed, dose = budget.deliver(frame.signals, asked.astype(float), epsilon)
        context.record("dose", dose)
        return frame.with_signals(changed)
