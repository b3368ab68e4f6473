import shutil
from xml.etree import ElementTree

import gymnasium
import numpy as np
import onnx
import pytest
import yaml
from balancers import Other, Shaky, Steady
from conftest import ROOT
from runs import episodes, gym, rows, shift
from scipy import stats
from studies import DELAY, NOISE, cartpole, completed, read, swept

import robustrl_ros
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import shipped
from robustrl_ros.results.summary import Summary
from robustrl_ros.studies.sweep.checkpoints import pick
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite, load_suite


def returns(out, condition):
    return np.array([float(row["return"]) for row in rows(out) if row["condition"] == condition])


def test_a_cell_is_what_run_gives_and_its_figures_follow_from_the_csv(tmp_path):
    summary = swept(cartpole(NOISE, DELAY, defenses=["smoothing"], seeds=[0, 3], score_range=[10, 60]), tmp_path)
    assert len(summary["conditions"]) == 12 and len(rows(tmp_path)) == 12 * 12
    alone = gym("CartPole-v1", "balancers:Steady", shift("observation", "gauss", 0.2), steps=60, defenses=["smoothing"])
    cell = [row for row in rows(tmp_path) if row["condition"] == "noise 0.2+smoothing"]
    expected = episodes(alone, [seed * 10007 + episode for seed in (0, 3) for episode in range(6)])
    assert [row["trajectory_hash"] for row in cell] == [row["trajectory_hash"] for row in expected]

    noise = np.mean([returns(tmp_path, f"noise {severity}") for severity in NOISE["severities"]], axis=0)
    scores = 100 * ((noise + returns(tmp_path, "action_delay 40 ms")) / 2 - 10) / 50
    plain, defended = summary["contenders"]
    ends = stats.ttest_1samp(scores, 0).confidence_interval()
    assert [plain["score"][key] for key in ("mean", "high")] == pytest.approx([scores.mean(), ends.high])
    unseen_fall = scores.mean() - (1 - 0.025 ** (1 / 12)) * (scores.mean() + 20)  # a return of 0 scores -20
    assert plain["score"]["low"] == pytest.approx(unseen_fall, abs=1)
    assert plain["quartiles"]["Q1"]["mean"] == pytest.approx(2 * (returns(tmp_path, "noise 0.05").mean() - 10))
    assert defended["gain_over_undefended"]["score"]["mean"] == pytest.approx(defended["score"]["mean"] - scores.mean())
    curve = [returns(tmp_path, name).mean() for name in summary["curves"][0]["conditions"]]
    area = np.trapezoid(curve, [0, *NOISE["severities"]]) / 0.4 / curve[0]
    assert summary["curves"][0]["area_ratio"]["mean"] == pytest.approx(area)
    assert summary["conditions"]["noise 0.2+smoothing"]["twin"] == "nominal+smoothing"


def test_a_compound_stands_against_the_product_of_its_parts(tmp_path):
    parts = [shift("observation", "gauss", 0.3), DELAY | {"severity": 5}]
    parts.append(shift("dynamics", "scale", 2, "mass", optional=True))
    summary = swept(cartpole({"parts": parts}, "levels", score_range=[0, 60]), tmp_path)
    names = ("compound", "compound: observation_gauss", "compound: action_delay")
    whole, *alone = (returns(tmp_path, name).mean() / returns(tmp_path, "nominal").mean() for name in names)
    (compound,) = summary["compounds"]
    assert compound["product_of_parts"]["mean"] == pytest.approx(np.prod(alone)) and np.prod(alone) < 0.95
    assert compound["difference"]["mean"] == pytest.approx(whole - np.prod(alone))
    assert any(reason.startswith("compound: mass") for reason in read(tmp_path, "manifest")["left_out"])
    assert {"level L2", "level L3"} <= summary["conditions"].keys()


def test_it_breaks_at_the_mildest_severity_that_shows_it(tmp_path):
    summary = swept(cartpole({"axis": "action_delay", "severities": [8, 1, 6]}, episodes=10), tmp_path)
    assert summary["curves"][0]["breaks"] == {"at": "120 ms", "by": "success"}


def test_with_several_checkpoints_the_training_seed_is_the_unit(tmp_path):
    policies = {
        "old": ["balancers:Shaky", "balancers:Other"],
        "new": {"checkpoints": ["balancers:Steady", "balancers:Other"], "base": "OLD", "method": "ours"},
    }
    summary = swept(cartpole(DELAY, policies=policies, score_range=[0, 100]), tmp_path)
    old, new = (returns(tmp_path, f"{name}/action_delay 40 ms").reshape(2, 6).mean(axis=1) for name in policies)
    gain = summary["contenders"][1]["gain_over_base"]["score"]
    assert (gain["low"], gain["high"]) == pytest.approx(stats.ttest_rel(new, old).confidence_interval())
    assert summary["methods"]["ours"]["mean"] == pytest.approx(new.mean())
    assert len({row["episode_seed"] for row in rows(tmp_path)}) == 12  # each checkpoint has episodes of its own


def test_defenses_get_equal_tuning_on_other_seeds_and_meet_the_worst_attack(tmp_path):
    defenses = [
        {"name": "smoothing", "tune": {"window": [2, 3]}},
        {"name": "gaussian_noise", "tune": {"sigma": [3, 0.1, 0.01, 0.001]}},
    ]
    attack = {"axis": "attack", "attack": "worst", "severity": 0.05}
    swept(cartpole(attack, defenses=defenses, tuning={"trials": 2, "episodes": 3}, steps=25, episodes=2), tmp_path)
    manifest = read(tmp_path, "manifest")
    tuning = manifest["policies"]["balancers:Steady"]["tuning"]
    assert [len(own["returns"]) for own in tuning.values()] == [2, 2]
    (case,) = manifest["cells"]["attack 0.05+gaussian_noise"]["cases"].values()
    assert case["defenses"] == [{"name": "gaussian_noise", "sigma": 0.001}] and case["shifts"][0]["attack"] != "worst"
    assert "adaptive blackbox" in " ".join(manifest["cells"]["attack 0.05+smoothing"]["notes"])
    tuned, reported = ({r["episode_seed"] for r in rows(tmp_path) if ("tuning" in r["condition"]) == x} for x in (1, 0))
    assert len(tuned) == 3 and not tuned & reported


def test_require_judges_every_shifted_condition_and_writes_junit(tmp_path):
    summary = swept(cartpole(NOISE, require={"success_rate": ">= 60 %"}), tmp_path, report=True)
    failed = [verdict["condition"] for verdict in summary["require"] if not verdict["met"]]
    assert Summary(**summary).exit_status == 1 and "noise 0.4" in failed and "noise 0.05" not in failed
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("5", str(len(failed)))
    assert [case.get("name").partition(":")[0] for case in suite if case.find("failure") is not None] == failed


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"shifts": ["action_dely"]},
            r"suite.yaml:\d+: shifts\[0\]: unknown axis 'action_dely'; choose from action_delay",
        ),
        ({"shifts": [{"channel": "action", "mode": "flip"}]}, r"shifts\[0\].severities: this is required"),
        ({"shifts": [NOISE | {"severities": [0.1, -1]}]}, r"shifts\[0\].severity: .* at least 0"),
        ({"shifts": [NOISE, NOISE]}, "two shifts are called noise"),
        ({"shifts": [shift("dynamics", "scale", 2, "mass")]}, "mass cannot act on balancers:Steady"),
        ({"shifts": [shift("reward", "gauss", 1)]}, "only what a learner sees"),
        ({"defenses": ["smothing"]}, r"defenses\[0\]: unknown defense 'smothing'; choose from smoothing"),
        ({"defenses": [{"name": "smoothing", "tune": {"window": [2]}}]}, "offers 1 settings"),
        ({"defenses": [{"name": "smoothing", "tune": {"windo": [2, 3, 4]}}]}, "unknown key 'windo'"),
        ({"policies": {"a": ["balancers:Steady", "balancers:Steady"]}}, "two of its checkpoints are the same"),
        ({"policies": {"a": {"checkpoints": "balancers:Steady", "base": "b"}}}, "unknown policy 'b'"),
        ({"policies": "missing/*.zip"}, "matches 0 files"),
        ({"policies": {"two\nlines": "balancers:Steady"}}, "printable characters"),
        ({"policy": "g1_walk"}, "is for `robustrl run`"),
        ({"seeds": [1, 1]}, "the same episodes"),
        ({"seeds": list(range(1000)), "episodes": 10000}, "the limits are"),
        ({"format": 2}, "upgrade robustrl_ros"),
    ],
)
def test_a_bad_suite_is_refused_with_its_place(keys, message, scenario_file):
    with pytest.raises(InputError, match=message):
        Sweep(load_suite(str(scenario_file("suite.yaml", **cartpole(NOISE) | keys))))


def test_a_suite_means_the_same_however_it_was_saved(tmp_path):
    text = "TASK: gym:cartpole-v1\n\nPolicies: balancers:Steady\nshifts:\n- {Axis: Action_Delay, Severities: [4e1ms]}\n"
    (tmp_path / "typed.yaml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert list(Sweep(load_suite(str(tmp_path / "typed.yaml"))).cells) == ["nominal", "action_delay 40 ms"]


@pytest.mark.parametrize(("name", "conditions"), [("g1", 28), ("drawer", 15), ("hopper", 48), ("lunar", 19)])
def test_a_shipped_grid_applies_whole(name, conditions):
    study = Sweep(load_suite(name))
    assert (len(study.cells), study.manifest.left_out) == (conditions, [])


def test_the_benchmark_suite_has_the_papers_cells():
    suite = load_suite("road_rl_lunar")
    cells = len(suite.policies) * (len(suite.shifts) + 1) * (len(suite.defenses) + 1) * 5
    assert cells * len(suite.seeds) * suite.episodes == 57_600
    assert all(load_suite(name, policies=["expert"]).description for name in shipped("suites"))


def test_resuming_with_a_changed_suite_or_policy_is_refused_with_the_difference(tmp_path):
    shutil.copytree(shipped("policies")["g1_walk"], tmp_path / "mine")
    suite = {"policies": str(tmp_path / "mine"), "task_options": {"duration": 0.1}, "episodes": 1}
    swept(suite, tmp_path / "out")
    before = (tmp_path / "out" / "episodes.csv").read_bytes()
    with pytest.raises(InputError, match="episodes: was 1, is now 2"):
        swept(suite | {"episodes": 2}, tmp_path / "out")
    card = tmp_path / "mine" / "card.yaml"
    card.write_text(card.read_text().replace("scale: 0.25", "scale: 0.2"))
    with pytest.raises(InputError, match=r"policies.mine.checkpoints\[0\].sha256.policy.card.yaml: was"):
        swept(suite, tmp_path / "out")
    assert (tmp_path / "out" / "episodes.csv").read_bytes() == before


def test_resuming_with_a_retrained_attacker_is_refused(tmp_path):
    shutil.copytree(ROOT / "config" / "attackers" / "hopper_optimal", mine := tmp_path / "mine")
    attack = {"axis": "attack", "severity": 0.05, "attack": "optimal", "trained": str(mine)}
    suite = {"policies": "hopper_ppo", "task_options": {"max_steps": 3}, "shifts": [attack], "episodes": 1}
    swept(suite, tmp_path / "out")
    swept(suite, tmp_path / "out")
    network = onnx.load(mine / "attack.onnx")
    network.doc_string = "retrained"
    onnx.save(network, mine / "attack.onnx")
    with pytest.raises(InputError, match=r"attackers\[0\].attack.onnx: was"):
        swept(suite, tmp_path / "out")


def test_two_sweeps_cannot_share_a_folder(tmp_path):
    first, second = (Sweep(Suite.build(cartpole())) for _ in range(2))
    with first.open(tmp_path), pytest.raises(InputError, match="another run is writing"):
        second.open(tmp_path, overwrite=True).__enter__()
    assert completed(second, tmp_path)["status"] == "done"


def test_exact_last_takes_the_last_checkpoint_and_never_the_best(tmp_path):
    for name in ("rl_model_900_steps", "rl_model_10000_steps", "best_model"):
        (tmp_path / f"{name}.zip").touch()
    (picked,) = pick(".", tmp_path, "exact_last")
    assert (picked.policy, picked.how) == (str(tmp_path / "rl_model_10000_steps.zip"), "the last of 2")
    (tmp_path / "final.zip").touch()
    assert pick(".", tmp_path, "exact_last")[0].policy == str(tmp_path / "final.zip")


def test_evaluate_follows_the_protocol():
    specs = [robustrl_ros.ShiftSpec(**each) for each in (shift("observation", "gauss", 0.4), DELAY)]
    env = robustrl_ros.make_shifted_env("CartPole-v1", specs, seed=0, max_steps=50)
    report = robustrl_ros.evaluate(
        [Steady(), Other()], env, nominal=True, severities="quartiles", episodes=4, seeds=2, checkpoint="exact_last",
        base=[Shaky(), Shaky()], score_range=(0, 50),
    )  # fmt: skip
    assert report.sources.keys() == {"observation", "latency", "compound"} and report.training_seeds == 2
    assert report.normalized_score == pytest.approx(np.mean(list(report.sources.values())))
    assert report.nominal_score == 100 and report.quartiles["Q1"] > report.quartiles["Q4"]
    base = report.summary["contenders"][1]["score"]["mean"]
    assert report.paired_gain_over_base == pytest.approx(report.normalized_score - base) and base < 80
    with pytest.raises(InputError, match="pass seeds=2"):
        robustrl_ros.evaluate([Steady(), Other()], env)


@pytest.mark.filterwarnings("error:.*already returned terminated")
def test_evaluate_takes_an_environment_that_is_already_made(tmp_path):
    env = gymnasium.make("CartPole-v1", max_episode_steps=40)
    report = robustrl_ros.evaluate(Steady, env, severities=None, episodes=2, seeds=2, out=tmp_path)
    assert report.paired_gain_over_base is None and report.nominal_score == 100
    assert {row["batch_size"] for row in rows(tmp_path)} == {"1"}
    assert "leave out training variance" in (tmp_path / "report.html").read_text()


def test_the_example_suite_is_valid(scenario_file):
    text = (ROOT / "docs" / "sweep.md").read_text().partition("```yaml\n")[2].partition("```")[0]
    suite = load_suite(str(scenario_file(**yaml.safe_load(text))), ["task_options.duration=0.2"])
    assert {"mass ×0.7", "knee 0.15", "compound: friction", "level L3"} <= Sweep(suite).cells.keys()


@pytest.mark.parametrize(
    "typed", ["policies.franka_vla_robust.checkpoints=runs/b", "policies.franka_vla_robust={checkpoints: [runs/b]}"]
)
def test_a_checkpoint_after_set_is_relative_to_the_working_folder(typed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policies = load_suite("vla_held_out", [typed]).policies
    assert [own.checkpoints for own in policies.values()] == [["franka_vla"], [str(tmp_path / "runs/b")]]
