"""Synchronous training in PyTorch: a server and three trainers, over Gloo on the loopback.

Each step, every trainer pushes FLOATS floats; the server sums them, takes an SGD step and sends
FLOATS floats back. Start-up and warm-up are not timed.

usage: torch_ps.py FLOATS STEPS
"""
import json
import multiprocessing
import os
import sys
import tempfile
import time

import torch
import torch.distributed as dist

TRAINERS = 3
WARM_UP_STEPS = 3
RATE = 1 / 1024


def serve(weights: torch.Tensor, gradients: list[torch.Tensor]) -> None:
    for request in [dist.irecv(gradient, t + 1) for t, gradient in enumerate(gradients)]:
        request.wait()
    for gradient in gradients[1:]:
        gradients[0].add_(gradient)
    weights.sub_(gradients[0], alpha=RATE)
    for request in [dist.isend(weights, t + 1) for t in range(TRAINERS)]:
        request.wait()


def train(weights: torch.Tensor, gradients: list[torch.Tensor]) -> None:
    reply = dist.irecv(weights, 0)  # Posting it first spares Gloo a handshake.
    dist.send(gradients[0], 0)
    reply.wait()


def run(rank: int, floats: int, steps: int, store: str) -> None:
    torch.set_num_threads(1)
    weights = torch.zeros(floats)
    gradients = [torch.ones(floats) for _ in range(1 if rank else TRAINERS)]
    dist.init_process_group("gloo", init_method=store, rank=rank, world_size=TRAINERS + 1)
    step = train if rank else serve
    for _ in range(WARM_UP_STEPS):
        step(weights, gradients)
    started = time.perf_counter()
    for _ in range(steps):
        step(weights, gradients)
    seconds = time.perf_counter() - started
    dist.barrier()
    if not (weights == -RATE * TRAINERS * (steps + WARM_UP_STEPS)).all():
        sys.exit(f"rank {rank} has the wrong weights")
    if rank == 1:
        print(json.dumps({"seconds": seconds}), flush=True)


def main() -> int:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:  # A TCP store would listen on every interface.
        job = (int(sys.argv[1]), int(sys.argv[2]), f"file://{folder}/store")
        ranks = [multiprocessing.Process(target=run, args=(rank, *job))
                 for rank in range(TRAINERS + 1)]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
    return any(process.exitcode for process in ranks)


if __name__ == "__main__":
    sys.exit(main())
