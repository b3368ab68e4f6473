"""`robustrl league`."""

import pytest
from browser import readable
from hypothesis import given
from hypothesis import strategies as st
from studies import read

from robustrl_ros.results.summary import Margin, Standing
from robustrl_ros.studies.league import ranked

BRACKETS = st.lists(st.tuples(st.integers(0, 9), st.integers(1, 4)), min_size=2, max_size=2)


def entrant(name, task="t", scales=None, **brackets):
    margins = {
        axis: Margin(holds=holds, fails=fails, unit="s", neutral=0, end=10, places=11, episodes=1)
        for axis, (holds, fails) in brackets.items()
    }
    facts = {"policy": name, "folder": name, "step": None, "sha256": {}, "causes": {}, "scales": scales or {}}
    return Standing(name=name, task=task, margins=margins, **facts)


def test_a_place_is_shared_unless_the_scores_lie_apart():
    found = ranked([
        entrant("falls", a=(None, 0), b=(None, 0)), entrant("good", a=(4, 6), b=(6, 8)),
        entrant("best", a=(3, 4), b=(10, None)), entrant("poor", a=(1, 2), b=(2, 3)), entrant("dog", "go2", a=(1, 2)),
    ])  # fmt: skip
    assert [(each.name, each.place) for each in found] == [
        ("best", 1),
        ("good", 1),
        ("poor", 3),
        ("falls", 4),
        ("dog", 1),
    ]
    assert [(each.low, each.high) for each in found[:2]] == [pytest.approx((0.65, 0.7)), pytest.approx((0.5, 0.7))]


@pytest.mark.parametrize(
    ("a", "b", "place"), [((5, 7), (3, 5), 2), ((10, None), (8, None), 1), ((None, 0), (None, 0), 1)]
)
def test_to_hold_where_another_fails_is_to_be_ahead(a, b, place):
    assert [each.place for each in ranked([entrant("a", x=a), entrant("b", x=b)])] == [1, place]


def test_an_axis_that_was_not_measured_alike_is_not_scored():
    one = entrant("one", scales={"attack": {"x": [1.0]}}, a=(1, 2), attack=(9, 10), own=(9, 10))
    other = entrant("other", scales={"attack": {"x": [2.0]}}, a=(3, 4), attack=(0, 1))
    assert [(each.name, each.counted) for each in ranked([one, other])] == [("other", ["a"]), ("one", ["a"])]


@given(st.lists(BRACKETS, min_size=3, max_size=6))
def test_a_third_policy_never_changes_the_score_or_the_lead_of_two(policies):
    every = [
        entrant(
            str(number), **{axis: (holds, min(holds + gap, 10)) for axis, (holds, gap) in zip("ab", own, strict=True)}
        )
        for number, own in enumerate(policies)
    ]
    together, (first, second) = {each.name: each for each in ranked(every)}, ranked(every[:2])
    assert (together[first.name].low, together[first.name].high) == (first.low, first.high)
    assert first.place == second.place or together[first.name].place < together[second.name].place


def test_a_league_ranks_by_the_margins_that_each_has_alone_and_resumes(robustrl, tmp_path):
    how = [
        "--axis",
        "action_delay=320ms",
        "--steps",
        4,
        "--target",
        0.5,
        "--set",
        "task_options.duration=2",
        "--workers",
        1,
    ]
    command = ["league", "g1_walk", "tough=g1_walk_robust", *how, "--out", "out"]
    assert "On g1/walk the most robust is tough" in robustrl(*command).stdout
    standings = read(tmp_path / "out")["standings"]
    assert [each["name"] for each in standings] == ["tough", "g1_walk"]
    robustrl("margins", "g1_walk", *how, "--out", "alone")
    assert standings[1]["margins"] == read(tmp_path / "alone")["margins"]
    assert robustrl(*command, "--steps", 5).returncode == 2 and read(tmp_path / "out", "manifest")["status"] == "done"
    assert robustrl(*command).returncode == robustrl("report", "out").returncode == 0
    assert read(tmp_path / "out")["standings"] == standings
    assert "Places on g1/walk" in readable(tmp_path / "out", width=400)["text"]
    (tmp_path / "out" / "tough" / "mine.txt").touch()
    again = robustrl("league", "a=g1_walk", "b=g1_walk", *how, "--steps", 1, "--out", "out", "--overwrite")
    assert "share the first place" in again.stdout and not (tmp_path / "out" / "g1_walk").exists()
    assert [file.name for file in (tmp_path / "out" / "tough").glob("[!.]*")] == ["mine.txt"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["g1_walk"], "2 to 100"),
        (["g1_walk", "G1_walk"], "two policies are called"),
        (["g1_walk", "nothing"], "nothing"),
    ],
)
def test_a_bad_league_starts_nothing(words, message, robustrl, tmp_path):
    result = robustrl("league", *words, "--out", "out")
    assert result.returncode == 2 and message in result.stderr and not (tmp_path / "out").exists()
