"""`runtime = paddle2`, `paddle_table`, `reset` and geo. scenarios/paddle/table has more."""
import json

import pytest

PADDLE = "[cluster]\nruntime = paddle2\nservers = 2\ntrainers = 3\n"
CTR = "[model]\nkind = ctr\n[data]\nrows = 300\n"


def test_without_faults_paddle_learns_what_psim_does(psim):
    psim.write("s.ini", PADDLE + CTR + "[train]\nsteps = 12\n")
    paddles, own = psim.summary("s.ini"), psim.summary("s.ini", "--set=cluster.runtime=psim")
    assert paddles["loss"] == own["loss"]
    # Compute, the flush, and a round trip each for two barriers and a pull.
    assert paddles["step_time"]["p50"] == pytest.approx(0.010 + 0.100 + 3 * 0.0002)


@pytest.mark.parametrize("mode", ["sync", "async", "half_async", "geo"])
def test_pulls_that_fail_leave_stale_parameters_on_any_number_of_ranks(psim, mode):
    psim.write("s.ini", PADDLE + CTR + f"[train]\nmode = {mode}\nsteps = 30\n"
               "[fault f]\nkind = reset\nnode = server:1\nmessages = pull, pull.reply\n"
               "direction = both\nprobability = 0.7\n")
    alone = psim.summary("s.ini", status=None)
    assert alone["outcome"] == "completed" and alone["faults"][0]["fired"] > 0
    assert psim.summary("s.ini", ranks=3, status=None)["digest"] == alone["digest"]


def test_psims_own_runtime_survives_resets(psim):
    psim.write("s.ini", "[train]\nsteps = 20\n[explore]\nfaults = reset\n"
               "[expect]\nsame_parameters_as = fault_free\n")
    assert json.loads(psim("explore", "s.ini", "--runs=200", "--json").stdout)["faults"]["reset"]


@pytest.mark.parametrize("setting", ["[barrier]\nkind = paddle_table\n",
                                     "[cluster]\nruntime = paddle2\n"])
def test_explore_finds_both_of_paddles_bugs(psim, setting):
    psim.write("s.ini", setting + "[model]\nkind = none\n[train]\nsteps = 10\n")
    found = {}
    for seed in range(1, 41):
        failure = json.loads(psim("explore", "s.ini", f"--seed={seed}", "--json",
                                  status=1).stdout)["failure"]
        found[failure["name"]] = min(failure["faults"], found.get(failure["name"], 9))
    assert (found["waiter_forgotten"], found["early_open"]) == (0, 1)


def test_async_sums_thirteen_gradients_into_a_push(psim):
    psim.write("s.ini", PADDLE + "[train]\nmode = async\nsteps = 27\n")
    summary = psim.summary("s.ini")
    assert (summary["updates"], summary["gradients"]["applied"]) == (3 * 3, 3 * 27)


def test_paddles_geo_exchanges_nothing_without_a_sparse_table(psim):
    psim.write("s.ini", PADDLE + "[train]\nmode = geo\nk_steps = 2\nsteps = 10\n")
    assert psim.summary("s.ini", status=1)["gradients"]["lost"] == 30


def test_geo_exchanges_beside_its_computation(psim):
    psim.write("s.ini", "[model]\nkind = none\n[train]\nmode = geo\nk_steps = 10\nsteps = 100\n"
               "[network]\nlatency = 20ms\n")
    # Only the join, the first pull and the last push are awaited.
    assert psim.summary("s.ini")["time"] == pytest.approx(100 * 0.010 + 3 * 0.040)


def test_geo_pulls_the_rows_that_others_have_changed(psim):
    """trainer:1 starts after trainer:0 has ended, so its first pull holds that one's rows."""
    psim.write("s.ini", "[cluster]\ntrainers = 2\n" + CTR + "[train]\nmode = geo\nk_steps = 2\n"
               "steps = 4\n[node trainer:1]\nstart = 1s\n[network]\nbandwidth = 1MB/s\n")

    def pulled_for(steps):
        summary = psim.summary("s.ini", f"--set=node trainer:0.steps={steps}",
                               "--set=node trainer:1.steps=1")
        return summary["time"]

    assert pulled_for(6) > pulled_for(1)


def test_more_rounds_of_a_ring_cost_latency_alone(psim):
    psim.write("s.ini", "[train]\nmode = allreduce\nsteps = 5\n[network]\nlatency = 1ms\n")
    once, thrice = psim.summary("s.ini"), psim.summary("s.ini", "--set=collective.rounds=3")
    assert thrice["parameters_digest"] == once["parameters_digest"]
    assert thrice["step_time"]["mean"] == pytest.approx(0.010 + 3 * 2 * (3 - 1) * 0.001)
