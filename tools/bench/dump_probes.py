"""Probes of a hang's flight-recorder dumps, under psim and under PyTorch's analyser."""
import json
import os
import pickle
from pathlib import Path
from typing import Any

from probes import Bench, Failure, Probe, Sample

ENTRIES = 2000
GUILTY = 5
TEAM = 8
FRAMES = [{"name": f"f{depth}", "line": depth,
           "filename": "/env/site-packages/torch/module.py" if depth < 6 else "/job/train.py"}
          for depth in range(12)]


def team_names(team: int) -> tuple[str, str]:
    """Its name and its ranks, of one length for all, so that one team's bytes give another's."""
    return f"98{team:05}89", f"{list(range(TEAM * team, TEAM * (team + 1)))!s:80}"


def dump(ranks: int, is_guilty: bool) -> dict[str, Any]:
    """Three calls in a team of eight, then one in the world; the guilty rank lacks the last."""
    name, members = team_names(0)
    groups = [("0", "default_pg", str(list(range(ranks)))), (name, "tensor_parallel", members)]
    counts, entries = [0, 0], []
    for record in range(ENTRIES - is_guilty):
        group, is_done = int(record % 4 < 3), record < ENTRIES - 1
        counts[group] += 1
        at = 1_700_000_000 * 10**9 + record * 10**7
        entries.append({
            "record_id": record, "pg_id": group, "process_group": groups[group][:2],
            "collective_seq_id": counts[group], "p2p_seq_id": 0, "op_id": counts[group],
            "profiling_name": "nccl:all_reduce", "time_created_ns": at, "timeout_ms": 600_000,
            "input_sizes": [[4096, 512]], "input_dtypes": ["Float"], "is_p2p": False,
            "output_sizes": [[4096, 512]], "output_dtypes": ["Float"], "retired": is_done,
            "state": "completed" if is_done else "scheduled", "thread_id": "1",
            "thread_name": "python", "time_discovered_started_ns": None,
            "time_discovered_completed_ns": at + 10**6 if is_done else None,
            "frames": [dict(frame) for frame in FRAMES]})
    return {"version": "2.10", "entries": entries, "pg_config": {
        name: {"name": name, "desc": desc, "ranks": members}
        for name, desc, members in groups}}


def encode(top: dict[str, Any], is_json: bool) -> bytes:
    for entry in top["entries"] if is_json else ():
        del entry["frames"]
    return json.dumps(top, separators=(",", ":")).encode() if is_json else pickle.dumps(top, 2)


def write_dumps(bench: Bench, ranks: int, is_json: bool) -> Path:
    """A team's dumps are links to one file, which spares the disk and none of the parsing."""
    folder = bench.folder / f"dumps-{ranks}-{is_json}"
    if folder.exists():
        return folder
    folder.mkdir()
    contents = [encode(dump(ranks, is_guilty), is_json) for is_guilty in (False, True)]
    for rank in range(ranks):
        if rank % TEAM == 0 or rank == GUILTY:
            content = contents[rank == GUILTY]
            for old, new in zip(team_names(0), team_names(rank // TEAM)):
                content = content.replace(old.encode(), new.encode())
            (folder / f"rank_{rank}").write_bytes(content)
        else:
            os.link(folder / f"rank_{rank - rank % TEAM}", folder / f"rank_{rank}")
    return folder


def diagnosed(ranks: int, is_json: bool = False) -> Probe:
    def probe(bench: Bench) -> Sample:
        output, elapsed, peak = bench.run(
            ["sh", "-c", '"$@"; [ $? = 1 ]', "sh", str(bench.psim), "diagnose", "--json",
             str(write_dumps(bench, ranks, is_json))])
        if json.loads(output).get("culprits") != [f"trainer:{GUILTY}"]:
            raise Failure("psim diagnose did not name the guilty rank")
        return Sample(ranks * ENTRIES / elapsed, elapsed, peak)
    return probe


def analysed(ranks: int) -> Probe:
    def probe(bench: Bench) -> Sample:
        _, elapsed, peak = bench.run(
            [bench.torch_python, "-m", "torch.distributed.flight_recorder.fr_trace",
             str(write_dumps(bench, ranks, False)), "--prefix", "rank_"])
        return Sample(ranks * ENTRIES / elapsed, elapsed, peak)
    return probe
