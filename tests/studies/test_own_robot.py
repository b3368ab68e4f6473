"""Every study takes a robot of the user's own: from `robot:`, or from the policy's card."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from conftest import SUPPORT
from runs import rows, runner_of, shift
from studies import completed, ran, swept

from robustrl_ros import InputError, evaluate_attacks
from robustrl_ros.bags.calibration import Draft, unshifted_plan
from robustrl_ros.core.documents import yaml_text
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.results.summary import Failure
from robustrl_ros.robots.drafting import draft_robot
from robustrl_ros.studies.compare.study import PolicyComparison, compare_folders, comparison_suite
from robustrl_ros.studies.execution import cluster
from robustrl_ros.studies.execution.cases import Case
from robustrl_ros.studies.execution.jobs import Job
from robustrl_ros.studies.policy_under_test import PolicyUnderTest
from robustrl_ros.studies.preflight import Preflight, PreflightSettings
from robustrl_ros.studies.replay import Replay
from robustrl_ros.studies.search import Search
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import load_suite

SHORT = {"task": "walk", "task_options": {"duration": 0.1}, "episodes": 1}
DELAY = shift("latency", "fixed", "20 ms", "action_delay")


def write_card(folder, robot, name="card.yaml"):
    """It holds a pose."""
    ports = [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [None, 8]) for n in "xy"]
    weights = [onnx.numpy_helper.from_array(np.zeros((8, 8), np.float32), "w")]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])], "hold", ports[:1], ports[1:], weights
    )
    onnx.save(
        onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)]),
        folder / "hold.onnx",
    )
    card = {"robot": robot, "model": "hold.onnx", "rate": 50, "default_pose": 0, "kp": 20, "kd": 0.5}
    (folder / name).write_text(yaml.safe_dump(card | {"observation": ["joint_position"], "action": {"scale": 1}}))
    return str(folder / name)


@pytest.fixture
def card(tmp_path):
    """Beside it are its robot, and a heavier one with the same joints."""
    (folder := tmp_path / "mine").mkdir()
    shutil.copy(SUPPORT / "crawler.xml", folder)
    text = (folder / "crawler.xml").read_text()
    (folder / "heavy.xml").write_text(text.replace("</mujoco>", '<option gravity="0 0 -15"/></mujoco>'))
    return write_card(folder, "crawler.xml")


def replayed(out):
    return (
        Replay.of(out, read_manifest(out), len(rows(out))).run()["trajectory_hash"] == rows(out)[-1]["trajectory_hash"]
    )


def robots(out):
    return [Path(subject.scenario["robot"]).name for subject in read_manifest(out).stored_subjects]


def test_a_suite_and_its_entries_name_robots_relative_to_it(card, scenario_file, tmp_path):
    policies = {"a": "mine/card.yaml", "b": {"checkpoints": "mine/card.yaml", "robot": "mine/crawler.xml"}}
    suite = scenario_file("suite.yaml", **SHORT, robot="mine/heavy.xml", policies=policies, shifts=[DELAY])
    completed(Sweep(load_suite(str(suite))), out := tmp_path / "out")
    assert robots(out) == ["heavy.xml", "crawler.xml"] and replayed(out)
    assert len({row["trajectory_hash"] for row in rows(out) if not row["shift"]}) == 2
    with pytest.raises(InputError, match=r"policies\.b\.robot: there is no file"):
        Sweep(load_suite(str(suite), ["policies.b.robot=missing.xml"]))
    with pytest.raises(InputError, match="a runs on another task"):
        Sweep(load_suite(str(suite), ["policies.b.base=a"]))


def test_a_plain_task_takes_the_cards_robot(card, tmp_path):
    ran(SHORT | {"policy": card}, tmp_path / "run")
    swept(SHORT | {"policies": card}, tmp_path / "sweep")
    for out in (tmp_path / "run", tmp_path / "sweep"):
        assert robots(out) == ["crawler.xml"] and replayed(out)
    ran(SHORT | {"policy": card, "robot": str(tmp_path / "mine/heavy.xml")}, tmp_path / "heavy")
    with pytest.raises(InputError, match='task: was "crawler/walk", is now "heavy/walk"'):
        compare_folders(tmp_path / "run", tmp_path / "heavy", None)


@pytest.mark.parametrize("robot", [None, "heavy.xml"])
def test_eval_preflight_and_compare_take_a_robot_or_the_cards(robot, card, scenario_file, tmp_path):
    path, settings = robot and str(tmp_path / "mine" / robot), {"seeds": 0, "episodes_per_seed": 1, "max_steps": 3}
    evaluate_attacks(card, robot=path, attack="random", eps=0.1, out=tmp_path / "eval", **settings)
    assert robots(tmp_path / "eval") == [robot or "crawler.xml"] and replayed(tmp_path / "eval")
    preflight = Preflight(PreflightSettings.build({"policy": card, "robot": path}))
    assert {subject.plan.robot.file.name for subject in preflight.subjects} == {robot or "crawler.xml"}
    scenario = scenario_file(**SHORT, **({"robot": path} if robot else {}), policy=card, level="L1")
    other = write_card(tmp_path / "mine", "crawler.xml", "other.yaml")
    completed(PolicyComparison(comparison_suite(str(scenario), [], [card, other]), None), tmp_path / "compare")
    assert robots(tmp_path / "compare") == [robot or "crawler.xml"] * 2


def test_the_scenarios_that_search_and_calibrate_write_keep_the_robot(card, scenario_file, tmp_path):
    scenario = SHORT | {"policy": card, "robot": str(tmp_path / "mine/heavy.xml")}
    search = Search(runner_of(scenario), ["action_delay=20ms"])
    with search.open(tmp_path / "search") as out:
        search.cell("found", (0,)).cases[0] = search.base
        search._save(Failure(mildness=1, components={}, condition="found", seed=0, episodes=1, failures=1))
    drafted = Draft(unshifted_plan(scenario_file(**scenario), []), []).scenario("")
    assert load_scenario(out / "failure.yaml").robot == drafted["robot"] == scenario["robot"]


@pytest.mark.parametrize("named", ["beside it", "by its absolute path", "by its name"])
def test_a_cluster_is_sent_the_cards_robot(named, card, tmp_path, monkeypatch):
    folder = tmp_path / "mine"
    (folder / "legs.yaml").write_text(
        yaml_text(draft_robot(folder / "crawler.xml")[0] | {"model": str(folder / "crawler.xml")})
    )
    monkeypatch.setenv("ROBUSTRL_ROBOTS", str(folder))
    write_card(
        folder,
        {"beside it": "legs.yaml", "by its absolute path": str(folder / "legs.yaml"), "by its name": "legs"}[named],
    )
    subject = PolicyUnderTest.load(SHORT | {"policy": card, "robot": str(folder / "heavy.xml")})
    parcel, expected = cluster._pack(subject), Job(Case(subject), [0]).run()
    shutil.rmtree(folder)
    assert Job(Case(cluster._unpack(subject, parcel)), [0]).run() == expected
