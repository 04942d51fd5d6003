"""What the tests of the commands share: the built program, mpirun and the public data."""
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PSIM_BUILD", TOP / "build"))
PROGRAM = BUILD / "psim"

ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    # Not probing for fast networks halves the start-up.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_orte_execute_quiet": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


class Psim:
    """Runs psim in a scratch folder: alone, or under mpirun if `ranks` is given."""

    def __init__(self, folder, sessions):
        self.folder = folder
        self.sessions = sessions

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def command(self, *arguments, ranks=None):
        launcher = ["mpirun", "-np", str(ranks)] if ranks else []
        return launcher + [str(PROGRAM), *map(str, arguments)]

    def environment(self, ranks=None):
        if not ranks:
            return {**os.environ, **ENVIRONMENT}
        # An mpirun that ends removes a folder that one starting beside it may be about to use.
        session = tempfile.mkdtemp(dir=self.sessions)
        return {**os.environ, **ENVIRONMENT,
                "OMPI_MCA_orte_tmpdir_base": session, "PRTE_MCA_prte_tmpdir_base": session,
                # Open MPI leaks; psim's own leaks are looked for in the runs without it.
                "ASAN_OPTIONS": "detect_leaks=0"}

    def __call__(self, *arguments, ranks=None, status=0, **options):
        options = {"cwd": self.folder, "env": self.environment(ranks), "timeout": 120, **options}
        done = subprocess.run(self.command(*arguments, ranks=ranks), capture_output=True,
                              text=True, stdin=subprocess.DEVNULL, **options)
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def summary(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture
def psim(tmp_path):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as sessions:
        yield Psim(tmp_path, sessions)


@pytest.fixture
def public_data():
    """The folder of public tables and traces, which the project does not ship."""
    folder = Path(os.environ.get("PSIM_DATA", TOP.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets; set PSIM_DATA to their folder")
    return folder
