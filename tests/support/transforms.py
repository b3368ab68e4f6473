"""Reading tf and a URDF without tf2, and without the code that wrote them."""

import functools
from xml.etree import ElementTree

import numpy as np
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation


@functools.cache
def typestore():
    return get_typestore(Stores.LATEST)


def matrix(position, rotation):
    placed = np.eye(4)
    placed[:3, :3], placed[:3, 3] = rotation.as_matrix(), position
    return placed


def matrix_of(position, orientation):
    """Of a message's two halves."""
    quaternion = [getattr(orientation, axis) for axis in "xyzw"]
    return matrix([getattr(position, axis) for axis in "xyz"], Rotation.from_quat(quaternion))


def read_tf(data):
    """A serialised `TFMessage`: its one stamp, and each child's parent and pose."""
    transforms = typestore().deserialize_cdr(data, "tf2_msgs/msg/TFMessage").transforms
    (stamp,) = {each.header.stamp.sec * 10**9 + each.header.stamp.nanosec for each in transforms}
    return stamp, {
        each.child_frame_id: (each.header.frame_id, matrix_of(each.transform.translation, each.transform.rotation))
        for each in transforms
    }


def in_root(tree, frame):
    """The name of the tree's root, and the frame's pose there."""
    pose = np.eye(4)
    while frame in tree:
        frame, step = tree[frame]
        pose = step @ pose
    return frame, pose


def numbers(text):
    return np.array(text.split(), dtype=float)


def origin_of(element):
    origin = element.find("origin")
    return matrix(numbers(origin.get("xyz")), Rotation.from_euler("xyz", numbers(origin.get("rpy"))))


def urdf_tree(text, positions):
    """Each link's parent and pose, with the joints at `positions`. A floating joint stays at its origin."""
    tree = {}
    for joint in ElementTree.fromstring(text).iter("joint"):
        pose = origin_of(joint)
        if (axis := joint.find("axis")) is not None:
            moved, slides = numbers(axis.get("xyz")) * positions[joint.get("name")], joint.get("type") == "prismatic"
            pose = pose @ matrix(moved * slides, Rotation.from_rotvec(moved * (not slides)))
        tree[joint.find("child").get("link")] = (joint.find("parent").get("link"), pose)
    return tree
