"""psim explore --exhaustive and --all: that nothing is left out, and that the claim is true."""
import re

import pytest
from conftest import BUILD, TOP

PLUGIN = ["--plugin", BUILD / ".libs" / "broken_barriers.so"]
SMALL = "[cluster]\ntrainers = 2\n[model]\nkind = none\n[train]\nsteps = 3\n"
TINY = ["--set", "train.steps=1"]

# The table in the manual: barrier, on_timeout, K, and what else it takes.
BROKEN = re.findall(r"^\| `(\w+)` \| [^|]+ \| (\w+) \| `\w+` \| \d+ \| (\d)(?:, with `(.*)`)? \|$",
                    (TOP / "docs" / "explore.md").read_text(), re.MULTILINE)


def exhaust(psim, faults, *words, text="", **options):
    psim.write("job.ini", SMALL + text)
    return psim.summary("explore", "job.ini", "--exhaustive", faults, *PLUGIN, *words, **options)


def sets(settings):
    return [f"--set={each}" for each in settings.split()]


def causes(report):
    return {(failure["name"], *sorted(re.findall(r"^\[fault (\w+)-", failure["text"], re.M)))
            for failure in report["failures"]}


def test_the_manual_lists_every_broken_barrier():
    source = (TOP / "tests" / "plugins" / "broken_barriers.c").read_text()
    assert {row[0] for row in BROKEN} == \
        set(re.findall(r"^MIS\w+\((\w+)", source, re.M)) - {"go_between", "asserts_no_repeats"}


@pytest.mark.parametrize("barrier, policy, faults, needs", BROKEN + [
    (name, "abort", "1", "") for name in ("paddle_counter", "paddle_monitor", "paddle_table")])
def test_a_broken_barrier_is_caught_with_as_few_faults_as_the_manual_says(psim, barrier, policy,
                                                                          faults, needs):
    # Only to save time.
    narrower = sets("explore.faults=crash train.steps=2") if barrier == "evicts_newcomer" else []
    report = exhaust(psim, 2, *needs.split(), *narrower, "--save", "found.ini", status=1,
                     text=f"[barrier]\nkind = {barrier}\non_timeout = {policy}\n"
                          "[checkpoint]\nevery = 2\n")
    assert (report["ended_by"], report["failure"]["faults_drawn"]) == ("failure", int(faults))
    again = psim.summary("found.ini", *PLUGIN, "-o", "none", status=1)
    assert again["digest"] == report["failure"]["summary"]["digest"]
    psim("test", "found.ini", *PLUGIN, "--set", "barrier.kind=sound")


def test_each_message_and_each_point_is_tried_once(psim):
    """Counted from what --verbose prints."""
    report = exhaust(psim, 1, "--lengths", "1ms,1s,1h")
    acts = re.findall(r"^ *(\S+) +(\S+) +(sends|receives) ",
                      psim("job.ini", "--verbose", "-o", "none").stdout, re.M)
    sent = sum(verb == "sends" for _, _, verb in acts)
    rests = [act[1] for act, following in zip(acts, acts[1:] + [None])
             if following != (*act[:2], "sends")]
    points = sent + len(rests)
    assert sent == 60 and report["faults"] == {
        "drop": sent, "duplicate": sent, "delay": 3 * sent, "pause": 3 * points,
        "crash": 4 * points, "leave": sum(node != "server:0" for node in rests), "slow": 0,
        "partition": 0}
    assert report["runs"] == 1 + sum(report["faults"].values())
    assert (report["ended_by"], report["exhausted"]["astray"]) == ("exhausted", 0)


@pytest.mark.parametrize("settings", [
    "barrier.on_timeout=evict heartbeat.every=50s", "cluster.servers=2 checkpoint.every=1",
    "cluster.heters=1", "train.mode=allreduce", "train.mode=async communicator.enabled=yes",
    "network.latency=uniform(50us,2ms) network.bandwidth=1GB/s model.size=1MB"])
def test_every_fault_strikes_at_its_place(psim, settings):
    report = exhaust(psim, 2, *TINY, *sets(settings), "--runs", 3000)
    assert (report["exhausted"]["faults"], report["exhausted"]["astray"]) == (1, 0)


@pytest.mark.parametrize("retries", [0, 1, 2])
def test_later_faults_meet_the_resends_that_earlier_ones_cause(psim, retries):
    words = [*TINY, *sets(f"cluster.trainers=1 explore.faults=drop rpc.retries={retries}")]
    text = "[expect]\noutcome = completed\n"
    report = exhaust(psim, 3, *words, text=text, status=1)
    assert report["failure"]["faults_drawn"] == retries + 1
    assert report["exhausted"]["faults"] == retries


@pytest.mark.parametrize("settings, length", [
    ("barrier.kind=paddle_monitor explore.faults=drop,duplicate,delay,leave", "5ms"),
    ("cluster.runtime=paddle2 cluster.trainers=1 explore.faults=drop,duplicate,crash", "150s")])
def test_skipping_loses_no_failure(psim, settings, length):
    words = [*TINY, *sets(settings), "--lengths", length, "--all"]
    pruned = exhaust(psim, 2, *words, status=1)
    whole = exhaust(psim, 2, *words, "--no_skip", status=1)
    assert causes(pruned) == causes(whole) and len(causes(whole)) >= 4
    assert any(len(cause) == 3 for cause in causes(whole)), "none needs two faults"
    assert pruned["ended_by"] == whole["ended_by"] == "exhausted"
    assert pruned["runs"] < 0.6 * whole["runs"]


def test_it_says_what_it_has_shown_and_no_more(psim):
    psim.write("job.ini", SMALL)

    def lines(*words):
        return psim("explore", "job.ini", "--exhaustive", *words).stdout.splitlines()

    claim = "shown      no failure with up to 1 fault in 2 trainers and 3 steps: 919 runs"
    whole = lines(1)
    assert whole[-2:] == [claim, "passed"] and whole[-3].endswith("slow, partition, reset")
    assert lines(2, "--runs", 1000)[-2] == claim + "; nor in 81 of the 394001 with 2"
    assert lines(1, "--runs", 918)[-2].startswith("shown      nothing")
    assert lines(1, "--set", "explore.faults=drop")[-3].endswith("pause, slow, leave, delay, "
                                                                 "duplicate, partition, reset")
    assert "hangs, of which there were" in lines(1, "--set", "barrier.timeout=never")[-3]
    assert "no run completed" in lines(1, "--set", "node trainer:1.start=never")[-3]
    # The scenario's own fault takes a message before a drop or a delay can.
    own = sets("kind=drop node=trainer:0 count=1")
    assert lines(1, *(each.replace("=", "=fault f.", 1) for each in own))[-2].endswith(
        "except at 3 places where the fault did not strike")


def test_longest_fault_bounds_the_placements(psim):
    text = "[explore]\nlongest_fault = 3s\n[expect]\noutcome = completed\n"
    assert exhaust(psim, 1, text=text)["exhausted"]["lengths"] == [0.0054, 3]


def test_the_search_is_the_same_on_any_number_of_ranks(psim):
    words = [*TINY, *sets("barrier.kind=paddle_counter explore.faults=leave"), "--all"]
    alone = exhaust(psim, 3, *words, status=1)
    assert alone["ended_by"] == "exhausted" and alone == exhaust(psim, 3, *words, ranks=3, status=1)


@pytest.mark.parametrize("setting", ["barrier.kind=paddle_table", "cluster.runtime=paddle2"])
def test_one_random_search_lists_both_of_paddles_bugs(psim, setting):
    psim.write("job.ini", "[model]\nkind = none\n[train]\nsteps = 10\n")
    report = psim.summary("explore", "job.ini", "--set", setting, "--all", "--save", "found.ini",
                          status=1)
    assert {("waiter_forgotten",), ("early_open", "reset")} <= causes(report)
    assert len(causes(report)) == len(report["failures"])
    assert (report["ended_by"], report["runs"]) == ("runs", 1000)
    assert report["failure"] == report["failures"][0]
    assert [each["saved"] for each in report["failures"][:2]] == ["found.ini", None]


@pytest.mark.parametrize("words, message", [
    ("--exhaustive 0", "--exhaustive: it must be more than 0"),
    ("--exhaustive 9", "at most 8"),
    ("--exhaustive 3", "about 130000000 runs, and the limit is 20000000. --exhaustive 2 takes"),
    ("--exhaustive 1 --for 1s --set train.steps=100000000", "more than 20000 messages"),
    ("--exhaustive 1 --set explore.faults=slow", "places none of these kinds"),
    ("--exhaustive 1 --lengths 1s,0", "--lengths: each must be more than 0"),
    ("--exhaustive 1 --lengths 5", "--lengths: "),
    ("--exhaustive 1 --lengths 1s,2s,3s,4s,5s,6s,7s,8s,9s", "at most 8"),
    ("--lengths 1s", "--lengths: it is for --exhaustive"),
    ("--no_skip", "--no_skip: it is for --exhaustive"),
])
def test_what_cannot_be_done_is_refused(psim, words, message):
    psim.write("job.ini", SMALL)
    done = psim("explore", "job.ini", *words.split(), status=2)
    assert message in done.stderr and not done.stdout


@pytest.mark.parametrize("settings", ["cluster.replicas=1",
                                      "train.mode=allreduce train.elastic=yes"])
def test_a_job_with_a_manager_is_exhausted(psim, settings):
    report = exhaust(psim, 1, *sets(settings))
    assert (report["ended_by"], report["exhausted"]["astray"]) == ("exhausted", 0)
