"""One rank's side of the conversation. The rank runs only between a reply and its next request."""
from __future__ import annotations

import contextlib
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from . import frames
from .channel import Channel, Fields


@dataclass
class Call:
    """An operation that psim has been given."""
    number: int
    outputs: Sequence[memoryview] | None  # Where its result goes; None for `data`.
    data: bytearray = field(default_factory=bytearray)
    is_over: bool = False
    error: str | None = None
    peer: int = -1
    when_over: Callable[[], None] | None = None


@contextlib.contextmanager
def on_core(core: int) -> Iterator[None]:
    """For the reason in sim/system/affinity.h. The script's own code has all its cores."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores & {core} or cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


class Session:
    def __init__(self, connection: socket.socket, setup: Fields) -> None:
        self.channel = Channel(connection)
        self.setup = setup
        self.rank: int = setup["rank"]
        self.size: int = setup["size"]
        self.now_ns = 0
        self.core = -1  # The one that psim was last on.
        self.steps = 0
        self.progress = 0  # Counts the requests that are no sleep.
        self.calls: dict[int, Call] = {}
        self.calls_made = 0
        self.notes: set[str] = set()
        self.lock = threading.RLock()
        self.is_open = True
        self.before_request: Callable[[], None] | None = None
        self.on_action: Callable[[Sequence[int], object], None] | None = None
        os.register_at_fork(after_in_child=self.close)

    def close(self) -> None:
        self.is_open = False
        self.channel.connection.close()

    def is_simulated(self) -> bool:
        return self.is_open and threading.current_thread() is threading.main_thread()

    def tell(self, verb: str, data: Sequence[memoryview] = (), /, **fields: object) -> None:
        """A request that takes no time, and has no reply."""
        if not self.is_open:
            raise RuntimeError("psim simulates only the ranks that it starts, and this is none")
        with self.lock:
            self.channel.send({"do": verb, **fields}, data, may_share=verb == "call")

    def ask(self, verb: str, data: Sequence[memoryview] = (), /, **fields: object) -> Fields:
        with self.lock:
            if self.before_request:
                self.before_request()
            self.progress += verb != "sleep"
            try:
                with on_core(self.core):
                    self.tell(verb, data, **fields)
                    reply = self.channel.receive()
            except (EOFError, ConnectionError):
                os._exit(1)  # The run is over.
            self.now_ns, self.core = reply["now"], reply["core"]
            ended = [self.take_result(result) for result in reply["results"]]
        # These may make requests of their own.
        for call in ended:
            if call.when_over:
                call.when_over()
        return reply

    def take_result(self, result: Fields) -> Call:
        call = self.calls.pop(result["call"])
        call.is_over, call.error, call.peer = True, result.get("error"), result["peer"]
        room = sum(output.nbytes for output in call.outputs or ())
        if call.outputs is None or result["bytes"] > room:
            call.data = self.channel.read(result["bytes"])
            if call.outputs is not None:
                call.error = f"{result['bytes']} bytes came for a tensor of {room}"
            return call
        left = result["bytes"]
        for output in call.outputs:
            self.channel.read_into(output[:left])
            left -= min(left, output.nbytes)
        return call

    def issue(self, inputs: Sequence[memoryview], outputs: Sequence[memoryview] | None,
              **fields: object) -> Call:
        with self.lock:
            self.calls_made += 1
            call = self.calls[self.calls_made] = Call(self.calls_made, outputs)
            self.ask("call", inputs, call=call.number, parts=[part.nbytes for part in inputs],
                     stack=frames.stack(), **fields)
        return call

    def wait(self, call: Call, timeout: float = 0) -> None:
        if not call.is_over:
            self.ask("wait", call=call.number, timeout=timeout)

    def note(self, text: str) -> None:
        """For the summary's warnings."""
        if self.is_open and text not in self.notes:
            self.notes.add(text)
            self.tell("note", text=text)
