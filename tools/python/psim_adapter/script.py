"""The fork server of a script: it imports and patches PyTorch once, for all ranks of all runs."""
from __future__ import annotations

import ast
import atexit
import contextlib
import gc
import importlib
import logging
import multiprocessing.util
import os
import socket
import sys
import weakref
from typing import IO

from . import clocks, frames
from .channel import Fields, memory
from .server import STACK_SIGNAL

OLDEST_TORCH = (2, 6)
KEPT: list[object] = []  # Freeing these would run them.


def import_framework() -> str | None:
    """Returns what is wrong with this Python, if anything."""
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


def drop_exit_handlers() -> None:
    """PyTorch's empty its caches and take down its operators, at a third of a short rank's cost.
    The standard library's stay, as they finish what the script has begun."""
    atexit._clear()
    atexit.register(logging.shutdown)
    atexit.register(getattr(multiprocessing.util, "_exit_function"))
    KEPT.append(getattr(weakref.finalize, "_registry"))
    setattr(weakref.finalize, "_registry", {})
    setattr(weakref.finalize, "_registered_with_atexit", False)


def preload(script: str) -> None:
    """Only PyTorch's own modules: others read their rank from the environment as they load."""
    names = ["torch._dynamo", "torch.profiler._cupti_monitor", "numpy.random"]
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
    drop_exit_handlers()
    gc.freeze()


def prepare(command: list[str]) -> Fields:
    if error := import_framework():
        return {"error": error}
    preload(command[0])
    memory()  # Mapped once, for all ranks.
    return {}


def run(links: list[int], setup: Fields, command: list[str], dumps: IO[bytes]) -> None:
    sys.modules[f"{__package__}.rank"].run(socket.socket(fileno=links[0]), setup, command, dumps,
                                           STACK_SIGNAL)
