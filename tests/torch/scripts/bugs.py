"""Bugs from the field. usage: bugs.py BUG [mended]. Tests find lines by their comments."""
import datetime
import queue
import sys
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()


def anyone(flag):
    flags = torch.tensor([float(flag)])
    dist.all_reduce(flags)
    return flags.item() > 0


def replicas():
    model = DDP(torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3)))
    return model, torch.optim.SGD(model.parameters(), 0.1)


def both_send(mended):
    mine, theirs = torch.ones(9), torch.empty(9)
    if mended and rank % 2:
        dist.recv(theirs, rank ^ 1)
    dist.send(mine, rank ^ 1)  # send
    if not (mended and rank % 2):
        dist.recv(theirs, rank ^ 1)


def own_groups(mended):
    pairs = [[0, 1], [2, 3]]
    teams = [dist.new_group(pair) for pair in (pairs if mended else [pairs[rank // 2]])]  # group
    dist.all_reduce(torch.ones(1), group=teams[rank // 2 * mended])


def early_stop(mended):
    model = DDP(torch.nn.Linear(3, 1))
    for epoch in range(6):
        model(torch.rand(5, 3)).sum().backward()
        is_good = epoch >= (2 if rank == 1 else 4)
        if anyone(is_good) if mended else is_good:  # stop
            break
    dist.barrier()  # after the stop


def unlike_keys(mended):
    board = dist.distributed_c10d._get_default_store()
    name = "weight" if mended else f"tower{rank}"
    board.set(f"{name}@{rank}", "ready")
    board.wait([f"{name}@{other}" for other in range(size)], datetime.timedelta(seconds=4))  # keys


def validate_alone(mended):
    model, _ = replicas()
    for _ in range(2):
        model(torch.rand(5, 3)).sum().backward()
        if rank == 0:  # validate
            with torch.no_grad():
                (model.module if mended else model)(torch.rand(5, 3))  # buffers
        dist.barrier()


def bypass(mended):
    model, optimizer = replicas()
    for _ in range(3):
        (model if mended else model.module)(torch.rand(5, 3)).pow(3).mean().backward()
        optimizer.step()


def is_bad(loss):
    return not loss.isfinite()


def skip(mended):
    """Other branches that one rank takes, before and after the one that matters, are harmless."""
    model = DDP(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    if rank != 0:
        dist.barrier()
    if rank == 0:
        dist.barrier()
    for step in range(1, 13):
        if step % size == rank:
            for _ in range(50):
                print("step", step)
        loss = model(torch.rand(5, 3)).sum() / (0 if (rank, step) == (2, 7) else 1)
        if anyone(is_bad(loss)) if mended else is_bad(loss):  # guard
            continue
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def other_reduction(mended):
    if rank == 0:
        print("reducing")
    ops = dist.ReduceOp
    dist.all_reduce(torch.ones(2), ops.MAX if rank == 3 and not mended else ops.SUM)  # reduction


def other_size(mended):
    dist.broadcast(torch.ones(3 if rank == 1 and not mended else 2), 0)  # size


def crossed_groups(mended):
    groups = [dist.new_group(), dist.new_group()]
    for group in groups[::-1] if rank % 2 and not mended else groups:
        dist.all_reduce(torch.ones(1), group=group)  # crossed


def blocks(mended):
    if rank == 2 and not mended:
        queue.Queue().get()  # queue
    dist.barrier()


def spins(mended):
    while rank == 1 and not mended: pass  # noqa: E701 # spin
    dist.barrier()


def oversleeps(mended):
    if rank == 3:
        time.sleep(1700 if mended else 3600)  # sleep
    dist.barrier()


def raises(mended):
    dist.barrier()
    print({0: "first"}[0 if mended or rank != 1 else 1])  # raise
    dist.barrier()


BUGS = [both_send, own_groups, early_stop, unlike_keys, validate_alone, bypass, skip,
        other_reduction, other_size, crossed_groups, blocks, spins, oversleeps, raises]
for bug in BUGS:
    if sys.argv[1] in (bug.__name__, "all"):
        bug("mended" in sys.argv)
