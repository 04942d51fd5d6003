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
