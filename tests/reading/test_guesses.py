"""What is guessed of a file: its format, which its name overrules, and which of its labels are no classes."""

import json

import pytest
from corpora import read, read_to_evaluate, saved, written

from hf_quasitree.data.arguments import ReadingArguments
from hf_quasitree.data.reading import read_examples


def rows_with(labels):
    return [{"text": f"Text number {number}", "label": label} for number, label in enumerate(labels)]


def texts_to_predict(path, **flags):
    return [example.texts[0] for example in read_examples(path, ReadingArguments(**flags), pairs=False)]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.json", "rows.csv", "rows", "rows.txt"])
@pytest.mark.parametrize("text", ["Why is __label__spam printed, {}", "__label__spam is {}", "Blood type O in row {}"])
def test_texts_that_look_like_a_format_are_read_as_texts(name, text, tmp_path):
    records = [{"text": text.format(number), "label": "ab"[number % 2]} for number in range(6)]
    path = written(tmp_path, name, records)
    assert read(path)[1] == [(record["text"], [record["label"]]) for record in records]
    assert texts_to_predict(path) == [record["text"] for record in records]


@pytest.mark.parametrize(
    ("name", "line", "first"),
    [
        ("rows.csv", "{text},{label}", "__label__spam is what it prints"),
        ("rows.tsv", "{text}\t{label}", "Why does it print __label__spam here"),
        ("rows.tsv", "{text}\t({label})", "(see (a) below) for what it prints"),
        ("rows.tsv", "{number}\t{text}\t{label}" + "\t" * 6, "A table as wide as CoNLL-U"),
        ("rows.yml", "- {{text: {text}, label: {label}}}", "Why does it print __label__spam here"),
    ],
)
def test_a_first_row_does_not_overrule_the_name(name, line, first, tmp_path):
    texts = [first, *(f"This is text number {number}" for number in range(5))]
    lines = [line.format(number=number, text=text, label="ab"[number % 2]) for number, text in enumerate(texts, 1)]
    path = saved(tmp_path, name, "\n".join(lines))
    assert [text for text, _ in read(path)[1]] == texts == texts_to_predict(path)


def test_one_mention_of_a_label_leaves_lines_of_text_as_they_are(tmp_path):
    texts = ["It prints __label__spam for this", "Another text", "And a third"]
    assert texts_to_predict(saved(tmp_path, "texts.txt", "\n".join(texts))) == texts


@pytest.mark.parametrize("name", ["train.txt", "train.csv", "train.tsv"])
@pytest.mark.parametrize("mark", ["", " ", ",", "|"])
def test_fasttext_labels_may_touch(name, mark, tmp_path):
    lines = f"__label__a{mark}__label__b Both of them\n__label__a\tThe first\n__label__b , The second\n"
    expected = [("Both of them", ["a", "b"]), ("The first", ["a"]), ("The second", ["b"])]
    assert read(saved(tmp_path, name, lines))[1] == expected


def test_fasttext_labels_in_a_cell_are_several(tmp_path):
    rows = read(written(tmp_path, "rows.csv", rows_with(["__label__a__label__b", "__label__a", "__label__b"])))[1]
    assert [labels for _, labels in rows] == [["__label__a", "__label__b"], ["__label__a"], ["__label__b"]]


@pytest.mark.parametrize("classes", [["billing", "login"], ["0", "1"], ["a", "b", "a|b"]])
@pytest.mark.parametrize("placeholder", ["-", "—", "?", "???", "N/A", "n.a.", "#N/A", "NA", "nan", "NULL", "TBD"])
def test_a_placeholder_on_a_few_rows_is_no_label(placeholder, classes, tmp_path, caplog):
    path = written(tmp_path, "rows.csv", rows_with(classes * 15 + [placeholder] * 3))
    heads, rows = read(path)
    assert (list(heads.labels), len(rows)) == (classes[:2], 15 * len(classes))
    assert f"3 row(s) have the label {placeholder}, and are left out as unlabelled" in caplog.text
    assert read_to_evaluate(path, heads) == rows


@pytest.mark.parametrize(
    ("common", "rare"),
    [(["+"], "-"), (["+", "0"], "-"), (["x"], "-"), ([".", "!"], "?"), (["EU", "APAC"], "NA"), (["a", "b"], "None")],
)
def test_a_sign_among_its_own_kind_is_a_class(common, rare, tmp_path):
    heads, _ = read(written(tmp_path, "rows.csv", rows_with(common * 40 + [rare] * 3)))
    assert set(heads.labels) == {*common, rare}


def test_a_question_mark_beside_plus_and_minus_is_no_label(tmp_path):
    assert read(written(tmp_path, "rows.csv", rows_with("+-" * 20 + "??")))[0].labels == ("+", "-")


@pytest.mark.parametrize("flags", [{"labels": ["a", "b", "N/A"]}, {"none_label": "N/A"}])
@pytest.mark.parametrize("count", [3, 20])
def test_a_placeholder_that_is_named_is_a_class(flags, count, tmp_path):
    heads, rows = read(written(tmp_path, "rows.csv", rows_with(["a", "b"] * 20 + ["N/A"] * count)), **flags)
    assert (set(heads.labels), rows[-1][1]) == ({"a", "b", "N/A"}, ["N/A"])


def test_a_placeholder_on_many_rows_asks(tmp_path):
    with pytest.raises(ValueError, match=r'many rows have "-" in label.*--task classification.*remove those rows'):
        read(path := written(tmp_path, "rows.csv", rows_with("ab-" * 10)))
    assert read(path, task="classification")[0].labels == ("-", "a", "b")


def test_a_placeholder_is_no_intent(tmp_path):
    rows = [{"text": "Rome", "label": json.dumps([[0, 4, "city"]]), "intent": intent} for intent in "ab-"]
    assert [marks.intent for _, marks in read(written(tmp_path, "rows.csv", rows))[1]] == ["a", "b", None]
