"""`margins`, `search` and `preflight`."""

import shutil

import numpy as np
import pytest
import yaml
from conftest import ROOT, SUPPORT
from runs import episodes, g1, gym, rows, runner_of, shift
from studies import completed, read

from robustrl_ros import InputError, make_shifted_env
from robustrl_ros.core.resources import shipped
from robustrl_ros.report.margins import margins_page
from robustrl_ros.results.summary import Margin, Summary, read_summary
from robustrl_ros.robots.robot_file import load_robot
from robustrl_ros.studies.execution.probes import SelfContact, chatter, saturated, top_speeds
from robustrl_ros.studies.margins.study import Margins
from robustrl_ros.studies.preflight import Preflight, PreflightSettings, measured_latency
from robustrl_ros.studies.search import Search

POLE = gym("CartPole-v1", "balancers:Steady", steps=60)


def success(*shifts):
    return np.mean([row["success"] for row in episodes(POLE | {"shifts": list(shifts)}, range(5000, 5150))])


def test_margins_bracket_the_limit_and_say_where_there_is_none(tmp_path):
    axes = ["action_delay", "bias=1e-4"]
    completed(Margins(runner_of(POLE), axes, steps=16), tmp_path, report=True)
    margins = read(tmp_path, "margins")
    assert margins["bias"] == {"holds": 1e-4, "fails": None} and list(margins) == ["action_delay", "bias"]
    holds, fails = (shift("latency", "fixed", f"{x} s", "action_delay") for x in margins["action_delay"].values())
    assert success(holds) > 0.9 > success(fails)
    page = (tmp_path / "report.html").read_text()
    assert "The limit was not reached by 0.0001" in page
    assert any(reason.startswith("action_noise") for reason in Margins(runner_of(POLE)).manifest.left_out)
    seeds = [row["episode_seed"] for row in rows(tmp_path) if row["shift"] == "action_delay"]
    assert len(set(seeds)) == len(seeds)


def test_a_margin_of_nothing_says_how_the_mildest_step_went(tmp_path):
    completed(study := Margins(runner_of(POLE), ["action_delay"], steps=16), tmp_path)
    summary = read_summary(tmp_path)
    assert "undecided" not in str(margins_page(study.manifest, summary).verdict)
    summary.margins["action_delay"].holds = 0.0
    mildest = [row["success"] for row in rows(tmp_path) if row["condition"] == "action_delay 20 ms"]
    words = f"the mildest step, 20 ms, is undecided: {mildest.count('1')} of {len(mildest)} episodes succeed"
    assert mildest and words in str(margins_page(study.manifest, summary).verdict)


def test_an_axis_has_its_directions_and_turns_the_scenarios_own_shift():
    own = shift("latency", "fixed", "30 ms", "action_delay")
    study = Margins(runner_of(g1(own)), ["mass", "friction", "ACTION-DELAY=0.1s", "kp_down", "joint_noise"])
    ends = {each.name: each.end for each in study.directions}
    assert ends == {
        "mass_up": 2,
        "mass_down": 0.4,
        "friction": 0.05,
        "action_delay": 0.1,
        "kp_down": 0.25,
        "joint_noise": 0.4,
    }
    assert [each.name for each in study.directions if each.replaces] == ["action_delay"]


@pytest.mark.parametrize(
    ("axis", "last"), [("imu_tilt=180deg", 3.1415), ("kp_down=0.11116", 0.1112), ("mass=1.3", 1.3)]
)
def test_rounding_takes_no_grid_past_its_end(axis, last):
    (direction,) = Margins(runner_of(g1()), [axis]).directions
    assert direction.grid(40)[-1] == last


def test_two_terrains_are_refused_before_a_study_starts():
    with pytest.raises(InputError, match="one terrain at a time"):
        Search(runner_of({"task": "go2/walk", "policy": "go2_walk"}), ["step", "slope_up"])
    on_stairs = {"task": "go2/walk", "policy": "go2_walk", "shifts": [shift("dynamics", "stairs_up", "2 cm")]}
    with pytest.raises(InputError, match=r"slope_up.*one terrain at a time"):
        Margins(runner_of(on_stairs), ["slope_up"])
    assert [each.name for each in Margins(runner_of(on_stairs), ["stairs_up"]).directions if each.replaces]


@pytest.mark.parametrize(
    ("axes", "message"),
    [(["mas"], "choose from mass"), (["mass=1"], "neutral"), (["mass=2kg"], "unit"), (["push", "push=1"], "twice")],
)
def test_a_bad_axis_is_refused(axes, message):
    with pytest.raises(InputError, match=message):
        Margins(runner_of(g1()), axes)


@pytest.mark.slow
def test_playground_takes_36_ms_of_action_delay_and_not_56(shared, tmp_path):
    walk = g1(policy=str(shared / "policies/playground/card.yaml"), duration=10)
    completed(Margins(runner_of(walk), ["action_delay=56ms"], steps=3, target=0.5, metric="upright"), tmp_path)
    assert read(tmp_path, "margins")["action_delay"] == {"holds": 0.038, "fails": 0.056}


@pytest.mark.slow
def test_search_finds_a_compound_inside_the_margins_and_saves_it(robustrl, tmp_path):
    envelope = ["relative_noise=4", "action_flip=0.5", "bias=1e-4"]
    completed(Margins(runner_of(POLE), envelope, steps=16), tmp_path / "margins")
    study = Search(runner_of(POLE), envelope, tmp_path / "margins")
    found = completed(study, tmp_path / "out", report=True)["found"]
    assert found["components"].keys() == {"relative_noise", "action_flip"}
    failure = yaml.safe_load((tmp_path / "out" / "failure.yaml").read_text())
    assert success(*failure["shifts"]) < 0.9 and all(
        success(part) > success(*failure["shifts"]) for part in failure["shifts"]
    )

    confirming = [row for row in rows(tmp_path / "out") if row["condition"] == found["condition"]]
    earlier = [row for row in (*rows(tmp_path / "out"), *rows(tmp_path / "margins")) if row not in confirming]
    assert not {row["episode_seed"] for row in confirming} & {row["episode_seed"] for row in earlier}
    result = robustrl("run", "out/failure.yaml", "--composed", "--out", "ros", PYTHONPATH=SUPPORT)
    assert result.returncode == 0, result.stderr
    again = [row["trajectory_hash"] for row in rows(tmp_path / "ros") if row["condition"] == "shifted"]
    assert again == [row["trajectory_hash"] for row in confirming]

    ranges = yaml.safe_load((tmp_path / "out" / "randomisation.yaml").read_text())
    assert ranges["ranges"]["action_flip"]["high"] == found["components"]["action_flip"]["value"]
    assert len(make_shifted_env("CartPole-v1", ranges["shifts"]).shifts) == 2
    with pytest.raises(InputError, match=r"measured on something else: subject\.policy"):
        Search(runner_of(POLE | {"policy": "balancers:Other"}), envelope, tmp_path / "margins")


def test_search_says_when_the_envelope_holds_no_failure(tmp_path):
    summary = completed(Search(runner_of(POLE), ["bias=1e-4"], steps=1), tmp_path, report=True)
    assert summary["found"] is None and not (tmp_path / "failure.yaml").exists()
    assert "No failure was confirmed" in (tmp_path / "report.html").read_text()


class Manoeuvres(Preflight):
    """Leaves out the margins, which take most of the time, and are tested above."""

    def measure(self, direction):
        yield []


def checked(policy, out, **keys):
    settings = PreflightSettings.build({"policy": str(policy), "episodes": 1, "duration": 4, **keys})
    summary = completed(Manoeuvres(settings), out, report=True)
    return summary, {check["name"] for check in summary["checks"] if not check["met"]} - {"action delay", "obs delay"}


@pytest.mark.slow
def test_preflight_passes_a_walker_and_fails_one_that_stands_still(tmp_path):
    assert checked("g1_walk", tmp_path / "walks")[1] == {"episodes"}
    with_friction = {"task_options": {"real_motors": {"curves": True}}}
    assert checked("g1_walk", tmp_path / "stiff", **with_friction)[1] == {"episodes", "turn: tracking"}
    assert "it needs 29" in (tmp_path / "walks" / "report.html").read_text()
    shutil.copytree(shipped("policies")["g1_walk"], tmp_path / "deaf")
    card = tmp_path / "deaf" / "card.yaml"
    card.write_text(card.read_text().replace("{term: command}", "{term: command, scale: 0}"))
    summary, unmet = checked(card, tmp_path / "stands")
    assert unmet == {
        "episodes",
        "stop",
        *(name + part for name in ("walk", "turn", "reverse") for part in ("", ": tracking")),
    }
    assert Summary(**summary).exit_status == 1 and "NOT READY" in (tmp_path / "stands" / "report.html").read_text()


@pytest.mark.slow
def test_preflight_names_an_input_that_the_robot_lacks(shared, tmp_path):
    card = shared / "policies/playground/card.yaml"
    assert "inputs" in checked(card, tmp_path / "bare", duration=2)[1]
    assert "inputs" not in checked(card, tmp_path / "odometry", duration=2, has=["linear_velocity"])[1]


def delay_margin(holds):
    return Margin(holds=holds, fails=None, unit="s", neutral=0, end=0.16, places=41, episodes=0)


@pytest.mark.parametrize(("holds", "ready"), [(0.046, True), (0.044, False), (None, False)])
def test_preflight_holds_the_delay_margins_against_the_latency(holds, ready):
    study = Preflight(PreflightSettings.build({"policy": "g1_walk", "latency": "30ms"}))
    study.margins = {"action_delay": delay_margin(0.09), "obs_delay": delay_margin(holds)}
    assert [check.met for check in study._of_latency()] == [True, ready]
    with pytest.raises(InputError, match="ran in lockstep"):
        measured_latency(ROOT / "tests/formats/1/results")


def test_chatter_is_to_and_fro_and_not_speed():
    time = np.arange(100)[:, None]
    assert chatter(0.05 * (-1) ** time) == pytest.approx(0.1) and chatter(np.sin(time / 8)) < 0.005


def test_a_hand_inside_the_torso_is_a_self_collision_though_the_simulation_lets_it_pass():
    plant = runner_of(g1()).plant
    plant.reset([0], {})
    contact, qpos = SelfContact(plant.physics), plant.physics.running[0].qpos.copy()
    assert not contact.touches(qpos)
    for name, angle in (("left_shoulder_yaw_joint", -1.7), ("left_elbow_joint", 0), ("left_shoulder_pitch_joint", 0)):
        qpos[plant.physics.layout.model.joint(name).qposadr] = angle
    assert contact.touches(qpos)


def test_without_a_latency_preflight_says_up_to_which_the_policy_is_ready(tmp_path):
    class Measured(Preflight):
        def work(self):
            self.margins = {"action_delay": delay_margin(0.076), "obs_delay": delay_margin(0.064)}

    study = Measured(PreflightSettings.build({"policy": "g1_walk"}))
    assert [each.end for each in study.directions] == [0.16, 0.16]
    assert completed(study, tmp_path, report=True)["ready_up_to"] == 0.042
    assert "READY up to a latency of 42 ms" in (tmp_path / "report.html").read_text()


def test_preflight_runs_on_the_curves_where_the_robot_has_them():
    walker, arm = (Preflight(PreflightSettings.build({"policy": name})) for name in ("g1_walk", "franka_reach"))
    assert {shift["mode"] for case in walker.manoeuvres.values() for shift in case.shifts} == {"torque_speed"}
    assert "have their torque-speed curves" in walker.manifest.notes[0]
    assert not arm.base.shifts and "gives no `motors`" in arm.manifest.notes[0]


def test_a_motor_is_saturated_by_what_it_has_at_its_speed():
    runner = runner_of(g1(shift("dynamics", "torque_speed", 1)))
    for condition, expected in zip(runner.plan.conditions, ([], [18]), strict=True):
        runner.rollout(condition, [0])
        motors = runner.plant.physics.viewed
        motors.speeds[18] = 39  # an elbow, which has 3 N·m left there
        motors.aim(motors.joints + np.eye(29)[18] * (10 + motors.kd * 39) / motors.kp)
        motors.step()
        assert np.flatnonzero(saturated(motors)).tolist() == expected
    assert top_speeds(load_robot("go2"))[:3] == pytest.approx([30, 30, 30 / 1.917])


@pytest.mark.parametrize(
    ("typed", "words"),
    [("episodes=3", "unknown key 'episodes'"), ("task_options.duration=3", "pass --duration")],
)
@pytest.mark.slow
def test_preflight_sets_only_options_that_are_not_its_own(typed, words, robustrl):
    result = robustrl("preflight", "g1_walk", "--set", typed)
    assert result.returncode == 2 and words in result.stderr


def rests(seen):
    return load_robot({12: "go2", 23: "g1_23dof", 29: "g1"}[len(seen["joint_position"])]).rest.pose


@pytest.mark.slow
def test_a_trackers_manoeuvre_is_its_motion_and_its_position_is_no_sensor(tmp_path):
    motion = {"motion": str(ROOT / "config/motions/squat_50hz.csv")}
    keys = {"task": "g1/track", "task_options": motion}
    summary, unmet = checked(f"{__name__}:rests", tmp_path, **keys)
    checks = {check["name"]: check["found"] for check in summary["checks"]}
    assert {"track", "inputs"} <= unmet and not checks.keys() & {"stop", "reverse", "track: tracking"}
    assert "% of the motion" in checks["track"] and "--has position" in checks["inputs"]


@pytest.mark.slow
@pytest.mark.parametrize("robot", ["go2", "g1_23dof"])
def test_preflight_takes_every_bundled_walker(robot, tmp_path):
    summary, unmet = checked(f"{__name__}:rests", tmp_path, task=f"{robot}/walk", duration=2)
    assert {"walk", "reverse"} <= unmet and ("stand" in unmet) == (robot == "g1_23dof")
    assert "torque saturation" in {check["name"] for check in summary["checks"]}
