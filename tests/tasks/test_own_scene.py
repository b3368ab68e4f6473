"""The user's own objects: their file, the rules of success, the shifts that reach them, and the cameras."""

import json
import pickle
import re
import shutil

import mujoco
import numpy as np
import pytest
import yaml
from conftest import ROOT
from PIL import Image
from runs import by_episode, manifest, runner_of, shift

from robustrl_ros import Task
from robustrl_ros.core import rotations
from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.results import provenance
from robustrl_ros.studies.execution import cluster
from robustrl_ros.studies.margins.axes import Directions, case_of
from robustrl_ros.studies.policy_under_test import PolicyUnderTest
from robustrl_ros.tasks.base import TASKS
from robustrl_ros.tasks.success_rules import Rule

EXAMPLE = ROOT / "examples" / "mug_on_shelf"
MUG = '<body name="mug" pos="0.5 -0.2 0.04"><freejoint/><geom type="box" size="0.03 0.03 0.04" mass="0.2"/></body>'
SHELF = """<body name="shelf" pos="0.5 0.3 0.1"><geom type="box" size="0.1 0.1 0.1"/>
  <site name="top" pos="0 0 0.1"/></body>"""
DOOR = """<body name="cupboard" pos="-0.6 0 0.3"><body name="door">
  <joint name="door" range="0 90" springref="80" stiffness="2" damping="0.1"/>
  <geom type="box" size="0.1 0.01 0.1" pos="0.1 0 0" mass="0.3"/>
  <body name="knob" pos="0.2 0 0"><geom size="0.01" mass="0.05"/></body></body></body>"""
ON_SHELF = {"body": "mug", "within": "3 cm", "of": "top"}
OBSTACLES = ["task=franka/reach", "task_options={scene: scene.xml}"]
MESH = f'<asset><mesh name="cup" file="{EXAMPLE / "meshes" / "mug.obj"}"/></asset>'


@pytest.fixture
def among(tmp_path):
    """A runner whose arm holds still among these bodies. `head` is the rest of the scene's file."""

    def load(bodies=MUG + SHELF, *shifts, head="", task="franka/scene", keys=None, **options):
        (path := tmp_path / "scene.xml").write_text(f"<mujoco>{head}<worldbody>{bodies}</worldbody></mujoco>")
        options = {"scene": str(path), "duration": 0.1, **({"success": ON_SHELF} if "scene" in task else {}), **options}
        scenario = {"task": task, "task_options": options, "policy": "scenes:hold", "shifts": list(shifts)}
        return runner_of(scenario | (keys or {}))

    return load


def first(runner, seeds=(0,), condition=None):
    return runner.loop(condition or runner.plan.shifted, seeds).frame.signals


def last(runner, seeds=(0,)):
    """The last frame's signals, and the scores."""
    rollout = runner.rollout(runner.plan.shifted, seeds)
    rows = rollout.finish()
    return rollout.loop.frame.signals, rows[0]


def scaled(param, severity, bodies="mug"):
    return shift("dynamics", "scale", severity, param, bodies=bodies)


def test_the_policy_sees_every_named_body_site_and_joint_where_mujoco_has_it(among):
    runner = among(MUG + SHELF + DOOR)
    signals, _ = last(runner)
    model, data = runner.plant.mujoco()
    mujoco.mj_kinematics(model, data)
    for name in ("mug", "shelf", "door", "knob"):
        assert (signals[f"{name}_position"][0] == data.body(f"scene/{name}").xpos).all()
        assert (signals[f"{name}_orientation"][0] == data.body(f"scene/{name}").xquat).all()
    angle = signals["door_joint"].item()  # the body has taken the plain name
    assert angle > 0.1 and signals["knob_position"][0] == pytest.approx(
        [0.2 * np.cos(angle) - 0.6, 0.2 * np.sin(angle), 0.3]
    )
    assert signals["top_position"][0] == pytest.approx([0.5, 0.3, 0.2])
    task = runner.plan.task
    assert task.object_joints() == {"door": "door_joint"} and task.object_poses()["top"] == ("top_position", None)


def test_names_that_cannot_be_signals_are_changed_and_none_clashes_with_the_robots_model(among):
    bodies = "".join(f'<body name="{name}"/>' for name in ("base", "Tea pot/1", "2nd", "fr3_hand"))
    runner = among(MUG + SHELF + bodies + '<site name="mug"/>', head='<asset><material name="dark"/></asset>')
    assert {"scene_base", "Tea_pot_1", "scene_2nd", "fr3_hand", "mug_site"} <= runner.plan.task.object_poses().keys()


@pytest.mark.parametrize(
    ("rules", "options", "success"),
    [
        ({"joint": "door", "above": "45 deg"}, {}, 1),
        ({"joint": "DOOR", "above": "45 deg", "for": "200 ms"}, {}, 1),
        ({"joint": "door", "above": "45 deg", "for": "0.45 s"}, {}, 0),
        ({"joint": "door", "above": "10 deg", "below": "45 deg"}, {}, 0),
        ({"joint": "door", "above": "10 deg", "below": "45 deg"}, {"success_at": "any_time"}, 1),
        ([{"joint": "door", "above": 0.5}, {"body": "mug", "above": "5 cm"}], {}, 0),
        ([{"joint": "door", "above": 0.5}, {"body": "mug", "above": "3 cm"}, {"body": "mug", "max_tilt": 0.1}], {}, 1),
        ({"body": "knob", "within": "6 cm", "of": [-0.57, 0.2, 0.3]}, {}, 1),
        ([{"body": "knob", "beyond": 1.0, "of": "top"}, {"site": "flange", "within": 0.11, "of": "tool"}], {}, 1),
    ],
)
def test_rules_decide_success(among, rules, options, success):
    assert last(among(MUG + SHELF + DOOR, success=rules, duration=0.5, **options))[1]["success"] == success


def test_a_rule_that_lapses_must_hold_for_its_whole_time_again(among):
    task, state = among(success={"body": "mug", "above": 0.1, "for": 0.05}).plan.task, {}
    signals, successes = dict(first(among())), []
    for height in (0, 1, 1, 1, 0, 1, 1, 1, 1):
        signals["mug_position"] = np.array([[0, 0, height]])
        task.tally(signals, state, np.array([0.016666666]))
        successes.append(task.score(signals, state)["success"].item())
    assert successes == [False] * 8 + [True]


def test_no_start_is_drawn_at_which_the_rules_hold_already(among):
    rule = {"body": "mug", "within": "8 cm", "of": [0.6, -0.2, 0.04]}
    x = first(among(success=rule, scene_spread={"mug": {"x": "10 cm"}}), range(12))["mug_position"][:, 0]
    assert x.max() < 0.52 and np.ptp(x) > 0.05


def test_tilt_is_measured_from_the_pose_in_the_file_and_a_keyframe_can_start_it_elsewhere(among):
    turned = MUG.replace('0.04"><free', '0.03" euler="90 0 0"><free')
    key = '<keyframe><key name="fallen" qpos="0.5 -0.2 0.04 1 0 0 0"/></keyframe>'
    runner = among(turned + SHELF, head=key, scene_keyframe="fallen", success={"body": "mug", "max_tilt": "5 deg"})
    assert last(runner)[1]["mug_tilt"] == pytest.approx(np.pi / 2, abs=1e-3)
    assert "keyframes of scene.xml are not used" in " ".join(among(turned + SHELF, head=key).plan.assumptions())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"success": None}, "success: this is required"),
        ({"scene": None}, "scene: this is required"),
        ({"scene": "nowhere.xml"}, "scene: there is no file .*nowhere.xml"),
        ({"success": {"within": 0.1, "of": "top"}}, "this rule names no body"),
        ({"success": ON_SHELF | {"body": "mugg"}}, r"success\[0\].body: unknown body 'mugg'; choose from mug,"),
        ({"success": ON_SHELF | {"of": "tpo"}}, "of: unknown site or body 'tpo'; choose from top,"),
        ({"success": ON_SHELF | {"of": "mug"}}, "the rule's own body"),
        ({"success": ON_SHELF | {"above": 1}}, "each need a rule of their own"),
        ({"success": ON_SHELF | {"for": "1 s"}}, "for: this is longer than the `duration`"),
        ({"success": ON_SHELF | {"within": "3 deg"}}, "within: unknown unit 'deg'"),
        ({"success": {"body": "mug", "within": 0.1}}, "take `of`"),
        ({"success": {"body": "mug"}}, "say what must hold"),
        ({"success": {"body": "top", "above": 1}}, "top is a site, not a body"),
        ({"success": {"body": "mug", "above": "1 cm"}}, r"holds at the start already \(mug_height is 0.04 m\)"),
        ({"success": {"body": "mug", "above": 2, "below": 1}}, "can never hold"),
        ({"success": {"joint": "door", "above": 60}}, "above: this can never hold, since door goes from 0 rad to 1.57"),
        ({"success": {"joint": "door", "above": "6 cm"}}, "above: expected an angle, not 0.06 m"),
        ({"scene_spread": {"knob": {"x": 0.1}}}, "unknown object 'knob'"),
        ({"scene_keyframe": "home"}, "unknown keyframe 'home'"),
        ({"cameras": "side"}, "unknown camera 'side'; choose from scene, wrist"),
        ({"keys": {"plant": "real"}}, "runs only in simulation: no driver reads"),
        ({"keys": {"policy": "expert"}}, "has no scripted expert"),
        ({"task": "g1/walk", "keys": {"policy": "g1_walk"}}, "scene: this is for a robot on a fixed base"),
        ({"head": '<asset><mesh file="in/lost.stl"/></asset>'}, "uses meshes that are not in .*: in/lost.stl"),
        ({"head": '<asset><texture type="2d" file="lost.png"/></asset>'}, "MuJoCo cannot load .*lost.png"),
        ({"head": "<worldbody>"}, "scene: MuJoCo cannot load"),
        ({"head": f'<include file="{ROOT}/sim/franka/fr3.xml"/>'}, "has the robot's fr3_joint1"),
        ({"head": '<actuator><motor joint="door"/></actuator>'}, "has actuators"),
        ({"head": '<option integrator="Euler"/>'}, "has an `integrator`"),
        ({"head": '<option gravity="0 0 -1"/>'}, "has a `gravity`"),
        ({"head": '<option><flag contact="disable"/></option>'}, "has the flag contact"),
        ({"head": '<compiler settotalmass="1"/>'}, "has a `settotalmass`"),
        ({"head": '<worldbody><geom name="lamp" size="0.1" pos="0.3 0 0.5"/></worldbody>'}, "lamp.* inside each other"),
    ],
)
def test_mistakes_are_named(among, options, message):
    with pytest.raises(InputError, match=message):
        among(MUG + SHELF + DOOR, **options)


def test_the_files_settings_are_followed(among):
    head = """<compiler angle="radian" boundmass="0.3"/><default><geom friction="0.4"/></default>
      <option timestep="0.001" cone="pyramidal" noslip_iterations="2"><flag warmstart="disable"/></option>"""
    runner = among(MUG.replace("><free", ' euler="0 0 1"><free') + SHELF, head=head)
    model = runner.plant.physics.layout.model
    assert runner.plan.interface.substeps == 17 and model.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
    assert model.opt.noslip_iterations == 2 and model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_WARMSTART)
    assert (model.body("scene/mug").mass, model.body("fr3_leftfinger").mass) == (0.3, 0.0291)
    assert rotations.heading(first(runner)["mug_orientation"]) == pytest.approx(1)
    assert "mug has a friction of 1 and not its own 0.4" in " ".join(runner.plan.assumptions())
    ghost = among(MUG + SHELF.replace("<geom", '<geom contype="8" conaffinity="8"'))
    assert "The robot passes through shelf" in " ".join(ghost.plan.assumptions())


def test_there_is_a_table_unless_the_scene_has_its_own_ground(among):
    floor = '<geom type="plane" size="1 1 1" pos="0 0 -0.7"/>'
    runners = (
        among(),
        among(MUG + SHELF + floor),
        among(scene_table=False),
        among(MUG + SHELF + floor, scene_table=True),
    )
    assert [last(runner)[0]["mug_position"][0, 2] > 0.03 for runner in runners] == [True, False, False, True]
    with pytest.raises(InputError, match=r"table and mug start 30 mm inside each other .`scene_table: false`"):
        among(MUG.replace("-0.2 0.04", "-0.2 0.01") + SHELF)


@pytest.mark.parametrize(
    ("spec", "neutral"),
    [
        (scaled("mass", 2), 1),
        (scaled("friction", 0.2), 1),
        (scaled("size", 1.3), 1),
        (scaled("size", 1.3, "cupboard"), 1),
        (shift("semantic", "move", 0.05, "Mug"), 0),
        (shift("semantic", "move", 0.05, "shelf"), 0),
        (shift("semantic", "turn", 0.3, "cupboard"), 0),
    ],
)
def test_a_shift_of_an_object_acts_reports_its_dose_is_neutral_and_outlives_nothing(among, spec, neutral):
    sliding = '<keyframe><key name="shoved" qvel="0.5 0 0 0 0 0 0"/></keyframe>'
    runner = among(MUG + SHELF + DOOR, spec, head=sliding, scene_keyframe="shoved", scene_spread={"mug": {"x": 0.02}})
    (bound,), before = runner.plan.shifts, runner.episodes(NOMINAL, [3])[0]["trajectory_hash"]
    severities = {bound.label: bound.stage.for_each_episode([spec["severity"], neutral])}
    shifted, unshifted = runner.rollout(runner.plan.shifted, [3, 3], severities).finish()
    assert shifted[f"dose_{bound.label}"] == spec["severity"] and shifted["trajectory_hash"] != before
    assert unshifted["trajectory_hash"] == before == runner.episodes(NOMINAL, [3])[0]["trajectory_hash"]


def test_an_objects_name_scales_all_its_bodies_and_a_payload_is_added_once(among):
    payload = shift("dynamics", "payload", 1, bodies="door")
    first(runner := among(MUG + SHELF + DOOR, scaled("mass", 2, "cupboard"), payload))
    model = runner.plant.mujoco()[0]
    assert [model.body(f"scene/{name}").mass.item() for name in ("door", "knob", "mug")] == [1.6, 0.1, 0.2]
    with pytest.raises(InputError, match="unknown body 'shelf'"):  # which never moves, whatever it weighs
        among(MUG + SHELF, scaled("mass", 2, "shelf"))
    with pytest.raises(InputError, match="name one in `bodies`"):
        among(MUG + SHELF, shift("dynamics", "scale", 2, "size"))


def test_a_block_slides_as_far_as_its_shifted_friction_lets_it(among):
    key = '<keyframe><key name="shoved" qvel="0.5 0 0 0 0 0"/></keyframe>'
    runner = among(MUG + SHELF, scaled("friction", 0.1), head=key, scene_keyframe="shoved", duration=0.6)
    assert last(runner)[0]["mug_position"][0, 0] - 0.5 == pytest.approx(0.5**2 / (2 * 0.1 * 9.81), rel=0.05)


def test_a_shifted_friction_leaves_a_contact_as_stiff_as_it_was(among):
    runners = among(duration=0.5), among(MUG + SHELF, scaled("friction", 0.999), duration=0.5)
    nominal, shifted = (0.04 - last(runner)[0]["mug_position"][0, 2] for runner in runners)
    assert shifted == pytest.approx(nominal, rel=0.01)


@pytest.mark.parametrize("factor", [0.6, 1.5])
def test_a_resized_mesh_still_stands_on_the_table_and_its_twin_keeps_its_size(among, factor):
    def cup(name, y):  # upside down, with a ball on it
        return f"""<body name="{name}" pos="0.5 {y} 0.09" euler="180 0 0"><freejoint/><geom type="mesh" mesh="cup"/>
          </body><body name="{name}_ball" pos="0.5 {y} 0.16"><joint type="slide"/>
          <geom size="0.01" mass="0.1"/></body>"""

    runner = among(cup("mug", -0.3) + cup("twin", -0.15) + SHELF, scaled("size", factor), head=MESH, duration=0.5)
    assert first(runner)["mug_position"][0, 2] == pytest.approx(0.09 * factor, abs=1e-5)
    heights = [last(runner)[0][f"{name}_position"][0, 2] for name in ("mug", "mug_ball", "twin_ball")]
    assert heights == pytest.approx([0.09 * factor, 0.09 * factor + 0.01, 0.1], abs=1e-3)


def test_the_parts_of_a_moved_object_keep_their_scaled_offsets_while_its_mass_drifts(among):
    drift = scaled("mass", 2, "cupboard") | {"schedule": "linear"}
    shifts = scaled("size", 1.5, "cupboard"), shift("semantic", "move", 0.1, "cupboard", axis="y"), drift
    signals, _ = last(among(MUG + SHELF + DOOR, *shifts))
    assert np.linalg.norm(signals["knob_position"] - [-0.6, 0.1, 0.3]) == pytest.approx(0.3)


def test_a_model_that_the_scene_attaches_brings_its_own_meshes_and_sizes(among, tmp_path, recwarn):
    shutil.copytree(EXAMPLE / "meshes", tmp_path / "lib" / "assets")
    (tmp_path / "lib" / "cups.xml").write_text("""<mujoco><compiler meshdir="assets"/>
      <asset><mesh file="mug.obj"/></asset><worldbody><body name="low"><geom type="mesh" mesh="mug"/>
      <body name="high" pos="0 0 0.09"><geom type="mesh" mesh="mug"/></body></body></worldbody></mujoco>""")
    head = '<size nuser_geom="2" njmax="9"/><option timestep="0.004"/>'
    head += '<asset><model name="cups" file="lib/cups.xml"/></asset>'
    stack = '<body name="mug" pos="0.5 -0.2 0"><freejoint/><attach model="cups" body="low" prefix="cup_"/></body>'
    model = among(stack + SHELF, head=head).plant.physics.layout.model
    low, high = (model.body(f"scene/cup_{name}") for name in ("low", "high"))
    assert [*high.mass, *high.ipos] == pytest.approx([*low.mass, *low.ipos], abs=1e-6)
    assert [str(each.message) for each in recwarn] == []


def test_a_moved_shelf_holds_things_up_in_its_new_place(among):
    above = MUG.replace("0.5 -0.2 0.04", "0.8 0.3 0.25")
    runner = among(above + SHELF, shift("semantic", "move", "30 cm", "shelf", axis="x"), duration=0.4)
    signals, row = last(runner)
    assert signals["top_position"][0] == pytest.approx([0.8, 0.3, 0.2]) and row["mug_distance"] == pytest.approx(
        0.04, abs=2e-3
    )


def test_a_drawn_direction_goes_where_there_is_room_and_a_stated_one_does_not(among):
    beside, seeds = MUG.replace("-0.2 0.04", "0.16 0.04") + SHELF, range(12)
    runner = among(beside, shift("semantic", "move", "8 cm", "mug"), scene_spread={"mug": {"x": "2 cm", "y": "2 cm"}})
    nominal, moved = (first(runner, seeds, each)["mug_position"] for each in runner.plan.conditions)
    assert np.linalg.norm(moved - nominal, axis=1) == pytest.approx([0.08] * 12)
    assert (moved[:, 1] < 0.172).all() and (nominal[:, 1] < 0.172).all() and np.ptp(nominal[:, 0]) > 0.02
    with pytest.raises(RunError, match=r"under these shifts, .*shelf.* inside each other"):
        first(among(beside, shift("semantic", "move", "8 cm", "mug", axis="y")))
    with pytest.raises(InputError, match="unknown object to move 'mugg'; choose from mug, shelf"):
        among(beside, shift("semantic", "move", "8 cm", "mugg"))


@pytest.mark.parametrize(("task", "signal"), [("reach", "goal"), ("pick", "object_position")])
def test_a_built_in_task_lays_itself_out_around_an_obstacle(among, task, signal):
    wall = '<body name="wall" pos="0.55 0.25 0.3"><geom type="box" size="0.15 0.1 0.3"/></body>'
    signals = first(among(wall, task=f"franka/{task}"), range(12))
    inside = (np.abs(signals[signal] - signals["wall_position"]) < [0.15, 0.1, 0.3]).all(axis=1)
    assert not inside.any() and np.ptp(signals[signal][:, 1]) > 0.2


def test_a_task_of_the_users_scores_the_scene(among, monkeypatch):
    class Shut(Task):
        def score(self, signals, state):
            return {"success": signals["door_joint"][:, 0] > 0.1}

    monkeypatch.setitem(TASKS._entries, "swing", Shut)
    assert last(among(DOOR, task="franka/swing"))[1]["success"] == 1
    with pytest.raises(InputError, match="franka/drawer has a signal handle_position already"):
        among('<body name="handle"/>', task="franka/drawer")


def test_any_arm_takes_a_scene_and_a_rule_may_name_its_own_parts(among, tmp_path):
    (arm := tmp_path / "arm.xml").write_text("""<mujoco><worldbody><body name="boom" pos="0 0 0.05">
      <joint name="yaw" range="-170 170" actuatorfrcrange="-20 20"/>
      <geom type="capsule" size="0.02" fromto="0 0 0 0.55 0 0"/>
      <site name="tip" pos="0.55 0 0"/></body></worldbody></mujoco>""")
    rules = [
        {"site": "tip", "beyond": 0.3, "of": [0.55, 0, 0.05]},
        {"body": "mug", "beyond": 0.05, "of": [0.5, -0.2, 0.04]},
    ]
    keys = {"robot": str(arm), "policy": lambda seen: np.array([-1.2 * seen["time"]])}
    _, row = last(among(MUG, task="scene", keys=keys, success=rules, duration=1))
    assert row["success"] == 1 and "peak_tool_speed" not in row


def test_a_plan_with_a_scene_is_plain_data(among):
    runner = among(success=[ON_SHELF, {"body": "mug", "max_tilt": 0.1}, {"body": "mug", "above": 0.2}])
    assert last(Runner(pickle.loads(pickle.dumps(runner.plan))))[1] == last(runner)[1]


def test_the_gate_stops_an_episode_among_objects(among):
    safety = {
        "gate": True,
        "workspace": [[0, -1, 0], [1, 1, 0.3]],
        "table": 0,
        "max_tool_speed": 1,
        "max_contact_force": 9,
    }
    assert "outside the `workspace`" in last(among(keys={"safety": safety}))[1]["stop_reason"]


def test_cameras_of_the_scene_and_of_the_robot_show_what_shifts_did(among, tmp_path):
    Image.fromarray(np.full((700, 700, 3), (250, 0, 0), np.uint8)).save(tmp_path / "red.png")
    head = MESH + '<asset><texture name="red" type="2d" file="red.png"/><material name="red" texture="red"/></asset>'
    bodies = """<body name="mug" pos="0.5 -0.2 0"><freejoint/><geom type="mesh" mesh="cup" material="red"/></body>
      <camera name="side" pos="0.5 -0.7 0.05" xyaxes="1 0 0 0 0 1" fovy="30"/>
      <camera name="aimed" pos="0.5 -0.7 0.05" mode="targetbody" target="mug" fovy="30"/>"""
    shifts = scaled("size", 1.5), shift("scene", "camera_turn", 0.1, "aimed", axis="y")
    runner = among(bodies + SHELF, *shifts, head=head, cameras=["Side", "aimed", "wrist"], image_size=64)
    nominal, shifted = (first(runner, [0, 0], each) for each in runner.plan.conditions)

    def red(picture):
        return np.argwhere(picture[..., 0] > 2 * picture[..., 1].astype(int) + 20)

    assert len(red(shifted["side"][1])) / len(red(nominal["side"][1])) == pytest.approx(1.5**2, rel=0.2)
    moved = red(shifted["aimed"][0])[:, 1].mean() - red(nominal["aimed"][0])[:, 1].mean()
    assert moved == pytest.approx(0.1 * runner.plan.interface.observations["aimed"].focal, rel=0.15)
    assert nominal["wrist"].std() > 5 and (first(runner, [0], NOMINAL)["side"] == nominal["side"][0]).all()
    assert len({row["trajectory_hash"] for row in runner.episodes(runner.plan.shifted, [0, 0])}) == 1
    with pytest.raises(InputError, match="no distractors to shift"):
        among(MUG + SHELF, shift("scene", "distractors", 3), cameras="wrist")
    runner.plant.close()


def test_margins_has_an_axis_for_each_property_of_an_object(among):
    base = case_of(among(MUG + SHELF + DOOR))
    usual = {
        each.name for each in Directions(base, ["mug_mass", "mug_position=10cm", "cupboard_size_up", "shelf_yaw"]).found
    }
    assert usual == {
        "mug_mass_up",
        "mug_mass_down",
        "mug_position",
        "cupboard_size_up",
        "shelf_yaw_up",
        "shelf_yaw_down",
    }
    assert base.subject.plan.task.usual_axes() == ("mug_mass", "mug_friction", "mug_position")


@pytest.fixture
def example(tmp_path):
    return shutil.copytree(EXAMPLE, tmp_path / "lab", ignore=shutil.ignore_patterns("__pycache__"))


def test_paths_are_relative_to_their_file_and_every_file_is_hashed(example, monkeypatch):
    (example / "parts").mkdir()
    (example / "parts" / "all.xml").write_text('\ufeff<mujoco>\r\n<include file="../scene.xml"/></mujoco>')
    (example / "parts" / "meshes").symlink_to(example / "meshes")
    monkeypatch.chdir(example / "parts")
    for override, files in (([], set()), (["task_options.scene=all.xml"], {"all.xml"})):
        plan = Runner.load(load_scenario(example / "scenario.yaml", ["policy=scenes:hold", *override])).plan
        hashed = {name.rpartition("/")[2] for name in provenance.hashes(plan)["model"]}
        assert hashed >= {"scene.xml", "mug.obj", "fr3.xml"} | files


def test_a_worker_on_another_machine_is_sent_the_scene(example):
    runner = Runner.load(load_scenario(example / "scenario.yaml", [*OBSTACLES, "policy=expert"]))
    subject = PolicyUnderTest.of(runner)
    parcel = cluster._pack(subject)
    shutil.rmtree(example)
    assert "mug_position" in cluster._unpack(subject, parcel).plan.interface.observations


def test_the_example_policy_shelves_the_mug(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    _, row = last(Runner.load(load_scenario(EXAMPLE / "scenario.yaml")))
    assert row["success"] == 1 and row["mug_distance"] < 0.02


@pytest.mark.slow
def test_both_engines_and_a_replay_agree_on_the_example(example, robustrl, tmp_path):
    short = ["lab/scenario.yaml", "--trust-code", "--set", "episodes=1", "--batch", 1]
    for engine in ("ros", "inprocess"):
        result = robustrl("run", *short, "--engine", engine, "--out", engine)
        assert result.returncode == 0, result.stderr
    ros, inprocess = (by_episode(tmp_path / engine) for engine in ("ros", "inprocess"))
    assert ros == inprocess and [row["success"] for row in ros.values()] == ["1", "1"]
    assert manifest(tmp_path / "ros")["scenario"]["task_options"]["scene"] == str(example / "scene.xml")
    assert robustrl("replay", "ros", "--row", 2, "--trust-code", PYTHONPATH=str(example)).returncode == 0


@pytest.mark.slow
def test_margins_finds_how_heavy_and_how_far_the_mug_may_be(example, robustrl, tmp_path):
    axes = ["--axis", "mug_mass=40", "--axis", "mug_position=1m", "--steps", 1, "--target", 0.5, "--confidence", 0.8]
    result = robustrl("margins", "lab/scenario.yaml", "--trust-code", "--set", "shifts=[]", *axes, "--out", "out")
    assert result.returncode == 0, result.stderr
    margins = json.loads((tmp_path / "out" / "margins.json").read_text())
    assert margins == {"mug_mass_up": {"holds": 1, "fails": 40}, "mug_position": {"holds": 0, "fails": 1}}


def test_the_page_shows_the_example_and_every_key():
    page = (ROOT / "docs" / "scenes.md").read_text()
    shown = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    assert shown.items() <= yaml.safe_load((EXAMPLE / "scenario.yaml").read_text()).items()
    fields = TASKS["scene"].model_fields | Rule.model_fields
    assert [key for name, field in fields.items() if f"`{(key := field.alias or name)}`" not in page] == []


@pytest.mark.parametrize(
    ("rule", "extremes"),
    [
        (ON_SHELF, (0, 1.03)),
        ({"body": "mug", "beyond": "2 m", "of": "top"}, (1, None)),
        ({"body": "mug", "above": "25 cm"}, (-0.75, None)),
        ({"body": "mug", "max_tilt": "10 deg"}, (0, np.pi)),
        ({"joint": "door", "above": "60 deg"}, (0, np.pi / 2)),
    ],
)
def test_an_interval_allows_for_an_episode_that_misses_its_rule_widely(among, rule, extremes):
    plan = among(MUG + SHELF + DOOR, success=[rule, {"body": "mug", "above": 1}]).plan
    assert plan.extremes[plan.task.checks[0].metric] == pytest.approx(extremes)
