"""psim calibrate FILE: the fitted network, judged by running psim's ring on it."""
import pytest


def nccl_output(ranks=4, passes=2, operator="sum", root="-1", prefix="", sizes=range(6, 31, 3)):
    """As newer nccl-tests print it, for a ring with 3us a hop and 25 GB/s."""
    lines = ["# nThread 1 nGpus 1 minBytes 64 maxBytes 1073741824 step: 8(factor)"]
    lines += [f"#  Rank {r:2} Group  0 Pid 77 on host-{r} device  0 [0x07] GPU"
              for r in range(ranks)]
    lines += ["# size count type redop root time algbw busbw #wrong time algbw busbw #wrong",
              "host-0:77:77 [0] NCCL INFO Launch mode Parallel"]
    for size in (2 ** power for power in sizes):
        seconds = passes * (ranks - 1) * (3e-6 + size / ranks / 25e9)
        speed = size / seconds / 1e9
        result = f"{seconds * 1e6:.2f} {speed:.2f} {speed * passes * (ranks - 1) / ranks:.2f} 0"
        count = size // 4 // (1 if passes == 2 else ranks)
        lines.append(f"{size:12} {count:12} float {operator} {root} {result} {result}")
    return "".join(f"{prefix}{line}\n" for line in lines)


@pytest.mark.parametrize("options, operation", [
    ({}, "all-reduce"), ({"root": ""}, "all-reduce"), ({"prefix": "[1,0]<stdout>: "}, "all-reduce"),
    ({"ranks": 16, "sizes": range(20, 31)}, "all-reduce"), ({"passes": 1}, "reduce-scatter"),
    ({"passes": 1, "operator": "none"}, "all-gather")])
def test_a_known_network_is_found_again(psim, options, operation):
    fit = psim.summary("calibrate", psim.write("log", nccl_output(**options)))
    assert (fit["operation"], fit["ranks"]) == (operation, options.get("ranks", 4))
    assert (fit["latency"], fit["bandwidth"]) == pytest.approx((3e-6, 25e9), rel=1e-3)


ROWS = "".join(line for line in nccl_output().splitlines(True) if "#" not in line)


@pytest.mark.parametrize("text, message", [
    ("step,loss\n1,0.5\n", "it has no row of times"), (ROWS, "give their number with --ranks"),
    (nccl_output(root="0"), "this is another test"), (nccl_output(sizes=[6, 9]), "hardly grow"),
    (nccl_output(passes=1, operator="none").replace(" 0\n", " N/A\n"), "this is another test"),
    (nccl_output().replace("Rank  3", "Rank  2"), "not that of a ring of so many ranks")],
    ids=range(6))
def test_what_cannot_be_fitted_is_refused(psim, text, message):
    assert message in psim("calibrate", psim.write("log", text), status=2).stderr


@pytest.mark.parametrize("second, message", [
    (nccl_output(ranks=8), "a run of 8 ranks starts here, after one of 4"),
    (nccl_output(passes=1), "by its bus bandwidth, the run that starts here is another test")],
    ids=["size", "test"])
def test_only_runs_of_one_kind_are_fitted_together(psim, second, message):
    first = nccl_output()
    assert psim.summary("calibrate", psim.write("log", first + first))["ranks"] == 4
    refusal = psim("calibrate", psim.write("log", first + second), status=2).stderr
    assert f"log:{len(first.splitlines()) + 1}: {message}" in refusal


def test_one_large_size_gives_a_bandwidth_and_says_what_it_cannot_show(psim):
    path = psim.write("log", nccl_output(sizes=[33]))
    assert psim.summary("calibrate", path)["bandwidth"] == pytest.approx(25e9, rel=1e-3)
    assert "No size is small enough to show the latency" in psim("calibrate", path).stdout


def test_the_ranks_can_be_given(psim):
    fit = psim.summary("calibrate", psim.write("log", ROWS), "--ranks", 4)
    assert fit["bandwidth"] == pytest.approx(25e9, rel=1e-3)


def test_the_fitted_ring_predicts_a_real_all_reduce_from_256_mebibytes_up(psim, public_data):
    path = public_data / "nccl_allreduce.log"
    psim.write("s.ini", psim("calibrate", path).stdout + "[cluster]\ntrainers = 8\n[model]\n"
               "kind = none\n[train]\nmode = allreduce\ncompute = 0\nsteps = 20")
    rows = [line.split() for line in path.read_text().splitlines() if " float " in line]
    measured = {int(row[0]): float(row[4]) * 1e-6 for row in rows if int(row[0]) >= 2 ** 28}
    assert len(measured) == 6
    for size, seconds in measured.items():
        summary = psim.summary("s.ini", "-o", "none", f"--set=model.size={size}B")
        assert summary["time"] / 20 == pytest.approx(seconds, rel=0.1)
