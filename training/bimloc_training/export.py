"""Torch modules as ONNX files."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn


def save_onnx(
    module: nn.Module, inputs: Mapping[str, torch.Tensor], outputs: Sequence[str], path: Path
) -> dict[str, np.ndarray]:
    """Returns the inputs and what torch makes of them, by name, for checking backends against."""
    module = module.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    arguments = tuple(tensor.cpu() for tensor in inputs.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        results = module(*arguments)
        program = torch.onnx.export(
            module,
            arguments,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    onnx.save(model, path)
    tensors = (*arguments, *(results if isinstance(results, tuple) else (results,)))
    return {name: tensor.numpy() for name, tensor in zip((*inputs, *outputs), tensors, strict=True)}
