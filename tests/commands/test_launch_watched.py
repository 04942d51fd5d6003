"""Watched launches: the relay, faults of messages, hangs, and the twin."""
import json
import os
import re
import socket
import sys
from pathlib import Path

import pytest
from conftest import TOP
from launching import children, free_port, launch_fixture  # noqa: F401

STAND_IN = str(Path(__file__).with_name("stand_in_paddle.py"))
PADDLE = ["--python", sys.executable, "--server_num=1", "--trainer_num=2", "--grace=0"]
TABLE = TOP / "scenarios" / "paddle" / "table"

# Rank 0 listens, and each rank then runs its part with `line`.
PAIR = """import os, queue, socket, sys, time
rank, master = int(os.environ["RANK"]), (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
line = socket.create_server(master).accept()[0] if rank == 0 else None
while not line:
    try:
        line = socket.create_connection(master)
    except ConnectionRefusedError:
        time.sleep(0.01)
if rank == 0:
    {}
else:
    {}
"""
ECHO = "while data := line.recv(1 << 16): line.sendall(data)"
PING = ("began = time.monotonic(); line.sendall(b'x'); line.recv(1); "
        "print('took', time.monotonic() - began)")


def pair(launch, first, second, scenario=""):
    launch.psim.write("pair.py", PAIR.format(first, second))
    launch.psim.write("s.ini", scenario)
    return ["--python", sys.executable, "--nproc_per_node=2", "--scenario=s.ini", "pair.py"]


def log_of(summary, node):
    return Path(children(summary, "log")[node]).read_text()


def fault(kind, *lines):
    return "\n".join(["[fault f]", f"kind = {kind}", "node = trainer:1", *lines, ""])


def test_a_job_that_is_not_watched_gets_nothing_added(launch):
    assert "incident" not in launch.summary("env")
    assert not {"PSIM_WATCH", "LD_PRELOAD"} & (set(launch.environments()[0]) - set(os.environ))


def test_watching_keeps_the_jobs_own_sitecustomize_and_leaves_nothing_behind(launch):
    launch.psim.write("own/sitecustomize.py", "print('own')")
    out = launch("--hang_after=1min", sys.executable, "-c",
                 "import os; print(os.environ['PSIM_WATCH'])", PYTHONPATH="own").stdout.split()
    assert out[0] == "own" and not Path(out[1]).exists()


@pytest.mark.parametrize("scenario, second, least", [
    ("[network]\nlatency = 100ms", PING, 0.2),
    (fault("delay", "by = 200ms"), PING, 0.2),
    ("[network]\nbandwidth = 1MB/s",
     PING.replace("b'x'", "bytes(200000)").replace("recv(1)", "recv(200000, socket.MSG_WAITALL)"),
     0.2),
], ids=["latency", "delay", "bandwidth"])
def test_the_network_acts_on_any_traffic(launch, scenario, second, least):
    summary = launch.summary(*pair(launch, ECHO, second, scenario))
    assert float(log_of(summary, "trainer:1").split()[1]) >= least


def test_a_partition_holds_bytes_until_it_ends(launch):
    summary = launch.summary("--set=expect.faults.f.fired=>= 0",
                             *pair(launch, ECHO, PING, fault("partition", "for = 700ms")))
    assert children(summary, "ended")["trainer:1"] >= 0.7


@pytest.mark.parametrize("start", ["b'PRPC'", "b'PRPC' + bytes([0, 0, 0, 9, 0, 0, 0, 4])",
                                   "b'PRPC' + bytes([63, 0, 0, 0, 0, 0, 0, 0])", "b''"])
def test_garbage_passes_whole_over_a_half_closed_connection(launch, start):
    launch.psim.write("job.py", f"""import os, random, socket, time
address = os.environ["PADDLE_PSERVERS_IP_PORT_LIST"].split(":")
address, sent = (address[0], int(address[1])), {start} + random.Random(1).randbytes(20_000_000)
if os.environ["TRAINING_ROLE"] == "PSERVER":
    line = socket.create_server(address).accept()[0]
    line.sendall(line.makefile("rb").read()[::-1])
else:
    while (line := socket.socket()).connect_ex(address):
        time.sleep(0.01)
    assert line.getpeername() != address
    line.sendall(sent)
    line.shutdown(socket.SHUT_WR)
    assert line.makefile("rb").read() == sent[::-1]
""")
    launch("--python", sys.executable, "--run_mode=ps", "--hang_after=1min", "job.py")


def test_the_relay_serves_only_the_job_and_leaves_its_other_connections_alone(launch):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        port = outside.getsockname()[1]
        process = launch.start(*pair(launch, ECHO, (
            f"assert socket.create_connection(('127.0.0.1', {port})).getpeername()[1] == {port}; "
            "print(line.getpeername()[1], file=open('relay', 'w'), flush=True)\n"
            f"    while not os.path.exists('go'): time.sleep(0.01)\n    {PING}"),
            "[network]\nlatency = 1ms"))
        relay = launch.await_number("relay")
    silent = [socket.create_connection(("127.0.0.1", relay)) for _ in range(70)]
    with socket.create_connection(("127.0.0.1", relay), timeout=60) as stranger:
        stranger.sendall(b"a" * 32)
        assert stranger.recv(1) == b""
    # Had it listened on every address, this one would be taken.
    with socket.socket() as other:
        other.bind(("127.0.0.2", relay))
    launch.psim.write("go", "")
    launch.finish(process)
    for each in silent:
        each.close()


def test_a_hang_of_any_program_is_put_down_to_the_one_that_waits_for_nobody(launch):
    summary = launch.summary("--hang_after=300ms", "-o", "run.h5",
                             *pair(launch, "time.sleep(600)", PING), status=1)
    launch.psim("report", "run.h5")
    assert (summary["outcome"], summary["culprits"]) == ("hung", ["trainer:0"])
    assert summary["diagnosis"][-1]["source"] == "pair.py:10"
    assert children(summary, "process") == {"trainer:0": "sleeping", "trainer:1": "waiting"}


def test_processes_that_stand_alike_are_shown_once(launch):
    errors = launch("--hang_after=300ms", "--set=run.time_limit=2s", *pair(
        launch, "pass", "pass\ntime.sleep(600)"), status=1).stderr
    assert re.search(r"process +trainer:0, trainer:1 sleeping\n +pair.py:13 in <module>\n", errors)


def test_a_job_that_only_takes_its_time_has_not_hung(launch):
    launch("--hang_after=100ms", *pair(launch, "time.sleep(0.5)", "time.sleep(0.5)"))


@pytest.mark.parametrize("row", [
    "barrier-request-dropped", "barrier-reply-dropped", "push-repeated", "barrier-reply-repeated",
    "reset-request", "reset-push-reply", "reset-barrier-reply", "reset-for-2s"])
def test_one_file_gives_one_verdict_simulated_and_launched(launch, row):
    predicted = launch.psim.summary(TABLE / f"{row}.ini")
    has_waited = predicted["time"] > 3600
    real = launch.summary(*PADDLE, "--scenario", TABLE / f"{row}.ini",
                          "--hang_after=1s" if has_waited else "--hang_after=1min",
                          *(["--set=expect.outcome=hung"] if has_waited else []), STAND_IN, "8")
    assert real["gradients"]["applied"] == predicted["gradients"]["applied"]
    if real["outcome"] == "completed":
        assert log_of(real, "server:0").count("push from") == real["gradients"]["applied"]
    else:
        assert real["culprits"] == predicted["culprits"]


def test_a_lost_wake_up_is_called_that_in_the_summary_and_the_report(launch):
    done = launch(*PADDLE, "--hang_after=1s", "-o", "run.h5", STAND_IN, "8", "forgetful", status=1)
    words = "the send barrier of step 3 opened, but trainer:0 was never told: a lost wake-up"
    assert words in done.stderr
    assert re.search(r"process +trainer:0 waiting\n.*stand_in_paddle.py:", done.stderr)
    launch.psim("report", "run.h5", "-o", "run.html")
    assert words in (launch.folder / "run.html").read_text()


@pytest.mark.parametrize("moment, pushes", [("step 3", 2), ("step 3 before push", 2),
                                            ("step 3 before send_barrier", 3)])
def test_a_crash_comes_at_its_step_or_message(launch, moment, pushes):
    launch.psim.write("s.ini", fault("crash", f"at = {moment}"))
    summary = launch.summary(*PADDLE, "--scenario=s.ini", "--hang_after=1s", STAND_IN, "8",
                             status=1)
    assert log_of(summary, "server:0").count("push from 1") == pushes
    assert (summary["culprits"], summary["missing"], summary["updates"]) == \
        (["trainer:1"], ["trainer:1"], 2)
    assert summary["diagnosis"][-1]["fault"] == "f"


def test_a_pause_that_ends_is_still_named(launch):
    launch.psim.write("s.ini", fault("pause", "at = step 3", "for = 1s"))
    summary = launch.summary(*PADDLE, "--scenario=s.ini", STAND_IN, "4")
    assert (summary["outcome"], summary["culprits"]) == ("completed", ["trainer:1"])


def test_several_nodes_come_to_one_diagnosis(launch):
    launch.psim.write("s.ini", fault("drop", "at = step 3", "messages = send_barrier"))
    common = ["--json", "--python", sys.executable, f"--master=127.0.0.1:{free_port()}",
              "--nnodes=2", "--trainer_num=1", "--scenario=s.ini", "--hang_after=2s"]
    for process in [launch.start(*common, f"--rank={rank}", f"--server_num={1 - rank}", STAND_IN,
                                 "8") for rank in range(2)]:
        summary = json.loads(launch.finish(process, 1).stdout)
        assert (summary["outcome"], summary["culprits"], summary["gradients"]["applied"]) == \
            ("hung", ["trainer:1"], 4)


def test_under_mpirun_a_connection_between_nodes_is_relayed(launch):
    words = pair(launch, ECHO, PING, "[network]\nlatency = 100ms")
    words.remove("--nproc_per_node=2")
    assert float(log_of(launch.summary(*words, ranks=2), "trainer:1").split()[1]) >= 0.2


def test_the_twin_has_the_jobs_shape_faults_and_pace(launch):
    launch.psim.write("s.ini", fault("pause", "at = step 4", "for = 300ms"))
    launch(*PADDLE, "--scenario=s.ini", "--save=twin.ini", STAND_IN, "12")
    text = (launch.folder / "twin.ini").read_text()
    twin = launch.psim.summary("twin.ini")
    assert (twin["cluster"]["trainers"], twin["updates"], twin["faults"][0]["fired"]) == (2, 12, 1)
    assert "size = 400B" in text
    unharmed = launch.psim.summary("twin.ini", "--set=train.steps=2000", "--set=fault f.for=1ns")
    measured = float(re.search(r"steps took ([\d.]+)ms", text)[1]) / 1000
    assert unharmed["step_time"]["mean"] == pytest.approx(measured, rel=0.02)


@pytest.mark.parametrize("words, complaint", [
    (["--hang_after=soon"], "--hang_after: "),
    (["--hang_after=0"], "it must be more than 0"),
    (["--save=s.ini", "--scenario=s.ini"], "is the scenario"),
    (["--save=notes.txt"], "is not a scenario"),
    (["-o", "notes.txt"], "notes.txt"),
    (["--save=none/twin.ini"], "cannot be written"),
])
def test_refusals_come_before_the_job(launch, words, complaint):
    launch.psim.write("s.ini", "[run]\nseed = 2\n")
    launch.psim.write("notes.txt", "mine\n")
    assert complaint in launch(*words, "touch", "ran", status=2).stderr
    assert not (launch.folder / "ran").exists()
    assert (launch.folder / "notes.txt").read_text() == "mine\n"
