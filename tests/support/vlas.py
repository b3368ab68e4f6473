"""Stand-ins for a VLA's network, a loopback openpi server, and cards for both."""

import contextlib
import functools
import threading

import msgpack
import numpy as np
import pytest
import yaml
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from robustrl_ros.core.errors import InputError
from robustrl_ros.policies.vla.backend import BACKENDS, Backend, Planner
from robustrl_ros.simulators.rendering import gl_context

HORIZON = 6


@functools.cache
def _why_no_gl():
    try:
        gl_context().free()
    except InputError as error:
        return str(error)
    return ""


@pytest.fixture(scope="module")
def gl():
    if reason := _why_no_gl():
        pytest.skip(f"needs a GL library: {reason}")


@BACKENDS.register("twitch")
class Twitch(Backend):
    """Its joints move by a function of every pixel and letter, so whatever changes them changes the trajectory."""

    def load(self, card):
        return TwitchPlanner()


class TwitchPlanner(Planner):
    def __init__(self):
        self.requests = []

    def plan(self, request):
        self.requests.append(request)
        seen = sum((x.reshape(len(x), -1) * np.arange(1, x[0].size + 1)).sum(axis=1) for x in request.images.values())
        heard = np.array([sum(index * ord(letter) for index, letter in enumerate(text)) for text in request.prompts])
        return 0.05 * np.sin((seen + heard)[:, None, None] + np.arange(HORIZON * 8).reshape(HORIZON, 8))


def card(folder, name="card.yaml", **keys):
    stated = {
        "rate": 10, "backend": {"name": "twitch"}, "state": {"state": ["joint_position", "gripper"]},
        "images": {"top": {"camera": "scene", "size": 32}, "hand": {"camera": "wrist", "size": 32}},
        "action": {"space": "joint", "kind": "delta"}, "chunks": {"steps": 2},
    }  # fmt: skip
    (folder / name).write_text(yaml.safe_dump(stated | keys, sort_keys=False))
    return str(folder / name)


def pick(policy, *shifts, duration=0.6, options=None, **keys):
    task_options = {"duration": duration, **(options or {})}
    return {"task": "franka/pick", "task_options": task_options, "policy": policy, "shifts": list(shifts), **keys}


def _arrays(entries):
    if b"__ndarray__" in entries:
        return np.ndarray(entries[b"shape"], np.dtype(entries[b"dtype"]), entries[b"data"])
    return entries


def reply(actions):
    x = np.asarray(actions, dtype=np.float32)
    packed = {b"__ndarray__": True, b"data": x.tobytes(), b"dtype": x.dtype.str, b"shape": x.shape}
    timing = {"infer_ms": {b"__npgeneric__": True, b"data": 1.5, b"dtype": "<f8"}}
    return msgpack.packb({"actions": packed, "policy_timing": timing})


class Server:
    """Speaks openpi's protocol on loopback. `answer(observation, number, socket)` gives the frame to send."""

    def __init__(self, answer, **options):
        self.answer, self.observations, self.headers = answer, [], []
        self._server = serve(self._serve, "127.0.0.1", 0, compression=None, max_size=None, **options)
        self.url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        self.options = {"backend": {"url": self.url, "timeout": "60 s"}}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()

    def _serve(self, socket):
        self.headers.append(socket.request.headers)
        with contextlib.suppress(ConnectionClosed):
            socket.send(msgpack.packb({"model": "a test's"}))
            for message in socket:
                self.observations.append(msgpack.unpackb(message, object_hook=_arrays))
                socket.send(answer := self.answer(self.observations[-1], len(self.observations) - 1, socket))
                if isinstance(answer, str):
                    socket.close(1011)
