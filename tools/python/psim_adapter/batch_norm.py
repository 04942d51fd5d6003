"""SyncBatchNorm, whose kernels are for GPUs alone, with the same two collectives on the CPU."""
from __future__ import annotations

from typing import Any

import torch
import torch.distributed as dist

from .groups import Tensor
from .patches import wrap


class Moments(torch.autograd.Function):  # type: ignore[misc]
    """The totals of each rank's sums. Every rank's loss depends on all of them."""

    @staticmethod
    def forward(context: Any, sums: Tensor, group: Any) -> Tensor:
        context.group = group
        everyones = sums.new_empty(dist.get_world_size(group) * len(sums))
        dist.all_gather_into_tensor(everyones, sums, group)
        return everyones.view(-1, len(sums)).sum(0)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        gradient = gradient.clone()
        dist.all_reduce(gradient, group=context.group)
        return gradient, None


def track(layer: Any, mean: Tensor, unbiased_variance: Tensor) -> None:
    layer.num_batches_tracked += 1
    rate = 1 / int(layer.num_batches_tracked) if layer.momentum is None else layer.momentum
    layer.running_mean.lerp_(mean.detach().to(layer.running_mean), rate)
    layer.running_var.lerp_(unbiased_variance.detach().to(layer.running_var), rate)


def normalize(layer: Any, values: Tensor) -> Tensor:
    rows = values.movedim(1, -1).reshape(-1, layer.num_features).double()
    sums = torch.cat([rows.sum(0), rows.square().sum(0), rows.new_tensor([len(rows)])])
    total, squares, count = Moments.apply(sums, layer.process_group).split(layer.num_features)
    mean = total / count
    variance = (squares / count - mean.square()).clamp(min=0)
    if layer.track_running_stats:
        track(layer, mean, variance * count / (count - 1))
    normal = (values.movedim(1, -1) - mean) * (variance + layer.eps).rsqrt()
    if layer.affine:
        normal = normal * layer.weight + layer.bias
    return normal.to(values.dtype).movedim(-1, 1).contiguous()


def install() -> None:
    torch.nn.parallel.DistributedDataParallel._passing_sync_batchnorm_handle = lambda *_: None

    @wrap(torch.nn.SyncBatchNorm, "forward")
    def _(original: Any, layer: Any, values: Tensor) -> Any:
        is_shared = dist.is_initialized() and dist.get_world_size(layer.process_group) > 1
        if layer.training and is_shared:
            return normalize(layer, values)
        return original(layer, values)
