"""DDP on a small model, with a sleep for a step's work. It runs under a launcher.

usage: torch_ddp.py STEPS SECONDS_PER_STEP
"""
import json
import sys
import time

import torch
import torch.distributed as dist

steps, seconds = int(sys.argv[1]), float(sys.argv[2])
dist.init_process_group("gloo")
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(
    torch.nn.Sequential(torch.nn.Linear(13, 64), torch.nn.ReLU(), torch.nn.Linear(64, 1)))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
torch.manual_seed(1 + dist.get_rank())
ends = []
for step in range(steps):
    time.sleep(seconds)
    optimizer.zero_grad()
    model(torch.rand(24, 13)).square().mean().backward()
    optimizer.step()
    ends.append(time.monotonic())
# The first two steps warm up, and count as the others' mean.
print(json.dumps({"seconds": (ends[-1] - ends[1]) / (steps - 2) * steps,
                  "weights": [parameter.sum().item() for parameter in model.parameters()]}))
dist.destroy_process_group()
