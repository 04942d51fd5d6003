"""Which code is the user's own, and where in it a rank is."""
from __future__ import annotations

import functools
import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from types import FrameType

STACK_MAX = 32
START = os.getcwd()
STANDARD = os.path.realpath(sysconfig.get_path("stdlib")) + os.sep
PACKAGES = re.compile(r"/(site|dist)-packages/")

Frame = tuple[str, int, str]  # File, line and function.

# Libraries that are not installed with the others, such as a PyTorch built in place.
library_folders: list[str] = []


@functools.lru_cache(maxsize=None)
def is_standard(file: str) -> bool:
    return not PACKAGES.search(file) and os.path.realpath(file).startswith(STANDARD)


@functools.lru_cache(maxsize=None)
def own_name(file: str) -> str | None:
    """The file as psim shows it, or None if it is not the user's."""
    path = os.path.normpath(os.path.join(START, file))
    if (not os.path.isfile(path) or PACKAGES.search(path) or is_standard(path)
            or path.startswith(tuple(library_folders))):
        return None
    return os.path.relpath(path, START) if path.startswith(START + os.sep) else path


def own_frames(frames: Iterable[Frame]) -> list[Frame]:
    named = ((own_name(file), line, function) for file, line, function in frames)
    return [(file, line, function) for file, line, function in named if file][:STACK_MAX]


def stack() -> list[Frame]:
    """The user's frames, from the innermost."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if own_name(frame.f_code.co_filename):
            found.append((frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name))
        frame = frame.f_back
    return own_frames(found)


def parse_dump(dump: str) -> list[Frame]:
    """The same from what faulthandler wrote, in which the main thread is the last."""
    main = re.split(r"(?m)^(?:Current t|T)hread 0x.*$", dump)[-1]
    return own_frames((file.encode().decode("unicode_escape"), int(line), function) for
                      file, line, function in re.findall(r'File "(.*)", line (\d+) in (.*)', main))
