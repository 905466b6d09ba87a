"""Training texts as people send them: with typos, and dressed as mail."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from random import Random
from typing import Any

import datasets
import numpy as np
import regex
from torch.utils.data import Dataset

from ..data.rare_words import texts_to_learn
from ..encoder_names import CHAIN
from ..engine.words.batches import ChainReader
from ..loop.batches import to_array
from ..models.tokenization_quasitree import QuasiTreeTokenizer
from .mail import MailWriter

_TYPO_RATE = 0.1
_GREETING_RATE = 0.35
_CLUTTER_RATE = 0.2
_FORWARD_RATE = 0.03
_MANY_CHARACTERS = 200_000
_LONG_WORD = regex.compile(
    r"[\p{Latin}\p{Cyrillic}\p{Greek}\p{Arabic}\p{Hebrew}]{4,}"
)  # Scripts that are typed by the letter.


def mistype(word: str, random: Random) -> str:
    """Drop, double, swap or replace a letter. `word` has at least three."""
    at = random.randrange(1, len(word) - 1)
    before, letter, following, after = word[:at], word[at], word[at + 1], word[at + 2 :]
    middles = (following, letter + letter + following, following + letter, random.choice(word[1:]) + following)
    return before + random.choice(middles) + after


def with_typos(text: str, random: Random) -> str:
    return _LONG_WORD.sub(lambda word: mistype(word[0], random) if random.random() < _TYPO_RATE else word[0], text)


class NoisyRows(Dataset[dict[str, Any]]):
    """Rows that are encoded anew for every batch, with other noise each time.

    The noise follows from the batch's row numbers, so a resumed run repeats it.

    Args:
        texts: Each row's one or two texts.
        columns: Its other values, such as `labels`.
        tokenizer: One whose parser is cheap.
        mail: None for typos alone.
        chains: The engine's compiled reader, to use in the tokenizer's place.
    """

    def __init__(
        self,
        texts: Sequence[Sequence[str]],
        columns: Mapping[str, np.ndarray],
        tokenizer: QuasiTreeTokenizer,
        mail: MailWriter | None,
        chains: ChainReader | None = None,
    ) -> None:
        self.texts = texts
        self.columns = columns
        self.tokenizer = tokenizer
        self.mail = mail
        self.chains = chains

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, number: int) -> dict[str, Any]:
        return self.__getitems__([number])[0]

    def __getitems__(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        random = Random(str(numbers))
        sides = zip(*([self._noisy(text, random) for text in self.texts[number]] for number in numbers), strict=True)
        if self.chains:
            rows = self.chains.encode(*sides)
        else:
            rows = self.tokenizer._reader().encode(list(sides), limit=self.tokenizer.model_max_length, truncate=True)
        return [
            {name: field[start : start + length] for name, field in rows.fields.items()}
            | {name: column[number] for name, column in self.columns.items()}
            for number, start, length in zip(numbers, rows.starts.tolist(), rows.lengths.tolist(), strict=True)
        ]

    def _noisy(self, text: str, random: Random) -> str:
        text = with_typos(text, random)
        if self.mail and random.random() < _GREETING_RATE:
            text = self.mail.greeted(text, random)
        if self.mail and random.random() < _CLUTTER_RATE:
            return self.mail.cluttered(text, random)
        if self.mail and random.random() < _FORWARD_RATE:
            return self.mail.forwarded(text, random)
        return text


def with_noise(split: datasets.Dataset, tokenizer: QuasiTreeTokenizer, config: Any) -> NoisyRows:
    """A training split, of which only the texts and labels are kept."""
    if "node_labels" in split.column_names:
        raise ValueError("--text_noise would change the phrases that this data labels. Pass --text_noise false.")
    texts = texts_to_learn(split)
    labels = to_array(split.with_format("arrow")["labels"][:])
    words = list(filter(str.isalpha, tokenizer._vocabulary.main_ids))
    mail = None if tokenizer.pairs else MailWriter(tokenizer.language, [text for (text,) in texts], sorted(words))
    chains = None
    is_worth_compiling = sum(len(row[0]) for row in texts) > _MANY_CHARACTERS
    if config.encoder == CHAIN and is_worth_compiling and not tokenizer.pairs:
        chains = ChainReader(tokenizer._vocabulary, tokenizer.model_max_length)
    columns = {"labels": labels.astype(np.float32 if labels.dtype.kind == "f" else np.int64)}
    return NoisyRows(texts, columns, tokenizer, mail, chains)
