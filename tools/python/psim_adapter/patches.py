"""Puts psim's groups and store in place of PyTorch's. What depends on its version is here."""
from __future__ import annotations

import datetime
import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed import distributed_c10d as c10d

from . import groups
from .groups import Group, Work
from .session import Session
from .store import Store

SESSIONS: list[Session] = []  # None in the server, and one in a rank.
# C++ holds these without keeping their Python halves alive.
KEPT: list[object] = []
WORLDS: list[Group] = []
cuda_askers: list[Callable[[], None]] = []

OLDER_NAMES = {
    "_allgather_base": "all_gather_single",
    "allgather_into_tensor_coalesced": "all_gather_single_coalesced",
    "_reduce_scatter_base": "reduce_scatter_single",
    "reduce_scatter_tensor_coalesced": "reduce_scatter_single_coalesced",
    "alltoall_base": "all_to_all_single",
}
INNER_METHODS = {"__init__", "add", "is_over", "settle", "block", "exception", "result",
                 "reduce_each", "gather_all"}


def current() -> Session:
    return SESSIONS[0]


def wrap(owner: Any, name: str, *others: Any) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function by one that takes it as its first argument, in `others` too."""
    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        for each in (owner, *others):
            setattr(each, name, wrapped)
    return replace


def arguments_of(function: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
    return dict(inspect.signature(function).bind(*args, **kwargs).arguments)


def complete_group_class() -> None:
    """What a group with no back end in C++ lacks."""
    def set_attribute(name: str) -> Callable[[Group, str], None]:
        return lambda group, value: setattr(group, name, value)

    for older, name in OLDER_NAMES.items():
        setattr(Group, older, getattr(Group, name))
    # Or torch.compile would trace into what PyTorch calls.
    for kind in (Group, Work):
        for name, method in list(vars(kind).items()):
            if inspect.isfunction(method) and name not in INNER_METHODS:
                setattr(kind, name, torch.compiler.disable(method))
    for name, value in {
        "getBackendName": lambda _: "psim",  # DDP's constructor refuses "gloo".
        "_set_group_name": set_attribute("own_name"),
        "_set_group_desc": set_attribute("own_description"),
        "group_name": property(lambda group: group.own_name),
        "group_desc": property(lambda group: group.own_description),
        "getGroupName": lambda group: group.own_name,
        "_device_types": property(lambda _: [torch.device("cpu")]),
        "_get_backend": lambda group, _: group,
        "supports_coalescing": False,
        "supports_splitting": False,
        "_set_default_timeout": set_attribute("timeout"),
        "set_timeout": set_attribute("timeout"),
        "shutdown": lambda _: None,
        "abort": lambda _: None,
    }.items():
        setattr(Group, name, value)


def install_groups() -> None:
    asked: list[str] = []

    def create(options: Any, _: object) -> Group:
        session = current()
        members = list(options.global_ranks_in_group) or list(range(session.size))
        is_world = not options.global_ranks_in_group
        # Names start again when the world is made anew.
        group = Group(session, options.group_id, len(WORLDS) + is_world, members, asked[-1],
                      options.timeout)
        KEPT.append(group)
        if is_world:
            WORLDS.append(group)
        return group

    dist.Backend.register_backend("psim", create, extended_api=True, devices=["cpu"])
    dist.Backend.default_device_backend_map["cpu"] = "gloo"
    # A build for the CPU has none.
    c10d.default_pg_nccl_timeout = c10d.default_pg_nccl_timeout or datetime.timedelta(minutes=10)
    if hasattr(c10d, "_maybe_attach_flight_recorder"):
        c10d._maybe_attach_flight_recorder = lambda *_, **__: None

    @wrap(c10d, "_new_process_group_helper")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        given = arguments_of(original, *args, **kwargs)
        name = "gloo" if given["backend"] == "undefined" else given["backend"]
        asked.append("nccl" if "nccl" in name else "gloo")
        if "nccl" in name and "cpu" not in name:
            for asker in cuda_askers:
                asker()
        given.update(backend=dist.Backend("psim"), device_id=None, backend_options=None)
        group, store = original(**given)
        if isinstance(group, Group):
            c10d._world.pg_map[group] = (name, store)  # monitored_barrier insists on "gloo".
        return group, store

    @wrap(c10d, "init_process_group", dist)
    def _(original: Any, *args: Any, **kwargs: Any) -> None:
        given, session = arguments_of(original, *args, **kwargs), current()
        for name, own in (("world_size", session.size), ("rank", session.rank)):
            if given.get(name, -1) not in (-1, own):
                raise RuntimeError(f"init_process_group is given {name}={given[name]}, and psim "
                                   f"runs rank {session.rank} of {session.size}; [cluster] "
                                   "trainers sets the world's size")
        if given.pop("device_id", None) is not None and not given.get("backend"):
            given["backend"] = "nccl"
        if given.get("backend") == "mpi":
            given["backend"] = "gloo"
        original(**given)
        WORLDS[-1].meet(WORLDS[-1].members, WORLDS[-1].timeout)

    @wrap(c10d, "_new_group_with_tag")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        given = arguments_of(original, *args, **kwargs)
        given.pop("device_id", None)
        group = original(**given)
        host = group if given.get("use_local_synchronization") else WORLDS[-1]
        if isinstance(host, Group):
            ranks = host.members if given.get("ranks") is None else given["ranks"]
            host.meet(sorted(map(int, ranks)), given.get("timeout") or host.timeout)
        return group


def install_store() -> None:
    def new_store(space: object, timeout: datetime.timedelta | None = None) -> Store:
        store = Store(current(), str(space))
        store.set_timeout(timeout or datetime.timedelta(minutes=5))
        KEPT.append(store)
        return store

    def rendezvous(*_: object, **__: object) -> Iterator[tuple[Store, int, int]]:
        yield new_store(f"world {len(WORLDS)}"), current().rank, current().size

    def stand_in(real: Any) -> type:
        def new(_: type, *args: Any, **kwargs: Any) -> Store:
            timeouts = [each for each in (*args, *kwargs.values())
                        if isinstance(each, datetime.timedelta)]
            port = kwargs.get("port", args[1] if len(args) > 1 else "")
            return new_store(port if real.__name__ == "TCPStore" else "file", *timeouts)
        return type(real.__name__, (), {"__new__": new})

    handlers = sys.modules["torch.distributed.rendezvous"]._rendezvous_handlers
    handlers.update(env=rendezvous, tcp=rendezvous, file=rendezvous)
    dist.TCPStore, dist.FileStore = stand_in(dist.TCPStore), stand_in(dist.FileStore)


def install_futures() -> None:
    @wrap(torch._C.Future, "wait")
    def _(original: Any, future: Any) -> Any:
        groups.keep_promises(future)
        return original(future)

    @wrap(torch.futures, "wait_all")
    def _(original: Any, futures: Any) -> Any:
        for future in futures:
            groups.keep_promises(future)
        return original(futures)


def install_checkpoints() -> None:
    checkpoint = importlib.import_module("torch.distributed.checkpoint")

    # Its thread makes calls of its own, whose order with the main thread's would be left to chance.
    @wrap(checkpoint.state_dict_saver, "async_save", checkpoint)
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        response = original(*args, **kwargs)
        getattr(response, "upload_completion", response).exception()
        return response


def refuse_rpc(*_: object, **__: object) -> None:
    raise NotImplementedError("psim does not simulate torch.distributed.rpc")


def install() -> None:
    complete_group_class()
    install_groups()
    install_store()
    install_futures()
    install_checkpoints()
    setattr(importlib.import_module("torch.distributed.rpc"), "init_rpc", refuse_rpc)
