"""Runs a script under psim. While all ranks live, rank 0 writes the whole job's memory to a file.

A page that they share counts once, and their page tables count too.
"""
import os
import re
import runpy
import sys
from pathlib import Path

import torch.distributed as dist


def field(pid: int, file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.MULTILINE)
    assert found
    return int(found[1])


runpy.run_path(sys.argv[1])
pids = [0] * dist.get_world_size()
dist.all_gather_object(pids, os.getpid())
if dist.get_rank() == 0:
    pids += [os.getppid(), field(os.getppid(), "status", "PPid")]
    kibibytes = [field(pid, "smaps_rollup", "Pss") + field(pid, "status", "VmPTE") for pid in pids]
    Path("bytes").write_text(str(1024 * sum(kibibytes)))
dist.barrier()
