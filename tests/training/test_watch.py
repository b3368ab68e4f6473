"""`robustrl watch`."""

import json
import shutil
import time

import legged_runs
import numpy as np
import onnxruntime
import pytest
import torch
from browser import readable
from runs import started, wait_for
from studies import read
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import shipped
from robustrl_ros.policies.loading import describe_policy
from robustrl_ros.training.watching import checkpoints, rsl_rl
from robustrl_ros.training.watching.checkpoints import Settling, checkpoints_in, copy

SHORT = ["--axis", "action_delay=320ms", "--steps", 4, "--target", 0.5, "--set", "task_options.duration=2"]


def bundled(name):
    path = shipped("policies")[name]
    return path if path.is_dir() else path.parent


def steps_tested(out):
    return sorted(each["step"] for each in read(out).get("checkpoints", ())) if (out / "summary.json").exists() else []


def test_it_names_the_most_robust_on_fresh_seeds_and_not_the_last(robustrl, tmp_path):
    for step, name in ((100, "g1_walk_robust"), (200, "g1_walk")):
        shutil.copytree(bundled(name), tmp_path / "run" / f"checkpoint-{step}")
    command = ["watch", "run", *SHORT, "--idle", 0, "--out", "out"]
    assert "the most robust is step 100" in robustrl(*command, "--quick").stdout
    out, best = tmp_path / "out", read(tmp_path / "out")["standings"][0]
    assert best["sha256"] == read(out)["checkpoints"][0]["sha256"] and best["policy"].startswith(str(out))
    seeds = [
        read(out / each["folder"], "manifest")["definition"]["seed"] for each in (best, read(out)["checkpoints"][0])
    ]
    assert seeds == [1, 0]
    scalars = EventAccumulator(str(out)).Reload().Scalars("no_failure_to/action_delay")
    margins = {each["step"]: each["margins"]["action_delay"]["holds"] for each in read(out)["checkpoints"]}
    assert [(each.step, each.value) for each in scalars] == [
        (step, pytest.approx(margins[step])) for step in (100, 200)
    ]
    assert readable(out)["plots"] == 2
    assert "was begun with other settings (quick)" in robustrl(*command).stderr


@pytest.mark.slow
def test_it_follows_a_real_training_and_resumes_after_kill_9(robustrl, tmp_path):
    recipe = ["--set", "steps=60000", "--set", "checkpoints=5", "--set", "env=CartPole-v1", "--set", "good_enough=null"]
    out, words = tmp_path / "out", ["watch", "run", "--quick", "--steps", 4, "--target", 0.5, "--out", "out"]
    words += ["--axis", "action_delay", "--set", "task_options.max_steps=60", "--set", "task_options.success_return=60"]
    with (
        started(*words, cwd=tmp_path) as first,
        started("train", "lunar_ppo", *recipe, "--out", "run", cwd=tmp_path) as training,
    ):
        early = wait_for(lambda: first.poll() is not None or steps_tested(out))
        assert first.poll() is None, first.stderr.read()
        assert training.poll() is None
        first.kill()
        first.wait()
        before = {file: file.stat().st_mtime_ns for file in out.glob("margins/*/margins.json")}
        result = robustrl(*words, timeout=600)
    assert result.returncode == 0 and "was not tested" not in result.stderr, result.stderr
    tested = steps_tested(out)
    assert len(tested) >= 3 and set(early) < set(tested) and tested[-1] == read(tmp_path / "run", "training")["steps"]
    assert before and before == {file: file.stat().st_mtime_ns for file in before}
    (last,) = out.glob(f"checkpoints/step-{tested[-1]}-*/model.zip")
    assert last.read_bytes() == (tmp_path / "run" / "model.zip").read_bytes()


@pytest.fixture
def quickly(monkeypatch):
    monkeypatch.setattr(checkpoints, "STILL", 0.05)


def settled(settling):
    found = settling.new()
    time.sleep(0.06)
    return found + settling.new()


def test_a_file_that_is_being_written_is_not_read(quickly, tmp_path):
    shutil.copytree(bundled("g1_walk"), run := tmp_path / "run")
    whole, settling = (network := run / "policy.onnx").read_bytes(), Settling(run)
    for size in range(0, len(whole), len(whole) // 5):
        network.write_bytes(whole[:size])
        time.sleep(0.06)
        assert settling.new() == []
    network.write_bytes(whole)
    (checkpoint,) = settled(settling)
    assert settled(settling) == []
    assert (copy(checkpoint, tmp_path / "a") / "policy.onnx").read_bytes() == whole
    network.write_bytes(whole)
    assert copy(checkpoint, tmp_path / "b") is None


def test_a_checkpoint_whose_writer_stalled_is_tested_once_it_is_whole(tmp_path):
    shutil.copytree(bundled("g1_walk"), run := tmp_path / "run" / "step_7")
    whole = (run / "policy.onnx").read_bytes()
    (run / "policy.onnx").write_bytes(whole[: len(whole) // 2])
    with started("watch", "run", *SHORT, "--quick", "--out", "out", cwd=tmp_path) as watching:
        assert any("was not tested" in line for line in watching.stderr)
        (run / "policy.onnx").write_bytes(whole)
        assert wait_for(lambda: steps_tested(tmp_path / "out")) == [7]
        watching.terminate()
        assert watching.wait(60) == 130


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing", "--idle", 0], "never came to exist"),
        (["run", "--on", "nowhere"], "nowhere"),
        (["run", "--axis", "fog"], "fog"),
    ],
)
def test_bad_settings_end_it_at_once(words, message, robustrl, tmp_path):
    shutil.copytree(bundled("g1_walk"), tmp_path / "run")
    result = robustrl("watch", *words, timeout=60)
    assert result.returncode == 2 and message in result.stderr and "Traceback" not in result.stderr


def test_a_numbered_zip_waits_for_its_statistics_too(tmp_path):
    for name in (
        "rl_model_500_steps.zip",
        "rl_model_vecnormalize_500_steps.pkl",
        "rl_model_900_steps.zip",
        "best_model.zip",
    ):
        (tmp_path / name).touch()
    assert {each.step: len(each.stamp) for each in checkpoints_in(tmp_path)} == {500: 2, 900: 1}


def test_numbered_exports_are_checkpoints_and_runs_named_by_their_time_are_not(tmp_path):
    for name in ("checkpoint-200", "2026-05-01_09-30-00"):
        legged_runs.write(tmp_path / name, legged_runs.unitree_rl_lab())
    (checkpoint,) = checkpoints_in(tmp_path)
    assert checkpoint.step == 200 and describe_policy(str(copy(checkpoint, tmp_path / "copy"))).robot == "g1"


def rsl_rl_run(folder, saved, **policy):
    files = legged_runs.unitree_rl_lab()
    files["agent.yaml"]["policy"] |= {"actor_obs_normalization": True} | policy
    shutil.rmtree(legged_runs.write(folder, files) / "exported")
    torch.save(saved | {"iter": 50, "infos": None}, folder / "model_50.pt")
    return folder / "model_50.pt"


def named(prefix, weights):
    return {f"{prefix}.{key}": value for key, value in weights.items()}


@pytest.mark.parametrize("release", [2, 3, 6])
def test_rsl_rls_weights_become_the_export_that_it_would_make(release, tmp_path):
    torch.manual_seed(0)
    actor = torch.nn.Sequential(torch.nn.Linear(legged_runs.INPUTS, 8), torch.nn.ELU(), torch.nn.Linear(8, 29))
    spread = {"_mean": torch.randn(1, legged_runs.INPUTS), "_std": torch.rand(1, legged_runs.INPUTS)}
    both = named("actor", actor.state_dict()) | named("critic", actor.state_dict()) | {"std": torch.ones(29)}
    saved = {
        2: {"model_state_dict": both, "obs_norm_state_dict": spread},
        3: {"model_state_dict": both | named("actor_obs_normalizer", spread)},
        6: {"actor_state_dict": named("mlp", actor.state_dict()) | named("obs_normalizer", spread)},
    }[release]
    rsl_rl_run(tmp_path / "run", saved)
    (checkpoint,) = checkpoints_in(tmp_path / "run")
    made, x = copy(checkpoint, tmp_path / "copy"), torch.randn(4, legged_runs.INPUTS)
    (ours,) = onnxruntime.InferenceSession(made / "exported/policy.onnx").run(None, {"observation": x.numpy()})
    np.testing.assert_allclose(
        ours, actor((x - spread["_mean"]) / (spread["_std"] + 0.01)).detach(), rtol=1e-3, atol=1e-4
    )
    assert checkpoint.step == 50 and describe_policy(str(made)).robot == "g1"


class Hostile:
    def __reduce__(self):
        return json.loads, ("{}",)


@pytest.mark.parametrize(
    ("saved", "policy", "message"),
    [
        ({"model_state_dict": {"memory_a.rnn.weight_ih_l0": torch.ones(1)}}, {}, "no plain perceptron"),
        ({"model_state_dict": {}}, {"state_dependent_std": True}, "state_dependent_std"),
        ({"model_state_dict": {}}, {"activation": "mish"}, "mish"),
        ({"model_state_dict": Hostile()}, {}, "is not only rsl_rl's weights"),
    ],
)
def test_another_kind_of_actor_is_refused(saved, policy, message, tmp_path):
    with pytest.raises(InputError, match=message):
        rsl_rl.export(rsl_rl_run(tmp_path / "run", saved, **policy), tmp_path / "copy")
