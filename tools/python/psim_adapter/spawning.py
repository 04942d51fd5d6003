"""Scripts that start their own ranks. Each of psim's runs the parent's code, and then its part."""
from __future__ import annotations

import contextlib
import io
import pickle
import sys
import types
from collections.abc import Callable, Sequence
from multiprocessing.process import BaseProcess
from typing import Any

import torch

from . import frames, patches
from .patches import wrap
from .store import Store

Arguments = tuple[object, ...]

STARTERS = {"init_process_group", "init_device_mesh"}

held_back: list[BaseProcess] = []  # Those that the script has started as its ranks.
unshared: list[str] = []  # The types of the arguments that trainer:0 could not pass on.
# Called on trainer:0 as its part ends, and returns when all have ended.
before_parents_rest: list[Callable[[], None]] = []


class Spawned(BaseException):
    """A rank's part has ended, and the rest of the script is the parent's."""


class Sharer(pickle.Pickler):
    def reducer_override(self, thing: object) -> Any:
        module = type(thing).__module__
        if module.startswith("multiprocessing.") and module != "multiprocessing.managers":
            raise pickle.PicklingError("it is tied to the process that made it")
        return NotImplemented


def pickled(argument: object) -> bytes | None:
    with contextlib.suppress(Exception), io.BytesIO() as file:
        Sharer(file).dump(argument)
        return file.getvalue()
    return None


def first_ranks_arguments(own: Sequence[Arguments]) -> Arguments:
    """A real parent runs once, so all ranks get one temporary folder, port or untrained model.
    `own` has each rank's arguments, or just those of all."""
    session = patches.current()
    mine = own[session.rank % len(own)]
    if not mine:
        return mine
    store = Store(session, "spawn")
    patches.KEPT.append(store)
    if session.rank > 0:
        given = pickle.loads(store.get("arguments"))[session.rank % len(own)]
        return tuple(each if data is None else pickle.loads(data)
                     for each, data in zip(mine, given))
    shared = [[pickled(each) for each in arguments] for arguments in own]
    store.set("arguments", pickle.dumps(shared))
    unshared.extend(type(each).__name__ for each, data in zip(mine, shared[0]) if data is None)
    for name in unshared:
        session.note(f"the ranks are given a {name}, and under psim each has one of its own")
    return mine


def spawn(fn: Callable[..., object], args: Arguments = (), nprocs: int = 1, join: bool = True,
          *_: object, **__: object) -> Any:
    run_as_rank(nprocs, lambda rank: fn(rank, *first_ranks_arguments([args])))
    return None if join else types.SimpleNamespace(join=lambda *_, **__: True)


def run_as_rank(nprocs: int, part: Callable[[int], object]) -> None:
    session = patches.current()
    if not session.is_open:
        raise RuntimeError("psim runs one job, so a script can start its ranks only once")
    if nprocs != session.size:
        raise RuntimeError(f"the script starts {nprocs} ranks, and psim runs {session.size}; "
                           f"add --set cluster.trainers={nprocs}")
    part(session.rank)
    if session.rank > 0:
        raise Spawned
    for action in before_parents_rest:
        action()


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

    def run(rank: int) -> None:
        process: Any = processes[rank]
        process._args = first_ranks_arguments([getattr(each, "_args") for each in processes])
        process.run()

    if processes:
        run_as_rank(len(processes), run)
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
