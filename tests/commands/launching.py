"""What the tests of `psim launch` share. Children are shell one-liners, which start in no time."""
import contextlib
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from conftest import wait_until

FOREVER = "exec sleep 600"
INHERITED = re.compile(
    r"PADDLE_|POD_|FLAGS_|\w+_VISIBLE_DEVICES|PORT_RANGE|DISTRIBUTED_|https?_proxy|OMP_NUM")


def shell(script):
    return ["sh", "-c", script]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def children(summary, field):
    return {child["node"]: child[field] for child in summary["children"]}


class Launcher:
    def __init__(self, psim):
        self.psim = psim
        self.folder = psim.folder
        self.started = []

    def start(self, *words, ranks=None, **variables):
        inherited = {name: value for name, value in self.psim.environment(ranks).items()
                     if not INHERITED.match(name)}
        # The machine's own GPUs are hidden, unless a test unsets this with None.
        environment = {**inherited, "CUDA_VISIBLE_DEVICES": "", **variables}
        self.started.append(subprocess.Popen(
            self.psim.command("launch", *words, ranks=ranks), cwd=self.folder, text=True,
            env={name: value for name, value in environment.items() if value is not None},
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        return self.started[-1]

    @staticmethod
    def finish(process, status=0):
        out, errors = process.communicate(timeout=120)
        assert process.returncode == status, out + errors
        return subprocess.CompletedProcess(process.args, status, out, errors)

    def __call__(self, *words, status=0, **options):
        return self.finish(self.start(*words, **options), status)

    def summary(self, *words, **options):
        return json.loads(self("--json", *words, **options).stdout)

    def logs(self, job):
        return sorted((self.folder / "log").glob(f"{job}.*"))

    def await_number(self, name):
        """Waits for a child to write a number and a line end to the file."""
        path = self.folder / name
        wait_until(lambda: path.exists() and path.read_text().endswith("\n"))
        return int(path.read_text())

    def environments(self):
        """Of children that ran `env`, by pod and log tag."""
        paths = [path for path in self.logs("*") if path.name.count(".") > 2]
        return [dict(line.split("=", 1) for line in path.read_text().splitlines() if "=" in line)
                for path in paths]


@pytest.fixture(name="launch")
def launch_fixture(psim):
    launcher = Launcher(psim)
    yield launcher
    for process in launcher.started:
        process.kill()
        with contextlib.suppress(ValueError):
            process.communicate()
