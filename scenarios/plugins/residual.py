"""A PyTorch model to start your own from: a classifier with a residual block for each width in
`[model] hidden`.

    psim job.ini --plugin residual.py --set model.kind=residual
"""
import torch
from torch import nn

import psim


class Block(nn.Module):  # type: ignore[misc]
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(features)
        self.up = nn.Linear(features, width)
        self.down = nn.Linear(width, features)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


@psim.torch_model("residual", task="classes", loss=nn.functional.cross_entropy)
def residual(config: psim.ModelConfig) -> nn.Module:
    blocks = [Block(config.inputs, width) for width in config.hidden]
    return nn.Sequential(*blocks, nn.Linear(config.inputs, config.classes))
