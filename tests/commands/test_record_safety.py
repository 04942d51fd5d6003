"""Nothing is lost: to kills, full disks, other runs, wrong paths or damaged files."""
import json
import os
import random
import re
import resource
import signal
import subprocess
import time
from contextlib import contextmanager

import h5py
import numpy as np
import pytest
from conftest import BUILD, wait_until
from records import CTR, ENDLESS, SHORT, count_snapshots, read_whole, stored_summary

KILLS = int(os.environ.get("PSIM_KILLS", 4))


@contextmanager
def running(psim, *arguments, ranks=None, **options):
    options = {"env": psim.environment(ranks), "stdout": subprocess.PIPE, **options}
    with subprocess.Popen(psim.command(*arguments, ranks=ranks), cwd=psim.folder, text=True,
                          stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGTERM if ranks else signal.SIGKILL)


def check_consistent(path):
    """Returns its contents, if its snapshots are all there."""
    record = read_whole(path)
    updates = record["snapshots/update"]
    assert {len(value) for name, value in record.items() if name.startswith("snapshots/")} == {
        len(updates)}
    assert list(updates[:-1]) == list(range(0, 20 * (len(updates) - 1), 20))
    assert record["snapshots/parameters/weight"][1:].all() and record["snapshots/loss"].all()
    return record


def test_a_kill_at_any_moment_leaves_a_readable_record(psim):
    psim.write("a.ini", ENDLESS)
    path = psim.folder / "a.h5"
    moments = random.Random(1)
    for kill in range(KILLS):
        path.unlink(missing_ok=True)
        with running(psim, "a.ini"):
            wait_until(lambda: count_snapshots(path) > 0 if kill == 0 else path.exists())
            time.sleep(moments.uniform(0, 0.55))
            seen = count_snapshots(path)
        record = check_consistent(path)
        assert len(record["snapshots/update"]) >= seen and "summary" not in record
        psim("diff", path, path)


@pytest.mark.parametrize("number, clock", [(signal.SIGINT, "virtual"), (signal.SIGTERM, "wall")])
def test_a_signal_stops_the_run_with_a_whole_record(psim, number, clock):
    psim.write("a.ini", ENDLESS)
    with running(psim, "a.ini", "--json", "--clock", clock) as process:
        wait_until(lambda: count_snapshots(psim.folder / "a.h5") > 1)
        process.send_signal(number)
        summary = json.loads(process.communicate(timeout=100)[0])
    assert (process.returncode, summary["outcome"]) == (1, "stopped")
    record = check_consistent(psim.folder / "a.h5")
    assert json.loads(record["summary"])["digest"] == summary["digest"]
    assert record["snapshots/update"][-1] == summary["updates"]


def test_a_signal_to_mpirun_does_too(psim):
    psim.write("a.ini", ENDLESS)
    environment = {**psim.environment(3), "OMPI_MCA_odls_base_sigkill_timeout": "2"}
    with running(psim, "a.ini", ranks=3, env=environment) as process:
        wait_until(lambda: count_snapshots(psim.folder / "a.h5") > 0)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=100)
    assert process.returncode != 0
    assert json.loads(check_consistent(psim.folder / "a.h5")["summary"])["outcome"] == "stopped"


@pytest.mark.parametrize("room", [3_000, 400_000])
def test_a_full_disk_ends_the_run_with_status_3(psim, room):
    psim(psim.write("a.ini", SHORT + "[record]\nevery = 20\n"))
    psim.write("a.ini", ENDLESS)
    done = psim("a.ini", "--quiet", status=3,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert done.stderr == "a.h5: cannot write the record: File too large\n"
    check_consistent(psim.folder / "a.h5")
    assert sorted(os.listdir(psim.folder)) == ["a.h5", "a.ini"]


def test_a_record_over_the_limit_is_refused_before_the_run(psim):
    psim.write("a.ini", ENDLESS.replace("every = 20", "every = 1") + "[model]\nkind = mlp\n")
    assert "limited to 100GB; raise [record] every" in psim("a.ini", status=2).stderr
    assert os.listdir(psim.folder) == ["a.ini"]


def write_foreign(path):
    with h5py.File(path, "w") as file:
        file.attrs["format_version"] = 1
        file["results"] = [1, 2, 3]


def cut_short(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_stored_bit(name):
    def flip(path):
        with h5py.File(path, "r") as record:
            offset = record[name].id.get_chunk_info(0).byte_offset + 17
        contents = bytearray(path.read_bytes())
        contents[offset] ^= 1
        path.write_bytes(contents)
    return flip


def spoil_the_size_of_a_text(path):
    contents = bytearray(path.read_bytes())
    contents[contents.index(b"GCOL") + 27] = 0x7f
    path.write_bytes(contents)


def edit(change):
    def apply(path):
        with h5py.File(path, "r+") as record:
            change(record)
    return apply


@pytest.mark.parametrize("make", [lambda path: path.write_text("notes"), write_foreign])
def test_another_kind_of_file_is_never_overwritten(psim, make):
    path = psim.folder / "a.h5"
    make(path)
    before = path.read_bytes()
    assert "a.h5: is not a psim record" in psim(psim.write("a.ini", SHORT), status=2).stderr
    assert path.read_bytes() == before


def test_nor_is_one_that_appears_during_the_run(psim):
    psim.write("a.ini", ENDLESS)
    path = psim.folder / "a.h5"
    with running(psim, "a.ini", "--clock", "wall", "--set", "train.compute=1h") as process:
        wait_until(lambda: count_snapshots(path) > 0)
        path.write_text("notes")
        process.send_signal(signal.SIGTERM)
        assert "a.h5: is not a psim record" in process.communicate(timeout=100)[1]
    assert (process.returncode, path.read_text()) == (2, "notes")


@pytest.mark.parametrize("arguments, cause", [
    (["--set", "train.stepz=3"], "did you mean"),
    (["-o", "a.ini"], "a.ini: is an input"),
    (["-o", "link.csv"], "link.csv: is an input"),
    (["--set", "model.init=a.h5"], "a.h5: is an input"),
    (["--trace", "table.csv"], "table.csv: is an input"),
    (["--trace", "./a.h5"], "both the record and the trace"),
    (["--trace", "new", "-o", "new"], "both the record and the trace"),
    (["--trace", "absent/t.json"], "absent/t.json: cannot write the trace: No such file"),
    (["--trace", "old.json", "-o", "absent/a.h5"], "cannot write the record: No such file"),
    (["-o", "."], "is a folder"),
    (["-o", ""], "path is empty"),
])
def test_a_refused_run_changes_no_file(psim, arguments, cause):
    psim.write("table.csv", "1,2\n3,4\n5,7\n")
    psim.write("old.json", "{}")
    (psim.folder / "link.csv").symlink_to("table.csv")
    psim(psim.write("a.ini", "[data]\nfile = table.csv\n"))
    before = {path: path.read_bytes() for path in psim.folder.iterdir()}
    assert cause in psim("a.ini", *arguments, status=2).stderr
    assert {path: path.read_bytes() for path in psim.folder.iterdir()} == before


def test_a_link_and_the_permissions_survive(psim):
    psim.write("store/a.h5", "").chmod(0o640)
    (psim.folder / "a.h5").symlink_to("store/a.h5")
    psim(psim.write("a.ini", SHORT))
    assert (psim.folder / "store/a.h5").stat().st_mode & 0o777 == 0o640
    assert stored_summary(psim.folder / "store/a.h5")["updates"] == 10


def test_a_reader_of_the_old_record_loses_nothing(psim):
    psim(psim.write("a.ini", SHORT))
    before = read_whole(psim.folder / "a.h5")["snapshots/parameters/weight"]
    with h5py.File(psim.folder / "a.h5", "r") as held:
        psim("a.ini", "--set", "train.steps=3")
        assert np.array_equal(held["snapshots/parameters/weight"], before)
    assert stored_summary(psim.folder / "a.h5")["updates"] == 3


def test_runs_aimed_at_one_path_leave_the_record_of_one(psim):
    psim.write("a.ini", "[data]\nrows = 100\n[train]\nsteps = 5000\n")
    with running(psim, "a.ini", "--seed", 1) as one, running(psim, "a.ini", "--seed", 2) as two:
        assert (one.wait(100), two.wait(100)) == (0, 0)
    psim("a.ini", "--seed", stored_summary(psim.folder / "a.h5")["seed"], "-o", "alone.h5")
    np.testing.assert_equal(read_whole(psim.folder / "a.h5")["snapshots/loss"],
                            read_whole(psim.folder / "alone.h5")["snapshots/loss"])
    psim("diff", "a.h5", "alone.h5")


@pytest.mark.parametrize("spoil, cause", [
    (os.unlink, "cannot be read: No such file"),
    (lambda path: path.write_text("notes"), "is not a psim record"),
    (write_foreign, "is not a psim record"),
    (edit(lambda record: record.attrs.modify("format_version", 2)), "is from a newer psim"),
    (cut_short, "is a damaged record"),
    (spoil_the_size_of_a_text, "is a damaged record"),
    (flip_a_stored_bit("snapshots/parameters/bias1"), "is a damaged record"),
    (flip_a_stored_bit("snapshots/sparse/embedding"), "is a damaged record"),
    (flip_a_stored_bit("barriers"), "is a damaged record"),
    (edit(lambda record: record["snapshots/update"].resize((10 ** 12,))), "is a damaged record"),
    (edit(lambda record: record["snapshots/loss"].resize((2,))), "is a damaged record"),
    (edit(lambda record: record.pop("events")), "is a damaged record"),
    (edit(lambda record: record.attrs.modify("summary", "{")), "is a damaged record"),
    (edit(lambda record: record.attrs.modify("trainers", 2)), "is a damaged record"),
])
def test_readers_refuse_a_bad_record_by_name(psim, spoil, cause):
    psim(psim.write("a.ini", CTR))
    bad = psim.folder / "bad.h5"
    bad.write_bytes((psim.folder / "a.h5").read_bytes())
    spoil(bad)
    for command in (["diff", "a.h5", bad], ["a.ini", "--set", f"model.init={bad}"]):
        done = psim(*command, status=2)
        assert re.fullmatch(f".*bad.h5:? {cause}.*\n", done.stderr) and not done.stdout


def test_a_failed_standard_output_gives_status_3(psim):
    psim.write("a.ini", SHORT)
    with open("/dev/full", "w") as full, running(psim, "a.ini", stdout=full) as process:
        assert "cannot write to standard output" in process.communicate(timeout=100)[1]
    assert process.returncode == 3


def test_a_closed_pipe_stops_the_run_quietly(psim):
    with running(psim, psim.write("a.ini", ENDLESS), "--verbose") as process:
        process.stdout.close()
        assert (process.wait(100), process.stderr.read()) == (3, "")
    assert stored_summary(psim.folder / "a.h5")["outcome"] == "stopped"


def on_ranks(psim, prelude, *arguments):
    """Runs psim on three ranks, each after the shell's `prelude`."""
    launcher = psim.command(ranks=3)
    return subprocess.run(
        [*launcher[:-1], "sh", "-c", f'{prelude}; exec "$0" "$@"', launcher[-1], *arguments],
        cwd=psim.folder, env=psim.environment(3), capture_output=True, text=True, timeout=100,
        stdin=subprocess.DEVNULL)


def test_a_file_missing_on_one_rank_ends_all_with_one_message(psim):
    psim.write("a.ini", SHORT)
    (psim.folder / "bare").mkdir()
    done = on_ranks(psim, '[ "$OMPI_COMM_WORLD_RANK" != 2 ] || cd bare', "a.ini")
    assert done.returncode == 2 and "on rank 2" in done.stderr
    assert done.stderr.count("a.ini") == 1 and not (psim.folder / "a.h5").exists()


@pytest.mark.parametrize("starved", ["1", "[012]"])
def test_ranks_out_of_memory_end_all_with_one_message(psim, starved):
    if "-fsanitize" in (BUILD / "Makefile").read_text():
        pytest.skip("a sanitizer cannot run under a limit on memory")
    psim.write("a.ini", "[cluster]\ntrainers = 30\n[model]\nkind = mlp\nhidden = 2000, 2000\n"
                        "[data]\nrows = 30\n[train]\nmode = geo\nsteps = 9\n")
    done = on_ranks(psim, f"case $OMPI_COMM_WORLD_RANK in {starved}) ulimit -d 150000;; esac",
                    "a.ini", "-o", "none")
    assert done.returncode == 3 and done.stderr.count("memory") == 1, done.stderr
