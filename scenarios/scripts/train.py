"""A DDP job that skips a batch whose loss is NaN. With --agree, all ranks skip it together."""
import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(13, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for step in range(20):
    loss = (model(torch.rand(24, 13)) - 1).square().mean()
    is_bad = loss.isnan()
    if "--agree" in sys.argv:
        dist.all_reduce(is_bad, dist.ReduceOp.MAX)
    if is_bad:
        continue
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
dist.barrier()
