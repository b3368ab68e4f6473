"""Mistakes that robustness libraries are known to have made."""

import mujoco
import numpy as np
import pytest
import sample_plugins
from conftest import ROOT
from runs import episodes, g1, gym, runner_of, series, shift, steps

from robustrl_ros import InputError, RunError, make_shifted_env
from robustrl_ros.engine.plan import NOMINAL

MASS = 33.341142


def started(scenario):
    runner = runner_of(scenario)
    batch = runner.rollout(runner.plan.conditions[-1], [0])
    return (*runner.plant.mujoco(), batch)


def test_two_shifts_on_one_parameter_compose():
    scale, add = shift("dynamics", "scale", 1.5, "gravity"), shift("dynamics", "translate", 1, "gravity")
    assert started(g1(scale, add))[0].opt.gravity[2] == pytest.approx(-(9.81 * 1.5 + 1))
    assert started(g1(add, scale))[0].opt.gravity[2] == pytest.approx(-(9.81 + 1) * 1.5)
    heavy = shift("dynamics", "scale", 1.2, "mass")
    assert started(g1(heavy, heavy, shift("dynamics", "payload", "3 kg")))[0].body_mass.sum() == pytest.approx(
        MASS * 1.44 + 3
    )


def test_two_equal_noises_have_streams_of_their_own():
    noise = shift("observation", "gauss", 1)
    recorded = steps(gym("Ruler-v0", sample_plugins.still, noise, noise, steps=100), range(20))
    added = series(recorded, "disrupted", "observation") - series(recorded, "sensors", "observation")
    assert added.std() == pytest.approx(np.sqrt(2), rel=0.04)  # a shared stream would give 2


def test_a_stream_depends_on_neither_severity_nor_position():
    def noise(*shifts):
        recorded = steps(gym("Ruler-v0", sample_plugins.still, *shifts, steps=5))
        return series(recorded, "disrupted", "observation") - series(recorded, "sensors", "observation")

    other = shift("observation", "uniform", 0)
    np.testing.assert_allclose(
        noise(other, shift("observation", "gauss", 2)), 2 * noise(shift("observation", "gauss", 1))
    )


@pytest.mark.parametrize("spec", [shift("dynamics", "scale", 2, "mass"), shift("dynamics", "set", 2, "mass")])
def test_a_schedule_at_zero_gives_the_nominal_mass(spec):
    model, _, batch = started(g1(spec | {"schedule": "linear"}, duration=0.1))
    masses = [model.body_mass.sum() for _ in batch] + [model.body_mass.sum()]
    assert masses[0] == pytest.approx(MASS)
    assert masses[-1] == pytest.approx(2 * MASS if spec["mode"] == "scale" else 60)


@pytest.mark.parametrize("param", ["obs_delay", "action_delay"])
@pytest.mark.parametrize(("mode", "severity"), [("fixed", 2), ("buffer", [2, 3]), ("interp", 2), ("jitter", 5)])
def test_delays_follow_schedules(mode, severity, param):
    spec = shift("latency", mode, severity, param, schedule={"name": "step", "at": 10})
    late, prompt = (series(steps(g1(*shifts, duration=0.4)), "sensors", "joint_position") for shifts in ([spec], []))
    np.testing.assert_array_equal(late[:11], prompt[:11])
    assert (late[-1] != prompt[-1]).any()


def test_a_shift_before_a_dynamics_shift_acts_on_the_first_step():
    shifts = [shift("observation", "shift", 0.1), shift("action", "shift", 0.1), shift("dynamics", "scale", 2, "mass")]
    scenario = gym("Hopper-v5", lambda _: np.zeros(3), *shifts)
    first = steps(scenario)[0]
    np.testing.assert_allclose(first.disrupted.signals["observation"], first.sensors.signals["observation"] + 0.1)
    np.testing.assert_allclose(first.actuators.signals["action"], 0.1)
    assert started(scenario)[0].body_mass.sum() == pytest.approx(
        2 * started(scenario | {"shifts": []})[0].body_mass.sum()
    )


def recompiled(mass=1.0, size=1.0, com=0.0):
    """The oracle: the same change made in the model's source, and compiled."""
    spec = mujoco.MjSpec.from_file(str(runner_of(g1()).plan.task.files()[0]))
    spec.body("torso_link").ipos[0] += com
    for body in spec.bodies[1:]:
        body.mass, body.inertia, body.ipos = body.mass * mass, body.inertia * mass * size**2, body.ipos * size
        body.pos = body.pos * (size if body.name != "pelvis" else 1)
        for geom in body.geoms:
            geom.size, geom.pos, geom.fromto = geom.size * size, geom.pos * size, geom.fromto * size
    return spec.compile()


@pytest.mark.parametrize(
    ("spec", "change"),
    [
        (shift("dynamics", "scale", 1.4, "mass"), {"mass": 1.4}),
        (shift("dynamics", "scale", 1.2, "size"), {"size": 1.2}),
        (shift("dynamics", "translate", "10 cm", "com"), {"com": 0.1}),
    ],
)
def test_derived_constants_and_collision_bounds_follow(spec, change):
    model, oracle = started(g1(spec))[0], recompiled(**change)
    for name in ("body_subtreemass", "body_invweight0", "dof_invweight0", "dof_M0", "geom_rbound", "geom_aabb"):
        np.testing.assert_allclose(getattr(model, name), getattr(oracle, name), rtol=1e-6, atol=1e-12, err_msg=name)
    contacts = []
    for each in (model, oracle):
        data = mujoco.MjData(each)
        data.qpos[2], data.qpos[8], data.qpos[14] = 0.6, -0.2, 0.2  # sunk into the floor, with the legs crossed
        mujoco.mj_forward(each, data)
        contacts.append(sorted((*sorted(contact.geom), round(contact.dist, 7)) for contact in data.contact))
    assert contacts[0] == contacts[1]
    assert any(first > 0 for first, *_ in contacts[0])


def test_a_change_of_mass_during_an_episode_leaves_the_pose_alone():
    spec = shift("dynamics", "scale", 1 + 1e-9, "mass", schedule={"name": "step", "at": 10})
    shifted, nominal = (series(steps(g1(*shifts)), "sensors", "joint_position") for shifts in ([spec], []))
    assert 0 < np.abs(shifted - nominal).max() < 1e-5


@pytest.mark.parametrize("factor", [0.7, 1.3])
def test_a_hopper_of_another_size_starts_as_far_above_the_floor(factor):
    def gap(*shifts):
        options = {"kwargs": {"reset_noise_scale": 0}}
        model, data, _ = started(gym("Hopper-v5", sample_plugins.sway, *shifts, options=options))
        return mujoco.mj_geomDistance(model, data, model.geom("floor").id, model.geom("foot_geom").id, 1, None)

    assert gap(shift("dynamics", "scale", factor, "size")) == pytest.approx(gap())


@pytest.mark.parametrize("bodies", [None, "floor", "*ankle_roll*"])
def test_a_slippery_surface_is_not_hidden_by_the_one_that_it_touches(bodies):
    _, data, batch = started(g1(shift("dynamics", "scale", 0.3, "friction", bodies=bodies), duration=0.1))
    list(batch)
    assert {round(contact.friction[0], 9) for contact in data.contact} == {0.3}


def test_wind_blows_in_a_model_that_has_no_air():
    gale = shift("dynamics", "set", "30 m/s", "wind", axis="y")
    assert (
        steps(g1(gale))[-1].sensors.signals["base_position"][0, 1]
        > steps(g1())[-1].sensors.signals["base_position"][0, 1] + 0.05
    )


def test_noise_reaches_a_dict_observation_and_leaves_its_text_alone():
    shifted, nominal = (
        make_shifted_env("Cart-v0", specs, seed=0) for specs in ([shift("observation", "gauss", 0.1)], [])
    )
    seen, true = shifted.reset()[0], nominal.reset()[0]
    assert (seen["position"] != true["position"]).all()
    assert seen["instruction"] == true["instruction"] == "go home"
    assert shifted.observation_space.contains(seen)


def test_the_landers_wind_and_engines_end_with_the_episode():
    shifts = [shift("dynamics", "set", 15, "wind"), shift("dynamics", "scale", 0.5, "engine_power")]
    scenario = gym("LunarLanderContinuous-v3", sample_plugins.land, *shifts)
    runner = runner_of(scenario)
    runs = [runner.episodes(runner.plan.conditions[-1], [seed])[0]["trajectory_hash"] for seed in (0, 1, 0)]
    calm = episodes(scenario | {"shifts": []})[0]["trajectory_hash"]
    assert runs[0] == runs[2] != episodes(scenario | {"shifts": shifts[1:]})[0]["trajectory_hash"]
    assert runner.episodes(NOMINAL, [0])[0]["trajectory_hash"] == calm


def test_a_simulation_that_blows_up_is_a_failed_run_and_no_result():
    with pytest.raises(RunError, match="broke down"):
        episodes(g1(shift("dynamics", "process_noise", 1e6, "velocity"), shift("dynamics", "set", 1e6, "wind")))


def test_a_sensor_shift_on_joints_that_the_policy_never_reads_is_refused():
    card = str(ROOT / "tests" / "formats" / "1" / "card.yaml")
    assert runner_of(g1(shift("observation", "gauss", 0.1, joints="*knee*"), policy=card)).plan.shifts
    with pytest.raises(InputError, match=r"never reads \[left_elbow_joint\]"):
        runner_of(g1(shift("observation", "gauss", 0.1, joints="left_elbow"), policy=card))
