"""Writes what real jobs leave behind: flight-recorder dumps, profiler traces and lines of logs.

As a program it sows a fuzzer's corpus: evidence.py FOLDER
"""
import json
import pickle
import sys
from pathlib import Path

EPOCH_NS = 1_700_000_000 * 10**9
LIBRARY = {"name": "all_reduce", "filename": "/env/site-packages/torch/c10d.py", "line": 9}


class Recorder:
    """One rank's flight recorder. `groups` maps names, in order of creation, to ranks."""

    def __init__(self, rank, groups, backend="nccl"):
        self.rank, self.backend = rank, backend
        self.groups = {name: ranks for name, ranks in groups.items() if rank in ranks}
        self.counts = {name: [0, 0] for name in self.groups}
        self.entries = []

    def call(self, group, name, at, done=True, size=8, peer=None, line=10, timeout=600):
        ranks, counts = self.groups[group], self.counts[group]
        counts[peer is not None] += 1
        if peer is not None:
            arrow = "->" if name == "send" else "<-"
            name += f" {ranks.index(self.rank)}{arrow}{ranks.index(peer)}"
        self.entries.append({
            "record_id": len(self.entries), "pg_id": list(self.groups).index(group),
            "process_group": (group, "default_pg" if group == "0" else "undefined"),
            "collective_seq_id": counts[0], "p2p_seq_id": counts[1], "op_id": sum(counts),
            "profiling_name": f"{self.backend}:{name}", "is_p2p": peer is not None,
            "time_created_ns": EPOCH_NS + round(at * 1e9), "timeout_ms": timeout * 1000,
            "input_sizes": [[size]], "input_dtypes": ["Float"],
            "output_sizes": [[size]], "output_dtypes": ["Float"],
            "state": "completed" if done else "scheduled", "retired": done,
            "time_discovered_started_ns": None, "time_discovered_completed_ns": None,
            "frames": [LIBRARY, {"name": "main", "filename": "train.py", "line": line}]})
        return self.entries[-1]

    def dump(self, version="2.10", keep=None, only_active=False):
        status = {}
        for entry in self.entries:
            own = status.setdefault(str(entry["pg_id"]), {"last_started_collective": -1,
                                                          "last_completed_collective": -1})
            count = entry["p2p_seq_id" if entry["is_p2p"] else "collective_seq_id"]
            own["last_enqueued_collective"] = count
            if entry["state"] == "completed":
                own["last_completed_collective"] = count
        used = {entry["process_group"] for entry in self.entries}
        entries = [dict(entry) for entry in self.entries[-keep if keep else 0:]
                   if not only_active or entry["state"] != "completed"]
        top = {"version": version, "pg_status": status, "entries": entries,
               "pg_config": {name: {"name": name, "desc": desc, "ranks": str(self.groups[name])}
                             for name, desc in used}}
        if version == "1.4":
            del top["pg_status"]
            for entry in entries:
                entry["seq_id"] = entry.pop("collective_seq_id") + entry.pop("p2p_seq_id")
                for key in ("input_dtypes", "output_dtypes", "timeout_ms", "is_p2p"):
                    del entry[key]
        return top

    def encode(self, form=2, **options):
        """`form` is "json" or a protocol of pickle."""
        top = self.dump(**options)
        if form != "json":
            return pickle.dumps(top, form)
        for entry in top["entries"]:
            del entry["frames"]
            entry.update(time_discovered_started_ns=0, time_discovered_completed_ns=0)
        for own in top.get("pg_status", {}).values():
            own.update({key: str(value) for key, value in own.items()})
        return json.dumps({key: value for key, value in top.items() if value != []}).encode()

    def save(self, folder, **options):
        Path(folder).mkdir(exist_ok=True)
        (Path(folder) / f"nccl_trace_rank_{self.rank}").write_bytes(self.encode(**options))


def job(ranks, steps=5, groups=None, **options):
    """Recorders that have each finished so many reductions in the world."""
    groups = {"0": list(range(ranks)), **(groups or {})}
    recorders = [Recorder(rank, groups, **options) for rank in range(ranks)]
    for step in range(steps):
        for recorder in recorders:
            recorder.call("0", "all_reduce", step)
    return recorders


def trace(rank, busy_ms, style="gloo", steps=4, step_ms=100):
    """Each step is `busy_ms` of work and then a wait, by a clock of the rank's own."""
    events = []
    for step in range(steps):
        start = 1e9 * (1 + rank) + 1000 * step * step_ms
        wait = {"ph": "X", "ts": start + 1000 * busy_ms, "dur": 1000 * (step_ms - busy_ms)}
        whole = {"ph": "X", "ts": start, "dur": 1000 * step_ms}
        events += {
            "gloo": [{**whole, "name": f"ProfilerStep#{step}", "cat": "user_annotation"},
                     {**wait, "name": "gloo:all_reduce", "cat": "user_annotation"}],
            "nccl": [{**whole, "name": f"ProfilerStep#{step}", "cat": "user_annotation"},
                     {**wait, "name": f"ProfilerStep#{step}", "cat": "gpu_user_annotation"},
                     {**whole, "dur": 9, "name": "nccl:all_reduce", "cat": "user_annotation"},
                     {**wait, "name": "ncclDevKernel_AllReduce_Sum", "cat": "kernel"}],
            "paddle": [{**whole, "name": f"ProfileStep#{step}[100 ms]", "cat": "ProfileStep"},
                       {**wait, "name": "all_reduce[9 ms]", "cat": "Communication",
                        "tid": "7(Python)"}, {}]}[style]
    about = {} if style == "paddle" else {"distributedInfo": {"rank": rank, "world_size": 4}}
    return json.dumps({"schemaVersion": 1, **about, "traceEvents": events}).encode()


def watchdog(rank, sequence=9, operation="ALLREDUCE", size=8):
    start = f"[rank{rank}]:[E626 06:24:44.903881913 ProcessGroupNCCL.cpp:616] "
    return (f"{start}[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL("
            f"SeqNum={sequence}, OpType={operation}, NumelIn={size}, NumelOut={size}, "
            "Timeout(ms)=600000) ran for 600020 milliseconds before timing out.\n"
            f"{start}[PG ID 0 PG GUID 0(default_pg) Rank {rank}]  failure detected by watchdog at "
            f"work sequence id: {sequence} PG status: last enqueued work: {sequence + 2}, "
            f"last completed work: {sequence - 1}\n")


def signalled(rank, enqueued, completed):
    return (f"[rank{rank}]:[E626 06:24:45.1 ProcessGroupNCCL.cpp:1] [PG ID 0 PG GUID 0(default_pg) "
            f"Rank {rank}] Received a dump signal due to a collective timeout from  rank 0 and we "
            f"will try our best to dump the debug info. Last enqueued NCCL work: {enqueued}, "
            f"last completed NCCL work: {completed}.\n")


def torchrun(first, code, others=()):
    def item(rank, status):
        return (f"[0]:\n  time      : 2025-01-01_00:00:00\n  host      : a\n"
                f"  rank      : {rank} (local_rank: {rank % 2})\n"
                f"  exitcode  : {status} (pid: 77)\n  error_file: <N/A>\n")
    return ("train.py FAILED\nFailures:\n" + "".join(item(rank, -15) for rank in others) +
            "Root Cause (first observed failure):\n" + item(first, code))


def raised(rank, error):
    return (f"[rank{rank}]: Traceback (most recent call last):\n"
            f'[rank{rank}]:   File "train.py", line 3, in main\n[rank{rank}]: {error}\n')


def fingerprint(rank, operation, other, theirs):
    return (f"[rank{rank}]: RuntimeError: Detected mismatch between collectives on ranks. Rank "
            f"{rank} is running collective: CollectiveFingerPrint(SequenceNumber=4, OpType="
            f"{operation}, TensorShape=[16], TensorDtypes=Float), but Rank {other} is running "
            f"collective: CollectiveFingerPrint(SequenceNumber=4, OpType={theirs}).\n")


def paddle_timeout(rank):
    return ("E0101 00:00:00.1 7 comm_task_manager.cc:1] Find timeout start but not finish task:"
            f"group_key:k,group_ranks:0,1,2,global_rank:{rank},local_rank:{rank},comm_count:5,"
            "op:AllReduce,started:1,completed:0,numel:8,nranks:3\n")


GLOO = "RuntimeError: [buffer.cc:78] Timed out waiting 10000ms for recv operation to complete\n"
STALL = ("[1,0]<stderr>:[2023-06-26 07:23:58.4: W stall_inspector.cc:107] Tensors are waiting for "
         "remainder of ranks for more than 60 seconds.\n[1,0]<stderr>:Missing ranks:\n")
BARRIER_RPC = ("F0101 00:00:00.1 7 grpc_client.cc:1] FetchBarrierRPC name:[FETCH_BARRIER@RECV], "
               "ep:[10.0.0.1:6170], status:[-1] meets grpc error, error_code:4 "
               "error_message:Deadline Exceeded\n")
BRPC = "E0101 00:00:00.1 7 brpc_ps_client.cc:1] resquest cmd_id:12 failed, err:"


def labelled(prefix, ranks, line):
    return "".join(prefix.format(rank) + line for rank in ranks)


# Name: the files, and the culprits; None where the logs cannot tell.
LOGS = {
    "nccl, one silent": ({"job.out": "".join(map(watchdog, (0, 1, 3)))}, ["trainer:2"]),
    "nccl, two silent": ({"job.out": "".join(map(watchdog, (0, 3)))}, None),
    "nccl, all wait": ({"job.out": "".join(map(watchdog, range(4)))}, None),
    "nccl, one waits earlier": (
        {"job.out": watchdog(0) + watchdog(1) + watchdog(2, 8)}, None),
    "nccl, two behind": (
        {"job.out": watchdog(0) + signalled(1, 8, 8) + signalled(2, 9, 8) + signalled(4, 8, 8)},
        ["trainer:1", "trainer:4"]),
    "nccl, another size": (
        {"job.out": watchdog(0) + watchdog(1, size=4) + watchdog(2)}, ["trainer:1"]),
    "nccl, uneven all_to_all": (
        {"job.out": "".join(watchdog(r, 9, "ALLTOALL_BASE", r) for r in (0, 1, 3))}, ["trainer:2"]),
    "gloo, by file": ({"log0.txt": GLOO, "log1.txt": "step 4\n", "log2.txt": GLOO}, ["trainer:1"]),
    "gloo, a log is lacking": ({"log0.txt": GLOO, "log2.txt": GLOO}, None),
    "nccl, a log is cut": ({"job.out": watchdog(0) + watchdog(2) + "\0\n" + watchdog(1)}, None),
    "gloo, no ranks": ({"slurm-1234.out": GLOO * 3}, None),
    "gloo, srun": ({"slurm-1234.out": labelled("{}: ", (0, 2, 3), GLOO)}, ["trainer:1"]),
    "gloo, mpirun": ({"job.out": labelled("[1,{}]<stderr>:", (0, 2), GLOO)}, ["trainer:1"]),
    "gloo, tee": ({"job.out": labelled("[default{}]:", (1, 2), GLOO)}, ["trainer:0"]),
    "monitored": ({"job.out": "[Rank 0]: Ranks 2, 3 failed to pass monitoredBarrier in 10 ms\n"},
                  ["trainer:2", "trainer:3"]),
    "fingerprints": (
        {"job.out": fingerprint(0, "ALLREDUCE", 2, "BROADCAST") +
         fingerprint(1, "ALLREDUCE", 2, "BROADCAST")}, ["trainer:2"]),
    "store": ({"rank0.log": "Timed out after 9 seconds waiting for clients. 2/3 clients joined.\n",
               "rank1.log": "wait timeout after 9000ms, keys: /key\n", "rank2.log": ""},
              ["trainer:2"]),
    "killed": ({"job.out": torchrun(5, -9, (4, 6))}, ["trainer:5"]),
    "first to exit waited": (
        {"job.out": watchdog(0) + watchdog(2) + torchrun(0, -6, (1, 2))}, ["trainer:1"]),
    "first to exit, no more": ({"job.out": torchrun(0, 1, (1, 2))}, None),
    "raised": ({"job.out": raised(3, "torch.OutOfMemoryError: CUDA out of memory.") +
                raised(0, "torch.distributed.DistBackendError: NCCL error: remote process exited") +
                torchrun(0, 1)}, ["trainer:3"]),
    "survived an error": (
        {"log0.txt": GLOO, "log2.txt": "", "log1.txt":
         "Traceback (most recent call last):\nOSError: retrying\n" + "step\n" * 9 + GLOO},
        ["trainer:2"]),
    "horovod": ({"job.out": STALL + "[1,0]<stderr>:1: [a]\n" + STALL +
                 "[1,0]<stderr>:2: [a, b ...]\n[1,0]<stderr>:3!: [a]\n"},
                ["trainer:2", "trainer:3"]),
    "horovod, other tensors": ({"job.out": STALL + "0: [b]\n1: [a]\n2: [b]\n"}, ["trainer:1"]),
    "horovod, old": ({"job.out": "grad_0 [missing ranks: 1]\n"}, ["trainer:1"]),
    "paddle, collective": ({"job.out": paddle_timeout(0) + paddle_timeout(2)}, ["trainer:1"]),
    "paddle, grpc": ({"workerlog.0": BARRIER_RPC, "workerlog.1": "", "workerlog.2": BARRIER_RPC,
                      "serverlog.0": "up\n"}, ["trainer:1"]),
    "paddle, brpc": ({"workerlog.0": "", "workerlog.1":
                      BRPC + "[E1008]Reached timeout=500000ms @10.0.0.1:6170\n"}, ["trainer:0"]),
    "paddle, lost server": ({"workerlog.0": "", "workerlog.1":
                             BRPC + "[E112]Not connected to 10.0.0.1:6170 yet\n"}, None),
    "tensorflow, start": ({"chief.log": "CreateSession still waiting for response from worker: "
                           "/job:ps/replica:0/task:1\n"}, ["server:1"]),
    "tensorflow, failure": ({"chief.log": "Parameter server failure detected at PS task 0\n"},
                            ["server:0"]),
}


def sow(folder):
    recorders = job(3, steps=1, groups={"1": [0, 1]})
    recorders[0].call("1", "send", 2, done=False, peer=1)
    recorders[1].call("0", "barrier", 2, done=False)
    seeds = [[recorder.encode(form) for recorder in recorders[:2]] + [GLOO.encode()]
             for form in (2, 4, "json")]
    seeds += [[trace(rank, 10 + 60 * rank, style, 2) for rank in range(2)]
              for style in ("gloo", "nccl", "paddle")]
    seeds += [[text.encode() for text in files.values()] for files, _ in LOGS.values()]
    seeds += [[b"step,ranks,compute,operation,group,peer\n,0-1 3,,group,a,\n1,0,2ms,send,a,1\n"]]
    for number, files in enumerate(seeds):
        (Path(folder) / f"seed-{number}").write_bytes(b"\f\f".join(files))


if __name__ == "__main__":
    sow(sys.argv[1])
