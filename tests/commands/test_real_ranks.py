"""Ranks that really die, freeze, are signalled, or live on another host."""
import json
import os
import shutil
import signal
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import h5py
import pytest
from conftest import PROGRAM

ENDLESS = """
[run]
clock = wall
rank_timeout = 1500ms
[cluster]
servers = 2
[data]
rows = 300
[train]
steps = 1000000
compute = 2ms
[record]
every = 1
"""

# Each rank leaves its process id in a file, and becomes psim.
NOTE_PID = 'echo $$ > "$0.$OMPI_COMM_WORLD_RANK"; exec "$@"'


def has_snapshots(path):
    with suppress(OSError, KeyError, RuntimeError), h5py.File(path, locking=False) as record:
        return len(record["snapshots/update"]) > 2
    return False


def strike(psim, rank, number):
    """Signals one of three ranks in mid-run. Returns mpirun's result and the record's content."""
    name = psim.folder / f"{number.name}-{rank}"
    scenario = psim.write(f"{name.name}.ini", ENDLESS)
    environment = psim.environment(ranks=3)
    # As a user would have them: mpirun explains itself, and lets the ranks finish.
    del environment["OMPI_MCA_orte_execute_quiet"]
    del environment["OMPI_MCA_odls_base_sigkill_timeout"]
    job = subprocess.Popen(
        ["mpirun", "-np", "3", "sh", "-c", NOTE_PID, name, PROGRAM, scenario, "--json"],
        cwd=psim.folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
        stderr=subprocess.PIPE, text=True)
    try:
        while not has_snapshots(f"{name}.h5"):
            assert job.poll() is None, job.communicate()
            time.sleep(0.05)
        os.kill(int(Path(f"{name}.{rank}").read_text()), number)
        out, errors = job.communicate(timeout=120)
    finally:
        job.terminate()
    with h5py.File(f"{name}.h5") as record:
        summary = json.loads(record.attrs.get("summary", "null"))
        updates = list(record["snapshots/update"])
    assert len(updates) > 2 and updates == sorted(updates)
    return {"status": job.returncode, "out": out, "errors": errors, "summary": summary}


def test_a_lost_or_signalled_rank_ends_the_job_and_leaves_a_record(psim):
    cases = [(1, signal.SIGSTOP), (0, signal.SIGSTOP), (2, signal.SIGKILL), (0, signal.SIGKILL),
             (2, signal.SIGTERM)]
    with ThreadPoolExecutor(len(cases)) as pool:
        frozen, frozen_first, dead, dead_first, asked = pool.map(
            lambda case: strike(psim, *case), cases)

    assert frozen["status"] == frozen_first["status"] == 3
    assert frozen["errors"].count("has died or frozen") == 1
    assert "rank 1 (server:1, trainer:2) has died or frozen" in frozen["errors"]
    assert "rank 0 (server:0, trainer:1) has died or frozen" in frozen_first["errors"]
    assert (frozen["summary"]["passed"], frozen["summary"]["violations"]) == (False, [])
    assert json.JSONDecoder().raw_decode(frozen["out"])[0]["host"]["lost_ranks"] == [1]

    # psim has a second to name the nodes, which a busy machine may not give it.
    assert dead["status"] != 0 and "rank 2" in dead["out"] + dead["errors"]
    assert dead_first["status"] != 0 and "rank 0" in dead_first["out"] + dead_first["errors"]

    assert (asked["status"], asked["summary"]["outcome"]) == (1, "stopped")
    assert asked["summary"]["violations"] == []


# The second host also has another monotonic clock, where the kernel can give it one.
AGENT = """#!/bin/sh
n=${1##*.}; shift
shift_clock=
[ "$n" = 2 ] && unshare --time true 2>/dev/null && shift_clock="--time --monotonic 86400 --fork"
exec ip netns exec PREFIX$n unshare --uts $shift_clock sh -c "hostname host$n; $*"
"""


@pytest.fixture
def on_two_hosts(psim):
    """Runs psim on four ranks in two network namespaces, which only a veth pair joins."""
    prefix = f"psim-{uuid.uuid4().hex[:12]}-"
    spaces = [prefix + "1", prefix + "2"]
    if not (shutil.which("ip") and shutil.which("unshare")):
        pytest.skip("needs ip and unshare")
    steps = [f"ip netns add {space}" for space in spaces]
    steps.append(f"ip link add v0 netns {spaces[0]} type veth peer name v0 netns {spaces[1]}")
    for number, space in enumerate(spaces, 1):
        steps += [f"ip -n {space} addr add 10.77.0.{number}/24 dev v0",
                  f"ip -n {space} link set v0 up", f"ip -n {space} link set lo up",
                  f"ip netns exec {space} unshare --uts true"]
    agent = psim.write("agent", AGENT.replace("PREFIX", prefix))
    agent.chmod(0o755)

    def run(*arguments):
        done = subprocess.run(
            ["ip", "netns", "exec", spaces[0], "mpirun", "--mca", "plm_rsh_agent", agent,
             "--bind-to", "none", "-H", "10.77.0.1:2,10.77.0.2:2", "-np", "4", PROGRAM, *arguments,
             "--json"],
            cwd=psim.folder, env={**psim.environment(ranks=4), "OMPI_MCA_btl": "self,tcp"},
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    try:
        for step in steps:
            done = subprocess.run(step.split(), capture_output=True, text=True)
            if done.returncode != 0:
                pytest.skip(f"needs the right to make network namespaces: {done.stderr.strip()}")
        yield run
    finally:
        for space in spaces:
            subprocess.run(["ip", "netns", "del", space], capture_output=True)


def test_both_clocks_run_over_tcp_between_two_hosts(psim, on_two_hosts):
    path = psim.write("job.ini", "[cluster]\nservers = 2\n[data]\nrows = 200\nfeatures = 300\n"
                      "[model]\nkind = mlp\nhidden = 200\n[train]\nsteps = 5\n"
                      "learning_rate = 0.001\ncompute = exponential(1ms)\n")
    here = psim.summary(path)
    virtual = on_two_hosts(path)
    wall = on_two_hosts(path, "--clock", "wall")
    assert virtual["digest"] == here["digest"]
    assert wall["parameters_digest"] == here["parameters_digest"]
    assert virtual["host"]["mpi_messages"] > 0 < wall["host"]["mpi_messages"]
    assert wall["time"] < 3600
    hosts = [pair["host"] for pair in on_two_hosts("calibrate")["pairs"]]
    assert hosts[0] != hosts[1] == hosts[2] == "host2"


def test_calibrate_prints_a_section_that_a_scenario_takes(psim):
    section = psim("calibrate", ranks=3).stdout
    assert section.count("[network]") == 1
    path = psim.write("job.ini", section + "[model]\nkind = none\nsize = 1MB\n[train]\ncompute = 0")
    unlimited = psim.summary(path, "--set", "network.bandwidth=unlimited")
    assert psim.summary(path)["time"] > unlimited["time"] > 0


def test_calibrate_takes_the_slowest_pair(psim):
    network = psim.summary("calibrate", ranks=3)
    assert [pair["rank"] for pair in network["pairs"]] == [1, 2]
    assert network["latency"] == max(pair["latency"] for pair in network["pairs"]) > 0
    assert network["bandwidth"] == min(pair["bandwidth"] for pair in network["pairs"]) > 0


def test_calibrate_alone_says_what_it_needs(psim):
    assert "mpirun -np 2 psim calibrate" in psim("calibrate", status=2).stderr
