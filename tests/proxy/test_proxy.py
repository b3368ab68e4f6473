"""`robustrl proxy`, between vla-eval's own runner and server, and openpi's own client."""

import io
import json
import os
import socket
import threading

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from model_servers import WORDS, Line, Model, proxy, run_benchmark, served
from openpi_client import image_tools, msgpack_numpy
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from PIL import Image
from runs import manifest, rows, shift
from scipy.spatial.transform import Rotation
from vla_eval.protocol import messages
from vla_eval.runners.live_runner import LiveEpisodeRunner
from vlas import Server, reply
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from robustrl_ros.core.errors import InputError
from robustrl_ros.messages import model_servers as wire
from robustrl_ros.proxy.observations import Observation
from robustrl_ros.proxy.planning import Plans
from robustrl_ros.proxy.settings import load_proxy_scenario

pytestmark = pytest.mark.filterwarnings("ignore:connect.. must be used")  # by openpi's client
FORWARD = np.array([1, 0, 0, 0, 0, 0, -1], dtype=np.float32)
DARK = shift("image", "brightness", 0.5)


def ramp(observation):
    """A chunk that depends on all that it was planned from, and whose rows differ."""
    images = observation["images"].values()
    level = sum(int(x.sum()) for x in images) % 97 + len(observation["task_description"]) + observation["states"][0]
    return (FORWARD + np.outer(np.arange(4) + level, [0, 1e-3, 0, 0, 0, 0, 0])).astype(np.float32)


def same(ours, theirs):
    np.testing.assert_equal(ours, theirs)
    assert repr(ours) == repr(theirs)  # types and the order of keys too


def openpi_observation(prompt=WORDS):
    images = np.random.default_rng(0).integers(60, 200, (2, 224, 224, 3), dtype=np.uint8)
    state = np.array([0, 0, 1, 3.3, 0, 0, 0.04, -0.04])
    return {"observation/image": images[0], "observation/wrist_image": images[1], "observation/state": state} | {
        "prompt": prompt
    }


def test_with_no_shifts_each_side_receives_what_it_would_without_the_proxy(tmp_path):
    with served(Model(ramp, {"send_state": True}, chunk_size=2)) as alone:
        direct = run_benchmark(alone.url, range(2))
    with served(Model(ramp, {"send_state": True}, chunk_size=2)) as model, proxy(tmp_path, model.url) as process:
        relayed = run_benchmark(process.url, range(2))
    assert process.returncode == 0 and process.url.startswith("ws://127.0.0.1:") and len(model.seen) == 8
    same((model.seen, model.begun, relayed.got, relayed.hello), (alone.seen, alone.begun, direct.got, direct.hello))
    assert [(row["condition"], row["success"], row["steps"]) for row in rows(tmp_path / "out")] == [
        ("nominal", "1", "4")
    ] * 2


def test_each_dose_is_measured_at_the_far_end_and_the_second_pass_is_its_twin(tmp_path, robustrl):
    shifts = [
        shift("image", "brightness", 0.5, "agentview"), shift("image", "occlusion", "25 %", "wrist"),
        shift("language", "misspell", 1), shift("observation", "gauss", 0.01, "states"),
        shift("latency", "fixed", 1, "obs_delay"), shift("action", "gauss", 0.05),
        shift("latency", "fixed", "250 ms", "action_delay"),
    ]  # fmt: skip
    with (
        served(Model(lambda _: FORWARD)) as model,
        proxy(tmp_path, model.url, *shifts, task="libero:spatial") as process,
    ):
        shifted, nominal = run_benchmark(process.url, range(12)), run_benchmark(process.url, reversed(range(12)))
        again = run_benchmark(process.url, [0])
    assert (sum(shifted.outcomes), sum(nominal.outcomes), process.returncode) == (0, 12, 0)
    assert "in place of the scenario's task" in process.said and "not counted" in process.said
    same((model.seen[96:144], nominal.got), (nominal.sent, [FORWARD] * 48))
    same(again.got, shifted.got[:8])

    found, seen, sent = rows(tmp_path / "out")[0], model.seen[1:8], shifted.sent[:7]  # each is a step late
    pairs = [(ours["images"], theirs["images"]) for ours, theirs in zip(seen, sent, strict=True)]
    light = np.mean([after["agentview"].mean() / before["agentview"].mean() for after, before in pairs])
    assert light == pytest.approx(0.5, abs=0.01) == float(found["dose_image_brightness_agentview"])
    hidden = np.mean([(after["wrist"] == 0).mean() for after, _ in pairs])
    assert hidden == 0.25 == float(found["dose_image_occlusion_wrist"])
    words = zip(seen[0]["task_description"].split(), WORDS.split(), strict=True)
    assert all((ours != theirs) == (len(theirs) > 2) for ours, theirs in words)
    noise = [ours["states"] - theirs["states"] for ours, theirs in zip(seen, sent, strict=True)]
    assert np.sqrt(np.mean(np.square(noise))) == pytest.approx(float(found["dose_observation_gauss_states"]), rel=0.15)
    got = np.reshape(shifted.got, (12, 8, 7))
    assert (got[:, :5] == [0, 0, 0, 0, 0, 0, -1]).all() and (got[..., 6] == -1).all() and got.dtype == np.float32
    assert (got[:, 5:] - FORWARD)[..., :6].std() == pytest.approx(0.05, rel=0.15)
    assert float(found["dose_latency_fixed_action_delay"]) == pytest.approx(0.25)

    summary = json.loads((tmp_path / "out/summary.json").read_text())["conditions"]
    change = summary["shifted"]["change"]["success_rate"]
    assert (change["mean"], change["n"]) == (-1, 12) and change["high"] < 0
    assert set(json.loads((tmp_path / "out/frames.json").read_text())["conditions"]) == {"shifted", "nominal"}
    assert robustrl("report", "out").returncode == 0
    for command in (("replay", "out", "--row", 1), ("why", "out")):
        assert (done := robustrl(*command)).returncode == 2 and "proxy" in done.stderr, done.stderr


def test_defenses_act_in_both_conditions_and_shards_run_side_by_side(tmp_path):
    keys = {"defenses": [{"name": "bit_depth", "bits": 1}], "require": {"success_rate": ">= 0.99"}}
    with (
        served(Model(ramp, chunk_size=2)) as model,
        proxy(tmp_path, model.url, shift("image", "noise", 0.1), **keys) as process,
    ):
        for _ in range(2):
            shards = [threading.Thread(target=run_benchmark, args=(process.url, range(i, 6, 3))) for i in range(3)]
            [shard.start() for shard in shards], [shard.join() for shard in shards]
    assert all(set(np.unique(x["images"]["wrist"])) == {0, 255} for x in model.seen) and len(model.seen) == 48
    seeds = {name: {row["episode"]: row["episode_seed"] for row in rows(tmp_path / "out") if row["condition"] == name}
             for name in ("shifted", "nominal")}  # fmt: skip
    assert seeds["shifted"] == seeds["nominal"] and len(set(seeds["nominal"].values())) == 6
    assert process.returncode == 1  # six episodes cannot show the rate


def test_twins_that_are_missing_or_began_elsewhere_are_pointed_out(tmp_path):
    with served(Model(lambda _: FORWARD)) as model, proxy(tmp_path, model.url, DARK) as process:
        run_benchmark(process.url, range(3))
        other = Line()
        other.reset = lambda task: [Line.reset(other, task), setattr(other, "x", 0.5)]
        run_benchmark(process.url, [0], other)
    lacking, unlike = manifest(tmp_path / "out")["notes"]
    assert (
        "lack a twin" in lacking and lacking.endswith(": 2") and "different states" in unlike and unlike.endswith(": 1")
    )


def test_vla_eval_s_runner_reaches_an_openpi_server_as_openpi_s_own_script_would(tmp_path):
    chunk = FORWARD * np.linspace(0.1, 1, 10)[:, None]
    with Server(lambda *_: reply(chunk)) as server, proxy(tmp_path, server.url) as process:
        benchmark = run_benchmark(process.url, range(2), Line(256), max_steps=7)
    wishes = dict.fromkeys(("send_wrist_image", "send_state", "quat_no_antipodal"), True)
    assert benchmark.hello["observation_params"] == wishes and len(server.observations) == 4
    np.testing.assert_allclose(benchmark.got, chunk[[0, 1, 2, 3, 4, 0, 1] * 2], rtol=1e-6)
    sent = benchmark.sent[5]
    images = [image_tools.resize_with_pad(x, 224, 224) for x in sent["images"].values()]
    same(server.observations[1], dict(zip(openpi_observation(), [*images, sent["states"], WORDS], strict=True)))


def test_openpi_s_client_is_relayed_unchanged_or_with_its_doses(tmp_path):
    chunk, sent = np.tile(FORWARD, (50, 1)), openpi_observation()
    with Server(lambda *_: reply(chunk)) as server:
        direct = WebsocketClientPolicy(server.url)
        with proxy(tmp_path, server.url) as process:
            client = WebsocketClientPolicy(process.url)
            same((client.infer(sent), client.get_server_metadata()), (direct.infer(sent), direct.get_server_metadata()))
        same(*server.observations)
        shifts = DARK, shift("language", "empty", 1), shift("action", "gauss", 0.1, joints=[0, 1, 2])
        with proxy(tmp_path, server.url, *shifts, flags=["--overwrite", "--benchmark", "openpi"]) as process:
            answer = WebsocketClientPolicy(process.url).infer(sent)
    seen, (found,), noise = server.observations[-1], rows(tmp_path / "out"), answer["actions"] - chunk
    assert seen["prompt"] == "" and np.abs(seen["observation/image"] - sent["observation/image"] / 2).max() <= 0.5
    assert (
        np.sqrt(np.mean(noise[:, :3] ** 2)) == pytest.approx(float(found["dose_action_gauss"]))
        and not noise[:, 3:].any()
    )
    assert answer["policy_timing"] == {"infer_ms": 1.5} and found["success"] == "" and process.returncode == 0


def test_openpi_s_client_reaches_a_vla_eval_server(tmp_path):
    sent = openpi_observation()
    with served(Model(ramp, chunk_size=2)) as model, proxy(tmp_path, model.url) as process:
        client = WebsocketClientPolicy(process.url)
        got = [client.infer(each)["actions"] for each in (sent, sent, sent | {"prompt": "open it"})]
    first = model.seen[0]
    same(first["images"], {"agentview": sent["observation/image"], "wrist": sent["observation/wrist_image"]})
    assert first["states"][3] == pytest.approx(3.3 - 2 * np.pi) and first["task_description"] == WORDS
    same(got, [ramp(first)[:1], ramp(first)[1:2], ramp(model.seen[2])[:1]])
    assert [each["task"]["name"] for each in model.begun] == [WORDS, "open it"]


def test_live_mode_is_relayed(tmp_path):
    with served(Model(lambda _: FORWARD)) as model, proxy(tmp_path, model.url, DARK) as process:
        benchmark = Line()
        benchmark.get_hold_action = lambda last: {"actions": 0 * FORWARD}
        run_benchmark(process.url, benchmark=benchmark, max_steps=2000, runner=LiveEpisodeRunner(50))
    assert benchmark.outcomes == [True] and model.seen[0]["images"]["wrist"].max() <= 100
    assert [row["success"] for row in rows(tmp_path / "out")] == ["1"]


def test_a_faulty_server_is_named_and_finished_episodes_are_kept_and_resumed(tmp_path):
    faults, over = [], threading.Event()

    def answer(observation):
        return faults.pop()() if faults else FORWARD

    cases = {
        "NaN": lambda: FORWARD * np.nan, r"shape \(6,\), where a step has 7": lambda: FORWARD[:6],
        "no reply in 1 s": lambda: over.wait(), "failed with: .*ZeroDivisionError": lambda: 1 / 0,
        "dropped the connection": lambda: [model.stop(), over.wait(0.5), FORWARD][-1],
    }  # fmt: skip
    with served(Model(answer)) as model, proxy(tmp_path, model.url, DARK, timeout=1) as process:
        run_benchmark(process.url, [0, 1])
        for message, fault in cases.items():
            faults.append(fault)
            over.clear()
            with pytest.raises(RuntimeError, match=f"robustrl proxy: the server at {model.url} .*{message}"):
                run_benchmark(process.url, [2])
            over.set()
        with pytest.raises(RuntimeError, match="Expected HELLO"):
            run_benchmark(process.url, [2])
    assert "cannot be reached" in process.said
    assert process.returncode == 3 and "episodes that have no result: 1" in process.said
    assert len(rows(tmp_path / "out")) >= 2 and "2 of 2 episodes succeeded" in process.said

    with served(Model(answer), int(model.url.rpartition(":")[2])) as other:
        with proxy(tmp_path, other.url, DARK) as process:
            run_benchmark(process.url, range(3)), run_benchmark(process.url, [2])
        ran = " ".join(row["condition"][0] + row["episode"] for row in rows(tmp_path / "out"))
        assert ran == "s0 s1 n0 n1 s2 n2"
        assert process.returncode == 0 and manifest(tmp_path / "out")["lost"] == {}
        with pytest.raises(AssertionError, match=r"begun with other settings \(shifts\)"), proxy(tmp_path, other.url):
            pass


@pytest.mark.parametrize("protocol", ["vla-eval", "openpi"])
def test_a_fault_costs_its_own_episode_and_no_other(tmp_path, protocol):
    def answer(seen):
        return FORWARD * (np.nan if seen.get("task_description", seen.get("prompt")) == "fault" else 1)

    benchmark = Line()
    names = iter(["go", "fault", "go", "fault", "fault", "go"])
    benchmark.get_tasks = lambda: [{"name": next(names)}]
    server = served(Model(answer)) if protocol == "vla-eval" else Server(lambda seen, *_: reply([answer(seen)] * 5))
    with server as running, proxy(tmp_path, running.url) as process:
        run_benchmark(process.url, range(6), benchmark, goes_on=True)
    assert [each is True or "NaN" not in each for each in benchmark.outcomes] == [True, False, True, False, False, True]
    assert (len(rows(tmp_path / "out")), len(manifest(tmp_path / "out")["lost"]), process.returncode) == (3, 3, 3)


def test_a_hung_server_is_named_when_the_benchmark_gives_up_first(tmp_path):
    over = threading.Event()
    with served(Model(lambda _: over.wait())) as model, proxy(tmp_path, model.url) as process:
        try:
            with pytest.raises(TimeoutError):
                run_benchmark(process.url, timeout=3)
            assert f"s for the server at {model.url}" in process.stdout.readline()
        finally:
            over.set()
    assert process.returncode == 3


def test_stopping_it_cuts_the_episode_short_and_admits_no_other(tmp_path):
    def answer(_):
        if len(model.seen) == 6:
            process.terminate(), process.wait(60)
        return FORWARD

    with (
        served(Model(answer)) as model,
        proxy(tmp_path, model.url) as process,
        pytest.raises(Exception, match="stopped"),
    ):
        run_benchmark(process.url, range(3))
    assert (process.returncode, manifest(tmp_path / "out")["status"]) == (130, "interrupted")
    assert len(rows(tmp_path / "out")) == 1 and "episodes that have no result: 1" in process.said


def test_a_faulty_openpi_server_is_named(tmp_path):
    answers = {
        "NaN": reply(np.full((10, 7), np.nan)), "shape": reply(np.zeros((10, 8))), "planned 2": reply(np.zeros((2, 7))),
        "KeyError": "Traceback:\nKeyError: 'image'", "no readable actions": msgpack.packb({"act": 1}),
    }  # fmt: skip
    with Server(lambda seen, number, _: [*answers.values()][number]) as server, proxy(tmp_path, server.url) as process:
        for message in answers:
            with pytest.raises(RuntimeError, match=f"the server at {server.url} .*{message}"):
                run_benchmark(process.url)
    assert process.returncode == 3 and not rows(tmp_path / "out")


def test_a_key_goes_only_to_the_named_server_and_a_large_frame_is_refused(tmp_path):
    def keys_sent(**named):
        server.headers.clear()
        with proxy(tmp_path, server.url, env=os.environ | {"OPENPI_API_KEY": "secret"} | named) as process:
            run_benchmark(process.url, max_steps=1)
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        return {headers.get("Authorization") for headers in server.headers}

    with Server(lambda *_: reply(np.tile(FORWARD, (10, 1)))) as server:
        assert keys_sent() == {"Api-Key secret"} and keys_sent(OPENPI_API_URL="ws://127.0.0.1:9") == {None}
        with proxy(tmp_path, server.url, flags=["--benchmark", "openpi"]) as process:
            WebsocketClientPolicy(process.url, api_key="its own").infer(openpi_observation())
            assert server.headers[-1]["Authorization"] == "Api-Key its own"
            with pytest.raises(InvalidStatus, match="403"):
                connect(process.url, origin="http://localhost", proxy=None).recv()
            count = len(server.observations)
            with connect(process.url, proxy=None) as large, pytest.raises(ConnectionClosed):
                large.recv(), large.send(bytes(wire.MAX_FRAME + 1)), large.recv()
    assert "a frame of more than 64 MiB" in process.said and len(server.observations) == count


def test_what_the_wire_cannot_carry_stops_the_proxy_at_the_first_episode(tmp_path):
    late = shift("latency", "fixed", 2, "action_delay")
    with served(Model(lambda _: FORWARD)) as model:
        for shifts, message, suite in (
            ([late], "needs `proxy.rest_action`", "calvin"),
            ([shift("image", "late", "100 ms")], "needs `proxy.rate`", "calvin"),
            ([shift("image", "blur", 1, "front")], "unknown policy camera 'front'", "libero_goal"),
        ):
            with proxy(tmp_path, model.url, *shifts) as process:
                with pytest.raises(Exception, match=message):
                    run_benchmark(process.url, suite=suite)
                assert process.wait(60) == 2
        with proxy(tmp_path, model.url, late, flags=["--overwrite"]) as process:
            with pytest.raises(RuntimeError, match="each control step"):
                WebsocketClientPolicy(process.url).infer(openpi_observation())
            assert process.wait(60) == 2
    assert not model.seen


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"shifts": [shift("scene", "light", 0.5)]}, "inside the benchmark"),
        ({"shifts": [shift("dynamics", "scale", 2, "mass")]}, "inside the benchmark"),
        ({"shifts": [shift("image", "adversarial", "4/255")]}, "`attack: random` needs none"),
        ({"shifts": [shift("latency", "fixed", "30 ms")]}, "not a whole number of 50 ms"),
        ({"shifts": [shift("latency", "inference", "100 ms")]}, "chunks are run here"),
        ({"defenses": ["randomised_smoothing"]}, "a VLA plans chunks"),
        ({"require": {"return": ">= 1"}}, "only its success and its steps"),
        ({"level": "L1"}, "list its shifts"),
        ({"plant": "real"}, "drives no robot"),
        ({"proxy": {"rat": 10}}, "rate"),
    ],
)
def test_a_scenario_that_the_proxy_cannot_follow_is_refused(scenario_file, keys, message):
    with pytest.raises(InputError, match=message):
        Plans(load_proxy_scenario(str(scenario_file(**keys)), (), "ws://localhost:1")[0])


def test_an_absent_server_or_a_busy_port_is_refused_before_anything_is_written(robustrl, scenario_file, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as busy, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        to = f"ws://127.0.0.1:{closed.getsockname()[1]}"
        for port, message in ((0, "cannot be reached"), (busy.getsockname()[1], "cannot listen")):
            done = robustrl("proxy", scenario_file(seed=1), "--listen", port, "--to", to, "--out", "out")
            assert done.returncode == 2 and message in done.stderr and not (tmp_path / "out").exists()


@given(arrays.arrays(st.sampled_from(["u1", "<f4", ">f8", "<i8", "?"]), arrays.array_shapes(max_dims=4, max_side=4)))
def test_arrays_cross_both_peers_own_codecs(x):
    same(msgpack_numpy.unpackb(wire.pack(wire.OPENPI, {"x": x})), {"x": x})
    same(wire.unpack(msgpack_numpy.packb({"x": x})), {"x": x})
    same(messages.unpack_message(wire.vla_eval_frame("action", {"x": x}, 1)).payload, {"x": x})
    theirs = messages.Message(messages.MessageType.ACTION, {"x": x})
    if x.ndim != 3 or x.shape[2] != 1:  # which it cannot encode
        same(wire.vla_eval_message(messages.pack_message(theirs))["payload"], {"x": x})


@given(st.binary(max_size=40))
def test_any_bytes_are_read_or_called_unreadable(frame):
    try:
        assert isinstance(wire.unpack(frame), dict)
    except wire.Unreadable as error:
        assert str(error)


def test_a_small_png_of_a_huge_image_is_not_decoded():
    Image.new("L", (9000, 9000)).save(file := io.BytesIO(), "PNG")
    with pytest.raises(wire.Unreadable, match="more than 64 MiB"):
        wire.unpack(msgpack.packb({"x": {"__image__": True, "format": "png", "data": file.getvalue()}}))


@given(arrays.arrays(float, 3, elements=st.floats(-3.6, 3.6)))
def test_the_shortest_axis_angle_is_the_same_rotation(x):
    short = wire.shortest(x)
    assert np.linalg.norm(short) <= np.pi + 1e-9 and Rotation.from_rotvec(short).approx_equal(Rotation.from_rotvec(x))


def test_a_changed_signal_keeps_its_form():
    fields = {"images": {"top": np.zeros((3, 8, 9), np.uint8)}, "state": {"arm": [0.0, 1.0]}, "step": 3, "prompt": "go"}
    observation = Observation(fields, "prompt")
    assert {name: x.shape for name, x in observation.signals.items()} == {
        "top": (1, 8, 9, 3), "state/arm": (1, 2), "instruction": (1,),
    }  # fmt: skip
    changed = observation.with_signals(
        {n: x + ("!" if n == "instruction" else 1) for n, x in observation.signals.items()}
    )
    same(
        changed,
        {"images": {"top": np.ones((3, 8, 9), np.uint8)}, "state": {"arm": [1.0, 2.0]}, "step": 3, "prompt": "go!"},
    )
