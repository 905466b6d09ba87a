"""Tables, the tasks' data sets, and their preparation."""

import gzip
import json
import sys
from types import SimpleNamespace

import datasets
import huggingface_hub
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpora import prepare, read_corpus
from helpers import DATA, needs_data

from hf_quasitree import QuasiTreeTokenizer
from hf_quasitree.data.arguments import DataArguments
from hf_quasitree.data.cache import _safe_workers
from hf_quasitree.data.examples import Example
from hf_quasitree.data.preparing import prepare_with_tokenizer
from hf_quasitree.data.reading import open_table
from hf_quasitree.data.tokenizing import _workers, tokenize_examples
from hf_quasitree.text.balanced_parser import BalancedParser

PAIRS = [(('Is "é" a word, then?', "NA"), 1), (("null", '"Why'), 0)]
CSV = 'id,question1,question2,is_duplicate\n1,"Is ""é"" a word, then?",NA,1\n2,null,"""Why",0\n'
SST = "(4 (2 (2 the) (2 cast)) (4 (2 is) (4 superb)))\n(2 (2 the) (2 end))\n(1 (1 dull) (2 (2 the) (2 end)))\n"


def examples(corpus, split="train"):
    rows = corpus.splits[split]
    return list(zip(map(tuple, corpus.store.texts(rows)), corpus.labels(rows).text.tolist(), strict=True))


def read_qqp(path, **options):
    return read_corpus("qqp", DataArguments(train_file=path, validation_file=path, **options))


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        gzip.compress(CSV.replace("\n", "\r\n").encode("utf-8-sig"), mtime=0),
        CSV.encode("utf-16"),
        CSV.encode("cp1252"),
        ("My export,,,\n\n" + CSV.replace("question1", " Question1 ") + ",,,\n").encode(),
        'question1;question2;label\n"Is ""é"" a word, then?";NA; Duplicate\nnull;"""Why";different\n'.encode(),
        '1\tIs "é" a word, then?\tNA\t7\n0\tnull\t"Why\t8\n'.encode(),
        'id\tquestion1\tquestion2\tis_duplicate\n0\tIs "é" a word, then?\tNA\t1\n1\tnull\t"Why\t0\n'.encode(),
        '"text"\t"text_pair"\t"label"\n"Is ""é"" a word, then?"\t"NA"\t"1"\n"null"\t"""Why"\t"0"\n'.encode(),
        b'{"text": "Is \\"\\u00e9\\" a word, then?", "text_pair": "NA", "label": 1}\n'
        b'{"text": "null", "text_pair": "\\"Why", "label": 0}',
    ],
    ids=["kaggle", "gzip", "utf16", "cp1252", "title", "semicolons", "bimpm", "glue", "quora", "jsonl"],
)
def test_every_layout_gives_the_same_pairs(tmp_path, content):
    (tmp_path / "pairs").write_bytes(content)
    assert examples(read_qqp(tmp_path / "pairs")) == PAIRS


def test_utf16_with_nul_characters_is_refused_by_line(tmp_path):
    (tmp_path / "table").write_bytes("\u230a\0".encode("utf-16"))
    with pytest.raises(ValueError, match="table, line 1: there is a NUL character, so this is not UTF-16"):
        open_table(tmp_path / "table", DataArguments())


def test_parquet(tmp_path):
    datasets.Dataset.from_dict({"Text": ["a"], "label": [1]}).to_parquet(tmp_path / "table")
    assert [row.cells for row in open_table(tmp_path / "table", DataArguments()).rows] == [{"text": "a", "label": 1}]
    (tmp_path / "table").write_bytes(b"PAR1\n\x8f")
    with pytest.raises(ValueError, match="table: the Parquet file is damaged"):
        open_table(tmp_path / "table", DataArguments())


def test_nan_in_parquet_is_an_empty_cell(tmp_path):
    pq.write_table(pa.table({"text": ["a", None], "score": [float("nan")] * 2}), tmp_path / "table")
    rows = open_table(tmp_path / "table", DataArguments()).rows
    assert [(row.cell("score"), row.is_empty) for row in rows] == [(None, False), (None, True)]


def test_quotes_never_merge_whole_rows_but_may_hold_a_line_break(tmp_path):
    for content, texts in {'"a\t1\nb"\t0\n': ['"a', 'b"'], '"a\nb"\t0\nc\t1\n': ["a\nb", "c"]}.items():
        (tmp_path / "table").write_text(f"text\tlabel\n{content}")
        assert [row.cells["text"] for row in open_table(tmp_path / "table", DataArguments()).rows] == texts


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("3,a,b,mabye", 'line 4: label "mabye" is not one of different, duplicate'),
        ("3,a,b,c,1", "line 4: there are 5 cells"),
    ],
)
def test_a_bad_row_stops_the_run_or_is_reported(tmp_path, caplog, row, message):
    (tmp_path / "pairs").write_text(f"{CSV}{row}\n4,a,,0\n", encoding="utf-8")
    with pytest.raises(ValueError, match=f"pairs, {message}.*--skip_bad_rows"):
        examples(read_qqp(tmp_path / "pairs"))
    assert examples(read_qqp(tmp_path / "pairs", skip_bad_rows=True)) == PAIRS
    assert message in caplog.text
    assert "line 5: question2 is empty" in caplog.text


def serve_from_the_hub(monkeypatch, expected, **splits):
    """Stands in for a data set that is served only to a call with the `expected` arguments."""

    def load_dataset(*arguments, **options):
        assert (*arguments, {name: value for name, value in options.items() if value}) == expected
        return {name: datasets.Dataset.from_dict(columns, split=name) for name, columns in splits.items()}

    def dataset_info(_, repo, *, timeout):
        assert repo == expected[0]

    monkeypatch.setattr("huggingface_hub.HfApi.dataset_info", dataset_info)
    monkeypatch.setattr("datasets.load_dataset", load_dataset)


def test_glues_unlabelled_test_split_is_replaced(monkeypatch):
    def split(name, size, label):
        firsts, seconds = ([f"{name}{side} {n}" for n in range(size)] for side in "ab")
        return {"question1": firsts, "question2": seconds, "label": [label] * size}

    splits = {"train": split("t", 100, 0), "validation": split("v", 2, 1), "test": split("x", 2, -1)}
    serve_from_the_hub(monkeypatch, ("nyu-mll/glue", {"name": "qqp"}), **splits)
    corpus = read_corpus("qqp", DataArguments())
    train, validation, test = (set(examples(corpus, name)) for name in ("train", "validation", "test"))
    assert test == {(("va 0", "vb 0"), 1), (("va 1", "vb 1"), 1)}
    assert (len(train), len(validation), len(train | validation)) == (90, 10, 100)


def test_a_hub_data_set_that_is_a_script_is_read_from_its_parquet_copy(monkeypatch):
    rows = {"text": ["Good", "Bad"], "label": ["up", "down"]}
    expected = ("some/script", {"revision": "refs/convert/parquet", "data_dir": "part"})
    serve_from_the_hub(monkeypatch, expected, train=rows, validation={**rows, "text": ["Fine", "Poor"]})
    converted = datasets.load_dataset

    def load_dataset(repo, **options):
        if "revision" not in options:
            raise RuntimeError("Dataset scripts are no longer supported, but found script.py")
        return converted(repo, **options)

    monkeypatch.setattr("datasets.load_dataset", load_dataset)
    corpus = read_corpus("custom", DataArguments(data="some/script", dataset_config_name="part"))
    assert examples(corpus) == [(("Good",), 1), (("Bad",), 0)]
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda *_, **__: ["part/train/0.parquet", "other/0.parquet"])
    with pytest.raises(ValueError, match=r"subsets other, part. Choose one with --dataset_config_name"):
        read_corpus("custom", DataArguments(data="some/script"))


def test_sst_from_the_hub_and_then_offline(monkeypatch, tmp_path):
    """The download goes where the Hub's client would put it, and the real client finds it there."""
    repo = tmp_path / "datasets--stanfordnlp--sst"

    def download(name, file, *, repo_type, revision):
        assert (name, repo_type, revision) == ("stanfordnlp/sst", "dataset", "refs/convert/parquet")
        for path in (ref := repo / "refs" / revision, copy := repo / "snapshots" / ("0" * 40) / file):
            path.parent.mkdir(parents=True, exist_ok=True)
        ref.write_text("0" * 40)
        datasets.Dataset.from_dict({"ptb_tree": SST.splitlines()}).to_parquet(copy)
        return copy

    def describe(url, *, timeout):
        assert "/datasets/stanfordnlp/sst/resolve/refs%2Fconvert%2Fparquet/ptb/" in url
        return SimpleNamespace(size=1)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    for fetch, size in [(download, describe), (None, None)]:
        monkeypatch.setattr("huggingface_hub.hf_hub_download", fetch)
        monkeypatch.setattr("huggingface_hub.get_hf_file_metadata", size)
        corpus = read_corpus("sst", DataArguments(task="binary", tree="constituency"))
        assert [label for _, label in examples(corpus)] == [1, 0]
        assert corpus.store.rows[0]["phrases"] == [3, 4, 1, 2, 4, 1, 0, 4, 1]


def prepare_sst(folder, content=SST, **options):
    (folder / "train.txt").write_text(content)
    (folder / "dev.txt").write_text("(3 (2 the) (3 unseen))\n")
    settings = {"task": "fine", "tree": "dependency", "parser": "balanced", "vectors": "random", **options}
    return prepare("sst", DataArguments(data=str(folder), keep_rare_words=True, **settings))


def test_dependency_nodes_take_the_label_of_the_phrase_they_spell(tmp_path):
    prepared = prepare_sst(tmp_path)
    row = prepared.splits["train"][0]
    assert prepared.tokenizer.convert_ids_to_tokens(row["input_ids"]) == ["the", "cast", "superb", "is"]
    assert row["node_labels"] == [2, 2, 4, 4]
    assert prepare_sst(tmp_path, "(1 (2 a) (3 (2 b) (0 (2 c) (2 d))))").splits["train"][0]["node_labels"] == [
        2,
        -100,
        2,
        1,
    ]
    assert "unseen" not in prepared.tokenizer.get_vocab()


def test_each_distinct_text_is_parsed_once_and_cached_by_content_and_settings(tmp_path, monkeypatch):
    parsed, parse = [], BalancedParser._parse
    monkeypatch.setattr(
        BalancedParser, "_parse", lambda self, texts, *rest: parsed.extend(texts) or parse(self, texts, *rest)
    )

    def count_parsed(content, **options):
        parsed.clear()
        return prepare_sst(tmp_path, content, **options), len(parsed)

    content = "(3 (2 Once) (3 once))\n(1 (2 just) (1 twice))\n" * 50
    first, count = count_parsed(content)
    assert count == 3 + 1  # The first text is also tried alone.
    again, count = count_parsed(content)
    assert (count, again.splits["train"].cache_files) == (0, first.splits["train"].cache_files)
    cased, count = count_parsed(content, do_lower_case=False)
    assert (
        count,
        len(set(cased.splits["train"][0]["input_ids"])),
        len(set(first.splits["train"][0]["input_ids"])),
    ) == (0, 2, 1)
    relabelled, count = count_parsed(content.replace("(1", "(0"))
    assert (count, relabelled.splits["train"][1]["labels"]) == (0, 0)
    assert count_parsed(content.replace("twice", "more"))[1] > 0
    assert count_parsed(content, parser="builtin")[0].splits["train"].cache_files != first.splits["train"].cache_files
    monkeypatch.setattr(BalancedParser, "version", "2")
    assert count_parsed(content)[1] > 0


@pytest.mark.usefixtures("several_threads")
def test_workers_give_the_same_rows(tmp_path, monkeypatch):
    alone = prepare_sst(tmp_path, parser="builtin").splits["train"][:]
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    assert prepare_sst(tmp_path, parser="builtin", preprocessing_num_workers=2).splits["train"][:] == alone


def test_a_text_past_the_limit_names_its_line(tmp_path):
    content = f"(2 a)\n(2 {'(2 a) ' * 9000})\n"
    with pytest.raises(
        ValueError, match=r"train.txt, line 2: the text has a sentence of more than 8,192.*--truncation"
    ):
        prepare_sst(tmp_path, content)
    assert prepare_sst(tmp_path, content, truncation=True).splits["train"][1]["length"] == 8192


def test_a_pair_that_is_too_long_together_is_skipped_aloud_even_from_the_cache(tmp_path, caplog):
    (tmp_path / "pairs").write_text(f"text,text_pair,label\na,b,0\n{'a ' * 3000},{'b ' * 3000},1\nc,d,1\n")
    files = dict.fromkeys(["train_file", "validation_file"], tmp_path / "pairs")
    for said in ("line 3: the text makes a row of 6,000 nodes", "Skipped 1 train row"):
        caplog.clear()
        train = prepare("qqp", DataArguments(**files, vectors="random", skip_bad_rows=True)).splits["train"]
        assert (train[:]["texts"], train[:]["labels"]) == ([["a", "b"], ["c", "d"]], [0, 1])
        assert [place[-6:] for place in train["place"]] == ["line 2", "line 4"]
        assert said in caplog.text


def test_a_ready_tokenizer_is_used_as_it_is(tmp_path):
    rows = [{"text": "Good cats", "labels": ["a", "b"]}, {"text": "Bad", "labels": []}]
    (tmp_path / "rows").write_text(json.dumps(rows))
    (tmp_path / "dev").write_text(json.dumps([{"text": "Fine", "labels": ["a"]}]))
    files = {"train_file": tmp_path / "rows", "validation_file": tmp_path / "dev"}
    arguments = DataArguments(task="auto", keep_rare_words=True, **files)

    tokenizer = QuasiTreeTokenizer(["good", "cat", "##s"], tree="dependency", parser="chain", open_words=True)
    corpus = read_corpus("custom", arguments)
    assert list(corpus.store.all_texts(corpus.splits["train"])) == ["Good cats", "Bad"]
    prepared = prepare_with_tokenizer("custom", corpus, arguments, tokenizer, learns_label_names=False)
    expected, found = prepared.tokenizer(["Good cats", "Bad"]), prepared.splits["train"][:]
    del expected["vocabulary_id"]
    assert {name: found[name] for name in expected} == dict(expected)
    assert (found["labels"], prepared.heads.task.kind, prepared.vectors) == ([[1, 1], [0, 0]], "multi_label", None)
    unlabelled = tokenize_examples([Example("", ("Bad",))], prepared.tokenizer, arguments)
    assert unlabelled[0]["character_ids"] == expected["character_ids"][1]


def test_a_batch_with_no_usable_row_is_no_crash(tmp_path):
    with pytest.raises(ValueError, match="No row of the unlabelled split is left"):
        tokenize_examples([Example("", ("a " * 9000,))], QuasiTreeTokenizer(), DataArguments(skip_bad_rows=True))


@needs_data
@pytest.mark.slow
def test_the_public_splits_have_their_published_sizes():
    def read(dataset, **flags):
        return read_corpus(dataset, DataArguments(data=str(DATA / dataset), **flags))

    def sizes(corpus):
        return list(map(len, corpus.splits.values()))

    assert sizes(read("sst", task="binary", tree="constituency")) == [6920, 872, 1821]
    assert sizes(read("qqp")) == [134_852, 10_000, 10_000]
    sick = read("sick", task="relatedness", tree="dependency")
    (_, second), score = examples(sick, "validation")[0]
    assert (second[:15], score, sick.outline.tree) == ("There is no boy", 3.6, "dependency")
    assert sizes(sick) == [4500, 500, 4927]


@pytest.mark.parametrize(("tree", "workers"), [("dependency", 1), (None, None)])
def test_stanza_is_loaded_in_one_process_and_only_then_are_workers_withheld(tree, workers):
    assert _workers(QuasiTreeTokenizer(tree=tree, parser="stanza"), DataArguments()) == workers


def test_workers_that_would_run_a_users_script_again_are_not_started(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 8)
    monkeypatch.delitem(sys.modules, "hf_quasitree.cli", raising=False)
    for method, cores in {"fork": 8, "spawn": 1}.items():
        monkeypatch.setattr("multiprocess.get_start_method", lambda method=method: method)
        assert _safe_workers() == cores
