"""Unedited jobs give the parameters that they give on real Gloo."""
import json
import subprocess

import pytest
from conftest import HERE, PYTHON, SCRIPTS


@pytest.mark.parametrize("command, size", [
    ("parallel.py", 2), ("parallel.py", 4),
    ("frameworks.py accelerate", 2), ("frameworks.py accelerate", 4),
    ("frameworks.py lightning", 2), ("frameworks.py lightning", 4)])
def test_results_equal_gloos(psim, script, command, size):
    name, *arguments = command.split()
    for folder in ("real", "simulated"):
        (psim.folder / folder).mkdir()
    subprocess.run([PYTHON, HERE / "real_gloo.py", str(size), SCRIPTS / name, "real", *arguments],
                   cwd=psim.folder, check=True, timeout=900)
    summary = script(" ".join([name, "simulated", *arguments]), size=size)
    assert summary["updates"] > 0 and summary["culprits"] == []
    for rank in range(size):
        real, simulated = (json.loads((psim.folder / folder / f"{rank}.json").read_text())
                           for folder in ("real", "simulated"))
        assert real.keys() == simulated.keys()
        # A sum of two has one order, and Gloo's sum of four has another than psim's.
        for job, values in real.items():
            assert values
            assert simulated[job] == (values if size == 2 else pytest.approx(values, abs=1e-6)), job
