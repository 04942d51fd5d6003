"""The benchmark's rows: what is run, what it is held against, and the target."""
from dataclasses import dataclass
from typing import Any, Callable

import dump_probes
import probes
import script_probes
from probes import RELEASE, Probe, Sample, psim_run

MIB = 1 << 20


@dataclass(frozen=True)
class Figure:
    """One line of the table. Its target is for the ratio, or for the figure if it has no peer."""
    unit: str
    of: Callable[[Sample], float]
    at_least: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    work: str
    ours: Probe
    figures: tuple[Figure, ...]
    against: str = ""
    theirs: Probe | None = None
    pairs: int = 5


def rate(unit: str, at_least: float | None = None) -> tuple[Figure, ...]:
    return (Figure(unit, lambda sample: sample.rate, at_least),)


def rates(work: str, at_least: float) -> tuple[Figure, ...]:
    """By the clock, and by CPU time, which holds on a busy machine too."""
    return (*rate(f"{work}/s", at_least),
            Figure(f"{work}/CPU-s", lambda sample: sample.cpu_rate, at_least))


def seconds(at_most: float | None = None) -> Figure:
    return Figure("s", lambda sample: sample.elapsed, at_most=at_most)


def memory(at_most: float) -> Figure:
    return Figure("MiB", lambda sample: sample.peak / MIB, at_most=at_most)


def timing(trainers: int, steps: int) -> dict[str, Any]:
    return {"model.kind": "none", "cluster.trainers": trainers, "train.steps": steps}


TIMES: dict[str, dict[str, Any]] = {
    "constant": {},
    "random": {"train.compute": "lognormal(10ms, 0.2)",
               "network.latency": "100us + exponential(20us)"}}
MLP = {"model.kind": "mlp", "model.hidden": 256, "data.features": 256, "data.rows": 4096,
       "train.batch": 256}
ENDS_ONLY = {"record.every": 1_000_000}
SMALL_JOB = {"train.steps": 30, "data.rows": 1000}


def simulation_rows() -> list[Row]:
    return [Row(f"{times}-{trainers}", f"sync, no model, {trainers:,} trainers, {times} times",
                psim_run(timing(trainers, steps) | settings),
                rate("trainer-steps/s", targets[times]),
                "SimGrid, constant times", probes.simgrid(trainers, their_steps), pairs)
            for times, settings in TIMES.items()
            for trainers, steps, their_steps, targets, pairs in (
                (100, 5000, 200, {"constant": 50, "random": 30}, 11),
                (10_000, 50, 2, {"constant": 60, "random": 60}, 3))]


def rank_rows() -> list[Row]:
    """One run with little or no arithmetic, under mpirun."""
    spread = {"train.compute": "lognormal(100ms, 0.3)",
              "network.latency": "50us + exponential(50us)"}
    small = spread | {"train.steps": 20_000, "network.latency": "exponential(100us)"}
    sharded = spread | timing(200, 200) | {"cluster.servers": 20, "model.size": "50MB",
                                           "network.bandwidth": "25Gbit/s",
                                           "network.latency": "100us"}
    rows = [Row("own-ranks", "4 nodes on 4 ranks, no lookahead", psim_run(small, 4),
                rate("trainer-steps/s", 4), RELEASE, probes.in_release(psim_run(small, 4)), 3)]
    for name, work, job, targets in (
            ("3", "3 trainers, the default model, no lookahead", small, (1, None)),
            ("100", "100 trainers, no model", spread | timing(100, 3000), (1, 0.8)),
            ("sharded", "200 trainers, 20 servers, 50 MB", sharded, (1, 0.8)),
            ("10000", "10,000 trainers", spread | timing(10_000, 20), (1.3, 0.8)),
            ("constant", "10,000 trainers, constant times", timing(10_000, 50), (1.3, 0.8))):
        rows += [Row(f"ranks{ranks}-{name}", f"{work}, {ranks} ranks", psim_run(job, ranks),
                     rate("trainer-steps/s", target), "1 rank", psim_run(job, 1))
                 for ranks, target in zip((2, 4), targets)]
    return rows


def ring_rows() -> list[Row]:
    ring = {"train.mode": "allreduce"}
    return [Row(f"ring-{times}", f"all-reduce, no model, 1,024 trainers, {times} times",
                psim_run(ring | timing(1024, 200) | TIMES[times]),
                rate("trainer-steps/s", 100), RELEASE,
                probes.in_release(psim_run(ring | timing(1024, 1) | TIMES[times])), 3)
            for times in TIMES]


def wall_rows() -> list[Row]:
    rows = []
    for name, floats, steps, torch_steps, target in (("56B", 14, 30_000, 2000, 15),
                                                     ("1MiB", MIB // 4, 600, 200, 6),
                                                     ("16MiB", 4 * MIB, 40, 20, 2)):
        ours = psim_run(timing(3, steps) | {"run.clock": "wall", "model.size": name,
                                            "train.compute": 0, "network.latency": 0}, 4, "updates")
        work = f"wall clock, 1 server + 3 trainers, {name}"
        rows += [Row(f"wall-{name}", work, ours, rate("steps/s", target), "PyTorch, Gloo",
                     probes.torch("torch_ps.py", floats, torch_steps), 7),
                 Row(f"floor-{name}", work, ours, rate("steps/s"), "bare MPI",
                     probes.mpi_floor(floats, steps), 3)]
    return rows


def core_rows() -> list[Row]:
    job = MLP | {"cluster.trainers": 16, "train.steps": 100}
    farms = []
    for verb, flag, runs, settings in (("explore", "--runs", 30_000, SMALL_JOB),
                                       ("sweep", "--seeds", 1000, timing(100, 200))):
        ours = probes.psim_runs(verb, flag, runs, settings, 2)
        work = f"`psim {verb}`, {runs:,} runs, 2 ranks"
        farms += [Row(f"cores-{verb}", work, ours, rate("runs/s"), "1 rank",
                      probes.psim_runs(verb, flag, runs, settings, 1), 3),
                  Row(f"limit-{verb}", work, ours, rate("runs/s", 0.95), "2 unrelated processes",
                      probes.side_by_side(2, verb, settings, runs // 2, flag, str(runs // 2)), 3)]
    return [
        Row("gradient", "mlp 256-256-1, batch 256: a whole step",
            psim_run(MLP | ENDS_ONLY | {"cluster.trainers": 1, "train.steps": 1000}),
            rate("gradients/s", 1), "PyTorch, gradient alone",
            probes.torch("torch_gradient.py", 600)),
        Row("cores-mlp", "that model, 16 trainers, 2 ranks", psim_run(job, 2),
            rate("trainer-steps/s"), "1 rank", psim_run(job, 1)),
        Row("limit-mlp", "that model, 16 trainers, 2 ranks", psim_run(job, 2),
            rate("trainer-steps/s", 0.9), "2 unrelated processes",
            probes.side_by_side(2, "run", job, 16 * 100)),
        *farms]


def cost_rows() -> list[Row]:
    milliseconds = Figure("ms", lambda sample: 1000 * sample.elapsed, at_most=100)
    per_run = Figure("ms per run", lambda sample: 1000 / sample.rate, at_most=1)
    return [
        Row("million", "1,000,000 trainers, 3 steps", psim_run(timing(1_000_000, 3)),
            (seconds(), memory(600)), pairs=1),
        Row("start", "the empty scenario, without mpirun", psim_run({}), (milliseconds,), pairs=15),
        Row("watch", "a watched DDP job: 2 ranks, 100 ms steps",
            probes.launched_ddp("--hang_after=1min"),
            (Figure("ms per step", lambda sample: 1000 / sample.rate, at_most=1.03),),
            "the same, not watched", probes.launched_ddp(), pairs=3),
        Row("small-run", "`psim explore`, 4 nodes, 30 steps",
            probes.psim_runs("explore", "--runs", 2000, SMALL_JOB, 0), (per_run,), pairs=3)]


def cause_rows() -> list[Row]:
    """A slowing runs the job into two crashes, so that the forecast has to weigh all three."""
    faults = {"fault a.kind": "slow", "fault a.node": "trainer:3", "fault a.at": "100s",
              "fault a.factor": 4, "fault b.kind": "crash", "fault b.node": "server:0",
              "fault b.at": "1000s", "fault c.kind": "crash", "fault c.node": "trainer:7",
              "fault c.at": "1100s", "train.compute": "lognormal(1s, 0.1)",
              "expect.outcome": "aborted"}
    jobs = {trainers: timing(trainers, 500) | faults for trainers in (16, 4000)}
    return [Row(f"cause-{trainers}", f"`psim run` of {trainers:,} trainers that three faults end",
                probes.psim_timed("run", job), (seconds(),), "`psim why`",
                probes.psim_timed("why", job), 3)
            for trainers, job in jobs.items()]


def script_rows() -> list[Row]:
    """The scripts need a current PyTorch: see --torch-python."""
    return [
        Row("script-explore", "`psim explore` of a DDP script, 4 ranks, 100 runs, with its start",
            script_probes.explored(100), rates("runs", 20), "torchrun", script_probes.launched, 3),
        Row("script-all-reduce", "4 MiB, 4 ranks", script_probes.all_reduces(300, False),
            rates("all-reduces", 1), "Gloo", script_probes.all_reduces(300, True), 3),
        Row("script-timeout", "that script until a 30-minute timeout, after start-up",
            script_probes.timed_out, (seconds(1),), pairs=3),
        Row("script-256", "that script on 256 ranks; the memory of all together",
            script_probes.on_many(256),
            (seconds(), Figure("CPU-s", lambda sample: 1 / sample.cpu_rate), memory(24 * 1024)),
            pairs=1),
        Row("plugin-explore", "`psim explore` of a Python barrier, 3 trainers, 20 steps",
            script_probes.barrier_explored(1000), rates("runs", 100), pairs=3)]


def diagnosis_rows() -> list[Row]:
    figures = (seconds(60), memory(2048))
    return [
        Row("diagnose-pickle", "4,096 dumps of 2,000 entries", dump_probes.diagnosed(4096), figures,
            pairs=1),
        Row("diagnose-json", "the same as JSON", dump_probes.diagnosed(4096, True), figures,
            pairs=1),
        Row("diagnose-peer", "32 such dumps", dump_probes.diagnosed(32), rate("entries/s", 1),
            "PyTorch's analyser", dump_probes.analysed(32), 3)]


def growth_row(name: str, settings: dict[str, Any], key: str, most_memory: float) -> Row:
    """Ten times the work may take half as long again per unit, as it outgrows the caches."""
    more = 10 * settings[key]
    return Row(f"scale-{name}", f"`{key}` = {more:,}", psim_run(settings | {key: more}),
               (seconds(15), memory(most_memory)), f"{settings[key]:,}", psim_run(settings), 3)


def psim_sections(count: int) -> Probe:
    text = "".join(f"[node trainer:{t}]\ncompute = 5ms\n" for t in range(count))
    return psim_run(timing(count, 1), text=text)


def growth_rows() -> list[Row]:
    wide = MLP | ENDS_ONLY | {"model.hidden": 1000, "train.batch": 24, "train.steps": 50}
    rows = [growth_row("trainers", timing(10_000, 5), "cluster.trainers", 10),
            growth_row("ring", timing(10_000, 5) | TIMES["random"] | {"train.mode": "allreduce"},
                       "cluster.trainers", 10),
            growth_row("parameters", wide, "model.hidden", 10),
            growth_row("rows", {"data.rows": 200_000}, "data.rows", 10)]
    restart = timing(4, 5) | {"cluster.servers": 1000, "fault all.kind": "crash",
                              "fault all.node": "server:*", "fault all.at": "step 4",
                              "fault all.restart_after": "1s"}
    timeouts = timing(4, 20_000) | {"train.compute": "exponential(10ms)",
                                    "barrier.timeout": "5ms", "barrier.on_timeout": "proceed"}
    rows += [growth_row("heters", timing(10_000, 2) | {"cluster.heters": 100}, "cluster.heters", 2),
             growth_row("restart", restart, "cluster.servers", 10),
             growth_row("timeouts", timeouts, "train.steps", 1.1),
             Row("scale-sections", "30,000 `[node]` sections", psim_sections(30_000),
                 (seconds(15), memory(10)), "3,000", psim_sections(3000), 3)]
    for mode in ("sync", "async", "half_async", "geo", "ssp", "allreduce"):
        job = {"train.mode": mode, "cluster.trainers": 4, "train.batch": 4, "train.steps": 10_000}
        rows.append(growth_row(f"steps-{mode}", job, "train.steps", 1.1))
    return rows


ROWS = (simulation_rows() + rank_rows() + ring_rows() + wall_rows() + core_rows() + cost_rows() +
        cause_rows() + script_rows() + diagnosis_rows() + growth_rows())
