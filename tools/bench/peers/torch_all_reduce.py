"""All-reduces of 4 MiB, on Gloo or under psim. Rank 0 writes their real and CPU seconds to a file.

The CPU seconds are those of the ranks and of the two processes above them: torchrun, or psim and
its fork server.
"""
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist


def status(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def clocks() -> torch.Tensor:
    cpu = time.process_time()
    if dist.get_rank() == 0:
        for pid in os.getppid(), int(status(os.getppid())[1]):
            cpu += sum(map(int, status(pid)[11:13])) / os.sysconf("SC_CLK_TCK")
    # psim leaves this clock alone.
    return torch.tensor([time.clock_gettime(time.CLOCK_MONOTONIC), cpu], dtype=torch.float64)


dist.init_process_group("gloo")
values = torch.zeros(1 << 20)
dist.all_reduce(values)
started = clocks()
for _ in range(int(sys.argv[1])):
    dist.all_reduce(values)
taken = clocks() - started
dist.all_reduce(taken[1:])
if dist.get_rank() == 0:
    Path("seconds").write_text(f"{taken[0].item()} {taken[1].item()}")
dist.destroy_process_group()
