"""All-reduces of 4 MiB, on Gloo or under psim. Rank 0 writes their real seconds to a file."""
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
values = torch.zeros(1 << 20)
dist.all_reduce(values)
started = time.clock_gettime(time.CLOCK_MONOTONIC)  # psim leaves this clock alone.
for _ in range(int(sys.argv[1])):
    dist.all_reduce(values)
if dist.get_rank() == 0:
    Path("seconds").write_text(str(time.clock_gettime(time.CLOCK_MONOTONIC) - started))
dist.destroy_process_group()
