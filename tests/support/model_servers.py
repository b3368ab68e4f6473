"""vla-eval's own server and runner around a small model and a small benchmark, and the proxy as a process."""

import contextlib
import re
import signal
import subprocess

import anyio
import anyio.from_thread
import numpy as np
import yaml
from conftest import ROBUSTRL
from vla_eval.benchmarks.base import StepBenchmark, StepResult
from vla_eval.connection import Connection
from vla_eval.model_servers.predict import PredictModelServer
from vla_eval.model_servers.serve import serve_async
from vla_eval.runners.sync_runner import SyncEpisodeRunner

WORDS = "pick up the black bowl and place it on the plate"


class Model(PredictModelServer):
    """`answer(observation)` gives its actions. It keeps what it is sent."""

    def __init__(self, answer, wishes=None, actions=None, **options):
        super().__init__(**options)
        self.answer, self.wishes, self.actions = answer, wishes or {}, actions or {}
        self.seen, self.planned, self.sessions, self.begun, self.ended = [], [], [], [], []

    def predict(self, obs, ctx):
        self.planned.append(obs)
        return {"actions": self.answer(obs)}

    async def on_observation(self, obs, ctx):
        self.seen.append(obs)
        self.sessions.append(ctx.session_id)
        await super().on_observation(obs, ctx)

    async def on_episode_start(self, config, ctx):
        self.begun.append(config)
        await super().on_episode_start(config, ctx)

    async def on_episode_end(self, result, ctx):
        self.ended.append(result)
        await super().on_episode_end(result, ctx)

    def get_observation_params(self):
        return self.wishes

    def get_action_spec(self):
        return self.actions

    def get_observation_spec(self):
        return {}


@contextlib.contextmanager
def served(model, port=0):
    """On loopback. It gains a `url`, and `stop`."""
    with anyio.from_thread.start_blocking_portal() as portal:
        running, port = portal.start_task(serve_async, model, "127.0.0.1", port)
        model.url, model.stop = f"ws://127.0.0.1:{port}", running.cancel
        try:
            yield model
        finally:
            running.cancel()


class Line(StepBenchmark):
    """A point that must get to x = 1, with observations in LIBERO's layout. It keeps what it sends and gets."""

    def __init__(self, side=32, **_):
        super().__init__()
        self.sent, self.got, self.side = [], [], side

    def get_tasks(self):
        return [{"name": WORDS, "suite": "libero_spatial", "task_id": 0}]

    def reset(self, task):
        self.x, self.random = 0.0, np.random.default_rng(task["episode_idx"])

    def step(self, action):
        self.got.append(action["actions"])
        self.x += 0.25 * float(action["actions"][0])
        return StepResult(None, 0.0, self.x >= 1, {})

    def make_obs(self, raw_obs, task):
        shape = (self.side, self.side, 3)
        images = {name: self.random.integers(60, 200, shape, dtype=np.uint8) for name in ("agentview", "wrist")}
        state = np.array([self.x, 0, 1, 3.3, 0, 0, 0.04, -0.04])
        self.sent.append({"images": images, "task_description": task["name"], "states": state, "frame": len(self.sent)})
        return self.sent[-1]

    def get_step_result(self, step_result):
        return {"success": step_result.done}


def run_benchmark(url, episodes=(0,), benchmark=None, max_steps=8, runner=None, goes_on=False, timeout=120, **fields):
    """The benchmark, with each episode's success in `outcomes` and the server's greeting in `hello`."""
    benchmark, runner = benchmark or Line(), runner or SyncEpisodeRunner()

    async def run():
        connection = Connection(url, timeout=timeout, max_retries=1)
        await connection.connect(benchmark="line")
        benchmark.hello, benchmark.outcomes = connection.server_info, []
        try:
            for episode in episodes:
                task = benchmark.get_tasks()[0] | {"episode_idx": episode} | fields
                try:
                    result = await runner.run_episode(benchmark, task, connection, max_steps=max_steps)
                    benchmark.outcomes.append(result["metrics"]["success"])
                except RuntimeError as error:  # after which vla-eval's own command keeps its connection
                    if not goes_on:
                        raise
                    benchmark.outcomes.append(str(error))
        finally:
            await connection.close()

    anyio.run(run)
    return benchmark


@contextlib.contextmanager
def proxy(folder, to, *shifts, flags=(), env=None, **keys):
    """The process, with its `url`. Afterwards it has been stopped, and has `said` all that it printed."""
    (folder / "proxy.yaml").write_text(yaml.safe_dump({"shifts": list(shifts), **keys}))
    words = [ROBUSTRL, "proxy", "proxy.yaml", "--listen", "0", "--to", to, "--out", "out", *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, cwd=folder, env=env, **pipes) as process:
        try:
            process.said = ""
            while "Ctrl-C" not in process.said and (line := process.stdout.readline()):
                process.said += line
            listening = re.search(r"Listening on (\S+),", process.said)
            assert listening, process.said
            process.url = listening[1]
            yield process
        finally:
            process.send_signal(signal.SIGTERM)
            process.said += process.stdout.read()
    assert "Traceback" not in process.said, process.said
