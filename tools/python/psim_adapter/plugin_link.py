"""A plugin's process's end of its pipes. sim/program/plugin_process.h is the other."""
from __future__ import annotations

import json
import os
import struct

from .channel import Fields

# Each request has one reply: the number of bytes that follow, and whether they are an exception.
HEADER = struct.Struct("=QQ")


class Link:
    def __init__(self, requests: int, replies: int) -> None:
        self.requests = open(requests, "rb")
        self.replies = replies

    def read(self, size: int) -> bytes:
        data = self.requests.read(size)
        if len(data) < size:
            os._exit(0)  # The run is over.
        return data

    def reply(self, *parts: bytes, has_raised: bool = False) -> None:
        data = b"".join(parts)
        data = HEADER.pack(len(data), has_raised) + data
        done = os.write(self.replies, data)
        while done < len(data):
            done += os.write(self.replies, memoryview(data)[done:])

    def send_error(self, error: Fields) -> None:
        self.reply(json.dumps(error, ensure_ascii=False).encode(errors="replace"), has_raised=True)
