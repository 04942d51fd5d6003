"""Hosts one kind of barrier. An event comes in, and the calls that it makes go back in one reply.

Both are fixed rows of integers, as sim/program/python_barrier.c has them: JSON would cost more than
the rest of a run.
"""
from __future__ import annotations

import operator
import struct

import psim

from . import plugin_file
from .plugin_link import Link

EVENT = struct.Struct("=5q")  # Its kind, the time, and up to three values.
CONFIG = struct.Struct("=6qQ")  # Follows CREATE: a BarrierConfig, and the run's seed.
ACTION = struct.Struct("=5q")  # Its kind, and up to four values.
CREATE, ARRIVE, JOIN, LEAVE, UPDATED, TIMER, DRAWN = range(7)
OPEN, ANSWER, SET_TIMER, REPORT_TIMEOUT, EVICT, ABORT_JOB, DRAW = range(7)
NEVER = 2**63 - 1
PHASES = tuple(psim.Phase)
CALLS_PER_EVENT, CALLS_PER_TRAINER = 10_000, 100


def index(value: int) -> int:
    """One that psim.h cannot hold becomes one that no trainer, step, phase or verdict has."""
    value = operator.index(value)
    return value if 0 <= value < 2**32 else 2**32 - 1


class RemoteServer:
    def __init__(self, link: Link, config: psim.BarrierConfig) -> None:
        self.config = config
        self.now_ns = 0
        self._link = link
        self._actions: list[bytes] = []
        self._calls_left = 0

    def _begin(self, now_ns: int) -> None:
        self.now_ns = now_ns
        self._calls_left = CALLS_PER_EVENT + CALLS_PER_TRAINER * self.config.trainers

    def _act(self, kind: int, a: int = 0, b: int = 0, c: int = 0, d: int = 0) -> None:
        self._calls_left -= 1
        if self._calls_left < 0:
            raise RuntimeError("the barrier keeps calling its server, and does not return")
        self._actions.append(ACTION.pack(kind, a, b, c, d))

    def _flush(self) -> None:
        self._link.reply(*self._actions)
        self._actions.clear()

    def open(self, phase: psim.Phase) -> None:
        self._act(OPEN, index(phase))

    def answer(self, arrival: psim.Arrival, verdict: psim.Verdict = psim.Verdict.PASS) -> None:
        trainer, step, phase = arrival
        self._act(ANSWER, index(trainer), index(step), index(phase), index(verdict))

    def set_timer(self, at_ns: int | None) -> None:
        self._act(SET_TIMER, NEVER if at_ns is None else int(max(min(at_ns, NEVER), -1)))

    def report_timeout(self) -> None:
        self._act(REPORT_TIMEOUT)

    def evict(self, trainer: int) -> None:
        self._act(EVICT, index(trainer))

    def abort_job(self) -> None:
        self._act(ABORT_JOB)

    def draw_wakeup_ns(self) -> int:
        self._act(DRAW)
        self._flush()
        kind, _, drawn_ns, _, _ = EVENT.unpack(self._link.read(EVENT.size))
        assert kind == DRAWN
        return int(drawn_ns)


def create(link: Link, path: str, number: int, now_ns: int) -> tuple[RemoteServer, psim.Barrier]:
    """The file is run again, or what one run left in a global would change the next."""
    trainers, first_step, quorum, retries, policy, timeout_ns, seed = CONFIG.unpack(
        link.read(CONFIG.size))
    server = RemoteServer(link, psim.BarrierConfig(
        trainers, first_step, quorum, retries, psim.Policy(policy),
        None if timeout_ns == NEVER else timeout_ns))
    server._begin(now_ns)
    plugin_file.execute(path)
    plugin_file.seed_generators(seed)
    return server, psim._barriers[number].cls(server)


def serve(link: Link, path: str, number: int) -> None:
    server: RemoteServer
    while True:
        kind, now_ns, trainer, step, phase = EVENT.unpack(link.read(EVENT.size))
        if kind == CREATE:
            server, barrier = create(link, path, number, now_ns)
            server._flush()
            continue
        server._begin(now_ns)
        if kind == ARRIVE:
            barrier.arrive(psim.Arrival(trainer, step, PHASES[phase]))
        elif kind == JOIN:
            barrier.join(trainer)
        elif kind == LEAVE:
            barrier.leave(trainer)
        elif kind == UPDATED:
            barrier.updated()
        else:
            barrier.timer()
        server._flush()
