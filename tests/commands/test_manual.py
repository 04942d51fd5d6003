"""Runs the commands that the manual shows, and compares what they print.

A block that starts with "# NAME.ini" or "# NAME.py" is written to that file. In a `console` block,
a line that starts with "$ " is a command, and the lines below it are its output. With
PSIM_REWRITE=1 the pages are rewritten with the output found, to be reviewed as a diff.
"""
import os
import re
import subprocess
import sys

import pytest
from conftest import BUILD, TOP

BLOCK = re.compile(r"^```(ini|python|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def shell_environment(psim):
    """As if psim were installed."""
    psim.write("pkgconfig/psim.pc", f"scenariodir={TOP}/scenarios\nName: psim\nDescription:\n"
               f"Version: 0\nCflags: -I{TOP}/src/include\n")
    (psim.folder / "scenarios").symlink_to(TOP / "scenarios")
    # The one that has NumPy.
    psim.write("bin/python3", f'#!/bin/sh\nexec "{sys.executable}" "$@"').chmod(0o755)
    return {**psim.environment(ranks=4), "PATH": f"{BUILD}:{psim.folder}/bin:{os.environ['PATH']}",
            "PKG_CONFIG_PATH": str(psim.folder / "pkgconfig")}


@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md", "docs/plugins.md",
                                  "docs/data.md", "docs/sweep.md", "docs/timeout.md",
                                  "docs/why.md"])
def test_the_commands_print_what_the_page_shows(psim, name):
    environment = shell_environment(psim)
    commands = []

    def transcript(command):
        commands.append(command)
        done = subprocess.run(command, shell=True, cwd=psim.folder, env=environment, text=True,
                              capture_output=True, stdin=subprocess.DEVNULL, timeout=120)
        # 1 is psim's status for a failure that it has found; from anything else it is an error.
        assert done.returncode in ((0, 1) if command.startswith("psim") else (0,)), done.stderr
        return f"$ {command}\n{done.stdout}"

    def replay(block):
        if block[1] == "console":
            shown = re.findall(r"^\$ (.*)", block[2], re.MULTILINE)
            return f"```console\n{''.join(map(transcript, shown))}```"
        if file := re.match(r"# (\S+\.(ini|py))\n", block[2]):
            psim.write(file[1], block[2])
        return block[0]

    page = (TOP / name).read_text()
    replayed = BLOCK.sub(replay, page)
    assert commands
    if os.environ.get("PSIM_REWRITE"):
        (TOP / name).write_text(replayed)
    assert replayed == page


def test_every_link_between_pages_leads_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)}

    links = [(page, page.parent / target if target else page, anchor)
             for page in [TOP / "README.md", *TOP.glob("docs/*.md")]
             for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text())]
    assert links
    assert [(page.name, target.name, anchor) for page, target, anchor in links
            if not target.exists() or (anchor and anchor not in anchors(target))] == []
