"""A plugin's file, and the random generators that it may use."""
from __future__ import annotations

import functools
import importlib
import os
import random
import sys
import types

import psim

LIBRARIES = set(sys.modules)


@functools.lru_cache(maxsize=None)
def compiled(path: str) -> tuple[types.CodeType, str]:
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    with open(path, "rb") as source:
        return compile(source.read(), path, "exec", dont_inherit=True), os.path.abspath(path)


def forget_neighbours(folder: str) -> None:
    """The modules that the plugin has imported from its own folder."""
    for name in [name for name in sys.modules.keys() - LIBRARIES if name != "__plugin__"]:
        file = getattr(sys.modules[name], "__file__", None) or ""
        is_own = file.startswith(folder + os.sep) and "site-packages" not in file[len(folder):]
        if is_own and file.endswith(".py"):
            del sys.modules[name]
        else:
            LIBRARIES.add(name)


def execute(path: str) -> None:
    """In a new module, so that its globals and its classes' attributes start afresh."""
    module = sys.modules["__plugin__"] = types.ModuleType("__plugin__")
    code, module.__file__ = compiled(path)
    forget_neighbours(os.path.dirname(os.path.realpath(path)))
    sys.argv[:] = [path]
    psim._barriers.clear()
    psim._models.clear()
    seed_generators(0)
    exec(code, vars(module))


def seed_generators(seed: int) -> None:
    random.seed(seed)
    if "numpy" in sys.modules:
        importlib.import_module("numpy.random").seed(seed % 2**32)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(seed)
