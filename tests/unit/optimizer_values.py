"""Prints the table of PyTorch's results that optimizer_test.c holds."""
import torch

START = [1.0, -2.0, 0.5, 0.0, 3.0]
GRADIENTS = [[0.5, -1.0, 0.0, 1e-8, 100.0], [-0.25, -1.0, 0.0, 1e-10, 0.01],
             [2.0, 0.125, 3.0, -1e-9, -50.0], [0.0, 4.0, -0.5, 0.0, 1.0]]

for name, options in [("SGD", {}), ("SGD", {"momentum": 0.9}), ("Adagrad", {}), ("Adam", {})]:
    values = torch.tensor(START)
    optimizer = getattr(torch.optim, name)([values], lr=0.1, **options)
    for gradient in GRADIENTS:
        values.grad = torch.tensor(gradient)
        optimizer.step()
    print("    {" + ", ".join(f"{value:.9g}" for value in values.tolist()) + "},")
