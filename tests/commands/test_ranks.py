"""On the virtual clock, the summary does not depend on the number of ranks."""
import pytest

JOB = """
[cluster]
{cluster}
[data]
rows = 600
shuffle = yes
[model]
kind = {model}
[train]
mode = {mode}
steps = 40
k_steps = 3
compute = lognormal(10ms, 0.3)
[network]
latency = 100us + exponential(200us)
bandwidth = 10MB/s
[rpc]
deadline = 100ms
retries = 30
"""

FAULTS = {
    "pause": "node = trainer:0\nat = step 4\nfor = 30ms\nevery = 9 steps",
    "slow": "node = trainer:1-2\nat = 40ms\nfor = 100ms\nfactor = 2.5",
    "delay": "node = *\nprobability = 0.1\nby = exponential(3ms)",
    "drop": "node = *\ndirection = both\nprobability = 0.01",
    "duplicate": "node = *\nprobability = 0.05",
    "partition": "node = trainer:1\nat = 100ms\nfor = 60ms",
}
FAULTS_FOR_SERVER_MODES = {
    "crash": "node = trainer:2, server:1\nat = step 12\nrestart_after = 50ms",
    "leave": "node = trainer:3\nat = step 30",
}

JOBS = {
    "sync": ("sync", "ctr", "servers = 2\ntrainers = 5\nheters = 2", "[heter]\nretries = 30\n"
             "deadline = 100ms\nmicro_batches = 2\n[heartbeat]\nevery = 200ms\n"),
    "quorum": ("sync", "linear", "servers = 2\ntrainers = 4", "[barrier]\nquorum = 3\n"
               "late = cancel\n"),
    "async": ("async", "mlp", "servers = 2\ntrainers = 4", "[communicator]\n"),
    "half_async": ("half_async", "logistic", "servers = 2\ntrainers = 4", ""),
    "geo": ("geo", "ctr", "servers = 3\ntrainers = 4", ""),
    "ssp": ("ssp", "softmax", "servers = 2\ntrainers = 4", ""),
    "allreduce": ("allreduce", "mlp", "trainers = 5", ""),
    "replicas": ("sync", "ctr", "servers = 2\ntrainers = 4\nreplicas = 1\nfailover = 30ms",
                 "[fault gone]\nkind = crash\nnode = server:0\nat = step 25\n"),
    "elastic": ("allreduce\nelastic = yes", "mlp", "trainers = 5", "[barrier]\ntimeout = 200ms\n"
                "[fault gone]\nkind = crash\nnode = trainer:0\nat = step 9\nfor = 500ms\n"),
}


def scenario(name):
    mode, model, cluster, more = JOBS[name]
    faults = FAULTS
    if not mode.startswith("allreduce"):
        faults = {**FAULTS, **FAULTS_FOR_SERVER_MODES}
        more += "[checkpoint]\nevery = 5\n"
    return JOB.format(cluster=cluster, model=model, mode=mode) + more + "".join(
        f"[fault {kind}]\nkind = {kind}\n{keys}\n" for kind, keys in faults.items())


@pytest.mark.parametrize("name", JOBS)
def test_every_mode_under_every_fault_has_one_summary(psim, name):
    psim.write("job.ini", scenario(name))
    alone = psim.summary("job.ini")
    assert alone.pop("host")["mpi_messages"] == 0
    assert all(fault["fired"] > 0 for fault in alone["faults"])
    layouts = [(2, "fastest"), (2, "windows"), (3, "turns"), (4, "turns"), (5, "windows")]
    if name == "sync":
        layouts += [(1, "fastest"), (3, "alone"), (4, "fastest"), (9, "windows"), (11, "fastest")]
    for ranks, layout in layouts:
        summary = psim.summary("job.ini", "--set", f"run.layout={layout}", ranks=ranks)
        host = summary.pop("host")
        assert summary == alone
        is_spread = layout in ("windows", "turns") or ranks >= len(alone["nodes"])
        assert host["ranks"] == ranks and (host["mpi_messages"] > 0) == is_spread
    assert psim.summary("job.ini", "--seed", 2)["digest"] != alone["digest"]
