"""A process group whose operations are psim's. Tensors cross as bytes, and psim combines them."""
from __future__ import annotations

import ctypes
import datetime
import io
import pickle
import zlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist

from . import clocks
from .session import Call, Session

Tensor = Any
Tensors = Sequence[Tensor]

# Works whose futures somebody holds, and which are not over, in the order of their calls.
promised: list[Work] = []
# Called with the members and the tensor of each all-reduce.
reduction_watchers: list[Callable[[Group, Tensor], None]] = []


def bytes_of(tensor: Tensor) -> memoryview:
    """Of a contiguous tensor, which the view keeps alive."""
    if tensor.numel() == 0:
        return memoryview(bytearray())
    array = (ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())
    setattr(array, "owner", tensor)
    return memoryview(array).cast("B")


def plain(tensor: Tensor) -> Tensor:
    tensor = tensor.wait() if type(tensor).__name__ == "AsyncCollectiveTensor" else tensor
    if tensor.device.type != "cpu" or tensor.layout != torch.strided:
        raise RuntimeError(f"psim cannot send a {tensor.layout} tensor on {tensor.device} this way")
    if hasattr(tensor, "to_local"):
        raise RuntimeError("a DTensor cannot be given to a collective; use its to_local()")
    return tensor.detach()


def seconds(timeout: datetime.timedelta | None) -> float:
    return max(timeout.total_seconds(), 0) if timeout else 0


class Work(dist.Work):  # type: ignore[misc]
    def __init__(self, group: Group, value: Tensors) -> None:
        super().__init__()
        self.group, self.value = group, list(value)
        self.calls: list[Call] = []
        self.finishers: list[Callable[[], object]] = []
        self.promise: Any = None
        self.future: Any = None

    def add(self, operation: str, like: Tensor | None, inputs: Tensors, outputs: Tensors | None,
            timeout: datetime.timedelta | None, **fields: Any) -> Work:
        """One call of psim's. `like` has its type, and unless `count` is given, its size."""
        group = self.group
        targets = []
        for output in map(plain, outputs or ()):
            target = output if output.is_contiguous() else output.contiguous()
            if target is not output:
                self.finishers.append(lambda o=output, t=target: o.copy_(t))  # type: ignore[misc]
            targets.append(bytes_of(target))
        if like is not None:
            fields.setdefault("count", like.numel())
            fields.setdefault("type", str(like.dtype).removeprefix("torch."))
        if group.session.on_action and operation not in ("send", "recv"):
            group.session.on_action(group.members, (operation, fields.get("count", 0)))
        call = group.session.issue([bytes_of(plain(each).contiguous()) for each in inputs],
                                   None if outputs is None else targets, operation=operation,
                                   group=group.number, timeout=seconds(timeout or None)
                                   or seconds(group.timeout), **fields)
        self.calls.append(call)
        call.when_over = self.settle
        return self

    def is_over(self) -> bool:
        return all(call.is_over for call in self.calls)

    def settle(self) -> None:
        if not self.is_over():
            return
        with torch.inference_mode():
            while self.finishers and not self.exception():
                self.finishers.pop(0)()
        if self.promise is not None and not self.promise.done():
            promised.remove(self)
            self.promise.set_result(self.value)

    def block(self, timeout: float = 0) -> None:
        for call in self.calls:
            self.group.session.wait(call, timeout)
        self.settle()

    def exception(self) -> Exception | None:
        return next((RuntimeError(call.error) for call in self.calls if call.error), None)

    def result(self) -> Tensors:
        if error := self.exception():
            raise error
        return self.value

    def wait(self, timeout: datetime.timedelta | None = None) -> bool:
        self.block(seconds(timeout))
        self.result()
        return True

    def is_completed(self) -> bool:
        if not self.is_over():
            clocks.CLOCK.sleep(0.0001)  # Or a loop that polls would hold the clock still.
        return self.is_over()

    def is_success(self) -> bool:
        return self.is_over() and not self.exception()

    def _source_rank(self) -> int:
        return self.group.members.index(self.calls[0].peer)

    source_rank = _source_rank

    def get_future(self) -> Any:
        if self.promise is None:
            self.promise = torch.futures.Future()
            promised.append(self)
            # DDP crashes on a future that is given an exception, but not on one that raises.
            self.future = self.promise.then(lambda _: self.result())
            self.settle()
        # In a backward pass DDP waits for the future in C++, where psim cannot see it.
        if torch._C._current_graph_task_id() != -1:
            if torch._C._current_autograd_node() is None:
                self.block()
            else:
                torch.autograd.Variable._execution_engine.queue_callback(keep_promises)
        return self.future


def keep_promises(future: Any = None) -> None:
    """Until `future` is done, or all are."""
    while promised and not (future is not None and future.done()):
        next((work for work in promised if work.future is future), promised[0]).block()


def reduction_of(options: Any, tensors: Tensors) -> tuple[str, Tensors]:
    reduction = options.reduceOp
    name = getattr(reduction, "op", reduction).name.lower()
    if name == "premul_sum":
        return "sum", [tensor * reduction.__getstate__()[1] for tensor in tensors]
    if name in ("band", "bor", "bxor") and tensors[0].is_floating_point():
        raise RuntimeError(f"Cannot use ReduceOp.{name.upper()} with non-integral dtype")
    if tensors[0].is_floating_point() and tensors[0].element_size() == 1:
        raise RuntimeError(f"psim cannot reduce {tensors[0].dtype}")
    return name, tensors


def real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def cut(tensor: Tensor, sizes: Sequence[int] | None, parts: int) -> Tensors:
    if not sizes and tensor.numel() % parts:
        raise RuntimeError(f"{tensor.numel()} elements cannot be split over {parts} ranks")
    return list(tensor.split(list(sizes)) if sizes else tensor.reshape(parts, -1))


def require_size(what: str, tensor: Tensor, count: int) -> None:
    if tensor.numel() != count:
        raise RuntimeError(f"{what} has {tensor.numel()} elements, and should have {count}")


class Group(dist.ProcessGroup):  # type: ignore[misc]
    def __init__(self, session: Session, name: str, world: int, members: list[int], backend: str,
                 timeout: datetime.timedelta) -> None:
        super().__init__(members.index(session.rank), len(members))
        self.session, self.members, self.timeout = session, members, timeout
        self.own_name, self.own_description = name, ""
        self.number = zlib.crc32(f"{world}/{name}{members}".encode()) >> 1 or 1
        session.tell("group", group=self.number, members=members, backend=backend,
                     name=name if world == 1 else f"{name} of world {world}",
                     description="default_pg" if name == "0" else "")

    def meet(self, ranks: Sequence[int], timeout: datetime.timedelta) -> None:
        """All members must ask for a group of the same ranks."""
        Work(self, []).add("new_group", None, [], [], timeout, detail=str(list(ranks))).wait()

    def reduce_each(self, operation: str, tensors: Tensors, options: Any, **fields: Any) -> Work:
        work = Work(self, tensors)
        reduction, inputs = reduction_of(options, tensors)
        for tensor, given in zip(tensors, inputs):
            if tensor.is_sparse:
                self.reduce_sparse(work, tensor, options)
            else:
                work.add(operation, real(tensor), [real(given)], [real(tensor)], options.timeout,
                         reduction=reduction, **fields)
        return work

    def reduce_sparse(self, work: Work, tensor: Tensor, options: Any) -> None:
        """As in Gloo, every rank gets the rows of all, and adds them in rank order."""
        own = tensor.coalesce()
        rows = pickle.dumps([(list(part.shape), bytearray(bytes_of(part.contiguous())))
                             for part in (own.indices(), own.values().detach())])
        work.add("all_reduce", tensor, [torch.frombuffer(bytearray(rows), dtype=torch.uint8)], None,
                 options.timeout, reduction="sum", type="sparse")
        call = work.calls[-1]

        def add_up() -> None:
            stream, total = io.BytesIO(call.data), None
            for _ in self.members:
                parts = [torch.frombuffer(data, dtype=dtype).view(shape) if data
                         else torch.empty(shape, dtype=dtype) for (shape, data), dtype
                         in zip(pickle.load(stream), (torch.int64, tensor.dtype))]
                term = torch.sparse_coo_tensor(*parts, tensor.shape, check_invariants=False)
                total = term if total is None else total + term
            assert total is not None
            tensor.copy_(total.coalesce())

        work.finishers.append(add_up)

    def allreduce(self, tensors: Tensors, opts: Any = None) -> Work:
        tensors = [tensors] if isinstance(tensors, torch.Tensor) else tensors
        if not hasattr(opts, "timeout"):
            reduction, opts = opts, dist.AllreduceOptions()
            opts.reduceOp = dist.ReduceOp.SUM if reduction is None else reduction
        for watcher in reduction_watchers:
            watcher(self, tensors[0])
        return self.reduce_each("all_reduce", tensors, opts)

    allreduce_coalesced = allreduce

    def reduce(self, tensors: Tensors, opts: Any) -> Work:
        return self.reduce_each("reduce", tensors, opts, root=self.members[opts.rootRank])

    def broadcast(self, tensors: Tensors, opts: Any = None) -> Work:
        opts = opts or dist.BroadcastOptions()
        work, is_root = Work(self, tensors), opts.rootRank == self.rank()
        for tensor in tensors:
            work.add("broadcast", tensor, [tensor] * is_root, [tensor] * (not is_root),
                     opts.timeout, root=self.members[opts.rootRank])
        return work

    def gather_all(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> Work:
        work = Work(self, [output for each in outputs for output in each])
        for each, given in zip(outputs, inputs):
            count = sum(output.numel() for output in each)
            require_size("all_gather's input", given, each[self.rank()].numel()
                         if len(each) == self.size() else count // self.size())
            work.add("all_gather", given, [given], each, opts and opts.timeout, count=count)
        return work

    def allgather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any = None) -> Work:
        return self.gather_all(outputs, inputs, opts)

    def allgather_coalesced(self, outputs: Sequence[Tensors], inputs: Tensors,
                            opts: Any = None) -> Work:
        return self.gather_all(list(zip(*outputs)), inputs, opts)

    def all_gather_single(self, output: Tensor, given: Tensor, opts: Any = None) -> Work:
        return self.gather_all([[output]], [given], opts)

    def all_gather_single_coalesced(self, outputs: Tensors, inputs: Tensors,
                                    opts: Any = None) -> Work:
        return self.gather_all([[output] for output in outputs], inputs, opts)

    def gather(self, outputs: Sequence[Tensors], inputs: Tensors, opts: Any) -> Work:
        own = outputs[0] if outputs else []
        return Work(self, own).add("gather", inputs[0], inputs, own, opts.timeout,
                                   root=self.members[opts.rootRank])

    def scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any) -> Work:
        return Work(self, outputs).add("scatter", outputs[0], inputs[0] if inputs else [], outputs,
                                       opts.timeout, root=self.members[opts.rootRank])

    def reduce_scatter(self, outputs: Tensors, inputs: Sequence[Tensors], opts: Any = None) -> Work:
        opts, work = opts or dist.ReduceScatterOptions(), Work(self, outputs)
        for output, parts in zip(outputs, inputs):
            require_size("reduce_scatter's output", output, parts[self.rank()].numel())
            reduction, parts = reduction_of(opts, [real(part) for part in parts])
            work.add("reduce_scatter", parts[0], parts, [real(output)], opts.timeout,
                     reduction=reduction, count=sum(part.numel() for part in parts))
        return work

    def reduce_scatter_single(self, output: Tensor, given: Tensor, opts: Any = None) -> Work:
        return self.reduce_scatter_single_coalesced([output], [given], opts)

    def reduce_scatter_single_coalesced(self, outputs: Tensors, inputs: Tensors,
                                        opts: Any = None) -> Work:
        return self.reduce_scatter(outputs, [cut(each, None, self.size()) for each in inputs], opts)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: Any = None) -> Work:
        return Work(self, outputs).add("all_to_all", inputs[0], inputs, outputs,
                                       opts and opts.timeout, count=0)

    def all_to_all_single(self, output: Tensor, given: Tensor, output_sizes: Sequence[int],
                          input_sizes: Sequence[int], opts: Any = None) -> Work:
        return Work(self, [output]).add("all_to_all", given, cut(given, input_sizes, self.size()),
                                        [output], opts and opts.timeout, count=0)

    def send(self, tensors: Tensors, peer: int, tag: int = 0) -> Work:
        return Work(self, tensors).add("send", tensors[0], tensors, [], None,
                                       peer=self.members[peer], tag=tag)

    def recv(self, tensors: Tensors, peer: int, tag: int = 0) -> Work:
        return Work(self, tensors).add("recv", tensors[0], [], tensors, None,
                                       peer=self.members[peer], tag=tag)

    def recv_anysource(self, tensors: Tensors, tag: int = 0) -> Work:
        return Work(self, tensors).add("recv", tensors[0], [], tensors, None, tag=tag)

    def barrier(self, opts: Any = None) -> Work:
        return Work(self, []).add("barrier", None, [], [], opts and opts.timeout)

    def monitored_barrier(self, timeout: datetime.timedelta | None = None,
                          wait_all_ranks: bool = False) -> None:
        Work(self, []).add("barrier", None, [], [], timeout).wait()
