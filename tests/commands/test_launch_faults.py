"""`psim launch --scenario`: faults done to real processes."""
import json
from pathlib import Path

import pytest
from conftest import wait_until
from launching import FOREVER, children, launch_fixture, shell  # noqa: F401


def fault(kind, *lines, node="trainer:1"):
    return "\n".join(["[fault f]", f"kind = {kind}", f"node = {node}", *lines, ""])


def with_scenario(launch, text):
    launch.psim.write("s.ini", text)
    return ["--scenario=s.ini", "--nproc_per_node=2"]


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "T"


def test_after_a_crash_the_others_are_left_to_find_out(launch):
    notices = shell(f"[ $PADDLE_TRAINER_ID = 0 ] || {FOREVER}; "
                    "until grep -q 'trainer:1 was [k]illed' log/*; do sleep 0.01; done; exit 6")
    summary = launch.summary(*with_scenario(launch, fault("crash", "at = 50ms")), *notices,
                             status=6)
    assert children(summary, "state") == {"trainer:0": "failed", "trainer:1": "crashed"}
    assert children(summary, "signal")["trainer:1"] == "SIGKILL"
    assert summary["first_fault"] >= 0.05
    assert summary["fault_to_exit"] == children(summary, "fault_to_exit")["trainer:0"] == \
        pytest.approx(children(summary, "ended")["trainer:0"] - summary["first_fault"], abs=1e-6)


def test_on_crash_stop_ends_the_job_as_paddles_launcher_would(launch):
    summary = launch.summary(*with_scenario(launch, fault("crash")), "--on_crash=stop",
                             *shell(FOREVER), status=137)
    assert (summary["outcome"], summary["first_failure"]) == ("aborted", "trainer:1")


@pytest.mark.parametrize("mode, status", [("sync", 137), ("async", 0)])
def test_only_a_tolerant_job_completes_without_a_trainer(launch, mode, status):
    launch.psim.write("s.ini",
                      f"[cluster]\ntrainers = 2\n[train]\nmode = {mode}\n" + fault("crash"))
    launch("--scenario=s.ini", *shell(f'[ "$PADDLE_TRAINER_ID" != 1 ] || {FOREVER}'), status=status)


def test_a_crashed_process_is_restarted_as_often_as_it_is_crashed(launch):
    text = fault("crash", "restart_after = 0", "every = 200ms", "count = 2")
    summary = launch.summary(*with_scenario(launch, text), *shell(
        "until [ $(cat log/* | grep -c 'by .fault f') = 2 ]; do sleep 0.01; done"))
    assert summary["faults"] == [{"name": "f", "fired": 2}]
    assert children(summary, "starts")["trainer:1"] > 1 and summary["restarts"] == 0


def test_an_elastic_job_restarts_after_a_crash(launch):
    summary = launch.summary(*with_scenario(launch, fault("crash")), "--elastic_level=1", *shell(
        "until grep -q 'restart [1] of' log/*; do sleep 0.01; done"))
    assert children(summary, "starts") == {"trainer:0": 2, "trainer:1": 2}


def test_a_pause_holds_a_process_until_it_is_over(launch):
    summary = launch.summary(*with_scenario(launch, fault("pause", "for = 300ms")), "sleep", "0.2")
    assert children(summary, "ended")["trainer:1"] >= 0.3
    assert "trainer:1 resumed" in launch.logs("default")[-1].read_text()


def test_slowness_stops_and_continues_even_a_process_in_another_session(launch):
    text = fault("slow", "factor = 2")
    process = launch.start(*with_scenario(launch, text), *shell(
        "setsid sh -c 'echo $$ >pid$PADDLE_TRAINER_ID; exec sleep 600' & wait"))
    spared, slowed = launch.await_number("pid0"), launch.await_number("pid1")
    for state in (True, False, True):
        wait_until(lambda: is_stopped(slowed) == state)
        assert not is_stopped(spared)
    process.terminate()
    launch.finish(process, 143)


def test_a_late_start(launch):
    summary = launch.summary(*with_scenario(launch, "[node trainer:1]\nstart = 200ms"), "true")
    assert children(summary, "started")["trainer:0"] == 0
    assert children(summary, "started")["trainer:1"] >= 0.2


def test_the_time_limit_turns_a_hang_into_a_report(launch):
    text = "[run]\ntime_limit = 200ms\n" + fault("pause")
    errors = launch(*with_scenario(launch, text), "sleep", "600", status=1).stderr
    assert "the time limit of 200ms has passed" in errors
    assert "trainer:0   running, then stopped" in errors
    assert "trainer:1   paused, then stopped" in errors and "SIGKILL" not in errors


@pytest.mark.parametrize("claim, status", [("137", 0), ("0", 1)])
def test_stated_expectations_give_the_exit_status(launch, claim, status):
    text = fault("crash") + ("[expect]\noutcome = aborted\nfault_to_exit = < 10min\n"
                             f"children.trainer:1.status = {claim}\n")
    summary = launch.summary(*with_scenario(launch, text), "--on_crash=stop", "sleep", "600",
                             status=status)
    assert [result["held"] for result in summary["expectations"]] == [True, True, status == 0]


def test_every_value_of_the_summary_can_be_expected(launch):
    words = [*with_scenario(launch, fault("slow", "factor = 1")), "true"]
    summary = launch.summary(*words)
    paths = [key for key in summary if key not in ("passed", "expectations", "outcome")]
    paths += [f"{key}.0.{field}" for key in ("children", "faults") for field in summary[key][0]]
    launch(*[f"--set=expect.{path}=other" for path in paths], *words, status=1)


def test_a_fault_that_comes_too_late_fails_the_scenario(launch):
    errors = launch(*with_scenario(launch, fault("crash", "at = 1h")), "true", status=1).stderr
    assert "faults.f.fired" in errors


def test_chance_falls_as_in_the_simulation(launch):
    launch.psim.write("s.ini", "[cluster]\ntrainers = 8\n[train]\nmode = allreduce\n" + "".join(
        f"[fault f{i}]\nkind = slow\nfactor = 1\nnode = trainer:*\nprobability = 0.5\n"
        for i in range(4)))
    real = launch.summary("--scenario=s.ini", "--seed=5", "true")
    simulated = launch.psim.summary("s.ini", "--seed=5")
    assert [f["fired"] for f in real["faults"]] == [f["fired"] for f in simulated["faults"]]


def test_a_fault_reaches_its_node_under_mpirun(launch):
    launch.psim.write("s.ini", fault("crash"))
    summary = json.loads(launch("--json", "--scenario=s.ini", "--on_crash=stop", "sleep", "600",
                                ranks=2, status=137).stdout)
    assert children(summary, "state") == {"trainer:0": "running", "trainer:1": "crashed"}
    assert summary["faults"] == [{"name": "f", "fired": 1}]


@pytest.mark.parametrize("text, complaint", [
    (fault("drop"), "s.ini:2: kind: [fault f] cannot be applied to a real process"),
    (fault("leave"), "s.ini:2: kind: "),
    (fault("crash", "at = step 4 before push"), "s.ini:4: at: "),
    (fault("delay", "by = 1s", "messages = push"), "s.ini:5: messages: "),
    (fault("slow", "factor = 0.5"), "s.ini:4: factor: "),
    (fault("crash", node="trainer:2"), "s.ini:3: node: "),
    ("[cluster]\ntrainers = 3", "s.ini:2: trainers: the scenario has 3"),
    ("[expect]\nloss = < 1", "s.ini:2: unknown key 'loss'"),
])
def test_what_cannot_be_done_is_refused_with_its_line(launch, text, complaint):
    assert complaint in launch(*with_scenario(launch, text), "touch", "ran", status=2).stderr
    assert not (launch.folder / "ran").exists()


def test_faults_strike_while_nobody_reads_the_output(launch):
    text = fault("crash", "at = 500ms", node="trainer:0")
    process = launch.start(*with_scenario(launch, text), "--on_crash=stop",
                           *shell(f"seq 200000; touch said$PADDLE_TRAINER_ID; {FOREVER}"))
    wait_until(lambda: any("trainer:0 was killed" in log.read_text()
                           for log in launch.logs("default")))
    has_said_all = (launch.folder / "said0").exists()
    assert launch.finish(process, 137).stdout.endswith("\n200000\n") or not has_said_all
