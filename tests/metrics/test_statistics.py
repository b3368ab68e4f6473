"""Intervals against known answers. benchmarks/coverage.py runs the margins' 2,000 trials."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from robustrl_ros.metrics import bootstrap
from robustrl_ros.metrics.built_in import cvar
from robustrl_ros.metrics.intervals import jackknife_interval, replicated_interval
from robustrl_ros.studies.margins.bracket import Bracket
from robustrl_ros.studies.margins.estimate import FirstEstimate
from robustrl_ros.studies.margins.sequential import Alternative, SequentialTests
from robustrl_ros.studies.sweep.scores import weights

TRIALS = 2000
PLACES = np.arange(41)


def coverage(draw, truth, checkpoints, kind="mean"):
    random = np.random.default_rng(0)
    estimates = (replicated_interval(draw(random).ravel().astype(float), checkpoints, kind) for _ in range(TRIALS))
    return np.mean([own["low"] <= truth <= own["high"] for own in estimates])


@pytest.mark.parametrize("checkpoints", [1, 3, 5])
def test_intervals_of_means_cover_95_percent(checkpoints):
    def draw(random):
        return 7 + (checkpoints > 1) * 2 * random.normal(size=(checkpoints, 1)) + random.normal(size=(checkpoints, 20))

    assert 0.93 <= coverage(draw, 7, checkpoints) <= 0.97


@pytest.mark.parametrize(("rate", "checkpoints"), [(0.5, 1), (0.9, 1), (0.99, 1), (0.8, 3)])
def test_intervals_of_rates_cover_at_least_95_percent(rate, checkpoints):
    def draw(random):
        own = random.beta(8, 2, (checkpoints, 1)) if checkpoints > 1 else rate
        return random.random((checkpoints, 20)) < own

    assert coverage(draw, rate, checkpoints, "rate") >= 0.95


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.random.default_rng(0).normal(size=9)
    found = jackknife_interval(lambda means: means[0], values[None])
    assert (found["low"], found["high"]) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_cvar_counts_the_episode_at_the_edge_of_the_worst_tenth_in_part():
    assert [cvar(np.arange(float(n))) for n in (3, 10, 11, 30)] == pytest.approx([0, 0, 0.1 / 1.1, 1])


@given(st.integers(0, 2**31), st.integers(1, 4), st.integers(2, 9))
def test_the_probability_of_improvement_is_mann_and_whitneys(seed, conditions, episodes):
    new, old = np.random.default_rng(seed).integers(5, size=(2, conditions, episodes))
    expected = stats.mannwhitneyu(new, old, axis=1, method="asymptotic").statistic.mean() / episodes**2
    assert bootstrap.probability_of_improvement(new, old, 1)["mean"] == pytest.approx(expected)


def test_the_bootstrap_keeps_its_strata_and_draws_checkpoints():
    apart = np.repeat([[0.0], [10], [20], [1000]], 12, axis=1)
    assert bootstrap.interquartile_mean(apart, 1) == {"mean": 15, "low": 15, "high": 15, "n": 12}
    by_checkpoint = np.repeat([0.0, 5, 10], 40)[None]
    widths = [(own := bootstrap.interquartile_mean(by_checkpoint, k))["high"] - own["low"] for k in (1, 3)]
    assert widths[1] > 2 * widths[0]


def test_a_score_averages_over_severities_then_shifts_then_sources():
    found = weights(["mass", "mass", "kp", "delay"], ["dynamics", "dynamics", "dynamics", "latency"])
    assert found.tolist() == [1 / 8, 1 / 8, 1 / 4, 1 / 2]


@pytest.mark.parametrize("expected", [Alternative.above, Alternative.below, lambda _: Alternative.flawless()])
@pytest.mark.parametrize("target", [0.5, 0.9, 0.99])
def test_evidence_is_a_martingale_at_the_target(target, expected):
    claims, n = SequentialTests(target, 0.025), 30
    evidence = np.exp([claims.evidence(expected(target), k, n) for k in range(n + 1)])
    assert stats.binom.pmf(range(n + 1), n, target) @ evidence == pytest.approx(1)


def test_all_the_attempts_of_a_series_together_stay_within_its_error_rate():
    claims, chances = SequentialTests(0.9, 0.046), []
    for _ in range(20):
        attempt = claims.attempt(Alternative.flawless())
        chances.append(0.9 ** claims.fewest(Alternative.flawless()))  # that a policy at the target passes it
        with pytest.raises(StopIteration) as end:
            attempt.send(next(attempt) - 1)
        assert end.value.value is False
    assert chances[0] == 0.9**32 and 0.04 < sum(chances) <= 0.046


def bracketed(rates, random, bracket=None):
    bracket = bracket or Bracket(len(rates), 0.9, 0.95)
    asking = bracket.find()
    try:
        counts = next(asking)
        while True:
            counts = asking.send({place: random.binomial(n, rates[place]) for place, n in counts.items()})
    except StopIteration:
        return bracket


def test_margins_are_seldom_wrong_where_every_claim_is_false():
    random = np.random.default_rng(0)
    found = [bracketed(np.full(9, 0.9), random) for _ in range(100)]
    assert np.mean([own.holds is not None or own.fails is not None for own in found]) <= 0.05


@given(st.integers(0, 41))
def test_a_cliff_is_bracketed_closely_and_cheaply(edge):
    bracket = bracketed((edge > PLACES) * 1.0, np.random.default_rng(0))
    assert bracket.fails == (edge if edge <= 40 else None)
    assert bracket.holds in ((edge - 1, edge - 2) if edge else (None,))
    assert bracket.successes.sum() <= edge + 5 + 37  # the scan, a probe, and one test


@pytest.mark.parametrize("confidence", [0.5, 0.95, 0.9999])
@pytest.mark.parametrize("target", [0.1, 0.5, 0.8, 0.99])
@pytest.mark.parametrize(("places", "edge"), [(2, 1), (4, 3), (11, 4), (11, 11)])
def test_a_cliff_is_found_under_any_settings(places, edge, target, confidence):
    bracket = bracketed(1.0 * (np.arange(places) < edge), np.random.default_rng(0), Bracket(places, target, confidence))
    assert bracket.fails == (edge if edge < places else None) and bracket.holds >= edge - 2


@given(st.integers(0, 41))
def test_a_first_estimate_finds_a_cliff_with_few_episodes(edge):
    found = bracketed((edge > PLACES) * 1.0, np.random.default_rng(0), FirstEstimate(len(PLACES)))
    assert (found.holds, found.fails) == (edge - 1 if edge else None, edge if edge <= 40 else None)


def test_a_policy_that_fails_now_and_then_is_still_shown_to_hold():
    random = np.random.default_rng(0)
    found = [bracketed(0.98 * (PLACES < 20), random) for _ in range(30)]
    assert np.mean([(own.holds or 0) >= 10 for own in found]) >= 0.8


def test_a_dip_before_the_cliff_is_the_limit():
    bracket = bracketed((PLACES < 30) * (PLACES != 9) * 1.0, np.random.default_rng(0))
    assert bracket.holds < bracket.fails == 9


def test_a_slope_leaves_the_doubtful_part_between_holds_and_fails():
    rates = special.expit((20 - PLACES) / 2)
    bracket = bracketed(rates, np.random.default_rng(0))
    assert 0.9 < rates[bracket.holds] < 0.999 and 0.3 < rates[bracket.fails] < 0.9
