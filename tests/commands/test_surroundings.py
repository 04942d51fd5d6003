"""Closed descriptors, foreign launchers, and runs at the edge of what psim simulates."""
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from conftest import TOP, wait_until


@pytest.mark.parametrize("closed, status", [("2>&-", 0), ("<&- 2>&-", 0), (">&- 2>&-", 3)])
def test_text_for_a_closed_descriptor_stays_out_of_the_record(psim, closed, status):
    psim(psim.write("job.ini", "[train]\nsteps = 20"), "-o", "plain.h5")
    command = psim.command("job.ini", "--verbose")
    done = subprocess.run(["sh", "-c", f'"$@" {closed}', "sh", *command],
                          cwd=psim.folder, capture_output=True)
    assert done.returncode == status
    assert b"send_barrier" not in (psim.folder / "job.h5").read_bytes()
    psim("diff", "plain.h5", "job.h5")


def test_the_launcher_of_another_mpi_is_refused(psim):
    done = psim("--version", env={**psim.environment(), "PMI_RANK": "0", "PMI_SIZE": "4"}, status=3)
    assert "another MPI" in done.stderr


def test_srun_without_mpi_is_warned_of_once(psim):
    said = [psim("--version", env={**psim.environment(), "SLURM_STEP_NUM_TASKS": "2",
                                   "SLURM_PROCID": task}).stderr for task in "01"]
    assert "--mpi=pmix" in said[0] and not said[1]


def test_a_run_of_100_years_says_so(psim):
    text = "[model]\nkind = none\n[train]\nmode = async\ncompute = 1000d\n"
    summary = psim.summary(psim.write("job.ini", text), "-o", "none", status=None)
    assert summary["outcome"] == "stopped" and "100 years" in summary["warnings"][0]


def test_messages_do_not_grow_with_the_heters(psim):
    psim.write("job.ini", "[cluster]\ntrainers = 200\n[model]\nkind = none\n[train]\nsteps = 1")
    one, many = (psim.summary("job.ini", "-o", "none", "--set", f"cluster.heters={heters}")
                 ["messages"] for heters in (1, 100))
    assert many - one <= 2 * 100


def test_a_restart_of_all_servers_is_linear_in_them(psim):
    psim.write("job.ini", "[model]\nkind = none\n[train]\nsteps = 5\n[fault all]\nkind = crash\n"
               "node = server:*\nat = step 4\nrestart_after = 1s\n")
    few, many = (psim.summary("job.ini", "-o", "none", "--set", f"cluster.servers={servers}")
                 for servers in (30, 300))
    assert many["rollbacks"] == 1 and many["messages"] < 11 * few["messages"]


def test_a_count_over_its_limit_blames_no_other_key(psim):
    done = psim(psim.write("job.ini", "[cluster]\nservers = 10001\n"), status=2)
    assert len(done.stderr.splitlines()) == 1
    assert "`cluster.servers` | 10,000 |" in psim("help", "limits", "--format", "markdown").stdout


def plugin_that(psim, statement):
    """The options for a barrier that runs `statement` at the first arrival."""
    source = (TOP / "scenarios" / "plugins" / "roll_call.c").read_text()
    body = source.index("{", source.index("static void arrive(")) + 1
    psim.write("plugin.c", "#include <stdio.h>\n#include <stdlib.h>\n" + source[:body] +
               statement + source[body:])
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{TOP}/src/include", "-o", "plugin.so",
                    "plugin.c"], cwd=psim.folder, check=True)
    psim.write("job.ini", "[barrier]\nkind = roll_call\n")
    return "--plugin", psim.folder / "plugin.so"


@pytest.mark.parametrize("words", [["run"], ["test", "--junit", "out.xml"]])
def test_a_plugin_that_crashes_leaves_word_of_it(psim, words):
    done = psim(*words, "job.ini", *plugin_that(psim, "abort();"), status=-signal.SIGABRT)
    assert "# psim crashed" in done.stderr and "kind = roll_call" in done.stderr
    if "--junit" in words:
        assert ElementTree.parse(psim.folder / "out.xml").find(".//error") is not None


def test_a_plugin_that_loops_yields_to_a_signal_and_to_a_time_limit(psim):
    plugin = plugin_that(psim, 'fclose(fopen("looping", "w")); for (;;) continue;')
    options = {"cwd": psim.folder, "stderr": subprocess.PIPE, "text": True}
    signalled = subprocess.Popen(psim.command("job.ini", *plugin), **options)
    wait_until((psim.folder / "looping").exists)
    signalled.terminate()
    limited = subprocess.Popen(psim.command("explore", "job.ini", "--for=1s", *plugin), **options)
    try:
        for process in signalled, limited:
            assert "a plugin has not returned" in process.communicate(timeout=60)[1]
            assert process.returncode == 3
    finally:
        signalled.kill()
        limited.kill()
