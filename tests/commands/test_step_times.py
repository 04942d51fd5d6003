"""trace(...) replays the times in a log, in a profiler's trace and between timestamps."""
import gzip
import itertools
import json
import re

import pytest

LOG = """host-a: step time (ms) ........ None
host-a: step 1/3 | samples: 64 | step time (ms): 910.5 | loss: 4.1 |
host-a: saving,"unclosed
host-a: step 2/3 | samples: 128 | Step  time (ms):   880.25 | loss: 3.9 |
host-a: step 3/3 | samples: 192 | \033[32mstep time (ms): \033[0m885. | loss: 3.8 |
"""


def step(number, start, duration, **more):
    return {"ph": "X", "name": f"ProfilerStep#{number}", "ts": start, "dur": duration, **more}


EVENTS = [step(2, 41000, 43000), {"ph": "X", "name": 'a "}]\\', "dur": 5, "args": {"d": [[1], 2]}},
          step(1, 0, 41000), step(1, 9, 40000, cat="gpu_user_annotation", pid=3)]
PROFILE = json.dumps({"deviceProperties": [{"id": 0}], "traceEvents": EVENTS})


def scenario(psim, trace, steps=1):
    return psim.write("s.ini", f"[model]\nkind = none\n[network]\nlatency = 0\n[cluster]\n"
                               f"trainers = 2\n[train]\nsteps = {steps}\ncompute = trace({trace})")


def check_replay(psim, trace, times_ms):
    """The first time alone, and then all of them."""
    for steps in 1, len(times_ms):
        summary = psim.summary(scenario(psim, trace, steps), "-o", "none")
        assert summary["time"] == pytest.approx(sum(times_ms[:steps]) / 1000, abs=1e-6)
    return summary["traces"][0]


@pytest.mark.parametrize("text, column, times_ms", [
    (LOG, "step time (ms)", [910.5, 880.25, 885]),
    (LOG, "step time", [910.5, 880.25, 885]),
    (LOG.replace(".5", ",5").replace(".25", ",25"), "step time", [910.5, 880.25, 885]),
    ("iter 0: loss 4.2, time 1032.5ms, mfu 1%\niter 1: loss 4, time 1.2 s\n", "time",
     [1032.5, 1200]),
    ("step 1 took 0.5\nstep 2 took 0.25\n", "took, s", [500, 250]),
    ("a data_time: 9 time: 0.5 min: 1\nb data_time: 9 time: 2e-1 min: 1\n", "time, s", [500, 200]),
    ('{"step": 1, "step_ms": 5,"x": 1}\n{"step": 2, "step_ms": 7}\n', "step_ms", [5, 7]),
    ("step:0/9 total:0ms\nstep:2/9 total:90ms\nstep:3/9 total:140ms\n", "gaps(total)", [45, 50]),
    (PROFILE, "dur, us", [41, 43]),
    ("# [a] {comment\n" + json.dumps(EVENTS, indent=1)[:-1], "dur", [41, 43]),
    (json.dumps({"schemaVersion": 1, "groups": [[0] * 30000], "traceEvents": EVENTS}, indent=1),
     "dur", [41, 43]),
    (PROFILE.replace("ProfilerStep", "train"), "train", [41, 43]),
    ("Wall time,Step,Value\n1700000000.0,0,0.9\n1700000002.0,1,0.8\n1700000005.1,2,0.7\n", "1, s",
     [2000, 3100]),
    ("Wall time,Step\n1700000000,0\n1700000001,0\n1700000020,10\n1700000099,5\n1700000102,6\n",
     "wall time", [2000, 3000]),
    ("[[1700000000.5, 0, 0.9], [1700000002.5, 4, 0.8], [1700000003, 5, 1]]", "Wall time",
     [500] * 2),
    ("t\n1700000000000\n1700000000250\n1700000000750\n", "t, s", [250, 500]),
    ('"_step","_runtime"\n"0","3.5"\n"1","4"\n"2","6"\n', "_runtime", [500, 2000]),
    ('Step,a - _timestamp,b - x\n0,1700000000,\n1,,3\n2,1700000004,\n', "a - _timestamp", [2000]),
    ('{"_step": 0, "_timestamp": 1700000000.25}\n{"_step": 1, "_timestamp": 1700000001}\n',
     "_timestamp", [750]),
    ("at,x\n2024-01-31T23:59:59.5Z,1\n2024-02-01 01:00:01+01:00,1\n", "at", [1500]),
    ("uptime_s\n912000.5\n912001\n912003\n", "uptime_s", [500, 2000]),
    ("# Monday, run 7, step_ms, by hand\nstep,loss,step_ms\n1,0.9,10\n2,0.8,12\n", "step_ms",
     [10, 12]),
    ("step,loss,step_ms\n# a, step_ms, b\n1,0.9,10\n2,0.8,12\n", "3", [10, 12]),
    *((f"step,{name}\n0,4\n1,2\n", name, [250, 500])
      for name in ["steps_per_sec", "Throughput (it/s)", "iter_per_s", "StepsPerSec"]),
    *((f"step,{name}\n0,4\n1,2\n", name, [4000, 2000]) for name in ["time/s", "step_time/s"]),
    ("step,fwd/ms\n0,4\n", "fwd/ms", [4]),
    ("step,fwd/s\n0,4\n", "fwd/s, s", [4000]),
    ("step,stats/sec_per_step\n0,4\n", "stats/sec_per_step, s", [4000]),
    ("{'runtime': 8.0, 'train_steps_per_second': 0.5}\n", "train_steps_per_second", [2000]),
    ("a speed: 4.00 it/s | 9\nb speed: 2 steps per second\n", "speed, s", [250, 500]),
    ("a time 1.5 tokens/s 500\nb time 2 it/s=4\n", "time, s", [1500, 2000]),
    ('{"step": 0, "ts": "2025-03-01T10:00:00Z"}\n{"step": 10, "ts": "2025-03-01T11:00:13+01:00"}\n',
     "ts, s", [1300]),
    ("a took 1min 10s\nb took 1 min 11 s x\nc took 1m10.5s\nd took 1h2m3s\n"
     "e took 1 minute, 2 seconds\nf took 12s 120ms/step\ng took 5 s, 20 ms idle\n", "took, s",
     [70000, 71000, 70500, 3723000, 62000, 12000, 5000]),
    ("\r| 0/9 [00:00<?, ?it/s]\r| 1/9 [00:01<02:10,  1.20s/it]\r| 1/9 [00:01<02:10,  1.30s/it]"
     "\r| 2/9 [00:02<02:10,  4.00it/s, loss=3]\n", "s/it", [1300, 250]),
    ("| 1/9 [00:01<02:10, dt=2]\n| 1/9 [00:01<02:10, dt=2]\n| 2/9 [00:01<02:10, dt=3]\n", "dt, s",
     [2000, 3000]),
    ("| 0/3 [00:01<?, step=1, dt=2]\n| 0/3 [00:02<?, step=2, dt=3]\n", "dt, s", [2000, 3000]),
    ("Epoch 1/2\n9/9 [==] - 1s 120ms/step - loss: 1\nEpoch 2/2\n9/9 [==] - 18s 2s/step - loss: 1\n",
     "ms/step", [120, 2000]),
    ("1: dt=2ms\n2: dt=3ms\n3: dt=4ms\n", "dt", [2, 3, 4]),
    ("a dt=2ms slowest rank: 1\nb dt=3ms slowest rank: 0\n", "dt", [2, 3]),
], ids=itertools.count())
def test_the_times_are_found(psim, text, column, times_ms):
    psim.write("times", text)
    assert check_replay(psim, f"times, {column}", times_ms)["rows"] == len(times_ms)


@pytest.mark.parametrize("header, line", [
    ("step,rank,dt_ms\n", "{step},{rank},{ms}"), ("", "[INFO] [Rank {rank}] dt_ms={ms}"),
    ("", " {rank}: step {step} dt_ms={ms}"), ("", "[1,{rank}]<stdout>: dt_ms={ms}"),
    ("", '{{"dt_ms": {ms}, "rank": {rank}}}')])
def test_ranks_are_told_apart(psim, header, line):
    rows = [(0, 0, 2), (0, 1, 9), (1, 0, 8), (1, 1, 3)]
    psim.write("log", header + "".join(line.format(step=step, rank=rank, ms=ms) + "\n"
                                       for step, rank, ms in rows))
    assert check_replay(psim, "log, dt_ms", [9, 8])["workers"] == 2


@pytest.mark.parametrize("text, skipped", [
    ("a dt_ms: 2\nb dt_ms: nan\nc dt_ms: 3\n", [2]),
    ("epoch,step,dt_ms,val_loss\n0,0,,0.9\n0,0,2,\n0,0,,0.5\n0,1,3,\n", [2, 4])])
def test_lines_without_a_time_are_counted(psim, text, skipped):
    psim.write("log", text)
    assert check_replay(psim, "log, dt_ms", [2, 3])["skipped_lines"] == skipped


def test_each_rank_of_a_log_or_file_of_a_folder_is_a_worker(psim):
    psim.write("log", "[rank1]: dt=9ms\n[rank0]: dt=2ms\n[rank0]: dt=8ms\n[rank1]: dt=3ms\n")
    assert check_replay(psim, "log, dt", [9, 8])["workers"] == 2
    psim.write("ranks/0.json", PROFILE)
    psim.write("ranks/1.json", PROFILE.replace("43000", "50000"))
    assert check_replay(psim, "ranks, dur", [41, 50])["workers"] == 2


@pytest.mark.parametrize("text, column, status, message", [
    (LOG, "samples", 2, "the unit of the lines with 'samples'"),
    (LOG, "step tiem", 2, "nor does a line of"),
    ("a | data time: 1 | step time: 2\n", "time, s", 2,
     "times:1: 'time' stands before both 1 and 2"),
    ("a eta: 0:01:30\n", "eta, s", 2, "times:1: '0:01:30' is not a number"),
    ("step time: 1\neval time: 9\n", "time, s", 0, "'eval time' is read along with 'step time'"),
    ("Mean t_ms: 5\nstep,t_ms\n1,4\n2,x\n3,6\n", "t_ms", 2, "times:4: column 2 (t_ms): 'x' is not"),
    (PROFILE[:-30], "dur", 2, "the JSON is cut short"),
    (PROFILE, "dur, ms", 2, "whose unit is us"),
    (PROFILE, "forward", 2, "with no event 'forward'"),
    ("t\n1700000000\n", "t, s", 2, "a step's time takes two of them"),
    ("t\n1700000009\n1700000002\n", "t, s", 2, "times:3: this moment in column t is earlier"),
    ("t_s\n" + "".join(f"{t}\n" for t in range(1, 13)), "t_s", 0, "write trace(FILE, gaps(t_s))"),
    *((f"step,{name}\n0,4\n", f"{name}, s", 2,
       f"times:2: column 2 ({name}): 4 is a rate, not a time")
      for name in ["tokens/s", "samples_per_second", "TFLOP/s/GPU"]),
    ("step,fwd/s\n0,4\n", "fwd/s", 2, "could be that of a rate or of a time"),
    ("a speed: 512 samples/s\n", "speed, s", 2, "times:1: 512 is a rate, not a time"),
    ("a speed: 0.00 it/s\n", "speed", 2, "times:1: a rate of 0 gives no time"),
    ("a at: 2025/03/01 10:00:00\n", "at, s", 2, "'2025/03/01 10:00:00' is not a date and time"),
    ("a time: 1\na time: 2025-03-01 10:00:00\n", "time, s", 2,
     "times:2: 'time' stands before dates"),
    ("a took 2m\n", "took, s", 2, "the unit after 2 is unclear"),
    ("a took 1min10\n", "took, s", 2, "the unit after 1 is unclear"),
    ("0: dt=1ms\n1: dt=2ms\n0: dt=1ms\n", "dt", 0, "if the number that begins them is a rank"),
    ("t\n1700000000\n1700000001\n1700007201\n1700007202\n", "t", 0,
     "the gap before this moment is 2h where 1s is usual"),
    ("| 1/9 [00:01<02:10, 1.2s/it]\n| 1/4 [00:01<02:10, 9it/s]\n", "it/s", 2,
     "times:2: this progress bar counts to 4 and an earlier one to 9"),
    ("epoch,step,t_s\n0,0,1\n0,1,\n0,2,1\n", "t_s", 2,
     "times:3: column 3 (t_s): the value is missing"),
], ids=itertools.count())
def test_a_doubt_about_times_is_voiced(psim, text, column, status, message):
    psim.write("times", text)
    assert message in psim(scenario(psim, f"times, {column}"), "-o", "none", status=status).stderr


def test_a_real_log_replays(psim, public_data):
    path = public_data / "megatron_deepspeed.log"
    times = [*map(float, re.findall(r"per iteration \(ms\): (\S+)", path.read_text()))]
    assert check_replay(psim, f"{path}, elapsed time per iteration (ms)", times)["rows"] == 5


@pytest.mark.parametrize("name", ["nccl-sampled/sampled_rank-0.json.gz",
                                  "gloo-straggler/rank_2.pt.trace.json.gz"])
def test_a_real_profile_replays(psim, public_data, name):
    path = public_data / "profiles" / name
    events = sorted((event["ts"], event["dur"] / 1000)
                    for event in json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
                    if event.get("name", "").startswith("ProfilerStep"))
    assert check_replay(psim, f"{path}, dur", [ms for _, ms in events])["rows"] == len(events)
