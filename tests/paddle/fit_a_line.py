"""Fits the 13 -> 1 linear model with PaddlePaddle, in the mode that the environment sets up.

usage: fit_a_line.py [STEPS [SECONDS_PER_STEP]]
"""
import os
import sys
import time

import numpy
import paddle
from paddle.distributed import fleet
from paddle.distributed.communicator import Communicator
from paddle.distributed.ps.utils.public import get_the_one_recv_context

FEATURES, BATCH, LEARNING_RATE = 13, 24, 0.05


def train(trainer, take_step):
    random = numpy.random.default_rng(trainer)
    truth = numpy.linspace(-1, 1, FEATURES, dtype="float32").reshape(FEATURES, 1)
    for step in range(1, STEPS + 1):
        time.sleep(SECONDS_PER_STEP)
        rows = random.standard_normal((BATCH, FEATURES), dtype="float32")
        loss = take_step(rows, rows @ truth + 0.5)
        print(f"step {step} loss {loss:.3e} at {time.time():.3f}", flush=True)


class SyncStep:
    """A sync step from Paddle's own calls. Its send_barrier operator needs a communicator that 2.6
    starts in geo mode alone, and so ends a sync job with a segmentation fault."""
    SEND, FETCH = 0, 1

    def __init__(self, block):
        block._remove_op([op.type for op in block.ops].index("send_barrier"))
        self.runtime = runtime = fleet.fleet._runtime_handle
        self.tables = get_the_one_recv_context(runtime.context)
        config = runtime.context["trainer"]
        # Never started: the barrier's call goes through it.
        self.communicator = Communicator(config.mode, {
            "pserver_endpoints": fleet.server_endpoints(), "trainers": fleet.worker_num(),
            "trainer_id": fleet.worker_index(), "need_global_step": 0,
            "barrier_table_id": runtime.ps_desc_builder.barrier_table_id,
        }, config.get_communicator_flags())
        self.communicator.init_with_ctx(runtime._send_ctx, self.tables,
                                        runtime.ps_desc_builder.build_worker_desc(),
                                        runtime.string_hosts)

    def finish(self):
        client = self.runtime._worker
        client.client_flush()
        client.barrier(self.SEND)
        self.runtime._pull_all_dense(self.runtime.scopes, self.runtime._send_ctx, self.tables)
        client.barrier(self.FETCH)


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
    step = SyncStep(paddle.static.default_main_program().global_block())

    def take_step(rows, labels):
        [value] = executor.run(feed={"x": rows, "y": labels}, fetch_list=[loss])
        step.finish()
        return value.item()

    train(fleet.worker_index(), take_step)
    print("weights", numpy.array(paddle.static.global_scope().find_var("fc_0.w_0").get_tensor())
          .tobytes().hex())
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
    STEPS = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    SECONDS_PER_STEP = float(sys.argv[2]) if len(sys.argv) > 2 else 0
    with_parameter_servers() if "TRAINING_ROLE" in os.environ else collectively()
