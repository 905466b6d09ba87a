"""The compiled splitter, against `text/`, on generated texts in many scripts."""

import sys
import unicodedata
from functools import cache

import numpy as np
import pytest
from generated_texts import FRAGMENTS, STYLES, generated_texts, in_every_setting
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
from hf_quasitree.text.vocabulary import OpenVocabulary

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
    assert_same_words(generated_texts(20_000), style)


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
    assert_same_words(list(map(in_every_setting, characters)), style)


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
