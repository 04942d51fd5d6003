"""PyTorch modules as the models of psim's own trainers."""
import json
import subprocess

import h5py
import numpy as np
import pytest
from conftest import PYTHON, TOP

RESIDUAL = TOP / "scenarios" / "plugins" / "residual.py"

ONE_MACHINE = """
import json, runpy, sys
import numpy as np, torch
sys.path.insert(0, sys.argv[1])
import psim
path, optimizer, rate, hidden = sys.argv[2:]
table = torch.tensor(np.loadtxt("rows.csv", delimiter=",", skiprows=1), dtype=torch.float32)
build = runpy.run_path(path)["residual"]
torch.manual_seed(7)
net = build(psim.ModelConfig(5, 3, eval(hidden)))
descent = getattr(torch.optim, optimizer)(net.parameters(), lr=float(rate))
for _ in range(31):
    descent.zero_grad()
    outputs = net(table[:, :5])
    loss = torch.nn.functional.cross_entropy(outputs, table[:, 5].long())
    loss.backward()
    found = {name: each.flatten().tolist() for name, each in net.named_parameters()}
    descent.step()
print(json.dumps([found, loss.item(), (outputs.argmax(1) == table[:, 5]).float().mean().item()]))
"""

AWKWARD = """
import psim
from torch import nn

@psim.torch_model("awkward", task="two_classes", loss=nn.BCEWithLogitsLoss(),
                  predict=lambda outputs: outputs > 0)
def awkward(config):
    net = nn.Sequential(nn.Linear(config.inputs, 16), nn.LazyLinear(16), nn.BatchNorm1d(16),
                        nn.ReLU(), nn.Dropout(0.2), nn.Linear(16, 1))
    net[0].requires_grad_(False)
    return net
"""


@pytest.mark.parametrize("optimizer, rate, hidden, ranks", [
    ("SGD", 0.2, "8,8", 4), ("Adam", 0.003, "8,", None), ("SGD", 0.05, "4,4,4,4,4,4,4", None)])
def test_sync_mode_equals_one_machine(psim, optimizer, rate, hidden, ranks):
    inputs = np.random.default_rng(1).normal(size=(60, 5))
    np.savetxt(psim.folder / "rows.csv", np.column_stack([inputs, inputs[:, :3].argmax(1)]),
               delimiter=",", header="a,b,c,d,e,y", comments="")
    psim.write("job.ini", f"[run]\nseed = 7\n[cluster]\nservers = 2\n[data]\nfile = rows.csv\n"
               f"[model]\nkind = residual\nhidden = {hidden.strip(',')}\n[train]\nbatch = all\n"
               f"steps = 30\nlearning_rate = {rate}\noptimizer = {optimizer.lower()}\n")
    summary = psim.summary("job.ini", "--plugin", RESIDUAL, "--python", PYTHON, ranks=ranks)
    expected, loss, accuracy = json.loads(subprocess.check_output(
        [PYTHON, "-B", "-c", ONE_MACHINE, TOP / "tools" / "python", RESIDUAL, optimizer, str(rate),
         hidden], cwd=psim.folder))

    assert [summary["loss"], summary["accuracy"]] == pytest.approx([loss, accuracy], abs=1e-5)
    with h5py.File(psim.folder / "job.h5") as record:
        found = {name: rows[-1].ravel() for name, rows in record["snapshots/parameters"].items()}
    joined = {"other_weights": [], "other_biases": []}
    for name, values in expected.items():
        if (variable := name.replace(".", "_")) in found:
            np.testing.assert_allclose(found.pop(variable), values, atol=1e-5, rtol=0)
        else:
            joined["other_biases" if name.endswith("bias") else "other_weights"] += values
    for name, values in joined.items():
        np.testing.assert_allclose(found.pop(name, []), values, atol=1e-5, rtol=0)
    assert not found


def test_a_module_with_state_and_chance_learns_in_every_mode_and_replays(psim):
    psim.write("job.ini", "[data]\nsynthetic = teacher\nrows = 513\n[model]\nkind = awkward\n"
               "[train]\nsteps = 60\nlearning_rate = 0.1\nbatch = 19\n")
    plugin = ["--plugin", psim.write("awkward.py", AWKWARD), "--python", PYTHON]
    psim("sweep", "job.ini", *plugin, "--vary", "train.mode=sync,async,geo,ssp,allreduce",
         "--seeds", 1, "--set", "expect.accuracy=> 0.7")
    alone, spread = (psim.summary("job.ini", *plugin, "--set=train.mode=async", ranks=ranks)
                     for ranks in (None, 2))
    assert {**alone, "host": None} == {**spread, "host": None} and alone["accuracy"] > 0.7
