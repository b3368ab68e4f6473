"""The cause of a failed episode, and `robustrl why`."""

import json
import sys

import numpy as np
import pytest
from browser import probed, readable
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from runs import by_episode, g1, rows, runner_of, shift
from studies import DELAY, cartpole, completed, ran, read, swept

from robustrl_ros.diagnosis.evidence import CAUSES, averaged, oscillation
from robustrl_ros.diagnosis.traces import Trace
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.studies.why.snippets import TRAINERS

sys.path.append(str(ROOT / "benchmarks" / "causes"))

from cases import TUNING
from score import named_causes

LATE = shift("latency", "fixed", "140 ms", "action_delay")
WEAK_KNEE = shift("dynamics", "weak", 0.97, joints="left_knee")
BUILT = {(task, cause): (*stated, change) for task, *stated, cases in TUNING[::-1] for cause, change in cases}
BUILT["g1/walk", "slipped"] = (*TUNING[1][1:3], TUNING[1][3][0][1])  # at the limit of friction, where that is hardest
PLAYING = """
const [scrubber, button, clock] = ["input", "button", "output"].map(each => all(`.controls ${each}`)[0]);
const look = () => ({
  time: parseFloat(clock.value), pictures: all("canvas").map(each => each.toDataURL()),
  readings: all(".key output").map(each => each.value),
});
const scrub = at => { scrubber.value = at; scrubber.dispatchEvent(new Event("input")); return look(); };
const start = scrub(0), end = scrub(scrubber.max), again = scrub(0);
button.click();
await sleep(500);
button.click();
const played = look();
await sleep(300);
return { start, end, again, played, paused: look() };"""


@pytest.mark.parametrize(("task", "cause"), BUILT)
def test_a_failure_is_given_the_cause_that_was_built_in(task, cause):
    policy, options, change = BUILT[task, cause]
    named = named_causes(task, policy, options, change, range(6))
    assert 2 * named.count(cause) > len(named) - named.count("unknown"), named


def test_every_cause_is_built_and_documented():
    assert {cause for _, cause in BUILT} == CAUSES.keys() - {"unknown"}
    assert [cause for cause in CAUSES if f"`{cause}`" not in (ROOT / "docs/causes.md").read_text()] == []


@given(st.floats(1, 6), st.integers(0, 2), st.integers(0, 2**32))
def test_an_oscillation_has_its_joint_and_its_frequency(frequency, joint, seed):
    positions = np.random.default_rng(seed).normal(0, 0.005, (800, 3))
    positions[:, joint] += 0.3 * np.sin(2 * np.pi * frequency * 0.005 * np.arange(800))
    trace = Trace(0, 0.005, {"joint_position": positions, "reward": positions[:, :1]}, {})
    found = oscillation(trace, "abc", np.full(3, 0.1), 0, 3)
    assert found.joints == ("abc"[joint],) and float(found.detail.split()[-2]) == pytest.approx(frequency, rel=0.15)


@given(st.lists(st.floats(-9, 9), min_size=1, max_size=30), st.integers(1, 40))
def test_a_moving_mean(values, steps):
    width = min(steps, len(values))
    expected = [np.mean(values[at : at + width]) for at in range(len(values) - width + 1)]
    assert averaged(np.array(values), steps) == pytest.approx(expected, abs=1e-9)


def test_diagnosis_changes_no_episode():
    runner = runner_of(g1(LATE, duration=3))
    plain = runner.episodes(runner.plan.shifted, range(2))
    named = runner.episodes(runner.plan.shifted, range(2), nominal=lambda: runner.nominal_trace)
    assert [row["trajectory_hash"] for row in named] == [row["trajectory_hash"] for row in plain]
    assert [row["cause"] for row in named] == ["oscillated"] * 2


def test_only_failures_have_a_cause_and_they_are_counted(tmp_path):
    ran(g1(LATE, duration=3, episodes=2), tmp_path)
    assert [row["cause"] for row in rows(tmp_path) if row["condition"] == "nominal"] == ["", ""]
    conditions = read(tmp_path)["conditions"]
    assert conditions["shifted"]["causes"] == {"oscillated": 2} and not conditions["nominal"].get("causes")


def test_a_policy_that_always_fails_is_said_to(tmp_path):
    swept(cartpole(DELAY, policies="balancers:Shaky", steps=500, episodes=2), tmp_path, report=True)
    page = (tmp_path / "report.html").read_text()
    assert "It always fails: none of its 4 episodes" in page and "shown to break on 0" not in page


def test_the_demo_ends_with_a_loss_its_cause_and_its_page_in_either_engine(robustrl, tmp_path):
    assert "run g1_fall --out results/demo" in (ROOT / "Makefile").read_text()
    assert robustrl("run", "g1_fall", "--engine", "inprocess", "--out", "here").returncode == 0
    assert read(tmp_path / "here")["conditions"]["shifted"]["change"]["success_rate"]["high"] < 0
    assert robustrl("run", "g1_fall", "--set", "episodes=2", "--out", "ros").returncode == 0
    here, columns = by_episode(tmp_path / "here"), ("cause", "cause_detail", "cause_time")
    for key, row in by_episode(tmp_path / "ros").items():
        assert [row[name] for name in columns] == [here[key][name] for name in columns]
    said = robustrl("why", "ros", "--no-remedies").stdout
    assert "a loop oscillated" in said and said.endswith("ros/report.html\n")
    found = read(tmp_path / "ros", "why")
    assert found["needed"] == ["latency_fixed_action_delay"] and 0 < found["parted"] < found["lasted"]
    saving = next(each for each in found["interventions"] if each["succeeds"])
    assert saving["kind"] == "cause" and 0 < len(saving["joints"]) < 16
    assert tuple(found["snippets"]) == TRAINERS and "math.ceil(0.21 /" in found["snippets"]["Isaac Lab"]
    readable(tmp_path / "ros", width=400)


def test_a_weak_knee_is_named_and_only_that_motor_saves_it(robustrl, tmp_path):
    ran(g1(WEAK_KNEE, duration=3, episodes=1), tmp_path / "out")
    assert "It succeeds with sound motors" in robustrl("why", "out", "--no-remedies").stdout
    found = read(tmp_path / "out", "why")
    assert (found["cause"], found["joints"]) == ("saturated", ["left_knee_joint"])
    tried = [(each["kind"], each["succeeds"], each.get("joints", [])) for each in found["interventions"]]
    assert tried == [("cause", True, ["left_knee_joint"]), ("control", False, [])]
    for row, message in ((1, "did not fail"), (9, "has 2 episodes")):
        result = robustrl("why", "out", "--row", row)
        assert result.returncode == 2 and message in result.stderr
    assert read(tmp_path / "out", "why") == found


def test_a_robot_that_sags_is_saved_by_stiffer_motors(robustrl, tmp_path):
    ran(g1(shift("dynamics", "scale", 2.2, "mass"), duration=2, episodes=1), tmp_path / "out")
    said = robustrl("why", "out", "--no-remedies").stdout
    assert "it sagged" in said and "It succeeds with motors 2 times as strong and as stiff" in said


def test_a_failure_that_needs_no_shift_gets_no_ranges_and_says_what_fell_short(robustrl, tmp_path):
    slight = shift("dynamics", "scale", 1.01, "mass")
    ran(g1(slight, duration=6, options={"command": [0.2, 0, 0]}, episodes=1), tmp_path / "out")
    said = robustrl("why", "out", "--row", 2).stdout
    assert "ran to its end" in said and "Its tracking error was" in said and "Its twin fails too" in said
    assert not read(tmp_path / "out", "why").get("snippets")


def test_why_needs_a_failure(robustrl, tmp_path):
    ran(g1(episodes=1), tmp_path / "out")
    result = robustrl("why", "out")
    assert result.returncode == 2 and "no episode failed" in result.stderr


@pytest.mark.slow
def test_a_remedy_that_is_said_to_help_does(robustrl, scenario_file, tmp_path):
    spikes = shift("observation", "gauss", 12, "joint_velocity")
    ran(g1(spikes, duration=2, episodes=2), tmp_path / "out")
    assert "What helps most" in robustrl("why", "out", timeout=600).stdout
    best = read(tmp_path / "out", "why")["remedies"][0]
    assert best["helps"] and best["gain"]["low"] > 0 and best["margin"] > best["margin_without"]
    between = spikes | {"severity": 6 * (best["margin"] + best["margin_without"])}
    file, successes = scenario_file(**g1(between, duration=2, episodes=24, seed=5)), []
    for name, more in (("plain", []), ("mended", ["--set", best["setting"].replace(": ", "=", 1)])):
        robustrl("run", file, "--engine", "inprocess", "--out", name, *more)
        successes.append(read(tmp_path / name)["conditions"]["shifted"]["metrics"]["success_rate"]["mean"])
    assert successes[0] < 0.5 < successes[1]


def test_a_margins_page_is_small_and_plays_and_scrubs(tmp_path):
    study = Margins(runner_of(g1(duration=2)), ["action_delay=200ms"], steps=4, target=0.5, confidence=0.8)
    completed(study, tmp_path, report=True)
    assert (tmp_path / "report.html").stat().st_size < 5e6
    assert "There, most often" in readable(tmp_path, width=400)["text"]
    seen, played = probed(tmp_path, PLAYING), json.loads((tmp_path / "playback.json").read_text())
    assert seen["start"]["time"] == 0 and seen["end"]["time"] == pytest.approx((played["steps"] - 1) * played["dt"])
    assert seen["again"] == seen["start"] and seen["paused"] == seen["played"]
    assert seen["played"]["time"] == pytest.approx(0.5, abs=0.1)
    for other in ("end", "played"):
        assert all(a != b for a, b in zip(seen["start"]["pictures"], seen[other]["pictures"], strict=True))
    assert len(seen["start"]["pictures"]) == 2 + 4 and seen["start"]["readings"] != seen["end"]["readings"]
