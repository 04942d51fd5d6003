"""The fork server: imports once, forks a process on request, and leaves no process behind.

Its first argument names the module of its guest, a script or a plugin, whose `prepare` makes the
imports and whose `run` is the life of each process.
"""
from __future__ import annotations

import contextlib
import ctypes
import importlib
import os
import signal
import socket
import sys
import tempfile
import time
from typing import IO

from . import frames
from .channel import Channel, Fields

CONTROL_DESCRIPTOR, DESCRIPTORS_MAX = 3, 3
OLDEST_PYTHON = (3, 10)
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
STACK_SIGNAL = signal.SIGRTMIN + 5
MADV_COLLAPSE = 25
FORKS_BEFORE_HUGE_PAGES = 16  # Making them costs about as much as they save in so many.
LIBC = ctypes.CDLL(None)


def prctl(option: int, value: int) -> None:
    LIBC.prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def use_huge_pages() -> None:
    """Most of a fork and of an exit is page tables, and these need few. A kernel may decline."""
    with open("/proc/self/maps") as maps:
        regions = [line.split() for line in maps]
    for span, rights, _, _, _, *name in regions:
        start, end = (int(address, 16) for address in span.split("-"))
        if rights == "rw-p" and name in ([], ["[heap]"]):
            LIBC.madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), MADV_COLLAPSE)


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
        self.guest = f"{__package__}.{sys.argv[1]}"
        self.command: list[str] = sys.argv[2:]
        self.forks = 0

    def prepare(self) -> Fields:
        if sys.version_info[:2] < OLDEST_PYTHON:
            return {"error": f"is Python {sys.version.split()[0]}, and psim needs 3.10 or later"}
        hello: Fields = importlib.import_module(self.guest).prepare(self.command)
        return hello

    def fork(self, request: Fields) -> Fields:
        _, (log, *links), _, _ = socket.recv_fds(self.channel.connection, 1, DESCRIPTORS_MAX)
        self.forks += 1
        if self.forks == FORKS_BEFORE_HUGE_PAGES:
            use_huge_pages()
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
                for link in links:
                    os.set_inheritable(link, False)
                sys.modules[self.guest].run(links, request, self.command, self.dumps)
            except BaseException:
                sys.__excepthook__(*sys.exc_info())
            finally:
                os._exit(1)
        os.setpgid(pid, pid)
        for descriptor in (log, *links):
            os.close(descriptor)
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
        """Ends a process and its helpers. One that has ended by itself keeps its status."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(request["pid"], signal.SIGKILL)
        if not request["wants_status"]:
            return {}
        return {"status": os.waitstatus_to_exitcode(os.waitpid(request["pid"], 0)[1])}

    def clear(self, _: Fields) -> Fields:
        """Whatever they started has become this process's child, or will."""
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
        hello = server.prepare()
        server.channel.send(hello)
        while "error" not in hello:
            request = server.channel.receive()
            server.channel.send(getattr(server, request["do"])(request))
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        sys.__excepthook__(*sys.exc_info())
    leave()
