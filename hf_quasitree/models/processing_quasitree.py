"""`AutoProcessor`'s view of the tokenizer."""

from __future__ import annotations

from typing import Any

from transformers import BatchEncoding, ProcessorMixin

from ..flat_code import CarriesCode
from .tokenization_quasitree import QuasiTreeTokenizer


class QuasiTreeProcessor(CarriesCode, ProcessorMixin):
    """Takes and returns exactly what `QuasiTreeTokenizer` does."""

    _code_file = __file__

    def __init__(self, tokenizer: QuasiTreeTokenizer) -> None:
        super().__init__(tokenizer)
        self.auto_map = {"AutoProcessor": "processing_quasitree.QuasiTreeProcessor"}

    def __call__(self, text: Any, text_pair: Any = None, **kwargs: Any) -> BatchEncoding:
        """Options may also be grouped as for any processor, in `text_kwargs` and `common_kwargs`."""
        grouped = {**kwargs.pop("common_kwargs", {}), **kwargs.pop("text_kwargs", {})}
        for unused in ("images_kwargs", "audio_kwargs", "videos_kwargs"):
            kwargs.pop(unused, None)
        return self.tokenizer(text, text_pair, **grouped, **kwargs)

    def pad(self, *args: Any, **kwargs: Any) -> BatchEncoding:
        return self.tokenizer.pad(*args, **kwargs)
