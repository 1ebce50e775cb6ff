"""Writes a trained network into a site, as ONNX with its masks, memory and a reference output."""

import logging
import warnings
from dataclasses import asdict
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from bimloc_ros.backends import IMAGE
from bimloc_ros.files import staged
from bimloc_ros.posenet import ARRAYS, MASKS, NETWORK, OUTPUTS, SPEC, Memory, PoseNet, Spec
from bimloc_training.posenet.network import Network


class _Whole(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor, first_mask: Tensor, second_mask: Tensor) -> tuple[Tensor, Tensor]:
        return self.network.sample(self.network.trunk(image), first_mask, second_mask)


def export(network: Network, masks: list[Tensor], image: np.ndarray, memory: Memory, spec: Spec, folder: Path) -> None:
    """`image` is any input, whose output is stored for checking backends against."""
    whole = _Whole(network).to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
    inputs = (torch.tensor(image, dtype=torch.float32)[None], *(mask.cpu() for mask in masks))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        outputs = whole(*inputs)
        program = torch.onnx.export(
            whole,
            inputs,
            input_names=[IMAGE, *MASKS],
            output_names=OUTPUTS,
            opset_version=18,
            dynamo=True,
            verbose=False,
        )
    assert program
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    arrays = {name: tensor.numpy() for name, tensor in zip((IMAGE, *MASKS, *OUTPUTS), (*inputs, *outputs), strict=True)}
    with staged(folder) as draft:
        draft.mkdir()
        onnx.save(model, draft / NETWORK)
        np.savez_compressed(draft / ARRAYS, **arrays | {name: arrays[name] > 0 for name in MASKS}, **asdict(memory))
        (draft / SPEC).write_text(spec.model_dump_json(indent=2), encoding="utf-8")
        PoseNet(draft, "onnxruntime")  # A network that does not load never replaces one that does.
