"""A program of the user's as the policy: real processes, on real DDS, against the stand-ins."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest
from conftest import ROBUSTRL, ROOT, SUPPORT
from hypothesis import given
from hypothesis import strategies as st
from runs import by_episode, episodes, g1, manifest, rows, runner_of, shift, started, wait_for

from robustrl_ros import InputError
from robustrl_ros.core import plugins
from robustrl_ros.drivers.user_node.domains import domain_of_port
from robustrl_ros.policies.node import typed_node
from robustrl_ros.runs.preparation import load_runner

EXAMPLES = ROOT / "examples" / "nodes"
PYTHON = shlex.quote(sys.executable)
REACH, WALK = f"{PYTHON} {EXAMPLES / 'reach_node.py'}", f"{PYTHON} {SUPPORT / 'g1_node.py'}"
DELAY = shift("latency", "fixed", "300 ms", "action_delay")
STARTUP = ["press start", "wait 0.5 s", "hoist down", "wait 1 s", "press A"]


def node(*how):
    return " ".join([PYTHON, str(SUPPORT / "user_nodes.py"), *how])


def reach(*shifts, duration=1, **keys):
    return {"task": "franka/reach", "task_options": {"duration": duration}, "shifts": [*shifts], "episodes": 1, **keys}


def logged(folder, kind):
    lines = (folder / "node.log").read_text().splitlines() if (folder / "node.log").exists() else []
    return [line.split()[1:] for line in lines if line.startswith(kind)]


def left_running(folder):
    return [pid for kind in ("start", "child") for pid, *_ in logged(folder, kind) if psutil.pid_exists(int(pid))]


@pytest.fixture
def run(robustrl, scenario_file, tmp_path):
    def of(command, scenario, *more, status=0, out="out"):
        done = robustrl("run", scenario_file(**scenario), "--node", command, "--out", out, *more)
        assert done.returncode == status and "Traceback" not in done.stderr.partition("Its last output")[0], done.stderr
        assert not left_running(tmp_path)
        return tmp_path / out if status == 0 else done.stderr

    return of


def test_an_ordinary_node_gets_a_paired_report_in_real_time(run):
    assert "robustrl_ros" not in (EXAMPLES / "reach_node.py").read_text().partition('"""\n\n')[2]
    out = run(REACH, reach(DELAY, duration=1.5), "--workers", 1)
    nominal, shifted = rows(out)
    assert float(nominal["goal_error"]) < 0.02 and float(shifted["return"]) < float(nominal["return"]) - 0.2
    assert float(shifted["dose_latency_fixed_action_delay"]) == pytest.approx(0.3, abs=0.002)
    assert float(nominal["command_rate"]) == pytest.approx(30, abs=3)  # it answers /joint_states
    stored, page = manifest(out), (out / "report.html").read_text()
    assert (stored["policy"]["name"], stored["robot"]) == (f"node: {REACH}", "emulated")
    assert "reach_node.py" in stored["policy"]["sha256"] and stored["scenario"]["clock"] == "realtime"
    assert "commands at about 30 Hz" in page
    assert "reach_node.py" in page and "do not repeat bit for bit" in page and "expert" not in page


@pytest.mark.slow
def test_a_node_may_send_goals_in_real_time_alone(run):
    planner = f"{PYTHON} {SUPPORT / 'goal_node.py'}"
    nominal, shifted = rows(run(planner, reach(shift("action", "shift", "0.02 rad", "joint_target")), "--workers", 1))
    assert float(nominal["energy"]) > 0.01 and nominal["goal_error"] != shifted["goal_error"]
    assert float(shifted["dose_action_shift_joint_target"]) == pytest.approx(0.02)
    assert "needs `clock: realtime`" in run(planner, reach(clock="lockstep", timeout=5), status=3, out="lockstep")


def test_in_lockstep_shifts_and_defenses_reach_the_node_on_two_domains(run, tmp_path):
    bias = shift("observation", "shift", "0.2 rad", "joint_position", joints="fr3_joint1")
    scenario = reach(bias, duration=0.5, clock="lockstep", defenses=[{"name": "rate_limit", "rate": 1e-6}])
    out = run(node("log", "tool"), scenario, "--workers", 2, "--set", "policy_options.rate=30")
    assert len({domain for _, domain in logged(tmp_path, "start")}) >= 2
    nominal, shifted = rows(out)
    assert float(shifted["dose_observation_shift_joint_position"]) == pytest.approx(0.2)
    assert float(nominal["limited_rate_limit"]) > 0.3  # which holds the arm at its ready pose, where joint 1 is at 0
    seen = logged(tmp_path, "state")
    assert sum(abs(float(angle) - 0.2) < 0.01 for angle, _ in seen) > 10
    assert np.mean([fresh == "True" for _, fresh in seen]) > 0.9  # all but a start's have that step's pose and clock


def test_a_g1_starts_as_the_scenario_says_and_walks_as_in_process(run):
    late = shift("latency", "fixed", "140 ms", "action_delay")
    scenario = g1(late, duration=3, clock="lockstep", episodes=1, policy_options={"startup": STARTUP})
    nominal, shifted = rows(run(WALK, scenario, "--workers", 1))
    (same,) = episodes(g1(duration=3))
    assert (nominal["success"], shifted["upright"]) == ("1", "0")
    for metric in ("distance", "energy", "return", "action_jerk"):
        assert float(nominal[metric]) == pytest.approx(same[metric], rel=0.25), metric


@pytest.mark.slow
@pytest.mark.parametrize(("startup", "upright"), [(None, "1"), (["wait 0 s"], "0")])
def test_a_node_has_until_the_end_of_the_startup_to_get_a_go2_up(run, startup, upright):
    scenario = {"task": "go2/walk", "task_options": {"duration": 1, "command": [0, 0, 0]}, "clock": "lockstep"}
    scenario |= {"episodes": 1, "policy_options": {"startup": startup}}
    (row,) = rows(run(f"{PYTHON} {SUPPORT / 'go2_node.py'}", scenario, "--workers", 1))
    assert row["upright"] == upright


def test_a_node_that_dies_is_named_and_leaves_no_process(run, tmp_path):
    said = run(node("dies", "children"), reach(), status=3)
    assert "user_nodes.py dies children` exited with status 1" in said and "s into an episode" in said
    assert "the solver diverged" in said and "/objects/goal" in said and logged(tmp_path, "child")
    assert "reliable" not in said


def test_in_lockstep_a_slow_topic_keeps_its_rate(run):
    out = run(node("tool"), reach(clock="lockstep"), "--workers", 1)
    assert float(rows(out)[0]["command_rate"]) == pytest.approx(30, abs=1.1)
    assert "current_pose comes once a control step, and not at the robot's 1000 Hz" in str(manifest(out)["assumptions"])


def test_lockstep_refuses_a_node_that_keeps_to_the_wall_clock(run):
    assert "while the simulator's time stands still" in run(node("timer"), reach(clock="lockstep"), status=2)


SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (
            node("elsewhere"),
            ["published on /joint_trajectory", "takes trajectory_msgs/msg/JointTrajectory on /fr3_arm"],
        ),
        pytest.param("no_such_program", ["exited with status 127", "command not found"], marks=SLOW),
        pytest.param("sleep 600", ["did not appear on domain", "It used no topic"], marks=SLOW),
        pytest.param(
            node("mute", "tool", "reliable"), ["sent no command", "current_pose, but as reliable"], marks=SLOW
        ),
        pytest.param(node("lossy"), ["joint_trajectory must be reliable"], marks=SLOW),
        pytest.param(node("misnamed"), ["rejected a command: it must name each of fr3_joint1"], marks=SLOW),
        pytest.param(f"ROS_DOMAIN_ID=41 {node()}", ["joined DDS domain 41", "was killed"], marks=SLOW),
        pytest.param(f"{node('dies')} & sleep 600", ["fell silent", "user_nodes.py dies` has ended"], marks=SLOW),
    ],
    ids=[
        "another topic",
        "no program",
        "no topic",
        "no command",
        "QoS",
        "rejected",
        "another domain",
        "one of two dies",
    ],
)
def test_what_is_wrong_with_a_node_is_named(run, command, words):
    said = " ".join(run(command, reach(duration=2, timeout=2), status=3).split())
    assert all(each in said for each in words), said


@SLOW
def test_a_slow_topic_loses_the_share_that_is_reported(run):
    scenario = reach(shift("observation", "drop", 0.5), shift("latency", "fixed", "7 ms", "obs_delay"), duration=5)
    nominal, shifted = rows(run(REACH, scenario, "--workers", 1))
    assert float(shifted["command_rate"]) / float(nominal["command_rate"]) == pytest.approx(0.5, abs=0.13)


@SLOW
def test_lockstep_says_that_a_node_has_stopped_answering(run):
    assert "left a state unanswered" in run(node("tires"), reach(clock="lockstep", timeout=2), status=3)


@SLOW
def test_a_timer_that_follows_the_clock_runs_in_lockstep_at_its_own_rate(run):
    command, scenario = node("timer", "--ros-args -p use_sim_time:=true"), reach(clock="lockstep", timeout=2)
    assert "the timer's rate as `policy_options.rate`" in run(command, scenario, status=3, out="other")
    (row,) = rows(run(command, scenario | {"policy_options": {"rate": 20}}))
    assert float(row["command_rate"]) == pytest.approx(20, abs=1.1)


@SLOW
def test_a_slow_node_changes_nothing_in_lockstep(run):
    scenario = reach(shift("observation", "gauss", 0.01, "joint_position"), DELAY, clock="lockstep", episodes=2)
    quick, slow = (by_episode(run(node(*how), scenario, out=f"out{len(how)}")) for how in ([], ["slow"]))
    assert {key: row["trajectory_hash"] for key, row in quick.items()} == {
        key: row["trajectory_hash"] for key, row in slow.items()
    }


@SLOW
def test_an_episode_in_which_the_machine_stalls_is_run_again(scenario_file, tmp_path):
    arguments = shlex.join([ROBUSTRL, "run", str(scenario_file(**reach(duration=2))), "--node", node("stalls")])
    subprocess.run(["bash", "-c", f"HARNESS_PID=$$ exec {arguments} --workers 1 --out out"], cwd=tmp_path, check=True)
    (row,) = rows(tmp_path / "out")
    assert (tmp_path / "stalled").exists() and int(row["reruns"]) >= 1 and row["success"] == "1"
    assert f"fell behind real time: {row['reruns']}" in (tmp_path / "out" / "report.html").read_text()


@SLOW
def test_a_reset_service_takes_the_place_of_a_restart(run, tmp_path):
    scenario = reach(duration=2, episodes=3, clock="lockstep", policy_options={"reset": "/reach/reset"})
    assert [row["success"] for row in rows(run(node("resets"), scenario, "--workers", 1))] == ["1"] * 3
    assert (len(logged(tmp_path, "start")), len(logged(tmp_path, "reset"))) == (2, 2)  # one start shows what it reads
    assert "has no Trigger or Empty service /reach/reset" in run(node(), scenario, status=3, out="other")


@SLOW
@pytest.mark.parametrize(
    ("how", "keys", "words"),
    [
        ([], {"shifts": [shift("observation", "bias", "1 cm", "tool_position")]}, "never reads tool_position"),
        (["tool", "reliable"], {"shifts": [shift("observation", "bias", "1 cm", "tool_position")]}, "but as reliable"),
        (["tf"], {"shifts": [shift("latency", "fixed", "9 ms", "obs_delay")]}, "subscribes to /tf"),
        ([], {"defenses": ["action_low_pass"]}, "the node commands at 30 Hz"),
    ],
)
def test_what_its_first_start_shows_to_be_useless_is_refused(run, how, keys, words):
    assert words in run(node(*how), reach() | keys, status=2)


@SLOW
@pytest.mark.parametrize(("number", "workers"), [(signal.SIGINT, 2), (signal.SIGKILL, 1)])
def test_no_process_outlives_a_run_that_is_stopped(scenario_file, tmp_path, number, workers):
    scenario = scenario_file(**reach(duration=60, episodes=4, clock="lockstep"))
    with started("run", scenario, "--node", node("children"), "--workers", workers, cwd=tmp_path) as process:
        wait_for(lambda: len(logged(tmp_path, "start")) > workers)
        process.send_signal(number)
        assert process.wait(20) == (130 if number == signal.SIGINT else -number)
        wait_for(lambda: not left_running(tmp_path), timeout=0.1 if number == signal.SIGINT else 5)


@SLOW
def test_twenty_starts_of_twenty_succeed_with_every_core_loaded(run):
    hogs = [subprocess.Popen(["bash", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    try:
        out = run(REACH, reach(duration=0.5, episodes=20), "--workers", 1)
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()
    assert [row["steps"] for row in rows(out)] == ["30"] * 20


@SLOW
def test_a_node_on_a_timer_works_the_hand_in_a_scene_of_the_users(robustrl, tmp_path):
    changes = ["episodes=1", "task_options.duration=9s", "policy_options.state_rate=120"]
    command, scenario = f"{PYTHON} {SUPPORT / 'mug_node.py'}", ROOT / "examples" / "mug_on_shelf" / "scenario.yaml"
    done = robustrl("run", scenario, "--node", command, *(f"--set={each}" for each in changes), "--out", "out")
    assert done.returncode == 0, done.stderr
    assert [row["success"] for row in rows(tmp_path / "out")] == ["1", "1"]


@SLOW
def test_the_studies_take_a_node(robustrl, scenario_file, tmp_path):
    scenario = scenario_file(**reach(DELAY, duration=4, clock="lockstep", episodes=2))
    quick = ["--target", "0.5", "--confidence", "0.6", "--steps", 3]
    commands = {
        "margins": [scenario, *quick, "--axis", "action_delay=300ms"],
        "search": [scenario, *quick, "--axis", "action_delay=50ms", "--margins", "margins"],
        "compare": ["expert", "--on", scenario],
        "sweep": [scenario_file("suite.yaml", task="franka/reach", shifts=["attack"], episodes=1, clock="lockstep")],
    }
    done = robustrl("sweep", *commands["sweep"], "--node", REACH)
    assert done.returncode == 2 and "an attack needs the policy" in done.stderr
    commands["sweep"] += ["--set", f"shifts={json.dumps([DELAY])}"]
    for name, arguments in commands.items():
        done = robustrl(name, *arguments, "--node", REACH, "--out", name, timeout=600)
        assert done.returncode == 0, done.stderr
        assert f"node: {REACH}"[:200] in {row["policy"] for row in rows(tmp_path / name)}
        assert "do not repeat bit for bit" in (tmp_path / name / "report.html").read_text()
    assert json.loads((tmp_path / "margins" / "margins.json").read_text())["action_delay"]["holds"] >= 0.1
    before = rows(tmp_path / "margins")
    assert robustrl("margins", *commands["margins"], "--node", REACH, "--out", "margins").returncode == 0
    assert rows(tmp_path / "margins") == before
    assert "does not repeat" in robustrl("replay", "margins", "--row", 1).stderr


@SLOW
def test_a_program_on_unitrees_sdk_gets_a_paired_report(robustrl, tmp_path):
    if not (python := os.environ.get("UNITREE_SDK_PYTHON")):
        pytest.skip("needs unitree_sdk2_python, onnxruntime and PyYAML, in the Python that UNITREE_SDK_PYTHON names")
    changes = ["--set", "episodes=1", "--set", "task_options.duration=4s", "--set", "shifts.0.severity=140ms"]
    path = f"{Path(python).parent}:{os.environ['PATH']}"
    done = robustrl("run", EXAMPLES / "g1_sdk.yaml", "--trust-code", *changes, "--out", "out", PATH=path)
    assert done.returncode == 0, done.stderr
    assert [row["success"] for row in rows(tmp_path / "out")] == ["1", "0"]


ARM, LEGS = {"task": "franka/reach"}, {"task": "g1/walk"}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (ARM | {"shifts": [shift("observation", "adversarial", 0.1, attack="pgd")]}, "an attack needs the policy"),
        (ARM | {"shifts": [shift("action", "gauss", 0.1, "gripper")]}, "the hand takes goals"),
        (ARM | {"shifts": [shift("reward", "gauss", 0.1)]}, "no learner"),
        (ARM | {"shifts": [shift("latency", "substep", "2 ms")]}, "sets the control period"),
        (ARM | {"defenses": [{"name": "randomised_smoothing", "sigma": 0.1}]}, "a node runs once"),
        (ARM | {"plant": "real"}, "past every shift and the gate"),
        (LEGS | {"safety": {"gate": True}}, "there is no gate"),
        (ARM | {"task_options": {"max_lead": 0.1}}, "has no such limit"),
        (ARM | {"policy_options": {"domain": 0}}, "a real robot may listen on domain 0"),
        (ARM | {"policy_options": {"state_rate": 100}, "clock": "lockstep"}, "set `rate`"),
        (ARM | {"policy_options": {"statup": []}}, "policy_options.statup: unknown key"),
        ({"task": "gym:Pendulum-v1"}, "needs a robot with a stand-in"),
    ],
)
def test_what_cannot_act_on_a_node_is_refused_before_it_starts(scenario_file, tmp_path, keys, words):
    with pytest.raises(InputError, match=words):
        load_runner(str(scenario_file(**keys)), [f"policy={typed_node(f'touch {tmp_path}/ran')}"])
    assert not (tmp_path / "ran").exists()


@SLOW
@pytest.mark.parametrize(
    ("startup", "words"),
    [
        (["press strat"], "startup[0]: unknown button 'strat'"),
        (["press start"], "would fall from its hoist"),
        (["hoist auto"], "leave out `hoist auto`"),
        (["hoist down", "wait"], "startup[1]"),
    ],
)
def test_a_wrong_start_up_is_refused_before_the_node_starts(run, tmp_path, startup, words):
    assert words in run("touch ran", LEGS | {"policy_options": {"startup": startup}}, status=2)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("policy", [{"Node": "touch ran"}, "node: touch ran"])
def test_a_scenario_starts_no_command_without_trust(scenario_file, tmp_path, policy, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    plugins.trust(tmp_path)  # as naming a plug-in there does
    with pytest.raises(InputError, match="to run `touch ran`, pass --trust-code"):
        load_runner(str(scenario_file(**ARM, policy=policy)))
    assert not (tmp_path / "ran").exists()


def test_a_scenario_that_stored_results_hold_starts_no_command(tmp_path):
    with pytest.raises(InputError, match="--trust-code"):
        runner_of(ARM | {"policy": f"node: touch {tmp_path}/stored"})
    assert not (tmp_path / "stored").exists()


@given(st.integers(0, 101) | st.integers(215, 232), st.integers(0, 31))
def test_a_port_of_the_rtps_standard_gives_its_domain(domain, participant):
    base = 7400 + 250 * domain
    assert {domain_of_port(port) for port in (base, base + 10 + 2 * participant, base + 11 + 2 * participant)} == {
        domain
    }
    assert {domain_of_port(port) for port in (53, 8000, 8080, 40000 + participant)} == {None}
