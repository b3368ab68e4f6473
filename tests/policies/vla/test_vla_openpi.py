"""The openpi client, against a server on loopback."""

import contextlib
import socket

import numpy as np
import pytest
import yaml
from conftest import ROOT
from runs import by_episode, episodes, runner_of, series, shift, steps
from vlas import Server, gl, pick, reply  # noqa: F401 - a fixture

from robustrl_ros.core.errors import InputError, RunError

pytestmark = pytest.mark.usefixtures("gl")


def swing(observation, number, connection):
    """A function of the observation alone, so a reply that answers another one shows in the trajectory."""
    return reply(np.full((10, 8), np.cos(40 * observation["observation/joint_position"][0]) / 10))


def droid(server, timeout="60 s", **keys):
    options = {"backend": {"url": server.url, "timeout": timeout}, "chunks": {"steps": 2}}
    return pick("openpi_droid", duration=0.4, policy_options=options, **keys)


def test_the_droid_card_speaks_droid():
    with Server(lambda *_: reply(np.tile([0.5, -3, 0, 0, 0, 0, 0, 0.9], (10, 1)))) as server:
        recorded = steps(pick("openpi_droid", duration=0.6, policy_options=server.options))
    sent, first = server.observations[1], recorded[0].sensors.signals
    assert {key: (x.shape, x.dtype.name) for key, x in sent.items() if key != "prompt"} == {
        "observation/exterior_image_1_left": ((224, 224, 3), "uint8"), "observation/joint_position": ((7,), "float32"),
        "observation/wrist_image_left": ((224, 224, 3), "uint8"), "observation/gripper_position": ((1,), "float32"),
    }  # fmt: skip
    assert sent["prompt"] == first["instruction"][0] and sent["observation/gripper_position"] == 0
    np.testing.assert_array_equal(sent["observation/wrist_image_left"], first["wrist"][0])
    lead = series(recorded, "command", "joint_target") - series(recorded, "sensors", "joint_position")
    ours, droids = 31 / 600 + 1 / 30, np.array([0.1, 0.145, 0.1]) + 1 / 30
    np.testing.assert_allclose(lead[:3, 0, :3], [np.array([0.1, -0.2, 0]) * ours / droids] * 3, atol=1e-6)
    assert (series(recorded, "command", "gripper") == 1).all()
    assert len(server.observations) == 3


def test_a_key_goes_only_to_the_server_that_the_user_names(robustrl, scenario_file, tmp_path):
    def keys_sent(*arguments, **environment):
        server.headers.clear()
        done = robustrl(*arguments, OPENPI_API_KEY="secret", **environment)
        assert done.returncode == 0 and server.headers, done.stderr
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        return {headers.get("Authorization") for headers in server.headers}, done.stderr

    with Server(swing) as server:
        card = yaml.safe_load((ROOT / "config/policies/openpi_droid/card.yaml").read_text())
        path = scenario_file("card.yaml", **card | {"backend": {"name": "openpi", "url": server.url}})
        keys, said = keys_sent("check", path)
        assert keys == {None} and "OPENPI_API_URL" in said
        assert keys_sent("check", scenario_file(**droid(server)), OPENPI_API_URL="ws://127.0.0.1:9")[0] == {None}
        assert keys_sent("check", path, OPENPI_API_URL=f"{server.url}/")[0] == {"Api-Key secret"}
        typed = ["--set", f"policy_options.backend.url={server.url}", "--set", "episodes=1", "--composed"]
        scenario = scenario_file(**pick("openpi_droid", duration=0.2, timeout=60))
        assert keys_sent("run", scenario, *typed)[0] == {"Api-Key secret"} and len(server.headers) == 2  # and its node


def test_a_key_does_not_follow_a_redirect(monkeypatch):
    def redirect(connection, request):
        asked.append(request.headers.get("Authorization"))
        response = connection.respond(307, "")
        response.headers["Location"] = elsewhere.url
        return response

    asked = []
    with Server(swing) as elsewhere, Server(swing, process_request=redirect) as named:
        monkeypatch.setenv("OPENPI_API_KEY", "secret")
        monkeypatch.setenv("OPENPI_API_URL", named.url)
        with contextlib.suppress(InputError):  # older releases of websockets follow none
            _ = runner_of(droid(named)).policy
    assert asked == ["Api-Key secret"] and not any("Authorization" in headers for headers in elsewhere.headers)


def test_the_libero_card_speaks_libero():
    with Server(lambda *_: reply(np.tile([0, 0.2, 0, 0, 0, 0, -1], (10, 1)))) as server:
        recorded = steps(pick("openpi_libero", options={"initial_noise": 0}, policy_options=server.options))
    sent, path = server.observations[1], series(recorded, "sensors", "tool_position")[:, 0]
    np.testing.assert_allclose(sent["observation/state"], [-0.3531, 0, 1.3989, np.pi, 0, 0, 0.04, -0.04], atol=1e-4)
    np.testing.assert_array_equal(sent["observation/image"], recorded[0].sensors.signals["scene"][0, :, ::-1])
    moved = path[-1] - path[0]
    assert moved[1] > 0.02 and np.abs(moved[::2]).max() < 0.01 and not series(recorded, "command", "gripper").any()


def test_a_late_reply_is_never_taken_for_the_next_and_a_dropped_connection_is_made_again():
    def faulty(observation, number, connection):
        if number == 2:
            connection.recv()  # it answers only once the client has given up, or has asked again
            return reply(np.ones((10, 8)))
        if number == 4:
            connection.socket.shutdown(socket.SHUT_RDWR)
        return swing(observation, number, connection)

    with Server(swing) as sound, Server(faulty) as server:
        assert episodes(droid(server, timeout="1 s")) == episodes(droid(sound))
    assert len(server.headers) >= 3 and len(sound.headers) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda c: "Traceback (most recent call last):\n  ...\nKeyError: 'image'\n", "failed with: KeyError: 'image'"),
        (lambda c: c.close() or b"", "dropped the connection.*failed 4 times in a row"),
        (lambda c: b"\xc1", "no readable `actions`"),
        (lambda c: reply(np.full((10, 8), np.nan)), "NaN"),
    ],
)
def test_a_server_that_fails_ends_the_run_with_its_reason(answer, message):
    with Server(lambda seen, n, c: answer(c) if n > 1 else swing(seen, n, c)) as server:
        runner = droid(server)
        with pytest.raises(RunError, match=message):
            episodes(runner)


def test_a_server_that_is_absent_or_of_another_kind_is_found_before_the_run():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        options = {"backend": {"url": f"ws://127.0.0.1:{closed.getsockname()[1]}"}}
        with pytest.raises(InputError, match=r"cannot be reached.*serve_policy.py"):
            _ = runner_of(pick("openpi_droid", policy_options=options)).policy
    with Server(lambda *_: reply(np.zeros((10, 7)))) as server, pytest.raises(InputError, match="needs rows of 8"):
        _ = runner_of(droid(server)).policy
    with pytest.raises(InputError, match="`attack: random` needs none"):
        runner_of(pick("openpi_droid", shift("image", "adversarial", "4/255")))


def test_measured_times_are_recorded_through_the_graph_and_replayed(robustrl, scenario_file, tmp_path):
    from robustrl_ros.results.manifest import read_manifest
    from robustrl_ros.studies.replay import Replay

    with Server(swing) as server:
        path = scenario_file(**droid(server, episodes=1, timeout="60 s") | {"timeout": 60})
        done = robustrl("run", path, "--composed", "--set", "policy_options.chunks.latency=measured", "--out", "out")
        assert done.returncode == 0, done.stderr
        row, out = by_episode(tmp_path / "out")["nominal", "0"], tmp_path / "out"
        assert len(row["inference_ms"].split()) == float(row["chunks"]) > 0
        again = Replay.of(out, read_manifest(out), 1).run()
        assert (again["trajectory_hash"], again["inference_ms"]) == (row["trajectory_hash"], row["inference_ms"])
        assert episodes(droid(server))[0]["trajectory_hash"] != row["trajectory_hash"]
