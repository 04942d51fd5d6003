"""`sleep` and the clocks, in simulated time.

Other threads, child processes and the standard library keep the real ones, or their timeouts on
real things, such as a DataLoader's queue, would never fire.
"""
from __future__ import annotations

import ctypes
import datetime
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import frames
from .session import Session

EPOCH_NS = 1_735_689_600 * 10**9  # The start of 2025, so that a date is the same in every run.
UPTIME_NS = 1000 * 10**9
READINGS_PER_SLEEP = 1000
PATIENT_SLEEPS = 1000

real_sleep = time.sleep


class Clock:
    session: Session | None = None
    last_ns = 0
    readings = 0
    sleeps = 0
    idle_since_ns = 0
    progress = 0

    def serves(self, depth: int) -> bool:
        caller = sys._getframe(depth)
        caller = caller.f_back or caller
        return (self.session is not None and self.session.is_simulated()
                and not frames.is_standard(caller.f_code.co_filename))

    def catch_up(self, session: Session) -> None:
        if self.progress != session.progress:
            self.progress, self.idle_since_ns = session.progress, session.now_ns
            self.readings = self.sleeps = 0

    def read_ns(self) -> int:
        """No two readings are equal, and a loop that only watches the clock makes it move."""
        assert self.session
        self.catch_up(self.session)
        self.readings += 1
        if self.readings % READINGS_PER_SLEEP == 0 and self.is_watched():
            self.sleep(0.001)
        self.last_ns = max(self.last_ns + 1000, self.session.now_ns)
        return self.last_ns

    def is_watched(self) -> bool:
        """A compiler or a logger reads the clock as often, and must not cost simulated time."""
        if not frames.own_name(sys._getframe(3).f_code.co_filename):
            return False
        self.readings += READINGS_PER_SLEEP - 1 if self.sleeps > 10 else 0
        return True

    def sleep(self, seconds: float) -> None:
        """A loop that polls gets ever longer sleeps, so that hours of it take moments."""
        assert self.session
        self.catch_up(self.session)
        self.sleeps += 1
        idle = (self.session.now_ns - self.idle_since_ns) / 1e9
        if self.sleeps > 10 and has_helpers():
            real_sleep(min(seconds, 0.002))
        if self.sleeps > PATIENT_SLEEPS:
            seconds = max(seconds, idle / 1000, 1e-6)
        self.session.ask("sleep", seconds=min(float(seconds), 1e9), stack=frames.stack(),
                         polled=idle if self.sleeps > PATIENT_SLEEPS else 0)


CLOCK = Clock()


def has_helpers() -> bool:
    """Whether a thread or a child, which run in real time, may be what the rank polls for."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return threading.active_count() > 1
    return True


def simulated(real: Callable[[], float], start_ns: int, is_integer: bool) -> Callable[[], float]:
    class Reading:  # As a built-in function, it is not bound when a class holds it.
        __name__ = __qualname__ = real.__name__

        def __call__(self) -> float:
            if not CLOCK.serves(1):
                return real()
            ns = start_ns + CLOCK.read_ns()
            return ns if is_integer else ns / 1e9

        def __reduce__(self) -> str:
            return self.__name__

    Reading.__module__ = "time"
    return Reading()


def sleep(seconds: float) -> None:
    if CLOCK.serves(1) and seconds >= 0:
        CLOCK.sleep(seconds)
    else:
        real_sleep(seconds)


def simulate_dates() -> None:
    real_now = vars(datetime.datetime)["now"]

    def now(cls: Any, tz: datetime.tzinfo | None = None) -> Any:
        if CLOCK.serves(1):
            return cls.fromtimestamp((EPOCH_NS + CLOCK.read_ns()) / 1e9, tz)
        return real_now(cls, tz)

    # The type is built in. A subclass in its place would not be the type of existing dates.
    gc.get_referents(vars(datetime.datetime))[0]["now"] = classmethod(now)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime.datetime))


def install() -> None:
    """Before the libraries are imported, since some keep the functions under their own names."""
    for name, start_ns in (("time", EPOCH_NS), ("monotonic", UPTIME_NS),
                           ("perf_counter", UPTIME_NS)):
        setattr(time, name, simulated(getattr(time, name), start_ns, False))
        setattr(time, f"{name}_ns", simulated(getattr(time, f"{name}_ns"), start_ns, True))
    setattr(time, "sleep", sleep)
    simulate_dates()
