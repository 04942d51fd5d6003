"""Hosts one model: describes its variables, and then makes passes over the batches that come.

sim/program/python_model.c is the other end. A pass depends on its arguments and the run's seed
alone, as any MPI rank may be the one to make it.
"""
from __future__ import annotations

import json
import math
import re
import struct
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

import psim

from .channel import Fields
from .plugin_file import seed_generators
from .plugin_link import Link

REQUEST = struct.Struct("=II")  # Rows, and whether the gradient is wanted; then the floats.
SCORE = struct.Struct("=dq")  # The sum of the losses, and the rows classified rightly or -1.
VARIABLES_MAX, NAME_MAX = 32, 31

Array = Any
Arrays = dict[str, Array]


class Result(NamedTuple):
    loss: float
    gradients: Mapping[str, Array]  # Empty if they were not wanted.
    predicted: Array | None


class NumpyModel:
    def __init__(self, kind: psim._ModelType, config: psim.ModelConfig) -> None:
        self.kind, self.config = kind, config
        start = kind.build(config)
        if not isinstance(start, Mapping):
            raise TypeError(f"`start` must return arrays by name, not {type(start).__name__}")
        self.start = {name: np.asarray(value, np.float32) for name, value in start.items()}

    def evaluate(self, parameters: Arrays, inputs: Array, labels: Array, trains: bool) -> Result:
        result = self.kind.loss(parameters, inputs,
                                labels.astype(np.int64) if self.config.classes else labels)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise TypeError("the function must return a loss, and gradients by name")
        loss, gradients = result
        check_scalar(np.shape(loss))
        shapes = {name: np.shape(value) for name, value in gradients.items()}
        wanted = {name: value.shape for name, value in parameters.items()}
        if shapes != wanted:
            raise ValueError(f"the gradients are {shapes}, and the parameters {wanted}")
        predict = None if trains else self.kind.predict
        return Result(float(loss), gradients, predict(parameters, inputs) if predict else None)


class TorchModel:
    def __init__(self, kind: psim._ModelType, config: psim.ModelConfig) -> None:
        import torch
        self.kind, self.config = kind, config
        self.module = kind.build(config)
        if not isinstance(self.module, torch.nn.Module):
            raise TypeError("the function must return a torch.nn.Module, "
                            f"not {type(self.module).__name__}")
        if any(map(torch.nn.parameter.is_lazy, self.module.parameters())):
            self.module(torch.zeros(2, config.inputs))
        for layer in self.module.modules():
            # Their running statistics are no parameters, so no server would hold them.
            if layer.training and getattr(layer, "track_running_stats", False):
                layer.track_running_stats, layer.running_mean, layer.running_var = False, None, None
        self.modes = [(layer, layer.training) for layer in self.module.modules()]
        self.buffers = [(layer, name, buffer.clone()) for layer in self.module.modules()
                        for name, buffer in layer.named_buffers(recurse=False)]
        self.trained = {name: each for name, each in self.module.named_parameters()
                        if each.requires_grad}
        self.start = {name: each.detach().float().numpy() for name, each in self.trained.items()}

    def evaluate(self, parameters: Arrays, inputs: Array, labels: Array, trains: bool) -> Result:
        import torch
        with torch.no_grad():
            for name, each in self.trained.items():
                each.copy_(torch.from_numpy(parameters[name]))
                each.grad = None
        for layer, name, buffer in self.buffers:
            setattr(layer, name, buffer.clone())
        for layer, was_training in self.modes:
            layer.training = trains and was_training
        dtype = next(iter(self.trained.values())).dtype
        with torch.set_grad_enabled(trains):
            outputs = self.module(torch.tensor(inputs, dtype=dtype))
            loss = self.kind.loss(outputs, self.fit_labels(torch.tensor(labels), outputs))
            check_scalar(tuple(loss.shape))
            if not trains:
                return Result(loss.item(), {}, self.predict(outputs, len(labels)))
            loss.backward()
        return Result(loss.item(), {
            name: (torch.zeros_like(each) if each.grad is None else each.grad.to_dense())
            .float().numpy() for name, each in self.trained.items()}, None)

    def fit_labels(self, labels: Any, outputs: Any) -> Any:
        """Against a column of outputs, a loss would broadcast a vector of labels to a square."""
        if getattr(outputs, "shape", None) in ((len(labels), 1), (len(labels),), ()):
            return labels.reshape(outputs.shape).to(outputs.dtype)
        return labels.long() if self.config.classes else labels

    def predict(self, outputs: Any, rows: int) -> Array | None:
        if self.kind.predict:
            return self.kind.predict(outputs)
        has_scores = getattr(outputs, "shape", None) == (rows, self.config.classes)
        return outputs.argmax(1) if has_scores else None


def check_scalar(shape: tuple[int, ...]) -> None:
    if shape != ():
        raise ValueError(f"the loss has the shape {shape}, and must be one number: the mean")


def is_bias(name: str) -> bool:
    return "bias" in name.rpartition(".")[2]


def group_variables(names: list[str]) -> dict[str, list[str]]:
    """psim's variables, each with the arrays that it holds. There is room for only so many."""
    alone = names if len(names) <= VARIABLES_MAX else names[:VARIABLES_MAX - 2]
    rest = names[len(alone):]
    labelled = [(name, [name]) for name in alone] + [
        ("other_weights", [name for name in rest if not is_bias(name)]),
        ("other_biases", [name for name in rest if is_bias(name)])]
    groups: dict[str, list[str]] = {}
    for name, members in labelled:
        label = re.sub(r"\W", "_", name, flags=re.ASCII)[-NAME_MAX:]
        while label in groups:
            label = f"{label}_{len(groups)}"[-NAME_MAX:]
        if members:
            groups[label] = members
    return groups


def describe_variable(label: str, members: list[str], start: Arrays) -> Fields:
    size = sum(start[name].size for name in members)
    columns = math.prod(start[members[0]].shape[1:]) if len(members) == 1 else 1
    return {"name": label, "rows": size // max(columns, 1), "columns": columns,
            "is_bias": is_bias(members[0])}


def count_correct(predicted: Array | None, labels: Array) -> int:
    if predicted is None:
        return -1
    classes = np.asarray(predicted).reshape(-1)
    if classes.shape != labels.shape:
        raise ValueError(f"`predict` gave {classes.size} classes for {labels.size} rows")
    return int((classes == labels).sum())


def serve(link: Link, kind: psim._ModelType, setup: Fields) -> None:
    seed = int(setup["seed"])
    seed_generators(seed)
    config = psim.ModelConfig(setup["inputs"], setup["classes"], tuple(setup["hidden"]))
    model: TorchModel | NumpyModel
    model = TorchModel(kind, config) if kind.library == "torch" else NumpyModel(kind, config)
    if not model.start:
        raise ValueError("the model has no parameters to train")
    groups = group_variables(list(model.start))
    order = [name for members in groups.values() for name in members]
    ends = np.cumsum([model.start[name].size for name in order])
    count = int(ends[-1])

    def flatten(arrays: Mapping[str, Array]) -> list[bytes]:
        return [np.asarray(arrays[name], np.float32).tobytes() for name in order]

    variables = [describe_variable(*each, model.start) for each in groups.items()]
    link.reply(json.dumps(variables).encode(), b"\0", *flatten(model.start))
    while True:
        rows, trains = REQUEST.unpack(link.read(REQUEST.size))
        data = link.read(4 * (count + rows * config.inputs + rows))
        seed_generators(seed ^ zlib.crc32(data))  # For dropout and the like.
        floats = np.frombuffer(data, np.float32).copy()
        parameters = {name: part.reshape(model.start[name].shape)
                      for name, part in zip(order, np.split(floats, ends))}
        labels = floats[-rows:]
        result = model.evaluate({name: parameters[name] for name in model.start},
                                floats[count:-rows].reshape(rows, config.inputs), labels,
                                bool(trains))
        link.reply(SCORE.pack(result.loss * rows, count_correct(result.predicted, labels)),
                   *(flatten(result.gradients) if trains else ()))
