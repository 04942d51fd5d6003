"""Four ranks make a random series of calls, in pairs, along a pipeline and in the world, and each
writes down what it enters and finishes. With `bugs`, rank 2 has one. For tools/dev/diagnose-trials.

usage: keeps_a_view.py FOLDER faults|bugs
"""
import json
import os
import random
import sys
import time

import torch
import torch.distributed as dist

dist.init_process_group("nccl")
rank = dist.get_rank()
shared = [len(os.listdir(sys.argv[1]))]
dist.broadcast_object_list(shared)
dice = random.Random(f"{sys.argv[2]}{shared[0]}")
folder = f"{sys.argv[1]}/case{shared[0]}"
os.makedirs(folder, exist_ok=True)

order = dice.sample(range(4), 4)
members = {"0": [0, 1, 2, 3], "1": sorted(order[:2]), "2": sorted(order[2:]),
           "3": sorted(order[::2]), "4": sorted(order[1::2])}
groups = {name: dist.new_group(ranks) for name, ranks in members.items() if name != "0"}
bug = "fault" if sys.argv[2] == "faults" else dice.choice(
    ["none", "sleep", "exit", "op", "size", "skip"])
view = open(f"{folder}/view{rank}", "w", buffering=1)
print(json.dumps({"groups": members, "bug": bug}), file=view)


def call(name, group="0", size=8, peer=None):
    time.sleep(1e-6)  # A fault holds the process only when it next turns to psim.
    print(json.dumps({"name": name, "group": group, "size": size, "peer": peer,
                      "at": time.monotonic()}), file=view)
    tensor, handle = torch.ones(size), groups.get(group)
    if peer is not None:
        getattr(dist, name)(tensor, peer)
    elif name == "all_gather":
        dist.all_gather([tensor.clone() for _ in members[group]], tensor, handle)
    else:
        dist.all_reduce(tensor, group=handle)
    print('"done"', file=view)


def stage(kind):
    place = order.index(rank)
    if kind == "pipeline":
        if place > 0:
            call("recv", peer=order[place - 1])
        if place < 3:
            call("send", peer=order[place + 1])
    elif kind == "world":
        call("all_gather")
    else:
        call("all_reduce", next(name for name in kind if rank in members[name]))


stages = [dice.choice(["pipeline", "world", "12", "34"]) for _ in range(dice.randint(1, 3))]
moment = (dice.randint(1, 3), dice.randrange(len(stages)))
optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], 0.1)
for step in range(1, 4):
    for index, kind in enumerate(stages):
        if rank == 2 and (step, index) == moment and bug == "sleep":
            time.sleep(10**5)
        if rank == 2 and (step, index) == moment and bug == "exit":
            time.sleep(1)  # psim ends the run at once, so calls in flight must be over by then.
            sys.exit()
        stage(kind)
    odd = bug if rank == 2 and step == moment[0] else "none"
    if odd != "skip":
        call("all_gather" if odd == "op" else "all_reduce", size=3 if odd == "size" else 16)
    call("all_reduce", size=1)
    optimizer.step()
