"""Runs a script as a program of its own, without waiting each time for the libraries to load.

One process loads them, and forks for each script. So no plug-in or other state passes from one script to the next.
"""

import contextlib
import csv
import functools
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROBUSTRL = Path(sys.executable).with_name("robustrl")
LIBRARIES = ("robustrl_ros", "mujoco", "onnxruntime", "scipy.stats", "matplotlib.figure", "stable_baselines3")


def python(folder, script, *arguments, timeout=180, **environment):
    """As `python SCRIPT ARGUMENTS` in `folder`. Both of its streams are in `stdout`."""
    argv, server = [str(script), *map(str, arguments)], _server()
    with tempfile.NamedTemporaryFile("r") as output:
        print(json.dumps([argv, str(folder), output.name, timeout, environment]), file=server.stdin, flush=True)
        return subprocess.CompletedProcess(argv, int(server.stdout.readline()), output.read())


def command(folder, *arguments, status=(0,), **environment):
    """What `robustrl ARGUMENTS` prints. It must exit with one of `status`."""
    result = python(folder, ROBUSTRL, *arguments, **environment)
    assert result.returncode in status, f"exit status {result.returncode}\n{result.stdout}"
    return result.stdout


def episodes(folder):
    with (folder / "episodes.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@functools.cache
def _server():
    return subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _become(argv, folder, output, timeout, environment):
    signal.alarm(timeout)
    os.chdir(folder)
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY), 1)
    os.dup2(1, 2)
    sys.argv, sys.path[0], status = argv, str(Path(argv[0]).resolve().parent), 0
    try:
        runpy.run_path(argv[0], run_name="__main__")
    except SystemExit as end:
        status = end.code if isinstance(end.code, int) else int(end.code is not None)
    except BaseException:
        traceback.print_exc()
        status = 70  # not Python's 1, which is also that of a requirement that is not met
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def _serve():
    for name in LIBRARIES:
        importlib.import_module(name)
    sys.argv = [str(ROBUSTRL), "list"]
    with tempfile.TemporaryFile("w") as unread, contextlib.redirect_stdout(unread), contextlib.suppress(SystemExit):
        runpy.run_path(str(ROBUSTRL), run_name="__main__")
    for line in sys.stdin:
        if not (child := os.fork()):
            _become(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
