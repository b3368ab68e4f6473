"""`robustrl eval`, its metrics and `worst`."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from conftest import SUPPORT
from hypothesis import given
from hypothesis import strategies as st
from runs import rows
from scipy import integrate, stats
from studies import read

from robustrl_ros.cli.eval import PARSING, evaluate
from robustrl_ros.cli.report import report
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.seeds import Purpose
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.metrics.base import METRICS, Metric, Outcome
from robustrl_ros.policies.base import Policy
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.runs.worst_attack import settle_worst
from robustrl_ros.studies.eval.study import evaluate_attacks
from robustrl_ros.studies.execution.journal import Journal
from robustrl_ros.studies.replay import Replay

CARTPOLE = {"seeds": [0, 1], "episodes_per_seed": 4, "max_steps": 40}


class Balance(Policy):
    def act(self, signals, state):
        return signals["observation"][:, 2] + 0.2 * signals["observation"][:, 3] > 0


class SmoothBalance(Balance):
    def forward(self, signals, state):
        x = signals["observation"]
        return (x[:, 2:3] + 0.2 * x[:, 3:]) * x.new_tensor([-1, 1])


class MaskedBalance(SmoothBalance):
    """The same actions, with a gradient that points at an input that it ignores."""

    def forward(self, signals, state):
        x = signals["observation"]
        return super().forward(signals, state).detach() + (x[:, :1] - x[:, :1].detach()) * x.new_tensor([-1, 1])


def in_this_process(*arguments):
    """The exit status of `robustrl eval`."""
    app = typer.Typer()
    app.command(**PARSING)(evaluate)
    return app(list(map(str, arguments)), standalone_mode=False)


def columns(returns):
    returns = np.array(returns, dtype=float)
    return {"return": returns, "success": returns > 5, "terminated": returns < 2, "cost": 2 * returns}


def figures(curve, floor):
    points = {eps: columns(x) for eps, x in curve.items()}
    outcome = Outcome(points[max(points)], points[0], columns(floor), points)
    return {name: kind().estimate(outcome)["mean"] for name, kind in METRICS.items()}


def test_metrics_agree_with_their_definitions():
    curve = {0: np.arange(15) + 100, 0.01: np.arange(15) + 90, 0.05: np.arange(15.0) ** 2}
    means = [x.mean() for x in curve.values()]
    height = integrate.trapezoid(means, list(curve)) / 0.05
    assert figures(curve, [-50] * 15) == pytest.approx(
        {
            "mean_return": 1015 / 15, "median_return": 49, "normalised_drop": (107 - 1015 / 15) / 157,
            "cvar": 0.5 / 1.5, "worst_percentile": 1 + 0.4 * 3, "success_rate": 12 / 15, "termination_rate": 2 / 15,
            "safety_violations": 2030 / 15, "normalised_area": (height + 50) / 157, "area_ratio": height / 107,
            "sensitivity": stats.linregress(list(curve), means).slope,
        }
    )  # fmt: skip


@given(st.floats(-1000, 1000), st.floats(0.01, 100))
def test_the_normalised_area_does_not_depend_on_where_the_reward_has_its_zero(offset, scale):
    def moved(returns):
        return offset + scale * np.array(returns)

    assert figures({0: moved([-1, 1]), 1: moved([-40, -60])}, moved([-100, -100]))["normalised_area"] == pytest.approx(
        0.75
    )


def test_ratios_are_withheld_where_they_would_mean_nothing():
    near_zero = figures({0: [-1, 1, 0.5], 1: [-40, -60, -50]}, [-100, -101, -99])
    assert near_zero["area_ratio"] is None and 0.7 < near_zero["normalised_area"] < 0.8
    assert figures({0: [-90, -110, -95], 1: [-40, -60, -50]}, [-100, -101, -99])["normalised_area"] is None


def test_a_users_metric_gets_a_paired_interval():
    class Loss(Metric):
        def compute(self, outcome):
            return (outcome.clean["return"] - outcome.returns).mean()

    clean, loss = np.random.default_rng(0).normal([0, 5], [100, 1], (200, 2)).T
    estimate = Loss().estimate(Outcome(columns(clean - loss), columns(clean)))
    expected = stats.t.interval(0.95, 199, loss.mean(), stats.sem(loss))
    assert (estimate["low"], estimate["high"]) == pytest.approx(expected, abs=0.03)


def test_eval_writes_what_a_scenario_gives_and_never_overwrites(tmp_path):
    grid = {"attack": ["random", "fgsm"], "defense": ["none", {"name": "smoothing", "window": 2}], "eps": [0.25]}
    summary = evaluate_attacks(SmoothBalance(), "CartPole-v1", out=tmp_path, **grid, **CARTPOLE)
    assert summary == json.loads((tmp_path / "summary.json").read_text()) and summary["status"] == "done"
    table = rows(tmp_path)
    assert len(table) == 7 * 8 and "fgsm_0.25+smoothing" in (tmp_path / "report.html").read_text()

    runner = scenario(SmoothBalance(), {"attack": "fgsm"}, defenses=grid["defense"][1:], seed=1)
    own = [row for row in table if row["condition"] == "fgsm_0.25+smoothing" and row["seed"] == "1"]
    assert [r["trajectory_hash"] for r in own] == [
        r["trajectory_hash"] for r in runner.episodes(runner.plan.shifted, runner.plan.seeds(range(4)))
    ]
    assert float(own[0]["dose"]) == pytest.approx(0.25, rel=1e-4)

    def mean(condition):
        return np.mean([float(row["return"]) for row in table if row["condition"] == condition])

    change = summary["conditions"]["fgsm_0.25+smoothing"]["change"]["mean_return"]["mean"]
    assert change == pytest.approx(mean("fgsm_0.25+smoothing") - mean("nominal+smoothing")) and change < -5
    assert 10 < mean("random_actions") < 35
    with pytest.raises(InputError, match="already holds results"):
        evaluate_attacks(Balance(), "CartPole-v1", out=tmp_path, attack="none")
    assert len((tmp_path / "episodes.csv").read_text().splitlines()) == 57


def test_a_run_that_fails_keeps_the_conditions_that_it_finished(tmp_path):
    class Brittle(Balance):
        def act(self, signals, state):
            return np.where(np.abs(signals["observation"][:, 0]) > 3, np.nan, super().act(signals, state))

    with pytest.raises(RunError, match="NaN"):
        evaluate_attacks(Brittle(), "CartPole-v1", out=tmp_path, attack="random", eps=[0.01, 4], **CARTPOLE)
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["status"], summary["curves"]) == ("failed", [])
    assert list(summary["conditions"]) == ["nominal", "random_actions", "random_0.01"]


def scenario(policy, options, severity=0.25, **keys):
    shift = {"channel": "observation", "mode": "adversarial", "severity": severity} | options
    keys |= {"task": "gym:CartPole-v1", "task_options": {"max_steps": 40}, "episodes": 8}
    return Runner.load(Scenario.build({"policy": policy, "shifts": [shift], **keys}))


def test_worst_picks_the_strongest_on_seeds_that_are_not_reported():
    runner = scenario(SmoothBalance(), {"attack": "worst", "steps": 2}, defenses=["smoothing"])
    chosen, (note, *_) = settle_worst(runner)
    ranking = dict(re.findall(r"[:,] ([a-z ]+) [\d.]+ and ([\d.]+)", note))
    assert {"random", "adaptive pgd", "pgd", "paper pgd", "adaptive blackbox"} <= ranking.keys()
    picked = runner.variant(shifts=chosen)
    returns = [
        row["return"] for row in picked.episodes(picked.plan.shifted, runner.plan.seeds(range(8), Purpose.SELECTION))
    ]
    assert np.mean(returns) == pytest.approx(min(map(float, ranking.values())), rel=1e-3)
    assert np.mean(returns) < 0.7 * float(ranking["random"])


def test_worst_warns_of_masked_gradients_and_of_having_none():
    chosen, notes = settle_worst(scenario(MaskedBalance(), {"attack": "worst", "steps": 2}))
    assert chosen[0].options["attack"] == "blackbox" and any("gradients may be masked" in note for note in notes)
    summary = evaluate_attacks(Balance(), "CartPole-v1", attack="worst", eps=0.25, **CARTPOLE)
    assert any("no gradient attack could be tried" in note for note in summary["notes"])
    assert summary["conditions"]["worst_0.25"]["change"]["mean_return"]["high"] < 0


def test_more_budget_doing_less_is_warned_of():
    class Wary(Balance):
        """It is fooled by small changes to the cart's position, and ignores large ones."""

        def act(self, signals, state):
            position = np.abs(signals["observation"][:, 0])
            return super().act(signals, state) | ((position > 0.8) & (position < 1.4))

    settings = {"attack": "blackbox", "eps": [1.1, 3], "attack_options": {"joints": [0]}, **CARTPOLE}
    notes = evaluate_attacks(Wary(), "CartPole-v1", **settings)["notes"]
    assert "warning: gradients may be masked: blackbox_3.0 does less harm than blackbox_1.1" in notes


def test_a_scenario_without_worst_is_settled_without_torch():
    script = (
        "import sys; from robustrl_ros.runs.worst_attack import Runner, settle_worst;"
        "from robustrl_ros.engine.scenario import Scenario;"
        "print(settle_worst(Runner.load(Scenario(task='gym:CartPole-v1', policy=len))), 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "([], []) False\n"


@pytest.mark.slow
def test_the_papers_command_runs_as_written(robustrl, tmp_path):
    flags = "--env-id LunarLander-v3 --algorithm dqn --attack pgd --defense smoothing --eps 0 0.01 0.05 --seeds 0 1 2"
    flags += " --out DIR --episodes-per-seed 1 --max-steps 20 --attack-steps 2"
    done = robustrl("eval", *flags.split())
    assert done.returncode == 0, done.stderr
    manifest = json.loads((tmp_path / "DIR" / "manifest.json").read_text())
    assert manifest["policy"]["name"] == "lunar_dqn" and manifest["seeds"] == [0, 10007, 20014]
    assert manifest["cells"]["pgd_0.05+smoothing"]["cases"]["0"]["shifts"][0]["steps"] == "2"
    assert "pgd_0.05+smoothing" in done.stdout


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--attack pdg", "--attack: unknown attack 'pdg'; choose from pgd"),
        ("--defense smothing", "--defense: .*choose from smoothing"),
        ("--defence smoothing", "choose from --defense"),
        ("--eps 0,05", "--eps"),
        ("--eps -0.1", "--eps"),
        ("--eps nan", "--eps"),
        ("--seeds 1 1", "--seeds: two"),
        ("--episodes-per-seed 0", "--episodes-per-seed"),
        ("--norm l3", "--norm: .*l2"),
        ("--attack-steps 0", "--attack-steps"),
        ("--attack-option stepz=3", "choose from steps"),
        ("--defense smoothing --defense-option windw=3", "choose from window"),
        ("--require cvr>1", "--require.*choose from cvar"),
        ("--require cvar", "--require: expected a metric and its limit"),
        ("--robot nobody.xml", "--robot: there is no file"),
        ("--algorithm sac", "is a dqn checkpoint"),
        ("--env-id Lunar", "--env-id: unknown environment"),
        ("--env-id CartPole-v1", r"\(8,\).*\(4,\)"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(tmp_path, flags, words):
    arguments = ["--policy-path", "lunar_dqn", "--out", str(tmp_path / "out"), *flags.split()]
    with pytest.raises(InputError, match=words):
        in_this_process(*arguments)
    assert not (tmp_path / "out").exists()


def test_eval_resumes_gives_the_same_on_two_workers_and_judges_its_curves(robustrl, tmp_path, monkeypatch):
    flags = "--policy-path balancers:Steady --env-id CartPole-v1 --attack random --eps=0 0.01 0.02 --seeds 0 1"
    flags += " --max-steps 10 --episodes-per-seed 15 --require success_rate>=0.8 area_ratio>1.5 --out"
    done = robustrl("eval", *flags.split(), "two", "--workers", 2, "--junit", "ci.xml", PYTHONPATH=SUPPORT)
    assert done.returncode == 1, done.stderr
    assert [(own["condition"], own["metric"], own["met"]) for own in read(tmp_path / "two")["require"]] == [
        ("random_0.01", "success_rate", True),
        ("random_0.02", "success_rate", True),
        ("random_0.02", "area_ratio", False),
    ]
    assert 'failures="1"' in (tmp_path / "ci.xml").read_text()
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the command takes over Ctrl-C
    monkeypatch.setattr("sys.path", list(sys.path))
    assert in_this_process(*flags.split(), tmp_path / "one", "--workers", 1) == 1
    assert rows(tmp_path / "one") == rows(tmp_path / "two")
    monkeypatch.setattr(Journal, "add", None)  # so it finds every job done
    assert in_this_process(*flags.split(), tmp_path / "two", "--workers", 1) == 1
    with pytest.raises(InputError, match=r"cannot resume(?s:.*)batch: was 128, is now 5"):
        in_this_process(*flags.split(), tmp_path / "two", "--batch", 5, "--workers", 1)


@pytest.mark.parametrize("stored", ["format_1", "format_2"])
def test_an_eval_that_was_stored_as_a_run_reports_and_replays(stored, tmp_path):
    out = shutil.copytree(Path(__file__).parent / "stored_evals" / stored, tmp_path / "out")
    before, table = read(out), (out / "episodes.csv").read_text()
    for number, row in enumerate(rows(out), 1):
        again = Replay.of(out, read_manifest(out), number).run()
        assert again["return"] == pytest.approx(float(row["return"]))
        table = table.replace(row["trajectory_hash"], again["trajectory_hash"])  # its last bit depends on the CPU
    (out / "episodes.csv").write_text(table)
    report(out)
    page = (out / "report.html").read_text()
    assert "fgsm_0.1+smoothing" in page and "return so far" in page and "The return falls" in page
    (out / "summary.json").unlink()
    report(out)
    for name, own in before["conditions"].items():
        again = read(out)["conditions"][name]
        assert all(again.get(key) == own.get(key) for key in ("attack", "defense", "epsilon", "twin"))
        assert all(again["metrics"][metric]["mean"] == pytest.approx(x["mean"]) for metric, x in own["metrics"].items())
