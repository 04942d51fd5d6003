"""psim sweep"""
import csv
import io
import math
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest

TIMING = "[model]\nkind = none\n[train]\nsteps = 20\ncompute = exponential(1s)\n"
LEARNING = "[data]\nrows = 300\n[train]\nsteps = 60\ncompute = uniform(5ms, 15ms)\n"
T_WITH_4_DEGREES = 2.776445105


@pytest.fixture
def sweep(psim):
    def run(text, *arguments, **options):
        return psim.summary("sweep", psim.write("s.ini", text), *arguments, **options)
    return run


def test_an_arm_is_the_mean_of_its_runs_with_students_interval(psim, sweep):
    result = sweep(LEARNING, "--vary", "barrier.quorum=2,3", "--seed", 7, "--seeds", 5,
                   "--metric", "step_time.max")
    for arm, quorum in zip(result["arms"], (2, 3), strict=True):
        runs = [psim.summary("s.ini", "--set", f"barrier.quorum={quorum}", "--seed", seed)
                for seed in range(7, 12)]
        for name, figures in {"time": [run["time"] for run in runs],
                              "loss": [run["loss"] for run in runs],
                              "step_time": [run["step_time"]["mean"] for run in runs],
                              "step_time.max": [run["step_time"]["max"] for run in runs],
                              "discarded": [run["gradients"]["discarded"] for run in runs]}.items():
            mean = statistics.mean(figures)
            reach = T_WITH_4_DEGREES * statistics.stdev(figures) / math.sqrt(5)
            assert arm["metrics"][name] == pytest.approx(
                {"runs": 5, "mean": mean, "low": mean - reach, "high": mean + reach})
    assert result["arms"][0]["metrics"]["discarded"]["mean"] > 0


def test_timeouts_per_step_are_not_inflated_by_runs_that_abort(sweep):
    rate = 1 - (1 - math.exp(-3)) ** 2
    [arm] = sweep(TIMING + "[barrier]\ntimeout = 3s\n", "--seeds", 1000)["arms"]
    timeouts = arm["metrics"]["timeouts_per_step"]
    assert timeouts["mean"] == pytest.approx(rate, abs=0.012)
    assert timeouts["high"] - timeouts["low"] == pytest.approx(0.0125, rel=0.2)
    assert arm["shares"]["completed"]["share"] == pytest.approx((1 - rate) ** 20, abs=0.045)
    assert arm["shares"]["completed"]["count"] + arm["shares"]["aborted"]["count"] == 1000


def test_time_to_target_counts_the_runs_that_reach_it(psim, sweep):
    text = "[data]\nrows = 30\n[train]\nbatch = all\nsteps = 50\n"
    loss = psim.summary(psim.write("s.ini", text), "--set", "train.steps=20")["loss"]
    learns, stays, diverges = sweep(text, "--vary", "train.learning_rate=0.01,0,1e4", "--seeds", 1,
                                    "--target-loss", loss + 1e-9)["arms"]
    # A join and a pull come first, and an update is a push and half a round trip after compute.
    assert learns["metrics"]["time_to_target"] == {
        "runs": 1, "mean": pytest.approx(0.0004 + 19 * 0.0108 + 0.0103), "low": None, "high": None}
    assert stays["metrics"]["time_to_target"]["mean"] is None
    assert [arm["shares"]["reached_target"]["count"] for arm in (learns, stays)] == [1, 0]
    assert diverges["shares"]["diverged"]["count"] == 1


@pytest.mark.parametrize("assignment, values", [
    ("cluster.trainers=1..3, 8", "1|2|3|8"),
    ("cluster.trainers=1..20:x2", "1|2|4|8|16"),
    ("train.learning_rate=0.1..0.3:0.1", "0.1|0.2|0.3"),
    ("train.learning_rate=1e-3..1e-1:x10", "0.001|0.01|0.1"),
    ("barrier.timeout=500ms..1.5s:0.5s,never", "500ms|1000ms|1500ms|never"),
    ("barrier.timeout=1..3s", "1s|2s|3s"),
    ("fault f.pick=5%..25%:10%", "5%|15%|25%"),
    ("model.size=500MB..1GB:250", "500MB|750MB|1000MB"),
    ("network.bandwidth=100Mbit/s..10Gbit/s:x10", "100Mbit/s|1000Mbit/s|10000Mbit/s"),
    ("train.compute=uniform(1ms, 2ms), 3ms", "uniform(1ms, 2ms)|3ms"),
    ("train.compute=uniform(1ms, 2..3ms)", "uniform(1ms, 2ms)|uniform(1ms, 3ms)"),
    ("fault f.at=step 2..6:4 before push", "step 2 before push|step 6 before push"),
    ("fault f.node=trainer:0..1,'trainer:0, trainer:2'",
     "trainer:0|trainer:1|trainer:0, trainer:2"),
    ("expect.updates=1..5,6..9", "1..5|6..9")])
def test_lists_and_ranges(sweep, assignment, values):
    text = TIMING + "[fault f]\nkind = slow\nfactor = 2\nnode = trainer:0\n"
    result = sweep(text, "--vary", assignment, "--seeds", 1)
    key = assignment.split("=")[0]
    assert [arm["settings"][key] for arm in result["arms"]] == values.split("|")


@pytest.mark.parametrize("arguments, cause", [
    (["--vary", "trainers"], "section.key=a,b,c"),
    (["--vary", "barrier.timeot=1s,2s"], "did you mean 'timeout'"),
    (["--vary", "barrier.timeout=1s,2"], "--vary barrier.timeout=2:"),
    (["--vary", "barrier.timeout=1s,,2s"], "empty"),
    (["--vary", "barrier.timeout=500ms..2s"], "needs a step"),
    (["--vary", "barrier.timeout=1s..2GB:1"], "do not go together"),
    (["--vary", "cluster.trainers=8..1"], "low to high"),
    (["--vary", "cluster.trainers=1..8:0"], "more than 0"),
    (["--vary", "cluster.trainers=1..8:x1"], "factor above 1"),
    (["--vary", "cluster.trainers=1..1e999"], "limited to 10000"),
    (["--vary", "cluster.trainers=1..200", "--vary", "train.steps=1..200"], "limited to 10000"),
    (["--vary", "train.steps=1", "--vary", "Train.Steps=2"], "twice"),
    (["--vary", "run.seed=1..5"], "--seeds"),
    (["--vary", "barrier.quorum=2..4"], "quorum of 4"),
    (["--metric", "stalenes.mean"], "did you mean 'staleness.mean'"),
    (["--seeds", "0"], "from 1"),
    (["--seed", 2 ** 63 - 1, "--seeds", "2"], "2^63"),
    (["--target-loss", "0.5"], "no loss"),
    (["--csv", "--json"], "combined")])
def test_a_mistake_is_named_before_anything_runs(psim, arguments, cause):
    done = psim("sweep", psim.write("s.ini", TIMING), *arguments, status=2)
    assert done.stdout == "" and cause in done.stderr


def test_a_mistake_of_every_arm_is_named_once(psim):
    path = psim.write("s.ini", "[train]\nmode = snyc\n")
    assert psim("sweep", path, "--vary", "train.steps=1..5", status=2).stderr.count("snyc") == 1


def test_csv_has_the_numbers_of_the_json_and_no_formula(psim, sweep):
    arguments = ["--vary", "train.compute=uniform(1ms, 2ms),3ms", "--vary", "expect.updates==20",
                 "--seeds", 3]
    arms = sweep(TIMING, *arguments)["arms"]
    rows = list(csv.DictReader(io.StringIO(psim("sweep", "s.ini", *arguments, "--csv").stdout)))
    assert [(row["train.compute"], row["expect.updates"]) for row in rows] == [
        ("uniform(1ms, 2ms)", "'=20"), ("3ms", "'=20")]
    for row, arm in zip(rows, arms):
        assert float(row["time_high"]) == arm["metrics"]["time"]["high"]
        assert float(row["completed_low"]) == arm["shares"]["completed"]["low"]
        assert (row["loss"], row["loss_runs"], row["runs"]) == ("", "0", "3")


def test_the_table_has_a_row_per_arm_and_the_last_key_changes_fastest(psim):
    path = psim.write("s.ini", "[model]\nkind = none\n[network]\nlatency = 1ms\n")
    lines = psim("sweep", path, "--vary", "cluster.trainers=2,4", "--vary",
                 "train.compute=2ms,12ms").stdout.splitlines()
    assert "aborted" not in lines[0] and "loss" not in lines[0]
    start = lines[0].index("step time")
    assert [line.split()[:4] + line[start:].split()[:1] for line in lines[1:5]] == [
        [trainers, compute, "100%", "(72-100)", step]
        for trainers in ("2", "4") for compute, step in (("2ms", "10ms"), ("12ms", "20ms"))]


def test_a_broken_invariant_fails_the_sweep_and_can_be_replayed(psim):
    psim.write("s.ini", TIMING + "[fault f]\nkind = duplicate\nnode = trainer:0\n")
    done = psim("sweep", "s.ini", "--vary", "barrier.kind=sound,paddle_counter", status=1)
    assert "violated" in done.stdout
    program, *replay = done.stderr.splitlines()[-1].split()
    assert program == "psim" and psim.summary(*replay, status=1)["violations"]


def test_the_output_is_the_same_on_any_number_of_ranks(sweep):
    arguments = [LEARNING, "--vary", "train.mode=sync,async,ssp", "--seeds", 4,
                 "--target-loss", 0.27]
    assert sweep(*arguments, ranks=3) == sweep(*arguments)


def test_an_interrupt_keeps_the_arms_that_are_done(psim):
    command = psim.command("sweep", psim.write("s.ini", TIMING), "--csv", "--seeds", 1,
                           "--vary", "train.steps=5,6,1e9")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as child:
        try:
            wait_until_busy(child.pid)
            child.send_signal(signal.SIGINT)
            output, errors = child.communicate(timeout=60)
        finally:
            child.kill()
    assert child.returncode == 1 and "after 2 of 3 arms" in errors
    assert [row["train.steps"] for row in csv.DictReader(io.StringIO(output))] == ["5", "6"]


def wait_until_busy(pid, ticks=30):
    """Goes by the CPU time that the process has had, so that a loaded machine changes nothing."""
    while True:
        state, *fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        if state == "Z" or int(fields[10]) >= ticks:
            return
        time.sleep(0.02)
