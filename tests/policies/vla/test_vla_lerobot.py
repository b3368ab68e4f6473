"""Against LeRobot itself: a policy that it saved, and a dataset that it wrote."""

import numpy as np
import pytest
import torch
from runs import rows, runner_of
from vlas import card, gl, pick  # noqa: F401 - a fixture

from robustrl_ros.policies.vla.conventions import Request
from robustrl_ros.training.imitation.demonstrations import Recorder
from robustrl_ros.training.imitation.lerobot_dataset import Dataset, DatasetLayout

pytest.importorskip(
    "lerobot", reason="needs lerobot[dataset], whose torchvision does not run on the CPU build of torch"
)
pytestmark = pytest.mark.usefixtures("gl")
IMAGE, STATE = "observation.images.scene", "observation.state"


def test_a_policy_gives_the_actions_of_lerobot_s_own_loop(robustrl, scenario_file, tmp_path):
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.factory import get_policy_class, make_policy_config, make_pre_post_processors
    from lerobot.policies.utils import prepare_observation_for_inference

    torch.manual_seed(0)
    inputs = {IMAGE: PolicyFeature(FeatureType.VISUAL, (3, 48, 64)), STATE: PolicyFeature(FeatureType.STATE, (8,))}
    config = make_policy_config(
        "act", input_features=inputs, output_features={"action": PolicyFeature(FeatureType.ACTION, (8,))},
        chunk_size=5, n_action_steps=5, dim_model=32, dim_feedforward=32, n_heads=2, n_encoder_layers=1,
        use_vae=False, pretrained_backbone_weights=None, device="cpu",
    )  # fmt: skip
    statistics = {
        key: {"mean": torch.full(shape, mean), "std": torch.full(shape, deviation)}
        for key, shape, mean, deviation in (
            (IMAGE, (3, 1, 1), 0.4, 0.2),
            (STATE, (8,), 1.0, 3.0),
            ("action", (8,), 0.01, 0.02),
        )
    }
    policy = get_policy_class("act")(config).eval()
    before, after = make_pre_post_processors(config, dataset_stats=statistics)
    for part in (policy, before, after):
        part.save_pretrained(tmp_path / "model")
    keys = {"images": {IMAGE: {"camera": "scene", "size": [64, 48]}}, "state": {STATE: ["joint_position", "gripper"]}}
    path = card(tmp_path, backend={"name": "lerobot", "model": "model"}, **keys)

    random = np.random.default_rng(0)
    image, state = random.integers(256, size=(48, 64, 3), dtype=np.uint8), random.normal(size=8).astype("f4")
    batch = before(prepare_observation_for_inference({IMAGE: image, STATE: state}, torch.device("cpu"), "go"))
    theirs = torch.cat([after(policy.select_action(batch)) for _ in range(5)])
    ours = runner_of(pick(path)).policy.planner.plan(Request({IMAGE: image[None]}, {STATE: state[None]}, ["go"], [0]))
    np.testing.assert_allclose(ours[0], theirs.numpy(), atol=1e-6)

    done = robustrl("run", scenario_file(**pick(path, episodes=1, timeout=120)), "--composed", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert float(rows(tmp_path / "out")[0]["chunks"]) == 3


@pytest.mark.parametrize("kind", ["video", "image"])
def test_a_dataset_reads_back_as_it_was_shown(tmp_path, kind):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    cameras, eight = {"scene": (96, 64)}, {"dtype": "float32", "shape": (8,), "names": None}
    shown = Recorder({}, [], 10, 10, cameras).record(3, 0, print)
    picture = {"dtype": kind, "shape": (64, 96, 3), "names": ["height", "width", "channels"]}
    written = LeRobotDataset.create("test/pick", 10, {STATE: eight, "action": eight, IMAGE: picture}, tmp_path / "data")
    for own in shown:
        state, action = np.column_stack([own.joints, own.width]), np.column_stack([own.targets, own.gripper])
        for step, (image,) in own.pictures.items():
            values = {STATE: state[step].astype("f4"), "action": action[step].astype("f4"), IMAGE: image}
            written.add_frame(values | {"task": own.instruction})
        written.save_episode()
    written.finalize()
    layout = DatasetLayout.build({"hand": {"open": 0.08, "closed": 0}})
    read = Dataset(tmp_path / "data", layout, cameras).read(10, 2.5, 100)
    assert len(read) == 3
    for ours, theirs in zip(read, shown, strict=True):
        assert ours.instruction == theirs.instruction
        np.testing.assert_allclose(ours.joints, theirs.joints, atol=1e-6)
        np.testing.assert_allclose(ours.targets, theirs.targets, atol=1e-6)
        misses = {step: np.abs(x - ours.pictures[20][0].astype(int)).mean() for step, (x,) in theirs.pictures.items()}
        assert min(misses, key=misses.get) == 20
