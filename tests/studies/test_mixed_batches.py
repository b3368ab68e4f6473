"""Batches that hold several severities and axes, and `margins --quick`."""

import contextlib

import numpy as np
import pytest
from conftest import SUPPORT
from runs import g1, gym, rows, runner_of, shift
from studies import completed, read

from robustrl_ros import InputError
from robustrl_ros.report.margins import margins_page
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import read_summary
from robustrl_ros.studies.compare.margins import compare_margins
from robustrl_ros.studies.execution.cases import MixedBatch
from robustrl_ros.studies.execution.workers import Processes, Workers
from robustrl_ros.studies.margins.batching import sharing_batches
from robustrl_ros.studies.margins.study import Margins, QuickMargins
from robustrl_ros.studies.replay import Replay
from robustrl_ros.studies.search import Search
from robustrl_ros.training.weaknesses import Findings

POLE = gym("CartPole-v1", "balancers:Steady", steps=40)
AXES = ["action_delay", "relative_noise=4", "action_flip=0.5"]


def groups_of(study):
    return [[each.name for each in group] for group in sharing_batches(study.base, study.directions)]


def test_axes_share_a_batch_unless_they_would_disturb_each_other():
    axes = ["mass", "com_x_up", "com_y_up", "attack", "rough", "action_delay", "obs_delay", "push"]
    study = Margins(runner_of(g1(shift("latency", "fixed", "10 ms", "obs_delay"))), axes)
    shared = ["mass_up", "mass_down", "com_x_up", "action_delay", "push"]
    assert groups_of(study) == [shared, ["com_y_up"], ["attack"], ["rough"], ["obs_delay"]]


@pytest.mark.parametrize(
    "scenario",
    [
        g1(shift("observation", "gauss", 0.1, "joint_velocity"), duration=0.1),
        {"task": "franka/reach", "policy": "expert", "task_options": {"duration": 0.15}},
    ],
)
def test_an_episode_is_the_same_in_a_batch_of_other_axes(scenario):
    study, compared = Margins(runner_of(scenario), ["all"]), 0
    for group in sharing_batches(study.base, study.directions):
        if len(group) > 2:
            varied = [each.severity_axis.at(each.grid(4)[1]) for each in group]
            mixed = MixedBatch(study.base, varied).episodes(range(len(group)))
            for seed, (own, row) in enumerate(zip(varied, mixed, strict=True)):
                alone = MixedBatch(study.base.plus(own)).episodes([seed, seed])[0]
                hashes = row.pop("trajectory_hash"), alone.pop("trajectory_hash")
                assert all(row.pop(name, "") == alone.pop(name, "") for name in ("cause", "cause_detail")), own
                assert row == pytest.approx(alone, rel=1e-4, abs=1e-9), own
                assert scenario["policy"] != "expert" or hashes[0] == hashes[1], own
                compared += 1
    assert compared >= 20


def test_margins_repeat_on_any_workers_after_a_cut_and_in_replay(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SUPPORT))

    def run(name, workers, most=np.inf):
        jobs, told = [], []

        def watch(job, ran):
            jobs.append(job)
            if len(jobs) > most:
                raise KeyboardInterrupt

        study = Margins(runner_of(POLE), AXES, steps=8, target=0.7)
        with contextlib.closing(workers), study.open(tmp_path / name), contextlib.suppress(KeyboardInterrupt):
            study.run(workers, watch, told.append)
        return told

    told = run("one", Workers())
    assert [line[:8] for line in told] == ["[1 of 3]", "[2 of 3]", "[3 of 3]"] and "holds to" in told[0]
    run("two", Workers(), most=3)
    assert 0 < len(rows(tmp_path / "two")) < len(rows(tmp_path / "one"))
    cut = read_summary(tmp_path / "two")
    left = [name for name in read(tmp_path / "one", "margins") if name not in cut.margins]
    assert left and f"Not finished: {', '.join(left)}." in str(
        margins_page(read_manifest(tmp_path / "two"), cut).verdict
    )
    run("two", Processes(2))
    table = rows(tmp_path / "one")
    assert table == rows(tmp_path / "two")
    assert len({row["shift"] for row in table if row["batch_first"] == "0"}) > 1
    for number in range(1, len(table), 9):
        again = Replay.of(tmp_path / "one", read_manifest(tmp_path / "one"), number)
        assert len(again.seeds) == int(again.row["batch_size"])
        assert again.run()["trajectory_hash"] == again.row["trajectory_hash"]
        assert sum(bool(x) for name, x in again.row.items() if name.startswith("dose_")) == 1


def test_a_first_estimate_is_marked_and_never_taken_for_a_margin(tmp_path):
    summary = completed(QuickMargins(runner_of(POLE), [*AXES, "bias=1e-4"]), tmp_path, report=True)
    seen = read(tmp_path, "margins")
    assert seen["bias"] == {"no_failure_to": 1e-4, "first_failure": None} and not summary.get("margins")
    assert 0 < seen["action_flip"]["no_failure_to"] < seen["action_flip"]["first_failure"] < 0.5
    assert len(rows(tmp_path)) < 4 * 29 and "A first estimate" in (tmp_path / "report.html").read_text()
    for use in (Findings, lambda out: compare_margins(out, out, None), lambda out: Search(runner_of(POLE), AXES, out)):
        with pytest.raises(InputError, match="only a first estimate"):
            use(tmp_path)
    with pytest.raises(InputError, match="quick"), Margins(runner_of(POLE), [*AXES, "bias=1e-4"]).open(tmp_path):
        pass
    with pytest.raises(InputError, match="shows no success rate"):
        QuickMargins(runner_of(POLE), AXES, target=0.99)
