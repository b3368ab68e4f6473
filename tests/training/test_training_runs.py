"""`robustrl train` on the engine: its transitions, its folders, resuming and hardening."""

import base64
import json
import os
import pkgutil
import shutil
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import torch
import yaml
from conftest import ROBUSTRL, ROOT
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.policies import ActorCriticPolicy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import CUE, QUICK, collected, run_of, trained

from robustrl_ros import make_shifted_env
from robustrl_ros.cli.draft import draft
from robustrl_ros.core.documents import read_document
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.results import store
from robustrl_ros.runs.preparation import load_runner
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.studies.search import Search
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite
from robustrl_ros.training.checkpoint import load_checkpoint, save_checkpoint
from robustrl_ros.training.imitation.dagger import DaggerRecipe
from robustrl_ros.training.imitation.vla import VlaRecipe
from robustrl_ros.training.methods import METHODS, load_trainer
from robustrl_ros.training.offline.recipe import OfflineRecipe
from robustrl_ros.training.online.experience import Experience
from robustrl_ros.training.online.recipe import OnlineRecipe
from robustrl_ros.training.online.run import Collector, OnlineRun
from robustrl_ros.training.outputs import RECORD
from robustrl_ros.training.perceptron import read_perceptron
from robustrl_ros.training.run import TrainingRun
from robustrl_ros.training.trainer import Trainer

MASS = {"channel": "dynamics", "mode": "scale", "param": "mass", "severity": [0.8, 1.3]}
PENDULUM = CUE | {"task": "gym:InvertedPendulum-v5", "steps": 900, "checkpoints": 3, "batch": 8, "rollout": 160}
LENIENT = {"target": 0.5, "confidence": 0.6, "steps": 3}
CRAWL = {"task": "walk", "task_options": {"duration": 0.2}}
CRAWLER_CARD = {"observation": ["joint_position", "command"], "action": {"scale": 0.1}}


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    shutil.copy(ROOT / "tests" / "support" / "crawler.xml", folder)
    return folder


@given(st.lists(st.lists(st.integers(1, 6), min_size=3, max_size=3), min_size=1, max_size=3), st.integers(0, 99))
def test_advantages_are_stable_baselines_own_for_each_episode(lengths, seed):
    random, steps = np.random.default_rng(seed), []
    values = random.normal(size=(len(lengths), 3, 8))
    for batch, own in enumerate(map(np.array, lengths)):
        for time in range(own.max()):
            rows = np.flatnonzero(own > time)
            done = own[rows] == time + 1
            step = {"value": values[batch, rows, time], "next": values[batch, rows, time + 1], "id": 3 * batch + rows}
            steps.append(step | {"episode": rows, "done": done, "terminated": done & (rows > 0)})
    experience = Experience(steps, [])
    rewards = random.normal(size=len(experience))
    ours = experience.advantages(rewards, experience["value"], experience["next"], 0.9, 0.8)
    for rows in (experience["id"] == each for each in range(3 * len(lengths))):
        buffer = RolloutBuffer(int(rows.sum()), spaces.Discrete(2), spaces.Discrete(2), "cpu", 0.8, 0.9)
        buffer.rewards[:, 0], buffer.values[:, 0] = rewards[rows], experience["value"][rows]
        last = torch.tensor(experience["next"][rows][-1:])
        buffer.compute_returns_and_advantage(last, experience["terminated"][rows][-1:])
        np.testing.assert_allclose(ours[rows], buffer.advantages[:, 0], atol=1e-5)


def test_a_learner_meets_the_episodes_that_the_harness_tests_with():
    shifts = [
        MASS,
        {"channel": "latency", "mode": "fixed", "severity": ["0 ms", "12 ms"]},
        {"channel": "observation", "mode": "gauss", "severity": 0.01},
        {"channel": "action", "mode": "gauss", "severity": 0.1},
    ]
    collector = Collector(
        run_of("ppo", task="gym:Hopper-v5", batch=3, shifts=shifts).algorithm, np.random.default_rng(0)
    )
    first = collector.collect(1)
    seeds, rest = collector._loop.seeds, collector.collect(200)
    experience, env = Experience(first._steps + rest._steps, []), make_shifted_env("Hopper-v5", shifts)
    assert all(2**31 <= seed < 2**32 for seed in seeds)
    for episode, seed in enumerate(seeds):
        rows = np.flatnonzero(experience["episode"] == episode)
        seen, _ = env.reset(seed=seed)
        for row in rows[: experience["done"][rows].argmax() + 1]:
            np.testing.assert_array_equal(experience["observation"][row], seen.astype(np.float32))
            seen, reward, terminated, *_ = env.step(np.clip(experience["action"][row], -1, 1))
            assert (reward, terminated) == (experience["reward"][row], experience["terminated"][row])
        assert terminated and np.array_equal(experience["next_observation"][row], seen.astype(np.float32))


def test_a_card_that_starts_from_a_policy_acts_as_that_policy_did(tmp_path):
    keys = {"from": "g1_walk", "task_options": {"duration": 0.3}, "steps": 31, "warm_up": 30, "batch": 2}
    method = run_of("ppo", keys).algorithm
    method.warm_start(tmp_path, print)
    method.learn(collected(method, 30))
    method.save(tmp_path, {})
    runners = [
        load_runner("g1_walk", [f"policy={each}", "task_options.duration=0.3"]) for each in (tmp_path, "g1_walk")
    ]
    ours, theirs = (
        [step.command.signals["joint_target"] for step in runner.rollout(NOMINAL, [0])] for runner in runners
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    assert "unitree_rl_lab" in runners[0].plan.source.card.credit


def test_a_policy_with_no_weights_to_take_is_imitated_first(tmp_path):
    card = read_document(shipped("training")["franka_reach"]).data["card"]
    keys = {"from": "expert", "task": "franka/reach", "task_options": {"duration": 0.3}, "card": card, "hidden": [16]}
    method = trained(tmp_path, "ppo", keys, steps=40, batch=2, imitation={"rounds": 1, "episodes": 2, "updates": 20})
    first, last = (
        read_perceptron(folder / "policy.onnx").layers[0].weight for folder in (tmp_path / "start", tmp_path)
    )
    assert torch.equal(method.learner.first_actor[0].weight, first) and 0 < (last - first).abs().max() < 0.02


def test_a_level_is_randomised_as_far_as_it_applies():
    setup = run_of("dr_ppo", {"task": "gym:Hopper-v5", "level": "L3", "steps": 9}).setup
    assert len(setup.specs) == 18 and all(
        slot.stage.strength.low < slot.stage.strength.high for slot in setup.plan.shifts
    )


def test_only_a_perceptron_with_elus_gives_its_weights(shared):
    assert read_perceptron(shared / "policies/isaac_lab/exported/policy.onnx").widths[::4] == [480, 29]
    assert read_perceptron(shared / "policies/playground/g1_policy.onnx") is None


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "dr_sac", "shifts": [MASS], "hyperparameters": {"gradient_steps": 3, "buffer_size": 500}},
        {"method": "atla_sa"},
        {"method": "atla", "options": {"lstm": 8}, "hyperparameters": {"n_epochs": 2}},
        {"method": "rsc", "hyperparameters": {"gradient_steps": 3}},
        {"method": "spidr", "shifts": [MASS], "options": {"budget": 0.001}},
    ],
    ids=lambda keys: keys["method"],
)
def test_a_run_that_stops_midway_ends_as_one_that_did_not(keys, tmp_path):
    def stop(line):
        if json.loads((tmp_path / "training.json").read_text())["steps"]:
            raise KeyboardInterrupt

    whole = trained(tmp_path / "whole", base=PENDULUM, **keys)
    with pytest.raises(KeyboardInterrupt):
        run_of(base=PENDULUM, **keys).train(tmp_path, stop)
    resumed, lines = run_of(base=PENDULUM, **keys), []
    resumed.train(tmp_path, lines.append)
    assert 300 <= int(lines[0].removeprefix("resuming at step ")) < 900
    for ours, theirs in zip(resumed.algorithm.learners, whole.learners, strict=True):
        np.testing.assert_array_equal(*(each.model.policy.parameters_to_vector() for each in (ours, theirs)))


def test_checkpoints_cut_no_episode_short(tmp_path):
    lines = []
    run_of("ppo", steps=640, rollout=64, checkpoints=20).train(tmp_path, lines.append)
    assert [line.split()[0] for line in lines] == ["320", "640"] and all("return" in line for line in lines)


@pytest.mark.slow
def test_seeds_train_side_by_side_survive_a_kill_and_log(robustrl, scenario_file, tmp_path):
    recipe = scenario_file("recipe.yaml", **PENDULUM | {"method": "PPO", "steps": 6000, "seeds": [3, 4]})
    command = [ROBUSTRL, "train", recipe, "--out", "out", "--workers", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert any(line.split()[2].startswith(("4,", "5,")) for line in process.stdout)
        os.killpg(process.pid, signal.SIGKILL)
    result = robustrl(*command[1:-1], 1)
    assert "resuming at step" in result.stdout and "out/seed-*" in result.stdout, result.stderr
    for seed in (3, 4):
        folder = tmp_path / "out" / f"seed-{seed}"
        assert yaml.safe_load((folder / "card.yaml").read_text())["training_seed"] == seed
        log = EventAccumulator(str(folder / "logs")).Reload()
        assert log.Scalars("train/loss")[-1].step >= 6000 and log.Scalars("episode/return")[0].value > 1
    assert len({(tmp_path / "out" / f"seed-{seed}" / "vecnormalize.pkl").read_bytes() for seed in (3, 4)}) == 2


def test_a_folder_resumes_only_its_own_run(tmp_path, capsys):
    def train(out=tmp_path / "run", overwrite=False, **keys):
        Trainer(OnlineRun, OnlineRecipe.build(CUE | {"method": "ppo", "steps": 320} | keys)).train(
            out, print, overwrite
        )

    train()
    before = (tmp_path / "run" / "model.zip").read_bytes()
    train()
    assert "trained already" in capsys.readouterr().out
    with pytest.raises(InputError, match="steps: was 320, is now 640"):
        train(steps=640)
    with pytest.raises(InputError, match="not an empty folder"):
        train(tmp_path)
    with pytest.raises(InputError, match="holds the policy that this reads"):
        train(overwrite=True, **{"from": str(tmp_path / "run")})
    assert (tmp_path / "run" / "model.zip").read_bytes() == before
    (tmp_path / "run" / "notes.txt").write_text("mine")
    train(overwrite=True, steps=640)
    assert (tmp_path / "run" / "notes.txt").exists() and (tmp_path / "run" / "model.zip").read_bytes() != before


def test_a_training_checkpoint_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save_checkpoint(tmp_path / "state", {}, {"steps": Trap()})
    with pytest.raises(InputError, match="is not as training wrote it"):
        load_checkpoint(tmp_path / "state", {})
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"method": "dr_ppo"}, "shifts: there is nothing to randomise"),
        ({"method": "rarl"}, r"options\.force: this is required"),
        ({"method": "rarl", "options": {"force": 1}}, "no body to push"),
        ({"method": "ramu"}, "no budget of its own"),
        ({"method": "atla", "options": {"epsilom": 1}}, "choose from epsilon"),
        ({"method": "sac", "task": "gym:CartPole-v1", "hyperparameters": {}}, "SAC needs continuous actions"),
        ({"method": "sac", "hyperparameters": {"learning_starts": 10**6}}, "learning_starts: .* does not learn"),
        ({"method": "sac", "task": "g1/walk", "from": "g1_walk"}, "a card is trained by PPO"),
        ({"method": "optimal_attack"}, "name the policy to attack"),
        ({"policy": "hopper_ppo"}, "this is for attackers"),
        ({"from": "lunar_sac", "task": "gym:LunarLanderContinuous-v3"}, "from: lunar_sac was trained by sac"),
        ({"from": "hopper_ppo"}, "from: the policy takes observations"),
        ({"from": "expert", "task": "franka/reach"}, "give the `card`"),
        ({"task": "gym:FrozenLake-v1"}, "write `env:`"),
        ({"task": None}, "task: this is required"),
        ({"shifts": [MASS]}, r"shifts\[0\]"),
        ({"seeds": [1, 1]}, "a seed is given twice"),
        ({"against": ["somewhere"]}, "name the policy to start from"),
        ({"hyperparameters": QUICK | {"n_steps": 5}}, "unknown hyperparameter of ppo 'n_steps'"),
    ],
)
def test_a_bad_recipe_is_refused_before_anything_starts(keys, message):
    with pytest.raises(InputError, match=message):
        Trainer(OnlineRun, OnlineRecipe.build(CUE | {"method": "ppo"} | keys))


@pytest.mark.parametrize("name", shipped("training"))
def test_a_shipped_recipe_is_valid(name):
    data = read_document(shipped("training")[name]).data
    assert data["format"] == 1
    if data["method"] in ("dagger", "vla"):
        {"dagger": DaggerRecipe, "vla": VlaRecipe}[data["method"]].build(
            data | {"start": "franka_vla"} if name == "harden_vla" else data
        )
    elif name == "offline":
        OfflineRecipe.build(data)
    elif "env" in data:
        if name == "highway_dqn":
            pytest.importorskip("highway_env", reason="needs highway-env, from the tasks extra")
        load_trainer(data)
    else:
        starts = {"harden": "hopper_ppo", "harden_sac": "lunar_sac", "harden_g1": "g1_walk", "harden_go2": "go2_walk"}
        start = (starts | {"harden_track": "g1_squat"}).get(name)
        recipe = OnlineRecipe.build(data | ({"from": start} if start else {}))
        recipe.locate(shipped("training")[name].parent)
        assert Trainer(OnlineRun, recipe).notes == []


def found(out, study):
    with study.open(out):
        return study.run(Workers()).as_json()


@pytest.mark.slow
def test_hardening_trains_under_what_margins_and_search_found(tmp_path):
    path = tmp_path / "hop.yaml"
    path.write_text("{task: gym:Hopper-v5, task_options: {max_steps: 120}, policy: hopper_ppo}")
    axes = ["action_delay=96ms", "gear=0.1", "wind=0.1"]
    margins = found(tmp_path / "margins", Margins(load_runner(str(path)), axes, **LENIENT))["margins"]
    search = found(tmp_path / "search", Search(load_runner(str(path)), axes[:2], tmp_path / "margins", **LENIENT))
    against = [str(tmp_path / name) for name in ("margins", "search")]
    setup = run_of("ppo", {"from": "hopper_ppo", "against": against, "reach": 1, "steps": 9}).setup
    assert setup.plan.interface.steps == 120 and margins["wind_up"]["fails"] is None
    assert search["found"]["components"].keys() in [aim.keys() for aim in setup.weaknesses.aims]
    loop = setup.runner.loop(setup.plan.shifted, range(60), setup.weaknesses.severities(setup.plan, range(60)))
    loop.observe()
    loop.step({"action": np.zeros((60, 3))})
    gear, wind, delay = (x[:, 0] for x in loop.severities())
    assert 0.8 * margins["action_delay"]["fails"] < delay.max() <= 0.096 and 0.08 < wind.max() <= 0.1
    assert 0.1 <= gear.min() < margins["gear_down"]["fails"] + 0.15
    assert 0.2 < np.mean(gear > 0.999) < 0.8 and 0.2 < np.mean(delay == 0) < 0.8  # not all at once


@pytest.mark.slow
def test_hardening_a_card_against_delay_gives_it_memory_and_imitates_first(robustrl, tmp_path):
    runner = load_runner("g1_walk", ["task_options.duration=2s"])
    fails = found(tmp_path / "found", Margins(runner, ["action_delay=300ms"], **LENIENT))["margins"]["action_delay"][
        "fails"
    ]
    short = [
        "steps=200",
        "warm_up=0",
        "batch=2",
        "checkpoints=1",
        "reach=1",
        "imitation={rounds: 1, episodes: 2, updates: 5}",
    ]
    result = robustrl("train", "--from", "g1_walk", "--against", "found", *(f"--set={each}" for each in short))
    assert result.returncode == 0 and "round 1 of 1" in result.stdout, result.stderr
    source = load_runner("g1_walk", [f"policy={tmp_path / 'results' / 'g1_walk-hardened'}"]).plan.source
    assert source.card.observation[-1].history == round(fails / 0.02) + 4
    assert "against action_delay" in source.card.description


def test_the_repository_holds_under_30_mb_of_checkpoints():
    files = [file for folder in ("config", "benchmarks", "tests") for file in (ROOT / folder).rglob("*")]
    assert 1e6 < sum(f.stat().st_size for f in files if f.suffix in (".zip", ".onnx", ".safetensors", ".pkl")) < 30e6


def test_a_sweep_names_seeds_by_their_folder_and_warns_of_one_that_is_unfinished(tmp_path):
    for seed, status in enumerate(("done", "running")):
        trained(folder := tmp_path / f"seed-{seed}", "ppo", steps=320, seed=seed)
        store.write_json(folder / RECORD, store.read_json(folder / RECORD) | {"status": status})
    manifest = Sweep(Suite.build({"policies": f"{tmp_path}/seed-*"})).manifest.as_json()
    assert list(manifest["policies"]) == [tmp_path.name]
    assert manifest["notes"] == [f"warning: {tmp_path.name} counts {folder}, whose training is unfinished, at step 320"]


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "ppo", "steps": 20, "batch": 2},
        {"method": "ppo", "steps": 20, "batch": 2, "card": CRAWLER_CARD, "hidden": [8]},
        {"method": "dagger", "teacher": "../first", "card": CRAWLER_CARD, "rounds": 1, "episodes": 1, "updates": 2},
    ],
    ids=["bundle", "card", "dagger"],
)
def test_a_policy_for_the_users_own_robot_says_so_and_runs_after_its_project_is_moved(keys, project, tmp_path):
    (recipes := project / "recipes").mkdir()
    own = CRAWL | {"robot": "../crawler.xml"}
    if "teacher" in keys:
        load_trainer(own | {"method": "ppo", "steps": 20, "batch": 2}, recipes).train(project / "first", print)
    load_trainer(own | keys, recipes).train(project / "runs" / "crawl", print)
    (project / "walk.yaml").write_text(yaml.safe_dump(CRAWL | {"policy": "runs/crawl"}))
    runner = load_runner(str((moved := project.rename(tmp_path / "moved")) / "walk.yaml"))
    assert runner.plan.robot.file == moved / "crawler.xml" and runner.episodes(NOMINAL, [0])[0]["steps"] == 10
    follower = load_trainer({"method": "ppo", "steps": 9, "scenario": "walk.yaml"}, moved).recipe
    assert OnlineRun(follower, 0).setup.plan.robot.file == moved / "crawler.xml"


def test_an_unfinished_run_resumes_after_a_move_but_not_with_a_changed_robot(project, tmp_path):
    def train(folder, report):
        recipe = CRAWL | {"method": "ppo", "robot": "crawler.yaml", "steps": 40, "batch": 2, "rollout": 20}
        load_trainer(recipe, folder).train(folder / "run", report)

    def stop(line):
        raise KeyboardInterrupt

    draft(project / "crawler.xml", out=project / "crawler.yaml")
    with pytest.raises(KeyboardInterrupt):
        train(project, stop)
    moved, lines = project.rename(tmp_path / "moved"), []
    for file, change, message in [
        (moved / "crawler.yaml", lambda text: text.replace("kp: ", "kp: 1"), r"robot\.joints\.\w+\.kp: was"),
        (moved / "crawler.xml", lambda text: text + "\n", r"robot\.files\.crawler\.xml: was"),
    ]:
        file.write_text(change(before := file.read_text()))
        with pytest.raises(InputError, match=message):
            train(moved, print)
        file.write_text(before)
    train(moved, lines.append)
    assert lines[0].startswith("resuming at step")


def test_a_zip_that_was_trained_with_a_penalty_is_plain_stable_baselines3(tmp_path):
    trained(tmp_path, "atla_sa", steps=320, hyperparameters=QUICK | {"ent_coef": 0.02}, decay_learning_rate=True)
    model = PPO.load(tmp_path / "model.zip")
    assert type(model.policy) is ActorCriticPolicy and type(model.rollout_buffer) is RolloutBuffer
    assert (model.ent_coef, model.num_timesteps) == (0.02, 320)
    entries = json.loads(zipfile.ZipFile(tmp_path / "model.zip").read("data")).values()
    pickles = [base64.b64decode(x[":serialized:"]) for x in entries if isinstance(x, dict) and ":serialized:" in x]
    assert pickles and not any(b"robustrl_ros" in each for each in pickles)


def test_the_methods_are_listed_without_torch_and_each_names_its_code():
    code = """
import sys
from robustrl_ros.training.methods import InputError, load_trainer
for method in ("pop", "dagger", "vla"):
    try:
        load_trainer({"method": method})
    except InputError as error:
        print(error)
sys.exit("torch" in sys.modules)"""
    listed = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert "choose from ppo" in listed and listed.count("this is required") == 2
    for method in METHODS.values():
        assert issubclass(pkgutil.resolve_name(f"robustrl_ros.training.{method.trainer}"), TrainingRun)
