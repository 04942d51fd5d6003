"""Healthy until a batch goes wrong. usage: guards.py nan|oom|agreed"""
import sys

import torch
import torch.distributed as dist

dist.init_process_group("nccl" if "nccl" in sys.argv else "gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for step in range(12):
    optimizer.zero_grad()
    try:
        loss = model(torch.rand(8, 4)).square().mean()
    except torch.OutOfMemoryError:
        if sys.argv[1] == "nan":
            raise
        loss = None
    is_bad = torch.tensor([float(loss is None or sys.argv[1] != "oom" and loss.isnan())])
    if sys.argv[1] == "agreed":
        dist.all_reduce(is_bad)
    if is_bad:  # guard
        continue
    loss.backward()
    optimizer.step()
dist.barrier()
