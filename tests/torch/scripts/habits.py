"""What scripts do beside training. usage: habits.py HABIT"""
import datetime
import json
import os
import random
import subprocess
import sys
import time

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


def unrepeatable():
    dist.all_reduce(torch.tensor(list(os.urandom(8))))


def helpers():
    child = subprocess.Popen(["sleep", "1000"], start_new_session=True)
    with open("pids", "a") as file:
        print(os.getpid(), os.getppid(), child.pid, file=file)
    dist.barrier()
    if "stay" in sys.argv:
        child.wait()


def rpc():
    torch.distributed.rpc.init_rpc(f"worker{rank}")


def segfault():
    if rank == 1:
        os.abort()
    dist.barrier()


globals()[sys.argv[1]]()
