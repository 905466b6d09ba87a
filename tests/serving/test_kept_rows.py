"""Through `predict` and `duplicates`, each column and cell comes out as it came, or there is an error and no output."""

import csv
import json
import math
import uuid
from datetime import date, datetime
from decimal import Decimal
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import datasets
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_quasitree.serving.loading import load

CASES = ROOT / "tests" / "cases"
TEXTS = [
    "Where is my order today?",
    '  The courier said "no", and left it in the rain ',
    "I was charged twice;\r\nplease look into it",
    "@bank how do I change my address?",
    "The café app closes when I open the menu 😡",
]
NAMES = ["id", "ID", "Id", "user name", "user_name", " id ", "Text", "label", "score", "error", "predicted_label"]
NAMES += ["group", "", "column1", "a,b", "a.b", 'say "hi"', "two\nlines", "=sum", "é", "e\u0301"]
STRINGS = [
    "",
    " ",
    " a ",
    "007",
    "NA",
    "null",
    "a\nb",
    "a\r\nb",
    "a\rb",
    "a,b",
    "a;b\tc",
    '"',
    "=1+1",
    "-5",
    "猫",
    "id",
]
PLAIN_STRINGS = [text for text in STRINGS if "\r" not in text and not text.startswith("=")]
JSON_VALUES = [
    [*STRINGS, "a\0b"],
    ["a", "\ud83d"],
    [0, -1, 2**53 + 1, 2**63 - 1],
    [1, 2**64 - 1, 10**30],
    [0.1, 1e300, 1, 2**53 + 1],
    [0.5, math.nan, math.inf],
    [True, False],
    [True, 1, 1.5, "a", ["a"]],
    [[], [1, 2], [None]],
    [[True], [1.5], "ab", ["a"]],
    [{}, {"a": 1}, {"a": {"b": [1]}}, {"A": "x", "a": 2}],
]
ARROW_VALUES = [
    (pa.string(), [*STRINGS, "a\0b"]),
    (pa.string_view(), STRINGS),
    (pa.dictionary(pa.int8(), pa.string()), ["a", "b"]),
    (pa.uint64(), [0, 2**64 - 1]),
    (pa.float64(), [0.1, math.nan, math.inf, -math.inf]),
    (pa.binary(), [b"", b"abc", b"\x89PNG"]),
    (pa.bool_(), [True, False]),
    (pa.timestamp("us"), [datetime(2020, 1, 2, 3, 4, 5, 6)]),
    (pa.date32(), [date(2020, 1, 2)]),
    (pa.decimal128(30, 2), [Decimal("1234567890123456789012345.60")]),
    (pa.list_(pa.float64()), [[], [1.5, None], [math.inf]]),
    (pa.struct({"name": pa.string(), "bytes": pa.binary()}), [{"name": "a", "bytes": b"\xff"}, {"name": "b"}]),
]
load_once = cache(load)
JOBS = {
    "predict": ["predict", "--file", "INPUT", "--output"],
    "groups": ["duplicates", "INPUT", "--output"],
    "unique": ["duplicates", "INPUT", "--unique"],
}


@pytest.fixture(autouse=True)
def load_each_model_once(monkeypatch):
    monkeypatch.setattr("hf_quasitree.cli.predict.load", load_once)
    monkeypatch.setattr("hf_quasitree.searching.index.load", load_once)


@st.composite
def tables(draw, form):
    """Each column's name, Arrow type and cells. One is `text`, and none of its texts repeats another."""
    is_json = form in ("json", "jsonl")
    names = draw(st.lists(st.sampled_from(NAMES), max_size=4, unique=is_json))
    size = draw(st.integers(1, len(TEXTS)))
    columns = []
    for name in names:
        if form == "parquet":
            kind, values = draw(st.sampled_from(ARROW_VALUES))
        elif is_json:
            kind, values = None, draw(st.sampled_from(JSON_VALUES))
        else:
            kind, values = None, PLAIN_STRINGS if form == "xlsx" else STRINGS
        cells = st.sampled_from([*values, None] if is_json or form == "parquet" else values)
        columns.append((name, kind, draw(st.lists(cells, min_size=size, max_size=size))))
    texts = [text.replace("\r", "") for text in TEXTS] if form == "xlsx" else TEXTS
    place = (
        len(columns) if names[-1:] == [""] else draw(st.integers(0, len(columns)))
    )  # A header ends at its last name.
    columns.insert(place, ("text", pa.string(), texts[:size]))
    return columns


def save(path, columns):
    """Returns the names and the rows that the file then holds."""
    names = [name for name, _, _ in columns]
    rows = [list(row) for row in zip(*(cells for _, _, cells in columns), strict=True)]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    if path.suffix == ".parquet":
        pq.write_table(pa.table([pa.array(cells, kind) for _, kind, cells in columns], names=names), path)
        return read(path)
    if path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif path.suffix == ".json":
        path.write_text(json.dumps(records, indent=1))
    elif path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in [names, *rows]:
            book.active.append(row)
        for cell in book.active[1]:
            cell.data_type = "s"  # A name is no formula.
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows([names, *rows])
    return names, rows


def read(path):
    """The names and the rows, by a reader that is not ours."""
    if path.suffix == ".parquet":
        table = pq.ParquetFile(path).read()
        return table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True))
    if path.suffix == ".jsonl":
        records = [json.loads(line) for line in path.read_bytes().splitlines()]
        return list(records[0]), [list(record.values()) for record in records]
    with path.open(newline="", encoding="utf-8") as file:
        names, *rows = csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ",")
    return names, rows


def is_same(cell, found):
    """Where the form has no such type, the cell is its text. NaN may be null, and a record may gain null fields."""
    if isinstance(cell, dict):
        return isinstance(found, dict) and all(is_same(cell.get(key), found.get(key)) for key in {*cell, *found})
    if isinstance(cell, list):
        return isinstance(found, list) and len(cell) == len(found) and all(map(is_same, cell, found))
    if cell != cell:
        return found is None or found != found
    if isinstance(found, str) and isinstance(cell, bytes):
        return found.encode() == cell
    if isinstance(found, str) and isinstance(cell, date | Decimal):
        return found == str(cell)
    return cell == found and isinstance(cell, bool) == isinstance(found, bool)


def is_same_in_csv(cell, found):
    if cell is None or cell != cell:
        return found == ""
    if isinstance(cell, list | dict):
        return is_same(cell, json.loads(found))
    text = cell.decode() if isinstance(cell, bytes) else str(cell)
    return found == (f"'{text}" if text.startswith(("=", "@")) else text)


def is_plain(names, rows):
    """Whether every form can hold this table."""
    cells = (cell for row in rows for cell in row)
    return len(set(names)) == len(names) and all(isinstance(cell, str) and cell != "\ud83d" for cell in cells)


@pytest.mark.parametrize("target", ["csv", "tsv", "jsonl", "parquet"])
@pytest.mark.parametrize("source", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
@settings(max_examples=12)
@given(data=st.data())
def test_every_cell_comes_out_or_there_is_an_error_and_no_output(command, tmp_path, source, target, data):
    folder = Path(mkdtemp(dir=tmp_path))
    path = folder / f"in.{source}"
    output = folder / f"out.{target}"
    names, rows = save(path, data.draw(tables(source)))
    job = data.draw(st.sampled_from(list(JOBS)))

    status, _, said = command(*(path if word == "INPUT" else word for word in JOBS[job]), output)

    if status:
        assert list(folder.iterdir()) == [path], said
        assert ("cannot hold" in said or "has two columns called" in said, ". Write " in said) == (True, True), said
        assert not is_plain(names, rows), said
        assert source != target or len(set(names)) < len(names), said
        return
    found_names, found_rows = read(output)
    is_csv = target in ("csv", "tsv")
    same = is_same_in_csv if is_csv else is_same
    for name, found in zip(names, found_names, strict=False):
        assert same(name, found) or (name == "" and not is_csv and found.startswith("column"))
    added = found_names[len(names) :]
    assert len(found_names) >= len(names) and bool(added) == (job != "unique") and set(added).isdisjoint(names)
    for row, found in zip(rows, found_rows, strict=True):
        assert all(map(same, row, found)) and len(found) == len(found_names), (row, found)


def records(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_of_two_names_that_differ_in_case_the_one_asked_for_is_read(command, tmp_path, form):
    columns = [("Text", pa.string(), ["An awful, dull film"]), ("text", pa.string(), ["A superb, lovely film"])]
    for order in (columns, columns[::-1]):
        save(path := tmp_path / f"in.{form}", order)
        assert json.loads(command("predict", "--file", path)[1])["text"] == "A superb, lovely film"
        assert json.loads(command("predict", "--file", path, "--text_column=Text")[1])["text"] == "An awful, dull film"
    save(path, [columns[0], ("TEXT", *columns[1][1:])])
    assert "texts are in Text, TEXT" in command("predict", "--file", path)[2]


def test_two_columns_of_texts_with_one_name_are_refused(command, tmp_path):
    (tmp_path / "in.csv").write_text("text,text\nA superb film,An awful film\n")
    assert "two columns called text" in command("predict", "--file", tmp_path / "in.csv")[2]


def test_a_line_of_json_is_kept_letter_for_letter(command, tmp_path):
    lines = ['{"text":"Très bon","price":1.10,"big":1e999,"n":1,"n":2}', '{"text": "Dull", "tags": [{"a": 1}]}']
    (path := tmp_path / "in.jsonl").write_text("\n".join(lines), encoding="utf-8")
    assert command("predict", "--file", path, "--output", tmp_path / "out.jsonl")[0] == 0
    found = (tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines()
    assert [line.partition(', "label"')[0] + "}" for line in found] == lines
    assert "line 1 has two columns called 'n'" in command("predict", "--file", path, "--output", tmp_path / "a.csv")[2]


def test_one_line_that_starts_with_a_list_is_one_row(command, tmp_path):
    (path := tmp_path / "in.jsonl").write_text('{"links": [{"text": "Home"}, {"text": "Help"}], "text": "Superb"}\n')
    assert json.loads(command("predict", "--file", path)[1])["text"] == "Superb"


def test_parquet_comes_back_with_its_types_and_class_names(command, tmp_path):
    features = datasets.Features({"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "yes"])})
    table = pa.table({"text": TEXTS[:2], "label": [1, 0]}, features.arrow_schema)
    odd = {
        "size": pa.DictionaryArray.from_arrays(pa.array([2, 0], pa.int32()), ["S", "M", "L"], ordered=True),
        "key": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
        "times": pa.array([[1], []], pa.list_(pa.time64("ns"))),
        "never": pa.array([2**62, 0], pa.timestamp("us")),
        "pairs": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    }
    for name, column in odd.items():
        table = table.append_column(name, column)
    pq.write_table(table, path := tmp_path / "in.parquet")
    assert command("predict", "--file", path, "--output", tmp_path / "out.parquet")[0] == 0
    found = pq.read_table(tmp_path / "out.parquet").select(table.column_names)
    assert found.equals(pq.read_table(path))
    assert datasets.Features.from_arrow_schema(found.select([0, 1]).schema) == features


def test_a_string_of_parquet_that_is_not_utf8_is_one_bad_row(command, tmp_path):
    texts = pa.array([b"Superb", b"bad \xff", b"Dull"])
    pq.write_table(pa.table({"text": texts.view(pa.string())}), path := tmp_path / "in.parquet")
    status, _, said = command("predict", "--file", path, "--output", tmp_path / "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet")
    assert (status, "row 2: text is not UTF-8" in said) == (1, True)
    assert found["text"].combine_chunks().view(pa.binary()) == texts
    assert found["label"].is_null().to_pylist() == [False, True, False]


@pytest.mark.parametrize(("name", "column"), [("empty_record.jsonl", "metadata"), ("mixed_types.jsonl", "edited")])
def test_what_parquet_cannot_hold_goes_to_json_lines(command, tmp_path, name, column):
    status, _, said = command("predict", "--file", CASES / name, "--output", tmp_path / "out.parquet")
    assert (status, list(tmp_path.iterdir())) == (1, [])
    assert f"cannot hold the column '{column}'" in said and said.endswith("Write JSON Lines.\n")
    assert command("predict", "--file", CASES / name, "--output", tmp_path / "out.jsonl")[0] == 0
    assert [row[column] for row in records(tmp_path / "out.jsonl")] == [row[column] for row in records(CASES / name)]


@pytest.mark.parametrize(
    ("early", "late"), [(1, 2**64 - 1), (1.5, True), (0.5, 2**53 + 1), (["a"], "ab"), ("a", "\ud83d")], ids=ascii
)
def test_a_late_value_that_parquet_would_change_is_refused(command, tmp_path, early, late):
    save(path := tmp_path / "in.jsonl", [("text", None, ["Fine"] * 1025), ("cell", None, [early] * 1024 + [late])])
    status, _, said = command("predict", "--file", path, "--output", tmp_path / "out.parquet")
    assert (status, list(tmp_path.iterdir()), said.endswith("Write JSON Lines.\n")) == (1, [path], True)


@pytest.mark.parametrize("cell", [b"\x89PNG", math.inf, [{"x": -math.inf}]], ids=ascii)
def test_what_json_cannot_hold_is_refused_by_row_and_column(command, tmp_path, cell):
    pq.write_table(pa.table({"text": TEXTS[:2], "cell": [None, cell]}), path := tmp_path / "in.parquet")
    flags = ["--output", tmp_path / "groups.parquet", "--unique", tmp_path / "unique.jsonl"]
    status, _, said = command("duplicates", path, *flags)
    assert (status, list(tmp_path.iterdir())) == (1, [path])
    assert "row 2: JSON Lines cannot hold" in said and "in the column 'cell'. Write Parquet" in said


@pytest.mark.parametrize("place", [0, 2])
def test_a_cut_line_goes_to_parquet_with_its_error(command, tmp_path, place):
    lines = ['{"id": 1, "text": "Superb"}', '{"id": 2, "text": "Dull"}']
    lines.insert(place, cut := '{"id": 3, "te')
    (path := tmp_path / "in.jsonl").write_text("\n".join(lines))
    assert command("predict", "--file", path, "--output", tmp_path / "out.parquet")[0] == 1
    rows = pq.read_table(tmp_path / "out.parquet").to_pylist()
    bad = rows.pop(place)
    assert (bad["text"], "not a JSON object" in bad["error"], [row["id"] for row in rows]) == (cut, True, [1, 2])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b",id, text\n0, 7, Caf\xc3\xa9 is closed\n1, 8, It\xe2\x80\x99s late\n2, 9, A stray \xff byte\n"),
        ("a.csv", b"id,text\n1,Where is my order today?\n2,text\n"),
        ("a.csv", b"body,kind\nWhere is my order today?,question\nThe driver was very polite,praise\n"),
        ("a.csv", b"id,text,\n1,Where is my order today?,\n2,The driver was very polite,a note\n"),
        ("a.jsonl", b'{"id":1,"text":"Where is my order?"}\n[1, 2]\n{}\n{"id":2,"te\n'),
    ],
    ids=["stray byte", "the header's name", "a usual name", "a column with no name", "no objects"],
)
def test_a_file_with_no_repeats_is_its_own_unique_rows(command, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert command("duplicates", tmp_path / name, "--unique", tmp_path / "out" / name, "--language=en")[0] == 0
    assert (tmp_path / "out" / name).read_bytes() == content


def test_duplicates_writes_no_line_that_it_could_not_read_whole(command, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_quasitree.formats.text_files.LONGEST_LINE", 100)
    (tmp_path / "in.txt").write_text(f"Where is my order?\n{'word ' * 30}\n")
    status, _, said = command("duplicates", tmp_path / "in.txt", "--unique", tmp_path / "out.csv")
    assert (status, "line 2: the line has over" in said, (tmp_path / "out.csv").exists()) == (1, True, False)


def test_joined_files_may_have_their_twin_columns_in_another_order(command, tmp_path):
    (tmp_path / "in.csv").write_text("id,ID,text\n1,a,Superb\ntext,ID,id\nDull,b,2\n")
    assert command("predict", "--file", tmp_path / "in.csv", "--output", tmp_path / "out.csv")[0] == 0
    assert [row[:3] for row in read(tmp_path / "out.csv")[1]] == [["1", "a", "Superb"], ["2", "b", "Dull"]]


def test_output_and_unique_may_not_be_two_spellings_of_one_path(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(Path("in.csv"), [("text", None, TEXTS)])
    with pytest.raises(SystemExit):
        command("duplicates", "in.csv", "--output", "out.csv", "--unique", tmp_path / "new" / ".." / "out.csv")
    assert ("name one file" in capsys.readouterr().err, Path("out.csv").exists()) == (True, False)
