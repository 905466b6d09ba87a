"""Note which of the base's pieces each language needs most, for `hf-quasitree export --languages`.

    python train_scripts/packaged/piece_languages.py --data DATA

Run it after `make_base.py`, with the same DATA.
"""

from __future__ import annotations

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import base_texts
import numpy as np
import regex
from base_vocabulary import SCRIPTS
from world_text import parallel_text

from hf_quasitree.engine.words.batches import ChainReader
from hf_quasitree.export.js.languages import PIECES_BY_LANGUAGE, base_vocabulary
from hf_quasitree.text.parser import MAX_NODES
from hf_quasitree.text.vocabulary import CONTINUES, OpenVocabulary, symbol_name
from hf_quasitree.text.words import is_blank

PIECES_A_LANGUAGE = 36_000
_LISTED_WORDS = 300_000
_ENGLISH_WEIGHT = 0.05  # Mail in any language has English names and terms.
_SHARE_OF_ITS_OWN_SCRIPT = 0.005
_TEXTS_AT_ONCE = 5000


def texts_by_language(data: Path) -> dict[str, list[str]]:
    texts: dict[str, list[str]] = defaultdict(list)
    for language, pairs in parallel_text(data).items():
        texts[language] += [translation for _, translation in pairs]
    for (_, language), lines in base_texts.monolingual(data).items():
        texts[language] += lines
    texts["en"] = [text for own in base_texts.english(data).values() for text in own]
    return texts


def piece_shares(reader: ChainReader, texts: Sequence[str], weights: Sequence[float], size: int) -> np.ndarray:
    """`[size]`: each piece's share of its uses in the texts, each of which counts with its weight."""
    weighed = [(text, weight) for text, weight in zip(texts, weights, strict=True) if not is_blank(text)]
    uses = np.zeros(size)
    for start in range(0, len(weighed), _TEXTS_AT_ONCE):
        some_texts, some_weights = zip(*weighed[start : start + _TEXTS_AT_ONCE], strict=True)
        rows = reader.encode(some_texts)
        by_word = np.repeat(some_weights, rows.lengths)
        for pieces in (rows.fields["input_ids"], *rows.fields["piece_ids"].T):
            uses += np.bincount(pieces, by_word, minlength=size)
    uses[0] = 0  # Padding.
    return uses / (uses.sum() or 1)


def always_needed(vocabulary: OpenVocabulary) -> list[int]:
    """Digits, punctuation, ASCII letters, and the pieces of the names by which emoji are read."""
    needed = []
    for piece, number in vocabulary.ids.items():
        bare = piece.removeprefix(CONTINUES)
        if len(bare) == 1 and (bare.isascii() or not bare.isalpha()):
            needed.append(number)
    for symbol in filter(symbol_name, map(chr, range(sys.maxunicode + 1))):
        needed += vocabulary.pieces(symbol)
    return needed


def pieces_of_script(vocabulary: OpenVocabulary, script: str) -> list[int]:
    has_script = regex.compile(rf"\p{{{script}}}").search
    return [number for piece, number in vocabulary.ids.items() if has_script(piece)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    vocabulary, checksum = base_vocabulary()
    reader = ChainReader(vocabulary, MAX_NODES)
    size = max(vocabulary.ids.values()) + 1

    shares = {}
    for language, texts in texts_by_language(data).items():
        listed = dict(islice(base_texts.word_shares(language, "best").items(), _LISTED_WORDS))
        shares[language] = piece_shares(reader, texts, [1.0] * len(texts), size)
        shares[language] += piece_shares(reader, list(listed), list(listed.values()), size)

    needed = always_needed(vocabulary)
    by_script = [pieces_of_script(vocabulary, script) for script in SCRIPTS.split() if script != "Latin"]
    bits = {}
    for language, own in sorted(shares.items()):
        claims = own + _ENGLISH_WEIGHT * shares["en"]
        claims[needed] = np.inf
        for pieces in by_script:  # With a few of another script's pieces, the model would not know that it lacks it.
            if own[pieces].sum() < _SHARE_OF_ITS_OWN_SCRIPT * own.sum():
                claims[pieces] = 0
        is_kept = np.zeros(size, bool)
        is_kept[np.argsort(-claims, kind="stable")[:PIECES_A_LANGUAGE]] = True
        is_kept &= claims > 0
        bits[language] = np.packbits(is_kept)
        print(f"{language}: they cover {own[is_kept].sum() / own.sum():.2%} of its pieces' uses", flush=True)
    np.savez_compressed(PIECES_BY_LANGUAGE, allow_pickle=False, vocabulary_id=checksum, **bits)


if __name__ == "__main__":
    main()
