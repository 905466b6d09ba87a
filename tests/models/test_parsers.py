"""spaCy and the built-in parser."""

import json
import re
import sys
import zlib

import pytest
import spacy
import torch
from helpers import DATA, ROOT, TEXTS, WORDS, needs_data, needs_spacy

from hf_quasitree import QuasiTreeTokenizer, Tree, read_trees
from hf_quasitree.packaged import packaged_checkpoint
from hf_quasitree.papers.parser_training import agreement, train_parser
from hf_quasitree.parsers.builtin import BuiltinParser
from hf_quasitree.parsers.spacy_parser import SpacyParser, find_spacy_model

CAT = Tree.from_heads(["The", "cat", "ate", "a", "fish", "."], [2, 3, 0, 5, 3, 3], noun_chunks=[1, 1, 0, 1, 1, 0])


@pytest.mark.parametrize(
    "make",
    [pytest.param(SpacyParser, marks=needs_spacy), lambda: BuiltinParser.packaged("en")],
    ids=["spacy", "builtin"],
)
def test_real_parsers_find_heads_brackets_and_chunks(make):
    parser = make()
    (tree,) = parser.parse(["The cat ate a fish."], "dependency", noun_chunks=True)
    assert (tree.heads, tree.noun_chunks, tree.relations[:2]) == (CAT.heads, CAT.noun_chunks, ["det", "nsubj"])
    (text,) = parser.parse(["The cat ate a fish.\n\nIt wasn't (very) good 👍"], "constituency")
    assert text.parents.count(0) == 2
    assert {(0, 2), (3, 5), (0, 6)} <= set(text.spans())
    assert parser.parse(TEXTS, "constituency") == [parser.parse([text], "constituency")[0] for text in TEXTS]


@needs_spacy
def test_from_a_spacy_doc_without_its_white_space():
    doc = spacy.load("en_core_web_sm")("The cat  ate a fish.")
    tree = Tree.from_spacy(doc)
    assert (tree.words, tree.heads, tree.offsets[2]) == (CAT.words, CAT.heads, (9, 12))
    with pytest.raises(ValueError, match="no dependency parse"):
        Tree.from_spacy(spacy.blank("en")("The cat"))


@needs_spacy
def test_a_checkpoint_names_spacy_portably_and_warns_of_another_version(tmp_path, caplog):
    QuasiTreeTokenizer(WORDS, parser=f"spacy:{find_spacy_model('en_core_web_sm')}").save_pretrained(tmp_path)
    saved = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert saved["parser"] == "spacy:en_core_web_sm"
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({**saved, "parser_version": "spacy:en_core_web_sm==0.1"})
    )
    QuasiTreeTokenizer.from_pretrained(tmp_path)("Good")
    assert "names spacy:en_core_web_sm==0.1" in caplog.text


@needs_spacy
def test_an_english_model_refuses_another_language():
    with pytest.raises(ValueError, match="parses 'en', but the language is 'de'"):
        SpacyParser("en_core_web_sm", "de").parse(["Gut"], "dependency")


@pytest.mark.parametrize("parser", ["spacy", "stanza"])
def test_a_missing_parser_says_what_to_install_and_trees_still_work(parser, monkeypatch):
    monkeypatch.setitem(sys.modules, parser, None)
    tokenizer = QuasiTreeTokenizer(WORDS, parser=parser)
    assert len(tokenizer(CAT)["parents"]) == 11
    with pytest.raises(ImportError, match=f"pip install {parser}"):
        tokenizer("Good")


def test_a_parsers_name_imports_nothing():
    with pytest.raises(OSError, match="neither installed nor a folder"):
        QuasiTreeTokenizer(parser="spacy:this")("Good")
    assert "this" not in sys.modules


@pytest.mark.parametrize("skill", ["constituency", "dependency", "noun_chunks"])
def test_the_builtin_parser_learns_each_skill_alone(skill):
    other = Tree.from_heads(["It", "is", "very", "good"], [2, 0, 4, 2], noun_chunks=[1, 0, 0, 0])
    trees = [Tree.join([CAT, other]), other]
    if skill == "noun_chunks":
        trees = [Tree.from_heads(tree.words, [0] * len(tree.words), noun_chunks=tree.noun_chunks) for tree in trees]
    else:
        trees = [(tree.binarize() if skill == "constituency" else tree).replace(noun_chunks=None) for tree in trees]
    state = torch.get_rng_state()
    parser = train_parser(trees, "en", ["the", "cat"], None)
    assert torch.equal(state, torch.get_rng_state())
    assert parser.description["skills"] == [skill]
    assert list(agreement(parser, trees).values()) == [1]
    if skill == "constituency":
        with pytest.raises(ValueError, match="not taught dependency trees"):
            parser.parse(["It is"], "dependency")


def test_the_builtin_parser_takes_the_longest_sentence():
    (tree,) = BuiltinParser.packaged("en").parse(["very " * 8192], "constituency")
    assert tree.replace() == tree  # Which validates it.
    assert len(tree.parents) == 16_383


def test_the_packaged_models_keep_the_wheel_small():
    base, sentiment = (
        [path.read_bytes() for path in packaged_checkpoint(name).iterdir()] for name in ("base", "sentiment")
    )
    assert sum(map(len, base)) <= 35_000_000
    assert sum(len(zlib.compress(content, 1)) for content in base + sentiment) <= 60_000_000


@needs_data
def test_the_packaged_parser_agrees_with_sst_as_the_manual_says():
    found = agreement(BuiltinParser.packaged("en"), list(read_trees(DATA / "sst" / "dev.txt")))
    (claimed,) = re.findall(r"([\d.]+)% of SST's brackets", (ROOT / "docs" / "parsers.md").read_text(encoding="utf-8"))
    assert found["bracket_f1"] == pytest.approx(float(claimed) / 100, abs=0.002)
