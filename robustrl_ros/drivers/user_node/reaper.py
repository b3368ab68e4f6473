"""Runs a shell command, and ends all that it started once our input closes, however our parent went.

It is run as a script. It prints the command's exit status, and the command writes to our standard error.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

GRACE = 2.0  # s between Ctrl-C and SIGKILL
PR_SET_CHILD_SUBREAPER = 36  # an orphan becomes our child, even from a session of its own


def _environment() -> dict[str, str]:
    """Without the ROS wheels' libraries, which would shadow the program's own. A Python beside them adds them again."""
    environment = dict(os.environ)
    if environment.pop("_ROS_WHEELS_BOOTSTRAP_COMPLETE", None):
        ours, folders = (sys.prefix + "/", os.path.realpath(sys.prefix) + "/"), environment["LD_LIBRARY_PATH"]
        environment["LD_LIBRARY_PATH"] = ":".join(each for each in folders.split(":") if not each.startswith(ours))
    return environment | {"PYTHONUNBUFFERED": "1"}


def _reap(shell: int, none_left: threading.Event) -> None:
    with contextlib.suppress(ChildProcessError):
        while True:
            child, status = os.wait()
            if child == shell:
                with contextlib.suppress(OSError):
                    os.write(1, b"%d\n" % os.waitstatus_to_exitcode(status))
    none_left.set()


def _signal_all(number: int) -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.send_signal(number)


def main(command: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # also, the command must not inherit SIG_IGN
        signal.signal(number, signal.default_int_handler)
    none_left = threading.Event()
    shell = subprocess.Popen(["bash", "-c", command], stdin=subprocess.DEVNULL, stdout=2, env=_environment())
    threading.Thread(target=_reap, args=(shell.pid, none_left), daemon=True).start()
    with contextlib.suppress(KeyboardInterrupt):
        sys.stdin.read()
        _signal_all(signal.SIGINT)
        none_left.wait(GRACE)
    while not none_left.is_set():
        _signal_all(signal.SIGKILL)
        time.sleep(0.01)


if __name__ == "__main__":
    main(sys.argv[1])
