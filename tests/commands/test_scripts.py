"""What can be said of scripts without PyTorch. `make check-torch` runs real ones."""
import sys

import pytest


@pytest.mark.parametrize("torch, words", [
    ("raise ModuleNotFoundError('no torch here')", "cannot import PyTorch (ModuleNotFoundError"),
    ("__version__ = '1.13.1'", "has PyTorch 1.13.1, and psim needs"),
    ("__version__ = '9.0.0'", "has PyTorch 9.0.0, which psim does not support")])
def test_a_python_that_will_not_do_is_named(psim, torch, words):
    psim.write("packages/torch/__init__.py", torch)
    psim.write("train.py", "open('ran', 'w')")
    environment = {**psim.environment(), "PYTHONPATH": str(psim.folder / "packages")}
    done = psim("--python", sys.executable, "--", "train.py", "--help", env=environment, status=3)
    assert words in done.stderr and sys.executable in done.stderr
    assert not (psim.folder / "ran").exists()


@pytest.mark.parametrize("arguments, words", [
    ("-- absent.py", "absent.py: cannot read the script"),
    ("train.py", "a script goes last, after `--`"),
    ("-- python3 train.py", "psim starts the script itself"),
    ("--python absent -- train.py", "absent: cannot be run"),
    ("--log_dir train.py -- train.py", "cannot hold the ranks' output"),
    ("--clock wall -- train.py", "a script runs on the virtual clock"),
    ("--python python3 empty.ini", "is for a script"),
    ("nan.ini", "nan.ini:2: a fault of kind nan is for scripts"),
    ("explore empty.ini --set explore.faults=nan", "are for scripts"),
    ("push.ini -- train.py", "push.ini:4: messages"),
])
def test_mistakes_are_refused(psim, arguments, words):
    psim.write("train.py", "")
    psim.write("empty.ini", "")
    psim.write("nan.ini", "[fault f]\nkind = nan\nnode = trainer:0\n")
    psim.write("push.ini", "[fault f]\nkind = drop\nnode = trainer:0\nmessages = push\n")
    assert words in psim(*arguments.split(), status=2).stderr


def test_two_dashes_before_a_scenario_only_end_the_options(psim):
    psim.write("-odd.ini", "[train]\nsteps = 3\n")
    assert "after 3 updates" in psim("run", "-o", "none", "--", "-odd.ini").stdout
