"""What RViz, Foxglove and tf2 get from a run."""

import contextlib
import json
import os
import re

import mujoco
import numpy as np
import pytest
import yaml
from conftest import ROOT
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from peers import Peer
from rclpy.time import Time
from runs import g1, rows, runner_of, shift, started
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from transforms import in_root, matrix_of, read_tf, typestore, urdf_tree
from type_description_interfaces.srv import GetTypeDescription

from robustrl_ros.nodes import wire
from robustrl_ros.nodes.model_publisher import LATCHED, ModelPublisher
from robustrl_ros.nodes.tf_message import tf_message_type

NAMESPACE = f"/seen{os.getpid()}"
PREFIX = f"{NAMESPACE[1:]}/"
PICK = {"task": "franka/pick", "policy": "expert", "task_options": {"duration": 1}, "episodes": 5000}


@contextlib.contextmanager
def picking(scenario_file, out):
    with started("run", scenario_file(**PICK), "--out", out, "--namespace", NAMESPACE, "--composed") as run:
        yield
        run.terminate()
        said = run.communicate(timeout=60)[1].splitlines()[1:]
        assert list(filter(None, said)) == ["interrupted"]  # an older Rich ends a hidden progress bar with a blank line


def tool_in_mujoco(joints):
    model = mujoco.MjModel.from_xml_path(str(ROOT / "sim" / "franka" / "fr3.xml"))
    data = mujoco.MjData(model)
    data.qpos[:7] = joints
    mujoco.mj_kinematics(model, data)
    return np.column_stack([data.site("tool").xmat.reshape(3, 3), data.site("tool").xpos])


def by_stamp(messages):
    return {wire.stamp_of(message): message for message in messages}


def test_a_run_publishes_its_tree_description_poses_and_diagnostics_and_goes_as_it_would(scenario_file, tmp_path):
    with Peer(NAMESPACE) as peer, picking(scenario_file, tmp_path / "out"):
        kind = tf_message_type()
        moving, fixed = peer.collect(kind, "/tf", 100, raw=True), peer.collect(kind, "/tf_static", LATCHED, raw=True)
        descriptions = peer.collect(String, "robot_description", LATCHED)
        joints = peer.collect(JointState, "sensors/joint_states", 100)
        tool, block = (peer.collect(PoseStamped, topic, 100) for topic in ("tool_pose", "objects/object"))
        diagnostics = peer.collect(DiagnosticArray, "/diagnostics", 10)

        def ours(heard):  # other tests' runs may share these topics
            return dict(read_tf(data) for data in heard if PREFIX.encode() in data)

        def entries():
            return {entry.name: entry for message in diagnostics for entry in message.status if NAMESPACE in entry.name}

        peer.until(lambda: len(entries()) == 3 and descriptions and min(map(len, (joints, tool, block))) > 60)
        peer.until(lambda: ours(fixed) and ours(moving) and rows(tmp_path / "out"))
        topics = {name for name, _ in peer.node.get_publisher_names_and_types_by_node("simulator", NAMESPACE)}
        (publisher,) = (x for x in peer.node.get_publishers_info_by_topic("/tf") if x.node_namespace == NAMESPACE)
        client = peer.node.create_client(GetTypeDescription, "simulator/get_type_description")
        peer.until(client.service_is_ready)
        asked = GetTypeDescription.Request(type_name=publisher.topic_type, type_hash=str(publisher.topic_type_hash))
        described = peer.result(client.call_async(asked)).type_description

    (static,), trees, joints, tool, block = ours(fixed).values(), ours(moving), *map(by_stamp, (joints, tool, block))
    stamps = trees.keys() & joints.keys() & tool.keys() & block.keys()
    assert len(stamps) > 10
    for stamp in sorted(stamps)[:: len(stamps) // 10]:
        tree, state = static | trees[stamp], joints[stamp]
        positions = dict(zip(state.name, state.position, strict=True)) | {f"fr3_finger_joint{n}": 0 for n in (1, 2)}
        for found in (tree, urdf_tree(descriptions[-1].data, positions)):
            assert found.keys() == tree.keys()
            np.testing.assert_allclose(
                in_root(found, f"{PREFIX}tool")[1][:3], tool_in_mujoco(state.position), atol=1e-6
            )
        for frame, message in (("tool", tool[stamp]), ("object", block[stamp])):
            root, pose = in_root(tree, PREFIX + frame)
            assert root == message.header.frame_id == f"{PREFIX}world"
            np.testing.assert_allclose(matrix_of(message.pose.position, message.pose.orientation), pose, atol=1e-6)

    runner = runner_of(PICK)
    (alone,) = runner.episodes(runner.plan.conditions[0], [0])
    assert rows(tmp_path / "out")[0]["trajectory_hash"] == alone["trajectory_hash"]
    assert {(x.level, x.hardware_id) for x in entries().values()} == {(b"\0", "franka/pick")}
    assert entries().keys() == {f"{NAMESPACE}/{role}" for role in ("simulator", "policy", "recorder")}

    assert str(publisher.topic_type_hash) == typestore().hash_rihs01(publisher.topic_type)
    (field,) = described.type_description.fields
    assert (field.name, field.type.nested_type_name) == ("transforms", "geometry_msgs/msg/TransformStamped")
    assert field.type.type_id == field.type.FIELD_TYPE_NESTED_TYPE_UNBOUNDED_SEQUENCE
    assert len(described.referenced_type_descriptions) == 6

    shown = {topic.replace("/robustrl", NAMESPACE) for topic in topics_of_layouts("run")}
    assert shown - topics == {f"{NAMESPACE}/objects/{name}" for name in ("goal", "handle")}  # the other tasks'


def topics_of_layouts(name):
    displays = yaml.safe_load((ROOT / "config/rviz" / f"{name}.rviz").read_text())["Visualization Manager"]["Displays"]
    in_rviz = {x["Value"] for display in displays for key, x in display.items() if key.endswith("Topic")}
    in_foxglove = re.findall(
        r'"(/[\w/]+)"', json.dumps(json.loads((ROOT / f"config/foxglove/{name}.json").read_text()))
    )
    assert in_rviz | {"/diagnostics"} == set(in_foxglove)
    return in_rviz


def test_the_layouts_for_a_stand_in_show_the_same_topics():
    assert "/robot_description" in topics_of_layouts("emulate")


def test_nothing_is_described_until_somebody_listens_and_a_changed_model_is_described_again():
    runner = runner_of(g1(shift("dynamics", "rough", 0.03)))
    with Peer(f"{NAMESPACE}_alone") as peer:
        publisher = ModelPublisher(peer.node, runner.plan.robot)
        publisher.publish(None, None, 0)  # it does not even look at them
        heard = peer.collect(String, "robot_description", LATCHED)
        peer.until(publisher.publishers[0].get_subscription_count)
        for count, condition in enumerate(runner.plan.conditions):
            runner.loop(condition, [0])
            for stamp in range(3):
                publisher.publish(*runner.plant.mujoco(), stamp)
            peer.until(lambda count=count: len(heard) > count)
        level, rough = (set(re.findall(r'file://(.*?)"', message.data)) for message in heard)
        (ground,) = rough - level
        assert os.access(ground, os.R_OK)
        publisher.close()
        assert not os.access(ground, os.F_OK)


def test_tf2_ros_gives_the_tools_pose_as_mujoco_does(scenario_file, tmp_path):
    tf2_ros = pytest.importorskip("tf2_ros", reason="needs tf2_ros, of which there is no wheel")
    with Peer(NAMESPACE) as peer, picking(scenario_file, tmp_path / "out"):
        buffer, frames = tf2_ros.Buffer(), (f"{PREFIX}world", f"{PREFIX}tool")
        tf2_ros.TransformListener(buffer, peer.node)
        joints = peer.collect(JointState, "sensors/joint_states", 100)
        peer.until(lambda: buffer.can_transform(*frames, Time()))
        for _ in range(20):
            state = peer.next(joints)
            when = Time.from_msg(state.header.stamp)
            peer.until(lambda when=when: buffer.can_transform(*frames, when))
            found = buffer.lookup_transform(*frames, when).transform
            pose = matrix_of(found.translation, found.rotation)
            np.testing.assert_allclose(pose[:3], tool_in_mujoco(state.position), atol=1e-6)
