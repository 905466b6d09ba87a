"""Writing `weights.bin`, which has all of a model that the JavaScript module needs."""

from __future__ import annotations

import gzip
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from ...engine.checkpoint import Checkpoint
from ...text.special_tokens import SPECIAL_TOKENS
from ...text.vocabulary import OpenVocabulary
from .languages import without_gaps
from .tensors import Converter
from .text_tables import text_tables, vocabulary_tensors

FORMAT_VERSION = 1
"""`weights.js` refuses a later one."""


def write_weights(checkpoint: Checkpoint, vocabulary: OpenVocabulary, path: Path) -> None:
    """`vocabulary` has the pieces to keep, with the checkpoint's ids. The file numbers them `without_gaps`."""
    converter = Converter(checkpoint, np.array([*range(len(SPECIAL_TOKENS)), *sorted(vocabulary.ids.values())]))
    vocabulary = without_gaps(vocabulary)
    tensors = converter.tensors() | vocabulary_tensors(vocabulary)
    config = checkpoint.config
    settings = {
        "format_version": FORMAT_VERSION,
        "task": checkpoint.heads.kind if checkpoint.heads else None,
        "text_head": _text_head(checkpoint, has_margins="margins.weights" in tensors),
        "span_head": _span_head(checkpoint),
        "doubts_unreadable": bool(config.get("doubts_unreadable")),
        "embedding_size": config["embedding_size"],
        "hidden_size": config["hidden_size"],
        "sentence_size": config["sentence_size"],
        "floats_a_word": converter.floats_a_word,
        "table_steps": converter.table_steps,
        "max_words": checkpoint.reading["model_max_length"],
        "do_lower_case": vocabulary.lower,
        "word_rules": vocabulary.rules.as_settings(),
        "tables": text_tables(),
    }
    contiguous = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    content = safetensors.numpy.save(contiguous, {"settings": json.dumps(settings)})
    path.write_bytes(gzip.compress(content, compresslevel=6, mtime=0))


def _text_head(checkpoint: Checkpoint, *, has_margins: bool) -> dict[str, Any] | None:
    task = checkpoint.heads.text
    if not task:
        return None
    thresholds = np.array(checkpoint.config.get("thresholds") or ())
    return {
        "task": task.kind,
        "labels": task.labels,
        "none_label": task.none_label,
        "thresholds": np.log(thresholds / (1 - thresholds)).tolist() or None,
        "centres": checkpoint.config["centres"] if has_margins else 0,
    }


def _span_head(checkpoint: Checkpoint) -> dict[str, Any] | None:
    spans = checkpoint.heads.spans
    if not spans:
        return None
    return {
        "type_names": spans.tags.type_names,
        "types": spans.tags.types.tolist(),
        "continues": spans.tags.continues.tolist(),
        "openers": spans.tags.openers.tolist(),
        "scale": spans.scale,
        "offset": spans.offset,
    }
