"""No verdict without evidence, and no figure from episodes that were picked by their outcome."""

import json

import numpy as np
import pytest
from hazards import ledge, walks
from hypothesis import given
from hypothesis import strategies as st
from runs import g1, gym, manifest, rows, runner_of, shift
from studies import NOISE, cartpole, completed, ran, read, swept

from robustrl_ros import InputError, evaluate_attacks
from robustrl_ros.metrics.intervals import mean_interval, rate_interval
from robustrl_ros.metrics.requirements import MET, NOT_MET, NOT_SHOWN, Claim, Threshold, claim_of, judge
from robustrl_ros.report.publishing import print_results
from robustrl_ros.results.episode_file import EpisodeWriter, columns
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.provenance import describe
from robustrl_ros.results.summarising import fair_sample
from robustrl_ros.runs.closing import conclude
from robustrl_ros.runs.in_process import run_plan
from robustrl_ros.runs.preparation import load_runner, prepare
from robustrl_ros.runs.worst_attack import Trial, ranked
from robustrl_ros.studies.compare.criterion import Criterion
from robustrl_ros.studies.compare.study import PolicyComparison, compare_folders, comparison_suite

TRIALS = 2000
NOT_WORSE = Criterion(require="not_worse")


def verdict(episodes, metric, typed, confidence=0.95):
    return judge(metric, Threshold.read(typed, ""), episodes, confidence).as_json()


def with_falls(count, falls):
    episodes = walks(np.random.default_rng(0), count, 0)
    fallen = walks(np.random.default_rng(0), count, 1)
    for name in episodes:
        episodes[name] = np.where(np.arange(count) < falls, fallen[name], episodes[name])
    return episodes


@pytest.mark.parametrize(
    ("count", "falls", "outcome", "needs"),
    [
        (2, 0, NOT_SHOWN, 59),
        (58, 0, NOT_SHOWN, 59),
        (59, 0, MET, None),
        (20, 2, NOT_SHOWN, 124),
        (20, 5, NOT_MET, None),
    ],
)
def test_a_rate_is_judged_by_its_exact_bound(count, falls, outcome, needs):
    found = verdict(with_falls(count, falls), "success_rate", ">= 0.95")
    assert (found["outcome"], found["needs"], found["met"]) == (outcome, needs, outcome == MET)


def test_as_many_episodes_as_a_mean_needs_do_show_it():
    needs = verdict(with_falls(5, 0), "return", ">= 9")["needs"]
    assert [verdict(with_falls(count, 0), "return", ">= 9")["outcome"] for count in (needs - 2, needs + 1)] == [
        NOT_SHOWN,
        MET,
    ]


def test_a_limit_on_a_peak_holds_for_every_episode():
    episodes = with_falls(100, 0)
    assert verdict(episodes, "peak_joint_speed", "< 0.4")["outcome"] == MET
    assert verdict(episodes.take(np.arange(10)), "peak_joint_speed", "< 0.4")["needs"] == 29
    episodes["peak_joint_speed"][7] = 0.41
    assert verdict(episodes, "peak_joint_speed", "< 0.4")["outcome"] == NOT_MET


def test_falling_early_meets_no_limit_on_what_is_spent():
    episodes = with_falls(100, 30)
    episodes.update(energy=np.where(episodes["terminated"], 100.0, 600.0), within_budget=np.ones(100))
    found = verdict(episodes, "energy", "< 700")
    assert found["outcome"] == NOT_MET and "30 of 100 episodes ended early" in found["reason"]
    assert verdict(episodes, "within_budget", ">= 0.9")["outcome"] == NOT_MET
    assert verdict(episodes.take(np.arange(30, 100)), "energy", "< 700")["outcome"] == MET


def test_nothing_is_shown_by_episodes_that_lack_the_figure_or_had_a_severity_changed():
    episodes = with_falls(100, 0)
    episodes["return"][:50] = np.nan
    assert verdict(episodes, "return", ">= 1")["outcome"] == NOT_SHOWN and episodes.estimate("return")["mean"] is None
    episodes["severity_changed"] = (np.arange(100) > 90) * 1.0
    assert "severity was changed" in verdict(episodes, "success_rate", ">= 0.5")["reason"]


@given(st.integers(1, 60), st.data())
def test_the_allowance_for_unseen_failures_is_exact_for_two_outcomes(count, data):
    values = (np.arange(count) < data.draw(st.integers(0, count))) * 1.0
    allowed, exact = mean_interval(values, unseen=(0, 1)), rate_interval(values)
    student = mean_interval(values) if count > 1 else exact
    assert allowed["low"] == pytest.approx(min(exact["low"], student["low"]))
    assert allowed["high"] == pytest.approx(max(exact["high"], student["high"]))


@pytest.mark.parametrize("count", [5, 20, 100])
@pytest.mark.parametrize("fall_rate", [0.02, 0.05, 0.2])
def test_a_means_interval_allows_for_falls_too_rare_to_have_been_seen(fall_rate, count):
    random, truth = np.random.default_rng(0), 9.7 - 7.2 * fall_rate
    found = (walks(random, count, fall_rate).estimate("return") for _ in range(TRIALS // 2))
    assert np.mean([own["low"] <= truth <= own["high"] for own in found]) >= 0.95


def passes(metric, typed, episodes):
    claim = claim_of(metric, Threshold.read(typed, ""), episodes)
    return isinstance(claim, Claim) and claim.outcome(0.95) == MET


@pytest.mark.parametrize("count", [1, 2, 5, 14, 29, 60])
def test_no_gate_passes_a_policy_that_falls_too_often(count):
    """It falls in 12 % of episodes, which misses each of these."""
    random, passed = np.random.default_rng(count), []
    for _ in range(TRIALS // 5):
        old, new = walks(random, count, 0), walks(random, count, 0.12, upright=9.75)
        limits = [("success_rate", ">= 0.9"), ("return", ">= 9"), ("tracking_error", "< 0.14")]
        limits += [("peak_joint_speed", "< 0.4")]
        gates = (Criterion(require=name).claims(old, new).values() for name in ("not_worse", "better"))
        passed.append(
            [*(passes(*limit, new) for limit in limits), *(all(c.outcome(0.95) == MET for c in own) for own in gates)]
        )
    assert np.mean(passed, axis=0).max() <= 0.05


@pytest.mark.parametrize("require", [{"success_rate": ">= 0.95"}, {"return": ">= 9.2"}, {"cost": "<= 12"}])
def test_a_run_takes_enough_episodes_unless_it_is_told_how_many(require, tmp_path):
    assert ran(ledge("sure", require=require), tmp_path / "enough") == 0
    assert len(rows(tmp_path / "enough")) == manifest(tmp_path / "enough")["scenario"]["episodes"] > 20
    assert ran(ledge("sure", require=require, episodes=2), tmp_path / "two") == 1
    assert read(tmp_path / "two")["require"][0]["outcome"] == NOT_SHOWN
    assert ran(ledge("rash", require=require), tmp_path / "rash") == 1


def test_a_sweep_takes_enough_episodes_too(tmp_path):
    suite = cartpole(NOISE | {"severities": [0.001]}, steps=10, require={"success_rate": ">= 0.9"})
    assert [own["outcome"] for own in swept(suite, tmp_path / "six")["require"]] == [NOT_SHOWN]
    del suite["episodes"]
    assert [own["outcome"] for own in swept(suite, tmp_path / "enough")["require"]] == [MET]


@pytest.mark.parametrize(
    ("new", "episodes", "outcome"),
    [("doomed", 1, NOT_MET), ("nearly_sure", 10, NOT_SHOWN), ("nearly_sure", None, MET), ("rash", None, NOT_MET)],
)
def test_not_worse_needs_evidence(scenario_file, tmp_path, new, episodes, outcome):
    scenario = scenario_file(**ledge("sure"), **({"episodes": episodes} if episodes else {}))
    suite = comparison_suite(str(scenario), [], ["hazards:sure", f"hazards:{new}"])
    (check,) = completed(PolicyComparison(suite, NOT_WORSE), tmp_path / "out", report=True)["checks"]
    assert (check["outcome"], check["needs"]) == (outcome, 59 if outcome == NOT_SHOWN else None)


def test_folders_are_compared_by_what_they_ran_however_it_was_typed(tmp_path):
    for name, severity in (("a", "200 ms"), ("b", "0.2S"), ("c", 2), ("d", "100 ms")):
        ran(ledge("sure", episodes=2, shifts=[shift("latency", "fixed", severity, "action_delay")]), tmp_path / name)
    assert compare_folders(tmp_path / "a", tmp_path / "b", NOT_WORSE)[1].checks[0].met
    with pytest.raises(InputError, match=r"severity\[0\]: was 0.2, is now 0.1"):
        compare_folders(tmp_path / "a", tmp_path / "d", None)
    (tmp_path / "b" / "manifest.json").write_text(json.dumps(manifest(tmp_path / "b") | {"format": 1}))
    with pytest.raises(InputError, match="success means another thing"):
        compare_folders(tmp_path / "a", tmp_path / "b", None)


def test_no_verdict_leaves_out_a_shift_that_only_one_sweep_ran(tmp_path):
    for name, severities in (("mild", [0.01]), ("harsh", [0.5]), ("both", [0.01, 0.5])):
        swept(cartpole(NOISE | {"severities": severities}, steps=10), tmp_path / name)
    for other, gate in (("harsh", None), ("harsh", NOT_WORSE), ("both", NOT_WORSE)):
        with pytest.raises(InputError, match=r"only one of .* ran noise"):
            compare_folders(tmp_path / "mild", tmp_path / other, gate)
    assert compare_folders(tmp_path / "mild", tmp_path / "both", None)[0].left_out


def test_a_run_cut_short_at_any_moment_gives_unbiased_figures_or_none():
    """Twins take turns, one episode at a time. Half of the shifted ones fall at their first step of ten."""
    stated = describe(runner_of(ledge("sure", shifts=[shift("action", "gauss", 0.1)])).plan, "ros", 1)
    stated.status = "interrupted"
    random, given = np.random.default_rng(0), []
    for moment in (11, 15, 25, 39, 40, 45, 65, 150):
        rates = []
        for _ in range(300):
            fell = np.column_stack([np.zeros(30), random.random(30) < 0.5]).ravel()
            finished = [
                {"condition": ("nominal", "shifted")[at % 2], "training_seed": 0, "episode_seed": at // 2}
                | {"batch_first": at // 2, "batch_size": 1, "steps": 10 - 9 * fell[at], "success": 1 - fell[at]}
                for at in np.flatnonzero(np.cumsum(10 - 9 * fell) <= moment)
            ]
            stated.steps_run = moment
            counted = [row["success"] for row in fair_sample(stated, finished) if row["condition"] == "shifted"]
            rates.append(np.mean(counted) if counted else None)
        if rates := [rate for rate in rates if rate is not None]:
            given.append(moment)
            assert np.mean(rates) == pytest.approx(0.5, abs=0.04), moment
    assert given == [40, 45, 65, 150]


def test_an_interrupted_batch_keeps_its_rows_and_gives_no_figure(tmp_path, capsys):
    prepared = prepare(runner_of(ledge("rash", episodes=16)))

    def interrupt(condition, episodes, step):
        if step.index == 8:
            raise KeyboardInterrupt

    with prepared.begin(tmp_path, False, prepared.manifest("inprocess", 32)):
        writer = EpisodeWriter(tmp_path, columns(read_manifest(tmp_path)))
        with pytest.raises(KeyboardInterrupt):
            for row in run_plan(prepared.runner, watch=interrupt):
                writer.add(row)
        assert conclude(tmp_path, "interrupted") == 130
    assert {row["success"] for row in rows(tmp_path)} == {"0"}
    assert read(tmp_path)["conditions"]["nominal"]["metrics"]["success_rate"]["mean"] is None
    print_results(tmp_path)
    assert "failures finish first" in capsys.readouterr().out


def test_the_worst_attack_is_chosen_by_the_metric_that_is_judged():
    fells, slows = walks(np.random.default_rng(0), 30, 0.2), walks(np.random.default_rng(0), 30, 0, upright=4)
    trials = [Trial(name, {}, False, own) for name, own in (("fells", fells), ("slows", slows))]
    for metric, strongest in (("success_rate", "fells"), ("return", "slows")):
        assert ranked(trials, {metric: Threshold(">=", 0.9)})[0][0].name == strongest
    both = {"success_rate": Threshold(">=", 0.9), "return": Threshold(">=", 3)}
    assert ranked(trials[::-1], both)[0][0].name == "fells"


def test_an_attack_that_is_not_named_is_the_worst(scenario_file):
    scenario = scenario_file(
        **g1(shift("observation", "adversarial", 0.1), shift("action", "adversarial", 0.1, attack="random"))
    )
    assert [spec.options["attack"] for spec in load_runner(str(scenario)).plan.scenario.shifts] == ["worst", "random"]


def test_a_run_says_its_shifts_first_and_doubts_the_card_of_a_policy_that_fails_without_them(tmp_path, capsys):
    ran(ledge("doomed", episodes=3, shifts=[shift("latency", "fixed", 2, "action_delay")]), tmp_path)
    assert capsys.readouterr().out.startswith("Shift: latency fixed action_delay: 200 ms (2 steps)")
    print_results(tmp_path)
    first = "hazards:doomed fails 3 of 3 episodes with no shift at all, so its card or its code may be wrong"
    assert capsys.readouterr().out.strip().startswith(first) and first in (tmp_path / "report.html").read_text()


def test_a_change_takes_six_pairs_to_show_however_large():
    def clear(count):
        old, new = with_falls(count, 0), with_falls(count, 0)
        new["peak_joint_speed"] += 100
        return new.change_from(old, "peak_joint_speed")["low"] > 0

    assert [clear(count) for count in (1, 5, 6)] == [False, False, True]


def test_a_limit_is_read_in_its_metrics_unit_and_on_a_metric_that_exists():
    typed = {"energy": "< 0.7 kJ", "action_jerk": "< 3000 rad/s^3", "latency": "< 20 ms"}
    assert [own.value for own in runner_of(g1(require=typed)).plan.requirements.values()] == pytest.approx(
        [700, 3000, 0.02]
    )
    with pytest.raises(InputError, match="as in 20 ms"):
        runner_of(g1(require={"latency": "< 20"}))
    with pytest.raises(InputError, match="reports no"):
        runner_of(gym("CartPole-v1", "balancers:Steady", require={"cost": "<= 0"}))


def test_the_bound_that_is_shown_does_not_depend_on_the_limit():
    assert len({verdict(with_falls(40, 0), "tracking_error", f"< {limit}")["bound"] for limit in (0.1, 0.2, 50)}) == 1


def test_evals_that_differ_only_in_their_defense_are_paired_under_attack(tmp_path):
    for name in ("none", "smoothing"):
        settings = {"attack": "random", "defense": name, "eps": 0.1, "seeds": 0, "episodes_per_seed": 2, "max_steps": 9}
        evaluate_attacks("balancers:Steady", "CartPole-v1", out=tmp_path / name, **settings)
    found = compare_folders(tmp_path / "none", tmp_path / "smoothing", None)[1].comparison
    assert list(found["conditions"]) == ["nominal", "random_0.1"]
