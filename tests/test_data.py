"""Tables, the tasks' data sets, and their preparation."""

import gzip

import datasets
import pytest
from helpers import DATA, needs_data

from hf_quasitree.data.corpora.qqp import load_qqp
from hf_quasitree.data.corpora.sick import load_sick
from hf_quasitree.data.corpora.sst import load_sst
from hf_quasitree.data.sources import Source
from hf_quasitree.formats.tables import read_table
from hf_quasitree.models.parser_balanced import BalancedParser
from hf_quasitree.training.arguments import DataArguments
from hf_quasitree.training.preparation import prepare

PAIRS = [(('Is "é" a word, then?', "NA"), 1), (("null", '"Why'), 0)]
CSV = 'id,question1,question2,is_duplicate\n1,"Is ""é"" a word, then?",NA,1\n2,null,"""Why",0\n'
SST = "(4 (2 (2 the) (2 cast)) (4 (2 is) (4 superb)))\n(2 (2 the) (2 end))\n(1 (1 dull) (2 (2 the) (2 end)))\n"


def examples(corpus, split="train"):
    return [(example.texts, example.label) for example in corpus.splits[split]]


def source_of(path, **options):
    return Source(files=dict.fromkeys(["train", "validation"], str(path)), **options)


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        gzip.compress(CSV.replace("\n", "\r\n").encode("utf-8-sig")),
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
    assert examples(load_qqp(source_of(tmp_path / "pairs"), "paraphrase")) == PAIRS


def test_utf16_with_nul_characters_is_refused_by_line(tmp_path):
    (tmp_path / "table").write_bytes("\u230a\0".encode("utf-16"))
    with pytest.raises(ValueError, match="table, line 1: this is not UTF-8"):
        read_table(tmp_path / "table")


def test_parquet(tmp_path):
    datasets.Dataset.from_dict({"Text": ["a"], "label": [1]}).to_parquet(tmp_path / "table")
    assert [row.cells for row in read_table(tmp_path / "table").rows] == [{"text": "a", "label": 1}]
    (tmp_path / "table").write_bytes(b"PAR1\n\x8f")
    with pytest.raises(ValueError, match="table: the Parquet file is damaged"):
        read_table(tmp_path / "table")


def test_quotes_never_merge_whole_rows_but_may_hold_a_line_break(tmp_path):
    for content, texts in {'"a\t1\nb"\t0\n': ['"a', 'b"'], '"a\nb"\t0\nc\t1\n': ["a\nb", "c"]}.items():
        (tmp_path / "table").write_text(f"text\tlabel\n{content}")
        assert [row.cells["text"] for row in read_table(tmp_path / "table").rows] == texts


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
        examples(load_qqp(source_of(tmp_path / "pairs"), "paraphrase"))
    assert examples(load_qqp(source_of(tmp_path / "pairs", skip_bad_rows=True), "paraphrase")) == PAIRS
    assert message in caplog.text
    assert "line 5: question2 is empty" in caplog.text


def serve_from_the_hub(monkeypatch, **splits):
    served = {name: datasets.Dataset.from_dict(columns, split=name) for name, columns in splits.items()}
    monkeypatch.setattr("huggingface_hub.HfApi.dataset_info", lambda *_, **__: None)
    monkeypatch.setattr("datasets.load_dataset", lambda *_, **__: served)


def test_glues_unlabelled_test_split_is_replaced(monkeypatch):
    def split(name, size, label):
        return {"question1": [f"{name} {n}" for n in range(size)], "question2": ["b"] * size, "label": [label] * size}

    serve_from_the_hub(monkeypatch, train=split("t", 100, 0), validation=split("v", 2, 1), test=split("x", 2, -1))
    corpus = load_qqp(Source(), "paraphrase")
    train, validation, test = (set(examples(corpus, name)) for name in ("train", "validation", "test"))
    assert test == {(("v 0", "b"), 1), (("v 1", "b"), 1)}
    assert len(train) + len(validation) == len(train | validation) == 100
    assert 3 < len(validation) < 20


def test_sst_from_the_hub_and_its_binary_task(monkeypatch):
    serve_from_the_hub(monkeypatch, **{name: {"ptb_tree": SST.splitlines()} for name in ("train", "validation")})
    first, second = load_sst(Source(tree="constituency"), "binary").splits["train"]
    assert (first.label, second.label) == (1, 0)
    assert sorted(first.phrases) == [(0, 4, 1), (2, 4, 1), (3, 4, 1)]


def prepare_sst(folder, content=SST, **options):
    (folder / "train.txt").write_text(content)
    (folder / "dev.txt").write_text("(3 (2 the) (3 unseen))\n")
    settings = {"task": "fine", "tree": "dependency", "parser": "balanced", "vectors": "random", **options}
    return prepare("sst", DataArguments(data=str(folder), **settings), noun_chunks=False)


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


@needs_data
def test_the_public_splits_have_their_published_sizes():
    def sizes(corpus):
        return [sum(1 for _ in split) for split in corpus.splits.values()]

    assert sizes(load_sst(Source(str(DATA / "sst"), tree="constituency"), "binary")) == [6920, 872, 1821]
    assert sizes(load_qqp(Source(str(DATA / "qqp")), "paraphrase")) == [134_852, 10_000, 10_000]
    sick = load_sick(Source(str(DATA / "sick"), tree="dependency"), "relatedness")
    first = next(sick.splits["validation"])
    assert (first.texts[1].words[:4], first.label) == (["There", "is", "no", "boy"], 3.6)
    assert sizes(sick) == [4500, 499, 4927]
