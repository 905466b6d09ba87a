"""Static word vectors made from a Hub encoder: `--vectors hub:MODEL`."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import AutoModel, AutoTokenizer
from transformers.utils import cached_file

from ..data.cache import cache_folder, cache_key, draft_file
from ..text.words import split_sentences

_BATCH = 512


def encoder_rows(name: str, words: list[str], wanted: Callable[[str], bool]) -> Iterator[tuple[str, np.ndarray]]:
    """`words`, then the encoder's own in the same scripts. The table is cached, unless the encoder is a folder."""
    tokenizer, scripts = AutoTokenizer.from_pretrained(name), set(map(_script, words[:100]))
    pieces = (piece.strip() for piece in tokenizer.batch_decode([[number] for number in range(len(tokenizer))]))
    others = (p for p in pieces if p.isalpha() and _script(p) in scripts and next(split_sentences(p)).words == [p])
    chosen = sorted(filter(wanted, dict.fromkeys([*words, *others])), key=lambda word: len(tokenizer.tokenize(word)))
    revision = Path(cached_file(name, "config.json")).parent.name  # The Hub's cache names the folder by its commit.
    cached = cache_folder() / f"{cache_key(name, revision, chosen)}.npy"
    if Path(name).exists() or not cached.exists():
        with draft_file(".npy") as draft:
            np.save(draft, _embed(name, tokenizer, chosen))
            draft.replace(cached)
    return zip(chosen, np.load(cached), strict=True)


def _script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]


@torch.inference_mode()
def _embed(name: str, tokenizer: Any, words: list[str]) -> np.ndarray:
    """Each word's mean hidden state when the encoder reads it alone, less the mean over all words."""
    model = AutoModel.from_pretrained(name)
    model = model.get_encoder() if model.config.is_encoder_decoder else model
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    means = []
    for start in tqdm(range(0, len(words), _BATCH), desc=f"Embedding words with {name}", disable=None):
        batch = tokenizer(
            words[start : start + _BATCH], padding=True, truncation=True, max_length=16, return_tensors="pt"
        )
        mask = batch.to(model.device)["attention_mask"][..., None]
        means.append(((model(**batch).last_hidden_state.float() * mask).sum(1) / mask.sum(1)).cpu())
    table = torch.cat(means)
    return (table - table.mean(0)).numpy()
