"""docs/findings.md, and the scripts in benchmarks/findings that make it."""

import importlib.util
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from on_ray import ISOLATED
from runs import rows
from scipy import stats

from robustrl_ros.core.documents import read_document
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.scenario import override
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.studies.sweep.suite import find_suite
from robustrl_ros.training.methods import load_trainer

sys.path.append(str(ROOT / "benchmarks" / "findings"))

import page
import run
from claims import CLAIMS, ROBUST, seeds_to_decide, verdict
from designs import SEEDS, STUDIES
from measures import STORED, Measures, archive_of

METHODS = [(study, method) for study in STUDIES for method in STUDIES[study].methods]


def unpacked(study, method, folder):
    shutil.unpack_archive(archive_of(STORED, study, method), folder, filter="data")
    return folder


def entry(stated):
    return ({"axis": stated} if isinstance(stated, str) else stated) | {"optional": True}


def recipe(study, method, full):
    name, *words = run.training(study, method, full)
    document = read_document(shipped("training")[name])
    for change in words[1::2]:
        override(document, change)
    return document.data


@pytest.fixture(scope="module")
def studies():
    return page.all_measured()


def test_the_page_is_what_the_stored_episodes_give(studies):
    text = page.PAGE.read_text()
    assert page.rewritten(text.replace(" ± ", " stale "), studies).replace(" stale ", " ± ") == text


def test_a_finding_is_untested_only_where_a_method_is_not_stored(studies):
    assert "Not tested" not in page.findings(studies)
    offline = studies["offline"]
    partial = offline._replace(of={method: own for method, own in offline.of.items() if method != "mopo"})
    assert page.findings(studies | {"offline": partial}).count("Not tested") == 1


def test_the_summaries_count_the_tables_verdicts(studies):
    words = ("Reproduced", "Reproduced, but smaller", "Contradicted**", "Contradicted in size", "Undecided")
    counts = [page.findings(studies).count(f"**{word}") for word in words]
    summary = "{} are reproduced, {} of them at a smaller size. {} is contradicted, {} more only in size, and {} are"
    for file in (page.PAGE, ROOT / "README.md"):
        assert summary.format(*counts) in " ".join(file.read_text().split())


def test_a_folder_without_stored_episodes_is_refused(tmp_path):
    result = subprocess.run([sys.executable, page.__file__, tmp_path], capture_output=True, text=True)
    assert result.returncode == 2 and "holds no stored episodes" in result.stderr


def test_the_measures_follow_from_the_csv(studies, tmp_path):
    found = rows(unpacked("hopper", "ppo", tmp_path))

    def scores(*conditions):
        returns = [[float(row["return"]) for row in found if row["condition"] == c] for c in conditions]
        return 100 * (np.reshape(returns, (-1, SEEDS, 20)).mean(axis=(0, 2)) + 20.27) / (3234.3 + 20.27)

    expected = {
        "Q3": scores(*(f"{axis} ×{factor}" for axis in ("gravity", "size", "gear") for factor in (0.7, 1.3))),
        "dynamics": scores("gear ×0.8", "gear_drift ×0.8", "gear_sine", "push 60 N", "process_noise"),
        "action": scores("action_uniform 0.1", "action_noise 0.1", "action_offset 0.05", "oppose 0.1", "oppose 0.2"),
        "latency kept": 100 * scores("compound: latency") / scores("nominal"),
    }
    for name, seeds in expected.items():
        assert studies["hopper"].of["ppo"][name].reshape(SEEDS, 20).mean(axis=1) == pytest.approx(seeds)


def test_the_drawers_groups_of_conditions_add_up(studies, tmp_path):
    own = studies["drawer"].of["ppo"]
    found = [row for row in rows(unpacked("drawer", "ppo", tmp_path)) if row["condition"] == "robot_friction ×0.4"]
    assert own["robot friction ×0.4"].tolist() == [100 * float(row["success"]) for row in found]
    groups = [own[name] for name in page.SUCCESSES]
    assert np.average(groups, axis=0, weights=[1, 1, 2, 10]) == pytest.approx(own["success"])


@pytest.mark.parametrize(("study", "method"), METHODS)
def test_the_stored_episodes_are_of_the_shipped_recipe_and_suite(study, method, studies, tmp_path):
    manifest, own = read_manifest(unpacked(study, method, tmp_path)), STUDIES[study]
    listed = (read_document(find_suite(own.suite)).data | own.suite_changes)["shifts"]
    assert list(map(entry, manifest.definition["shifts"])) == list(map(entry, listed)) and not manifest.left_out
    records, stated = studies[study].records[method], recipe(study, method, full=False)
    assert [(record["seed"], record["status"]) for record in records] == [(seed, "done") for seed in range(SEEDS)]
    for key in stated.keys() & {"method", "steps", "options", "hidden"}:
        assert all(record["definition"][key] == stated[key] for record in records)
    for key, value in stated.get("hyperparameters", {}).items():
        assert all(record["definition"]["hyperparameters"][key] == value for record in records)
    assert not [file for file in tmp_path.glob("*.json") if '"/' in file.read_text()]


@pytest.mark.slow
@pytest.mark.parametrize(("study", "method"), METHODS)
def test_the_full_size_recipes_are_valid(study, method, tmp_path):
    data = {"dataset": str(tmp_path / "d.hdf5")} if study == "offline" else {}
    if data:
        run.robustrl("collect", "hopper_medium", "--set", "episodes=1", "--out", data["dataset"])
    assert load_trainer(recipe(study, method, full=True) | data).recipe.steps >= 500_000


@pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason="needs Ray, from the cluster extra")
@pytest.mark.slow
def test_seeds_trained_in_pieces_on_a_cluster_end_as_those_trained_here(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("needs a network namespace, to keep Ray on loopback")
    run.robustrl("collect", "hopper_medium", "--set", "episodes=2", "--out", data := tmp_path / "d.hdf5")
    words = ["offline", *run.settings({"steps": 3000, "hidden": [16], "checkpoints": 3})]
    code = f"""
import sys; sys.path.append({str(STORED.parent)!r})
from pathlib import Path
from on_cluster import train_all
train_all("127.0.0.1:6379", {{Path("there"): ({words!r}, Path({str(data)!r}))}}, 2, seconds=0.1)"""
    command = [*ISOLATED, sys.executable, ROOT / "tests/support/on_ray.py", sys.executable, "-c", code]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=500)
    assert result.returncode == 0 and "seed 1: step 2,000" in result.stdout, result.stderr
    for out in ("here", "there"):  # which is done already
        run.robustrl("train", *words, "--set", "seeds=[0, 1]", "--dataset", data, "--out", tmp_path / out)
    assert len({(tmp_path / out / "seed-1" / "policy.onnx").read_bytes() for out in ("here", "there")}) == 1


@pytest.mark.parametrize(
    ("low", "high", "published", "expected"),
    [
        (1, 9, 5, "Reproduced"),
        (1, 9, math.nan, "Reproduced"),
        (1, 4, 5, "Reproduced, but smaller"),
        (-1, 4, 5, "Contradicted in size"),
        (-9, -1, math.nan, "Contradicted"),
        (-1, 9, 5, "Undecided"),
        (-1, 4, math.nan, "Undecided"),
    ],
)
def test_a_verdict(low, high, published, expected):
    assert verdict(low, high, published) == expected


@pytest.mark.parametrize(
    ("mean", "published", "gap", "expected"),
    [(3, math.nan, 3, "Reproduced"), (-2, math.nan, 2, "Contradicted"), (1, 6, 5, "Contradicted in size")],
)
def test_the_seeds_needed_are_the_fewest_whose_interval_is_narrow_enough(mean, published, gap, expected):
    def half(seeds):
        return stats.t.interval(0.95, seeds - 1, scale=10 / math.sqrt(seeds))[1]

    needed, said = seeds_to_decide(5, mean, mean - half(5), mean + half(5), published)
    assert half(needed) < gap < half(needed - 1) and said == expected


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_a_lead_is_that_over_the_nearest_rival(seed, seeds):
    own, *rivals = scores = np.random.default_rng(seed).normal(size=(len(ROBUST), seeds))
    of = {method: {"observation": each} for method, each in zip(ROBUST[::-1], scores, strict=True)}
    (claim,) = (claim for claim in CLAIMS if claim.finding.startswith("ATLA-SA leads"))
    lead = claim.difference(Measures(seeds, of, {}))
    assert lead.mean() == pytest.approx(min((own - rival).mean() for rival in rivals))
