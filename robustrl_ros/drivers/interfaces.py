"""The makers' message packages. One that is not installed is built from its field lists, once, into a cache."""

from __future__ import annotations

import ctypes
import fcntl
import functools
import hashlib
import importlib
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from robustrl_ros.core.errors import InputError, RunError, choose
from robustrl_ros.core.plugins import require
from robustrl_ros.messages.makers import interface_text, packages

# Only what rclpy loads. The default generators add C++ libraries, which take most of the time.
_CMAKE = """cmake_minimum_required(VERSION 3.20)
project({package} C CXX)
foreach(needed ament_cmake rosidl_cmake rosidl_generator_type_description rosidl_generator_c
    rosidl_typesupport_fastrtps_c rosidl_typesupport_introspection_c rosidl_typesupport_c rosidl_generator_py {uses})
  find_package(${{needed}} REQUIRED)
endforeach()
rosidl_generate_interfaces({package} {files} DEPENDENCIES {uses})
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$") # these name folders of the machine that made the wheels
set_property(TARGET ${{imported}} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
ament_package()
"""
_MANIFEST = """<package format="3"><name>{package}</name><version>0.0.0</version><description>Fields</description>
<maintainer email="maintainers@example.invalid">robustrl_ros</maintainer><license>Apache-2.0</license>
<member_of_group>rosidl_interface_packages</member_of_group><export><build_type>ament_cmake</build_type></export>
</package>"""


def provide(*names: str) -> None:
    """Make these importable in this process. A package that is installed, the maker's own, always comes first."""
    for package in names:
        found = importlib.util.find_spec(choose("message package", package, packages()))
        if found is None or found.origin is None:  # a folder of that name in the working directory is no package
            prefix = _cached(package)
            if not prefix.is_dir():
                _build_once(package, prefix)
            _load(prefix)
        elif (prefix := Path(found.origin).parents[2]).parent == _cache():  # a worker inherits the import path alone
            _load(prefix)


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "robustrl_ros")


def _cached(package: str) -> Path:
    require("rclpy", "ros", "a driver")
    from importlib.metadata import version

    import numpy as np

    field_lists = packages()[package].field_lists
    depends_on = (field_lists, _CMAKE, sysconfig.get_config_var("SOABI"), np.__version__.partition(".")[0])
    try:
        ros = version("ros-rclpy")
    except ImportError:
        raise InputError(
            f"{package} is not installed: build the maker's package in your ROS workspace, and source that"
        ) from None
    key = hashlib.sha256(repr((depends_on, ros)).encode()).hexdigest()[:16]
    return _cache() / f"{package}-{key}"


@functools.cache
def _load(prefix: Path) -> None:
    """ROS asks for these libraries by name. Loading them first saves a restart with another LD_LIBRARY_PATH."""
    for library in sorted((prefix / "lib").glob("*.so")):
        ctypes.CDLL(str(library))
    sys.path.insert(0, str(prefix / "python"))
    importlib.invalidate_caches()


def _build_once(package: str, prefix: Path) -> None:
    require("rosidl_adapter", "emulate", f"building {package}")
    if missing := [tool for tool in ("cmake", "make", "cc", "c++") if not shutil.which(tool)]:
        raise InputError(f"building {package} needs {', '.join(missing)}: install cmake and build-essential")
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        lock = (prefix.parent / f"{package}.lock").open("w")
    except OSError as error:
        raise InputError(f"cannot build {package} in {prefix.parent}: {error.strerror}; set XDG_CACHE_HOME") from None
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not prefix.is_dir():
            print(f"building the message package {package}, once, in {prefix.parent}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(dir=prefix.parent) as work:
                _build(package, Path(work)).rename(prefix)


def _build(package: str, work: Path) -> Path:
    source, install, files = work / "source", work / "install", []
    field_lists = packages()[package].field_lists
    for name, fields in field_lists.items():
        files.append(f"{name}.{name.partition('/')[0]}")
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / files[-1]).write_text(interface_text(fields))
    uses = " ".join(sorted(set(re.findall(r"(\w+)/", " ".join(field_lists.values())))))
    (source / "CMakeLists.txt").write_text(_CMAKE.format(package=package, files=" ".join(files), uses=uses))
    (source / "package.xml").write_text(_MANIFEST.format(package=package))
    settings = {
        "CMAKE_INSTALL_PREFIX": install, "CMAKE_INSTALL_RPATH": "$ORIGIN", "PYTHON_INSTALL_DIR": "python",
        "Python3_EXECUTABLE": sys.executable, "BUILD_TESTING": "OFF",
    }  # fmt: skip
    environment = os.environ | {"CMAKE_PREFIX_PATH": sys.prefix, "AMENT_PREFIX_PATH": sys.prefix}
    for arguments in (
        ["-S", source, "-B", work / "build", *(f"-D{key}={value}" for key, value in settings.items())],
        ["--build", work / "build", "--target", "install", "--parallel", min(os.cpu_count() or 1, 8)],
    ):
        done = subprocess.run(["cmake", *map(str, arguments)], env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RunError(f"building {package} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return install


if __name__ == "__main__":
    provide(*(sys.argv[1:] or packages()))
