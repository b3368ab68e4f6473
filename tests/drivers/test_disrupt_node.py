"""`disrupt` as an ordinary ROS node: its arguments, parameters, clock and launch file."""

import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT
from diagnostic_msgs.msg import DiagnosticArray
from peers import Peer
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState

from robustrl_ros.core.errors import InputError
from robustrl_ros.drivers.disrupt.settings import DisruptSettings, unused_parameters

HERE = f"/disrupt_node_{os.getpid()}"
RUN = [sys.executable, ROOT / "scripts" / "disrupt"]  # what `ros2 run` finds
STILL = JointState(name=[f"joint{n}" for n in range(50)], position=[0.0] * 50, velocity=[0.0] * 50)
PLUGIN = """
from robustrl_ros import SignalShift, register_shift

@register_shift("twice", "observation")
class Twice(SignalShift):
    def perturb(self, x, target, context):
        return x + 2 * context.severity
"""


@pytest.fixture(scope="module")
def peer():
    with Peer(HERE) as peer:
        yield peer


@contextlib.contextmanager
def running(*command, **options):
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
        process.said = process.communicate(timeout=30)


class Stream:
    """Both ends of the node `name`, which reads `name/in` and writes `name/out`."""

    def __init__(self, peer, name):
        self.peer, self.name = peer, f"{HERE}/{name}"
        self.publisher = peer.node.create_publisher(JointState, f"{name}/in", 10)
        self.heard = peer.collect(JointState, f"{name}/out", 10)
        self.diagnostics = peer.collect(DiagnosticArray, "/diagnostics", 10)
        self.client = peer.node.create_client(SetParameters, f"{name}/set_parameters")
        self.arguments = ["--ros-args", "-r", f"__ns:={HERE}", "-r", f"__node:={name}"]
        self.arguments += ["-r", f"input:={name}/in", "-r", f"output:={name}/out"]

    def status(self):
        """The next that it publishes."""
        self.diagnostics.clear()
        (own, *_) = self.peer.until(lambda: [s for m in self.diagnostics for s in m.status if s.name == self.name])
        return {each.key: each.value for each in own.values} | {"message": own.message}

    def positions(self, count):
        """Of messages that are sent from now on."""
        self.peer.until(lambda: self.heard or self.publisher.publish(STILL))
        self.heard.clear()
        marked = JointState(name=STILL.name, position=STILL.position, velocity=STILL.velocity)
        marked.header.frame_id = mark = os.urandom(4).hex()

        def answers():
            return [message for message in self.heard if message.header.frame_id == mark]

        self.peer.until(lambda: len(answers()) >= count or self.publisher.publish(marked))
        assert not np.any([message.velocity for message in answers()])
        return np.array([message.position for message in answers()])

    def set(self, name, value):
        self.peer.until(self.client.service_is_ready)
        request = SetParameters.Request(parameters=[Parameter(name, value=value).to_parameter_msg()])
        return self.peer.result(self.client.call_async(request)).results[0]


def check_dose_follows(stream):
    for typed, severity in ((None, 0.01), ("50 mrad", 0.05), (0.002, 0.002)):
        assert typed is None or stream.set("shifts.0.severity", typed).successful
        assert stream.positions(40).std() == pytest.approx(severity, rel=0.1)
        status = stream.status()
        assert float(status["dose_observation_gauss"]) == pytest.approx(severity, rel=0.1)
        assert status["dose_observation_gauss.unit"] == "rad"


def test_its_dose_follows_a_changed_parameter(peer):
    stream = Stream(peer, "live")
    shift = ["-p", "shift:=mode=gauss,severity=10 mrad"]
    with running(*RUN, *stream.arguments, *shift) as process:
        check_dose_follows(stream)
        for name, value, words in (
            ("shifts.0.severity", "3 kg", "unknown unit"),
            ("shifts.0.severity", -1, "at least 0"),
            ("shifts.0.severity", True, "expected a number"),
            ("input", "other", "read-only"),
            ("allow_commands", True, "read-only"),
            ("use_sim_time", True, "start again"),
        ):
            refusal = stream.set(name, value)
            assert not refusal.successful and words in refusal.reason
    assert process.returncode == 0, process.said[1]
    assert json.loads(process.said[0])["dose_observation_gauss"] == pytest.approx(0.002, rel=0.1)


@pytest.mark.slow
def test_a_file_of_parameters_names_a_plug_in_and_overrides_the_flags(peer, tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    stated = {"plugins": ["mine.py"], "shifts": {"0": {"severity": "1 rad"}}, "robot_name": "other"}
    (tmp_path / "parameters.yaml").write_text(json.dumps({"/**": {"ros__parameters": stated}}))
    stream, file = Stream(peer, "plugged"), ["--params-file", "parameters.yaml", "--"]
    with running(*RUN, *stream.arguments, *file, "--shift", "mode=twice,severity=5", cwd=tmp_path) as process:
        assert (stream.positions(1) == 2).all()
    assert "mean nothing to disrupt: robot_name" in process.said[1]


@pytest.mark.slow
def test_a_delay_waits_for_simulated_time_and_a_reset_drops_what_waits(peer):
    stream, clock = Stream(peer, "timed"), peer.node.create_publisher(Clock, "clock", 10)

    def at(seconds):
        """Returns once the node has had that time."""
        stamp = Time(nanoseconds=round(seconds * 1e9)).to_msg()

        def reported():
            clock.publish(Clock(clock=stamp))
            return any(m.header.stamp == stamp and m.status[0].name == stream.name for m in stream.diagnostics)

        stream.diagnostics.clear()
        peer.until(reported)

    def send(count):
        stream.publisher.publish(STILL)
        peer.until(lambda: stream.status()["received"] == str(count))

    timed = ["-r", f"/clock:={HERE}/clock", "-p", "use_sim_time:=true", "-p", "shift:=mode=fixed,severity=50ms"]
    with running(*RUN, *stream.arguments, *timed):
        peer.until(stream.publisher.get_subscription_count)
        assert "nothing has come on /clock" in stream.status()["message"]
        send(1)
        for seconds in (1000, 1000.049):
            at(seconds)
            assert stream.status()["sent"] == "0"
        at(1000.05)
        peer.until(lambda: stream.heard == [STILL])
        send(2)
        for seconds in (1, 2):
            at(seconds)
        assert stream.status()["sent"] == "1"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-r", "output:=arm/joint_commands"], "/arm/joint_commands has `command` in its name"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in (
                (["-r", "output:=input"], "hear itself"),
                (
                    ["-p", "shift:=mode=gauss,severity=3kg", "-r", "input:=bad/in"],
                    "This topic has position in rad or m",
                ),
                (["-p", "use_sim_time:=1"], "expected true or false"),
                (["-p", "shifts.0.severity:=1"], "no number in a name"),
                (["--nonsense"], "--ros-args"),
                (["--params-file", "missing.yaml"], "--ros-args"),
            )
        ),
    ],
)
def test_bad_input_is_refused_without_a_traceback(peer, arguments, words):
    stream, shift = Stream(peer, "bad"), ["--shift", "mode=gauss,severity=1"]
    with running(*RUN, *shift, "--ros-args", "-r", f"__ns:={HERE}", *arguments) as process:
        peer.until(lambda: process.poll() is not None or stream.publisher.publish(STILL))
    assert (process.returncode, words in process.said[1], "Traceback" in process.said[1]) == (2, True, False), (
        process.said
    )


@pytest.mark.slow
def test_a_name_is_remapped_once_so_the_guard_sees_the_topic_that_is_written(peer):
    stream = Stream(peer, "once")
    with running(*RUN, "--shift", "mode=shift,severity=1rad", *stream.arguments, "-r", "once/out:=once/cmd"):
        assert (stream.positions(1) == 1).all()
        assert not peer.node.count_publishers(f"{HERE}/once/cmd")


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({}, "give a shift"),
        ({"shift": "mode=gauss,severity=1", "shifts.2.mode": "bias"}, "no gap"),
        ({"shifts.0.mode": "gauss"}, r"shifts\[0\].*severity"),
        ({"shifts.0.schedule": "step", "shifts.0.schedule.at": "1 s"}, "already has a value"),
        ({"severity": 0.1}, "a key of a shift"),
        ({"shifts": ["mode=gauss,severity=1"]}, "choose from shift,"),
        ({"input": "a b"}, "letters, digits"),
        ({"seed": -1}, "seed"),
        ({"plugins": "no_such_module"}, "no module"),
    ],
)
def test_a_bad_parameter_is_named(parameters, words, monkeypatch):
    monkeypatch.setattr("sys.path", list(sys.path))
    with pytest.raises(InputError, match=words):
        unused_parameters(parameters)
        DisruptSettings().overridden(parameters).shifts(parameters)


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("launch_ros"), reason="needs launch_ros and ros2 launch")
def test_ros2_launch_starts_it_and_its_dose_follows_a_parameter(peer, tmp_path):
    index = tmp_path / "share/ament_index/resource_index/packages"
    for folder in (index, tmp_path / "lib"):
        folder.mkdir(parents=True)
    (index / "robustrl_ros").touch()
    (tmp_path / "lib/robustrl_ros").symlink_to(ROOT / "scripts")
    paths = {"AMENT_PREFIX_PATH": tmp_path, "PATH": os.path.dirname(sys.executable)}  # noqa: PTH120
    environment = os.environ | {
        name: f"{first}:{os.environ.get(name, '')}".rstrip(":") for name, first in paths.items()
    }
    stream = Stream(peer, "launched")
    arguments = [f"namespace:={HERE}", "name:=launched", "input:=~/in", "output:=launched/out", "seed:=3"]
    arguments += ["shift:=mode: gauss, severity: 10 mrad; mode=fixed,severity=5ms", "use_sim_time:=False"]
    with running("ros2", "launch", ROOT / "launch/disrupt.launch.py", *arguments, env=environment) as process:
        check_dose_follows(stream)
        assert float(stream.status()["dose_latency_fixed_obs_delay"]) == pytest.approx(0.005)
    assert "finished cleanly" in process.said[0] and "Traceback" not in "".join(process.said)
