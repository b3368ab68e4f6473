"""Cameras and instructions, and the shifts and defenses on them."""

import gc
import json
import os
import re
import subprocess

import numpy as np
import pytest
from conftest import ROBUSTRL, SUPPORT
from hypothesis import given
from hypothesis import strategies as st
from runs import by_episode, runner_of, series, shift, steps
from scipy import ndimage
from vlas import card, gl, pick  # noqa: F401 - a fixture

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import INSTRUCTION, Interface, camera_signal
from robustrl_ros.core.stage import Setup
from robustrl_ros.defenses.base import DefenseSpec, bind_defenses
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.runs.policy_views import SEEN_CHANNELS
from robustrl_ros.shifts.base import SHIFTS
from robustrl_ros.shifts.binding import bind_shifts
from robustrl_ros.shifts.spec import ShiftSpec
from robustrl_ros.tasks.wordings import COLOURS, WORDINGS

MODES = [(channel, mode) for channel in SEEN_CHANNELS for mode in SHIFTS[channel]]
INTERFACE = Interface({"scene": camera_signal(64, 48), "instruction": INSTRUCTION}, {}, 10**8, 1, 100)
SETUP = Setup(INTERFACE, frozenset(INTERFACE.observations), list)
IMAGE = ndimage.zoom(np.random.default_rng(0).integers(60, 196, (12, 16, 3)), (4, 4, 1), order=0).astype(np.uint8)
WORDS = "pick up the red cube from the table"


def usual(channel, mode):
    chance = {"attack": "random"} if mode in ("adversarial", "patch") else {}
    return shift(channel, mode, SHIFTS[channel][mode].test_severity, **chance)


def through(slots, images=(IMAGE,), seed=0):
    """What the stages hand on at each step, and their readings by kind."""
    chain, frames = Chain(slots, INTERFACE, [seed], waits=True), []
    for step, image in enumerate(images):
        now = np.array([step * INTERFACE.period])
        frame = Frame({"scene": image[None], "instruction": np.array([WORDS])}, now, now)
        frames.append({name: x[0] for name, x in chain.lockstep(frame, step, now).signals.items()})
    return frames, {column.partition("_")[0]: x[0] for column, x in chain.readings().items()}


def shifted(channel, mode, severity, images=(IMAGE,), seed=0, **options):
    spec = ShiftSpec.build(shift(channel, mode, severity, **options))
    return through(bind_shifts([spec], SETUP, 1).shifts, images, seed)


@pytest.fixture(scope="module")
def base(gl, tmp_path_factory):  # noqa: F811
    runner = runner_of(pick(card(tmp_path_factory.mktemp("card")), duration=0.5))
    return runner, runner.episodes(NOMINAL, [1])[0]["trajectory_hash"]


@pytest.mark.parametrize(("channel", "mode"), MODES)
def test_every_shift_keeps_the_contract_and_keeps_its_name_from_the_prompt(base, channel, mode):
    runner, nominal = base[0].variant(shifts=[ShiftSpec.build(usual(channel, mode))]), base[1]
    condition, (bound,), asked = runner.plan.conditions[-1], runner.plan.shifts, runner.policy.planner.requests
    asked.clear()
    first = runner.episodes(condition, [1])[0]
    assert first["trajectory_hash"] != nominal and first[f"dose_{bound.label}"] != bound.stage.neutral
    assert channel != "image" or first[f"pixel_change_{bound.label}"] > 0
    (prompt,) = {request.prompts[0] for request in asked}
    assert runner.episodes(condition, [2, 1])[1] == first
    assert runner.episodes(NOMINAL, [1])[0]["trajectory_hash"] == nominal
    assert (prompt == asked[-1].prompts[0]) == (channel != "language")
    assert not re.search(rf"{mode}|{channel}|shift|\d", prompt.replace("coloured", ""))
    neutral = {bound.label: bound.stage.read_severity(bound.stage.neutral)}
    assert runner.rollout(condition, [1], neutral).finish()[0]["trajectory_hash"] == nominal


@pytest.mark.parametrize("channel", SEEN_CHANNELS)
def test_a_shift_that_the_policy_cannot_notice_is_refused(channel):
    blind = pick("expert", usual(channel, next(iter(SHIFTS[channel]))), options={"cameras": "scene"})
    with pytest.raises(InputError, match="the policy reads no"):
        runner_of(blind)


def test_blur_is_gaussian_and_motion_blur_has_its_length():
    blurred = shifted("image", "blur", "2 px")[0][0]["scene"]
    assert np.abs(blurred - ndimage.gaussian_filter(IMAGE.astype(float), (2, 2, 0), mode="nearest")).mean() < 1.5
    dot = np.zeros_like(IMAGE)
    dot[24, 32] = 255
    smear = np.argwhere(shifted("image", "motion_blur", 12, [dot])[0][0]["scene"][..., 0])
    assert np.linalg.norm(np.ptp(smear, axis=0)) == pytest.approx(12, abs=1.5)


def test_a_dose_is_what_was_delivered():
    (frame,), readings = shifted("image", "brightness", 3)
    assert readings["dose"] == pytest.approx(frame["scene"].mean() / IMAGE.mean()) and readings["dose"] < 2.5
    (frame,), readings = shifted("image", "noise", "5 %")
    assert (frame["scene"] - IMAGE.astype(float)).std() / 255 == pytest.approx(0.05, rel=0.03)
    assert readings["dose"] == readings["pixel"] == pytest.approx(0.05, rel=0.03)
    (frame,), readings = shifted("image", "occlusion", 0.3)
    assert readings["dose"] == (frame["scene"] == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert shifted("image", "contrast", 0.5)[1]["dose"] == pytest.approx(0.5, abs=0.01)
    assert np.abs(shifted("image", "color", "120 deg")[0][0]["scene"] - np.roll(IMAGE, 1, 2).astype(int)).max() <= 1


def test_late_and_frozen_frames_are_earlier_ones():
    counted = [np.full_like(IMAGE, step) for step in range(40)]
    frames, readings = shifted("image", "late", "250 ms", counted)
    assert [frame["scene"].max() for frame in frames] == [0, 0, 0, *range(37)]
    assert readings["dose"] == pytest.approx(0.3)
    frames, readings = shifted("image", "frozen", 0.5, counted, duration=3)
    repeats = np.diff([int(frame["scene"].max()) for frame in frames]) == 0
    assert 0 < readings["dose"] == repeats.mean() < 1


@given(st.integers(0, 1000), st.sampled_from([0.25, 0.5, 1.0]))
def test_words_change_as_often_as_the_dose_says(seed, share):
    (frame,), readings = shifted("language", "misspell", share, seed=seed)
    changed = sum(a != b for a, b in zip(WORDS.split(), frame["instruction"].split(), strict=True))
    assert readings["dose"] == changed / 7 == pytest.approx(share, abs=1 / 7)
    reworded = shifted("language", "reword", 1, seed=seed)[0][0]["instruction"]
    assert " red " in reworded and not re.search("pick up|cube|table", reworded)


def test_the_image_defenses():
    def defended(name, image, **options):
        return through(bind_defenses([DefenseSpec(name=name, **options)], SETUP), [image])[0][0]["scene"]

    noisy = shifted("image", "noise", 0.05)[0][0]["scene"]
    for size in (3, 5):
        expected = ndimage.median_filter(noisy, (size, size, 1), mode="nearest")
        np.testing.assert_array_equal(defended("median_filter", noisy, size=size), expected)
    assert set(np.unique(defended("bit_depth", noisy, bits=2))) <= {0, 85, 170, 255}
    assert defended("exposure", IMAGE // 8).mean() == pytest.approx(127.5, abs=1)
    grain = shifted("image", "noise", 0.02, [np.full_like(IMAGE, 128)])[0][0]["scene"]
    assert defended("jpeg", grain, quality=30).std() < grain.std() / 2


def test_the_scene_camera_shows_the_named_cube_where_its_camera_info_says(gl):  # noqa: F811
    from robustrl_ros.nodes.camera_info import pinhole_info

    runner = runner_of(pick("expert", options={"objects": 3, "cameras": "scene"}))
    signals, k = runner.plant.reset(range(4), {}), pinhole_info("scene", runner.plan.interface.observations["scene"]).k
    camera = runner.plant.physics.layout.model.camera("scene")
    from scipy.spatial.transform import Rotation

    for image, words, position in zip(*(signals[n] for n in ("scene", "instruction", "object_position")), strict=True):
        x, y, z = Rotation.from_quat(np.roll(camera.quat, -1)).inv().apply(position - camera.pos)
        pixel = image[round(k[5] + k[4] * y / z), round(k[2] - k[0] * x / z)]
        nearest = max(COLOURS, key=lambda name: pixel @ np.array(COLOURS[name]) / np.linalg.norm(COLOURS[name]))
        assert nearest in words


def test_another_target_leaves_the_scene_as_it_was(gl):  # noqa: F811
    options = {"objects": 3, "cameras": ["scene", "wrist"], "image_size": "48x32", "camera_rate": "20 Hz"}
    first, other = (steps(pick("expert", duration=0.1, options=options | {"target": n})) for n in (0, 2))
    a, b = first[0].sensors.signals, other[0].sensors.signals
    assert a["scene"].shape == (1, 32, 48, 3) and (a["scene"] == b["scene"]).all()
    assert a["instruction"] != b["instruction"] and np.linalg.norm(a["object_position"] - b["object_position"]) > 0.1
    assert np.diff(series(first, "sensors", "wrist"), axis=0).any(axis=(1, 2, 3, 4)).tolist() == [0, 0, 1, 0, 0]


def test_each_unseen_wording_has_a_word_that_no_demonstration_has():
    trained = set(re.findall(r"\w+", " ".join(WORDINGS["training"]).lower()))
    assert all(set(re.findall(r"\w+", wording.lower())) - trained for wording in WORDINGS["unseen"])


def test_without_gl_a_camera_is_refused_before_the_run(scenario_file, tmp_path):
    seeing = scenario_file(**pick("expert", duration=0.1, options={"cameras": "scene"}))
    broken = os.environ | {"MUJOCO_GL": "disable"}
    command = [ROBUSTRL, "run", seeing, "--engine", "inprocess", "--out", tmp_path / "out"]
    refused = subprocess.run(command, env=broken, capture_output=True, text=True)
    assert (refused.returncode, "Install libegl1" in refused.stderr) == (2, True) and not (tmp_path / "out").exists()


def test_an_image_of_the_wrong_size_or_encoding_is_refused_on_the_wire():
    from rclpy.serialization import deserialize_message, serialize_message

    from robustrl_ros.nodes import codec, wire

    frame = Frame({"scene": IMAGE[None]}, np.array([0]), np.array([0]))
    parts = dict(codec.Encoder(INTERFACE.observations, 1).encode(frame, wire.Tick(0, "", 0, 0, 0, 0, 0), {}))
    message = deserialize_message(parts["image/scene"], wire.message_type("image/scene"))

    def read(message):
        decoder = codec.Decoder(INTERFACE.observations, 1)
        decoder.add("frame", parts["frame"])
        return decoder.add("image/scene", serialize_message(message))[0].signals

    np.testing.assert_array_equal(read(message)["scene"][0], IMAGE)
    message.encoding = "bgr8"
    with pytest.raises(RunError, match=r"came as 64×48 bgr8. Publish it as 64×48 rgb8"):
        read(message)
    message.encoding, message.width, message.height = "rgb8", 48, 64
    with pytest.raises(RunError, match="came as 48×64 rgb8"):
        read(message)


def test_the_graph_agrees_with_the_in_process_engine_and_shows_its_frames(gl, robustrl, scenario_file, tmp_path):  # noqa: F811
    from mcap.reader import make_reader

    specs = [usual(channel, mode) for channel, mode in MODES if mode != "empty"]
    scenario = pick(card(tmp_path), *specs, episodes=1, defenses=["median_filter", "exposure"], timeout=60)
    path = scenario_file(**scenario, plugins="vlas", policy_options={"chunks": {"latency": "100 ms"}})
    done = robustrl("run", path, "--composed", "--out", "ros", PYTHONPATH=SUPPORT)
    assert done.returncode == 0, done.stderr
    runner = runner_of(scenario | {"policy_options": {"chunks": {"latency": 0.1}}})
    for condition in runner.plan.conditions:
        row, ours = by_episode(tmp_path / "ros")[condition.name, "0"], runner.episodes(condition, [0])[0]
        assert {key: row[key] for key in ours} == {key: str(value) for key, value in ours.items()}
    frames = json.loads((tmp_path / "ros" / "frames.json").read_text())["conditions"]
    assert frames["nominal"]["images"] != frames["shifted"]["images"]
    assert (tmp_path / "ros" / "report.html").read_text().count("data:image/png") == 4
    with (tmp_path / "ros" / "run.mcap").open("rb") as file:
        types = {c.topic.split("/", 2)[-1]: s.name for s, c, _ in make_reader(file).iter_messages()}
    assert types["sensors/image/wrist"] == types["disrupted/image/scene"] == "sensor_msgs/msg/Image"
    assert types["sensors/image/wrist/camera_info"] == "sensor_msgs/msg/CameraInfo"


def test_retention_has_an_interval_at_its_ends_and_orders_only_what_it_can():
    from robustrl_ros.metrics.episodes import Episodes
    from robustrl_ros.studies.sweep.retention import _order, retention

    def rate(count):
        return Episodes(row=np.arange(40.0), training_seed=np.zeros(40), success=1.0 * (np.arange(40) < count))

    kept = {name: retention(rate(count), rate(40)) for name, count in (("a", 40), ("b", 38), ("c", 0), ("d", 20))}
    assert (
        [own["mean"] for own in kept.values()] == [1, 0.95, 0, 0.5] and kept["a"]["low"] < 1 and kept["c"]["high"] > 0
    )
    order = _order({"a": 0.9, "b": 0.8, "c": 0.7, "d": 0.6}, kept)
    assert (order["reversed"], order["undecided"], len(order["same"])) == ([["c", "d"]], [["a", "b"]], 4)
    assert retention(rate(0), rate(0)) is None


def test_a_sweep_shows_a_frame_at_each_severity_and_the_published_figures(gl, tmp_path):  # noqa: F811
    from robustrl_ros.report.publishing import publish
    from robustrl_ros.studies.execution.workers import Workers
    from robustrl_ros.studies.sweep.study import Sweep
    from robustrl_ros.studies.sweep.suite import Suite

    blur = {"name": "blur", "channel": "image", "mode": "blur", "severities": [1, 3]}
    suite = {"task": "franka/pick", "task_options": {"duration": 0.2}, "policies": [card(tmp_path)], "shifts": [blur]}
    suite |= {"episodes": 1, "score_range": [0, 1], "published": {"name": "theirs", "retention": {"blur": 0.33}}}
    with (sweep := Sweep(Suite.build(suite))).open(tmp_path / "out") as out:
        page = publish(out, sweep.manifest, sweep.run(Workers()))
    frames = json.loads((out / "frames.json").read_text())["conditions"]
    assert list(frames) == ["nominal", "blur 1 px", "blur 3 px"]
    assert all(frame["images"]["wrist"] in (out / "report.html").read_text() for frame in frames.values())
    assert len({frame["images"]["scene"] for frame in frames.values()}) == 3
    assert page.blocks[0].rows == [["blur", "1 px", "", "n/a"], ["blur", "3 px", "0.33", "n/a"]]
    with pytest.raises(InputError, match="measured times do not"):
        Sweep(Suite.build(suite | {"policies": [card(tmp_path, chunks={"steps": 2, "latency": "measured"})]}))


def test_a_plant_that_is_dropped_leaves_another_s_pictures_alone(gl, tmp_path):  # noqa: F811
    kept, dropped = (runner_of(pick(card(tmp_path))).plant for _ in range(2))
    dropped.reset([0], {})
    before = kept.reset([0], {})
    del dropped
    gc.collect()
    after = kept.reset([0], {})
    assert all(np.array_equal(before[name], after[name]) for name in ("scene", "wrist"))
