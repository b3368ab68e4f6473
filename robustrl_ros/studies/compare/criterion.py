"""`compare --require`: whether paired episodes show that B is better than A, or not worse."""

from __future__ import annotations

from typing import Annotated

import numpy as np
from pydantic import Field

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.options import Options, one_of
from robustrl_ros.core.units import measured_in
from robustrl_ros.metrics.episodes import RATES, Episodes
from robustrl_ros.metrics.intervals import CONFIDENCE, change_span
from robustrl_ros.metrics.record import Json
from robustrl_ros.metrics.requirements import MET, NOT_MET, NOT_SHOWN, Claim, Threshold, weigh
from robustrl_ros.results.summary import Check

NO_CLEAR_LOSS = "no_clear_loss"  # for margins, whose brackets are often too wide to show `not_worse`
_JUDGED = ("return", "success", "upright", "within_budget")


class Criterion(Options):
    require: Annotated[str, one_of("requirement", "better", "not_worse", NO_CLEAR_LOSS)]
    tolerance: Annotated[float, measured_in("ratio")] = Field(0.05, gt=0, lt=1)  # of A's return or margin; of episodes

    def check_suits_episodes(self) -> None:
        if self.require == NO_CLEAR_LOSS:
            raise InputError(f"{NO_CLEAR_LOSS} is for two folders of `margins`; use not_worse", "--require")

    def claims(self, old: Episodes, new: Episodes) -> dict[str, Claim]:
        """Each has a row for an episode, with its mean over the conditions."""
        claims = {}
        for column in (column for column in _JUDGED if column in old):
            rate, before, after = column in RATES, old[column], new[column]
            allowed = self.tolerance * (1.0 if rate else abs(float(before.mean())))
            threshold = Threshold(">", 0.0) if self.require == "better" else Threshold(">=", -allowed)
            unseen = (-1.0, 1.0) if rate else change_span(after, before, old.extremes[column])
            claims[RATES.get(column, column)] = Claim(after - before, old.checkpoints, threshold, "mean", unseen)
        return dict(list(claims.items())[:1]) if self.require == "better" else claims

    def check(self, old: Episodes, new: Episodes, comparison: Json, same_policy: bool) -> Check:
        weighed = [weigh(claim, CONFIDENCE, metric) for metric, claim in self.claims(old, new).items()]
        outcomes, reason = {each.outcome for each in weighed}, ""
        outcome = next(each for each in (NOT_MET, NOT_SHOWN, MET) if each in outcomes)
        if same_policy and all(np.array_equal(old[name], new[name]) for name in _JUDGED if name in old):
            outcome, weighed = (MET if self.require == "not_worse" else NOT_MET), []
            reason = "they are the same policy, and scored the same in every episode"
        elif comparison["worse_in"] and "tolerance" not in self.model_fields_set:
            outcome, reason = NOT_MET, f"B is shown to be worse in {' and '.join(comparison['worse_in'])}"
            reason += ", and only --tolerance allows a loss that is shown" * (self.require == "not_worse")
        needs = [each.needs or 0 for each in weighed if each.outcome == NOT_SHOWN]
        return Check(
            name=f"{comparison['b']} against {comparison['a']}", met=outcome == MET, outcome=outcome,
            found=f"{outcome}, {comparison['verdict']}", limit=self.require, reason=reason, claims=weighed,
            needs=max(needs) if outcome == NOT_SHOWN and all(needs) else None,
        )  # fmt: skip
