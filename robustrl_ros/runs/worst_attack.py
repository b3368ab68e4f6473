"""`attack: worst`: try each attack that suits the policy, and pick the strongest on seeds that are never reported."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robustrl_ros.attacks.base import ATTACKS
from robustrl_ros.attacks.learned import Learned
from robustrl_ros.core.errors import InputError, blaming, unknown, within
from robustrl_ros.core.seeds import Purpose
from robustrl_ros.engine.plan import Plan
from robustrl_ros.engine.runner import Runner
from robustrl_ros.metrics.base import MissingEpisodes
from robustrl_ros.metrics.episodes import RATES, Episodes, column_of, computed, episodes_of
from robustrl_ros.metrics.intervals import clearly_positive
from robustrl_ros.metrics.requirements import Threshold, binds_every_episode, scores_for
from robustrl_ros.policies.gym_spaces import choices
from robustrl_ros.shifts.base import SHIFTS, NotApplicable
from robustrl_ros.shifts.spec import ShiftSpec

SELECTION_EPISODES = (8, 32)  # as many as are reported, within these
STEERED_CHOICES = 8  # the most that a discrete action may have, for each to be tried as a fixed target

Requirements = Mapping[str, Threshold]


@dataclass(frozen=True, eq=False)
class Trial:
    name: str
    options: dict[str, Any]  # of the shift
    white_box: bool
    episodes: Episodes  # on the selection seeds

    @property
    def returns(self) -> np.ndarray:
        return self.episodes["return"]

    def figure(self, metric: str) -> float:
        """NaN for a metric that needs more than the attacked episodes."""
        if not (kind := computed(metric, self.episodes.extremes)):
            return float(self.episodes.column(column_of(metric)).mean())
        with blaming(f"the metric {metric}"), contextlib.suppress(MissingEpisodes):
            return float(np.array(kind().compute(self.episodes.outcome()), dtype=float))
        return math.nan


@dataclass(frozen=True)
class Choice:
    trials: list[Trial]  # strongest first
    warnings: list[str]
    metrics: list[str]  # that it was chosen by

    @property
    def options(self) -> dict[str, Any]:
        return self.trials[0].options

    @property
    def note(self) -> str:
        means = [[trial.figure(name) for name in self.metrics] for trial in self.trials]
        figures = (" and ".join(f"{mean:.4g}" for mean in own) for own in means)
        ranking = ", ".join(f"{trial.name} {own}" for trial, own in zip(self.trials, figures, strict=True))
        what, count = " and ".join(self.metrics).replace("_", " "), self.trials[0].episodes.count
        return f"worst is {self.trials[0].name}. Mean {what} on {count} selection episodes: {ranking}"


def is_worst(spec: ShiftSpec) -> bool:
    return spec.mode.lower() == "adversarial" and str(spec.options.get("attack")).strip().lower() == "worst"


def strongest_unless_named(spec: ShiftSpec) -> ShiftSpec:
    attacks = spec.mode.lower() == "adversarial" and spec.channel in ("observation", "action")
    return restated(spec, spec.options | {"attack": "worst"}) if attacks and not spec.options.get("attack") else spec


def selection_seeds(plan: Plan) -> list[int]:
    return plan.seeds(range(np.clip(plan.scenario.episodes, *SELECTION_EPISODES)), Purpose.SELECTION)


def settle_worst(
    runner: Runner, seeds: Sequence[int] = (), judged: Requirements | None = None
) -> tuple[list[ShiftSpec], list[str]]:
    """The scenario's shifts, with the strongest attack in place of each `worst`; and what to tell the user.

    Several are settled in order, each with the earlier ones in force.
    """
    plan, specs, notes = runner.plan, list(runner.plan.scenario.shifts), []
    for index in [index for index, spec in enumerate(specs) if is_worst(spec)]:
        others = specs[:index], [spec for spec in specs[index + 1 :] if not is_worst(spec)]
        with plan.scenario.document.placing(), within("shifts", index):
            choice = pick_worst(runner, specs[index], others, seeds=seeds, judged=judged or plan.requirements)
        specs[index] = restated(specs[index], choice.options)
        notes += [f"shifts[{index}]: {line}" for line in (choice.note, *choice.warnings)]
    return specs, notes


def restated(spec: ShiftSpec, options: dict[str, Any], **fields: Any) -> ShiftSpec:
    return ShiftSpec.build(spec.model_dump(include=set(ShiftSpec.model_fields), exclude_none=True) | options | fields)


def options_for(attack: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` without those that only other attacks take. One that none takes is an error."""
    shared = [field.alias or name for name, field in SHIFTS["observation"]["adversarial"].model_fields.items()]
    known = [*shared, *(key for kind in ATTACKS.values() for key in kind.model_fields)]
    for key in options:
        if key not in known:
            raise InputError(unknown("key", key, known), key)
    taken = known if attack == "worst" else [*shared, *ATTACKS[attack].model_fields]
    return {key: value for key, value in options.items() if key in taken} | {"attack": attack}


def pick_worst(
    runner: Runner,
    spec: ShiftSpec,
    others: tuple[list[ShiftSpec], list[ShiftSpec]] = ([], []),
    trying: Callable[[str], None] = lambda name: None,
    seeds: Sequence[int] = (),
    judged: Requirements | None = None,
) -> Choice:
    """`spec` acts between the two lists of `others`, against the defenses of `runner`."""
    plan, seeds = runner.plan, seeds or selection_seeds(runner.plan)

    def attacked(options: dict[str, Any], **fields: Any) -> Runner:
        return runner.variant(shifts=[*others[0], restated(spec, options, **fields), *others[1]])

    def tried(trial: Runner) -> Episodes:
        return episodes_of(trial.plan, trial.episodes(trial.plan.shifted, seeds))

    trials, no_gradient = [], ""
    for name, options in _candidates(plan, spec):
        try:
            candidate = attacked(options)
        except NotApplicable as reason:
            no_gradient = reason.problem if options["attack"] == "fgsm" else no_gradient
            continue
        trying(name)
        trials.append(Trial(name, options, ATTACKS[options["attack"]].needs_gradient, tried(candidate)))
    trials, metrics = ranked(trials, judged or {})
    unlearnt = [trial for trial in trials if not issubclass(ATTACKS[trial.options["attack"]], Learned)]
    warnings = masking_warnings(unlearnt)  # an attacker that plans ahead beats gradients without their being masked
    if len(unlearnt) == len(trials) and any(key.lower() == "trained" for key in spec.options):
        warnings.append("warning: no attacker in `trained` was trained against this policy, so none was tried")
    if not any(trial.white_box for trial in trials):
        warnings.append(f"warning: no gradient attack could be tried, so stronger ones may exist ({no_gradient})")
    strength = next(s for s in attacked(trials[0].options).plan.shifts if s.index == len(others[0])).stage.strength
    trying("half the budget")
    half = [f"{end / 2!r} {strength.unit}".strip() for end in (strength.low, strength.high)]
    if clearly_positive(trials[0].returns - (weaker := tried(attacked(trials[0].options, severity=half))["return"])):
        warnings.append(
            f"warning: gradients may be masked: {trials[0].name} does more harm with half the budget (return "
            f"{weaker.mean():.4g}, against {trials[0].returns.mean():.4g}), so this figure is too kind"
        )
    return Choice(trials, warnings, metrics)


def ranked(trials: list[Trial], judged: Requirements) -> tuple[list[Trial], list[str]]:
    """Strongest first, and the metrics that decided.

    The strongest comes nearest to breaking any one of the requirements. Among equals, and where there are none, it
    leaves the least sum of the success rate and the return, the latter as a share of the largest in any episode.
    """
    scale = max(float(np.abs(trial.returns).max()) for trial in trials) or 1.0

    usable = [
        each
        for each in judged.items()
        if not computed(each[0], trials[0].episodes.extremes) or not math.isnan(trials[0].figure(each[0]))
    ]

    def slack(trial: Trial, metric: str, threshold: Threshold) -> float:
        own = trial.episodes
        scores = (
            np.array(trial.figure(metric)) if computed(metric, own.extremes) else scores_for(metric, threshold, own)
        )
        room = threshold.sign * (scores - threshold.value)
        least = room.min() if binds_every_episode(metric, threshold) else room.mean()
        return float(np.nan_to_num(least, neginf=-np.inf)) / (
            1.0 if column_of(metric) in RATES else abs(threshold.value) or 1.0
        )

    def left(trial: Trial) -> tuple[float, float]:
        nearest = min((slack(trial, *each) for each in usable), default=0.0)
        return nearest, float(np.nan_to_num(trial.episodes.column("success").mean()) + trial.returns.mean() / scale)

    usual = ["success_rate"] * ("success" in trials[0].episodes) + ["return"]
    return sorted(trials, key=left), list(dict.fromkeys([*judged, "return"] if judged else usual))


def _candidates(plan: Plan, spec: ShiftSpec) -> Iterator[tuple[str, dict[str, Any]]]:
    """All have the same ball. An attack that ignores the defense, or has the paper's loss, is sometimes stronger."""
    given = {key.lower(): value for key, value in spec.options.items()}
    defended = spec.channel == "observation" and (plan.defenses_on("observation") or plan.defenses_on("policy"))
    paper = given.pop("paper", None)
    if paper and "norm" not in given:
        discrete = all(signal.kind == "discrete" for signal in plan.interface.driven.values())
        given["norm"] = "linf" if discrete else "l2"
    for attack, kind in ATTACKS.items():
        shared = {"norm": "linf"} | options_for(attack, given)
        if any(field.is_required() and key not in shared for key, field in kind.model_fields.items()):
            continue  # a plug-in that cannot run until it is given its options
        targets = _fixed_targets(plan) if attack == "steer" and "toward" not in given else {}
        for name, options in {attack: shared, **{name: shared | own for name, own in targets.items()}}.items():
            if defended and "adaptive" not in given and name != "random":
                yield f"adaptive {name}", options | {"adaptive": True}
                yield name, options | {"adaptive": False}
            else:
                yield name, options
        if kind.paper_settings and paper is not False:
            yield f"paper {attack}", shared | {"paper": True}


def _fixed_targets(plan: Plan) -> dict[str, dict[str, Any]]:
    """`steer` toward each choice. Random directions average over them, though one may do far more harm."""
    first, *others = plan.interface.driven.values()
    counts = choices(first) if first.kind == "discrete" and not others else []
    count = counts[0] if len(counts) == 1 and counts[0] <= STEERED_CHOICES else 0
    return {f"steer to choice {index}": {"toward": row.tolist()} for index, row in enumerate(np.eye(count))}


def masking_warnings(trials: list[Trial]) -> list[str]:
    trials = sorted(trials, key=lambda trial: trial.returns.mean())
    white, black = (next((trial for trial in trials if trial.white_box is kind), None) for kind in (True, False))
    if not (white and black and clearly_positive(white.returns - black.returns)):
        return []
    return [
        f"warning: gradients may be masked: {black.name}, which uses none, clearly beats the best attack that does, "
        f"{white.name} (return {black.returns.mean():.4g}, against {white.returns.mean():.4g}). Stronger attacks "
        "may exist"
    ]
