"""`robustrl emulate`."""

import contextlib
import pkgutil
from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.options import Overrides, Overwrite, TrustCode, UnsafeNetwork
from robustrl_ros.core.errors import InputError, within


def emulate(
    robot: Annotated[str, typer.Argument(help="A robot whose driver has a stand-in: see `robustrl list robots`.")],
    scenario: Annotated[str | None, typer.Argument(help="Its task's scene and its shifts; it needs no policy.")] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="Record a bag, and every command and event, in this folder.")] = None,
    overwrite: Overwrite = False,
    rate: Annotated[float | None, typer.Option(help="Of the state, in Hz. By default, the real robot's.")] = None,
    namespace: Annotated[str, typer.Option(help="Put every topic under this.")] = "/",
    built_in: Annotated[bool, typer.Option("--built-in", help="Start with the maker's own controller on.")] = False,
    patience: Annotated[str, typer.Option(help="Pause the physics while the last command is older than this.")] = "off",
    domain: Annotated[int | None, typer.Option(min=0, max=232, help="ROS_DOMAIN_ID unless that is 0, else 42.")] = None,
    unsafe_network: UnsafeNetwork = False,
    print_env: Annotated[
        bool, typer.Option("--print-env", help="Only print the settings that put a shell beside the stand-in.")
    ] = False,
    trust_code: TrustCode = False,
) -> None:
    """Run a simulated robot behind its maker's own topics."""
    from robustrl_ros.core import plugins
    from robustrl_ros.nodes.isolation import reserve
    from robustrl_ros.nodes.network import simulation_network
    from robustrl_ros.robots.hardware import DRIVERS, driver_of, load_hardware
    from robustrl_ros.robots.robot_file import load_robot

    loaded = load_robot(robot)
    driver = DRIVERS[driver_of(loaded)]
    if not driver.stand_in:
        raise InputError(f"the driver of {loaded.name} has no stand-in")
    if print_env and unsafe_network:  # which changes nothing else in a shell
        print("" if domain is None else f"export ROS_DOMAIN_ID={domain}")
        return
    network = simulation_network(unsafe_network, domain)
    if print_env:
        print(network.as_shell())
        return
    network.join()
    if rate is not None and not 10 <= rate <= 2000:
        raise InputError(f"--rate must lie between 10 and 2000 Hz, not {rate:g}")
    if built_in and not loaded.floating:
        raise InputError("--built-in goes with a legged robot")
    plugins.require("rclpy", "emulate", "a stand-in")

    from robustrl_ros.drivers import interfaces
    from robustrl_ros.drivers.emulator import main
    from robustrl_ros.drivers.emulator.node import checked_namespace, read_pause_after
    from robustrl_ros.drivers.emulator.world import emulated_runner
    from robustrl_ros.engine.scenario import find_scenario

    with within("--patience"):
        read_pause_after(patience)
    namespace = checked_namespace(namespace)
    topic = load_hardware(loaded, {"namespace": namespace}).state_name
    announced = None if unsafe_network else reserve(network.domain, topic)  # by this, `plant: real` finds it
    if trust_code:
        plugins.trust(Path.cwd())
        plugins.trust(find_scenario(scenario).parent if scenario else Path.cwd())
    runner = emulated_runner(loaded, scenario, overrides or ())
    interfaces.provide(*driver.stand_in_packages)
    kind = pkgutil.resolve_name(driver.stand_in)
    orders = [f"patience {patience.replace(' ', '')}", *["controller on"] * built_in]
    with announced or contextlib.nullcontext():
        main.emulate(kind, runner, network, namespace, rate or kind.usual_rate, orders, out, overwrite)
