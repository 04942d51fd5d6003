"""These tests use the commands' fixtures, and a Python that has PyTorch."""
import importlib.util
import json
import os
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
spec = importlib.util.spec_from_file_location("commands", HERE.parent / "commands" / "conftest.py")
commands = importlib.util.module_from_spec(spec)
spec.loader.exec_module(commands)
psim, wait_until, TOP, BUILD = commands.psim, commands.wait_until, commands.TOP, commands.BUILD

PYTHON = os.environ["PSIM_TORCH_PYTHON"]
SCRIPTS = HERE / "scripts"


def line(script, comment):
    """FILE:LINE of the line that ends with the comment."""
    lines = (SCRIPTS / script).read_text().splitlines()
    [number] = [i for i, text in enumerate(lines, 1) if text.endswith(f"# {comment}")]
    return f"{SCRIPTS / script}:{number}"


def trainers(*ranks):
    return [f"trainer:{rank}" for rank in ranks]


@pytest.fixture
def script(psim):
    """Runs psim on "NAME.py ARGS", and returns its JSON."""
    def run(command, *settings, size=4, before=(), **options):
        name, *arguments = command.split()
        sets = [f"--set={each}" for each in (f"cluster.trainers={size}", *settings)]
        return json.loads(psim(*before, *sets, "--json", "--python", PYTHON, "--", SCRIPTS / name,
                               *arguments, timeout=900, **options).stdout)
    return run
