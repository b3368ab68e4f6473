"""What a card needs for an arm: a gripper, and targets relative to the measured pose."""

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import resource
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.plants.loading import build_plant, load_task
from robustrl_ros.policies.card import Card
from robustrl_ros.policies.card_policy import CardLayout
from robustrl_ros.training.methods import load_trainer

ARM = build_plant(load_task("franka/drawer", {}), None).interface
MEASURED = np.arange(7.0)[None] / 10


def layout(interface=ARM, robot="franka", joints=None, **action):
    card = {"robot": robot, "model": "policy.onnx", "rate": 60, "default_pose": 0.5, "kp": 100, "kd": 10}
    keys = {"joints": joints, "observation": ["last_action"], "action": {"scale": 0.1, **action}}
    return CardLayout(Card.build(card | keys), interface)


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
@pytest.mark.parametrize(
    ("gripper", "closed"), [({}, 0.7), ({"binary": True}, 1), ({"scale": -1, "offset": 0.5}, 0.1), ({"scale": 5}, 1)]
)
def test_relative_targets_and_the_gripper(kind, gripper, closed):
    arm = layout(joints=["fr3_joint7", "fr3_joint2"], relative=True, gripper=gripper)
    actions = arm.actions(kind(np.array([[1, -2, 0.4]])), {"joint_position": kind(MEASURED)})
    expected = [0, 0.1 - 0.2, 0, -2.35619449, 0, 1.570796327, 0.6 + 0.1]
    np.testing.assert_allclose(np.asarray(actions["joint_target"]), [expected])
    np.testing.assert_allclose(np.asarray(actions["gripper"]), [[closed]])
    assert (arm.width, arm.reads()) == (3, {"joint_position"})


def test_gradients_reach_the_measured_pose_and_the_gripper():
    output, measured = torch.zeros(1, 8, requires_grad=True), torch.zeros(1, 7, requires_grad=True)
    actions = layout(relative=True, gripper={}).actions(output, {"joint_position": measured})
    sum(x.sum() for x in actions.values()).backward()
    np.testing.assert_allclose(output.grad, [[0.1] * 7 + [0.5]])
    np.testing.assert_allclose(measured.grad, 1)


def test_a_card_without_a_gripper_leaves_the_hand_open():
    actions = layout().actions(np.ones((2, 7)), {})
    np.testing.assert_allclose(actions["joint_target"], 0.6)
    assert actions["gripper"].tolist() == [[0], [0]]


@given(st.lists(st.floats(-1, 1), min_size=8, max_size=8), st.booleans())
def test_labels_for_imitation_undo_the_action(output, relative):
    arm, signals = layout(relative=relative, gripper={}), {"joint_position": MEASURED}
    np.testing.assert_allclose(arm.output_for(arm.actions(np.array([output]), signals), signals), [output], atol=1e-12)


def test_cards_that_make_no_sense_are_refused():
    with pytest.raises(InputError, match="measured pose"):
        layout(relative=True, offset=0.2)
    with pytest.raises(InputError, match="must not be 0"):
        layout(gripper={"scale": 0})
    with pytest.raises(InputError, match="the g1 has none"):
        layout(build_plant(load_task("g1/walk", {}), None).interface, "g1", gripper={})


def test_a_short_run_of_the_reach_recipe_learns_to_approach_the_goal(tmp_path):
    recipe = yaml.safe_load(resource("config", "training", "franka_reach.yaml").read_text())
    recipe |= {"rounds": 2, "episodes": 8, "updates": 400, "hidden": [64]}
    load_trainer(recipe).train(tmp_path, print)
    runner = Runner.load(Scenario(task="franka/reach", task_options={"duration": 2}, policy=str(tmp_path)))
    assert max(row["goal_error"] for row in runner.episodes(NOMINAL, runner.plan.seeds(range(4)))) < 0.04
