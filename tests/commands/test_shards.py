"""Placement, times that follow a shard's size, and a sparse table that is only traffic."""
import pytest

TIMING = "[network]\nlatency = 0\n[model]\nkind = none\n"


def run(psim, text, **settings):
    arguments = [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
    return psim.summary(psim.write("s.ini", text), "-o", "none", *arguments)


def test_placement_moves_the_traffic_and_no_bit_of_the_result(psim):
    text = ("[cluster]\nservers = 4\ntrainers = 4\n[data]\nfeatures = 800\nrows = 40\n[model]\n"
            "kind = mlp\nhidden = 500\n[train]\nsteps = 3\n[network]\nbandwidth = 100Mbit/s")
    alone = run(psim, text, cluster__servers=1)
    whole, even = (run(psim, text, model__placement=name) for name in ("whole", "even"))
    assert whole["loss"] == even["loss"] == alone["loss"]
    assert (whole["bottleneck"]["kind"], whole["bottleneck"]["node"]) == ("bandwidth", "server:0")
    assert whole["time"] == pytest.approx(alone["time"], rel=0.01)
    assert even["time"] < 0.5 * alone["time"]
    pretended = run(psim, text, model__placement="whole", model__size="16040040B")
    assert pretended["time"] == pytest.approx(10 * whole["time"], rel=0.02)


@pytest.mark.parametrize("mode, updates", [("sync", 10), ("async", 30)])
@pytest.mark.parametrize("servers", [1, 4])
def test_a_smaller_shard_is_updated_sooner(psim, mode, updates, servers):
    text = (f"{TIMING}size = 40MB\n[train]\nsteps = 10\ncompute = 0\nupdate = 1ms\n"
            "update_rate = 1GB/s")
    time = run(psim, text, train__mode=mode, cluster__servers=servers)["time"]
    assert time == pytest.approx(updates * (0.001 + 0.04 / servers), rel=1e-4)


def test_a_slow_server_is_slow_at_its_rate_too(psim):
    text = (f"{TIMING}size = 40MB\n[train]\nsteps = 10\ncompute = 0\nupdate_rate = 1GB/s\n"
            "[fault f]\nkind = slow\nnode = server:0\nfactor = 3")
    assert run(psim, text)["time"] == pytest.approx(1.2, rel=1e-4)


@pytest.mark.parametrize("servers", [1, 20])
def test_a_checkpoint_holds_the_shard_of_a_terabyte_table(psim, servers):
    text = (f"{TIMING}size = 1GB\n[sparse]\nrows = 4e9\nrow_size = 500B\nids = 1000\n[train]\n"
            "steps = 5\ncompute = 1s\n[checkpoint]\nevery = 3 steps\nsave = 2s\nrate = 100GB/s\n")
    once = 2001 / 100 / servers
    assert run(psim, text, cluster__servers=servers)["time"] == pytest.approx(7 + once, rel=1e-4)
    text += "[fault f]\nkind = crash\nnode = server:0\nat = step 4\nrestart_after = 1s"
    restarted = run(psim, text, cluster__servers=servers)
    assert restarted["time"] == pytest.approx(8 + 2 * once, abs=0.01)


def test_a_real_tables_rows_count_in_an_update_and_a_checkpoint(psim):
    psim.write("rows", "label:0 1:7 1:8\nlabel:1 1:8 1:9\n")
    text = ("[network]\nlatency = 0\n[cluster]\ntrainers = 1\n[data]\nfile = rows\n[model]\n"
            "kind = ctr\nsize = 880B\n[train]\nsteps = 1\ncompute = 0\nupdate_rate = 1kB/s\n"
            "[checkpoint]\nevery = 1 step\nrate = 2kB/s")
    assert run(psim, text)["time"] == pytest.approx(1.5 * (880 + 3 * (8 + 8 * 4)) / 1000, rel=1e-4)


def distinct(rows, zipf, draws):
    weights = [k ** -zipf for k in range(1, rows + 1)]
    total = sum(weights)
    return sum(1 - (1 - weight / total) ** draws for weight in weights)


@pytest.mark.parametrize("mode, steps, turns", [
    ("sync", 1, 2), ("sync\n[cluster]\nruntime = paddle2", 1, 2.2),
    ("async", 1, 2), ("ssp", 1, 2), ("half_async\nthreads = 3", 3, 2),
    ("geo\nk_steps = 5", 5, 2), ("async\n[communicator]\nmax_merge_var_num = 1", 1, 1)])
def test_every_mode_pulls_and_pushes_each_distinct_row_once(psim, mode, steps, turns):
    """A push and a pull take turns, unless a communicator runs them side by side.

    Paddle looks at a push every 100ms, which adds half of that to each 250ms."""
    text = (f"{TIMING}[cluster]\ntrainers = 1\n[sparse]\nrows = 20000\nrow_size = 1kB\nids = 500\n"
            f"zipf = 1.1\n[train]\nsteps = 1500\ncompute = 0\nmode = {mode}")
    summary = run(psim, text, network__bandwidth="1MB/s")
    one_way = 1500 / steps * distinct(20000, 1.1, 500 * steps) / 1000
    assert summary["nodes"][0]["link_busy"] == pytest.approx(one_way, rel=0.01)
    assert summary["time"] == pytest.approx(turns * one_way, rel=0.04)


@pytest.mark.parametrize("text, status, message", [
    (TIMING + "[sparse]\nrows = 9\nids = 1", 2, "[sparse] needs 'row_size'"),
    (TIMING + "[sparse]\nrows = 9e15\nids = 1\nrow_size = 1MB", 2, "a table is limited"),
    ("[sparse]\nrows = 9", 0, "it is for kind = none, with servers")])
def test_a_table_that_cannot_be_is_reported(psim, text, status, message):
    assert message in psim(psim.write("s.ini", text), "-o", "none", status=status).stderr
