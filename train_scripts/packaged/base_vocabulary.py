"""The pieces of 46 languages: which of the multilingual teacher's to keep, and the rows that they start with."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from random import Random

import numpy as np
import regex
import torch
from base_texts import word_shares
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from torch import Tensor

from hf_quasitree.distillation.pieces import count_uses
from hf_quasitree.engine.splitting import Splitter
from hf_quasitree.text.segmenting import WordRules
from hf_quasitree.text.vocabulary import CONTINUES, OpenVocabulary
from hf_quasitree.text.words import UNSPACED

_SCRIPTS = (
    "Latin Cyrillic Greek Arabic Hebrew Devanagari Bengali Gujarati Tamil Telugu Thai Han Hiragana Katakana Hangul"
)
_IN_OUR_SCRIPTS = regex.compile(
    "[{}]+".format("".join(rf"\p{{{name}}}" for name in [*_SCRIPTS.split(), "Common", "Inherited"]))
)
_SAMPLED_TEXTS = 15_000
_LISTED_WORDS = 25_000
_UNSPACED_WORDS = 12_000
_FREQUENT = 1e-3
_NEIGHBOURS_SHARE = 0.5


def is_in_our_scripts(piece: str) -> bool:
    """A script that no text teaches is better unknown, since a model then says that it cannot read it."""
    return bool(_IN_OUR_SCRIPTS.fullmatch(piece))


def unspaced_words(entries: Sequence[str]) -> list[str]:
    """Common words of Chinese and Japanese, and those among a dictionary's `entries` that are in such a script."""
    listed = [word for language in ("ja", "zh") for word in islice(word_shares(language), _UNSPACED_WORDS)]
    return [word for word in dict.fromkeys([*listed, *entries]) if len(word) > 1 and all(map(UNSPACED.match, word))]


def piece_shares(candidates: Sequence[str], texts: Mapping[str, Sequence[str]]) -> dict[str, dict[str, float]]:
    """For each language, the share of its text that each candidate makes up, by its `texts` and by wordfreq."""
    rules = WordRules(join_unspaced=True, fold_letters=True, english_ids=0)
    vocabulary = OpenVocabulary({piece: number for number, piece in enumerate(candidates, 3)}, lower=True, rules=rules)
    splitter = Splitter(vocabulary, 1000, truncate=True)

    def words_of(text: str) -> list[str]:
        content, spans, _ = splitter.split([text])
        return [content[start:end].decode() for start, end, _ in spans.tolist()]

    shares = {}
    for language, own in texts.items():
        sample = Random(0).sample(own, min(len(own), _SAMPLED_TEXTS))
        words = Counter(
            word for start in range(0, len(sample), 10) for word in words_of(" ".join(sample[start : start + 10]))
        )
        size = words.total()
        for word, share in islice(word_shares(language).items(), _LISTED_WORDS):
            words[vocabulary.spelling(word)] += round(share * size + 0.5)
        uses = count_uses(vocabulary, words)
        total = uses.total()
        shares[language] = {candidates[number - 3]: count / total for number, count in uses.items() if number >= 3}
    return shares


def most_used(
    candidates: Sequence[str], shares: Mapping[str, Mapping[str, float]], weights: Mapping[str, float], count: int
) -> list[str]:
    """Every single character, so that any word can be spelled, and then the pieces that the languages use most."""
    scores: Counter[str] = Counter()
    for language, own in shares.items():
        scores.update({piece: weights[language] * share for piece, share in own.items()})  # type: ignore[misc]

    def is_needed(piece: str) -> bool:
        letters = piece.removeprefix(CONTINUES)
        return len(letters) == 1 and (piece == letters or not regex.match(r"\p{Han}", letters))

    kept = sorted(candidates, key=lambda piece: (not is_needed(piece), -scores[piece]))[:count]
    return sorted(kept, key=lambda piece: -scores[piece])


def starting_rows(vectors: np.ndarray, english_vectors: np.ndarray, english_rows: Tensor, shares: np.ndarray) -> Tensor:
    """A row for each piece, from the multilingual teacher's `vectors`, which are alike for a word and its translation.

    It is half a regression from that teacher's vectors for English words to their rows, and half the rows of the
    nearest such words. A frequent piece starts short (Arora, Liang and Ma 2017).
    """
    centre = english_vectors.astype(np.float32).mean(0)
    english = normalize(english_vectors.astype(np.float32) - centre)
    foreign = normalize(vectors.astype(np.float32) - centre)
    regressed = torch.from_numpy(Ridge(alpha=1.0).fit(english, english_rows.numpy()).predict(foreign))
    of_neighbours = []
    for block in torch.from_numpy(foreign).split(4096):
        cosines, nearest = (block @ torch.from_numpy(english).T).topk(8)
        of_neighbours.append(((30 * cosines).softmax(1)[..., None] * english_rows[nearest]).sum(1))
    rows = regressed.lerp(torch.cat(of_neighbours), _NEIGHBOURS_SHARE)
    return rows * torch.from_numpy(_FREQUENT / (_FREQUENT + shares))[:, None].sqrt().float()
