"""`robustrl proxy`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from robustrl_ros.cli.options import Overrides, Overwrite, TrustCode
from robustrl_ros.core.errors import InputError, choose, within


def proxy(
    scenario: Annotated[str, typer.Argument(help="Its shifts and defenses are applied. It needs no task or policy.")],
    listen: Annotated[str, typer.Option(metavar="[HOST:]PORT", help="For the benchmark. By default on loopback.")],
    to: Annotated[str, typer.Option(metavar="URL", help="The model server, as in ws://localhost:8000.")],
    benchmark: Annotated[
        str | None, typer.Option(metavar="vla-eval|openpi", help="Its protocol. By default, by who speaks first.")
    ] = None,
    overrides: Overrides = None,
    out: Annotated[Path | None, typer.Option(help="The results folder. One that the proxy began is resumed.")] = None,
    overwrite: Overwrite = False,
    trust_code: TrustCode = False,
) -> None:
    """Apply a scenario's shifts and defenses between a benchmark and a VLA's server."""
    from robustrl_ros.policies.vla.connection import ServerFault, authorization_for, check_url, entrust, need_websockets

    need_websockets("the proxy")
    from robustrl_ros.core import plugins
    from robustrl_ros.engine.scenario import find_scenario
    from robustrl_ros.messages.model_servers import OPENPI, VLA_EVAL
    from robustrl_ros.proxy.listener import Listener, is_loopback, listening_socket, protocol_of_server
    from robustrl_ros.proxy.planning import NO_STEPS, Plans, check_memoryless, needs_every_step
    from robustrl_ros.proxy.results import Results
    from robustrl_ros.proxy.settings import load_proxy_scenario
    from robustrl_ros.report.publishing import print_results
    from robustrl_ros.runs.briefing import print_briefing
    from robustrl_ros.runs.closing import print_failure

    with within("--to"):
        check_url(to := to.strip())
        if "@" in to:
            raise InputError("a password in it would be written to the results; put the key in OPENPI_API_KEY")
    benchmark = benchmark and choose("protocol", benchmark.replace("_", "-"), (VLA_EVAL, OPENPI))
    if trust_code:
        plugins.trust(find_scenario(scenario).parent)
        plugins.trust(Path.cwd())
    stated, unused = load_proxy_scenario(scenario, overrides or (), to)
    plans = Plans(stated)
    plan, notes = (
        plans.outline,
        [f"The benchmark and the server decide in place of the scenario's {', '.join(unused)}."] * bool(unused),
    )
    if benchmark == OPENPI:
        check_memoryless([*plan.shifts, *plan.defenses], NO_STEPS)
    entrust(to)
    authorization = authorization_for(to)
    with listening_socket(listen) as listening:
        try:
            server = protocol_of_server(to, authorization)
        except ServerFault as fault:
            if not any(f"HTTP {status}" in str(fault) for status in (401, 403)) or authorization:
                raise InputError(f"the server at {to} {fault}. Start it before the proxy", "--to") from None
            server = None  # openpi's client may bring the key
        results = Results(plan, out, overwrite, notes, typer.echo)
        print_briefing((shift.understood() for shift in plan.shifts), results.manifest)
        if not plans.settings.rate and any(needs_every_step(shift.stage) for shift in plan.shifts):
            typer.echo("Those times are at LIBERO's 20 Hz. For another benchmark, give `proxy.rate`, or use steps.")
        listener = Listener(plans, results, to, authorization, (benchmark, server), _complain)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: listener.stopped.set())
        if not is_loopback(listening):
            typer.echo(f"Whoever reaches this port can use the server{', with your key' * bool(authorization)}.")
        host, port = listening.getsockname()[:2]
        with listener.serving(listening):
            typer.echo(
                f"Listening on ws://{f'[{host}]' if ':' in host else host}:{port}, for {to} ({server or 'needs a key'})"
            )
            if benchmark != VLA_EVAL and len(results.order) > 1:
                typer.echo(f"Run openpi's client once. It gets no twin: each of its requests is {results.order[0]}.")
            typer.echo(f"Run a vla-eval benchmark once for each of: {', '.join(results.order)}. Then press Ctrl-C.")
            listener.stopped.wait()
    status = results.close(str(listener.refusal or ""))
    if listener.refusal:
        raise listener.refusal
    print_results(results.out)
    print_failure(results.out)
    raise typer.Exit(status)


def _complain(reason: str) -> None:
    typer.echo(f"error: {reason}", err=True)
