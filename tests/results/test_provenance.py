"""A result knows all that made it, and a study resumes only where all of that is the same."""

import json
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from conftest import ROOT
from runs import g1, gym, shift
from studies import DELAY, cartpole, completed, read, swept

from robustrl_ros.core.documents import read_document, yaml_text
from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.results import provenance, store
from robustrl_ros.results.episode_file import read_episodes
from robustrl_ros.robots.model_files import model_files
from robustrl_ros.studies.compare.study import compare_folders
from robustrl_ros.studies.execution.workers import Workers
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.studies.sweep.study import Sweep
from robustrl_ros.studies.sweep.suite import Suite
from robustrl_ros.tasks.base import TASKS
from robustrl_ros.tasks.walk import Walk

TETRAHEDRON = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
ACT = "def act(observation):\n    return int(observation @ W > 0)\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def code(tmp_path, monkeypatch):
    """A folder on the import path, whose modules are forgotten afterwards."""
    (folder := tmp_path / "code").mkdir()
    monkeypatch.syspath_prepend(folder)
    yield folder
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__")).startswith(str(folder)):
            del sys.modules[name]


def hashes(scenario):
    return provenance.hashes(Runner.load(Scenario.build(scenario)).plan)


def test_a_model_is_all_the_files_that_mujoco_reads(tmp_path):
    import mujoco

    write(tmp_path, {
        "scene.xml": """<mujoco><!-- a -- b <include file="unused.xml"/> --><compiler meshdir='meshes'/>
            <include file = "parts/all.xml"/><asset><model name="other" file="other/other.xml"/></asset></mujoco>""",
        "parts/all.xml": '<mujoco><include file="parts/assets.xml"/></mujoco>',
        "parts/assets.xml": """<mujoco><asset><mesh name="left" file="left/foot.obj"/>
            <mesh name="right" file="right/foot.obj"/><hfield name="hill" file="hill.bin" size="1 1 1 1"/>
            </asset></mujoco>""",
        "other/other.xml": '<mujoco><asset><mesh file="tool.obj"/></asset></mujoco>',
        "unused.xml": "<mujoco/>",
        **dict.fromkeys(["meshes/left/foot.obj", "meshes/right/foot.obj", "other/tool.obj"], TETRAHEDRON),
        "meshes/spare.obj": TETRAHEDRON,
    })  # fmt: skip
    (tmp_path / "parts/hill.bin").write_bytes(np.array([2, 2], "i4").tobytes() + np.arange(4, dtype="f4").tobytes())
    assert mujoco.MjModel.from_xml_path(str(tmp_path / "scene.xml")).nmesh == 2
    assert provenance.fingerprint(model_files(tmp_path / "scene.xml")).keys() == {
        "scene.xml", "all.xml", "assets.xml", "left/foot.obj", "right/foot.obj", "hill.bin", "other.xml", "tool.obj",
    }  # fmt: skip


def test_a_sweep_is_not_resumed_after_an_include_has_changed(tmp_path):
    shutil.copy(ROOT / "sim/g1/g1.xml", tmp_path / "body.xml")
    write(tmp_path, {"scene.xml": '<mujoco><include file="body.xml"/></mujoco>'})
    options = {"duration": 0.1, "model": str(tmp_path / "scene.xml")}
    swept(suite := {"policies": "g1_walk", "task_options": options, "episodes": 1}, tmp_path / "out")
    body = tmp_path / "body.xml"
    body.write_text(body.read_text().replace("<option ", '<option gravity="0 0 -40" ', 1))
    with pytest.raises(InputError, match=r"sha256.model.body.xml: was"):
        swept(suite, tmp_path / "out")


def test_gymnasiums_xml_file_is_hashed_with_its_includes(tmp_path):
    shutil.copy(Path(gymnasium.__file__).parent / "envs/mujoco/assets/hopper.xml", tmp_path / "leg.xml")
    write(tmp_path, {"mine.xml": '<mujoco><include file="leg.xml"/></mujoco>'})
    scenario = gym("Hopper-v5", lambda _: np.zeros(3)) | {
        "task_options": {"kwargs": {"xml_file": str(tmp_path / "mine.xml")}}
    }
    assert hashes(scenario)["model"].keys() == {"mine.xml", "leg.xml"}


def test_the_source_of_a_policy_a_plug_in_and_an_environment_is_hashed(code):
    write(code, {
        "brain/__init__.py": "", "brain/top.py": "from .inner import W\n" + ACT,
        "brain/inner/__init__.py": "from gains import W\n", "gains.py": "import numpy\nW = numpy.ones(4)\n",
        "extras.py": "def later():\n    import extras_too\n", "extras_too.py": "", "unrelated.py": "",
        "pole.py": "from gymnasium.envs.classic_control import CartPoleEnv\nclass Pole(CartPoleEnv): pass\n",
        "poles.py": "import gymnasium\ngymnasium.register('OwnPole-v0', 'pole:Pole', max_episode_steps=5)\n",
    })  # fmt: skip
    try:
        found = hashes({"task": "gym:poles:OwnPole-v0", "policy": "brain.top:act", "plugins": ["extras"]})
    finally:
        del gymnasium.registry["OwnPole-v0"]
    assert {part: set(own) for part, own in found.items()} == {
        "policy": {"__init__.py", "inner/__init__.py", "top.py", "gains.py"},
        "model": {"pole.py", "poles.py"},
        "plugins": {"extras.py", "extras_too.py"},
    }


def test_a_resume_repeats_an_episode_of_each_policy_and_so_notices_other_weights(code, tmp_path):
    write(code, {"loader.py": f"import numpy\nW = numpy.load({str(code / 'w.npy')!r})\n{ACT}"})
    np.save(code / "w.npy", [0.05, 0.3, 3.0, 1.0])
    suite, out = cartpole(DELAY, policies=["balancers:Steady", "loader:act"], steps=20, episodes=2), tmp_path / "out"
    first = swept(suite, out)
    assert swept(suite, out) == first
    before = {file: file.read_bytes() for file in out.glob("[!.]*")}
    np.save(code / "w.npy", [0.0, 0.0, -3.0, 0.0])
    del sys.modules["loader"]
    with pytest.raises(InputError, match=r"an episode of loader:act that ran there does not repeat .*steps was 20"):
        swept(suite, out)
    assert {file: file.read_bytes() for file in before} == before


def test_a_folder_of_an_older_format_is_not_resumed(tmp_path, monkeypatch):
    swept(suite := cartpole(steps=5, episodes=1), tmp_path)
    monkeypatch.setattr(store, "FORMAT", store.FORMAT + 1)
    with pytest.raises(InputError, match=r"success has another meaning.*`robustrl replay` still open it"):
        swept(suite, tmp_path)


def jobs_run(study, out):
    ran = []
    with study.open(out):
        study.run(Workers(), lambda job, fresh: ran.extend([job] * fresh))
    return ran


def test_a_sweep_resumes_under_another_spelling_of_the_same_values(tmp_path):
    def suite(delay, noise, defense, threshold, task):
        stated = cartpole(delay, noise, defenses=[defense], require={"return": threshold}, steps=10, episodes=2)
        return Sweep(Suite.build(stated | {"task": task}))

    noise = shift("observation", "gauss", 0.1)
    first = (DELAY | {"severity": "40 ms"}, noise, {"name": "smoothing", "window": 2}, ">= 5", "gym:CartPole-v1")
    assert jobs_run(suite(*first), tmp_path)
    delay = {"Channel": "Latency", "mode": "FIXED", "param": "Action_Delay", "severities": ["0.04s"]}
    noise |= {"severity": "1e-1", "resample": "per_step"}
    assert not jobs_run(suite(delay, noise, {"name": "Smoothing", "Window": 2.0}, ">=5.0", "gym:cartpole-V1"), tmp_path)
    with pytest.raises(InputError, match=r'shifts\[0\].severity: was absent, is now "60 ms"'):
        jobs_run(suite(DELAY | {"severity": "60 ms"}, *first[1:]), tmp_path)
    with pytest.raises(InputError, match=r"defenses\[0\].window: was absent, is now 3"):
        jobs_run(suite(*first[:2], {"name": "smoothing", "window": 3}, *first[3:]), tmp_path)


def test_a_resumed_dose_is_in_the_unit_that_the_manifest_gives(tmp_path):
    for severity, dose in ((2, 2), ("40 ms", 0.04)):
        swept(cartpole(DELAY | {"severity": severity}, steps=10, episodes=1), tmp_path)
        (own,) = (row for row in read_episodes(tmp_path) if row["shift"])
        assert float(own["dose_latency_fixed_action_delay"]) == pytest.approx(dose)


def test_margins_resume_under_another_spelling(tmp_path):
    def margins(severity):
        scenario = gym("CartPole-v1", "balancers:Steady", DELAY | {"severity": severity}, steps=5)
        return Margins(Runner.load(Scenario.build(scenario)), ["relative_noise=0.01"], steps=2)

    completed(margins("20 ms"), tmp_path)
    assert not jobs_run(margins("0.02s"), tmp_path) and read(tmp_path)["status"] == "done"
    with pytest.raises(InputError, match=r'was "0\.02s", is now "40 ms"'):
        jobs_run(margins("40 ms"), tmp_path)


def value(stated):
    (slot,) = Runner.load(Scenario.build(g1(stated, duration=10))).plan.shifts
    return json.loads(json.dumps(provenance.shift_as_value(slot)))


PUSH, COM = shift("dynamics", "push", 0.5), shift("dynamics", "translate", "7 cm", "com")
KNEE = shift("observation", "gauss", 0.1, "joint_velocity", joints="left_knee")
BUFFER = shift("latency", "buffer", [1, 3], "obs_delay")


@pytest.mark.parametrize(
    ("stated", "same", "other"),
    [
        (DELAY, {"severity": "0.04 s", "param": "ACTION_DELAY", "schedule": "constant"}, {"param": "obs_delay"}),
        (PUSH, {"severity": "50 cm/s", "param": "velocity", "every": 250, "start": "2500 ms"}, {"start": "2 s"}),
        (COM, {"severity": 0.07, "axis": "X"}, {"axis": "y"}),
        (KNEE, {"joints": ["Left_Knee_joint"], "resample": "per_step"}, {"joints": "*_knee"}),
        (KNEE, {"param": "Joint_Velocity"}, {"resample": "per_episode"}),
        (
            COM | {"schedule": "step"},
            {"schedule": {"name": "Step", "at": "5 s"}},
            {"schedule": {"name": "step", "at": 5}},
        ),
        (BUFFER, {"severity": ["1 step", "3 steps"]}, {"severity": ["20 ms", "60 ms"]}),
    ],
)
def test_a_shifts_value_follows_what_it_does_and_not_how_it_is_spelt(stated, same, other):
    assert value(stated) == value(stated | same) != value(stated | other)


def test_a_task_that_gains_an_option_with_a_default_resumes_and_compares(tmp_path, monkeypatch):
    class Before(Walk):
        pass

    class After(Walk):
        stride: float = 1.0

    def sweep(task, **options):
        monkeypatch.setitem(TASKS._entries, "stroll", task)
        stated = {"policies": "g1_walk", "task": "stroll", "task_options": {"duration": 0.1, **options}}
        return Sweep(Suite.build(stated | {"shifts": [DELAY], "episodes": 1}))

    assert jobs_run(sweep(Before), tmp_path / "old")
    shutil.copytree(tmp_path / "old", tmp_path / "kept")
    assert not jobs_run(sweep(After), tmp_path / "old") and not jobs_run(sweep(After), tmp_path / "old")
    assert compare_folders(tmp_path / "kept", tmp_path / "old", None)[1].comparison["episodes"] == 1
    with pytest.raises(InputError, match=r"task_options.stride: was 1.0, is now 2.0"):
        jobs_run(sweep(After, stride=2), tmp_path / "kept")


def test_a_robot_file_that_replaces_another_resumes_and_compares(tmp_path):
    def sweep():
        return Sweep(
            Suite.build(
                {
                    "policies": "g1_walk",
                    "robot": str(file),
                    "task": "walk",
                    "task_options": {"duration": 0.1},
                    "episodes": 1,
                }
            )
        )

    stated = read_document(ROOT / "config/robots/g1.yaml").data | {"model": str(ROOT / "sim/g1/g1.xml"), "replaces": []}
    (file := tmp_path / "mine.yaml").write_text(yaml_text(stated))
    first = provenance.fingerprint([file])["mine.yaml"]
    assert jobs_run(sweep(), tmp_path / "old")
    file.write_text(yaml_text(stated | {"replaces": [first]}))
    assert jobs_run(sweep(), tmp_path / "new")
    assert compare_folders(tmp_path / "old", tmp_path / "new", None)[1].comparison["episodes"] == 1
    assert not jobs_run(sweep(), tmp_path / "old")
    file.write_text(yaml_text(stated | {"replaces": ["a" * 64]}))
    with pytest.raises(InputError, match=r"sha256.model.mine.yaml: was"):
        jobs_run(sweep(), tmp_path / "old")
