"""Probes: the programs that the benchmark times, each run once per call."""
import json
import os
import shlex
import subprocess
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Callable

PEERS = Path(__file__).resolve().parent / "peers"
RELEASE = "f1d5c37"

# One machine needs no fast network, and not looking for one shortens mpirun's start.
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
          "--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "mpi_yield_when_idle", "1"]


class Failure(Exception):
    """A program is missing, or did not do its work."""


@dataclass(frozen=True)
class Sample:
    rate: float  # Work per second of the timed part.
    elapsed: float  # Seconds that the whole command took.
    peak: float  # Bytes that its largest process had in memory.
    cpu_rate: float = 0  # Work per CPU second of all its processes, where that is measured.


@dataclass
class Bench:
    """Where things are, and what the runs have told of the software."""
    psim: Path
    folder: Path
    torch_python: str
    release: Path | None = None
    facts: dict[str, str] = field(default_factory=dict)

    def run(self, command: list[str]) -> tuple[str, float, float]:
        """The command's output, seconds and peak bytes."""
        # A child of ours would count the interpreter's memory as its own; a child of time does not.
        usage = self.folder / "usage"
        started = time.perf_counter()
        output = output_of(["time", "-f", "%M", "-o", str(usage), *command], self.folder)
        return output, time.perf_counter() - started, 1024 * float(usage.read_text())

    def build(self, source: str, compiler: str, package: str) -> str:
        program = self.folder / Path(source).stem
        if not program.exists():
            flags = shlex.split(output_of(["pkg-config", "--cflags", "--libs", package]))
            output_of([compiler, "-O3", "-march=native", str(PEERS / source), "-o", str(program),
                       *flags])
        return str(program)

    def build_release(self) -> Path:
        """From the history of this checkout."""
        source = self.folder / RELEASE
        output_of(["git", "clone", "--quiet", str(PEERS.parents[2]), str(source)])
        for command in (["git", "checkout", "--quiet", RELEASE], ["./autogen.sh"],
                        ["./configure"], ["make", f"-j{len(os.sched_getaffinity(0))}"]):
            output_of(command, source)
        return source / "psim"


Probe = Callable[[Bench], Sample]


def output_of(command: list[str], folder: Path | None = None) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    for held_back in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        environment.pop(held_back, None)
    try:
        done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise Failure(f"{command[0]} is missing; run tools/packages bench") from error
    if done.returncode != 0:
        raise Failure(f"{shlex.join(command)} failed:\n{done.stderr or done.stdout}".rstrip())
    return done.stdout


def launcher(ranks: int) -> list[str]:
    return [*MPIRUN, "-np", str(ranks)] if ranks else []


def psim_command(bench: Bench, verb: str, settings: dict[str, Any], text: str = "") -> list[str]:
    (bench.folder / "job.ini").write_text(text)
    overrides = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
    return [str(bench.psim), verb, "job.ini", *overrides]


def psim_run(settings: dict[str, Any], ranks: int = 0, counts: str = "trainer_steps",
             text: str = "") -> Probe:
    """`psim run` as a user types it: with its checks, digest and record. 0 ranks is no mpirun."""
    def probe(bench: Bench) -> Sample:
        output, elapsed, peak = bench.run(
            [*launcher(ranks), *psim_command(bench, "run", settings, text), "--json"])
        summary = json.loads(output)
        bench.facts["kernels"] = f"psim's {summary['host']['kernels']} kernels"
        return Sample(summary[counts] / summary["host"]["seconds"], elapsed, peak)
    return probe


def psim_timed(verb: str, settings: dict[str, Any]) -> Probe:
    def probe(bench: Bench) -> Sample:
        _, elapsed, peak = bench.run(psim_command(bench, verb, settings))
        return Sample(1 / elapsed, elapsed, peak)
    return probe


def in_release(measured: Probe) -> Probe:
    def probe(bench: Bench) -> Sample:
        bench.release = bench.release or bench.build_release()
        return measured(replace(bench, psim=bench.release))
    return probe


def psim_runs(verb: str, flag: str, runs: int, settings: dict[str, Any], ranks: int) -> Probe:
    """A command that makes many runs, timed whole."""
    def probe(bench: Bench) -> Sample:
        _, elapsed, peak = bench.run(
            [*launcher(ranks), *psim_command(bench, verb, settings), flag, str(runs)])
        return Sample(runs / elapsed, elapsed, peak)
    return probe


def side_by_side(copies: int, verb: str, settings: dict[str, Any], work: int, *flags: str) -> Probe:
    """Processes that share nothing, each with all of `work`: the most that the cores can give.

    A run is timed by itself, like `psim_run`. Other commands are timed whole, and so under mpirun.
    """
    def probe(bench: Bench) -> Sample:
        command = shlex.join([*psim_command(bench, verb, settings), *flags])
        if verb != "run":
            _, elapsed, peak = bench.run([*launcher(copies), "env", "-i", "sh", "-c", command])
            return Sample(copies * work / elapsed, elapsed, peak)
        _, elapsed, peak = bench.run(["sh", "-c", f"for n in $(seq {copies}); do "
                                      f"{command} --json -o $n.h5 >$n.json & done; wait"])
        return Sample(sum(work / json.loads((bench.folder / f"{n + 1}.json").read_text())
                          ["host"]["seconds"] for n in range(copies)), elapsed, peak)
    return probe


def run_peer(bench: Bench, command: list[str], work: int) -> Sample:
    output, elapsed, peak = bench.run(command)
    report = json.loads(output)
    if "library" in report:
        bench.facts["torch"] = report["library"]
    return Sample(work / report["seconds"], elapsed, peak)


def simgrid(trainers: int, steps: int) -> Probe:
    def probe(bench: Bench) -> Sample:
        program = bench.build("simgrid_ps.cpp", "c++", "simgrid")
        version = output_of(["pkg-config", "--modversion", "simgrid"]).strip()
        bench.facts["simgrid"] = f"SimGrid {version}"
        return run_peer(bench, [program, str(trainers), str(steps)], trainers * steps)
    return probe


def mpi_floor(floats: int, steps: int) -> Probe:
    def probe(bench: Bench) -> Sample:
        program = bench.build("mpi_floor.c", "cc", "ompi-c")
        return run_peer(bench, [*launcher(4), program, str(floats), str(steps)], steps)
    return probe


def torch(script: str, *arguments: int) -> Probe:
    """The last argument is the number of steps."""
    return lambda bench: run_peer(
        bench, [bench.torch_python, str(PEERS / script), *map(str, arguments)],
        arguments[-1])


def launched_ddp(*flags: str) -> Probe:
    """Two ranks with steps of 100 ms. Only PyTorch 2 reports its calls: give --torch-python."""
    steps = 100

    def probe(bench: Bench) -> Sample:
        output, elapsed, peak = bench.run(
            [str(bench.psim), "launch", "--python", bench.torch_python, "--nproc-per-node=2",
             *flags, str(PEERS / "torch_ddp.py"), str(steps), "0.1"])
        report = next(line for line in output.splitlines() if line.startswith("{"))
        return Sample(steps / json.loads(report)["seconds"], elapsed, peak)
    return probe
