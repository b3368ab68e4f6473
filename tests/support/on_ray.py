"""Runs a command beside a two-node Ray cluster at 127.0.0.1:6379. Start it under `ISOLATED`, and nowhere else.

Ray turns 127.0.0.1 into the machine's own address. Even with usage reporting off, it asks the clouds' metadata servers
where it is, and posts a report that says so. In a network namespace, loopback is all that there is to reach.

To the nodes, the folder named in `NOT_SHARED` is empty.
"""

import fcntl
import os
import secrets
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]  # and Ray dies with it
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def main():
    if socket.if_nameindex()[0][1] != "lo" or os.getpid() != 1:
        sys.exit("this is not a namespace of its own")
    fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", IFF_UP))
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:  # short, for Ray's sockets
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=home, RAY_TMPDIR=home, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
        os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_USAGE_STATS_REPORT_URL="http://127.0.0.1:9/", no_proxy="*")
        start = [Path(sys.executable).with_name("ray"), "start", "--node-ip-address=127.0.0.1", "--num-cpus=1"]
        start += ["--object-store-memory=100000000", "--disable-usage-stats"]
        if hidden := os.environ.get("NOT_SHARED"):
            start = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs none "$0"; exec "$@"', hidden, *start]
        for role in (["--head", "--port=6379", "--include-dashboard=false"], ["--address=127.0.0.1:6379"]):
            subprocess.run([*start, *role], cwd=home, check=True, stdout=subprocess.DEVNULL)
        return subprocess.run(sys.argv[1:]).returncode


if __name__ == "__main__":
    sys.exit(main())
