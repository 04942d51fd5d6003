"""What scripts do beside training. usage: habits.py HABIT"""
import atexit
import datetime
import json
import logging.handlers
import os
import random
import subprocess
import sys
import time
import weakref

import numpy
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()


def clocks():
    begun, date = time.monotonic(), datetime.datetime.now()
    time.sleep(600 * rank)
    dist.barrier()
    found = {"waited": time.monotonic() - begun,
             "dated": (datetime.datetime.now() - date).total_seconds()}
    begun = time.time()
    while time.time() < begun + 100:
        pass
    found["spun"] = time.time() - begun
    found["draws"] = [random.random(), random.Random().random(), numpy.random.rand(),
                      numpy.random.default_rng().random(), torch.rand(1).item()]
    json.dump(found, open(f"{rank}.json", "w"))  # Never closed.


def transfer():
    dist.all_reduce(torch.ones(1 << 20))


def large():
    """More than fits the memory that psim shares with its ranks."""
    values = torch.arange((1 << 24) + 5, dtype=torch.float64)
    dist.all_reduce(total := values * (rank + 1))
    assert total.equal(values * 3)


def many():
    """More at once than there are slots for, in sizes around a slot's limits."""
    sizes = [(1 << 14) - 1, *[1 << 14] * 9, (1 << 23) - 100, 1 << 23]
    for _ in range(2):
        totals = [torch.arange(size) % 1000 * (rank + 1.0) + i for i, size in enumerate(sizes)]
        for work in [dist.all_reduce(total, async_op=True) for total in totals]:
            work.wait()
        for i, total in enumerate(totals):
            assert total.equal(torch.arange(len(total)) % 1000 * 3.0 + 2 * i)
        parts = [torch.full((1 << 15,), 10.0 * rank + to) for to in range(2)]
        dist.reduce_scatter(own := torch.empty(1 << 15), parts)
        assert own.eq(10 + 2 * rank).all()
        dist.broadcast(parts[0], 1)
        assert parts[0].eq(10).all()


def unrepeatable():
    dist.all_reduce(torch.tensor(list(os.urandom(8))))


def helpers():
    child = subprocess.Popen(["sleep", "1000"], start_new_session=True)
    with open("pids", "a") as file:
        print(os.getpid(), os.getppid(), child.pid, file=file)
    dist.barrier()
    if "stay" in sys.argv:
        child.wait()


def farewells():
    handler = logging.handlers.MemoryHandler(9, target=logging.FileHandler(f"{rank}.logged"))
    logging.getLogger().addHandler(handler)
    logging.warning("held back")
    atexit.register(open, f"{rank}.exited", "w")
    weakref.finalize(torch, open, f"{rank}.finalized", "w")


def attention():
    """By head, as tensor parallelism has it on GPUs."""
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh
    assert torch.accelerator.is_available()
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    torch.manual_seed(0)
    whole = [torch.rand(3, 4, 5, 8, requires_grad=True) for _ in range(3)]
    cut = [distribute_tensor(each.detach(), mesh, [Shard(1)]).requires_grad_() for each in whole]
    for tensors in whole, cut:
        outputs = torch.nn.functional.scaled_dot_product_attention(*tensors, is_causal=True)
        outputs.square().sum().backward()
    for expected, found in zip(whole, cut):
        torch.testing.assert_close(found.grad.full_tensor(), expected.grad)


def uneven_epochs():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for epoch in range(3):
        with model.join():
            for _ in range(3 + rank):
                optimizer.zero_grad()
                model(torch.randn(2, 4)).sum().backward()
                optimizer.step()
        if "nudged" in sys.argv and (rank, epoch) == (1, 1):
            model.module.bias.data += 1


def batch_norm():
    """Each rank's rows are treated as they are in the whole batch on one machine."""
    torch.manual_seed(0)
    whole, weights = torch.randn(5, 3, 4, requires_grad=True), torch.randn(5, 3, 4)
    rows = slice(0, 2) if rank == 0 else slice(2, 5)
    own = whole.detach()[rows].requires_grad_()
    plain, synced = torch.nn.BatchNorm1d(3), torch.nn.SyncBatchNorm(3)
    replica = torch.nn.parallel.DistributedDataParallel(synced)
    expected, found = plain(whole), replica(own)
    (expected * weights).sum().backward()
    (found * weights[rows]).sum().backward()
    torch.testing.assert_close(
        (found, own.grad, 2 * synced.weight.grad, synced.running_mean, synced.running_var),
        (expected[rows], whole.grad[rows], plain.weight.grad, plain.running_mean,
         plain.running_var))


def leaves_between_calls():
    dist.all_reduce(torch.ones(1))
    if rank != 1:
        dist.barrier()


def rpc():
    torch.distributed.rpc.init_rpc(f"worker{rank}")


def segfault():
    if rank == 1:
        os.abort()
    dist.barrier()


globals()[sys.argv[1]]()
