"""Add a barrier or a model to psim, in Python: `psim --plugin FILE.py`.

psim gives a plugin this module, so nothing is installed. This file is for reading, and for editors
and type checkers. It mirrors psim.h.
"""
from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, TypeVar

__all__ = ["Arrival", "Barrier", "BarrierConfig", "ModelConfig", "Phase", "Policy", "Server",
           "Task", "Verdict", "barrier", "numpy_model", "torch_model"]

# ---- Barriers ----


class Phase(enum.IntEnum):
    SEND = 0
    FETCH = 1


class Verdict(enum.IntEnum):
    PASS = 0  # Go on.
    LATE = 1  # The step went ahead without you: catch up, and skip its fetch barrier.
    INVALID = 2  # Arrive again.


class Policy(enum.IntEnum):
    ABORT = 0
    RETRY = 1
    PROCEED = 2
    EVICT = 3


class Arrival(NamedTuple):
    trainer: int
    step: int
    phase: Phase


class BarrierConfig(NamedTuple):
    trainers: int
    first_step: int  # 1, or the step after the checkpoint that the job rolled back to.
    quorum: int  # Equals `trainers` unless the scenario asks for fewer.
    retries: int
    on_timeout: Policy
    timeout_ns: int | None


class Server(Protocol):
    """What a barrier may do. Times are nanoseconds since the start of the run."""

    config: BarrierConfig
    now_ns: int

    def open(self, phase: Phase) -> None:
        """Ends a phase. After SEND the server applies the gradients of the members that have
        arrived and then calls `updated`; no phase may open in between."""

    def answer(self, arrival: Arrival, verdict: Verdict = Verdict.PASS) -> None:
        """Lets a trainer go. Does nothing unless it still waits for an answer to this arrival."""

    def set_timer(self, at_ns: int | None) -> None:
        """There is one timer, and setting it replaces it. None clears it."""

    def report_timeout(self) -> None:
        """Says that the current phase has timed out. Call it before acting on the policy."""

    def evict(self, trainer: int) -> None:
        """Takes away a trainer's membership until it joins again. `leave` is not called."""

    def abort_job(self) -> None:
        """Ends the run as aborted."""

    def draw_wakeup_ns(self) -> int:
        """The next draw from the scenario's `[barrier] wakeup`, for modelling thread delays."""


class Barrier:
    """Lives on server:0, and decides when each phase opens and who hears of it.

    In each synchronous step a trainer pushes its gradient, arrives at the send barrier, pulls the
    new parameters and arrives at the fetch barrier. Every trainer is a member at first. Only
    `arrive` is required.
    """

    def __init__(self, server: Server) -> None:
        self.server = server

    def arrive(self, arrival: Arrival) -> None:
        """Called for every copy of a request, so also for repeats and for steps long past."""
        raise NotImplementedError

    def join(self, trainer: int) -> None:
        """A trainer has started, restarted or come back, and may be a member already. Whatever it
        was waiting for, it no longer is: its next arrival is at a send barrier."""

    def leave(self, trainer: int) -> None:
        """A member has finished, or has been evicted for missing its heartbeats."""

    def updated(self) -> None:
        """The update that followed `open(Phase.SEND)` is done."""

    def timer(self) -> None:
        """The time given to `set_timer` has come."""


_Class = TypeVar("_Class", bound=type[Barrier])


def barrier(name: str, *, never_resent: bool = False) -> Callable[[_Class], _Class]:
    """Makes a subclass of Barrier the `[barrier] kind` of that name.

    With `never_resent`, trainers send each barrier request once, and its deadline ends the job.
    """
    _check_name(name, "barrier")

    def register(cls: _Class) -> _Class:
        if not (isinstance(cls, type) and issubclass(cls, Barrier)):
            raise TypeError(f"the barrier '{name}' must be a subclass of psim.Barrier")
        if cls.arrive is Barrier.arrive:
            raise TypeError(f"the barrier '{name}' lacks `arrive`")
        _barriers.append(_BarrierType(name, cls, bool(never_resent)))
        return cls
    return register


# ---- Models ----

Task = Literal["regression", "two_classes", "classes"]
_TASKS = ("regression", "two_classes", "classes")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class ModelConfig(NamedTuple):
    inputs: int  # Features in a row.
    classes: int  # 0 for regression. Labels reach a model as 0 .. classes - 1.
    hidden: tuple[int, ...]  # The scenario's `[model] hidden`.


def torch_model(name: str, *, task: Task, loss: Callable[[Any, Any], Any],
                predict: Callable[[Any], Any] | None = None) -> Callable[[_Function], _Function]:
    """Makes a function from a ModelConfig to a torch.nn.Module the `[model] kind` of that name.

    `loss(outputs, labels)` is the mean over a batch. `predict(outputs)` gives each row's class, for
    the accuracy; by default, outputs with a column per class predict the greatest.
    """
    _check_model(name, task, "torch_model")

    def register(build: _Function) -> _Function:
        _models.append(_ModelType(name, task, "torch", build, loss, predict))
        return build
    return register


def numpy_model(name: str, *, task: Task, start: Callable[[ModelConfig], Mapping[str, Any]],
                predict: Callable[[Any, Any], Any] | None = None
                ) -> Callable[[_Function], _Function]:
    """Makes a function `(parameters, inputs, labels) -> (loss, gradients)` the `[model] kind`.

    `start(config)` gives the first parameters as arrays by name, and `gradients` has the same names
    and shapes. The loss is the mean over the batch. `predict(parameters, inputs)` gives each row's
    class, for the accuracy.
    """
    _check_model(name, task, "numpy_model")

    def register(evaluate: _Function) -> _Function:
        _models.append(_ModelType(name, task, "numpy", start, evaluate, predict))
        return evaluate
    return register


# ---- What psim reads once the plugin has loaded ----

@dataclass(frozen=True)
class _BarrierType:
    name: str
    cls: type[Barrier]
    never_resent: bool


@dataclass(frozen=True)
class _ModelType:
    name: str
    task: Task
    library: str
    build: Callable[[ModelConfig], Any]
    loss: Callable[..., Any]
    predict: Callable[..., Any] | None


_barriers: list[_BarrierType] = []
_models: list[_ModelType] = []


def _check_name(name: object, decorator: str) -> None:
    if not isinstance(name, str):
        raise TypeError(f'the name comes first, as in @psim.{decorator}("mine")')


def _check_model(name: object, task: object, decorator: str) -> None:
    _check_name(name, decorator)
    if task not in _TASKS:
        raise ValueError(f"task is {task!r}, and must be one of {', '.join(_TASKS)}")
