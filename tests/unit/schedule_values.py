"""Prints the weights that tests/commands/test_schedules.py holds, as PyTorch trains them."""
import torch
from torch.optim import lr_scheduler as schedulers

X, Y, STEPS = 0.5, 2.0, 12


def after_warmup(optimizer, updates, scheduler):
    warmup = schedulers.LinearLR(optimizer, 1 / updates, total_iters=updates - 1)
    return schedulers.SequentialLR(optimizer, [warmup, scheduler], [updates])


SCHEDULES = {
    "exponential": lambda o: schedulers.ExponentialLR(o, 0.8),
    "step": lambda o: schedulers.StepLR(o, 5, 0.1),
    "cosine": lambda o: schedulers.CosineAnnealingLR(o, STEPS),
    "warmup": lambda o: schedulers.LinearLR(o, 1 / 4, total_iters=3),
    "warm cosine": lambda o: after_warmup(o, 3, schedulers.CosineAnnealingLR(o, 7, 0.1 * 0.2)),
    "warm adam": lambda o: after_warmup(o, 3, schedulers.StepLR(o, 2, 0.5)),
}

for name, schedule in SCHEDULES.items():
    weight, bias = (torch.zeros((), requires_grad=True) for _ in range(2))
    optimizer = (torch.optim.Adam if "adam" in name else torch.optim.SGD)([weight, bias], lr=0.1)
    scheduler = schedule(optimizer)
    for _ in range(STEPS):
        optimizer.zero_grad()
        ((weight * X + bias - Y) ** 2).backward()
        optimizer.step()
        scheduler.step()
    print(f"{name}: {weight.item():.8g}")
