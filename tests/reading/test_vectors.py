import gzip
import tracemalloc
import zipfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import spacy
import torch
from helpers import ROOT, needs_downloads
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer

from hf_quasitree import QuasiTreeTokenizer
from hf_quasitree.formats.vector_files import read_vectors
from hf_quasitree.papers import encoder_vectors
from hf_quasitree.papers.vectors import build_vocabulary, narrow

ROWS = "the 1 2\n. . . 3 4\n8\xa01/2 5 6e-1\n1999 -7 .8\n"
EXPECTED = {"the": [1, 2], ". . .": [3, 4], "8\xa01/2": [5, 0.6], "1999": [-7, 0.8]}


def read(path):
    return {word: pytest.approx(vector.tolist()) for word, vector in read_vectors(path, lambda word: True)}


def write_glove_zip(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("glove.6B.50d.txt", "the 9\n")
        archive.writestr("glove.6B.300d.txt", ROWS)
    return path


@pytest.mark.parametrize(
    "content",
    [
        ROWS.encode(),
        f"4 2\n{ROWS}".replace("\n", " \r\n").encode("utf-8-sig"),
        gzip.compress(ROWS.encode(), mtime=0),
        ROWS.replace("the 1 2", "the\t1\t2").encode() + b"cut\xc3 0 0\n\n",
    ],
)
def test_formats(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    assert read(tmp_path / "vectors") == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\nb 1\n", "line 2: there are 1 numbers, not 2"),
        ("a 1 2\nb 0.1 0.2 0.3\n", "line 2: there are 3 numbers"),
        ("a 1 2\nb 1 x\n", "line 2: could not convert"),
        ("a 1 2\nb 1 nan\n", "line 2: a number is infinite or NaN"),
        ("3 2\na 1 2\n", "ends after 1 of 3 rows"),
        ("", "not a word followed by numbers"),
    ],
)
def test_errors_name_the_line(tmp_path, content, message):
    (tmp_path / "vectors").write_text(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "vectors")


@given(text=st.text("a1 .-e\n\t"))
def test_any_text_gives_vectors_of_one_width_or_a_located_error(tmp_path, text):
    (tmp_path / "vectors").write_text(text)
    try:
        widths = {len(vector) for _, vector in read_vectors(tmp_path / "vectors", lambda word: True)}
    except ValueError as error:
        assert "vectors, line" in str(error)
    else:
        assert len(widths) <= 1


def test_only_kept_rows_take_memory(tmp_path):
    (tmp_path / "big").write_text("".join(f"w{number}{' 0.5' * 300}\n" for number in range(8000)))
    tracemalloc.start()
    kept = dict(read_vectors(tmp_path / "big", {"w7999"}.__contains__))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert list(kept) == ["w7999"]
    assert peak < (tmp_path / "big").stat().st_size / 20


def test_the_vocabulary_is_training_words_then_frequent_ones(tmp_path, caplog):
    (tmp_path / "v").write_text("The 1 1\nthe 2 2\nof 3 3\n-LRB- 4 4\nrare 5 5\ncat 6 6\n")
    words, table = build_vocabulary(
        str(tmp_path / "v"), Counter({"zzz": 5, "the": 2, "cat": 1}), extra_words=2, lower=True
    )
    assert words == ["zzz", "the", "cat", "of", "("]
    assert table[4:, 0].tolist() == [2, 6, 3, 4]
    assert table[3].any()
    assert "Only 38% of the training text" in caplog.text


def test_glove_is_fetched_by_name_with_its_size_said_first(tmp_path, monkeypatch, caplog):
    def download(repo, name):
        assert (repo, name, "862 MB" in caplog.text) == ("stanfordnlp/glove", "glove.6B.zip", True)
        return write_glove_zip(tmp_path / name)

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", lambda *_, **__: SimpleNamespace(size=862e6))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    assert build_vocabulary("glove-6b", Counter(the=1), extra_words=0, lower=True)[1][3].tolist() == [1, 2]


def test_spacy_vectors_go_by_key_order_and_are_scaled(tmp_path):
    nlp = spacy.blank("en")
    nlp.vocab.vectors = spacy.vectors.Vectors(data=np.arange(6, dtype=np.float32).reshape(3, 2))
    for word, row in (("often", 2), ("cat", 1), ("seldom", 0)):
        nlp.vocab.vectors.add(nlp.vocab.strings.add(word), row=row)
    nlp.to_disk(tmp_path)
    words, table = build_vocabulary(f"spacy:{tmp_path}", Counter(cat=1), extra_words=1, lower=True)
    assert words == ["cat", "often"]
    assert table[3:].std() == pytest.approx(0.38)


@needs_downloads
def test_a_table_from_a_hub_encoder():
    counts = Counter(["excellent", "superb", "tractor", "unpronounceability"])
    name = "sentence-transformers/all-MiniLM-L6-v2"
    words, table = build_vocabulary(f"hub:{name}", counts, extra_words=300, lower=True)
    assert (len(words), table.shape[1]) == (304, 384)
    tokenizer, encoder = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    states = [encoder(**tokenizer(word, return_tensors="pt")).last_hidden_state[0].mean(0) for word in words[:4]]
    for row in (1, 2, 3):  # Centring and scaling keep the direction from one word to another.
        found = torch.from_numpy(table[3 + row] - table[3])
        assert torch.cosine_similarity(found, states[row] - states[0], dim=0) > 0.9999


def test_narrowing_keeps_the_widest_direction():
    vectors = torch.tensor([[3.0, 0.1], [-3, 0.1], [1, -0.1], [-1, -0.1]])
    assert torch.corrcoef(torch.stack([narrow(vectors, 1)[:, 0], vectors[:, 0]]))[0, 1].abs() > 0.999


def test_binary_word2vec_is_named_with_its_remedy():
    with pytest.raises(ValueError, match=r"is binary word2vec.*save_word2vec_format"):
        read(ROOT / "tests" / "cases" / "word2vec_binary.bin")


def test_an_encoders_vectors_are_cached_by_its_commit(tmp_path, monkeypatch):
    embedded = []
    tokenizer = QuasiTreeTokenizer(["cat"], tree=None)
    monkeypatch.setattr(encoder_vectors.AutoTokenizer, "from_pretrained", lambda name: {"some/model": tokenizer}[name])
    monkeypatch.setattr(encoder_vectors, "_embed", lambda *call: embedded.append(call) or np.zeros((len(call[2]), 2)))
    for commit in ("old", "old", "new"):
        files = {("some/model", "config.json"): tmp_path / "snapshots" / commit / "config.json"}
        monkeypatch.setattr(encoder_vectors, "cached_file", lambda *call, files=files: files[call])
        assert [word for word, _ in encoder_vectors.encoder_rows("some/model", ["cat"], bool)] == ["cat"]
    assert len(embedded) == 2
