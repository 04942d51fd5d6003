"""The wall clock against the virtual one. A busy machine may stretch any time, so these tests
assert order, outcome and lower bounds."""
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import TOP

WALL = ("--clock", "wall", "-o", "none")

# Parcels both small enough for an envelope and too large for one, among every kind of node.
MIXED = """
[cluster]
servers = 2
heters = 1
[data]
rows = 300
features = 400
[model]
kind = mlp
hidden = 16
[train]
optimizer = adam
learning_rate = 0.001
steps = 8
compute = exponential(300us)
[heter]
compute = 100us
[network]
latency = exponential(100us)
bandwidth = 1GB/s
[record]
every = 2
[fault twice]
kind = duplicate
node = *
probability = 0.3
[fault late]
kind = delay
node = *
by = uniform(0, 1ms)
probability = 0.3
"""

MODES = {
    "sync": "",
    "async": "",
    "queued": "[communicator]\nsend_queue_size = 2\n",
    "half_async": "threads = 2\n",
    "geo": "k_steps = 3\n",
    "ssp": "staleness = 1\n",
    "allreduce": "",
}


def at_once(function, items, most=4):
    """These runs mostly wait."""
    with ThreadPoolExecutor(most) as pool:
        return list(pool.map(function, items))


def test_a_sync_run_gives_the_same_parameters_on_both_clocks(psim):
    path = psim.write("mixed.ini", MIXED)
    virtual = psim.summary(path)

    def check(ranks):
        wall = psim.summary(path, *WALL, ranks=ranks)
        assert (wall["clock"], wall["host"]["ranks"]) == ("wall", ranks or 1)
        for field in "parameters_digest", "loss", "convergence", "updates":
            assert wall[field] == virtual[field]
        assert all(heter["stopped"] for heter in wall["nodes"] if heter["node"] == "heter:0")
        return wall["host"]["mpi_messages"] / wall["messages"]

    alone, shared, spare = at_once(check, [None, 2, 7])
    assert 0 == alone < shared < 1 <= spare  # Duplicates cross too.


@pytest.mark.parametrize("ranks", [None, 3])
def test_every_mode_accounts_for_every_gradient(psim, ranks):
    def check(name):
        mode = "async" if name == "queued" else name
        path = psim.write(f"{name}.ini", "[data]\nrows = 300\n[train]\nsteps = 12\n"
                          f"compute = 200us\nmode = {mode}\n{MODES[name]}")
        wall = psim.summary(path, *WALL, ranks=ranks)
        assert wall["gradients"]["applied"] == wall["gradients"]["computed"] == 36
        assert wall["loss"] < wall["convergence"]["first_loss"]
        if mode in ("sync", "allreduce"):
            assert wall["parameters_digest"] == psim.summary(path)["parameters_digest"]

    at_once(check, MODES)


def test_a_crash_a_hang_and_a_stall_are_diagnosed_across_ranks(psim):
    crash = ("[train]\ncompute = 1ms\n[rpc]\ndeadline = never\n"
             "[fault dead]\nkind = crash\nnode = trainer:2\nat = step 1\n")
    cases = {
        "timeout": "[barrier]\ntimeout = 500ms\n",
        "silence": "[run]\nstall_limit = 1h\n[barrier]\ntimeout = never\n",
        "stall": "[run]\nstall_limit = 300ms\n[barrier]\ntimeout = 1h\n",
    }
    timeout, silence, stall = at_once(
        lambda name: psim.summary(psim.write(f"{name}.ini", crash + cases[name]), *WALL, ranks=4,
                                  status=1), cases)
    assert [run["outcome"] for run in (timeout, silence, stall)] == ["aborted", "hung", "hung"]
    [fired] = timeout["barrier_timeouts"]
    assert "trainer:2" in fired["missing"]
    assert round(fired["time"] - fired["opened"], 9) >= 0.5
    assert stall["time"] >= 0.3
    for run in silence, stall:
        cause = run["diagnosis"][-1]
        assert (cause["node"], cause["state"], cause["fault"]) == ("trainer:2", "crashed", "dead")
    assert timeout["violations"] == stall["violations"] == silence["violations"] == []


def test_a_paused_node_holds_up_no_other_node_of_its_rank(psim):
    path = psim.write("pause.ini", "[run]\nstall_limit = 200ms\n[train]\nmode = async\nsteps = 5\n"
                      "compute = 1ms\n[fault nap]\nkind = pause\nnode = trainer:0\nat = step 1\n")
    summary = psim.summary(path, *WALL, ranks=2, status=None)
    applied = {node["node"]: node.get("applied") for node in summary["nodes"]}
    assert [applied[f"trainer:{t}"] for t in range(3)] == [0, 5, 5]


def slowed(text, factor):
    """The scenario with every duration multiplied, and without its expectations."""
    return re.sub(r"\b(\d+(?:\.\d+)?)(ns|us|ms|s)\b", lambda m: f"{float(m[1]) * factor:f}{m[2]}",
                  text.split("[expect]")[0])


def test_short_shipped_scenarios_end_alike_on_both_clocks(psim):
    def differs(path):
        text = path.read_text()
        if re.search(r"^(size|file) =|trace\(", text, re.MULTILINE):
            return None
        # Some turn on a millisecond. If the machine is too busy for that, they get more room.
        for factor in 1, 5, 25:
            copy = psim.write(f"{path.parent.name}-{path.name}", slowed(text, factor))
            virtual = psim.summary(copy, "-o", "none", "--set", f"run.time_limit={factor * 2.5}s",
                                   status=None)
            if virtual["outcome"] == "stopped":
                return None
            wall = psim.summary(copy, *WALL, status=None)
            if wall["outcome"] == virtual["outcome"] and (
                    virtual["violations"] or not wall["violations"]):
                return False
        return True

    folders = "failures", "incidents", "modes", "paddle"
    paths = [path for name in folders for path in sorted((TOP / "scenarios" / name).glob("*.ini"))]
    results = dict(zip(paths, at_once(differs, paths, most=16)))
    assert [path.name for path, result in results.items() if result] == []
    assert list(results.values()).count(False) >= 30
