"""A trace of the user's lines, from which psim finds where two ranks parted.

Each visit to a statement gets a key that names the calls and the iterations of the loops around it,
so that two ranks have the same key at the same point of the program, however they came there.
"""
from __future__ import annotations

import ast
import functools
import os
import struct
import sys
from collections import Counter
from collections.abc import Sequence
from types import FrameType
from typing import Any

from . import frames
from .session import Session

VISIT = struct.Struct("=qqIIII")  # As struct visit in parting.h.
BATCH_BYTES = 1 << 20

Place = tuple[int, tuple[int, ...]]  # A statement's first line, and those of the loops it is in.


@functools.lru_cache(maxsize=None)
def places_in(file: str) -> dict[int, Place]:
    places: dict[int, Place] = {}

    def mark(node: ast.AST, loops: tuple[int, ...]) -> None:
        if isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            loops += (node.lineno,)
        if isinstance(node, (ast.stmt, ast.ExceptHandler)):
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                if line > node.lineno or line not in places or places[line][0] < line:
                    places[line] = (node.lineno, loops)
        for child in ast.iter_child_nodes(node):
            mark(child, loops)

    try:
        with open(os.path.join(frames.START, file), "rb") as source:
            mark(ast.parse(source.read()), ())
    except (OSError, SyntaxError):
        pass  # Every line is then a statement of its own.
    return places


class Activation:
    """One call of a function."""

    def __init__(self, tracer: Tracer, file: str, base: int) -> None:
        self.tracer, self.file, self.base = tracer, file, base
        self.line, self.key = 0, base
        self.iterations: dict[int, int] = {}
        self.seen: set[int] = set()
        self.callees: Counter[tuple[str, int]] = Counter()

    def leave_statement(self) -> None:
        # A branch on what a function returned is taken here, and not at its `return`.
        if self.callees:
            self.tracer.add(hash((self.key, 1)), self.file, self.line)
            self.callees.clear()

    def __call__(self, frame: FrameType, event: str, _: object) -> Any:
        if event == "return":
            self.leave_statement()
            self.tracer.stack.pop()
        line, loops = places_in(self.file).get(frame.f_lineno, (frame.f_lineno, ()))
        if event != "line" or line == self.line:
            return self
        self.leave_statement()
        self.iterations = {loop: self.iterations.get(loop, 0) + (loop == line) for loop in loops}
        self.line, self.key = line, hash((self.base, line, *self.iterations.values()))
        if self.key not in self.seen:  # A `with` is visited again at its end.
            self.seen.add(self.key)
            self.tracer.add(self.key, self.file, line)
        return self


class Tracer:
    def __init__(self, session: Session) -> None:
        self.session, self.other = session, session.setup["traced_against"]
        self.history = 0  # A hash of what this rank has done that the other must do too.
        self.files: dict[str, int] = {}
        self.visits = bytearray()
        self.stack = [Activation(self, "", 0)]
        session.before_request, session.on_action = self.flush, self.act
        os.register_at_fork(after_in_child=lambda: sys.settrace(None))
        sys.settrace(self.enter)

    def enter(self, frame: FrameType, *_: object) -> Any:
        file = frames.own_name(frame.f_code.co_filename)
        if not file:
            return None
        caller, callee = self.stack[-1], (file, frame.f_code.co_firstlineno)
        caller.callees[callee] += 1
        self.stack.append(Activation(self, file,
                                     hash((caller.key, callee, caller.callees[callee]))))
        return self.stack[-1]

    def act(self, members: Sequence[int], action: object) -> None:
        if self.other in members:
            self.history = hash((self.history, action))

    def add(self, key: int, file: str, line: int) -> None:
        number = self.files.setdefault(file, len(self.files))
        self.visits += VISIT.pack(key, self.history, number, line, self.session.steps + 1, 0)
        if len(self.visits) >= BATCH_BYTES:
            self.flush()

    def end(self) -> None:
        sys.settrace(None)
        self.add(0, "", 0)

    def flush(self) -> None:
        visits, self.visits = self.visits, bytearray()
        if visits and self.session.is_open:
            self.session.tell("lines", [memoryview(visits)], files=list(self.files))
