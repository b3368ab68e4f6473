"""Defenses against no defense, and budgets in the signals' own units."""

import json

import numpy as np
import pytest
from runs import g1, rows, runner_of, shift
from studies import NOISE, cartpole, completed, ran, swept

from robustrl_ros.metrics.episodes import Episodes
from robustrl_ros.report.publishing import page_of, print_results
from robustrl_ros.results.defense_choice import worst_case_gain
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import read_summary
from robustrl_ros.studies.eval.study import Eval, EvalSettings
from robustrl_ros.studies.margins.study import Margins

RUINOUS = {"name": "gaussian_noise", "sigma": 5}


def evaluated(out, *defenses, **keys):
    keys = {"attack": "random", "eps": 0.4, "seeds": 0, "episodes_per_seed": 50, "max_steps": 40} | keys
    settings = EvalSettings.build({"env_id": "CartPole-v1", "defense": list(defenses), **keys})
    return completed(Eval("balancers:Steady", settings), out)


def page(out):
    return page_of(out, read_manifest(out), read_summary(out))


@pytest.mark.slow
def test_eval_leads_with_the_defense_to_deploy_and_a_ruinous_one_ranks_last(tmp_path, capsys):
    summary = evaluated(tmp_path, "none", RUINOUS, "smoothing", eps=[0.01, 0.4], max_steps=60)
    found, attacked = summary["recommendation"], summary["conditions"]["random_0.4+gaussian_noise"]

    def mean(condition):
        return np.mean([float(row["return"]) for row in rows(tmp_path) if row["condition"] == condition])

    assert (found["deploy"], list(found["defenses"])) == ("smoothing", ["smoothing", "gaussian_noise"])
    best = found["defenses"]["smoothing"]
    assert best["gain"]["mean"] == pytest.approx(mean("random_0.4+smoothing") - mean("random_0.4"))
    assert best["lag"] == pytest.approx(0.02) and best["compute"] > 0
    assert found["smaller_budgets"][0]["deploy"] is None
    assert attacked["change"]["mean_return"]["mean"] > mean("random_0.4") - mean("nominal")  # which flatters it
    for key, other in (("change_from_clean", "nominal"), ("gain", "random_0.4")):
        assert attacked[key]["mean_return"]["mean"] == pytest.approx(mean("random_0.4+gaussian_noise") - mean(other))
    print_results(tmp_path)
    assert capsys.readouterr().out.split("\n\n")[1].startswith("Deploy smoothing")

    before = page(tmp_path)
    del summary["recommendation"]  # as an earlier release wrote it
    for own in summary["conditions"].values():
        own.pop("change_from_clean", None), own.pop("gain", None)
    (tmp_path / "summary.json").write_text(json.dumps(summary))
    assert (page(tmp_path).verdict, page(tmp_path).blocks[0]) == (before.verdict, before.blocks[0])


@pytest.mark.parametrize(
    ("defenses", "keys", "words"),
    [
        (["none", RUINOUS], {"eps": 0.01, "episodes_per_seed": 30}, "No defense helps"),
        (["none", "smoothing"], {"episodes_per_seed": 2}, "No defense is shown to help"),
        (["none", "smoothing"], {"episodes_per_seed": 1}, "No defense is shown to help"),
        (["smoothing"], {"episodes_per_seed": 2}, "No attack ran without a defense"),
        (["smoothing"], {"episodes_per_seed": 2, "attack": "none"}, "No attack ran, so"),
    ],
)
def test_eval_says_when_it_has_no_defense_to_recommend(tmp_path, defenses, keys, words):
    assert evaluated(tmp_path, *defenses, **keys)["recommendation"]["deploy"] is None
    assert page(tmp_path).verdict[0].startswith(words)


def test_the_best_of_many_useless_defenses_is_seldom_shown_to_gain():
    random, wrong, naive = np.random.default_rng(0), 0, 0

    def attacked():
        returns = random.normal(size=(2, 40))
        return [Episodes(row=np.arange(40), training_seed=np.zeros(40), **{"return": x}) for x in returns]

    for _ in range(60):
        undefended, defenses = attacked(), [attacked() for _ in range(8)]
        gains = [worst_case_gain(own, undefended, len(defenses)) for own in defenses]
        wrong += any(not gain["low"] <= 0 <= gain["high"] for gain in gains)
        weakest = min(undefended, key=lambda own: own["return"].mean())
        naive += any(own[0].change_from(weakest, "return")["low"] > 0 for own in defenses)
    assert wrong <= 3 < naive


@pytest.mark.slow
def test_a_sweep_does_not_flatter_a_ruinous_defense(tmp_path):
    noise = NOISE | {"severities": [0.01]}
    summary = swept(cartpole(noise, defenses=[RUINOUS], episodes=30), tmp_path)
    assert {own["defense"]: bool(own["breaks"]) for own in summary["curves"]} == {"none": False, "gaussian_noise": True}
    assert "The largest loss is under noise 0.01+gaussian_noise: a change in return of -3" in str(
        page(tmp_path).verdict
    )


ATTACK = shift("observation", "adversarial", 0.2, attack="random")
IN_UNITS = "0.02 rad in joint_position and orientation, 0.2 rad/s in joint_velocity and angular_velocity"


@pytest.mark.parametrize(
    ("stated", "words"),
    [
        (ATTACK, f"0.2 (up to {IN_UNITS})"),
        (ATTACK | {"param": "joint_velocity", "scales": {"joint_velocity": 3}}, "up to 0.6 rad/s in joint_velocity"),
        (ATTACK | {"param": "joint_position", "severity": "2 deg"}, "(2 deg) (up to 0.0349 rad in joint_position)"),
    ],
)
def test_a_budget_is_stated_in_each_signals_own_unit(stated, words):
    assert words in runner_of(g1(stated)).plan.shifts[0].understood()


@pytest.mark.slow
def test_reports_give_a_budget_in_each_signals_own_unit(tmp_path):
    scenario = g1(ATTACK, duration=0.1, episodes=1)
    ran(scenario, tmp_path / "run")
    completed(Margins(runner_of(scenario), ["attack=0.2"], steps=1, target=0.1, metric="upright"), tmp_path / "margins")
    keys = {"attack": "random", "eps": 0.2, "seeds": 0, "episodes_per_seed": 1, "max_steps": 5}
    completed(Eval("g1_walk", EvalSettings.build(keys)), tmp_path / "eval")
    for name in ("margins", "eval"):
        assert f"budget of 0.2 is up to {IN_UNITS}." in str(page(tmp_path / name).verdict)
    for name in ("run", "margins"):
        assert f"0.2 (up to {IN_UNITS})" in str(
            [block for block in page(tmp_path / name).blocks if block.title == "Doses"]
        )
