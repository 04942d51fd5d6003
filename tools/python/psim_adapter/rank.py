"""A rank's life, from the fork to its exit, as torchrun or torch.multiprocessing.spawn give it."""
from __future__ import annotations

import atexit
import contextlib
import faulthandler
import gc
import io
import itertools
import os
import random
import socket
import sys
import threading
import traceback
import types
from typing import IO, Any, NoReturn

import torch

from . import batch_norm, clocks, cuda, frames, lines, patches, spawning, steps
from .channel import Fields
from .session import Session


def install() -> None:
    """In the server, for all ranks."""
    torch.set_num_threads(1)
    patches.install()
    cuda.install()
    batch_norm.install()
    steps.install()
    spawning.install()
    spawning.before_parents_rest.append(linger)


def linger() -> None:
    session = patches.current()
    take_leave(session)
    session.ask("exit", lingers=True)
    session.is_open = False


def take_leave(session: Session) -> None:
    flush_files()
    steps.finish()
    if not patches.WORLDS:
        session.note("trainer:0 made no process group, so there was nothing to simulate")


def set_environment(rank: int, size: int) -> None:
    for name in ("RANK", "LOCAL_RANK", "ROLE_RANK"):
        os.environ[name] = str(rank)
    for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE", "ROLE_WORLD_SIZE"):
        os.environ[name] = str(size)
    os.environ.update(GROUP_RANK="0", GROUP_WORLD_SIZE="1", ROLE_NAME="default",
                      MASTER_ADDR="127.0.0.1", MASTER_PORT="29500", TORCHELASTIC_RUN_ID="psim",
                      TORCHELASTIC_RESTART_COUNT="0", TORCHELASTIC_MAX_RESTARTS="0")


def seed_generators(seed: int) -> None:
    """Those that exist, and those that will be made without a seed."""
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    source = random.Random(seed + 1)
    seed_random = random.Random.seed

    def seed_from_run(self: random.Random, a: Any = None, version: int = 2) -> None:
        # tempfile's names must differ from those that an earlier run has left.
        caller = sys._getframe(1)
        is_unseeded = a is None and (caller.f_back or caller).f_globals["__name__"] != "tempfile"
        seed_random(self, source.getrandbits(64) if is_unseeded else a, version)

    setattr(random.Random, "seed", seed_from_run)
    setattr(random, "seed", getattr(random, "_inst").seed)
    setattr(torch, "seed", lambda: torch.manual_seed(source.getrandbits(63)).initial_seed())
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed % 2**32)
        numpy_random.bit_generator.randbits = source.getrandbits


def flush_files() -> None:
    """What the interpreter's exit would do, at a hundredth of its cost."""
    for each in itertools.chain(gc.get_objects(), (sys.stdout, sys.stderr)):
        if issubclass(type(each), io.IOBase):
            with contextlib.suppress(Exception):
                each.flush()


def execute(command: list[str]) -> Fields:
    """Runs the script, and says how it ended."""
    path = os.path.abspath(command[0])
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = path
    sys.argv[:] = command
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    try:
        with open(path, "rb") as source:
            code = compile(source.read(), path, "exec", dont_inherit=True)
        exec(code, vars(main))
        spawning.run_held_back()
    except spawning.Spawned:
        pass
    except BaseException as error:
        if not (isinstance(error, SystemExit) and error.code in (None, 0)):
            return describe_failure(error)
    getattr(threading, "_shutdown")()
    return {"status": 0}


def describe_failure(error: BaseException) -> Fields:
    traceback.print_exception(type(error), error, error.__traceback__)
    stack = [(frame.f_code.co_filename, line, frame.f_code.co_name)
             for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        stack.append((error.filename, error.lineno or 0, "<module>"))
    text = f"{type(error).__name__}: {error}".strip().splitlines()[0]
    return {"status": 1, "error": text[:400].replace("\0", " ").rstrip(":"),
            "stack": frames.own_frames(reversed(stack))}


def run(connection: socket.socket, setup: Fields, command: list[str], dumps: IO[bytes],
        stack_signal: int) -> NoReturn:
    session = Session(connection, setup)
    patches.SESSIONS.append(session)
    faulthandler.enable()
    faulthandler.register(stack_signal, dumps)
    set_environment(session.rank, session.size)
    seed_generators(setup["seed"])
    steps.begin(session)
    session.now_ns = session.channel.receive()["now"]
    clocks.CLOCK.session = session
    cuda.begin(command[0])
    tracer = lines.Tracer(session) if setup["traced_against"] >= 0 else None
    pid = os.getpid()
    ending = execute(command)
    if tracer:
        tracer.end()
    if ending["status"] == 0:
        atexit._run_exitfuncs()
    if session.is_open and ending["status"] == 0:
        take_leave(session)
    else:
        flush_files()
    if os.getpid() == pid:
        session.is_open = True
        session.ask("exit", is_excused=bool(spawning.unshared), **ending)
    os._exit(ending["status"])
