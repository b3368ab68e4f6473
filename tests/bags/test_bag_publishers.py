"""`calibrate` and `score` on bags with several publishers to a topic, and with readings that are not numbers."""

import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from robustrl_ros.bags import calibration
from robustrl_ros.bags.reading import BagReader
from robustrl_ros.bags.survey import Survey
from robustrl_ros.core.errors import InputError
from robustrl_ros.robots.robot_file import load_robot

STORE, JOINT_STATE = get_typestore(Stores.ROS2_HUMBLE), "sensor_msgs/msg/JointState"
ARM, FINGERS = list(load_robot("franka").joints), ["fr3_finger_joint1", "fr3_finger_joint2"]
G1 = list(load_robot("g1").joints)
NOISE = {"gauss joint_position": pytest.approx(0.003, rel=0.07)}


def published(joints, rate=200, noise=0.003, start=0, seconds=3, topic="/joint_states", seed=0):
    """Each joint rests at a place of its own."""
    random, rest = np.random.default_rng([seed, len(joints)]), np.arange(len(joints)) / 3
    return [
        {"topic": topic, "stamp": 10**18 + start + round(n * 1e9 / rate), "name": list(joints),
         "position": random.normal(rest, noise), "velocity": random.normal(0 * rest, 10 * noise)}
        for n in range(seconds * rate)
    ]  # fmt: skip


@pytest.fixture(scope="module")
def plans():
    return {name: calibration.unshifted_plan(name, ()) for name in ("franka_reach", "g1_walk")}


@pytest.fixture
def calibrated(tmp_path, plans):
    def draft(messages, scenario="franka_reach", still=False, references=()):
        with Writer(path := tmp_path / f"bag{len([*tmp_path.iterdir()])}", version=8) as writer:
            names = {message["topic"] for message in messages}
            topics = {name: writer.add_connection(name, JOINT_STATE, typestore=STORE) for name in names}
            for m in sorted(messages, key=lambda message: message["stamp"]):
                time = STORE.types["builtin_interfaces/msg/Time"](*divmod(m["stamp"], 10**9))
                header = STORE.types["std_msgs/msg/Header"](time, m.get("frame", ""))
                arrays = (np.array(m.get(field, ()), dtype=float) for field in ("position", "velocity", "effort"))
                data = STORE.serialize_cdr(STORE.types[JOINT_STATE](header, m["name"], *arrays), JOINT_STATE)
                writer.write(topics[m["topic"]], m["stamp"] + 1000, data)
        survey = Survey(reader := BagReader(path), [], dict(references), still, "shifted")
        made = calibration.Draft(plans[scenario], calibration.measured(reader, survey))
        return {f"{s['mode']} {s.get('param')}": s["severity"] for s in made.shifts}, " ".join(made.notes), made.fits

    return draft


@pytest.mark.parametrize("still", [False, True])
def test_a_faster_gripper_on_the_arms_topic_changes_nothing(calibrated, still):
    shifts, notes, fits = calibrated(published(ARM) + published(FINGERS, 900, 0.1, 123_456), still=still)
    assert shifts == NOISE and "left out: fr3_finger_joint1, fr3_finger_joint2" in notes
    assert sorted(round(1 / fit.link.period) for fit in fits) == [200, 900]


def test_each_joint_of_a_robot_is_measured_from_its_own_publisher(calibrated):
    legs, rest = published(G1[:12], 200, 0.004), published(G1[12:], 70, 0.001, 10**6)
    shifts, _, _ = calibrated(legs + rest, "g1_walk")
    both = np.sqrt((12 * 0.004**2 + 17 * 0.001**2) / 29)
    assert shifts == {
        "gauss joint_position": pytest.approx(both, rel=0.07),
        "gauss joint_velocity": pytest.approx(10 * both, rel=0.07),
    }


def shuffled(messages):
    random = np.random.default_rng(1)
    orders = [random.permutation(len(m["name"])) for m in messages]
    return [
        m | {"name": [m["name"][n] for n in order], "position": m["position"][order], "velocity": m["velocity"][order]}
        for m, order in zip(messages, orders, strict=True)
    ]


@pytest.mark.parametrize("prefix", ["fr3", "left_fr3", "panda"])
def test_joints_go_by_name_in_any_order(calibrated, prefix):
    messages = published([name.replace("fr3", prefix) for name in (*ARM, *FINGERS)])
    for message in messages:
        message["position"][7:] = 0.04
    assert calibrated(shuffled(messages))[0] == NOISE


def test_a_true_copy_may_have_other_joints_and_another_order(calibrated):
    true = shuffled(published([*ARM, *FINGERS], noise=0, topic="/true"))
    assert calibrated(true + published(ARM), references={"/joint_states": "/true"})[0] == NOISE


@pytest.mark.parametrize("still", [False, True])
@pytest.mark.parametrize("mark", [np.nan, np.inf, -np.inf, np.finfo(float).max])
def test_a_reading_that_is_no_number_costs_only_itself(calibrated, mark, still):
    messages = published(ARM)
    for n, message in enumerate(messages):
        message["position"][[2, 4] if n % 40 == 0 else 4] = mark
    shifts, notes, _ = calibrated(messages, still=still)
    assert shifts == NOISE and "joint_position is measured without fr3_joint5," in notes


def test_a_field_that_is_missing_or_short_is_not_measured(calibrated):
    sometimes = [m | {"velocity": []} if n % 25 == 0 else m for n, m in enumerate(published(G1))]
    assert calibrated(sometimes, "g1_walk")[0]["gauss joint_velocity"] == pytest.approx(0.03, rel=0.07)
    shifts, notes, _ = calibrated([m | {"velocity": m["velocity"][1:]} for m in published(G1)], "g1_walk")
    assert shifts == NOISE and "No noise is given for joint_velocity" in notes


def test_a_message_that_leaves_a_joint_out_is_not_a_loss(calibrated):
    def short(message):
        return message | {key: message[key][:6] for key in ("name", "position", "velocity")}

    shifts, notes, _ = calibrated([m if n % 20 else short(m) for n, m in enumerate(published(ARM))])
    assert shifts == NOISE and "No loss is given" in notes
    lost = calibrated([m for n, m in enumerate(published(ARM)) if n % 20] + published(FINGERS, 30))[0]
    assert lost["drop None"] == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("rate", [200, 60])
def test_publishers_of_the_same_joints_are_told_apart_by_their_frames_or_refused(calibrated, rate):
    arm, echo = published(ARM), published(ARM, rate, 0.02, 1_500_000, seed=1)[:-1]
    assert calibrated(arm + [m | {"frame": "echo"} for m in echo])[0] == NOISE
    with pytest.raises(InputError, match="several publishers"):
        calibrated(arm + echo)


def test_uneven_stamps_are_not_taken_for_several_publishers(calibrated):
    late = np.random.default_rng(0).uniform(0, 3e6, 600).astype(int).tolist()
    messages = [m | {"stamp": m["stamp"] + by} for m, by in zip(published(ARM), late, strict=True)]
    assert calibrated(messages)[0]["gauss joint_position"] == NOISE["gauss joint_position"]
