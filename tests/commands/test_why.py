"""Causes and costs: `psim why`, its agreement with `psim run`, and goodput."""
import csv
import io
import json
import shlex

import h5py
import pytest

TIMED = "[model]\nkind = none\n[train]\ncompute = 1s\nsteps = 20\n"
CRASH = "[fault {}]\nkind = crash\nnode = trainer:{}\nat = step 5\n"
PAUSE = "[fault gc]\nkind = pause\nnode = trainer:0\nat = step 3\nfor = 7s\n"
MIXED = """[cluster]
trainers = 40
servers = 4
[model]
kind = none
size = 50MB
[train]
steps = 600
compute = lognormal(500ms, 0.2)
[network]
bandwidth = 25Gbit/s
[barrier]
timeout = 10s
on_timeout = evict
[checkpoint]
every = 2min
save = 20s
restore = 30s
[node trainer:20-39]
start = 2min
[fault spot]
kind = crash
node = trainer:30-35
at = 4min
restart_after = 2min
[fault ps]
kind = crash
node = server:3
at = 400s
restart_after = 30s
"""


def why(psim, text, **options):
    return psim.summary("why", psim.write("job.ini", text), **options)


@pytest.mark.parametrize("text, causes", [
    (TIMED + PAUSE, []),
    (TIMED + PAUSE + CRASH.format("oom", 1), ["oom"]),
    (TIMED + CRASH.format("a", 1) + PAUSE + CRASH.format("b", 2), ["a", "b"]),
    (TIMED + PAUSE + "[node trainer:1]\nstart = never\n", []),
])
def test_the_causes_are_the_fewest_faults_to_remove(psim, text, causes):
    assert why(psim, text)["causes"] == causes


def test_savings_are_the_closed_forms_and_each_replays(psim):
    found = why(psim, TIMED + "update = 100ms\n[network]\nlatency = 5ms\n" + PAUSE)
    assert [cost["what"] for cost in found["costs"]] == ["fault gc", "update", "latency"]
    assert [cost["saves"] for cost in found["costs"]] == pytest.approx(
        [7, 20 * 0.1, 20 * 8 * 0.005], rel=0.05)
    for cost in found["costs"]:
        again = psim.summary(*shlex.split(cost["replay"])[1:], "-o", "none")
        assert (again["time"], again["goodput"]) == (cost["time"], cost["goodput"])


def test_ranks_share_the_runs_and_change_nothing(psim):
    text = TIMED + PAUSE + CRASH.format("oom", 1)
    assert why(psim, text, ranks=3) == why(psim, text)


def test_one_run_ranks_the_costs_as_the_second_runs_do(psim):
    found = why(psim, MIXED)
    run = psim.summary("job.ini", "-o", "none")
    assert run["costs"][0]["what"] == found["costs"][0]["what"] == "fault ps"
    assert run["costs"][0]["lost"] == pytest.approx(found["costs"][0]["saves"], rel=0.15)
    assert "checkpoints" in [cost["what"] for cost in run["costs"][:4]]
    assert run["culprits"] == ["server:3"]


@pytest.mark.parametrize("text", [
    MIXED, TIMED + "mode = half_async\nthreads = 2\n" + CRASH.format("oom", 1),
    TIMED + "mode = allreduce\n" + PAUSE])
def test_goodput_is_what_the_record_gives(psim, text):
    psim(psim.write("job.ini", text))
    with h5py.File(psim.folder / "job.h5") as record:
        summary = json.loads(record.attrs["summary"])
        kept, progress = record["goodput"][:], record["progress"][:]
    capacity = (kept["threads"] * (summary["time"] - kept["start"])).sum()
    assert summary["goodput"] == pytest.approx(kept["useful"].sum() / capacity)
    assert summary["samples_per_second"] == pytest.approx(kept["rows"].sum() / summary["time"])
    gradients = summary["gradients"]
    assert progress["applied"].sum() == gradients["applied"] + gradients["rolled_back"]
    assert progress["trainers"].max() == pytest.approx(summary["cluster"]["trainers"])


def test_a_step_without_a_model_has_a_batch_of_rows(psim):
    summary = psim.summary(psim.write("job.ini", TIMED + "batch = 50\n"), "-o", "none")
    assert summary["samples_per_second"] == pytest.approx(3 * 20 * 50 / summary["time"])


def test_a_ring_that_shrinks_warns_that_a_real_one_would_hang(psim):
    text = TIMED + "mode = allreduce\n[node trainer:1]\nsteps = 19\n"
    [warning] = psim.summary(psim.write("job.ini", text), "-o", "none")["warnings"]
    assert "finished" in warning and "trainer:1" in warning


@pytest.mark.parametrize("rows, words", [
    ("worker,compute_ms\n" + "".join(f"{i % 8},{10 + i}\n" for i in range(80)), "only the first 3"),
    ("compute_ms\n" + "".join(f"{10 + i % 7}\n" for i in range(80)), "same"),
], ids=["more workers", "no workers"])
def test_a_run_warns_of_a_trace_that_does_not_fit(psim, rows, words):
    psim.write("times.csv", rows)
    path = psim.write("job.ini", "[train]\ncompute = trace(times.csv, compute_ms)\n")
    assert any(words in warning for warning in psim.summary(path, "-o", "none")["warnings"])


def test_a_sweeps_rates_follow_the_other_columns(psim):
    done = psim("sweep", psim.write("job.ini", TIMED), "--vary", "train.mode=sync,async",
                "--seeds", 2, "--metric", "updates", "--csv")
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert list(rows[0])[-9:-7] == ["updates_runs", "goodput"]
    assert [float(row["samples_per_second"]) for row in rows] == pytest.approx([72, 72], rel=0.01)


@pytest.mark.parametrize("mode", ["sync", "allreduce"])
def test_catching_up_after_a_pause_is_no_jitter(psim, mode):
    psim.write("job.ini", f"[cluster]\ntrainers = 8\n{TIMED}mode = {mode}\n[fault gc]\n"
                          "kind = pause\nnode = trainer:*\nevery = exponential(20s)\nfor = 2s\n")
    costs = {cost["what"]: cost["lost"] for cost in psim.summary("job.ini")["costs"]}
    measured = psim.summary("why", "job.ini")["costs"][0]
    assert "jitter" not in costs
    assert costs[measured["what"]] == pytest.approx(measured["saves"], rel=0.02)


def test_a_straggler_is_set_to_the_median_where_every_trainer_has_its_own_time(psim):
    psim.write("own.ini", "[model]\nkind = none\n[train]\nsteps = 10\n[network]\nlatency = 0\n" +
               "".join(f"[node trainer:{t}]\ncompute = {ms}ms\n"
                       for t, ms in enumerate((45, 37, 160))))
    [straggler] = [cost for cost in psim.summary("why", "own.ini")["costs"]
                   if cost["what"] == "straggler"]
    assert straggler["time"] == pytest.approx(10 * 0.045, abs=1e-6)


@pytest.mark.parametrize("fault", ["kind = slow\nfactor = 1.02",
                                   "kind = pause\nat = 1s\nfor = 20ms"])
def test_a_fault_is_no_cause_of_a_timeout_that_would_fire_without_it(psim, fault):
    psim.write("s.ini", "[model]\nkind = none\n[train]\ncompute = 1s\n[barrier]\ntimeout = 3s\n"
               f"[node trainer:2]\ncompute = 5s\n[fault f]\nnode = trainer:2\n{fault}\n")
    [root] = psim.summary("s.ini", status=1)["diagnosis"]
    assert (root["node"], root.get("fault"), root["since"]) == ("trainer:2", None, 0.0004)
    assert psim.summary("why", "s.ini")["causes"] == []


def test_one_node_is_not_given_the_time_that_two_have_taken(psim):
    pause = "[fault f{0}]\nkind = pause\nnode = trainer:{0}\nat = step {1}\nfor = 3s\n"
    psim.write("one.ini", pause.format(0, 3))
    psim.write("two.ini", pause.format(0, 3) + pause.format(1, 6))
    assert "'s absence, which took" in psim("one.ini").stdout
    assert "'s absence and other failures, which together took" in psim("two.ini").stdout
