"""What a parent does around mp.spawn. usage: parents.py shares|raises|queue"""
import sys
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def work(rank, folder, model, results):
    dist.init_process_group("gloo", "tcp://127.0.0.1:29500", rank=rank, world_size=2)
    if rank == 0:
        torch.save(model.weight.detach(), f"{folder}/weight.pt")
    dist.barrier()
    assert torch.load(f"{folder}/weight.pt").equal(model.weight)
    if results:
        results.put(rank)


if __name__ == "__main__":
    queue = mp.get_context("spawn").Queue() if sys.argv[1] == "queue" else None
    mp.spawn(work, (tempfile.mkdtemp(dir="."), torch.nn.Linear(3, 1), queue), 2)
    if sys.argv[1] == "raises":
        torch.load("never-written.pt")
    if queue:
        print(queue.get(timeout=1), queue.get(timeout=1))
