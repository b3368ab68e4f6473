import functools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, signal, stats
from scipy.spatial.transform import Rotation

from robustrl_ros.core.chain import Chain
from robustrl_ros.core.errors import InputError
from robustrl_ros.core.frame import Frame
from robustrl_ros.core.interface import Interface, Signal
from robustrl_ros.core.stage import Context, Setup
from robustrl_ros.core.state import flattened
from robustrl_ros.defenses.base import DEFENSES, DefenseSpec, bind_defenses
from robustrl_ros.defenses.images import ImageDefense
from robustrl_ros.engine.agent import Agent
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.policies.base import Policy
from robustrl_ros.studies.eval.defense_latency import measure_latencies
from robustrl_ros.studies.eval.study import evaluate_attacks

PERIOD = 20_000_000
INTERFACE = Interface(
    {"x": Signal((6,)), "orientation": Signal((4,), "rad", "orientation")}, {"u": Signal((6,))}, PERIOD, 1, 200
)
OURS = [name for name, kind in DEFENSES.items() if kind.__module__.startswith("robustrl_ros.")]
OURS = [name for name in OURS if not issubclass(DEFENSES[name], ImageDefense)]  # those are in test_vla_shifts


def quaternions(rotation):
    return np.roll(rotation.as_quat(), 1, axis=-1)


def episode(seed, steps=200):
    random = np.random.default_rng(seed)
    waves = np.sin(0.05 * np.arange(steps)[:, None] * np.arange(1, 10) + random.uniform(0, 7, 9))
    waves += 0.002 * random.standard_normal(waves.shape)
    return {"x": waves[:, :6], "u": waves[:, :6], "orientation": quaternions(Rotation.from_rotvec(0.2 * waves[:, 6:]))}


CLEAN = [episode(seed) for seed in range(20)]


def bound(name, **options):
    setup = Setup(INTERFACE, frozenset(INTERFACE.observations), lambda: CLEAN)
    return bind_defenses([DefenseSpec(name=name, **options)], setup)[0]


def run(slot, episodes, seeds=None, age=0):
    """What the defense hands on, as (episodes, steps, ...) by name, and its readings."""
    chain, handed = Chain([slot], INTERFACE, seeds or range(len(episodes)), waits=False), []
    for step in range(len(next(iter(episodes[0].values())))):
        now = np.full(len(episodes), step * PERIOD)
        signals = {name: np.array([each[name][step] for each in episodes]) for name in episodes[0]}
        for x in signals.values():
            x.flags.writeable = False
        handed.append(chain.lockstep(Frame(signals, now - age, now), step, now).signals)
    assert all(len(x) == len(episodes) for x in flattened(chain.states()).values())
    return {name: np.stack([step[name] for step in handed], axis=1) for name in handed[0]}, chain.readings()


def filtered(name, x, **options):
    key = "u" if DEFENSES[name].edge == "action" else "x"
    return run(bound(name, signals=key, **options), [{key: x}])[0][key][0]


def noisy(seed, steps=30, size=0.2):
    clean, random = episode(seed, steps), np.random.default_rng(seed)
    return clean | {name: clean[name] + size * random.standard_normal((steps, 6)) for name in ("x", "u")}


@pytest.mark.parametrize("name", OURS)
def test_a_defense_treats_each_episode_alone_and_the_same_in_torch(name):
    slot, episodes = bound(name), [noisy(seed) for seed in (100, 101, 102)]
    episodes[1]["x"][20] = episodes[1]["u"][20] = [9, -9] * 3  # far outside any clean range
    together, alone = run(slot, episodes, age=PERIOD)[0], run(slot, episodes[1:2], [1], PERIOD)[0]
    key = "u" if slot.stage.edge == "action" else "x"
    np.testing.assert_allclose(np.linalg.norm(together["orientation"], axis=-1), 1)
    context = Context(INTERFACE, [1], slot.label)
    for step in range(30):
        context.now = np.array([step * PERIOD])
        signals = {n: torch.tensor(x[step : step + 1], requires_grad=True) for n, x in episodes[1].items()}
        for n, y in slot.stage.apply(Frame(signals, context.now - PERIOD, context.now), context).signals.items():
            np.testing.assert_allclose(y.detach()[0], alone[n][0, step], atol=1e-9)
            np.testing.assert_allclose(together[n][1, step], alone[n][0, step], atol=1e-12)
    changed = [not np.allclose(alone[n][0], episodes[1][n]) for n in (key, "orientation")]
    assert any(changed)


@given(st.integers(1, 8), st.integers(0, 100))
def test_windows_give_the_mean_and_the_median_of_what_there_has_been(window, seed):
    x = np.random.default_rng(seed).normal(size=(10, 6))
    for name, average in (("smoothing", np.mean), ("median_smoothing", np.median)):
        expected = [average(x[max(end - window, 0) : end], axis=0) for end in range(1, 11)]
        np.testing.assert_allclose(filtered(name, x, window=window), expected)


@pytest.mark.parametrize("order", [1, 2])
def test_the_low_pass_is_scipys(order):
    x = noisy(0)["x"]
    expected = x[0] + signal.lfilter(*signal.butter(order, 4, fs=50), x - x[0], axis=0)
    np.testing.assert_allclose(filtered("low_pass", x, cutoff="4 Hz", order=order), expected, atol=1e-12)
    with pytest.raises(InputError, match="half the control rate, 25 Hz"):
        bound("low_pass", cutoff=25)


def test_the_kalman_gains_solve_the_riccati_equation_and_cut_the_noise():
    move, push, sense = np.array([[1.0, 1], [0, 1]]), np.array([[0.5], [1]]), np.array([[1.0, 0]])
    acceleration = 2 * np.mean([np.diff(each["x"][:, 2], 2) ** 2 for each in CLEAN])
    spread = linalg.solve_discrete_are(move.T, sense.T, acceleration * push @ push.T, 0.2**2)
    gain, estimate, x = spread[:, 0] / (spread[0, 0] + 0.2**2), None, noisy(50, 200)["x"]
    y = filtered("kalman", x, sigma=0.2)
    for step, value in enumerate(x[:, 2]):
        estimate = np.array([value, 0]) if estimate is None else move @ estimate
        estimate = estimate + gain * (value - estimate[0])
        assert y[step, 2] == pytest.approx(estimate[0], abs=1e-9)
    assert np.std(y - episode(50)["x"]) < 0.8 * 0.2


def test_ranges_come_from_the_clean_episodes():
    clean, far = np.concatenate([each["x"] for each in CLEAN]), np.array([[9.0] * 6, [-9.0] * 6])
    middle, deviation = np.median(clean, axis=0), stats.median_abs_deviation(clean, axis=0)
    np.testing.assert_allclose(filtered("outlier_clip", far), [middle + 4 * deviation, middle - 4 * deviation])
    np.testing.assert_allclose(filtered("outlier_clip", far, k=0.1, margin=0), [clean.max(axis=0), clean.min(axis=0)])
    np.testing.assert_allclose(filtered("normalize_clip", far)[0], clean.max(axis=0) + np.ptp(clean, axis=0) / 4)
    np.testing.assert_allclose(filtered("normalize_clip", far, rescale=True), far / 9)
    squeezed = filtered("feature_squeeze", CLEAN[0]["x"], bits=3)
    assert len(np.unique(squeezed[:, 0])) == 8 and np.abs(squeezed - CLEAN[0]["x"]).max() < 2.02 / 7 / 2


def test_a_clip_limits_the_tilt_and_leaves_the_heading():
    turned = quaternions(Rotation.from_euler("ZY", [[2.5, 0.1], [2.5, 1.2]]))
    y = run(bound("outlier_clip", signals="orientation", k=1, margin=0), [{"orientation": turned}])[0]["orientation"][0]
    angles = Rotation.from_quat(np.roll(y, -1, axis=1)).as_euler("ZYX")
    np.testing.assert_allclose(angles, [[2.5, 0.1, 0], [2.5, 0.2, 0]], atol=0.03)


def test_gaussian_noise_has_its_deviation_and_an_angle_for_the_orientation():
    still = {"x": np.zeros((500, 6)), "orientation": np.tile([1.0, 0, 0, 0], (500, 1))}
    y = run(bound("gaussian_noise", sigma=0.03), [still])[0]
    angles = Rotation.from_quat(np.roll(y["orientation"][0], -1, axis=1)).as_rotvec()
    assert (y["x"].std(), angles.std()) == pytest.approx((0.03, 0.03), rel=0.06)


def test_the_detector_keeps_its_false_alarm_rate_and_catches_noise():
    slot = bound("adversarial_detector", false_alarms=0.05)
    (false,) = run(slot, [episode(seed) for seed in range(100, 120)])[1].values()
    (caught,) = run(slot, [noisy(100, 200, 0.03)])[1].values()
    assert false.mean() == pytest.approx(0.05, abs=0.02) and caught > 0.95


def test_the_detector_replaces_a_flagged_frame_and_never_latches():
    jumped = episode(100)["x"] + 5.0 * (np.arange(200) >= 50)[:, None]
    y = filtered("adversarial_detector", jumped)
    np.testing.assert_array_equal(y[50:53], jumped[[49, 49, 52]])
    assert (y[60:] == jumped[60:]).all(axis=1).mean() > 0.95


def test_delay_compensation_undoes_a_delay_of_steady_motion():
    ramp = np.arange(20.0)[:, None] * np.arange(6)
    turning = quaternions(Rotation.from_rotvec(np.arange(20)[:, None] * [0.02, -0.03, 0.01]))
    slot = bound("delay_compensation", signals=["x", "orientation"], lead="20 ms")
    y, readings = run(slot, [{"x": ramp, "orientation": turning}], age=2 * PERIOD)
    np.testing.assert_allclose(y["x"][0, 1:-3], ramp[4:], atol=1e-9)
    np.testing.assert_allclose(y["orientation"][0, 1:-3], turning[4:], atol=1e-9)
    assert readings["horizon_delay_compensation"] == pytest.approx(0.06)


def test_the_rate_limit_ramps_from_rest():
    y = filtered("rate_limit", np.tile([1.0, -1, 0.05, 0, 0, 0], (15, 1)), rate=5)
    ramp = np.minimum(0.1 * np.arange(1, 16), 1)
    np.testing.assert_allclose(y[:, :3].T, [ramp, -ramp, [0.05] * 15])


class Threshold(Policy):
    def act(self, signals, state):
        return signals["observation"][:, 0] > 0


class Proportional(Policy):
    def act(self, signals, state):
        state["last"] = signals["observation"][:, :1]
        return state["last"]


def smoothed(task, policy, first, **options):
    """The agent after one step, in episodes whose observations begin with `first`."""
    defense = {"name": "randomised_smoothing", "sigma": 0.1, "samples": 1000, **options}
    runner = Runner.load(Scenario.build({"task": task, "policy": policy, "defenses": [defense]}))
    x = np.zeros((len(first), runner.plan.interface.observations["observation"].size))
    x[:, 0], now, agent = (
        first,
        np.zeros(len(first), dtype=int),
        Agent(runner.plan, runner.policy, NOMINAL, range(len(first))),
    )
    action = agent.act(Frame({"observation": x}, now, now), 0, now).signals["action"]
    return agent, action, agent.readings()["radius_randomised_smoothing"]


def test_a_certified_radius_is_just_inside_the_true_distance_to_another_action():
    distance = np.linspace(-0.15, 0.15, 200)
    _, action, radius = smoothed("gym:CartPole-v1", Threshold(), distance)
    assert (action == (distance > 0))[radius > 0].all()
    assert (radius > np.abs(distance)).mean() <= 0.05 and (radius > np.abs(distance) - 0.03).all()


def test_a_continuous_action_is_certified_within_its_tolerance():
    agent, action, radius = smoothed("gym:Pendulum-v1", Proportional(), np.linspace(-1, 1, 50), tolerance=0.05)
    np.testing.assert_allclose(action[:, 0], np.linspace(-1, 1, 50), atol=0.02)
    assert ((radius > 0.06) & (radius < 0.1)).all()  # the action's scale is 2, and it moves as the observation does
    np.testing.assert_allclose(agent.state["last"], action, atol=1e-6)
    with pytest.raises(InputError, match="only one"):
        Runner.load(
            Scenario.build({"task": "gym:CartPole-v1", "policy": Threshold, "defenses": ["randomised_smoothing"] * 2})
        )


def test_the_measured_lag_is_each_filters_own():
    defenses = [{"name": "smoothing", "window": 5}, {"name": "low_pass", "cutoff": 2}, "outlier_clip"]
    runner = Runner.load(Scenario.build({"task": "gym:Pendulum-v1", "policy": Proportional, "defenses": defenses}))
    lags = [latency["lag"] for latency in measure_latencies(runner).values()]
    delay = signal.group_delay(signal.butter(1, 2, fs=20), [1e-6])[1][0]
    assert lags == pytest.approx([2 * 0.05, delay * 0.05, 0], abs=2e-3)


@functools.cache
def lunar_sac():
    defenses = ["outlier_clip", "adversarial_detector"]
    return evaluate_attacks("lunar_sac", attack="none", defense=defenses, seeds=0, episodes_per_seed=20)["conditions"]


@pytest.mark.parametrize("name", ["outlier_clip", "adversarial_detector"])
@pytest.mark.slow
def test_with_no_attack_the_lander_keeps_nine_tenths_of_its_return(name):
    clean, defended = (lunar_sac()[key]["metrics"]["mean_return"]["mean"] for key in ("nominal", f"nominal+{name}"))
    assert clean > 200 and defended > 0.9 * clean
