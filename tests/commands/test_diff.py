"""psim diff."""
import shutil

import h5py
import pytest
from records import CRASH, CTR, ROLLBACK, SHORT


def record_both(psim, scenario, *settings):
    psim(psim.write("a.ini", scenario), status=None)
    psim("a.ini", "-o", "b.h5", *(f"--set={setting}" for setting in settings), status=None)


def edited_copy(psim, scenario):
    psim(psim.write("a.ini", scenario))
    return h5py.File(shutil.copy(psim.folder / "a.h5", psim.folder / "b.h5"), "r+")


def test_timing_sharding_and_pace_do_not_count(psim):
    record_both(psim, CTR, "cluster.servers=3", "network.latency=7ms", "record.every=5")
    assert psim("diff", "a.h5", "b.h5", ranks=2).stdout == (
        "compared   4 snapshots\nthe records agree\n")


def test_what_a_rollback_undid_does_not_count(psim):
    psim(psim.write("a.ini", CTR))
    psim(psim.write("b.ini", CTR + ROLLBACK))
    assert psim.summary("diff", "a.h5", "b.h5")["compared"] == 13


def test_first_and_largest_difference(psim):
    with edited_copy(psim, SHORT) as record:
        record["snapshots/parameters/weight"][4, 7] += 0.001
        record["snapshots/parameters/bias"][8, 0] -= 0.25
        value = record["snapshots/parameters/weight"][4, 7]
    result = psim.summary("diff", "a.h5", "b.h5", status=1)
    assert result["first"] == {
        "update": 4, "snapshots": [4, 4], "variable": "weight", "parameter": "weight[7]",
        "values": pytest.approx([value - 0.001, value]), "difference": pytest.approx(0.001, 1e-4)}
    assert (result["same"], result["largest"]["parameter"]) == (False, "bias[0]")
    assert "first      bias[0] at update 8, by 0.25\n" in psim(
        "diff", "a.h5", "b.h5", "--tolerance", "0.01", status=1).stdout
    assert "agree within 0.3" in psim("diff", "a.h5", "b.h5", "--tolerance=0.3").stdout


def test_nan_differs_from_a_number_and_not_from_itself(psim):
    with edited_copy(psim, SHORT) as record:
        record["snapshots/parameters/weight"][2, 0] = float("nan")
    result = psim.summary("diff", "a.h5", "b.h5", "--tolerance", "1e30", status=1)
    assert (result["first"]["update"], result["first"]["values"][1]) == (2, None)
    psim("diff", "b.h5", "b.h5")


@pytest.mark.parametrize("column", ["row", "id"])
def test_sparse_rows_are_compared(psim, column):
    with edited_copy(psim, CTR) as record:
        table = record["snapshots/sparse/embedding"]
        change = table[5]
        named = int(change["id"])
        change[column] += [0, 0, 0.5] if column == "row" else 2 ** 40
        table[5] = change
    first = psim.summary("diff", "a.h5", "b.h5", status=1)["first"]
    assert first["update"] == 1
    if column == "row":
        assert first["parameter"] == f"embedding[{named}, 2]"
        assert first["difference"] == pytest.approx(0.5)
    else:
        assert first["parameter"] == f"embedding[{named}, 0]" and first["values"][1] is None


def test_a_run_that_ends_early_differs(psim):
    record_both(psim, CRASH, "fault dead.at=step 9")
    output = psim("diff", "a.h5", "b.h5", status=1).stdout
    assert "a.h5 at update 39 (aborted)" in output and "b.h5 at update 8 (aborted)" in output
    assert "first" not in output


@pytest.mark.parametrize("setting, cause", [
    ("data.features=5", "'weight' is 13 x 1 in a.h5, and 5 x 1 in b.h5"),
    ("model.kind=none", "only a.h5 has the variable 'weight'"),
])
def test_other_models_differ(psim, setting, cause):
    record_both(psim, SHORT, setting)
    assert cause in psim("diff", "a.h5", "b.h5", status=1).stdout
    psim("diff", "b.h5", "a.h5", status=1)


@pytest.mark.parametrize("tolerance", ["-1", "nan", "much"])
def test_bad_tolerance(psim, tolerance):
    record_both(psim, SHORT)
    assert "--tolerance" in psim("diff", "a.h5", "b.h5", "--tolerance", tolerance, status=2).stderr
