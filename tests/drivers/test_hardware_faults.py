"""The fault table: whatever fails, the stand-in gets no command outside the limits, and reaches its safe state."""

import contextlib

import pytest
from fault_table import FAULTS, Bench, Fault


@pytest.fixture(scope="module")
def bench_for(tmp_path_factory):
    """One bench at a time, kept for as long as the rows want the same robot."""
    held = {}
    with contextlib.ExitStack() as stack:

        def bench(kind):
            if kind not in held:
                stack.close()
                held.clear()
                folder = tmp_path_factory.mktemp(kind)
                held[kind] = stack.enter_context(Bench(kind, folder, rate=100, plugins=["freezing"]))
            return held[kind]

        yield bench


def row(fault):
    """A fault that ends the run is slow, since the next one needs a new graph."""
    return pytest.param(
        fault, id=f"{fault.robots[0]}: {fault.name}", marks=[pytest.mark.slow] * (fault.status is not None)
    )


@pytest.mark.parametrize("call", ["danger", "write_command"])
def test_a_bridge_that_hangs_within_a_tick_blames_itself_and_sends_no_command(call, bench_for):
    def freeze(bench):
        bench.fault_file.write_text(call)
        return bench.nodes["bridge"].resume

    bench_for("g1").suffer(Fault("bridge hung in a tick", ("g1",), freeze, "bridge stood still"))


@pytest.mark.parametrize("fault", [row(fault) for fault in FAULTS])
def test_a_fault_ends_in_the_safe_state_and_a_failed_episode(fault, bench_for):
    bench = bench_for(fault.robots[0])
    try:
        bench.suffer(fault)
    except BaseException:
        bench.abandon()
        raise
