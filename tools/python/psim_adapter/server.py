"""The fork server: imports PyTorch once, makes a rank on request, and leaves no process behind."""
from __future__ import annotations

import ast
import contextlib
import ctypes
import gc
import importlib
import os
import signal
import socket
import sys
import tempfile
import time
from typing import IO

from . import clocks, frames
from .channel import Channel, Fields

CONTROL_DESCRIPTOR = 3
OLDEST_PYTHON, OLDEST_TORCH = (3, 10), (2, 6)
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
STACK_SIGNAL = signal.SIGRTMIN + 5


def prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def import_framework() -> str | None:
    """Returns what is wrong with this Python, if anything."""
    if sys.version_info[:2] < OLDEST_PYTHON:
        return f"is Python {sys.version.split()[0]}, and psim needs 3.10 or later"
    clocks.install()
    try:
        import torch
    except Exception as error:
        return (f"cannot import PyTorch ({type(error).__name__}: {error}); install it with "
                "`pip install torch`, or name a Python that has it with --python")
    version = tuple(int(part) for part in torch.__version__.split(".")[:2])
    if version < OLDEST_TORCH:
        return f"has PyTorch {torch.__version__}, and psim needs 2.6 or later"
    try:
        importlib.import_module(f"{__package__}.rank").install()
    except Exception as error:
        return (f"has PyTorch {torch.__version__}, which psim does not support "
                f"({type(error).__name__}: {error})")
    frames.library_folders.append(os.path.dirname(torch.__file__) + os.sep)
    return None


def preload(script: str) -> None:
    """Only PyTorch's own modules: others read their rank from the environment as they load."""
    names = ["torch._dynamo", "numpy.random"]
    with contextlib.suppress(OSError, SyntaxError, ValueError), open(script, "rb") as source:
        for node in ast.walk(ast.parse(source.read())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and node.level == 0:
                names.append(node.module)
    for name in names:
        if name.partition(".")[0] in ("torch", "numpy"):
            with contextlib.suppress(Exception):  # The script will meet that error itself.
                importlib.import_module(name)
    gc.freeze()


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


class Server:
    def __init__(self) -> None:
        self.channel = Channel(socket.socket(fileno=CONTROL_DESCRIPTOR))
        self.dumps: IO[bytes] = tempfile.TemporaryFile("a+b", buffering=0)
        self.command: list[str] = sys.argv[1:]

    def fork(self, request: Fields) -> Fields:
        _, (descriptor, log), _, _ = socket.recv_fds(self.channel.connection, 1, 2)
        pid = os.fork()
        if pid == 0:
            try:
                os.setpgid(0, 0)
                prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                self.channel.connection.close()
                os.dup2(log, 1)
                os.dup2(log, 2)
                os.close(log)
                os.set_inheritable(descriptor, False)
                sys.modules[f"{__package__}.rank"].run(socket.socket(fileno=descriptor), request,
                                                       self.command, self.dumps, STACK_SIGNAL)
            except BaseException:
                sys.__excepthook__(*sys.exc_info())
            finally:
                os._exit(1)
        os.setpgid(pid, pid)
        os.close(descriptor)
        os.close(log)
        return {"pid": pid}

    def stack(self, request: Fields) -> Fields:
        self.dumps.truncate(0)
        os.kill(request["pid"], STACK_SIGNAL)
        dump = b""
        for _ in range(100):
            time.sleep(0.05)
            dump, before = os.pread(self.dumps.fileno(), 1 << 24, 0), dump
            if dump and dump == before:
                break
        return {"stack": frames.parse_dump(dump.decode(errors="replace"))}

    def end(self, request: Fields) -> Fields:
        """Ends a rank and its helpers. One that has ended by itself keeps its status."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(request["pid"], signal.SIGKILL)
        if not request["wants_status"]:
            return {}
        return {"status": os.waitstatus_to_exitcode(os.waitpid(request["pid"], 0)[1])}

    def clear(self, _: Fields) -> Fields:
        """Whatever the ranks started has become this process's child, or will."""
        while pids := children():
            for pid in pids:
                os.kill(pid, signal.SIGKILL)
            for pid in pids:
                os.waitpid(pid, 0)
        return {}


def serve() -> None:
    server = Server()

    def leave(*_: object) -> None:
        server.clear({})
        os._exit(0)

    signal.signal(signal.SIGTERM, leave)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    try:
        error = import_framework()
        if not error:
            preload(server.command[0])
        server.channel.send({"error": error})
        while not error:
            request = server.channel.receive()
            server.channel.send(getattr(server, request["do"])(request))
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        sys.__excepthook__(*sys.exc_info())
    leave()
