"""Static word vectors made from a Hub encoder: `--vectors hub:MODEL`."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from tqdm.auto import tqdm
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerBase
from transformers.utils import cached_file

from ..data.cache import cache_folder, cache_key, draft_file
from ..text.words import split_sentences

_BATCH = 512


def encoder_rows(name: str, words: list[str], wanted: Callable[[str], bool]) -> Iterator[tuple[str, np.ndarray]]:
    """The vectors of `words`, and of the encoder's own words in the same scripts.

    The table is cached, unless the encoder is a folder.
    """
    tokenizer = AutoTokenizer.from_pretrained(name)
    scripts = set(map(_script, words[:100]))
    pieces = (piece.strip() for piece in tokenizer.batch_decode([[number] for number in range(len(tokenizer))]))
    others = (piece for piece in pieces if _is_word(piece, scripts))
    candidates = dict.fromkeys([*words, *others])
    # Words with equally many pieces share a batch, which then needs little padding.
    chosen = sorted(filter(wanted, candidates), key=lambda word: len(tokenizer.tokenize(word)))
    revision = Path(cached_file(name, "config.json")).parent.name  # The Hub's cache names the folder by its commit.
    cached = cache_folder() / f"{cache_key(name, revision, chosen)}.npy"
    if Path(name).exists() or not cached.exists():
        with draft_file(".npy") as draft:
            np.save(draft, _embed(name, tokenizer, chosen))
            draft.replace(cached)
    return zip(chosen, np.load(cached), strict=True)


def _is_word(piece: str, scripts: set[str]) -> bool:
    """Whether a piece of the encoder's vocabulary is one of our words, in one of these scripts."""
    return piece.isalpha() and _script(piece) in scripts and next(split_sentences(piece)).words == [piece]


def _script(word: str) -> str:
    return unicodedata.name(word[0], "").partition(" ")[0]


@torch.inference_mode()
def _embed(name: str, tokenizer: PreTrainedTokenizerBase, words: list[str]) -> np.ndarray:
    """Each word's mean hidden state when the encoder reads it alone, less the mean over all words."""
    model = AutoModel.from_pretrained(name)
    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    means = []
    for start in tqdm(range(0, len(words), _BATCH), desc=f"Embedding words with {name}", disable=None):
        batch = tokenizer(
            words[start : start + _BATCH], padding=True, truncation=True, max_length=16, return_tensors="pt"
        )
        batch = batch.to(model.device)
        mask = batch["attention_mask"][..., None]
        states = model(**batch).last_hidden_state.float()
        means.append(((states * mask).sum(1) / mask.sum(1)).cpu())
    table = torch.cat(means)
    return (table - table.mean(0)).numpy()
