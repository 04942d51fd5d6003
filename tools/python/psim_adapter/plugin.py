"""The fork server of a plugin: it loads the file, and forks a process for a barrier or a model."""
from __future__ import annotations

import faulthandler
import gc
import importlib
import sys
import traceback
from collections.abc import Iterator
from typing import IO

import psim

from . import frames, plugin_barrier, plugin_file
from .channel import Fields
from .plugin_link import Link
from .server import STACK_SIGNAL


def describe_error(error: BaseException) -> Fields:
    """What it was and where in one line, and its traceback without the adapter's frames."""
    def chain(link: traceback.TracebackException | None) -> Iterator[traceback.TracebackException]:
        while link:
            yield link
            link = link.__cause__ or link.__context__

    report = traceback.TracebackException.from_exception(error)
    for link in chain(report):
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith("<psim")]
    own = frames.own_frames((frame.filename, frame.lineno or 0, frame.name)
                            for frame in reversed(report.stack))
    what = f"{type(error).__name__}: {error}".strip().splitlines()[0][:400].rstrip(":")
    return {"error": what.replace("\0", " "), "place": f"{own[0][0]}:{own[0][1]}" if own else "",
            "traceback": "".join(report.format()).replace("\0", " ")}


def prepare(command: list[str]) -> Fields:
    """Says what the plugin adds, or why it cannot be loaded."""
    faulthandler.register(STACK_SIGNAL, all_threads=False, chain=True)  # If it never has loaded.
    try:
        plugin_file.execute(command[0])
        for model in psim._models:
            importlib.import_module(model.library)
            importlib.import_module(f"{__package__}.plugin_model")
    except BaseException as error:
        return describe_error(error)
    faulthandler.unregister(STACK_SIGNAL)
    gc.freeze()
    return {"barriers": [{"name": each.name, "never_resent": each.never_resent,
                          "has_timer": each.cls.timer is not psim.Barrier.timer}
                         for each in psim._barriers],
            "models": [{"name": each.name, "task": psim._TASKS.index(each.task)}
                       for each in psim._models]}


def run(links: list[int], setup: Fields, command: list[str], dumps: IO[bytes]) -> None:
    faulthandler.enable()
    faulthandler.register(STACK_SIGNAL, dumps)
    link = Link(*links)
    try:
        if "barrier" in setup:
            plugin_barrier.serve(link, command[0], setup["barrier"])
        else:
            sys.modules[f"{__package__}.plugin_model"].serve(link, psim._models[setup["model"]],
                                                             setup)
    except BaseException as error:
        link.send_error(describe_error(error))
