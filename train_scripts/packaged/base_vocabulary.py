"""The pieces of 46 languages. Most are stems, so that one row serves all forms of a word and means what they mean."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import islice
from os.path import commonprefix
from random import Random

import regex
import Stemmer
from base_texts import word_shares

from hf_quasitree.engine.words.splitter import Splitter
from hf_quasitree.text.segmenting import WordRules
from hf_quasitree.text.special_tokens import SPECIAL_TOKENS
from hf_quasitree.text.vocabulary import CONTINUES, LONGEST_PIECE, OpenVocabulary
from hf_quasitree.text.words import UNSPACED, fold, normalize

Shares = dict[str, float]
"""Each word's share of a language, the commonest first."""

SCRIPTS = (
    "Latin Cyrillic Greek Arabic Hebrew Devanagari Bengali Gujarati Tamil Telugu Thai Han Hiragana Katakana Hangul"
)
_IN_OUR_SCRIPTS = regex.compile(
    "[{}]+".format("".join(rf"\p{{{name}}}" for name in [*SCRIPTS.split(), "Common", "Inherited"]))
)
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_STEMMER_OF_A_RELATIVE = {"bg": "ru", "uk": "ru", "hr": "sr", "sl": "sr", "sk": "cs", "lv": "lt", "mr": "hi"}
_STEMMER_OF_A_RELATIVE |= {"ms": "id", "nb": "no"}
_WITHOUT_STEMMER = ("bn", "gu", "he", "ja", "ko", "sw", "te", "th", "tl", "ur", "vi", "zh")
_SAMPLED_TEXTS = 20_000
_LISTED_WORDS = 40_000
_LIST_WEIGHT = 0.6
_SHORTEST_STEM = 4
_SHORTEST_COGNATE = 6
_FORM_WEIGHT = 0.05
"""A word's form gets a piece beside its stem's if it is twenty times as common as the rarest stem."""
_TAILS_SHARE = 0.1


def is_in_our_scripts(piece: str) -> bool:
    """A script that no text teaches is better unknown, since a model then says that it cannot read it."""
    return bool(_IN_OUR_SCRIPTS.fullmatch(piece))


def spelling(word: str) -> str:
    return fold(normalize(word, lower=True))


def count_shares(language: str, texts: Sequence[str], lexicon: Iterable[str]) -> Shares:
    """By wordfreq and by the `texts`. A script without spaces is cut into words of wordfreq and of the `lexicon`."""
    listed: Shares = defaultdict(float)
    for word, share in islice(word_shares(language).items(), _LISTED_WORDS):
        listed[spelling(word)] += share
    vocabulary = vocabulary_of(filter(UNSPACED.match, [*listed, *lexicon]))
    splitter = Splitter(vocabulary, 1000, truncate=True)
    sample = Random(0).sample(texts, min(len(texts), _SAMPLED_TEXTS))
    counts: Counter[str] = Counter()
    for start in range(0, len(sample), 10):
        words = splitter.split([" ".join(sample[start : start + 10])])
        typed = ("".join(map(chr, words.codes[first:end])) for first, end, _ in words.spans.tolist())
        counts.update(map(vocabulary.spelling, typed))

    list_weight = _LIST_WEIGHT if listed else 0
    total = counts.total()
    shares = defaultdict(float, {word: list_weight * share for word, share in listed.items()})
    for word, count in counts.items():
        shares[spelling(word)] += (1 - list_weight) * count / total
    return {word: shares[word] for word in _best_first(shares) if may_be_a_piece(word)}


def choose_world_pieces(
    english: Sequence[str],
    letters: Sequence[str],
    shares: Mapping[str, Shares],
    weights: Mapping[str, float],
    room: int,
) -> list[str]:
    """The `letters`, so that any word can be spelled, then what words start with, and then what they end in."""
    stems = {language: _stems(language, own, set(english)) for language, own in shares.items()}
    in_english = vocabulary_of(english)
    heads: Shares = defaultdict(float)
    for language, own in shares.items():
        for word, share in own.items():
            heads[stems[language][word]] += weights[language] * share
            if word != stems[language][word]:
                is_taken_for_a_typo = bool(in_english.one_slip_away(word))
                heads[word] += weights[language] * share * (1 if is_taken_for_a_typo else _FORM_WEIGHT)
    pieces = _first_distinct([*english, *letters, *_best_first(heads)], len(english) + round(room * (1 - _TAILS_SHARE)))

    known = set(pieces)
    tails: Shares = defaultdict(float)
    for language, own in shares.items():
        for word, share in own.items():
            if tail := _tail(word, known, stems[language]):
                tails[CONTINUES + tail] += weights[language] * share
    return _first_distinct([*pieces, *_best_first(tails)], len(english) + room)[len(english) :]


def single_letters(pieces: Iterable[str]) -> list[str]:
    """Those of a teacher's pieces that are one character. In a script without spaces, each starts a word."""
    singles = (piece for piece in pieces if len(piece.removeprefix(CONTINUES)) == 1 and is_in_our_scripts(piece))
    return [piece for piece in singles if not (piece.startswith(CONTINUES) and regex.search(r"\p{Han}", piece))]


def _stems(language: str, words: Iterable[str], english: Collection[str]) -> dict[str, str]:
    """For each word, the beginning that it shares with its other forms. A short one must not be an English piece."""
    stem_of = _stemmer(language)
    forms = defaultdict(list)
    for word in words:
        stem = stem_of(word)
        length = max(max(word.find(stem), 0) + len(stem), _SHORTEST_STEM)  # Some stemmers take prefixes off too.
        while length < _SHORTEST_COGNATE and word[:length] in english:
            length += 1
        forms[word[:length]].append(word)
    stems: dict[str, str] = {}
    for own in forms.values():
        stems |= dict.fromkeys(own, commonprefix(own))  # noqa: RUF071
    return stems


def _stemmer(language: str) -> Callable[[str], str]:
    if language in _WITHOUT_STEMMER:
        return str
    return Stemmer.Stemmer(_STEMMER_OF_A_RELATIVE.get(language, language)).stemWord


def _tail(word: str, pieces: Collection[str], stems: Mapping[str, str]) -> str:
    """What follows the word's first piece. In a compound, that is the stem of its second part."""
    if UNSPACED.match(word):
        return ""
    rest = next((word[end:] for end in range(len(word), 0, -1) if word[:end] in pieces), "")
    return stems.get(rest, rest) if len(rest) > _SHORTEST_STEM else rest


def may_be_a_piece(word: str) -> bool:
    return len(word) <= LONGEST_PIECE - len(CONTINUES) and bool(_WORD.fullmatch(word)) and is_in_our_scripts(word)


def vocabulary_of(pieces: Iterable[str], english_ids: int | None = None) -> OpenVocabulary:
    ids = {piece: number for number, piece in enumerate(dict.fromkeys(pieces), len(SPECIAL_TOKENS))}
    rules = WordRules(join_unspaced=True, fold_letters=True, english_ids=english_ids)
    return OpenVocabulary(ids, lower=True, rules=rules)


def _best_first(scores: Shares) -> list[str]:
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _first_distinct(pieces: Iterable[str], count: int) -> list[str]:
    return list(dict.fromkeys(pieces))[:count]
