"""Files as labelling tools and trackers export them. Each remedy that a message offers is followed here."""

import json
import re
import shlex

import pytest
from corpora import read, written
from helpers import ROOT

CASES = ROOT / "tests" / "cases"
THREE = ["billing", "delivery", "login"]
BOTH = "I was charged twice this month, and I lost my authenticator app"


def first_remedy(path, **flags):
    with pytest.raises(ValueError) as refusal:
        read(path, **flags)
    words = shlex.split(re.search(r"[Pp]ass (--.*?)\.( |$)", str(refusal.value))[1])
    return {flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=True)}


@pytest.mark.parametrize(
    "name",
    [
        "labelstudio_choices.csv",
        "spacy_cats.jsonl",
        "bare_lists.csv",
        "fasttext_joined.txt",
        "repeated_label_columns.csv",
    ],
)
@pytest.mark.parametrize("flags", [{}, {"label_separator": ","}])
def test_structures_hold_several_labels(name, flags):
    heads, rows = read(CASES / name, **flags)
    assert (heads.kind, list(heads.labels), dict(rows)[BOTH]) == ("multi_label", THREE, ["billing", "login"])


@pytest.mark.parametrize(
    ("name", "flags", "labels"),
    [
        ("doccano_hash.csv", {}, ["billing", "login"]),
        ("row_per_label.csv", {}, ["billing", "login"]),
        ("annif_uris.tsv", {"text_column": "column1"}, [f"<http://example.org/topics/t10{n}>" for n in (1, 3)]),
    ],
)
def test_classes_made_of_classes_ask_and_the_remedy_works(name, flags, labels):
    heads, rows = read(CASES / name, **flags, **first_remedy(CASES / name, **flags))
    assert (heads.kind, len(heads.labels), [found for text, found in rows if text == BOTH]) == (
        "multi_label",
        3,
        [labels],
    )
    assert read(CASES / name, **flags, task="classification")[0].kind == "classification"


@pytest.mark.parametrize("flags", [{}, {"task": "multi_label", "label_separator": ","}])
def test_parts_that_never_occur_apart_are_one_label(flags):
    columns = {"text_column": "Tell us what happened", "label_column": "Which areas does it concern?"}
    heads, rows = read(CASES / "form_commas.csv", **columns, **flags)
    assert heads.labels == ("Bills, fees and refunds", "Delivery", "Signing in")
    assert dict(rows)[BOTH] == ["Bills, fees and refunds", "Signing in"]


@pytest.mark.parametrize("name", ["labelstudio_full.json", "rasa_nlu.yml", "prodigy_reject.jsonl"])
def test_nested_records_give_texts_and_classes(name):
    heads, rows = read(CASES / name)
    assert (heads.kind, [label.lower() for label in heads.labels]) == ("classification", THREE)
    assert {label.lower() for text, (label,) in rows if "password" in text} == {"login"}


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
@pytest.mark.parametrize(
    ("record", "flags"),
    [
        (lambda text, label: {"text": text, "accept": [label], "answer": "accept"}, {}),
        (lambda text, label: {"text": text, "cats": {"a": label == "a", "b": label == "b"}}, {}),
        (lambda text, label: {"text": text, "label": [{"name": label, "id": 7}]}, {}),
        (lambda text, label: {"text": text, "label": {"taxonomy": [[label]]}}, {}),
        (lambda text, label: {"data": {"id": 1, "review": text}, "label": label}, {}),
        (lambda text, label: {"x": {"y": text, "z": label}}, {"text_column": "x.y", "label_column": "x.z"}),
    ],
)
def test_a_structure_reads_alike_in_any_format(tmp_path, name, record, flags):
    expected = [(f"This is text {number}", ["ab"[number % 2]]) for number in range(8)]
    assert read(written(tmp_path, name, [record(text, label) for text, (label,) in expected]), **flags)[1] == expected


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ([[0, 4, "NAME"]], "spans of words"),
        ([{"start": 0, "end": 4, "label": "NAME"}], "spans of words"),
        ([{"result": [{"value": {"choices": [name]}}]} for name in "ab"], "annotations disagree"),
        ({"topic": "a", "mood": "b"}, "--label_column column.field"),
    ],
)
def test_a_structure_that_holds_no_label_of_the_text_is_refused(tmp_path, label, message):
    with pytest.raises(ValueError, match=f"line 1: .*{message}"):
        read(written(tmp_path, "rows.jsonl", [{"text": "Some words", "label": label}]), task="classification")


def test_yes_or_no_for_one_label(tmp_path, caplog):
    answers = ["accept", "reject", "ignore"] * 3
    path = written(
        tmp_path, "rows.jsonl", [{"text": f"Text {n}", "label": "A", "answer": a} for n, a in enumerate(answers)]
    )
    with pytest.raises(ValueError, match="1 different label"):
        read(path)
    assert "pass --label_column answer" in caplog.text
    assert [label for _, (label,) in read(path, label_column="answer")[1]] == ["accept", "reject"] * 3


def test_spellings_of_a_spans_type_or_of_an_intent_are_one(tmp_path):
    spellings = [("CITY", "Go"), ("city", "go"), ("city.", "go"), ("city", "stay")]
    rows = [{"text": f"Rome {at}", "label": [[0, 4, kind]], "intent": to} for at, (kind, to) in enumerate(spellings)]
    (tmp_path / "spans.jsonl").write_text("\n".join(map(json.dumps, rows)))
    heads, found = read(tmp_path / "spans.jsonl")
    assert (heads.spans.types, heads.labels) == (("city",), ("go", "stay"))
    assert [(marks.spans[0].label, marks.intent) for _, marks in found] == [("city", "go")] * 3 + [("city", "stay")]


def test_rasa_marks_and_synonyms_are_no_text(tmp_path):
    entries = [("intent: go", "to [Rome](city)"), ("synonym: Rome", "Roma"), ("intent: stay", 'in [it]{"entity": "x"}')]
    (tmp_path / "nlu.yml").write_text("nlu:\n" + "".join(f"- {a}\n  examples: |\n    - {b}\n" * 2 for a, b in entries))
    assert read(tmp_path / "nlu.yml", task="classification")[1] == [("to Rome", ["go"])] * 2 + [("in it", ["stay"])] * 2


def test_a_folder_of_unlabelled_texts_is_no_class(tmp_path):
    for folder in ("train/neg", "train/pos", "train/unsup", "test/neg", "test/pos"):
        (tmp_path / folder).mkdir(parents=True)
        for number in range(3):
            (tmp_path / folder / f"{number}.txt").write_text(f"Text {number} of {folder}")
    assert read(tmp_path)[0].labels == ("neg", "pos")


def test_a_score_beside_classes_asks():
    with pytest.raises(ValueError, match=r"score or intent could be the labels.*--label_column"):
        read(CASES / "intent_and_score.csv")
    kinds = [read(CASES / "intent_and_score.csv", label_column=name)[0].kind for name in ("intent", "score")]
    assert kinds == ["classification", "regression"]


def test_a_row_of_totals_is_a_bad_row():
    with pytest.raises(ValueError, match=r"line 52: this last row sums up.*--skip_bad_rows"):
        read(CASES / "total_row.csv")
    assert max(score for _, score in read(CASES / "total_row.csv", skip_bad_rows=True)[1]) == 5


@pytest.mark.parametrize("last", ["Total,2", "Average,1"])
def test_a_short_table_may_end_in_totals_too(last, tmp_path):
    (tmp_path / "scores.csv").write_text(f"text,score\nGood,1.5\nBad,0.5\n{last}\n")
    with pytest.raises(ValueError, match="line 4: this last row sums up"):
        read(tmp_path / "scores.csv")


def test_columns_are_joined():
    _, rows = read(CASES / "subject_body.csv", text_column="Subject,Description")
    assert len(rows) == 48
    assert [text for text, _ in rows[:2]] == [
        "Help needed\n\nI am locked out after three tries",
        "it says my username does not exist",
    ]
