"""A large ring in closed form, judged by the same ring run hop by hop."""
import json
import random

import pytest


def random_ring(seed):
    draw = random.Random(seed)
    trainers = draw.randint(33, 48)
    text = f"""
[run]
seed = {seed}
[cluster]
trainers = {trainers}
[model]
kind = none
size = {trainers * draw.choice([1, 100, 1000])}kB
[train]
mode = allreduce
steps = 6
compute = {draw.choice(["10ms", "1us", "lognormal(10ms, 0.5)", "exponential(300ms)"])}
[network]
latency = {draw.choice(["0", "5us", "100us", "1ms"])}
bandwidth = {draw.choice(["1GB/s", "10GB/s"])}
[collective]
rounds = {draw.randint(1, 3)}
[barrier]
timeout = {draw.choice(["1s", "1min"])}
finished = {draw.choice(["leave", "missing"])}
"""
    if draw.random() < 0.3:
        text += f"[node trainer:{draw.choice([0, 7])}]\n"
        text += draw.choice(["steps = 4\n", "start = 0.5s\n", "start = 5s\n"])
    for number in range(draw.randint(0, 2)):
        node = draw.choice([0, 1, trainers - 1, draw.randrange(trainers)])
        text += f"[fault f{number}]\nnode = trainer:{node}\nat = step {draw.randint(1, 6)}\n"
        text += draw.choice(["kind = crash\n", "kind = slow\nfactor = 9\n",
                             "kind = pause\nfor = 0.3s\n", "kind = pause\nfor = 3s\n"])
    return text


def summary(psim, *arguments, ranks=None):
    return json.loads(psim("job.ini", "--json", "-o", "none", *arguments, ranks=ranks,
                           status=None).stdout)


@pytest.mark.parametrize("seed", range(40))
def test_the_hops_would_give_the_same(psim, seed):
    psim.write("job.ini", random_ring(seed))
    closed, hops = summary(psim), summary(psim, "--set", "collective.hops=all")
    assert closed["messages"] < hops["messages"] / 4
    for field in ("outcome", "time", "updates", "step_time", "gradients", "culprits", "goodput",
                  "barrier_timeouts", "violations"):
        assert closed[field] == hops[field], field


@pytest.mark.parametrize("more", [
    "[network]\nlatency = pareto(100us, 2)\n",
    "[network]\nracks = 2\n",
    "[node trainer:3]\nbandwidth = 1Gbit/s\n",
    "[barrier]\ntimeout = 5ms\n",
    "[fault f]\nkind = pause\nnode = trainer:3\nat = 12ms\nfor = 1ms\n",
    "[fault f]\nkind = delay\nnode = trainer:3\nby = 1ms\n"])
def test_what_can_touch_a_hop_has_each_simulated(psim, more):
    psim.write("job.ini", "[cluster]\ntrainers = 40\n[model]\nkind = none\n"
                          "[train]\nmode = allreduce\nsteps = 2\n" + more)
    assert summary(psim)["digest"] == summary(psim, "--set", "collective.hops=all")["digest"]


@pytest.mark.parametrize("layout", ["windows", "turns", "pipeline"])
def test_ranks_change_nothing(psim, layout):
    psim.write("job.ini", random_ring(0))
    assert (summary(psim, "--set", f"run.layout={layout}", ranks=3)["digest"] ==
            summary(psim)["digest"])


@pytest.mark.parametrize("trainers, steps", [(48, 20), (300, 2)])
@pytest.mark.parametrize("more", [
    "compute = 0\n[network]\nlatency = exponential(100us)\n",
    "compute = lognormal(20ms, 0.3)\n[network]\nlatency = 50us + exponential(50us)\n",
    "compute = 0\n[network]\nlatency = lognormal(100us, 0.5)\nbandwidth = 1GB/s\n"])
def test_random_hops_would_take_as_long(psim, trainers, steps, more):
    psim.write("job.ini", f"[cluster]\ntrainers = {trainers}\n[model]\nkind = none\nsize = 10MB\n"
                          f"[train]\nmode = allreduce\nsteps = {steps}\n{more}")
    sampled, hops = summary(psim), summary(psim, "--set", "collective.hops=all")
    assert sampled["messages"] < hops["messages"] / 4
    assert sampled["time"] == pytest.approx(hops["time"], rel=0.03)


@pytest.mark.parametrize("limit", ["[barrier]\ntimeout = 8ms\n", "[rpc]\ndeadline = 8ms\n"])
@pytest.mark.parametrize("fault", ["kind = crash", "kind = pause\nfor = 5ms"])
def test_a_limit_is_for_one_hop_and_may_be_shorter_than_the_ring(psim, limit, fault):
    psim.write("job.ini", "[cluster]\ntrainers = 100\n[model]\nkind = none\n"
                          f"[train]\nmode = allreduce\nsteps = 4\n{limit}"
                          f"[fault f]\nnode = trainer:3\nat = step 3\n{fault}\n")
    closed, hops = summary(psim), summary(psim, "--set", "collective.hops=all")
    assert closed["messages"] < hops["messages"] / 4
    for field in ("outcome", "time", "updates", "culprits"):
        assert closed[field] == hops[field], field


def test_a_large_ring_says_what_makes_it_slow(psim):
    psim.write("job.ini", "[cluster]\ntrainers = 8000\n[model]\nkind = none\n"
                          "[train]\nmode = allreduce\n")
    assert psim("check", "job.ini").stderr == ""
    assert "with `racks`, a ring is simulated hop by hop: 128 million" in \
        psim("check", "job.ini", "--set", "network.racks=8").stderr
