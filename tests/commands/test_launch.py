"""`psim launch` on one node: flags, environment, logs and supervision."""
import os
import signal
import socket
import subprocess
import sys

import pytest
from conftest import wait_until
from launching import FOREVER, children, free_port, is_alive, launch_fixture, shell  # noqa: F401

EIGHT_GPUS = {"CUDA_VISIBLE_DEVICES": "0,1,2,3,4,5,6,7"}
COLLECTIVE = shell(": ${PADDLE_MASTER:?} ${PADDLE_GLOBAL_SIZE:?} ${PADDLE_LOCAL_SIZE:?} "
                   "${PADDLE_GLOBAL_RANK:?} ${PADDLE_LOCAL_RANK:?}")
PS = shell(": ${PADDLE_PSERVERS_IP_PORT_LIST:?} ${PADDLE_TRAINER_ENDPOINTS:?} ${PADDLE_ROLE:?}")


@pytest.mark.parametrize("job, flags, launchers, files", [
    ("test1", "--job_id test1", 1, 9),
    ("test2", "--job_id test2 --devices 0,1,2", 1, 4),
    ("test3", "--job_id test3 --devices 0,1 --master 127.0.0.1:PORT --np 2", 2, 6),
    ("default", "--run_mode ps", 1, 3),
    ("ps2", "--job_id ps2 --server_num=2 --trainer_num=2", 1, 5),
    ("ps3", "--job_id ps3 --master 127.0.0.1:PORT --np 2 --server_num=1 --trainer_num=1", 2, 6),
    ("ps4", "--job_id ps4 --servers 127.0.0.1:8900,127.0.0.1:8901 "
     "--trainers 127.0.0.1:8902,127.0.0.1:8903", 1, 5),
])
def test_paddles_command_lines(launch, job, flags, launchers, files):
    words = flags.replace("PORT", str(free_port())).split()
    program, variables = (COLLECTIVE, EIGHT_GPUS) if job.startswith("test") else (PS, {})
    for process in [launch.start(*words, *program, **variables) for _ in range(launchers)]:
        launch.finish(process)
    assert len(launch.logs(job)) == files


def test_collective_environment(launch):
    launch("--gpus", "7,5", "env", CUDA_VISIBLE_DEVICES="4,5,6,7", http_proxy="p", KEPT="yes")
    found = launch.environments()
    endpoints = found[0]["PADDLE_TRAINER_ENDPOINTS"].split(",")
    assert len({*endpoints, found[0]["PADDLE_MASTER"]}) == 3
    for rank, device in enumerate("31"):
        expected = {
            "FLAGS_selected_gpus": device, "PADDLE_CURRENT_ENDPOINT": endpoints[rank],
            "PADDLE_NNODES": "1", "PADDLE_LOG_DIR": str(launch.folder.resolve() / "log"),
            "KEPT": "yes", "http_proxy": None, "http_proxy_original": "p",
            **{f"PADDLE_{name}": "2" for name in ("GLOBAL_SIZE", "LOCAL_SIZE", "TRAINERS_NUM")},
            **{f"PADDLE_{name}": str(rank)
               for name in ("GLOBAL_RANK", "LOCAL_RANK", "TRAINER_ID", "RANK_IN_NODE")}}
        assert {name: found[rank].get(name) for name in expected} == expected
    assert "KEPT" not in launch.logs("default")[-1].read_text()


def test_heter_environment(launch):
    launch("--server_num=1", "--worker_num=2", "--heter_worker_num=2;1",
           "--heter_devices=gpu;cpu", "--devices=4,6", "env", CUDA_VISIBLE_DEVICES=None)
    first, second, last, server, trainer, _ = launch.environments()

    def endpoints(*nodes):
        return ",".join(f"{node['POD_IP']}:{node['PADDLE_PORT']}" for node in nodes)

    assert server["PADDLE_ALL_HETER_TRAINER_IP_PORT_LIST"] == endpoints(first, second, last)
    assert [(node["TRAINING_ROLE"], node["STAGE_ID"], node["HETER_DEVICE_TYPE"],
             node["CUDA_VISIBLE_DEVICES"], node["PADDLE_PREVIOUS_HETER_TRAINER_IP_PORT_LIST"],
             node["PADDLE_NEXT_HETER_TRAINER_IP_PORT_LIST"])
            for node in (trainer, second, last)] == [
        ("TRAINER", "1", "cpu", "4", "", endpoints(first, second)),
        ("HETER_TRAINER", "2", "gpu", "6", server["PADDLE_TRAINER_ENDPOINTS"], endpoints(last)),
        ("HETER_TRAINER", "3", "cpu", "4", endpoints(first, second), "")]
    assert (last["STAGE_NUM"], last["PADDLE_STAGE_TRAINERS_NUM"]) == ("3", "[2, 2, 1]")


def test_a_node_starts_its_own_entries_of_a_list(launch):
    launch("--host=127.0.0.2", "--servers=127.0.0.2:1,127.0.0.21:2",
           "--trainers=127.0.0.21:3,127.0.0.2:4", "env")
    assert [(node["PADDLE_PORT"], node.get("PADDLE_TRAINER_ID"), node["PADDLE_GLOO_HTTP_ENDPOINT"])
            for node in launch.environments()] == [("1", None, "127.0.0.2:6767"),
                                                   ("4", "1", "127.0.0.2:6767")]


def test_ips_need_no_master(launch):
    launch("--host=127.0.0.3", "--ips=127.0.0.2,127.0.0.3", "--nproc=2", "env")
    assert [(node["PADDLE_GLOBAL_RANK"], node["PADDLE_CURRENT_ENDPOINT"], node["PADDLE_MASTER"],
             node["PADDLE_NNODES"]) for node in launch.environments()] == [
        ("2", "127.0.0.3:6070", "127.0.0.2:6070", "2"),
        ("3", "127.0.0.3:6071", "127.0.0.2:6070", "2")]


def test_the_environment_overrides_a_flag_and_says_so(launch):
    done = launch("--job_id=flag", "true", PADDLE_JOB_ID="twin", PADDLE_NPROC_PER_NODE="3")
    assert "PADDLE_JOB_ID=twin in the environment overrides --job_id flag" in done.stderr
    assert len(launch.logs("twin")) == 4


def test_a_script_runs_under_python_with_its_arguments_untouched(launch):
    launch.psim.write("my script.py", "import sys; print(sys.argv[1:])")
    words = ["--help", "--json", "$HOME; true", "", "a b"]
    assert launch("--python", sys.executable, "my script.py", *words).stdout == f"{words}\n"


def test_no_shell_steps_in_for_a_file_that_is_no_program(launch):
    launch.psim.write("text", "touch ran\n").chmod(0o755)
    assert "Exec format error" in launch("./text", status=126).stderr
    assert not (launch.folder / "ran").exists()


@pytest.mark.parametrize("words, complaint", [
    ("--master etcd://127.0.0.1:1 true", "--master: etcd is not supported"),
    ("--auto_tuner_json t.json true", "--auto_tuner_json is not supported"),
    ("--run_mode ipu true", "--run_mode: ipu is not supported"),
    ("--tee 3 true", "--tee is not supported"),
    ("--standalone --nnodes 2 true", "--standalone: it is for one node"),
    ("--rdzv-backend etcd true", "--rdzv_backend: "),
    ("--sever_num 2 true", "did you mean --server_num?"),
    ("--nnodes", "--nnodes needs a value"),
    ("--nnodes two true", "--nnodes: 'two' is not a whole number"),
    ("--master 127.0.0.1:99999 true", "is not IP:PORT"),
    ("--np 2 --rank 2 true", "ranks 0 to 1"),
    ("--devices 9 true", "'9' is not among the visible devices"),
    ("--nproc_per_node 9 true", "more than the 8 devices"),
    ("--servers 127.0.0.1:1 --trainers 127.0.0.1:1 true", "given to two processes"),
    ("--trainer_num 0 true", "the job has no trainers"),
    ("--seed 2 true", "--seed needs --scenario"),
    ("--job_id x", "no program to start"),
    ("absent.py", "absent.py: cannot be read"),
    ("absent", "absent: is not on the PATH"),
])
def test_refusals(launch, words, complaint):
    assert complaint in launch(*words.split(), status=2, **EIGHT_GPUS).stderr


@pytest.mark.parametrize("job", ["../out", "a/../../out", "a\nb", "x" * 129])
def test_a_job_id_cannot_leave_the_log_folder(launch, job):
    assert "--job_id: it names files" in launch("--job_id", job, "true", status=2).stderr
    assert "PADDLE_JOB_ID: it names" in launch("true", status=2, PADDLE_JOB_ID=job).stderr
    assert not list(launch.folder.iterdir())


@pytest.mark.parametrize("job", ["..", "é %s \"$x\""])
def test_an_odd_job_id_stays_text(launch, job):
    assert launch.summary("--job_id", job, "true")["job_id"] == job
    assert os.listdir(launch.folder) == ["log"]
    assert [name.startswith(job + ".") for name in os.listdir(launch.folder / "log")] == [True] * 2


def test_a_log_folder_that_cannot_be_made(launch):
    launch.psim.write("file", "")
    assert "file/log: cannot be the log" in launch("--log_dir=file/log", "true", status=3).stderr


def test_the_first_failure_gives_the_status_and_the_others_get_term_then_kill(launch):
    script = """case $PADDLE_TRAINER_ID in
        0) trap '' TERM; touch deaf; exec sleep 600;;
        1) exec sleep 600;;
        2) until [ -e deaf ]; do sleep 0.01; done; seq 100; echo out of luck >&2; exit 7;;
        esac"""
    done = launch("--nproc_per_node=3", "--grace=300ms", *shell(script), status=7)
    assert "  | 100\n  | out of luck\n" in done.stderr and "| 50\n" not in done.stderr
    assert "trainer:0 was killed by SIGKILL" in done.stderr
    assert "trainer:1 was killed by SIGTERM" in done.stderr


def test_servers_are_stopped_once_the_trainers_have_finished(launch):
    summary = launch.summary("--trainer_num=2", "--grace=50ms",
                             *shell(f"[ $PADDLE_ROLE = TRAINER ] || {FOREVER}"))
    assert summary["outcome"] == "completed"
    assert children(summary, "state") == {
        "server:0": "running", "trainer:0": "finished", "trainer:1": "finished"}


def test_a_server_that_fails_after_the_trainers_fails_the_job(launch):
    launch("--run_mode=ps", "--grace=1min",
           *shell("[ $PADDLE_ROLE = TRAINER ] || { sleep 0.1; exit 9; }"), status=9)


@pytest.mark.parametrize("flags, status, starts", [
    ("--max_restart=5", 5, 1),
    ("--elastic_level=1 --max_restart=1", 5, 2),
    ("--elastic_level=1", 0, 3),
])
def test_restarts(launch, flags, status, starts):
    summary = launch.summary(*flags.split(), "--nproc_per_node=2", *shell(
        "[ $PADDLE_TRAINER_ID = 1 ] || exit 0; echo >>tries; [ $(wc -l <tries) = 3 ] || exit 5"),
        status=status)
    assert summary["restarts"] == starts - 1
    assert children(summary, "starts") == {"trainer:0": starts, "trainer:1": starts}


@pytest.mark.parametrize("sent, status", [(signal.SIGKILL, -9), (signal.SIGTERM, 143),
                                          (signal.SIGINT, 130), (None, 0)])
def test_no_process_outlives_the_launcher(launch, sent, status):
    process = launch.start(*shell("(setsid sh -c 'echo $$ >daemon; exec sleep 600' &); "
                                  "echo $$ >child; until [ -e end ]; do sleep 0.01; done"))
    pids = [launch.await_number("child"), launch.await_number("daemon")]
    assert all(map(is_alive, pids))
    process.send_signal(sent) if sent else launch.psim.write("end", "")
    launch.finish(process, status)
    wait_until(lambda: not any(map(is_alive, pids)))


def stand_in_driver(launch, status, count):
    source = launch.psim.write("driver/cuda.c", f"""
        int cuInit(unsigned flags) {{ return {status}; }}
        int cuDeviceGetCount(int *count) {{ *count = {count}; return 0; }}""")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", source.with_name("libcuda.so.1"), source],
                   check=True)
    return {"LD_LIBRARY_PATH": f"{source.parent}:{os.environ.get('LD_LIBRARY_PATH', '')}",
            "CUDA_VISIBLE_DEVICES": None}


def devices_of(launch, kind):
    return [(node.get(f"FLAGS_selected_{kind}s"), node.get("PADDLE_DISTRI_BACKEND"))
            for node in launch.environments()]


@pytest.mark.parametrize("status, flags, devices, words", [
    (0, [], [("0", None), ("1", None), ("2", None)], "found 3 gpus"),
    (0, ["--nproc-per-node=gpu"], [("0", None), ("1", None), ("2", None)], "found 3 gpus"),
    (0, ["--nproc_per_node=4"], [(gpu, None) for gpu in "0120"], "found 3 gpus"),
    (0, ["--selected_gpus=2,1"], [("2", None), ("1", None)], ""),
    (100, [], [(None, "gloo")], ""),
    (999, [], [(None, "gloo")], "the GPU driver does not answer"),
])
def test_gpus_are_counted_by_their_driver(launch, status, flags, devices, words):
    assert words in launch(*flags, "env", **stand_in_driver(launch, status, 3)).stderr
    assert devices_of(launch, "gpu") == devices


@pytest.mark.parametrize("visible, devices", [("4,5,6", "012"), (None, "01")])
def test_custom_devices_are_listed_or_counted_by_paddle(launch, visible, devices):
    launch.psim.write("paddle.py", "class device:\n"
                      "    get_available_custom_device = lambda: ['npu:0', 'mlu:0', 'npu:1']\n")
    launch("env", PADDLE_XCCL_BACKEND="npu", NPU_VISIBLE_DEVICES=visible)
    assert devices_of(launch, "npu") == [(device, "xccl") for device in devices]


def test_custom_devices_that_cannot_be_counted_do_not_become_cpus(launch):
    errors = launch("--python=false", "true", PADDLE_XCCL_BACKEND="npu", status=3).stderr
    assert "list them in NPU_VISIBLE_DEVICES" in errors


def test_rpc_mode(launch):
    launch("--run_mode=rpc", "--nproc_per_node=2", "env")
    found = launch.environments()
    assert len({node["PADDLE_MASTER_ENDPOINT"] for node in found}) == 1
    assert len({node["PADDLE_WORKER_ENDPOINT"] for node in found}) == 2


def test_a_list_of_trainers_too_long_for_a_variable_is_left_out(launch):
    hosts = ",".join(f"127.0.{i // 250}.{2 + i % 250}" for i in range(1000))
    launch("--host=127.0.0.2", "--ips", hosts, "--nproc_per_node=8", "env")
    assert [(node["WORLD_SIZE"], "PADDLE_TRAINER_ENDPOINTS" in node)
            for node in launch.environments()] == [("8000", False)] * 8


def test_a_list_that_cannot_be_left_out_is_refused_by_name(launch):
    hosts = ",".join(["127.0.0.2"] + ["127.100.100.100"] * 7000)
    errors = launch("--host=127.0.0.2", "--servers=127.0.0.2:1", "--workers", hosts,
                    "--heter_workers=127.0.0.2:2", "--elastic_timeout=1", "true", status=2).stderr
    assert "too large: PADDLE_PREVIOUS_HETER_TRAINER_IP_PORT_LIST would take" in errors


def test_torchruns_flags_and_variables(launch):
    port = str(free_port())
    launch.psim.write("package/train.py", "import os; os.system('env')")
    launch("--nproc-per-node", "2", "--master-addr=localhost", "--master-port", port,
           "--node-rank=0", "--rdzv-id=j", "--python", sys.executable, "-m", "package.train")
    found = launch.environments()
    assert len(found) == 2
    for rank, node in enumerate(found):
        expected = {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2",
                    "LOCAL_WORLD_SIZE": "2", "GROUP_RANK": "0", "MASTER_ADDR": "localhost",
                    "MASTER_PORT": port, "TORCHELASTIC_RUN_ID": "j", "OMP_NUM_THREADS": "1"}
        assert {name: node.get(name) for name in expected} == expected


def test_torchruns_restarts_are_counted(launch):
    assert launch.summary("--standalone", "--max-restarts=4",
                          *shell("[ $TORCHELASTIC_RESTART_COUNT = 2 ]"))["restarts"] == 2


def test_rank_zeros_port_is_busy(launch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        errors = launch(f"--master-port={other.getsockname()[1]}", "true", status=3).stderr
    assert "another program already listens" in errors


def test_torchruns_flags_leave_paddles_abbreviations_alone(launch):
    launch("--nproc=2", "--mas=127.0.0.1:1", "--sta=7", "--ra=0", "--max=1", "env")
    assert ["OMP_NUM_THREADS" in node for node in launch.environments()] == [False, False]
