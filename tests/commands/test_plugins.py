import subprocess

import h5py
import numpy as np
import pytest
from conftest import TOP

EXAMPLES = TOP / "scenarios" / "plugins"


def build(psim, name, source):
    subprocess.run(["cc", "-std=c11", "-Wall", "-Werror", "-shared", "-fPIC",
                    f"-I{TOP}/src/include", psim.write(f"{name}.c", source), "-o", f"{name}.so"],
                   cwd=psim.folder, check=True)
    return f"--plugin={name}.so"


def example(name):
    return (EXAMPLES / f"{name}.c").read_text()


def test_the_example_barrier_meets_the_incidents_that_need_no_other_policy(psim):
    plugin = build(psim, "roll_call", example("roll_call"))
    paths = [path for path in sorted((TOP / "scenarios" / "incidents").glob("*.ini"))
             if not any(key in path.read_text() for key in ("evict", "quorum", "async"))]
    done = psim("test", *paths, plugin, "--set", "barrier.kind=roll_call")
    assert len(paths) > 10 and f"{len(paths)} passed, 0 failed" in done.stdout


def test_the_example_model_descends_as_numpy_does(psim):
    table = np.random.default_rng(1).normal(size=(60, 4)) * [1, 1, 1, 3]
    np.savetxt(psim.folder / "rows.csv", table, delimiter=",", header="a,b,c,y", comments="")
    psim.write("job.ini", "[data]\nfile = rows.csv\n[model]\nkind = huber\n"
               "[train]\nbatch = all\nsteps = 30\nlearning_rate = 0.3\n")
    psim("job.ini", build(psim, "huber", example("huber")), ranks=4)

    x = np.column_stack([table[:, :3], np.ones(60)])
    expected = np.zeros(4)
    for _ in range(30):
        expected -= 0.3 * x.T @ np.clip(x @ expected - table[:, 3], -1, 1) / 60
    with h5py.File(psim.folder / "job.h5") as record:
        found = [record[f"snapshots/parameters/{name}"][-1].ravel() for name in ("weight", "bias")]
    np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-5)


def test_a_scenario_alone_loads_no_code(psim):
    build(psim, "huber", example("huber"))
    for kind in ("huber", "./huber.so"):
        psim.write("job.ini", f"[model]\nkind = {kind}\n")
        assert "job.ini:2: " in psim("job.ini", status=2).stderr


@pytest.mark.parametrize("old, new, message", [
    ("= PSIM_PLUGIN_VERSION", "= 99", "version 99"),
    ("psim_plugin psim_plugin =", "psim_plugin other =", "does not define `psim_plugin`"),
    ('"huber"', '"linear"', "that name is taken"),
    ("PSIM_REGRESSION", "77", "a valid `task`"),
    ('"bias"', '"weight"', "two variables with the same name"),
    ('"bias"', '"../bias"', "letters, digits and underscores"),
    ("return 2;", "return 33;", "between 1 and 32 variables"),
    (".rows = 1,", ".rows = 0,", "no elements"),
])
def test_a_plugin_that_describes_itself_wrongly_is_refused(psim, old, new, message):
    psim.write("job.ini", "[model]\nkind = huber\n")
    plugin = build(psim, "wrong", example("huber").replace(old, new))
    assert message in psim("job.ini", plugin, status=2).stderr


def test_a_file_that_is_no_shared_object_is_refused(psim):
    psim.write("job.ini", "")
    assert "job.ini: cannot be loaded" in psim("job.ini", "--plugin", "job.ini", status=2).stderr
