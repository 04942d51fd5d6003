"""Frames to and from psim: two lengths, a JSON object and raw bytes."""
from __future__ import annotations

import json
import mmap
import socket
import struct
from collections.abc import Sequence
from typing import Any

LENGTHS = struct.Struct("=QQ")

# Bytes that fit go through this memory, which psim shares with all its ranks since they take turns.
SHARED = memoryview(mmap.mmap(5, 0))

Fields = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.shared: memoryview | None = None  # What is left of a frame's bytes, if they are there.

    def send(self, fields: Fields, data: Sequence[memoryview] = (),
             may_share: bool = False) -> None:
        """Only a frame that has a reply may share, since nothing else says when it was read."""
        size = sum(part.nbytes for part in data)
        if may_share and size <= SHARED.nbytes:
            at = 0
            for part in data:
                SHARED[at:at + part.nbytes] = part
                at += part.nbytes
            fields, data = {**fields, "shared": True}, ()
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
        self.shared = SHARED if fields.get("shared") else None
        return fields
