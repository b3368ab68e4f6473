"""`robustrl calibrate` and `robustrl score`, on bags that we recorded and on bags that another library wrote."""

import csv
import json
import shutil
import sqlite3
import subprocess

import h5py
import numpy as np
import pytest
import yaml
from conftest import ROBUSTRL
from emulation import Emulator
from hardware import CELL, Operated
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from robustrl_ros.bags import rescoring
from robustrl_ros.bags.calibration import measured
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.survey import Survey
from robustrl_ros.bags.timing import LinkFit, without_overtaking
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.units import parse
from robustrl_ros.drivers.disrupt.disruption import Disruption, read_shift
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import load_scenario
from robustrl_ros.messages.definitions import Field
from robustrl_ros.results.episode_file import read_episodes
from robustrl_ros.robots.robot_file import load_robot

KNOWN = [
    {"channel": "observation", "mode": "gauss", "param": "joint_velocity", "severity": 0.3},
    {"channel": "observation", "mode": "gauss", "param": "orientation", "severity": 0.01},
    {"channel": "observation", "mode": "bias", "param": "joint_position", "severity": 0.01},
    {"channel": "observation", "mode": "drop", "severity": 0.08},
    {"channel": "latency", "mode": "fixed", "param": "obs_delay", "severity": "14 ms"},
]
ON_ACTIONS = [
    {"channel": "action", "mode": "gauss", "param": "joint_target", "severity": 0.02},
    {"channel": "action", "mode": "drop", "severity": 0.05},
    {"channel": "latency", "mode": "fixed", "param": "action_delay", "severity": "6 ms"},
]


def severities(path):
    """By the shifts' labels, in SI units. The scenario must be one that runs."""
    return {shift.label: shift.stage.strength.high for shift in Runner.load(load_scenario(path)).plan.shifts}


def rows_of(folder):
    with (folder / "episodes.csv").open() as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    keys = {"task": "g1/walk", "task_options": {"duration": "5 s"}, "policy": "g1_walk", "episodes": 2}
    (folder / "known.yaml").write_text(yaml.safe_dump(keys | {"shifts": KNOWN + ON_ACTIONS}))
    subprocess.run([ROBUSTRL, "run", "known.yaml", "--composed", "--out", "out"], cwd=folder, check=True, timeout=300)
    return folder / "out"


@pytest.mark.slow
def test_a_runs_shifts_are_recovered_from_its_bag_alone(run, robustrl, tmp_path):
    shutil.copy(run / "run.mcap", tmp_path)
    done = robustrl("calibrate", "run.mcap", "--out", "fitted.yaml")
    assert done.returncode == 0, done.stderr
    fitted, shifted = severities(tmp_path / "fitted.yaml"), [r for r in rows_of(run) if r["condition"] == "shifted"]

    def dose(label):
        """So few draws come out some way from their severity."""
        return np.mean([float(row[f"dose_{label}"]) for row in shifted])

    assert fitted == {
        "observation_gauss_joint_velocity": pytest.approx(0.3, rel=0.1),
        "observation_gauss_orientation": pytest.approx(0.01, rel=0.1),
        "observation_bias_joint_position": pytest.approx(dose("observation_bias_joint_position"), rel=0.1),
        "observation_drop": pytest.approx(dose("observation_drop"), abs=0.01),
        "latency_fixed_obs_delay": pytest.approx(0.014),
        "action_gauss_joint_target": pytest.approx(0.02, rel=0.1),
        "action_drop": pytest.approx(dose("action_drop"), abs=0.01),
        "latency_fixed_action_delay": pytest.approx(0.006),
    }
    again = robustrl("calibrate", "run.mcap", "--out", "fitted.yaml")
    assert again.returncode == 2 and "--overwrite" in again.stderr
    assert robustrl("calibrate", "run.mcap", "--out", "fitted.yaml", "--overwrite").returncode == 0
    (tmp_path / "fitted.yaml").write_text(tuned := "seed: 3\n" + (tmp_path / "fitted.yaml").read_text())
    refused = robustrl("calibrate", "run.mcap", "--out", "fitted.yaml", "--overwrite")
    assert (refused.returncode, (tmp_path / "fitted.yaml").read_text()) == (2, tuned)


@pytest.mark.slow
def test_a_stand_ins_shifts_are_recovered(robustrl, tmp_path, scenario_file):
    with Emulator("g1", tmp_path, scenario_file(task="g1/walk", shifts=KNOWN)) as robot:
        robot.order("begin")
        robot.until(lambda status: status["elapsed"] > 2.5)
    doses = json.loads((robot.out / "manifest.json").read_text())["final"]["doses"]
    done = robustrl("calibrate", robot.out, "--out", "fitted.yaml")
    assert done.returncode == 0, done.stderr
    fitted = severities(tmp_path / "fitted.yaml")
    assert fitted["observation_gauss_joint_velocity"] == pytest.approx(0.3, rel=0.1)
    assert fitted["observation_gauss_orientation"] == pytest.approx(0.01, rel=0.1)
    assert fitted["observation_bias_joint_position"] == pytest.approx(
        doses["dose_observation_bias_joint_position"], rel=0.1
    )
    assert fitted["latency_fixed_obs_delay"] == pytest.approx(0.014, abs=0.002)
    assert fitted["observation_drop"] == pytest.approx(doses["dose_observation_drop"], abs=0.01)


@pytest.mark.slow
def test_score_gives_the_runs_own_rows_without_its_table(run, robustrl, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    done = robustrl("score", copy, "--out", "same")
    assert (done.returncode, done.stderr) == (0, "") and "4 agree" in done.stdout
    assert rows_of(tmp_path / "same") == rows_of(run)
    (copy / "episodes.csv").unlink()
    assert robustrl("score", copy / "run.mcap", "--out", "again").returncode == 0
    columns = [*json.loads((run / "manifest.json").read_text())["metrics"], "trajectory_hash", "condition", "episode"]
    assert [[row[c] for c in columns] for row in rows_of(tmp_path / "again")] == [
        [row[c] for c in columns] for row in rows_of(run)
    ]


def test_score_names_a_row_that_was_changed_and_an_episode_that_was_cut(run, robustrl, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy")
    table, bag = copy / "episodes.csv", copy / "run.mcap"
    table.write_text(table.read_text().replace(rows_of(run)[0]["distance"], "99.0"))
    bag.write_bytes(bag.read_bytes()[: bag.stat().st_size * 7 // 8])
    done = robustrl("score", copy, "--out", "cut")
    assert done.returncode == 0
    for warning in (
        "is cut short",
        "episode 1 (shifted) is left out",
        "(nominal) differs from episodes.csv in distance",
    ):
        assert warning in done.stderr
    assert rows_of(tmp_path / "cut") == rows_of(run)[:3]


@pytest.mark.slow
def test_a_run_on_hardware_keeps_its_voids_and_marks(robustrl, tmp_path, scenario_file):
    noisy = {"channel": "observation", "mode": "gauss", "param": "joint_velocity", "severity": 0.05}
    task = {"task": "franka/reach", "task_options": {"duration": 1}}
    scenario = task | {"policy": "franka_reach", "episodes": 1, "safety": CELL, "hardware": {"homing_speed": 1}}
    with (
        Emulator("franka", tmp_path, scenario_file(**task, shifts=[noisy]), "--rate", 100) as robot,
        Operated(tmp_path, robot, scenario) as run,
    ):
        run.arm()
        run.say("start", r"\[held\].*Last: nominal 0")
        run.say("void", "Next: nominal 0")
        run.say("home", r"\[ready\]")
        run.say("start", r"\[held\].*Last: nominal 0, (failure|success)")
        run.say("success", "Last: nominal 0, success")
        run.finish()
    done = robustrl("score", run.out, "--out", "again")
    assert (done.returncode, done.stderr) == (0, "") and "1 agree" in done.stdout
    assert rows_of(tmp_path / "again") == rows_of(run.out) and len(read_episodes(run.out, "voided.csv")) == 1
    assert [(row["mark"], row["success"]) for row in rows_of(run.out)] == [("success", "1")]
    assert robustrl("collect", run.out, "--out", "logs.hdf5").returncode == 0
    with h5py.File(tmp_path / "logs.hdf5") as logs:  # the voided trial is left out, and a late step may be
        assert 0.5 < len(logs["rewards"]) / int(rows_of(run.out)[0]["steps"]) <= 1
    (own,) = measured(reader := BagReader(run.out), Survey(reader, [], {}, False, "shifted"))
    assert own.link.delay is None and own.signals["joint_velocity"].noise == pytest.approx(0.05, rel=0.5)


def write_foreign(path, storage, count=6000, bias=0.0, moving=True):
    """An arm and an IMU at 200 Hz with no true copy, 12 ms late with 1.5 ms of jitter, and with 5 % lost."""
    store, random, names = (
        get_typestore(Stores.ROS2_HUMBLE),
        np.random.default_rng(0),
        list(load_robot("franka").joints),
    )

    def make(kind, *fields):
        return store.types[kind.replace("/", "/msg/")](*fields)

    with Writer(path, version=8, storage_plugin=storage) as writer:
        arm = writer.add_connection("/joint_states", "sensor_msgs/msg/JointState", typestore=store)
        imu = writer.add_connection("/sensors/imu", "sensor_msgs/msg/Imu", typestore=store)
        for n in np.flatnonzero(random.random(count) >= 0.05).tolist():
            stamp, angles = 1_700_000_000 * 10**9 + n * 5_000_000, moving * (n * 0.005 * np.arange(1, 8))
            header = make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp, 10**9)), "")
            position, velocity = np.sin(angles) + random.normal(0, 0.002, 7), np.sin(angles) + random.normal(0, 0.05, 7)
            rate, none = make("geometry_msgs/Vector3", *random.normal(bias, 0.03, 3)), np.zeros(9)
            unknown = make("geometry_msgs/Quaternion", 0, 0, 0, 0)
            for topic, message in (
                (arm, make("sensor_msgs/JointState", header, names, position, velocity, np.zeros(0))),
                (imu, make("sensor_msgs/Imu", header, unknown, none, rate, none, rate, none)),
            ):
                came = stamp + 12_000_000 + int(random.exponential(1.5e6))
                writer.write(topic, came, store.serialize_cdr(message, topic.msgtype))
    return next(file for file in path.iterdir() if file.suffix in (".mcap", ".db3"))


@pytest.fixture(scope="module", params=[StoragePlugin.MCAP, StoragePlugin.SQLITE3], ids=["mcap", "sqlite"])
def foreign(request, tmp_path_factory):
    file = write_foreign(tmp_path_factory.mktemp("foreign") / "bag", request.param)
    if file.suffix == ".db3":
        with sqlite3.connect(file) as database:
            database.execute("DROP TABLE message_definitions")  # as on Humble
    return file


@pytest.mark.slow
def test_a_moving_robots_bag_needs_no_true_copy(foreign, robustrl, tmp_path):
    done = robustrl("calibrate", foreign.parent)
    assert (done.returncode, done.stderr) == (0, "")
    scenario = yaml.safe_load(done.stdout)
    assert scenario["task"] == "franka/reach" and "angular_velocity is left out" in done.stdout
    found = {(s["mode"], s.get("param")): parse(s["severity"], "s").value for s in scenario["shifts"]}
    assert found == {
        ("gauss", "joint_position"): pytest.approx(0.002, rel=0.1),
        ("drop", None): pytest.approx(0.05, abs=0.01),
        ("fixed", "obs_delay"): pytest.approx(0.012, abs=0.001),
        ("jitter", "obs_delay"): pytest.approx(0.0015, rel=0.1),
    }


def test_a_bag_that_is_cut_is_read_up_to_the_cut(foreign, tmp_path):
    whole, content = [data for _, _, data in BagReader(foreign)], foreign.read_bytes()
    for share in (0.1, 0.5, 0.8):
        cut = tmp_path / f"cut{foreign.suffix}"
        cut.write_bytes(content[: int(share * len(content))])
        reader = BagReader(cut)
        read = [data for _, _, data in reader]
        assert read == whole[: len(read)]
        assert len(read) / len(whole) == pytest.approx(share, abs=0.05)
        assert len(reader.warnings) == 1 and "is cut short" in reader.warnings[0]


def test_large_messages_are_salvaged_whole_or_not_at_all(tmp_path):
    random = np.random.default_rng(0)
    blobs = [b"\0\1" + random.bytes(size) for size in random.integers(3000, 30_000, 60)]
    with Writer(tmp_path / "bag", version=8) as writer:
        topic = writer.add_connection("/image", "sensor_msgs/msg/Image", typestore=get_typestore(Stores.ROS2_HUMBLE))
        for time, blob in enumerate(blobs):
            writer.write(topic, time, blob)
    file = tmp_path / "bag" / "bag.db3"
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    read = [(time, data) for _, time, data in BagReader(file)]
    assert len(read) > 20 and read == list(enumerate(blobs))[: len(read)]


def test_a_compressed_chunk_that_is_damaged_is_not_believed(run, tmp_path):
    content = bytearray((run / "run.mcap").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 20_000] = bytes(20_000)
    (tmp_path / "bad.mcap").write_bytes(content)
    reader = BagReader(tmp_path / "bad.mcap")
    read, whole = ([data for _, _, data in bag] for bag in (reader, BagReader(run)))
    assert 0 < len(read) < len(whole) and read == whole[: len(read)] and reader.warnings


def test_bias_shows_only_at_rest(tmp_path):
    bag = write_foreign(tmp_path / "bag", StoragePlugin.MCAP, 1000, bias=0.02, moving=False)
    for still, bias in ((False, None), (True, pytest.approx(0.02, rel=0.1))):
        arm, imu = Survey(BagReader(bag), [], {}, still, "").fits()
        assert (imu.signals["angular_velocity"].bias, imu.signals["angular_velocity"].noise) == (
            bias,
            pytest.approx(0.03, rel=0.1),
        )
        assert not arm.signals["joint_position"].bias and not arm.signals["joint_velocity"].bias


def test_jitter_that_overtakes_is_not_taken_for_loss():
    shifts = [read_shift("mode: drop, severity: 0.1"), read_shift("mode: jitter, severity: 8 ms")]
    link, lateness = Disruption(shifts, {"": [Field("n", "uint32")]}, 0), []
    for n in range(6000):
        while (due := link.next_due) is not None and due < n * 10**7:
            lateness += [due / 1e9 - int.from_bytes(data[4:], "little") / 100 for data in link.take(due)]
        link.put(b"\0\1\0\0" + n.to_bytes(4, "little"), n * 10**7)
    fit = LinkFit(len(lateness), 0.01, 0.0, np.mean(lateness), 1 - len(lateness) / 6000, 1.0, 0)
    assert fit.loss > 0.2
    without_overtaking(fit, 1e-4, lockstep=False)
    assert (fit.jitter, fit.loss) == (pytest.approx(0.008, rel=0.1), pytest.approx(0.1, abs=0.015))


@pytest.mark.parametrize(
    ("content", "complaint"), [(b"", "not an MCAP"), (b"#ROSBAG V2.0\n", "ROS 1"), (b"\x28\xb5\x2f\xfd", "zstd -d")]
)
def test_what_is_not_a_bag_is_named(tmp_path, content, complaint):
    (tmp_path / "a.mcap").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        BagReader(tmp_path)


def test_a_topic_that_is_not_there_is_named(run):
    with pytest.raises(InputError, match=r"unknown topic '/imu'; choose from .*sensors/imu"):
        Survey(BagReader(run), ["/imu"], {}, False, "")


def rescored(run, change):
    """`change(message, number)` edits each JointState of the plant's."""
    store, reader = get_typestore(Stores.ROS2_HUMBLE), BagReader(run)

    class Changed(BagReader):
        def __iter__(self):
            count = 0
            for topic, time, data in reader:
                if topic.name.endswith("sensors/joint_states"):
                    message, count = store.deserialize_cdr(data, topic.kind), count + 1
                    message.position = message.position.copy()
                    change(message, count)
                    data = bytes(store.serialize_cdr(message, topic.kind))
                yield topic, time, data

    bag = Changed(run)
    plan, _ = rescoring.plan_and_manifest(bag, None)
    rows = rescoring.scored(bag, plan, plan.metrics)
    return [row["trajectory_hash"] for row in rows], " ".join(bag.warnings)


def test_score_reads_joints_by_name_and_scores_no_episode_with_a_damaged_reading(run):
    def reverse(message, number):
        if number % 2:
            for field in ("name", "position", "velocity", "effort"):
                setattr(message, field, getattr(message, field)[::-1].copy())

    def damage(message, number):
        message.position[3] = {9: np.nan, 260: np.inf}.get(number, message.position[3])

    hashes = [row["trajectory_hash"] for row in rows_of(run)]
    assert rescored(run, reverse) == (hashes, "")
    scored, warnings = rescored(run, damage)
    assert scored == hashes[2:] and warnings.count("joint_position is NaN or infinite at step") == 2
