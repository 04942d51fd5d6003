"""No command's output takes the place of a file of another kind."""
import signal
import subprocess
from xml.etree import ElementTree

import pytest

COMMANDS = {
    "report": ["report", "job.h5", "-o"],
    "trace": ["job.ini", "--trace"],
    "save": ["explore", "job.ini", "--set", "barrier.kind=paddle_monitor", "--save"],
    "junit": ["test", "job.ini", "--junit"],
    "record": ["job.ini", "-o"],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_replaces_only_its_own_kind(psim, command):
    psim(psim.write("job.ini", "[train]\nsteps = 3"))
    for name, text in ("rows.csv", "1,2\n"), ("pom.xml", "<project/>"):
        path = psim.write(name, text)
        psim(*COMMANDS[command], name, status=2)
        assert path.read_text() == text
    for _ in range(2):
        psim(*COMMANDS[command], "out", status=int(command == "save"))


def test_a_signal_leaves_the_junit_results_so_far(psim):
    psim.write("a.ini", "")
    psim.write("b.ini", "[train]\nsteps = 1e9")
    with subprocess.Popen(psim.command("test", "a.ini", "b.ini", "--junit", "out.xml"),
                          cwd=psim.folder, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("passed")
        process.send_signal(signal.SIGTERM)
        process.communicate(timeout=60)
    assert process.returncode == 1
    assert ElementTree.parse(psim.folder / "out.xml").find(".//testcase").get("name") == "a.ini"
