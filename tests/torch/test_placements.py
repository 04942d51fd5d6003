"""`explore --exhaustive` on scripts."""
import json

from conftest import PYTHON, SCRIPTS

ONE_BARRIER = "import torch.distributed as dist\ndist.init_process_group('gloo')\ndist.barrier()\n"


def test_it_finds_the_hang_behind_a_guard(script):
    found = script("guards.py oom", "explore.faults=nan,error", size=2, status=1,
                   before=["explore", "--exhaustive", 1, "--save", "found.ini"])["failure"]
    assert [fault["kind"] for fault in found["summary"]["faults"]] == ["error"]
    again = script("guards.py oom", size=2, before=["found.ini"], status=1)
    assert again["digest"] == found["summary"]["digest"]


def test_it_clears_a_sound_script(psim):
    psim.write("sound.py", ONE_BARRIER)
    words = ["--set", "cluster.trainers=2", "--json", "--python", PYTHON, "--", "sound.py"]
    sent = psim("-o", "none", *words).stdout
    found = psim("explore", "--exhaustive", 1, "--set", "explore.faults=drop,crash", *words).stdout
    sent, found = json.loads(sent)["messages"], json.loads(found)
    assert (found["ended_by"], found["exhausted"]["astray"]) == ("exhausted", 0)
    assert found["faults"]["drop"] == sent < found["faults"]["crash"]


def test_a_script_that_does_not_repeat_is_refused(psim):
    done = psim("explore", "--exhaustive", 1, "--set", "cluster.trainers=2", "--python", PYTHON,
                "--", SCRIPTS / "habits.py", "unrepeatable", status=2)
    assert done.stderr.startswith("--exhaustive: ") and not done.stdout
