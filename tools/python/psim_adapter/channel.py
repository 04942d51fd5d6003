"""Frames to and from psim: two lengths, a JSON object and raw bytes."""
from __future__ import annotations

import functools
import json
import mmap
import socket
import struct
from collections.abc import Sequence
from typing import Any

LENGTHS = struct.Struct("=QQ")

# Of the memory that psim shares with a script's ranks. sim/program/tensor_memory.h explains it.
MEMORY_DESCRIPTOR = 5
AREA_BYTES, SLOT_BYTES = 128 << 20, 32 << 20
SLOT_LEAST_BYTES = 1 << 16  # Slots are few, and copying less than this costs little.

Fields = dict[str, Any]


@functools.lru_cache(maxsize=None)
def memory() -> memoryview:
    return memoryview(mmap.mmap(MEMORY_DESCRIPTOR, 0))


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.shared: memoryview | None = None  # What is left of a frame's bytes, if they are there.
        self.slot: int | None = None  # The one that the last frame offered.

    def place_for(self, size: int, parts: int) -> int | None:
        if (self.slot is not None and size >= SLOT_LEAST_BYTES
                and self.slot % SLOT_BYTES + 8 * parts + size <= SLOT_BYTES):
            return self.slot + 8 * parts
        return 0 if size <= AREA_BYTES else None

    def send(self, fields: Fields, data: Sequence[memoryview] = (),
             may_share: bool = False) -> None:
        """Only a frame that has a reply may share, since nothing else says when it was read."""
        size = sum(part.nbytes for part in data)
        at = self.place_for(size, len(data)) if may_share else None
        if at is not None:
            fields = {**fields, "shared": at}
            for part in data:
                memory()[at:at + part.nbytes] = part
                at += part.nbytes
            data = ()
        # A file's name may hold bytes that are no text, and psim's JSON takes none.
        text = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
        self.connection.sendall(LENGTHS.pack(len(text), size) + text)
        for part in data:
            self.connection.sendall(part)

    def read_into(self, target: memoryview) -> None:
        if self.shared is not None:
            target[:], self.shared = self.shared[:target.nbytes], self.shared[target.nbytes:]
            return
        while target.nbytes:
            count = self.connection.recv_into(target, 0, socket.MSG_WAITALL)
            if count == 0:
                raise EOFError
            target = target[count:]

    def read(self, size: int) -> bytearray:
        data = bytearray(size)
        self.read_into(memoryview(data))
        return data

    def receive(self) -> Fields:
        """The caller reads the frame's bytes, whose sizes the fields give."""
        self.shared = None
        size, _ = LENGTHS.unpack(self.read(LENGTHS.size))
        fields: Fields = json.loads(self.read(size))
        self.shared = memory()[fields["shared"]:] if "shared" in fields else None
        self.slot = fields.get("slot")
        return fields
