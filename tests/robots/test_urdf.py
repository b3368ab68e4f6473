"""The URDF and the link poses of a model, against MuJoCo's own kinematics."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest
from runs import g1, runner_of, shift
from scipy.spatial.transform import Rotation
from transforms import in_root, matrix, numbers, origin_of, urdf_tree

from robustrl_ros.robots.urdf import LinkTree, shape_of

# What URDF has no word for: several joints in a body, an anchor, a `ref`, a ball, mocap, no name, a pitch of 90°.
ODD = """
<mujoco>
  <asset>
    <mesh name="wedge" vertex="0 0 0  .2 0 0  0 .1 0  0 0 .3"/>
    <hfield name="bumps" nrow="2" ncol="3" size="1 2 .1 .1" elevation="0 0 0  0 .5 1"/>
  </asset>
  <worldbody>
    <geom type="hfield" hfield="bumps"/>
    <body name="cart" pos="0 0 1" euler="0 90 0">
      <joint name="x" type="slide" axis="1 0 0" ref="0.3"/>
      <joint name="pitch" axis="0 1 0" pos=".1 0 .2" ref="20"/>
      <geom type="capsule" fromto="0 0 0 .1 .2 .3" size=".05"/>
      <body pos=".1 .2 .3" euler="10 -90 30">
        <joint axis="1 2 3" range="-40 50"/>
        <geom type="mesh" mesh="wedge" pos=".1 0 0"/>
        <camera name="eye" pos="0 .1 0" euler="10 20 30"/>
        <body name="/x_link &lt;" pos="0 0 .4"><joint name="ball" type="ball" pos="0 .1 0"/>
          <geom type="ellipsoid" size=".1 .2 .3"/><geom size=".1" group="3"/>
        </body>
      </body>
    </body>
    <body name="x_link" mocap="true"><geom type="cylinder" size=".1 .2"/></body>
    <body name="loose" pos="1 0 1"><freejoint/><geom type="box" size=".1 .2 .3"/></body>
  </worldbody>
</mujoco>
"""
SCENARIOS = {
    "pick": {"task": "franka/pick", "policy": "expert"},
    "drawer": {"task": "franka/drawer", "policy": "expert"},
    "g1": g1(shift("dynamics", "scale", 1.1, "size")),
}


@pytest.fixture(scope="module", params=["odd", *SCENARIOS])
def described(request, tmp_path_factory):
    if request.param == "odd":
        model, robot = mujoco.MjModel.from_xml_string(ODD), None
    else:
        runner = runner_of(SCENARIOS[request.param])
        runner.loop(runner.plan.shifted, [0])
        model, robot = runner.plant.mujoco()[0], runner.plan.robot
    tree = LinkTree(model, robot, "run/")
    return model, tree, tree.urdf(tmp_path_factory.mktemp("meshes"))


def true_poses(model, data):
    mujoco.mj_kinematics(model, data)
    names = [model.body(body).name.lstrip("/") or f"body_{body}" for body in range(model.nbody)]
    rotations = Rotation.from_matrix(data.xmat.reshape(-1, 3, 3))
    return {f"run/{name}": matrix(*pose) for name, *pose in zip(names, data.xpos, rotations, strict=True)}


def assert_placed(tree, poses):
    for name, pose in poses.items():
        root, found = in_root(tree, name)
        assert root == "run/world"
        np.testing.assert_allclose(found, pose, atol=1e-8, err_msg=name)


def test_the_links_poses_put_every_body_where_mujoco_does(described):
    (model, tree, _), random = described, np.random.default_rng(0)
    data = mujoco.MjData(model)
    for values in (data.qpos, data.mocap_pos, data.mocap_quat):
        values[:] = random.normal(size=values.shape)
    links = [*zip(tree.moving, tree.poses(data), strict=True), *((link, link.origin) for link in tree.fixed)]
    placed = {link.name: (link.parent, matrix(x[:3], Rotation.from_quat(x[[4, 5, 6, 3]]))) for link, x in links}
    assert len(placed) == len(links)
    assert_placed(placed, true_poses(model, data))


def test_the_urdfs_joints_put_every_body_where_mujoco_does(described):
    (model, _, text), random = described, np.random.default_rng(1)
    data, positions = mujoco.MjData(model), {}
    for joint in map(model.joint, range(model.njnt)):
        if len(joint.qpos0) == 1:
            positions[joint.name or f"joint_{joint.id}"] = data.qpos[joint.qposadr[0]] = random.normal()
    assert_placed(urdf_tree(text, positions), true_poses(model, data))


def test_ros_own_parser_reads_it(described, tmp_path):
    if not shutil.which("check_urdf"):
        pytest.skip("needs check_urdf, from liburdfdom-tools")
    (path := tmp_path / "robot.urdf").write_text(described[2])
    checked = subprocess.run(["check_urdf", path], capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")
    assert "root Link: run/world" in checked.stdout


def test_visuals_have_the_places_and_sizes_of_the_geoms_that_show(tmp_path):
    model = mujoco.MjModel.from_xml_string(ODD)
    text = LinkTree(model).urdf(tmp_path)
    links = {link.get("name"): link.findall("visual") for link in ElementTree.fromstring(text).iter("link")}

    def corners(link):
        (visual,) = links[link]
        content = Path(visual.find("geometry/mesh").get("filename").removeprefix("file://")).read_bytes()
        points = np.frombuffer(content, "3f4,(3,3)f4,u2", offset=84)["f1"].reshape(-1, 3)
        return np.unique(np.round(points @ origin_of(visual)[:3, :3].T + origin_of(visual)[:3, 3], 5), axis=0)

    np.testing.assert_allclose(corners("body_2"), [[0.1, 0, 0], [0.1, 0, 0.3], [0.1, 0.1, 0], [0.3, 0, 0]], atol=1e-5)
    np.testing.assert_allclose(corners("x_link <").max(axis=0), [0.1, 0.2, 0.3])
    np.testing.assert_allclose(max(corners("world"), key=lambda x: x[2]), [1, -2, 0.1])  # MJCF lists the far row first
    ends = sorted(origin_of(visual)[:3, 3].tolist() for visual in links["cart"][1:])
    np.testing.assert_allclose(ends, [[0, 0, 0], [0.1, 0.2, 0.3]], atol=1e-9)
    assert numbers(links["loose"][0].find("geometry/box").get("size")).tolist() == [0.2, 0.4, 0.6]
    assert links["x_link"][0].find("geometry/cylinder").attrib == {"radius": "0.1", "length": "0.4"}

    before = shape_of(model)
    model.hfield_data[0] = 1
    assert shape_of(model) != before and LinkTree(model).urdf(tmp_path) != text
    assert len(list(tmp_path.iterdir())) == 3


def test_a_camera_has_ros_optical_frame(tmp_path):
    model = mujoco.MjModel.from_xml_string(ODD)
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    positions = {"x": 0.3, "pitch": np.radians(20), "joint_2": 0}
    _, pose = in_root(urdf_tree(LinkTree(model).urdf(tmp_path), positions), "eye")
    np.testing.assert_allclose(pose[:3, :3], data.cam_xmat.reshape(3, 3) * [1, -1, -1], atol=1e-8)
    np.testing.assert_allclose(pose[:3, 3], data.cam_xpos[0], atol=1e-8)
