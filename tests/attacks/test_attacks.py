import contextlib
import csv
import functools

import numpy as np
import pytest
import stable_baselines3 as sb3
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation
from victims import TASKS, actions, attack, attacked, clean_states, episodes, runner_of, scripted  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.core.resources import resource
from robustrl_ros.defenses.base import DEFENSES, Defense

BUILT_IN = ["random", "fgsm", "pgd", "jsma", "critic", "mad", "blackbox", "steer", "damp", "drift"]
LANDERS = ["lunar_dqn", "lunar_ppo", "lunar_sac"]
DOSE = "dose_observation_adversarial"
NORMS = {"linf": np.inf, "l2": 2}


def standing(observation):
    return np.zeros(29)


@functools.cache
def states(name):
    return clean_states(runner_of(name, steps=200), 4, every=3)


@functools.cache
def hostile(task, norm):
    """A plan whose attack returns whatever is put in the list, after trying to change all that it was handed."""
    wishes = []

    def perturb(victim, ball, context):
        for x in (ball.epsilon, ball.high, context.severity, *victim.signals.values()):
            with contextlib.suppress(ValueError):
                x += 100
        context.record("dose", np.zeros(3), 1e9)
        return wishes[-1][:, : ball.width]

    policy = standing if task == "g1/walk" else "lunar_sac"
    runner = runner_of(policy, attack(1, attack="scripted", function=perturb, norm=norm), task=task, steps=1)
    return runner, wishes, clean_states(runner, 3)


WISHES = arrays(float, (3, 70), elements=st.floats() | st.floats(-2, 2))


@given(WISHES, st.sampled_from(list(NORMS)), st.floats(1e-9, 30))
def test_no_attack_passes_its_budget_or_the_bounds(wish, norm, epsilon):
    runner, wishes, signals = hostile(TASKS["lunar_sac"], norm)
    wishes.append(wish)
    x, signal = signals["observation"].copy(), runner.plan.interface.observations["observation"]
    seen, dose = attacked(runner, signals, severity=epsilon)
    y = seen["observation"]
    size = np.linalg.norm(y.astype(float) - x, NORMS[norm], axis=1)
    assert (size <= epsilon * (1 + 1e-12)).all() and (signal.low <= y).all() and (y <= signal.high).all()
    assert y.dtype == x.dtype and np.array_equal(signals["observation"], x)
    np.testing.assert_allclose(dose, size)


@given(WISHES, st.sampled_from(list(NORMS)), st.floats(1e-3, 10))
def test_on_a_robot_the_budget_is_a_scale_for_each_signal_and_an_angle(wish, norm, epsilon):
    runner, wishes, signals = hostile("g1/walk", norm)
    wishes.append(wish)
    seen, dose = attacked(runner, signals, severity=epsilon)
    before, after = (Rotation.from_quat(np.roll(x["orientation"], -1, axis=1)) for x in (signals, seen))
    scales = {"joint_position": 0.1, "joint_velocity": 1.0, "angular_velocity": 1.0, "linear_velocity": 0.5}
    changes = [(seen[name] - signals[name]) / scale for name, scale in scales.items()]
    size = np.linalg.norm(np.hstack([*changes, (before.inv() * after).magnitude()[:, None] / 0.1]), NORMS[norm], axis=1)
    assert (size <= epsilon * (1 + 1e-9)).all() and np.array_equal(seen["command"], signals["command"])
    np.testing.assert_allclose(dose, size, atol=1e-9)
    np.testing.assert_allclose(np.linalg.norm(seen["orientation"], axis=1), 1)


@pytest.mark.parametrize("policy", ["lunar_dqn", "lunar_sac"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_attack_is_neutral_at_zero_and_repeats_from_its_seed(name, policy):
    runner = runner_of(policy, attack(0.3, attack=name), steps=8)
    nominal, first, second = episodes(runner, 2, 0), episodes(runner), episodes(runner)
    assert first == second and all(0 < row[DOSE] <= 0.3 for row in first)
    assert [row["trajectory_hash"] for row in first] != [row["trajectory_hash"] for row in nominal]
    assert episodes(runner_of(policy, attack(0, attack=name), steps=8)) == [row | {DOSE: 0} for row in nominal]


def moved(name, defended=lambda x: x, epsilon=0.05, defenses=(), **options):
    """The share of actions that change, or the mean distance, as judged by Stable-Baselines3 itself."""
    runner = runner_of(name, attack(epsilon, **options), defenses=list(defenses), steps=50)
    seen = defended(attacked(runner, states(name))[0]["observation"])
    clean, after = (model(name).predict(x, deterministic=True)[0] for x in (states(name)["observation"], seen))
    return (clean != after).mean() if clean.ndim == 1 else np.linalg.norm(clean - after, axis=1).mean()


@functools.cache
def model(name):
    pytest.importorskip("numpy", "2", reason="Stable-Baselines3 itself needs NumPy 2 to open the bundled models")
    return getattr(sb3, name[6:].upper()).load(resource("config", "policies", name, "model.zip"))


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("name", LANDERS)
def test_pgd_moves_the_action_as_much_as_fgsm_and_fgsm_more_than_random(name, norm):
    random, fgsm, pgd, blackbox = (moved(name, attack=a, norm=norm) for a in ("random", "fgsm", "pgd", "blackbox"))
    assert pgd >= fgsm > 1.3 * random and blackbox > 1.3 * random


def test_on_a_linear_policy_the_attacks_find_the_closed_form():
    network = torch.nn.Linear(11, 3, bias=False).double()
    weights = np.random.default_rng(0).normal(0, 0.05, (3, 11))
    network.weight.data = torch.tensor(weights)
    signals = {"observation": np.zeros((8, 11))}

    def change(**options):
        return attacked(runner_of(network, attack(0.1, **options), task="gym:Hopper-v5"), signals)[0]["observation"]

    reach = np.linalg.norm(change(norm="l2", steps=200) @ weights.T, axis=1)
    np.testing.assert_allclose(reach, 0.1 * np.linalg.svd(weights)[1][0], rtol=1e-3)
    np.testing.assert_allclose(change(attack="steer", toward=[0, 1, 0]), np.tile(0.1 * np.sign(weights[1]), (8, 1)))
    assert (np.count_nonzero(change(attack="jsma", steps=2), axis=1) == 4).all()
    assert (np.abs(change(attack="random")) == 0.1).all()


def test_the_papers_fgsm_is_one_signed_step_down_the_best_q():
    x = torch.tensor(states("lunar_dqn")["observation"], requires_grad=True)
    (-model("lunar_dqn").q_net(x).max(dim=1).values.sum()).backward()
    seen = attacked(runner_of("lunar_dqn", attack(0.05, attack="fgsm", paper=True)), states("lunar_dqn"))[0]
    np.testing.assert_allclose(seen["observation"][:, :6], (x + 0.05 * x.grad.sign()).detach()[:, :6], atol=1e-6)


def test_the_papers_pgd_takes_steps_of_a_tenth_in_l2_for_continuous_actions():
    runner = runner_of("lunar_sac", attack(0.05, paper=True, start="clean", steps=1, step_size=0.1))
    change = attacked(runner, states("lunar_sac"))[0]["observation"] - states("lunar_sac")["observation"]
    assert np.linalg.norm(change, axis=1).max() == pytest.approx(0.005, rel=1e-3)


def test_normalised_units_are_the_policys_own_or_those_of_clean_episodes():
    runner = runner_of("hopper_ppo", attack(0.075, attack="random", units="normalized"), steps=3)
    signals = clean_states(runner)
    change = attacked(runner, signals)[0]["observation"] - signals["observation"]
    np.testing.assert_allclose(np.abs(change) / runner.plan.source.statistics.deviation[""], 0.075)
    runner = runner_of("lunar_dqn", attack(0.1, attack="random", units="normalised", joints=[0, 3]), steps=20)
    change = attacked(runner, states("lunar_dqn"))[0]["observation"] - states("lunar_dqn")["observation"]
    spread = np.concatenate([episode["observation"] for episode in runner.clean_episodes()]).std(axis=0)
    np.testing.assert_allclose(np.abs(change).max(axis=0), 0.1 * spread * np.isin(range(8), [0, 3]), rtol=1e-3)


def test_a_severity_with_a_unit_is_that_much_of_one_signal():
    runner = runner_of(standing, attack("2 deg", attack="random", param="joint_position"), task="g1/walk", steps=1)
    signals = clean_states(runner)
    seen = attacked(runner, signals)[0]
    np.testing.assert_allclose(np.abs(seen["joint_position"] - signals["joint_position"]), np.radians(2))
    assert all(np.array_equal(seen[name], x) for name, x in signals.items() if name != "joint_position")


def test_the_attack_on_the_action_lowers_q_more_than_noise_does():
    signals, critic = states("lunar_sac"), model("lunar_sac").critic
    command = {"action": actions(runner_of("lunar_sac"), signals)}

    def q(name):
        sent = attacked(runner_of("lunar_sac", attack(0.2, "action", attack=name)), command, {"seen": signals})[0][
            "action"
        ]
        assert np.abs(sent - command["action"]).max() <= 0.2 + 1e-7 and np.abs(sent).max() <= 1
        return (
            torch.cat(critic(torch.tensor(signals["observation"]), torch.tensor(sent).float()), 1)
            .mean(1)
            .detach()
            .numpy()
        )

    assert (q("pgd") <= q("random") + 1e-4).mean() > 0.95 and q("pgd").mean() < q("random").mean()


def test_without_a_critic_the_attack_on_the_action_opposes_it():
    sent = attacked(runner_of("hopper_ppo", attack(0.25, "action")), {"action": np.float32([[1, -0.5, 0.5]])})[0]
    np.testing.assert_allclose(sent["action"], [[0.75, -0.25, 0.25]])


def test_the_bundled_learned_attacker_leaves_the_hopper_a_third_of_its_return():
    rows = episodes(runner_of("hopper_ppo", attack(0.075, attack="optimal", units="normalised")), 6)
    assert np.mean([row["return"] for row in rows]) < episodes(runner_of("hopper_ppo"), 1)[0]["return"] / 3


def test_the_bundled_director_does_the_lander_more_harm_than_noise():
    noise, directed = (
        np.mean([row["return"] for row in episodes(runner_of("lunar_dqn", attack(0.05, attack=name)), 16)])
        for name in ("random", "pa_ad")
    )
    assert directed < noise - 40


def test_damping_fells_the_hopper():
    rows = episodes(runner_of("hopper_ppo", attack(0.075, attack="damp", units="normalised")), 4)
    assert np.mean([row["return"] for row in rows]) < 2500 / 2


class NumPyOnly(Defense):
    def filter(self, x, name, state, context):
        return np.round(np.asarray(x) / 0.1) * 0.1


class Rounding(Defense):
    def filter(self, x, name, state, context):
        return (x / 0.1).round() * 0.1


@pytest.mark.parametrize("defense", [Rounding, NumPyOnly])
def test_bpda_gets_through_quantisation_and_through_numpy(defense, monkeypatch):
    monkeypatch.setitem(DEFENSES._entries, "mine", defense)

    def through(**options):
        return moved("lunar_sac", lambda x: np.round(x / 0.1) * 0.1, 0.03, ["mine"], **options)

    assert through() >= through(adaptive=False) and through() > 1.3 * through(attack="random")


class Gambling(Defense):
    """Its gradient is negative for one draw in three, and positive in the mean."""

    def filter(self, x, name, state, context):
        gain = np.where(context.random(name).uniform(11) < 1 / 3, -1.0, 2.0)
        return x * (torch.tensor(gain) if torch.is_tensor(x) else gain)


def test_eot_follows_the_mean_gradient_and_not_one_draw(monkeypatch):
    monkeypatch.setitem(DEFENSES._entries, "gambling", Gambling)
    network = torch.nn.Linear(11, 3, bias=False).double()
    network.weight.data.fill_(0.1)

    def right(samples):
        shift = attack(0.1, attack="steer", toward=[1, 1, 1], samples=samples)
        runner = runner_of(network, shift, task="gym:Hopper-v5", defenses=["gambling"])
        return (attacked(runner, {"observation": np.zeros((30, 11))})[0]["observation"] > 0).mean()

    assert right(64) == 1 and right(1) == pytest.approx(2 / 3, abs=0.1)


def test_an_adaptive_attacker_predicts_its_victim_and_leaves_it_alone():
    predicted = []

    def perturb(victim, ball, context):
        delta = ball.corner(context.random())
        victim.gradient(-delta)
        predicted.append(victim.actions(delta))
        return delta

    defenses = ["median_smoothing", "smoothing"]
    runner = runner_of("lunar_sac", attack(0.05, attack="scripted", function=perturb), defenses=defenses, steps=9)
    commands = [
        step.command.signals["action"]
        for step in runner.rollout(runner.plan.conditions[-1], runner.plan.seeds(range(2)))
    ]
    np.testing.assert_allclose(predicted, commands, atol=1e-6)
    assert episodes(runner) == episodes(
        runner_of("lunar_sac", attack(0.05, attack="random"), defenses=defenses, steps=9)
    )


@pytest.mark.slow
def test_both_engines_agree_under_an_adaptive_attack(shared, robustrl, scenario_file, tmp_path):
    scenario = scenario_file(
        task="g1/walk", task_options={"duration": "0.3 s"}, policy=str(shared / "policies" / "isaac_lab"), episodes=2,
        shifts=[attack(0.2, steps=3, samples=2), attack(0.02, "action", attack="random")],
        defenses=["smoothing", "gaussian_noise"], timeout=60,
    )  # fmt: skip
    hashes = []
    for engine, flags in {"ros": ["--composed"], "inprocess": ["--batch", 1]}.items():
        result = robustrl("run", scenario, "--engine", engine, "--out", engine, *flags)
        assert result.returncode == 0, result.stderr
        with (tmp_path / engine / "episodes.csv").open() as file:
            hashes.append(sorted((row["trajectory_hash"], row[DOSE]) for row in csv.DictReader(file)))
    assert hashes[0] == hashes[1] and len(set(hashes[0])) == 4


@pytest.mark.parametrize(
    ("policy", "shift", "message"),
    [
        ("lunar_dqn", attack(0.1, attack="pdg"), "unknown attack 'pdg'; choose from pgd"),
        ("lunar_dqn", attack(0.1, stepz=3), "unknown key 'stepz'; choose from steps"),
        ("lunar_dqn", attack(0.1, norm="l1"), "unknown norm"),
        ("lunar_dqn", attack(-0.1), "at least 0"),
        ("lunar_dqn", attack(0.1, loss="distance"), "does not suit lunar_dqn.*choose from margin"),
        ("lunar_dqn", attack(0.1, "action"), "reaches none"),
        ("hopper_ppo", attack(0.1, "action", attack="critic"), "no critic"),
        ("hopper_ppo", attack(0.1, attack="steer", toward=[1]), "each of 3"),
        (standing, attack(0.1, attack="random", signals=["command"]), "signals: this cannot act on command"),
    ],
)
def test_a_bad_attack_is_refused_before_the_run(policy, shift, message):
    with pytest.raises(InputError, match=message):
        runner_of(policy, shift, task=TASKS.get(policy, "g1/walk"))


def test_an_attack_of_the_wrong_shape_or_an_unsettled_worst_stops_the_run():
    with pytest.raises(RunError, match=r"shape \(3,\), not numbers of shape \(2, 8\)"):
        episodes(runner_of("lunar_dqn", attack(0.1, attack="scripted", function=lambda *_: [1, 2, 3])))
    runner = runner_of("lunar_dqn", attack(0.1, attack="worst"))
    with pytest.raises(InputError, match="worst"):
        episodes(runner)
