"""π0 and π0.5 on transformers' own classes, at a tiny size and with random weights; and the LeRobot back end."""

import json
import string
import sys
import types

import numpy as np
import pytest
import torch
from runs import episodes, rows, runner_of, shift
from vlas import card, gl, pick  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.vla.conventions import Request

transformers, peft = pytest.importorskip("transformers"), pytest.importorskip("peft")

LOW, HIGH = np.linspace(-0.03, -0.01, 8), np.linspace(0.02, 0.05, 8)
STATISTICS = {
    "PI0": {"state_mean": [0.1] * 8, "state_std": [2.0] * 8, "actions_mean": [*LOW], "actions_std": [*HIGH]},
    "PI05": {"state_q01": [-3.0] * 8, "state_q99": [3.0] * 8, "actions_q01": [*LOW], "actions_q99": [*HIGH]},
}
IMAGES = {"base": {"camera": "scene", "size": 28}, "wrist": {"camera": "wrist", "size": 28}}


def tokenizer():
    from tokenizers import Tokenizer, models

    letters = {token: index for index, token in enumerate(["<pad>", "<bos>", "<unk>", "<image>", *string.printable])}
    special = {"pad_token": "<pad>", "bos_token": "<bos>", "unk_token": "<unk>"}
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer(models.BPE(letters, [], unk_token="<unk>")), **special
    )


def make(kind, folder):
    """Saves a model, its processor and a LoRA adapter, and returns the adapted model and the processor."""
    size = {"hidden_size": 16, "num_hidden_layers": 1, "intermediate_size": 32, "num_attention_heads": 2}
    gemma = {"model_type": "gemma", "num_key_value_heads": 1, "head_dim": 8, "vocab_size": 128, **size}
    vision = {"model_type": "siglip_vision_model", "image_size": 28, "patch_size": 14, "vision_use_head": False, **size}
    vlm = {"model_type": "paligemma", "text_config": gemma, "vision_config": vision, "projection_dim": 16}
    vlm |= {"image_token_id": 3, "image_token_index": 3}
    config = getattr(transformers, f"{kind}Config")(
        vlm_config=vlm, dit_config=gemma, chunk_size=4, num_inference_steps=2
    )
    torch.manual_seed(0)
    model = getattr(transformers, f"{kind}ForConditionalGeneration")(config).eval()
    for weights in model.parameters():  # as they start, some gates are shut, and no input would matter
        torch.nn.init.normal_(weights, std=0.3)
    model.save_pretrained(folder / "model")
    pixels = transformers.SiglipImageProcessorPil(size={"height": 28, "width": 28})
    pixels.image_seq_length = 4
    processor = getattr(transformers, f"{kind}Processor")(pixels, tokenizer(), chunk_size=4, **STATISTICS[kind])
    processor.save_pretrained(folder / "model")
    lora = peft.LoraConfig(r=2, target_modules=["q_proj", "v_proj", "action_out_proj"], init_lora_weights=False)
    adapted = peft.get_peft_model(model, lora).eval()
    adapted.save_pretrained(folder / "lora")
    return adapted, processor


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in STATISTICS}
    return {kind: (folder, *make(kind, folder)) for kind, folder in folders.items()}


def pi0_card(folder, images=IMAGES, **backend):
    return card(folder, backend={"name": "pi0", "model": "model", **backend}, images=images)


def request():
    random = np.random.default_rng(0)
    images = {key: random.integers(256, size=(2, 28, 28, 3), dtype=np.uint8) for key in IMAGES}
    return Request(images, {"state": random.normal(size=(2, 8)).astype(np.float32)}, ["lift it", "get the red"], [5, 6])


@pytest.mark.parametrize("kind", STATISTICS)
def test_a_chunk_is_the_adapted_models_own_in_the_datasets_units(made, kind):
    (folder, adapted, processor), asked = made[kind], request()
    chunk = runner_of(pick(pi0_card(folder, adapter="lora"))).policy.planner.plan(asked)
    images = [list(pair) for pair in zip(*asked.images.values(), strict=True)]
    inputs = processor(images=images, text=asked.prompts, state=asked.state["state"])
    noise = torch.tensor(np.array([np.random.default_rng(seed).standard_normal((4, 32)) for seed in asked.seeds]))
    expected = adapted.sample_actions(**inputs, noise=noise.float())[..., :8]
    np.testing.assert_allclose(processor.normalize(torch.tensor(chunk).float(), "actions"), expected, atol=2e-3)
    plain = runner_of(pick(pi0_card(folder))).policy.planner.plan(asked)
    assert np.abs(plain - chunk).max() > 1e-3
    halved = runner_of(pick(pi0_card(folder, adapter="lora", dtype="bfloat16"))).policy.planner.plan(asked)
    assert np.abs(halved - chunk).mean() < np.abs(plain - chunk).mean() / 3


def test_openpis_statistics_take_the_place_of_the_processors(made):
    folder, padding = made["PI0"][0], [0.0] * 24
    stats = {"state": {"mean": [0.1] * 8, "std": [2.0] * 8}, "actions": {"mean": [*(LOW + 1)], "std": [*HIGH]}}
    stats = {what: {key: values + padding for key, values in own.items()} for what, own in stats.items()}
    (folder / "stats.json").write_text(json.dumps({"norm_stats": stats}))
    chunks = [
        runner_of(pick(pi0_card(folder, **own))).policy.planner.plan(request())
        for own in ({}, {"norm_stats": "stats.json"})
    ]
    np.testing.assert_allclose(chunks[1], chunks[0] + 1, atol=1e-5)


def test_what_does_not_fit_the_model_is_named(made, tmp_path):
    folder, other = made["PI05"][0], tmp_path / "other"
    peft.get_peft_model(
        torch.nn.Sequential(torch.nn.Linear(2, 2)), peft.LoraConfig(target_modules=["0"])
    ).save_pretrained(other)
    for keys, message in (
        ({"images": {"base": "scene"}}, "reads 28 px squares; give base that `size`"),
        ({"model": str(tmp_path)}, "cannot load the model .*Check that the folder holds"),
        ({"adapter": str(tmp_path)}, "has no adapter_model.safetensors"),
        ({"adapter": str(other)}, "cannot load the model .*other"),
        ({"device": "cuda:99"}, "cannot use cuda:99 .*choose auto or cpu"),
    ):
        with pytest.raises(InputError, match=message):
            _ = runner_of(pick(pi0_card(folder, **keys))).policy
    narrow = pick(pi0_card(folder), policy_options={"state": {"state": "joint_position"}})
    with pytest.raises(InputError, match="its state have 8 values, and the card has 7"):
        _ = runner_of(narrow).policy


@pytest.mark.slow
def test_pi05_with_an_adapter_runs_through_the_graph_under_attack(gl, made, robustrl, scenario_file, tmp_path):  # noqa: F811
    attack = shift("image", "adversarial", "8/255", attack="fgsm")
    scenario = pick(pi0_card(made["PI05"][0], adapter="lora"), attack, options={"image_size": "48x36"}, episodes=1)
    settings = ["-p", f"scenario:={scenario_file(**scenario, timeout=120)}", "-p", "out:=out", "-r", "__ns:=/pi05"]
    done = robustrl("node", "simulator", "sensor_disruptor", "policy", "recorder", "--ros-args", *settings)
    assert done.returncode == 0, done.stderr
    nominal, attacked = rows(tmp_path / "out")
    assert attacked["trajectory_hash"] == episodes(scenario)[0]["trajectory_hash"] != nominal["trajectory_hash"]
    assert float(attacked["dose_image_adversarial"]) == pytest.approx(8 / 255) and float(nominal["chunks"]) == 3


def test_a_lerobot_policy_is_called_between_its_own_processors(tmp_path, monkeypatch):
    """LeRobot needs another torch than the tests', so a module stands in. test_vla_lerobot has the real one."""
    (tmp_path / "model").mkdir()
    images, seen = {"observation.images.top": {"camera": "scene", "size": [32, 24]}}, []
    path = card(tmp_path, backend={"name": "lerobot", "model": "model"}, images=images)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: sys.modules.get(name))
    with pytest.raises(InputError, match="pip install lerobot"):
        _ = runner_of(pick(path)).policy
    thing = types.SimpleNamespace
    features = {"observation.images.top": thing(shape=(3, 24, 32)), "state": thing(shape=(8,))}
    config = thing(type="act", n_obs_steps=1, input_features=features)
    policy = thing(reset=seen.clear, predict_action_chunk=lambda batch: seen.append(batch) or torch.ones(1, 5, 8))
    policy.eval = lambda: policy
    factory = thing(
        get_policy_class=lambda kind: thing(from_pretrained=lambda name, config: policy),
        make_pre_post_processors=lambda *_, **__: (lambda batch: batch | {"normalised": True}, lambda x: 3 * x),
    )
    configs = thing(PreTrainedConfig=thing(from_pretrained=lambda name: config))
    for name, module in {"": thing(), ".configs.policies": configs, ".policies.factory": factory}.items():
        monkeypatch.setitem(sys.modules, f"lerobot{name}", module)
    frames, state = {"observation.images.top": np.full((1, 24, 32, 3), 51, np.uint8)}, {"state": np.ones((1, 8), "f4")}
    assert (
        runner_of(pick(path)).policy.planner.plan(Request(frames, state, ["go"], [0])) == np.full((1, 5, 8), 3)
    ).all()
    (batch,) = seen
    assert (batch["task"], batch["normalised"]) == ("go", True)
    torch.testing.assert_close(batch["observation.images.top"], torch.full((1, 3, 24, 32), 0.2))
    features["state"].shape = (6,)
    with pytest.raises(InputError, match=r"gives state as \(8,\)"):
        _ = runner_of(pick(path)).policy
