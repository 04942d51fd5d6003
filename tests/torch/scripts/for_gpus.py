"""Written for a machine with GPUs, and started by spawn."""
import os
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank, size):
    os.environ.update(MASTER_ADDR="localhost", MASTER_PORT="12355")
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", rank=rank, world_size=size, device_id=torch.device(rank))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 2).to(rank),
                                                      device_ids=[rank])
    optimizer = torch.optim.Adam(model.parameters())
    scaler = torch.amp.GradScaler("cuda")
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for rows in torch.utils.data.DataLoader(torch.rand(12, 4), 4, pin_memory=True):
        with torch.autocast("cuda"):
            loss = (model(rows.cuda(non_blocking=True)) + model(rows.to(rank))
                    - torch.ones(2, device=f"cuda:{rank}")).sum()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    end.record()
    torch.cuda.synchronize()
    torch.save(start.elapsed_time(end), f"{rank}.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    assert torch.cuda.is_available()
    count = int(sys.argv[1]) if sys.argv[1:] else torch.cuda.device_count()
    mp.spawn(work, (count,), count)
    print("took", *[round(torch.load(f"{rank}.pt", "cuda:0") / 10) for rank in range(count)])
