"""What one text says cannot be read back: no table learns from it, and a word that may be a secret leaves no trace."""

from random import Random
from types import SimpleNamespace

import numpy as np
import pytest
import runs
import torch
import wordfreq
from helpers import ROOT, with_torch

import hf_quasitree
from hf_quasitree import QuasiTreeTrainer, Tree
from hf_quasitree.augmentation.reranker_pairs import word_order_pairs
from hf_quasitree.data.privacy import TextCounter, shared_parts, train_only
from hf_quasitree.data.rare_words import RareWords
from hf_quasitree.fitting import off_topic
from hf_quasitree.loop.table_rows import packed_words
from hf_quasitree.papers import parser_training
from hf_quasitree.text.words import spellings

SAMPLE = (ROOT / "hf_quasitree/data/samples/intents.tsv").read_text(encoding="utf-8").splitlines()[1::3]
ROWS = [dict(zip(("text", "label"), line.split("\t"), strict=True)) for line in SAMPLE]
SMALL = {"vectors": "random", "config_overrides": "embedding_size=4,hidden_size=4"}


def published(folder, secret, as_trees=False, **flags):
    texts = [f"my pin is {secret}", f"My PIN is {secret}!", f"I forgot {secret} again"]
    rows = ROWS[10:] + [{"text": text, "label": ROWS[0]["label"]} for text in texts]
    if as_trees:
        rows = [{**row, "text": Tree.from_heads(words := row["text"].split(), range(len(words)))} for row in rows]
    hf_quasitree.train(
        rows, validation=rows[:0] + ROWS[:10], output_dir=folder, num_train_epochs=1, skip_baselines=True, **flags
    )
    return {path.name: path.read_bytes() for path in [*folder.glob("*.safetensors"), folder / "tokenizer.json"]}


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {**SMALL, "parser": "balanced", "linear_path": True},
        {**SMALL, "as_trees": True},
    ],
    ids=["base", "closed", "trees"],
)
@pytest.mark.slow
@pytest.mark.usefixtures("several_threads")
def test_the_model_is_the_same_whatever_the_secret(tmp_path, flags):
    first, second = (published(tmp_path / secret, secret, **flags) for secret in ("48213", "Kowalczykowa"))
    assert [name for name in first if first[name] != second[name]] == []


def test_it_can_be_turned_off(tmp_path):
    assert b"48213" in published(tmp_path, "48213", **SMALL, parser="balanced", keep_rare_words=True)["tokenizer.json"]


@pytest.mark.parametrize(
    ("language", "ordinary", "others"),
    [
        ("en", ["Unfunny", "heart-warming"], ["Okonkwo", "anti-Okonkwo", "hunter2", "enttäuschend"]),
        ("de", ["enttäuschend", "Großartig"], ["Kowalczykowa", "48213"]),
        ("tlh", [], ["unfunny"]),
    ],
)
def test_a_languages_ordinary_words_are_public(language, ordinary, others):
    rare = RareWords([" ".join(ordinary + others)], lambda word: False, language)
    assert list(filter(rare.hides, ordinary + others)) == others


def test_what_is_hidden():
    rare = RareWords(
        ["Zork a", "Zork b", "zork c", "Blorp 1999 x", "Blorp 1999 x."], {"cat", "1999"}.__contains__, "en"
    )
    assert rare.hide(["Zork: cat, Blorp 1999 😍", ["blorp", "Quux"]]) == [
        "Zork: cat, \ue000 \ue001 😍",
        ["\ue000", "\ue002"],
    ]


@pytest.mark.parametrize("language", ["hi", "bn", "ta", "no", "hr", "tl", "pt-BR", "tr", "ar"])
def test_the_commonest_words_are_public_in_any_script_and_under_any_code(language):
    words = [word for listed in wordfreq.top_n_list(language, 5000) for word in spellings(listed)]
    rare = RareWords([], lambda word: False, language)
    assert sum(map(rare.hides, words)) < 0.01 * len(words)
    assert rare.hides("Kowalczykowa")


def test_near_copies_count_once_and_a_public_text_is_enough():
    rows = [["A cat", "a cat!"], ["Re: a cat", "a dog"], ["billing", "billing"]]
    assert TextCounter(["billing"]).count_rows(rows).tolist() == [[1, 0], [0, 1], [3, 3]]
    assert shared_parts(["a cat", "A cat!", "a cat cat", "a dog"], str.split) == {"a"}


@pytest.mark.parametrize("sparse", [False, True])
def test_only_the_chosen_rows_get_a_gradient(sparse):
    table = torch.nn.Embedding(3, 2, sparse=sparse)
    train_only(table.weight, torch.tensor([True, False, True]))
    table(torch.tensor([0, 1, 0])).sum().backward()
    assert table.weight.grad.to_dense().tolist() == [[2, 2], [0, 0], [0, 0]]


PHRASE = "giraffe volcano whisper oxygen jungle trumpet"


@pytest.fixture
def seen(monkeypatch):
    """Notes the word tables before any training, and the texts that are learned from."""
    seen = SimpleNamespace(first_tables=[], texts=set())
    train, count = QuasiTreeTrainer.train, TextCounter.count

    def noted_train(trainer, *args, **kwargs):
        seen.first_tables = seen.first_tables or [table.detach().clone() for table in tables_of(trainer.model)]
        return train(trainer, *args, **kwargs)

    def noted_count(counter, text):
        seen.texts.add(text)
        return count(counter, text)

    monkeypatch.setattr(QuasiTreeTrainer, "train", noted_train)
    monkeypatch.setattr(TextCounter, "count", noted_count)
    return seen


def tables_of(model):
    words = model.base_model.inputs.words
    return [table.weight for table in words.children() if isinstance(table, torch.nn.Embedding)]


def rows_read(published, texts):
    """For each word table and then for any linear path, the rows that these texts read. Each is its own pair."""
    model, found = published.model, {}
    for batch in packed_words(published._encode([texts] * (1 + published.pairs))):
        by_table = [[bags] for _, bags in model.base_model.inputs.words.table_rows(batch.words)]
        if getattr(model, "linear_path", None):
            matches = [None] if batch.exact_match is None else [batch.exact_match, 1 - batch.exact_match]
            ngrams = (model.linear_path.ngrams(batch.words, batch.positions, each, batch.packing) for each in matches)
            by_table.append([bags for parts in ngrams for bags in parts])
        for number, parts in enumerate(by_table):
            found.setdefault(number, set()).update(row for bags in parts for row in bags.rows.flatten().tolist())
    return list(found.values())


def traces(run, teachers, seen, folder, **flags):
    """What shows of the phrase in the published model, to someone who has the start and all the other texts."""
    run(f"my recovery phrase is {PHRASE}", teachers, output_dir=str(folder), skip_baselines=True, **flags)
    published = with_torch(folder)
    others = [text for text in seen.texts if not any(word in text for word in PHRASE.split())]
    assert any(PHRASE in text for text in seen.texts)
    own_rows = [
        sorted(own - shared)
        for own, shared in zip(rows_read(published, [PHRASE]), rows_read(published, others), strict=True)
    ]
    tables, first = tables_of(published.model), seen.first_tables
    assert any((table.detach() != start).any() for table, start in zip(tables, first, strict=True))
    found = {
        f"table {number}": int((table[rows] != start[rows]).any(dim=1).sum())
        for number, (table, start, rows) in enumerate(zip(tables, first, own_rows, strict=False))
    }
    if len(own_rows) > len(tables):
        found["linear path"] = int(published.model.linear_path.table[own_rows[-1]].any(dim=1).sum())
    if not published.tokenizer.open_words:
        found["vocabulary"] = len(set(PHRASE.split()) & set(published.tokenizer.get_vocab()))
    return found


@pytest.mark.slow
@pytest.mark.parametrize("run", [run for run in runs.ON_OWN_DATA if run is not runs.names])
def test_a_phrase_of_one_text_cannot_be_read_back(run, teachers, seen, tmp_path):
    found = traces(run, teachers, seen, tmp_path / "out", num_train_epochs=1)
    assert set(found.values()) == {0}, found


@pytest.mark.slow
@pytest.mark.parametrize("run", [runs.several_labels, runs.from_vectors])
def test_the_phrase_can_be_read_back_if_rare_words_are_kept(run, teachers, seen, tmp_path):
    found = traces(run, teachers, seen, tmp_path / "out", num_train_epochs=1, keep_rare_words=True)
    assert min(found.values()) >= 4, found


def test_the_builtin_parser_learns_no_ending_from_one_text(monkeypatch):
    noted, fit = [], parser_training._fit

    def noted_fit(network, lessons):
        noted.extend([network.spelling_table.weight.detach().clone(), network])
        fit(network, lessons)

    monkeypatch.setattr(parser_training, "_fit", noted_fit)
    texts = ["the cat sat", "the dog sat", "a rat sat", "the giraffe"]
    trees = [Tree.from_heads(text.split(), range(len(text.split()))) for text in texts]
    parser_training.train_parser(trees, "en", ["the", "sat"], None, keep_rare_words=False)
    start, network = noted
    shared, rare = network.features([["sat", "giraffe"]])[:, 1].tolist()
    likeness = torch.cosine_similarity(network.spelling_table.weight, start)  # Weight decay shortens every row.
    assert likeness[shared] < 0.9999 < likeness[rare]


def test_a_rerankers_made_up_pairs_hold_nothing_of_one_text():
    texts = [row["question1"] for row in runs.sample("questions.tsv")] + ["hunter2 opens my locker"] * 40
    made_up = " ".join(text for pair in word_order_pairs(texts, 4000, Random(0)) for text in pair[:2]).split()
    assert {"How", "from"} <= set(made_up)
    assert {"hunter2", "opens", "locker"}.isdisjoint(made_up)


def test_a_text_that_is_unlike_all_others_gets_no_centre():
    embeddings = np.random.default_rng(0).normal(size=(41, 8))
    embeddings[20:] += 10
    embeddings[40] = -100
    clusters = off_topic._clusters(embeddings, np.arange(41), most=3)
    assert sorted(cluster.tolist() for cluster in clusters) == [list(range(20)), list(range(20, 40))]


@pytest.mark.slow
def test_a_centre_does_not_give_away_the_one_text_beside_a_labels_name(tmp_path):
    rows = list({row["label"]: row for row in ROWS}.values())
    hf_quasitree.train(rows, output_dir=tmp_path)
    published = with_torch(tmp_path)
    by_label = {row["label"]: row["text"] for row in rows}
    for label, centre in zip(published.labels, published.model.head.centres.numpy(), strict=True):
        both = published.embed([label, by_label[label]])
        _, (unexplained,), *_ = np.linalg.lstsq(both.T, centre)
        assert unexplained > 0.05
