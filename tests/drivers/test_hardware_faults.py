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


QUICK_ON_THE_GO2 = ("bridge hung", "motor fault")  # what its own port decides


def rows():
    """A fault that ends the run is slow, since the next one needs a new graph."""
    for kind in ("g1", "franka", "go2"):
        for fault in (fault for fault in FAULTS if fault.robots[0] == kind.replace("go2", "g1")):
            slow = fault.status is not None or (kind == "go2" and fault.name not in QUICK_ON_THE_GO2)
            yield pytest.param(kind, fault, id=f"{kind}: {fault.name}", marks=[pytest.mark.slow] * slow)


def test_the_safe_stop_shares_no_memory_and_so_no_lock_with_the_bridge(bench_for):
    (bench := bench_for("g1")).enter_episode("nominal")
    shared = {
        role: any("/shm/fast" in x.path for x in bench.nodes[role].memory_maps()) for role in ("bridge", "safe_stop")
    }
    bench.run.say("stop", r"\[stopped\].*Last")
    bench.run.say("void", "Next: ")
    assert shared == {"bridge": True, "safe_stop": False}


@pytest.mark.parametrize("kind", ["g1", pytest.param("go2", marks=pytest.mark.slow)])
@pytest.mark.parametrize("call", ["danger", "write_command"])
def test_a_bridge_that_hangs_within_a_tick_blames_itself_and_sends_no_command(call, kind, bench_for):
    def freeze(bench):
        bench.fault_file.write_text(call)
        return bench.nodes["bridge"].resume

    bench_for(kind).suffer(Fault("bridge hung in a tick", (kind,), freeze, "bridge stood still"))


@pytest.mark.parametrize(("kind", "fault"), list(rows()))
def test_a_fault_ends_in_the_safe_state_and_a_failed_episode(kind, fault, bench_for):
    bench = bench_for(kind)
    try:
        bench.suffer(fault)
    except BaseException:
        bench.abandon()
        raise
