"""The compiled splitter, against `text/`, on generated texts in many scripts."""

import sys
import unicodedata
from functools import cache
from random import Random

import numpy as np
import pytest
from helpers import compiled
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hf_quasitree import QuasiTreeTokenizer
from hf_quasitree.engine.tagger import shape_of
from hf_quasitree.engine.words.batches import ids_of
from hf_quasitree.engine.words.pieces import Pieces
from hf_quasitree.engine.words.splitter import Splitter
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.text.chain_parser import ChainParser
from hf_quasitree.text.parser import TextError
from hf_quasitree.text.reader import TextReader
from hf_quasitree.text.segmenting import WordRules
from hf_quasitree.text.vocabulary import OpenVocabulary
from hf_quasitree.text.words import is_blank

ENGLISH = [
    *("not", "can", "gon", "wan", "na", "got", "ta", "nt", "NT", "Nt", "n't", "N’T", "is", "Is", "ca", "should"),
    *("a", "b", "I", "A", "U", "S", "D", "Ph", "www", "com", "jpeg", "Dr", "Mr", "Mrs", "No", "etc", "al", "and", "or"),
    *("5", "90", "0s", "s", "re", "LL", "d", "em", "til", "wonderfull", "wondreful", "wonderul", "y" * 250),
]
MARKS = [
    *"...,;:?!()-/\\*''’`´ʼ‘“—+#&@_",
    *("--", "++", "-LRB-", "-RSB-", "-LCB", "B-", "\\/", "\\*", "<p>", "</p>", "&amp;"),
]
LETTERS = [
    *("é", "e\u0301", "\u0301", "\u0316", "\u0323", "\u0301" * 29, *"İıſﬁßΣΑςёЁ½²٣™㈱¨ﷺ"),
    *("Привет", "κόσμε", "مرحبا", "שלום", "नमस्ते", "Việt", *"أیـ\u064e\u0651क\u094d\u093c\u093eᄀ\u1161\u11a8가을"),
]
UNSPACED = [
    *("天気", "教えて", "ください", "ต้องการ", "โทรศัพท์", *"猫天気のかアｱｰーﾞ゛\u3099。"),
    *"ก\u0e31\u0e49ำเ๑កឲយ\u17d2က\u1039\u103aါཀ\u0f90\u0f73",
]
SYMBOLS = [*"😍🏽❤©ℹ🇩🇪\u200b\u200c\u200d\u200d\ufe0f\u00ad\u2065\U000e0067\x00\x1c\x85\ud83d"]
SPACES = [*" " * 25, "\n", "\n\n", "\t", "\xa0"]
FRAGMENTS = [*ENGLISH, *MARKS, *LETTERS, *UNSPACED, *SYMBOLS, *SPACES]
STYLES = {
    "the base's": (True, WordRules(skip_markup=True, join_unspaced=True, fold_letters=True, english_ids=28_003)),
    "cased, with affixes": (False, WordRules(prefixes=("al", "i\u0307"), suffixes=("'s", "을", "ς", "nt"))),
}
LIMIT = 60


@cache
def readers(style):
    lower, rules = STYLES[style]
    ids = QuasiTreeTokenizer.from_pretrained(packaged_checkpoint("base")).get_vocab()
    ids |= {"and/or": len(ids), "a/b": len(ids) + 1}
    vocabulary = OpenVocabulary(ids, lower=lower, rules=rules)
    reference = TextReader(ChainParser(), vocabulary, 0, "dependency", False, (), shapes=True)
    return Splitter(vocabulary, LIMIT, truncate=False), Pieces.of(vocabulary), reference


@compiled
def shapes_of(codes, spans):
    shapes = np.empty(len(spans), np.int64)
    for word in range(len(spans)):
        shapes[word] = shape_of(codes, spans[word, 0], spans[word, 1])
    return shapes


def assert_same_words(texts, style):
    splitter, pieces, reference = readers(style)
    expected = reference.encode([texts], limit=LIMIT, offsets=True)
    words = splitter.split(texts)
    sizes = np.diff(words.bounds).tolist()
    assert [text for text, *both in zip(texts, sizes, expected.lengths, strict=True) if len(set(both)) > 1] == []
    found = np.column_stack([words.offsets(), shapes_of(words.codes, words.spans), *ids_of(pieces, words)])
    names = ("offset_mapping", "shape_ids", "input_ids", "piece_ids", "character_ids")
    differs = (found != np.column_stack([expected.fields[name] for name in names])).any(axis=1)
    assert [texts[number] for number in np.arange(len(texts)).repeat(sizes)[differs]] == []
    _, first, same_key = np.unique(words.spans[:, -1], return_index=True, return_inverse=True)
    np.testing.assert_array_equal(found[first[same_key], 3:], found[:, 3:])


@pytest.mark.parametrize("style", STYLES)
def test_words_places_shapes_and_pieces_are_the_tokenizers(style):
    """Each text is drawn from a few fragments, so that the rare meetings of those are tried."""
    random = Random(0)
    pools = (random.sample(FRAGMENTS, random.choice([3, 6, 12, 60])) for _ in range(20_000))
    texts = ["".join(random.choices(pool, k=random.randint(1, 12))) for pool in pools]
    assert_same_words([text for text in texts if not is_blank(text)], style)


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_every_character_is_read_as_the_tokenizer_reads_it(style):
    """Of the ideographs and the unassigned, every 97th."""
    characters = [
        character
        for character in map(chr, range(sys.maxunicode + 1))
        if ord(character) % 97 == 0
        or not (unicodedata.category(character) in ("Cn", "Co") or "UNIFIED" in unicodedata.name(character, ""))
    ]
    assert_same_words([f"{one} a{one}b 猫{one}{one}Σ {unicodedata.normalize('NFD', one)}" for one in characters], style)


@settings(max_examples=500)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3)).map("".join), min_size=1, max_size=3))
@example(["No. 5 and No.  5, No. x", "Dr. Who", "see Dr.", "Dr.\u200b \u200b", "Dr.\xa0 \u200b é", "J. K. I. etc. x"])
@example(["fine", "a " * LIMIT, "a " * LIMIT + "b", " "])
def test_the_same_texts_are_refused(texts):
    splitter, _, reference = readers("the base's")
    try:
        reference.encode([texts], limit=LIMIT)
    except TextError as error:
        with pytest.raises(TextError) as raised:
            splitter.split(texts)
        assert str(raised.value) == str(error)
    else:
        assert_same_words(texts, "the base's")


def test_words_of_one_spelling_share_a_key():
    splitter, _, _ = readers("the base's")
    keys = splitter.split(["café CAFÉ cafe\u0301 ｃａｆé ca\xadfé cafe"]).spans[:, -1].tolist()
    assert [key == keys[0] for key in keys] == [True] * 5 + [False]
