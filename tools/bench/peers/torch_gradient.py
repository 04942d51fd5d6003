"""The gradient of an mlp 256-256-1 at batch 256, by PyTorch on one thread.

Only the forward and backward passes are timed, after a warm-up, on a batch that stays in the cache.

usage: torch_gradient.py STEPS
"""
import json
import sys
import time

import torch

WIDTH = 256
BATCH = 256
WARM_UP_STEPS = 50


def blas() -> str:
    """Names the library behind the matrix products, and refuses one that is no fair match."""
    if torch.backends.mkl.is_available():
        return "MKL"
    import threadpoolctl
    for library in threadpoolctl.threadpool_info():
        if library["internal_api"] == "openblas":
            return f"OpenBLAS {library['version']} ({library['architecture']} kernels)"
    sys.exit("PyTorch has no tuned BLAS. On Debian: apt-get install libopenblas0-serial")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    torch.set_num_threads(1)
    library = f"PyTorch {torch.__version__} on {blas()}"
    model = torch.nn.Sequential(torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU(inplace=True),
                                torch.nn.Linear(WIDTH, 1))
    inputs = torch.rand(BATCH, WIDTH)
    labels = torch.rand(BATCH, 1).round()

    def time_steps(steps: int) -> float:
        started = time.perf_counter()
        for _ in range(steps):
            model.zero_grad(set_to_none=True)
            torch.nn.functional.binary_cross_entropy_with_logits(model(inputs), labels).backward()
        return time.perf_counter() - started

    time_steps(WARM_UP_STEPS)
    print(json.dumps({"seconds": time_steps(int(sys.argv[1])), "library": library}))


if __name__ == "__main__":
    main()
