"""A run by hand in which a node of the user's takes the place of one of ours."""

import contextlib
import itertools
import json
import os
import re
import runpy
import sys

import pytest
from conftest import ROOT
from diagnostic_msgs.msg import DiagnosticArray
from peers import Peer
from runs import episodes, g1, manifest, rows, runner_of, shift, started, steps

from robustrl_ros.core.errors import InputError, RunError
from robustrl_ros.engine.scenario import Scenario
from robustrl_ros.nodes import wire
from robustrl_ros.nodes.codec import Decoder, Encoder
from robustrl_ros.nodes.graph import OUTPUTS, Graph
from robustrl_ros.nodes.replacing import describe_by_hand, load_by_hand, settings_of
from robustrl_ros.nodes.wiring import Connections, Wiring
from robustrl_ros.policies.base import Policy
from robustrl_ros.results.manifest import read_manifest
from robustrl_ros.studies.replay import Replay

EXAMPLE = ROOT / "examples" / "replace_policy.py"
NOISE, LATE = shift("observation", "gauss", 0.01, "joint_position"), shift("latency", "fixed", "30 ms", "action_delay")
_numbers = itertools.count()


def reach(*shifts, **keys):
    task = {"task": "franka/reach", "task_options": {"duration": 1}, "description": "The expert reaches."}
    return task | {"policy": "expert", "shifts": list(shifts), "episodes": 1, **keys}


def new_namespace():
    return f"/own{os.getpid()}_{next(_numbers)}"


def without(role, scenario):
    return [each for each in Graph.of(runner_of(scenario).plan).roles if each != role]


class Example(Policy):
    """The example's control law, with no ROS."""

    def __init__(self):
        self.law = runpy.run_path(str(EXAMPLE))["next_target"]

    def act(self, signals, state):
        return self.law(*(signals[name][0] for name in ("joint_position", "tool_position", "goal")))[None]


def by_hand(nodes, path, out, namespace):
    parameters = [f"scenario:={path}", f"nodes:=[{', '.join(nodes)}]", f"out:={out}"]
    return started(
        "node", *nodes, "--ros-args", "-r", f"__ns:={namespace}", *(x for p in parameters for x in ("-p", p))
    )


def run_with_example(scenario, scenario_file, out):
    namespace = new_namespace()
    arguments = ["--ros-args", "-r", f"__ns:={namespace}", "-p", "input:=disrupted"]
    with (
        by_hand(without("policy", scenario), scenario_file(**scenario), out, namespace) as ours,
        started(EXAMPLE, *arguments, program=[sys.executable]) as theirs,
    ):
        stdout, stderr = ours.communicate(timeout=120)
        assert (ours.returncode, theirs.wait(30)) == (0, 0), stderr
    return f"{namespace}/reacher", stdout


def test_the_example_acts_as_it_would_in_process_and_the_results_name_only_it(scenario_file, tmp_path):
    held = [shift("observation", "drop", 0.3), shift("latency", "fixed", "50 ms", "obs_delay")]
    scenario, out = reach(NOISE, *held, shift("action", "gauss", 0.01), LATE), tmp_path / "out"
    name, stdout = run_with_example(scenario, scenario_file, out)
    (alone,) = episodes(scenario | {"policy": Example()})
    assert rows(out)[1]["trajectory_hash"] == alone["trajectory_hash"]
    assert float(rows(out)[1]["latency"]) == alone["latency"]
    assert manifest(out)["own_nodes"] == {"policy": name}
    assert f"your own node {name} on franka/reach" in stdout
    for text in (stdout, *((out / file).read_text() for file in ("manifest.json", "report.html", "junit.xml"))):
        assert "expert" not in text and "robustrl replay" not in text
    assert "robustrl_ros" not in EXAMPLE.read_text()
    with pytest.raises(InputError, match="a node of yours took part"):
        Replay.of(out, read_manifest(out), 1)


@pytest.mark.slow
def test_no_first_frame_is_lost_in_five_starts_on_a_loaded_machine(scenario_file, tmp_path):
    scenario = reach(NOISE, timeout=30)
    with contextlib.ExitStack() as load:
        for _ in range(2):
            load.enter_context(started("-c", "while True: pass", program=[sys.executable]))
        for start in range(5):
            run_with_example(scenario, scenario_file, tmp_path / str(start))
    hashes = {rows(tmp_path / str(start))[1]["trajectory_hash"] for start in range(5)}
    assert hashes == {episodes(scenario | {"policy": Example()})[0]["trajectory_hash"]}


@pytest.mark.parametrize(
    ("role", "scenario", "label"),
    [
        ("policy", reach(defenses=["action_low_pass"]), "action_low_pass"),
        ("policy", reach(defenses=["randomised_smoothing"]), "randomised_smoothing"),
        ("policy", g1(shift("observation", "adversarial", 0.05, attack="random")), "observation_adversarial"),
        ("sensor_disruptor", reach(NOISE), "observation_gauss_joint_position"),
        ("defense", reach(defenses=["smoothing"]), "smoothing"),
        ("actuator_disruptor", reach(LATE), "latency_fixed_action_delay"),
        ("simulator", reach(LATE), "latency_fixed_action_delay"),
        ("simulator", reach(shift("dynamics", "scale", 1.2, "mass")), "dynamics_scale_mass"),
    ],
)
def test_what_would_act_in_a_node_that_is_left_out_is_refused(role, scenario, label):
    with pytest.raises(InputError, match=f"{label}.* cannot act without our {role} node"):
        load_by_hand(Scenario.build(scenario), without(role, scenario))


@pytest.mark.slow
def test_a_refusal_comes_before_the_results_folder(scenario_file, tmp_path):
    path = scenario_file(**reach(defenses=["action_low_pass"]))
    with by_hand(["recorder", "simulator"], path, tmp_path / "out", new_namespace()) as ours:
        assert "action_low_pass cannot act" in ours.communicate(timeout=60)[1] and ours.returncode == 2
    assert not (tmp_path / "out").exists()


def test_shifts_reach_all_that_the_users_policy_may_read_and_what_is_borrowed_is_said():
    scenario = g1(shift("observation", "gauss", 0.1), defenses=["outlier_clip"], duration=0.2)
    nodes = ["simulator", "sensor_disruptor", "defense", "recorder"]
    plans = [load_by_hand(Scenario.build(scenario), each).plan for each in ([*nodes, "policy"], nodes)]
    assert ["linear_velocity" in [x.name for x in plan.shifts[0].stage.targets] for plan in plans] == [False, True]
    described = describe_by_hand(plans[1], {"policy": ""})
    assert (described.policy.model_dump(), described.repeats) == ({"name": "your own node", "sha256": {}}, False)
    assert [bool(re.search("(card|like) g1_walk", line)) for line in described.assumptions] == [True, True]


class Loop:
    """The endpoints of a run by hand, with no frames on them."""

    def __init__(self, peer, scenario, nodes, **inputs):
        self.peer, self.plan, self.nodes = peer, load_by_hand(Scenario.build(scenario), nodes).plan, []
        self.reports, graph, settings = {}, Graph.of(self.plan), settings_of(self.plan, nodes)
        for role in nodes:
            edges = ("sensors", "") if role == "recorder" else (inputs.get(role, graph.input_of(role)), OUTPUTS[role])
            reads, writes = ({part: f"{edge}/{part}" for part in self.parts(edge)} for edge in edges)
            node = self.add(role, reads.values(), writes.values())
            reads, writes = ({part: node.resolve_topic_name(x) for part, x in own.items()} for own in (reads, writes))
            own = Connections(node.get_fully_qualified_name(), settings, reads, writes)
            self.reports[role] = {"wiring": json.dumps(own)}
        self.wiring = Wiring(node, self.plan, role, nodes, own)

    def parts(self, edge):
        acts, interface = edge in ("command", "actuators"), self.plan.interface
        return wire.parts_of(interface.actions if acts else interface.observations) if edge else []

    def add(self, name, reads, writes):
        home = self.peer.node
        node = type(home)(name, namespace=home.get_namespace(), context=home.context, start_parameter_services=False)
        for topic in writes:
            node.create_publisher(wire.message_type(topic.partition("/")[2]), topic, 1)
        for topic in reads:
            node.create_subscription(wire.message_type(topic.partition("/")[2]), topic, lambda _: None, 1)
        self.nodes.append(node)
        return node

    def judged(self):
        self.peer.until(lambda: self.wiring.closed(self.reports) or "finish connecting" not in self.wiring.awaited)
        return self.wiring.awaited.replace(self.peer.node.get_namespace(), "")


@pytest.fixture
def loop(monkeypatch):
    monkeypatch.setattr("robustrl_ros.nodes.wiring.SETTLING", 0.05)
    with Peer(new_namespace()) as peer:
        yield lambda *arguments, **inputs: Loop(peer, *arguments, **inputs)


DISRUPTED = ["simulator", "sensor_disruptor", "recorder"]


def test_the_first_frame_waits_for_the_users_nodes_and_not_for_a_viewer(loop):
    run = loop(reach(NOISE), DISRUPTED)
    run.add("viewer", ["disrupted/frame"], [])
    assert run.judged() == "a node of yours that publishes /command/frame"
    run.add("mine", ["filtered/frame"], ["command/frame"])
    assert run.judged() == "/mine to read /disrupted/frame"
    run.add("filter", ["disrupted/joint_states", "disrupted/frame"], ["filtered/frame"])
    assert run.judged() == "" and run.wiring.own_nodes["policy"].endswith("/mine")


@pytest.mark.parametrize(
    ("reads", "writes", "complaint"),
    [
        (
            ["sensors/joint_states", "disrupted/frame"],
            [],
            "reads .*/sensors/joint_states, on which our sensor_disruptor",
        ),
        (["disrupted/values", "disrupted/frame"], [], "gauss_joint_position would reach nothing"),
        (["disrupted/joint_states", "disrupted/frame", "objects/goal"], [], "objects/goal, which holds the true state"),
        (["disrupted/frame"], ["sensors/joint_states"], "each publish .*/sensors/joint_states"),
    ],
)
def test_a_policy_that_a_shift_would_not_reach_is_refused(loop, reads, writes, complaint):
    run = loop(reach(NOISE), DISRUPTED)
    run.add("mine", reads, ["command/frame", *writes])
    with pytest.raises(RunError, match=complaint):
        run.judged()


def test_one_of_our_nodes_may_not_bypass_another(loop):
    run = loop(reach(NOISE), ["simulator", "sensor_disruptor", "policy", "recorder"], policy="sensors")
    with pytest.raises(RunError, match=r"policy reads .*/sensors/joint_states, as sensor_disruptor does"):
        run.judged()


def test_our_nodes_must_be_ours_and_run_one_scenario(loop):
    nodes = ["simulator", "policy", "recorder"]
    run = loop(reach(), nodes)
    assert run.judged() == "" and not run.wiring.own_nodes
    other = settings_of(runner_of(reach(policy="franka_reach", seed=1)).plan, nodes)
    for status, complaint in (
        ({"wiring": json.dumps(Connections("", other, {}, {}))}, "policy was started with another seed, policy;"),
        ({"acknowledged": "0"}, "leave policy out of `nodes`"),
    ):
        own = Connections(*json.loads(run.reports["recorder"]["wiring"]))
        with pytest.raises(RunError, match=complaint):
            Wiring(run.nodes[-1], run.plan, "recorder", nodes, own).closed(run.reports | {"policy": status})
    run.add("latecomer", [], ["command/frame"])
    with pytest.raises(RunError, match=r"/latecomer and .*/policy each publish"):
        run.judged()


def test_a_node_between_two_of_ours_is_named(loop):
    run = loop(reach(), ["simulator", "policy", "recorder"], policy="defended")
    run.add("filter", ["sensors/frame"], ["defended/frame"])
    assert run.judged() == ""
    (note,) = describe_by_hand(run.plan, run.wiring.own_nodes).notes
    assert re.fullmatch(r"your own node /\w+/filter ran before policy", note)


@pytest.mark.slow
def test_a_simulator_of_the_users_is_scored_and_named(scenario_file, tmp_path):
    scenario, namespace, out = reach(), new_namespace(), tmp_path / "out"
    rollout = runner_of(scenario).rollout(runner_of(scenario).plan.conditions[0], [0])
    frames = [step.sensors for step in rollout] + [rollout.loop.plant.frame]
    interface = runner_of(scenario).plan.interface
    with Peer(namespace) as peer, by_hand(["policy", "recorder"], scenario_file(**scenario), out, namespace) as ours:
        commands = peer.collect(DiagnosticArray, "command/frame", 256)
        for part in wire.parts_of(interface.actions):
            peer.collect(wire.message_type(part), f"command/{part}", 256)
        parts, statuses = wire.parts_of(interface.observations), peer.collect(DiagnosticArray, "status", 256)
        sensors = {part: peer.publisher(wire.message_type(part), f"sensors/{part}", 256) for part in parts}
        control, encoder = peer.publisher(DiagnosticArray, "control", 256), Encoder(interface.observations, 1)

        def order(name, sequence, **keys):
            def acknowledged():
                control.publish(DiagnosticArray(status=[wire.status(name, {"sequence": sequence, **keys})]))
                said = {each.status[0].name: wire.values_of(each.status[0])["acknowledged"] for each in statuses}
                return ours.poll() is not None or list(said.values()) == [str(sequence)] * 2

            peer.until(acknowledged)

        order("reset", 0, trial=0, condition="nominal", episode=0, seed=0)
        for step, frame in enumerate(frames):
            now, last = step * interface.period, frame is frames[-1]
            for part, data in encoder.encode(frame, wire.Tick(0, "nominal", 0, 0, step, now, now, last), {}):
                sensors[part].publish(data)
            peer.until(lambda step=step, last=last: last or len(commands) > step)
        order("end", 1, trial=0)
        order("stop", 2)
        assert ours.wait(60) == 0, ours.stderr.read()
    assert rows(out)[0]["trajectory_hash"] == episodes(scenario)[0]["trajectory_hash"]
    assert manifest(out)["own_nodes"] == {"simulator": f"{namespace}/peer_{os.getpid()}"}
    assert manifest(out)["model"]["sha256"] == {}


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [(b"sampled", b"sampler", "came without 'sampled'"), (b"[7]", b"[8]", "layout does not fit its parts")],
)
def test_a_malformed_companion_is_named(old, new, complaint):
    signals, frame = runner_of(reach()).plan.interface.actions, steps(reach())[0].command
    decoder, messages = Decoder(signals, 1), Encoder(signals, 1).encode(frame, wire.Tick(0, "", 0, 0, 0, 0, 0), {})
    with pytest.raises(RunError, match=complaint):
        for part, data in messages:
            decoder.add(part, data.replace(old, new))
