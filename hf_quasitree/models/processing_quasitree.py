"""`AutoProcessor`'s view of the tokenizer."""

from __future__ import annotations

from typing import Any

from transformers import BatchEncoding, ProcessorMixin

from .tokenization_quasitree import QuasiTreeTokenizer


class QuasiTreeProcessor(ProcessorMixin):
    """Takes and returns exactly what `QuasiTreeTokenizer` does."""

    _auto_class = "AutoProcessor"

    def __init__(self, tokenizer: QuasiTreeTokenizer) -> None:
        super().__init__(tokenizer)

    def __call__(self, text: Any, text_pair: Any = None, **kwargs: Any) -> BatchEncoding:
        return self.tokenizer(text, text_pair, **kwargs)

    def pad(self, *args: Any, **kwargs: Any) -> BatchEncoding:
        return self.tokenizer.pad(*args, **kwargs)
