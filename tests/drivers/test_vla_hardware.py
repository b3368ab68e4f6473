"""A VLA on `plant: real`: the user's cameras, and model servers driving the stand-in Franka."""

import array
import io

import numpy as np
import pytest
import yaml
from emulation import Emulator
from hardware import CELL, Operated
from model_servers import Model, served
from PIL import Image as Picture
from runs import manifest, runner_of, shift
from sensor_msgs.msg import CompressedImage, Image
from vlas import Server, gl, reply  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError
from robustrl_ros.drivers.camera_messages import Unusable, fitted_intrinsics, frame_of

PIXELS = np.zeros((48, 64, 3), np.uint8) + np.array([200, 100, 20], np.uint8)
HOME = [0.1, -0.7, 0, -2.3, 0, 1.6, 0.8]
TABLE = {
    "task": "franka/table", "policy": "openpi_droid", "plant": "real", "safety": CELL, "episodes": 1,
    "task_options": {"instruction": ["swing to the left"], "duration": 2, "image_size": 64, "home": HOME},
}  # fmt: skip


def raw(pixels, encoding, padding=0):
    lines = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (0, padding)))
    sizes = {"height": len(pixels), "width": pixels.shape[1], "step": lines.shape[1]}
    return Image(encoding=encoding, data=array.array("B", lines.tobytes()), **sizes)


def compressed(pixels, kind, keep=None):
    Picture.fromarray(pixels).save(file := io.BytesIO(), kind)
    return CompressedImage(format=kind.lower(), data=array.array("B", file.getvalue()[:keep]))


def test_a_cameras_message_becomes_an_rgb_frame_of_the_tasks_size():
    bgra = np.dstack([PIXELS[..., ::-1], PIXELS[..., :1]])
    for message in (raw(PIXELS, "rgb8", 5), raw(bgra, "bgra8"), compressed(PIXELS, "JPEG"), compressed(PIXELS, "PNG")):
        frame, own = frame_of(message, (16, 12), None)
        assert (frame.shape, own) == ((12, 16, 3), (64, 48)) and np.abs(frame - PIXELS[0, 0].astype(int)).max() <= 2
    assert not frame_of(raw(PIXELS, "rgb8"), (32, 32), "pad")[0][:4].any()
    assert fitted_intrinsics([60, 0, 31.5, 0, 60, 23.5], (64, 48), (24, 24), "crop") == (30, 30, 11.5, 11.5)


@pytest.mark.parametrize(
    ("message", "size", "advice"),
    [
        (raw(PIXELS, "rgb8"), (32, 32), "it is 64×48, and the task's `image_size` is 32×32.*give this camera a `fit`"),
        (raw(PIXELS, "rgb8"), (128, 96), "it is 64×48"),
        (raw(PIXELS[..., :2], "16UC1"), (64, 48), "encoding is '16UC1'.*colour topic"),
        (raw(PIXELS[..., :2], "rgb8"), (64, 48), "not a whole 64×48 image"),
        (compressed(PIXELS, "BMP"), (64, 48), "not an 8-bit JPEG or PNG"),
        (compressed(PIXELS, "PNG", 60), (64, 48), "does not decode"),
    ],
    ids=["shape", "small", "depth", "short", "bmp", "cut"],
)
def test_an_image_that_cannot_be_used_says_what_to_do(message, size, advice):
    with pytest.raises(Unusable, match=advice):
        frame_of(message, size, None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plant": "sim"}, "franka/table has no simulator, so it needs `plant: real`"),
        ({"task_options": {}}, "instruction: this is required"),
        ({"hardware": {"cameras": {"side": "/side"}}}, "unknown camera of this task 'side'"),
        ({"shifts": [shift("scene", "light", 0.5)]}, "needs a simulator"),
        ({"shifts": [shift("image", "blur", 9)]}, "`safety.caps.blur` is 4"),
        ({"shifts": [shift("image", "late", 6)]}, "400 ms.*image_delay"),
    ],
)
def test_a_table_scenario_is_checked(change, message):
    with pytest.raises(InputError, match=message):
        runner_of(TABLE | change)


@pytest.mark.slow
def test_an_openpi_server_drives_the_stand_in_under_blur_and_delay(gl, tmp_path):  # noqa: F811
    def sharpness(observation, key):
        return np.abs(np.diff(observation[key].astype(int), axis=1)).max()

    def answer(observation, number, connection):
        pictured = [seen for seen in server.observations if seen["observation/wrist_image_left"].any()]
        if len(pictured) == 2 and pictured[-1] is observation:  # loading and the rehearsal send blank pictures
            connection.close()  # in the first episode. The arm holds, and goes on
        return reply(np.tile([0.1, 0, 0, 0, 0, 0, 0, 0], (10, 1)))

    scene = {"task": "franka/pick", "task_options": {"cameras": ["scene", "wrist"], "image_size": 96, "camera_rate": 5}}
    (tmp_path / "scene.yaml").write_text(yaml.safe_dump(scene))
    shifts = [shift("image", "blur", "2 px"), shift("latency", "fixed", "60 ms", "action_delay")]
    hardware = {"cameras": {"wrist": "cameras/wrist/image_raw/compressed"}, "homing_speed": 1}
    with Server(answer) as server, Emulator("franka", tmp_path, tmp_path / "scene.yaml", "--rate", 200) as robot:
        scenario = TABLE | {"shifts": shifts, "hardware": hardware, "policy_options": server.options}
        with Operated(tmp_path, robot, scenario) as run:
            run.arm()
            assert "'swing to the left'" in run.text
            spans, swings = [], []
            while True:
                start, asked = robot.order("status")["joint_position"], len(server.observations)
                np.testing.assert_allclose(start, HOME, atol=0.03)
                assert "[held]" in run.say("start", r"\[held\].*unmarked|\[stopped\]"), run.text
                swings.append(robot.order("status")["joint_position"][0] - start[0])
                spans.append(server.observations[asked:])
                if "Next: none" in run.say("success", r"\[held\].*success\."):
                    break
                run.say("home", r"\[ready\]")
            assert run.finish() == 0, run.text
    rows = run.rows()
    assert (
        max(swings[1:]) > 0.02 and min(swings) > -0.005
    )  # on a starved machine, an episode's commands can all be late
    assert [(row["success"], row["mark"], row["stop_reason"]) for row in rows] == [("1", "success", "")] * len(spans)
    by_condition = dict(zip((row["condition"] for row in rows), zip(rows, spans, strict=True), strict=True))
    (_, clean), (shifted, blurred) = by_condition["nominal"], by_condition["shifted"]
    assert float(shifted["dose_image_blur"]) == 2
    assert float(shifted["dose_latency_fixed_action_delay"]) == pytest.approx(0.06, abs=1e-3)
    for key in ("observation/exterior_image_1_left", "observation/wrist_image_left"):
        assert 0 < sharpness(blurred[0], key) < sharpness(clean[0], key) / 2
    assert {seen["prompt"] for span in spans for seen in span} == {"swing to the left"}
    assert manifest(run.out)["robot"] == "emulated" and shifted["inference_ms"]


@pytest.mark.slow
def test_a_vla_eval_server_drives_the_stand_in(gl, tmp_path):  # noqa: F811
    scene = {"task": "franka/pick", "task_options": {"cameras": ["scene", "wrist"], "image_size": 96, "camera_rate": 5}}
    (tmp_path / "scene.yaml").write_text(yaml.safe_dump(scene))
    model = Model(lambda _: np.tile([0, 0.1, 0, 0, 0, 0, -1.0], (5, 1)), chunk_size=5)
    with served(model), Emulator("franka", tmp_path, tmp_path / "scene.yaml", "--rate", 200) as robot:
        options = {"backend": {"url": model.url}, "images": {"agentview": {"size": 64}, "wrist": {"size": 64}}}
        changes = {"policy": "vla_eval_libero", "policy_options": options, "hardware": {"homing_speed": 1}}
        with Operated(tmp_path, robot, TABLE | changes) as run:
            run.arm()
            begun = len(model.seen)
            assert "[held]" in run.say("start", r"\[held\].*unmarked|\[stopped\]"), run.text
            run.say("success", r"\[held\].*success\.")
            assert run.finish() == 0, run.text
    first, *_, last = model.seen[begun:]
    assert last["states"][1] - first["states"][1] == pytest.approx(0.04, rel=0.4)  # a millimetre in each of 40 steps
    assert first["images"]["wrist"].any() and model.begun[-1]["task"]["name"] == "swing to the left"
