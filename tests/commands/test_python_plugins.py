"""Barriers and NumPy models in Python. `make check-torch` has the PyTorch ones."""
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import wait_until
from test_plugins import EXAMPLES, build, example

JOB = "[train]\nsteps = 8\n[barrier]\nkind = roll_call\ntimeout = 1s\n"
ROLL_CALL, HUBER = ((EXAMPLES / f"{name}.py").read_text() for name in ("roll_call", "huber"))
REPEAT = "self.server.answer(arrival)  # A repeat, so the answer was lost."
OPENING = "self.is_updating = True"


def plugin(psim, source, old="", new=""):
    assert old in source
    psim.write("mine.py", source.replace(old, new))
    psim.write("job.ini", JOB if "barrier" in source else "[model]\nkind = huber\n"
               "[data]\nrows = 257\n[train]\nsteps = 8\n")
    return "--plugin", "mine.py", "--python", sys.executable


def place(text):
    return f"mine.py:{ROLL_CALL[:ROLL_CALL.index(text)].count(chr(10)) + 1}"


def timeless(summary):
    return {**summary, "host": None}


def test_the_barrier_explores_as_the_one_in_c_does_and_needs_no_library(psim):
    python = plugin(psim, ROLL_CALL)
    for name in ("numpy", "torch"):
        psim.write(f"{name}.py", "raise ImportError")
    words = ["explore", "job.ini", "--runs", 1000]
    assert (psim.summary(*words, *python, env={**os.environ, "PYTHONPATH": str(psim.folder)})
            == psim.summary(*words, build(psim, "roll_call", example("roll_call"))))


def test_its_summary_is_that_of_the_one_in_c_through_restarts_and_on_several_ranks(psim):
    python = plugin(psim, ROLL_CALL)
    psim.write("job.ini", JOB.replace("8", "60").replace("1s", "never") + """
[checkpoint]\nevery = 5\n[rpc]\ndeadline = 50ms\nretries = 100
[fault a]\nkind = crash\nnode = server:0\nat = step 12\nfor = 20ms
[fault b]\nkind = crash\nnode = trainer:1\nat = step 30\nfor = 20ms
[fault c]\nkind = drop\nnode = server:0\nprobability = 0.05\n""")
    expected = psim.summary("job.ini", build(psim, "roll_call", example("roll_call")))
    assert expected["rollbacks"] and expected["restarts"] == 2
    assert timeless(psim.summary("job.ini", *python, ranks=2)) == timeless(expected)


def test_a_standby_that_takes_over_on_another_rank_has_a_barrier_of_its_own(psim):
    python = plugin(psim, ROLL_CALL)
    psim.write("job.ini", JOB.replace("1s", "9s") + "[cluster]\ntrainers = 2\nreplicas = 1\n"
               "[fault a]\nkind = pause\nnode = server:0\nat = step 4\nfor = 3s\n")
    expected = psim.summary("job.ini", build(psim, "roll_call", example("roll_call")))
    assert timeless(psim.summary("job.ini", *python)) == timeless(expected)

    psim.write("mine.py", ROLL_CALL.replace(OPENING, "assert self.server.config.first_step == 1; "
                                            + OPENING))
    alone, spread = (psim.summary("job.ini", *python, ranks=ranks, status=1) for ranks in (None, 2))
    assert alone["violations"][0]["invariant"] == "plugin_error"
    assert timeless(spread) == timeless(alone)


def test_an_exception_is_shrunk_and_replays_with_its_traceback(psim):
    python = plugin(psim, ROLL_CALL, REPEAT, "{}['absent']")
    failure = psim.summary("explore", "job.ini", "--save", "bug.ini", *python, status=1)["failure"]
    assert failure["name"] == "plugin_error" and failure["faults"] == 1
    assert f"raised KeyError: 'absent', at {place(REPEAT)}" in failure["message"]
    done = psim(*failure["replay"].split()[1:], "--seed", 77, status=1)
    assert sys.executable in failure["replay"] and "<psim" not in done.stderr
    for words in "Traceback", "{}['absent']", "from bug.ini, with seed 77", "[fault ":
        assert words in done.stderr


@pytest.mark.parametrize("statement, invariant, words", [
    ("import os; os.abort()", "plugin_error", "by signal 6"),
    ("raise SystemExit", "plugin_error", "raised SystemExit"),
    ("while True: self.server.draw_wakeup_ns()", "plugin_error", "keeps calling its server"),
    ("self.server.evict(-1)", "plugin_misuse", "a trainer that does not exist"),
    ("self.server.set_timer(1e-3)", "plugin_misuse", "a time in the past")])
def test_a_barrier_that_goes_wrong_fails_its_run(psim, statement, invariant, words):
    found = psim.summary("job.ini", *plugin(psim, ROLL_CALL, OPENING, statement), status=1)
    [violation] = found["violations"]
    assert violation["invariant"] == invariant and words in violation["message"]


def test_a_loop_is_stopped_and_named(psim):
    done = psim("job.ini", *plugin(psim, ROLL_CALL, OPENING, "while True: pass"), status=3)
    assert f"it loops, in open_phase at {place(OPENING)}" in done.stderr
    assert "with seed 1" in done.stderr and "kind = roll_call" in done.stderr


def test_each_run_has_fresh_globals_and_the_draws_of_its_seed(psim):
    python = plugin(psim, ROLL_CALL + "\nimport random\nMADE = []\n", "super().__init__(server)",
                    "super().__init__(server); MADE.append(1); "
                    "print('made', len(MADE), server.draw_wakeup_ns(), random.random())")
    words = ["--set", "barrier.wakeup=3ms", *python]
    first, again = psim("test", "job.ini", "./job.ini", *words).stderr.splitlines()
    assert first == again and first.startswith("made 1 3000000 0.")
    assert psim("job.ini", "--seed", 2, *words).stderr.strip() != first


def test_no_process_outlives_a_psim_that_is_killed(psim):
    python = plugin(psim, ROLL_CALL, OPENING, "import os, subprocess; "
                    "child = subprocess.Popen(['sleep', '60'], start_new_session=True); "
                    "open('new', 'w').write(f'{os.getpid()} {os.getppid()} {child.pid}'); "
                    "os.rename('new', 'pids'); child.wait()")
    process = subprocess.Popen(psim.command("job.ini", *python), cwd=psim.folder)
    wait_until((psim.folder / "pids").exists)
    process.kill()
    process.wait()

    def is_gone(pid):
        try:
            return ") Z" in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True
    wait_until(lambda: all(map(is_gone, (psim.folder / "pids").read_text().split())))


@pytest.mark.parametrize("source, old, new, status, words", [
    (ROLL_CALL, "import psim\n", "import absent\n", 2, "No module named 'absent'"),
    (ROLL_CALL, "def arrive", "def arrived", 2, "lacks `arrive`"),
    (ROLL_CALL, '@psim.barrier("roll_call")', "", 2, "adds no barrier and no model"),
    (ROLL_CALL, '"roll_call")', '"sound")', 2, "that name is taken"),
    (HUBER, "np.zeros(())", "1 / 0", 2, "job.ini:2: the model 'huber' raised ZeroDivisionError"),
    (HUBER, "clipped.mean()", "clipped", 3, "the gradients are {'weight': (13,), 'bias': (")],
    ids=["import", "arrive", "nothing", "name", "start", "shape"])
def test_mistakes_are_named(psim, source, old, new, status, words):
    assert words in psim("job.ini", *plugin(psim, source, old, new), status=status).stderr


def last_parameters(psim):
    with h5py.File(psim.folder / "job.h5") as record:
        return {name: values[-1] for name, values in record["snapshots/parameters"].items()}


@pytest.mark.parametrize("settings", ["train.mode=geo model.l2=0.1", "run.clock=wall"])
def test_the_numpy_model_descends_as_the_one_in_c_does(psim, settings):
    sets = [f"--set={each}" for each in settings.split()]
    loss = psim.summary("job.ini", *plugin(psim, HUBER), *sets)["loss"]
    found = last_parameters(psim)
    in_c = psim.summary("job.ini", build(psim, "huber", example("huber")), *sets)
    assert loss == pytest.approx(in_c["loss"], abs=1e-6) and list(found) == ["weight", "bias"]
    for name, expected in last_parameters(psim).items():
        np.testing.assert_allclose(found[name], expected, atol=1e-6)


def test_more_arrays_than_variables_are_joined_and_no_accuracy_is_made_up(psim):
    python = plugin(psim, """
import numpy as np, psim
NAMES = [f"layer.{i}.{kind}" for i in range(20) for kind in ("weight", "bias")]
@psim.numpy_model("huber", task="classes", start=lambda _: {name: np.zeros(2) for name in NAMES})
def slopes(parameters, inputs, labels):
    return 0.0, {name: np.full(2, -i) for i, name in enumerate(parameters)}
""")
    assert psim.summary("job.ini", *python, "--set=train.learning_rate=0.125")["accuracy"] is None
    found = last_parameters(psim)
    assert len(found) == 32 and found["layer_14_bias"].ravel() == pytest.approx([29, 29])
    assert found["other_biases"].ravel()[::2] == pytest.approx([31, 33, 35, 37, 39])


def test_a_loss_that_is_no_number_is_pointed_out(psim):
    python = plugin(psim, """
import numpy as np, psim
@psim.numpy_model("huber", task="regression", start=lambda _: {"w": np.zeros(2)})
def flat(parameters, inputs, labels):
    return float("nan"), {"w": np.zeros(2)}
""")
    assert "not a finite number" in psim.summary("job.ini", *python)["warnings"][0]


def test_a_barrier_that_lets_trainers_pass_before_it_opens_is_caught(psim):
    python = plugin(psim, ROLL_CALL + """

arrive = RollCall.arrive
RollCall.arrive = lambda self, arrival: (self.server.answer(arrival), arrive(self, arrival))
""")
    summary = psim.summary("job.ini", *python, status=1)
    assert summary["violations"][0]["invariant"] == "early_release"


def test_a_timer_is_not_in_the_past_for_a_pause_within_the_call(psim):
    python = plugin(psim, ROLL_CALL + """

def updated(self, original=RollCall.updated):
    original(self)
    self.server.set_timer(self.server.now_ns + self.server.config.timeout_ns)

RollCall.updated = updated
""")
    pause = ["kind=pause", "node=server:0", "at=step 2 before send_barrier.reply", "for=3s"]
    summary = psim.summary("job.ini", *python, *(f"--set=fault f.{each}" for each in pause),
                           status=None)
    assert summary["faults"][0]["fired"] == 1 and summary["violations"] == []


def test_what_a_run_leaves_in_a_helper_module_is_gone_in_the_next(psim):
    psim.write("helper.py", "runs = []\n")
    counts_runs = "\nimport helper\nassert not helper.runs\nhelper.runs += [1]\n"
    python = plugin(psim, ROLL_CALL + counts_runs)
    psim("explore", "job.ini", *python, "--runs", 5)
