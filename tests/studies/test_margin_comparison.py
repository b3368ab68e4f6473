"""`compare` on two folders of `margins`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from runs import gym, runner_of, shift
from scipy import special
from studies import completed, read

from robustrl_ros import InputError
from robustrl_ros.cli.report import report
from robustrl_ros.results.summary import Margin
from robustrl_ros.studies.compare.brackets import Bounds, MarginChange
from robustrl_ros.studies.compare.criterion import Criterion
from robustrl_ros.studies.compare.study import compare_folders
from robustrl_ros.studies.margins.bracket import Bracket
from robustrl_ros.studies.margins.study import Margins

FORMAT_1 = Path(__file__).parent / "stored_margins" / "format_1"
AXES = ("action_flip=1", "bias=1e-4")


def bounds(holds, fails, neutral=0.0, end=100.0, places=41):
    return Bounds.of(Margin(holds=holds, fails=fails, unit="", neutral=neutral, end=end, places=places, episodes=1), 40)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "least", "most"),
    [
        ((40, 50), (20, 30), "shrank", 0.25, 0.6),
        ((40, 50), (30, 40), "shrank", 0, 0.4),
        ((0, 10), (None, 0), "shrank", 1, 1),
        ((100, None), (50, 60), "shrank", 0.4, 0.5),
        ((40, 50), (40, 50), "undecided", None, 0.2),
        ((40, 50), (None, 45), "undecided", None, 1),
        ((None, 0), (None, 0), "undecided", None, 1),
        ((100, None), (50, None, 0, 50), "undecided", None, 0.5),  # B's grid ends sooner
        ((100, None), (100, None), "kept", None, 0),
        ((40, 50, 0, 100, 11), (40, 50, 0, 100, 11), "kept", None, 0),  # the plant has nothing between 40 and 50
        ((40, 50), (50, 60), "grew", None, 0),
        ((0.6, 0.5, 1, 0.2), (0.8, 0.7, 1, 0.2), "shrank", 0.25, 0.6),  # a factor, downwards
        ((0.8, 0.7, 1, 0.2), (0.6, 0.5, 1, 0.2), "grew", None, 0),
    ],
)
def test_a_verdict_needs_brackets_that_part(old, new, verdict, least, most):
    change = MarginChange(bounds(*old), bounds(*new))
    assert (change.verdict, change.least_loss, change.most_loss) == (verdict, least, most)


def test_a_tolerance_is_judged_by_the_ends_of_the_loss():
    change = MarginChange(bounds(40, 50), bounds(20, 30))
    assert [change.outcome(tolerance, True) for tolerance in (0.2, 0.4, 0.6)] == ["not met", "not shown", "met"]
    assert change.outcome(0.6, False) == "not met"


def simulated(middle, random):
    """The bracket of a policy that fails half of its episodes at the place `middle`."""
    bracket = Bracket(41, 0.9, 0.95)
    asking = bracket.find()
    with pytest.raises(StopIteration):
        counts = next(asking)
        while True:
            counts = asking.send({at: random.binomial(n, special.expit((middle - at) / 2)) for at, n in counts.items()})
    return bounds(bracket.holds, bracket.fails, end=40)


@pytest.mark.slow
def test_equal_policies_seldom_differ_and_half_a_margin_is_caught():
    random = np.random.default_rng(0)
    same, half = ([simulated(middle, random) for _ in range(200)] for middle in (24, 14))
    assert np.mean([MarginChange(a, b).verdict == "shrank" for a in same for b in same]) <= 0.05
    assert np.mean([MarginChange(a, b).verdict == "shrank" for a in same for b in half]) >= 0.8


def measured(out, policy="Steady", axes=AXES, shifts=(), steps=40, seed=0, **settings):
    scenario = gym("CartPole-v1", f"balancers:{policy}", *shifts, steps=steps, seed=seed)
    completed(Margins(runner_of(scenario), axes, **{"steps": 4, "target": 0.6} | settings), out)
    return out


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    return measured(tmp_path_factory.mktemp("steady"))


def gate(old, new, require, **keys):
    return compare_folders(old, new, Criterion(require=require, **keys))[1]


@pytest.mark.slow
def test_a_margin_that_shrank_fails_the_gate(robustrl, tmp_path):
    shaky = measured(tmp_path / "shaky", "Shaky", ["action_flip=0.1"], target=0.8)
    flips = measured(tmp_path / "flips", axes=["action_flip=0.1"], target=0.8, confidence=0.99)
    done = robustrl("compare", flips, shaky, "--require", "no-clear-loss", "--junit", "ci.xml", "--out", "out")
    assert (done.returncode, "action_flip shrank: A holds to 10 %" in done.stdout) == (1, True), done.stderr
    assert 'failures="1"' in (tmp_path / "ci.xml").read_text() and "at 95% confidence" in done.stdout
    assert read(tmp_path / "out")["comparison"]["verdict"] == "worse"
    assert compare_folders(flips, shaky, None)[1].exit_status == 0


def test_a_gate_needs_every_axis_of_a(steady, tmp_path):
    fewer = measured(tmp_path, axes=AXES[1:])
    with pytest.raises(InputError, match="has no margin for action_flip"):
        gate(steady, fewer, "not_worse")
    assert compare_folders(steady, fewer, None)[0].left_out == ["action_flip: only A has it"]
    assert gate(fewer, steady, "not_worse").exit_status == 0


def test_overlapping_brackets_show_neither_a_loss_nor_its_absence(steady, tmp_path):
    other = measured(tmp_path, "Other", seed=1)
    strict = gate(steady, other, "not_worse")
    assert [own["verdict"] for own in strict.comparison["axes"].values()] == ["undecided", "kept"]
    assert [check.outcome for check in strict.checks] == ["not shown", "met"] and strict.exit_status == 1
    assert gate(steady, other, "no_clear_loss").exit_status == 0
    assert gate(steady, steady, "not_worse").exit_status == 0
    assert gate(steady, steady, "better").checks[-1].outcome == "not met"


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"target": 0.5}, "target: was 0.6, is now 0.5"),
        ({"steps": 5}, "max_steps: was 40, is now 5"),
        ({"shifts": [shift("latency", "fixed", 1, "obs_delay")]}, r"shifts: was \[\]"),
        ({"shifts": [shift("observation", "bias", 1e-5, joints=[0])]}, r"axis\[0\].options.joints"),
        ({"axes": ["relative_noise=1e-4"]}, "no axis in common"),
    ],
)
def test_studies_of_different_things_are_refused(steady, tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        compare_folders(steady, measured(tmp_path, **{"axes": AXES[1:]} | keys), None)


def test_margins_are_compared_only_with_finished_margins_of_one_metric(steady, tmp_path):
    results = Path(__file__).parent / "stored_evals" / "format_2"
    with pytest.raises(InputError, match="only with other margins"):
        compare_folders(results, steady, None)
    with pytest.raises(InputError, match="is for two folders of `margins`"):
        gate(results, results, "no_clear_loss")
    out = shutil.copytree(steady, tmp_path / "out")
    (out / "summary.json").write_text(json.dumps(read(out) | {"metric": "upright"}))
    with pytest.raises(InputError, match='metric: was "success_rate", is now "upright"'):
        compare_folders(steady, out, None)
    (out / "manifest.json").write_text(json.dumps(read(out, "manifest") | {"status": "interrupted"}))
    with pytest.raises(InputError, match="did not finish"):
        compare_folders(steady, out, None)


def test_margins_of_format_1_are_compared_with_each_other(steady, tmp_path):
    new, stored = shutil.copytree(FORMAT_1, tmp_path / "new"), read(FORMAT_1)
    stored["margins"]["action_delay"] |= {"holds": 0.0, "fails": 0.08}
    (new / "summary.json").write_text(json.dumps(stored))
    manifest, summary = compare_folders(FORMAT_1, new, Criterion(require="not_worse"))
    assert (summary.comparison["worse_in"], summary.exit_status) == (["action_delay"], 1)
    for record in (manifest, summary):
        record.write(tmp_path)
    report(tmp_path)
    assert "A holds to 80 ms, and B fails at 80 ms" in (tmp_path / "report.html").read_text()
    with pytest.raises(InputError, match="success means another thing"):
        compare_folders(FORMAT_1, steady, None)
