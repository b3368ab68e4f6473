"""`compare` and `replay`."""

import imageio.v3 as imageio
import numpy as np
import pytest
from conftest import SUPPORT
from runs import g1, gym, rows, runner_of, shift
from studies import DELAY, NOISE, cartpole, completed, swept

from robustrl_ros import InputError, evaluate_attacks
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import read_summary
from robustrl_ros.runs.in_process import run_in_process
from robustrl_ros.runs.preparation import prepare
from robustrl_ros.studies.compare.criterion import Criterion
from robustrl_ros.studies.compare.study import PolicyComparison, compare_folders, comparison_suite
from robustrl_ros.studies.replay import Replay, add_traces, find_row

HERE = {"PYTHONPATH": SUPPORT}


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)  # the command takes over Ctrl-C

    def in_process(scenario, out, batch=4):
        prepared = prepare(runner_of(scenario))
        with prepared.begin(out, False, prepared.manifest("inprocess", batch)):
            run_in_process(prepared, out, batch)
        return out

    return in_process


def pole(policy, **keys):
    return gym("CartPole-v1", f"balancers:{policy}", shift("observation", "gauss", 0.05), steps=80, episodes=12, **keys)


@pytest.mark.slow
def test_compare_pairs_two_folders_and_gates_on_the_verdict(run, robustrl, tmp_path):
    old, new = run(pole("Shaky"), tmp_path / "old"), run(pole("Steady"), tmp_path / "new")
    found = compare_folders(old, new, Criterion(require="better"))[1]
    before, after = (np.mean([float(row["return"]) for row in rows(out)]) for out in (old, new))
    assert (found.comparison["verdict"], found.exit_status) == ("better", 0)
    assert found.comparison["overall"]["return"]["change"]["mean"] == pytest.approx(after - before)
    same = compare_folders(new, new, Criterion(require="not_worse"))[1]
    assert (same.comparison["verdict"], same.comparison["probability_of_improvement"]["mean"]) == (
        "no clear difference",
        0.5,
    )
    result = robustrl("compare", new, old, "--require", "not_worse", "--junit", "gate.xml")
    assert (result.returncode, "B is worse than A" in result.stdout) == (1, True), result.stderr
    assert 'failures="1"' in (tmp_path / "gate.xml").read_text()


def test_compare_refuses_what_cannot_be_paired(run, tmp_path):
    old = run(pole("Shaky"), tmp_path / "old")
    with pytest.raises(InputError, match="share no episodes"):
        compare_folders(old, run(pole("Steady", seed=1), tmp_path / "seed"), None)
    with pytest.raises(InputError, match=r"shifts\[0\].severity\[0\]: was 0.05, is now 0.01"):
        compare_folders(
            old, run(pole("Steady") | {"shifts": [shift("observation", "gauss", 0.01)]}, tmp_path / "mild"), None
        )


def test_compare_runs_two_policies_on_a_scenario(scenario_file, tmp_path):
    suite = comparison_suite(
        str(scenario_file(**pole("Missing"))), ["episodes=10"], ["balancers:Shaky", "balancers:Steady"]
    )
    found = completed(PolicyComparison(suite, None), tmp_path / "out", report=True)["comparison"]
    assert (found["verdict"], list(found["conditions"]), found["episodes"]) == ("better", ["nominal", "shifted"], 10)


def repeats(out, numbers):
    manifest = read_manifest(out)
    return [
        Replay.of(out, manifest, n).run()["trajectory_hash"] == rows(out)[n - 1]["trajectory_hash"] for n in numbers
    ]


def test_any_row_of_a_run_an_eval_or_a_sweep_replays(run, tmp_path):
    run(pole("Steady", defenses=["smoothing"], defense_cost=True), tmp_path / "run")
    settings = {"attack": "random", "defense": ["low_pass+smoothing"], "eps": 0.3, "episodes_per_seed": 2, "batch": 4}
    evaluate_attacks("balancers:Steady", "CartPole-v1", max_steps=30, out=tmp_path / "eval", **settings)
    swept(
        cartpole(NOISE, DELAY, policies={"two": ["balancers:Steady", "balancers:Other"]}, batch=4), tmp_path / "sweep"
    )
    for out in tmp_path.iterdir():
        assert all(repeats(out, range(1, len(rows(out)) + 1, 5))), out.name
    summary = read_summary(tmp_path / "run")
    add_traces(tmp_path / "run", read_manifest(tmp_path / "run"), summary)
    assert all(own.trace["series"]["return so far"][-1] == own.return_ - 1 for own in summary.worst)
    manifest = read_manifest(tmp_path / "sweep")
    assert find_row(tmp_path / "sweep", manifest, "NOMINAL", {"episode": 7}) == 8
    with pytest.raises(InputError, match="12 episodes match"):
        find_row(tmp_path / "sweep", manifest, "nominal", {})


def test_replay_films_the_episode_that_was_asked_for_and_notices_a_wrong_hash(run, robustrl, tmp_path):
    out = run(g1(shift("dynamics", "weak", [0, 1]), duration=0.6, episodes=3), tmp_path / "out")
    assert all(repeats(out, [5]))
    replays = [Replay.of(out, read_manifest(out), number) for number in (5, 6)]
    for again in replays:
        again.run()
    assert not np.array_equal(*(again.runner.plant.mujoco()[1].qpos for again in replays))
    csv = out / "episodes.csv"
    csv.write_text(csv.read_text().replace(rows(out)[5]["trajectory_hash"], "0" * 32))
    result = robustrl("replay", csv, "--row", 6, "--video")
    if "cannot render" in result.stderr:
        pytest.skip("needs EGL or OSMesa")
    assert (result.returncode, f"not {'0' * 32}" in result.stderr) == (3, True), result.stderr
    assert len(imageio.imread(out / "replay-6.mp4", plugin="FFMPEG")) == 15
