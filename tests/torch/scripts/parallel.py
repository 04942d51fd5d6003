"""Ways to train in parallel, one after another. Each rank writes its results to FOLDER/RANK.json.

usage: parallel.py FOLDER [JOB...]
"""
import json
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks import powerSGD_hook
from torch.distributed.checkpoint.state_dict import get_model_state_dict, set_model_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.distributed.pipelining import PipelineStage, Schedule1F1B, ScheduleGPipe
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel as DDP

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
folder = Path(sys.argv[1])
JOBS = {}


def job(function):
    JOBS[function.__name__] = function


def network(*middle):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 16), *middle, nn.Tanh(), nn.Linear(16, 4))


def train(model, optimizer=None, steps=5, seed=rank):
    optimizer = optimizer or torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
    torch.manual_seed(100 + seed)
    for _ in range(steps):
        optimizer.zero_grad()
        (model(torch.randn(6, 8)) - torch.randn(6, 4)).square().mean().backward()
        optimizer.step()
    return list(model.parameters())


@job
def ddp():
    return train(DDP(network(nn.BatchNorm1d(16)), bucket_cap_mb=0.0001))


@job
def ddp_static_graph():
    return train(DDP(network(), static_graph=True))


@job
def ddp_unused():
    model = network()
    model.register_parameter("spare", nn.Parameter(torch.ones(2)))
    return train(DDP(model, find_unused_parameters=True))


@job
def ddp_join():
    model = DDP(network())
    with model.join():
        return train(model, steps=3 + rank)


@job
def ddp_hook():
    model = DDP(network())
    model.register_comm_hook(powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2),
                             powerSGD_hook.powerSGD_hook)
    return train(model)


@job
def zero():
    model = DDP(network())
    return train(model, ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1))


def sharded():
    model = network()
    mesh = init_device_mesh("cpu", (size,))
    fully_shard(model[0], mesh=mesh)
    return fully_shard(model, mesh=mesh)


@job
def fsdp2():
    return train(sharded())


@job
def tensor_parallel():
    mesh = init_device_mesh("cpu", (size // 2, 2), mesh_dim_names=("data", "tensor"))
    model = parallelize_module(network(), mesh["tensor"],
                               {"0": ColwiseParallel(), "2": RowwiseParallel()})
    return train(fully_shard(model, mesh=mesh["data"]), seed=rank // 2)


def pipeline(kind):
    torch.manual_seed(rank)
    part = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
    schedule = kind(PipelineStage(part, rank, size, torch.device("cpu")), 4, nn.MSELoss())
    optimizer = torch.optim.SGD(part.parameters(), 0.1)
    for _ in range(3):
        optimizer.zero_grad()
        rows = torch.randn(8, 8)
        schedule.step(*[rows] * (rank == 0), target=rows if rank == size - 1 else None)
        optimizer.step()
    return list(part.parameters())


@job
def gpipe():
    return pipeline(ScheduleGPipe)


@job
def one_forward_one_backward():
    return pipeline(Schedule1F1B)


@job
def checkpoints():
    model = sharded()
    train(model)
    checkpoint.save(get_model_state_dict(model), checkpoint_id=folder / "first")
    saving = checkpoint.async_save(get_model_state_dict(model), checkpoint_id=folder / "second")
    saving.result()
    results = []
    for name in ("first", "second"):
        model = sharded()
        state = get_model_state_dict(model)
        checkpoint.load(state, checkpoint_id=folder / name)
        set_model_state_dict(model, state)
        results += train(model)
    return results


@job
def sparse():
    torch.manual_seed(0)
    model = DDP(nn.EmbeddingBag(20, 4, sparse=True))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    torch.manual_seed(rank)
    for _ in range(5):
        optimizer.zero_grad()
        model(torch.randint(20, (3, 4))).square().sum().backward()
        optimizer.step()
    return list(model.parameters())


@job
def parameter_server():
    torch.manual_seed(rank)
    weights, gradient = torch.zeros(8), torch.empty(8)
    for _ in range(5):
        if rank == 0:
            for work in [dist.isend(weights, worker) for worker in range(1, size)]:
                work.wait()
            for worker in range(1, size):
                dist.recv(gradient, worker, tag=7)
                weights -= 0.1 * gradient
        else:
            dist.recv(weights, 0)
            dist.send(weights - torch.randn(8), 0, tag=7)
    if rank > 0:
        dist.send(torch.tensor([float(rank)]), 0)
        return [weights]
    heard = torch.zeros(size)
    for _ in range(1, size):
        heard[dist.recv(gradient[:1])] = gradient[0]
    return [weights, heard]


@job
def collectives():
    """Whole numbers, which every order of summing adds alike."""
    results = []

    def own(*shape, dtype=torch.float32):
        results.append((torch.arange(torch.Size(shape).numel()).view(shape) % 3 + rank).to(dtype))
        return results[-1]

    ops = dist.ReduceOp
    for dtype in (torch.float64, torch.float16, torch.bfloat16, torch.int8, torch.uint8,
                  torch.int32, torch.int64):
        bitwise = () if dtype.is_floating_point else (ops.BAND, ops.BOR, ops.BXOR)
        for op in (ops.SUM, ops.PRODUCT, ops.MIN, ops.MAX, *bitwise):
            dist.all_reduce(own(5, dtype=dtype), op)
    dist.all_reduce(own(4, dtype=torch.bool), ops.MIN)
    dist.all_reduce(own(4), ops.AVG)
    dist.all_reduce(own(0))
    dist.broadcast(own(3, 2), size - 1)
    dist.reduce(own(3), 1)
    if rank != 1:
        results.pop()  # What is left there is not defined.
    dist.all_gather([own(2) for _ in range(size)], own(2))
    dist.all_gather_into_tensor(own(2 * size), own(2))
    dist.reduce_scatter_tensor(own(2), own(2 * size).clone())
    dist.gather(own(2), [own(2) for _ in range(size)] if rank == 1 else None, 1)
    dist.scatter(own(2), [own(2) + i for i in range(size)] if rank == 1 else None, 1)
    dist.all_to_all_single(own(size * (rank + 1)), own(size * (size + 1) // 2),
                           [rank + 1] * size, list(range(1, size + 1)))
    things = [None] * size
    dist.all_gather_object(things, "x" * rank)
    results.append(torch.tensor([len(thing) for thing in things]))

    # Asynchronous calls may cross over two groups.
    groups = [dist.new_group(), dist.new_group()]
    tensors = [own(2), own(3)]
    order = [0, 1] if rank % 2 else [1, 0]
    for work in [dist.all_reduce(tensors[i], group=groups[i], async_op=True) for i in order]:
        work.wait()
    for work in dist.batch_isend_irecv([dist.P2POp(dist.isend, own(2), (rank + 1) % size),
                                        dist.P2POp(dist.irecv, own(2), (rank - 1) % size)]):
        work.wait()
    dist.monitored_barrier()
    return results


@job
def store():
    board = dist.distributed_c10d._get_default_store()
    board.add("count", rank + 1)
    board.set(f"key {rank}", str(rank * 7))
    board.wait([f"key {other}" for other in range(size)])
    mine = f"own {rank}"
    answers = [board.add("count", 0), int(board.get(f"key {size - 1}")), board.check(["none"]),
               int(board.compare_set(mine, "1", "2")), int(board.compare_set(mine, "", "3")),
               int(board.compare_set(mine, "4", "5")), int(board.compare_set(mine, "3", "6"))]
    board.append(mine, "1")
    return [torch.tensor([*answers, int(board.get(mine)), board.delete_key(mine)])]


def values(tensor):
    return (tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor).flatten().tolist()


found = {name: [value for tensor in JOBS[name]() for value in values(tensor)]
         for name in sys.argv[2:] or JOBS}
(folder / f"{rank}.json").write_text(json.dumps(found))
dist.barrier()
dist.destroy_process_group()
