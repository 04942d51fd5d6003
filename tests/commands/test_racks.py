"""Racks: who stands where, what their uplinks cost, and what is said when one is lost."""
import pytest

JOB = """
[cluster]
trainers = 8
servers = 4
[model]
kind = none
size = 100MB
[train]
steps = 10
[network]
bandwidth = 10Gbit/s
racks = 4
"""


@pytest.mark.parametrize("more, nodes, expected", [
    ("", "rack:1", "server:1 trainer:2 trainer:3"),
    ("", "Rack: 2-3, trainer:0", "server:2 server:3 trainer:0 trainer:4 trainer:5 trainer:6 "
                                 "trainer:7"),
    ("[node trainer:2]\nrack = 0\n[node server:3]\nrack = 1\n", "rack:1",
     "server:1 server:3 trainer:3")])
def test_a_rack_is_a_block_of_each_role(psim, more, nodes, expected):
    psim.write("job.ini", JOB + more + f"[fault power]\nkind = crash\nnode = {nodes}\nat = 1ms\n")
    events = psim("job.ini", "--verbose", "-o", "none", status=1).stdout.splitlines()
    assert [line.split()[1] for line in events if "crashes" in line] == expected.split()


@pytest.mark.parametrize("more, complaint", [
    ("[fault f]\nkind = crash\nnode = rack:4\n", "job.ini:15: node: rack:4 does not exist"),
    ("[node trainer:1]\nrack = 4\n", "job.ini:14: rack: they count from 0"),
    ("[node rack:1]\nrack = 2\n", "job.ini:14: name the nodes to move"),
    ("[node *]\nrack = 0\n[node rack:1]\nstart = 1s\n", "job.ini:15: no node stands in rack:1"),
    ("uplink = 1Gbit/s\noversubscription = 2\n", "job.ini:14: 'uplink' and 'oversubscription'")])
def test_mistakes_are_named(psim, more, complaint):
    psim.write("job.ini", JOB + more)
    assert complaint in psim("check", "job.ini", status=2).stderr


def test_oversubscription_divides_the_racks_total(psim):
    psim.write("job.ini", JOB + "oversubscription = 6\n")
    divided = psim.summary("job.ini")
    assert divided["time"] == psim.summary("job.ini", "--set", "network.uplink=5Gbit/s")["time"]
    assert divided["time"] > psim.summary("job.ini", "--set", "network.uplink=6Gbit/s")["time"]


@pytest.mark.parametrize("limit", ["uplink = 2Gbit/s", "oversubscription = 15"])
def test_why_tells_the_uplinks_from_the_nodes_links(psim, limit):
    psim.write("job.ini", JOB + limit)
    saves = {cost["what"]: cost["saves"] for cost in psim.summary("why", "job.ini")["costs"]}
    flat = psim.summary("job.ini", "--set", "network.uplink=1000Tbit/s")["time"]
    assert saves["uplink"] == pytest.approx(psim.summary("job.ini")["time"] - flat, rel=1e-4)
    assert saves["bandwidth"] > saves["uplink"]


@pytest.mark.parametrize("mode", ["sync", "allreduce"])
def test_a_timeout_names_the_busy_uplink(psim, mode):
    psim.write("job.ini", JOB.replace("servers = 4", "") + "uplink = 100Mbit/s\n"
               f"[train]\nmode = {mode}\n[barrier]\ntimeout = 500ms\n")
    assert psim.summary("job.ini", status=1)["diagnosis"][-1]["busy_link"].startswith("rack:")
    assert "'s uplink, which is busy" in psim("job.ini", status=1).stdout


def test_a_rack_that_is_cut_off_still_reaches_itself(psim):
    psim.write("job.ini", JOB + "[barrier]\ntimeout = 5s\n"
               "[fault switch]\nkind = partition\nnode = rack:1\nat = step 1\n")
    done = psim("job.ini", "--verbose", status=1)
    heard = [line.replace(",", "").split() for line in done.stdout.splitlines()
             if "receives push " in line]
    in_rack = {"server:1", "trainer:2", "trainer:3"}
    assert all((words[1] in in_rack) == (words[5] in in_rack) for words in heard)
    assert any(words[1] in in_rack for words in heard)
    assert "on the uplink of rack:1" in done.stdout


def test_uplinks_keep_messages_in_order_and_the_result_on_any_ranks(psim):
    psim.write("job.ini", JOB.replace("kind = none", "kind = mlp") + "oversubscription = 4\n"
               "latency = exponential(1ms)\n[data]\nrows = 200\n[rpc]\ndeadline = 2s\n"
               "[fault blip]\nkind = partition\nnode = rack:2\nat = 1s\nfor = 100ms\n"
               "[fault stop]\nkind = pause\nnode = server:0\nat = 500ms\nfor = 300ms\n"
               "[expect]\nsame_parameters_as = fault_free\n")
    alone = psim.summary("job.ini")
    assert psim.summary("job.ini", ranks=3)["digest"] == alone["digest"]
    assert alone["parameters_digest"] == \
        psim.summary("job.ini", "--set", "network.oversubscription=0.1")["parameters_digest"]


@pytest.mark.parametrize("operation, seconds", [
    ("all_reduce", 2 * 3 / 4 * 0.8),  # One hop of the ring enters each rack.
    ("all_to_all", 2 * 2 / 4 * 0.8)])  # Two ranks each get two parts of four from the other rack.
def test_a_collective_waits_for_the_uplink(psim, operation, seconds):
    psim.write("calls.csv", "ranks,operation,group,bytes\n0-3,group,world,\n"
               f"0-3,{operation},world,100000000\n")
    psim.write("job.ini", "[cluster]\ntrainers = 4\n[collective]\ncalls = calls.csv\n"
               "[network]\nlatency = 1us\nracks = 2\nuplink = 1Gbit/s\n")
    assert psim.summary("job.ini")["time"] == pytest.approx(seconds, rel=1e-3)


@pytest.mark.parametrize("mode", ["sync", "allreduce"])
@pytest.mark.parametrize("nodes", ["trainer:4, trainer:5", "trainer:2, trainer:5"])
def test_all_who_died_are_culprits(psim, mode, nodes):
    psim.write("job.ini", f"[cluster]\ntrainers = 8\n[model]\nkind = none\n[train]\nmode = {mode}\n"
                          f"[barrier]\ntimeout = 1s\n[fault f]\nkind = crash\nnode = {nodes}\n"
                          "at = 55ms\n")
    assert psim.summary("job.ini", status=1)["culprits"] == nodes.split(", ")
