"""Faults act on a script, and `explore` and `sweep` run it."""
import pytest
from conftest import line, trainers


def fault(kind, at, *more):
    return [f"fault f.{each}" for each in (f"kind={kind}", "node=trainer:2", f"at={at}", *more)]


@pytest.mark.parametrize("guard, kind", [("nan", "nan"), ("oom", "error")])
def test_explore_finds_the_hang_behind_a_guard(script, guard, kind):
    found = script(f"guards.py {guard}", before=["explore", "--runs", 50, "--save", "found.ini"],
                   status=1)["failure"]
    assert found["faults"] == 1 and found["summary"]["faults"][0]["kind"] == kind
    assert found["summary"]["incident"]["parted_at"] == line("guards.py", "guard")
    assert found["summary"]["diagnosis"][-1]["fault"] == found["summary"]["faults"][0]["name"]
    assert found["replay"].endswith(f"guards.py {guard}")
    again = script(f"guards.py {guard}", before=["found.ini"], status=1)
    assert again["digest"] == found["summary"]["digest"]


def test_explore_passes_ranks_that_agree_first(script):
    found = script("guards.py agreed", before=["explore", "--runs", 50])
    assert found["repeatable"] and found["runs"] == 50
    assert all(found["faults"][kind] > 0 for kind in ("nan", "error", "crash"))
    assert found["faults"]["leave"] == 0


def test_explore_says_that_a_script_does_not_repeat(script):
    found = script("habits.py unrepeatable", size=2, before=["explore", "--runs", 1])
    assert not found["repeatable"] and "not repeatable" in found["warnings"][0]


def test_explore_fails_a_script_that_never_completes(script):
    found = script("habits.py rpc", size=2, before=["explore"], status=1)["failure"]
    assert found["kind"] == "script"
    assert "torch.distributed.rpc" in found["summary"]["diagnosis"][-1]["detail"]


@pytest.mark.parametrize("backend, seconds", [("gloo", 0), ("nccl", 600)])
def test_a_crash_fails_the_others_as_the_back_end_does(script, backend, seconds):
    found = script(f"guards.py nan {backend}", *fault("crash", "step 5 before all_reduce"),
                   status=1)
    assert (found["outcome"], found["updates"], found["violations"]) == ("aborted", 4, [])
    assert found["time"] == pytest.approx(seconds, abs=0.1) and found["culprits"] == trainers(2)


def test_a_partition_lasts_until_the_timeout(script):
    found = script("guards.py nan", *fault("partition", "step 5"), "barrier.timeout=7s", status=1)
    assert found["time"] == pytest.approx(7, abs=0.1) and found["culprits"] == trainers(2)
    assert found["diagnosis"][-1]["fault"] == "f"


def test_lost_and_repeated_messages_change_no_parameter(script):
    noise = [f"fault {kind}.{each}" for kind in ("drop", "duplicate")
             for each in (f"kind={kind}", "node=trainer:*", "probability=0.2")]
    found = script("guards.py agreed", *noise, "rpc.deadline=1s",
                   "expect.same_parameters_as=fault_free")
    assert found["time"] > 1 and int(found["parameters_digest"], 16) != 0


def test_why_proves_the_cause(script):
    slow = [f"fault g.{each}" for each in ("kind=slow", "node=trainer:0", "factor=3")]
    found = script("guards.py nan", *fault("nan", "step 5"), *slow, before=["why"])
    assert found["causes"] == ["f"]
    [cost] = [cost for cost in found["costs"] if cost["what"] == "fault f"]
    assert cost["outcome"] == "completed" and cost["goodput"] == pytest.approx(1 / 3, rel=0.05)
    assert cost["replay"].endswith("guards.py nan")


def test_an_all_reduce_takes_the_time_of_a_ring(script):
    found = script("habits.py transfer", "network.latency=1ms",
                   before=["sweep", "--seeds", 1, "--vary", "network.bandwidth=1MB/s,8MB/s"])
    for arm, rate in zip(found["arms"], (1e6, 8e6), strict=True):
        ring = 2 * 3 * (1e-3 + 4 * 2**20 / 4 / rate)
        # The ranks have met first, in one round trip.
        assert arm["metrics"]["time"]["mean"] == pytest.approx(2e-3 + ring, rel=1e-6)


@pytest.mark.parametrize("backend, settings, part, seconds", [
    ("gloo", ["network.bandwidth=10kB/s", *fault("slow", "step 5", "factor=9")], "stalled", 0),
    ("gloo", fault("pause", "step 5", "for=3s"), "stalled", 3),
    ("gloo", fault("delay", "step 5", "by=2s", "count=1"), "stalled", 2),
    ("gloo", ["rpc.deadline=4s", *fault("drop", "step 5", "count=1")], "stalled", 4),
    ("gloo", ["barrier.timeout=never", "run.stall_limit=9s", *fault("pause", "step 5")],
     "stalled", 9),
    ("gloo", ["barrier.timeout=7s", *fault("pause", "step 5")], "detecting", 7),
    ("gloo", ["barrier.timeout=7s", *fault("slow", "step 5", "factor=9000")], "detecting", 7),
    ("nccl", fault("crash", "step 5"), "detecting", 600)])
def test_the_time_is_split_by_what_the_fault_cost(script, backend, settings, part, seconds):
    found = script(f"guards.py nan {backend}", *settings, status=None)
    split = found["time_split"]
    assert sum(split.values()) == pytest.approx(found["time"], abs=1e-9)
    assert split[part] == pytest.approx(seconds, abs=0.02)
    assert split["useful"] == pytest.approx(found["time"] - seconds, abs=0.02)
    assert "samples_per_second" not in found
