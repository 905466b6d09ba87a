"""The tokenizer under the stock pipelines, which it knows only by their arguments."""

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from helpers import TEXTS, WORDS, tiny
from transformers import AutoModelForTokenClassification, AutoTokenizer, pipeline

from hf_quasitree import QuasiTreeTokenizer
from hf_quasitree.packaged import packaged_checkpoint

CONTAINERS = [pd.Series, np.array, lambda texts: datasets.Dataset.from_dict({"text": texts})["text"]]
REFUSAL = r"got 4 texts in a \w+, .*list\(texts\)"
TAGGING_OPTIONS = {
    "return_tensors": "pt",
    "truncation": True,
    "return_special_tokens_mask": True,
    "return_offsets_mapping": True,
}


@pytest.fixture(scope="module")
def classify():
    model, tokenizer = tiny()
    return pipeline("text-classification", model=model, tokenizer=tokenizer)


@pytest.mark.parametrize("options", [{}, {"padding": True}])
@pytest.mark.parametrize("container", CONTAINERS)
def test_the_pipeline_never_answers_only_the_first_text_of_a_column(classify, container, options):
    with pytest.raises(ValueError, match=REFUSAL):
        classify(container(TEXTS), **options)
    assert classify(list(container(TEXTS))) == classify(TEXTS)


def test_the_pipeline_refuses_a_tuple_of_single_texts(classify):
    with pytest.raises(ValueError, match=REFUSAL):
        classify(tuple(TEXTS))


@pytest.mark.parametrize("container", [*CONTAINERS, tuple])
def test_the_tokenizer_takes_any_collection_where_no_torch_tensors_are_wanted(container):
    tokenizer = QuasiTreeTokenizer(WORDS)
    assert tokenizer(container(TEXTS)) == tokenizer(TEXTS)
    arrays = tokenizer(container(TEXTS), padding=True, return_tensors="np")
    assert arrays["input_ids"].tolist() == tokenizer(TEXTS, padding=True)["input_ids"]


def test_a_collator_may_pass_a_tuple():
    tokenizer = QuasiTreeTokenizer(WORDS)
    batch = tokenizer(tuple(TEXTS), padding=True, return_tensors="pt")
    assert batch["input_ids"].tolist() == tokenizer(TEXTS, padding=True)["input_ids"]


@pytest.mark.filterwarnings("ignore:Tokenizer does not support real words")
@pytest.mark.parametrize("strategy", ["none", "simple", "first", "average", "max"])
def test_the_tagging_pipeline_shows_each_word_as_typed(strategy):
    base = packaged_checkpoint("base")
    tokenizer = AutoTokenizer.from_pretrained(base, word_shapes=True)
    model = AutoModelForTokenClassification.from_pretrained(base, id2label={0: "O", 1: "B-word", 2: "I-word"})

    def begin_a_span_at_every_word(module, inputs, output):
        output.logits.copy_(torch.tensor([0.0, 9.0, 0.0]))

    model.register_forward_hook(begin_a_span_at_every_word)
    tag = pipeline("token-classification", model=model, tokenizer=tokenizer, aggregation_strategy=strategy)
    text = "Snow in  Zürich, Unbelievably?"
    words = ["Snow", "in", "Zürich", ",", "Unbelievably", "?"]
    found = tag(text)
    assert [entity["word"] for entity in found] == words
    assert [text[entity["start"] : entity["end"]] for entity in found] == words
    (found,) = tag([words], is_split_into_words=True)
    assert [" ".join(words)[entity["start"] : entity["end"]] for entity in found] == words


@pytest.mark.parametrize(
    "change",
    [
        {"text": ["not bad"]},
        {"padding": True},
        {"max_length": 9},
        {"truncation": None},
        {"return_tensors": "np"},
        {"return_special_tokens_mask": False},
        {"return_offsets_mapping": False},
    ],
)
def test_any_other_call_than_the_tagging_pipelines_gets_the_real_ids(change):
    tokenizer = QuasiTreeTokenizer(WORDS, tree="dependency", parser="chain")
    expected = tokenizer(["not bad"])["input_ids"]
    call = {"text": "not bad", **TAGGING_OPTIONS}
    assert tokenizer(**call)["first_piece_ids"].tolist() == expected
    batch = tokenizer(**{**call, **change})
    assert batch["input_ids"].tolist() == expected
    assert "first_piece_ids" not in batch


def test_encoded_fields_are_contiguous():
    """Padding a batch would otherwise copy the fields of all the rows, which is quadratic over a long list."""
    rows = QuasiTreeTokenizer(WORDS, open_words=True)._reader().encode([TEXTS], limit=99)
    assert all(field.flags.c_contiguous for field in rows.fields.values())
