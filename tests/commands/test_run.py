from conftest import TOP

TIMEOUT = TOP / "scenarios" / "barrier-timeout.ini"


def test_a_crash_times_the_barrier_out_under_mpirun(psim):
    summary = psim.summary(TIMEOUT, ranks=4)
    [timeout] = summary["barrier_timeouts"]
    assert round(timeout["time"] - timeout["opened"], 9) == 2
    assert (timeout["step"], timeout["phase"], timeout["missing"]) == (40, "send", ["trainer:2"])
    cause = summary["diagnosis"][-1]
    assert TIMEOUT.read_text().splitlines()[cause["line"] - 1] == f"[fault {cause['fault']}]"
    assert summary["host"]["mpi_messages"] == summary["messages"]


def test_an_override_of_steps_or_epochs_takes_the_others_place(psim):
    psim.write("steps.ini", "[data]\nrows = 144\n[train]\nsteps = 7")
    psim.write("epochs.ini", "[data]\nrows = 144\n[train]\nepochs = 7")
    assert psim.summary("steps.ini", "--set", "train.epochs=2")["updates"] == 4
    assert psim.summary("epochs.ini", "--set", "train.steps=3")["updates"] == 3


def test_keys_that_paddles_barriers_ignore_get_a_warning(psim):
    psim.write("s.ini", "[barrier]\nkind = paddle_counter\nquorum = 2\non_timeout = evict")
    errors = psim("s.ini", status=None).stderr
    assert "s.ini:3: warning" in errors and "s.ini:4: warning" in errors


def test_the_vector_kernels_change_no_result(psim):
    psim.write("s.ini", "[model]\nkind = mlp\nhidden = 37, 20\n[data]\nrows = 900\n"
                        "[train]\noptimizer = adam\ncompute = lognormal(10ms, 0.3)")
    off = {**psim.environment(), "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F"}
    usual, portable = psim.summary("s.ini"), psim.summary("s.ini", env=off)
    assert portable.pop("host")["kernels"] == "portable"
    assert portable == {key: value for key, value in usual.items() if key != "host"}
