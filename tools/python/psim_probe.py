"""What a watched launch runs in each Python process of the job, as its `sitecustomize`.

It lets the launcher ask for a stack, and once PyTorch is imported, it reports steps and
collective calls. The calls are seen in PyTorch's dispatcher, so DDP's own count too, on any back
end. tools/psim/launch/probe_reader.h has the protocol.
"""
from __future__ import annotations

import atexit
import contextlib
import faulthandler
import functools
import importlib.machinery
import importlib.util
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

STACK_SIGNAL = signal.SIGRTMIN + 9
POLL_SECONDS = 0.1
# The process may die right after these. Other reports wait for the next poll, as each sending
# wakes the launcher.
URGENT = ("enter", "fail", "raise", "exit")
FOLDER = os.environ.get("PSIM_WATCH", "")
NODE = int(os.environ.get("PSIM_NODE", "0"))
TRAINERS = int(os.environ.get("PSIM_TRAINERS", "0"))

# The dispatcher's operators: psim's word, and whether all ranks must give as many elements.
OPERATORS = {
    "allreduce_": ("all_reduce", True), "allreduce_coalesced_": ("all_reduce", True),
    "broadcast_": ("broadcast", True), "reduce_": ("reduce", True),
    "allgather_": ("all_gather", False), "_allgather_base_": ("all_gather", True),
    "allgather_coalesced_": ("all_gather", False),
    "allgather_into_tensor_coalesced_": ("all_gather", True),
    "reduce_scatter_": ("reduce_scatter", False), "_reduce_scatter_base_": ("reduce_scatter", True),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter", True),
    "alltoall_": ("all_to_all", False), "alltoall_base_": ("all_to_all", False),
    "gather_": ("gather", False), "scatter_": ("scatter", False),
    "barrier": ("barrier", False), "monitored_barrier_": ("barrier", False),
    "send": ("send", False), "recv_": ("recv", False), "recv_any_source_": ("recv", False),
}
INPUTS = ("tensors", "input_tensors", "input_tensor", "input_list", "inputs", "input")
REDUCTIONS = ("sum", "avg", "product", "min", "max", "band", "bor", "bxor", "premul_sum")

Call = tuple[int, int, int]  # The operation's number, the sequence, and the peer or -1.
Stack = tuple[tuple[str, int, str], ...]  # The innermost frame first.


def frames_from(frame: FrameType | None) -> Iterator[tuple[FrameType, int]]:
    while frame:
        yield frame, frame.f_lineno
        frame = frame.f_back


def stack_of(frames: Iterable[tuple[FrameType, int]]) -> Stack:
    return tuple((frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames)


def flatten(value: Any) -> list[Any]:
    return [each for part in value for each in flatten(part)] if type(value) is list else [value]


class Line:
    """To the launcher. If that is gone, the job goes on without it."""

    def __init__(self) -> None:
        import socket  # Not every Python process needs to pay for this.
        self.pid = os.getpid()
        self.socket = socket.socket(socket.AF_UNIX)
        self.flags = socket.MSG_NOSIGNAL
        self.lock = threading.RLock()
        self.unsent: list[dict[str, object]] = []
        with contextlib.suppress(OSError):
            self.socket.settimeout(None)
            self.socket.connect(os.path.join(FOLDER, "control"))

    def tell(self, verb: str, **fields: object) -> None:
        if os.getpid() != self.pid:  # A fork, such as a DataLoader's worker.
            return
        with self.lock:
            self.unsent.append({"node": NODE, "is": verb, "at": time.monotonic_ns(), **fields})
            if verb in URGENT:
                self.flush()

    def flush(self) -> None:
        with self.lock, contextlib.suppress(OSError):
            reports, self.unsent = self.unsent, []
            if reports:
                text = "".join(json.dumps(report) + "\n" for report in reports)
                self.socket.sendall(text.encode(), self.flags)

    def await_answer(self) -> None:
        self.flush()
        with contextlib.suppress(OSError):
            self.socket.recv(1)


class Probe:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.line: Line | None = None  # Once this process is known to be its node's rank.
        self.real_wait = torch.distributed.Work.wait
        self.numbers: dict[object, int] = {}  # Of the groups and operations that were defined.
        self.ranks: dict[str, list[int]] = {}
        self.sequences: dict[object, int] = {}
        # By the id of its work: the call, the work, and whether it runs on the CPU.
        self.open: dict[int, tuple[Call, Any, bool]] = {}
        self.world = 0  # Counts init_process_group, after which groups' names repeat.
        self.steps = 0
        self.depth = 0  # Of optimizers that wrap others.
        self.has_raised = False

    def tell(self, verb: str, **fields: object) -> None:
        if self.line:
            self.line.tell(verb, **fields)

    def define(self, verb: str, **fields: object) -> int:
        key = (verb, *fields.items())
        if key not in self.numbers:
            self.numbers[key] = len(self.numbers)
            self.tell(verb, number=self.numbers[key], **fields)
        return self.numbers[key]

    def enter(self, group: int, kind: str, peer: int = -1, **fields: object) -> Call:
        counted = None if kind in ("send", "recv") else group
        assert self.line
        with self.line.lock:
            self.sequences[counted] = self.sequences.get(counted, 0) + 1
            number = self.define("operation", group=group, kind=kind,
                                 stack=stack_of(frames_from(sys._getframe(2))), **fields)
            call = (number, self.sequences[counted], peer)
            self.tell("enter", call=call)
        return call

    def enter_operator(self, name: str, given: dict[str, Any]) -> Call:
        distributed = self.torch.distributed
        group = distributed.ProcessGroup.unbox(given["process_group"])
        if group.group_name not in self.ranks:
            self.ranks[group.group_name] = distributed.get_process_group_ranks(group)
        ranks = self.ranks[group.group_name]
        number = self.define("group", name=group.group_name + "'" * (self.world - 1),
                             description=group.group_desc, ranks=tuple(sorted(ranks)))
        kind, sizes_agree = OPERATORS[name]
        tensors = flatten(next((given[key] for key in INPUTS if key in given), []))
        dense = [tensor for tensor in tensors if not tensor.is_sparse]
        peer = given.get("dst", given.get("src"))
        return self.enter(
            number, kind, -1 if peer is None else ranks[peer],
            elements=sum(each.numel() for each in dense) if sizes_agree and dense else -1,
            bytes=sum(each.numel() * each.element_size() for each in dense),
            dtype=str(tensors[0].dtype)[len("torch."):] if tensors else "",
            root=ranks[given["root_rank"]] if "root_rank" in given else -1, tag=given.get("tag", 0),
            reduction=REDUCTIONS[given["reduce_op"].op()] if "reduce_op" in given else "")

    def run(self, call: Call, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:
            self.tell("fail", call=call, error=str(error)[:500])
            raise

    def poll(self) -> None:
        for key, (call, work, is_on_cpu) in list(self.open.items()):
            is_over = work.is_completed() if hasattr(work, "is_completed") else work.query()
            if is_over and self.open.pop(key, None):
                with contextlib.suppress(Exception):
                    if is_on_cpu:  # Returns at once, and raises what the call has raised.
                        self.run(call, functools.partial(self.real_wait, work))
                    self.tell("complete", call=call)

    def poll_until_exit(self, has_exited: threading.Event) -> None:
        while not has_exited.wait(POLL_SECONDS) and self.line:
            self.poll()
            self.line.flush()

    def follow(self, call: Call, result: Any, tensor: Any, is_scripts_own: bool) -> None:
        boxed = result[-1] if type(result) is tuple else result
        work = None if boxed is None else self.torch.distributed.Work.unbox(boxed)
        if tensor.is_cuda and self.torch.cuda.is_current_stream_capturing():
            work = None
        elif tensor.is_cuda and work is None:
            work = self.torch.cuda.current_stream(tensor.device).record_event()
        if work is None:
            self.tell("complete", call=call)
            return
        # DDP waits in C++, and the CPU waits for a GPU only later. Neither can be seen.
        if not (tensor.is_cpu and is_scripts_own):
            self.tell("await", call=call)
        self.open[id(work)] = (call, work, tensor.is_cpu)

    def dispatch(self, name: str, operator: Any, keys: Any, *args: Any, **kwargs: Any) -> Any:
        below = keys.remove(self.torch._C.DispatchKey.BackendSelect)
        tensors = [each for each in flatten(list(args)) if isinstance(each, self.torch.Tensor)]
        call = None
        if self.line and tensors and not tensors[0].is_meta:
            self.poll()
            # A group that PyTorch's own tables do not list is not followed.
            with contextlib.suppress(KeyError, ValueError, RuntimeError):
                names = (argument.name for argument in operator._schema.arguments)
                call = self.enter_operator(name, {**dict(zip(names, args)), **kwargs})
        if call is None:
            return operator.redispatch(below, *args, **kwargs)
        if name == "monitored_barrier_":
            self.tell("await", call=call)
        result = self.run(call, lambda: operator.redispatch(below, *args, **kwargs))
        caller = sys._getframe().f_back
        self.follow(call, result, tensors[0], self.torch._C._current_graph_task_id() == -1 and
                    caller is not None and caller.f_code.co_filename.endswith("_c10d.py"))
        return result

    def wait(self, work: Any, *args: Any, **kwargs: Any) -> Any:
        found = self.open.get(id(work))
        if not found or not found[2] or not self.open.pop(id(work), None):
            return self.real_wait(work, *args, **kwargs)
        self.tell("await", call=found[0])
        result = self.run(found[0], lambda: self.real_wait(work, *args, **kwargs))
        self.tell("complete", call=found[0])
        return result

    def make_group(self, original: Any, ranks: object, *args: Any, **kwargs: Any) -> Any:
        if not self.line or kwargs.get("use_local_synchronization"):
            return original(*args, **kwargs)
        everyone = self.define("group", name="new_group", ranks=tuple(range(TRAINERS)))
        call = self.enter(everyone, "new_group", detail=str(ranks))
        self.tell("await", call=call)
        result = self.run(call, lambda: original(*args, **kwargs))
        self.tell("complete", call=call)
        return result

    def new_group(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        ranks = args[0] if args else kwargs.get("ranks")
        return self.make_group(original, sorted(range(TRAINERS) if ranks is None else ranks),
                               *args, **kwargs)

    def init_process_group(self, original: Any, *args: Any, **kwargs: Any) -> Any:
        given = {**dict(zip(("backend", "init_method", "timeout", "world_size", "rank"), args)),
                 **kwargs}
        place = [given[key] if given.get(key, -1) >= 0 else int(os.environ.get(key.upper(), -1))
                 for key in ("rank", "world_size")]
        # A script that starts its own ranks has more of them than psim has nodes.
        if place == [NODE, TRAINERS] and not self.line:
            self.begin()
        self.world += 1
        self.ranks.clear()
        result = self.make_group(original, list(range(TRAINERS)), *args, **kwargs)
        if self.world == 1:
            self.tell_step()
        return result

    def tell_step(self) -> None:
        self.tell("step", step=self.steps + 1)
        if self.line and os.getpid() == self.line.pid and "PSIM_HOLDS_STEPS" in os.environ:
            self.line.await_answer()  # A fault of this step strikes before the step does anything.

    def before_step(self, *_: object) -> None:
        if not self.torch.compiler.is_compiling():
            self.depth += 1
            self.poll()

    def after_step(self, *_: object) -> None:
        if not self.torch.compiler.is_compiling():
            self.depth -= 1
            self.steps += self.depth == 0
            if self.depth == 0:
                self.tell_step()

    def report_exception(self, original: Any, kind: Any, error: Any, trace: Any) -> None:
        import traceback
        self.poll()
        self.has_raised = True
        self.tell("raise", error=f"{kind.__name__}: {error}"[:500],
                  stack=stack_of(traceback.walk_tb(trace))[::-1])
        original(kind, error, trace)

    def end(self, poller: threading.Thread, has_exited: threading.Event) -> None:
        has_exited.set()
        poller.join()
        self.poll()
        self.open.clear()
        if not self.has_raised:
            self.tell("exit")

    def begin(self) -> None:
        self.line = Line()
        self.library = self.torch.library.Library("c10d", "IMPL")
        for name in OPERATORS:
            if hasattr(self.torch.ops.c10d, name):
                operator = getattr(self.torch.ops.c10d, name).default
                self.library.impl(name, functools.partial(self.dispatch, name, operator),
                                  "BackendSelect", with_keyset=True)
        self.torch.distributed.Work.wait = lambda *args, **kwargs: self.wait(*args, **kwargs)
        optimizers = sys.modules["torch.optim.optimizer"]
        optimizers.register_optimizer_step_pre_hook(self.before_step)
        optimizers.register_optimizer_step_post_hook(self.after_step)
        sys.excepthook = functools.partial(self.report_exception, sys.excepthook)
        has_exited = threading.Event()
        poller = threading.Thread(target=self.poll_until_exit, args=(has_exited,), daemon=True)
        poller.start()
        atexit.register(self.end, poller, has_exited)


def follow_torch(torch: Any) -> None:
    distributed = torch.distributed
    if not hasattr(getattr(distributed, "Work", None), "unbox"):
        print(f"psim: PyTorch {torch.__version__} cannot report its calls", file=sys.stderr)
        return
    probe = Probe(torch)

    def wrap(name: str) -> None:
        original = getattr(distributed, name)
        wrapper = functools.wraps(original)(
            lambda *args, **kwargs: getattr(probe, name)(original, *args, **kwargs))
        for module in (distributed, distributed.distributed_c10d, distributed.device_mesh):
            if getattr(module, name, None) is original:
                setattr(module, name, wrapper)

    wrap("init_process_group")
    wrap("new_group")


class TorchFinder:
    """Calls follow_torch as soon as the job has imported PyTorch."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name) if name == "torch" else None
        if spec and spec.origin:
            load = spec.loader.exec_module

            def load_and_follow(module: Any) -> None:
                load(module)
                follow_torch(module)

            spec.loader.exec_module = load_and_follow
        return spec


def offer_stack() -> None:
    path = os.path.join(FOLDER, f"stack.{NODE}.{os.getpid()}")
    faulthandler.register(STACK_SIGNAL, os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND))


def run_hidden_sitecustomize() -> None:
    others = [folder for folder in sys.path if folder != FOLDER]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if FOLDER:
    with contextlib.suppress(OSError):
        offer_stack()
    sys.meta_path.insert(0, TorchFinder())
    run_hidden_sitecustomize()
