"""What a record holds."""
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import TOP
from records import CRASH, CTR, ROLLBACK, SHORT, read_whole, sparse_table, stored_summary

VERSION_1 = TOP / "tests" / "commands" / "version-1.h5"


def test_record_of_a_timeout(psim):
    psim.write("jobs/crash.ini", CRASH)
    summary = psim.summary("jobs/crash.ini", "--set", "barrier.timeout=3s")
    record = read_whole(psim.folder / "crash.h5")
    del summary["host"]
    assert json.loads(record["summary"]) == summary
    assert record["format_version"] == 1
    assert record["psim_version"] == psim("--version").stdout.split()[1]
    assert (record["scenario_file"], record["scenario_source"]) == ("jobs/crash.ini", CRASH)
    assert json.loads(record["faults"]) == [{"name": "dead", "kind": "crash", "line": 5}]

    assert list(record["snapshots/update"]) == list(range(40))
    assert np.diff(record["snapshots/time"][1:]) == pytest.approx(0.0108)
    assert record["snapshots/loss"][0] == pytest.approx(summary["convergence"]["first_loss"])
    weight = record["snapshots/parameters/weight"]
    assert (weight.shape, weight.dtype) == ((40, 13), np.float32)
    assert not weight[0].any() and weight[1].all()

    *opened, last = record["barriers"]
    assert [row["phase"] for row in opened] == [b"send", b"fetch"] * 39
    assert not any(row["timed_out"] for row in opened)
    assert (last["step"], last["arrived"], last["expected"], last["timed_out"]) == (40, 2, 3, True)
    assert last["time"] - last["opened"] == pytest.approx(3)
    assert record["events"][["kind", "node", "fault", "detail"]].tolist() == [
        (b"fault_began", 3, 0, b""), (b"crashed", 3, 0, b""),
        (b"timed_out", 0, -1, b"send_barrier"), (b"aborted", 0, -1, b"")]
    assert record["step_times"].tolist() == [(0.0108, 38)]
    assert record["staleness"].tolist() == [(0, 117)]

    spans = record["timeline"]
    assert not spans["after_gap"].any()
    for number, (row, told) in enumerate(zip(record["nodes"], summary["nodes"], strict=True)):
        assert row["node"].decode() == told["node"]
        for activity, name in enumerate(["computing", "transferring", "waiting", "down"]):
            own = spans[(spans["node"] == number) & (spans["activity"] == activity)]
            assert row[name] == pytest.approx(told[name])
            assert (own["end"] - own["start"]).sum() == pytest.approx(told[name])


def test_snapshots_match_descent_on_one_machine(psim):
    table = np.random.default_rng(1).normal(size=(30, 4))
    np.savetxt(psim.folder / "table.csv", table, delimiter=",")
    psim.write("a.ini", "[data]\nfile = table.csv\n[train]\nbatch = all\nsteps = 10\n"
                        "[record]\nevery = 4\n")
    psim("a.ini")
    record = read_whole(psim.folder / "a.h5")
    inputs = np.c_[table[:, :3], np.ones(30)]
    history = [np.zeros(4)]
    for _ in range(10):
        history.append(history[-1] - 0.02 * inputs.T @ (inputs @ history[-1] - table[:, 3]) / 30)
    assert list(record["snapshots/update"]) == [0, 4, 8, 10]
    stored = np.c_[record["snapshots/parameters/weight"], record["snapshots/parameters/bias"]]
    assert stored == pytest.approx(np.array(history)[[0, 4, 8, 10]], abs=1e-6)
    [hashed] = json.loads(record["input_hashes"])
    assert hashed["path"] == str(psim.folder / "table.csv")


def test_stored_scenario_replays_the_run_from_another_folder(psim):
    psim.write("in/table.csv", "x,y\n" + "".join(f"{i % 7},{i % 3}\n" for i in range(50)))
    psim.write("in/a.ini", "[cluster]\ntrainers = ranks\n[data]\nfile = table.csv\n[train]\n"
                           "compute = exponential(5ms)\n[fault lossy]\nkind = drop\nnode = *\n"
                           "probability = 0.01\n")
    first = psim.summary("in/a.ini", "--seed", 9, "--set", "train.steps=30", ranks=3)
    record = read_whole(psim.folder / "a.h5")
    psim.write("elsewhere/again.ini", record["scenario"])
    assert psim.summary("elsewhere/again.ini")["digest"] == first["digest"]
    again = read_whole(psim.folder / "again.h5")
    for name, value in record.items():
        assert not isinstance(value, np.ndarray) or np.array_equal(value, again[name]), name


def test_output_is_named_or_left_out(psim):
    psim.write("a.ini", "[model]\nkind = none\n")
    assert "record" not in psim("a.ini", "-o", "none").stdout
    assert "\nrecord     my run.h5\n" in psim("a.ini", "-o", "my run.h5").stdout
    assert sorted(path.name for path in psim.folder.iterdir()) == ["a.ini", "my run.h5"]
    record = read_whole(psim.folder / "my run.h5")
    assert record["snapshots/update"][-1] == 100 and np.isnan(record["snapshots/loss"]).all()
    assert not any(name.startswith("snapshots/parameters/") for name in record)


def test_h5dump_reads_all_of_it(psim):
    if not shutil.which("h5dump"):
        pytest.skip("needs h5dump")
    psim("-o", "a.h5", psim.write("a.ini", CTR))
    dump = subprocess.run(["h5dump", psim.folder / "a.h5"], capture_output=True, check=True)
    assert b'DATASET "embedding"' in dump.stdout and not dump.stderr


def test_sparse_rows_follow_a_rollback_on_any_number_of_servers(psim):
    psim("-o", "plain.h5", psim.write("a.ini", CTR))
    psim("-o", "rolled.h5", psim.write("b.ini", CTR + ROLLBACK), "--set", "cluster.servers=2")
    plain, rolled = read_whole(psim.folder / "plain.h5"), read_whole(psim.folder / "rolled.h5")
    assert set(rolled["snapshots/generation"]) == {0, 1}
    for snapshot, update in enumerate(rolled["snapshots/update"]):
        np.testing.assert_equal(sparse_table(rolled, snapshot), sparse_table(plain, update))
    rows = len(sparse_table(plain, 12))
    assert rows == stored_summary(psim.folder / "plain.h5")["model"]["sparse_rows"]
    assert rows < len(plain["snapshots/sparse/embedding"]) < 12 * rows


def test_timeline_of_a_long_run_keeps_start_trouble_and_end(psim):
    psim.write("a.ini", "[model]\nkind = none\n[train]\nsteps = 20000\n[fault nap]\n"
                        "kind = pause\nnode = trainer:1\nat = step 9000\nfor = 1s\n"
                        "[fault hot]\nkind = slow\nfactor = 2\nnode = trainer:2\nat = step 4000\n")
    psim("a.ini")
    record = read_whole(psim.folder / "a.h5")
    spans = record["timeline"][record["timeline"]["node"] == 1]
    assert len(record["timeline"]) <= 60000 and len(record["barriers"]) == 40000
    assert {1, 100, 8900, 9000, 9100, 19900, 20000} <= set(spans["step"])
    assert list(spans["after_gap"][1:]) == list(spans["start"][1:] != spans["end"][:-1])
    assert spans["after_gap"].sum() == 3 and {3900, 4000, 4100} <= set(spans["step"])
    bins = record["overview"][record["overview"]["node"] == 2]
    assert 128 <= len(bins) <= 256 and list(bins["start"][1:]) == list(bins["end"][:-1])
    for name in ["computing", "transferring", "waiting", "down"]:
        assert bins[name].sum() == pytest.approx(record["nodes"][2][name])
        assert (bins[name] <= bins["end"] - bins["start"] + 1e-9).all()


def test_timeline_of_a_large_cluster_follows_the_guilty(psim):
    psim.write("a.ini", "[cluster]\ntrainers = 3000\n[model]\nkind = none\n[train]\nsteps = 9\n"
                        "[fault dead]\nkind = crash\n"
                        "node = trainer:2500\nat = 5ms\n[node trainer:700]\ncompute = 1h\n")
    psim("a.ini", status=1)
    record = read_whole(psim.folder / "a.h5")
    nodes = set(record["timeline"]["node"])
    assert {0, 1, 701, 2501} <= nodes and len(nodes) <= 64
    assert len(record["nodes"]) == 3001


@pytest.mark.parametrize("mode", ["sync", "geo"])
def test_init_starts_from_the_last_snapshot(psim, mode):
    trained = psim.summary(psim.write("a.ini", CTR + ROLLBACK))
    psim.write("b.ini", CTR + "[model]\ninit = a.h5\n[cluster]\nservers = 2\n")
    psim("b.ini", "--set", f"train.mode={mode}")
    before, after = read_whole(psim.folder / "a.h5"), read_whole(psim.folder / "b.h5")
    last = len(before["snapshots/update"]) - 1
    for name in before:
        if name.startswith("snapshots/parameters/"):
            assert np.array_equal(after[name][0], before[name][last])
    np.testing.assert_equal(sparse_table(after, 0), sparse_table(before, last))
    assert after["snapshots/loss"][0] == pytest.approx(trained["loss"])


def test_two_halves_joined_by_init_equal_one_run(psim):
    psim.write("a.ini", SHORT)
    whole = psim.summary("a.ini", "--set", "train.epochs=2")
    psim("a.ini", "-o", "half.h5")
    joined = psim.summary("a.ini", "--set", "model.init=half.h5")
    assert joined["parameters_digest"] == whole["parameters_digest"]


@pytest.mark.parametrize("setting, cause", [
    ("data.features=5", "its 'weight' is 5 x 1, and this model's is 13 x 1"),
    ("model.kind=mlp", "it has no variable 'weight'"),
    ("model.kind=none", "it has no parameters"),
    ("train.learning_rate=1e9", "its run diverged"),
])
def test_init_refuses_a_record_that_does_not_fit(psim, setting, cause):
    psim(psim.write("a.ini", SHORT), "--set", setting, status=None)
    psim.write("b.ini", "[model]\ninit = a.h5\n")
    assert re.match(f"b.ini:2: cannot start from .*a.h5: {cause}", psim("b.ini", status=2).stderr)


def test_a_version_1_record_still_opens_whole(psim):
    record = read_whole(VERSION_1)
    psim("-o", "today.h5", psim.write("a.ini", record["scenario"]))
    today = read_whole(psim.folder / "today.h5")
    for name, value in record.items():
        if isinstance(value, np.ndarray):
            assert len(value) > 0 and value.shape[1:] == today[name].shape[1:]
            for column in value.dtype.names or []:
                assert value.dtype[column] == today[name].dtype[column]
        assert name in today

    assert psim.summary("diff", VERSION_1, VERSION_1)["compared"] == 13
    psim("a.ini", "--set", f"model.init={VERSION_1}")
    last = len(record["snapshots/update"]) - 1
    np.testing.assert_equal(sparse_table(read_whole(psim.folder / "a.h5"), 0),
                            sparse_table(record, last))


def test_the_manuals_example_runs(psim):
    psim("-o", "run.h5", psim.write("a.ini", CRASH))
    page = (TOP / "docs" / "record.md").read_text()
    example, shown = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", page, re.S).groups()
    done = subprocess.run([sys.executable, "-c", example], cwd=psim.folder, capture_output=True,
                          text=True, check=True)
    assert done.stdout == shown
