"""Closed descriptors, foreign launchers, and runs at the edge of what psim simulates."""
import subprocess

import pytest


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
