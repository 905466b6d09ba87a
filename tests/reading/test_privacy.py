"""A rare word that is not public leaves no trace: models that differ only in it are the same, byte for byte."""

import pytest
from helpers import ROOT, needs_downloads

import hf_quasitree
from hf_quasitree import Tree
from hf_quasitree.data.privacy import RareWords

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
        pytest.param({"vectors": "pieces:sentence-transformers/all-MiniLM-L6-v2"}, marks=needs_downloads),
    ],
    ids=["base", "closed", "trees", "pieces"],
)
@pytest.mark.slow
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
