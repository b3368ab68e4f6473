"""The bundled VLA, the attacks on its pixels, and training one."""

import contextlib
import io
import json
import shutil

import imageio.v2 as imageio
import numpy as np
import pytest
import yaml
from PIL import Image
from runs import rows, runner_of, shift
from vlas import gl, pick  # noqa: F401 - a fixture

from robustrl_ros.cli.train import train
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.training.imitation.demonstrations import Recorder
from robustrl_ros.training.imitation.lerobot_dataset import Dataset, DatasetLayout
from robustrl_ros.training.imitation.vla_examples import examples_of
from robustrl_ros.training.methods import load_trainer

pytest.importorskip("transformers")
pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.usefixtures("gl")
CAMERAS = {"scene": (32, 32)}


@pytest.fixture(scope="module")
def runner():
    return runner_of(pick("franka_vla", duration=4.2))


def under(runner, *shifts):
    return runner.variant(shifts=[ShiftSpec.build(each) for each in shifts])


@pytest.mark.parametrize("name", ["franka_vla", "franka_vla_augmented", "franka_vla_robust"])
def test_a_bundle_is_small_and_holds_no_encoder(name):
    files = [path for path in shipped("policies")[name].rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) < 10e6
    assert {path.stem for path in files} == {"card", "head", "adapter_config", "adapter_model"}


def test_it_takes_whichever_cube_it_is_told_to_and_none_when_blind(runner):
    assert runner.plan.source.reads(runner.plan.interface) == {
        "scene",
        "wrist",
        "instruction",
        "joint_position",
        "gripper_width",
    }
    other = runner_of(pick("franka_vla", duration=4.2, options={"target": 1}))
    other.policy = runner.policy
    assert [row["success"] for own in (runner, other) for row in own.episodes(NOMINAL, [1, 2])] == [1] * 4
    assert not any(
        row["success"]
        for row in under(runner, shift("image", "brightness", 0)).episodes(
            under(runner, shift("image", "brightness", 0)).plan.shifted, [1, 2]
        )
    )


@pytest.mark.slow
def test_it_lifts_the_cube_through_the_graph(robustrl, tmp_path):
    short = [f"--set={each}" for each in ("episodes=1", "require={}", "task_options.duration=4.2", "timeout=60")]
    done = robustrl("run", "franka_vla", *short, "--composed", "--out", "out", timeout=600)
    assert done.returncode == 0, done.stderr
    (row,) = rows(tmp_path / "out")
    assert (row["success"], float(row["held"])) == ("1", 0)


def test_gradients_move_its_chunk_further_than_noise_of_the_same_budget(runner):
    def first_step(*shifts):
        attacked = under(runner, *shifts)
        step = next(iter(batch := attacked.rollout(attacked.plan.conditions[-1], [1])))
        change = np.abs(step.disrupted.signals["scene"] - step.sensors.signals["scene"].astype(int))
        return batch.agent.state["chunk"], change

    clean = first_step()[0]
    for mode, severity, attacks in (("adversarial", "8/255", ("fgsm", "pgd")), ("patch", 0.1, ("pgd",))):
        chance = np.linalg.norm(first_step(shift("image", mode, severity, attack="random"))[0] - clean)
        for attack in attacks:
            chunk, change = first_step(shift("image", mode, severity, attack=attack))
            assert np.linalg.norm(chunk - clean) > 1.5 * chance, (mode, attack)
            assert change.max() == 8 if mode == "adversarial" else 0.08 < change.any(axis=3).mean() <= 0.1


@pytest.fixture(scope="module")
def shown():
    kept = Recorder({}, [], 10, 10, CAMERAS).record(3, 0, print)
    assert len(kept) == 3
    return kept


def test_the_place_that_is_learned_is_where_the_hand_closed(shown):
    examples = examples_of(shown, 10, 5)
    closed = examples.grasp[examples.reaching]
    assert np.abs(closed[:, 2] - 0.02).max() < 0.01 and np.abs(closed[:, 7] - 0.04).max() < 0.003
    assert not examples.imitated[:, 0].all() and not examples.reaching.all()


def write_dataset(root, shown, version, video):
    """As LeRobot lays one out, with the hand's width in metres."""
    key, new, start = "observation.images.scene", version == "v3.0", 0
    frames, tables, episodes = [[own.pictures[step][0] for step in sorted(own.pictures)] for own in shown], [], []
    for number, own in enumerate(shown):
        count = len(own.joints)
        columns = {
            "observation.state": np.column_stack([own.joints, own.width]).tolist(), "frame_index": range(count),
            "action": np.column_stack([own.targets, own.gripper]).tolist(), "task_index": [number] * count,
            "episode_index": [number] * count,
        }  # fmt: skip
        files = [io.BytesIO() for _ in range(count * (not video))]
        for frame, file in zip(frames[number], files, strict=False):
            Image.fromarray(frame).save(file, "PNG")
        tables.append(
            pa.table(columns | ({key: [{"bytes": f.getvalue(), "path": ""} for f in files]} if files else {}))
        )
        places = {f"{part}/{name}_index": 0 for part in ("data", f"videos/{key}") for name in ("chunk", "file")}
        episodes.append({"episode_index": number, f"videos/{key}/from_timestamp": start / 10, **places})
        start += count
    name = "chunk-{chunk_index:03d}/file-{file_index:03d}" if new else "chunk-{episode_chunk:03d}/{episode_index:06d}"
    features = {"observation.state": {"dtype": "float32", "shape": [8]}, "action": {"dtype": "float32", "shape": [8]}}
    features[key] = {"dtype": "video" if video else "image", "shape": [32, 32, 3]}
    info = {"codebase_version": version, "fps": 10, "chunks_size": 1000, "features": features}
    info |= {"data_path": f"data/{name}.parquet", "video_path": f"videos/{{video_key}}/{name}.mp4"}
    for folder in ("meta/episodes/chunk-000", "data/chunk-000", f"videos/{key}/chunk-000"):
        (root / folder).mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    tasks = [{"task_index": number, "task": own.instruction} for number, own in enumerate(shown)]
    if new:
        indexed = [{"task_index": task["task_index"], "__index_level_0__": task["task"]} for task in tasks]
        pq.write_table(pa.Table.from_pylist(indexed), root / "meta/tasks.parquet")
        pq.write_table(pa.Table.from_pylist(episodes), root / "meta/episodes/chunk-000/file-000.parquet")
    for file, lines in () if new else (("tasks", tasks), ("episodes", episodes)):
        (root / f"meta/{file}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    parts = [(pa.concat_tables(tables), np.concatenate(frames))] if new else zip(tables, frames, strict=True)
    for number, (table, own) in enumerate(parts):
        stem = "file-000" if new else f"{number:06d}"
        pq.write_table(table, root / f"data/chunk-000/{stem}.parquet")
        if video:
            imageio.mimwrite(
                root / f"videos/{key}/chunk-000/{stem}.mp4", own, fps=10, quality=10, pixelformat="yuv444p"
            )
    return root


@pytest.mark.parametrize(("version", "video"), [("v2.1", False), ("v2.1", True), ("v3.0", True)])
def test_a_lerobot_dataset_reads_back_as_it_was_shown(shown, tmp_path, version, video):
    layout = DatasetLayout.build({"hand": {"open": 0.08, "closed": 0}})
    read = Dataset(write_dataset(tmp_path, shown, version, video), layout, CAMERAS).read(5, 2.5, 100)
    for ours, theirs in zip(read, shown, strict=True):
        assert ours.instruction == theirs.instruction
        np.testing.assert_allclose(ours.joints, theirs.joints[::2])
        np.testing.assert_allclose(ours.width, np.minimum(theirs.width[::2], 0.08))
        np.testing.assert_allclose(ours.targets, theirs.targets[1::2])
        misses = {step: np.abs(x - ours.pictures[10][0].astype(int)).mean() for step, (x,) in theirs.pictures.items()}
        assert min(misses, key=misses.get) == 20 and misses[20] < 2


def test_training_on_a_dataset_gives_cards_that_run_before_and_after_lora(shown, tmp_path):
    recipe = {
        "method": "vla", "cameras": {"scene": {"size": 28}}, "blocks": 1, "augment": {"blur": [0, 1]},
        "dataset": {"hand": {"open": 0.08, "closed": 0}}, "updates": {"actor": 3, "locators": 3, "lora": 3},
    }  # fmt: skip
    path, data = tmp_path / "recipe.yaml", write_dataset(tmp_path / "data", shown, "v3.0", False)
    for wrong, message in (
        ({"dataset": {}}, "the hand is wider when it is told to close"),
        ({"cameras": {"side": {}}}, "unknown image 'observation.images.side'; choose from observation.images.scene"),
        ({"dataset": {"action": {"space": "tool", "kind": "delta"}}}, "it has 8 values"),
        ({"start": "franka_vla"}, "its blocks is 3, and this recipe's is 1"),
        ({"rate": 30}, "lower the recipe's `rate`"),
        ({"augment": {"late": 1}}, "unknown image shift 'late'"),
        ({"vision": "./gone"}, "there is no folder"),
    ):
        path.write_text(yaml.safe_dump(recipe | wrong))
        with pytest.raises(InputError, match=message):
            train(str(path), dataset=data, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    path.write_text(yaml.safe_dump(recipe))
    train(str(path), dataset=data, out=tmp_path / "out")
    path.write_text(yaml.safe_dump(recipe | {"start": "out"}))
    train(str(path), dataset=data, out=tmp_path / "on")
    runners = [runner_of(pick(str(tmp_path / folder), duration=0.2)) for folder in ("out/before_lora", "out", "on")]
    assert len({own.episodes(NOMINAL, [0])[0]["trajectory_hash"] for own in runners}) == 3
    assert [len(own.plan.source.files()) for own in runners] == [2, 4, 4]


@pytest.mark.slow
def test_training_that_stops_in_each_stage_ends_as_one_that_did_not(shown, tmp_path):
    recipe = {
        "method": "vla", "cameras": {"scene": {"size": 28}}, "blocks": 1, "augment": {"blur": [0, 1]},
        "dataset": {"path": "data", "hand": {"open": 0.08, "closed": 0}},
        "updates": {"actor": 3, "locators": 3, "lora": 3},
    }  # fmt: skip

    def train_until(out, stop=None, **changes):
        def report(line):
            lines.append(line)
            if stop and stop in line:
                raise KeyboardInterrupt

        lines = []
        with pytest.raises(KeyboardInterrupt) if stop else contextlib.nullcontext():
            load_trainer(recipe | changes, tmp_path).train(tmp_path / out, report)
        return lines

    write_dataset(tmp_path / "data", shown, "v3.0", False)
    train_until("whole")
    stops = ("of the actor", "of the locators", "of the lora", "after LoRA", None)
    resumed = [line for stop in stops for line in train_until("broken", stop) if "resuming" in line]
    assert resumed == [f"resuming at step {step}" for step in (2, 5, 8, 9)]
    for name in ("head.safetensors", "adapter/adapter_model.safetensors", "before_lora/head.safetensors", "card.yaml"):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes(), name
    shutil.move(tmp_path / "data", tmp_path / "moved")
    assert train_until("broken", dataset=recipe["dataset"] | {"path": "moved"}) == ["This has been trained already."]
    write_dataset(tmp_path / "data", shown[::-1], "v3.0", False)
    with pytest.raises(InputError, match="demonstrations: was"):
        train_until("broken")


@pytest.mark.slow
def test_training_on_the_expert_records_the_same_demonstrations_again_to_resume(tmp_path):
    def stop(line):
        if "of the locators" in line:
            raise KeyboardInterrupt

    recipe = {"method": "vla", "cameras": {"scene": {"size": 28}}, "blocks": 1, "episodes": 3}
    recipe |= {"updates": {"actor": 2, "locators": 2, "lora": 1}}
    with pytest.raises(KeyboardInterrupt):
        load_trainer(recipe).train(tmp_path / "broken", stop)
    for out in ("broken", "whole"):
        load_trainer(recipe).train(tmp_path / out, print)
    assert len({(tmp_path / out / "head.safetensors").read_bytes() for out in ("broken", "whole")}) == 1
