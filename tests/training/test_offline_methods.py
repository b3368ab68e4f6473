"""Each offline method learns, and has its own mechanism."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from offline_toys import BEST, EDGE, QUICK, SMALL, STRIDE, mean_return, offline_run, recipe_of, through, wandering
from scipy import optimize

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.networks.onnx_network import OnnxNetwork
from robustrl_ros.training.methods import METHODS, load_trainer
from robustrl_ros.training.offline.methods.rfqi import dual_objective
from robustrl_ros.training.offline.networks import SquashedActor
from robustrl_ros.training.offline.transitions import Batch

EPISODES = 300


@pytest.fixture(scope="module")
def arrays():
    return wandering(EPISODES)


@pytest.fixture(scope="module")
def data(arrays, tmp_path_factory):
    np.savez(path := tmp_path_factory.mktemp("ridge") / "wandering.npz", **arrays)
    return path


def raw(algorithm, state):
    return algorithm.data.mean + algorithm.data.spread * state


def homing(algorithm):
    """The mean of the policy's action towards the middle, from −1 to 1."""
    state = algorithm.data.spaced().state
    return float((-raw(algorithm, state)[:, 0].sign() * algorithm.actor(state)[:, 0].detach()).mean())


def motion_error(algorithm, batch):
    """The median error of a step, as a share of the longest."""
    moved = (raw(algorithm, batch.next_state) - raw(algorithm, batch.state))[:, 0]
    return float((moved / (2 * STRIDE) - batch.action[:, 0]).abs().median())


def test_every_offline_method_is_tried_here():
    assert {name for name in METHODS if METHODS[name].trainer.startswith("offline")} == set(SMALL)


@pytest.mark.parametrize("method", SMALL)
def test_a_method_gets_over_half_way_from_its_data_to_the_best_return(method, data, arrays, tmp_path):
    load_trainer(recipe_of(method, data)).train(tmp_path, print)
    assert (arrays["rewards"].sum() / EPISODES + BEST) / 2 < mean_return(tmp_path) < BEST + 0.5


@pytest.mark.parametrize("method", ["iql", "rambo", "synther", "rfqi", pytest.param("plr_pvl", marks=pytest.mark.slow)])
def test_a_run_that_stops_at_every_checkpoint_ends_as_one_that_did_not(method, data, tmp_path):
    short = {"model_steps": 12, "every": 7, "cloning_steps": 4, "adversary_steps": 2, "samples": 3}
    recipe = recipe_of(method, data, {k: x for k, x in short.items() if k in SMALL[method]}, steps=20, checkpoints=4)
    load_trainer(recipe).train(tmp_path / "whole", print)
    stops = 0
    while stops < 9 and (tmp_path / "cut" / "training.state").exists() == bool(stops):
        lines = []

        def stop_at_the_second(line, lines=lines):
            lines += [line] * ("left" in line)
            if len(lines) == 2:
                raise KeyboardInterrupt

        try:
            load_trainer(recipe).train(tmp_path / "cut", stop_at_the_second)
            break
        except KeyboardInterrupt:
            stops += 1
    assert stops == 3
    assert (tmp_path / "cut" / "policy.onnx").read_bytes() == (tmp_path / "whole" / "policy.onnx").read_bytes()


def test_a_run_does_not_resume_on_other_data(data, tmp_path):
    load_trainer(recipe_of("iql", data, steps=2)).train(tmp_path / "run", print)
    np.savez(other := tmp_path / data.name, **wandering(20, seed=1))
    with pytest.raises(InputError, match=r"sha256\.dataset"):
        load_trainer(recipe_of("iql", other, steps=2)).train(tmp_path / "run", print)


@pytest.mark.parametrize("method", ["iql", "td3_bc", "mopo"])
def test_the_file_acts_as_the_actor_does_in_the_tasks_own_units(method, data, arrays, tmp_path):
    (run := offline_run(method, data)).save(tmp_path)
    expected = 2 * run.algorithm.actor(run.data.at(torch.arange(50)).state).detach()
    np.testing.assert_allclose(
        OnnxNetwork(tmp_path / "policy.onnx")(arrays["observations"][:50], {}), expected, atol=1e-5
    )


def test_a_squashed_density_is_torchs_own():
    actor, state = SquashedActor(3, 2, [8]), torch.randn(40, 3)
    (action, log_prob), (mean, log_std), D = actor.sample(state), actor.gaussian(state), torch.distributions
    squashed = D.TransformedDistribution(D.Normal(mean, log_std.exp()), D.TanhTransform())
    torch.testing.assert_close(log_prob, squashed.log_prob(action).sum(dim=1), atol=1e-2, rtol=0)


def test_iqls_value_is_the_expectile_of_q(data):
    algorithm = through(offline_run("iql", data, {"expectile": 0.9}))
    batch = algorithm.data.spaced()
    gaps = (algorithm.target(batch.state, batch.action).amin(dim=0) - algorithm.value(batch.state)).detach()
    assert gaps.relu().mean() / gaps.abs().mean() == pytest.approx(0.1, abs=0.09)  # the mean's is 0.5


@pytest.mark.parametrize(("method", "cloning"), [("iql", {"beta": 0}), ("td3_bc", {"alpha": 0})])
def test_without_its_critic_a_learner_only_clones(method, cloning, data):
    assert abs(homing(through(offline_run(method, data, cloning, steps=150)))) < 0.1


def test_td3_bcs_cloning_holds_it_near_the_data(data):
    near, free = (homing(through(offline_run("td3_bc", data, {"alpha": alpha}))) for alpha in (2.5, 25))
    assert 0.1 < near < 0.6 < free


@pytest.fixture(scope="module")
def mopo(data):
    return through(offline_run("mopo", data, {"model_steps": 700}), 1)


def test_the_ensemble_learns_the_motion_the_reward_and_the_edge(mopo):
    real = mopo.data.spaced()
    made = mopo.model.predict(real.state, real.action).batch
    assert motion_error(mopo, made) < 0.1 and (made.reward - real.reward).abs().median() < 0.1
    beyond = raw(mopo, real.next_state)[:, 0].abs()
    assert made.continues[beyond < EDGE - 0.2].mean() > 0.99
    assert made.continues[real.continues == 0].mean() < 0.5
    at_the_edge = ((torch.tensor([EDGE, 0]) - mopo.data.mean) / mopo.data.spread).expand(2, -1)
    assert mopo.model.predict(at_the_edge, torch.tensor([[1.0], [-1]])).batch.continues.tolist() == [0, 1]


def test_mopo_pays_less_for_a_step_by_the_models_uncertainty(mopo):
    def paid(penalty):
        torch.manual_seed(0)
        mopo.options.penalty = penalty
        mopo.imagined.added.zero_()
        return mopo.sample(0).reward.mean()

    noise = 1.0  # the second element is drawn anew at each step, so its deviation is its own spread
    assert paid(0) - paid(2) == pytest.approx(2 * 0.95 * noise, rel=0.25)


@pytest.mark.parametrize("method", ["rambo", "romb"])
def test_an_adversarial_model_turns_against_the_policy(method, data):
    def paid(weight):
        options = {"adversary_weight": weight, "model_steps": 150, "every": 1 if method == "romb" else 6}
        algorithm = through(offline_run(method, data, options, steps=60))
        real = algorithm.data.spaced()
        return (algorithm.model.predict(real.state, real.action).batch.reward - real.reward).mean()

    assert paid(30) < -0.1 < -0.05 < paid(0)


def test_rombs_rollouts_reach_its_critics_and_its_actor(data):
    algorithm = through(offline_run("romb", data, {"beta": 0, "every": 1, "gradient_weight": 10}, steps=100))
    assert homing(algorithm) > 0.3  # with a beta of 0, the data would teach it nothing
    batch = algorithm.data.sample(64)
    assert algorithm.critic_loss(batch, 0) > 1.01 * super(type(algorithm), algorithm).critic_loss(batch, 0)


def test_synther_learns_from_new_transitions_that_obey_the_task(data):
    algorithm = through(offline_run("synther", data), 2)
    made, real = algorithm.sample(0), algorithm.data.spaced()
    assert torch.cdist(made.state, real.state, p=1).amin() > 0 and motion_error(algorithm, made) < 0.15
    assert made.state.std(dim=0) == pytest.approx([1, 1], abs=0.3)


@given(st.lists(st.floats(0, 10), min_size=1, max_size=6), st.floats(0.05, 0.9))
def test_rfqis_dual_is_the_worst_mean_within_its_total_variation(values, rho):
    count, worths = len(values), [*values, 0]  # with the worst state, which the data never reach
    bounds = [(0, 1 / count)] * count + [(0, rho)]
    primal = optimize.linprog(worths, A_eq=[[1] * (count + 1)], b_eq=[1], bounds=bounds).fun
    dual = max(float(dual_objective(torch.tensor(eta), torch.tensor(values), rho).mean()) for eta in worths)
    assert dual == pytest.approx(primal, abs=1e-4)


def test_rfqis_values_are_those_of_a_world_that_fails_with_chance_rho(data):
    def value(rho):
        algorithm = through(offline_run("rfqi", data, {"rho": rho}, steps=150))
        middle = (torch.zeros(1, 2) - algorithm.data.mean) / algorithm.data.spread
        return float(algorithm.critics(middle, torch.zeros(1, 1)).detach().mean()) / algorithm.data.rewards[1]

    assert value(0.5) == pytest.approx(1 / (1 - 0.9 * 0.5), rel=0.2) and value(0) > 4


def test_rfqis_file_takes_its_best_proposal(data, arrays, tmp_path):
    (run := offline_run("rfqi", data)).save(tmp_path)
    own, state = run.algorithm, run.data.at(torch.tensor([7] * 20)).state
    action = own.decoder(torch.cat([state, own.latents], dim=1)).tanh()
    action = (action + 0.1 * own.nudger(torch.cat([state, action], dim=1)).tanh()).clamp(-1, 1).detach()
    best = 2 * action[own.critics(state, action)[0].argmax()]
    assert OnnxNetwork(tmp_path / "policy.onnx")(arrays["observations"][5:9], {})[2] == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("term", ["q_smoothing", "policy_smoothing", "ood_weight"])
def test_each_of_rorls_terms_does_its_part(term, data):
    def measure(weight):
        off = {"q_smoothing": 0, "policy_smoothing": 0, "ood_weight": 0, "epsilon": 0.3, "pessimism": 5}
        algorithm = through(offline_run("rorl", data, off | {term: weight}, steps=80))
        batch = algorithm.data.sample(500)
        values = algorithm.critics(batch.state, batch.action)
        if term == "ood_weight":
            return values.mean()
        return (
            algorithm.q_roughness(batch, values) if term == "q_smoothing" else algorithm.policy_roughness(batch.state)
        )

    assert measure(20) < 0.7 * measure(0)


def test_atla_iqls_adversary_lowers_q_and_the_actor_grows_used_to_it(data):
    def trained(weight):
        options, slower = {"epsilon": 1, "every": 1, "weight": weight}, QUICK | {"learning_rate": 0.002}
        return through(offline_run("atla_iql", data, options, steps=250, hyperparameters=slower))

    plain = trained(0)
    state = plain.data.spaced().state
    change = plain.perturbation(state, 10**6)[0].detach()
    assert change.abs().max() <= 1 and (change[:, 0] * raw(plain, state)[:, 0].sign()).mean() > 0.5  # outwards

    def slope(algorithm):
        return -float(algorithm.actor(torch.tensor([[-0.4, 0], [0.4, 0]])).detach().diff(dim=0))

    assert slope(trained(1)) < 0.7 * slope(plain)


def test_rsc_iql_swaps_only_the_element_that_matters_to_nothing(data, arrays, tmp_path):
    idle = np.repeat(
        np.random.default_rng(0).normal(size=EPISODES),
        np.diff([-1, *np.flatnonzero(arrays["terminals"] | arrays["timeouts"])]),
    )
    steady = {key: np.column_stack([arrays[key][:, 0], idle]) for key in ("observations", "next_observations")}
    np.savez(path := tmp_path / "steady.npz", **arrays | steady)
    algorithm = through(offline_run("rsc_iql", path, {"model_steps": 900, "share": 1, "chance": 1}), 1)
    assert algorithm.importance()[0] == 1 and algorithm.importance()[1] < 0.5
    torch.manual_seed(0)
    plain = algorithm.data.sample(algorithm.batch_size)
    torch.manual_seed(0)
    changed = (algorithm.sample(0).state != plain.state).float().mean(dim=0)
    assert changed[0] == 0 and changed[1] > 0.4


def test_fwms_flow_makes_steps_that_follow_the_action_and_the_return(data):
    algorithm = through(offline_run("fwm", data, {"model_steps": 800, "guidance": 1}), 1)
    real = algorithm.windows(500)
    with torch.no_grad():
        made = algorithm.generate(real)
    first = Batch(real.state[:, 0], real.action[:, 0], None, made.next_state[0, :, 0], None)
    assert motion_error(algorithm, first) < 0.25
    assert np.corrcoef(made.reward[0].sum(dim=1), real.reward.sum(dim=1))[0, 1] > 0.95


def test_fwms_critics_fit_the_generated_returns(data, monkeypatch):
    def value(bonus):
        algorithm = (run := offline_run("fwm", data, {"model_steps": 1, "every": 1}, steps=40)).algorithm
        monkeypatch.setattr(
            algorithm, "generate", lambda real: Batch(*(x[None] for x in real._replace(reward=real.reward + bonus)))
        )
        batch = through(run).data.spaced()
        return algorithm.critics(batch.state, batch.action).mean()

    assert value(3) > value(0) + 2


def test_plr_pvl_takes_the_flow_whose_steps_are_most_above_their_value(data):
    algorithm = offline_run("plr_pvl", data).algorithm
    real, better = algorithm.windows(50), torch.arange(50) % 2
    both = Batch(*(torch.stack([x, x]) for x in real))
    both.reward[better, torch.arange(50), 0] += 5
    assert algorithm.choose(both).tolist() == better.tolist()


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("iql", {"expectil": 0.7}, "expectile"),
        ("mopo", {"elites": 9}, "only 3 `models`"),
        ("rorl", {"cloning_steps": 300}, "only clones"),
        ("fwm", {"horizon": 5}, "cannot pass the `window`"),
    ],
)
def test_bad_options_are_refused_before_anything_starts(method, options, message, data):
    with pytest.raises(InputError, match=message):
        load_trainer(recipe_of(method, data, options))
