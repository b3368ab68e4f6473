"""A VLA's own axes in `margins`, the frames in its report, and fine-tuning against what was found."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from runs import runner_of
from vlas import card, gl, pick  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.studies.margins.axes import Directions, case_of
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.training.methods import load_trainer

pytestmark = pytest.mark.usefixtures("gl")


def test_a_vla_has_its_axes_by_default_and_a_policy_without_cameras_has_none(tmp_path):
    def axes(scenario):
        directions = Directions(case_of(runner_of(scenario)), [])
        return {each.axis for each in directions.found} | {
            line.partition(":")[0] for line in directions.left_out
        }, directions

    (_, directions), wanted = axes(pick(card(tmp_path))), load_levels("vision").axes.keys()
    assert {each.axis for each in directions.found} >= wanted >= {"blur", "light", "camera_turn", "occlusion", "reword"}
    assert axes({"task": "franka/reach", "policy": "expert"})[0].isdisjoint(wanted)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    """The target is so low that a few episodes settle each severity."""
    out, runner = tmp_path_factory.mktemp("margins") / "out", runner_of({"task": "franka/pick", "policy": "franka_vla"})
    Margins(runner, ["light=0", "blur=100 px", "inference=6 s"], target=0.5, confidence=0.5, steps=1).run_here(
        out, False
    )
    return out


@pytest.mark.slow
def test_the_report_shows_what_the_policy_saw_where_it_fails(measured):
    views = json.loads((measured / "frames.json").read_text())["conditions"]
    assert list(views) == ["nominal", "light ×0: fails", "blur 100 px: fails"]
    pictures = [np.asarray(Image.open(io.BytesIO(base64.b64decode(x["images"]["scene"])))) for x in views.values()]
    nominal, dark, blurred = pictures
    assert dark.mean() < nominal.mean() / 2 and blurred.std(axis=(0, 1)).max() < nominal.std(axis=(0, 1)).min() / 2
    assert views["nominal"]["images"]["wrist"] in (measured / "report.html").read_text().replace("&#43;", "+")


@pytest.mark.slow
def test_it_is_fine_tuned_on_the_scenes_and_images_that_it_failed_under(measured, robustrl, tmp_path):
    small = ["--set", "episodes=8", "--set", "updates.lora=2", "--set", "augment_chance=1"]
    done = robustrl("train", "--from", "franka_vla", "--against", measured, *small, "--out", "tuned", timeout=600)
    assert done.returncode == 0 and "left out: inference" in done.stdout, done.stderr
    assert list(json.loads((tmp_path / "tuned/training.json").read_text())["definition"]["against"]) == [
        "light",
        "blur",
    ]
    assert runner_of({"task": "franka/pick", "policy": str(tmp_path / "tuned")}).policy

    recipe = {"format": 1, "method": "vla", "start": "franka_vla", "against": [str(measured)], "augment_chance": 1}
    (run,) = load_trainer(recipe)._built.values()
    first = [own.pictures[0][0] for own in run._recorder.record(8, 0, lambda _: None)]
    levels = [x.mean() for x in first]
    assert min(levels) < 0.6 * max(levels)
    assert run._augment(first[np.argmax(levels)], np.random.default_rng(0)).std() < first[np.argmax(levels)].std()


def test_hardening_needs_a_policy_to_start_from():
    with pytest.raises(InputError, match="needs a `start`"):
        load_trainer({"format": 1, "method": "vla", "cameras": {"scene": {}}, "against": ["results"]})
