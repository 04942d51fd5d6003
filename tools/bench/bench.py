#!/usr/bin/python3
"""Measures psim against its peers, and prints a Markdown table.

The two sides of a row run in turn, so that both meet the same state of the machine. A ratio is the
median over those pairs, and its spread is their least and greatest.
"""
import argparse
import math
import os
import platform
import re
import sys
import tempfile
from pathlib import Path
from statistics import median

from probes import RELEASE, Bench, Failure, Sample, output_of
from rows import ROWS, Figure, Row

HEADER = ["Row", "Work", "psim", "Against", "Its figure", "Ratio (spread)", "Target"]


def number(value: float) -> str:
    """To three significant digits."""
    places = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{round(value, places):,.{max(places, 0)}f}"


def target(figure: Figure, value: float, unit: str) -> str:
    if figure.at_least is not None:
        bound, is_met = f"≥ {figure.at_least:g}", value >= figure.at_least
    elif figure.at_most is not None:
        bound, is_met = f"≤ {figure.at_most:g}", value <= figure.at_most
    else:
        return ""
    return f"{bound}{unit}: {'met' if is_met else '**missed**'}"


def cells(row: Row, figure: Figure, ours: list[Sample], theirs: list[Sample]) -> list[str]:
    value = median(map(figure.of, ours))
    start = [row.name, row.work, f"{number(value)} {figure.unit}"]
    if not theirs:
        return [*start, "", "", "", target(figure, value, f" {figure.unit}")]
    ratios = [figure.of(a) / figure.of(b) for a, b in zip(ours, theirs)]
    return [*start, row.against, number(median(map(figure.of, theirs))),
            f"{number(median(ratios))}x ({number(min(ratios))}–{number(max(ratios))})",
            target(figure, median(ratios), "x")]


def measure(bench: Bench, row: Row, pairs: int) -> list[list[str]]:
    ours: list[Sample] = []
    theirs: list[Sample] = []
    sides = [(row.ours, ours)] + ([(row.theirs, theirs)] if row.theirs else [])
    for _ in range(pairs):
        for probe, samples in sides:
            samples.append(probe(bench))
        sides.reverse()
    return [cells(row, figure, ours, theirs) for figure in row.figures]


def machine(bench: Bench) -> str:
    name = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    gibibytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    software = [output_of([str(bench.psim), "--version"]).strip(),
                f"Open MPI {output_of(['pkg-config', '--modversion', 'ompi-c']).strip()}",
                *bench.facts.values()]
    return (f"{name[1] if name else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
            f"{gibibytes:.0f} GiB; {', '.join(software)}.")


def print_line(line: list[str]) -> None:
    print("| " + " | ".join(line) + " |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__,
                                     epilog="rows: " + " ".join(row.name for row in ROWS))
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a name or its start (default: all)")
    parser.add_argument("--psim", type=Path, default=Path("psim"), help="the program (./psim)")
    parser.add_argument("--pairs", type=int, help="how many for each row (1 to 15, by the row)")
    parser.add_argument("--torch-python", default=sys.executable,
                        help="the Python whose PyTorch is the peer (this one)")
    parser.add_argument("--release", type=Path,
                        help=f"psim as of {RELEASE} (by default, built from the git history)")
    arguments = parser.parse_args()
    for start in arguments.rows:
        if not any(row.name.startswith(start) for row in ROWS):
            parser.error(f"no row's name starts with '{start}'; --help lists them")
    if arguments.pairs is not None and arguments.pairs < 1:
        parser.error("--pairs must be at least 1")
    if not arguments.psim.is_file():
        parser.error(f"there is no program {arguments.psim}; name it with --psim")

    status = 0
    print_line(HEADER)
    print_line(["---"] * len(HEADER))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.psim.resolve(), Path(folder), arguments.torch_python,
                      arguments.release and arguments.release.resolve())
        for row in ROWS:
            if not row.name.startswith(tuple(arguments.rows or [""])):
                continue
            try:
                for line in measure(bench, row, arguments.pairs or row.pairs):
                    print_line(line)
            except Failure as failure:
                print(f"bench: {row.name}: {failure}", file=sys.stderr)
                status = 3
        print("\n" + machine(bench))
    return status


if __name__ == "__main__":
    sys.exit(main())
