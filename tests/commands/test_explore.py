"""psim explore: what it finds, what it saves, and what it leaves alone."""
import configparser
import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest
from conftest import BUILD, PROGRAM, TOP

PLUGIN = ["--plugin", BUILD / ".libs" / "broken_barriers.so"]
SMALL = "[model]\nkind = none\n[train]\nsteps = 10\n"

# The table in the manual: barrier, on_timeout, the violation, and the run that finds it.
BROKEN = re.findall(r"^\| `(\w+)` \| [^|]+ \| (\w+) \| `(\w+)` \| (\d+) \| [^|]+ \|$",
                    (TOP / "docs" / "explore.md").read_text(), re.MULTILINE)


def faults_in(text):
    parser = configparser.ConfigParser()
    parser.read_string(text)
    return [dict(parser[name]) for name in parser.sections() if name.startswith("fault ")]


@pytest.mark.parametrize("seed", [1, 92])
@pytest.mark.parametrize("barrier", ["paddle_counter", "paddle_monitor"])
def test_paddle_barriers_fail_without_a_hint(psim, barrier, seed):
    psim.write("job.ini", f"[barrier]\nkind = {barrier}\n")
    failure = psim.summary("explore", "job.ini", "--runs", 500, "--seed", seed,
                           "--save", "found.ini", status=1)["failure"]
    saved = (psim.folder / "found.ini").read_text()
    assert saved == failure["text"] and saved.startswith(f"# {failure['name']}: ")
    assert len(faults_in(saved)) == failure["faults"] <= 2
    again = psim.summary("found.ini", status=1)
    assert again["violations"][0]["invariant"] == failure["name"]
    assert again["digest"] == failure["summary"]["digest"]
    assert again["cluster"]["trainers"] <= 3 and again["updates"] < 10
    psim("found.ini", "--set", "barrier.kind=sound")


@pytest.mark.parametrize("barrier, policy, invariant, run", BROKEN)
def test_broken_barrier_is_caught_as_the_manual_says(psim, barrier, policy, invariant, run):
    psim.write("job.ini", f"{SMALL}[barrier]\nkind = {barrier}\non_timeout = {policy}\n"
                          "[checkpoint]\nevery = 3\n")
    failure = psim.summary("explore", "job.ini", "--runs", 2000, "--save", "found.ini", *PLUGIN,
                           status=1)["failure"]
    assert (failure["name"], failure["run"]) == (invariant, int(run))
    assert failure["faults"] > 0, "a mistake that shows without a fault is not subtle"
    psim("test", "found.ini", *PLUGIN, status=1)
    psim("test", "found.ini", *PLUGIN, "--set", "barrier.kind=go_between")


def test_every_check_on_barriers_is_tripped_by_one_of_them():
    audit = (TOP / "sim" / "observe" / "ps" / "barrier_audit.c").read_text()
    checks = set(re.findall(r'(?:audit|violations), "(\w+)"', audit))
    assert len(checks) == 10 and {invariant for _, _, invariant, _ in BROKEN} == checks


def test_the_sound_barrier_passes_and_the_coverage_is_told(psim):
    psim.write("job.ini", SMALL)
    report = psim.summary("explore", "job.ini", "--runs", 300, "--save", "found.ini")
    assert (report["passed"], report["ended_by"], report["failure"]) == (True, "runs", None)
    assert report["runs"] == sum(report["outcomes"].values()) == 300
    assert report["outcomes"]["aborted"] > 0 and min(report["faults"].values()) > 0
    assert report["runs_with"]["barrier_timeouts"] > 0 and report["runs_with"]["rollbacks"] > 0
    assert not (psim.folder / "found.ini").exists()
    assert psim.summary("explore", "job.ini", "--runs", 300, "--seed", 2)["faults"] != \
        report["faults"]
    lines = psim("explore", "job.ini", "--runs", 300).stdout.splitlines()
    assert (lines[0], lines[-1]) == ("runs       300", "passed")
    assert f"crash {report['faults']['crash']}, " in lines[2]


@pytest.mark.parametrize("barrier, status", [("sound", 0), ("early_arrival_lost", 1)])
def test_the_output_is_the_same_on_any_number_of_ranks(psim, barrier, status):
    psim.write("job.ini", f"{SMALL}[barrier]\nkind = {barrier}\non_timeout = proceed\n")
    words = ["explore", "job.ini", "--runs", 400, *PLUGIN]
    assert psim(*words, ranks=3, status=status).stdout == psim(*words, status=status).stdout


def test_only_the_named_faults_are_drawn(psim):
    psim.write("job.ini", SMALL + "[explore]\nfaults = duplicate, slow\n")
    faults = psim.summary("explore", "job.ini", "--runs", 100)["faults"]
    assert {kind for kind, count in faults.items() if count} == {"duplicate", "slow"}


def test_a_stated_expectation_counts_and_longest_fault_bounds_the_draws(psim):
    psim.write("job.ini", SMALL + "[explore]\nfaults = pause\n[expect]\noutcome = completed\n")
    failure = psim.summary("explore", "job.ini", status=1)["failure"]
    assert failure["message"] == "expected outcome = completed, found aborted"
    assert [fault["kind"] for fault in faults_in(failure["text"])] == ["pause"]
    psim("explore", "job.ini", "--runs", 300, "--set", "explore.longest_fault=3s")


def test_shrinking_does_not_miss_an_expectation_by_making_the_job_small(psim):
    psim.write("job.ini", SMALL + "[explore]\nfaults = leave\n[expect]\ngradients.applied = 30\n")
    failure = psim.summary("explore", "job.ini", status=1)["failure"]
    assert failure["faults"] == 1 and "steps = 10" in failure["text"]
    assert failure["summary"]["cluster"]["trainers"] == 3


def test_parameters_are_compared_only_when_the_job_completes(psim):
    psim.write("job.ini", "[data]\nrows = 99\n[train]\nsteps = 5\n[explore]\nfaults = pause\n"
                          "[expect]\nsame_parameters_as = fault_free\n")
    assert psim.summary("explore", "job.ini", "--runs", 100)["outcomes"]["aborted"] > 0
    failure = psim.summary("explore", "job.ini", "--set", "barrier.on_timeout=proceed",
                           status=1)["failure"]
    assert failure["name"] == "same_parameters_as"


def test_a_hang_fails_unless_a_limit_is_missing(psim):
    psim.write("job.ini", SMALL + "[barrier]\ntimeout = never\n")
    assert psim.summary("explore", "job.ini", "--runs", 400)["outcomes"]["hung"] > 0
    failure = psim.summary("explore", "job.ini", "--set", "barrier.timeout=10s",
                           "--set", "run.stall_limit=1s", status=1)["failure"]
    assert failure["kind"] == "hang"


def test_a_saved_scenario_keeps_the_users_text_and_runs_from_anywhere(psim):
    psim.write("a/rows #1.csv", "x,y\n" + "".join(f"{i / 40},{i % 2}\n" for i in range(40)))
    name = "a/odd\n[fault x]\nkind = slow %s.ini"
    psim.write(name, '# Mine, 100%s.\n[data]\nfile = "rows #1.csv"\n'
                     '[train]\nepochs = 2\nbatch = 2\n'
                     "[barrier]\nkind = paddle_counter ; the old one\n"
                     "[fault slow-1]\nkind = slow\nnode = trainer:0\nfactor = 2\nat = step 9\n")
    psim("explore", name, "--save", "found.ini", status=1)
    saved = (psim.folder / "found.ini").read_text()
    assert "\n# Mine, 100%s.\n" in saved and "; the old one\n" in saved
    assert "\n[fault x]" not in saved and "epochs" not in saved
    psim("test", "found.ini", status=1)
    psim("test", "found.ini", "--set", "barrier.kind=sound")
    psim("explore", "found.ini", "--runs", 50, "--set", "barrier.kind=sound")


def test_a_time_bound_ends_it(psim):
    psim.write("job.ini", SMALL)
    report = psim.summary("explore", "job.ini", "--for", "50ms")
    assert report["ended_by"] == "time" and report["runs"] > 0
    assert psim.summary("explore", "job.ini", "--for", "1h", "--runs", 7)["runs"] == 7


def start_exploring(psim):
    """Returns once the process catches signals."""
    psim.write("job.ini", SMALL)
    process = subprocess.Popen(psim.command("explore", "job.ini", "--for", "1min", "--json"),
                               cwd=psim.folder, text=True, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE)
    while process.poll() is None:
        with open(f"/proc/{process.pid}/status") as status:
            caught = int(re.search(r"SigCgt:\s*(\w+)", status.read())[1], 16)
        if caught >> (signal.SIGINT - 1) & 1:
            break
        time.sleep(0.01)
    return process


def test_an_interrupt_still_gives_the_report(psim):
    process = start_exploring(psim)
    process.send_signal(signal.SIGINT)
    report = json.loads(process.communicate()[0])
    assert (process.returncode, report["ended_by"]) == (0, "signal")


def test_a_barrier_that_crashes_the_process_leaves_its_scenario(psim):
    psim.write("job.ini", SMALL + "[barrier]\nkind = asserts_no_repeats\n")
    done = psim("explore", "job.ini", *PLUGIN, status=None)
    assert done.returncode not in (0, 1, 2, 3)
    psim.write("crash.ini", done.stderr[done.stderr.index("# psim crashed"):])
    assert psim("test", "crash.ini", *PLUGIN, status=None).returncode == done.returncode


@pytest.mark.parametrize("words, status, message", [
    (["--runs", "0"], 2, "--runs: it must be more than 0"),
    (["--runs", "many"], 2, "--runs: "),
    (["--for", "60"], 2, "--for: "),
    (["--save", "job.ini"], 2, "cannot be an output"),
    (["--save", "."], 2, "is a folder"),
    (["--save", "missing/found.ini"], 2, "cannot be written"),
    (["--set", "run.clock=wall"], 2, "run.clock=virtual"),
    (["--set", "explore.faults=crsh"], 2, "crash"),
])
def test_bad_input_is_refused(psim, words, status, message):
    psim.write("job.ini", SMALL)
    done = psim("explore", "job.ini", *words, status=status)
    assert message in done.stderr and not done.stdout
    assert (psim.folder / "job.ini").read_text() == SMALL


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_failure_that_cannot_be_saved_is_printed(psim):
    psim.write("job.ini", SMALL + "[barrier]\nkind = paddle_counter\n")
    done = psim("explore", "job.ini", "--save", "/dev/full", status=3)
    assert "[fault " in done.stdout and "cannot be written" in done.stderr


def test_a_slice_of_the_matrix_finds_nothing_in_the_runtime(psim):
    done = subprocess.run([sys.executable, TOP / "tools/dev/explore-matrix", PROGRAM, "--setups",
                           "40", "--runs", "50"], cwd=psim.folder, capture_output=True, text=True)
    assert done.returncode == 0 and "runs       2000 " in done.stdout, done.stdout + done.stderr


def test_slow_faults_together_keep_to_the_longest_fault(psim):
    psim.write("s.ini", "[cluster]\ntrainers = 1\n[model]\nkind = none\n[train]\nsteps = 5\n"
                        "[explore]\nfaults = slow\nlongest_fault = 400ms\n"
                        "[expect]\nstep_time.max = < 1s\n")
    assert psim.summary("explore", "s.ini", "--runs", "2000")["faults"]["slow"] > 1000
