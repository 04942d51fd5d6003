"""The farm's unit test, on several ranks."""
import subprocess

from conftest import BUILD


def test_the_farm_on_three_ranks(psim):
    done = subprocess.run(["mpirun", "-np", "3", BUILD / "unit_tests", "farm"],
                          env=psim.environment(ranks=3), stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("Run Summary") == 3
