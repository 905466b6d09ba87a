"""A larger model's answers, which a small one learns from. They are cached in blocks, so the work resumes."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import regex
import torch
from torch import Tensor
from tqdm.auto import tqdm
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BatchEncoding,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import cached_file

from ..data.cache import cache_folder, cache_key
from ..text.vocabulary import CONTINUES
from ..text.words import UNSPACED, fold, normalize

_LETTERS = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_PIECE = regex.compile(rf"{_LETTERS.pattern}|[\p{{P}}\p{{S}}]")
_BLOCK = 8192
_MAX_TOKENS = 256
_TOKENS_A_BATCH = {"cpu": 1024, "cuda": 32_768}


class Teacher:
    """A model in a folder or a Hub repo. Its weights are loaded only if some answer is not in the cache."""

    auto_class: Any

    def __init__(self, name: str, *, device: torch.device | str = "cpu", bf16: bool = False) -> None:
        self.name = name
        self.device = torch.device(device)
        self.dtype = torch.bfloat16 if bf16 else torch.float32
        self.config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        folder = Path(cached_file(name, "config.json")).parent
        if Path(name).is_dir():
            self.revision: Any = [(file.name, file.stat().st_mtime_ns) for file in sorted(folder.iterdir())]
        else:
            self.revision = folder.name  # The Hub's cache names the folder after the commit.

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        return AutoTokenizer.from_pretrained(self.name, trust_remote_code=False)

    @cached_property
    def model(self) -> PreTrainedModel:
        return self.auto_class.from_pretrained(self.name, dtype=self.dtype, trust_remote_code=False).to(self.device)

    def answers(self, texts: Sequence[str] | Sequence[Sequence[str]]) -> np.ndarray:
        """The teacher's answers as `[rows, width]` in half precision, for texts or for rows of one or two texts."""
        return self._cached(texts, self._encode, "texts")

    def ask(self, texts: Sequence[str] | Sequence[Sequence[str]]) -> np.ndarray:
        """What `answers` gives, without reading or writing the cache."""
        return self._run(self._encode(texts))

    def _encode(self, rows: Sequence[Any]) -> dict[str, list[Any]]:
        sides = [rows] if isinstance(rows[0], str) else zip(*rows, strict=True)
        return dict(self.tokenizer(*map(list, sides), truncation=True, max_length=_MAX_TOKENS))

    def _cached(self, items: Sequence[Any], encode: Callable[[Any], dict[str, list[Any]]], unit: str) -> np.ndarray:
        blocks = []
        with tqdm(total=len(items), desc=f"Asking {self.name}", unit=f" {unit}", disable=None, leave=False) as progress:
            for start in range(0, len(items), _BLOCK):
                block = list(items[start : start + _BLOCK])
                path = self._path(block)
                if not path.exists():
                    draft = path.with_suffix(f".{os.getpid()}.npy")
                    np.save(draft, self._run(encode(block)))
                    draft.replace(path)
                blocks.append(np.load(path))
                progress.update(len(block))
        return np.concatenate(blocks)

    def _path(self, block: list[Any]) -> Path:
        key = cache_key(type(self).__name__, self.name, self.revision, str(self.dtype), block)
        return cache_folder() / f"{key}.npy"

    @torch.inference_mode()
    def _run(self, fields: dict[str, list[Any]]) -> np.ndarray:
        """Run the model on encoded rows, in batches of similar length, since the teacher pays for padding."""
        lengths = np.array(list(map(len, fields["input_ids"])))
        order = np.argsort(-lengths, kind="stable")
        tokens_a_batch = _TOKENS_A_BATCH.get(self.device.type, 4096)
        outputs = []
        start = 0
        while start < len(order):
            size = max(1, tokens_a_batch // lengths[order[start]])
            rows = {name: [field[row] for row in order[start : start + size]] for name, field in fields.items()}
            batch = self.tokenizer.pad(rows, return_tensors="pt").to(self.device)
            outputs.append(self._answer(batch).half().cpu())
            start += size
        return torch.cat(outputs).numpy()[order.argsort()]

    def _answer(self, batch: BatchEncoding) -> Tensor:
        raise NotImplementedError


class ClassifierTeacher(Teacher):
    """Answers with its logits."""

    auto_class = AutoModelForSequenceClassification

    def _answer(self, batch: BatchEncoding) -> Tensor:
        return self.model(**batch).logits


class EncoderTeacher(Teacher):
    """Answers with the mean of its states or, where its Sentence Transformers settings say so, with the first."""

    auto_class = AutoModel

    @cached_property
    def pieces(self) -> Mapping[str, int]:
        return teacher_pieces(self.tokenizer)

    def vectors_of_pieces(self, pieces: Sequence[str]) -> np.ndarray:
        """The teacher's answer for each piece alone. It reads one that is no token of its own as a word."""
        is_token = np.array([piece in self.pieces for piece in pieces])
        vectors = np.empty((len(pieces), self.config.hidden_size), np.float16)
        vectors[is_token] = self.piece_vectors([self.pieces[piece] for piece in pieces if piece in self.pieces])
        if not is_token.all():
            vectors[~is_token] = self.answers([piece for piece in pieces if piece not in self.pieces])
        return vectors

    def piece_vectors(self, ids: Sequence[int]) -> np.ndarray:
        """The teacher's answer for each of these tokens of its own, read alone between its special tokens."""
        example = self.tokenizer("a", return_special_tokens_mask=True)
        ordinary = [place for place, special in enumerate(example["special_tokens_mask"]) if not special]
        before = example["input_ids"][: ordinary[0]]
        after = example["input_ids"][ordinary[-1] + 1 :]
        return self._cached(ids, lambda block: {"input_ids": [[*before, piece, *after] for piece in block]}, "pieces")

    @cached_property
    def _reads_first_state(self) -> bool:
        path = cached_file(self.name, "1_Pooling/config.json", _raise_exceptions_for_missing_entries=False)
        settings = json.loads(Path(path).read_bytes()) if path else {}
        return bool(settings.get("pooling_mode_cls_token")) or settings.get("pooling_mode") == "cls"

    def _answer(self, batch: BatchEncoding) -> Tensor:
        encoder = self.model.get_encoder() if self.config.is_encoder_decoder else self.model
        states = encoder(**batch).last_hidden_state.float()
        if self._reads_first_state:
            return states[:, 0]
        mask = batch["attention_mask"][..., None]
        return (states * mask).sum(1) / mask.sum(1)


def teacher_pieces(tokenizer: PreTrainedTokenizerBase) -> Mapping[str, int]:
    """A tokenizer's tokens, spelled as `OpenVocabulary` spells pieces, with their ids.

    Of tokens with the same spelling, the first is kept. Tokenizers mark the start of a word in many ways, but all of
    them decode it as a space. So each token is decoded after another word, the anchor.
    """
    ids = sorted(set(range(len(tokenizer))) - set(tokenizer.all_special_ids))
    anchor = tokenizer("a", add_special_tokens=False)["input_ids"]
    sequences = [[*anchor, number] for number in ids]
    anchor_text, *decoded = tokenizer.backend_tokenizer.decode_batch([anchor, *sequences])
    pieces: dict[str, int] = {}
    for number, with_anchor in zip(ids, decoded, strict=True):
        text = with_anchor[len(anchor_text) :]
        piece = fold(normalize(text.strip(), lower=True))
        if _PIECE.fullmatch(piece):
            continues = text[0] != " " and _LETTERS.fullmatch(piece)
            pieces.setdefault(CONTINUES + piece if continues else piece, number)
    for piece, number in list(pieces.items()):
        letters = piece.removeprefix(CONTINUES)
        if len(letters) == 1 or UNSPACED.match(letters):  # In a script without spaces, any piece may be a word.
            pieces.setdefault(letters, number)
    return pieces
