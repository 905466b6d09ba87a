"""The transformers that speed is measured against."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnxruntime
import transformers as hf
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
MINILM = "Xenova/all-MiniLM-L6-v2"

Label = Callable[[list[str]], Any]


def through_pipeline(model: Any, tokenizer: Any = None) -> Label:
    classify = hf.pipeline("text-classification", model=model, tokenizer=tokenizer, device="cpu")
    return lambda texts: classify(
        texts if len(texts) > 1 else texts[0], batch_size=min(len(texts), 32), truncation=True
    )


def bert_tiny_pipeline(labels: int) -> Label:
    """Its classifier is untrained, which takes no time off."""
    model = hf.BertForSequenceClassification.from_pretrained(BERT_TINY, num_labels=labels)
    return through_pipeline(model, hf.BertTokenizer.from_pretrained(BERT_TINY, model_max_length=512))


def minilm() -> Label:
    """Up to the sentence embedding. A classifier on top would add a little."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MINILM, "onnx/model_quantized.onnx"), options)

    def embeddings(ids: np.ndarray) -> np.ndarray:
        mask = (ids > 0).astype(np.int64)
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})[0]
        return (mask[:, None].astype(np.float32) @ states)[:, 0] / mask.sum(1, keepdims=True)

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(512)
    return partial(_by_length, tokenizer, embeddings)


def _by_length(tokenizer: Any, compute: Callable[[np.ndarray], np.ndarray], texts: list[str]) -> np.ndarray:
    """A transformer at its best: in small batches of nearly equal length, so that little goes on padding."""
    rows = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    order, outputs = np.argsort(list(map(len, rows))), []
    for start in range(0, len(rows), 16):
        batch = [rows[number] for number in order[start : start + 16]]
        outputs.append(compute(np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch], np.int64)))
    return np.concatenate(outputs)[order.argsort()]
