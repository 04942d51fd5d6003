"""psim diagnose: real and made-up evidence, its replay, and files that are not what they seem."""
import gzip
import json
import os
import pickle
import shutil

import pytest

from evidence import GLOO, LOGS, Recorder, job, raised, trace

NCCL_HANGS = {"gpu_error_1st": (12, 14), "gpu_error_2nd": (9, 14), "lock_gil_1st": (9, 14),
              "lock_gil_2nd": (10, 15)}


def trainers(*ranks):
    return [f"trainer:{rank}" for rank in ranks]


def diagnosed(psim, *paths, status=1):
    """The summary, once its saved scenario has been seen to have the same culprits."""
    summary = psim.summary("diagnose", *(paths or ["in"]), "--save", "saved.ini", status=status)
    replay = psim("saved.ini", "-o", "none", "--json", status=None)
    assert replay.stderr == ""
    assert json.loads(replay.stdout)["culprits"] == summary.get("culprits", [])
    return summary


def save(psim, recorders, **options):
    for recorder in recorders:
        recorder.save(psim.folder / "in", **options)


def one_absent(ranks=4, absent=2):
    recorders = job(ranks)
    for recorder in recorders:
        if recorder.rank != absent:
            recorder.call("0", "all_reduce", 5, done=False, line=44)
    return recorders


@pytest.mark.parametrize("name", NCCL_HANGS)
def test_real_nccl_hangs(psim, public_data, name):
    assert diagnosed(psim, public_data / "nccl-hangs" / name)["culprits"] == trainers(
        *NCCL_HANGS[name])


@pytest.mark.parametrize("name", NCCL_HANGS)
def test_a_lost_dump_never_makes_an_innocent_rank_guilty(psim, public_data, name):
    dumps = sorted((public_data / "nccl-hangs" / name).iterdir())
    for lost in dumps:
        summary = psim.summary("diagnose", *(set(dumps) - {lost}), status=1)
        assert set(summary.get("culprits", [])) <= set(trainers(*NCCL_HANGS[name])), lost


def test_real_gloo_hangs(psim, public_data):
    for folder in sorted((public_data / "gloo-hangs").iterdir()):
        guilty = [] if folder.name.endswith("ok") else trainers(2)
        assert diagnosed(psim, folder, status=len(guilty))["culprits"] == guilty, folder
        logs = list(folder.glob("log*"))
        if logs and guilty:
            summary = psim.summary("diagnose", *logs, status=1)
            is_silent = folder.name.endswith(("exit", "kill", "stop"))
            assert summary.get("culprits") == (guilty if is_silent else None), folder
            assert is_silent or (summary["incident"]["undecided"] and summary["evidence"]["advice"])


def test_real_profiles(psim, public_data):
    found = diagnosed(psim, public_data / "profiles" / "gloo-straggler")["bottleneck"]
    assert found["node"] == "trainer:2" and 0.04 < found["per_step"] < 0.06
    assert psim.summary("saved.ini", "-o", "none")["bottleneck"]["node"] == "trainer:2"
    assert "2 of 128" in psim("diagnose", public_data / "profiles" / "nccl-sampled").stdout


@pytest.mark.parametrize("options", [
    {}, {"form": 4}, {"form": 5}, {"form": "json"}, {"version": "1.4"}, {"version": "2.4"},
    {"keep": 2}, {"only_active": True}, {"only_active": True, "form": "json"}], ids=str)
def test_every_form_of_dump_gives_the_absent_rank(psim, options):
    save(psim, one_absent(), **options)
    summary = diagnosed(psim)
    assert summary["culprits"] == trainers(2) and summary["diagnosis"][-1]["node"] == "trainer:2"
    call = summary["incident"]["call"]
    assert (call["operation"], call["group"], call["sequence"]) == ("all_reduce", "0", 6)
    assert call.get("source") == (None if options.get("form") == "json" else "train.py:44")


def test_a_mismatch_shows_each_group_of_ranks_with_its_line(psim):
    recorders = one_absent()
    recorders[2].call("0", "all_reduce_barrier", 5, done=False, line=52)
    save(psim, recorders)
    assert diagnosed(psim)["incident"]["kind"] == "mismatch"
    text = psim("diagnose", "in", status=1).stdout
    assert ": trainer:2 is in barrier (train.py:52); trainer:0-1,3 are in all_reduce (tr" in text
    assert "in/nccl_trace_rank_2, entry 6: barrier #6" in text


def test_sizes_that_may_differ_are_no_mismatch(psim):
    recorders = job(3)
    for recorder in recorders:
        for name in ("all_to_all", "gather", "scatter", "sparse_all_reduce"):
            recorder.call("0", name, 5, size=recorder.rank)
    save(psim, recorders)
    assert diagnosed(psim, status=0)["culprits"] == []


@pytest.mark.parametrize("only_active", [False, True])
def test_a_rank_that_entered_and_never_finished(psim, only_active):
    recorders = job(4, groups={"1": [0, 1], "2": [2, 3]})
    for recorder in recorders:
        recorder.call(str(1 + recorder.rank // 2), "all_gather", 5, done=recorder.rank != 3)
        recorder.call("0", "all_reduce", 6, done=False)
    save(psim, recorders, only_active=only_active)
    summary = diagnosed(psim)
    assert summary["culprits"] == trainers(3) and summary["diagnosis"][-1]["left_behind"]


def test_a_pipeline_leads_to_its_stalled_stage(psim):
    recorders = job(5, groups={"1": [1, 2, 3, 4]})
    recorders[0].call("0", "all_reduce", 5, done=False)
    for rank in (1, 2, 3):
        recorders[rank].call("1", "recv", 5, done=False, peer=rank + 1)
    save(psim, recorders)
    assert diagnosed(psim)["culprits"] == trainers(4)


def test_a_batch_of_sends_and_recvs_is_no_deadlock(psim):
    recorders = job(4)
    for recorder in recorders:
        for step in range(1 if recorder.rank == 2 else 2):
            batch = [recorder.call("0", name, 5 + step, done=False, peer=(recorder.rank + way) % 4)
                     for name, way in (("send", 1), ("recv", -1))]
            batch.append(recorder.call("0", "coalesced", 5 + step, done=step == 0))
            for entry in batch:
                entry.update(collective_seq_id=5, p2p_seq_id=step + 1)
    save(psim, recorders)
    assert diagnosed(psim)["culprits"] == trainers(2)


def test_a_deadlock(psim):
    recorders = job(3)
    recorders[0].call("0", "send", 5, done=False, peer=1)
    recorders[1].call("0", "send", 5, done=False, peer=0)
    recorders[2].call("0", "all_reduce", 5, done=False)
    save(psim, recorders)
    summary = diagnosed(psim)
    assert (summary["incident"]["kind"], summary["culprits"]) == ("deadlock", trainers(0, 1))


def test_where_dumps_cannot_decide_it_says_what_would(psim):
    save(psim, one_absent(absent=None))
    summary = diagnosed(psim)
    assert "culprits" not in summary and "NCCL_DEBUG" in summary["evidence"]["advice"][0]
    for rank in (1, 2):
        (psim.folder / "in" / f"nccl_trace_rank_{rank}").unlink()
    summary = diagnosed(psim)
    assert "culprits" not in summary and summary["incident"]["suspects"] == "trainer:1-2"
    psim.write("in/log1.txt", GLOO)
    assert diagnosed(psim)["culprits"] == trainers(2)


def test_a_longer_timeout_or_a_mended_rank_completes_the_replay(psim):
    recorders = one_absent()
    recorders[2].call("0", "all_reduce", 5 + 900, done=False)
    save(psim, recorders)
    assert diagnosed(psim)["diagnosis"][-1]["late_by"] == 300
    assert psim.summary("saved.ini", "--set", "barrier.timeout=16min")["outcome"] == "completed"
    assert psim.summary("saved.ini", status=1, ranks=3)["digest"] == psim.summary(
        "saved.ini", status=1)["digest"]
    psim.write("saved.ini", (psim.folder / "saved.ini").read_text().split("[fault")[0])
    assert psim.summary("saved.ini")["outcome"] == "completed"


@pytest.mark.parametrize("skew", [-3600, 0.4, 7200])
def test_a_wrong_clock_accuses_nobody(psim, skew):
    for absent, culprits in ((2, trainers(2)), (None, [])):
        recorders = one_absent() if absent else job(4, steps=20)
        for entry in recorders[1].entries:
            entry["time_created_ns"] += round(skew * 1e9)
        for entry in (entry for recorder in recorders for entry in recorder.entries):
            if entry["retired"]:
                entry["time_discovered_completed_ns"] = entry["time_created_ns"] + 1000
        save(psim, recorders)
        assert diagnosed(psim, status=len(culprits))["culprits"] == culprits


def test_dumps_of_a_moving_job_accuse_nobody(psim):
    recorders = [job(3, steps=5 + rank)[rank] for rank in range(3)]
    recorders[0].call("0", "all_reduce", 5, done=False)
    save(psim, recorders)
    assert "different moments" in psim("diagnose", "in").stdout


def gloo_job(calls):
    """As PyTorch 2.13 records it: every call stays scheduled, and is retired however it ends."""
    recorders = [Recorder(rank, {"0": [0, 1, 2]}, "gloo") for rank in range(3)]
    for recorder, count in zip(recorders, calls):
        for number in range(count):
            recorder.call("0", "all_reduce", number, done=False)["retired"] = True
    return recorders


def test_a_gloo_call_that_another_rank_has_gone_beyond_did_not_fail(psim):
    save(psim, gloo_job([6, 5, 6])[1:])
    psim.write("in/log0.txt", GLOO)
    assert diagnosed(psim)["culprits"] == trainers(1)


def test_a_dump_right_after_the_last_gloo_call_shows_no_hang(psim):
    recorders = gloo_job([5, 5, 5])
    for recorder in recorders[1:]:
        recorder.entries[-1]["retired"] = False
    save(psim, recorders)
    assert "not yet on others" in diagnosed(psim, status=0)["warnings"][0]
    recorders[0].entries[-1]["retired"] = False
    save(psim, recorders)
    assert diagnosed(psim)["outcome"] == "hung"


@pytest.mark.parametrize("name", ["rank{}_1231.pkl", "rank{}/trace.pkl", "job7/rank_{}/fr_1231"])
def test_a_word_for_the_rank_outweighs_the_last_digits_of_a_name(psim, name):
    for recorder in one_absent():
        path = psim.folder / "in" / name.format(recorder.rank)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(recorder.encode())
    assert diagnosed(psim)["culprits"] == trainers(2)


def test_a_log_that_a_crash_has_left_zeros_in_is_named(psim):
    psim.write("in/job.log", "\0" * 100 + GLOO)
    assert "zero byte" in psim("diagnose", "in", status=2).stderr


def test_an_archive_is_to_be_unpacked(psim):
    save(psim, one_absent())
    archive = shutil.make_archive(psim.folder / "dumps", "gztar", psim.folder / "in")
    assert "unpack it" in psim("diagnose", archive, status=2).stderr


def test_a_straggler_in_dumps(psim):
    recorders = job(4, steps=0)
    for step in range(10):
        for recorder in recorders:
            recorder.call("0", "all_reduce", step + 0.3 * (recorder.rank == 1))
    save(psim, recorders)
    found = diagnosed(psim)["bottleneck"]
    assert (found["node"], found["late_by"]) == ("trainer:1", 0.3)


@pytest.mark.parametrize("style", ["gloo", "nccl", "paddle"])
def test_a_straggler_in_traces(psim, style):
    for late_ms in (0, 30):
        for rank in range(4):
            psim.write(f"in/host_{'abcd'[rank]}.json.gz", "").write_bytes(
                gzip.compress(trace(rank, 20 + rank / 10 + late_ms * (rank == 1), style)))
        found = diagnosed(psim, status=int(late_ms > 0)).get("bottleneck")
        assert not found or (found["node"], round(found["per_step"], 3)) == ("trainer:1", 0.03)


@pytest.mark.parametrize("name", LOGS)
def test_logs(psim, name):
    files, culprits = LOGS[name]
    for file, text in files.items():
        psim.write(f"in/{file}", text)
    summary = diagnosed(psim)
    assert summary.get("culprits") == culprits and "time" not in summary
    assert (culprits is None) == ("undecided" in summary["incident"])
    for quote in summary["evidence"]["quotes"] or [None]:
        lines = (psim.folder / quote["file"]).read_text().splitlines()
        assert quote["text"].removesuffix("...") in lines[quote["line"] - 1]


def test_other_files_are_counted_and_damaged_ones_named(psim):
    save(psim, one_absent(5))
    cut = psim.folder / "in" / "nccl_trace_rank_0"
    cut.write_bytes(cut.read_bytes()[:500])
    psim.write("in/config.json", '{"version": "1"}')
    psim.write("in/deeper/notes.txt", "rank 9 is fine\n")
    psim.write("in/model_3", "").write_bytes(pickle.dumps(range(3)))
    os.mkfifo(psim.folder / "in" / "pipe")
    os.symlink("..", psim.folder / "in" / "deeper" / "up")
    summary = diagnosed(psim)
    assert summary["culprits"] == trainers(2)
    assert (summary["evidence"]["dumps"], summary["evidence"]["passed_over"]) == (4, 4)
    [damaged] = summary["evidence"]["unusable"]
    assert damaged["file"] == "in/nccl_trace_rank_0" and "cut short" in damaged["why"]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize("content, why", [
    (pickle.dumps({"version": "2.10", "pg_config": Trap()}, 2), "not for plain data"),
    (b"\x80\x02" + b"(" * 100, "64 levels"), (b'{"entries":' + b"[" * 100, "64 levels"),
    (b'{"version": "2.10", "pg_config": {', "cut short"), (b"", "empty"),
    (gzip.compress(pickle.dumps(list(range(9000))))[:-99], "gzip")],
    ids=lambda value: str(value)[:12])
def test_a_file_that_cannot_be_used_is_no_evidence(psim, content, why):
    psim.write("rank_0", "").write_bytes(content)
    errors = psim("diagnose", "rank_0", status=2).stderr
    assert why in errors and "no evidence in 1 file" in errors
    assert not (psim.folder / "sprung").exists()


def test_bad_paths_are_refused_and_nothing_is_overwritten(psim):
    assert "nowhere: cannot be read" in psim("diagnose", "nowhere", status=2).stderr
    save(psim, one_absent())
    psim.write("mine.ini", "[cluster]\n")
    for flag in ("--save", "-o"):
        for path in ("mine.ini", "in/nccl_trace_rank_0"):
            before = (psim.folder / path).read_bytes()
            psim("diagnose", "in", flag, path, status=2)
            assert (psim.folder / path).read_bytes() == before


def test_text_from_evidence_stays_text(psim):
    nasty = "=\x1b]0;x\x07\u202e</script><img src=x onerror=alert(1)>"
    recorders = one_absent()
    for entry in recorders[0].entries:
        entry["frames"][1]["filename"] = nasty + ".py"
    save(psim, recorders)
    psim.write("log", raised(2, "ValueError: " + nasty))
    shutil.move(psim.folder / "log", psim.folder / "in" / "\x1b[2J.log")
    text = psim("diagnose", "in", "-o", "hang.h5", "--save", "s.ini", status=1).stdout
    text += psim("s.ini", status=1).stdout
    assert "onerror" in text and not set(text) & set("\x1b\x07\u202e")
    assert "\"'=" in (psim.folder / "s.calls.csv").read_text()
    psim("report", "hang.h5", "-o", "hang.html")
    page = (psim.folder / "hang.html").read_text()
    assert "trainer:2 died" in page and "onerror" in page and "<img" not in page


@pytest.mark.parametrize("row, why", [
    ("1,0-4,,barrier,g,", "beyond"), ("1,1 0,,barrier,g,", "ascending"),
    ("1,2,,barrier,g,", "not all in the group"), ("1,0,,shout,g,", "is not `group`"),
    ("1,0,,barrier,h,", "not defined"), ("1,0,soon,barrier,g,", "not a duration"),
    ("1,0,,send,g,", "peer '' is not in the group")])
def test_a_wrong_row_of_calls_is_named(psim, row, why):
    psim.write("c.csv", f"step,ranks,compute,operation,group,peer\n,0-1,,group,g,\n{row}\n")
    psim.write("c.ini", "[cluster]\ntrainers = 3\n[collective]\ncalls = c.csv\n")
    errors = psim("c.ini", status=2).stderr
    assert "c.csv:3: " in errors and why in errors
