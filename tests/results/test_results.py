import ctypes.util
import hashlib
import json
import shutil
import subprocess

import imageio_ffmpeg
import numpy as np
import pytest
from conftest import ROBUSTRL
from runs import g1, manifest, rows, shift
from scipy import stats

from robustrl_ros.core.resources import resource
from robustrl_ros.metrics.intervals import mean_interval, rate_change_interval, rate_interval
from robustrl_ros.results.episode_file import EpisodeWriter
from robustrl_ros.results.folder import claim, files_of

TOPPLED = g1(shift("dynamics", "weak", 1), duration=1, episodes=3, seed=2)
IN_PROCESS = ("--engine", "inprocess", "--out", "out")


def test_intervals_agree_with_scipy():
    values = np.random.default_rng(0).normal(size=7)
    estimate, oracle = mean_interval(list(values)), stats.ttest_1samp(values, 0).confidence_interval()
    assert (estimate["low"], estimate["high"]) == pytest.approx(tuple(oracle))
    for count in (0, 3, 20):
        estimate, oracle = rate_interval([1] * count + [0] * (20 - count)), stats.binomtest(count, 20).proportion_ci()
        assert (estimate["low"], estimate["high"]) == pytest.approx(tuple(oracle))


@pytest.mark.parametrize("shares", [(0.1, 0.9, 0.0), (0.3, 0.5, 0.2), (0.97, 0.03, 0.0)])
def test_the_interval_for_a_paired_change_of_rate_covers(shares):
    samples = np.random.default_rng(0).choice([-1, 0, 1], (400, 10), p=shares).tolist()
    truth = shares[2] - shares[0]
    assert np.mean([(found := rate_change_interval(x))["low"] <= truth <= found["high"] for x in samples]) >= 0.95


def test_the_result_files(robustrl, scenario_file, tmp_path):
    hostile = "<script>alert(1)</script> [red]"
    path = scenario_file(**TOPPLED, description=hostile, require={"success_rate": ">= 0.5", "cost": "< 1e3"})
    result, out = robustrl("run", path, *IN_PROCESS, "--batch", 2), tmp_path / "out"
    assert result.returncode == 1
    assert "success rate (%) >= 50: NOT MET, at 0 [0, 71]" in result.stdout

    table = rows(out)
    assert {(r["condition"], r["success"], r["seed"]) for r in table} == {("nominal", "1", "2"), ("shifted", "0", "2")}
    assert {(r["episode"], r["batch_first"], r["batch_size"]) for r in table} == {
        ("0", "0", "2"),
        ("1", "0", "2"),
        ("2", "2", "1"),
    }
    described = manifest(out)
    assert (described["format"], described["robot"], described["seeds"]) == (2, "simulated", [20014, 20015, 20016])
    network = resource("config", "policies", "g1_walk", "policy.onnx").read_bytes()
    assert described["policy"]["sha256"]["policy.onnx"] == hashlib.sha256(network).hexdigest()

    summary = json.loads((out / "summary.json").read_text())
    returns = {name: [float(r["return"]) for r in table if r["condition"] == name] for name in ("nominal", "shifted")}
    change = summary["conditions"]["shifted"]["change"]["return"]
    paired = stats.ttest_rel(returns["shifted"], returns["nominal"]).confidence_interval()
    assert (
        change["mean"] == pytest.approx(np.mean(paired)) and change["low"] < paired.low < paired.high < change["high"]
    )
    assert [verdict["outcome"] for verdict in summary["require"]] == [
        "not met",
        "not met",
    ]  # falls meet no limit on cost

    page = (out / "report.html").read_text()
    assert "&lt;script&gt;" in page
    assert not any(outside in page for outside in ("http:", "https:", "src="))
    assert page.count("<script") == 2  # its own, and the episode that it plays

    again = robustrl("run", out / "resolved.yaml", "--engine", "inprocess", "--batch", 2, "--out", "again")
    assert (again.returncode, rows(tmp_path / "again")) == (1, table)


@pytest.mark.parametrize(("confidence", "status"), [(None, 1), (0.8, 0)])
def test_require_confidence_sets_the_bound_that_is_tested(confidence, status, robustrl, scenario_file):
    scenario = g1(duration=0.2, episodes=3, require={"success_rate": ">= 0.5"}, require_confidence=confidence)
    assert robustrl("run", scenario_file(**scenario), *IN_PROCESS).returncode == status


def test_runs_that_start_together_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len({claim(None, "name", False, files_of("run")).path for _ in range(3)}) == 3


def test_text_is_not_a_formula_in_the_csv(tmp_path):
    EpisodeWriter(tmp_path, ["condition", "return"]).add({"condition": "=1+1", "return": -1.5})
    assert rows(tmp_path) == [{"condition": "'=1+1", "return": "-1.5"}]


@pytest.mark.skipif(not ctypes.util.find_library("EGL"), reason="needs libEGL")
@pytest.mark.slow
def test_video_shows_both_conditions_and_changes_no_result(robustrl, scenario_file, tmp_path):
    path = scenario_file(**TOPPLED | {"episodes": 1, "task_options": {"duration": 0.4}})
    result = robustrl("run", path, "--out", "out", "--video", "--composed", MUJOCO_GL="egl")
    assert result.returncode == 0, result.stderr
    robustrl("run", path, "--out", "plain", "--engine", "inprocess")
    assert rows(tmp_path / "out") == rows(tmp_path / "plain")
    _, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "out" / "video.mp4"))
    assert len(frames) == sum(int(row["steps"]) // 2 + 1 for row in rows(tmp_path / "out"))
    first, last = (
        np.frombuffer(frame, np.uint8).reshape(480, 640, 3)[60:].astype(int) for frame in (frames[0], frames[-1])
    )
    assert (np.abs(first - last) > 50).mean() > 0.01  # it has collapsed


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="needs Xvfb")
@pytest.mark.slow
def test_the_viewer_opens_on_a_screen_and_is_refused_without_one(robustrl, scenario_file, tmp_path):
    arguments = ["run", scenario_file(**g1(duration=0.3, episodes=1)), "--view", "--composed", "--set", "timeout=60"]
    result = subprocess.run(["xvfb-run", "-a", ROBUSTRL, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    refused = robustrl(*arguments, DISPLAY="", WAYLAND_DISPLAY="")
    assert (refused.returncode, "needs a screen" in refused.stderr) == (2, True)
