import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, settings

# Before anything can start a node: by default DDS multicasts to the subnet, where a real G1 listens on domain 0.
os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_LOCALHOST_ONLY="1")
os.environ["ROS_DOMAIN_ID"] = str(60 + os.getpid() % 30)
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", COLUMNS="200")

settings.register_profile(
    "quick", derandomize=True, max_examples=40, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

ROOT = Path(__file__).resolve().parent.parent
SUPPORT = ROOT / "tests" / "support"  # helpers, and the plug-ins and policies that tests name
ROBUSTRL = str(Path(sys.executable).with_name("robustrl"))


@pytest.fixture(scope="session")
def shared():
    """Makers' data and other people's policies, which lie beside the checkout and are not ours to ship."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs ../shared, with the makers' data and the two public G1 policies")
    return folder


@pytest.fixture
def scenario_file(tmp_path):
    def write(name="scenario.yaml", **keys):
        path = tmp_path / name
        path.write_text(yaml.safe_dump(keys, sort_keys=False))
        return path

    return write


@pytest.fixture
def robustrl(tmp_path):
    """Runs the command in a process of its own, in a scratch folder."""

    def run(*arguments, timeout=180, **environment):
        return subprocess.run(
            [ROBUSTRL, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {key: str(value) for key, value in environment.items()},
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    return run
