"""Real PyTorch on real Gloo, under a watched `psim launch`."""
import json
import re
from pathlib import Path

import pytest
from conftest import PYTHON, SCRIPTS, TOP, line, trainers

DDP = TOP / "tools" / "bench" / "peers" / "torch_ddp.py"


def launch(psim, *words, size=2, status=0):
    done = psim("launch", "--json", "--python", PYTHON, f"--nproc-per-node={size}", *words,
                status=status, timeout=900)
    return json.loads(done.stdout)


def printed(summary):
    return json.loads(re.search(r"^{.*", Path(summary["children"][0]["log"]).read_text(), re.M)[0])


@pytest.mark.parametrize("bug, rank, place", [("nan", 1, "barrier"), ("uneven", 1, "barrier"),
                                              ("loader", 2, "loader")])
def test_a_hang_is_put_down_to_its_rank_and_line(psim, bug, rank, place):
    summary = launch(psim, "--hang_after=10s", SCRIPTS / "real_hangs.py", bug, size=3, status=1)
    assert (summary["outcome"], summary["culprits"]) == ("hung", trainers(rank))
    assert summary["diagnosis"][-1]["source"] == line("real_hangs.py", place)


@pytest.mark.parametrize("bug", ["raises", "killed", "leaves"])
def test_the_rank_that_ended_is_named_whoever_exits_first(psim, bug):
    summary = launch(psim, "--hang_after=1min", SCRIPTS / "real_hangs.py", bug, size=3, status=None)
    assert (summary["outcome"], summary["culprits"]) == ("aborted", trainers(2))
    assert bug != "raises" or summary["diagnosis"][-1]["source"] == line("real_hangs.py", "raises")


def test_a_rank_that_gloo_aborts_for_anothers_size_is_not_alone_to_blame(psim):
    summary = launch(psim, "--hang_after=1min", SCRIPTS / "real_hangs.py", "size", size=3,
                     status=None)
    assert summary["incident"]["kind"] == "mismatch" and "trainer:1" in summary["culprits"]


def test_a_fault_comes_at_its_step_and_ddps_own_calls_are_seen(psim):
    psim.write("s.ini", "[fault f]\nkind = pause\nnode = trainer:1\nat = step 5\n")
    summary = launch(psim, "--scenario=s.ini", "--hang_after=10s", "-o", "run.h5", DDP, "20", "0",
                     status=1)
    assert (summary["outcome"], summary["updates"], summary["culprits"]) == ("hung", 4, trainers(1))
    assert summary["diagnosis"][-1]["fault"] == "f"
    assert summary["incident"]["call"]["operation"] == "all_reduce"
    psim("report", "run.h5")


def test_watching_changes_no_result_and_the_twin_takes_gloos_trips(psim):
    plain = printed(launch(psim, DDP, "12", "0.02"))
    watched = launch(psim, "--save=twin.ini", DDP, "12", "0.02")
    assert (printed(watched)["weights"], watched["updates"], watched["culprits"]) == \
        (plain["weights"], 12, [])
    # So much latency that the machine's load hardly counts.
    psim.write("far.ini", "[network]\nlatency = 200ms\n")
    real = printed(launch(psim, "--scenario=far.ini", DDP, "8", "0.02"))["seconds"] / 8
    twin = psim.summary("twin.ini", "--set=network.latency=200ms")["step_time"]["mean"]
    assert twin == pytest.approx(real, rel=0.2)
