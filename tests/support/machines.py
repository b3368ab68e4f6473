"""Machines of a test's own: namespaces with no way out, and with their own shared memory and disks."""

import contextlib
import shutil
import subprocess
from pathlib import Path

import pytest

_NEW = ["unshare", "--net", "--mount"]
_HOLD = ["sh", "-c", "mount -t tmpfs tmpfs /dev/shm && ip link set lo up && echo && read _"]


class Machine:
    """Unpack it before a command to run that there."""

    def __init__(self, holder, folder):
        self.pid, self._folder = holder.pid, folder

    def __iter__(self):
        # `--wd` would keep the folder of the old mount namespace, and miss a disk that is mounted below it.
        enter = ["nsenter", "--target", str(self.pid), "--user", "--net", "--mount", "--preserve-credentials"]
        return iter([*enter, "env", f"--chdir={self._folder}"])

    def run(self, *command, timeout=180, **options):
        return subprocess.run([*self, *map(str, command)], capture_output=True, text=True, timeout=timeout, **options)

    def shell(self, script):
        done = self.run("sh", "-ec", script)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def path(self, path):
        """One of its own, as it is reached from outside."""
        return Path(f"/proc/{self.pid}/root{path}")

    def packets_sent(self):
        """On its cable."""
        line = next(line for line in Path(f"/proc/{self.pid}/net/dev").read_text().splitlines() if "cable" in line)
        return int(line.partition(":")[2].split()[9])

    def bound(self):
        """The addresses on which it listens."""
        return {line.split()[4].rpartition(":")[0] for line in self.shell("ss -tulnH").splitlines()}


@contextlib.contextmanager
def machine(folder, beside=None):
    if not all(map(shutil.which, ("unshare", "nsenter", "ip", "ss"))):
        pytest.skip("needs util-linux and iproute2")
    command = [*beside, *_NEW, *_HOLD] if beside else [*_NEW, "--map-root-user", *_HOLD]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("needs a kernel that lets this user make network namespaces")
        yield Machine(holder, folder)


@contextlib.contextmanager
def two_machines(folder):
    """10.77.0.1 and 10.77.0.2, with a cable between them that is silent by itself."""
    with machine(folder) as ours, machine(folder, beside=ours) as theirs:
        ours.shell(f"ip link add cable type veth peer name cable netns {theirs.pid}")
        for number, each in enumerate((ours, theirs), 1):
            each.shell(f"ip link set cable addrgenmode none; ip address add 10.77.0.{number}/24 dev cable")
            each.shell("ip link set cable up; ip route add default dev cable")
        yield ours, theirs
