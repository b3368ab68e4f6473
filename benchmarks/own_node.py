"""The delay margin of the example reach node, beside that of its control law in process. They should overlap.

python benchmarks/own_node.py FOLDER [inprocess] [lockstep] [realtime]

It resumes from FOLDER. Real time needs an otherwise idle machine.
"""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(NODES := HERE.parent / "examples" / "nodes"))

from reach_node import control  # noqa: E402

NODE = ["--node", shlex.join([sys.executable, str(NODES / "reach_node.py")])]
WAYS = {"inprocess": ["--set", "policy=own_node:law"], "lockstep": [*NODE, "--set", "clock=lockstep"], "realtime": NODE}


def law(observation):
    return control(observation["joint_position"], observation["goal"])


def bracket(way, out):
    command = [Path(sys.executable).with_name("robustrl"), "margins", "franka_reach", "--axis", "action_delay"]
    subprocess.run([*command, *WAYS[way], "--out", out], cwd=HERE, check=True, stdout=subprocess.DEVNULL)
    return json.loads((out / "margins.json").read_text())["action_delay"]


if __name__ == "__main__":
    for way in sys.argv[2:] or WAYS:
        began = time.monotonic()
        found = bracket(way, Path(sys.argv[1]).resolve() / way)
        print(f"{way:10} holds {found['holds']} s, fails {found['fails']} s, in {time.monotonic() - began:.0f} s")
