"""What `robustrl proxy` costs beside a relay that only decodes and encodes: python benchmarks/proxy.py

Each relay is a process between a protocol's own client and a server that answers at once. The rival uses that
protocol's own codec. The figure is the relay's CPU time for a step with two camera frames of the Franka's table.
"""

import contextlib
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import numpy as np
import psutil
import yaml
from measuring import ROBUSTRL, report
from openpi_client import msgpack_numpy
from vla_eval.protocol import numpy_codec
from vla_eval.protocol.messages import Message, MessageType, pack_message, unpack_message
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect
from websockets.sync.server import serve

SHIFTS = {"brightness": 0.5, "occlusion": 0.2, "noise": 0.05, "jpeg": 80, "blur": 2, "motion_blur": 12}
STEPS, ROUNDS = 100, 3
OPEN = {"compression": None, "max_size": None}


def relay(wire, url):
    numpy_codec.set_image_format("raw" if wire == "vla-eval, raw" else "png")
    unpack, pack = (msgpack_numpy.unpackb, msgpack_numpy.packb) if wire == "openpi" else (unpack_message, pack_message)

    def pump(source, sink):
        with contextlib.suppress(ConnectionClosed):
            for frame in source:
                sink.send(pack(unpack(frame)))

    def handle(client):
        with connect(url, proxy=None, **OPEN) as server:
            threading.Thread(target=pump, args=(server, client), daemon=True).start()
            pump(client, server)

    with serve(handle, "127.0.0.1", 0, **OPEN) as listener:
        print(f"Listening on ws://127.0.0.1:{listener.socket.getsockname()[1]},", flush=True)
        listener.serve_forever()


def answer_as_openpi(client):
    client.send(msgpack_numpy.packb({}))
    for _ in client:
        client.send(msgpack_numpy.packb({"actions": np.zeros((10, 7))}))


def answer_as_vla_eval(client):
    for frame in client:
        asked = unpack_message(frame)
        if kind := {MessageType.HELLO: MessageType.HELLO, MessageType.OBSERVATION: MessageType.ACTION}.get(asked.type):
            client.send(pack_message(Message(kind, {"actions": np.zeros(7)}, asked.seq)))


def frames(side):
    from robustrl_ros.engine.runner import Runner
    from robustrl_ros.engine.scenario import Scenario

    options = {"cameras": ["scene", "wrist"], "image_size": side}
    runner = Runner.load(Scenario.build({"task": "franka/pick", "task_options": options, "policy": "expert"}))
    signals = runner.loop(runner.plan.shifted, [0]).frame.signals
    return signals["scene"][0], signals["wrist"][0]


def seconds_a_step(wire, process, url, images):
    with connect(url, proxy=None, **OPEN) as server:
        if wire == "openpi":
            frame = msgpack_numpy.packb({"image": images[0], "wrist": images[1], "state": np.zeros(8), "prompt": "go"})
            server.recv()
        else:
            numpy_codec.set_image_format("raw" if wire == "vla-eval, raw" else "png")
            seen = {"images": dict(zip("ab", images, strict=True)), "states": np.zeros(8), "task_description": "go"}
            frame = pack_message(Message(MessageType.OBSERVATION, seen))
            server.send(pack_message(Message(MessageType.HELLO, {})))
            server.recv()
            server.send(pack_message(Message(MessageType.EPISODE_START, {"task": {"name": "go"}})))
        for steps in (40, STEPS):  # the first are past the frame that is kept for the report
            start = sum(process.cpu_times()[:2])
            for _ in range(steps):
                server.send(frame)
                server.recv()
        return (sum(process.cpu_times()[:2]) - start) / STEPS


@contextlib.contextmanager
def running(*command):
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield (
                process,
                next(found[1] for line in process.stdout if (found := re.match(r"Listening on (\S*),", line))),
            )
        finally:
            process.kill()


def measure(wire, folder):
    images = frames(224 if wire == "openpi" else 256)
    with serve(answer_as_openpi if wire == "openpi" else answer_as_vla_eval, "127.0.0.1", 0, **OPEN) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        with running(sys.executable, __file__, wire, url) as rival:
            for mode, severity in SHIFTS.items():
                shift = {"channel": "image", "mode": mode, "severity": severity}
                (folder / "s.yaml").write_text(yaml.safe_dump({"shifts": [shift]}))
                flags = ["--listen", "0", "--to", url, "--out", folder / "out", "--overwrite"]
                with running(ROBUSTRL, "proxy", folder / "s.yaml", *flags) as ours:
                    rounds = [[seconds_a_step(wire, *each, images) for each in (ours, rival)] for _ in range(ROUNDS)]
                times = " and ".join(f"{1e3 * x:.1f}" for x in np.median(rounds, axis=0))
                report(f"{wire}, {mode} ({times} ms)", *zip(*rounds, strict=True), "at most 2")


if __name__ == "__main__":
    if sys.argv[1:]:
        relay(*sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        for each in ("vla-eval, PNG", "vla-eval, raw", "openpi"):
            measure(each, Path(scratch))
