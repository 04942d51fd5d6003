"""What is too large is refused by name, within 4 GB and 10 s of processor time."""
import gzip
import resource
import subprocess

import pytest


def cap(memory=4 << 30):
    def apply():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    return apply


@pytest.fixture
def capped(psim):
    if "Sanitizer" in psim("--version", status=None, preexec_fn=cap()).stderr:
        pytest.skip("a sanitizer cannot start in a limited address space")
    return lambda text, status, **limits: psim(psim.write("s.ini", text), "-o", "none", "--quiet",
                                               status=status, preexec_fn=cap(**limits)).stderr


@pytest.mark.parametrize("text, limit", [
    ("[cluster]\ntrainers = 1e9", "limit of 4000000"),
    ("[data]\nrows = 1e12", "limit of 1000000000"),
    ("[model]\nhidden = 1e6, 1e6\nkind = mlp", "limit of 250,000,000 parameters"),
    ("[train]\ncompute = 1e6d", "limit of 100 years"),
    ("[model]\nkind = mlp\nhidden = 1e6\n[train]\nbatch = all", "a batch is limited"),
    ("[data]\nfile = /dev/zero", "not text"),
    ("\n" * 100001, "limited to 100,000 lines"),
    ("[expect]\n" + "".join(f"k{i} = 1\n" for i in range(1001)), "limited to 1,000 keys"),
], ids=range(8))
def test_a_stated_limit_is_named(capped, text, limit):
    assert limit in capped(text, status=2)


@pytest.mark.parametrize("text, subject", [
    ("[data]\nrows = 1e9", "s.ini:2: 1000000000 rows of 13 features"),
    ("[cluster]\ntrainers = 1e6\nservers = 1000\n[model]\nkind = none",
     "s.ini:2: 1000000 trainers"),
    ("[model]\nhidden = 15000, 15000\nkind = mlp", "s.ini:2: 225240001 parameters on 3 trainers"),
    ("[cluster]\ntrainers = 5000\n[model]\nkind = mlp\nhidden = 1000, 1000", "on 5000 trainers"),
    ("[data]\nfile = wide\n[cluster]\ntrainers = 50", "99000001 parameters on 50 trainers"),
], ids=range(5))
def test_what_cannot_fit_in_memory_is_refused_before_it_is_allocated(psim, capped, text, subject):
    psim.write("wide", "1 99000000:1\n" * 100)
    message = capped(text, status=3)
    assert subject in message and "limit" in message and "of memory" in message


@pytest.mark.parametrize("unit, members, status, limit", [
    (b"1", 100, 2, "a line is limited to 64 MB"),
    (b"# " + b"x" * 997 + b"\n", 300, 2, "limited to 200 times its packed size"),
], ids=["line", "ratio"])
def test_a_gzip_bomb_is_refused(psim, capped, unit, members, status, limit):
    member = gzip.compress(unit * (1000000 // len(unit)))
    (psim.folder / "rows.gz").write_bytes(gzip.compress(b"1,2\n" * 999) + member * members)
    assert limit in capped("[data]\nfile = rows.gz", status=status)


def test_a_file_that_outgrows_memory_is_refused_at_its_line(psim, capped):
    (psim.folder / "rows.gz").write_bytes(gzip.compress((b"1," * 99 + b"1\n") * 5000) * 190)
    message = capped("[data]\nfile = rows.gz", status=3, memory=200 << 20)
    assert "rows.gz:" in message and "the address-space limit" in message


def test_a_million_trainers_are_allowed(capped):
    text = "[cluster]\ntrainers = 1e6\n[model]\nkind = none\n[run]\ntime_limit = 0\n" \
           "[expect]\noutcome = stopped"
    assert capped(text, status=0) == ""


@pytest.mark.parametrize("other, message", [(None, "cannot be read"), ("1,2\n" * 4, "different")])
def test_a_file_that_one_rank_lacks_or_sees_otherwise_ends_all_ranks(psim, other, message):
    """/proc/self/cwd stands in for a path that leads to another disk on another host."""
    scenario = psim.write("s.ini", "[data]\nfile = /proc/self/cwd/rows")
    psim.write("rows", "1,2\n" * 3)
    psim.write("host/rows" if other else "host/nothing", other or "")
    alone = psim.command(scenario, "-o", "none")
    done = subprocess.run(["mpirun", "-np", "2", *alone, ":", "-np", "1", "-wdir",
                           psim.folder / "host", *alone], cwd=psim.folder, text=True, timeout=120,
                          env=psim.environment(3), capture_output=True, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout, done.stderr.count(message)) == (2, "", 1)
