"""What a release gave, and every later version must: summaries, traces and built plugins.

`make pins` rewrites the files in tests/release from this build, to be reviewed as a diff."""
import json
import os
import subprocess

import pytest
from conftest import BUILD, TOP

PINNED = TOP / "tests" / "release"
SCENARIOS = sorted(path for path in (TOP / "scenarios").rglob("*.ini")
                   if path.parent.name != "large")
UNSTABLE = ("digest", "parameters_digest", "host")


def compare(path, found):
    if os.environ.get("PSIM_REWRITE"):
        path.write_text(found)
    assert found == path.read_text()


def as_lines(summary):
    """A line for each field, and for each item of a list, so that a diff is easy to read."""
    lines = []
    for key, value in sorted(summary.items()):
        if isinstance(value, list) and value:
            lines += [f"{key}.{i} = {json.dumps(item, sort_keys=True)}\n"
                      for i, item in enumerate(value[:12])]
            lines += [f"{key} has {len(value)} items\n"] * (len(value) > 12)
        elif key not in UNSTABLE:
            lines.append(f"{key} = {json.dumps(value, sort_keys=True)}\n")
    return "".join(lines)


@pytest.mark.parametrize("path", SCENARIOS, ids=lambda path: path.stem)
def test_a_shipped_scenario_has_its_pinned_summary(psim, path):
    if path.parent.name == "theory" and "-fsanitize" in (BUILD / "Makefile").read_text():
        pytest.skip("millions of like steps, which the build without sanitizers runs")
    summary = psim.summary(path.relative_to(TOP), "-o", "none", cwd=TOP)
    compare(PINNED / "summaries" / f"{path.stem}.txt", as_lines(summary))


@pytest.mark.parametrize("path", sorted((PINNED / "traces").glob("*.ini")), ids=lambda p: p.stem)
def test_a_small_run_has_its_pinned_trace(psim, path):
    done = psim(path, "-o", "none", "--verbose", "--json")
    compare(path.with_suffix(".txt"), done.stderr)


@pytest.mark.parametrize("name, settings", [
    ("roll_call", ["barrier.kind=roll_call"]),
    ("huber", ["model.kind=huber"]),
])
def test_a_plugin_built_against_the_released_header_runs(psim, name, settings):
    psim.write("include/psim.h", (PINNED / "plugin" / "psim_v1.h").read_text())
    subprocess.run(["cc", "-std=c11", "-shared", "-fPIC", "-Iinclude", "-o", "plugin.so",
                    TOP / "scenarios" / "plugins" / f"{name}.c"], cwd=psim.folder, check=True)
    summary = psim.summary("scenarios/barrier-timeout.ini", "-o", "none", "--plugin",
                           psim.folder / "plugin.so", *(f"--set={s}" for s in settings), cwd=TOP)
    compare(PINNED / "plugin" / f"{name}.txt", as_lines(summary))
