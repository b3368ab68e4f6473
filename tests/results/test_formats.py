"""Files that a release wrote or read must open, whole, in every later one. Never edit those in formats/."""

import json
import shutil

import numpy as np
import pytest
from conftest import ROOT

from robustrl_ros import InputError
from robustrl_ros.core.documents import read_document
from robustrl_ros.report.publishing import print_results, publish
from robustrl_ros.results import store
from robustrl_ros.results.episode_file import read_episodes
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.provenance import describe
from robustrl_ros.results.summarising import summarise
from robustrl_ros.results.summary import read_summary
from robustrl_ros.runs.preparation import load_runner
from robustrl_ros.studies.compare.study import compare_folders
from robustrl_ros.studies.replay import Replay
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import load_suite
from robustrl_ros.training.methods import load_trainer

FORMATS = sorted((ROOT / "tests" / "formats").iterdir())
FIRST = FORMATS[0]  # only results have a second format, and those were made from this one's scenario and suite
each_format = pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)


@each_format
def test_a_scenario_and_its_card_mean_what_they_did(folder):
    runner, stored = load_runner(str(FIRST / "scenario.yaml")), read_manifest(folder / "results")
    described = describe(runner.plan, "inprocess", 32)
    described, stored = described.as_json(), stored.as_json()
    for key in ("conditions", "seeds", "require", "control_period", "physics_step"):
        assert described[key] == stored[key], key
    assert list(described["shifts"]) == list(stored["shifts"])
    assert all(own.items() <= described["shifts"][label].items() for label, own in stored["shifts"].items())
    batch = runner.rollout(runner.plan.conditions[1], runner.plan.seeds(range(2)))
    last = list(batch)[-1].command.signals["joint_target"][0]
    np.testing.assert_allclose(last[12], 0.1)
    for row in (row for row in read_episodes(folder / "results") if row["condition"] == "shifted"):
        for column in ("return", "energy", "action_jerk", *stored["readings"]):
            assert batch.rows[int(row["episode"])][column] == pytest.approx(float(row[column]), rel=0.02), column


@each_format
def test_results_open(folder, tmp_path, capsys):
    summary, _ = summarise(folder / "results", manifest := read_manifest(folder / "results"))
    assert [own.episodes for own in summary.conditions.values()] == [2, 2, 2]
    publish(tmp_path, manifest, summary)
    assert "30 ms" in (tmp_path / "report.html").read_text()
    print_results(folder / "results")
    said = capsys.readouterr().out
    assert {"1": "NOT MET", "2": "NOT SHOWN"}[folder.name] in said
    assert ("These results are of format 1" in said) == (folder == FIRST)


@each_format
def test_a_suite_means_what_it_did_and_its_results_open(folder, tmp_path):
    manifest, summary = read_manifest(folder / "sweep"), read_summary(folder / "sweep")
    assert list(Sweep(load_suite(str(FIRST / "suite.yaml"))).cells) == manifest.conditions
    verdict = {"1": "Met: 4 requirements.", "2": "NOT SHOWN: 4 of 4 requirements."}[folder.name]
    assert publish(tmp_path, manifest, summary).verdict[0] == verdict
    again = Replay.of(folder / "sweep", manifest, 6)
    assert again.run()["return"] == pytest.approx(float(again.row["return"]), rel=0.02)


@each_format
@pytest.mark.parametrize("kind", ["results", "sweep"])
def test_a_record_keeps_all_that_its_file_holds(folder, kind):
    for name, record in (("manifest", read_manifest(folder / kind)), ("summary", read_summary(folder / kind))):
        stored = store.read_json(folder / kind / f"{name}.json")
        assert {key: x for key, x in record.as_json().items() if key in stored or key != "kind"} == stored


def test_a_damaged_manifest_is_refused_with_the_key(tmp_path):
    stored = store.read_json(FIRST / "results" / "manifest.json")
    (tmp_path / "manifest.json").write_text(json.dumps(stored | {"seeds": "many"}))
    with pytest.raises(InputError, match=r"manifest\.json is not as it was written: seeds"):
        read_manifest(tmp_path)


def test_results_of_two_formats_are_never_compared():
    with pytest.raises(InputError, match="success means another thing"):
        compare_folders(*(folder / "sweep" for folder in FORMATS[:2]), None)
    assert compare_folders(FIRST / "sweep", FIRST / "sweep", None)[0].format == 1


def test_an_attacker_loads():
    runner = load_runner("hopper_attack", ["shifts.0.attack=optimal", f"shifts.0.trained={FIRST / 'attacker'}"])
    assert runner.plan.shifts[0].stage._attack._folder == FIRST / "attacker"
    step = next(iter(runner.rollout(runner.plan.conditions[1], [0])))
    assert (step.disrupted.signals["observation"] != step.sensors.signals["observation"]).all()


def test_a_training_run_that_was_cut_short_resumes(tmp_path, capsys):
    shutil.copytree(FIRST / "training", tmp_path / "run")
    load_trainer(read_document(FIRST / "recipe.yaml").data).train(tmp_path / "run", print)
    assert "resuming at step 301" in capsys.readouterr().out
    assert store.read_json(tmp_path / "run" / "training.json")["status"] == "done"
