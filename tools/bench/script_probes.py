"""Probes of users' Python: PyTorch scripts, under psim and under torchrun, and a plugin."""
import json
import resource
import sys
from dataclasses import replace

from probes import PEERS, Bench, Probe, Sample, psim_command

TRAIN = str(PEERS.parents[2] / "scenarios" / "scripts" / "train.py")
ROLL_CALL = PEERS.parents[2] / "scenarios" / "plugins" / "roll_call.py"
ALL_REDUCE = str(PEERS / "torch_all_reduce.py")
# torchrun listens on every interface, so it gets a network of its own.
ON_LOOPBACK = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"',
               "sh"]


def under_psim(bench: Bench, ranks: int, *words: str) -> list[str]:
    return [str(bench.psim), *words, "--set", f"cluster.trainers={ranks}", "--json", "--python",
            bench.torch_python, "--"]


def under_torchrun(bench: Bench, ranks: int) -> list[str]:
    return [*ON_LOOPBACK, bench.torch_python, "-m", "torch.distributed.run", "--master-addr",
            "127.0.0.1", "--nproc-per-node", str(ranks)]


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_whole(bench: Bench, runs: int, command: list[str]) -> Sample:
    """With its start."""
    before = cpu_seconds()
    _, elapsed, peak = bench.run(command)
    return Sample(runs / elapsed, elapsed, peak, runs / (cpu_seconds() - before))


def explored(runs: int) -> Probe:
    return lambda bench: timed_whole(
        bench, runs, [*under_psim(bench, 4, "explore", "--runs", str(runs)), TRAIN, "--agree"])


def launched(bench: Bench) -> Sample:
    return timed_whole(bench, 1, [*under_torchrun(bench, 4), TRAIN, "--agree"])


def timed_out(bench: Bench) -> Sample:
    """Its `elapsed` leaves out the start."""
    stall = [f"--set={each}" for each in (
        "fault f.kind=pause", "fault f.node=trainer:2", "fault f.at=step 9", "expect.time=> 1800",
        "expect.outcome=aborted")]
    output, _, peak = bench.run([*under_psim(bench, 4, *stall), TRAIN])
    seconds = json.loads(output)["host"]["seconds"]
    return Sample(1 / seconds, seconds, peak)


def on_many(ranks: int) -> Probe:
    """Its `peak` is of all processes together."""
    def probe(bench: Bench) -> Sample:
        sample = timed_whole(bench, 1,
                             [*under_psim(bench, ranks), str(PEERS / "torch_memory.py"), TRAIN])
        return replace(sample, peak=float((bench.folder / "bytes").read_text()))
    return probe


def all_reduces(count: int, is_real: bool) -> Probe:
    def probe(bench: Bench) -> Sample:
        start = under_torchrun(bench, 4) if is_real else under_psim(bench, 4)
        _, elapsed, peak = bench.run([*start, ALL_REDUCE, str(count)])
        real, cpu = map(float, (bench.folder / "seconds").read_text().split())
        return Sample(count / real, elapsed, peak, count / cpu)
    return probe


def barrier_explored(runs: int) -> Probe:
    def probe(bench: Bench) -> Sample:
        job = {"train.steps": 20, "barrier.kind": "roll_call", "barrier.timeout": "1s"}
        return timed_whole(bench, runs, [*psim_command(bench, "explore", job), "--runs", str(runs),
                                         "--plugin", str(ROLL_CALL), "--python", sys.executable])
    return probe
