"""The vla-eval back end, against vla-eval's own server."""

import threading

import numpy as np
import pytest
from model_servers import Model, served
from runs import episodes, rows, runner_of, series, shift, steps
from vla_eval.specs import GRIPPER_CLOSE_NEG
from vlas import Server, gl, pick, reply  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError, RunError

pytestmark = pytest.mark.usefixtures("gl")
SMALL = {"image_size": 32}


def sway(state):
    return (np.outer(np.cos(900 * state[1] + np.arange(5)), [0.3, 0.5, 0, 0, 0, 0, 0]) - np.eye(7)[6]).astype("f4")


def on(model, *shifts, timeout=60, **keys):
    options = {"backend": {"url": model.url, "timeout": timeout}}
    return pick("vla_eval_libero", *shifts, duration=0.5, options=SMALL, policy_options=options, **keys)


def test_a_server_that_keeps_its_chunks_moves_each_arm_of_a_batch_as_openpi_s_does():
    with served(Model(lambda seen: sway(seen["states"]), chunk_size=5)) as model:
        ours = steps(on(model), seeds=(0, 1))
    with Server(lambda seen, *_: reply(sway(seen["observation/state"]))) as server:
        theirs = steps(pick("openpi_libero", duration=0.5, options=SMALL, policy_options=server.options), seeds=(0, 1))
    np.testing.assert_array_equal(*(series(own, "command", "joint_target") for own in (ours, theirs)))
    assert (len(model.seen), len(model.planned), len(model.begun), len(set(model.sessions))) == (21, 5, 3, 2)
    assert list(model.seen[1]["images"]) == ["agentview", "wrist"] and model.ended[0]["steps"] == 1
    assert model.seen[1]["task_description"] == ours[0].sensors.signals["instruction"][0]


@pytest.mark.parametrize("wishes", [{}, {"quat_no_antipodal": True}])
def test_a_rotation_past_half_a_turn_is_sent_as_the_server_asks(wishes):
    with served(Model(lambda _: np.array([0, 0, 0, 1, 0, 0, -1.0]), wishes)) as model:
        episodes(on(model))
    assert (np.linalg.norm(model.seen[-1]["states"][3:6]) > np.pi + 0.1) == bool(wishes)


def test_what_the_server_says_of_itself_must_agree_with_the_card():
    for stated, message in (
        ({"wishes": {"absolute_action": True}}, "gives absolute actions"),
        ({"actions": {"gripper": GRIPPER_CLOSE_NEG}}, "closes the hand the other way"),
    ):
        with served(Model(lambda _: np.zeros(7), **stated)) as model, pytest.raises(InputError, match=message):
            _ = runner_of(on(model)).policy
    with served(Model(lambda _: np.zeros(7), {"env_seed": 0})) as model:
        runner = runner_of(on(model))
        assert runner.policy and "{'env_seed': 0}" in runner.plan.assumptions()[-1]
        with pytest.raises(InputError, match="not kept by its server"):
            runner_of(on(model, shift("latency", "inference", 2)))
    with pytest.raises(InputError, match=r"cannot be reached.*vla-eval serve"):
        _ = runner_of(on(model)).policy


@pytest.mark.parametrize("message", ["NaN", "needs rows of 7", "ZeroDivisionError", "no reply in 1 s", "dropped"])
def test_a_server_that_fails_ends_the_run_with_its_reason(message):
    def answer(seen):
        faults = {
            "NaN": lambda: np.full(7, np.nan),
            "needs rows of 7": lambda: np.zeros(8),
            "no reply in 1 s": over.wait,
        }
        faults |= {"ZeroDivisionError": lambda: 1 / 0, "dropped": lambda: [model.stop(), np.zeros(7)][1]}
        return faults[message]() if len(model.seen) > 2 else np.zeros(7)

    over = threading.Event()
    with served(Model(answer)) as model:
        try:
            with pytest.raises(RunError, match=message):
                episodes(on(model, timeout=1 if "reply" in message else 60))
        finally:
            over.set()


def test_the_episodes_before_a_fault_are_kept(robustrl, scenario_file, tmp_path):
    with served(Model(lambda _: np.full(7, 0 if len(model.seen) < 25 else np.nan))) as model:
        done = robustrl("run", scenario_file(**on(model)), "--engine", "inprocess", "--batch", 1, "--out", "out")
    assert done.returncode == 3 and "returned NaN" in done.stderr and len(rows(tmp_path / "out")) == 2


def test_in_real_time_an_action_that_comes_at_once_is_run_in_the_same_step():
    with served(Model(lambda seen: sway(seen["states"]), chunk_size=5)) as model:
        stated = on(model, clock="realtime")
        stated["policy_options"]["rate"], stated["task_options"]["duration"] = 1, 4  # half a second for each reply
        (row,) = episodes(stated)
    assert (row["held"], row["chunks"]) == (0, 4)
