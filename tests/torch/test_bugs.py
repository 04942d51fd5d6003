"""Each bug is named with its ranks and its line, and passes once it is mended."""
import pytest
from conftest import line, trainers

QUICK = ("script.blocked_after=1s", "script.spinning_after=2s")


@pytest.mark.parametrize("bug, size, kind, culprits, source, parted", [
    ("both_send", 2, "deadlock", [0, 1], "send", None),
    ("own_groups", 4, "mismatch", [0, 1, 2, 3], "group", None),
    ("early_stop", 3, "mismatch", [1], "after the stop", "stop"),
    ("validate_alone", 3, "mismatch", [0], "buffers", "validate"),
    ("other_reduction", 4, "mismatch", [3], "reduction", None),
    ("other_size", 3, "mismatch", [1], "size", None),
    ("crossed_groups", 2, "deadlock", [0, 1], "crossed", None),
    ("blocks", 3, "timeout", [2], "queue", None),
    ("spins", 3, "timeout", [1], "spin", None),
])
def test_a_bug_is_a_violation(script, bug, size, kind, culprits, source, parted):
    found = script(f"bugs.py {bug}", *QUICK, size=size, status=1)
    assert (found["outcome"], found["incident"]["kind"]) == ("aborted", kind)
    assert found["culprits"] == trainers(*culprits) and found["violations"]
    assert found["diagnosis"][-1]["source"] == line("bugs.py", source)
    assert found["incident"].get("parted_at") == (parted and line("bugs.py", parted))


def test_all_pass_once_mended(script):
    assert script("bugs.py all mended")["culprits"] == []


def test_the_branch_that_matters_is_found_among_others(script):
    found = script("bugs.py skip", status=1)
    assert found["culprits"] == trainers(2) and found["violations"][0]["invariant"] == "early_exit"
    assert found["incident"]["parted_at"] == line("bugs.py", "guard")
    assert "step 7" in found["incident"]["parted_how"]


def test_drift_names_the_step_and_the_parameter(script):
    found = script("bugs.py bypass", size=2, status=1)
    assert (found["incident"]["kind"], found["incident"]["step"]) == ("drift", 1)
    assert found["diagnosis"][-1]["detail"] == "0.weight"


def test_a_wait_at_the_store_names_the_keys(script):
    found = script("bugs.py unlike_keys", size=2, status=1)
    assert found["culprits"] == trainers(0, 1) and found["time"] == pytest.approx(4, abs=0.01)
    root = found["diagnosis"][-1]
    assert root["source"] == line("bugs.py", "keys")
    missing, there = root["detail"].split(";")
    assert ("tower0@1" in missing or "tower1@0" in missing) and "tower0@0" in there


def test_the_scripts_own_timeout_fires(script):
    found = script("bugs.py oversleeps", status=1)
    assert found["time"] == pytest.approx(1800, abs=0.01) and found["culprits"] == trainers(3)
    assert found["diagnosis"][-1]["source"] == line("bugs.py", "sleep")


def test_an_exception_is_named(psim, script):
    found = script("bugs.py raises", status=1)
    root = found["diagnosis"][-1]
    assert (root["node"], root["detail"]) == ("trainer:1", "KeyError: 1")
    assert root["source"] == line("bugs.py", "raise")
    assert "Traceback" in (psim.folder / "log" / "trainer.1.log").read_text()
