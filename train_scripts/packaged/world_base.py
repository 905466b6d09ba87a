"""The base's second stage: it reads a translation, and learns what the first stage makes of the English original."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path
from random import Random

import base_texts
import numpy as np
import torch
import torch.nn.functional as F
from base_texts import Pair
from base_vocabulary import is_in_our_scripts, most_used, piece_shares, starting_rows, unspaced_words
from english_base import EnglishLoss, as_mail
from quick_teachers import QuickEncoder
from quick_training import Encoder, RowAdagrad, network_optimizer, train
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from torch import Tensor

from hf_quasitree import QuasiTreeModel, QuasiTreeTokenizer
from hf_quasitree.augmentation.mail import MailWriter, phrases_by_language
from hf_quasitree.distillation.bases import WORD_RULES, chain_tokenizer
from hf_quasitree.distillation.pieces import in_order
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS
from hf_quasitree.text.words import fold
from hf_quasitree.text.words import normalize as plain_spelling

PIECES = 172_000
HELD_OUT_NEWS = 300
"""The last lines of NTREX are left for `benchmarks.inbox.languages` to measure each language on."""
_MOST_PAIRS = {"chromium": 5000, "wiktionary": 14_000, "tatoeba_anki": 20_000}  # Of a source, in one language.
_UNKNOWN_TO_THE_TEACHER = ("bn", "sw", "ta", "te", "tl")
_UNLIKE_ENGLISH = ("ar", "hi", "id", "ja", "ko", "ru", "th", "zh")  # These get more of the teacher's time.
_LISTED_WORDS = 2000
_SENTENCES_ALONE = 1000
_USES_TO_BE_ENGLISH = 20
_SHARE_TO_BE_FOREIGN = 3e-5
_ENGLISH_LESSONS = 100_000
_TEXTS_FOR_THE_MAP = 8000
_BATCH = 256
_ENGLISH_EVERY = 3  # Steps.
_NOISY_SHARE = 0.4
_SCALE = 20.0
_CONTRAST_WEIGHT = 0.1
_FEATURES_WEIGHT = 0.3
_GUESS_WEIGHT = 0.5


@dataclass
class World:
    """The text in other languages, and the pieces that suit it."""

    pairs: dict[str, list[Pair]]
    alone: dict[str, list[str]]
    """Words and sentences that have no translation. The multilingual teacher says what they mean."""
    shares: dict[str, dict[str, float]]
    """For each language, each piece's share of it."""
    pieces: list[str]
    """Those that the English stage lacks, the most used first."""

    @classmethod
    def read(cls, data: Path, english_pieces: Sequence[str], teacher: QuickEncoder) -> World:
        random = Random(0)
        pairs = parallel_text(data)
        sentences: dict[str, list[str]] = defaultdict(list)
        for (_, language), lines in base_texts.monolingual(data).items():
            sentences[language] += lines
        texts = {language: [text for _, text in own] + sentences[language] for language, own in pairs.items()}

        entries = [text for language in ("ja", "th", "zh") for _, text in pairs[language] if len(text) <= 8]
        candidates = [*english_pieces, *teacher.pieces, *map(_spelling, unspaced_words(entries))]
        candidates = list(filter(is_in_our_scripts, dict.fromkeys(candidates)))
        shares = piece_shares(candidates, texts)
        weights = {language: len(own) ** 0.5 for language, own in texts.items()}
        room = PIECES - len(SPECIAL_TOKENS) - len(english_pieces)
        pieces = most_used(candidates[len(english_pieces) :], shares, weights, room)

        known = {*english_pieces, *pieces}
        alone = {language: _to_ask(language, sentences[language], known, random) for language in pairs}
        return cls(pairs, alone, shares, pieces)


def parallel_text(data: Path) -> dict[str, list[Pair]]:
    """Each language's translations of sentences and of words."""
    random = Random(0)
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for folder in ("parallel", "dictionaries"):
        for (source, language), own in base_texts.translations(data / "world" / folder).items():
            own = own[:-HELD_OUT_NEWS] if source == "ntrex" else own
            pairs[language] += random.sample(own, min(len(own), _MOST_PAIRS.get(source, len(own))))
    return dict(pairs)


def _spelling(word: str) -> str:
    return fold(plain_spelling(word, lower=True))


def _to_ask(language: str, sentences: Sequence[str], known: set[str], random: Random) -> list[str]:
    """For the multilingual teacher: the common words that are no piece, and some short sentences."""
    if language in _UNKNOWN_TO_THE_TEACHER:
        return []
    words = (word for word in base_texts.word_shares(language) if _spelling(word) not in known)
    short = [text for text in sentences if len(text) <= 70]
    wanted = _SENTENCES_ALONE * (4 if language in _UNLIKE_ENGLISH else 1)
    return [*islice(words, _LISTED_WORDS), *random.sample(short, min(len(short), wanted))]


def pieces_to_ask(
    english: QuasiTreeTokenizer, uses: Counter[int], world: World, teacher: QuickEncoder
) -> tuple[list[str], list[str], dict[str, float]]:
    """The words whose rows English has taught, the pieces whose rows start anew, and each piece's largest share.

    A piece of the English stage starts anew if English hardly `uses` it and another language does.
    """
    largest: dict[str, float] = defaultdict(float)
    for shares in world.shares.values():
        for piece, share in shares.items():
            largest[piece] = max(largest[piece], share)
    ids = english._vocabulary.ids
    shared = [piece for piece in in_order(english._vocabulary) if piece in teacher.pieces]
    taught = [piece for piece in shared if uses[ids[piece]] >= _USES_TO_BE_ENGLISH and piece.isalpha()]
    rare = [piece for piece in shared if uses[ids[piece]] < _USES_TO_BE_ENGLISH]
    return taught, [piece for piece in rare if largest[piece] > _SHARE_TO_BE_FOREIGN] + world.pieces, largest


@torch.no_grad()
def with_all_pieces(
    model: QuasiTreeModel, english: QuasiTreeTokenizer, uses: Counter[int], world: World, teacher: QuickEncoder
) -> tuple[QuasiTreeModel, QuasiTreeTokenizer]:
    """The English stage with a row for every piece."""
    rules = replace(WORD_RULES, english_ids=len(english))
    tokenizer = chain_tokenizer([*in_order(english._vocabulary), *world.pieces], "en", rules)
    ids = tokenizer._vocabulary.ids
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.config.vocabulary_id = tokenizer._vocabulary_id
    table = model.get_input_embeddings().weight
    taught, foreign, shares = pieces_to_ask(english, uses, world, teacher)
    table[[ids[piece] for piece in foreign]] = starting_rows(
        teacher.vectors_of_pieces(foreign),
        teacher.vectors_of_pieces(taught),
        table[[ids[word] for word in taught]],
        np.array([shares[piece] for piece in foreign]),
    )
    return model, tokenizer


@dataclass
class Lessons:
    """One language's texts, each with the number of its row of targets."""

    texts: list[str]
    targets: np.ndarray


class WorldLoss:
    """Each call gives the loss of a batch in one language. A language with four times the text comes twice as often."""

    def __init__(self, encoder: Encoder, languages: Mapping[str, Lessons], targets: Tensor, first_guess: int) -> None:
        self.encoder = encoder
        self.languages = languages
        self.targets = targets
        self.first_guess = first_guess
        self.random = Random(0)
        self.weights = [len(own.texts) ** 0.5 for own in languages.values()]
        self.batches = {language: batches(len(own.texts)) for language, own in languages.items()}
        self.mail = {language: MailWriter(language, own.texts[::5]) for language, own in languages.items()}
        self.width = encoder.model.config.sentence_size
        self.variance = targets[:first_guess:10, self.width :].float().var(0).mean()

    def __call__(self) -> Tensor:
        (language,) = self.random.choices(list(self.languages), self.weights)
        lessons = self.languages[language]
        rows = next(self.batches[language])
        noisy_share = _NOISY_SHARE if language in phrases_by_language() else _NOISY_SHARE / 2
        texts = [lessons.texts[row] for row in rows]
        texts = [
            as_mail(text, self.mail[language], self.random) if self.random.random() < noisy_share else text
            for text in texts
        ]
        numbers = torch.from_numpy(lessons.targets[rows])
        found = self.encoder(texts)
        wanted = self.targets[numbers].float()

        cosines = self.encoder.model.embed(found) @ F.normalize(wanted[:, : self.width]).T
        contrast = F.cross_entropy(_SCALE * cosines, torch.arange(len(rows)), reduction="none")
        features = (found - wanted)[:, self.width :].square().mean(1) / self.variance
        losses = 1 - cosines.diagonal() + _CONTRAST_WEIGHT * contrast + _FEATURES_WEIGHT * features
        return (losses * torch.where(numbers < self.first_guess, 1.0, _GUESS_WEIGHT)).mean()


def batches(size: int, batch_size: int = _BATCH) -> Iterator[np.ndarray]:
    for epoch in count():
        yield from np.array_split(np.random.default_rng(epoch).permutation(size), size // batch_size)


def lessons_and_targets(
    english: Encoder, world: World, teacher: QuickEncoder
) -> tuple[dict[str, Lessons], Tensor, int]:
    """The targets are the English stage's features for the originals, and from a certain row on a guess at them.

    That guess, for a text with no translation, is a linear function of the multilingual teacher's vector.
    """
    originals = list(dict.fromkeys(original for pairs in world.pairs.values() for original, _ in pairs))
    row_of = {text: row for row, text in enumerate(originals)}
    targets = [english.in_bulk(originals)]
    some = Random(0).sample(range(len(originals)), _TEXTS_FOR_THE_MAP)
    asked = normalize(teacher.answers([originals[row] for row in some]).astype(np.float32))
    guess = Ridge(alpha=1.0).fit(asked, targets[0][some].float().numpy())

    in_english = Random(0).sample(range(len(originals)), _ENGLISH_LESSONS)
    languages = {"en": Lessons([originals[row] for row in in_english], np.array(in_english))}
    for language, pairs in world.pairs.items():
        alone = world.alone[language]
        first = sum(map(len, targets))
        if alone:
            targets.append(torch.from_numpy(guess.predict(normalize(teacher.answers(alone).astype(np.float32)))).half())
        numbers = [*(row_of[original] for original, _ in pairs), *range(first, first + len(alone))]
        languages[language] = Lessons([*(text for _, text in pairs), *alone], np.array(numbers))
    return languages, torch.cat(targets), len(originals)


def learn_world(
    encoder: Encoder,
    world_loss: WorldLoss,
    english_loss: EnglishLoss,
    uses: Counter[int],
    steps: int,
) -> None:
    """English goes on beside the other languages. The more that English `uses` a row, the less it moves."""
    model = encoder.model
    words = model.inputs.words
    earlier_steps = torch.full((words.table.num_embeddings,), 3.0)
    earlier_steps[list(uses)] += 0.5 * torch.tensor(list(uses.values()))
    optimizers = [
        network_optimizer(model, rate=1e-3, muon_rate=0.003),
        RowAdagrad(words.table, 0.1, earlier_steps),
        RowAdagrad(words.ngrams, 0.1, earlier_steps=300),
    ]
    train(model, optimizers, lambda step: world_loss() if step % _ENGLISH_EVERY else english_loss(), steps)
