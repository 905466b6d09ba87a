import json
import pickle
import unicodedata
from functools import cache

import pytest
import regex
import torch
from helpers import DATA, TEXTS, WORDS, needs_data
from hypothesis import given
from hypothesis import strategies as st
from transformers import DataCollatorWithPadding

from hf_quasitree import QuasiTreeProcessor, QuasiTreeTokenizer, Tree, read_trees
from hf_quasitree.layouts.forest import steps_to_parents
from hf_quasitree.text.words import is_blank, normalize, split_sentences, split_words

tokenizer = QuasiTreeTokenizer(WORDS)
pair_tokenizer = QuasiTreeTokenizer(WORDS, tree=None, pairs=True)
shared_tokenizer = cache(QuasiTreeTokenizer)


def test_the_batch_format():
    batch = tokenizer(["Not bad. Zzz", "good"], padding=True)
    assert dict(batch) == {
        "input_ids": [[3, 4, 2, 15, 2, 1], [10, 0, 0, 0, 0, 0]],
        "attention_mask": [[1] * 6, [1, 0, 0, 0, 0, 0]],
        "parents": [[3, 3, 5, 5, 0, 0], [0] * 6],
        "word_positions": [[1, 2, 0, 3, 0, 4], [1, 0, 0, 0, 0, 0]],
        "vocabulary_id": [[1139302647] * 6, [1139302647, 0, 0, 0, 0, 0]],  # Checkpoints hold it: it must not change.
    }


def test_a_pair_is_one_row_and_matches_strings_not_ids():
    row = pair_tokenizer("Zzz good qqq", "GOOD zzz yyy")
    assert row["input_ids"] == [1, 10, 1, 10, 1, 1]
    assert row["exact_match"] == [1, 1, 0, 1, 1, 0]
    assert row["token_type_ids"] == [0, 0, 0, 1, 1, 1]
    assert row["word_positions"] == [1, 2, 3, 1, 2, 3]


@pytest.mark.parametrize(
    ("typed", "treebank"),
    [
        ('I don\'t say "so" (often).', "I do n't say `` so '' -LRB- often -RRB- ."),
        ("It’s a writer/director — “wow”…", "It 's a writer\\/director -- `` wow '' ..."),
        ("Can't Mr. Li pay $5,000? I cannot.", "Ca n't Mr. Li pay $ 5,000 ? I can not ."),
        ("The kids' [well-made] C++ ***", "The kids ' -LSB- well-made -RSB- C++ \\*\\*\\*"),
    ],
)
def test_typed_and_treebank_spellings_agree(typed, treebank):
    knows_all = QuasiTreeTokenizer(treebank.split(), tree="dependency")
    ids = knows_all(Tree.from_heads(treebank.split(), [0] * len(treebank.split())))["input_ids"]
    assert knows_all.unk_token_id not in ids
    for text in (typed, treebank):
        assert knows_all.convert_tokens_to_ids(knows_all.tokenize(text)) == ids


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ('Dr. Li said "Go!" She went. ok', 'Dr. Li said " Go ! " | She went . | ok'),
        ('"Why?" he asked\n\nA title', '" Why ? " he asked | A title'),
        ("你好吗？我很好", "你 好 吗 ？ | 我 很 好"),
        ("ดีมาก नमस्ते 👍🏽👍", "ดี ม า ก नमस्ते 👍🏽 👍"),
    ],
)
def test_splitting(text, sentences):
    assert " | ".join(" ".join(words) for words, _ in split_sentences(text)) == sentences


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        *((f"It isn{mark}t good.", "It isn't good.") for mark in ("´", "`", "ʼ", "′", "＇", "‘", "")),
        ("I DONT like it, and cant.", "I DON'T like it, and can't."),
        ("A ter\xadri\xadble\u200b film\u2060.", "A terrible film."),
        ("\ufeffA good\ufe0f\u200d film \u200e", "A good film"),
        ("It was good.Loved it.Mr.Li did not.it is bad", "It was good. Loved it. Mr. Li did not. it is bad"),
        ("My card/pin", "My card / pin"),
    ],
)
def test_words_as_people_type_them(typed, clean):
    spelled = QuasiTreeTokenizer(WORDS, open_words=True)  # Which tells unknown words apart.
    assert spelled(typed) == spelled(clean)


@pytest.mark.parametrize(
    "word", ["amazon.com", "www.example.org", "1/2", "24/7", "3.5", "w/o", "👩\u200d🚀", "می\u200cروم"]
)
def test_what_is_one_word_stays_one(word):
    assert [sentence.words for sentence in split_sentences(f"See {word} now")] == [["See", word, "now"]]


SNIPPETS = [
    *"ab.?!,\"'’`)/ \n5é好。",
    " ",
    " ",
    "Dr.",
    "No.",
    "etc.",
    "A.",
    "U.S.",
    "n't",
    "cannot",
    "So",
    "👍🏽",
    "\u200d",
    "\ufe0f",
]


@given(st.lists(st.lists(st.sampled_from(SNIPPETS)).map(lambda parts: "a" + "".join(parts))), st.integers(1, 9))
def test_chains_are_encoded_as_their_trees_are(texts, limit):
    chains = shared_tokenizer(tuple(WORDS), parser="chain", tree="dependency", open_words=True)
    options = {"truncation": True, "max_length": limit}
    assert chains(texts, **options) == chains(chains.parse(texts), **options)


def test_offsets_count_invisible_characters():
    assert tokenizer("\u200bgo\xadod film", return_offsets_mapping=True)["offset_mapping"] == [[1, 6], [7, 11], [1, 11]]


@needs_data
def test_splitting_keeps_nearly_all_of_ssts_own_words():
    sentences = [tree.words for tree in read_trees(DATA / "sst" / "dev.txt")]
    same = [[word for found, _ in split_sentences(" ".join(words)) for word in found] == words for words in sentences]
    assert sum(same) > 0.99 * len(same)


@pytest.mark.parametrize("parser", ["balanced", "builtin"])
@pytest.mark.parametrize("tree", ["constituency", "dependency"])
@given(text=st.text(max_size=40) | st.text("ab.?!\"'() \n\ud800"))
def test_any_text_gives_a_valid_row(parser, tree, text):
    any_tokenizer = shared_tokenizer(parser=parser, tree=tree)
    row = any_tokenizer(text, return_tensors="pt", return_offsets_mapping=True)
    steps_to_parents(row["parents"])
    if is_blank(text):
        assert (row["input_ids"].shape, any(map(str.isalnum, text))) == ((1, 1), False)
    else:
        assert all(text[start:end] for start, end in row["offset_mapping"][0].tolist())


def test_special_tokens_are_ordinary_words():
    cased = QuasiTreeTokenizer(WORDS, tree="dependency", do_lower_case=False)
    assert cased(Tree.from_heads(["[PAD]", "[NODE]", "Good"], [0, 1, 1]))["input_ids"] == [1, 1, 1]


def test_offsets_cover_each_node():
    text = " Not  bad!"
    spans = tokenizer(text, return_offsets_mapping=True)["offset_mapping"]
    assert [text[start:end] for start, end in spans] == ["Not", "bad", "Not  bad", "!", "Not  bad!"]


def test_limits_refuse_or_truncate():
    long = "very " * 3_000_000
    with pytest.raises(ValueError, match=r"index 1 has more than the 8,192 words.*truncation=True"):
        tokenizer(["fine", long])
    assert len(tokenizer(long, truncation=True)["input_ids"]) == 16_383
    chain = Tree.from_heads(["very"] * 9000, range(9000))
    with pytest.raises(ValueError, match="17,999 nodes; the limit is 16,384"):
        tokenizer(chain)
    assert len(tokenizer(chain, truncation=True, max_length=6)["input_ids"]) == 5


@pytest.mark.parametrize(("lengths", "kept"), [((2, 20), [2, 6]), ((20, 2), [6, 2]), ((20, 20), [4, 4])])
def test_the_longer_text_of_a_pair_is_cut_first(lengths, kept):
    sides = pair_tokenizer(*("a " * length for length in lengths), truncation=True, max_length=8)["token_type_ids"]
    assert [sides.count(0), sides.count(1)] == kept


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tokenizer.parse(["a", " \n"]), "index 1 has no words"),
        (lambda: tokenizer(["a", None]), "index 1 is a NoneType"),
        (lambda: tokenizer(None), "index 0 is a NoneType"),
        (lambda: tokenizer([("a", "b")]), "is a tuple"),
        (lambda: tokenizer("a", "b"), "reads single texts"),
        (lambda: pair_tokenizer("a"), "compares two texts"),
        (lambda: pair_tokenizer(["a"], "b"), "same length"),
        (lambda: tokenizer(TEXTS, padding=True, padding_side="left"), "on the left"),
        (lambda: pair_tokenizer(["a", "b"]), "compares two texts"),
        (lambda: pair_tokenizer("a", "b c d", truncation="only_first", max_length=3), "raise max_length"),
        (lambda: tokenizer("a", truncation="longest"), "truncation is 'longest'"),
        (lambda: tokenizer("a", padding="max"), "padding is 'max'"),
        (lambda: tokenizer("a", return_overflowing_tokens=True), "overlapping windows"),
        (lambda: tokenizer(TEXTS, return_tensors="pt"), "padding=True"),
        (lambda: QuasiTreeTokenizer(tree="dependency")(tokenizer.parse(["a b"])), "is a constituency tree"),
        (lambda: QuasiTreeTokenizer(tree="dependency", relations=["obj"])("a b"), "has none"),
        (lambda: QuasiTreeTokenizer(parser="os.system"), "no parser 'os.system'"),
    ],
)
def test_errors(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_usual_arguments():
    options = {"return_token_type_ids": True, "return_special_tokens_mask": True, "return_length": True}
    batch = tokenizer(["not bad", "good"], padding=True, return_attention_mask=False, **options)
    assert batch["token_type_ids"] == [[0, 0, 0], [0, 0, 0]]
    assert batch["special_tokens_mask"] == [[0, 0, 1], [0, 1, 1]]
    assert batch["length"] == [3, 3]
    assert "attention_mask" not in batch
    assert "token_type_ids" not in pair_tokenizer("a", "b", return_token_type_ids=False)
    assert tokenizer("not bad at all", max_length=3) == tokenizer("not bad")


def test_pad_takes_one_row_and_supplies_the_mask():
    row = tokenizer("not bad", return_attention_mask=False)
    assert tokenizer.pad(row, padding="max_length", max_length=4) == tokenizer(
        "not bad", padding="max_length", max_length=4
    )


def test_a_list_of_pairs():
    expected = pair_tokenizer(["a film", "good"], ["bad", "not good"])
    assert pair_tokenizer([("a film", "bad"), ["good", "not good"]]) == expected
    assert pair_tokenizer([(["a", "film"], ["bad"]), (["good"], ["not", "good"])], is_split_into_words=True) == expected


@pytest.mark.parametrize(("truncation", "kept"), [("only_first", [2, 6]), ("only_second", [6, 2])])
def test_only_one_text_of_a_pair_may_be_cut(truncation, kept):
    sides = pair_tokenizer("a " * 6, "a " * 6, truncation=truncation, max_length=8)["token_type_ids"]
    assert [sides.count(0), sides.count(1)] == kept


def test_ids_decode_without_inner_nodes():
    batch = tokenizer(["Not bad, Zzz", "good"], padding=True, return_tensors="pt")
    assert tokenizer.decode(batch["input_ids"][0]) == "not bad , [UNK]"
    assert tokenizer.batch_decode(batch["input_ids"], skip_special_tokens=True) == ["not bad ,", "good"]


@pytest.mark.parametrize(("open_words", "last"), [(False, "[UNK]"), (True, "filmy")])
def test_an_encoding_decodes_to_its_words_in_reading_order(open_words, last):
    shuffled = QuasiTreeTokenizer([*WORDS, "##y"], tree="dependency", open_words=open_words)
    texts = ["Not bad at all Filmy", "good"]
    assert shuffled.decode(shuffled(texts[0])) == f"not bad at all {last}"
    assert shuffled.batch_decode(shuffled(texts, padding=True, return_tensors="pt")) == [
        f"not bad at all {last}",
        "good",
    ]


def test_words_can_be_given_split():
    assert tokenizer(["New York", "good"], is_split_into_words=True)["input_ids"] == [1, 10, 2]


def test_the_stock_collator_pads_every_field():
    rows = [
        {**tokenizer(text), "label": 1, "node_labels": [2] * len(tokenizer(text)["parents"])} for text in ("a", "a b")
    ]
    batch = DataCollatorWithPadding(tokenizer)(rows)
    assert batch["node_labels"].tolist() == [[2, -100, -100], [2, 2, 2]]
    assert torch.equal(batch["labels"], torch.tensor([1, 1]))


def test_save_load_pickle_and_override(tmp_path):
    original = QuasiTreeTokenizer(WORDS, tree="dependency", parser="builtin", do_lower_case=False, relations=["det"])
    QuasiTreeProcessor(original).save_pretrained(tmp_path)
    for copy in (
        QuasiTreeTokenizer.from_pretrained(tmp_path),
        QuasiTreeProcessor.from_pretrained(tmp_path),
        pickle.loads(pickle.dumps(original)),
    ):
        assert copy(TEXTS) == original(TEXTS)
    assert json.loads((tmp_path / "tokenizer.json").read_bytes())["model"]["type"] == "WordLevel"
    assert QuasiTreeTokenizer.from_pretrained(tmp_path, parser="balanced").parser == "balanced"
    assert type(QuasiTreeTokenizer.from_pretrained(tmp_path).backend_tokenizer.model).__name__ == "WordLevel"


def test_truncating_on_the_left_is_refused_also_when_set_later():
    left = QuasiTreeTokenizer(WORDS)
    left.truncation_side = "left"
    with pytest.raises(ValueError, match="on the left"):
        left("not bad at all", truncation=True, max_length=3)


def test_added_words_are_found(caplog):
    grown = QuasiTreeTokenizer(WORDS)
    grown.add_tokens(["<url>", "splendid"])
    assert caplog.messages == ["Raw text never gives the added token '<url>': it is split into ['<', 'url', '>']."]
    assert grown("Splendid")["input_ids"] == [len(grown) - 1]


@given(
    st.lists(st.sampled_from(["🇩", "🇪", "\u0301", "\ufe0f", "\u200d", "😍", "🏽", "\u093e"]), max_size=9).map("".join)
)
def test_flags_are_split_as_graphemes(rest):
    words = split_words(f"🇩{rest}", 99)
    assert words == regex.findall(r"\X", "".join(words))
    assert "".join(words).replace("\ufe0f", "").replace("\u200d", "") == regex.sub("[\ufe0f\u200d]", "", f"🇩{rest}")


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0f73", "\uff9e\u0301", "\u0e49\u0e38"])
def test_only_thirty_marks_of_a_letter_are_normalised(marks):
    """Unicode's normal form sorts them in quadratic time."""
    expected = unicodedata.normalize("NFKC", "a" + (marks * 30)[:30] + "b")
    assert normalize("a" + marks * 80_000 + "b") == expected
