"""Shifts against their closed forms."""

import mujoco
import numpy as np
import pytest
import sample_plugins
from runs import episodes, g1, gym, runner_of, series, shift, steps
from scipy import stats
from scipy.spatial.transform import Rotation

from robustrl_ros import make_shifted_env
from robustrl_ros.robots.robot_file import load_robot

JOINTS = list(load_robot("g1").joints)


def on_ruler(*shifts, length=100, count=40, policy=sample_plugins.still):
    """What the shifts added to the observation, as (steps, episodes, 2); the steps themselves; and the mean dose."""
    runner = runner_of(gym("Ruler-v0", policy, *shifts, steps=length))
    batch = runner.rollout(runner.plan.conditions[-1], range(count))
    recorded = list(batch)
    added = series(recorded, "disrupted", "observation") - series(recorded, "sensors", "observation")
    return added, recorded, np.mean([row[f"dose_{runner.plan.shifts[0].label}"] for row in batch.rows.values()])


def as_rotation(quaternions):
    return Rotation.from_quat(np.roll(quaternions.reshape(-1, 4), -1, axis=1))


@pytest.mark.parametrize(("mode", "law"), [("gauss", stats.norm(0, 0.3)), ("uniform", stats.uniform(-0.3, 0.6))])
def test_noise_has_its_distribution_and_is_white(mode, law):
    added, _, dose = on_ruler(shift("observation", mode, 0.3))
    assert stats.kstest(added.ravel(), law.cdf).pvalue > 0.01
    assert abs(np.corrcoef(added[1:].ravel(), added[:-1].ravel())[0, 1]) < 0.04
    assert dose == pytest.approx(0.3, rel=0.03)


def test_bias_is_drawn_once_an_episode():
    added, _, _ = on_ruler(shift("observation", "bias", 0.3), length=5, count=400)
    np.testing.assert_allclose(added, np.broadcast_to(added[0], added.shape), atol=1e-12)
    assert stats.kstest(added[0].ravel(), stats.norm(0, 0.3).cdf).pvalue > 0.01


def test_relative_noise_follows_each_elements_spread():
    added, _, dose = on_ruler(shift("observation", "relative", "10 %"))
    np.testing.assert_allclose(added.std(axis=(0, 1)), 0.1 * np.arange(100).std() * np.array([1, 3]), rtol=0.04)
    assert dose == pytest.approx(0.1, rel=0.03)


def test_correlated_noise_decays_with_its_time_constant():
    added, _, _ = on_ruler(shift("observation", "correlated", 0.3, time_constant="100ms"), count=100)
    assert added.std() == pytest.approx(0.3, rel=0.05)
    assert np.corrcoef(added[5:].ravel(), added[:-5].ravel())[0, 1] == pytest.approx(np.exp(-1), abs=0.04)


def test_drift_spreads_with_the_root_of_time():
    added, _, dose = on_ruler(shift("observation", "drift", 0.3), length=101, count=300)
    np.testing.assert_allclose(added[[0, 50, 100]].std(axis=(1, 2)), 0.3 * np.sqrt([0, 1, 2]), rtol=0.08)
    assert dose == pytest.approx(0.3, rel=0.02)


@pytest.mark.parametrize(("mode", "length"), [("drop", 1 / 0.8), ("repeat", 1 / 0.8), ("burst_loss", 5), ("stuck", 10)])
def test_lost_samples_have_their_share_and_length_and_repeat_the_last(mode, length):
    added, recorded, dose = on_ruler(shift("observation", mode, 0.2), length=500)
    lost, seen = added[..., 0] != 0, series(recorded, "disrupted", "observation")[..., 0]
    assert lost.mean() == pytest.approx(0.2, abs=0.02)
    assert dose == pytest.approx((added != 0)[1:].mean())
    assert lost.sum() / (lost[1:] & ~lost[:-1]).sum() == pytest.approx(length, rel=0.1)
    assert (seen[1:] == seen[:-1])[lost[1:]].all()


@pytest.mark.parametrize(
    ("mode", "severity", "lag"), [("fixed", 3, 3), ("fixed", "60 ms", 3), ("interp", "2.25 steps", 2.25)]
)
def test_an_observation_delay_shifts_time(mode, severity, lag):
    _, recorded, _ = on_ruler(shift("latency", mode, severity, "obs_delay"), length=12, count=2)
    seen = series(recorded, "disrupted", "observation")[:, 0, 0]
    np.testing.assert_allclose(seen, np.maximum(np.arange(12) - lag, 0))


def test_a_random_delay_gives_the_newest_frame_that_is_due():
    added, _, dose = on_ruler(shift("latency", "buffer", [1, 3], "obs_delay"), count=100)
    ages = -added[5:, :, 0]
    np.testing.assert_allclose([(ages <= n).mean() for n in (0, 1, 2, 3)], [0, 1 / 3, 7 / 9, 1], atol=0.02)
    assert dose == pytest.approx(2, abs=0.03)


def test_jitter_and_an_uneven_period_have_their_mean():
    hopper = gym("Hopper-v5", sample_plugins.sway, steps=80, options={"kwargs": {"terminate_when_unhealthy": False}})
    recorded = steps(hopper | {"shifts": [shift("latency", "jitter", "12 ms", "action_delay")]}, range(16))
    lags = np.array([step.actuators.due - step.command.due for step in recorded]) / 1e6
    assert (lags.mean(), lags.std()) == pytest.approx((12, 12), rel=0.1)
    recorded = steps(hopper | {"shifts": [shift("latency", "substep", "3 ms")]}, range(16))
    periods = np.diff([step.sensors.sampled for step in recorded], axis=0) / 1e6
    assert (periods.min(), periods.mean()) == pytest.approx((8, 11), rel=0.03)


def test_action_and_reward_delays_shift_time_and_lose_no_reward():
    specs = [shift("latency", "fixed", 2, "action_delay"), shift("latency", "fixed", 3, "reward_delay")]
    env = make_shifted_env("Ruler-v0", specs, seed=0, max_steps=6)
    env.reset()
    outcomes = [env.step(np.full(2, float(n))) for n in range(1, 7)]
    assert [info["action"][0] for *_, info in outcomes] == [0, 0, 1, 2, 3, 4]
    assert [reward for _, reward, *_ in outcomes] == [0, 0, 0, 1, 2, 3 + 4 + 5 + 6]
    assert [info["true_reward"] for *_, info in outcomes] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("delays", [["6 ms"], ["42 ms"], ["14 ms", "14 ms"]])
def test_an_observation_delay_gives_true_samples_between_control_steps(delays):
    """The oracle is the same open-loop motion with one control step to each physics step."""
    rest = load_robot("g1").rest

    def sampled_at(rate, *shifts):
        runner = runner_of(g1(policy=lambda _: rest.pose + 0.1))
        runner.plan.source.control = type(rest)(rate, rest.pose, rest.kp, rest.kd)
        return steps(g1(*shifts, duration=0.2, policy=runner.plan.source))

    truth = series(sampled_at(500), "sensors", "joint_velocity")
    recorded = sampled_at(50, *(shift("latency", "fixed", delay, "obs_delay") for delay in delays))
    behind = sum(int(delay.split()[0]) for delay in delays) // 2
    for step in recorded[4:]:
        np.testing.assert_array_equal(step.disrupted.signals["joint_velocity"], truth[10 * step.index - behind])


@pytest.mark.parametrize(
    ("typed", "delivered"), [("30 ms", 0.03), ("31 ms", 0.032), ("1.5 steps", 0.03), ("4ms", 0.004)]
)
def test_an_action_delay_takes_effect_at_its_physics_step(typed, delivered):
    assert episodes(g1(shift("latency", "fixed", typed, "action_delay"), duration=0.2))[0]["latency"] == pytest.approx(
        delivered
    )


@pytest.mark.parametrize(
    ("spec", "given", "expected"),
    [
        (shift("action", "shift", -0.5), [[1, 2]], [[0.5, 1.5]]),
        (shift("action", "oppose", 1), [[3, 4], [0, 0]], [[2.4, 3.2], [0, 0]]),
        (shift("action", "rotate", "90 deg"), [[1, 2]], [[-2, 1]]),
        (shift("action", "quantise", 0.5), [[0.3, -0.2]], [[0.5, 0]]),
        (shift("action", "deadband", 0.25), [[0.2, -0.3]], [[0, -0.3]]),
        (shift("action", "backlash", 0.5), [[2, 0], [1.5, 0], [0, 0]], [[1.5, 0], [1.5, 0], [0.5, 0]]),
        (shift("action", "lag", "40 ms"), [[1, 0]] * 2, [[1 - np.exp(-0.5), 0], [1 - np.exp(-1), 0]]),
        (shift("action", "shift", 1, joints=[1]), [[0, 0]], [[0, 1]]),
    ],
)
def test_action_faults(spec, given, expected):
    env = make_shifted_env("Ruler-v0", [spec], seed=0)
    env.reset()
    np.testing.assert_allclose([env.step(np.array(x, dtype=float))[4]["action"] for x in given], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("schedule", "shares"),
    [
        ("constant", [1] * 9),
        ("linear", np.linspace(0, 1, 9)),
        ("drift", np.linspace(0, 1, 9)),
        ({"name": "linear", "start": 2, "end": "120 ms"}, [0, 0, 0, 0.25, 0.5, 0.75, 1, 1, 1]),
        ({"name": "step", "at": "0.1 s"}, [0] * 5 + [1] * 4),
        ({"name": "sine", "period": 4}, [0, 0.5, 1, 0.5] * 2 + [0]),
        ({"name": "intermittent", "every": 3, "duration": 1}, [0, 0, 1] * 3),
    ],
)
def test_schedules(schedule, shares):
    added, _, dose = on_ruler(shift("observation", "shift", 2, schedule=schedule), length=9, count=1)
    np.testing.assert_allclose(added[:, 0, 0], 2 * np.array(shares), atol=1e-12)
    assert dose == pytest.approx(2 * np.mean(shares))


def test_a_wandering_drift_keeps_its_ends():
    added, _, _ = on_ruler(shift("observation", "shift", 1, schedule={"name": "drift", "wander": 0.3}), length=21)
    np.testing.assert_allclose(added[[0, -1]].mean(axis=(1, 2)), [0, 1], atol=1e-12)
    assert added[10].std() == pytest.approx(0.15, rel=0.35)


@pytest.mark.parametrize(("resample", "distinct"), [("per_step", 24), ("per_episode", 3), ("per_reset", 3)])
def test_resampling(resample, distinct):
    added, _, _ = on_ruler(shift("observation", "shift", [1, 2], resample=resample), length=8, count=3)
    assert len(np.unique(added.round(9))) == distinct
    assert ((added >= 1) & (added <= 2)).all()


def test_shifts_compose_in_order():
    offset, coarse = shift("observation", "shift", 0.4), shift("observation", "quantise", 1)
    assert on_ruler(offset, coarse, length=3)[0].max() == 0
    assert on_ruler(coarse, offset, length=3)[0].min() == pytest.approx(0.4)
    noise, late = shift("observation", "gauss", 1), shift("latency", "fixed", 2, "obs_delay")
    alone, before, after = (on_ruler(*order, length=9)[0][..., 0] for order in ([noise], [noise, late], [late, noise]))
    np.testing.assert_allclose(before[2:] + 2, alone[:-2], atol=1e-12)
    np.testing.assert_allclose(after[2:] + 2, alone[2:], atol=1e-12)


def test_noise_on_an_orientation_is_a_rotation_of_that_size():
    recorded = steps(g1(shift("observation", "gauss", 0.05, "orientation"), duration=0.5), range(8))
    true, seen = series(recorded, "sensors", "orientation"), series(recorded, "disrupted", "orientation")
    np.testing.assert_allclose(np.linalg.norm(seen, axis=-1), 1, atol=1e-12)
    errors = (as_rotation(true).inv() * as_rotation(seen)).as_rotvec()
    assert stats.kstest(errors.ravel(), stats.norm(0, 0.05).cdf).pvalue > 0.01


@pytest.mark.parametrize("mode", ["uniform", "shift", "bias", "drift", "correlated", "quantise", "stuck", "tilt"])
def test_an_orientation_stays_valid(mode):
    seen = series(steps(g1(shift("observation", mode, 0.7, "orientation"), duration=0.1)), "disrupted", "orientation")
    np.testing.assert_allclose(np.linalg.norm(seen, axis=-1), 1, atol=1e-12)


def test_a_tilted_imu_turns_orientation_and_gyroscope_alike():
    step = steps(g1(shift("observation", "tilt", "10 deg", axis="y"), duration=0.1))[-1]
    true, seen = step.sensors.signals, step.disrupted.signals
    body, imu = as_rotation(true["orientation"]), as_rotation(seen["orientation"])
    np.testing.assert_allclose((body.inv() * imu).as_rotvec(degrees=True), [[0, 10, 0]], atol=1e-9)
    np.testing.assert_allclose(imu.apply(seen["angular_velocity"]), body.apply(true["angular_velocity"]), atol=1e-12)


@pytest.mark.parametrize("pattern", ["*knee*", ".*_knee_joint", ["left_knee", "RIGHT_KNEE_JOINT"], [3, 9]])
def test_joints_are_picked_by_name_or_pattern(pattern):
    step = steps(g1(shift("observation", "shift", 0.1, joints=pattern), duration=0.02))[0]
    changed = {name: np.flatnonzero(x != step.sensors.signals[name]) for name, x in step.disrupted.signals.items()}
    assert {name: [JOINTS[i] for i in found] for name, found in changed.items() if len(found)} == {
        name: ["left_knee_joint", "right_knee_joint"] for name in ("joint_position", "joint_velocity")
    }


def test_a_dead_motor_gives_no_torque():
    efforts = series(
        steps(g1(shift("dynamics", "weak", 1, joints="left_knee"), duration=0.2)), "sensors", "joint_effort"
    )
    assert not efforts[..., 3].any()
    assert np.abs(efforts[..., 9]).max() > 5


def test_pushes_give_their_momentum():
    """In free fall nothing else acts sideways, so the centre of mass shows the impulse alone."""
    for spec, speed in (
        (shift("dynamics", "push", "0.7 m/s", axis="x", every=50, start=1), 0.7),
        (shift("dynamics", "push", "100 N", axis="x", every=50, start=1, duration=3), 100 * 0.06 / 33.341142),
    ):
        runner = runner_of(
            g1(spec, shift("dynamics", "set", 0, "gravity"), shift("dynamics", "set", 0, "friction"), duration=0.2)
        )
        for _ in runner.rollout(runner.plan.conditions[-1], [0]):
            pass
        model, data = runner.plant.mujoco()
        mujoco.mj_forward(model, data)
        mujoco.mj_subtreeVel(model, data)
        assert data.subtree_linvel[1, 0] == pytest.approx(speed, rel=0.03)


def test_drawn_factors_have_their_distribution():
    for mode, law in (("uniform", stats.uniform(0.5, 1.5)), ("loguniform", stats.loguniform(0.5, 2))):
        rows = episodes(
            gym("LunarLander-v3", lambda _: 0, shift("dynamics", mode, [0.5, 2], "gravity"), steps=1), range(300)
        )
        assert stats.kstest([row[f"dose_dynamics_{mode}_gravity"] for row in rows], law.cdf).pvalue > 0.01
