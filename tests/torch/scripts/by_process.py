"""Starts its two ranks one by one."""
import torch
import torch.distributed as dist
import torch.multiprocessing as mp


def meet(rank):
    dist.init_process_group("gloo", store=dist.TCPStore("localhost", 29501, 2, rank == 0),
                            rank=rank, world_size=2)


def work(rank):
    meet(rank)
    total = torch.tensor(rank + 1)
    dist.all_reduce(total)
    print("sum", total.item())


if __name__ == "__main__":
    mp.set_start_method("spawn")
    processes = [mp.Process(target=work, args=(rank,)) for rank in range(2)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    print("statuses", *[process.exitcode for process in processes])
