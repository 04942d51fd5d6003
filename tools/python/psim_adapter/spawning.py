"""Scripts that start their own ranks. Each of psim's runs the parent's code, and then its part."""
from __future__ import annotations

import sys
import types
from collections.abc import Callable
from multiprocessing.process import BaseProcess
from typing import Any

import torch

from . import frames, patches
from .patches import wrap

STARTERS = {"init_process_group", "init_device_mesh"}

held_back: list[BaseProcess] = []  # Those that the script has started as its ranks.
# Called on trainer:0 as its part ends, and returns when all have ended.
before_parents_rest: list[Callable[[], None]] = []


class Spawned(BaseException):
    """A rank's part has ended, and the rest of the script is the parent's."""


def spawn(fn: Callable[..., object], args: tuple[object, ...] = (), nprocs: int = 1,
          join: bool = True, *_: object, **__: object) -> Any:
    session = patches.current()
    if not session.is_open:
        raise RuntimeError("psim runs one job, so a script can start its ranks only once")
    if nprocs != session.size:
        raise RuntimeError(f"the script starts {nprocs} ranks, and psim runs {session.size}; "
                           f"add --set cluster.trainers={nprocs}")
    fn(session.rank, *args)
    if session.rank > 0:
        raise Spawned
    for action in before_parents_rest:
        action()
    return None if join else types.SimpleNamespace(join=lambda *_, **__: True)


def joins_job(function: object, seen: set[object]) -> bool:
    """Whether it, or a function of the user's that it names, makes a process group."""
    function = getattr(function, "__func__", getattr(function, "func", function))
    if (not isinstance(function, types.FunctionType) or function in seen
            or not frames.own_name(function.__code__.co_filename)):
        return False
    seen.add(function)
    return any(name in STARTERS or joins_job(function.__globals__.get(name), seen)
               for name in function.__code__.co_names)


def run_held_back(*_: object) -> int:
    """Returns a process's exit status."""
    processes, held_back[:] = held_back[:], []
    if processes:
        spawn(lambda rank: processes[rank].run(), nprocs=len(processes))
    return 0


def install() -> None:
    for name in ("spawn", "start_processes"):
        setattr(torch.multiprocessing, name, spawn)
        setattr(sys.modules["torch.multiprocessing.spawn"], name, spawn)
    ended = types.SimpleNamespace(pid=0, poll=run_held_back, wait=run_held_back,
                                  terminate=lambda: None, kill=lambda: None, close=lambda: None)

    @wrap(BaseProcess, "start")
    def _(original: Any, process: Any) -> None:
        candidates = (process.run, process._target, *process._args)
        if patches.WORLDS or not any(joins_job(each, set()) for each in candidates):
            original(process)
            return
        held_back.append(process)
        process._popen = ended
