"""All that the docs have shown is still there. The YAML files here are the record, and more is allowed."""

import inspect
import json
import os
import re
import runpy
import sys
from unittest import mock

import gymnasium
import numpy as np
import pytest
import yaml
from conftest import ROOT
from mcap.reader import make_reader
from released_programs import HERE, command, episodes, python
from rosbags.typesys import Stores, get_typestore

import robustrl_ros

COMMANDS, NAMES, SURFACE = (
    yaml.safe_load((HERE / f"{name}.yaml").read_text()) for name in ("commands", "names", "surface")
)
G1 = {"task": "g1/walk", "task_options": {"duration": 0.1}}
EVERY_NODE = G1 | {
    "policy": "g1_walk",
    "episodes": 1,
    "defenses": ["smoothing"],
    "shifts": [
        {"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": "20 ms"},
        {"channel": "observation", "mode": "adversarial", "attack": "blackbox", "queries": 2, "severity": 0.01},
        {"channel": "reward", "mode": "gauss", "severity": 0.1},
        {"channel": "cost", "mode": "gauss", "severity": 0.1},
    ],
}


def missing(recorded, found):
    return sorted(set(recorded) - set(found))


def words(text):
    return re.findall(r"[\w-]+", text)


def paths(document, above=""):
    """Of every value in it, as `key/key/index`."""
    if isinstance(document, dict | list):
        for key, part in document.items() if isinstance(document, dict) else enumerate(document):
            yield f"{above}{key}"
            yield from paths(part, f"{above}{key}/")


def assert_holds(folder, kind):
    for what, recorded in SURFACE["results"][kind].items():
        if what == "files":
            found = [path.name for path in folder.iterdir()]
        else:
            found = episodes(folder)[0] if what == "columns" else paths(json.loads((folder / what).read_text()))
        assert not missing(recorded, found), what


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_its_flags(name, tmp_path):
    said = command(tmp_path, name, "--help")
    options = "\n".join(re.findall(r"^[ │*]{1,6}(-.*?)(?:  |$)", said, re.MULTILINE))  # without their descriptions
    assert not missing(COMMANDS[name], words(said if name == "node" else options))


def test_the_operators_words(tmp_path):
    assert not missing(SURFACE["operator_words"], words(command(tmp_path, "operate", "--help")))


@pytest.mark.parametrize("kind", NAMES)
def test_list_gives_the_names_and_their_options(kind, tmp_path):
    lines = command(tmp_path, "list", kind, "--markdown").splitlines()
    headings, _, *cells = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    found = {}
    for row in (dict(zip(headings, own, strict=False)) for own in cells):
        if kind == "axes":
            found.setdefault(row["plant"], []).append(row["axis"])
        elif kind == "shifts":
            found |= {f"{channel} {row['mode']}": words(row["options"]) for channel in words(row["channel"])}
        else:
            found[row["name"]] = words(row.get("options", ""))
    assert not missing(NAMES[kind], found)
    if isinstance(NAMES[kind], dict):
        assert not {name: lost for name, own in NAMES[kind].items() if (lost := missing(own, found[name]))}


def test_the_exported_names_and_their_parameters():
    robustrl_ros.ShiftSpec.model_rebuild()  # pydantic gives it its signature on first use
    assert not missing([*SURFACE["python"], *SURFACE["classes"], *SURFACE["decorators"]], robustrl_ros.__all__)
    assert all(inspect.isclass(getattr(robustrl_ros, name)) for name in SURFACE["classes"])
    assert all(callable(getattr(robustrl_ros, name)) for name in SURFACE["decorators"])
    for name, (by_position, by_keyword) in SURFACE["python"].items():
        signature = inspect.signature(getattr(robustrl_ros, name))
        assert not missing(by_keyword, signature.parameters), name
        signature.bind(*by_position, **dict.fromkeys(by_keyword))


def test_provide_takes_a_package_by_name():
    from robustrl_ros.drivers.interfaces import provide

    with pytest.raises(robustrl_ros.InputError, match="unitree_hg"):
        provide("unitree_gh")


@pytest.mark.parametrize("name", SURFACE["gymnasium_ids"])
def test_a_gymnasium_id(name):
    with gymnasium.make(name) as env:
        interface = env.unwrapped.interface
        env.reset(seed=0)
        assert env.step(np.zeros(env.action_space.shape, env.action_space.dtype))[0] in env.observation_space
        assert "joint_position" in list(interface.observations)
        assert np.all(interface.actions["joint_target"].scale > 0)


def test_what_a_shifted_environment_tells():
    env = robustrl_ros.scenario("L1", "Unitree-G1", schedule="drift", duration="20 ms")
    env.reset()
    *_, truncated, info = env.step(np.zeros(env.action_space.shape, env.action_space.dtype))
    assert truncated
    assert not missing(["cost", "true_reward", "true_cost", "scores", "doses", "is_success"], info)
    assert list(env.left_out) == []


def test_evaluate_gives_its_report(tmp_path):
    (tmp_path / "script.py").write_text("""
from robustrl_ros import ShiftSpec, evaluate, make_shifted_env

heavy = ShiftSpec(channel="dynamics", mode="scale", param="mass", severity=1.4)
env = make_shifted_env("Hopper-v5", [heavy], max_steps=3)
report = evaluate("hopper_ppo", env, episodes=3, seeds=1, out="out")
assert report.interval[0] <= report.normalized_score <= report.interval[1]
assert len(report.quartiles) == 4 and report.paired_gain_over_base is None
""")
    result = python(tmp_path, "script.py")
    assert result.returncode == 0, result.stdout
    assert_holds(tmp_path / "out", "sweep")


def test_eval_and_evaluate_attacks_take_their_settings_and_write_the_same_results(tmp_path):
    command(
        tmp_path, "eval", "--env-id", "LunarLander-v3", "--algorithm", "dqn", "--attack", "random", "pgd",
        "--defense", "none", "smoothing", "--eps", 0, 0.05, "--seeds", 0, 1, "--episodes-per-seed", 1, "--max-steps", 3,
        "--norm", "l2", "--no-adaptive", "--channel", "observation", "--batch", 2, "--out", "command",
    )  # fmt: skip
    (tmp_path / "script.py").write_text("""
from robustrl_ros import evaluate_attacks

summary = evaluate_attacks(
    "lunar_dqn", env_id="LunarLander-v3", attack=["random", "pgd"], defense=["none", "smoothing"], eps=[0.05],
    seeds=[0, 1], episodes_per_seed=1, max_steps=3, attack_options={"norm": "l2", "adaptive": False}, task_options={},
    channel="observation", batch=2, out="python", overwrite=True,
)
summary["conditions"]["pgd_0.05+smoothing"]["change"]["mean_return"], summary["curves"][1]["metrics"]["normalised_area"]
""")
    result = python(tmp_path, "script.py")
    assert result.returncode == 0, result.stdout
    assert_holds(tmp_path / "command", "eval")
    assert episodes(tmp_path / "python") == episodes(tmp_path / "command")


def test_the_results_of_margins(scenario_file, tmp_path):
    scenario = scenario_file(task="g1/walk", task_options={"duration": 0.04}, policy="g1_walk")
    command(
        tmp_path, "margins", scenario, "--axis", "mass", "--steps", 2, "--target", 0.5, "--workers", 1, "--out", "out"
    )
    assert_holds(tmp_path / "out", "margins")


def test_the_results_and_the_topics_of_a_ros_run(robustrl, scenario_file, tmp_path):
    namespace = f"/released_{os.getpid()}"
    scenario = EVERY_NODE | {"defenses": ["smoothing", "outlier_clip"], "require": {"success_rate": ">= 0.9"}}
    result = robustrl(
        "run",
        scenario_file(**scenario),
        "--composed",
        "--namespace",
        namespace,
        "--out",
        "out",
    )
    assert result.returncode == 1, result.stderr  # one episode cannot show the rate
    assert_holds(tmp_path / "out", "run")
    with (tmp_path / "out" / "run.mcap").open("rb") as file:
        last = {
            channel.topic: (schema.name, message.data) for schema, channel, message in make_reader(file).iter_messages()
        }
    recorded = [(f"{namespace}/{topic}", kind) for kind, topics in SURFACE["topics"].items() for topic in topics]
    assert not missing(recorded, [(topic, kind) for topic, (kind, _) in last.items()])
    assert any(topic.endswith("/clock") and kind == "rosgraph_msgs/msg/Clock" for topic, (kind, _) in last.items())
    kind, data = last[f"{namespace}/sensors/frame"]
    frame = get_typestore(Stores.LATEST).deserialize_cdr(data, kind).status[0]
    assert frame.name == "frame"
    assert not missing(SURFACE["companion"], [pair.key for pair in frame.values])


def test_every_role_runs_as_a_node_by_itself(robustrl, scenario_file, tmp_path):
    parameters = [f"scenario:={scenario_file(**EVERY_NODE)}", "out:=out", "overwrite:=true", "set:=[seed=3]"]
    arguments = [word for parameter in parameters for word in ("-p", parameter)]
    result = robustrl("node", *SURFACE["roles"], "--ros-args", *arguments, "-r", f"__ns:=/roles_{os.getpid()}")
    assert result.returncode == 0, result.stderr
    assert [(row["condition"], row["seed"]) for row in episodes(tmp_path / "out")] == [
        ("nominal", "3"),
        ("shifted", "3"),
    ]


@pytest.mark.parametrize("role", SURFACE["roles"])
def test_ros2_run_has_an_executable_for_a_role(role, tmp_path):
    executable = ROOT / "scripts" / role
    assert os.access(executable, os.X_OK)
    result = python(tmp_path, executable, "no_such_role")  # refused before any node starts
    assert (result.returncode, role in result.stdout) == (2, True), result.stdout


def test_the_launch_arguments(monkeypatch):
    """`launch` has no wheel, so this watches what the file declares."""
    launch = mock.MagicMock()
    for package in ("launch", "launch_ros"):
        monkeypatch.setitem(sys.modules, package, launch)
        for name in ("actions", "event_handlers", "parameter_descriptions", "substitutions"):
            monkeypatch.setitem(sys.modules, f"{package}.{name}", getattr(launch, name))
    runpy.run_path(str(ROOT / "launch" / "scenario.launch.py"))["generate_launch_description"]()
    declared = {
        call.args[0]: call.kwargs.get("default_value") for call in launch.actions.DeclareLaunchArgument.mock_calls
    }
    assert not missing(SURFACE["launch_arguments"], declared)
    assert {name for name, default in declared.items() if default is None} <= {"scenario"}


def test_a_robot_file_of_ones_own(robustrl, scenario_file, tmp_path):
    """No driver is running, so `check` names the topic that it waited for, and rehearses the policy all the same."""
    scenario_file("arm.yaml", **SURFACE["robot_file"])
    (tmp_path / "own.py").write_text("def act(signals):\n    return signals['goal']\n")
    options = {"goal": [0.1, 1.1], "tolerance": 0.02, "duration": 0.4}
    scenario = scenario_file(task="robot:arm", task_options=options, plant="real", policy="own:act")
    result = robustrl("check", scenario, "--trust-code", "--wait", 0, ROBUSTRL_ROBOTS=tmp_path)
    assert (result.returncode, "/lab/joint_states" in result.stderr) == (2, True), result.stderr
    assert "the gate stopped none" in result.stdout


@pytest.mark.parametrize("name", SURFACE["hardware"])
def test_the_keys_under_hardware(name, tmp_path):
    keys = ["--set", f"hardware={json.dumps(SURFACE['hardware'][name])}", "--set", "task_options.duration=0.1"]
    command(tmp_path, "check", name, *keys)
    assert "no_such_key" in command(tmp_path, "check", name, *keys, "--set", "hardware.no_such_key=1", status=(2,))
