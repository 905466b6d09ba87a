"""Whatever `csv` and pandas write, the table reader gives back cell for cell."""

import csv

import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.reading import open_table, read_examples

PIECES = [
    "room",
    "was good",
    "NA",
    "null",
    "0,5",
    "é",
    "猫",
    " ",
    ", ",
    ",",
    ";",
    "|",
    "\t",
    '"',
    "'",
    "\\",
    "\n",
    "\r\n",
]
cells = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@st.composite
def tables(draw):
    """Each row starts with a word, since an empty row is no row."""
    names = draw(st.permutations(["text", "label", "id", "Notes"][: draw(st.integers(1, 4))]))
    row = st.tuples(cells.map("a".__add__), *[cells] * (len(names) - 1)).map(list)
    return names, draw(st.lists(row, min_size=1, max_size=12))


def read(path, **flags):
    table = open_table(path, ReadingArguments(**flags))
    return list(table.columns.values()), [row.problem or list(row.cells.values()) for row in table.rows]


@settings(max_examples=200)
@given(
    table=tables(),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    line_end=st.sampled_from(["\r\n", "\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_csv_writes(tmp_path, table, delimiter, quoting, line_end, encoding):
    with (tmp_path / "table").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting, lineterminator=line_end).writerows([table[0], *table[1]])
    assert read(tmp_path / "table") == table


@settings(max_examples=100)
@given(table=tables(), form=st.sampled_from(["csv", "tsv", "indexed", "json", "jsonl", "parquet"]))
def test_what_pandas_writes(tmp_path, table, form):
    (names, rows), path = table, tmp_path / "table"
    frame = pandas.DataFrame(rows, columns=names)
    if form == "parquet":
        frame.to_parquet(path)
    elif "json" in form:
        frame.to_json(path, orient="records", lines=form == "jsonl")
    else:
        frame.to_csv(path, sep="\t" if form == "tsv" else ",", index=form == "indexed")
    if form == "indexed":
        names, rows = ["column1", *names], [[str(number), *row] for number, row in enumerate(rows)]
    assert read(path) == (names, rows)


@pytest.mark.parametrize(
    ("content", "flags", "texts"),
    [
        ("text\nGood, yes\nBad, no\n", {}, ["Good, yes", "Bad, no"]),
        ("text\nGood,yes\nBad,no\n", {}, ["Good,yes", "Bad,no"]),
        ("Oh well, it was good.\nNot at all, it was bad.\n", {}, ["Oh well, it was good.", "Not at all, it was bad."]),
        ("Kommentar\nEs war gut\n", {}, ["Es war gut"]),
        ("Lovely\nIt was good\n", {"header": "false"}, ["Lovely", "It was good"]),
        ("Lovely\nIt was good\n", {"header": "true"}, ["It was good"]),
        ("Great stay,1\nIt was good,0\n", {}, ["Great stay", "It was good"]),
        ("2024-01-01,It was good\n2024-01-02,It was bad\n", {}, ["It was good", "It was bad"]),
        ("0,1\nIt was good,1\n", {}, ["It was good"]),
        ('id, text\n1, "Good, yes"\n', {}, ["Good, yes"]),
        ("id~text\n1~Good, yes\n", {"delimiter": "~"}, ["Good, yes"]),
        ("How do I pay,question\nWhy is it late,question\n", {}, ["How do I pay", "Why is it late"]),
    ],
)
def test_headers_and_lone_columns(tmp_path, content, flags, texts):
    (tmp_path / "table.csv").write_text(content)
    found = read_examples(tmp_path / "table.csv", ReadingArguments(**flags), pairs=False)
    assert [example.texts[0] for example in found] == texts


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (b"Lovely\nIt was good\n", {}, "--header true or --header false"),
        (b"text\na\n", {"encoding": "klingon"}, "--encoding klingon is unknown"),
        (b"text\na\n", {"delimiter": "::"}, "one character"),
        (b'[{"text": "a"},\n{"text"}]', {}, "the JSON is damaged.*line 2"),
    ],
    ids=["header", "encoding", "delimiter", "json"],
)
def test_refusals_name_the_cause(tmp_path, content, flags, message):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read(tmp_path / "table", **flags)
