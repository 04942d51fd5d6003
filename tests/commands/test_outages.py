"""Faults that hit their nodes together, and outages replayed from a history."""
import collections
import json
import re

import pytest

JOB = ("[cluster]\ntrainers = {}\n[model]\nkind = none\n[train]\nmode = async\nsteps = {}\n"
       "compute = 1s\n[fault f]\nkind = {}\nnode = {}\n")
BURSTS = JOB.format(30, 300, "crash", "trainer:0-9, trainer:20-29") + (
    "at = 10s\nevery = 3s + exponential(20s)\nrestart_after = 2s\n")


def happenings(psim, text, word):
    """(time, trainer) of each line of --verbose that has the word."""
    lines = psim(psim.write("s.ini", text), "-o", "none", "--verbose").stdout.splitlines()
    found = [re.match(r"\s*([\d.]+)s?\s+trainer:(\d+)", line) for line in lines if word in line]
    return [(float(match[1]), int(match[2])) for match in found if match]


def bursts(psim, keys):
    by_time = collections.defaultdict(set)
    for time, trainer in happenings(psim, BURSTS + keys, "crash"):
        by_time[time].add(trainer)
    return by_time


def test_together_every_start_hits_all_the_nodes(psim):
    assert {len(hit) for hit in bursts(psim, "").values()} == {1, 20}
    hits = list(bursts(psim, "together = yes").values())
    assert len(hits) > 5 and all(hit == {*range(10), *range(20, 30)} for hit in hits)


@pytest.mark.parametrize("pick, count", [("4", 4), ("15%", 3), ("1 %", 1)])
def test_each_start_picks_so_many_afresh(psim, pick, count):
    hits = bursts(psim, f"pick = {pick}")
    assert {len(hit) for hit in hits.values()} == {count}
    assert len(set().union(*hits.values())) > 2 * count
    assert list(hits)[:5] == list(bursts(psim, "together = yes"))[:5]


def test_count_limits_the_bursts(psim):
    assert [len(hit) for hit in bursts(psim, "pick = 4\ncount = 3").values()] == [4, 4, 4]


def event(node, time, kind):
    return {"node_id": node, "event_time": time, "event_type": f"fault_{kind}"}


HISTORIES = {
    "table": ("node,start,end\nz,10,12\na,5,7.5\nz,20,23\nz,21,25\n", "unit = s"),
    "units in names": ("Host;Start (ms);end_ms\nz;20000;25000\na;5000;7500\nz;10000;12000\n", ""),
    "no header": ("z 5 6\na 2.5 3.75\nz 10 12.5\n", "unit = 2s"),
    "dates": ("node,start,end\nz,2024-05-01 00:00:05,2024-05-01 00:00:07\n"
              "a,2024-05-01 00:00:00,2024-05-01 00:00:02.5\n"
              "z,2024-05-01T00:00:15Z,2024-05-01T00:00:20Z\n", "at = 5s"),
    "events": (json.dumps([event("z", 10, "start"), event("a", 5, "start"), event("a", 7.5, "end"),
                           event("z", 12, "end"), event("z", 20, "start"), event("z", 21, "start"),
                           event("z", 23, "end"), event("z", 25, "end")], indent=1), "unit = s"),
    "objects": (json.dumps([{"node": 9, "start": 10, "end": 12},
                            {"node": 1, "start": 5, "end": 7.5},
                            {"node": 9, "start": "20s", "end": 25}]), "unit = seconds"),
}


@pytest.mark.parametrize("name", HISTORIES)
def test_a_history_is_replayed_on_nodes_in_order_of_appearance(psim, name):
    psim.write("history", HISTORIES[name][0])
    text = JOB.format(4, 30, "pause", "trainer:1-3") + "history = history\n" + HISTORIES[name][1]
    assert happenings(psim, text, "pauses") == [(5, 2), (10, 1), (20, 1)]
    assert happenings(psim, text, "resumes") == [(7.5, 2), (12, 1), (25, 1)]


def test_a_crash_restarts_when_its_outage_ends_or_never(psim):
    psim.write("history", "node,start,end\na,5,7.5\nb,3,\nc,1,2\n")
    text = JOB.format(3, 10, "crash", "trainer:1-2") + "history = history\nunit = s"
    assert happenings(psim, text, "crash") == [(3, 2), (5, 1)]
    assert [start for start in happenings(psim, text, "starts") if start[0] > 0] == [(7.5, 1)]
    assert "3 machines and the fault 2 nodes" in psim("s.ini", "-o", "none").stderr


def test_bursts_and_histories_are_the_same_on_any_number_of_ranks(psim):
    psim.write("history", HISTORIES["table"][0])
    psim.write("s.ini", BURSTS + "pick = 15%\n[fault g]\nkind = partition\nnode = trainer:11-12\n"
                                 "history = history\nunit = s")
    alone, spread = (psim.summary("s.ini", "-o", "none", ranks=ranks) for ranks in (None, 3))
    assert alone["digest"] == spread["digest"] and alone["faults"][1]["fired"] > 0


def test_a_year_of_real_faults_is_replayed(psim, public_data):
    path = public_data / "fault_trace.json"
    machines, faults, expected = {}, collections.Counter(), []
    for item in sorted(json.loads(path.read_text()),
                       key=lambda item: (item["event_time"], item["event_type"] == "fault_end")):
        machine = item["node_id"]
        if item["event_type"] == "fault_start" and faults[machine] == 0:
            expected.append((item["event_time"], machine))
        faults[machine] += 1 if item["event_type"] == "fault_start" else -1
    for item in json.loads(path.read_text()):
        machines.setdefault(item["node_id"], len(machines))
    text = JOB.format(231, 36, "crash", "trainer:*").replace("1s", "10s")
    found = happenings(psim, text + f"history = {path}\nunit = 1s", "crash")
    assert sorted(found) == sorted((time, machines[machine]) for time, machine in expected)


@pytest.mark.parametrize("history, keys, message", [
    ("", "pick = 4", "pick: it must be from 1 to the fault's 3 nodes"),
    ("", "pick = 0%", "a share is more than 0%"),
    ("", "unit = d", "unit: it is for the times in a 'history'"),
    ("node,start,end\na,1,2\n", "history = h",
     "h:2: column 2 (start): the unit of the times is unknown"),
    ("node,start,end\na,3,2\n", "history = h\nunit = s",
     "h:2: column 3 (end): the outage ends before"),
    ("node,start,stop\na,1,2\n", "history = h\nunit = s", "has no column 'end'"),
    ("node,start,end\na,1,2\n", "history = h\nevery = 1s", "every: the 'history' says when"),
    ('[{"node": "a", "time": 1, "type": "odd"}]', "history = h\nunit = s",
     "event 1: its event_type"),
    ("[]", "history = h", "the history has no outage")])
def test_a_faulty_fault_is_refused(psim, history, keys, message):
    psim.write("h", history)
    path = psim.write("s.ini", JOB.format(3, 5, "crash", "trainer:*") + keys)
    assert message in psim(path, status=2).stderr


def test_the_node_that_a_history_slows_longest_is_named(psim):
    psim.write("h.csv", "node,start,end\na,10,12\nb,20,\n")
    psim.write("s.ini", JOB.format(4, 100, "slow", "trainer:*").replace("async", "sync") +
               "factor = 3\nhistory = h.csv\nunit = s\n")
    summary = psim.summary("s.ini")
    assert summary["bottleneck"]["node"] == summary["diagnosis"][-1]["node"] == "trainer:1"
    assert "never fired" in psim.summary("s.ini", "--set", "fault f.unit=d")["warnings"][0]
