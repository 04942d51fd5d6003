"""A NumPy model to start your own from: linear regression with Huber's loss, which is quadratic for
errors up to 1 and linear beyond, so that outliers pull less.

    psim job.ini --plugin huber.py --set model.kind=huber
"""
from typing import Any

import numpy as np

import psim

Array = Any


def start(config: psim.ModelConfig) -> dict[str, Array]:
    return {"weight": np.zeros(config.inputs), "bias": np.zeros(())}


@psim.numpy_model("huber", task="regression", start=start)
def huber(parameters: dict[str, Array], inputs: Array,
          labels: Array) -> tuple[float, dict[str, Array]]:
    errors = inputs @ parameters["weight"] + parameters["bias"] - labels
    clipped = errors.clip(-1, 1)
    loss = np.mean(clipped * (errors - clipped / 2))
    return loss, {"weight": clipped @ inputs / len(labels), "bias": clipped.mean()}
