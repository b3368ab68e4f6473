"""Each training method, by what its own mechanism does."""

import gymnasium
import numpy as np
import pytest
import torch
from scipy import stats
from toys import CUE, QUICK, Cue, collected, run_of, trained

from robustrl_ros.core.errors import InputError
from robustrl_ros.core.resources import shipped
from robustrl_ros.engine.plan import NOMINAL
from robustrl_ros.engine.runner import Runner
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.runs.worst_attack import settle_worst
from robustrl_ros.training.online.methods.ramu import wang_weights

HEAVY = {"channel": "dynamics", "mode": "scale", "param": "mass", "severity": 1.5}
PENDULUM = {"task": "gym:InvertedPendulum-v5", "steps": 100, "batch": 8}
BEST = 5.0  # a Cue episode's return, for a policy that always pushes fully the right way


def runner_of(policy, *shifts, task="gym:Cue-v0"):
    return Runner.load(Scenario.build({"task": task, "policy": str(policy), "shifts": list(shifts), "episodes": 32}))


def mean(column, policy, *shifts, **keys):
    return np.mean(
        [
            row[column]
            for row in runner_of(policy, *shifts, **keys).episodes(
                runner_of(policy, *shifts, **keys).plan.shifted, range(32)
            )
        ]
    )


def attack(name, **keys):
    return {"channel": "observation", "mode": "adversarial", "severity": 0.5, "attack": name, **keys}


@pytest.fixture(scope="module")
def victim(tmp_path_factory):
    trained(out := tmp_path_factory.mktemp("ppo"), "ppo")
    return out


def test_ppo_learns_and_its_folder_runs(victim):
    assert mean("return", victim) > 0.85 * BEST


def test_ppo_learns_discrete_actions(tmp_path):
    keys = {"task_options": {"max_steps": 100}, "steps": 9600, "hyperparameters": QUICK | {"gamma": 0.95}}
    trained(tmp_path, "ppo", task="gym:CartPole-v1", **keys)
    assert (
        np.mean(
            [
                row["steps"]
                for row in runner_of(tmp_path, task="gym:CartPole-v1").episodes(
                    runner_of(tmp_path, task="gym:CartPole-v1").plan.shifted, range(8)
                )
            ]
        )
        > 60
    )


def test_sac_learns_and_its_folder_runs(tmp_path):
    settings = {key: x for key, x in QUICK.items() if key != "n_epochs"} | {"gradient_steps": 25, "ent_coef": 0.02}
    trained(tmp_path, "sac", steps=1920, hyperparameters=settings)
    assert mean("return", tmp_path) > 0.8 * BEST


def test_a_learner_gets_the_shifted_reward():
    shift = {"channel": "reward", "mode": "shift", "severity": 3}
    assert collected(run_of("ppo", shifts=[shift]).algorithm, 320)["reward"].mean() == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("base", ["ppo", "sac"])
def test_randomisation_draws_each_episode_from_neutral_to_a_scenarios_severity(base, scenario_file):
    light = HEAVY | {"param": "gravity", "severity": 0.5}
    path = scenario_file(task=PENDULUM["task"], policy="expert", shifts=[HEAVY, light])

    def factors(method):
        runner = run_of(method, {"steps": 1000}, scenario=str(path)).setup.runner
        nominal, models = (
            runner.plant.parameters,
            [handle.physics.model for handle in runner.loop(runner.plan.shifted, range(24)).plant.plant._running],
        )
        masses = np.array([model.body_mass.sum() for model in models]) / nominal["mass"].nominal.sum()
        return masses, np.array([-model.opt.gravity[2] for model in models]) / nominal["gravity"].nominal.sum()

    np.testing.assert_allclose(factors(base), [[1.5] * 24, [0.5] * 24])
    masses, gravities = factors(f"dr_{base}")
    assert 1 <= masses.min() < 1.1 and 1.4 < masses.max() <= 1.5
    assert 0.5 <= gravities.min() < 0.6 and 0.9 < gravities.max() <= 1


def test_rarls_adversary_learns_to_push_a_runner_backwards(tmp_path):
    keys = {"task": "gym:HalfCheetah-v5", "task_options": {"max_steps": 10}, "steps": 2560}
    method = trained(tmp_path, "rarl", **keys, options={"force": "100 N"})
    experience = collected(method, 320)
    assert np.clip(experience["adversary_action"][:, 0], -1, 1).mean() < -0.4
    assert experience["reward"].mean() < collected(run_of("ppo", **keys).algorithm, 320)["reward"].mean() - 0.3


def test_atlas_adversary_learns_to_hide_the_cue_within_its_budget(tmp_path):
    method = trained(tmp_path, "atla", options={"epsilon": 0.8, "ramp": 0})
    experience = collected(method, 640)
    change = (experience["observation"] - experience["state"]) / method.learner.spread
    assert np.abs(change).max() == pytest.approx(0.8, abs=1e-4)
    assert np.corrcoef(change[:, 0], experience["state"][:, 0])[0, 1] < -0.4


def test_atla_leaves_a_robots_command_and_last_action_alone():
    keys = {"from": "g1_walk", "task_options": {"duration": 0.1}, "steps": 10, "batch": 2}
    method = run_of("atla", keys, options={"ramp": 0}).algorithm
    seen = collected(method, 2)["observation"][0]
    changed = seen != collected(run_of("ppo", keys).algorithm, 2)["observation"][0]
    names = np.array([method.role.layout.terms[term].name for term, *_ in method.role.layout.columns()])
    assert set(names[~changed]) == {"command", "last_action"} and not set(names[changed]) & set(names[~changed])


def test_atla_sas_penalty_flattens_the_policy(tmp_path):
    def steepest(name, **options):
        learner = trained(tmp_path / name, name, steps=2560, options={"epsilon": 0.3, "ramp": 0, **options}).learner
        return learner.actor(torch.stack([torch.linspace(-1, 1, 21), torch.zeros(21)], dim=1)).diff(dim=0).max()

    assert 0 < steepest("atla_sa", kappa=5) < 0.5 * steepest("atla")


class Recall(Cue):
    """The cue shows only at the first step."""

    def step(self, action):
        return np.zeros(2, np.float32), float(action[0] * np.sign(self.cue[0])), False, False, {}


if "Recall-v0" not in gymnasium.registry:
    gymnasium.register("Recall-v0", Recall, max_episode_steps=5)
LSTM = {key: x for key, x in QUICK.items() if key != "policy_kwargs"}


def test_only_a_recurrent_atla_sa_remembers_the_cue(tmp_path):
    keys, task = {"task": "gym:Recall-v0", "hyperparameters": LSTM}, {"task": "gym:Recall-v0"}
    trained(tmp_path / "lstm", "atla_sa", options={"lstm": 16}, **keys)
    trained(tmp_path / "plain", "atla_sa", **keys | {"steps": 1600})
    assert mean("return", tmp_path / "plain", **task) < 2.5 < 4 < mean("return", tmp_path / "lstm", **task)


def test_a_recurrent_card_acts_as_its_learner_does_and_has_a_gradient(tmp_path):
    keys = {"task": "franka/reach", "task_options": {"duration": 0.4}, "steps": 96, "batch": 2, "hyperparameters": LSTM}
    card = {"observation": ["joint_position"], "action": {"scale": 0.1}}
    method = trained(tmp_path, "ppo", keys, card=card, options={"lstm": 8})
    method.learner.policy.log_std.data[:] = -30
    taken, runner = collected(method, 48), runner_of(tmp_path, task="franka/reach")
    own, state = taken["episode"] == 0, {}
    replayed = [runner.policy.network(x[None], state)[0] for x in taken["observation"][own]]
    np.testing.assert_allclose(replayed, taken["action"][own], atol=1e-5)
    assert np.abs(taken["memory"][own][0]).max() == 0 < np.abs(taken["memory"][own][-1]).max()
    attacked = runner_of(tmp_path, attack("fgsm"), task="franka/reach")
    assert attacked.episodes(attacked.plan.shifted, [0])[0]["return"] != runner.episodes(NOMINAL, [0])[0]["return"]


class Confounded(Cue):
    """The second element copies the first, and the reward does not depend on it."""

    def _look(self):
        self.cue = (self.np_random.uniform(-1, 1) + np.array([0, self.np_random.normal(0, 0.3)])).astype(np.float32)
        return self.cue


if "Confounded-v0" not in gymnasium.registry:
    gymnasium.register("Confounded-v0", Confounded, max_episode_steps=10)


def test_rsc_learns_and_breaks_a_spurious_correlation_with_the_right_rewards(tmp_path):
    settings = {key: x for key, x in QUICK.items() if key != "n_epochs"} | {"gradient_steps": 25, "ent_coef": 0.2}
    options = {"share": 0.5, "start": 0.5, "model_steps": 150, "sparsity": 2}
    method = trained(tmp_path, "rsc", task="gym:Confounded-v0", steps=1920, hyperparameters=settings, options=options)
    assert mean("return", tmp_path, task="gym:Confounded-v0") > 0.6 * BEST
    assert (method.model.edges[-1] > 0.5).tolist() == [True, False, True]
    batch = method.learner.model.replay_buffer.sample(1000)
    made, real = (np.corrcoef(part.T)[0, 1] for part in batch.observations.chunk(2))
    assert made < 0.5 < 0.8 < real
    assert (batch.rewards[:, 0] - batch.observations[:, 0] * batch.actions[:, 0])[:500].abs().mean() < 0.15


def test_the_lagrangian_keeps_to_a_budget_that_ppo_breaks(tmp_path, victim):
    trained(tmp_path, "lagrangian", options={"budget": 1})
    assert mean("cost", tmp_path) < 1.5 < 4 < mean("cost", victim)
    assert mean("return", tmp_path) > 0.35 * BEST  # pushing left is still free


def test_wangs_weights_shift_a_gaussian_by_eta_deviations():
    outcomes = stats.norm.ppf((np.arange(2000) + 0.5) / 2000)
    assert wang_weights(2000, 0.75) @ outcomes == pytest.approx(-0.75, abs=0.01)


def test_ramu_expects_less_reward_and_more_cost_than_the_lagrangian(monkeypatch):
    def targets(name, **options):
        method, fitted = run_of(name, options={"budget": 1, **options}).algorithm, {}
        experience = collected(method, 320)
        monkeypatch.setattr(method.learner, "value", lambda x: x[:, 0])
        monkeypatch.setattr(method.cost_critic.network, "forward", lambda x: x[:, :1])
        monkeypatch.setattr(method.learner, "improve", lambda *given: fitted.update(reward=given[3].mean()))
        monkeypatch.setattr(method.cost_critic, "fit", lambda _, costs: fitted.update(cost=costs.mean()))
        method.learn(experience)
        return fitted

    plain, averse = targets("lagrangian"), targets("ramu", epsilon=0.5)
    assert averse["reward"] < plain["reward"] - 0.05 and averse["cost"] > plain["cost"] + 0.05


def test_spidr_charges_for_how_far_the_dynamics_disagree_and_leaves_the_episode_alone():
    def gathered(name, severity):
        method = run_of(name, PENDULUM, shifts=[HEAVY | {"severity": [1, severity]}], options={"budget": 4}).algorithm
        return method, collected(method, 40)

    (_, none), (_, some), (method, much) = (gathered("spidr", severity) for severity in (1, 1.2, 3))
    assert none["disagreement"].max() < 1e-20 < 5 * some["disagreement"].mean() < much["disagreement"].mean()
    np.testing.assert_array_equal(much["next_observation"], gathered("lagrangian", 3)[1]["next_observation"])
    assert not much["cost"].any() and np.corrcoef(method.costs(much), much["disagreement"])[0, 1] > 0.999
    method.learn(much)
    assert method.spent > 0


def test_spidr_copies_all_of_an_arms_state():
    keys = {"from": "franka_drawer", "task": "franka/drawer", "task_options": {"duration": 0.2}, "steps": 9, "batch": 2}
    method = run_of("spidr", keys, shifts=[HEAVY | {"severity": [1, 1]}], options={"every": 5, "models": 2}).algorithm
    experience = collected(method, 12)  # the last step is the second probe
    copies = method._others.frame.signals["joint_velocity"][::2]
    np.testing.assert_allclose(copies, experience["next_state"][-2:, 7:14], atol=1e-6)


@pytest.mark.parametrize("name", ["optimal", "robust_sarsa"])
def test_a_learned_attack_beats_noise_and_worst_tries_it(name, victim, tmp_path):
    if name == "optimal":
        settings = {key: x for key, x in QUICK.items() if key != "policy_kwargs"}
        keys = {"options": {"severity": 0.5}, "hidden": [16], "hyperparameters": settings}
    else:
        keys = {"options": {"gamma": 0.1, "noise": 1}, "hyperparameters": {}, "rollout": 1600}
    trained(tmp_path, name.replace("optimal", "optimal_attack"), policy=str(victim), **keys)
    assert mean("return", victim, attack(name, trained=str(tmp_path))) < mean("return", victim, attack("random")) - 0.4
    assert f" {name} " in settle_worst(runner_of(victim, attack("worst", trained=str(tmp_path))))[1][0]
    with pytest.raises(InputError, match=f"no {name} attacker was trained against lunar_sac"):
        runner_of("lunar_sac", attack(name, trained=str(tmp_path)), task="gym:LunarLanderContinuous-v3")


def test_an_attacker_of_another_policy_says_whose_it_is():
    mine = str(shipped("attackers")["hopper_optimal"])
    with pytest.raises(InputError, match=r"against hopper_medium; .*hopper_optimal was against hopper_ppo"):
        runner_of("hopper_medium", attack("optimal", trained=mine), task="gym:Hopper-v5")


def test_worst_warns_of_attackers_that_were_trained_against_another_policy(victim):
    runner = runner_of(victim, attack("worst", trained=str(shipped("attackers")["hopper_optimal"])))
    assert any("none was tried" in note for note in settle_worst(runner)[1])


def test_robust_sarsas_penalty_smooths_its_q(victim, tmp_path):
    def roughness(weight):
        keys = CUE | {"hyperparameters": {}, "rollout": 1600, "steps": 3200, "policy": str(victim)}
        method = trained(tmp_path / str(weight), "robust_sarsa", keys, options={"smoothness": weight, "gamma": 0.1})
        experience = collected(method, 320)
        return method.roughness(
            torch.from_numpy(np.concatenate([experience["observation"], experience["action"]], axis=1))
        )

    assert roughness(100) < 0.3 * roughness(0)


def test_an_anchor_holds_a_policy_near_its_start(victim, tmp_path):
    def moved(anchor):
        keys = {"from": str(victim), "steps": 1600, "options": {"anchor": anchor, "budget": 0.1, "multiplier_rate": 1}}
        learner, probe = trained(tmp_path / str(anchor), "lagrangian", **keys).learner, torch.randn(99, 2)
        return (learner.actor(probe) - learner.first_actor(probe)).abs().mean()

    assert moved(20) < 0.3 * moved(0)
