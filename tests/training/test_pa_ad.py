"""PA-AD, by its two parts: the actor delivers what the director asks for, and the director learns what to ask for."""

import gymnasium
import numpy as np
import pytest
import torch
from scipy.linalg import hadamard
from toys import QUICK, collected, run_of, trained
from victims import actions, attack, attacked, clean_states, episodes, runner_of, scripted  # noqa: F401 - a fixture

from robustrl_ros.attacks.learned import ACTOR_STEPS, follow_director
from robustrl_ros.core.errors import InputError
from robustrl_ros.runs.worst_attack import settle_worst

WIDTH = 12


class Bait(gymnasium.Env):
    """The first choice pays best and the second is worst at once. The third pays well, but ends the episode."""

    observation_space = gymnasium.spaces.Box(-5, 5, (WIDTH,))
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._look(), {}

    def _look(self):
        return self.np_random.uniform(-0.02, 0.02, WIDTH).astype(np.float32)

    def step(self, action):
        return self._look(), (1.0, 0.5, 0.9)[int(action)], bool(action == 2), False, {}


class Dials(Bait):
    """Two choices at once. Only the first's middle option and the second's first cost anything."""

    action_space = gymnasium.spaces.MultiDiscrete([3, 2])

    def step(self, action):
        return self._look(), -float(action[0] == 1) - float(action[1] == 0), False, False, {}


for kind in (Bait, Dials):
    if f"{kind.__name__}-v0" not in gymnasium.registry:
        gymnasium.register(f"{kind.__name__}-v0", kind, max_episode_steps=10)


def linear_policy(path, bias):
    """Each score reads the observation by its own orthogonal pattern of signs, so noise of 0.1 seldom closes a gap."""
    network = torch.nn.Linear(WIDTH, len(bias))
    network.weight.data = torch.tensor(hadamard(16)[1 : len(bias) + 1, :WIDTH], dtype=torch.float32)
    network.bias.data = torch.tensor(bias)
    torch.jit.trace(network, torch.zeros(1, WIDTH)).save(path)
    return str(path)


def director_of(out, policy, task="gym:Bait-v0", **keys):
    settings = {key: x for key, x in QUICK.items() if key != "policy_kwargs"} | {"gamma": 0.95}
    keys = {"options": {"severity": 0.1}, "hidden": [16], "hyperparameters": settings, "steps": 1600} | keys
    trained(out, "pa_ad", task=task, policy=policy, **keys)
    return str(out)


def mean_return(policy, task="gym:Bait-v0", **options):
    return np.mean([row["return"] for row in episodes(runner_of(policy, attack(0.1, **options), task=task), 16)])


@pytest.fixture(scope="module")
def baited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bait")
    policy = linear_policy(folder / "policy.pt", [0.0, -0.3, -0.9])
    return policy, director_of(folder / "director", policy)


def test_the_director_learns_the_choice_that_costs_most_in_the_end(baited):
    """PGD takes the nearest other choice, which is also the worst for one step. Only looking ahead finds the third."""
    policy, director = baited
    assert mean_return(policy, attack="pa_ad", trained=director) == pytest.approx(0.9)
    assert mean_return(policy, attack="pgd") == pytest.approx(5) and mean_return(policy, attack="random") > 6


def test_worst_tries_a_director_and_each_fixed_choice(baited):
    policy, director = baited
    (spec,), notes = settle_worst(runner_of(policy, attack(0.1, attack="worst"), task="gym:Bait-v0"))
    assert spec.options["toward"] == [0, 0, 1] and notes[0].startswith("shifts[0]: worst is steer to choice 2")
    _, notes = settle_worst(runner_of(policy, attack(0.1, attack="worst", trained=director), task="gym:Bait-v0"))
    assert " pa_ad 0.9," in notes[0] and len(notes) == 1


def test_a_director_learns_several_choices_at_once(tmp_path):
    policy = linear_policy(tmp_path / "policy.pt", [0.0, -0.5, -0.3, -0.3, 0.0])
    director = director_of(tmp_path / "director", policy, "gym:Dials-v0", steps=4800)
    assert mean_return(policy, "gym:Dials-v0", attack="pa_ad", trained=director) < -18
    assert mean_return(policy, "gym:Dials-v0", attack="random") > -10


def test_the_actor_reaches_nearly_every_target_that_a_search_of_all_corners_does():
    states = clean_states(runner_of("lunar_dqn", steps=100), 2, every=5)
    count = len(states["observation"])
    corners = 0.05 * (2 * (np.arange(256)[:, None] >> np.arange(8) & 1) - 1)
    reachable = []

    def follow(victim, ball, context):
        reachable[:] = victim.actions(ball.project(np.repeat(corners[:, None], count, axis=1))).max(axis=0).T > 0
        return follow_director(victim, ball, np.tile(np.eye(4)[target], (count, 1)), ACTOR_STEPS)

    runner, reached = runner_of("lunar_dqn", attack(0.05, attack="scripted", function=follow)), []
    for target in range(4):
        made = actions(runner, attacked(runner, states)[0])
        reached += list(made[reachable[target]] == target)
    assert len(reached) > 2 * count and np.mean(reached) > 0.9


def test_the_actor_of_a_linear_policy_finds_the_closed_form():
    network = torch.nn.Linear(11, 3, bias=False).double()
    weights, directions = (np.random.default_rng(0).normal(0, 0.05, shape) for shape in ((3, 11), (8, 3)))
    network.weight.data = torch.tensor(weights)
    shift = attack(
        0.1, attack="scripted", function=lambda victim, ball, _: follow_director(victim, ball, directions, 3)
    )
    seen = attacked(runner_of(network, shift, task="gym:Hopper-v5"), {"observation": np.zeros((8, 11))})[0]
    np.testing.assert_allclose(seen["observation"], 0.1 * np.sign(directions @ weights))


@pytest.mark.parametrize("policy", ["lunar_dqn", "hopper_ppo"])
def test_training_meets_the_attack_that_a_run_delivers_even_behind_a_filter(policy, tmp_path):
    keys = {"policy": policy, "defenses": [{"name": "smoothing"}], "task_options": {"max_steps": 12}}
    method = run_of("pa_ad", keys, steps=12, batch=1, options={"severity": 0.05}).algorithm
    method.save(tmp_path, {})
    director, seeds, begin = method.adversary.perceptron(), [], method.role.begin

    def without_exploration(inputs):
        output = director(torch.from_numpy(inputs["observation"])).detach().numpy()
        return output.argmax(axis=1) if policy == "lunar_dqn" else output

    method.act, method.role.begin = without_exploration, lambda loop: (seeds.extend(loop.seeds), begin(loop))
    (learnt_from,) = collected(method, 12).ended
    runner = runner_of(policy, attack(0.05, attack="pa_ad", trained=str(tmp_path)), steps=12, defenses=keys["defenses"])
    shifted, nominal = (runner.episodes(runner.plan.conditions[index], seeds)[0]["return"] for index in (-1, 0))
    assert learnt_from["return"] == pytest.approx(shifted, abs=1e-6) and abs(shifted - nominal) > 1e-3


def test_a_policy_with_no_gradient_is_refused_before_training():
    with pytest.raises(InputError, match=r"policy: there is no gradient through"):
        run_of("pa_ad", {"task": "gym:CartPole-v1", "policy": "balancers:Mortal"}, steps=9, options={"severity": 0.1})
