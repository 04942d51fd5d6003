"""A store whose keys psim keeps."""
from __future__ import annotations

import datetime
from collections.abc import Sequence

import torch.distributed as dist

from .groups import seconds
from .session import Session

Value = str | bytes


class Store(dist.Store):  # type: ignore[misc]
    def __init__(self, session: Session, space: str) -> None:
        super().__init__()
        self.session, self.space = session, space

    def request(self, verb: str, keys: Sequence[str], values: Sequence[Value] = (),
                timeout: datetime.timedelta | None = None) -> bytes:
        parts = [memoryview(part.encode() if isinstance(part, str) else bytes(part))
                 for part in (self.space, *keys, *values)]
        call = self.session.issue(parts, None, operation="store", verb=verb,
                                  timeout=seconds(timeout) or seconds(self.timeout))
        self.session.wait(call)
        if call.error:
            raise dist.DistStoreError(call.error)
        return bytes(call.data)

    def set(self, key: str, value: Value) -> None:
        self.request("set", [key], [value])

    def append(self, key: str, value: Value) -> None:
        self.request("append", [key], [value])

    def get(self, key: str) -> bytes:
        return self.request("get", [key])

    def add(self, key: str, amount: int) -> int:
        return int(self.request("add", [key], [str(amount)]))

    def compare_set(self, key: str, expected: Value, desired: Value) -> bytes:
        return self.request("compare_set", [key], [expected, desired])

    def delete_key(self, key: str) -> bool:
        return self.request("delete", [key]) == b"1"

    def check(self, keys: Sequence[str]) -> bool:
        return self.request("check", keys) == b"1"

    def wait(self, keys: Sequence[str], timeout: datetime.timedelta | None = None) -> None:
        self.request("wait", keys, timeout=timeout)

    def num_keys(self) -> int:
        return int(self.request("count", []))

    # As C++ calls them.
    deleteKey, getNumKeys = delete_key, num_keys
