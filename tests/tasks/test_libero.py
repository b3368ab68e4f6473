"""LIBERO as a task, against LIBERO's own loop, and behind the proxy in vla-eval's own benchmark."""

import gc
import importlib.util

import mujoco
import numpy as np
import pytest
from model_servers import Model, proxy, run_benchmark, served
from openpi_client import image_tools
from runs import by_episode, episodes, runner_of, series, shift, steps
from vlas import Server, gl, reply  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError
from robustrl_ros.engine.levels import load_levels
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.plants.libero.library import load_libero
from robustrl_ros.shifts.spec import ShiftSpec

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not importlib.util.find_spec("libero"), reason="needs hf-libero and its assets"),
    pytest.mark.usefixtures("gl"),
]
ACTIONS = np.random.default_rng(0).uniform(-1, 1, (12, 7))
SOUP = {"task": "libero:libero_object/0", "policy": "expert"}


def scripted(signals):
    return ACTIONS[round(20 * signals["time"])]


def own_loop(suite, number, episode, actions, cameras):
    """As openpi's script and vla-eval run it. Gives each observation and success, and the model's bodies."""
    libero = load_libero()
    tasks = libero.benchmark.get_benchmark_dict()[suite]()
    drawn = {"camera_heights": 256, "camera_widths": 256, "use_camera_obs": cameras, "has_offscreen_renderer": cameras}
    env = libero.envs.env_wrapper.ControlEnv(tasks.get_task_bddl_file_path(number), **drawn)
    env.seed(7)
    for _ in range(episode + 1):
        env.reset()
    env.set_init_state(tasks.get_task_init_states(number)[episode])
    found = [env.step(action) for action in [[0] * 6 + [-1]] * 10 + list(actions)][9:]
    places = env.sim.model.body_pos.copy()
    env.close()
    gc.collect()
    return [seen for seen, *_ in found], [done for _, _, done, _ in found], places


def assert_same(recorded, theirs):
    for ours, key in {"tool_position": "eef_pos", "joint_position": "joint_pos", "fingers": "gripper_qpos"}.items():
        expected = [seen[f"robot0_{key}"] for seen in theirs[: len(recorded)]]
        np.testing.assert_array_equal(series(recorded, "sensors", ours)[:, 0], expected)


@pytest.mark.parametrize(("suite", "number"), [("libero_spatial", 4), ("libero_goal", 3), ("libero_10", 2)])
def test_an_episode_of_a_suite_is_libero_s_own_whatever_ran_before_it(suite, number):
    theirs, _, places = own_loop(suite, number, 2, ACTIONS, False)
    runner = runner_of({"task": f"libero:{suite}", "task_options": {"max_steps": 12}, "policy": scripted})
    first = runner.variant(shifts=[ShiftSpec.build(shift("dynamics", "scale", 3, "mass"))])
    first.episodes(first.plan.shifted, [70 + number])
    rollout = runner.rollout(NOMINAL, [20 + number])
    assert_same(list(rollout), theirs)
    np.testing.assert_array_equal(runner.plant._running[0].model.body_pos, places)
    assert (rollout.rows[0]["libero_task"], rollout.rows[0]["initial_state"]) == (number, 2)


def test_the_expert_succeeds_at_the_step_at_which_libero_s_own_loop_says_so():
    recorded = steps(SOUP, seeds=[1])
    theirs, done, _ = own_loop("libero_object", 0, 1, series(recorded, "command", "action")[:, 0], False)
    assert_same(recorded, theirs)
    assert done == [False] * len(recorded) + [True] and len(recorded) < 200
    late = episodes(SOUP | {"shifts": [shift("latency", "fixed", "1.5 s", "action_delay")]}, [1])
    assert [row["success"] for row in episodes(SOUP, [1]) + late] == [1, 0]


def test_an_openpi_server_is_sent_what_openpi_s_script_sends_and_its_actions_arrive():
    from robosuite.utils.transform_utils import quat2axisangle

    chunk = np.c_[ACTIONS[:10, :6], np.sign(ACTIONS[:10, 6])].astype("f4")
    theirs, _, _ = own_loop("libero_spatial", 0, 0, chunk[:5].astype(float), True)
    with Server(lambda *_: reply(chunk)) as server:
        stated = {"task": "libero:spatial/0", "task_options": {"max_steps": 6}, "policy_options": server.options}
        assert_same(steps(stated | {"policy": "openpi_libero"}), theirs)
    for sent, seen in zip(server.observations[1:], theirs[::5], strict=True):
        for key, camera in {"image": "agentview", "wrist_image": "robot0_eye_in_hand"}.items():
            expected = image_tools.resize_with_pad(np.ascontiguousarray(seen[f"{camera}_image"][::-1, ::-1]), 224, 224)
            np.testing.assert_array_equal(sent[f"observation/{key}"], expected)
        state = [*seen["robot0_eef_pos"], *quat2axisangle(seen["robot0_eef_quat"]), *seen["robot0_gripper_qpos"]]
        np.testing.assert_allclose(sent["observation/state"], state, atol=1e-6)
        assert sent["prompt"] == "pick up the black bowl between the plate and the ramekin and place it on the plate"


def test_a_vla_eval_server_sees_the_same_from_us_as_from_its_own_benchmark_through_the_proxy(tmp_path):
    load_libero()
    from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark

    with served(Model(lambda _: ACTIONS[:3], chunk_size=3)) as model:
        with proxy(tmp_path, model.url) as process:
            benchmark = LIBEROBenchmark(send_wrist_image=True, send_state=True)
            run_benchmark(process.url, benchmark=benchmark, max_steps=3).cleanup()
        gc.collect()
        stated = {"task": "libero:libero_spatial/0", "task_options": {"max_steps": 3}, "policy": "vla_eval_libero"}
        episodes(stated | {"policy_options": {"backend": {"url": model.url}}})
    for theirs, ours in zip(model.seen[:3], model.seen[4:], strict=True):
        np.testing.assert_equal(ours["images"], theirs["images"])
        np.testing.assert_allclose(ours["states"], theirs["states"], atol=1e-5)
        assert ours["task_description"] == theirs["task_description"]


def test_each_shift_of_what_is_seen_and_heard_arrives():
    options = {"cameras": ["scene", "wrist"], "image_size": 64, "max_steps": 2}
    runner = runner_of(SOUP | {"task_options": options, "policy": scripted})

    def seen(*shifts):
        own = runner.variant(shifts=[ShiftSpec.build(each) for each in shifts])
        return [step.defended.signals for step in own.rollout(own.plan.shifted, [0])][-1]

    clean = seen()
    assert seen(shift("scene", "light", 0.3))["scene"].mean() < 0.5 * clean["scene"].mean()
    assert (seen(shift("image", "occlusion", "25 %"))["wrist"] == 0).all(axis=3).mean() == pytest.approx(0.25, abs=0.02)
    assert seen(shift("language", "reword", 1))["instruction"][0].split()[0] != "pick" == clean["instruction"][0][:4]
    moved = seen(shift("scene", "camera_move", "5 cm", "wrist"))
    assert (moved["wrist"] != clean["wrist"]).mean() > 0.3 and (moved["scene"] == clean["scene"]).all()
    turned, focal = seen(shift("scene", "camera_turn", 0.1, "scene", axis="y")), 32 / np.tan(np.pi / 8)
    misses = [
        np.abs(np.roll(clean["scene"], by, 2) - turned["scene"].astype(int))[:, :, 16:48].mean() for by in range(16)
    ]
    assert np.argmin(misses) == round(0.1 * focal)
    np.testing.assert_equal(seen(), clean)


def test_each_shift_of_the_dynamics_and_of_the_actions_arrives():
    runner = runner_of(SOUP | {"task_options": {"max_steps": 12}, "policy": lambda _: [0, 0.5, 0, 0, 0, 0, -1]})

    def moved(*shifts):
        own = runner.variant(shifts=[ShiftSpec.build(each) for each in shifts])
        path = series(list(own.rollout(own.plan.shifted, [0])), "sensors", "tool_position")[:, 0]
        return path - path[0]

    def inertia():
        model, data = runner.plant.mujoco()
        mujoco.mj_fullM(model, data, dense := np.zeros((model.nv, model.nv)))
        return dense.diagonal()

    nominal, light = moved(), inertia()
    for name, factor, low, high in (
        ("kp", 0.5, 0.4, 0.6),
        ("kd", 2, 0.4, 0.6),
        ("damping", 200, 0.1, 0.9),
        ("dry_friction", 30, 0, 0.9),
    ):
        assert low < moved(shift("dynamics", "scale", factor, name))[-1, 1] / nominal[-1, 1] < high, name
    assert moved(shift("dynamics", "scale", 0.8, "gear"))[-1, 2] < nominal[-1, 2] - 0.01
    assert moved(shift("dynamics", "push", "40 N", axis="z", start=0, duration="0.3 s"))[6, 2] > nominal[6, 2] + 0.01
    np.testing.assert_allclose(moved(shift("latency", "fixed", 3, "action_delay"))[3:], nominal[:-3], atol=5e-4)
    assert moved(shift("action", "shift", 0.5, joints="y"))[-1, 1] == pytest.approx(2 * nominal[-1, 1], rel=0.1)
    moved(shift("dynamics", "scale", 3, "mass"))
    np.testing.assert_allclose((inertia() / light)[9:12], 3, rtol=1e-3)
    np.testing.assert_array_equal(moved(), nominal)
    for param, factor in (
        ("friction", 0.003),
        ("mass", 500),
    ):  # the soup weighs 26 g, and each finger presses with 20 N
        assert episodes(SOUP | {"shifts": [shift("dynamics", "scale", factor, param)]})[0]["success"] == 0


def test_the_graph_gives_the_same_episodes_and_a_report_with_frames(robustrl, scenario_file, tmp_path):
    shifts = [shift("scene", "light", 0.5), shift("image", "blur", 1), shift("language", "misspell", 1)]
    shifts += [shift("latency", "fixed", 1), shift("latency", "inference", 1), shift("action", "gauss", 0.1)]
    shifts += [shift("dynamics", "scale", 0.8, "kp"), shift("scene", "camera_move", "2 cm")]

    def answer(seen, *_):
        return reply(np.outer(np.ones(5), np.cos(seen["observation/image"].sum() + len(seen["prompt"]) + np.arange(7))))

    with Server(answer) as server:
        options = {"task_options": {"max_steps": 5, "image_size": 32}, "policy_options": server.options}
        path = scenario_file(task="libero:object", policy="openpi_libero", shifts=shifts, episodes=2, **options)
        for engine in ("ros", "inprocess"):
            done = robustrl("run", path, "--engine", engine, "--out", engine, timeout=600)
            assert done.returncode == 0 and "What the policy saw" in (tmp_path / engine / "report.html").read_text(), (
                done.stderr
            )
    theirs, ours = by_episode(tmp_path / "ros"), by_episode(tmp_path / "inprocess")
    assert theirs == ours and len({row["trajectory_hash"] for row in ours.values()}) == 4
    assert [row["libero_task"] for row in ours.values()] == ["0", "0", "1", "1"]


def test_every_rung_and_level_is_a_valid_shift():
    runner = runner_of(SOUP | {"level": "L3"})
    assert not runner.plan.left_out
    for axis in load_levels("libero").axes.values():
        for severity in (*axis.ladder, *axis.ladder_down):
            assert runner.variant(level=None, shifts=[axis.at(severity)]).plan.shifts


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"task": "libero:libero_object/10"}, "numbered 0 to 9"),
        ({"task": "libero:spacial"}, "libero_spatial"),
        ({"task": "libero:goal"}, "only the tasks of libero_object"),
        ({"policy": "franka_vla"}, "LIBERO takes `action"),
        ({"policy": "franka_reach"}, "is for the franka"),
        ({"shifts": [shift("latency", "fixed", "30 ms")]}, "not a whole number of 50 ms"),
        ({"shifts": [shift("dynamics", "scale", 2, "gravity")]}, "no gravity to shift"),
    ],
)
def test_what_libero_cannot_do_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        runner_of(SOUP | changes)
