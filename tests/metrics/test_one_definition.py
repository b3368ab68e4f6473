"""A metric means the same in `run`, `eval` and `sweep`, and `require` can name it."""

import numpy as np
import pytest
from hazards import ledge, walks
from runs import gym, rows, runner_of, shift
from scipy import stats
from studies import cartpole, ran, read, swept

from robustrl_ros import InputError, RunError, evaluate_attacks
from robustrl_ros.metrics import resampling
from robustrl_ros.metrics.base import METRICS, Metric
from robustrl_ros.metrics.requirements import MET, NOT_MET, NOT_SHOWN, RESAMPLED, Threshold, claim_of, judge

ATTACK = shift("observation", "adversarial", 0.3, attack="random")


class MeanLoss(Metric):
    def compute(self, outcome):
        return (outcome.clean["return"] - outcome.episodes["return"]).mean()


@pytest.fixture
def register(monkeypatch):
    def add(name, compute, **attributes):
        kind = type(name, (Metric,), {"compute": lambda self, outcome: compute(outcome), **attributes})
        monkeypatch.setitem(METRICS._entries, name, kind)

    return add


def test_run_eval_and_sweep_give_the_same_figures_and_verdicts_for_the_same_episodes(tmp_path, monkeypatch):
    monkeypatch.setitem(METRICS._entries, "mean_loss", MeanLoss)
    require = {"mean_loss": "<= 30", "cvar": ">= 39", "mean_return": ">= 10"}
    ran(gym("CartPole-v1", "balancers:Steady", ATTACK, steps=40, episodes=55, require=require), tmp_path / "run")
    swept(cartpole(ATTACK, steps=40, episodes=55, require=require), tmp_path / "sweep")
    settings = {"attack": "random", "eps": 0.3, "seeds": 0, "episodes_per_seed": 55, "max_steps": 40}
    evaluate_attacks("balancers:Steady", "CartPole-v1", require=require, out=tmp_path / "eval", **settings)
    found = []
    for command, name in (("run", "shifted"), ("sweep", "random 0.3"), ("eval", "random_0.3")):
        summary = read(tmp_path / command)
        own = summary["conditions"][name]
        own["metrics"].pop("normalised_drop", None)  # it needs the random actions
        hashes = [row["trajectory_hash"] for row in rows(tmp_path / command) if row["condition"] == name]
        found.append((hashes, own["metrics"], own["change"], [each | {"condition": ""} for each in summary["require"]]))
    assert found[0] == found[1] == found[2]
    _, metrics, change, verdicts = found[0]
    worst = sorted(float(row["return"]) for row in rows(tmp_path / "run") if row["condition"] == "shifted")
    assert metrics["cvar"]["mean"] == pytest.approx((sum(worst[:5]) + worst[5] / 2) / 5.5) and worst[0] < worst[5]
    assert metrics["mean_loss"]["mean"] == pytest.approx(-change["return"]["mean"])
    assert [(own["outcome"], own["method"] == RESAMPLED) for own in verdicts] == [
        (MET, True),
        (NOT_MET, True),
        (MET, False),
    ]


@pytest.mark.parametrize(
    ("metric", "needs"), [("sensitivity", "a whole curve"), ("normalised_drop", "episodes of random")]
)
def test_require_refuses_by_name_a_metric_that_only_eval_has(metric, needs):
    with pytest.raises(InputError, match=f"{metric} needs {needs}"):
        runner_of(ledge("sure", require={metric: "< 1"}))


def test_the_resampled_bound_of_a_median_is_the_one_from_order_statistics():
    episodes = walks(np.random.default_rng(0), 101, 0)
    episodes["return"] = np.arange(1.0, 102)
    low, high = resampling.bounds(METRICS["median_return"](), episodes.outcome(), 0.95)
    rank = stats.binom.ppf(0.05, 101, 0.5)
    assert (low, high) == pytest.approx((rank, 102 - rank), abs=1.5)


def test_a_tail_that_no_episode_has_shown_is_not_taken_to_be_absent():
    """Falls in 2 % of episodes make the CVaR 8.3. A third of such samples have no fall, and would pass a bootstrap."""
    random, limit = np.random.default_rng(0), Threshold(">=", 8.5)
    claims = [claim_of("cvar", limit, walks(random, 50, 0.02)) for _ in range(20)]
    assert any(claim.promising for claim in claims) and not any(claim.outcome(0.95) == MET for claim in claims)


def test_too_few_episodes_show_nothing_and_say_how_many_would():
    few = judge("median_return", Threshold(">=", 9), walks(np.random.default_rng(0), 10, 0), 0.95)
    assert (few.outcome, few.bound, few.needs) == (NOT_SHOWN, None, 30)
    assert judge("median_return", Threshold(">=", 9), walks(np.random.default_rng(0), 30, 0), 0.95).met


def test_a_run_takes_enough_episodes_for_a_tail(tmp_path):
    assert ran(ledge("sure", require={"cvar": ">= 5"}), tmp_path) == 0 and len(rows(tmp_path)) >= 50


def test_falling_early_meets_no_limit_on_what_a_plug_in_counts(register):
    register("median_error", lambda outcome: np.median(outcome.episodes["tracking_error"]))
    found = judge("median_error", Threshold("<", 5), walks(np.random.default_rng(0), 40, 0.2), 0.95)
    assert found.outcome == NOT_MET and "ended early" in found.reason


def test_a_metric_is_left_out_where_its_episodes_are_lacking(register, tmp_path):
    register("far", lambda outcome: outcome.episodes["distance"].max())
    register("slope", lambda outcome: outcome.mean_returns()[1][-1])
    register("loss", lambda outcome: MeanLoss().compute(outcome))
    assert ran(ledge("sure", episodes=2, defenses=["smoothing"], require={"loss": "< 1"}), tmp_path) == 1
    assert not {"far", "slope", "loss"} & read(tmp_path)["conditions"]["nominal"]["metrics"].keys()
    assert "the metric far is left out: not every episode has a `distance`" in read(tmp_path)["notes"]
    assert "set `defense_cost`" in read(tmp_path)["require"][0]["reason"]


def test_a_metric_that_crashes_fails_the_run_and_costs_no_other_figure(register, tmp_path):
    register("broken", lambda outcome: 1 / 0)
    assert ran(ledge("sure", episodes=2), tmp_path) == 3
    assert "the metric broken raised ZeroDivisionError" in read(tmp_path)["reason"]
    assert read(tmp_path)["conditions"]["nominal"]["metrics"]["success_rate"]["mean"] == 1
    with pytest.raises(RunError, match="the metric broken"):
        evaluate_attacks("balancers:Steady", "CartPole-v1", attack="none", episodes_per_seed=1, max_steps=2)
