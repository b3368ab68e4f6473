"""The shifts of a VLA's inference time and chunk length."""

import os

import numpy as np
import pytest
from conftest import ROOT
from runs import by_episode, episodes, g1, runner_of, series, shift, steps
from vlas import HORIZON, card, gl, pick  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError

pytestmark = pytest.mark.usefixtures("gl")
SAME = ("trajectory_hash", "chunks", "held", "inference_time")


def row(tmp_path, *shifts, **chunks):
    (found,) = episodes(pick(card(tmp_path, chunks={"steps": 2} | chunks), *shifts, duration=2))
    return found


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_each_is_the_card_s_own_setting_changed_by_that_much(tmp_path, mode):
    def same(ours, theirs):
        return [ours[key] for key in SAME] == [
            pytest.approx(theirs[key]) if key != SAME[0] else theirs[key] for key in SAME
        ]

    nominal = row(tmp_path, mode=mode, latency=0.1)
    slower = row(tmp_path, shift("latency", "inference", "150 ms"), mode=mode, latency=0.1)
    longer = row(tmp_path, shift("latency", "chunk_length", 2), mode=mode, latency=0.1)
    assert same(slower, row(tmp_path, mode=mode, latency=0.3)) and slower["dose_latency_inference"] == pytest.approx(
        0.2
    )
    assert same(longer, row(tmp_path, mode=mode, latency=0.1, steps=4)) and longer["dose_latency_chunk_length"] == 2
    assert len({each["trajectory_hash"] for each in (nominal, slower, longer)}) == 3
    neutral = [shift("latency", name, 0) for name in ("inference", "chunk_length")]
    assert same(row(tmp_path, *neutral, mode=mode, latency=0.1), nominal)


def test_past_its_chunk_s_end_the_arm_holds(tmp_path):
    recorded = steps(pick(card(tmp_path), shift("latency", "chunk_length", HORIZON), duration=1.7))
    moves = np.diff(series(recorded, "command", "joint_target")[:, 0], axis=0).any(axis=1)
    assert moves.tolist() == ([True] * 5 + [False] * 2 + [True]) * 2


def test_each_episode_of_a_batch_has_its_own_severity(tmp_path):
    runner = runner_of(pick(card(tmp_path), shift("latency", "chunk_length", 1), duration=1.2))
    (slot,) = runner.plan.shifts
    found = runner.episodes(runner.plan.shifted, [0, 1, 2], {slot.label: slot.stage.for_each_episode([0, 1, 4])})
    assert [each["chunks"] for each in found] == [6, 4, 2]


def test_the_graph_gives_the_same_episode(tmp_path, robustrl, scenario_file):
    stated = pick(
        card(tmp_path), shift("latency", "inference", 1), shift("latency", "chunk_length", [1, 3]), duration=1
    )
    path, support = scenario_file(**stated, plugins=["vlas"], episodes=1, timeout=60), ROOT / "tests/support"
    done = robustrl("run", path, "--composed", "--trust-code", "--out", "out", PYTHONPATH=os.fspath(support))
    assert done.returncode == 0, done.stderr
    theirs, (ours,) = by_episode(tmp_path / "out")["shifted", "0"], episodes(stated)
    for key in ("dose_latency_inference", "dose_latency_chunk_length", "chunks"):
        assert float(theirs[key]) == ours[key] > 0
    assert theirs["trajectory_hash"] == ours["trajectory_hash"]


def test_a_policy_with_no_chunks_is_refused():
    with pytest.raises(InputError, match="needs a VLA"):
        runner_of(g1(shift("latency", "inference", 1)))
