"""Fits the 13 -> 1 linear model with PaddlePaddle, in the mode that the environment sets up.

usage: fit_a_line.py [STEPS [SECONDS_PER_STEP]]
"""
import os
import sys
import time

# Parameter servers work on the older kind of static graph only.
os.environ.setdefault("FLAGS_enable_pir_api", "0")

import numpy  # noqa: E402
import paddle  # noqa: E402
from paddle.distributed import fleet  # noqa: E402

FEATURES, BATCH, LEARNING_RATE = 13, 24, 0.05
STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 100
SECONDS_PER_STEP = float(sys.argv[2]) if len(sys.argv) > 2 else 0


def train(trainer, take_step):
    random = numpy.random.default_rng(trainer)
    truth = numpy.linspace(-1, 1, FEATURES, dtype="float32").reshape(FEATURES, 1)
    for step in range(1, STEPS + 1):
        time.sleep(SECONDS_PER_STEP)
        rows = random.standard_normal((BATCH, FEATURES), dtype="float32")
        loss = take_step(rows, rows @ truth + 0.5)
        print(f"step {step} loss {loss:.3e} at {time.time():.3f}", flush=True)


def with_parameter_servers():
    paddle.enable_static()
    fleet.init(is_collective=False)
    x = paddle.static.data("x", [None, FEATURES])
    y = paddle.static.data("y", [None, 1])
    loss = paddle.nn.functional.mse_loss(paddle.static.nn.fc(x, 1), y)
    strategy = fleet.DistributedStrategy()
    strategy.a_sync = False
    fleet.distributed_optimizer(paddle.optimizer.SGD(LEARNING_RATE), strategy).minimize(loss)
    if fleet.is_server():
        fleet.init_server()
        fleet.run_server()
        return
    executor = paddle.static.Executor(paddle.CPUPlace())
    executor.run(paddle.static.default_startup_program())
    fleet.init_worker()
    train(fleet.worker_index(), lambda rows, labels: executor.run(
        feed={"x": rows, "y": labels}, fetch_list=[loss])[0].item())
    fleet.stop_worker()


def collectively():
    paddle.distributed.init_parallel_env()
    layer = paddle.nn.Linear(FEATURES, 1)
    model = paddle.DataParallel(layer)
    optimizer = paddle.optimizer.SGD(LEARNING_RATE, parameters=model.parameters())

    def take_step(rows, labels):
        loss = paddle.nn.functional.mse_loss(model(paddle.to_tensor(rows)),
                                             paddle.to_tensor(labels))
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        return loss.item()

    train(paddle.distributed.get_rank(), take_step)
    print("weights", layer.weight.numpy().tobytes().hex())


if __name__ == "__main__":
    with_parameter_servers() if "TRAINING_ROLE" in os.environ else collectively()
