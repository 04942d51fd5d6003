"""Moments such as `before push 3`."""
import re

import pytest

JOB = "[cluster]\ntrainers = 2\n[model]\nkind = none\n[train]\nsteps = 3\n"


def fault(name, node, at, rest):
    return f"[fault {name}]\nnode = {node}\nat = {at}\n{rest}\n"


def story(psim, text, pattern):
    psim.write("job.ini", JOB + text)
    return re.findall(pattern, psim("job.ini", "--verbose", "-o", "none", status=None).stdout)


def test_a_server_crashes_between_two_replies(psim):
    crash = fault("a", "server:0", "before send_barrier.reply 4", "kind = crash")
    assert story(psim, crash, r"sends send_barrier.reply to trainer:(\d)") == ["0", "1", "0"]


def test_resends_count(psim):
    drop = "kind = drop\nmessages = push\ncount = 1"
    drops = fault("a", "trainer:1", "before push 2", drop) + \
        fault("b", "trainer:1", "before push 3", drop)
    assert story(psim, drops, r"(\d+)\.\d+s +trainer:1 +sends push")[:4] == ["0", "0", "60", "120"]


def test_a_message_that_a_pause_holds_keeps_its_number(psim):
    pause = "kind = pause\nfor = 10s"
    pauses = "".join(fault(name, "trainer:0", at, pause) for name, at in
                     [("a", "before push 1"), ("b", "before push 1"), ("c", "after push 2")])
    assert story(psim, pauses, r"(\d+)\.\d+s +trainer:0 +sends push") == ["20", "20", "30"]


@pytest.mark.parametrize("at, words", [("before push", "as in 'before push 3'"),
                                       ("after push 0", "messages count from 1"),
                                       ("before psuh 1", "push")])
def test_mistakes_are_refused(psim, at, words):
    psim.write("job.ini", JOB + fault("a", "trainer:0", at, "kind = crash"))
    assert words in psim("job.ini", status=2).stderr


def test_a_launch_refuses_them(psim):
    psim.write("job.ini", JOB + fault("a", "trainer:0", "before push 1", "kind = crash"))
    assert "numbers no messages" in psim("launch", "--scenario", "job.ini", "true", status=2).stderr
