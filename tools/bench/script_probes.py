"""Probes of PyTorch scripts, under psim and under torchrun."""
import json

from probes import PEERS, Bench, Probe, Sample

TRAIN = str(PEERS.parents[2] / "scenarios" / "scripts" / "train.py")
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


def explored(runs: int) -> Probe:
    """Timed whole, with its start."""
    def probe(bench: Bench) -> Sample:
        _, elapsed, peak = bench.run(
            [*under_psim(bench, 4, "explore", "--runs", str(runs)), TRAIN, "--agree"])
        return Sample(runs / elapsed, elapsed, peak)
    return probe


def launched(bench: Bench) -> Sample:
    _, elapsed, peak = bench.run([*under_torchrun(bench, 4), TRAIN, "--agree"])
    return Sample(1 / elapsed, elapsed, peak)


def simulated(ranks: int, *words: str) -> Probe:
    """Its `elapsed` leaves out the start."""
    def probe(bench: Bench) -> Sample:
        output, _, peak = bench.run([*under_psim(bench, ranks, *words), TRAIN])
        seconds = json.loads(output)["host"]["seconds"]
        return Sample(1 / seconds, seconds, peak)
    return probe


def all_reduces(count: int, is_real: bool) -> Probe:
    def probe(bench: Bench) -> Sample:
        start = under_torchrun(bench, 4) if is_real else under_psim(bench, 4)
        _, elapsed, peak = bench.run([*start, ALL_REDUCE, str(count)])
        return Sample(count / float((bench.folder / "seconds").read_text()), elapsed, peak)
    return probe
