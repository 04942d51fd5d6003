"""Tells psim of forward passes and steps, and of the parameters that a step leaves."""
from __future__ import annotations

import gc
import zlib
from collections import Counter, defaultdict
from typing import Any

import torch
from torch.distributed.algorithms.join import Join
from torch.optim import optimizer as optimizers

from . import frames, groups
from .groups import Group, Tensor, bytes_of
from .patches import wrap
from .session import Session

SNAPSHOTS_PER_GAP = 25
SNAPSHOT_BYTES = 5_000_000  # A larger model gets as many times fewer snapshots.
SNAPSHOT_VALUES_MAX = 250_000_000


def local(parameter: Tensor) -> Tensor:
    return (parameter._local_tensor if hasattr(parameter, "_local_tensor") else parameter).detach()


def parameters_of(optimizer: Any) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


class Steps:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.has_computed = False
        self.depth = 0  # Of optimizers that wrap others.
        self.is_in_forward = False
        # By the id of a parameter, which `trained` and `replicated` keep alive.
        self.trained: dict[int, tuple[str, Tensor]] = {}
        self.replicated: dict[int, tuple[Group | None, Tensor]] = {}
        self.reduced: dict[int, tuple[Group, Tensor]] = {}  # By address, in this step.
        self.steps_of: Counter[int] = Counter()  # By the id of an optimizer's first parameter.
        self.joins = 0  # Ranks leave a Join alike, though after different numbers of steps.
        self.snapshots = 0
        self.snapshot_due = 0

    def compute(self) -> None:
        if not self.has_computed and self.session.is_simulated():
            self.has_computed = True
            self.session.ask("compute", stack=frames.stack())

    def learn_names(self, parameters: list[Tensor]) -> None:
        if all(id(parameter) in self.trained for parameter in parameters):
            return
        wrapper = torch.nn.parallel.DistributedDataParallel
        everything = gc.get_objects()
        # A record's variables are those of its first snapshot, so other optimizers' come too.
        for each in everything:
            if issubclass(type(each), torch.optim.Optimizer) and "param_groups" in vars(each):
                parameters = parameters + parameters_of(each)
        modules = [each for each in everything if issubclass(type(each), torch.nn.Module)
                   and not isinstance(each, wrapper) and "_modules" in vars(each)]
        names: dict[int, str] = {}
        for module in modules:
            for name, parameter in torch.nn.Module.named_parameters(module):
                # The outermost module gives the longest.
                names[id(parameter)] = max(names.get(id(parameter), ""), name,
                                           key=lambda text: (len(text), text))
        taken = {name for name, _ in self.trained.values()}
        for parameter in parameters:
            name = names.get(id(parameter), "parameter")
            name += f"#{len(self.trained)}" if name in taken else ""
            taken.add(self.trained.setdefault(id(parameter), (name, parameter))[0])

    def before_step(self, optimizer: Any) -> None:
        self.depth += 1
        if self.depth > 1 or not self.session.is_simulated():
            return
        self.learn_names(parameters_of(optimizer))
        self.compute()
        if self.session.steps == 0:
            self.snapshot()

    def after_step(self, optimizer: Any) -> None:
        self.depth -= 1
        if self.depth > 0 or not self.session.is_simulated():
            return
        self.session.steps += 1
        self.has_computed = False
        if self.session.setup["checks_drift"]:
            self.report_replicas(parameters_of(optimizer))
        self.reduced.clear()
        if self.session.steps >= self.snapshot_due:
            self.snapshot()
        if self.session.on_action and self.session.setup["traces_steps"]:
            self.session.on_action(range(self.session.size), "step")
        self.session.ask("step")

    def report_replicas(self, parameters: list[Tensor]) -> None:
        """Replicas are DDP's parameters, and those whose gradient the script all-reduces itself."""
        by_group = defaultdict(list)
        for parameter in parameters:
            if type(parameter) not in (torch.nn.Parameter, torch.Tensor) or parameter.is_sparse:
                continue
            gradient = parameter.grad
            if gradient is not None and not gradient.is_sparse:
                if found := self.reduced.get(gradient.data_ptr()):
                    if found[1].numel() == gradient.numel():
                        self.replicated.setdefault(id(parameter), (found[0], parameter))
            group, _ = self.replicated.get(id(parameter), (None, None))
            if group is not None and group.size() > 1:
                by_group[group.number].append(parameter)
        self.steps_of[id(parameters[0])] += 1
        for number, members in by_group.items():
            names = [self.trained[id(parameter)][0] for parameter in members]
            hashes = [zlib.crc32(bytes_of(local(each).contiguous())) for each in members]
            self.session.tell("replicas", group=number, names=names, hashes=hashes,
                              step=self.steps_of[id(parameters[0])], joins=self.joins)

    def snapshot(self, is_last: bool = False) -> None:
        setup = self.session.setup
        if self.session.rank > 0 or not (setup["takes_snapshots"] or is_last):
            return
        values = [(name, local(parameter)) for name, parameter in self.trained.values()]
        values = [(name, value) for name, value in values if value.layout == torch.strided
                  and value.is_floating_point() and value.numel() and not value.is_meta]
        count = sum(value.numel() for _, value in values)
        if count > SNAPSHOT_VALUES_MAX:
            self.session.note("the model has over 250 million parameters, so none are recorded")
        elif values:
            tables = [value.float().contiguous().view(len(value) if value.dim() else 1, -1)
                      for _, value in values]
            variables = [{"name": name, "rows": len(table), "columns": len(table[0])}
                         for (name, _), table in zip(values, tables)]
            self.session.tell("snapshot", [bytes_of(table) for table in tables], is_last=is_last,
                              update=self.session.steps, variables=variables)
        gap = setup["snapshot_every"] or (2**(self.snapshots // SNAPSHOTS_PER_GAP)
                                          * (1 + 4 * count // SNAPSHOT_BYTES))
        self.snapshots += 1
        self.snapshot_due = (self.session.steps // gap + 1) * gap

    def forward(self, original: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        """The outermost call of a module with parameters is the pass that a fault strikes."""
        if (self.is_in_forward or torch.compiler.is_compiling() or not self.session.is_simulated()
                or torch._C._current_graph_task_id() != -1
                or next(module.parameters(), None) is None):
            return original(module, *args, **kwargs)
        fault = self.session.ask("forward").get("fault")
        self.is_in_forward = True
        try:
            output = original(module, *args, **kwargs)
        finally:
            self.is_in_forward = False
        if fault == "error":
            raise torch.OutOfMemoryError("CUDA out of memory. This is a fault of psim's.")
        if fault == "nan":
            return torch.utils._pytree.tree_map_only(
                torch.Tensor, lambda x: x * float("nan") if x.is_floating_point() else x, output)
        return output


STEPS: list[Steps] = []  # None in the server, and one in a rank.


def install() -> None:
    untraced = torch.compiler.disable
    wrapper = torch.nn.parallel.DistributedDataParallel
    optimizers.register_optimizer_step_pre_hook(
        untraced(lambda optimizer, *_: STEPS[0].before_step(optimizer)))
    optimizers.register_optimizer_step_post_hook(
        untraced(lambda optimizer, *_: STEPS[0].after_step(optimizer)))

    @wrap(torch.autograd, "_engine_run_backward")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("accumulate_grad"):
            STEPS[0].compute()
        return original(*args, **kwargs)

    @wrap(wrapper, "__init__")
    def _(original: Any, model: Any, *args: Any, **kwargs: Any) -> None:
        original(model, *args, **kwargs)
        for name, parameter in model.module.named_parameters():
            if name not in model.parameters_to_ignore and isinstance(model.process_group, Group):
                STEPS[0].replicated[id(parameter)] = (model.process_group, parameter)

    @wrap(Join, "__exit__")
    def _(original: Any, *args: Any) -> Any:
        STEPS[0].joins += 1
        STEPS[0].steps_of.clear()
        return original(*args)

    @wrap(wrapper, "register_comm_hook")
    def _(original: Any, model: Any, state: object, hook: Any) -> None:
        if hook.__name__ in ("post_localSGD_hook", "noop_hook"):  # These mean replicas to differ.
            STEPS[0].replicated.update((id(each), (None, each)) for each in model.parameters())
        original(model, state, hook)


def begin(session: Session) -> None:
    steps = Steps(session)
    STEPS.append(steps)

    def watch(group: Group, tensor: Tensor) -> None:
        if steps.has_computed and not tensor.is_sparse:
            steps.reduced[tensor.data_ptr()] = (group, tensor)

    groups.reduction_watchers.append(watch)
    if session.setup["has_pass_faults"]:
        wrap(torch.nn.Module, "_call_impl")(steps.forward)


def finish() -> None:
    STEPS[0].snapshot(is_last=True)
