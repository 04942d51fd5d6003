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
LAUNCH = [PSIM, "launch", "--python", PYTHON]


def run(folder, *command, status=0, **variables):
    folder.mkdir(exist_ok=True)
    done = subprocess.run(command, cwd=folder, env={"PATH": os.environ["PATH"], **variables},
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def trainer_logs(summary):
    return [Path(child["log"]).read_text() for child in summary["children"]
            if child["node"].startswith("trainer")]


def step_times(log):
    return [float(time) for time in re.findall(r"^step \d+ loss \S+ at (\S+)", log, re.M)]


@pytest.mark.parametrize("flags", ["--server_num 1 --trainer_num 2", "--nproc_per_node 2"])
def test_two_trainers_fit_one_line(tmp_path, flags):
    logs = trainer_logs(json.loads(run(tmp_path, *LAUNCH, "--json", *flags.split(), FIT, "60")))
    assert [float(re.search(r"step 60 loss (\S+)", log)[1]) < 1e-3 for log in logs] == [True] * 2
    assert len({re.search(r"weights (\w+)", log)[1] for log in logs}) == 1


# `import paddle` sets the first two, in Paddle's launcher and in its children alike.
ONLY_PADDLES = {"CUSTOM_DEVICE_ROOT", "OMP_NUM_THREADS", "PADDLE_BACKUP_ENV_PATH"}
# Later versions of the launcher, or its other modes, set these.
ONLY_OURS = {"PADDLE_AUTO_CLUSTER", "PADDLE_LOG_DIR", "PADDLE_NNODES", "PADDLE_ROLE", "POD_NAME"}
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
             for name, value in sorted(child.items()) if name not in ONLY_PADDLES}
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


def test_a_pause_holds_up_the_other_trainer_as_in_the_simulation(tmp_path):
    pause = ["--json", "--set", "fault trouble.kind=pause", "--set", "fault trouble.for=5s"]
    predicted = json.loads(run(tmp_path, PSIM, JOB, *pause))
    real = json.loads(run(tmp_path, *LAUNCH, "--scenario", JOB, *pause, FIT, "200"))
    times = step_times(trainer_logs(real)[0])
    longest = max(b - a for a, b in zip(times, times[1:]))
    print(f"the longest step: {longest:.2f} s, predicted {predicted['step_time']['max']:.2f} s")
    assert (real["outcome"], len(times)) == (predicted["outcome"], predicted["updates"])
    assert longest > 4


def test_a_crash_leaves_the_other_trainer_waiting_as_in_the_simulation(tmp_path):
    limit = ["--json", "--set", "run.time_limit=45s", "--set", "expect.outcome=stopped"]
    assert json.loads(run(tmp_path, PSIM, JOB, *limit))["updates"] < 200
    real = json.loads(run(tmp_path, *LAUNCH, "--scenario", JOB, *limit, FIT, "200"))
    assert [child["state"] for child in real["children"]] == ["running", "running", "crashed"]
    survivor, victim = (len(step_times(log)) for log in trainer_logs(real))
    assert 0 < victim <= survivor + 1 and survivor <= victim + 1
