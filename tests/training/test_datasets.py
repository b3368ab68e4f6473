"""Datasets: reading them, refusing bad ones, and `robustrl collect`."""

import json
import tracemalloc

import gymnasium
import h5py
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from offline_toys import STEPS, mean_return, offline_run, recipe_of, wandering
from runs import rows

from robustrl_ros.cli.collect import collect
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import shipped
from robustrl_ros.core.seeds import Purpose, episode_seed
from robustrl_ros.policies.networks.onnx_network import OnnxNetwork
from robustrl_ros.training.methods import load_trainer
from robustrl_ros.training.offline.dataset import FLAGS, NUMBERS, Dataset
from robustrl_ros.training.offline.dataset_files import read_dataset
from robustrl_ros.training.offline.transitions import Transitions

ARRAYS = wandering(12)
NOISE = {"channel": "observation", "mode": "gauss", "severity": 0.01}


def saved(path, arrays):
    if path.suffix.lower() == ".npz":
        with path.open("wb") as file:
            np.savez_compressed(file, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update({**arrays, "infos/qpos": np.zeros(3)})
    return path


def without(*keys):
    return {key: x for key, x in ARRAYS.items() if key not in keys}


def assert_same(dataset, arrays=ARRAYS):
    for key in (*NUMBERS, *FLAGS):
        np.testing.assert_allclose(getattr(dataset, key), arrays[key], rtol=1e-6, atol=1e-7, err_msg=key)


@pytest.mark.parametrize("name", ["d.npz", "D.NPZ", "d.hdf5", "d.h5"])
@pytest.mark.parametrize("loose", [False, True])
def test_d4rls_files_read_as_people_save_them(name, loose, tmp_path):
    columns = {key.title(): x.astype(float).reshape(len(x), -1) for key, x in ARRAYS.items()}
    arrays = columns | {"Actions": ARRAYS["actions"][:, 0]} if loose else ARRAYS
    assert_same(read_dataset(saved(tmp_path / name, arrays)))


def minari_dataset(root, monkeypatch, data_format="hdf5", env="Ridge-v0"):
    minari = pytest.importorskip("minari", reason="Minari needs Python 3.11")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(root))
    episodes = []
    for own_rows in np.split(
        np.arange(len(ARRAYS["rewards"])), np.flatnonzero(ARRAYS["terminals"] | ARRAYS["timeouts"])[:-1] + 1
    ):
        seen = np.concatenate([ARRAYS["observations"][own_rows], ARRAYS["next_observations"][own_rows[-1:]]])
        ends = {"terminations": ARRAYS["terminals"][own_rows], "truncations": ARRAYS["timeouts"][own_rows]}
        own = {
            "observations": seen,
            "actions": ARRAYS["actions"][own_rows].astype("f4"),
            "rewards": ARRAYS["rewards"][own_rows],
        }
        episodes.append(minari.data_collector.EpisodeBuffer(**own, **ends))
    with pytest.warns(UserWarning):
        minari.create_dataset_from_buffers("toys/ridge-v0", episodes, gymnasium.make(env), data_format=data_format)
    return root / "toys" / "ridge-v0"


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_a_minari_dataset_is_found_by_its_id_and_names_its_task(data_format, tmp_path, monkeypatch):
    folder = minari_dataset(tmp_path, monkeypatch, data_format)
    assert_same(read_dataset(folder))
    for typed in ("toys/ridge-v0", folder / "data", folder / "data" / "metadata.json"):
        assert offline_run("iql", typed, task=None).task.task == "gym:Ridge-v0"
    with pytest.raises(InputError, match="of gym:Ridge-v0, not gym:Hopper-v5"):
        offline_run("iql", folder, task="gym:Hopper-v5")


class Unsorted(gymnasium.Env):
    observation_space = gymnasium.spaces.Dict(
        [("z", gymnasium.spaces.Box(0, 9, (2,))), ("a", gymnasium.spaces.Box(0, 9, (1,)))]
    )
    action_space = gymnasium.spaces.Box(-1, 1, (1,))


if "Unsorted-v0" not in gymnasium.registry:
    gymnasium.register("Unsorted-v0", f"{__name__}:Unsorted", max_episode_steps=5)


def test_a_minari_dict_is_put_in_the_order_that_the_policy_will_read(tmp_path, monkeypatch):
    minari = pytest.importorskip("minari", reason="Minari needs Python 3.11")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    seen, ends = {"z": np.tile(np.float32([1, 2]), (5, 1)), "a": np.full((5, 1), 3, "f4")}, np.arange(4) == 3
    own = {"actions": np.zeros((4, 1), "f4"), "rewards": np.ones(4), "terminations": ends, "truncations": ~ends & ends}
    with pytest.warns(UserWarning):
        episode = minari.data_collector.EpisodeBuffer(observations=seen, **own)
        minari.create_dataset_from_buffers("dict-v0", [episode], gymnasium.make("Unsorted-v0"))
    run = offline_run("iql", "dict-v0", task=None)
    signals = {f"observation/{key}": x for key, x in seen.items()}
    assert run.data.mean.tolist() == run.task.encoding.observe(signals, {})[0].tolist() == [1, 2, 3]


def test_a_minari_dataset_runs_no_code_and_says_when_it_is_cut_short(tmp_path, monkeypatch):
    file = (folder := minari_dataset(tmp_path, monkeypatch)) / "data" / "metadata.json"
    metadata = json.loads(file.read_text())
    spec = json.loads(metadata["env_spec"]) | {"entry_point": "os:mkdir", "kwargs": {"path": str(tmp_path / "ran")}}
    file.write_text(
        json.dumps({k: x for k, x in metadata.items() if k != "action_space"} | {"env_spec": json.dumps(spec)})
    )
    with pytest.raises(InputError, match="has no spaces"):
        read_dataset(folder)
    assert not (tmp_path / "ran").exists()
    file.write_text(json.dumps(metadata | {"total_steps": metadata["total_steps"] + 5}))
    with pytest.raises(InputError, match="cut short"):
        read_dataset(folder)


def with_nan():
    rewards = ARRAYS["rewards"].copy()
    rewards[37] = np.nan
    return ARRAYS | {"rewards": rewards}


@pytest.mark.parametrize("name", ["d.npz", "d.hdf5"])
@pytest.mark.parametrize(
    ("arrays", "keys", "message"),
    [
        (with_nan(), {}, "`rewards` has NaN or infinity, first in row 37"),
        (without("timeouts"), {}, "has no timeouts; .*cannot be told from failing"),
        (
            without("next_observations") | dict.fromkeys(FLAGS, 0 * ARRAYS["timeouts"]),
            {},
            f"lacks timeouts: .*ends at {STEPS}",
        ),
        (ARRAYS | {"actions": ARRAYS["actions"][:50]}, {}, "differ in length .*actions 50.*cut short"),
        (ARRAYS | {"terminals": ARRAYS["rewards"]}, {}, "only 0 and 1"),
        (ARRAYS | {"observations": np.zeros((len(ARRAYS["rewards"]), 4, 4))}, {}, "should have a vector"),
        (ARRAYS, {"task": "gym:Hopper-v5"}, "of another task: .*2 and 1 elements, .*11 and 3"),
        (
            ARRAYS | {key: ARRAYS[key] + 9 for key in (NUMBERS[0], NUMBERS[3])},
            {},
            "of another task: .*starts with element 0",
        ),
        (ARRAYS, {"task": None}, "does not say which it is of"),
        (ARRAYS, {"task": "gym:CartPole-v1"}, "need continuous actions"),
        (ARRAYS, {"task": "franka/reach"}, "from `robustrl collect`"),
    ],
)
def test_a_bad_dataset_gets_a_clear_message(name, arrays, keys, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_trainer(recipe_of("iql", saved(tmp_path / name, arrays), **keys))


@pytest.mark.parametrize("name", ["d.npz", "d.hdf5"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.99])
def test_a_file_that_is_cut_short_says_so(name, share, tmp_path):
    whole = (path := saved(tmp_path / name, ARRAYS)).read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="cut short or damaged"):
        read_dataset(path)


def test_pickles_and_huge_arrays_are_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="Object arrays"):
        read_dataset(saved(tmp_path / "d.npz", ARRAYS | {"rewards": np.array([{}])}))
    with h5py.File(path := saved(tmp_path / "d.hdf5", without("rewards")), "a") as file:
        file.create_dataset("rewards", (10**12,), "f4", chunks=True)
    with pytest.raises(InputError, match="the most here is"):
        read_dataset(path)


def test_timeouts_that_are_all_false_are_found_from_the_next_observations(tmp_path):
    dataset = read_dataset(saved(tmp_path / "d.npz", ARRAYS | {"timeouts": 0 * ARRAYS["timeouts"]}))
    np.testing.assert_array_equal(dataset.ends, ARRAYS["terminals"] | ARRAYS["timeouts"])
    assert "taken for timeouts" in dataset.notes[0]


@given(st.lists(st.tuples(st.integers(1, 6), st.booleans()), min_size=1, max_size=6), st.booleans(), st.integers(1, 4))
def test_no_transition_or_window_crosses_an_episodes_end(episodes, has_next, length):
    """A state is 100 times its episode plus its step."""
    episodes = [(2, True), *episodes]
    rows = [
        (100 * e + t, t == n - 1 and fell, t == n - 1 and not fell)
        for e, (n, fell) in enumerate(episodes)
        for t in range(n)
    ]
    states, terminals, timeouts = map(np.array, zip(*rows, strict=True))
    x = states[:, None].astype("f4")
    dataset = Dataset(x.copy(), 0 * x, np.ones(len(x), "f4"), terminals, timeouts, x + 1 if has_next else None)
    data = Transitions(dataset, -np.ones(1), np.ones(1), None)
    starts = data.window_starts(length)
    expected = [
        100 * e + t
        for e, (n, fell) in enumerate(episodes)
        for t in range(n)
        if fell or t + length <= n - (not has_next)
    ]
    assert states[starts.numpy()].tolist() == expected and len(data.rows) == len(x) - timeouts.sum() * (not has_next)
    steps = data.windows(starts, length)
    for first, following, reward, continues in zip(
        expected, steps.next_state, steps.reward, steps.continues, strict=True
    ):
        count, fell = episodes[first // 100]
        left, ahead = count - first % 100, np.arange(1, length + 1)
        reached = first + np.minimum(ahead, left - (not has_next))
        np.testing.assert_allclose((data.mean + data.spread * following)[:, 0], reached, atol=0.01)
        assert (
            reward.tolist() == (ahead <= left).tolist() and continues.tolist() == ((ahead < left) | (not fell)).tolist()
        )


@pytest.mark.parametrize("name", ["d.npz", "d.hdf5"])
@pytest.mark.parametrize("dropped", [(), ("next_observations",)])
def test_reading_takes_under_twice_the_arrays_size(name, dropped, tmp_path):
    arrays = {
        key: np.concatenate([x.astype("f4") if key in NUMBERS else x] * 2500) for key, x in without(*dropped).items()
    }
    path = saved(tmp_path / name, arrays)
    tracemalloc.start()
    read_dataset(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * sum(x.nbytes for x in arrays.values())


def collected(out, scenario, *overrides, **flags):
    collect(str(scenario), out, overrides=list(overrides) or None, **flags)
    return read_dataset(out)


def test_a_collected_episode_replays_in_the_plain_environment(tmp_path):
    dataset = collected(
        tmp_path / "d.hdf5", "hopper_medium", "task_options.max_steps=60", "episodes=3", actions="applied"
    )
    env, row = gymnasium.make("Hopper-v5", max_episode_steps=60), 0
    for episode in range(3):
        observation, over = env.reset(seed=episode_seed(0, episode, Purpose.TRAINING))[0], False
        while not over:
            np.testing.assert_allclose(dataset.observations[row], observation, atol=1e-4)
            observation, reward, terminal, timeout, _ = env.step(dataset.actions[row])
            np.testing.assert_allclose(dataset.next_observations[row], observation, atol=1e-4)
            assert (dataset.rewards[row], dataset.terminals[row], dataset.timeouts[row]) == (
                pytest.approx(reward, 1e-4),
                terminal,
                timeout,
            )
            row, over = row + 1, terminal or timeout
    assert row == len(dataset) and dataset.origin.task_options == {"max_steps": 60}


def falling(observation):
    return np.array([2.0])


def test_steps_give_whole_episodes_with_the_shifted_reward_and_the_commanded_action(scenario_file, tmp_path):
    shifts = [
        {"channel": "reward", "mode": "shift", "severity": 3},
        {"channel": "action", "mode": "gauss", "severity": 0.1},
    ]
    path = scenario_file(task="gym:Ridge-v0", shifts=shifts, policy="expert")
    dataset = collected(tmp_path / "d.hdf5", path, f"policy={__name__}:falling", steps=100, batch=4)
    lengths = dataset.episodes()[0]
    assert lengths[:-1].sum() < 100 <= lengths.sum() and len(set(lengths)) > 2 and not dataset.notes
    assert (dataset.actions == 2).all() and dataset.terminals.sum() == len(lengths)
    np.testing.assert_allclose(dataset.rewards, 4 - np.abs(dataset.observations[:, 0]), atol=1e-5)


def test_a_robots_dataset_holds_its_networks_own_input_and_output_and_trains_a_card(tmp_path):
    dataset = collected(tmp_path / "d.hdf5", "g1_walk", "task_options.duration=0.5", "episodes=2")
    network = OnnxNetwork(shipped("policies")["g1_walk"] / "policy.onnx")
    np.testing.assert_allclose(network(dataset.observations, {}), dataset.actions, atol=1e-4)
    load_trainer(recipe_of("iql", tmp_path / "d.hdf5", task=None, steps=20)).train(tmp_path / "next", print)
    ours, theirs = (
        yaml.safe_load((x / "card.yaml").read_text()) for x in (tmp_path / "next", shipped("policies")["g1_walk"])
    )
    assert ours["kp"] == theirs["kp"] and len(ours["observation"]) == len(theirs["observation"])
    assert mean_return(tmp_path / "next", "g1/walk", episodes=1) > 0


def test_another_policy_is_recorded_in_a_cards_terms(tmp_path):
    keys = ("policy=expert", "task_options.duration=0.3", "episodes=1")
    with pytest.raises(InputError, match="--card"):
        collected(tmp_path / "d.hdf5", "franka_reach", *keys)
    dataset = collected(tmp_path / "d.hdf5", "franka_reach", *keys, card="franka_reach")
    imitation = OnnxNetwork(shipped("policies")["franka_reach"] / "policy.onnx")(dataset.observations, {})
    assert np.corrcoef(imitation.ravel(), dataset.actions.ravel())[0, 1] > 0.9


def test_a_runs_bag_gives_what_its_policy_saw_and_did(robustrl, scenario_file, tmp_path):
    stated = {"task": "g1/walk", "policy": "g1_walk", "task_options": {"duration": 0.4}, "episodes": 2}
    result = robustrl("run", scenario_file(**stated, shifts=[NOISE]), "--out", "run")
    assert result.returncode == 0, result.stderr
    dataset = collected(tmp_path / "d.hdf5", tmp_path / "run", condition=["Shifted"])
    network = OnnxNetwork(shipped("policies")["g1_walk"] / "policy.onnx")
    np.testing.assert_allclose(network(dataset.observations, {}), dataset.actions, atol=1e-4)
    returns = [float(row["return"]) for row in rows(tmp_path / "run") if row["condition"] == "shifted"]
    np.testing.assert_allclose(dataset.episodes(), [[20, 20], returns], rtol=1e-5)
    assert len(collected(tmp_path / "all.hdf5", tmp_path / "run" / "run.mcap", card="g1_walk")) == 80
    with pytest.raises(InputError, match="in that --condition"):
        collected(tmp_path / "none.hdf5", tmp_path / "run", condition=["windy"])
    assert not list(tmp_path.glob("*none*"))


def test_collect_replaces_only_its_own_dataset_and_only_when_told(tmp_path):
    short = ("hopper_medium", "task_options.max_steps=3", "episodes=1")
    collected(ours := tmp_path / "ours.hdf5", *short)
    theirs = saved(tmp_path / "theirs.hdf5", ARRAYS)
    for out, flags, message in [
        (ours, {}, "pass --overwrite"),
        (theirs, {"overwrite": True}, "did not write"),
        (tmp_path / "d.npz", {}, "name it d.hdf5"),
        (tmp_path / "d.hdf5", {"condition": ["nominal"]}, "takes no --condition"),
    ]:
        with pytest.raises(InputError, match=message):
            collected(out, *short, **flags)
    assert_same(read_dataset(theirs))
    assert len(collected(ours, *short, "episodes=2", overwrite=True)) == 6
