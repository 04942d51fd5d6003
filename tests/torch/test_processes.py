"""Clocks, seeds, devices, records and the ranks' processes."""
import json
import os
import shutil
import subprocess
import time

import h5py
import pytest
from conftest import BUILD, PYTHON, SCRIPTS, TOP, trainers, wait_until


def test_clocks_are_simulated_and_generators_seeded(psim, script):
    def run():
        script("habits.py clocks", size=2)
        return [json.loads((psim.folder / f"{rank}.json").read_text()) for rank in range(2)]

    found = run()
    for rank in found:
        assert [rank["waited"], rank["dated"]] == pytest.approx([600, 600], abs=0.01)
        assert 100 <= rank["spun"] < 101
    assert not set(found[0]["draws"]) & set(found[1]["draws"])
    assert run() == found


def test_a_script_for_gpus_is_spawned_on_the_cpu(psim, script):
    found = script("for_gpus.py", size=3)
    assert found["updates"] == 3 and "CPU" in found["warnings"][0]
    assert "took 3 3 3\n" in (psim.folder / "log" / "trainer.0.log").read_text()
    assert "took" not in (psim.folder / "log" / "trainer.1.log").read_text()


def test_ranks_may_be_started_as_processes(psim, script):
    script("by_process.py", size=2)
    assert (psim.folder / "log" / "trainer.0.log").read_text() == "sum 3\nstatuses 0 0\n"
    found = script("by_process.py", size=3, status=1)
    assert "--set cluster.trainers=2" in found["diagnosis"][-1]["detail"]


def test_spawned_ranks_get_one_parents_arguments(script):
    assert script("parents.py shares", size=2)["warnings"] == []


def test_a_parent_that_raises_fails_unless_it_lacks_a_queue(script):
    [violation] = script("parents.py raises", size=2, status=1)["violations"]
    assert violation["invariant"] == "parent_failed" and "never-written" in violation["message"]
    given, raised = script("parents.py queue", size=2)["warnings"]
    assert "Queue" in given and "Empty" in raised


def test_replicas_are_compared_again_after_a_join(script):
    assert script("habits.py uneven_epochs", size=3)["violations"] == []
    found = script("habits.py uneven_epochs nudged", size=3, status=1)
    assert (found["incident"]["kind"], found["culprits"]) == ("drift", trainers(1))


def test_batch_norm_is_synchronized_on_the_cpu(script):
    assert script("habits.py batch_norm", size=2)["outcome"] == "completed"


def test_a_hang_is_not_shown_in_a_call_that_is_about_to_end(script):
    found = script("habits.py leaves_between_calls", size=3, status=1)
    assert (found["incident"]["call"]["operation"], found["culprits"]) == ("barrier", trainers(1))


def test_what_a_script_leaves_for_its_exit_is_done(psim, script):
    script("habits.py farewells", size=2)
    assert (psim.folder / "1.logged").read_text() == "held back\n"
    assert (psim.folder / "1.exited").exists() and (psim.folder / "1.finalized").exists()


def test_attention_that_is_sharded_for_gpus_has_the_gradients_of_the_whole(script):
    assert script("habits.py attention", size=2)["outcome"] == "completed"


@pytest.mark.parametrize("habit, ranks", [("large", None), ("many", None), ("many", 2)])
def test_large_tensors_cross_whole(script, habit, ranks):
    repeats = ["fault f.kind=duplicate", "fault f.node=trainer:1"] * (habit == "many")
    assert script(f"habits.py {habit}", *repeats, size=2, ranks=ranks)["outcome"] == "completed"


def test_a_rank_that_dies_is_named(script):
    found = script("habits.py segfault", size=2, status=1)
    assert found["culprits"] == trainers(1) and "signal 6" in found["diagnosis"][-1]["detail"]


def test_the_digest_is_the_same_on_any_number_of_ranks(script):
    noise = ["network.latency=uniform(50us, 200us)", "network.bandwidth=1MB/s",
             "train.compute=normal(10ms, 3ms)", "fault f.kind=nan", "fault f.node=trainer:1",
             "fault f.at=step 4"]
    alone, *spread = (script("guards.py nan", *noise, ranks=ranks, status=1)
                      for ranks in (None, 2, 4))
    assert alone["incident"]["parted_at"]
    for found in spread:
        assert found["host"]["mpi_messages"] > 0
        assert {**found, "host": None} == {**alone, "host": None}


def test_records_hold_the_parameters(psim, script):
    script("guards.py agreed", before=["-o", "a.h5"])
    script("guards.py agreed", "fault f.kind=nan", "fault f.node=trainer:1", "fault f.at=step 5",
           before=["-o", "b.h5"])
    with h5py.File(psim.folder / "a.h5") as record:
        assert list(record["snapshots/update"]) == list(range(13))
        assert record["snapshots/parameters/weight"].shape == (13, 1, 4)
    psim("diff", "a.h5", "a.h5")
    assert "update 5" in psim("diff", "a.h5", "b.h5", status=1).stdout
    psim("report", "b.h5", "-o", "b.html")


@pytest.mark.parametrize("is_killed", [False, True])
def test_no_process_outlives_a_copy_of_psim(psim, is_killed):
    program = shutil.copy(BUILD / "psim", psim.folder)
    pids = psim.write("pids", "")
    with subprocess.Popen([program, "--python", PYTHON, "--", SCRIPTS / "habits.py", "helpers",
                           *["stay"] * is_killed], cwd=psim.folder) as process:
        while process.poll() is None and pids.read_text().count("\n") < 3:
            time.sleep(0.05)
        if is_killed:
            process.kill()
    assert process.returncode == (-9 if is_killed else 0) and len(pids.read_text().split()) == 9

    def is_gone(pid):
        try:
            return ") Z" in open(f"/proc/{pid}/stat").read()
        except OSError:
            return True

    wait_until(lambda: all(map(is_gone, pids.read_text().split())))


def test_the_manual_prints_what_it_shows(psim):
    """As tests/commands/test_manual.py does for the other pages."""
    page = TOP / "docs" / "scripts.md"
    (psim.folder / "train.py").write_text((TOP / "scenarios" / "scripts" / "train.py").read_text())
    path = f"{BUILD}:{os.path.dirname(PYTHON)}:{os.environ['PATH']}"
    blocks = page.read_text().split("```")
    for i, block in enumerate(blocks):
        if not block.startswith("console\n"):
            continue
        commands = [text for text in block.splitlines() if text.startswith("$ ")]
        blocks[i] = "console\n" + "".join(
            f"{command}\n" + subprocess.run(command[2:], shell=True, cwd=psim.folder, text=True,
                                            env={**os.environ, "PATH": path},
                                            stdout=subprocess.PIPE).stdout for command in commands)
    if os.environ.get("PSIM_REWRITE"):
        page.write_text("```".join(blocks))
    assert "```".join(blocks) == page.read_text()
    shown = (TOP / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    assert set(shown.splitlines()) <= set(page.read_text().splitlines())
