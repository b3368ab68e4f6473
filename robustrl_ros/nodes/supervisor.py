"""Starts a run's processes without `ros2 launch`, and sees that none is left."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import time

from robustrl_ros.nodes.graph import BRIDGE
from robustrl_ros.nodes.run import NodeProcess, RosRun
from robustrl_ros.report.table import console

GRACE = 2.0  # s between asking a process to stop and killing it
CLOSING = 30.0  # s that the rest may take once one has finished cleanly


def _start(process: NodeProcess) -> subprocess.Popen[bytes]:
    arguments = ["--ros-args", "-r", f"__ns:={process.namespace}"]
    for name, value in process.parameters.items():
        arguments += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    for source, target in process.remappings.items():
        arguments += ["-r", f"{source}:={target}"]
    # In a session of its own, so that Ctrl-C reaches only us, and the nodes stop in good order.
    return subprocess.Popen(
        [*process.command, *arguments],
        env=process.environment,
        stdin=None if process.name == BRIDGE else subprocess.DEVNULL,  # the operator types to the bridge
        start_new_session=True,
    )


def supervise(run: RosRun) -> int:
    """Run to the end, or to the first failure or signal. Returns the exit status."""
    signalled: list[int] = []
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    handlers = {n: signal.signal(n, lambda number, _: signalled.append(number)) for n in {signal.SIGINT, *numbers}}
    console(stderr=True).print(run.banner, style="dim", soft_wrap=True)
    children: dict[str, subprocess.Popen[bytes]] = {}
    try:
        try:
            children.update((process.name, _start(process)) for process in run.processes)
            codes, reason = _wait(children, signalled, run)
            interrupted = bool(signalled) and len(codes) < len(children)
        finally:
            _stop(list(children.values()))
        return run.finish(codes, interrupted, reason)
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _wait(
    children: dict[str, subprocess.Popen[bytes]], signalled: list[int], run: RosRun
) -> tuple[dict[str, int], str]:
    frozen, closing = dict.fromkeys(children, 0.0), 0.0
    while True:
        codes = {name: code for name, child in children.items() if (code := child.poll()) is not None}
        if signalled or any(codes.values()) or len(codes) == len(children):
            return codes, ""
        closing += run.poll * bool(codes)
        if closing > GRACE and run.is_complete(codes):
            return codes, ""
        if closing > CLOSING:
            return codes, f"{', '.join(children.keys() - codes.keys())} hung while closing"
        for name in children.keys() - codes.keys():
            stopped = os.waitid(os.P_PID, children[name].pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
            frozen[name] = frozen[name] + run.poll if stopped else 0.0
            if frozen[name] > run.timeout:
                return codes, f"{name} has hung: its process has been stopped for {run.timeout:g} s"
        time.sleep(run.poll)


def _stop(children: list[subprocess.Popen[bytes]]) -> None:
    for child in children:
        child.send_signal(signal.SIGTERM)
        child.send_signal(signal.SIGCONT)
    deadline = time.monotonic() + GRACE
    for child in children:
        try:
            child.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            child.wait()
