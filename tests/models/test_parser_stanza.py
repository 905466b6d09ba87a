import json
import pickle
import re
import shutil
import socket
from types import SimpleNamespace

import pytest
import stanza
import torch
from helpers import tiny
from stanza_models import train_models
from transformers import pipeline

from hf_quasitree import QuasiTreeTokenizer, Tree
from hf_quasitree.parsers.stanza_parser import StanzaParser, _noun_chunks
from hf_quasitree.text.parser import OTHER_PARSERS


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stanza")
    train_models(folder)
    return folder


@pytest.fixture
def models(trained, monkeypatch):
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(trained))
    return trained


@pytest.mark.parametrize("tree", ["constituency", "dependency"])
@pytest.mark.slow
def test_a_checkpoint_that_names_stanza_answers_raw_text(models, tree, tmp_path):
    model, tokenizer = tiny(tree=tree, parser="stanza")
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    texts = ["The cat (a good one) has a plot.\n\nIt is not bad!", "Good", "猫 👍"]
    classify = pipeline("text-classification", model=tmp_path, trust_remote_code=True)
    expected = model(**tokenizer(texts, padding=True, return_tensors="pt")).logits.softmax(1).amax(1)
    assert classify.tokenizer.parser == "stanza"
    torch.testing.assert_close(torch.tensor([answer["score"] for answer in classify(texts, batch_size=2)]), expected)
    assert pickle.loads(pickle.dumps(tokenizer))(texts) == tokenizer(texts)


def test_dependencies_and_noun_chunks(models):
    (tree,) = StanzaParser().parse(["the dog sees a bird."], "dependency", noun_chunks=True)
    nlp = stanza.Pipeline("en", dir=str(models), download_method=None, tokenize_pretokenized=True)
    words = nlp("the dog sees a bird .").sentences[0].words
    assert (tree.heads, tree.relations) == ([word.head for word in words], [word.deprel for word in words])
    assert list(tree.noun_chunks) == _noun_chunks(words)
    assert tree.offsets[-2:] == ((15, 19), (19, 20))


def test_a_noun_chunk_runs_from_the_first_modifier_to_the_noun():
    parse = "PRON 2 nsubj, VERB 0 root, ADP 7 case, DET 7 det, ADV 6 advmod, ADJ 7 amod, NOUN 2 obl, ADV 2 advmod"
    rows = enumerate(map(str.split, parse.split(",")), 1)
    words = [
        SimpleNamespace(id=number, upos=tag, head=int(head), deprel=relation) for number, (tag, head, relation) in rows
    ]
    assert _noun_chunks(words) == [True, False, False, True, True, True, True, False]


def test_a_language_with_no_constituency_model_binarises_and_says_so(models, caplog):
    parser, text = StanzaParser("de"), "the dog sees a bird . the cat has a plot ."
    (tree,) = parser.parse([text], "constituency")
    assert "no constituency model for 'de'" in caplog.text
    assert tree == parser.parse([text], "dependency")[0].binarize()
    assert "".join(tree.words) == text.replace(" ", "")
    with pytest.raises(ValueError, match="index 1 has no words"):
        parser.parse([text, " "], "dependency")


@pytest.mark.parametrize("kind", ["constituency", "dependency"])
def test_from_a_stanza_document(models, kind):
    nlp = stanza.Pipeline("en", dir=str(models), download_method=None, tokenize_pretokenized=True)
    tree = Tree.from_stanza(nlp([["New York", "(", "has"], ["a", "plot"]]), kind)
    assert (tree.words, tree.kind, tree.parents.count(0)) == (["New York", "(", "has", "a", "plot"], kind, 2)


def test_long_sentences_are_refused_before_parsing(models):
    tokenizer = QuasiTreeTokenizer(tree="dependency", parser="stanza")
    with pytest.raises(ValueError, match="more than 300 words, the limit of the stanza parser"):
        tokenizer("a " * 301)
    assert len(tokenizer("a " * 301, truncation=True)["input_ids"]) == 300


def test_an_unknown_language_is_refused(models):
    with pytest.raises(ValueError, match="no models for the language 'xx'"):
        StanzaParser("xx").parse(["a"], "dependency")


def test_a_failed_download_names_the_other_parsers(tmp_path, monkeypatch):
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:  # Ours, and not listening.
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            stanza.resources.common, "DEFAULT_RESOURCES_URL", f"http://127.0.0.1:{closed.getsockname()[1]}"
        )
        with pytest.raises(OSError, match=f"could not be downloaded.*{re.escape(OTHER_PARSERS)}"):
            StanzaParser().parse(["a"], "dependency")


def test_stanzas_own_codes_and_gaps(models, tmp_path, monkeypatch):
    resources = json.loads((models / "resources.json").read_bytes())
    (tmp_path / "resources.json").write_text(json.dumps({"kmr": resources["de"], "my": {"tokenize": {}}}))
    shutil.copytree(models / "de", tmp_path / "kmr")
    expected = StanzaParser("de").parse([["the", "dog"]], "dependency")
    monkeypatch.setenv("STANZA_RESOURCES_DIR", str(tmp_path))
    assert StanzaParser("ku").parse([["the", "dog"]], "dependency") == expected
    with pytest.raises(ValueError, match="can split 'my' into words, but not parse it"):
        StanzaParser("my").parse([["a"]], "dependency")


def test_the_short_name_of_stanfords_server_is_spelled_out(monkeypatch):
    common, asked = stanza.resources.common, []
    monkeypatch.setattr(common, "DEFAULT_RESOURCES_URL", "stanford")
    monkeypatch.setattr("requests.head", lambda url, timeout: asked.append(url))
    assert StanzaParser()._download(lambda: "fetched") == "fetched"
    assert asked == [f"{common.STANFORDNLP_RESOURCES_URL}/resources_{common.DEFAULT_RESOURCES_VERSION}.json"]
