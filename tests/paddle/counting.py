"""A job whose weights count its gradients, so that a lost or repeated push shows at once.

The loss is linear and trainer T feeds the unit vector T. So weight T counts T's gradients.
usage: counting.py sync|async STEPS SECONDS_PER_STEP...     one for each trainer
"""
import sys
import time

import numpy
import paddle
from fit_a_line import SyncStep
from paddle.distributed import fleet
from paddle.distributed.ps.utils.public import get_the_one_recv_context

mode, steps = sys.argv[1], int(sys.argv[2])

paddle.enable_static()
fleet.init(is_collective=False)
x = paddle.static.data("x", [None, 13])
zero = paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(0))
loss = -paddle.mean(paddle.static.nn.fc(x, 1, weight_attr=zero))
strategy = fleet.DistributedStrategy()
strategy.a_sync = mode == "async"
fleet.distributed_optimizer(paddle.optimizer.SGD(1.0), strategy).minimize(loss)
if fleet.is_server():
    fleet.init_server()
    fleet.run_server()
    raise SystemExit

executor = paddle.static.Executor(paddle.CPUPlace())
executor.run(paddle.static.default_startup_program())
fleet.init_worker()
me, runtime = fleet.worker_index(), fleet.fleet._runtime_handle
tables = get_the_one_recv_context(runtime.context)
sync = SyncStep(paddle.static.default_main_program().global_block()) if mode == "sync" else None
for step in range(1, steps + 1):
    time.sleep(float(sys.argv[3 + me]))
    executor.run(feed={"x": numpy.eye(1, 13, me, dtype="float32")}, fetch_list=[loss])
    if sync:
        sync.finish()
    elif me == 0:
        runtime._pull_all_dense(runtime.scopes, runtime._send_ctx, tables)
    weights = numpy.array(paddle.static.global_scope().find_var("fc_0.w_0").get_tensor())
    print(f"step {step} weights {weights[0, 0]:g} {weights[1, 0]:g} at {time.time():.6f}")
fleet.stop_worker()
