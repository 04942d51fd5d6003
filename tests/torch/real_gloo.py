"""Runs a script on real Gloo, as torchrun would, but with one import and no port but loopback's.

usage: real_gloo.py RANKS SCRIPT [ARGS...]
"""
import os
import runpy
import sys
import tempfile
import traceback

os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo")


def run_rank(rank, size, meeting_place):
    import torch.distributed as dist

    def meet(*_, **__):
        yield dist.FileStore(meeting_place, size), rank, size

    sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers.update(env=meet, tcp=meet)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(size), GROUP_RANK="0",
                      LOCAL_WORLD_SIZE=str(size), MASTER_ADDR="127.0.0.1", MASTER_PORT="29500",
                      TORCHELASTIC_RUN_ID="none")
    try:
        runpy.run_path(sys.argv[0], run_name="__main__")
        sys.stdout.flush()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def main():
    import torch._dynamo  # noqa: F401
    size = int(sys.argv[1])
    del sys.argv[:2]
    with tempfile.TemporaryDirectory() as folder:
        for rank in range(size):
            if os.fork() == 0:
                run_rank(rank, size, f"{folder}/store")
        return any([os.wait()[1] for _ in range(size)])


sys.exit(main())
