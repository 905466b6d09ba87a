"""The base's teachers in int8 on ONNX Runtime, which is about two and a half times as fast on a CPU as torch."""

from __future__ import annotations

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from hf_quasitree.distillation.teachers import ClassifierTeacher, EncoderTeacher, Teacher

_TOKENS_A_BATCH = 256


class _Unpadded(nn.Module):
    """A classifier's logits, or the mean of an encoder's states, for texts of one length."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: Tensor) -> Tensor:
        output = self.model(input_ids, token_type_ids=torch.zeros_like(input_ids))
        return output.logits if "logits" in output else output.last_hidden_state.mean(1)


class _InInt8(Teacher):
    @cached_property
    def session(self) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self.model.set_attn_implementation("eager")
        example = (torch.ones(2, 5, dtype=torch.long),)
        axes = {"input_ids": {0: "texts", 1: "tokens"}}
        with tempfile.TemporaryDirectory() as folder:
            full, small = Path(folder, "full.onnx"), Path(folder, "small.onnx")
            network = _Unpadded(self.model).eval()
            torch.onnx.export(network, example, full, input_names=["input_ids"], dynamic_axes=axes, dynamo=False)
            quantize_dynamic(full, small, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
            return onnxruntime.InferenceSession(small, options)

    def _run(self, fields: dict[str, list[Any]]) -> np.ndarray:
        ids = fields["input_ids"]
        lengths = np.array(list(map(len, ids)))
        answers: dict[int, np.ndarray] = {}
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            for batch in np.array_split(rows, min(len(rows), 1 + len(rows) * length // _TOKENS_A_BATCH)):
                (outputs,) = self.session.run(None, {"input_ids": np.array([ids[row] for row in batch])})
                answers.update(zip(batch, outputs, strict=True))
        return np.array([answers[row] for row in range(len(ids))], np.float16)


class QuickEncoder(_InInt8, EncoderTeacher):
    pass


class QuickClassifier(_InInt8, ClassifierTeacher):
    pass
