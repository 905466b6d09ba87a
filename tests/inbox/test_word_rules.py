"""How the packaged base finds words: scripts without spaces, letters typed in several ways, HTML, and affixes."""

from functools import cache
from itertools import chain

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_quasitree import QuasiTreeTokenizer, load
from hf_quasitree.engine.words.batches import ids_of
from hf_quasitree.engine.words.pieces import Pieces
from hf_quasitree.engine.words.splitter import Splitter
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.text.markup import without_markup
from hf_quasitree.text.parser import TextError
from hf_quasitree.text.special_tokens import UNKNOWN_ID
from hf_quasitree.text.vocabulary import MAX_CHARACTERS, spell
from hf_quasitree.text.words import split_sentences

PIECES = ["天", "天気", "天気予報", "予", "は", "明日", "วัน", "วันนี้", "and/or", "porto", "based", "-"]


def tokenizer_with(**rules):
    return QuasiTreeTokenizer(PIECES, tree="dependency", parser="chain", open_words=True, word_rules=rules)


@cache
def base_tokenizer():
    return QuasiTreeTokenizer.from_pretrained(packaged_checkpoint("base"))


def marked(tokenizer, text):
    return [text[start:end] for start, end in tokenizer(text, return_offsets_mapping=True)["offset_mapping"]]


def test_a_run_is_cut_into_the_longest_known_pieces_and_never_across_a_space():
    tokenizer = tokenizer_with(join_unspaced=True)
    assert marked(tokenizer, "明日の天気予は 天 気予報 วันนี้") == [
        "明日",
        "の",
        "天気",
        "予",
        "は",
        "天",
        "気",
        "予",
        "報",
        "วันนี้",
    ]
    assert marked(tokenizer_with(), "天気予報") == list("天気予報")


def test_the_limit_counts_pieces_so_no_text_is_cut_short_in_silence():
    tokenizer = tokenizer_with(join_unspaced=True)
    tokenizer.model_max_length = 5
    splitter = Splitter(tokenizer._vocabulary, 5, truncate=False)
    assert len(tokenizer("天気予報" * 5)["input_ids"]) == len(splitter.split(["天気予報" * 5]).spans) == 5
    for read in (tokenizer, splitter.split):
        with pytest.raises(TextError, match="more than the 5 words"):
            read(["天気予報" * 6])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("明日の天気を教えてください", "明日 の 天気 を 教え て ください"),
        ("我想取消我的订单", "我 想 取消 我 的 订单"),
        ("ฉันต้องการเปลี่ยนเบอร์โทรศัพท์", "ฉัน ต้องการ เปลี่ยน เบอร์ โทรศัพท์"),
        ("ｱﾗｰﾑを\u200b止めて", "ｱ ﾗｰ ﾑ を 止め て"),
    ],
)
def test_the_base_knows_the_pieces_of_unspaced_scripts_and_their_places(text, words):
    assert marked(base_tokenizer(), text) == words.split()
    assert UNKNOWN_ID not in base_tokenizer()(text)["input_ids"]


@pytest.mark.parametrize(
    ("one", "other"), [("أُرِيدُ إلغاءَ", "اريد الغاء"), ("ещё", "еще"), ("İPTAL", "iptal"), ("שָׁלוֹם", "שלום")]
)
def test_letters_that_writers_vary_at_will_are_read_alike(one, other):
    first, second = load("base").embed([one, other])
    np.testing.assert_array_equal(first, second)


def test_outside_english_only_a_swap_in_a_long_word_is_taken_for_a_typo():
    tokenizer = QuasiTreeTokenizer(["cancel", "kündigen", "kunde"], open_words=True, word_rules={"english_ids": 4})
    assert tokenizer._vocabulary.one_slip_away("cancle") == [3]
    assert tokenizer._vocabulary.one_slip_away("kündgen") == []
    assert tokenizer._vocabulary.one_slip_away("künddigen") == []
    assert tokenizer._vocabulary.one_slip_away("kudne") == []
    assert tokenizer._vocabulary.one_slip_away("kündgien") == [4]


def test_the_vocabulary_for_splitting_finds_the_same_words():
    pieces = ["weather", "and/or", "天気", "天気予報", "天", "ภาษา", "ф"]
    whole = QuasiTreeTokenizer(pieces, open_words=True, word_rules={"join_unspaced": True})._vocabulary
    small = whole.for_splitting()
    texts = ["weather and/or 天気予報と天気 a/b", "ภาษาไทย", "ффф", "ფილმი"]
    assert not small.knows("weather")
    for sentence in chain.from_iterable(map(split_sentences, texts)):
        assert small.segmenter.segment(sentence) == whole.segmenter.segment(sentence)
    assert [small.is_unreadable(text) for text in texts[2:]] == [False, True]


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ('<div dir="ltr">Where is<br>my <b>card</b>?</div>', ["Where", "is", "my", "card", "?"]),
        ("<html><head><style>p { color: red }</style></head><P>Hi<!-- <p>no</p> --></P>", ["Hi"]),
        ("<p>caf&eacute; &Eacute;mile&nbsp;f&#252;r</p>", ["caf&eacute;", "&Eacute;mile", "f&#252;r"]),
        ("<p>a < b, ask <ann@post.com></p>", ["a", "<", "b", ",", "ask", "<", "ann@post.com", ">"]),
        ("Is <div> a List<String>", ["Is", "<", "div", ">", "a", "List", "<", "String", ">"]),
        ("<p></p>", ["<", "p", ">", "<", "/", "p", ">"]),
    ],
)
def test_html_is_read_as_a_browser_shows_it_and_offsets_point_into_it(page, words):
    assert marked(tokenizer_with(skip_markup=True), page) == words


PARTS = ["<p>", "</p>", "<br>", "<style>", "</style>", "<!--", "-->", "<", ">", "&amp;", "&eacute;", "&no;", " ", ". "]
PARTS += ["天", "気", "予報", "วัน", "นี้", "Porto", "-based", "and", "/", "or", "을", "\u200b", "أَ", "İ"]


@given(st.lists(st.sampled_from(PARTS), max_size=16).map("".join))
def test_markup_leaves_every_character_in_its_place(text):
    visible = without_markup(text)
    assert len(visible) == len(text)
    assert all(new in (old, " ") for old, new in zip(text, visible, strict=True)) or "&" in text


@pytest.mark.parametrize("affixes", [{}, {"suffixes": ["-based", "을"], "prefixes": ["and"]}])
def test_the_engine_finds_the_same_words_under_every_rule(affixes):
    tokenizer = tokenizer_with(skip_markup=True, join_unspaced=True, fold_letters=True, **affixes)
    splitter = Splitter(tokenizer._vocabulary, 100, truncate=False)
    pieces = Pieces.of(tokenizer._vocabulary)

    @given(
        st.lists(st.lists(st.sampled_from(PARTS), max_size=16).map("".join).map("so {}".format), min_size=1, max_size=3)
    )
    def check(texts):
        words = splitter.split(texts)
        expected = tokenizer(texts, return_offsets_mapping=True)
        ids, characters = ids_of(pieces, words)
        assert words.offsets().tolist() == list(map(list, chain.from_iterable(expected["offset_mapping"])))
        assert ids[:, 0].tolist() == list(chain.from_iterable(expected["input_ids"]))
        spellings = [word for text in texts for word in tokenizer.tokenize(text)]
        assert list(map(spell, characters)) == [word[: MAX_CHARACTERS - 1] for word in spellings]

    check()
