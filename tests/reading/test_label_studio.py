"""In each of Label Studio's exports, only the results of annotations that stand are labels."""

import json

import pytest
from corpora import read, read_to_evaluate, written

from hf_quasitree.tasks.spans import Marks, Span

TEXTS = [f"Rome and Oslo are number {number}" for number in range(6)]


def choices(*names):
    return {"from_name": "topic", "type": "choices", "value": {"choices": list(names)}}


def span(start, label):
    value = {"start": start, "end": start + 4, "text": TEXTS[0][start : start + 4], "labels": [label]}
    return {"from_name": "label", "type": "labels", "value": value}


KINDS = {
    "classification": ([[choices("a")], [choices("b")]], [["a"], ["b"]], [choices("wrong")]),
    "multi_label": ([[choices("a", "b")], [choices("b")]], [["a", "b"], ["b"]], [choices("wrong", "a")]),
    "token_classification": ([[span(0, "city")], []], [Marks((Span(0, 4, "city"),)), Marks(())], [span(9, "wrong")]),
}
"""For each kind of label: two results, the labels that they stand for, and a result that must not be learned."""


def tasks(results, wrong):
    """Every text has a suggestion that was changed, a draft, a cancelled annotation and two annotators who agree."""
    suggestion = {"result": wrong, "score": 0.9}
    cancelled = {"result": wrong, "was_cancelled": True}
    skipped = [("A skipped task", [{"result": [], "was_cancelled": True}]), ("Nobody has read this", [])]
    annotated = [
        (text, [cancelled, *[{"result": results[number % 2], "was_cancelled": False, "prediction": suggestion}] * 2])
        for number, text in enumerate(TEXTS)
    ]
    return [
        {"id": number, "predictions": [suggestion], "drafts": [suggestion], "annotations": own, "data": {"text": text}}
        for number, (text, own) in enumerate(skipped + annotated, 1)
    ]


def flat(tasks):
    """As in JSON-MIN: a row for each annotation that is not cancelled, and one for a task that has none."""
    rows = []
    for task in tasks:
        for annotation in task["annotations"] or [{}]:
            row = {"history": task["drafts"], "id": task["id"], **task["data"]}
            for result in annotation.get("result", ()):
                names = result["value"].get("choices")
                row[result["from_name"]] = (
                    [result["value"]] if not names else names[0] if len(names) == 1 else result["value"]
                )
            number = len(rows) + 1 if annotation else None
            row |= {"annotator": number and number % 2, "annotation_id": number, "lead_time": number and number / 7}
            rows += [] if annotation.get("was_cancelled") else [row]
    return rows


def with_json_cells(rows):
    return [
        {key: json.dumps(cell) if isinstance(cell, list | dict) else cell for key, cell in row.items()} for row in rows
    ]


EXPORTS = {
    "JSON": lambda folder, tasks: written(folder, "export.json", tasks),
    "JSON through pandas": lambda folder, tasks: written(folder, "export.csv", tasks),
    "JSON-MIN": lambda folder, tasks: written(folder, "export.json", flat(tasks)),
    "CSV": lambda folder, tasks: written(folder, "export.csv", with_json_cells(flat(tasks))),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("kind", KINDS)
def test_only_what_stands_is_learned_and_scored(kind, export, tmp_path, caplog):
    results, labels, wrong = KINDS[kind]
    path = EXPORTS[export](tmp_path, tasks(results, wrong))
    heads, rows = read(path)
    assert (heads.kind, rows) == (kind, list(zip(TEXTS, labels * 3, strict=True)))
    assert "task(s) that were skipped or have no annotation" in caplog.text
    assert read_to_evaluate(path, heads) == rows


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_task_whose_annotators_disagree_is_a_bad_row(kind, export, tmp_path):
    results, _, wrong = KINDS[kind]
    rows = tasks(results, wrong)
    rows[2]["annotations"].append({"result": wrong})
    with pytest.raises(ValueError, match="the annotations disagree"):
        read(path := EXPORTS[export](tmp_path, rows))
    assert [text for text, _ in read(path, skip_bad_rows=True)[1]] == TEXTS[1:]


@pytest.mark.parametrize("export", EXPORTS)
def test_the_first_annotation_may_come_late(export, tmp_path):
    results, _, wrong = KINDS["token_classification"]
    rows = tasks(results, wrong)
    assert len(read(EXPORTS[export](tmp_path, rows[1:2] * 250 + rows))[1]) == len(TEXTS)


def test_comments_relations_and_choices_about_a_span_are_no_labels(tmp_path):
    others = [
        {"type": "textarea", "value": {"text": ["not sure"]}},
        {"type": "relation", "from_id": "a", "to_id": "b", "labels": ["near"]},
        {"type": "choices", "value": {"start": 0, "end": 4, "text": "Rome", "choices": ["capital"]}},
    ]
    path = written(tmp_path, "export.json", tasks([[span(0, "city"), choices(name), *others] for name in "ab"], []))
    assert [marks for _, marks in read(path)[1]] == [Marks((Span(0, 4, "city"),), name) for name in "ab" * 3]
    assert [labels for _, labels in read(path, task="classification")[1]] == [["a"], ["b"]] * 3


def test_suggestions_are_learned_only_if_they_are_named(tmp_path):
    rows = [{"data": {"text": text}, "predictions": [{"result": [span(0, "city")]}]} for text in TEXTS]
    with pytest.raises(ValueError, match="predictions are no labels"):
        read(path := written(tmp_path, "import.json", rows))
    assert read(path, label_column="predictions")[0].spans.types == ("city",)


def test_another_tables_cancelled_rows_stay(tmp_path):
    rows = [{"text": text, "was_cancelled": number % 2} for number, text in enumerate(TEXTS)]
    assert len(read(written(tmp_path, "orders.csv", rows))[1]) == len(TEXTS)
