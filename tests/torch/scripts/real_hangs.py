"""Three ranks that reduce their gradients by hand, for a launcher. The argument picks a bug."""
import os
import queue
import signal
import sys
import time

import torch
import torch.distributed as dist

bug = sys.argv[1]
dist.init_process_group("gloo")
rank = dist.get_rank()
model = torch.nn.Linear(13, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(1, 10 if (bug, rank) == ("uneven", 1) else 11):
    if (bug, rank, step) == ("loader", 2, 5):
        queue.Queue().get()  # loader
    if (bug, rank, step) == ("raises", 2, 5):
        raise ValueError("a bad batch")  # raises
    if (bug, rank, step) == ("killed", 2, 5):
        os.kill(os.getpid(), signal.SIGKILL)
    if (bug, rank, step) == ("leaves", 2, 5):
        sys.exit()
    if (bug, rank, step) == ("nan", 1, 5):
        continue
    if (bug, step) == ("size", 5):
        time.sleep(rank == 2)  # It comes once Gloo has aborted another.
        dist.all_reduce(torch.ones(3000 if rank == 1 else 30))
    optimizer.zero_grad()
    model(torch.rand(24, 13)).square().mean().backward()
    for parameter in model.parameters():
        dist.all_reduce(parameter.grad)
    optimizer.step()
dist.barrier()  # barrier
