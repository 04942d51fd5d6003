"""Real PaddlePaddle under `psim launch`. tests/paddle/run sets it up."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PSIM = Path(os.environ["PSIM_BUILD"]) / "psim"
PYTHON = os.environ["PADDLE_PYTHON"]
FIT, JOB = HERE / "fit_a_line.py", HERE / "job.ini"
COUNTING, TABLE = HERE / "counting.py", HERE.parents[1] / "scenarios" / "paddle" / "table"
LAUNCH = [PSIM, "launch", "--python", PYTHON]


def run(folder, *command, status=0, **variables):
    folder.mkdir(exist_ok=True)
    done = subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"], **variables},
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900)
    assert done.returncode == status or (status is None and done.returncode < 2), \
        done.stdout + done.stderr
    return done.stdout


def launch(folder, *words):
    """Paddle's lost wake-up can strike any sync job on a busy machine, so that gets another go."""
    for _ in range(3):
        summary = json.loads(run(folder, *LAUNCH, "--json", "--grace=1s", *words, status=None))
        if not any("a lost wake-up" in each["message"] for each in summary["violations"][:1]):
            break
    return summary


def trainer_logs(summary):
    return [Path(child["log"]).read_text() for child in summary["children"]
            if child["node"].startswith("trainer")]


def step_times(log):
    return [float(time) for time in re.findall(r"^step \d+ loss \S+ at (\S+)", log, re.M)]


@pytest.mark.parametrize("flags", ["--server_num 1 --trainer_num 2", "--nproc_per_node 2"])
def test_two_trainers_fit_one_line(tmp_path, flags):
    logs = trainer_logs(launch(tmp_path, "--hang_after=1min", *flags.split(), FIT, "60"))
    assert [float(re.search(r"step 60 loss (\S+)", log)[1]) < 1e-3 for log in logs] == [True] * 2
    assert len({re.search(r"weights (\w+)", log)[1] for log in logs}) == 1


# `import paddle` sets the first two, in Paddle's launcher and in its children alike.
ONLY_PADDLES = {"CUSTOM_DEVICE_ROOT", "OMP_NUM_THREADS", "PADDLE_BACKUP_ENV_PATH"}
# Later versions of the launcher, or its other modes, set these.
ONLY_OURS = {"PADDLE_AUTO_CLUSTER", "PADDLE_LOG_DIR", "PADDLE_NNODES", "PADDLE_ROLE", "POD_NAME"}
TORCHRUNS = re.compile(r"MASTER_|TORCHELASTIC_|ROLE_|(GROUP_|LOCAL_)?(RANK|WORLD_SIZE)$")
RANDOM = {"POD_NAME", "PADDLE_GLOO_FS_PATH"}


def environments(folder, launcher, flags):
    """In the order of roles and ranks, with the ports that were free numbered as they come."""
    devices = {"CUDA_VISIBLE_DEVICES": "0,1,2,3"} if "--devices" in flags else {}
    run(folder, *launcher, *flags.split(), folder.parent / "dump.py", **devices)
    found = [json.loads(path.read_text().replace(str(folder), "."))
             for path in folder.glob("*.env")]

    def place(child):
        servers = child.get("PADDLE_PSERVERS_IP_PORT_LIST", "")
        return (child.get("TRAINING_ROLE"), child.get("PADDLE_TRAINER_ID"),
                servers.find(f":{child.get('PADDLE_PORT')}"))

    ports = {}

    def number(port):
        return f"port{ports.setdefault(port[0], len(ports))}"

    return [{name: "" if name in RANDOM else re.sub(r"\b\d{5}\b", number, value)
             for name, value in sorted(child.items())
             if name not in ONLY_PADDLES and not TORCHRUNS.match(name)}
            for child in sorted(found, key=place)]


@pytest.mark.parametrize("flags, count", [
    ("--nproc_per_node 2", 2),
    ("--devices 0,1,2", 3),
    ("--server_num 2 --trainer_num 2", 4),
    ("--servers 127.0.0.1:8900,127.0.0.1:8901 --trainers 127.0.0.1:8902,127.0.0.1:8903", 4),
    ("--server_num 1 --worker_num 2 --heter_worker_num 1 --heter_devices cpu", 4),
])
def test_children_get_what_paddles_launcher_gives_them(tmp_path, flags, count):
    # Paddle's older launcher kills the others as soon as the trainers have ended.
    (tmp_path / "dump.py").write_text(
        "import json, os, time\njson.dump(dict(os.environ), open(f'{os.getpid()}.env', 'w'))\n"
        "time.sleep(3)\n")
    theirs = environments(tmp_path / "paddle", [PYTHON, "-m", "paddle.distributed.launch"], flags)
    ours = environments(tmp_path / "psim", LAUNCH, flags)
    assert len(ours) == len(theirs) == count
    for own, their in zip(ours, theirs):
        assert {name: own[name] for name in own if name in their or name not in ONLY_OURS} == their


def simulate(folder, *words):
    return json.loads(run(folder, PSIM, "--json", "-o", "none", *words, status=None))


def last_weights(summary):
    found = re.findall(r"weights (\S+) (\S+)", trainer_logs(summary)[0])
    return [float(each) for each in found[-1]]


SLOW = pytest.mark.skipif("PSIM_SLOW" not in os.environ, reason="takes 500 s; set PSIM_SLOW")


# With the weights that trainer 0 last saw, which tell from outside psim what Paddle applied. Each
# update adds the mean of its pushes: a half to each weight if all is well.
@pytest.mark.parametrize("row, job, weights", [
    ("delay", "sync 8 0 0", [4, 4]),
    ("black-hole", "sync 8 0 0", [4, 4]),
    ("barrier-request-dropped", "sync 8 0 0", [1.5, 1.5]),
    ("barrier-reply-dropped", "sync 8 0 0", [1.5, 1.5]),
    pytest.param("push-dropped", "sync 8 0 0", [4.5, 3.5], marks=SLOW),
    pytest.param("pull-reply-dropped", "sync 8 0 0", [4, 4], marks=SLOW),
    pytest.param("async-trainer-cut-off", "async 40 0.02 0.02", None, marks=SLOW),
    ("push-repeated", "sync 8 0 0", [3.5 + 1 / 3, 3.5 + 2 / 3]),
    ("barrier-reply-repeated", "sync 8 0 0", [4, 4]),
    ("barrier-request-repeated", "sync 8 0.05 0", [4, 4]),
    ("barrier-request-repeated-late", "sync 8 0 0.05", None),
    ("reset-request", "sync 8 0 0", [4, 4]),
    ("reset-push-reply", "sync 8 0 0", [3.5 + 1 / 3, 3.5 + 2 / 3]),
    ("reset-barrier-reply", "sync 8 0 0", [6, 5]),
    ("reset-for-2s", "sync 8 0 0", [1.5, 1.5]),
])
def test_a_row_of_the_table_of_faults(tmp_path, row, job, weights):
    predicted = simulate(tmp_path, TABLE / f"{row}.ini")
    has_hung = predicted["time"] > 3600
    # Start-up is part of the watch, and one process may take seconds longer over it than another.
    real = launch(tmp_path, "--scenario", TABLE / f"{row}.ini",
                  f"--hang_after={'10s' if has_hung else '10min'}", COUNTING, *job.split())
    assert real["outcome"] == ("hung" if has_hung else predicted["outcome"])
    assert real["faults"][0]["fired"] > 0
    assert weights is None or last_weights(real) == pytest.approx(weights, abs=1e-4)
    assert real["culprits"] == predicted["culprits"]
    if job.startswith("sync"):
        assert real["gradients"]["applied"] == predicted["gradients"]["applied"]
    else:
        assert (last_weights(real)[1], real["updates"]) == (0, predicted["updates"])


def test_what_explore_saves_breaks_real_paddle_in_the_same_way(tmp_path):
    (tmp_path / "s.ini").write_text("[cluster]\nruntime = paddle2\n[model]\nkind = none\n"
                                    "[train]\nsteps = 8\n")
    for seed in range(1, 100):
        failure = json.loads(run(tmp_path, PSIM, "explore", "s.ini", "--json", "--save=found.ini",
                                 f"--seed={seed}", status=1))["failure"]
        if failure["name"] == "early_open" and "kind = reset" in failure["text"]:
            break
    predicted = failure["summary"]
    steps = re.findall(r"^steps = (\d+)", failure["text"], re.M)[-1]
    real = launch(tmp_path, "--scenario=found.ini", "--hang_after=10s", COUNTING, "sync", steps,
                  *["0"] * predicted["cluster"]["trainers"])
    assert real["violations"][0]["invariant"] == "early_open"
    assert real["outcome"] == ("hung" if predicted["time"] > 3600 else predicted["outcome"])
    assert real["culprits"] == predicted["culprits"]


@pytest.mark.parametrize("trouble, outcome", [("kind=pause for=3s", "completed"),
                                              ("kind=crash", "hung")])
def test_a_trainer_that_stops_is_named_as_in_the_simulation(tmp_path, trouble, outcome):
    keys = [f"--set=fault trouble.{key}" for key in trouble.split()]
    predicted = simulate(tmp_path, JOB, *keys)
    real = launch(tmp_path, "--scenario", JOB, "--hang_after=10s", *keys, FIT, "30")
    assert (real["outcome"], real["updates"]) == (outcome, predicted["updates"])
    assert real["culprits"] == predicted["culprits"] == ["trainer:1"]


def test_the_twin_has_the_jobs_pace_with_and_without_latency(tmp_path):
    """Prints the two errors, which depend on the machine's load."""
    (tmp_path / "far.ini").write_text("[network]\nlatency = 5ms\n")
    job = ["--server_num=1", "--trainer_num=2", "--hang_after=1min", FIT, "60", "0.02"]
    for flag, latency in [("--save=twin.ini", []),
                          ("--scenario=far.ini", ["--set=network.latency=5ms"])]:
        times = step_times(trainer_logs(launch(tmp_path, flag, *job))[0])
        real = (times[-1] - times[0]) / (len(times) - 1)
        twin = simulate(tmp_path, "twin.ini", *latency)
        print(f"{flag}: real {real:.4f} s, twin {twin['step_time']['mean']:.4f} s")
        assert twin["updates"] == len(times) == 60
