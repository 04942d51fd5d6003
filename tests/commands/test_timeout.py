"""psim timeout"""
import math

import pytest

TIMING = "[model]\nkind = none\n[network]\nlatency = 0\n"
RANDOM = TIMING + "[train]\ncompute = exponential(1s)\n"
STEADY = TIMING + "[train]\ncompute = 1s\n[node trainer:2]\ncompute = 3s\n"
REPLAYED = TIMING + "[train]\ncompute = trace(times.csv, compute_ms)\n"


@pytest.fixture
def ask(psim):
    def run(text, rate, *arguments, **options):
        path = psim.write("s.ini", text)
        return psim.summary("timeout", path, "--false-alarms", rate, *arguments, **options)
    return run


def words_of(psim, rate, *arguments):
    return " ".join(psim("timeout", "s.ini", "--false-alarms", rate, *arguments).stdout.split())


def write_workers(psim, steps):
    psim.write("times.csv", "worker,compute_ms\n" + "".join(
        f"{worker},{time}\n" for times in steps for worker, time in enumerate(times)))


def test_exponential_times_give_the_closed_form(ask):
    def true_rate(timeout):
        return 1 - (1 - math.exp(-timeout)) ** 7

    answer = ask(RANDOM + "[cluster]\ntrainers = 8\n[barrier]\ntimeout = 6.546777s\n", 0.01,
                 "--steps", 40000)
    assert answer["supported"] and answer["steps"] == 50000
    tolerance = 4 * math.sqrt(500)
    assert abs(true_rate(answer["timeout"]) * 50000 - 500) < tolerance
    assert abs(answer["current"]["alarms"] - 500) < tolerance
    # The bound allows 463 alarms where the estimate allows 500.
    assert answer["timeout_bound"] - answer["timeout"] == pytest.approx(0.077, abs=0.05)


def test_the_timeout_is_the_shortest_that_a_run_confirms(psim, ask):
    write_workers(psim, [(1, 2, 2 + step) for step in range(1, 1001)])
    answer = ask(REPLAYED, 0.01)
    assert (answer["timeout"], answer["timeout_bound"]) == (0.9911, 0.9971)
    assert answer["trace"]["steps"] == 1000 and not answer["notes"]
    for timeout, alarms in ("991.1ms", 10), ("991ms", 11):
        summary = psim.summary("s.ini", "--set", "train.steps=1000",
                               "--set", "barrier.on_timeout=retry",
                               "--set", f"barrier.timeout={timeout}")
        assert len(summary["barrier_timeouts"]) == alarms


@pytest.mark.parametrize("mode", ["sync", "ssp", "allreduce"])
def test_the_longest_wait_is_where_a_run_begins_to_time_out(psim, ask, mode):
    text = (f"{RANDOM}mode = {mode}\nsteps = 200\n[cluster]\ntrainers = 5\n"
            "[fault late]\nkind = delay\nnode = *\nprobability = 0.1\nby = exponential(1s)\n")
    answer = ask(text, 0.05, "--steps", 200)
    assert answer["steps"] == 200 - (mode == "ssp")  # Nothing is held back after the last.
    assert answer["death"]["detected_by"] == "barrier"
    for margin, outcome in (1e-9, "completed"), (-1e-9, "aborted"):
        timeout = f"barrier.timeout={answer['longest_wait'] + margin:.9f}s"
        assert psim.summary("s.ini", "--set", timeout, status=None)["outcome"] == outcome


def test_workers_that_are_slow_together_keep_nobody_waiting(psim, ask):
    write_workers(psim, [(step, step + 5, step + 1) for step in range(1, 101)])
    assert ask(REPLAYED, 0.1)["timeout"] == 0.005001
    assert "first 2" in ask(REPLAYED, 0.1, "--set", "cluster.trainers=2")["notes"][0]
    assert "spread further" in ask(REPLAYED, 0.1, "--set", "cluster.trainers=6")["notes"][0]


def test_replaying_a_short_trace_adds_no_evidence(psim, ask):
    write_workers(psim, [(1, 1, step) for step in range(1, 299)])
    answer = ask(REPLAYED, 0.01, "--steps", 5000)
    assert (answer["supported"], answer["timeout"], answer["timeout_bound"]) == (False, None, None)
    assert (answer["steps"], answer["steps_needed"]) == (298, 299)
    assert answer["best"]["timeout"] == answer["death"]["timeout"] == 0.2971
    assert "trace is too short" in words_of(psim, 0.01)
    write_workers(psim, [(1, 1, step) for step in range(1, 300)])
    assert ask(REPLAYED, 0.01)["timeout_bound"] == 0.2981


def test_whole_step_times_need_a_timeout_that_outlasts_a_step(psim, ask):
    psim.write("times.csv", "compute_ms\n" + "".join(f"{100 + step}\n" for step in range(100)))
    answer = ask(REPLAYED, 0.1)
    assert answer["timeout"] == 0.1891 and answer["trace"]["whole_steps"]
    assert "outlasts a whole step" in words_of(psim, 0.1)


def test_the_nanogpt_trace_cannot_support_one_in_ten_thousand(psim, ask, public_data):
    text = TIMING + f"[train]\ncompute = trace({public_data / 'nanogpt_step_ms.csv'}, step_ms)\n"
    answer = ask(text, 1e-4)
    assert (answer["timeout"], answer["steps"], answer["steps_needed"]) == (None, 5088, 29956)
    assert answer["best"] == pytest.approx({"false_alarms": 5.9e-4, "timeout": 0.338}, rel=0.01)
    assert "would need 29,956 steps, and there are 5,088" in words_of(psim, 1e-4)
    assert ask(text, 5.9e-4)["timeout_bound"] == answer["best"]["timeout"]


@pytest.mark.parametrize("setting, outcome, detector, cost, words", [
    ("on_timeout = abort", "aborted", "barrier", 1 + 2.001, "aborted 3.001s after"),
    ("on_timeout = retry", "aborted", "barrier", 1 + 4 * 2.001, "aborted 9.004s after"),
    ("on_timeout = evict", "completed", "barrier", 1 + 2.001, "evicted"),
    ("on_timeout = proceed", "completed", "barrier", 1 + 100 * 2.001, "100 timeouts in 100 steps"),
    ("[heartbeat]\nevery = 100ms", "completed", "heartbeat", 0.3, "by the heartbeat")])
def test_what_a_death_costs_follows_the_policy(psim, ask, setting, outcome, detector, cost, words):
    death = ask(f"{STEADY}[barrier]\n{setting}\n", 0.1, "--steps", 50)["death"]
    assert (death["timeout"], death["outcome"], death["detected_by"]) == (2.001, outcome, detector)
    assert death["cost"] == pytest.approx(cost, abs=1e-6)
    assert words in words_of(psim, 0.1, "--steps", 50)


@pytest.mark.parametrize("slow, victim", [("trainer:0", "trainer:2"), ("trainer:2", "trainer:0")])
def test_a_quorum_that_does_without_a_straggler_has_no_spare_for_a_death(ask, slow, victim):
    text = f"{TIMING}[barrier]\nquorum = 2\n[node {slow}]\ncompute = 1min\n"
    death = ask(text, 0.1, "--steps", 50)["death"]
    assert (death["node"], death["outcome"]) == (victim, "aborted")


def test_a_death_within_the_quorums_spare_costs_nothing(psim, ask):
    death = ask(TIMING + "[barrier]\nquorum = 2\n", 0.1, "--steps", 50)["death"]
    assert (death["outcome"], death["detected_by"], death["cost"]) == ("completed", None, 0)
    assert "goes unnoticed" in words_of(psim, 0.1, "--steps", 50)


def test_deaths_are_left_out_and_passing_troubles_are_kept(ask):
    answer = ask(STEADY + "[fault dead]\nkind = crash\nnode = trainer:0\nat = step 3\n"
                 "[fault cut]\nkind = partition\nnode = trainer:1\n"
                 "[fault gc]\nkind = pause\nnode = trainer:2\nat = step 7\nfor = 5s\n",
                 0.009, "--steps", 1000)
    assert (answer["steps"], answer["timeout"]) == (1000, 7.001)
    assert [note.split(": ")[1].split(".")[0] for note in answer["notes"]] == [
        "[fault dead], [fault cut]", "[fault gc]"]


def test_a_late_start_counts_once_per_job(ask):
    text = STEADY + "[node trainer:2]\nstart = 30s\n"
    assert ask(text, 0.02, "--steps", 1000)["timeout"] == 2.001
    assert ask(text, 0.005, "--steps", 1000)["timeout"] == 32.01


def test_a_slow_link_makes_the_real_models_size_count(ask):
    text = ("[data]\nrows = 9\nfeatures = 249\n[train]\nlearning_rate = 1e9\n"
            "[node trainer:1]\nbandwidth = 1kB/s\n")
    assert ask(text, 0.1, "--steps", 50)["timeout"] == pytest.approx(1, abs=0.002)


def test_times_that_never_vary_are_called_out(ask):
    assert "as on no real cluster" in ask("", 0.1, "--steps", 50)["notes"][0]


@pytest.mark.parametrize("arguments, cause", [
    (["--set", "train.mode=async"], "async mode has no barrier"),
    (["--set", "cluster.trainers=1"], "never waits"),
    (["--set", "barrier.quorum=1"], "never waits"),
    (["--set", "node trainer:0.start=never"], "no step"),
    (["--false-alarms", "0"], "such as 1e-4"),
    (["--false-alarms", "1"], "such as 1e-4"),
    (["--false-alarms", "1e-10"], "--steps 100000000000"),
    (["--steps", "0"], "whole number"),
    (["--steps", "1e12"], "the limit is")])
def test_a_question_with_no_answer_is_refused(psim, arguments, cause):
    psim.write("s.ini", RANDOM)
    done = psim("timeout", "s.ini", "--false-alarms", 0.01, *arguments, status=2)
    assert done.stdout == "" and cause in done.stderr


def test_the_answer_is_the_same_on_any_number_of_ranks(ask):
    arguments = [RANDOM + "[node trainer:0]\nstart = 1s\n", 0.05, "--steps", 2000]
    assert ask(*arguments, ranks=3) == ask(*arguments)


def test_a_false_alarm_after_the_eviction_is_not_charged_to_the_death(psim):
    psim.write("s.ini", "[train]\ncompute = exponential(10ms)\n[heartbeat]\nevery = 5ms\n")
    answer = psim.summary("timeout", "s.ini", "--false-alarms", "0.01", "--steps", "5000")
    death = answer["death"]
    assert death["outcome"] == "completed" and death["cost"] == death["detected_after"] < 0.02


def test_steps_that_are_left_out_are_noted(psim):
    psim.write("s.ini", "[train]\ncompute = exponential(10ms)\n[node trainer:1]\nsteps = 5")
    answer = psim.summary("timeout", "s.ini", "--false-alarms", "0.1", "--steps", "100")
    assert "[node] steps" in answer["notes"][0]
