"""Runs a script that was written for GPUs on the CPU. Libraries are still told the truth."""
from __future__ import annotations

import contextlib
import os
import sys
import time
import types
from collections.abc import Callable
from typing import Any

import torch
import torch.distributed.device_mesh as device_mesh

from . import frames, patches
from .patches import wrap

CPU = torch.device("cpu")
ATTENTION = torch.nn.functional.scaled_dot_product_attention
MEMORY_BYTES = 80 << 30


def note() -> None:
    if patches.SESSIONS:
        patches.current().note("the script asks for CUDA, and ran on the CPU")
        OnCpu.enter()


def on_cpu(device: Any) -> Any:
    name = device.type if isinstance(device, torch.device) else device
    if type(name) is not int and not (isinstance(name, str) and name.startswith("cuda")):
        return device
    note()
    return CPU


def has_whole_heads(tensors: tuple[Any, ...]) -> bool:
    """Whether a query, key and value are DTensors that are cut alike, by batch or by head."""
    layouts = {getattr(each, "placements", None) for each in tensors}
    if len(tensors) < 3 or len(layouts) > 1 or None in layouts:
        return False
    return all(cut.is_replicate() or cut.is_shard() and cut.dim < tensors[0].dim() - 2
               for cut in tensors[0].placements)


class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """It slows every operation, so it is entered only for scripts that need it."""
    is_entered = False

    @classmethod
    def enter(cls) -> None:
        if not cls.is_entered:
            cls.is_entered = True
            cls().__enter__()

    def __torch_function__(self, function: Any, _: object, args: tuple[Any, ...] = (),
                           kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = dict(kwargs or {})
        if "device" in kwargs:
            kwargs["device"] = on_cpu(kwargs["device"])
        kwargs.pop("pin_memory", None)
        if function is torch.device and args and on_cpu(args[0]) is CPU:
            return CPU
        if function is torch.Tensor.to and len(args) > 1:
            args = (args[0], on_cpu(args[1]), *args[2:])
        if function is ATTENTION and has_whole_heads(args[:3]):
            # DTensor can shard only the GPUs' kernels.
            query = args[0]
            own = function(*(each.to_local() for each in args[:3]), *args[3:], **kwargs)
            return type(query).from_local(own, query.device_mesh, query.placements)
        return function(*args, **kwargs)


class Event:
    """Also stands for a stream."""
    recorded = 0.0

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def record(self, *_: object) -> None:
        self.recorded = time.perf_counter()

    def elapsed_time(self, end: Event) -> float:
        return (end.recorded - self.recorded) * 1000

    def query(self, *_: object) -> bool:
        return True

    synchronize = wait = wait_stream = wait_event = query


def answer_user(module: Any, name: str, answer: Callable[..., object]) -> None:
    """Makes `module.name` another function for the user's own code."""
    if not hasattr(module, name):
        return

    @wrap(module, name)
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        if not frames.own_name(sys._getframe(2).f_code.co_filename):
            return original(*args, **kwargs)
        note()
        return answer(*args, **kwargs)


def constant(value: object) -> Callable[..., object]:
    return lambda *_, **__: value


class Cuda(types.ModuleType):
    """torch.cuda. Its classes stay classes, since libraries derive from them."""

    def __getattribute__(self, name: str) -> Any:
        if name in ("Event", "Stream", "device") and frames.own_name(
                sys._getframe(1).f_code.co_filename):
            return contextlib.nullcontext if name == "device" else Event
        return super().__getattribute__(name)


def install_answers() -> None:
    properties = types.SimpleNamespace(name="CPU", major=8, minor=0, total_memory=MEMORY_BYTES,
                                       multi_processor_count=1)
    answers: dict[str, Callable[..., object]] = {
        "is_available": constant(True),
        "is_bf16_supported": constant(True),
        "device_count": lambda: patches.current().size,
        "current_accelerator": constant(CPU),
        "get_rng_state": lambda *_: torch.get_rng_state(),
        "current_stream": Event,
        "stream": contextlib.nullcontext,
        "get_device_name": constant("CPU"),
        "get_device_capability": constant((8, 0)),
        "get_device_properties": constant(properties),
        "mem_get_info": constant((MEMORY_BYTES, MEMORY_BYTES)),
        **dict.fromkeys(("current_device", "current_device_index"), lambda: patches.current().rank),
        **dict.fromkeys(("memory_allocated", "max_memory_allocated", "memory_reserved",
                         "max_memory_reserved"), constant(0)),
        **dict.fromkeys(("init", "set_device", "set_device_index", "set_device_idx", "synchronize",
                         "empty_cache", "reset_peak_memory_stats", "set_rng_state"),
                        constant(None)),
    }
    for module in (torch.cuda, torch.accelerator):
        for name, answer in answers.items():
            answer_user(module, name, answer)
    answer_user(torch.distributed, "is_nccl_available", constant(True))
    for name in ("range_push", "range_pop", "mark"):
        answer_user(torch.cuda.nvtx, name, constant(None))
    answer_user(torch.cuda.nvtx, "range", contextlib.nullcontext)
    torch.cuda.__class__ = Cuda


def install() -> None:
    install_answers()

    def stay(thing: Any, *_: object, **__: object) -> Any:
        note()
        return thing

    torch.Tensor.cuda = torch.nn.Module.cuda = stay
    torch.Tensor.pin_memory = lambda tensor, *_: tensor

    @wrap(torch.nn.Module, "to")
    def _(original: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        if "device" in kwargs:
            kwargs["device"] = on_cpu(kwargs["device"])
        return original(module, *map(on_cpu, args[:1]), *args[1:], **kwargs)

    @wrap(torch.nn.parallel.DistributedDataParallel, "__init__")
    def _(original: Any, *args: Any, **kwargs: Any) -> None:
        given = patches.arguments_of(original, *args, **kwargs)
        original(**{**given, "device_ids": None, "output_device": None})

    @wrap(device_mesh, "init_device_mesh", torch.distributed)
    def _(original: Any, device_type: str, *args: Any, **kwargs: Any) -> Any:
        return original(str(on_cpu(device_type)), *args, **kwargs)

    @wrap(device_mesh.DeviceMesh, "__init__")
    def _(original: Any, mesh: Any, device_type: str, *args: Any, **kwargs: Any) -> None:
        original(mesh, str(on_cpu(device_type)), *args, **kwargs)

    @wrap(torch, "load")
    def _(original: Any, file: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        return original(file, CPU if OnCpu.is_entered else map_location, *args, **kwargs)

    patches.cuda_askers.append(note)


def begin(script: str) -> None:
    with open(os.path.join(frames.START, script), "rb") as source:
        if b"cuda" in source.read():
            OnCpu.enter()
