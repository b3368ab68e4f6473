"""Bad input is refused before anything starts, with its place and the valid choices."""

import pytest
import yaml
from runs import g1, gym, shift

from robustrl_ros import InputError
from robustrl_ros.core.resources import resource
from robustrl_ros.runs.preparation import load_runner

CARD = resource("config", "policies", "g1_walk", "card.yaml")
LANDER = ("LunarLander-v3", "sample_plugins:balance")
CASES = [
    (g1() | {"epsiodes": 3}, "epsiodes: unknown key 'epsiodes'; choose from episodes"),
    (g1() | {"task": "g1/wlak"}, "task: unknown task 'g1/wlak'; choose from g1/walk"),
    (g1(policy="g1_wlak"), "policy: there is no .* choose from g1_walk"),
    (g1(options={"comand": [1, 0, 0]}), "task_options.comand: unknown key 'comand'; choose from command"),
    (g1(duration="10 kg"), "task_options.duration: unknown unit 'kg'; choose from .*ms"),
    (g1(options={"physics_step": "3 ms"}), "physics_step: must divide the policy's control period of 20 ms"),
    (g1(episodes=10008), "episodes: should be less than or equal to 10007"),
    (g1(format=2, novelty=1), "format: this release reads scenarios of format 1, not 2"),
    (g1(shift("dynamics", "scale", 1.2, "mass"), plant="real"), "dynamics_scale_mass needs a simulator"),
    (g1(require={"succes_rate": ">= 0.9"}), "require.succes_rate: unknown metric .* choose from success_rate"),
    (g1(require={"success_rate": ">= 95"}), "a rate lies between 0 and 1"),
    (g1(defenses=[{"name": "smoothing", "widow": 3}]), r"defenses\[0\].widow: unknown key 'widow'; choose from window"),
    (g1(shift("obsrvation", "gauss", 1)), r"shifts\[0\].channel: .* choose from observation"),
    (g1(shift("observation", "gaus", 1)), r"shifts\[0\].mode: .* choose from gauss"),
    (g1(shift("observation", "gauss", 1, "joint_velocty")), r"shifts\[0\].param: .* choose from joint_velocity"),
    (g1(shift("observation", "gauss", 1, parm="x")), r"shifts\[0\].parm: unknown key 'parm'; choose from param"),
    (g1(shift("observation", "gauss", 1, joints=["left_kne"])), r"shifts\[0\].joints: .* choose from left_knee_joint"),
    (g1(shift("observation", "gauss", 1, "linear_velocity")), "the policy never reads linear_velocity"),
    (g1(shift("observation", "gauss", 1, "command")), "cannot act on command"),
    (g1(shift("observation", "gauss", "1 deg", "joint_velocity")), "severity: unknown unit 'deg'; choose from deg/s"),
    (g1(shift("observation", "gauss", "0,5")), "write decimals with a point"),
    (g1(shift("observation", "gauss", float("nan"))), "finite number"),
    (g1(shift("observation", "gauss", 1, schedule={"name": "step", "at": "9 s"})), "after the episode's last step"),
    (g1(shift("latency", "fixed", "30 mss", "action_delay")), "severity: unknown unit 'mss'; choose from ms"),
    (g1(shift("latency", "fixed", "-30 ms", "action_delay")), "severity: .* must be at least 0, not -30 ms"),
    (g1(shift("latency", "buffer", [3, 1], "obs_delay")), "severity: the range .* is reversed"),
    (g1(shift("latency", "buffer", [10, "30 ms"], "obs_delay")), "give both ends"),
    (g1(shift("dynamics", "uniform", [1.4, 0.7], "mass")), "reversed"),
    (g1(shift("dynamics", "scale", 0, "mass")), "takes mass to 0; it must be above 0"),
    (g1(shift("dynamics", "set", 0, "mass")), "takes mass to 0"),
    (g1(shift("dynamics", "translate", -1, "mass")), "it must be above 0"),
    (g1(*[shift("dynamics", "translate", -6, "gravity")] * 2), "with the shifts before it"),
    (g1(shift("dynamics", "scale", 2, "mass", bodies=["torzo"])), r"shifts\[0\].bodies: .* choose from torso_link"),
    (g1(shift("dynamics", "scale", 2, "damping")), "damping is zero here"),
    (g1(shift("dynamics", "scale", 2, "engine_power")), "this plant has no engine_power"),
    (g1(shift("dynamics", "scale", 2, "size", schedule="linear")), "takes no schedule"),
    (g1(shift("dynamics", "push", 60)), "write `60 N`"),
    (g1(shift("semantic", "move", 0.1, "goal")), "this plant has no goal"),
    (gym(*LANDER, shift("dynamics", "scale", 2, "mass")), "no mass to shift; it has gravity, wind, engine_power"),
    (gym("CartPole-v1", LANDER[1], shift("dynamics", "scale", 2, "gravity")), "this plant has no gravity"),
    (gym(*LANDER, shift("latency", "fixed", "30 ms", "obs_delay")), "not a whole number of 20 ms control steps"),
    (gym(*LANDER, shift("action", "gauss", 1)), "reaches none here"),
    (gym("Hopper-v5", "g1_walk"), "g1_walk is for the g1"),
    (g1(policy="os:system"), "not the name of a module of yours"),
]


@pytest.mark.parametrize(("scenario", "message"), CASES, ids=[message[:40] for _, message in CASES])
def test_the_message_has_the_place_and_the_choices(scenario, message, scenario_file):
    with pytest.raises(InputError, match=message) as raised:
        load_runner(str(scenario_file(**scenario)))
    assert "scenario.yaml:" in str(raised.value)


def test_the_command_exits_2_with_the_line_and_starts_nothing(robustrl, tmp_path):
    (tmp_path / "s.yaml").write_text(
        "task: g1/walk\npolicy: g1_walk\n\nshifts:\n  - {channel: latency, mode: fixed, severity: -1}\n"
    )
    result = robustrl("run", "s.yaml", "--out", "out")
    assert result.returncode == 2
    assert result.stderr.startswith("error: s.yaml:5: shifts[0].severity: ")
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda card: card["observation"].pop(), r"observation: the terms add up to 323 .* the network takes 468"),
        (lambda card: card["observation"][0].update(term="gyro"), r"observation\[0\].term: .*base_angular_velocity"),
        (lambda card: card.update(kp=[1, 2]), "kp: expected one value, or one for each of 29 joints, not 2"),
        (lambda card: card.update(joints=["left_kne"]), r"joints\[0\]: .* choose from left_knee_joint"),
        (lambda card: card.update(model="card.onnx"), "model: there is no file"),
    ],
)
def test_a_wrong_card_is_refused(change, message, tmp_path, scenario_file):
    card = yaml.safe_load(CARD.read_text()) | {"model": str(CARD.with_name("policy.onnx"))}
    change(card)
    scenario_file("card.yaml", **card)
    with pytest.raises(InputError, match=r"card.yaml:\d+: " + message):
        load_runner(str(scenario_file(**g1(policy="card.yaml"))))


def test_overrides(scenario_file):
    path = str(scenario_file(**g1(shift("latency", "fixed", 1, "action_delay"))))
    runner = load_runner(path, ["shifts.0.severity=40ms", "task_options.command=[0, 0.1, 0]", "require.cost=<3"])
    assert (runner.plan.shifts[0].stage.strength.high, runner.plan.task.command) == (0.04, (0, 0.1, 0))
    assert runner.plan.requirements["cost"].holds(2)
    with pytest.raises(InputError, match=r"--set shifts.3.severity: shifts has 1 entries"):
        load_runner(path, ["shifts.3.severity=1"])
    with pytest.raises(InputError, match=r"--set: episods: .* choose from episodes"):
        load_runner(path, ["episods=1"])


def test_a_scenario_as_people_type_it_runs_the_same(tmp_path, scenario_file):
    clean = scenario_file(**g1(shift("latency", "fixed", "30 ms", "action_delay"), shift("action", "gauss", 0.001)))
    (tmp_path / "typed.yaml").write_bytes(
        b"\xef\xbb\xbfTask: G1/Walk\r\n\r\nTask_Options: {Duration: 600MS}\r\npolicy: G1_WALK  \r\ndefenses:\r\n"
        b"SHIFTS:\r\n- {Channel: Latency, mode: FIXED, param: Action_Delay, severity: 30ms}\r\n\r\n"
        b"- {channel: action, mode: gauss, severity: 1e-3}  # noise\r\n"
    )
    runners = [load_runner(str(path)) for path in (clean, tmp_path / "typed.yaml")]
    assert runners[0].episodes(runners[0].plan.conditions[1], [0]) == runners[1].episodes(
        runners[1].plan.conditions[1], [0]
    )


@pytest.mark.parametrize("keys", [{"policy": "beside:act"}, {"plugins": ["beside"]}, {"task": "gym:beside:Cart-v0"}])
def test_code_beside_a_scenario_runs_only_when_asked_for(keys, robustrl, scenario_file, tmp_path):
    (tmp_path / "beside.py").write_text("open('ran', 'w').close()\ndef act(observation): return 0\n")
    path = scenario_file(**{"task": "g1/walk", "policy": "g1_walk"} | keys)
    result = robustrl("check", path)
    assert (result.returncode, "--trust-code" in result.stderr) == (2, True)
    assert not (tmp_path / "ran").exists()
    robustrl("check", path, "--trust-code")
    assert (tmp_path / "ran").exists()
