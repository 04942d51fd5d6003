"""--trace, --verbose and progress."""
import json
import os
import pty
import re
import subprocess

import pytest
from records import CRASH, ENDLESS


def traced(psim, scenario, *arguments, **options):
    summary = psim.summary(psim.write("a.ini", scenario), "--trace", "t.json", *arguments,
                           **options)
    return summary, json.loads((psim.folder / "t.json").read_text())["traceEvents"]


def having(events, **fields):
    return [event for event in events if fields.items() <= event.items()]


def test_trace_of_a_timeout(psim):
    summary, events = traced(psim, CRASH.replace("dead", 'a "dead" \\ one'))
    threads = {event["args"]["name"]: event["tid"] for event in having(events, name="thread_name")}
    work = having(events, name="computing", tid=threads["trainer:2"])
    assert [(span["args"]["step"], span["dur"]) for span in work] == [
        (step, 10000) for step in range(1, 40)]
    [timeout] = having(events, name="timeout")
    assert timeout["dur"] == 2e6 and timeout["args"] == {"step": 40, "arrived": 2, "expected": 3}
    [crash] = having(events, name="crashed", tid=threads["trainer:2"])
    assert crash["args"]["fault"] == 'a "dead" \\ one'

    starts = {event["id"]: event for event in having(events, ph="s")}
    ends = having(events, ph="f")
    assert len(starts) == len(ends) == summary["messages"]
    for end in ends:
        start = starts.pop(end["id"])
        assert end["ts"] - start["ts"] == pytest.approx(100) and end["name"] == start["name"]
        assert threads["server:0"] in (start["tid"], end["tid"]) and start["tid"] != end["tid"]


def test_tracing_changes_nothing_and_ranks_do_not_change_the_trace(psim):
    scenario = "[train]\nsteps = 400\ncompute = exponential(1ms)\n"
    summary, events = traced(psim, scenario)
    assert len(having(events, ph="f")) == summary["messages"] > 9000
    assert traced(psim, scenario, ranks=3)[1] == events
    assert psim.summary("a.ini")["digest"] == summary["digest"]


def test_a_lost_message_has_no_end_and_its_resend_has(psim):
    _, events = traced(psim, "[train]\nsteps = 2\n[fault f]\nkind = drop\nnode = trainer:0\n"
                             "messages = push\ncount = 1\n")
    starts = {event["id"]: event["ts"] for event in having(events, ph="s")}
    for end in having(events, ph="f"):
        assert end["ts"] - starts.pop(end["id"]) == pytest.approx(100)
    assert list(starts.values()) == [having(events, name="dropped")[0]["ts"]]


@pytest.mark.parametrize("mode", ["sync", "async", "ssp", "allreduce"])
def test_trace_of_some_steps(psim, mode):
    scenario = f"[train]\nmode = {mode}\nsteps = 30\n"
    whole = len(having(traced(psim, scenario)[1], ph="f"))
    _, events = traced(psim, scenario, "--trace-steps", "11..13")
    assert {span["args"]["step"] for span in having(events, name="computing")} == {11, 12, 13}
    assert len(having(events, ph="f")) == pytest.approx(whole / 10, rel=0.15)
    assert len(having(events, ph="s")) == len(having(events, ph="f"))


@pytest.mark.parametrize("arguments, cause", [
    (["--trace-steps", "3"], "needs --trace or --verbose"),
    (["--verbose", "--trace-steps", "9..3"], "runs backwards"),
    (["--verbose", "--trace-steps", "all"], "such as 10..20"),
])
def test_bad_steps(psim, arguments, cause):
    assert cause in psim(psim.write("a.ini", ""), *arguments, status=2).stderr


def test_a_trace_that_cannot_be_written_stops_the_run(psim):
    done = psim(psim.write("a.ini", ENDLESS), "--trace", "/dev/full", status=3)
    assert "/dev/full: cannot write the trace" in done.stderr


def test_verbose_tells_the_story(psim):
    psim.write("a.ini", CRASH)
    lines = psim("a.ini", "--verbose", "--quiet", "--trace-steps", "40").stdout.splitlines()
    assert "    0.421600s  trainer:2   crashes  [fault dead]" in lines
    assert "    0.431600s  trainer:0   sends push to server:0, 56 bytes" in lines
    assert lines[-2:] == ["    2.431900s  server:0    times out at the send_barrier of step 40",
                          "    2.431900s  server:0    aborts the job"]
    done = psim("a.ini", "--verbose", "--json", "--trace-steps", "40")
    assert done.stderr.splitlines() == lines and json.loads(done.stdout)["passed"]


def test_progress_redraws_on_a_terminal_and_stays_plain_in_a_log(psim):
    psim.write("a.ini", "[model]\nkind = none\n[train]\nsteps = 1000000\n[run]\nclock = wall\n")
    screen, terminal = pty.openpty()
    runs = [subprocess.Popen(psim.command("a.ini", "-o", "none"), cwd=psim.folder, stderr=errors,
                             stdout=subprocess.DEVNULL, env={**psim.environment(), "TERM": "xterm"})
            for errors in (terminal, subprocess.PIPE)]
    os.close(terminal)
    try:
        drawn, logged = os.read(screen, 1000), runs[1].stderr.readline()
    finally:
        for run in runs:
            run.terminate()
            run.communicate(timeout=100)
        os.close(screen)
    line = rb"psim: \d+ of 1000000 updates \(0%\), about [\d.]+(min|h) left"
    assert re.match(b"\r" + line + b"\033\\[K", drawn) and re.fullmatch(line + b"\n", logged)
