"""`psim launch` on several nodes, all of them on this machine's loopback interface."""
import http.client
import json
import socket

import pytest
from conftest import wait_until
from launching import FOREVER, children, free_port, is_alive, launch_fixture, shell  # noqa: F401

SECOND_FAILS = shell(f"[ $PADDLE_TRAINER_ID = 1 ] || {FOREVER}; echo out of luck; exit 7")


class Master:
    def __init__(self, launch):
        self.launch = launch
        self.port = free_port()

    def join(self, *words, nodes=2, **options):
        return self.launch.start(f"--master=127.0.0.1:{self.port}", f"--nnodes={nodes}", *words,
                                 **options)

    def host(self, *words, **options):
        process = self.join(*words, **options)
        assert "waiting for" in process.stderr.readline()
        return process

    def ask(self, method, path, body=None, headers={}):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(method, path, body, headers)
        answer = connection.getresponse()
        text = answer.read()
        connection.close()
        return json.loads(text) if method == "GET" and answer.status == 200 else answer.status


@pytest.fixture
def master(launch):
    return Master(launch)


def ranks_by_address(launch):
    return sorted((node["PADDLE_CURRENT_ENDPOINT"].split(":")[0], int(node["PADDLE_GLOBAL_RANK"]))
                  for node in launch.environments())


@pytest.mark.parametrize("host_flag, guest_flag, ranks", [
    ("--rank=-1", "--rank=-1", [2, 0, 1]),
    ("--rank=1", "--rank=0", [0, 1, 2]),
    ("--sort_ip=true", "--sort_ip=true", [0, 1, 2]),
])
def test_the_order_of_nodes(launch, master, host_flag, guest_flag, ranks):
    host = master.host(host_flag, "--host=127.0.0.3", "--nproc_per_node=2", "env")
    launch.finish(master.join(guest_flag, "--host=127.0.0.2", "env"))
    launch.finish(host)
    assert ranks_by_address(launch) == list(zip(["127.0.0.2", "127.0.0.3", "127.0.0.3"], ranks))
    assert len({(node["PADDLE_MASTER"], node["PADDLE_TRAINER_ENDPOINTS"])
                for node in launch.environments()}) == 1


def test_without_a_master_the_first_node_prints_the_command_for_the_others(launch):
    first = launch.start("--nnodes=2", "--host=127.0.0.1", "true")
    first.stderr.readline()
    launch(*first.stderr.readline().split()[2:])
    launch.finish(first)


def test_a_failure_stops_every_node(launch, master):
    for process in [master.join("--json", *SECOND_FAILS, nodes=3) for _ in range(3)]:
        summary = json.loads(launch.finish(process, 7).stdout)
        assert (summary["first_failure"], summary["log_tail"]) == ("trainer:1", "out of luck")
        assert children(summary, "status") == {"trainer:0": 143, "trainer:1": 7, "trainer:2": 143}


def test_a_node_of_servers_waits_for_the_trainers_of_another(launch, master):
    servers = master.host("--json", "--trainer_num=0", "--grace=0", *shell(FOREVER))
    launch.finish(master.join("--server_num=0", "sleep", "0.2"))
    summary = json.loads(launch.finish(servers).stdout)
    assert children(summary, "state") == {"server:0": "running", "trainer:0": "finished"}


@pytest.mark.parametrize("victim, complaint", [(0, "has not answered"),
                                               (1, "node 1 has been silent")])
def test_a_killed_launcher_is_missed(launch, master, victim, complaint):
    words = ["--elastic_timeout=2", *shell(f"echo $$ >pid$PADDLE_TRAINER_ID; {FOREVER}")]
    launchers = [master.host(*words), master.join(*words)]
    pids = [launch.await_number(f"pid{rank}") for rank in range(2)]
    launchers.pop(victim).kill()
    assert complaint in launch.finish(launchers[0], 3).stderr
    wait_until(lambda: not any(map(is_alive, pids)))


def test_giving_up_says_who_came_and_lets_the_node_try_again(launch, master):
    host = master.host("--rank=0", "true", nodes=3)
    errors = launch.finish(master.join("--elastic_timeout=1", "--host=127.0.0.2", "true", nodes=3),
                           3).stderr
    assert "2 of the 3 nodes of job 'default' came" in errors
    assert "at 127.0.0.1 (rank 0), " in errors and "at 127.0.0.2" in errors
    for process in [master.join("true", nodes=3), master.join("true", nodes=3), host]:
        launch.finish(process)


@pytest.mark.parametrize("first, second, complaint", [
    ("--rank=1", "--rank=1", "--rank 1 is given to two nodes"),
    ("--run_mode=ps", "--run_mode=collective", "was started for another kind of job"),
])
def test_nodes_that_disagree(launch, master, first, second, complaint):
    for process in [master.join(first, "true"), master.join(second, "true")]:
        assert complaint in launch.finish(process, 2).stderr


def test_a_node_that_cannot_start_tells_the_others(launch, master):
    launch.psim.write("s.ini", "[cluster]\ntrainers = 5\n")
    host = master.host(*shell(FOREVER))
    launch.finish(master.join("--scenario=s.ini", "true"), 2)
    assert "s.ini:2: trainers: the scenario has 5" in launch.finish(host, 2).stderr


def test_the_store_speaks_paddles_protocol_within_bounds(master):
    master.host("true")
    assert master.ask("GET", "/healthy") == {"/healthy": "ok"}
    assert [master.ask("PUT", "/a/1", "one"), master.ask("POST", "/a/2", "")] == [200, 200]
    assert master.ask("GET", "/a") == {"/a/1": "one", "/a/2": ""}
    assert [master.ask("DELETE", "/a/1") for _ in range(2)] == [200, 404]
    assert master.ask("GET", "/a/1") == 404
    assert master.ask("POST", "/binary", b"\xff") == 400
    assert master.ask("POST", "/large", headers={"Content-Length": str(2**20 + 1)}) == 413
    assert master.ask("GET", "/" + "long" * 2100) in (400, 413)
    assert [master.ask("POST", f"/{i}", "x" * 2**20) for i in range(64)] == [200] * 63 + [507]
    # Had it listened on every address, this one would be taken.
    with socket.socket() as other:
        other.bind(("127.0.0.2", master.port))


def test_a_node_that_says_only_what_paddles_launcher_says(launch, master):
    host = master.host("--job_id=a b", "env")
    assert master.ask("POST", "/a%20b/info/paddle/-1", json.dumps({
        "name": "paddle", "rank": -1, "replicas": 2, "dtype": "cpu", "candidate": "127.0.0.2:1",
        "endpoints": "127.0.0.2:2,127.0.0.2:3"})) == 200
    while "completed" not in (line := host.stderr.readline()):
        assert line
    # Its own process has ended, but the store stays for the other node to read.
    offer = json.loads(master.ask("GET", "/a%20b/info")["/a%20b/info/aaaaaa/-1"])
    [node] = launch.environments()
    assert node["PADDLE_TRAINER_ENDPOINTS"] == offer["endpoints"] + ",127.0.0.2:2,127.0.0.2:3"
    assert (node["PADDLE_MASTER"], offer["replicas"]) == (offer["candidate"], 1)


def test_under_mpirun_each_rank_is_a_node(launch):
    summary = launch.summary("--run_mode=ps", "env", ranks=3)
    assert children(summary, "pod") == {f"{role}:{i}": i for role in ("server", "trainer")
                                        for i in range(3)}
    assert len(launch.logs("default")) == 9
    for node in launch.environments():
        assert node["PADDLE_NNODES"] == node["PADDLE_TRAINERS_NUM"] == "3"
        assert "OMPI_COMM_WORLD_RANK" not in node and "PMIX_RANK" not in node


def test_under_mpirun_a_failure_is_told_once(launch):
    assert launch(*SECOND_FAILS, ranks=3, status=7).stderr.count("| out of luck") == 1


def test_under_mpirun_children_get_every_core(launch):
    assert launch("nproc", ranks=2).stdout == launch("nproc").stdout


def test_the_command_for_the_others_leaves_out_what_is_this_nodes_own(launch):
    errors = launch("--host", "127.0.0.1", "--nnodes=2", "--rank=0", "--elastic_timeout=1",
                    "echo", "--rank", "7", status=3).stderr
    assert " --nnodes=2 --elastic_timeout=1 echo --rank 7\n" in errors and "--host" not in errors


@pytest.mark.parametrize("failing, late", [(0, 1), (1, 0), (0, 0)])
@pytest.mark.parametrize("lists", ["--ips=127.0.0.2,127.0.0.3 --start_port=PORT",
                                   "--servers=127.0.0.2:PORT --trainers=127.0.0.2:1,127.0.0.3:2"])
def test_with_lists_a_failure_stops_every_node(launch, lists, failing, late):
    words = ["--json", *lists.replace("PORT", str(free_port())).split(),
             *shell(f'echo 1 >up; [ "$PADDLE_TRAINER_ID" = {failing} ] || {FOREVER}; exit 7')]
    processes = {1 - late: launch.start(f"--host=127.0.0.{3 - late}", *words)}
    launch.await_number("up")
    processes[late] = launch.start(f"--host=127.0.0.{2 + late}", *words)
    for node, process in processes.items():
        done = launch.finish(process, 7)
        assert f"node {node} of 2" in done.stderr
        assert children(json.loads(done.stdout), "status")[f"trainer:{1 - failing}"] == 143


def test_with_lists_a_node_of_servers_stops_when_the_trainers_have(launch):
    lists = [f"--servers=127.0.0.2:{free_port()}", "--trainers=127.0.0.3:1", "--grace=0"]
    servers = launch.start("--host=127.0.0.2", *lists, *shell(f"echo 1 >up; {FOREVER}"))
    launch.await_number("up")
    launch("--host=127.0.0.3", *lists, "sleep", "0.2")
    launch.finish(servers)


def test_a_busy_master_port_is_called_that(launch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        errors = launch(f"--master=127.0.0.1:{other.getsockname()[1]}", "--nnodes=2",
                        "--elastic_timeout=1", "true", status=3).stderr
    assert "is in use by a program that is no launcher" in errors


def test_torchruns_nodes(launch):
    port = str(free_port())
    for process in [launch.start("--nnodes=2", f"--node-rank={rank}", "--nproc-per-node=2",
                                 "--master-addr=127.0.0.1", "--master-port", port, "env")
                    for rank in (1, 0)]:
        launch.finish(process)
    assert sorted((node["RANK"], node["GROUP_RANK"], node["LOCAL_RANK"], node["MASTER_PORT"])
                  for node in launch.environments()) == [
        (str(rank), str(rank // 2), str(rank % 2), port) for rank in range(4)]


def test_under_mpirun_children_get_their_grace_and_no_more(launch):
    process = launch.start("--grace=2500ms", *shell(
        "trap 'sleep 1.5; echo 1 >>saved$RANK' TERM; echo $$ >pid$RANK; "
        "while :; do sleep 0.05; done"), ranks=2)
    pids = [launch.await_number(f"pid{rank}") for rank in range(2)]
    process.terminate()
    wait_until(lambda: not any(map(is_alive, pids)))
    assert [(launch.folder / f"saved{rank}").read_text() for rank in range(2)] == ["1\n"] * 2
