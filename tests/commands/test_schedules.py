"""Learning-rate schedules against PyTorch's, in every mode and across a rollback."""
import h5py
import pytest

# From tests/unit/schedule_values.py, with PyTorch 2.13.0.
PYTORCH = {
    "schedule = exponential\ndecay = 0.8": 0.57379711,
    "schedule = step\ndecay = 0.1\ndecay_every = 5": 0.63356477,
    "schedule = cosine": 0.66880357,
    "warmup = 4": 0.75996459,
    "warmup = 3\nschedule = cosine\ndecay = 0.2\ndecay_every = 7": 0.68620986,
    "optimizer = adam\nwarmup = 3\nschedule = step\ndecay = 0.5\ndecay_every = 2": 0.56959987,
}
EXPONENTIAL, WARM_COSINE = list(PYTORCH)[0], list(PYTORCH)[4]


def train(psim, keys, trainers=1, steps=12):
    """On rows that are all alike, so that the mean of any of them is one trainer's gradient."""
    psim.write("rows", "x,y\n" + "0.5,2\n" * 3)
    psim.write("s.ini", f"[cluster]\ntrainers = {trainers}\n[data]\nfile = rows\n"
                        f"[train]\nsteps = {steps}\nlearning_rate = 0.1\n{keys}")
    summary = psim.summary("s.ini", "-o", "run.h5")
    with h5py.File(psim.folder / "run.h5") as record:
        return record["snapshots/parameters/weight"][-1].item(), summary


@pytest.mark.parametrize("keys", PYTORCH)
def test_a_schedule_equals_pytorchs(psim, keys):
    assert train(psim, keys)[0] == pytest.approx(PYTORCH[keys], rel=1e-6)


@pytest.mark.parametrize("mode, trainers", [
    ("sync\n[cluster]\nservers = 2", 3), ("allreduce", 3), ("async", 1), ("half_async", 1),
    ("ssp", 1), ("geo\nk_steps = 1", 1),
    ("sync\n[cluster]\nservers = 3\n[model]\nplacement = even", 2)])
def test_every_mode_follows_it(psim, mode, trainers):
    weight = train(psim, f"{WARM_COSINE}\nmode = {mode}", trainers)[0]
    assert weight == pytest.approx(PYTORCH[WARM_COSINE], rel=1e-6)


def test_it_advances_by_the_servers_updates_and_not_a_trainers_steps(psim):
    keys = f"{EXPONENTIAL}\nmode = async\n[node trainer:1]\nstart = 1s"
    assert train(psim, keys, 2, steps=6)[0] == pytest.approx(PYTORCH[EXPONENTIAL], rel=1e-6)


def test_in_geo_the_local_steps_between_exchanges_share_a_rate(psim):
    keys = list(PYTORCH)[1]
    weight = train(psim, "mode = geo\nk_steps = 5\nschedule = step\ndecay = 0.1")[0]
    assert weight == pytest.approx(PYTORCH[keys], rel=1e-6)


@pytest.mark.parametrize("mode", ["sync", "async", "geo\nk_steps = 1"])
def test_a_rollback_takes_the_schedule_back_too(psim, mode):
    weight, summary = train(psim, f"{WARM_COSINE}\nmode = {mode}\n[checkpoint]\nevery = 5 steps\n"
                                  "[fault f]\nkind = crash\nnode = server:0\nat = step 9\n"
                                  "restart_after = 1s")
    assert summary["rollbacks"] == 1
    assert weight == pytest.approx(PYTORCH[WARM_COSINE], rel=1e-6)


def test_a_decay_must_be_given(psim):
    path = psim.write("s.ini", "[train]\nschedule = step")
    assert "needs a 'decay'" in psim(path, status=2).stderr
