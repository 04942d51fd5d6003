"""Frames to and from psim: two lengths, a JSON object and raw bytes."""
from __future__ import annotations

import json
import socket
import struct
from collections.abc import Sequence
from typing import Any

LENGTHS = struct.Struct("=QQ")

Fields = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, fields: Fields, data: Sequence[memoryview] = ()) -> None:
        # A file's name may hold bytes that are no text, and psim's JSON takes none.
        text = json.dumps(fields, ensure_ascii=False).encode(errors="replace")
        self.connection.sendall(LENGTHS.pack(len(text), sum(part.nbytes for part in data)) + text)
        for part in data:
            self.connection.sendall(part)

    def read_into(self, target: memoryview) -> None:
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
        size, _ = LENGTHS.unpack(self.read(LENGTHS.size))
        fields: Fields = json.loads(self.read(size))
        return fields
